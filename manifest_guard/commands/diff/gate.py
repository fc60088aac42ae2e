"""`diff` as a team has configured it. The command line and the Python API both come through here."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import get_args

from manifest_guard.commands.diff import run
from manifest_guard.config.policy import Outcome, adjusted, failing, places_of
from manifest_guard.config.settings import FailOn, Ignore
from manifest_guard.config.targets import PathLike, find_targets, optional_path
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, worst_first
from manifest_guard.results.diff import DiffResult
from manifest_guard.rules.baseline import IGNORE_UNUSED
from manifest_guard.rules.changes import BREAKING_CHANGE
from manifest_guard.words import listed


@dataclass(frozen=True, kw_only=True)
class DiffOutcome(Outcome, DiffResult):
    pass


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
    if fail_on not in (None, *get_args(FailOn)):
        raise GuardError(f"fail_on takes {listed(get_args(FailOn), 'or')}, not '{fail_on}'")
    manifests = [] if manifest is None else [manifest]
    target, *others = find_targets(manifests, optional_path(project_dir), optional_path(config_file))
    if others:
        homes = (os.path.relpath(each.home) for each in (target, *others))
        raise GuardError(f"diff compares one project at a time. Add --project-dir with {listed(homes, 'or')}.")
    settings = target.settings.overridden(state=state and os.fspath(state), fail_on=fail_on)
    if settings.fail_on:  # It outranks a severity, which would otherwise open the gate unseen.
        settings = settings._replace(severity={**settings.severity, BREAKING_CHANGE.id: "error"})
    result = run.diff(
        manifest, state=settings.state, engine=engine, fail_on=settings.fail_on, project_dir=target.project_dir
    )
    findings, ignored = adjusted([*result.findings, *_unused(settings.ignore, result)], settings)
    values = {each.name: getattr(result, each.name) for each in fields(result)}
    values["findings"] = worst_first(findings)
    return DiffOutcome(**values, failures=list(failing(findings, strict)), ignored=ignored)


def _unused(ignores: Sequence[Ignore], result: DiffResult) -> Iterator[Finding]:
    """Accepted breaking changes that this comparison no longer has."""
    breaks = [
        (found, place) for found in result.findings if found.rule == BREAKING_CHANGE.id for place in places_of(found)
    ]
    for ignore in ignores if result.compatible else ():
        accepts_one = ignore.rule == BREAKING_CHANGE.id and ignore.nodes
        if accepts_one and not any(ignore.covers(*each) for each in breaks):
            yield IGNORE_UNUSED.finding(
                f"the ignore for a breaking change to {listed(ignore.nodes)} matches nothing",
                "If that change has reached the state, remove the entry: it would hide the next one.",
            )
