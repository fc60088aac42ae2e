"""Find the engine that is meant by a name that a user types, or by the version in a manifest."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.engines.catalogue import (
    ALIASES,
    CATALOGUE,
    EARLY_V2,
    RELEASED_V2,
    V1_LINES,
    V2_LINES,
    Engine,
    Unverified,
)
from manifest_guard.errors import GuardError

# The groups are major, minor, patch, stage and the stage's number, as in 1.10, v1.9.0rc1 or 2.0.0-preview.144+abc.
_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:[-.]?([a-z]+)[-.]?(\d{0,9}))?(?:[-+.].*)?")
# A version such as 2026.1.19 is the build date of a v1 release track on the dbt platform.
_FIRST_CALENDAR_YEAR = 2020
# dbt Core's betas are 1 and 2. Fusion's higher-numbered betas came a year before its alphas.
_LAST_CORE_BETA = 2
# This preview follows dbt Core's beta 1.
_FIRST_RELEASED_PREVIEW = 209
# The package `dbt` spells preview 196 as 2.0.0rc196. Real release candidates and later nightlies have low numbers.
_FIRST_PREVIEW_SPELLED_OTHERWISE = 100
# In a track of the dbt platform, such as 1.7.0-latest, the 0 is not the patch.
_PLATFORM_TRACKS = ("latest", "pre")


class NearestLine(NamedTuple):
    """The line of the catalogue that is nearest to a version, and how the version stands to it."""

    name: str
    beyond: Literal["older", "newer"] | None = None
    """Set if the version is older or newer than every line of its family."""
    patch: int | None = None
    is_nightly: bool = False

    @property
    def doubt(self) -> Unverified:
        """Return what is not known of the version, or an empty string if the line is known to stand for it."""
        if self.beyond == "newer":
            return "line"
        is_unread = self.patch is not None and self.patch not in CATALOGUE[self.name].known_patches
        if is_unread or self.is_nightly:
            return "patch"
        return ""


def resolve_engine(name: str) -> Engine:
    """Return the engine that `--engine NAME` means: a catalogue name, an alias, a learned schema or a full version."""
    if not isinstance(name, str):
        raise GuardError(f"the engine {name!r} is not a string. Put it in quotes: unquoted, 1.10 is the number 1.1.")
    catalogue_name = ALIASES.get(name.lower(), name.lower())
    if catalogue_name in CATALOGUE:
        return CATALOGUE[catalogue_name]._replace(name=name)
    if Path(name).is_file():
        from manifest_guard.engines.learned import read_learned_engine

        return read_learned_engine(name)
    line = find_nearest_line(name)
    if line and line.beyond != "older":
        return _build_engine_for_version(name, line)
    problem = "is older than any known engine" if line else "is neither a known engine nor a schema file"
    raise GuardError(f"'{name}' {problem}. Engines: {', '.join(CATALOGUE)}, or a full version such as 1.10.4.")


def _build_engine_for_version(version: str, line: NearestLine) -> Engine:
    """Return the record of the line, with the name, patch and evidence of that very version."""
    engine = CATALOGUE[line.name]._replace(name=version, doubt=line.doubt, patch=line.patch)
    is_another_patch = line.patch is not None and version != engine.version
    if engine.family == "v1" and engine.is_verified and is_another_patch:
        return engine._replace(evidence=f"{engine.version} as run, with what differs in this patch")
    return engine


def resolve_dbt_engine(name: str) -> Engine:
    """Return the engine that a name means, for a job that only dbt itself does. Cosmos is refused."""
    engine = resolve_engine(name)
    if engine.family == "cosmos":
        raise GuardError("this command needs a dbt engine; cosmos only renders a manifest")
    return engine


def label_of(name: str) -> str:
    """Return what messages call the engine that a finding lists as `name`."""
    try:
        return resolve_engine(name).label
    except GuardError:  # The name may be the version of a dbt that is older than every line.
        return name


def writer_version(metadata: Mapping[str, Any]) -> str | None:
    """Return the version of the dbt that wrote a manifest, or None if its metadata does not say."""
    version = metadata.get("dbt_version")
    return version if isinstance(version, str) else None


def find_writer_engine(metadata: Mapping[str, Any]) -> Engine | None:
    """Return the line nearest to the dbt that wrote a manifest, or None if its metadata names no version."""
    line = find_nearest_line(writer_version(metadata) or "")
    if line is None:
        return None
    return CATALOGUE[line.name]._replace(doubt=line.doubt)


def choose_default_engines(metadata: Mapping[str, Any]) -> tuple[Engine, ...]:
    """Return the engines to check against when none is named: the line that wrote the manifest, and released v2."""
    writer = find_writer_engine(metadata)
    if writer is None or writer.line == RELEASED_V2:
        return (CATALOGUE[RELEASED_V2],)
    return CATALOGUE[writer.line], CATALOGUE[RELEASED_V2]


def find_nearest_line(version: str) -> NearestLine | None:
    """Return the known line that is nearest to a version of dbt, or None if the text is no version."""
    match = _VERSION.fullmatch(version.strip().lower())
    if not match:
        return None
    major, minor = int(match[1]), int(match[2])
    stage, stage_number = match[4], int(match[5] or 0)
    patch = None
    if match[3] and stage not in _PLATFORM_TRACKS:
        patch = int(match[3])

    if major >= _FIRST_CALENDAR_YEAR:
        return NearestLine(V1_LINES[-1])
    name = f"{major}.{minor}"
    if name == "2.0" and not patch and _is_early_v2(stage, stage_number):
        return NearestLine(EARLY_V2)
    if name in CATALOGUE:
        return NearestLine(name, patch=patch, is_nightly=major >= 2 and stage == "dev")
    if major >= 2:
        return NearestLine(V2_LINES[-1], beyond="newer")
    if (major, minor) < (1, 7):
        return NearestLine(V1_LINES[0], beyond="older")
    return NearestLine(V1_LINES[-1], beyond="newer")


def _is_early_v2(stage: str | None, number: int) -> bool:
    """Return True if a prerelease of 2.0.0, such as preview 144, behaves as the alphas do and not as released v2."""
    if stage in ("b", "beta"):
        return number > _LAST_CORE_BETA
    is_respelled_preview = stage in ("rc", "dev") and number >= _FIRST_PREVIEW_SPELLED_OTHERWISE
    if stage == "preview" or is_respelled_preview:
        return number < _FIRST_RELEASED_PREVIEW
    return stage in ("a", "alpha")
