"""The `check` command, for both the command line and the Python API.

For each project it checks the states, then the local manifests. It then applies the configuration and the baseline to
the findings, and decides which of them fail the run.
"""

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
    describe_local_manifest,
    find_wanted_states,
)
from manifest_guard.commands.opening import ScanFactory, check_manifest, resolve_engines
from manifest_guard.config import baseline as baselines
from manifest_guard.config.baseline import DEFAULT_BASELINE_FILE
from manifest_guard.config.policy import apply_policy, select_failures
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import PathLike, Target, convert_optional_path, find_project_targets, find_targets
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.engines.catalogue import Engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.project.locating import locate
from manifest_guard.project.paths import is_own_target
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.rules.file import select_file_faults
from manifest_guard.rules.flags.environment import check_env_file, check_prefix, find_lost_flags
from manifest_guard.rules.state.staleness import check_staleness
from manifest_guard.words import join_words

if TYPE_CHECKING:  # Most runs have no state, and never import these.
    from manifest_guard.commands.check.state import CheckedState, Confirm
    from manifest_guard.rules.state.deferral import CompiledRelation


class _CheckedManifest(NamedTuple):
    """The result for one manifest, with the settings and the baseline of its project."""

    result: ManifestResult
    settings: Settings
    baseline_file: Path
    """It need not exist."""
    ignored: int
    """How many findings the configuration ignored."""
    accepted: int = 0
    """How many findings the baseline accepted."""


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
        _refuse_with_project_only(
            {
                "MANIFEST": manifests,
                "--state": state,
                "--defer-state": defer_state,
                "--max-state-age": max_state_age,
                "--write-baseline": write_baseline,
                "--confirm-with": confirm_with,
            }
        )
        targets = find_project_targets(project_dir, config_file)
    else:
        targets = find_targets(manifests, project_dir, config_file)

    checked: list[_CheckedManifest] = []
    for target in targets:
        settings = target.settings.override(
            engines=_as_engine_names(engines) or None,
            state=_as_source(state),
            defer_state=_as_source(defer_state),
            max_state_age=max_state_age,
            strict=strict,
            baseline=convert_optional_path(baseline),
        )
        named_engines = resolve_engines(settings.engines)
        if project_only:
            from manifest_guard.commands.check.project import check_project

            results = [check_project(target.home, named_engines)]
        else:
            results = _check_target(
                target._replace(settings=settings), named_engines, convert_optional_path(confirm_with)
            )
        baseline_file = settings.baseline or target.home / DEFAULT_BASELINE_FILE
        for result in results:
            findings, ignored = apply_policy(result.findings, settings)
            checked.append(_CheckedManifest(replace(result, findings=findings), settings, baseline_file, ignored))

    baselines_written = []
    if write_baseline:
        baselines_written = _write_baselines(checked)
    return _build_outcome([_apply_baseline(manifest) for manifest in checked], baselines_written)


def _refuse_with_project_only(options: Mapping[str, object]) -> None:
    """Raise GuardError if any of these options has a value."""
    given = [name for name, value in options.items() if value]
    if given:
        raise GuardError(f"--project-only reads no manifest, so it cannot go with {join_words(given, 'or')}")


def _as_engine_names(engines: Sequence[str]) -> tuple[str, ...]:
    """Return the names as a tuple. A caller may give a lone name for one engine.

    A number, such as 1.10 without its quotes, is passed on as it is, so that `resolve_engine` refuses it and says why.
    """
    if isinstance(engines, str) or not isinstance(engines, Iterable):
        return (engines,)
    return tuple(engines)


def _as_source(state: PathLike | None) -> str | None:
    """Return a state as text, since it may be a URL as well as a path."""
    if isinstance(state, os.PathLike):
        return os.fspath(state)
    return state


def _check_target(target: Target, named_engines: Sequence[Engine], dbt: Path | None) -> list[ManifestResult]:
    """Return the results for one project's local manifests, and then for their states. `dbt` is `--confirm-with`."""
    settings = target.settings
    state_options = {"state": settings.state, "defer_state": settings.defer_state}
    with ExitStack() as stack:
        files = [stack.enter_context(open_manifest(path)) for path in target.list_manifest_paths()]
        local_manifests = [describe_local_manifest(file, named_engines, target.project) for file in files]
        confirm = _start_confirming(dbt, named_engines, stack)

        runs = []
        for local in local_manifests:
            wanted_states = find_wanted_states(local, state_options, named_engines, is_project_named=target.is_named)
            runs.append((local, list(wanted_states)))
        # States come first, so that the proof of deferral can be made in the one pass over each local manifest.
        states = _check_states(runs, named_engines, settings.max_state_age, confirm)

        results = []
        for local, wanted in runs:
            result = _check_local(local, named_engines, wanted, states, state_options, settings.cosmos)
            results.append(confirm(local.file, result))
    return [*results, *(state.result for state in states.values())]


def _start_confirming(dbt: Path | None, named_engines: Sequence[Engine], stack: ExitStack) -> Confirm:
    """Return the function that adds a real dbt's verdict to a result. With no dbt, it adds nothing."""
    if dbt is None:
        return lambda file, result: result
    from manifest_guard.commands.check.confirming import start_confirmer

    return stack.enter_context(start_confirmer(dbt, named_engines)).confirm


def _check_states(
    runs: Sequence[tuple[LocalManifest, Sequence[WantedState]]],
    named_engines: Sequence[Engine],
    max_age: timedelta | None,
    confirm: Confirm,
) -> dict[str, CheckedState]:
    """Check each state once, however many of the local manifests want it. Return the results by source."""
    uses_by_source = defaultdict(list)
    for local, wanted_states in runs:
        for wanted in wanted_states:
            uses_by_source[wanted.source].append((local, wanted))
    if not uses_by_source:
        return {}
    from manifest_guard.commands.check.state import check_state

    return {source: check_state(uses, named_engines, max_age, confirm) for source, uses in uses_by_source.items()}


def _check_local(
    local: LocalManifest,
    named_engines: Sequence[Engine],
    wanted_states: Sequence[WantedState],
    states: Mapping[str, CheckedState],
    state_options: Mapping[str, str | None],
    dags: Sequence[RenderConfig],
) -> ManifestResult:
    """Run every rule on a local manifest, and give the findings their lines in the project if that is known."""
    scans: list[ScanFactory] = [*LOCAL_SCANS]
    if deferred_relations := _find_deferred_relations(wanted_states, states):
        from manifest_guard.rules.state.deferral import DeferralScan

        scans.append(partial(DeferralScan, target=local.file.path.parent, state=deferred_relations))
    # A team that describes its DAGs wants them checked, unless it names the engines and leaves Cosmos out.
    if any(engine.family == "cosmos" for engine in named_engines) or (dags and not named_engines):
        from manifest_guard.commands.check.dags import check_with_cosmos

        result = check_with_cosmos(local, named_engines, scans, dags)
    else:
        result = check_manifest(local.file, named_engines, "local", scans, rereads_code=local.invocation.rereads_code)
        result = replace(result, has_unchecked_dags=bool(dags))
    findings = [*result.findings, *_check_surroundings(local, state_options)]

    if local.project and is_own_target(local.file.path, local.project) and not select_file_faults(findings):
        from manifest_guard.commands.check.project import locate_and_predict

        state_metadata = [states[wanted.source].result.metadata for wanted in wanted_states]
        findings = locate_and_predict(findings, local.project, named_engines, [result.metadata, *state_metadata])
    elif local.project:
        findings = locate(findings, local.project, result.metadata)
    return replace(result, findings=worst_first(findings), project_dir=local.project)


def _find_deferred_relations(
    wanted_states: Sequence[WantedState], states: Mapping[str, CheckedState]
) -> Mapping[str, CompiledRelation]:
    """Return the relations that deferred refs resolve to, or none if the run does not defer.

    Refs go to the last state wanted. That is --defer-state if there is one, and dbt does not fall back on --state.
    """
    if not wanted_states:
        return {}
    last = wanted_states[-1]
    if last.is_usable and last.defers:
        return states[last.source].relations
    return {}


def _check_surroundings(local: LocalManifest, state_options: Mapping[str, str | None]) -> Iterator[Finding]:
    """Yield the findings that need no pass over the manifest: on its staleness, dbt's variables and `.env`."""
    if local.project:
        yield from check_staleness(local.file.path, local.invocation)
    for flag, source in state_options.items():
        if not source:
            yield from check_prefix(local.invocation, flag)
    yield from check_env_file(local.invocation)

    v2_engines = [engine for engine in local.engines if engine.family == "v2"]
    if v2_engines and local.invocation.is_v1:
        # A team that runs v1 need hear how v2 reads `.env` only if v2 would end up with other flags.
        on_v2 = make_bare_invocation(local.project, v2_engines[0])
        if find_lost_flags(on_v2):
            yield from check_env_file(on_v2)


def _write_baselines(checked: Sequence[_CheckedManifest]) -> list[Path]:
    """Accept the findings on each readable local manifest into its baseline. Return the files written."""
    results_by_file: dict[Path, list[ManifestResult]] = {}
    for manifest in checked:
        if manifest.result.role == "local" and not select_file_faults(manifest.result.findings):
            results_by_file.setdefault(manifest.baseline_file, []).append(manifest.result)
    for file, results in results_by_file.items():
        baselines.write_baseline(file, results)
    return list(results_by_file)


def _apply_baseline(manifest: _CheckedManifest) -> _CheckedManifest:
    """Return the manifest without the findings that its baseline accepts, and with the rest sorted worst first."""
    result = manifest.result
    findings = result.findings
    accepted = 0
    has_baseline = manifest.settings.baseline or manifest.baseline_file.exists()
    if has_baseline and result.role in ("local", "project") and not select_file_faults(findings):
        findings, accepted, outdated = baselines.compare_with_baseline(
            result, baselines.read_baseline(manifest.baseline_file)
        )
        # Most entries are about a manifest, so the project alone cannot show that one is outdated.
        if result.role == "local":
            notes, _ = apply_policy(outdated, manifest.settings)
            findings = [*findings, *notes]
    return manifest._replace(result=replace(result, findings=worst_first(findings)), accepted=accepted)


def _build_outcome(checked: Sequence[_CheckedManifest], baselines_written: Sequence[Path]) -> CheckOutcome:
    """Return the outcome of the whole run, with the local manifests first."""
    checked = sorted(checked, key=lambda manifest: manifest.result.role != "local")
    failures: list[Finding] = []
    for manifest in checked:
        failures += select_failures(manifest.result.findings, manifest.settings.strict)
    return CheckOutcome(
        [manifest.result for manifest in checked],
        failures=failures,
        ignored=sum(manifest.ignored for manifest in checked),
        accepted=sum(manifest.accepted for manifest in checked),
        baselines_written=baselines_written,
    )
