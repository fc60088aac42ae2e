"""How one engine's schema differs from another's, in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.engines.loading.patterns import taken_by
from manifest_guard.engines.loading.schemas import NOTHING, Schema, expanded
from manifest_guard.manifest.entry import KIND_OF_SECTION
from manifest_guard.words import as_json, listed

_Route = tuple[str, ...]
_WORDS_SHOWN = 6


class Difference(NamedTuple):
    place: str
    """Such as `config.static_analysis`."""
    owners: list[str]
    """The kinds of entry, or the sections, that have the place."""
    change: str


def differences(old: Schema, new: Schema) -> list[Difference]:
    """Between two schema files. What is alike in several kinds of entry is said once."""
    owners = defaultdict(list)
    for route, change in _compared(expanded(old, old), expanded(new, new), ()):
        owner, *rest = route or ("the manifest",)
        owners[".".join(rest).replace(".[", "["), change].append(owner)
    return [Difference(place, list(dict.fromkeys(names)), change) for (place, change), names in sorted(owners.items())]


def _compared(old: Schema, new: Schema, route: _Route) -> Iterator[tuple[_Route, str]]:
    if old == new:
        return
    if route[:1] == ("disabled",) and route[2:]:
        return  # its entries are those of the other sections again
    if not old or not new:
        yield route, f"now takes only {_said(_taken(new))}" if new else "now takes anything"
        return
    was, now = _taken(old), _taken(new)
    gained, lost = [each for each in now if each not in was], [each for each in was if each not in now]
    changes = [
        *([f"now takes {_said(gained)}"] if gained else []),
        *([f"no longer takes {_said(lost)}"] if lost else []),
    ]
    if changes:
        yield route, "; ".join(changes)
    for key in sorted({*old.get("required", ())} ^ {*new.get("required", ())}):
        yield (*route, key), "is now required" if key in new.get("required", ()) else "may now be absent"
    old_parts, new_parts = _parts(old), _parts(new)
    for step in sorted(old_parts.keys() | new_parts.keys()):
        is_kind = route == ("nodes", "*")
        inner = (step,) if is_kind else (KIND_OF_SECTION[route[0]],) if _is_section(route) else (*route, step)
        if is_kind and (step in old_parts) != (step in new_parts):
            yield inner, "is now a kind of node" if step in new_parts else "is no longer a kind of node"
        else:
            yield from _compared(old_parts.get(step, {}), new_parts.get(step, {}), inner)


def _is_section(route: _Route) -> bool:
    return len(route) == 1 and route[0] in KIND_OF_SECTION


def _parts(schema: Schema) -> dict[str, Schema]:
    parts = dict(schema.get("properties", {})) | {
        kind["title"]: kind for kind in schema.get("anyOf", ()) if "title" in kind
    }
    items = schema.get("items", {})
    parts |= {f"[{index}]": item for index, item in enumerate(items)} if isinstance(items, list) else {"[]": items}
    return parts | {"*": schema.get("additionalProperties", {})}


def _taken(schema: Schema) -> list[str]:
    if schema == NOTHING:
        return []
    named = schema.get("type", [])
    words, forms = taken_by(schema.get("pattern", ""))
    taken = [*map(as_json, (*schema.get("enum", ()), *words)), *(form.name for form in forms)]
    for name in [named] if isinstance(named, str) else named:
        if name in ("integer", "number") and {"minimum", "maximum"} & schema.keys():
            taken.append(f"{name}s from {schema.get('minimum', 'any')} to {schema.get('maximum', 'any')}")
        elif name != "string" or not (words or forms):
            taken.append(name if name == "null" else f"{'some ' * (name == 'string' and 'pattern' in schema)}{name}s")
    return taken


def _said(taken: list[str]) -> str:
    more = [f"{len(taken) - _WORDS_SHOWN} more"] if len(taken) > _WORDS_SHOWN else []
    return listed([*taken[:_WORDS_SHOWN], *more]) or "its absence"
