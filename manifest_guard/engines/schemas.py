"""Read an engine's schema, and take it apart or join it with another.

A schema is JSON Schema draft 4, in which 2.0 is not an integer. A file shares its repeated parts under `definitions`,
and most code works on an expanded copy, in which each reference is written out. docs/engines.md describes the format.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from manifest_guard.engines import catalogue
from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import KIND_OF_SECTION

Schema = dict[str, Any]
NOTHING: Schema = {"not": {}}
"""The schema that takes no value. The empty schema takes every value."""
FORMAT_VERSION = 1
HEADER = "manifest-guard"
"""The key under which a schema file says which engine it describes."""
DRAFT = "http://json-schema.org/draft-04/schema#"
OTHER_KIND = "other"
"""The title of the branch for entries whose `resource_type` the engine passes over."""

_PACKAGE = Path(catalogue.__file__).parents[1]
SHIPPED = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"
"""The folder of the catalogue's schemas. A wheel has it inside the package, and a checkout beside it."""

# The top-level keys of a schema file that judge nothing.
_FILE_KEYS = ("$schema", HEADER, "definitions")
# The keywords that `intersect_schemas` has a rule of their own for, or that judge nothing.
_MERGED_KEYWORDS = frozenset(("type", "required", "properties", "additionalProperties", "title"))
# A character that has a meaning in a pattern.
_SPECIAL_CHARACTER = re.compile(r"([.^$*+?()\[\]{}|\\])")


class TextForm(NamedTuple):
    """A kind of string that an engine may parse, such as a date."""

    name: str
    """What messages call it."""
    sample: str
    """The string with which the learner tries it."""
    pattern: str
    """Its pattern. This has no `|`, so that `split_pattern` can take a whole pattern apart again."""


_DATE = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DATE}[Tt ]\d\d:\d\d:\d\d(\.\d+)?"
NUMERIC_FORMS = (
    TextForm("a whole number as text", "12", r"[+-]?\d+"),
    TextForm("a decimal number as text", "1.5", r"[+-]?\d*\.\d+"),
)
TEXT_FORMS = (
    TextForm("an empty string", "", ""),
    *NUMERIC_FORMS,
    TextForm("a date", "2024-01-31", _DATE),
    TextForm("a time with no zone", "2024-01-31T10:20:30.5", _TIME),
    TextForm("a time in UTC", "2024-01-31T10:20:30.5Z", rf"{_TIME}[Zz]"),
    TextForm("a time with an offset", "2024-01-31T10:20:30.5+01:00", rf"{_TIME} ?[+-]\d\d:?\d\d"),
    TextForm("a duration such as 30m", "30m", r"(\d+ ?[A-Za-z]+ ?)+"),
    TextForm("a UUID", "a1b2c3d4-0000-4000-8000-a1b2c3d4e5f6", r"(-?[0-9A-Fa-f]){32}"),
    TextForm("a colour such as #a1b2c3", "#a1b2c3", r"#([0-9A-Fa-f]{3}){1,2}"),
)


def schema_path(engine: Engine) -> Path:
    """Return the file of an engine's schema: the learned one if it has one, or else that of its line."""
    return engine.learned or SHIPPED / f"{engine.line}.json"


@cache
def read_schema(path: Path) -> Schema:
    """Return the content of a schema file. All callers share it, so none may alter it."""
    schema: Schema = orjson.loads(path.read_text(encoding="utf-8-sig"))
    return schema


def schema_url(version: int) -> str:
    """Return the `dbt_schema_version` that a manifest of this schema version has in its metadata."""
    return f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"


def schema_version(url: object) -> int | None:
    """Return the number in a manifest's `dbt_schema_version`, or None if the value is no such URL."""
    match = re.fullmatch(r"https://schemas\.getdbt\.com/dbt/manifest/v(\d{1,3})\.json", str(url))
    return int(match[1]) if match else None


# The parts of a schema.


def resolve_reference(schema: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the schema in `root` that a `$ref` leads to. Any other schema is returned as it is.

    A value that is no mapping, or a reference that leads nowhere, gives the empty schema.
    """
    while isinstance(schema, dict) and "$ref" in schema:
        _, *steps = schema["$ref"].split("/")
        schema = root
        for step in steps:
            schema = schema.get(step, {})
    return schema if isinstance(schema, dict) else {}


def expand_references(part: Schema, document: Schema) -> Schema:
    """Return a copy of a schema file, or of a part of it, with every reference written out."""

    def expand(schema: Schema, _name: str = "") -> Schema:
        expanded = map_parts(dict(resolve_reference(schema, document)), expand)
        if "title" in schema:  # A title stands beside the reference, since two kinds may share a definition.
            return {"title": schema["title"]} | expanded
        return expanded

    return expand({keyword: value for keyword, value in part.items() if keyword not in _FILE_KEYS})


def map_parts(schema: Schema, change: Callable[[Schema, str], Schema], name: str = "") -> Schema:
    """Return a copy of a schema with `change(part, part_name)` in place of each schema directly inside it.

    `part_name` would suit the part as a definition. It is its key or title, or is made from `name`, the schema's own.
    """
    copy = dict(schema)
    if "properties" in schema:
        copy["properties"] = {key: change(part, key) for key, part in sorted(schema["properties"].items())}
    if "additionalProperties" in schema:
        value_name = KIND_OF_SECTION.get(name, f"{name}_value")
        copy["additionalProperties"] = change(schema["additionalProperties"], value_name)
    for keyword in ("items", "anyOf"):
        parts = schema.get(keyword)
        if isinstance(parts, list):
            copy[keyword] = [change(part, part.get("title", f"{name}_item")) for part in parts]
        elif parts is not None:
            copy[keyword] = change(parts, f"{name}_item")
    return copy


def find_entry_schemas(root: Schema) -> dict[str, dict[str, Schema]]:
    """Return the schemas of the entries in an expanded schema, by section and then by resource type."""
    by_section = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
    schemas = {"nodes": {branch["title"]: branch for branch in by_section["nodes"]["anyOf"]}}
    for section, kind in KIND_OF_SECTION.items():
        if section in by_section:
            schemas[section] = {kind: by_section[section]}
    return schemas


def list_types(schema: Mapping[str, Any]) -> list[str]:
    """Return the JSON types that a schema names, whether its `type` is one name, a list or absent."""
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else types


# One schema in place of several, so that a sound entry is walked once however many engines are asked about.


def intersect_schemas(first: Schema, second: Schema) -> Schema:
    """Return a schema that takes just what both of these take. Neither may have references."""
    if first == second or not second:
        return first
    if not first:
        return second
    merged = first | second | _intersect_keys(first, second)
    if "type" in first and "type" in second:
        merged["type"] = sorted(_find_taken_types(first) & _find_taken_types(second))
        if not merged["type"]:
            return NOTHING
    if "required" in merged:
        merged["required"] = sorted({*first.get("required", ()), *second.get("required", ())})
    for keyword in sorted((first.keys() & second.keys()) - _MERGED_KEYWORDS):
        first_rule, second_rule = first[keyword], second[keyword]
        if keyword == "items" and isinstance(first_rule, dict) and isinstance(second_rule, dict):
            merged[keyword] = intersect_schemas(first_rule, second_rule)
        elif first_rule != second_rule:  # `merged` has only the second rule so far.
            merged["allOf"] = [*merged.get("allOf", ()), {keyword: first_rule}]
    return merged


def _find_taken_types(schema: Schema) -> set[str]:
    """Return the types that a schema names, with `integer` wherever it takes any number."""
    types = set(list_types(schema))
    if "number" in types:
        types.add("integer")
    return types


def _intersect_keys(first: Schema, second: Schema) -> Schema:
    """Return the `properties` and `additionalProperties` of the intersection. One that is empty is left out."""
    first_keys, second_keys = first.get("properties", {}), second.get("properties", {})
    first_rest, second_rest = first.get("additionalProperties", {}), second.get("additionalProperties", {})
    properties = {
        key: intersect_schemas(first_keys.get(key, first_rest), second_keys.get(key, second_rest))
        for key in first_keys | second_keys
    }
    keywords = {"properties": properties, "additionalProperties": intersect_schemas(first_rest, second_rest)}
    return {keyword: rule for keyword, rule in keywords.items() if rule}


# A schema says which strings an engine takes by one pattern, made of whole words and text forms.


def build_pattern_taking(words: Iterable[str], forms: Iterable[TextForm] = (), *, any_case: bool = False) -> str:
    """Return a pattern that matches only these words and forms, such as `^(day|hour)$`."""
    if any_case:
        words = [word.lower() for word in words]
    choices = sorted({_SPECIAL_CHARACTER.sub(r"\\\1", word) for word in words})
    if any_case:  # JSON Schema's patterns have no flags, so `on` becomes `[oO][nN]`.
        choices = [re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in choices]
    choices += [form.pattern for form in forms]
    return f"^({'|'.join(choices)})$"


def build_pattern_refusing(forms: Iterable[TextForm]) -> str:
    """Return a pattern that matches every string but those of these forms."""
    return f"^(?!({'|'.join(form.pattern for form in forms)})$)"


def split_pattern(pattern: str) -> tuple[list[str], list[TextForm]]:
    """Return the words and forms that `build_pattern_taking` made a pattern from. Any other pattern has none."""
    match = re.fullmatch(r"\^\((?!\?)(.*)\)\$", pattern)
    if not match:
        return [], []
    form_by_pattern = {form.pattern: form for form in TEXT_FORMS}
    choices = match[1].split("|")
    # This undoes the escapes, and turns `[oO]` back into `o`.
    words = [re.sub(r"\\(.)|\[([a-z])[A-Z]\]", r"\1\2", choice) for choice in choices if choice not in form_by_pattern]
    forms = [form_by_pattern[choice] for choice in choices if choice in form_by_pattern]
    return words, forms


def describe_pattern(pattern: str) -> str:
    """Return in words what a pattern takes, or an empty string if it is a plain list of words or not one of ours."""
    words, forms = split_pattern(pattern)
    first_choice = pattern.partition("|")[0]
    takes_any_case = bool(words) and "[" in first_choice
    if not forms and not takes_any_case:
        return ""
    description = ", ".join([*words, *(form.name for form in forms)])
    if takes_any_case:
        description += "; in any case"
    return description
