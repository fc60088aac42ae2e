"""Describes a local manifest, which is one given to `check`, and the dbt run that it stands for.

That run may read a state and a defer state. Our own options name them, or else dbt's variables and project flags do.
This module finds out which they are, and whether dbt will find them where it looks.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.opening import ScanFactory, read_metadata
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import FLAGS
from manifest_guard.engines.versions import choose_default_engines, find_writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.findings import Finding, Severity
from manifest_guard.manifest.reading import ManifestFile
from manifest_guard.project.invocation import Invocation, make_bare_invocation
from manifest_guard.project.paths import MANIFEST_FILE, holds_manifest, shorten_path
from manifest_guard.remote import is_remote
from manifest_guard.results.check import Role
from manifest_guard.rules.integrity.edges import EdgeScan
from manifest_guard.rules.integrity.relations import RelationScan
from manifest_guard.rules.scan import EntryScan
from manifest_guard.rules.state import STATE_MISSING, STATE_PATH_DIFFERS
from manifest_guard.rules.state.place import report_missing_state, report_state_is_target, suggest_other_folder
from manifest_guard.words import join_words

_ROLE_BY_FLAG: dict[str, Role] = {"state": "state", "defer_state": "defer-state"}


# These judge a local manifest, beyond whether dbt loads it.
LOCAL_SCANS: tuple[ScanFactory, ...] = (EdgeScan, RelationScan, EntryScan)


class LocalManifest(NamedTuple):
    """A manifest given to `check`, with what is known of it before the pass over it."""

    file: ManifestFile
    metadata: Mapping[str, Any]
    project: Path | None
    engines: Sequence[Engine]
    """The dbt engines that it is checked for."""
    invocation: Invocation
    """The dbt run that it stands for. That is on the engine that wrote it, unless the user named only others."""


class WantedState(NamedTuple):
    """A state that the run behind a local manifest reads."""

    role: Role
    source: str
    """A folder or a remote source."""
    is_usable: bool = True
    """False if the folder has no manifest, or holds the local manifest itself."""
    defers: bool = True
    """False when only the environment names it and deferral is off."""
    findings: Sequence[Finding] = ()
    """What is wrong with where it is."""


def describe_local_manifest(file: ManifestFile, named_engines: Sequence[Engine], project: Path | None) -> LocalManifest:
    """Read the file's metadata, and choose the engines to check and the one that runs the job."""
    metadata = read_metadata(file)
    engines = [engine for engine in named_engines if engine.family != "cosmos"] or choose_default_engines(metadata)
    runner = _choose_runner(engines, find_writer_engine(metadata))
    return LocalManifest(file, metadata, project, engines, make_bare_invocation(project, runner))


def _choose_runner(engines: Sequence[Engine], writer: Engine | None) -> Engine:
    """Return the engine that is of the writer's line, or else the first."""
    for engine in engines:
        if writer and engine.line == writer.line:
            return engine
    return engines[0]


def find_wanted_states(
    local: LocalManifest,
    state_options: Mapping[str, str | None],
    named_engines: Sequence[Engine],
    *,
    is_project_named: bool,
) -> Iterator[WantedState]:
    """Yield the state that the run reads and then its defer state, as far as it has them.

    `state_options` has the values of our own --state and --defer-state, which stand for dbt's.
    """
    for flag, role in _ROLE_BY_FLAG.items():
        source = state_options[flag]
        if source == "":
            raise GuardError(f"--{role} is empty. Is it given a shell variable that is not set?")
        if source and is_remote(source):
            yield WantedState(role, source)
        elif source:
            yield _find_state_from_option(local, role, source, named_engines, is_project_named=is_project_named)
        elif wanted := _find_state_from_dbt_settings(local, flag, named_engines):
            yield wanted


def _find_state_from_option(
    local: LocalManifest, role: Role, path: str, named_engines: Sequence[Engine], *, is_project_named: bool
) -> WantedState:
    """Return the state that our own option names. A relative path may start from the project, as it does on v1."""
    invocation = local.invocation
    from_here = _make_absolute(Path.cwd(), path)
    from_project = _make_absolute(invocation.project_dir, path)
    # A project found only through the manifest's path says nothing about the folder that dbt is started in.
    dbt_starts_here = is_project_named or not invocation.line.find_options("project_dir")

    folder = from_here
    v1_finds_it = invocation.is_v1 and holds_manifest(from_project)
    if v1_finds_it and (dbt_starts_here or not holds_manifest(from_here)):
        folder = from_project

    if not holds_manifest(folder):
        hint = suggest_other_folder(invocation, path)
        finding = report_missing_state(folder, local.engines, hint=hint, targets=_list_target_paths(local))
        return _describe_unusable_state(role, folder, finding)
    findings: Iterable[Finding] = ()
    if dbt_starts_here:
        findings = _check_relative_path(local, path, named_engines)
    return _describe_found_state(local, role, folder, findings)


def _find_state_from_dbt_settings(
    local: LocalManifest, flag: str, named_engines: Sequence[Engine]
) -> WantedState | None:
    """Return the state that dbt's variables or project flags name for `flag`, or None if there is none to check."""
    invocation = local.invocation
    given_values = invocation.find_given_values(flag)
    if not given_values or not given_values[0].value:
        return None
    given = given_values[0]  # The first overrides the others.
    path = str(given.value)
    role = _ROLE_BY_FLAG[flag]
    folder = invocation.resolve_setting(flag).value
    defers = invocation.resolve_setting("defer").value

    if not holds_manifest(folder):
        engines = [invocation.engine] if defers else []
        hint = suggest_other_folder(invocation, path)
        finding = report_missing_state(folder, engines, given.origin, hint, _list_target_paths(local))
        if not defers:
            finding = replace(finding, severity="warning")
        return _describe_unusable_state(role, folder, finding)
    if _holds_local_manifest(folder, local) and folder != invocation.resolve_setting("target_path").value:
        return None  # The job is checking the state itself.
    findings: Iterable[Finding] = ()
    is_legacy_variable = given.variable.endswith(FLAGS["state"].legacy_variable)
    if not is_legacy_variable:
        findings = _check_relative_path(local, path, named_engines)
    return _describe_found_state(local, role, folder, findings)._replace(defers=defers)


def _describe_found_state(local: LocalManifest, role: Role, folder: Path, findings: Iterable[Finding]) -> WantedState:
    """Return the state in a folder that holds a manifest. It is unusable if that is the local manifest itself."""
    if _holds_local_manifest(folder, local):
        return _describe_unusable_state(role, folder, report_state_is_target(folder))
    return WantedState(role, str(shorten_path(folder)), findings=list(findings))


def _describe_unusable_state(role: Role, folder: Path, finding: Finding) -> WantedState:
    return WantedState(role, str(shorten_path(folder)), is_usable=False, findings=[finding])


def _check_relative_path(local: LocalManifest, path: str, named_engines: Sequence[Engine]) -> Iterator[Finding]:
    """Yield a finding if v1 and v2 take the path for different folders, and that matters to the engines checked."""
    folders = {"v1": _make_absolute(local.invocation.project_dir, path), "v2": _make_absolute(Path.cwd(), path)}
    if real_path(folders["v1"]) == real_path(folders["v2"]):
        return
    help = "A relative path starts from the project on v1 and from the working folder on v2. Give an absolute one."
    engines_without_state = [engine for engine in local.engines if not holds_manifest(folders[engine.family])]
    if engines_without_state:
        first = engines_without_state[0]
        names = [engine.name for engine in engines_without_state]
        folder = folders[first.family]
        message = f"dbt {join_words(names)} will look for {path} in {folder}, which has no {MANIFEST_FILE}"
        severity: Severity = "error" if first in named_engines else "warning"
        yield STATE_MISSING.finding(message, help, severity=severity, engines=names, names_manifest=True)
    elif len({engine.family for engine in local.engines}) > 1:
        yield STATE_PATH_DIFFERS.finding(
            f"{path} is {folders['v1']} on dbt v1, but {folders['v2']} on v2", help, names_manifest=True
        )


def _holds_local_manifest(folder: Path, local: LocalManifest) -> bool:
    return real_path(folder / MANIFEST_FILE) == real_path(local.file.path)


def _list_target_paths(local: LocalManifest) -> list[Path]:
    """Return the folders that the run writes to, which must never be offered as its state."""
    return [local.file.path.parent, local.invocation.resolve_setting("target_path").value]


def _make_absolute(start: Path, path: str) -> Path:
    """Return `path` as seen from the folder `start`, without following links."""
    return Path(os.path.normpath(start / path))
