"""The catalogue of the engines that a manifest can be checked against.

A line is a minor release of dbt, such as 1.10. Each line has one `Engine` record, written as the line before it plus
its differences. Other code asks the record for a field, for its family, or whether it is at least some line.
"""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.engines import flags, selectors

Family = Literal["v1", "v2", "cosmos"]
Unverified = Literal["", "line", "patch", "schema"]
"""What is not known of an engine: its whole line, what its patch changed, or whether its learned schema is right."""


class Engine(NamedTuple):
    """A program that reads manifests, with all that sets it apart from the others."""

    name: str
    """The name as the user typed it. It is the key in `loads`, and findings list it."""
    line: str
    """The name of the catalogue engine whose behaviour applies."""
    family: Family
    evidence: str
    """How its behaviour is known, in the words that `manifest-guard engines` prints."""
    doubt: Unverified = ""
    learned: Path | None = None
    """The schema file to use in place of the line's own."""
    learned_name: str = ""
    """The name that this file gives the engine."""
    patch: int | None = None
    """The third number of the version, if the user named a full version."""
    version: str = ""
    """The full version that the behaviour was taken from."""
    known_patches: frozenset[int] = frozenset()
    """The patches of the line whose source or release notes were read."""
    flag_rules: flags.FlagRules = flags.V1_8_FLAGS
    """How it reads flags, variables and project settings."""
    selector_rules: selectors.SelectorRules = selectors.V1_8_SELECTORS
    """How it reads `--select` and `selectors.yml`."""
    conflicts: tuple[str, ...] = ()
    """Its rules across fields, as `loading/conflicts.py` names them."""
    comparison: str = ""
    """The module in `comparison/` that says how it compares a node with the state."""
    is_prerelease: bool = False
    prerelease: str = ""
    """The line of its own early builds, which a team may still run."""
    records_source_location: bool = True
    """Whether it writes a source's `unrendered_database` and `unrendered_schema`."""
    reads_vars_file: bool = False
    """Whether a project may keep its vars in `vars.yml`."""

    def __hash__(self) -> int:
        # Engines are keys of caches, and `flag_rules` holds a dict, which has no hash.
        return hash(self.name)

    @property
    def is_verified(self) -> bool:
        """Return True if nothing about its behaviour is in doubt."""
        return not self.doubt

    @property
    def label(self) -> str:
        """Return what messages call it. For a learned schema, that is the name inside the file and not the path."""
        return self.learned_name or self.name

    def is_patch_before(self, release: tuple[int, int, int]) -> bool:
        """Return True if the user named a full version that is in the line of `release`, and is older."""
        major, minor, patch = release
        return self.line == f"{major}.{minor}" and self.patch is not None and self.patch < patch

    def is_at_least(self, line: str) -> bool:
        """Return True if this is the given line or a later one of the same family."""
        lines = V1_LINES if self.family == "v1" else V2_LINES
        return line in lines and self.line in lines and lines.index(self.line) >= lines.index(line)


def _derive_line(before: Engine, line: str, **differences: Any) -> Engine:
    """Return the record of a line: that of the line before it, with some fields replaced.

    A `version` means that this patch of dbt Core was run, and that every patch up to it was read.
    """
    if version := differences.get("version"):
        last_patch = int(version.rpartition(".")[2])
        differences.setdefault("evidence", f"run: dbt Core {version}")
        differences.setdefault("known_patches", frozenset(range(last_patch + 1)))
    return before._replace(name=line, line=line, **differences)


# `_V1` and `_V2` are no engines. They hold what the first line of each family starts from.
_V1 = Engine(name="", line="", family="v1", evidence="", conflicts=("contract", "store-failures"), comparison="v1")
_V1_7 = _derive_line(
    _V1,
    "1.7",
    version="1.7.20",
    flag_rules=flags.V1_7_FLAGS,
    selector_rules=selectors.V1_7_SELECTORS,
    records_source_location=False,
)
_V1_8 = _derive_line(
    _V1_7, "1.8", version="1.8.10", flag_rules=flags.V1_8_FLAGS, selector_rules=selectors.V1_8_SELECTORS
)
_V1_9 = _derive_line(
    _V1_8,
    "1.9",
    version="1.9.11",
    flag_rules=flags.V1_9_FLAGS,
    selector_rules=selectors.V1_9_SELECTORS,
    records_source_location=True,
)
_V1_10 = _derive_line(
    _V1_9, "1.10", version="1.10.23", flag_rules=flags.V1_10_FLAGS, conflicts=("contract", "half-period")
)
_V1_11 = _derive_line(
    _V1_10,
    "1.11",
    version="1.11.16",
    flag_rules=flags.V1_11_FLAGS,
    selector_rules=selectors.V1_11_SELECTORS,
    known_patches=frozenset(range(18)),
)
_V1_12 = _derive_line(
    _V1_11,
    "1.12",
    version="1.12.8",
    flag_rules=flags.V1_12_FLAGS,
    selector_rules=selectors.V1_12_SELECTORS,
    conflicts=(*_V1_11.conflicts, "code"),
    reads_vars_file=True,
)
_V2 = Engine(
    name="",
    line="",
    family="v2",
    evidence="run: dbt Core 2.0.0-alpha.4",
    conflicts=("early-names",),
    comparison="v2",
    reads_vars_file=True,
)
_V2_A4 = _derive_line(
    _V2, "2.0.0a4", flag_rules=flags.EARLY_V2_FLAGS, selector_rules=selectors.EARLY_V2_SELECTORS, is_prerelease=True
)
_V2_0 = _derive_line(
    _V2_A4,
    "2.0",
    evidence="2.0.0a4 as run, plus changes read in later source",
    known_patches=frozenset((*range(9), 11)),
    flag_rules=flags.RELEASED_V2_FLAGS,
    selector_rules=selectors.RELEASED_V2_SELECTORS,
    conflicts=("early-names", "released-names"),
    comparison="v2_released",
    is_prerelease=False,
    prerelease=_V2_A4.line,
)
_COSMOS = Engine(
    name="cosmos", line="cosmos", family="cosmos", evidence="run: Astronomer Cosmos 1.15.1 on Airflow 3.3.2"
)

# Within a family the lines stand oldest first, which `Engine.since` relies on.
CATALOGUE = {engine.name: engine for engine in (_V1_7, _V1_8, _V1_9, _V1_10, _V1_11, _V1_12, _V2_A4, _V2_0, _COSMOS)}
V1_LINES = tuple(name for name, engine in CATALOGUE.items() if engine.family == "v1")
V2_LINES = tuple(name for name, engine in CATALOGUE.items() if engine.family == "v2")
EARLY_V2 = _V2_A4.line
RELEASED_V2 = _V2_0.line
ALIASES = {"v2": RELEASED_V2, "fusion": RELEASED_V2}
