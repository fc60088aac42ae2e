"""Why one manifest has a node that the other lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

import orjson

from manifest_guard.changes.causes.computed import rendered_kind
from manifest_guard.changes.causes.explanation import EDIT, SAME_WRITER, Difference, Explanation
from manifest_guard.changes.differences import config_differences
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, is_external, mapping, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Cause

# Nodes that stand in for another project's, which a plugin such as dbt-loom or dbt Mesh puts in the manifest.


_INTERFACE = ("alias", "latest_version", "deprecation_date", "access", "fqn")


def external_differences(old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Its checksum is made of the other fields, and its raw config repeats its location."""
    project = text(new.get("package_name"))
    moved = [key for key in LOCATION_KEYS[:2] if old.get(key) != new.get(key)]
    edited = [key for key in _INTERFACE if old.get(key) != new.get(key)]
    elsewhere = Cause(
        "other-project",
        f"it belongs to the project {project}, whose manifest now puts it in another database or schema",
        f"read the same manifest of {project} on both sides",
    )
    changed = Cause("other-project", f"it belongs to the project {project}, which changed it")
    yield from (Difference((key,), "environment", key, False, elsewhere) for key in moved)
    yield from (Difference((key,), "edit", key, False, changed) for key in edited)
    if old.get("checksum") != new.get("checksum") and new.get("resource_type") == "seed":
        verdict = Explanation("environment", elsewhere) if moved and not edited else Explanation("edit", changed)
        yield verdict.on(("checksum",), "code", False)


def external_presence(entry: RawEntry) -> Explanation:
    message = f"it belongs to the project {text(entry.get('package_name'))}, and only one side reads it from there"
    return Explanation("edit", Cause("other-project", message))


SEMANTIC_KINDS = ("semantic_model", "metric", "saved_query")
SEMANTIC_LAYER = Cause(
    "legacy-semantic-layer",
    "dbt v2 leaves out a semantic layer that is written in the older YAML",
    "move each semantic model into its model's properties, as v2 wants",
)
_TEST_IDS = Cause("test-ids", "dbt v1 and v2 give the same generic test different ids", SAME_WRITER)
_HOOK_IDS = Cause("other-writer", "dbt v1 and v2 number the same on-run hook differently", SAME_WRITER)
_FIRST_LINES = {"unit_test": "1.8", "function": "1.11"}


class Presence:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def verdict(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> tuple[Explanation, bool]:
        """With whether the other side has it, disabled."""
        if switched := self._switched(unique_id, has, lacks):
            return switched, True
        return self._absent(unique_id, has, lacks), False

    def _switched(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation | None:
        pair, node = self._pair, has.nodes[unique_id]
        disabled = lacks.entry(unique_id) if unique_id in lacks.nodes else lacks.disabled_entry(unique_id)
        if not disabled:
            return None
        if node.type == "test" and (inherited := self._of_parents(unique_id, has, lacks)):
            return inherited
        entries = (disabled, has.entry(unique_id)) if has is pair.local else (has.entry(unique_id), disabled)
        found = next((each for each in config_differences(pair, *entries) if each.subject == "enabled"), None)
        if not found:
            return Explanation(rendered_kind(pair))
        if not found.cause or found.kind != "environment":
            return Explanation(found.kind, found.cause, found.file)
        if has is pair.local:
            message = f"{found.cause.message}: disabled in the state, so new to every run"
            return Explanation(
                found.kind, Cause("enabled-by-target", message, "enable it in both, or --exclude it"), found.file
            )
        return Explanation(found.kind, Cause("enabled-by-target", f"{found.cause.message}: disabled here"), found.file)

    def _of_parents(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation | None:
        """A test comes and goes with its model."""
        parents = (key for key in has.nodes[unique_id].parents if key in has.nodes and has.nodes[key].type != "test")
        absent = (key for key in parents if key not in lacks.nodes or not lacks.nodes[key].enabled)
        return next((self._switched(key, has, lacks) or EDIT for key in absent), None)

    def _absent(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation:
        pair, node = self._pair, has.nodes[unique_id]
        writer = pair.writers[lacks is pair.local]
        if node.type in ("test", "unit_test") and (inherited := self._of_parents(unique_id, has, lacks)):
            return inherited
        if is_external(entry := has.entry(unique_id)):
            return external_presence(entry)
        if writer.family == "v1" and node.type in _FIRST_LINES and not writer.since(_FIRST_LINES[node.type]):
            message = f"dbt {writer.line} has no {node.type.replace('_', ' ')}s"
            return Explanation("engine", Cause("other-writer", message, SAME_WRITER))
        if pair.same_family:
            return EDIT
        if node.type in SEMANTIC_KINDS and writer.family == "v2":
            return Explanation("unknown") if node.type in lacks.types else Explanation("engine", SEMANTIC_LAYER)
        if node.type in ("test", "operation") and (key := _identity(has, unique_id)):
            counts = self._identities[has is pair.local], self._identities[lacks is pair.local]
            if counts[1][key]:
                cause = _TEST_IDS if node.type == "test" else _HOOK_IDS
                return Explanation("engine", cause) if counts[1][key] >= counts[0][key] else Explanation("unknown")
        return EDIT

    @cached_property
    def _identities(self) -> list[Counter[bytes | None]]:
        """For the state and the local side, what the tests and hooks are that the other has under no such id."""
        sides = self._pair.state, self._pair.local
        return [
            Counter(
                _identity(side, key)
                for key, node in side.nodes.items()
                if node.type in ("test", "operation") and key not in other.nodes
            )
            for side, other in (sides, sides[::-1])
        ]


def _identity(side: ManifestIndex, unique_id: str) -> bytes | None:
    entry, node = side.entry(unique_id), side.nodes[unique_id]
    if node.type == "operation":
        return squeeze_spaces(entry["raw_code"]).encode(errors="replace")
    metadata = mapping(entry.get("test_metadata"))
    arguments = {key: _spelling(value) for key, value in mapping(metadata.get("kwargs")).items() if key != "model"}
    parts = [metadata.get("name"), metadata.get("namespace"), sorted(set(node.parents)), arguments]
    return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS) if metadata else None


def _spelling(value: object) -> object:
    """An argument without what each writer adds to it: space, and the braces around a call."""
    if isinstance(value, str):
        return squeeze_spaces(value).removeprefix("{{").removesuffix("}}").strip()
    return [_spelling(item) for item in value] if isinstance(value, list) else value


def renamed_tests(pair: Pair) -> dict[str, str]:
    """v2 takes a test with a new id for the state's only test of the same type, arguments, column and node."""
    unknown = [key for key, node in pair.local.nodes.items() if node.type == "test" and key not in pair.state.nodes]
    parents = {parent for key in unknown for parent in pair.local.nodes[key].parents}
    candidates = defaultdict(list)
    for key, node in pair.state.nodes.items():
        if node.type == "test" and not parents.isdisjoint(node.parents):
            candidates[_signature(pair.state.entry(key))].append(key)
    candidates.pop(None, None)
    found = {key: candidates.get(_signature(pair.local.entry(key)), []) for key in unknown}
    return {key: previous[0] for key, previous in found.items() if len(previous) == 1}


def renamed_sources(pair: Pair) -> dict[str, str]:
    unknown = (key for key, node in pair.local.nodes.items() if node.type == "source" and key not in pair.state.nodes)
    entries = {key: pair.local.entry(key) for key in unknown}
    names = {
        key: "source.{package_name}.{source_name}.{name}".format_map(defaultdict(str, entries[key])) for key in entries
    }
    return {key: name for key, name in names.items() if name in pair.state.nodes}


def _signature(test: RawEntry) -> bytes | None:
    metadata = mapping(test.get("test_metadata"))
    if not metadata or not test.get("attached_node"):
        return None
    arguments = mapping(metadata.get("kwargs")) | {"model": None}
    parts = [metadata.get("name"), metadata.get("namespace"), test["attached_node"], test.get("column_name"), arguments]
    return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)
