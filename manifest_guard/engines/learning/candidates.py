"""Gather what is worth trying on an engine: key names, words and example objects, from schemas and manifests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from manifest_guard.engines.learning.guesses import ENTRIES, EXAMPLES, KEYS, WORDS
from manifest_guard.engines.learning.questions import ANY_TEXT
from manifest_guard.engines.schemas import list_types, resolve_reference, split_pattern
from manifest_guard.manifest.entry import SECTION_OF_KIND, items

# For each key, this many lists and as many objects are kept, beside the built-in examples.
_MAX_EXAMPLES = 4
_MAX_EXAMPLE_DEPTH = 6
# v1's types keep unknown keys under this one. No manifest has it.
_EXTRA_KEYS = "_extra"
_SAMPLE_BY_TYPE: dict[str, Any] = {
    "null": None,
    "string": ANY_TEXT,
    "integer": 7,
    "number": 7,
    "boolean": True,
    "array": [],
    "object": {},
}


class Candidates:
    """A collection of keys, words and examples to try. It starts with those of `guesses.py`.

    Everything is filed under the name of the nearest key above it, or under the empty string if there is none.
    """

    def __init__(self) -> None:
        self.entries_by_kind = {kind: [entry] for kind, entry in ENTRIES.items()}
        """Whole entries: our own smallest one first, and then one that the engine wrote."""
        self._keys: dict[str, set[str]] = defaultdict(set, {"": set(KEYS)})
        self._words: dict[str, set[str]] = defaultdict(set, {key: set(words) for key, words in WORDS.items()})
        self._examples: dict[str, list[Any]] = defaultdict(list)
        for key, examples in EXAMPLES.items():
            for example in examples:
                self._add_value(key, example)

    @cached_property
    def all_keys(self) -> list[str]:
        """Return every key that was seen anywhere, sorted. Add nothing after reading this, since it is cached."""
        return sorted(set().union(*self._keys.values()))

    def list_keys_under(self, key: str) -> list[str]:
        """Return the keys that were seen in the objects at this key, sorted. The empty string has none."""
        if not key:
            return []
        return sorted(self._keys.get(key, ()))

    def list_words(self, key: str) -> set[str]:
        """Return the strings that this key is known to take somewhere."""
        return self._words.get(key, set())

    def list_examples(self, key: str) -> list[Any]:
        """Return the lists and objects that were seen at this key, or among its items."""
        return self._examples.get(key, [])

    def add_manifest(self, manifest: Mapping[str, Any]) -> None:
        """Add the keys and examples in a manifest's metadata, and in one entry of each kind."""
        self._keys[""].update(manifest)
        self._add_value("metadata", manifest["metadata"])
        for section in {"nodes", *SECTION_OF_KIND.values()}.intersection(manifest):
            entry_by_kind = {entry.get("resource_type"): entry for _, entry in sorted(manifest[section].items())}
            for kind, entry in entry_by_kind.items():
                self.entries_by_kind.setdefault(kind, []).append(entry)
                self._add_value("", entry)

    def add_schema(self, root: Mapping[str, Any]) -> None:
        """Add the keys and words that a JSON Schema names, and an example of each object in it that requires keys."""
        pending: list[tuple[str, Any]] = [("", root)]
        seen = set()
        while pending:
            key, schema = pending.pop()
            schema = resolve_reference(schema, root)
            if (key, id(schema)) in seen:
                continue
            seen.add((key, id(schema)))
            self._words[key].update(_list_schema_words(schema))
            if schema.get("required"):
                self._add_example(key, _build_example(schema, root))
            for name, inner in schema.get("properties", {}).items():
                if name == _EXTRA_KEYS:
                    continue
                inner_key = name.removeprefix("+")  # The schema of dbt_project.yml has `+` before each config.
                self._keys[key].add(inner_key)
                pending.append((inner_key, inner))
            pending += [(key, inner) for inner in _find_unnamed_parts(schema)]

    def _add_value(self, key: str, value: Any) -> None:
        """Add the keys and the examples in a value that stands at `key`, to any depth."""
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
        """Keep an example, unless the key has it already or has enough of its type."""
        examples = self._examples[key]
        alike = [known for known in examples if type(known) is type(example)]
        if example not in examples and len(alike) < _MAX_EXAMPLES + len(EXAMPLES.get(key, ())):
            examples.append(example)


def _list_schema_words(schema: Mapping[str, Any]) -> list[str]:
    """Return the strings that a schema lists in its `enum`, its `const` or its pattern."""
    pattern_words, _ = split_pattern(schema.get("pattern", ""))
    values = [*schema.get("enum", ()), schema.get("const"), *pattern_words]
    return [value for value in values if isinstance(value, str)]


def _find_unnamed_parts(schema: Mapping[str, Any]) -> Iterator[Any]:
    """Yield the schemas directly inside this one that have no key of their own: branches, items and a map's values."""
    for keyword in ("anyOf", "oneOf", "allOf", "items", "additionalProperties"):
        for part in items(schema.get(keyword)):
            if isinstance(part, dict):
                yield part


def _build_example(schema: Any, root: Mapping[str, Any], depth: int = 0) -> Any:
    """Return the smallest value that a schema describes, taking the first word, branch or type at each choice."""
    schema = resolve_reference(schema, root)
    if words := _list_schema_words(schema):
        return words[0]
    if depth < _MAX_EXAMPLE_DEPTH:
        if required := schema.get("required"):
            properties = schema.get("properties", {})
            return {key: _build_example(properties.get(key, {}), root, depth + 1) for key in required}
        if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return _build_example(branches[0], root, depth + 1)
    types = list_types(schema) or ["string"]
    return _SAMPLE_BY_TYPE[types[0]]
