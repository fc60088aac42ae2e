"""Renders the outcome of `check` as Markdown, for a pull-request comment or a job summary."""

from collections.abc import Iterator

from manifest_guard.findings import SEVERITIES
from manifest_guard.report.annotations import Annotation, CheckedInput, annotate
from manifest_guard.report.check import words
from manifest_guard.report.escaping import escape_markdown
from manifest_guard.report.formats import View
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.words import count_noun, join_some, shorten

_MOST_CHARACTERS = 64_000  # A GitHub comment holds 65,536.
_LONGEST_LINE = 1000
_MOST_DAGS = 12


def render(outcome: CheckOutcome, view: View) -> str:
    """Return a heading, a table of the manifests, and as many of the findings as fit, the most severe first."""
    inputs = [CheckedInput.from_manifest(manifest) for manifest in outcome.manifests]
    annotations = sorted(annotate(inputs), key=lambda annotation: SEVERITIES.index(annotation.finding.severity))
    verdict = "passed" if outcome.ok else "failed"
    summary = words.summarise(outcome)
    if any(manifest.has_unchecked_dags for manifest in outcome.manifests):
        summary += f" {words.UNCHECKED_DAGS_REMARK}"
    blocks = [
        f"### manifest-guard check {verdict}\n",
        f"{summary}\n",
        "| Manifest | About | Engines |\n| --- | --- | --- |",
        *map(_render_row, outcome.manifests),
        *map(_render_finding, annotations),
    ]
    return "\n".join(_cut_to_fit(blocks, finding_count=len(annotations))) + "\n"


def _render_row(manifest: ManifestResult) -> str:
    """Return the table's row for one manifest."""
    if manifest.role == "project":
        verdicts = words.describe_project_verdict(manifest)
    else:
        loads = manifest.loads
        verdicts = ", ".join(
            f"{engine.label} {words.describe_verdict(engine, loads=loads[engine.name])}" for engine in manifest.engines
        )
    if manifest.dags:
        dags = [f"{dag.name} ({words.describe_dag(dag)})" for dag in sorted(manifest.dags, key=lambda dag: dag.loads)]
        verdicts += f". DAGs: {join_some(dags, _MOST_DAGS)}"
    cells = (words.title_of(manifest), words.describe_facts(manifest), verdicts)
    return f"| {' | '.join(map(escape_markdown, cells))} |"


def _render_finding(annotation: Annotation) -> str:
    """Return one finding as a paragraph, with the blank line before it."""
    finding = annotation.finding
    heading = f"**{finding.severity}** `{finding.rule}`"
    if finding.source:
        heading += f" at {escape_markdown(annotation.file)}:{annotation.line}"
    lines = (escape_markdown(shorten(text, _LONGEST_LINE)) for text in annotation.text.split("\n"))
    # With <br> the text stays on one line, where none of it can start a heading or a list.
    return f"\n{heading}<br>{'<br>'.join(lines)}"


def _cut_to_fit(blocks: list[str], finding_count: int) -> Iterator[str]:
    """Yield the blocks that fit in a comment, and then a note if any do not. The last blocks are the findings."""
    room = _MOST_CHARACTERS
    for index, block in enumerate(blocks):
        room -= len(block) + len("\n")
        if room < 0:
            left_out = count_noun(min(finding_count, len(blocks) - index), "more finding")
            yield f"\nCut short, with {left_out}. `manifest-guard check --detail` prints everything."
            return
        yield block
