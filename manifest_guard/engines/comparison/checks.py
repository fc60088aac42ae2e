"""The terms in which an engine's comparison is written down."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import RawEntry, at

# What may follow `state:`.


NEW, MODIFIED, DOWNSTREAM = "new", "modified", "modified+"
BODY, CONFIGS, RELATION = "modified.body", "modified.configs", "modified.relation"
DESCRIPTIONS, MACROS, CONTRACT = "modified.persisted_descriptions", "modified.macros", "modified.contract"
SELECTORS = (MODIFIED, NEW, DOWNSTREAM, BODY, CONFIGS, RELATION, DESCRIPTIONS, MACROS, CONTRACT)


TEST_KEYS = (
    *("severity", "where", "limit", "fail_calc", "warn_if", "error_if"),
    *("store_failures", "store_failures_as", "sql_header"),
)

FieldPath = tuple[str, ...]
# Given the state's entry and the local one, the fields that the engine finds to differ.
Finder = Callable[[RawEntry, RawEntry], Iterable[FieldPath]]


class Check(NamedTuple):
    selector: str
    find: Finder
    in_modified: bool = True
    """False where only the sub-selector looks, and plain `modified` does not."""


class ResourceChecks(NamedTuple):
    """How an engine compares one kind of resource."""

    checks: tuple[Check, ...]
    if_missing: frozenset[str]
    """The selectors that match when the state has no such entry."""
    trusts_text: bool = True
    """Whether two entries with the same text are sure to be found equal."""

    def never_found(self) -> "ResourceChecks":
        """This kind on an engine that does not look it up in the state, so that it always counts as missing."""
        checks = (
            Check(selector, always, selector == MODIFIED) for selector in SELECTORS if selector in self.if_missing
        )
        return ResourceChecks(tuple(checks), self.if_missing, trusts_text=False)


class StateComparison(NamedTuple):
    """How one engine answers `state:` selectors."""

    kinds: Mapping[str, ResourceChecks]
    """By resource type, with `generic_test` for a data test that has `test_metadata`."""
    follows_macros: bool
    """Whether it looks at added macros and through macros that call others."""
    pairs_renamed_tests: bool = False
    finds_sources_by_name: bool = False
    """Whether a source whose id the state lacks is looked up by its package, source and table."""
    aborts_on: Collection[str] = ()
    """What stops the selection: a versioned model's `contract_change` or `removal`, or a model's `unenforcing`."""
    compares_type_sizes: bool = False
    """Whether `varchar(20)` to `varchar(40)` breaks a contract."""
    reread: Callable[[RawEntry, RawEntry], None] | None = None
    """Alters the state's entry as the engine does on loading it. The local entry is given too."""


class ComparisonContext(NamedTuple):
    """What bears on a comparison, beside the engine."""

    adapter: str
    unrendered: bool = False
    """The flag `state_modified_compare_more_unrendered_values`."""
    same_version: bool = True
    """Whether the very dbt that compares wrote the state."""


def build_state_comparison(engine: Engine, circumstances: ComparisonContext) -> StateComparison:
    comparison: StateComparison = import_module(f"{__package__}.{engine.comparison}").comparison(engine, circumstances)
    return comparison


def compared_kind(resource_type: str, entry: RawEntry) -> str:
    return "generic_test" if resource_type == "test" and entry.get("test_metadata") else resource_type


def fields(*names: str, by: Callable[[Any], Any] | None = None) -> Finder:
    """Compares fields, named with dots, after passing each value through `by`."""
    paths = [tuple(name.split(".")) for name in names]

    def find(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        for path in paths:
            before, after = at(old, path), at(new, path)
            if before != after and (by is None or by(before) != by(after)):
                yield path

    return find


def find_differing_keys(old: RawEntry, new: RawEntry) -> list[str]:
    """The keys with different values, where an absent key differs from null."""
    if old == new:
        return []
    return [key for key in old | new if old.get(key, ...) != new.get(key, ...)]


def always(old: RawEntry, new: RawEntry) -> list[FieldPath]:
    """For an entry that the engine never finds equal. The empty path stands for all of it."""
    return [()]
