"""What really differs between two entries, whatever an engine makes of it.

`find_differences` covers an entry in three parts: its config, where its relation is, and all its other fields. Each
`Difference` comes with its explanation from `causes/`, and says whether it matters to a run.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manifest_guard.changes.causes.code import explain_code, explain_parents
from manifest_guard.changes.causes.computed import (
    explain_expression,
    explain_property,
    explain_written_value,
    guess_rendered_kind,
)
from manifest_guard.changes.causes.configs import TURN_FLAG_ON, ConfigDifference
from manifest_guard.changes.causes.explanation import (
    EDIT,
    OTHER_LINE_ENDINGS,
    SAME_TARGET,
    UNKNOWN,
    Difference,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.causes.seeds import explain_seed
from manifest_guard.changes.causes.writers import definitions_differ, differs_only_by_writer, normalise_fixtures
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import properties_file_of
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
    is_external,
    mapping,
    strings,
    text,
)
from manifest_guard.results.changes import Cause, ChangeKind

CONFIG_FIELDS = ("config", "unrendered_config")
PLACING_SUBJECTS = {*PLACING_KEYS, "alias"}
"""The subjects of the differences that give a relation another name."""

_CODE = "code"
_CONTRACT = "contract"
# An engine may compare one of these fields in place of the one that the user edited.
_SUBJECT_OF_KEY = HOOK_KEYS | {
    "raw_code": _CODE,
    "checksum": _CODE,
    "unrendered_database": "database",
    "unrendered_schema": "schema",
    "relation_name": "identifier",
}
_UNIT_TEST_FIELDS = ("model", "versions", "given", "expect", "overrides")
# By resource type, these fields come from a properties file, and only their rendered value is kept.
_PROPERTIES = {
    "model": ("latest_version", "deprecation_date", "time_spine"),
    "source": (
        "identifier", "loader", "source_description", "quoting", "freshness", "loaded_at_field", "loaded_at_query",
        "external", "meta", "tags",
    ),
    "exposure": ("type", "owner", "maturity", "url", "label"),
    "metric": ("type", "label", "filter", "type_params", "time_granularity"),
    "semantic_model": ("model", "label", "defaults", "entities", "dimensions", "measures", "primary_entity"),
    "saved_query": ("label", "query_params", "exports"),
    "unit_test": _UNIT_TEST_FIELDS,
    "function": ("arguments", "returns", "overloads"),
}  # fmt: skip
# Each writer lays these out in its own way, so they are not compared between two writers.
_WRITER_SPECIFIC_FIELDS = ("time_spine", "quoting", "source_description")
_SEMANTIC_FIELDS = ("type_params", "entities", "dimensions", "measures")
# A source's config repeats these fields of its entry.
_REPEATED_IN_SOURCE_CONFIG = ("freshness", "loaded_at_field", "loaded_at_query", "meta", "tags")
# These fields say what another project's model offers, apart from its database and schema.
_EXTERNAL_INTERFACE = ("alias", "latest_version", "deprecation_date", "access", "fqn")
_CONSTRAINT_BY_TARGET = Cause("follows-target", "a constraint names the target's database or schema", SAME_TARGET)


class ColumnKeyTraits(NamedTuple):
    """How a change to one key of a column is treated."""

    is_for_adapter: bool
    """Whether it is reported as a difference that matters, with no rule of its own in `_find_column_differences`."""
    is_setting: bool
    """Whether it sets `NodeEdit.has_other_column_settings`, since a build may apply it to the table."""


COLUMN_KEYS = {
    "name": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "description": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "doc_blocks": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "data_type": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "constraints": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "tags": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "config": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    "granularity": ColumnKeyTraits(is_for_adapter=False, is_setting=False),
    # `NodeEdit` compares this one as a part of the contract.
    "quote": ColumnKeyTraits(is_for_adapter=True, is_setting=False),
    # Some adapters and hooks turn `meta` into labels or masks.
    "meta": ColumnKeyTraits(is_for_adapter=False, is_setting=True),
    "dimension": ColumnKeyTraits(is_for_adapter=False, is_setting=True),
    "entity": ColumnKeyTraits(is_for_adapter=False, is_setting=True),
    "tests": ColumnKeyTraits(is_for_adapter=False, is_setting=True),
    "data_tests": ColumnKeyTraits(is_for_adapter=False, is_setting=True),
}
"""The keys that dbt itself gives to a column or its config.

Any other key has both traits. It is for the adapter, which applies it to the table: a policy tag, a mask or the like.
"""
_NOT_FOR_ADAPTER = frozenset(key for key, traits in COLUMN_KEYS.items() if not traits.is_for_adapter)


def subject_of(path: FieldPath) -> str:
    """Return what a field is about, such as `code` for both `raw_code` and `checksum`, or the key of a config."""
    is_config_key = path[0] in CONFIG_FIELDS and len(path) > 1
    key = path[1] if is_config_key else path[0]
    return _SUBJECT_OF_KEY.get(key, key)


def find_differences(pair: Pair, old: RawEntry, new: RawEntry, differing_keys: list[str]) -> list[Difference]:
    """Return all that really differs between two entries of a node, given their top-level keys that differ."""
    if is_external(new):
        return list(_find_external_differences(old, new))
    differences = list(_find_field_differences(pair, old, new, differing_keys))
    if "config" in differing_keys or "unrendered_config" in differing_keys:
        differences += find_config_differences(pair, old, new)
    is_placed_by_config = any(found.subject in PLACING_SUBJECTS and found.path[0] == "config" for found in differences)
    if not is_placed_by_config:
        differences += _find_location_differences(pair, old, new)
    return [_settle_by_base(pair, new, found) for found in differences]


def _settle_by_base(pair: Pair, entry: RawEntry, difference: Difference) -> Difference:
    """Return a difference as an edit if the branch has edited its Jinja, which dbt keeps only as rendered."""
    if not pair.branch or difference.kind not in ("environment", "unknown"):
        return difference
    if not pair.yaml_edits.has_other_text(text(entry.get("unique_id")), difference.subject):
        return difference
    return difference._replace(kind="edit", cause=None)


def find_config_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield a difference for each config that has another value, or is only written another way."""
    resource_type = new.get("resource_type")
    if resource_type == "operation" and not pair.same_family:  # v2 gives a hook no config.
        return
    # The raw config may spell a hook's key with an underscore.
    raw_spellings: dict[str, str] = {}
    for raw_key in find_differing_keys(old["unrendered_config"], new["unrendered_config"]):
        raw_spellings.setdefault(HOOK_KEYS.get(raw_key, raw_key), raw_key)
    keys = {*raw_spellings, *find_differing_keys(old["config"], new["config"])}
    if resource_type == "source":
        keys.difference_update(_REPEATED_IN_SOURCE_CONFIG)

    for key in sorted(keys):
        before = normalise_config_value(key, old["config"].get(key))
        after = normalise_config_value(key, new["config"].get(key))
        if before != after:
            if pair.same_writer or not differs_only_by_writer(pair, key, old, new):
                # A location means nothing to a node with no relation, such as a test that stores no failures.
                is_unused = key in LOCATION_KEYS and not new.get("relation_name")
                matters = not config_traits(key).is_cosmetic and not is_unused
                explanation = ConfigDifference(pair, key, old, new).explain()
                yield explanation.to_difference(("config", key), key, matters=matters)
        elif key in raw_spellings:
            config = ConfigDifference(pair, key, old, new)
            if pair.same_writer or config.has_other_jinja():
                yield config.explain().to_difference(("unrendered_config", raw_spellings[key]), key, matters=False)


def _find_field_differences(
    pair: Pair, old: RawEntry, new: RawEntry, differing_keys: list[str]
) -> Iterator[Difference]:
    """Yield the differences outside the config and the location."""
    if "raw_code" in differing_keys or "checksum" in differing_keys:
        yield from _find_code_difference(pair, old, new, differing_keys)
    properties = _PROPERTIES.get(text(new.get("resource_type")), ())
    for key in differing_keys:
        if key == "columns":
            yield from _find_column_differences(pair, old, new)
        elif key == "constraints":
            if explanation := _explain_constraints(pair, old, new, properties_file_of(new)):
                yield explanation.to_difference((key,), _CONTRACT, matters=is_contracted(old) or is_contracted(new))
        elif key == "fqn":
            if pair.same_family or file_of(old) != file_of(new):
                yield EDIT.to_difference((key,), key, matters=False)
        elif key == "depends_on":
            if "raw_code" not in differing_keys:  # Other code is reason enough for other parents.
                yield from _find_parents_difference(pair, old, new)
        elif key == "description" or key in properties:
            yield from _find_property_difference(pair, key, old, new)


def _find_code_difference(pair: Pair, old: RawEntry, new: RawEntry, differing_keys: list[str]) -> Iterator[Difference]:
    """Yield the difference in a node's code or a seed's rows, if there is one. A generic test's code is dbt's own."""
    if new.get("resource_type") == "seed" and "checksum" in differing_keys:
        explanation = explain_seed(pair, old, new)
        yield explanation.to_difference(("checksum",), _CODE, matters=explanation.kind in ("edit", "unknown"))
        return
    if new.get("test_metadata"):
        return
    if explained := explain_code(pair, old, new):
        explanation, matters = explained
        field = "raw_code" if "raw_code" in differing_keys else "checksum"
        yield explanation.to_difference((field,), _CODE, matters=matters)


def _find_parents_difference(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield a difference if the same code has other parents. Between v1 and v2, a node with no code is passed over."""
    path = ("depends_on", "nodes")
    before, after = set(strings(at(old, path))), set(strings(at(new, path)))
    if before != after and (pair.same_family or old["raw_code"]):
        yield explain_parents(pair, before, after, new).to_difference(path, "depends_on", matters=True)


def _explain_constraints(pair: Pair, old: RawEntry, new: RawEntry, file: str) -> Explanation | None:
    """Return why the constraints of a model or a column differ, or None if they do not."""
    before, after = constraints_of(old), constraints_of(new)
    if before == after:
        return None
    if pair.is_retargeted and pair.targets.explain(before, after):
        return Explanation("environment", _CONSTRAINT_BY_TARGET, file)
    return Explanation("edit", file=file)


def _find_column_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield the differences in the columns that YAML declares. Names, types and constraints matter to a contract."""
    has_contract = is_contracted(old) or is_contracted(new)
    shape_subject = _CONTRACT if has_contract else "columns"
    file = properties_file_of(new) or properties_file_of(old)
    # Two different writers may lay out a column's `meta` and `tags` differently.
    cosmetic_keys = ("description", "meta", "tags") if pair.same_writer else ("description",)

    def explain_key(path: FieldPath, subject: str, *, matters: bool) -> Difference:
        return explain_property(pair, path, old, new).to_difference(path, subject, matters=matters)

    for name in find_differing_keys(old["columns"], new["columns"]):
        column = ("columns", name)
        before, after = mapping(old["columns"].get(name)), mapping(new["columns"].get(name))
        if name not in old["columns"] or name not in new["columns"]:
            has_adapter_keys = any(_find_differing_adapter_keys(pair, before, after))
            matters = has_contract or (has_adapter_keys and _is_built(new))
            yield Difference(column, "edit", shape_subject, matters, file=file)
            continue
        if before.get("data_type") != after.get("data_type"):
            yield explain_key((*column, "data_type"), shape_subject, matters=has_contract)
        if explanation := _explain_constraints(pair, before, after, file):
            yield explanation.to_difference((*column, "constraints"), shape_subject, matters=has_contract)
        for key in cosmetic_keys:
            if (before.get(key) or None) != (after.get(key) or None):
                yield explain_key((*column, key), "columns", matters=False)
        for inner_path in _find_differing_adapter_keys(pair, before, after):
            yield explain_key((*column, *inner_path), "columns", matters=_is_built(new))


def _find_differing_adapter_keys(pair: Pair, old_column: RawEntry, new_column: RawEntry) -> Iterator[FieldPath]:
    """Yield the path inside a column of each key for the adapter that differs, at its top or in its config."""
    for prefix, before, after in (
        ((), old_column, new_column),
        (("config",), mapping(old_column.get("config")), mapping(new_column.get("config"))),
    ):
        for key in find_differing_keys(before, after):
            if key in _NOT_FOR_ADAPTER:
                continue
            old_value = prune_empty(before.get(key)) or None
            new_value = prune_empty(after.get(key)) or None
            # v2 leaves out the keys that it does not know.
            is_comparable = pair.same_family or None not in (old_value, new_value)
            if is_comparable and old_value != new_value:
                yield (*prefix, key)


def _is_built(entry: RawEntry) -> bool:
    """Return True if dbt builds a table or view for this node."""
    return entry.get("resource_type") in RELATION_KINDS and entry["config"].get("materialized") != "ephemeral"


def _find_property_difference(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield the difference in a top-level field from a properties file, unless only the writers make it."""
    # These fields are to a unit test what its SQL is to a model.
    is_code = key in _UNIT_TEST_FIELDS and new.get("resource_type") == "unit_test"
    subject = _CODE if is_code else key
    path = (key,)
    if differ_by_line_endings(old.get(key), new.get(key)):
        yield OTHER_LINE_ENDINGS.to_difference(path, subject, matters=False)
    elif _property_differs(pair, key, old, new):
        matters = not config_traits(key).is_cosmetic
        yield explain_property(pair, path, old, new).to_difference(path, subject, matters=matters)
    elif key == "description" and pair.same_writer and old.get(key) and new.get(key):  # Only its spacing differs.
        yield Difference(path, "edit", subject, matters=False, file=properties_file_of(new))


def _property_differs(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> bool:
    """Return True if a field differs by more than the way in which its writers lay it out."""
    before, after = old.get(key), new.get(key)
    if not pair.same_writer and key in _SEMANTIC_FIELDS:
        return definitions_differ(before, after, same_family=pair.same_family)
    if not pair.same_family and key in ("given", "expect"):
        return normalise_fixtures(before) != normalise_fixtures(after)
    if not pair.same_writer:
        # Not every writer keeps a generic test's description.
        may_be_dropped = new.get("test_metadata") and not (before and after)
        if may_be_dropped or key in _WRITER_SPECIFIC_FIELDS:
            return False
    return bool(_normalise_property(key, before) != _normalise_property(key, after))


def _normalise_property(key: str, value: Any) -> Any:
    """Return a field's value in one form for all writers."""
    if key == "deprecation_date":
        return parse_time(value)
    if key == "latest_version":
        return str(value)
    if key == "exports" and isinstance(value, list):
        return [_normalise_export(mapping(export)) for export in value]
    if key == "description" and isinstance(value, str):
        return squeeze_spaces(value) or None
    return prune_empty(value)


def _normalise_export(export: RawEntry) -> list[Any]:
    """Return what defines an export of a saved query.

    Its rendered schema names the target, so the raw one is taken. Only later writers fill in its alias.
    """
    name = export.get("name")
    config = mapping(export.get("config"))
    return [name, config.get("export_as"), config.get("alias") or name, at(export, ("unrendered_config", "schema"))]


def _find_location_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield the differences in the database, schema and alias of a node whose config does not explain them."""
    resource_type = new.get("resource_type")
    if resource_type == "source":
        yield from _find_source_location_differences(pair, old, new)
    elif resource_type in (*RELATION_KINDS, "function"):
        # Only the target can have moved it, unless a macro such as `generate_schema_name` was edited.
        kind: ChangeKind = guess_rendered_kind(pair) if pair.macros.naming_edits else "environment"
        for key in LOCATION_KEYS:
            if old.get(key) != new.get(key):
                yield Difference((key,), kind, subject=key, matters=kind != "environment")


def _find_source_location_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield the differences in a source's database and schema. Some writers record those as typed too."""
    writers = pair.state_writer, pair.local_writer
    has_raw = all(writer is None or writer.records_source_location for writer in writers)
    for key in ("database", "schema"):
        raw_key = f"unrendered_{key}"
        is_retyped = has_raw and old.get(raw_key) != new.get(raw_key)
        has_moved = old.get(key) != new.get(key)
        if has_moved and is_retyped:
            yield EDIT.to_difference((key,), key, matters=True)
        elif has_moved:
            yield _explain_moved_source(pair, key, old, new, has_raw=has_raw).to_difference((key,), key, matters=True)
        elif is_retyped and pair.same_writer:
            yield EDIT.to_difference((raw_key,), key, matters=False)


def _explain_moved_source(pair: Pair, key: str, old: RawEntry, new: RawEntry, *, has_raw: bool) -> Explanation:
    """Return why a source's database or schema differs. With `has_raw`, both entries have it typed alike."""
    name = f"the source's {key}"
    values = old.get(key), new.get(key)
    flag_would_help = pair.engine.family == "v1" and pair.engine_has_flag and not pair.is_flag_on
    remedy = TURN_FLAG_ON if flag_would_help else ""
    if has_raw:
        typed = new.get(f"unrendered_{key}")
        if typed is None and key == "database":
            message = "a source that names no database is in the target's"
            return Explanation("environment", Cause("follows-target", message, remedy or "name the source's database"))
        return explain_expression(pair, name, pair.influences.find(str(typed)), values, remedy)
    if written := pair.files.find_property(new, (key,)):
        return explain_written_value(pair, name, written, values, remedy)
    if key == "database" and pair.is_retargeted:
        return Explanation("environment")
    return UNKNOWN


def _find_external_differences(old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Yield the differences in a stand-in for another project's node, which dbt Mesh or a plugin such as dbt-loom adds.

    Its checksum is made of the other fields, and its raw config repeats its location.
    """
    project = text(new.get("package_name"))
    read_elsewhere = Explanation(
        "environment",
        Cause(
            "other-project",
            f"it belongs to the project {project}, whose manifest now puts it in another database or schema",
            f"read the same manifest of {project} on both sides",
        ),
    )
    changed = Explanation("edit", Cause("other-project", f"it belongs to the project {project}, which changed it"))

    moved_keys = [key for key in ("database", "schema") if old.get(key) != new.get(key)]
    edited_keys = [key for key in _EXTERNAL_INTERFACE if old.get(key) != new.get(key)]
    for key in moved_keys:
        yield read_elsewhere.to_difference((key,), key, matters=False)
    for key in edited_keys:
        yield changed.to_difference((key,), key, matters=False)
    if new.get("resource_type") == "seed" and old.get("checksum") != new.get("checksum"):
        explanation = read_elsewhere if moved_keys and not edited_keys else changed
        yield explanation.to_difference(("checksum",), _CODE, matters=False)
