"""Values that an engine reads more closely than a learned schema can say.

The learner tries one value at a time, so it misses text that is parsed again, a type that holds itself, and a list
whose items must be alike. Each is judged here, wherever the engine's schema shows that it reads the field.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Family
from manifest_guard.engines.loading.schemas import Schema
from manifest_guard.engines.loading.validation import LoadFault, Located, Validator, expected_by
from manifest_guard.findings import Expected, JsonPath

_EACH = "*"
_CONFIGS = (("config",), ("defer_relation", "config"), ("defer_function", "config"))
_HOOKS = ("pre-hook", "post-hook")
_HOOK_AS_JSON = Expected(("object",), limit="is JSON, and not that of a mapping with `sql`")
_MIXED_LIST = Expected(("array",), limit="has both strings and other items")

Judge = Callable[[JsonPath, Any, Validator], Iterator[LoadFault]]
"""From a value, its path and the schema of its place to its faults."""


class BlindSpot(NamedTuple):
    route: JsonPath
    """From the entry. `*` is each item of a list."""
    judge: Judge
    usual: Schema
    """Takes only values in which `judge` finds no fault, and all that dbt itself writes."""


def _hooks_as_text(path: JsonPath, hooks: Any, validator: Validator) -> Iterator[LoadFault]:
    """v1 reads a string among the hooks as JSON if it can. It also iterates a string or a mapping, as a list."""
    if isinstance(hooks, list):
        for position, hook in enumerate(hooks):
            if isinstance(hook, str) and not _is_hook(hook):
                yield LoadFault((*path, position), hook, _HOOK_AS_JSON)
    elif isinstance(hooks, str | dict) and not all(map(_is_hook, set(hooks))):
        yield LoadFault(path, hooks, expected_by(validator.schema, is_v1=True))


def _is_hook(text: str) -> bool:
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


def _mixed_list(path: JsonPath, items: Any, validator: Validator) -> Iterator[LoadFault]:
    """v2 takes a list of strings or a list of mappings, and reads a null as an empty mapping."""
    is_mixed = isinstance(items, list) and len({isinstance(item, str) for item in items}) > 1
    if is_mixed and validator.takes_all([(path, items)]):  # Otherwise the schema has named the faulty item.
        yield LoadFault(path, items, _MIXED_LIST)


def _expanded_locations(path: JsonPath, location: Any, validator: Validator) -> Iterator[LoadFault]:
    """The `expanded` of a location is another location."""
    while isinstance(location, dict) and isinstance(location.get("expanded"), dict):
        path, location = (*path, "expanded"), location["expanded"]
        yield from validator.faults([(path, location)])


_OBJECTS: Schema = {"type": ["array", "null"], "items": {"type": "object"}}
_BLIND_SPOTS: dict[Family, list[BlindSpot]] = {
    "v1": [BlindSpot((*config, hook), _hooks_as_text, _OBJECTS) for config in _CONFIGS for hook in _HOOKS],
    "v2": [
        BlindSpot(("config", "partitions"), _mixed_list, {"anyOf": [{"items": {"type": "string"}}, _OBJECTS]}),
        BlindSpot(
            ("depends_on", "nodes_with_ref_location", _EACH, 1),
            _expanded_locations,
            {"properties": {"expanded": {"type": "null"}}},
        ),
    ],
}


class BlindSpots:
    """Those of one family of engines in one kind of entry."""

    def __init__(self, family: Family, entry_schema: Schema) -> None:
        places = ((spot, _schema_at(entry_schema, spot.route)) for spot in _BLIND_SPOTS[family])
        self._spots = [(spot, Validator(schema)) for spot, schema in places if schema]

    def usual_entries(self) -> list[Schema]:
        """Return schemas such that an entry which fits them all has no fault here."""
        return [_placed(spot.usual, spot.route) for spot, _ in self._spots]

    def corrected(self, faults: list[LoadFault], entries: Located) -> list[LoadFault]:
        """Return the faults that the schema found in those entries, with the verdicts on each blind spot."""
        # A schema's patterns only come near to what v1 does with a hook's text, and err both ways.
        found = {fault.path: fault for fault in faults if not self._is_hook_text(fault)}
        for spot, validator in self._spots:
            for path, value in _values_at(entries, spot.route):
                found |= {fault.path: fault for fault in spot.judge(path, value, validator)}
        return list(found.values())

    def _is_hook_text(self, fault: LoadFault) -> bool:
        place = fault.path[:-1] if isinstance(fault.path[-1], int) else fault.path
        routes = (spot.route for spot, _ in self._spots if spot.judge is _hooks_as_text)
        return isinstance(fault.value, str) and any(place[-len(route) :] == route for route in routes)


def _schema_at(schema: Schema, route: JsonPath) -> Schema:
    for step in route:
        items = schema.get("items", {})
        if step == _EACH:
            schema = items if isinstance(items, dict) else {}
        elif isinstance(step, int):
            schema = items[step] if isinstance(items, list) and step < len(items) else {}
        else:
            schema = schema.get("properties", {}).get(step, {})
    return schema


def _placed(schema: Schema, route: JsonPath) -> Schema:
    for step in reversed(route):
        if step == _EACH:
            schema = {"items": schema}
        elif isinstance(step, int):
            schema = {"items": [*[{}] * step, schema]}
        else:
            schema = {"properties": {step: schema}}
    return schema


def _values_at(located: Located, route: JsonPath) -> Located:
    for step in route:
        located = [((*path, key), value[key]) for path, value in located for key in _keys(value, step)]
    return located


def _keys(value: Any, step: str | int) -> list[Any]:
    if isinstance(value, list):
        return [position for position in range(len(value)) if step in (_EACH, position)]
    return [step] if isinstance(value, dict) and step != _EACH and step in value else []
