"""Whether two manifests were parsed for different targets, and which values that explains."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from manifest_guard.engines.versions import writer_engine
from manifest_guard.manifest.calls import find_config_calls, words_of
from manifest_guard.manifest.configs import PLACING_KEYS
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, is_external, items, mapping, text
from manifest_guard.manifest.index import COMPUTES_CONFIG, ManifestIndex

_MOST_SAMPLED_TARGETS = 50
_WORD = re.compile(r"[^\W_]+")
_USUAL_NAMES = frozenset(("prod", "production", "prd", "dev", "development", "ci", "test", "staging", "qa", "uat"))


class Targets:
    def __init__(self, state: ManifestIndex, local: ManifestIndex, *, is_naming_edited: bool) -> None:
        self._state, self._local = state, local
        self._parts = ("database",) if is_naming_edited else ("database", "schema")

    @cached_property
    def differ(self) -> bool:
        """A relation moved, though nothing that places it changed."""
        return any(self._moves())

    def explain(self, old: object, new: object) -> bool:
        """Whether the new value is the old one with the other target's database or schema in it."""
        before, after = str(old).lower(), str(new).lower()
        moved = before
        for name, other in self._names:
            if before.replace(name, other) == after:
                return True
            moved = moved.replace(name, other)
        return bool(self._names) and moved == after

    def may_explain(self, old: object, new: object) -> bool:
        """Whether a word that came or went is like the name of a target."""
        before, after = (set(_WORD.findall(str(value).lower())) for value in (old, new))
        names = (word for move in self._names for name in move for word in _WORD.findall(name))
        return not (before ^ after).isdisjoint((*_USUAL_NAMES, *names))

    @cached_property
    def _names(self) -> list[tuple[str, str]]:
        """What the two targets call their database and schema, without the suffix of a custom schema."""
        names = set()
        for old, new in islice(self._moves(), _MOST_SAMPLED_TARGETS):
            before, after = old.split("_"), new.split("_")
            while before[1:] and after[1:] and before[-1] == after[-1]:
                del before[-1], after[-1]
            names.add(("_".join(before), "_".join(after)))
        return sorted(move for move in names if move[0])

    def _moves(self) -> Iterator[tuple[str, str]]:
        for unique_id, node in self._local.nodes.items():
            before = self._state.nodes.get(unique_id)
            if before and node.type in RELATION_KINDS and before.relation != node.relation:
                old, new = self._state.entry(unique_id), self._local.entry(unique_id)
                raw = [[entry["unrendered_config"].get(key) for key in PLACING_KEYS] for entry in (old, new)]
                if raw[0] == raw[1] and not is_external(new):
                    moved = (part for part in self._parts if old.get(part) != new.get(part))
                    yield from ((text(old.get(part)).lower(), text(new.get(part)).lower()) for part in moved)


# What a manifest shows of `state_modified_compare_more_unrendered_values`, which it does not record.


_MOST_SAMPLED = 20
_COMPUTED = frozenset(("var", "env_var", "target"))


def was_turned_off(side: ManifestIndex) -> bool:
    """Whether a dbt that has the flag on by default wrote this manifest without it."""
    writer = writer_engine(side.metadata)
    if not writer or writer.family != "v1" or not writer.flag_rules.compare_unrendered:
        return False
    models = (key for key, node in side.nodes.items() if node.type == "model" and node.traits & COMPUTES_CONFIG)
    sample = map(side.entry, islice(models, _MOST_SAMPLED))
    # The root project may override what a package's model sets.
    root = side.metadata.get("project_name")
    return any(_stores_rendered(model) for model in sample if model.get("package_name") == root)


def _stores_rendered(model: RawEntry) -> bool:
    """With the flag on, the raw config would hold the text of a computed argument, and not its value."""
    call = next(find_config_calls(model["raw_code"]), None)
    if not call or not call.certain or model.get("language") == "python":
        return False
    raw = model["unrendered_config"]
    for key, argument in call.keywords.items():
        names = _COMPUTED.intersection(words_of(argument))
        # Even with the flag on, a mapping that holds a computed value is stored rendered. So only plain values tell.
        is_plain = key in raw and not isinstance(raw[key], dict | list)
        if names and is_plain and not any(name in str(raw[key]) for name in names):
            return True
    return False


# A parsed manifest holds a foreign key's `ref`, and a compiled one the relation that it gave.


_CALL = re.compile(r"\s*(ref|source)\s*\(")
_NAME = re.compile(r"""(?<![=\s])\s*['"]([^'"]+)['"]""")
_VERSION = re.compile(r"""\b(?:v|version)\s*=\s*['"]?([\w.]+)""")


class ForeignKeys:
    def __init__(self, state: ManifestIndex, local: ManifestIndex) -> None:
        self._state, self._local = state, local

    def align(self, old: RawEntry, new: RawEntry) -> None:
        """Give the state's keys the local spelling, where both name the same node."""
        known = {text(key["to"]) for key in _keys(new)}
        stale = [key for key in _keys(old) if text(key["to"]) not in known] if known else []
        if stale:
            spellings = {self._node(to, self._local): to for to in known}
            spellings.pop(None, None)
            for key in stale:
                key["to"] = spellings.get(self._node(text(key["to"]), self._state), key["to"])

    def _node(self, to: str, side: ManifestIndex) -> str | None:
        if not (call := _CALL.match(to)):
            return self._by_relation.get(to)
        names = _NAME.findall(to)
        name = ".".join(names if call[1] == "source" else names[-1:])
        if version := _VERSION.search(to):
            name = f"{name}.v{version[1]}"
        return self._by_name[side is self._local].get(name)

    @cached_property
    def _by_relation(self) -> dict[str, str]:
        """A deferred compile has the state's relations on the local side too."""
        sides = (self._state, self._local)
        return {node.relation: key for side in sides for key, node in side.nodes.items() if node.relation}

    @cached_property
    def _by_name(self) -> list[dict[str, str]]:
        return [dict(_names(side)) for side in (self._state, self._local)]


def _keys(entry: RawEntry) -> Iterator[RawEntry]:
    for holder in (entry, *entry["columns"].values()):
        yield from (each for each in items(mapping(holder).get("constraints")) if mapping(each).get("to"))


def _names(side: ManifestIndex) -> Iterator[tuple[str, str]]:
    for key, node in side.nodes.items():
        if node.relation and node.type != "test":
            name = key.split(".", 2)[-1]
            yield name, key
            if node.type == "model" and "." in name:
                entry = side.entry(key)
                if str(entry.get("version")) == str(entry.get("latest_version")):
                    yield text(entry.get("name")), key
