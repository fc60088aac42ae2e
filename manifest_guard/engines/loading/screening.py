"""One schema in place of several, so that a sound entry is walked once however many engines are asked about."""

from manifest_guard.engines.loading.schemas import NOTHING, Schema

_MERGED = ("type", "required", "properties", "additionalProperties")


def taken_by_both(one: Schema, other: Schema) -> Schema:
    """A schema that takes just what both take. Neither has references."""
    if one == other or not one or not other:
        return one or other
    merged = one | other | _merged_keys(one, other)
    if "type" in one and "type" in other:
        merged["type"] = sorted(_types(one) & _types(other))
        if not merged["type"]:
            return NOTHING
    if "required" in merged:
        merged["required"] = sorted({*one.get("required", ()), *other.get("required", ())})
    for keyword in sorted(one.keys() & other.keys() - {*_MERGED, "title"}):
        mine, theirs = one[keyword], other[keyword]
        if keyword == "items" and isinstance(mine, dict) and isinstance(theirs, dict):
            merged[keyword] = taken_by_both(mine, theirs)
        elif mine != theirs:
            merged["allOf"] = [*merged.get("allOf", ()), {keyword: mine}]
    return merged


def _types(schema: Schema) -> set[str]:
    names = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    return names | {"integer"} if "number" in names else names


def _merged_keys(one: Schema, other: Schema) -> Schema:
    mine, theirs = one.get("properties", {}), other.get("properties", {})
    my_rest, their_rest = one.get("additionalProperties", {}), other.get("additionalProperties", {})
    keys = {key: taken_by_both(mine.get(key, my_rest), theirs.get(key, their_rest)) for key in mine | theirs}
    parts = {"properties": keys, "additionalProperties": taken_by_both(my_rest, their_rest)}
    return {keyword: part for keyword, part in parts.items() if part}
