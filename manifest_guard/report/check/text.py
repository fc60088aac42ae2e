"""Renders the outcome of `check` for a terminal. It fits a screen unless detail is asked for.

It ends by saying what to type next. A suggested `fix` or `repair` has just the arguments that lead it to the same
manifest, project and engines.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from manifest_guard.commands.check.rollout import find_rollout
from manifest_guard.config.baseline import is_acceptable
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import choose_default_engines
from manifest_guard.files import relative_path
from manifest_guard.findings import Finding, worst_first
from manifest_guard.project.discovery import find_project
from manifest_guard.project.paths import is_own_target
from manifest_guard.report.check import words
from manifest_guard.report.finding_text import SEVERITY_STYLES, count_nodes, list_reached_nodes, render_finding
from manifest_guard.report.formats import View
from manifest_guard.report.terminal import render_table, styled_line
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.results.dags import RenderedDag
from manifest_guard.rules.file import FILE_ENCODING
from manifest_guard.words import count_noun

_SCREEN_LINES = 30
_MOST_DAGS = 12


def render(outcome: CheckOutcome, view: View) -> Iterator[Text]:
    """Yield the findings, each manifest's verdicts, a summary and the next steps.

    The findings that do not fit the screen are counted by rule, in a table.
    """
    findings = worst_first(finding for manifest in outcome.manifests for finding in _adapt_findings(manifest, outcome))
    in_full, only_counted = (findings, []) if view.detail else _split_to_fit(findings)
    for finding in in_full:
        yield from render_finding(finding)
        yield styled_line()
    if only_counted:
        yield from _render_counts_by_rule(only_counted)
        yield styled_line()

    verdict_lines = [text for manifest in outcome.manifests for text in _render_verdicts(manifest, view)]
    summary = styled_line((words.summarise(outcome), "bold"))
    if len(verdict_lines) == 1 and not findings:
        yield verdict_lines[0] + styled_line(". ") + summary
    else:
        yield from verdict_lines
        yield summary
    yield from map(styled_line, _suggest_next_steps(outcome))
    if only_counted:
        yield styled_line("Add --detail to see each finding in full.")


def _adapt_findings(manifest: ManifestResult, outcome: CheckOutcome) -> Iterator[Finding]:
    """Yield a manifest's findings as the terminal shows them.

    Each says which manifest it is about if there is a choice, and has a path that works from the working folder.
    """
    is_alone_in_role = sum(other.role == manifest.role for other in outcome.manifests) == 1
    needs_title = not is_alone_in_role or manifest.role not in ("local", "project")
    project = manifest.project_dir
    for finding in manifest.findings:
        source = finding.source
        if source and project and project.is_relative_to(Path.cwd()):
            source = source._replace(file=(project.relative_to(Path.cwd()) / source.file).as_posix())
        message = finding.message
        if needs_title and not finding.names_manifest:
            message = f"{words.title_of(manifest)}: {message}"
        # The next steps name `fix`, with the whole command, so the help need not.
        yield replace(finding, source=source, message=message, help=finding.advice)


def _split_to_fit(findings: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Return the findings to show in full, and those to count by rule."""
    count = _count_findings_that_fit(findings)
    if count or not findings:
        return findings[:count], findings[count:]
    # With no error to show, half a screen goes to the warnings that a row of the table would count as one.
    per_rule = Counter(finding.rule for finding in findings)
    in_full, only_counted = [], []
    lines_left = _SCREEN_LINES // 2
    for finding in findings:
        is_alone = finding.severity == "warning" and per_rule[finding.rule] == 1
        if is_alone and (lines := len(list(render_finding(finding))) + 1) <= lines_left:
            in_full.append(finding)
            lines_left -= lines
        else:
            only_counted.append(finding)
    return in_full, only_counted


def _count_findings_that_fit(findings: Sequence[Finding]) -> int:
    """Return how many findings to show in full: all of them if they fit a screen, or else the errors that do."""
    lines_used = 0
    for index, finding in enumerate(findings):
        lines_used += len(list(render_finding(finding))) + 1  # A blank line follows each.
        if index > 0 and lines_used > _SCREEN_LINES:  # The first always counts as fitting, however long it is.
            return sum(earlier.severity == "error" for earlier in findings[:index])
    return len(findings)


def _render_counts_by_rule(findings: Sequence[Finding]) -> Iterator[Text]:
    """Return the lines of a table with a row for each severity and rule."""
    from manifest_guard.rules.registry import load_all_rules

    rules = load_all_rules()
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.rule), []).append(finding)
    return render_table(
        [(f"{severity:<7}", SEVERITY_STYLES[severity]), rule, _describe_extent(group), (rules[rule].summary, "dim")]
        for (severity, rule), group in groups.items()
    )


def _describe_extent(findings: Sequence[Finding]) -> str:
    """Return a phrase such as "2 lines, 14 models"."""
    noun = "line" if all(finding.source for finding in findings) else "finding"
    causes = count_noun(len(findings), noun)
    if unique_ids := list_reached_nodes(findings):
        return f"{causes}, {count_nodes(unique_ids)}"
    return causes


def _render_verdicts(manifest: ManifestResult, view: View) -> Iterator[Text]:
    """Yield what each engine makes of the manifest. A state that was not found has no engines, and gets no line."""
    if manifest.role == "project":
        yield styled_line(f"{words.title_of(manifest)}: {words.describe_project_verdict(manifest)}")
    elif not manifest.engines:
        return
    elif view.evidence or view.detail:
        yield from _render_verdicts_with_evidence(manifest)
    else:
        yield _render_verdicts_in_one_line(manifest)
    yield from _render_dags(manifest.dags, view)


def _render_dags(dags: Sequence[RenderedDag], view: View) -> Iterator[Text]:
    """Yield a row for each DAG, those in trouble first if not all fit. With detail, its tasks follow each row."""
    shown = dags
    if len(dags) > _MOST_DAGS and not view.detail:
        shown = sorted(dags, key=lambda dag: (dag.loads, bool(dag.tasks)))[:_MOST_DAGS]
    rows = render_table(
        [f"DAG {dag.name}", (words.describe_dag(dag), "green" if dag.tasks else "red")] for dag in shown
    )
    for dag, row in zip(shown, rows, strict=True):
        yield row
        if view.detail:
            yield from (styled_line(f"    {task}") for task in dag.tasks or ())
    if len(shown) < len(dags):
        yield styled_line(f"  and {count_noun(len(dags) - len(shown), 'more DAG')}")


def _render_verdicts_in_one_line(manifest: ManifestResult) -> Text:
    """Return a line such as "target/manifest.json (dbt 1.10.23): 1.10 loads, 2.0 refuses"."""
    title = words.title_of(manifest)
    facts = [words.describe_writer(manifest)]
    if manifest.role != "local":
        facts.append(words.describe_manifest_age(manifest))
    if any(facts):
        title += f" ({', '.join(filter(None, facts))})"
    verdicts = [styled_line(f"{engine.label} ", verdict) for engine, verdict in _list_styled_verdicts(manifest)]
    return styled_line(f"{title}: ") + Text(", ").join(verdicts)


def _render_verdicts_with_evidence(manifest: ManifestResult) -> Iterator[Text]:
    """Yield a line of facts about the manifest, and a row for each engine with what its verdict rests on."""
    yield styled_line((words.title_of(manifest), "bold"), f": {words.describe_facts(manifest) or 'not readable'}")
    yield from render_table(
        [engine.label, verdict, (f"({engine.evidence})", "dim")] for engine, verdict in _list_styled_verdicts(manifest)
    )


def _list_styled_verdicts(manifest: ManifestResult) -> Iterator[tuple[Engine, tuple[str, str]]]:
    """Yield each engine with its verdict, as a pair of text and style."""
    for engine, loads in zip(manifest.engines, manifest.loads.values(), strict=True):
        if not loads:
            style = "red"
        elif engine.is_verified:
            style = "green"
        else:
            style = "yellow"
        yield engine, (words.describe_verdict(engine, loads=loads), style)


def _suggest_next_steps(outcome: CheckOutcome) -> Iterator[str]:
    """Yield a sentence for each thing that the user can do about the outcome."""
    for manifest in outcome.manifests:
        yield from _suggest_repair(manifest)
        yield from _suggest_fix(manifest, total_findings=len(outcome.findings))
    if any(manifest.has_unchecked_dags for manifest in outcome.manifests):
        yield words.UNCHECKED_DAGS_REMARK
    for file in outcome.baselines_written:
        yield f"Wrote {relative_path(file)}; commit it."
    failed_warnings = [finding for finding in outcome.failures if finding.severity == "warning"]
    if any(map(is_acceptable, failed_warnings)):
        yield f"{words.STRICT_REMARK} To accept today's, run again with --write-baseline."
    elif failed_warnings:
        yield words.STRICT_REMARK


def _suggest_repair(manifest: ManifestResult) -> Iterator[str]:
    """Yield a `repair` command for a refused manifest that was written elsewhere, and may not be made again today."""
    refusals = [finding for finding in manifest.findings if finding.refuses and finding.severity == "error"]
    repairable = [finding for finding in refusals if finding.expected or finding.rule == FILE_ENCODING.id]
    if not repairable or manifest.role == "project":
        return
    if _is_in_target_path(manifest) or not Path(manifest.path).is_file():
        return
    engine_options = _list_engine_options(manifest, _find_engines_of(repairable))
    command = ["manifest-guard", "repair", _as_argument(manifest), *engine_options, "-o", "repaired/manifest.json"]
    yield f"For a copy that loads now, try `{shlex.join(command)}`."


def _suggest_fix(manifest: ManifestResult, total_findings: int) -> Iterator[str]:
    """Yield a `fix` command if it would cure any error or warning, with how many of the run's findings that is."""
    fixable = [finding for finding in manifest.findings if finding.is_fixable and finding.severity != "note"]
    if not fixable or not manifest.project_dir or not Path(manifest.path).is_file():
        return
    command = [
        "manifest-guard",
        "fix",
        *_list_project_arguments(manifest, manifest.project_dir),
        *_list_engine_options(manifest, _choose_engines_for_fix(manifest, fixable)),
    ]
    if total_findings == 1:
        share = "it"
    elif len(fixable) == total_findings:
        share = "them all"
    else:
        share = f"{len(fixable):,} of them"

    advice = f"`{shlex.join(command)}` corrects {share} in the project"
    if manifest.role == "project":
        yield f"{advice}."
    elif _is_in_target_path(manifest):
        yield f"{advice}; then run dbt again."
    else:
        yield f"{advice}; then run the job that wrote the manifest again."


def _list_project_arguments(manifest: ManifestResult, project: Path) -> list[str]:
    """Return the arguments that lead `fix` to the same manifest and project, less what it would find by itself."""
    project_option = ["--project-dir", relative_path(project)]
    if manifest.role == "project":
        if project == find_project():
            return []
        return project_option

    arguments = []
    is_default_manifest = _is_in_target_path(manifest) and project == find_project()
    if not is_default_manifest:
        arguments.append(_as_argument(manifest))
    if project != find_project(Path(manifest.path)):
        arguments += project_option
    return arguments


def _choose_engines_for_fix(manifest: ManifestResult, fixable: Sequence[Finding]) -> set[str]:
    """Return the names of the engines that `fix` must be given. There are none if it would choose the same itself."""
    dbt_engines = tuple(engine for engine in manifest.engines if engine.family != "cosmos")
    if dbt_engines == _find_default_engines(manifest):
        return set()
    has_predictions = not all(finding.refuses for finding in fixable)
    if manifest.role == "project" or (has_predictions and _is_in_target_path(manifest)):
        # What will be written depends on the writer too, which a refusal does not name.
        return {engine.name for engine in manifest.engines}
    return _find_engines_of(fixable)


def _find_default_engines(manifest: ManifestResult) -> tuple[Engine, ...]:
    """Return the engines that would have been checked if the user had named none."""
    if manifest.role != "project" or not manifest.project_dir:
        return choose_default_engines(manifest.metadata)
    rollout = find_rollout(manifest.project_dir, named_engines=())
    return (*rollout.writers, *rollout.readers)


def _find_engines_of(findings: Sequence[Finding]) -> set[str]:
    return {name for finding in findings for name in finding.engines}


def _list_engine_options(manifest: ManifestResult, engine_names: set[str]) -> list[str]:
    """Return `--engine NAME` for each dbt engine of these names, in the order in which they were checked."""
    options = []
    for engine in manifest.engines:
        if engine.name in engine_names and engine.family != "cosmos":
            options += ["--engine", engine.name]
    return options


def _is_in_target_path(manifest: ManifestResult) -> bool:
    """Return True if the manifest is the one that `dbt parse` writes in the project."""
    project = manifest.project_dir
    return project is not None and is_own_target(Path(manifest.path), project)


def _as_argument(manifest: ManifestResult) -> str:
    """Return the manifest's path in a form that cannot be taken for an option."""
    if manifest.path.startswith("-"):
        return f"./{manifest.path}"
    return manifest.path
