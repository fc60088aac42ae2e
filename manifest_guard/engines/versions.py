"""From dbt's many version strings, and the names that users type, to an engine."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import (
    ALIASES,
    CATALOGUE,
    EARLY_V2,
    RELEASED_V2,
    V1_LINES,
    V2_LINES,
    Doubt,
    Engine,
)
from manifest_guard.errors import GuardError

_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:[-.]?([a-z]+)[-.]?(\d{0,9}))?(?:[-+.].*)?")
_FIRST_CALENDAR_YEAR = 2020
# dbt Core's betas are 1 and 2. Fusion's higher-numbered betas came a year before its alphas.
_LAST_CORE_BETA = 2
_FIRST_RELEASED_PREVIEW = 209  # it follows dbt Core's beta 1
# The package `dbt` spells preview 196 as 2.0.0rc196. Real release candidates and later nightlies have low numbers.
_FIRST_PREVIEW_SPELLED_OTHERWISE = 100
_PLATFORM_TRACKS = ("latest", "pre")  # as in 1.7.0-latest, where the 0 is not the patch


class Line(NamedTuple):
    """The known line nearest to a version. `beyond` says that the version is older or newer than every line."""

    name: str
    beyond: str | None = None
    patch: int | None = None
    is_nightly: bool = False

    @property
    def doubt(self) -> Doubt:
        if self.beyond == "newer":
            return "line"
        is_unread = self.patch is not None and self.patch not in CATALOGUE[self.name].known_patches
        return "patch" if is_unread or self.is_nightly else ""


def line_of(version: str) -> Line | None:
    match = _VERSION.fullmatch(version.strip().lower())
    if not match:
        return None
    major, minor, stage, number = int(match[1]), int(match[2]), match[4], int(match[5] or 0)
    patch = int(match[3]) if match[3] and stage not in _PLATFORM_TRACKS else None
    if major >= _FIRST_CALENDAR_YEAR:  # the build date of a v1 release track on the dbt platform
        return Line(V1_LINES[-1])
    if (major, minor) == (2, 0) and not patch and _is_early_v2(stage, number):
        return Line(EARLY_V2)
    if (name := f"{major}.{minor}") in CATALOGUE:
        return Line(name, patch=patch, is_nightly=major >= 2 and stage == "dev")
    if major >= 2:
        return Line(V2_LINES[-1], "newer")
    return Line(V1_LINES[0], "older") if (major, minor) < (1, 7) else Line(V1_LINES[-1], "newer")


def _is_early_v2(stage: str | None, number: int) -> bool:
    if stage in ("b", "beta"):
        return number > _LAST_CORE_BETA
    if stage == "preview" or (stage in ("rc", "dev") and number >= _FIRST_PREVIEW_SPELLED_OTHERWISE):
        return number < _FIRST_RELEASED_PREVIEW
    return stage in ("a", "alpha")


def resolve_engine(name: str) -> Engine:
    """The engine that `--engine NAME` means: a catalogue name, an alias, a full version or a learned schema."""
    if not isinstance(name, str):
        raise GuardError(f"the engine {name!r} is not a string. Put it in quotes: unquoted, 1.10 is the number 1.1.")
    if known := CATALOGUE.get(ALIASES.get(name.lower(), name.lower())):
        return known._replace(name=name)
    if Path(name).is_file():
        from manifest_guard.engines.loading.learned import learned_engine

        return learned_engine(name)
    line = line_of(name)
    if line and line.beyond != "older":
        engine = CATALOGUE[line.name]._replace(name=name, doubt=line.doubt, patch=line.patch)
        if engine.family == "v1" and engine.verified and line.patch is not None and name != engine.version:
            return engine._replace(evidence=f"{engine.version} as run, with what differs in this patch")
        return engine
    problem = "is older than any known engine" if line else "is neither a known engine nor a schema file"
    raise GuardError(f"'{name}' {problem}. Engines: {', '.join(CATALOGUE)}, or a full version such as 1.10.4.")


def label_of(name: str) -> str:
    """What messages call the engine that a finding lists as `name`."""
    try:
        return resolve_engine(name).label
    except GuardError:  # such as the version of a dbt that is older than every line
        return name


def resolve_dbt_engine(name: str) -> Engine:
    """As `resolve_engine`, for a job that only dbt itself does."""
    engine = resolve_engine(name)
    if engine.family == "cosmos":
        raise GuardError("this command needs a dbt engine; cosmos only renders a manifest")
    return engine


def writer_version(metadata: Mapping[str, Any]) -> str | None:
    version = metadata.get("dbt_version")
    return version if isinstance(version, str) else None


def writer_engine(metadata: Mapping[str, Any]) -> Engine | None:
    """The line nearest to the dbt that wrote a manifest, if it says."""
    line = line_of(writer_version(metadata) or "")
    return CATALOGUE[line.name]._replace(doubt=line.doubt) if line else None


def default_engines(metadata: Mapping[str, Any]) -> tuple[Engine, ...]:
    """The line that wrote the manifest, and released v2."""
    writer = writer_engine(metadata)
    lines = [writer.line, RELEASED_V2] if writer else [RELEASED_V2]
    return tuple(CATALOGUE[line] for line in dict.fromkeys(lines))
