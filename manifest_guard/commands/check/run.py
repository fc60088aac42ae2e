"""`check`. The command line and the Python API both come through here."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manifest_guard.commands.check.local import (
    LOCAL_SCANS,
    LocalManifest,
    WantedState,
    find_wanted_states,
    local_manifest,
)
from manifest_guard.commands.opening import ScanFactory, check_manifest
from manifest_guard.config import baseline as baselines
from manifest_guard.config.baseline import DEFAULT_NAME
from manifest_guard.config.policy import apply_policy, select_failures
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import PathLike, Target, find_project_targets, find_targets, optional_path
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.invocation import bare_invocation, is_own_target
from manifest_guard.project.locating import locate
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.rules.file import select_file_faults
from manifest_guard.rules.flags.environment import check_env_file, check_prefix, find_lost_flags
from manifest_guard.rules.state.staleness import check_staleness
from manifest_guard.words import join_words

# Holding the findings of a `check` against the baseline.


class Checked(NamedTuple):
    manifest: ManifestResult
    settings: Settings
    baseline: Path
    ignored: int
    accepted: int = 0


def write_baselines(checked: Sequence[Checked]) -> list[Path]:
    by_file: dict[Path, list[ManifestResult]] = {}
    for item in checked:
        if item.manifest.role == "local" and not select_file_faults(item.manifest.findings):
            by_file.setdefault(item.baseline, []).append(item.manifest)
    for file, manifests in by_file.items():
        baselines.write_baseline(file, manifests)
    return list(by_file)


def against_baseline(item: Checked) -> Checked:
    manifest, findings, accepted = item.manifest, item.manifest.findings, 0
    is_in_use = item.settings.baseline or item.baseline.exists()
    if is_in_use and manifest.role in ("local", "project") and not select_file_faults(manifest.findings):
        new, accepted, notes = baselines.compare(manifest, baselines.read_baseline(item.baseline))
        # Most entries are about a manifest, so the project alone cannot show that one is outdated.
        findings = [*new, *apply_policy(notes if manifest.role == "local" else (), item.settings)[0]]
    return item._replace(manifest=replace(manifest, findings=worst_first(findings)), accepted=accepted)


if TYPE_CHECKING:  # most runs have no state, and never import these
    from manifest_guard.commands.check.state import CheckedState, Confirm
    from manifest_guard.rules.state.deferral import CompiledRelation


def check(
    *manifests: PathLike,
    engines: Sequence[str] = (),
    state: PathLike | None = None,
    defer_state: PathLike | None = None,
    project_dir: PathLike | None = None,
    max_state_age: timedelta | None = None,
    strict: bool | None = None,
    config_file: PathLike | None = None,
    baseline: PathLike | None = None,
    write_baseline: bool = False,
    confirm_with: PathLike | None = None,
    project_only: bool = False,
) -> CheckOutcome:
    """Say whether each engine loads each manifest, and whether deferral will happen.

    The arguments are the options of `manifest-guard check`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the check could not be made.
    """
    if project_only:
        _refuse_beside_project_only(
            manifest=manifests,
            state=state,
            defer_state=defer_state,
            max_state_age=max_state_age,
            write_baseline=write_baseline,
            confirm_with=confirm_with,
        )
        targets = find_project_targets(project_dir, config_file)
    else:
        targets = find_targets(manifests, project_dir, config_file)
    checked: list[Checked] = []
    for target in targets:
        settings = target.settings.overridden(
            engines=_as_tuple(engines) or None,
            state=state and os.fspath(state),
            defer_state=defer_state and os.fspath(defer_state),
            max_state_age=max_state_age,
            strict=strict,
            baseline=optional_path(baseline),
        )
        file = settings.baseline or target.home / DEFAULT_NAME
        named = [resolve_engine(name) for name in dict.fromkeys(settings.engines)]
        if project_only:
            results = [_check_project(target.home, named)]
        else:
            results = _check_target(target._replace(settings=settings), named, optional_path(confirm_with))
        for manifest in results:
            findings, ignored = apply_policy(manifest.findings, settings)
            checked.append(Checked(replace(manifest, findings=findings), settings, file, ignored))
    written = write_baselines(checked) if write_baseline else []
    checked = sorted(map(against_baseline, checked), key=lambda item: item.manifest.role != "local")
    return CheckOutcome(
        [item.manifest for item in checked],
        failures=[
            finding for item in checked for finding in select_failures(item.manifest.findings, item.settings.strict)
        ],
        ignored=sum(item.ignored for item in checked),
        accepted=sum(item.accepted for item in checked),
        baselines_written=written,
    )


def _refuse_beside_project_only(**options: object) -> None:
    given = ("MANIFEST" if name == "manifest" else f"--{name.replace('_', '-')}" for name in options if options[name])
    if names := join_words(given, "or"):
        raise GuardError(f"--project-only reads no manifest, so it cannot go with {names}")


def _as_tuple(engines: Sequence[str]) -> tuple[str, ...]:
    """A lone name, or a number given for one, is one engine."""
    return tuple(engines) if isinstance(engines, Iterable) and not isinstance(engines, str) else (engines,)


def _check_project(project: Path, named: Sequence[Engine]) -> ManifestResult:
    from manifest_guard.commands.check.project import check_project

    return check_project(project, named)


def _check_target(target: Target, named: Sequence[Engine], dbt: Path | None) -> list[ManifestResult]:
    settings = target.settings
    typed = {"state": settings.state, "defer_state": settings.defer_state}
    with ExitStack() as stack:
        files = [stack.enter_context(open_manifest(each)) for each in target.manifest_paths()]
        locals_ = [local_manifest(file, named, target.project) for file in files]
        confirm = _confirmer(dbt, named, stack)
        wanted_states = [list(find_wanted_states(local, typed, named, target.is_named)) for local in locals_]
        # States come first, so that the proof of deferral can ride the pass over each local manifest.
        uses = defaultdict(list)
        for local, wanted in zip(locals_, wanted_states, strict=True):
            for each in wanted:
                uses[each.source].append((local, each))
        states = {}
        for source, users in uses.items():
            from manifest_guard.commands.check.state import check_state

            states[source] = check_state(users, named, settings.max_state_age, confirm)
        results = [
            confirm(local.file, _check_local(local, named, wanted, states, typed))
            for local, wanted in zip(locals_, wanted_states, strict=True)
        ]
    return [*results, *(each.result for each in states.values())]


def _confirmer(dbt: Path | None, named: Sequence[Engine], stack: ExitStack) -> Confirm:
    if dbt is None:
        return lambda _, result: result
    from manifest_guard.commands.check.confirming import confirming_with

    return stack.enter_context(confirming_with(dbt, named)).confirmed


def _deferred_to(wanted: Sequence[WantedState], states: Mapping[str, CheckedState]) -> Mapping[str, CompiledRelation]:
    """Refs go to the last state wanted: --defer-state if there is one, with no falling back."""
    return states[wanted[-1].source].relations if wanted and wanted[-1].usable and wanted[-1].defers else {}


def _check_local(
    local: LocalManifest,
    named: Sequence[Engine],
    wanted: Sequence[WantedState],
    states: Mapping[str, CheckedState],
    typed: Mapping[str, str | None],
) -> ManifestResult:
    scans: list[ScanFactory] = [*LOCAL_SCANS]
    if deferred_to := _deferred_to(wanted, states):
        from manifest_guard.rules.state.deferral import DeferralScan

        scans.append(partial(DeferralScan, target=local.file.path.parent, state=deferred_to))
    result = check_manifest(local.file, named, "local", scans, rereads_code=local.invocation.rereads_code)
    findings = [*result.findings, *_beside_the_file(local, typed)]
    if local.project and is_own_target(local.file.path, local.project) and not select_file_faults(findings):
        from manifest_guard.commands.check.project import locate_and_predict

        manifests = [result.metadata, *(states[each.source].result.metadata for each in wanted)]
        findings = locate_and_predict(findings, local.project, named, manifests)
    elif local.project:
        findings = locate(findings, local.project, result.metadata)
    return replace(result, findings=worst_first(findings), project_dir=local.project)


def _beside_the_file(local: LocalManifest, typed: Mapping[str, str | None]) -> Iterator[Finding]:
    """Findings on a local manifest that need no pass over it."""
    if local.project:
        yield from check_staleness(local.file.path, local.invocation)
    for name, source in typed.items():
        if not source:
            yield from check_prefix(local.invocation, name)
    yield from check_env_file(local.invocation)
    v2 = next((engine for engine in local.engines if engine.family == "v2"), None)
    if v2 and local.invocation.is_v1:
        # A team that runs v1 need hear of the file only if v2 would end up with other flags.
        on_v2 = bare_invocation(local.project, v2)
        if find_lost_flags(on_v2):
            yield from check_env_file(on_v2)
