"""Say in words how one engine's schema differs from another's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.engines.schemas import NOTHING, Schema, expand_references, list_types, split_pattern
from manifest_guard.manifest.entry import KIND_OF_SECTION
from manifest_guard.words import as_json, join_words

_Route = tuple[str, ...]
"""The way to a place, from its owner: a kind of entry or a section. `*` is any key, and `[]` is any item."""

_ANY_NODE = ("nodes", "*")
_VALUES_SHOWN = 6


class SchemaDifference(NamedTuple):
    """One change in what an engine takes at one place."""

    place: str
    """The place inside an entry, such as `config.static_analysis`. It is empty for the entry itself."""
    owners: list[str]
    """The kinds of entry, or the sections, that have the place."""
    change: str
    """The change as the rest of a sentence, such as "is now required"."""


def find_differences(old: Schema, new: Schema) -> list[SchemaDifference]:
    """Return the differences between two schema files. What is alike in several kinds of entry is said once."""
    owners_by_change = defaultdict(list)
    for route, change in _compare_schemas(expand_references(old, old), expand_references(new, new), ()):
        owner = route[0] if route else "the manifest"
        place = ".".join(route[1:]).replace(".[", "[")
        owners_by_change[place, change].append(owner)
    return [
        SchemaDifference(place, list(dict.fromkeys(owners)), change)
        for (place, change), owners in sorted(owners_by_change.items())
    ]


def _compare_schemas(old: Schema, new: Schema, route: _Route) -> Iterator[tuple[_Route, str]]:
    """Yield each change at this place and below it, after the route to where it is."""
    if old == new:
        return
    if len(route) > 2 and route[0] == "disabled":
        return  # Its entries are those of the other sections again.
    if not new:
        yield route, "now takes anything"
        return
    if not old:
        yield route, f"now takes only {_join_values(_list_taken_values(new))}"
        return

    if change := _describe_change_in_values(old, new):
        yield route, change

    old_required, new_required = set(old.get("required", ())), set(new.get("required", ()))
    for key in sorted(old_required ^ new_required):
        change = "is now required" if key in new_required else "may now be absent"
        yield (*route, key), change

    old_parts, new_parts = _name_parts(old), _name_parts(new)
    for step in sorted(old_parts.keys() | new_parts.keys()):
        inner_route = _extend_route(route, step)
        if route == _ANY_NODE and step not in old_parts:
            yield inner_route, "is now a kind of node"
        elif route == _ANY_NODE and step not in new_parts:
            yield inner_route, "is no longer a kind of node"
        else:
            yield from _compare_schemas(old_parts.get(step, {}), new_parts.get(step, {}), inner_route)


def _extend_route(route: _Route, step: str) -> _Route:
    """Return the route one step further in. At an entry, the route starts again from the name of its kind."""
    if route == _ANY_NODE:
        return (step,)
    if len(route) == 1 and route[0] in KIND_OF_SECTION:
        return (KIND_OF_SECTION[route[0]],)
    return (*route, step)


def _name_parts(schema: Schema) -> dict[str, Schema]:
    """Return the schemas directly inside this one, each under its step: a key, a kind's title, `[]`, `[0]` or `*`."""
    parts = dict(schema.get("properties", {}))
    parts |= {branch["title"]: branch for branch in schema.get("anyOf", ()) if "title" in branch}
    items = schema.get("items", {})
    if isinstance(items, list):
        parts |= {f"[{index}]": item for index, item in enumerate(items)}
    else:
        parts["[]"] = items
    parts["*"] = schema.get("additionalProperties", {})
    return parts


def _describe_change_in_values(old: Schema, new: Schema) -> str:
    """Return which values a place has gained and lost, or an empty string if there are none."""
    old_values, new_values = _list_taken_values(old), _list_taken_values(new)
    changes = []
    if gained := [value for value in new_values if value not in old_values]:
        changes.append(f"now takes {_join_values(gained)}")
    if lost := [value for value in old_values if value not in new_values]:
        changes.append(f"no longer takes {_join_values(lost)}")
    return "; ".join(changes)


def _list_taken_values(schema: Schema) -> list[str]:
    """Return a phrase for each word, text form and type that a schema takes, such as `"day"`, `a date` or `numbers`."""
    if schema == NOTHING:
        return []
    words, forms = split_pattern(schema.get("pattern", ""))
    phrases = [as_json(value) for value in (*schema.get("enum", ()), *words)]
    phrases += [form.name for form in forms]
    has_bounds = "minimum" in schema or "maximum" in schema
    for name in list_types(schema):
        if name in ("integer", "number") and has_bounds:
            phrases.append(f"{name}s from {schema.get('minimum', 'any')} to {schema.get('maximum', 'any')}")
        elif name == "string" and "pattern" in schema:
            if not words and not forms:  # Otherwise the strings that it takes are listed already.
                phrases.append("some strings")
        elif name == "null":
            phrases.append("null")
        else:
            phrases.append(f"{name}s")
    return phrases


def _join_values(phrases: list[str]) -> str:
    """Return the first few phrases as one. A key that takes no value at all takes "its absence"."""
    shown = phrases[:_VALUES_SHOWN]
    if len(phrases) > _VALUES_SHOWN:
        shown.append(f"{len(phrases) - _VALUES_SHOWN} more")
    return join_words(shown) or "its absence"
