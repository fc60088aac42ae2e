"""How dbt Core 1.7 to 1.12 compare a node with the state.

This follows `StateSelectorMethod`, and each node's `same_contents`. v1 mostly compares a config as it was typed, which
the manifest keeps in `unrendered_config`. That is called the raw config here.
"""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import (
    BODY,
    CONFIGS,
    CONTRACT,
    DESCRIPTIONS,
    MODIFIED,
    NEW,
    RELATION,
    TEST_KEYS,
    Check,
    ComparisonContext,
    DifferenceFinder,
    FieldPath,
    ResourceChecks,
    StateComparison,
    compare_fields,
    find_differing_keys,
)
from manifest_guard.engines.comparison.values import drop_nulls, prune_empty
from manifest_guard.engines.loading.conflicts import PLAIN_TESTS
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.calls import find_config_calls, parse_literal, words_of
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, at, items, mapping, strings, text

# The selectors that match when the state lacks the entry: for an entry of `nodes`, and for most other kinds.
_IF_NODE_IS_MISSING = frozenset((NEW, MODIFIED, BODY, CONFIGS, RELATION, DESCRIPTIONS, CONTRACT))
_IF_OTHER_IS_MISSING = frozenset((NEW, CONFIGS))
# The end of a time that has a zone.
_TIME_ZONE = re.compile(r"(Z|[-+]\d\d:\d\d)$")


def build_comparison(engine: Engine, context: ComparisonContext) -> StateComparison:
    """Return the rules by which this line of v1 compares."""
    kinds = _build_node_checks(engine) | {
        "source": _build_source_checks(compares_unrendered=context.unrendered),
        "exposure": _build_exposure_checks(),
        "metric": _build_metric_checks(),
        "semantic_model": _build_semantic_model_checks(engine),
        "unit_test": ResourceChecks((Check(MODIFIED, compare_fields("checksum")),), frozenset((NEW, MODIFIED))),
    }
    aborts_on = ["contract_change"]
    if engine.is_at_least("1.9"):
        kinds["saved_query"] = _build_saved_query_checks(engine)
        aborts_on.append("removal")

    reread = None
    if context.unrendered and engine.is_at_least("1.10") and not context.same_version:
        reread = partial(_reread_config, evaluates_literals=engine.is_at_least("1.12"))
        # Only the state's entry is read again, so two entries with the same text may then differ.
        kinds = {kind: checks._replace(trusts_text=False) for kind, checks in kinds.items()}
    return StateComparison(
        kinds,
        follows_macros=True,
        aborts_on=tuple(aborts_on),
        compares_type_sizes=not engine.is_at_least("1.11"),
        reread=reread,
    )


# The checks of each kind of resource.


def _build_node_checks(engine: Engine) -> dict[str, ResourceChecks]:
    """Return the checks of the kinds that dbt treats as nodes with a body, by kind."""
    body = Check(BODY, compare_fields("raw_code"))
    fqn = Check(MODIFIED, compare_fields("fqn"))
    relation = Check(RELATION, compare_fields(*(f"unrendered_config.{key}" for key in LOCATION_KEYS)))
    configs = Check(CONFIGS, _compare_raw_configs(skip=(*LOCATION_KEYS, "tags", "group")))
    shared = (configs, relation, Check(DESCRIPTIONS, _compare_persisted_descriptions), fqn)

    test_keys = set(TEST_KEYS)
    if not engine.is_at_least("1.12"):
        test_keys.remove("sql_header")
    test_configs = Check(CONFIGS, _compare_raw_configs(only=test_keys))

    model_only = (
        Check(CONTRACT, _compare_contracts),
        Check(MODIFIED, compare_fields("latest_version")),
        Check(MODIFIED, compare_fields("access", by=lambda access: access or "protected")),
        Check(MODIFIED, compare_fields("deprecation_date", by=_normalise_time)),
    )
    function_only = (
        Check(MODIFIED, compare_fields("arguments", "returns", by=lambda value: drop_nulls(value) or None)),
        Check(MODIFIED, compare_fields("overloads", by=_normalise_overloads)),
    )
    checks_by_kind = {
        "model": (body, *shared, *model_only),
        "seed": (Check(BODY, compare_fields("checksum")), *shared),
        "snapshot": (body, *shared),
        "analysis": (body, *shared),
        "operation": (body, *shared),
        "function": (body, *shared, *function_only),
        "test": (body, test_configs, relation, fqn),
        "generic_test": (body._replace(in_modified=False), test_configs, relation._replace(in_modified=False), fqn),
    }
    return {kind: ResourceChecks(checks, _IF_NODE_IS_MISSING) for kind, checks in checks_by_kind.items()}


def _build_source_checks(*, compares_unrendered: bool) -> ResourceChecks:
    location = ("unrendered_database", "unrendered_schema") if compares_unrendered else ("database", "schema")
    checks = (
        Check(RELATION, compare_fields(*location, "identifier")),
        Check(CONFIGS, _compare_raw_configs()),
        Check(MODIFIED, compare_fields("fqn", "loaded_at_field")),
        Check(MODIFIED, compare_fields("quoting", by=_normalise_quoting)),
        Check(MODIFIED, compare_fields("freshness", "external", by=_normalise_optional_record)),
    )
    return ResourceChecks(checks, _IF_OTHER_IS_MISSING | {RELATION})


def _build_exposure_checks() -> ResourceChecks:
    checks = (
        Check(CONFIGS, _compare_raw_configs()),
        Check(MODIFIED, compare_fields("fqn", "type", "owner", "maturity", "url", "label", by=drop_nulls)),
        Check(MODIFIED, compare_fields("description", by=text)),
        Check(MODIFIED, compare_fields("depends_on.nodes", by=lambda parents: set(strings(parents)))),
    )
    return ResourceChecks(checks, _IF_OTHER_IS_MISSING)


def _build_metric_checks() -> ResourceChecks:
    checks = (
        Check(CONFIGS, _compare_raw_configs(skip=("group",))),
        Check(MODIFIED, compare_fields("type", "description", "label")),
    )
    return ResourceChecks(checks, _IF_OTHER_IS_MISSING)


def _build_semantic_model_checks(engine: Engine) -> ResourceChecks:
    normalise_elements = partial(_normalise_elements, have_config=engine.is_at_least("1.9"))
    checks = (
        Check(CONFIGS, compare_fields("config", by=_normalise_semantic_config)),
        Check(MODIFIED, compare_fields("model", "description", "defaults", "primary_entity", "group", by=drop_nulls)),
        Check(MODIFIED, compare_fields("entities", "dimensions", "measures", by=normalise_elements)),
    )
    resource_checks = ResourceChecks(checks, _IF_OTHER_IS_MISSING)
    if not engine.is_at_least("1.8"):
        return resource_checks.as_always_missing()
    return resource_checks


def _build_saved_query_checks(engine: Engine) -> ResourceChecks:
    checks = [
        Check(CONFIGS, compare_fields("config", by=_normalise_semantic_config)),
        Check(MODIFIED, compare_fields("description", "label", "group")),
        Check(MODIFIED, compare_fields("query_params.metrics", "query_params.group_by", "query_params.where")),
        Check(MODIFIED, compare_fields("exports", by=_normalise_exports)),
    ]
    if engine.is_at_least("1.10"):
        checks.append(Check(MODIFIED, compare_fields("tags", by=items)))
    return ResourceChecks(tuple(checks), _IF_OTHER_IS_MISSING)


# The comparisons that take more than one field.


def _compare_raw_configs(*, skip: Collection[str] = (), only: Collection[str] | None = None) -> DifferenceFinder:
    """Return a finder for the keys of the raw config that differ. It looks at all but `skip`, or just at `only`."""

    def find(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        for key in find_differing_keys(old["unrendered_config"], new["unrendered_config"]):
            if key not in skip and (only is None or key in only):
                yield "unrendered_config", key

    return find


def _compare_persisted_descriptions(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield the descriptions that differ, among those that the local `persist_docs` writes to the warehouse.

    A column that only one entry has counts too.
    """
    persisted = mapping(new["config"].get("persist_docs"))
    if persisted.get("relation") and text(old.get("description")) != text(new.get("description")):
        yield ("description",)
    if not persisted.get("columns"):
        return
    for name in find_differing_keys(old["columns"], new["columns"]):
        path = ("columns", name, "description")
        if name not in old["columns"] or name not in new["columns"]:
            yield "columns", name
        elif text(at(old, path)) != text(at(new, path)):
            yield path


def _compare_contracts(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield `contract.enforced` if it was switched, or else the checksum of an enforced contract if that differs."""
    before, after = old["contract"], new["contract"]
    if bool(before.get("enforced")) != bool(after.get("enforced")):
        yield "contract", "enforced"
    elif after.get("enforced") and before.get("checksum") != after.get("checksum"):
        yield "contract", "checksum"


# The forms in which single fields are compared. Two values have the same form if dbt loads them as equal objects.


def _normalise_time(value: object) -> object:
    """Return the instant, and whether it has a zone. A time with a zone never equals one without."""
    return parse_time(value), bool(_TIME_ZONE.search(text(value)))


def _normalise_overloads(value: object) -> object:
    keys = ("defined_in", "arguments", "returns", "raw_body")
    return [[prune_empty(mapping(overload).get(key)) for key in keys] for overload in items(value)]


def _normalise_optional_record(value: object) -> object:
    """Return a record without its empty parts, in a form that still tells an absent record from an empty one."""
    return value is None, prune_empty(value)


def _normalise_quoting(value: object) -> object:
    return [mapping(value).get(part) for part in ("database", "schema", "identifier", "column")]


def _normalise_semantic_config(value: object) -> object:
    """Return a semantic model's or saved query's config with its defaults. Keys that dbt does not declare count too."""
    config = {"enabled": True, "meta": {}} | drop_nulls(mapping(value))
    return config | {"cache": prune_empty(config.get("cache")) or {"enabled": False}}


def _normalise_elements(value: object, *, have_config: bool) -> object:
    """Return a semantic model's entities, dimensions or measures. A line in which they have no config ignores it."""
    elements = [drop_nulls(mapping(element)) for element in items(value)]
    if have_config:
        return elements
    return [element | {"config": None} for element in elements]


def _normalise_exports(value: object) -> list[Any]:
    """Return the name of each export of a saved query, with the three raw configs that dbt compares."""
    paths = [("name",), *(("unrendered_config", key) for key in ("export_as", "schema", "alias"))]
    return [[at(export, path) for path in paths] for export in items(value)]


# What dbt v1 reads from the `config()` call of a state that another version wrote.


def _reread_config(old: RawEntry, new: RawEntry, *, evaluates_literals: bool) -> None:
    """Overwrite the raw config of the state's entry with the arguments of its `config()` call.

    With `evaluates_literals`, a literal argument becomes its value. dbt stores any other argument in a notation of its
    own, which is not copied here: the local entry holds that very text if its argument is the same.
    """
    if not old["unrendered_config"] or strings(old["depends_on"].get("macros")) in PLAIN_TESTS:
        return
    old_arguments = _read_config_arguments(old["raw_code"])
    new_arguments = old_arguments
    if old["raw_code"] != new["raw_code"]:
        new_arguments = _read_config_arguments(new["raw_code"])
    for key, words in old_arguments.items():
        if evaluates_literals and (literal := parse_literal(words)) is not ...:
            old["unrendered_config"][key] = literal
        elif new_arguments.get(key) == words:
            old["unrendered_config"][key] = new["unrendered_config"].get(key, "")
        else:
            old["unrendered_config"][key] = " ".join(words)


def _read_config_arguments(raw_code: str) -> dict[str, list[str]]:
    """Return the words of each keyword argument of the first `config()` call. dbt reads no other argument or call."""
    if "config(" not in raw_code:
        return {}
    call = next(find_config_calls(raw_code), None)
    if not call:
        return {}
    return {key: words_of(value) for key, value in call.keywords.items()}
