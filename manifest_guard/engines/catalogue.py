"""The engines that a manifest can be checked against."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.engines.versions import EARLY_V2, RELEASED_V2, V1_LINES, line_of
from manifest_guard.errors import GuardError

Family = Literal["v1", "v2", "cosmos"]


class Engine(NamedTuple):
    name: str
    """As the user named it: the key in `loads`, and what findings list."""
    line: str
    """The catalogue engine whose behaviour applies. Tables of differences are keyed by this."""
    family: Family
    evidence: str
    verified: bool = True
    """False for a version newer than every line, which is checked as the nearest one."""
    learned: Path | None = None
    """The schema to use in place of the line's own."""
    version: str = ""
    """The release that the line's behaviour was taken from."""

    def is_patch_before(self, release: tuple[int, int, int]) -> bool:
        """Whether the user named a full version that is in the line of `release`, and older."""
        major, minor, patch = release
        named = re.fullmatch(rf"v?{major}\.{minor}\.(\d{{1,9}})\D.*", f"{self.name} ")
        return bool(named and int(named[1]) < patch)

    def since(self, line: str) -> bool:
        """Whether this is the given line or a later one of the same family."""
        names = [name for name, engine in CATALOGUE.items() if engine.family == self.family]
        return line in names and names.index(self.line) >= names.index(line)


_V1_PATCHES = ("1.7.20", "1.8.10", "1.9.11", "1.10.23", "1.11.16", "1.12.8")
CATALOGUE = {
    engine.name: engine
    for engine in (
        *(
            Engine(line, line, "v1", f"run: dbt Core {patch}", version=patch)
            for line, patch in zip(V1_LINES, _V1_PATCHES, strict=True)
        ),
        Engine(EARLY_V2, EARLY_V2, "v2", "run: dbt Core 2.0.0-alpha.4"),
        Engine(RELEASED_V2, RELEASED_V2, "v2", "2.0.0a4 as run, plus changes read in later source"),
        Engine("cosmos", "cosmos", "cosmos", "run: Astronomer Cosmos 1.15.1 on Airflow 3.3.2"),
    )
}
ALIASES = {"v2": RELEASED_V2, "fusion": RELEASED_V2}


def resolve_engine(name: str) -> Engine:
    """The engine that `--engine NAME` means: a catalogue name, an alias, a full version or a learned schema."""
    if known := CATALOGUE.get(ALIASES.get(name.lower(), name.lower())):
        return known._replace(name=name)
    if Path(name).is_file():
        from manifest_guard.engines.loading.learned import learned_engine

        return learned_engine(name)
    line = line_of(name)
    if line and line.beyond != "older":
        return CATALOGUE[line.name]._replace(name=name, verified=not line.beyond)
    problem = "is older than any known engine" if line else "is neither a known engine nor a schema file"
    raise GuardError(f"'{name}' {problem}. Engines: {', '.join(CATALOGUE)}, or a full version such as 1.10.4.")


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
    return CATALOGUE[line.name]._replace(verified=line.beyond != "newer") if line else None
