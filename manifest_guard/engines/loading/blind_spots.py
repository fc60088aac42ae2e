"""Judge the values that an engine reads more closely than a learned schema can say.

The learner tries one value at a time, so it misses text that is parsed again, a type that holds itself, and a list
whose items must be alike. Each is judged here, wherever the engine's schema shows that it reads the field.
"""

import json
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Family
from manifest_guard.engines.loading.validation import LoadFault, LocatedValues, Validator, find_expected
from manifest_guard.engines.schemas import Schema
from manifest_guard.findings import Expected, JsonPath

# In a route, this step stands for every item of a list.
_EVERY_ITEM = "*"
# The places in an entry where v1 reads a config.
_CONFIG_ROUTES = (("config",), ("defer_relation", "config"), ("defer_function", "config"))
_HOOK_KEYS = ("pre-hook", "post-hook")
_HOOK_AS_JSON = Expected(("object",), limit="is JSON, and not that of a mapping with `sql`")
_MIXED_LIST = Expected(("array",), limit="has both strings and other items")
_LIST_OF_OBJECTS: Schema = {"type": ["array", "null"], "items": {"type": "object"}}
_LIST_OF_STRINGS: Schema = {"items": {"type": "string"}}


class BlindSpot(NamedTuple):
    """A field that an engine's schema cannot judge, with the function that can."""

    route: JsonPath
    """The way to the field from the entry."""
    find_faults: Callable[[JsonPath, Any, Validator], Iterator[LoadFault]]
    """It is given the path of a value, the value, and a validator for the field's schema."""
    safe_schema: Schema
    """A schema that takes only values in which `find_faults` finds nothing, and takes all that dbt itself writes."""


class BlindSpots:
    """The blind spots of one family of engines in one kind of entry."""

    def __init__(self, family: Family, entry_schema: Schema) -> None:
        self._spots: list[tuple[BlindSpot, Validator]] = []
        for spot in _BLIND_SPOTS[family]:
            if field_schema := _find_schema_at(entry_schema, spot.route):
                self._spots.append((spot, Validator(field_schema)))

    def build_safe_schemas(self) -> list[Schema]:
        """Return schemas such that an entry which fits them all has no fault in any blind spot."""
        return [_nest_schema(spot.safe_schema, spot.route) for spot, _ in self._spots]

    def correct_faults(self, faults: list[LoadFault], entries: LocatedValues) -> list[LoadFault]:
        """Return the faults that the schema found in those entries, corrected by the verdict on each blind spot."""
        # A schema's patterns only come near to what v1 does with a hook's text, and err both ways.
        found = {fault.path: fault for fault in faults if not self._is_about_hook_text(fault)}
        for spot, validator in self._spots:
            for path, value in _find_values_at(entries, spot.route):
                found |= {fault.path: fault for fault in spot.find_faults(path, value, validator)}
        return list(found.values())

    def _is_about_hook_text(self, fault: LoadFault) -> bool:
        """Return True if the refused value is a string that stands for a hook or for the whole list of hooks."""
        if not isinstance(fault.value, str):
            return False
        field_path = fault.path
        if isinstance(field_path[-1], int):
            field_path = field_path[:-1]
        hook_routes = (spot.route for spot, _ in self._spots if spot.find_faults is _check_hook_texts)
        return any(field_path[-len(route) :] == route for route in hook_routes)


def _check_hook_texts(path: JsonPath, hooks: Any, validator: Validator) -> Iterator[LoadFault]:
    """Yield a fault for each string among the hooks that v1 cannot load.

    v1 iterates whatever stands for the list, so the characters of a string and the keys of a mapping are hooks too.
    """
    if isinstance(hooks, list):
        for position, hook in enumerate(hooks):
            if isinstance(hook, str) and not _loads_as_hook(hook):
                yield LoadFault((*path, position), hook, _HOOK_AS_JSON)
    elif isinstance(hooks, str | dict) and not all(map(_loads_as_hook, set(hooks))):
        yield LoadFault(path, hooks, find_expected(validator.schema, is_v1=True))


def _loads_as_hook(text: str) -> bool:
    """Return True if v1 loads a string as a hook. If the string is JSON, it must be a sound mapping with `sql`."""
    try:
        hook = json.loads(text)
    except ValueError:
        return True  # It is taken as SQL.
    except RecursionError:
        return False
    if not isinstance(hook, dict) or "sql" not in hook:
        return False
    try:
        if hook.get("index") is not None:
            int(hook["index"])
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _check_mixed_list(path: JsonPath, items: Any, validator: Validator) -> Iterator[LoadFault]:
    """Yield a fault if a list has both strings and other items.

    v2 takes a list of strings or a list of mappings, and reads a null as an empty mapping.
    """
    is_mixed = isinstance(items, list) and {isinstance(item, str) for item in items} == {True, False}
    if is_mixed and validator.takes_all([(path, items)]):  # Otherwise the schema has named the faulty item.
        yield LoadFault(path, items, _MIXED_LIST)


def _check_expanded_locations(path: JsonPath, location: Any, validator: Validator) -> Iterator[LoadFault]:
    """Yield the faults in a location's `expanded`, which is another location, to any depth."""
    while isinstance(location, dict) and isinstance(location.get("expanded"), dict):
        path = (*path, "expanded")
        location = location["expanded"]
        yield from validator.find_faults([(path, location)])


_BLIND_SPOTS: dict[Family, list[BlindSpot]] = {
    "v1": [
        BlindSpot((*config_route, key), _check_hook_texts, _LIST_OF_OBJECTS)
        for config_route, key in product(_CONFIG_ROUTES, _HOOK_KEYS)
    ],
    "v2": [
        BlindSpot(("config", "partitions"), _check_mixed_list, {"anyOf": [_LIST_OF_STRINGS, _LIST_OF_OBJECTS]}),
        BlindSpot(
            ("depends_on", "nodes_with_ref_location", _EVERY_ITEM, 1),  # Each item is an id and its location.
            _check_expanded_locations,
            {"properties": {"expanded": {"type": "null"}}},
        ),
    ],
}


def _find_schema_at(schema: Schema, route: JsonPath) -> Schema:
    """Return the schema of the field at a route, or an empty one if the engine does not read that field."""
    for step in route:
        items = schema.get("items", {})
        if step == _EVERY_ITEM and isinstance(items, dict):
            schema = items
        elif isinstance(step, int) and isinstance(items, list) and step < len(items):
            schema = items[step]
        elif isinstance(step, str) and step != _EVERY_ITEM:
            schema = schema.get("properties", {}).get(step, {})
        else:
            return {}
    return schema


def _nest_schema(schema: Schema, route: JsonPath) -> Schema:
    """Return the schema of an entry that holds the field at a route to `schema`, and takes anything elsewhere."""
    for step in reversed(route):
        if step == _EVERY_ITEM:
            schema = {"items": schema}
        elif isinstance(step, int):
            earlier_items: list[Schema] = [{}] * step
            schema = {"items": [*earlier_items, schema]}
        else:
            schema = {"properties": {step: schema}}
    return schema


def _find_values_at(entries: LocatedValues, route: JsonPath) -> LocatedValues:
    """Return the values that a route leads to in the entries."""
    located = entries
    for step in route:
        located = [((*path, key), value[key]) for path, value in located for key in _match_step(value, step)]
    return located


def _match_step(value: Any, step: str | int) -> list[Any]:
    """Return the keys or positions of `value` that one step of a route stands for."""
    if isinstance(value, list):
        return [position for position in range(len(value)) if step in (_EVERY_ITEM, position)]
    if isinstance(value, dict) and step != _EVERY_ITEM and step in value:
        return [step]
    return []
