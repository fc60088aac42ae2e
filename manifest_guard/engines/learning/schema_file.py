"""Write a schema for people to read and diff, with shared definitions, a stable order and a line for each key."""

import json
from collections import Counter
from typing import Any

from manifest_guard.engines.schemas import DRAFT, FORMAT_VERSION, HEADER, Schema, describe_pattern, map_parts

# A keyword that is not listed here is not written.
_KEYWORD_ORDER = (
    "title", "$ref", "type", "enum", "not", "description", "pattern", "minimum", "maximum", "minItems", "maxItems",
    "required", "items", "additionalProperties", "properties", "anyOf",
)  # fmt: skip
# A part with at most this many characters of JSON stays on one line, and is repeated and not shared.
_SHORT_LENGTH = 100
# Many objects have a key of one of these names, so its definition is called after its owner too: `model.config`.
_VAGUE_NAMES = ("config", "type")


def format_schema_file(root: Schema, *, name: str, dbt_version: str, line: str, verified: bool = True) -> str:
    """Return the text of a schema file. `root` has no references, and what it repeats becomes a definition."""
    header = {"format_version": FORMAT_VERSION, "name": name, "dbt_version": dbt_version, "line": line}
    if not verified:
        header["verified"] = False
    root = _tidy_schema(root)
    builder = _DefinitionBuilder(root)
    body = map_parts(root, builder.refer_to)
    document = {"$schema": DRAFT, HEADER: header, **body, "definitions": dict(sorted(builder.definitions.items()))}
    return _format_json(document) + "\n"


def _tidy_schema(schema: Schema, _name: str = "") -> Schema:
    """Return a copy with keywords in order, a lone type as a string and patterns described, at every depth."""
    copy = map_parts(schema, _tidy_schema)
    types = copy.get("type")
    if isinstance(types, list) and len(types) == 1:
        copy["type"] = types[0]
    if description := describe_pattern(copy.get("pattern", "")):
        copy["description"] = description
    return {keyword: copy[keyword] for keyword in _KEYWORD_ORDER if keyword in copy}


def _dump_untitled(schema: Schema) -> str:
    """Return a schema's JSON without its title. Parts with the same such text share one definition."""
    return json.dumps({keyword: value for keyword, value in schema.items() if keyword != "title"})


class _DefinitionBuilder:
    """A builder of a file's `definitions`: objects with named keys, kinds of entry, and long repeated parts."""

    def __init__(self, root: Schema) -> None:
        self.definitions: dict[str, Schema] = {}
        self._name_by_text: dict[str, str] = {}
        self._uses_by_text: Counter[str] = Counter()
        self._owners: list[str] = []
        """The names of the definitions that are being built, the innermost last."""
        map_parts(root, self._count_uses)

    def _count_uses(self, schema: Schema, _name: str) -> Schema:
        """Count one use of a part. What is inside it counts only the first time, since it will be written only once."""
        text = _dump_untitled(schema)
        self._uses_by_text[text] += 1
        if self._uses_by_text[text] == 1:
            map_parts(schema, self._count_uses)
        return schema

    def refer_to(self, schema: Schema, name: str) -> Schema:
        """Return what to write in place of a part: a reference if it deserves a definition, or else the part itself."""
        text = _dump_untitled(schema)
        is_shared = self._uses_by_text[text] > 1 and len(text) > _SHORT_LENGTH
        if not (is_shared or "properties" in schema or "title" in schema):
            return map_parts(schema, self.refer_to, name)
        if text not in self._name_by_text:
            definition_name = self._choose_name(name)
            self._name_by_text[text] = definition_name
            self._owners.append(definition_name)
            self.definitions[definition_name] = map_parts(json.loads(text), self.refer_to, name)
            self._owners.pop()
        reference = {"$ref": f"#/definitions/{self._name_by_text[text]}"}
        if "title" in schema:
            return {"title": schema["title"]} | reference
        return reference

    def _choose_name(self, wanted: str) -> str:
        """Return the first name that is free among `wanted`, `owner.wanted`, `owner.wanted_2` and so on."""
        taken = set(self._name_by_text.values())
        name = wanted.replace(" ", "_").replace("+", "")
        if name not in taken and name not in _VAGUE_NAMES:
            return name
        if self._owners:
            name = f"{self._owners[-1]}.{name}"
        if name not in taken:
            return name
        number = 2
        while f"{name}_{number}" in taken:
            number += 1
        return f"{name}_{number}"


def _format_json(value: Any, indent: str = "") -> str:
    """Return JSON with a line for each member of a container, unless that is short or is a list of strings."""
    flat = json.dumps(value)
    is_short = len(flat) <= _SHORT_LENGTH and '"properties"' not in flat
    if is_short or not isinstance(value, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {_format_json(part, inner)}" for key, part in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if all(isinstance(item, str) for item in value):
        return flat
    lines = [inner + _format_json(item, inner) for item in value]
    return "[\n" + ",\n".join(lines) + f"\n{indent}]"
