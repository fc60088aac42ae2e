"""Find the schema of a whole manifest, whose `nodes` and `disabled` hold several kinds of entry.

There an engine reads an entry by its `resource_type`. So each kind is learned apart, and becomes one titled branch of
an `anyOf`. Every other place is left to `ShapeLearner`.
"""

import re
from collections.abc import Collection
from typing import Any

from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.examples import Example, ExampleFinder
from manifest_guard.engines.learning.questions import (
    ANY_KEY,
    WHOLE_MANIFEST,
    EngineAnswer,
    Inquiry,
    ProbedPlace,
    run_together,
)
from manifest_guard.engines.learning.shapes import RefusedValue, ShapeLearner, UnprovedShape
from manifest_guard.engines.schemas import NOTHING, OTHER_KIND, Schema
from manifest_guard.manifest.entry import SECTION_OF_KIND

_NODE_PATH = ("nodes", ANY_KEY)
_DISABLED_PATH = ("disabled", ANY_KEY, 0)
_KIND_KEY = "resource_type"
_SAYS_UNKNOWN = re.compile("unknown|unsupported|not supported", re.IGNORECASE)
# One value of each JSON type, to try as the `resource_type` of an entry that the engine passes over.
_SAMPLE_BY_TYPE: dict[str, Any] = {
    "null": None,
    "boolean": True,
    "number": 7,
    "string": ANY_KEY,
    "array": [],
    "object": {},
}


class ManifestLearner(ShapeLearner):
    """A learner that knows where a manifest keeps its entries."""

    def __init__(self, candidates: Candidates, finder: ExampleFinder, usual_kinds: Collection[str]) -> None:
        """`usual_kinds` are those that the nearest known engine takes. Finding no example of one is a doubt."""
        super().__init__(candidates, finder)
        self._entries_by_kind = candidates.entries_by_kind
        self._usual_kinds = usual_kinds
        self._disabled_branches: list[Schema] = []

    def learn_manifest(self, empty_manifest: dict[str, Any]) -> Inquiry[Schema]:
        """Return the schema of a manifest, given one with no entries that the engine loads."""
        root = yield from self.learn_objects(WHOLE_MANIFEST._replace(examples=[empty_manifest]))
        entry_schemas = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
        self._fill_disabled_branches(entry_schemas)

        # A usual section in which nothing loaded is in doubt, unless the engine says that it has no such kind.
        for kind, section in SECTION_OF_KIND.items():
            if kind in self._usual_kinds and entry_schemas.get(section) == NOTHING:
                place = WHOLE_MANIFEST.enter(empty_manifest, section).enter({}, ANY_KEY)
                answer = yield from place.ask(self._entries_by_kind[kind][-1])
                if not _denies_kind(answer, kind):
                    self.doubts.append(UnprovedShape(kind, answer.problem))
        return root

    def _fill_disabled_branches(self, entry_schemas: dict[str, Schema]) -> None:
        """Give each kind in `disabled` the schema of its enabled entries, since engines read both by one type.

        `entry_schemas` has the schema of an entry in each section.
        """
        node_branches = {branch["title"]: branch for branch in entry_schemas["nodes"].get("anyOf", ())}
        for branch in self._disabled_branches:
            kind = branch["title"]
            if kind == OTHER_KIND:
                continue
            if kind in node_branches:
                branch.update(node_branches[kind])
            elif kind in SECTION_OF_KIND:
                branch.update(entry_schemas.get(SECTION_OF_KIND[kind], {}))

    def enter_unknown_key(self, place: ProbedPlace, example: Example) -> ProbedPlace:
        """Return the place of an unknown key. In a section of one kind that is an entry, and gets its examples."""
        inner = super().enter_unknown_key(place, example)
        for kind, section in SECTION_OF_KIND.items():
            if place.path == (section,):
                return inner._replace(examples=self._entries_by_kind[kind])
        return inner

    def learn_non_null(self, place: ProbedPlace, refusal: RefusedValue) -> Inquiry[Schema]:
        """Return the schema of what a place takes beside null. In `nodes` and `disabled`, it is a union of kinds."""
        if place.path not in (_NODE_PATH, _DISABLED_PATH):
            return (yield from super().learn_non_null(place, refusal))
        unknown_kind_answer = yield from place.ask({_KIND_KEY: ANY_KEY})
        skips_other_kinds = unknown_kind_answer.loads
        kinds = list(dict.fromkeys([*self._entries_by_kind, *unknown_kind_answer.suggestions]))
        schemas = yield from run_together(
            self._learn_kind(place, kind, skips_other_kinds=skips_other_kinds) for kind in kinds
        )
        branches = [schema for schema in schemas if schema]
        if skips_other_kinds:
            known_kinds = [kind for kind, schema in zip(kinds, schemas, strict=True) if schema is not None]
            other_branch = yield from _learn_other_kinds(place, known_kinds)
            branches.append(other_branch)
        if place.path == _DISABLED_PATH:
            self._disabled_branches = branches
        return {"type": ["object"], "anyOf": branches}

    def _learn_kind(self, place: ProbedPlace, kind: str, *, skips_other_kinds: bool) -> Inquiry[Schema | None]:
        """Return the branch for one kind of entry.

        Return an empty schema if the engine refuses that kind here, and None if it passes over it unread.
        """
        if skips_other_kinds and (yield from place.takes({_KIND_KEY: kind})):
            return None
        entry = yield from self._find_entry(place, kind)
        if not entry:
            return {}
        if place.path == _DISABLED_PATH:
            return {"title": kind}  # `_fill_disabled_branches` adds the rest.
        schema = yield from self.learn_objects(place._replace(examples=[entry]), fixed_keys=[_KIND_KEY])
        return schema | {
            "title": kind,
            "required": sorted([*schema.get("required", ()), _KIND_KEY]),
            "properties": schema.get("properties", {}) | {_KIND_KEY: {"enum": [kind]}},
        }

    def _find_entry(self, place: ProbedPlace, kind: str) -> Inquiry[Example | None]:
        """Return an entry of that kind which loads here, or None. A kind that we have never seen starts as a model."""
        entries = self._entries_by_kind.get(kind)
        if not entries:
            entries = [self._entries_by_kind["model"][0] | {_KIND_KEY: kind}]
        guess, *written_entries = entries
        answer = yield from place.ask(guess)
        if answer.loads:
            return guess
        if _denies_kind(answer, kind):
            return None
        entry = yield from self._finder.find(place, [guess], fixed={_KIND_KEY: kind})
        if not entry:
            entry = yield from place.find_first_taken(written_entries)
        is_usual_node = place.path == _NODE_PATH and kind in self._usual_kinds and kind not in SECTION_OF_KIND
        if not entry and is_usual_node:
            self.doubts.append(UnprovedShape(kind, answer.problem))
        return entry


def _denies_kind(answer: EngineAnswer, kind: str) -> bool:
    """Return True if the engine says that it has no such kind, as opposed to faulting our example of it."""
    names_kind = re.search(rf"\b{re.escape(kind)}s?\b", answer.problem) and kind not in answer.suggestions
    return bool(names_kind and _SAYS_UNKNOWN.search(answer.problem) and not answer.misses_something)


def _learn_other_kinds(place: ProbedPlace, known_kinds: Collection[str]) -> Inquiry[Schema]:
    """Return the branch for the entries that the engine passes over: those whose `resource_type` it does not know."""
    entries = [{_KIND_KEY: sample} for sample in _SAMPLE_BY_TYPE.values()]
    takes_no_kind, *verdicts = yield from place.takes_each([{}, *entries])
    taken_types = [name for name, loads in zip(_SAMPLE_BY_TYPE, verdicts, strict=True) if loads]
    kind_schema = {"type": taken_types, "not": {"enum": sorted(known_kinds)}}
    schema: Schema = {"title": OTHER_KIND, "type": ["object"], "properties": {_KIND_KEY: kind_schema}}
    if not takes_no_kind:
        schema["required"] = [_KIND_KEY]
    return schema
