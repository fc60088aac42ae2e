"""Reading an engine's schema: JSON Schema draft 4, in which 2.0 is not an integer."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import KIND_OF_SECTION

Schema = dict[str, Any]
NOTHING: Schema = {"not": {}}
FORMAT_VERSION = 1
HEADER = "manifest-guard"
DRAFT = "http://json-schema.org/draft-04/schema#"
OTHER_KIND = "other"
"""The title of the branch for entries whose `resource_type` the engine passes over."""
_NOT_RULES = ("$schema", HEADER, "definitions")
_PACKAGE = Path(__file__).parents[2]
# In the package once installed from a wheel; beside it in a checkout.
SHIPPED = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


def schema_url(version: int) -> str:
    return f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"


def schema_version(url: object) -> int | None:
    match = re.fullmatch(r"https://schemas\.getdbt\.com/dbt/manifest/v(\d{1,3})\.json", str(url))
    return int(match[1]) if match else None


def schema_path(engine: Engine) -> Path:
    return engine.learned or SHIPPED / f"{engine.line}.json"


@cache
def read_schema(path: Path) -> Schema:
    schema: Schema = orjson.loads(path.read_text(encoding="utf-8-sig"))
    return schema


def resolve_reference(schema: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """What `schema` refers to, if it is a reference."""
    while isinstance(schema, dict) and "$ref" in schema:
        _, *steps = schema["$ref"].split("/")
        schema = root
        for step in steps:
            schema = schema.get(step, {})
    return schema if isinstance(schema, dict) else {}


def expand_references(part: Schema, document: Schema) -> Schema:
    """A copy of a schema file, or of a part of it, with every reference written out."""

    def expand(schema: Schema, _: str = "") -> Schema:
        title = {"title": schema["title"]} if "title" in schema else {}
        return title | map_parts(dict(resolve_reference(schema, document)), expand)

    return expand({keyword: value for keyword, value in part.items() if keyword not in _NOT_RULES})


def map_parts(schema: Schema, change: Callable[[Schema, str], Schema], name: str = "") -> Schema:
    """A copy with `change(part, a name for it)` in place of each schema directly inside."""
    copy = dict(schema)
    if "properties" in schema:
        copy["properties"] = {key: change(part, key) for key, part in sorted(schema["properties"].items())}
    if "additionalProperties" in schema:
        copy["additionalProperties"] = change(
            schema["additionalProperties"], KIND_OF_SECTION.get(name, f"{name}_value")
        )
    for keyword in ("items", "anyOf"):
        if isinstance(parts := schema.get(keyword), list):
            copy[keyword] = [change(part, part.get("title", f"{name}_item")) for part in parts]
        elif parts is not None:
            copy[keyword] = change(parts, f"{name}_item")
    return copy


def entry_schemas(root: Schema) -> dict[str, dict[str, Schema]]:
    """For each section of an expanded schema that holds resources, the schema of each kind."""
    entries = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
    sections = {name: {kind: entries[name]} for name, kind in KIND_OF_SECTION.items() if name in entries}
    return {"nodes": {kind["title"]: kind for kind in entries["nodes"]["anyOf"]}} | sections


# How a schema says which strings an engine takes: one pattern of whole words and named forms.


class TextForm(NamedTuple):
    name: str
    sample: str
    pattern: str
    """Has no `|`, so that a whole pattern can be split again."""


_DATE = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DATE}[Tt ]\d\d:\d\d:\d\d(\.\d+)?"
TEXT_FORMS = (
    TextForm("an empty string", "", ""),
    TextForm("a whole number as text", "12", r"[+-]?\d+"),
    TextForm("a decimal number as text", "1.5", r"[+-]?\d*\.\d+"),
    TextForm("a date", "2024-01-31", _DATE),
    TextForm("a time with no zone", "2024-01-31T10:20:30.5", _TIME),
    TextForm("a time in UTC", "2024-01-31T10:20:30.5Z", rf"{_TIME}[Zz]"),
    TextForm("a time with an offset", "2024-01-31T10:20:30.5+01:00", rf"{_TIME} ?[+-]\d\d:?\d\d"),
    TextForm("a duration such as 30m", "30m", r"(\d+ ?[A-Za-z]+ ?)+"),
    TextForm("a UUID", "a1b2c3d4-0000-4000-8000-a1b2c3d4e5f6", r"(-?[0-9A-Fa-f]){32}"),
    TextForm("a colour such as #a1b2c3", "#a1b2c3", r"#([0-9A-Fa-f]{3}){1,2}"),
)
NUMERIC_FORMS = TEXT_FORMS[1:3]
_SPECIAL = re.compile(r"([.^$*+?()\[\]{}|\\])")


def any_of(words: Iterable[str], forms: Iterable[TextForm] = (), *, any_case: bool = False) -> str:
    spelled = sorted({_SPECIAL.sub(r"\\\1", word.lower() if any_case else word) for word in words})
    if any_case:  # JSON Schema's patterns have no flags
        spelled = [re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in spelled]
    return f"^({'|'.join([*spelled, *(form.pattern for form in forms)])})$"


def none_of(forms: Iterable[TextForm]) -> str:
    return f"^(?!({'|'.join(form.pattern for form in forms)})$)"


def taken_by(pattern: str) -> tuple[list[str], list[TextForm]]:
    """The words and forms that `any_of` made this pattern from."""
    if not (match := re.fullmatch(r"\^\((?!\?)(.*)\)\$", pattern)):
        return [], []
    forms = {form.pattern: form for form in TEXT_FORMS}
    parts = match[1].split("|")
    words = [re.sub(r"\\(.)|\[([a-z])[A-Z]\]", r"\1\2", part) for part in parts if part not in forms]
    return words, [forms[part] for part in parts if part in forms]


def glossed(pattern: str) -> str:
    """A pattern in words; empty if it is a plain list of them already."""
    words, forms = taken_by(pattern)
    any_case = bool(words) and "[" in pattern.partition("|")[0]
    if not forms and not any_case:
        return ""
    return ", ".join([*words, *(form.name for form in forms)]) + ("; in any case" if any_case else "")
