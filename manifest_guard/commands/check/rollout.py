"""Which engines write a project's manifests, and which read them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, RELEASED_V2, V1_LINES, Engine
from manifest_guard.engines.versions import writer_engine, writer_version
from manifest_guard.engines.writing import ASSUMED_WRITER
from manifest_guard.project.discovery import PROJECT_FILE, read_mapping

_LOWER_BOUND = re.compile(r"(?<![<!])[>=]=?\s*(\d{1,4})\.(\d{1,4})")


class Rollout(NamedTuple):
    writers: Sequence[Engine]
    """Of v1."""
    readers: Sequence[Engine]
    """Of v2."""
    named: bool
    doubt: str = ""
    """Why a refusal may never happen, which makes it a warning."""


def rollout_of(project: Path, named: Sequence[Engine], manifests: Iterable[Mapping[str, Any]] = ()) -> Rollout:
    """`manifests` has the metadata of those at hand: the project's own first, then its states."""
    written_by = [_writer(metadata) for metadata in manifests]
    writers = {each.name: each for each in (*named, *written_by) if each and each.family == "v1"}
    readers = [engine for engine in named if engine.family == "v2"] if named else [CATALOGUE[RELEASED_V2]]
    if writers:
        return Rollout(list(writers.values()), readers, bool(named))
    doubt = ""
    if written_by and written_by[0]:
        doubt = "It does no harm while only v2 parses this project. If v1 does too, name it with --engine."
    return Rollout(assumed_writers(project), readers, bool(named), doubt)


def assumed_writers(project: Path) -> list[Engine]:
    """The usual line, unless `require-dbt-version` asks for a later one. None if it allows only v2."""
    required = str(_as_scalars(read_mapping(project / PROJECT_FILE).get("require-dbt-version")))
    lowest = max(((int(major), int(minor)) for major, minor in _LOWER_BOUND.findall(required)), default=(0, 0))
    later = V1_LINES[V1_LINES.index(ASSUMED_WRITER) :]
    return [CATALOGUE[line] for line in later if tuple(map(int, line.split("."))) >= lowest][:1]


def _as_scalars(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _writer(metadata: Mapping[str, Any]) -> Engine | None:
    """Named by its patch, on which what it writes can depend."""
    writer, version = writer_engine(metadata), writer_version(metadata) or ""
    if writer and (patch := re.fullmatch(rf"{re.escape(writer.line)}\.(\d{{1,4}})", version)):
        return writer._replace(name=version, patch=int(patch[1]))
    return writer
