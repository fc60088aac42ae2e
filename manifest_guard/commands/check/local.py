"""A manifest given to `check`, and the dbt run that it stands for."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.opening import ScanFactory
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import FLAGS
from manifest_guard.engines.versions import default_engines, writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import Batch, MalformedManifest, ManifestFile
from manifest_guard.project.invocation import MANIFEST_FILE, Invocation, bare_invocation, display_path, holds_manifest
from manifest_guard.remote import is_remote
from manifest_guard.results.check import Role
from manifest_guard.rules.integrity.edges import EdgeScan
from manifest_guard.rules.integrity.relations import RelationScan
from manifest_guard.rules.scan import EntryScan, Scan, ScanContext
from manifest_guard.rules.state import STATE_MISSING, STATE_PATH_DIFFERS
from manifest_guard.rules.state.place import report_missing_state, report_state_is_target, suggest_other_folder
from manifest_guard.words import join_words


class _NoScan:
    def feed(self, batch: Batch) -> None:
        pass

    def findings(self) -> list[Finding]:
        return []


def _cosmos_scan(context: ScanContext) -> Scan:
    if all(engine.family != "cosmos" for engine in context.engines):
        return _NoScan()
    from manifest_guard.rules.cosmos.scan import CosmosScan

    return CosmosScan(context)


# What judges a local manifest, beyond whether dbt loads it.
LOCAL_SCANS: tuple[ScanFactory, ...] = (EdgeScan, RelationScan, EntryScan, _cosmos_scan)


class LocalManifest(NamedTuple):
    file: ManifestFile
    metadata: Mapping[str, Any]
    project: Path | None
    engines: Sequence[Engine]
    """The dbt engines that it is checked for."""
    invocation: Invocation
    """On the engine that wrote it, unless the user named only others."""


def metadata_of(file: ManifestFile) -> Mapping[str, Any]:
    """Empty for a corrupt file, whose fault the pass over it reports."""
    try:
        return file.metadata
    except MalformedManifest:
        return {}


def local_manifest(file: ManifestFile, named: Sequence[Engine], project: Path | None) -> LocalManifest:
    metadata = metadata_of(file)
    engines = [engine for engine in named if engine.family != "cosmos"] or default_engines(metadata)
    writer = writer_engine(metadata)
    runner = next((engine for engine in engines if writer and engine.line == writer.line), engines[0])
    return LocalManifest(file, metadata, project, engines, bare_invocation(project, runner))


# Which states the run behind a local manifest reads, and whether they are where dbt will look.


_ROLES: dict[str, Role] = {"state": "state", "defer_state": "defer-state"}


class WantedState(NamedTuple):
    role: Role
    source: str
    """A folder or a remote source."""
    usable: bool = True
    defers: bool = True
    """False when only the environment names it and deferral is off."""
    findings: Sequence[Finding] = ()


def find_wanted_states(
    local: LocalManifest, typed: dict[str, str | None], named: Sequence[Engine], project_named: bool
) -> Iterator[WantedState]:
    """`typed` has the values of our own --state and --defer-state, which stand for dbt's."""
    for name, role in _ROLES.items():
        source = typed[name]
        if source == "":
            raise GuardError(f"--{role} is empty. Is it given a shell variable that is not set?")
        if source and is_remote(source):
            yield WantedState(role, source)
        elif source:
            yield _typed(local, role, source, named, project_named)
        elif wanted := _configured(local, name, named):
            yield wanted


def _typed(local: LocalManifest, role: Role, path: str, named: Sequence[Engine], project_named: bool) -> WantedState:
    invocation = local.invocation
    from_here, from_project = _absolute(Path.cwd(), path), _absolute(invocation.project_dir, path)
    # A project found only through the manifest's path says nothing about the folder that dbt is started in.
    like_dbt = project_named or not invocation.line.named("project_dir")
    as_on_v1 = invocation.is_v1 and holds_manifest(from_project) and (like_dbt or not holds_manifest(from_here))
    folder = from_project if as_on_v1 else from_here
    if not holds_manifest(folder):
        finding = report_missing_state(
            folder, local.engines, "", suggest_other_folder(invocation, path), _targets(local)
        )
        return _unusable(role, folder, finding)
    return _found(local, role, folder, _two_starts(local, path, named) if like_dbt else ())


def _configured(local: LocalManifest, name: str, named: Sequence[Engine]) -> WantedState | None:
    invocation, role = local.invocation, _ROLES[name]
    given = invocation.given(name)
    if not given or not given[0].value:
        return None
    folder, origin, path = invocation.setting(name).value, given[0].origin, str(given[0].value)
    defers = invocation.setting("defer").value
    if not holds_manifest(folder):
        engines = [invocation.engine] if defers else []
        finding = report_missing_state(folder, engines, origin, suggest_other_folder(invocation, path), _targets(local))
        return _unusable(role, folder, finding if defers else replace(finding, severity="warning"))
    if _is_local(local, folder) and folder != invocation.setting("target_path").value:
        return None  # The job is checking the state itself.
    differences = () if given[0].variable.endswith(FLAGS["state"].legacy) else _two_starts(local, path, named)
    return _found(local, role, folder, differences)._replace(defers=defers)


def _found(local: LocalManifest, role: Role, folder: Path, findings: Iterable[Finding]) -> WantedState:
    if not _is_local(local, folder):
        return WantedState(role, str(display_path(folder)), findings=list(findings))
    return _unusable(role, folder, report_state_is_target(folder))


def _unusable(role: Role, folder: Path, finding: Finding) -> WantedState:
    return WantedState(role, str(display_path(folder)), usable=False, findings=[finding])


def _two_starts(local: LocalManifest, path: str, named: Sequence[Engine]) -> Iterator[Finding]:
    folders = {"v1": _absolute(local.invocation.project_dir, path), "v2": _absolute(Path.cwd(), path)}
    if real_path(folders["v1"]) == real_path(folders["v2"]):
        return
    help = "A relative path starts from the project on v1 and from the working folder on v2. Give an absolute one."
    if lost := [engine for engine in local.engines if not holds_manifest(folders[engine.family])]:
        names = [engine.name for engine in lost]
        message = (
            f"dbt {join_words(names)} will look for {path} in {folders[lost[0].family]}, which has no {MANIFEST_FILE}"
        )
        yield STATE_MISSING.finding(message, help, severity="error" if lost[0] in named else "warning", engines=names)
    elif len({engine.family for engine in local.engines}) > 1:
        yield STATE_PATH_DIFFERS.finding(f"{path} is {folders['v1']} on dbt v1, but {folders['v2']} on v2", help)


def _is_local(local: LocalManifest, folder: Path) -> bool:
    return real_path(folder / MANIFEST_FILE) == real_path(local.file.path)


def _targets(local: LocalManifest) -> list[Path]:
    return [local.file.path.parent, local.invocation.setting("target_path").value]


def _absolute(start: Path, path: str) -> Path:
    return Path(os.path.normpath(start / path))
