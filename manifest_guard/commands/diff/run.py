"""`diff`. The command line and the Python API both come through here."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, get_args

from manifest_guard.commands.diff.analyses import ANALYSES
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.contracts import breaks
from manifest_guard.commands.diff.details import gathered_details
from manifest_guard.commands.diff.inputs import read_inputs
from manifest_guard.config.policy import apply_policy, failing, places_of
from manifest_guard.config.settings import FailOn, Ignore, Settings
from manifest_guard.config.targets import PathLike, find_targets
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, Occurrence, worst_first
from manifest_guard.manifest.reading import open_manifest, paused_gc
from manifest_guard.results.diff import DiffOutcome, DiffReport
from manifest_guard.rules.baseline import IGNORE_UNUSED
from manifest_guard.rules.changes import BREAKING_CHANGE, STATE_MODIFIED
from manifest_guard.words import counted, listed


class DiffOptions(NamedTuple):
    manifest: PathLike | None
    state: PathLike | None
    engine: str | None
    fail_on: str | None
    project_dir: PathLike | None
    strict: bool
    config_file: PathLike | None


def diff(
    manifest: PathLike | None = None,
    *,
    state: PathLike | None = None,
    engine: str | None = None,
    fail_on: FailOn | None = None,
    project_dir: PathLike | None = None,
    strict: bool = False,
    config_file: PathLike | None = None,
) -> DiffOutcome:
    """Say what `state:modified` will select, and why.

    The arguments are the options of `manifest-guard diff`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the comparison could not be made.
    """
    return diff_report(DiffOptions(manifest, state, engine, fail_on, project_dir, strict, config_file)).outcome


def diff_report(options: DiffOptions) -> DiffReport:
    if options.fail_on not in (None, *get_args(FailOn)):
        raise GuardError(f"--fail-on takes {listed(get_args(FailOn), 'or')}, not '{options.fail_on}'")
    manifests = [] if options.manifest is None else [options.manifest]
    target, *others = find_targets(manifests, options.project_dir, options.config_file)
    if others:
        homes = (os.path.relpath(each.home) for each in (target, *others))
        raise GuardError(f"diff compares one project at a time. Add --project-dir with {listed(homes, 'or')}.")
    settings = target.settings.overridden(state=options.state and os.fspath(options.state), fail_on=options.fail_on)
    named = resolve_dbt_engine(options.engine) if options.engine else None
    if options.manifest == settings.state == "-":
        raise GuardError("only one of the two manifests can come from standard input")
    with paused_gc(), ExitStack() as stack:
        local = stack.enter_context(open_manifest(target.manifest_paths(named)[0]))
        engine, details, pair, compatible = read_inputs(local, settings.state, named, target.project, stack)
        outcome = DiffOutcome(
            local.name, engine and engine.name, details.doubts, compatible, project_dir=target.project
        )
        if pair:
            compared = Compared(pair, compatible)
            outcome = _analysed(compared, outcome)
            outcome = replace(outcome, findings=[*outcome.findings, *_gate_findings(compared, outcome, settings)])
            details = details._replace(selection=compared.selectors() or ["state:modified+"])
            details = gathered_details(compared, outcome, details)
    return DiffReport(_judged(outcome, settings, options.strict), details)


def _analysed(compared: Compared, outcome: DiffOutcome) -> DiffOutcome:
    changes = compared.changes
    return replace(
        outcome,
        findings=[*outcome.findings, *(finding for analysis in ANALYSES for finding in analysis(compared))],
        selected=compared.selected(),
        changes=changes if compared.compatible else [change._replace(selected=False) for change in changes],
        breaking=breaks(compared.pair, compared.breaches),
    )


def _judged(outcome: DiffOutcome, settings: Settings, strict: bool) -> DiffOutcome:
    if settings.fail_on:  # It outranks a severity, which would otherwise open the gate unseen.
        settings = settings._replace(severity={**settings.severity, BREAKING_CHANGE.id: "error"})
    findings, ignored = apply_policy(outcome.findings, settings)
    findings = worst_first(findings)
    return replace(outcome, findings=findings, failures=list(failing(findings, strict)), ignored=ignored)


def _gate_findings(compared: Compared, outcome: DiffOutcome, settings: Settings) -> Iterator[Finding]:
    if settings.fail_on == "modified" and (changed := list(compared.consequential())):
        message = f"{counted(len(changed), 'node')} changed, and --fail-on is modified"
        yield STATE_MODIFIED.finding(message, occurrences=[Occurrence(path) for path in changed])
    if outcome.compatible:
        yield from _unused(settings.ignore, outcome)


def _unused(ignores: Sequence[Ignore], outcome: DiffOutcome) -> Iterator[Finding]:
    """Accepted breaking changes that this comparison no longer has."""
    breaks = [
        (found, place) for found in outcome.findings if found.rule == BREAKING_CHANGE.id for place in places_of(found)
    ]
    for ignore in ignores:
        accepts_one = ignore.rule == BREAKING_CHANGE.id and ignore.nodes
        if accepts_one and not any(ignore.covers(*each) for each in breaks):
            yield IGNORE_UNUSED.finding(
                f"the ignore for a breaking change to {listed(ignore.nodes)} matches nothing",
                "If that change has reached the state, remove the entry: it would hide the next one.",
            )
