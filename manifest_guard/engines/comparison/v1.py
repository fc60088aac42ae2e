"""How dbt Core 1.7 to 1.12 compare a node with the state (`StateSelectorMethod`, and each node's `same_contents`)."""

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
    FieldPath,
    Finder,
    ResourceChecks,
    StateComparison,
    fields,
    find_differing_keys,
)
from manifest_guard.engines.comparison.values import prune_empty, without_nulls
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.calls import find_config_calls, parse_literal, words_of
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, at, items, mapping, strings, text

# What dbt v1 reads from the `config()` call of a state that another version wrote.


_TESTS_WITHOUT_CALL = (["macro.dbt.test_not_null"], ["macro.dbt.test_unique"])


def reread_config(old: RawEntry, new: RawEntry, *, evaluates_literals: bool) -> None:
    """Overwrite the raw config of the state's entry with the arguments of its `config()` call.

    dbt stores an expression in a notation of its own. The local entry holds that text if its argument is the same.
    """
    if not old["unrendered_config"] or strings(old["depends_on"].get("macros")) in _TESTS_WITHOUT_CALL:
        return
    arguments = _first_call(old["raw_code"])
    local = arguments if old["raw_code"] == new["raw_code"] else _first_call(new["raw_code"])
    for key, words in arguments.items():
        value = parse_literal(words) if evaluates_literals else ...
        if value is ...:
            value = new["unrendered_config"].get(key, "") if local.get(key) == words else " ".join(words)
        old["unrendered_config"][key] = value


def _first_call(raw_code: str) -> dict[str, list[str]]:
    """dbt reads only the first call, and only its keyword arguments."""
    call = next(find_config_calls(raw_code), None) if "config(" in raw_code else None
    return {key: words_of(value) for key, value in call.keywords.items()} if call else {}


_EVERY_PART = frozenset((NEW, MODIFIED, BODY, CONFIGS, RELATION, DESCRIPTIONS, CONTRACT))
_NEW_CONFIG = frozenset((NEW, CONFIGS))
_TIME_ZONE = re.compile(r"(Z|[-+]\d\d:\d\d)$")


def comparison(engine: Engine, circumstances: ComparisonContext) -> StateComparison:
    since = engine.since
    kinds = _node_kinds(TEST_KEYS if since("1.12") else TEST_KEYS[:-1]) | {
        "source": _source(circumstances.unrendered),
        "exposure": _EXPOSURE,
        "metric": _METRIC,
        "semantic_model": _semantic_model(since("1.9")),
        "unit_test": ResourceChecks((Check(MODIFIED, fields("checksum")),), frozenset((NEW, MODIFIED))),
    }
    if not since("1.8"):
        kinds["semantic_model"] = kinds["semantic_model"].never_found()
    if since("1.9"):
        kinds["saved_query"] = _saved_query(since("1.10"))
    rereads = circumstances.unrendered and since("1.10") and not circumstances.same_version
    return StateComparison(
        {name: kind._replace(trusts_text=False) for name, kind in kinds.items()} if rereads else kinds,
        follows_macros=True,
        aborts_on=("contract_change", "removal") if since("1.9") else ("contract_change",),
        compares_type_sizes=not since("1.11"),
        reread=partial(reread_config, evaluates_literals=since("1.12")) if rereads else None,
    )


def _raw_config(*, skip: Collection[str] = (), only: Collection[str] | None = None) -> Finder:
    def find(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        for key in find_differing_keys(old["unrendered_config"], new["unrendered_config"]):
            if key not in skip and (only is None or key in only):
                yield "unrendered_config", key

    return find


def _persisted_descriptions(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    persisted = mapping(new["config"].get("persist_docs"))
    if persisted.get("relation") and text(old.get("description")) != text(new.get("description")):
        yield ("description",)
    if not persisted.get("columns"):
        return
    for name in find_differing_keys(old["columns"], new["columns"]):
        path = ("columns", name, "description")
        if name not in old["columns"] or name not in new["columns"]:
            yield path[:2]
        elif text(at(old, path)) != text(at(new, path)):
            yield path


def _contract(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    before, after = old["contract"], new["contract"]
    if bool(before.get("enforced")) != bool(after.get("enforced")):
        yield "contract", "enforced"
    elif after.get("enforced") and before.get("checksum") != after.get("checksum"):
        yield "contract", "checksum"


def _instant(value: object) -> object:
    return parse_time(value), bool(_TIME_ZONE.search(text(value)))


def _overloads(value: object) -> object:
    keys = ("defined_in", "arguments", "returns", "raw_body")
    return [[prune_empty(mapping(overload).get(key)) for key in keys] for overload in items(value)]


def _node_kinds(test_keys: Collection[str]) -> dict[str, ResourceChecks]:
    body, fqn = Check(BODY, fields("raw_code")), Check(MODIFIED, fields("fqn"))
    relation = Check(RELATION, fields(*(f"unrendered_config.{key}" for key in LOCATION_KEYS)))
    configs = Check(CONFIGS, _raw_config(skip=(*LOCATION_KEYS, "tags", "group")))
    test_configs = Check(CONFIGS, _raw_config(only=test_keys))
    shared = (configs, relation, Check(DESCRIPTIONS, _persisted_descriptions), fqn)
    model = (
        Check(CONTRACT, _contract),
        Check(MODIFIED, fields("latest_version")),
        Check(MODIFIED, fields("access", by=lambda access: access or "protected")),
        Check(MODIFIED, fields("deprecation_date", by=_instant)),
    )
    function = (
        Check(MODIFIED, fields("arguments", "returns", by=lambda value: without_nulls(value) or None)),
        Check(MODIFIED, fields("overloads", by=_overloads)),
    )
    checks = {
        "model": (body, *shared, *model),
        "seed": (Check(BODY, fields("checksum")), *shared),
        "snapshot": (body, *shared),
        "analysis": (body, *shared),
        "operation": (body, *shared),
        "function": (body, *shared, *function),
        "test": (body, test_configs, relation, fqn),
        "generic_test": (body._replace(in_modified=False), test_configs, relation._replace(in_modified=False), fqn),
    }
    return {name: ResourceChecks(kind, _EVERY_PART) for name, kind in checks.items()}


def _present(value: object) -> object:
    """A record whose own absence differs from the absence of all its parts."""
    return value is None, prune_empty(value)


def _source(unrendered: bool) -> ResourceChecks:
    location = ("unrendered_database", "unrendered_schema") if unrendered else ("database", "schema")
    checks = (
        Check(RELATION, fields(*location, "identifier")),
        Check(CONFIGS, _raw_config()),
        Check(MODIFIED, fields("fqn", "loaded_at_field")),
        Check(MODIFIED, fields("quoting", by=_quoting)),
        Check(MODIFIED, fields("freshness", "external", by=_present)),
    )
    return ResourceChecks(checks, _NEW_CONFIG | {RELATION})


def _quoting(value: object) -> object:
    return [mapping(value).get(part) for part in ("database", "schema", "identifier", "column")]


_EXPOSURE = ResourceChecks(
    (
        Check(CONFIGS, _raw_config()),
        Check(MODIFIED, fields("fqn", "type", "owner", "maturity", "url", "label", by=without_nulls)),
        Check(MODIFIED, fields("description", by=text)),
        Check(MODIFIED, fields("depends_on.nodes", by=lambda parents: set(strings(parents)))),
    ),
    _NEW_CONFIG,
)
_METRIC = ResourceChecks(
    (Check(CONFIGS, _raw_config(skip=("group",))), Check(MODIFIED, fields("type", "description", "label"))), _NEW_CONFIG
)


def _rendered_config(value: object) -> object:
    """A semantic model's or saved query's config. Keys that the class does not declare count too."""
    config = {"enabled": True, "meta": {}} | without_nulls(mapping(value))
    return config | {"cache": prune_empty(config.get("cache")) or {"enabled": False}}


def _semantic_model(elements_have_config: bool) -> ResourceChecks:
    def elements(value: object) -> object:
        loaded = [without_nulls(mapping(element)) for element in items(value)]
        return loaded if elements_have_config else [element | {"config": None} for element in loaded]

    checks = (
        Check(CONFIGS, fields("config", by=_rendered_config)),
        Check(MODIFIED, fields("model", "description", "defaults", "primary_entity", "group", by=without_nulls)),
        Check(MODIFIED, fields("entities", "dimensions", "measures", by=elements)),
    )
    return ResourceChecks(checks, _NEW_CONFIG)


def _exports(value: object) -> list[Any]:
    paths = [("name",), *(("unrendered_config", key) for key in ("export_as", "schema", "alias"))]
    return [[at(export, path) for path in paths] for export in items(value)]


def _saved_query(has_tags: bool) -> ResourceChecks:
    checks = (
        Check(CONFIGS, fields("config", by=_rendered_config)),
        Check(MODIFIED, fields("description", "label", "group")),
        Check(MODIFIED, fields("query_params.metrics", "query_params.group_by", "query_params.where")),
        Check(MODIFIED, fields("exports", by=_exports)),
    )
    return ResourceChecks((*checks, Check(MODIFIED, fields("tags", by=items))) if has_tags else checks, _NEW_CONFIG)
