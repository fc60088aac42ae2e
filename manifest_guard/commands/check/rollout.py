"""Works out which v1 engines write a project's manifests, and which v2 engines must read them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, RELEASED_V2, V1_LINES, Engine
from manifest_guard.engines.versions import find_writer_engine, writer_version
from manifest_guard.engines.writing import ASSUMED_WRITER
from manifest_guard.project.discovery import PROJECT_FILE, read_mapping

# This matches the major and minor version in `>=1.7.0`, `>1.7` or `=1.7.0`, but not after `<=` or `!=`.
_LOWER_BOUND = re.compile(r"(?<![<!])[>=]=?\s*(\d{1,4})\.(\d{1,4})")


class Rollout(NamedTuple):
    """The engines on the two sides of a project's move from v1 to v2."""

    writers: Sequence[Engine]
    """The v1 engines that write its manifests."""
    readers: Sequence[Engine]
    """The v2 engines that read them."""
    is_named: bool
    """Whether the user named engines. If not, the reader is only our default."""
    doubt: str = ""
    """Why a refusal may never happen, which makes it a warning."""


def find_rollout(
    project: Path, named_engines: Sequence[Engine], manifests: Iterable[Mapping[str, Any]] = ()
) -> Rollout:
    """Return the project's writers and readers. A writer is assumed if none is named and no manifest shows one.

    `manifests` has the metadata of those at hand: the project's own first, then its states.
    """
    is_named = bool(named_engines)
    readers = [CATALOGUE[RELEASED_V2]]
    if is_named:
        readers = [engine for engine in named_engines if engine.family == "v2"]

    manifest_writers = [_find_exact_writer(metadata) for metadata in manifests]
    writers = {}
    for engine in (*named_engines, *manifest_writers):
        if engine and engine.family == "v1":
            writers[engine.name] = engine
    if writers:
        return Rollout(list(writers.values()), readers, is_named)

    doubt = ""
    if manifest_writers and manifest_writers[0]:  # The project's own manifest has a known writer, which is not v1.
        doubt = (
            "It does no harm while only v2 parses this project. "
            "If v1 does too, name both, as in --engine 1.10 --engine 2.0."
        )
    return Rollout(assume_writers(project), readers, is_named, doubt)


def assume_writers(project: Path) -> list[Engine]:
    """Return the one v1 line to assume: the usual line, or a later one if `require-dbt-version` asks for that.

    The list is empty if the project allows only v2.
    """
    lowest_allowed = _read_lowest_allowed_version(project)
    for line in V1_LINES[V1_LINES.index(ASSUMED_WRITER) :]:
        version = tuple(int(part) for part in line.split("."))
        if version >= lowest_allowed:
            return [CATALOGUE[line]]
    return []


def _read_lowest_allowed_version(project: Path) -> tuple[int, int]:
    """Return the major and minor version of the highest lower bound in `require-dbt-version`, or (0, 0)."""
    required = read_mapping(project / PROJECT_FILE).get("require-dbt-version")
    constraints = required if isinstance(required, list) else [required]
    texts = [constraint for constraint in constraints if isinstance(constraint, str)]
    bounds = [(int(major), int(minor)) for major, minor in _LOWER_BOUND.findall(str(texts))]
    return max(bounds, default=(0, 0))


def _find_exact_writer(metadata: Mapping[str, Any]) -> Engine | None:
    """Return the engine that wrote a manifest, named by its patch, since what it writes can depend on that."""
    writer = find_writer_engine(metadata)
    if not writer:
        return None
    version = writer_version(metadata) or ""
    if match := re.fullmatch(rf"{re.escape(writer.line)}\.(\d{{1,4}})", version):
        return writer._replace(name=version, patch=int(match[1]))
    return writer
