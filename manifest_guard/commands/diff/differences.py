"""What really differs between two entries, whatever an engine makes of it, and whether an edit caused it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import FieldPath, differing_keys
from manifest_guard.engines.comparison.values import pruned, squeezed
from manifest_guard.manifest.ages import moment
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, at, is_contracted, mapping, strings
from manifest_guard.manifest.paths import file_of
from manifest_guard.results.changes import ChangeKind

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
_EXPORT_FIELDS = (("name",), ("config", "export_as"), ("config", "alias"), ("unrendered_config", "schema"))
# Each writer lays these out in its own way.
_WRITERS_OWN = ("type_params", "entities", "dimensions", "measures", "time_spine", "quoting", "source_description")


class Difference(NamedTuple):
    path: FieldPath
    kind: ChangeKind
    subject: str
    """What it is about, to match it with what the engine found."""
    matters: bool
    """Whether a run that skips the node leaves something stale or untested."""


def subject_of(path: FieldPath) -> str:
    key = path[1] if path[0] in ("config", "unrendered_config") and len(path) > 1 else path[0]
    return _SUBJECTS.get(key, key)


def rendered_kind(pair: Pair) -> ChangeKind:
    """For a value stored only as rendered: under another target, Jinja could have changed it."""
    return "unknown" if pair.retargeted else "edit"


def field_differences(pair: Pair, old: RawEntry, new: RawEntry, keys: list[str]) -> Iterator[Difference]:
    """The differences outside the config and the relation. `keys` are the top-level keys that differ."""
    resource_type = str(new.get("resource_type"))
    properties = _PROPERTIES.get(resource_type, ())
    for key in keys:
        if key == "raw_code" and not new.get("test_metadata"):
            yield from _code(pair, old["raw_code"], new["raw_code"])
        elif key == "checksum" and resource_type == "seed":
            yield Difference((key,), "edit", CODE, True)
        elif key == "columns":
            yield from _columns(pair, old, new)
        elif key == "constraints" and constraints_of(old) != constraints_of(new):
            yield Difference((key,), "edit", CONTRACT_SHAPE, is_contracted(old) or is_contracted(new))
        elif key == "fqn" and (pair.same_family or file_of(old) != file_of(new)):
            yield Difference((key,), "edit", key, False)
        elif key == "depends_on" and "raw_code" not in keys:
            yield from _parents(pair, old, new)
        elif key == "description" or key in properties:
            yield from _property(pair, key, old, new)


def constraints_of(holder: object) -> list[Any]:
    """The constraints of a model or a column, in one form for all writers."""
    constraints = mapping(holder).get("constraints")
    usual = {"warn_unenforced": True, "warn_unsupported": True}
    return [usual | (pruned(mapping(each)) or {}) for each in constraints] if isinstance(constraints, list) else []


def _code(pair: Pair, old: str, new: str) -> Iterator[Difference]:
    if old.replace("\r\n", "\n") == new.replace("\r\n", "\n"):
        yield Difference(("raw_code",), "environment", CODE, False)
    elif not pair.same_family and (not old or not new or "--placeholder--" in (old, new)):
        return
    elif (matters := squeezed(old) != squeezed(new)) or pair.same_writer:
        yield Difference(("raw_code",), "edit", CODE, matters)


def _columns(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    contracted = is_contracted(old) or is_contracted(new)
    shape = CONTRACT_SHAPE if contracted else "columns"
    for name in differing_keys(old["columns"], new["columns"]):
        if name not in old["columns"] or name not in new["columns"]:
            yield Difference(("columns", name), "edit", shape, contracted)
            continue
        before, after = mapping(old["columns"][name]), mapping(new["columns"][name])
        if before.get("data_type") != after.get("data_type"):
            yield Difference(("columns", name, "data_type"), rendered_kind(pair), shape, contracted)
        if constraints_of(before) != constraints_of(after):
            yield Difference(("columns", name, "constraints"), "edit", shape, contracted)
        for key in ("description", "meta", "tags") if pair.same_writer else ("description",):
            if (before.get(key) or None) != (after.get(key) or None):
                yield Difference(("columns", name, key), rendered_kind(pair), "columns", False)


def _parents(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """With the same code, a `ref` resolves elsewhere by target, by variable, or to a new latest version."""
    path = ("depends_on", "nodes")
    if set(strings(at(old, path))) != set(strings(at(new, path))) and (pair.same_family or old["raw_code"]):
        yield Difference(path, "unknown" if new["raw_code"] else rendered_kind(pair), path[0], True)


def _property(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    before, after = _comparable(key, old.get(key)), _comparable(key, new.get(key))
    if before != after and (pair.same_writer or key not in _WRITERS_OWN):
        is_definition = key in _UNIT_TEST_FIELDS and new.get("resource_type") == "unit_test"
        yield Difference((key,), rendered_kind(pair), CODE if is_definition else key, key not in COSMETIC)


def _comparable(key: str, value: Any) -> Any:
    if key == "deprecation_date":
        return moment(value)
    if key == "latest_version":
        return str(value)
    if key == "exports" and isinstance(value, list):  # an export's rendered config names the target
        return [[at(export, path) for path in _EXPORT_FIELDS] for export in value]
    return squeezed(value) or None if key == "description" and isinstance(value, str) else pruned(value)
