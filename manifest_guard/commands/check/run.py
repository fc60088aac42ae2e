"""Checking the manifests of one invocation."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from manifest_guard.commands.check.local import LocalManifest, local_manifest
from manifest_guard.commands.check.scans import LOCAL_SCANS
from manifest_guard.commands.check.single import ScanFactory, check_manifest
from manifest_guard.commands.check.state import CheckedState, Confirm, check_state
from manifest_guard.commands.check.state_search import WantedState, wanted_states
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.discovery import find_project
from manifest_guard.project.locating import locate
from manifest_guard.project.paths import configured_paths
from manifest_guard.results.check import CheckResult, ManifestResult
from manifest_guard.rules.flags.variables import prefix_findings
from manifest_guard.rules.state.deferral import DeferralScan, Relation
from manifest_guard.rules.state.staleness import stale_findings


def check(
    *manifests: str | os.PathLike[str],
    engines: Sequence[str] = (),
    state: str | None = None,
    defer_state: str | None = None,
    project_dir: Path | None = None,
    max_state_age: timedelta | None = None,
    confirm_with: Path | None = None,
) -> CheckResult:
    named = [resolve_engine(name) for name in dict.fromkeys(engines)]
    typed = {"state": state, "defer_state": defer_state}
    with ExitStack() as stack:
        arguments = manifests or [configured_paths(find_project(None, project_dir)).target]
        locals_ = [local_manifest(stack.enter_context(open_manifest(each)), named, project_dir) for each in arguments]
        confirm = _confirmer(confirm_with, named, stack)
        wishes = [list(wanted_states(local, typed, named, bool(project_dir))) for local in locals_]
        # States come first, so that the proof of deferral can ride the pass over each local manifest.
        uses = defaultdict(list)
        for local, wanted in zip(locals_, wishes, strict=True):
            for each in wanted:
                uses[each.source].append((local, each))
        states = {source: check_state(users, named, max_state_age, confirm) for source, users in uses.items()}
        results = [
            confirm(local.file, _check_local(local, named, _deferred_to(wanted, states), typed))
            for local, wanted in zip(locals_, wishes, strict=True)
        ]
    return CheckResult([*results, *(each.result for each in states.values())])


def _confirmer(dbt: Path | None, named: Sequence[Engine], stack: ExitStack) -> Confirm:
    if dbt is None:
        return lambda _, result: result
    from manifest_guard.commands.check.confirming import confirming_with

    return stack.enter_context(confirming_with(dbt, named)).confirmed


def _deferred_to(wanted: Sequence[WantedState], states: Mapping[str, CheckedState]) -> Mapping[str, Relation]:
    """Refs go to the last state wanted: --defer-state if there is one, with no falling back."""
    return states[wanted[-1].source].relations if wanted and wanted[-1].usable and wanted[-1].defers else {}


def _check_local(
    local: LocalManifest, named: Sequence[Engine], deferred_to: Mapping[str, Relation], typed: Mapping[str, str | None]
) -> ManifestResult:
    proof = partial(DeferralScan, target=local.file.path.parent, state=deferred_to)
    scans: Sequence[ScanFactory] = [*LOCAL_SCANS, proof] if deferred_to else LOCAL_SCANS
    result = check_manifest(local.file, named, "local", scans)
    findings = [*result.findings, *_beside_the_file(local, typed)]
    if local.project:
        findings = locate(findings, local.project, result.metadata)
    return replace(result, findings=worst_first(findings), project_dir=local.project)


def _beside_the_file(local: LocalManifest, typed: Mapping[str, str | None]) -> Iterator[Finding]:
    """Findings on a local manifest that need no pass over it."""
    if local.project:
        yield from stale_findings(local.file.path, local.invocation)
    for name, source in typed.items():
        if not source:
            yield from prefix_findings(local.invocation, name)
