"""What is worth trying: key names, words and example objects, gathered from schemas and manifests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from manifest_guard.engines.learning import vocabulary
from manifest_guard.engines.loading.patterns import taken_by
from manifest_guard.engines.loading.schemas import resolved
from manifest_guard.manifest.entry import SECTION_OF_KIND

_MAX_EXAMPLES = 4
_EXTRA_KEYS = "_extra"  # where v1's types keep unknown keys; no manifest has it
_FILLERS: dict[str, Any] = {
    "null": None,
    "string": "text",
    "integer": 7,
    "number": 7,
    "boolean": True,
    "array": [],
    "object": {},
}


class Candidates:
    """Everything is filed under the name of the nearest key above it."""

    def __init__(self) -> None:
        self.entries = {kind: [entry] for kind, entry in vocabulary.ENTRIES.items()}
        self._keys: dict[str, set[str]] = defaultdict(set, {"": set(vocabulary.KEYS)})
        self._words: dict[str, set[str]] = defaultdict(set, {k: set(v) for k, v in vocabulary.WORDS.items()})
        self._examples: dict[str, list[Any]] = defaultdict(list)
        for key, examples in vocabulary.EXAMPLES.items():
            for example in examples:
                self._add_value(key, example)

    @cached_property
    def keys(self) -> list[str]:
        return sorted(set().union(*self._keys.values()))

    def keys_under(self, key: str) -> list[str]:
        return sorted(self._keys.get(key, ())) if key else []

    def words_for(self, key: str) -> set[str]:
        return self._words.get(key, set())

    def examples_for(self, key: str) -> list[Any]:
        return self._examples.get(key, [])

    def add_manifest(self, manifest: Mapping[str, Any]) -> None:
        self._keys[""].update(manifest)
        self._add_value("metadata", manifest["metadata"])
        for section in {"nodes", *SECTION_OF_KIND.values()}.intersection(manifest):
            by_kind = {entry.get("resource_type"): entry for _, entry in sorted(manifest[section].items())}
            for kind, entry in by_kind.items():
                self.entries.setdefault(kind, []).append(entry)
                self._add_value("", entry)

    def add_schema(self, root: Mapping[str, Any]) -> None:
        pending: list[tuple[str, Any]] = [("", root)]
        seen = set()
        while pending:
            key, schema = pending.pop()
            schema = resolved(schema, root)
            if (key, id(schema)) in seen:
                continue
            seen.add((key, id(schema)))
            self._words[key].update(_words(schema))
            if schema.get("required"):
                self._add_example(key, _example(schema, root))
            for name, inner in schema.get("properties", {}).items():
                if name == _EXTRA_KEYS:
                    continue
                self._keys[key].add(name.removeprefix("+"))
                pending.append((name.removeprefix("+"), inner))
            pending += [(key, inner) for inner in _unnamed_parts(schema)]

    def _add_value(self, key: str, value: Any) -> None:
        if isinstance(value, dict | list) and value:
            self._add_example(key, value)
        if isinstance(value, dict):
            self._keys[key].update(name for name in value if name.replace("-", "_").isidentifier())
            for name, inner in value.items():
                self._add_value(name, inner)
        elif isinstance(value, list):
            for item in value:
                self._add_value(key, item)

    def _add_example(self, key: str, example: Any) -> None:
        examples = self._examples[key]
        alike = [known for known in examples if type(known) is type(example)]
        if example not in examples and len(alike) < _MAX_EXAMPLES + len(vocabulary.EXAMPLES.get(key, ())):
            examples.append(example)


def _words(schema: Mapping[str, Any]) -> list[str]:
    values = [*schema.get("enum", ()), schema.get("const"), *taken_by(schema.get("pattern", ""))[0]]
    return [value for value in values if isinstance(value, str)]


def _unnamed_parts(schema: Mapping[str, Any]) -> Iterator[Any]:
    for keyword in ("anyOf", "oneOf", "allOf", "items", "additionalProperties"):
        parts = schema.get(keyword)
        yield from (part for part in (parts if isinstance(parts, list) else [parts]) if isinstance(part, dict))


def _example(schema: Any, root: Mapping[str, Any], depth: int = 0) -> Any:
    """The least value that a schema describes."""
    schema = resolved(schema, root)
    if words := _words(schema):
        return words[0]
    if depth < 6 and (required := schema.get("required")):
        return {key: _example(schema.get("properties", {}).get(key, {}), root, depth + 1) for key in required}
    if depth < 6 and (branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return _example(branches[0], root, depth + 1)
    types = schema.get("type", "string")
    return _FILLERS[types if isinstance(types, str) else types[0]]
