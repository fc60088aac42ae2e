"""Mapping dbt's many version strings to a line of the catalogue."""

import re
from typing import NamedTuple

V1_LINES = ("1.7", "1.8", "1.9", "1.10", "1.11", "1.12")
EARLY_V2 = "2.0.0a4"
RELEASED_V2 = "2.0"

_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:[-.]?([a-z]+)[-.]?(\d{0,9}))?(?:[-+.].*)?")
_FIRST_CALENDAR_YEAR = 2020
# dbt Core's betas are 1 and 2. Fusion's higher-numbered betas came a year before its alphas.
_LAST_CORE_BETA = 2


class Line(NamedTuple):
    """The known line nearest to a version. `beyond` says that the version is older or newer than every line."""

    name: str
    beyond: str | None = None


def line_of(version: str) -> Line | None:
    match = _VERSION.fullmatch(version.strip().lower())
    if not match:
        return None
    major, minor, patch, stage, number = int(match[1]), int(match[2]), int(match[3] or 0), match[4], match[5]
    if major >= _FIRST_CALENDAR_YEAR:  # the build date of a v1 release track on the dbt platform
        return Line(V1_LINES[-1])
    if (major, minor) == (2, 0):
        is_beta = stage in ("b", "beta")
        early = stage in ("a", "alpha", "dev", "preview") or (is_beta and int(number or 0) > _LAST_CORE_BETA)
        return Line(EARLY_V2 if early and not patch else RELEASED_V2)
    if major >= 2:
        return Line(RELEASED_V2, "newer")
    if (name := f"{major}.{minor}") in V1_LINES:
        return Line(name)
    return Line(V1_LINES[0], "older") if (major, minor) < (1, 7) else Line(V1_LINES[-1], "newer")
