"""`check` as a pull-request comment or a job summary."""

from collections.abc import Iterator

from manifest_guard.findings import SEVERITIES
from manifest_guard.report.check import words
from manifest_guard.report.ci.annotations import Annotation, annotations, check_subjects
from manifest_guard.report.escaping import escape_markdown
from manifest_guard.report.formats import View
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.words import count_noun, shorten

_ROOM = 64_000  # A GitHub comment holds 65,536 characters.


def render(outcome: CheckOutcome, view: View) -> str:
    found = sorted(annotations(check_subjects(outcome)), key=lambda item: SEVERITIES.index(item.finding.severity))
    head = [
        f"### manifest-guard check {'passed' if outcome.ok else 'failed'}\n",
        f"{words.summary_of(outcome)}\n",
    ]
    table = ["| Manifest | About | Engines |\n| --- | --- | --- |", *map(_row, outcome.manifests)]
    return "\n".join(_as_many_as_fit([*head, *table, *map(_item, found)], len(found))) + "\n"


def _row(manifest: ManifestResult) -> str:
    verdicts = (
        f"{engine.label} {words.verdict_of(engine, manifest.loads[engine.name])}" for engine in manifest.engines
    )
    verdict = words.project_verdict(manifest) if manifest.role == "project" else ", ".join(verdicts)
    cells = (words.title_of(manifest), words.facts_of(manifest), verdict)
    return f"| {' | '.join(map(escape_markdown, cells))} |"


def _item(annotation: Annotation) -> str:
    finding = annotation.finding
    place = f" at {escape_markdown(annotation.file)}:{annotation.line}" if finding.source else ""
    lines = (escape_markdown(shorten(text, 1000)) for text in annotation.text.split("\n"))
    # With <br> the text stays on one line, where none of it can start a heading or a list.
    return f"\n**{finding.severity}** `{finding.rule}`{place}<br>{'<br>'.join(lines)}"


def _as_many_as_fit(blocks: list[str], findings: int) -> Iterator[str]:
    room = _ROOM
    for index, block in enumerate(blocks):
        room -= len(block) + 1
        if room < 0:
            left_out = count_noun(min(findings, len(blocks) - index), "more finding")
            yield f"\nCut short, with {left_out}. `manifest-guard check --detail` prints everything."
            return
        yield block
