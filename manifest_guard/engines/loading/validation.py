"""Holding values to one part of an engine's schema, and saying what it wanted of those that fail."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import jsonschema_rs
import orjson

from manifest_guard.engines.loading.schemas import NOTHING, NUMERIC_FORMS, Schema, taken_by
from manifest_guard.findings import Expected, JsonPath

Located = Sequence[tuple[JsonPath, Any]]
_STEPS = ("properties", "additionalProperties", "items")
_V1_LIST = {"string", "array", "object"}  # v1 iterates whatever stands for a list
_PATTERN = re.compile(r'"pattern":("[^"\\]*(?:\\.[^"\\]*)*")')
_PLAIN_WORDS = re.compile(r"\^\(([\w|]*)\)\$")


class LoadFault(NamedTuple):
    """One thing that an engine refuses."""

    path: JsonPath
    """From the root of the manifest."""
    value: Any
    expected: Expected
    cause: str = "value"
    """`value` for a value or an absent key that the schema refuses; else the name of a rule across fields."""


class Validator:
    """`schema` has no references. It is compiled on first use."""

    def __init__(self, schema: Schema, *, is_v1: bool = False) -> None:
        self.schema, self._is_v1 = schema, is_v1
        self._checks: dict[tuple[str | int, ...], _Check] = {}

    @cached_property
    def _compiled(self) -> jsonschema_rs.Draft4Validator:
        """Compiling its patterns would be most of the cost, so each becomes a format that is compiled on first use."""
        text = orjson.dumps({"items": self.schema}).decode()
        formats = {pattern: _matcher(pattern) for pattern in map(orjson.loads, set(_PATTERN.findall(text)))}
        return jsonschema_rs.Draft4Validator(_PATTERN.sub(r'"format":\1', text), formats=formats)

    def takes_all(self, located: Located) -> bool:
        return self._compiled.is_valid([value for _, value in located])

    def faults(self, located: Located) -> list[LoadFault]:
        # The validator's own path to a value loses empty keys and reads "01" as 1, so only its schema path is used.
        failed = dict.fromkeys(
            tuple(error.schema_path[1:]) for error in self._compiled.iter_errors([v for _, v in located])
        )
        found: dict[JsonPath, LoadFault] = {}
        for steps in failed:
            if steps not in self._checks:
                self._checks[steps] = _Check(self.schema, steps, self._is_v1)
            found |= {fault.path: fault for fault in self._checks[steps].faults(located)}
        return list(found.values())


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    if words := _PLAIN_WORDS.fullmatch(pattern):
        return frozenset(words[1].split("|")).__contains__
    validator = cache(lambda: jsonschema_rs.Draft4Validator({"pattern": pattern}))
    return lambda text: validator().is_valid(text)


class _Check:
    """One keyword of a schema, and the way to the values that it judges."""

    def __init__(self, schema: Schema, steps: Sequence[Any], is_v1: bool) -> None:
        self._is_v1 = is_v1
        self._way: list[tuple[Schema, str, Any]] = []
        keyword, *rest = steps
        while keyword in _STEPS and rest and not _takes_no_keys(schema, keyword):
            is_indexed = keyword == "properties" or isinstance(schema[keyword], list)
            index = rest.pop(0) if is_indexed else None
            self._way.append((schema, keyword, index))
            schema = schema[keyword][index] if is_indexed else schema[keyword]
            keyword, *rest = rest
        if keyword == "format" and "pattern" in schema:
            keyword = "pattern"
        self._schema, self._keyword = schema, keyword
        self._is_valid = jsonschema_rs.Draft4Validator({keyword: schema[keyword]}).is_valid
        self._expected: Expected | None = None

    def faults(self, located: Located) -> Iterator[LoadFault]:
        for schema, keyword, index in self._way:
            located = [
                ((*path, key), value[key]) for path, value in located for key in _keys(value, schema, keyword, index)
            ]
        for path, value in located:
            if self._is_valid(value):
                continue
            if self._keyword != "required":
                self._expected = self._expected or self._explained(value)
                yield LoadFault(path, value, self._expected)
                continue
            for key in self._schema["required"]:
                if key not in value:
                    expected = expected_by(self._schema.get("properties", {}).get(key, {}), self._is_v1)
                    yield LoadFault((*path, key), None, expected._replace(missing=True))

    def _explained(self, value: Any) -> Expected:
        """Importing jsonschema takes longer than checking a small manifest, so types and words are said without it."""
        expected = expected_by(self._schema, self._is_v1)
        if self._keyword in ("type", "pattern", "enum", "additionalProperties") or self._schema == NOTHING:
            return expected
        import jsonschema

        errors = jsonschema.Draft4Validator({self._keyword: self._schema[self._keyword]}).iter_errors(value)
        error = jsonschema.exceptions.best_match(errors)
        return expected._replace(limit=error.message.removeprefix(repr(error.instance)).strip() if error else "")


def _takes_no_keys(schema: Schema, keyword: str) -> bool:
    """Then an object with any key is the wrong type, which says more than blaming each key."""
    return keyword == "additionalProperties" and schema[keyword] == NOTHING and "properties" not in schema


def _keys(value: Any, schema: Schema, keyword: str, index: Any) -> Sequence[Any]:
    if keyword == "items":
        positions = range(len(value)) if isinstance(value, list) else range(0)
        return positions if index is None else positions[index : index + 1]
    if not isinstance(value, dict):
        return ()
    if keyword == "properties":
        return (index,) if index in value else ()
    return [key for key in value if key not in schema.get("properties", ())]


def expected_by(schema: Schema, is_v1: bool) -> Expected:
    """What a person should write there, leaving out what v1 merely fails to notice."""
    named = schema.get("type", ["string"] if "enum" in schema else [])
    types = [named] if isinstance(named, str) else named
    words, forms = taken_by(schema.get("pattern", ""))
    unmeant: set[str] = set()
    if is_v1 and set(types) >= _V1_LIST and "properties" not in schema and "boolean" not in types:
        unmeant, forms = {"string", "object"}, []
    elif forms and not words and all(form in NUMERIC_FORMS for form in forms):
        unmeant, types = (
            {"string", "boolean"},
            ["integer" if name == "number" and not forms[1:] else name for name in types],
        )
        forms = []
    choices = tuple(schema.get("enum", words))
    kept = tuple(name for name in types if name not in unmeant)
    return Expected(kept, choices, forms=tuple(form.name for form in forms if form.sample))


# One schema in place of several, so that a sound entry is walked once however many engines are asked about.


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
