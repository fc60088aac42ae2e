"""What really differs between two entries, whatever an engine makes of it, and whether an edit caused it."""

from collections.abc import Iterator
from typing import Any

from manifest_guard.changes.causes.code import code_verdict, parents_verdict
from manifest_guard.changes.causes.computed import expression_verdict, property_verdict, rendered_kind, written_verdict
from manifest_guard.changes.causes.configs import TURN_FLAG_ON, ConfigDifference
from manifest_guard.changes.causes.explanation import (
    EDIT,
    OTHER_LINE_ENDINGS,
    SAME_TARGET,
    Difference,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.causes.seeds import seed_verdict
from manifest_guard.changes.causes.writers import definitions_differ, fixtures, is_writers_doing
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import properties_file
from manifest_guard.engines.comparison.checks import FieldPath, find_differing_keys
from manifest_guard.engines.comparison.values import constraints_of, normalise_config_value, prune_empty, squeeze_spaces
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.configs import LOCATION_KEYS, PLACING_KEYS, config_traits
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
from manifest_guard.results.changes import Cause, ChangeKind

CODE, CONTRACT_SHAPE = "code", "contract"
# The fields that an engine may compare in place of the one that the user edited.
_SUBJECTS = HOOK_KEYS | {
    "raw_code": CODE,
    "checksum": CODE,
    "unrendered_database": "database",
    "unrendered_schema": "schema",
    "relation_name": "identifier",
}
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
    for name in find_differing_keys(old["columns"], new["columns"]):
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
        for key in find_differing_keys(before, after):
            values = prune_empty(before.get(key)) or None, prune_empty(after.get(key)) or None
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
        yield property_verdict(pair, (key,), old, new).on((key,), subject, not config_traits(key).is_cosmetic)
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
        return parse_time(value)
    if key == "latest_version":
        return str(value)
    if key == "exports" and isinstance(value, list):
        return [_export(mapping(export)) for export in value]
    return squeeze_spaces(value) or None if key == "description" and isinstance(value, str) else prune_empty(value)


def _export(export: RawEntry) -> list[Any]:
    """Its rendered schema names the target, and only later writers fill in its alias."""
    name, config = export.get("name"), mapping(export.get("config"))
    return [name, config.get("export_as"), config.get("alias") or name, at(export, ("unrendered_config", "schema"))]


# Differences in a node's config and relation: did an edit cause them, or the environment?


PLACING_SUBJECTS = {*PLACING_KEYS, "alias"}
# A source's config repeats these fields of its entry.
_SOURCE_FIELDS = ("freshness", "loaded_at_field", "loaded_at_query", "meta", "tags")


def config_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    if new.get("resource_type") == "operation" and not pair.same_family:
        return  # v2 gives a hook no config
    raw_keys = find_differing_keys(old["unrendered_config"], new["unrendered_config"])
    raw_key_of = {HOOK_KEYS.get(key, key): key for key in reversed(raw_keys)}
    keys = {*raw_key_of, *find_differing_keys(old["config"], new["config"])}
    for key in sorted(keys.difference(_SOURCE_FIELDS if new.get("resource_type") == "source" else ())):
        if normalise_config_value(key, old["config"].get(key)) == normalise_config_value(key, new["config"].get(key)):
            difference = ConfigDifference(pair, key, old, new)
            if key in raw_key_of and (pair.same_writer or difference.is_other_jinja()):
                yield difference.verdict().on(("unrendered_config", raw_key_of[key]), key, False)
        elif pair.same_writer or not is_writers_doing(pair, key, old, new):
            is_moot = key in LOCATION_KEYS and not new.get("relation_name")  # a test that stores no failures
            verdict = ConfigDifference(pair, key, old, new).verdict()
            yield verdict.on(("config", key), key, not config_traits(key).is_cosmetic and not is_moot)


def relation_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Where the table is, for a node whose config does not explain it."""
    if new.get("resource_type") == "source":
        yield from _source_location(pair, old, new)
    elif new.get("resource_type") in (*RELATION_KINDS, "function"):
        kind: ChangeKind = rendered_kind(pair) if pair.macros.naming else "environment"
        for key in LOCATION_KEYS:
            if old.get(key) != new.get(key):
                yield Difference((key,), kind, key, kind != "environment")


def _source_location(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    recorded = all(
        writer is None or writer.records_source_location for writer in (pair.state_writer, pair.local_writer)
    )
    for key in ("database", "schema"):
        raw = f"unrendered_{key}"
        moved = old.get(key) != new.get(key)
        if recorded and old.get(raw) != new.get(raw) and (moved or pair.same_writer):
            yield EDIT.on((key if moved else raw,), key, moved)
        elif moved:
            yield _moved_source(pair, key, old, new, recorded).on((key,), key, True)


def _moved_source(pair: Pair, key: str, old: RawEntry, new: RawEntry, recorded: bool) -> Explanation:
    values, typed = (old.get(key), new.get(key)), new.get(f"unrendered_{key}")
    has_flag = pair.engine.flag_rules.compare_unrendered is not None and pair.engine.family == "v1"
    remedy = TURN_FLAG_ON if has_flag and not pair.unrendered else ""
    if recorded and typed is None and key == "database":
        message = "a source that names no database is in the target's"
        return Explanation("environment", Cause("follows-target", message, remedy or "name the source's database"))
    if recorded:
        return expression_verdict(pair, f"the source's {key}", pair.influences.of(str(typed)), values, remedy)
    if written := pair.files.property(new, (key,)):
        return written_verdict(pair, f"the source's {key}", written, values, remedy)
    return Explanation("environment" if key == "database" and pair.retargeted else "unknown")
