"""What really differs between two entries, whatever an engine makes of it, and whether an edit caused it."""

from collections.abc import Iterator
from typing import Any

from manifest_guard.commands.diff.causes.code import code_verdict, parents_verdict
from manifest_guard.commands.diff.causes.computed import property_verdict
from manifest_guard.commands.diff.causes.files import properties_file
from manifest_guard.commands.diff.causes.seeds import seed_verdict
from manifest_guard.commands.diff.causes.verdict import (
    EDIT,
    OTHER_LINE_ENDINGS,
    SAME_TARGET,
    Difference,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.commands.diff.causes.writers import definitions_differ, fixtures
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import FieldPath, differing_keys
from manifest_guard.engines.comparison.values import pruned, squeezed
from manifest_guard.manifest.ages import moment
from manifest_guard.manifest.entry import (
    HOOK_KEYS,
    RELATION_KINDS,
    RawEntry,
    at,
    file_of,
    is_contracted,
    mapping,
    strings,
)
from manifest_guard.results.changes import Cause

CODE, CONTRACT_SHAPE = "code", "contract"
# The fields that an engine may compare in place of the one that the user edited.
_SUBJECTS = HOOK_KEYS | {
    "raw_code": CODE,
    "checksum": CODE,
    "unrendered_database": "database",
    "unrendered_schema": "schema",
    "relation_name": "identifier",
}
# Changes to these alter no table, test or query.
COSMETIC = frozenset(
    (
        *("description", "source_description", "label", "meta", "tags", "docs", "group", "columns", "fqn"),
        *("owner", "maturity", "url", "loader", "static_analysis"),
    )
)
_UNIT_TEST_FIELDS = ("model", "versions", "given", "expect", "overrides")
# Fields that come from a properties file, of which only the rendered value is kept.
_PROPERTIES = {
    "model": ("latest_version", "deprecation_date", "time_spine"),
    "source": (
        *("identifier", "loader", "source_description", "quoting", "freshness", "loaded_at_field", "loaded_at_query"),
        *("external", "meta", "tags"),
    ),
    "exposure": ("type", "owner", "maturity", "url", "label"),
    "metric": ("type", "label", "filter", "type_params", "time_granularity"),
    "semantic_model": ("model", "label", "defaults", "entities", "dimensions", "measures", "primary_entity"),
    "saved_query": ("label", "query_params", "exports"),
    "unit_test": _UNIT_TEST_FIELDS,
    "function": ("arguments", "returns", "overloads"),
}
# Each writer lays these out in its own way.
_WRITERS_OWN = ("time_spine", "quoting", "source_description")
_SEMANTIC_PARTS = ("type_params", "entities", "dimensions", "measures")
# Any other key of a column is for the adapter, which applies it to the table: policy tags, masks and the like.
_DBTS_COLUMN_KEYS = frozenset(
    (
        *("name", "description", "meta", "tags", "data_type", "constraints", "config", "doc_blocks"),
        *("granularity", "dimension", "entity", "tests", "data_tests"),
    )
)
_CONSTRAINT_BY_TARGET = Cause("follows-target", "a constraint names the target's database or schema", SAME_TARGET)


def subject_of(path: FieldPath) -> str:
    key = path[1] if path[0] in ("config", "unrendered_config") and len(path) > 1 else path[0]
    return _SUBJECTS.get(key, key)


def field_differences(pair: Pair, old: RawEntry, new: RawEntry, keys: list[str]) -> Iterator[Difference]:
    """The differences outside the config and the relation. `keys` are the top-level keys that differ."""
    resource_type = str(new.get("resource_type"))
    properties = _PROPERTIES.get(resource_type, ())
    if resource_type == "seed" and "checksum" in keys:
        verdict = seed_verdict(pair, old, new)
        yield verdict.on(("checksum",), CODE, verdict.kind in ("edit", "unknown"))
    elif "raw_code" in keys or "checksum" in keys:
        found = None if new.get("test_metadata") else code_verdict(pair, old, new)
        if found:
            yield found[0].on(("raw_code",) if "raw_code" in keys else ("checksum",), CODE, found[1])
    for key in keys:
        if key == "columns":
            yield from _columns(pair, old, new)
        elif key == "constraints" and (of_constraints := _constraints(pair, old, new, properties_file(new))):
            yield of_constraints.on((key,), CONTRACT_SHAPE, is_contracted(old) or is_contracted(new))
        elif key == "fqn" and (pair.same_family or file_of(old) != file_of(new)):
            yield EDIT.on((key,), key, False)
        elif key == "depends_on" and "raw_code" not in keys:
            yield from _parents(pair, old, new)
        elif key == "description" or key in properties:
            yield from _property(pair, key, old, new)


def constraints_of(holder: object) -> list[Any]:
    """The constraints of a model or a column, in one form for all writers."""
    constraints = mapping(holder).get("constraints")
    usual = {"warn_unenforced": True, "warn_unsupported": True}
    return [usual | (pruned(mapping(each)) or {}) for each in constraints] if isinstance(constraints, list) else []


def _constraints(pair: Pair, old: RawEntry, new: RawEntry, file: str) -> Explanation | None:
    before, after = constraints_of(old), constraints_of(new)
    if before == after:
        return None
    if pair.retargeted and pair.targets.explain(before, after):
        return Explanation("environment", _CONSTRAINT_BY_TARGET, file)
    return Explanation("edit", None, file)


def _columns(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    contracted, file = is_contracted(old) or is_contracted(new), properties_file(new) or properties_file(old)
    shape = CONTRACT_SHAPE if contracted else "columns"
    for name in differing_keys(old["columns"], new["columns"]):
        path = "columns", name
        if name not in old["columns"] or name not in new["columns"]:
            has_own_keys = any(_adapter_keys(pair, *({**mapping(each["columns"].get(name))} for each in (old, new))))
            yield Difference(path, "edit", shape, contracted or (has_own_keys and _is_built(new)), None, file)
            continue
        before, after = mapping(old["columns"][name]), mapping(new["columns"][name])
        if before.get("data_type") != after.get("data_type"):
            yield property_verdict(pair, (*path, "data_type"), old, new).on((*path, "data_type"), shape, contracted)
        if verdict := _constraints(pair, before, after, file):
            yield verdict.on((*path, "constraints"), shape, contracted)
        for key in ("description", "meta", "tags") if pair.same_writer else ("description",):
            if (before.get(key) or None) != (after.get(key) or None):
                yield property_verdict(pair, (*path, key), old, new).on((*path, key), "columns", False)
        for inner in _adapter_keys(pair, before, after):
            yield property_verdict(pair, (*path, *inner), old, new).on((*path, *inner), "columns", _is_built(new))


def _adapter_keys(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    for holder, before, after in (
        ((), old, new),
        (("config",), mapping(old.get("config")), mapping(new.get("config"))),
    ):
        for key in differing_keys(before, after):
            values = pruned(before.get(key)) or None, pruned(after.get(key)) or None
            is_comparable = pair.same_family or None not in values  # v2 leaves out the keys that it does not know
            if key not in _DBTS_COLUMN_KEYS and values[0] != values[1] and is_comparable:
                yield (*holder, key)


def _is_built(entry: RawEntry) -> bool:
    return entry.get("resource_type") in RELATION_KINDS and entry["config"].get("materialized") != "ephemeral"


def _parents(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    path = ("depends_on", "nodes")
    before, after = (set(strings(at(entry, path))) for entry in (old, new))
    if before != after and (pair.same_family or old["raw_code"]):
        yield parents_verdict(pair, before, after, new).on(path, path[0], True)


def _property(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    is_definition = key in _UNIT_TEST_FIELDS and new.get("resource_type") == "unit_test"
    subject = CODE if is_definition else key
    if differ_by_line_endings(old.get(key), new.get(key)):
        yield OTHER_LINE_ENDINGS.on((key,), subject, False)
    elif _differs(pair, key, old, new):
        yield property_verdict(pair, (key,), old, new).on((key,), subject, key not in COSMETIC)
    elif key == "description" and pair.same_writer and old.get(key) and new.get(key):
        yield Explanation("edit", None, properties_file(new)).on((key,), subject, False)  # only its spacing


def _differs(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> bool:
    before, after = old.get(key), new.get(key)
    if not pair.same_writer and key in _SEMANTIC_PARTS:
        return definitions_differ(before, after, same_family=pair.same_family)
    if not pair.same_family and key in ("given", "expect"):
        return fixtures(before) != fixtures(after)
    if not pair.same_writer and new.get("test_metadata") and not (before and after):
        return False  # not every writer keeps a generic test's description
    return _comparable(key, before) != _comparable(key, after) and (pair.same_writer or key not in _WRITERS_OWN)


def _comparable(key: str, value: Any) -> Any:
    if key == "deprecation_date":
        return moment(value)
    if key == "latest_version":
        return str(value)
    if key == "exports" and isinstance(value, list):
        return [_export(mapping(export)) for export in value]
    return squeezed(value) or None if key == "description" and isinstance(value, str) else pruned(value)


def _export(export: RawEntry) -> list[Any]:
    """Its rendered schema names the target, and only later writers fill in its alias."""
    name, config = export.get("name"), mapping(export.get("config"))
    return [name, config.get("export_as"), config.get("alias") or name, at(export, ("unrendered_config", "schema"))]
