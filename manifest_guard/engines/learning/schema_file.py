"""Writing a schema for people to read and diff: shared definitions, a stable order, a line for each key."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from manifest_guard.engines.loading.schemas import DRAFT, FORMAT_VERSION, HEADER, Schema, glossed, map_parts

_KEYWORD_ORDER = (
    *("title", "$ref", "type", "enum", "not", "description", "pattern", "minimum", "maximum", "minItems", "maxItems"),
    *("required", "items", "additionalProperties", "properties", "anyOf"),
)
_SHORT = 100


def schema_text(root: Schema, *, name: str, dbt_version: str, line: str, verified: bool = True) -> str:
    """`root` has no references; what it repeats becomes a definition."""
    header = {"format_version": FORMAT_VERSION, "name": name, "dbt_version": dbt_version, "line": line}
    if not verified:
        header["verified"] = False
    sharing = _Sharing(root := _ordered(root))
    body = map_parts(root, sharing.refer)
    document = {"$schema": DRAFT, HEADER: header, **body, "definitions": dict(sorted(sharing.definitions.items()))}
    return _dumped(document) + "\n"


def _ordered(schema: Schema, _: str = "") -> Schema:
    copy = map_parts(schema, _ordered)
    if isinstance(types := copy.get("type"), list) and len(types) == 1:
        copy["type"] = types[0]
    if gloss := glossed(copy.get("pattern", "")):
        copy["description"] = gloss
    return {keyword: copy[keyword] for keyword in _KEYWORD_ORDER if keyword in copy}


def _identity(schema: Schema) -> str:
    return json.dumps({keyword: value for keyword, value in schema.items() if keyword != "title"})


class _Sharing:
    def __init__(self, root: Schema) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[str, str] = {}
        self._uses: Counter[str] = Counter()
        self._owners: list[str] = []
        map_parts(root, self._count)

    def _count(self, schema: Schema, _: str) -> Schema:
        self._uses[_identity(schema)] += 1
        return map_parts(schema, self._count) if self._uses[_identity(schema)] == 1 else schema

    def refer(self, schema: Schema, name: str) -> Schema:
        identity = _identity(schema)
        is_shared = self._uses[identity] > 1 and len(identity) > _SHORT
        if not is_shared and not {"properties", "title"} & schema.keys():
            return map_parts(schema, self.refer, name)
        if identity not in self._names:
            chosen = self._names[identity] = next(n for n in self._names_for(name) if n not in self._names.values())
            self._owners.append(chosen)
            self.definitions[chosen] = map_parts(json.loads(identity), self.refer, name)
            self._owners.pop()
        title = {"title": schema["title"]} if "title" in schema else {}
        return title | {"$ref": f"#/definitions/{self._names[identity]}"}

    def _names_for(self, name: str) -> Iterator[str]:
        name = name.replace(" ", "_").replace("+", "")
        owned = f"{self._owners[-1]}.{name}" if self._owners else name
        yield owned if name in ("config", "type") else name
        yield owned
        yield from (f"{owned}_{number}" for number in range(2, len(self._names) + 3))


def _dumped(value: Any, indent: str = "") -> str:
    flat = json.dumps(value)
    if not isinstance(value, dict | list) or (len(flat) <= _SHORT and '"properties"' not in flat):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {_dumped(part, inner)}" for key, part in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if all(isinstance(item, str) for item in value):
        return flat
    return "[\n" + ",\n".join(inner + _dumped(item, inner) for item in value) + f"\n{indent}]"
