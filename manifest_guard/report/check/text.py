"""`check` for people. It fits a screen unless detail is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from manifest_guard.findings import FIX_CURES_IT, Finding, worst_first
from manifest_guard.report.check import words
from manifest_guard.report.check.words import next_steps
from manifest_guard.report.finding_text import SEVERITY_STYLES, count_nodes, finding_lines, nodes_of
from manifest_guard.report.formats import View
from manifest_guard.report.terminal import line, table
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.words import count_noun

_SCREEN_LINES = 30


def render(outcome: CheckOutcome, view: View) -> Iterator[Text]:
    findings = worst_first(finding for manifest in outcome.manifests for finding in _labelled(manifest, outcome))
    in_full = len(findings) if view.detail else _how_many_fit(findings)
    for finding in findings[:in_full]:
        yield from finding_lines(finding)
        yield line()
    if rest := findings[in_full:]:
        yield from _by_rule(rest)
        yield line()

    verdicts = [text for manifest in outcome.manifests for text in _describe(manifest, view)]
    summary = line((words.summary_of(outcome), "bold"))
    yield from [verdicts[0] + line(". ") + summary] if len(verdicts) == 1 and not findings else [*verdicts, summary]
    yield from map(line, next_steps(outcome))
    if rest:
        yield line("Add --detail to see each finding in full.")


def _labelled(manifest: ManifestResult, outcome: CheckOutcome) -> Iterator[Finding]:
    """The findings, each saying which manifest it is about if there is a choice, with a path that works from here."""
    is_alone = sum(other.role == manifest.role for other in outcome.manifests) == 1
    only_local = is_alone and manifest.role in ("local", "project")
    project = manifest.project_dir
    for finding in manifest.findings:
        source = finding.source
        if source and project and project.is_relative_to(Path.cwd()):
            source = source._replace(file=(project.relative_to(Path.cwd()) / source.file).as_posix())
        help = finding.help.removesuffix(FIX_CURES_IT)  # The closing lines say it, with the whole command.
        label = "" if only_local or manifest.path in finding.message else f"{words.title_of(manifest)}: "
        yield replace(finding, source=source, message=label + finding.message, help=help)


def _how_many_fit(findings: Sequence[Finding]) -> int:
    """All of them if they fit a screen; else the errors that do."""
    used = 0
    for index, finding in enumerate(findings):
        used += len(list(finding_lines(finding))) + 1
        if index and used > _SCREEN_LINES:
            return sum(shown.severity == "error" for shown in findings[:index])
    return len(findings)


def _by_rule(findings: Sequence[Finding]) -> Iterator[Text]:
    from manifest_guard.rules.registry import all_rules

    rules = all_rules()
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.rule), []).append(finding)
    return table(
        [(f"{severity:<7}", SEVERITY_STYLES[severity]), rule, _extent(group), (rules[rule].summary, "dim")]
        for (severity, rule), group in groups.items()
    )


def _extent(findings: Sequence[Finding]) -> str:
    nodes = nodes_of(findings)
    causes = count_noun(len(findings), "line" if all(finding.source for finding in findings) else "finding")
    return f"{causes}, {count_nodes(nodes)}" if nodes else causes


def _describe(manifest: ManifestResult, view: View) -> Iterator[Text]:
    if manifest.role == "project":
        yield line(f"{words.title_of(manifest)}: {words.project_verdict(manifest)}")
    elif manifest.engines:
        yield from _with_evidence(manifest) if view.evidence or view.detail else _in_one_line(manifest)


def _in_one_line(manifest: ManifestResult) -> Iterator[Text]:
    facts = [words.writer_of(manifest), "" if manifest.role == "local" else words.age_in_words(manifest)]
    about = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
    verdicts = [line(f"{name} ", verdict) for name, verdict, _ in _verdicts(manifest)]
    yield line(f"{words.title_of(manifest)}{about}: ") + Text(", ").join(verdicts)


def _with_evidence(manifest: ManifestResult) -> Iterator[Text]:
    yield line((words.title_of(manifest), "bold"), f": {words.facts_of(manifest) or 'not readable'}")
    yield from table([name, verdict, (f"({evidence})", "dim")] for name, verdict, evidence in _verdicts(manifest))


def _verdicts(manifest: ManifestResult) -> list[tuple[str, tuple[str, str], str]]:
    """For each engine: its name, its verdict with a style, and its evidence."""
    rows = []
    for engine, loads in zip(manifest.engines, manifest.loads.values(), strict=True):
        style = "red" if not loads else "green" if engine.verified else "yellow"
        rows.append((engine.label, (words.verdict_of(engine, loads), style), engine.evidence))
    return rows
