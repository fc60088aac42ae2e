"""Hold values to one part of an engine's schema, and say what the engine wanted in place of those that fail."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import jsonschema_rs
import orjson

from manifest_guard.engines.schemas import NOTHING, NUMERIC_FORMS, Schema, list_types, split_pattern
from manifest_guard.findings import Expected, JsonPath

LocatedValues = Sequence[tuple[JsonPath, Any]]
"""Values, each after its path from the root of the manifest."""

# The keywords that lead from the schema of a container to the schema of what it holds.
_DESCENDING_KEYWORDS = ("properties", "additionalProperties", "items")
# The keywords whose failure `Expected` can describe by types and words alone.
_PLAIN_KEYWORDS = ("type", "pattern", "enum", "additionalProperties")
# v1 iterates whatever stands for a list, so a list's schema takes all of these.
_V1_LIST_TYPES = {"string", "array", "object"}
# A `pattern` keyword in compact JSON. The group is its value, as a JSON string.
_PATTERN_KEYWORD = re.compile(r'"pattern":("[^"\\]*(?:\\.[^"\\]*)*")')
# A pattern that only lists words, such as `^(day|hour)$`. The group is the list.
_PLAIN_WORDS = re.compile(r"\^\(([\w|]*)\)\$")


class LoadFault(NamedTuple):
    """One thing that an engine refuses."""

    path: JsonPath
    """Where it is, from the root of the manifest."""
    value: Any
    expected: Expected
    cause: str = "value"
    """`value` for a value or an absent key that the schema refuses. Otherwise, the name of a rule across fields."""


class Validator:
    """A judge of many values at once, against one schema that has no references. It is compiled on first use."""

    def __init__(self, schema: Schema, *, is_v1: bool = False) -> None:
        """`is_v1` bears only on how faults are described: see `find_expected`."""
        self.schema = schema
        self._is_v1 = is_v1
        self._keyword_checks: dict[tuple[str | int, ...], _KeywordCheck] = {}

    def takes_all(self, located: LocatedValues) -> bool:
        """Return True if every value fits the schema. This is much quicker than `faults`."""
        return self._compiled.is_valid([value for _, value in located])

    def find_faults(self, located: LocatedValues) -> list[LoadFault]:
        """Return what the schema refuses in the values, with one fault for each place."""
        # jsonschema-rs's own path to a value loses empty keys and reads "01" as 1. So it is asked only which keywords
        # failed, and the values that fail them are found again. The first step of each path is our own `items`.
        errors = self._compiled.iter_errors([value for _, value in located])
        failed_keywords = dict.fromkeys(tuple(error.schema_path[1:]) for error in errors)
        found: dict[JsonPath, LoadFault] = {}
        for keyword_path in failed_keywords:
            if keyword_path not in self._keyword_checks:
                self._keyword_checks[keyword_path] = _KeywordCheck(self.schema, keyword_path, is_v1=self._is_v1)
            found |= {fault.path: fault for fault in self._keyword_checks[keyword_path].find_faults(located)}
        return list(found.values())

    @cached_property
    def _compiled(self) -> jsonschema_rs.Draft4Validator:
        """Return the compiled validator of a list of values.

        Compiling the patterns would be most of the cost, so each becomes a custom format that is compiled on first use.
        """
        text = orjson.dumps({"items": self.schema}).decode()
        patterns = map(orjson.loads, set(_PATTERN_KEYWORD.findall(text)))
        formats = {pattern: _build_matcher(pattern) for pattern in patterns}
        return jsonschema_rs.Draft4Validator(_PATTERN_KEYWORD.sub(r'"format":\1', text), formats=formats)


@cache
def _build_matcher(pattern: str) -> Callable[[str], bool]:
    """Return a function that says whether a string matches a schema's pattern. A list of words needs no regex."""
    if words := _PLAIN_WORDS.fullmatch(pattern):
        return frozenset(words[1].split("|")).__contains__
    compile_once = cache(lambda: jsonschema_rs.Draft4Validator({"pattern": pattern}))
    return lambda text: compile_once().is_valid(text)


class _Descent(NamedTuple):
    """One step from a container to some of the values in it."""

    schema: Schema
    """The schema of the container."""
    keyword: str
    """One of `_DESCENDING_KEYWORDS`."""
    member: Any
    """The key under `properties`, or the position under `items`. None where the keyword covers many values."""


class _KeywordCheck:
    """One keyword of a schema, with the way to the values that it judges."""

    def __init__(self, schema: Schema, keyword_path: Sequence[Any], *, is_v1: bool) -> None:
        """`keyword_path` leads from `schema` to the keyword, as in ("properties", "tags", "items", "type")."""
        self._is_v1 = is_v1
        self._descents: list[_Descent] = []
        keyword, *rest = keyword_path
        while keyword in _DESCENDING_KEYWORDS and rest and not _takes_no_keys(schema, keyword):
            inner = schema[keyword]
            member = None
            if keyword == "properties" or isinstance(inner, list):
                member = rest.pop(0)
                inner = inner[member]
            self._descents.append(_Descent(schema, keyword, member))
            schema = inner
            keyword, *rest = rest
        if keyword == "format" and "pattern" in schema:  # `Validator` compiled the pattern as a format.
            keyword = "pattern"
        self._schema = schema
        self._keyword = keyword
        self._is_valid = jsonschema_rs.Draft4Validator({keyword: schema[keyword]}).is_valid
        self._expected: Expected | None = None

    def find_faults(self, located: LocatedValues) -> Iterator[LoadFault]:
        """Yield a fault for each value inside the given ones that fails the keyword, or for each key that it lacks."""
        for descent in self._descents:
            located = [((*path, key), value[key]) for path, value in located for key in _list_keys(value, descent)]
        for path, value in located:
            if self._is_valid(value):
                continue
            if self._keyword == "required":
                yield from self._find_missing_keys(path, value)
            else:
                if self._expected is None:
                    self._expected = self._explain_failure(value)
                yield LoadFault(path, value, self._expected)

    def _find_missing_keys(self, path: JsonPath, value: dict[str, Any]) -> Iterator[LoadFault]:
        for key in self._schema["required"]:
            if key not in value:
                expected = find_expected(self._schema.get("properties", {}).get(key, {}), is_v1=self._is_v1)
                yield LoadFault((*path, key), None, expected._replace(missing=True))

    def _explain_failure(self, value: Any) -> Expected:
        """Return what was expected in place of the value. jsonschema words a rarer keyword, such as `minimum`."""
        expected = find_expected(self._schema, is_v1=self._is_v1)
        if self._keyword in _PLAIN_KEYWORDS or self._schema == NOTHING:
            return expected
        import jsonschema  # Importing it takes longer than checking a small manifest.

        errors = jsonschema.Draft4Validator({self._keyword: self._schema[self._keyword]}).iter_errors(value)
        error = jsonschema.exceptions.best_match(errors)
        if not error:
            return expected
        return expected._replace(limit=error.message.removeprefix(repr(error.instance)).strip())


def _takes_no_keys(schema: Schema, keyword: str) -> bool:
    """Return True if the keyword lets only an empty object pass.

    An object with any key is then reported as the wrong type, which says more than blaming each key.
    """
    return keyword == "additionalProperties" and schema[keyword] == NOTHING and "properties" not in schema


def _list_keys(value: Any, descent: _Descent) -> Sequence[Any]:
    """Return the keys or positions of `value` that the descent leads to."""
    schema, keyword, member = descent
    if keyword == "items":
        if not isinstance(value, list):
            return ()
        positions = range(len(value))
        return positions if member is None else positions[member : member + 1]
    if not isinstance(value, dict):
        return ()
    if keyword == "properties":
        return (member,) if member in value else ()
    return [key for key in value if key not in schema.get("properties", ())]


def find_expected(schema: Schema, *, is_v1: bool) -> Expected:
    """Return what a person should write at a place with this schema, leaving out what an engine only puts up with."""
    types = list_types(schema)
    if "type" not in schema and "enum" in schema:
        types = ["string"]
    words, forms = split_pattern(schema.get("pattern", ""))

    is_v1_list = is_v1 and set(types) >= _V1_LIST_TYPES and "properties" not in schema and "boolean" not in types
    is_number = bool(forms) and not words and all(form in NUMERIC_FORMS for form in forms)
    if is_v1_list:
        types = [name for name in types if name not in ("string", "object")]
        forms = []
    elif is_number:
        # The engine converts whatever it can to a number. If it takes only one form of text, it wants a whole one.
        types = [name for name in types if name not in ("string", "boolean")]
        if len(forms) == 1:
            types = ["integer" if name == "number" else name for name in types]
        forms = []
    choices = tuple(schema.get("enum", words))
    return Expected(tuple(types), choices, forms=tuple(form.name for form in forms if form.sample))
