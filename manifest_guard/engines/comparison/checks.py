"""The terms in which an engine's comparison is written down.

A `StateComparison` has a list of checks for each kind of resource. `Check(BODY, compare_fields("raw_code"))` says that
`state:modified.body` matches a node whose `raw_code` differs. Throughout this package, `old` is the state's entry and
`new` is the local one, and both have been through `normalise_entry`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import RawEntry, at

# What may follow `state:`.
NEW = "new"
MODIFIED = "modified"
DOWNSTREAM = "modified+"
BODY = "modified.body"
CONFIGS = "modified.configs"
RELATION = "modified.relation"
DESCRIPTIONS = "modified.persisted_descriptions"
MACROS = "modified.macros"
CONTRACT = "modified.contract"
SELECTORS = (MODIFIED, NEW, DOWNSTREAM, BODY, CONFIGS, RELATION, DESCRIPTIONS, MACROS, CONTRACT)

# The only configs of a data test that v1 and released v2 compare. v1 compares `sql_header` from 1.12 on.
TEST_KEYS = (
    "severity", "where", "limit", "fail_calc", "warn_if", "error_if",
    "store_failures", "store_failures_as", "sql_header",
)  # fmt: skip

FieldPath = tuple[str, ...]
"""The keys that lead to a field of an entry. The empty path stands for the whole entry."""
DifferenceFinder = Callable[[RawEntry, RawEntry], Iterable[FieldPath]]
"""A function that is given the state's entry and the local one, and gives the fields that differ for the engine."""


class Check(NamedTuple):
    """One comparison that an engine makes, and the selector that matches the node if it finds a difference."""

    selector: str
    find: DifferenceFinder
    in_modified: bool = True
    """False where only the sub-selector looks, and plain `modified` does not."""


class ResourceChecks(NamedTuple):
    """All that an engine compares in one kind of resource."""

    checks: tuple[Check, ...]
    if_missing: frozenset[str]
    """The selectors that match when the state has no such entry."""
    trusts_text: bool = True
    """Whether two entries with the same text are sure to be found equal."""

    def as_always_missing(self) -> "ResourceChecks":
        """Return the checks for an engine that never looks this kind up in the state, so that it is always missing."""
        checks = tuple(
            Check(selector, always_differs, in_modified=selector == MODIFIED)
            for selector in SELECTORS
            if selector in self.if_missing
        )
        return ResourceChecks(checks, self.if_missing, trusts_text=False)


class StateComparison(NamedTuple):
    """The rules by which one engine answers `state:` selectors."""

    kinds: Mapping[str, ResourceChecks]
    """The checks by resource type, with `generic_test` for a data test that has `test_metadata`."""
    follows_macros: bool
    """Whether it looks at added macros and through macros that call others."""
    pairs_renamed_tests: bool = False
    """Whether a test whose id the state lacks is compared with the state's only test of the same definition."""
    finds_sources_by_name: bool = False
    """Whether a source whose id the state lacks is looked up by its package, source and table."""
    aborts_on: Collection[str] = ()
    """What stops the selection: a versioned model's `contract_change` or `removal`, or a model's `unenforcing`."""
    compares_type_sizes: bool = False
    """Whether `varchar(20)` to `varchar(40)` breaks a contract."""
    reread: Callable[[RawEntry, RawEntry], None] | None = None
    """A function that is given both entries, and alters them in place as the engine does before it compares."""


class ComparisonContext(NamedTuple):
    """The facts that bear on a comparison, beside the engine."""

    adapter: str
    unrendered: bool = False
    """The flag `state_modified_compare_more_unrendered_values`."""
    same_version: bool = True
    """Whether the very dbt that compares wrote the state."""


def build_state_comparison(engine: Engine, context: ComparisonContext) -> StateComparison:
    """Return the rules by which the engine compares, from the module that its record names."""
    module = import_module(f"{__package__}.{engine.comparison}")
    comparison: StateComparison = module.build_comparison(engine, context)
    return comparison


def compared_kind_of(resource_type: str, entry: RawEntry) -> str:
    """Return the key in `StateComparison.kinds` under which an entry's checks are."""
    if resource_type == "test" and entry.get("test_metadata"):
        return "generic_test"
    return resource_type


def compare_fields(*names: str, by: Callable[[Any], Any] | None = None) -> DifferenceFinder:
    """Return a finder that yields those of the named fields that differ. A name has dots, as in `config.alias`.

    With `by`, two values count as equal if that function gives the same for both.
    """
    paths = [tuple(name.split(".")) for name in names]

    def find(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        for path in paths:
            before, after = at(old, path), at(new, path)
            if before != after and (by is None or by(before) != by(after)):
                yield path

    return find


def find_differing_keys(old: RawEntry, new: RawEntry) -> list[str]:
    """Return the keys whose values differ between two mappings. An absent key differs from a null."""
    if old == new:
        return []
    return [key for key in old | new if old.get(key, ...) != new.get(key, ...)]


def always_differs(old: RawEntry, new: RawEntry) -> list[FieldPath]:
    """Report the whole entry as different. This is the finder for a kind that the engine never finds equal."""
    return [()]
