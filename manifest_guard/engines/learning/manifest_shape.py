"""The schema of a whole manifest, whose `nodes` and `disabled` hold several kinds of entry."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.examples import Example, ExampleFinder
from manifest_guard.engines.learning.questions import ANY_KEY, Inquiry, Place, Verdict, together
from manifest_guard.engines.learning.shapes import Doubt, Refusal, ShapeLearner
from manifest_guard.engines.loading.schemas import NOTHING, OTHER_KIND, Schema
from manifest_guard.manifest.entry import SECTION_OF_KIND

_NODE = ("nodes", ANY_KEY)
_DISABLED = ("disabled", ANY_KEY, 0)
_TAG = "resource_type"
_SAYS_UNKNOWN = re.compile("unknown|unsupported|not supported", re.IGNORECASE)


class ManifestLearner(ShapeLearner):
    def __init__(self, candidates: Candidates, finder: ExampleFinder, usual_kinds: Collection[str]) -> None:
        """`usual_kinds` are those that the nearest known engine takes."""
        super().__init__(candidates, finder)
        self._entries = candidates.entries
        self._usual_kinds = usual_kinds
        self._disabled_kinds: list[Schema] = []

    def learn(self, empty_manifest: dict[str, Any]) -> Inquiry[Schema]:
        root = yield from self.objects(Place((), lambda value: value, [empty_manifest]))
        # A disabled entry is read by the same type as an enabled one.
        sections = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
        node_kinds = {kind["title"]: kind for kind in sections["nodes"].get("anyOf", ())}
        for disabled in self._disabled_kinds:
            title = disabled["title"]
            if title != OTHER_KIND:
                disabled |= node_kinds.get(title) or sections.get(SECTION_OF_KIND.get(title, ""), {})
        for kind, section in SECTION_OF_KIND.items():
            if kind in self._usual_kinds and sections.get(section) == NOTHING:
                place = Place((), lambda value: value).inside(empty_manifest, section).inside({}, ANY_KEY)
                self._doubt_refusal(kind, (yield from place.ask(self._entries[kind][-1])))
        return root

    def other_key(self, place: Place, example: dict[str, Any]) -> Place:
        spot = super().other_key(place, example)
        kinds = [kind for kind, section in SECTION_OF_KIND.items() if place.path == (section,)]
        return spot._replace(examples=self._entries[kinds[0]]) if kinds else spot

    def non_null(self, place: Place, refusal: Refusal) -> Inquiry[Schema]:
        if place.path not in (_NODE, _DISABLED):
            return (yield from super().non_null(place, refusal))
        on_other = yield from place.ask({_TAG: ANY_KEY})
        takes_others = on_other.loads
        names = list(dict.fromkeys([*self._entries, *on_other.suggestions]))
        found = yield from together(self._kind(place, kind, takes_others) for kind in names)
        known = {kind: schema for kind, schema in zip(names, found, strict=True) if schema is not None}
        kinds = [schema for schema in known.values() if schema]
        if takes_others:
            kinds.append((yield from _other_kinds(place, known)))
        if place.path == _DISABLED:
            self._disabled_kinds = kinds
        return {"type": ["object"], "anyOf": kinds}

    def _kind(self, place: Place, kind: str, takes_others: bool) -> Inquiry[Schema | None]:
        """Empty for a kind that is refused here; None for one that the engine passes over."""
        if takes_others and (yield from place.takes({_TAG: kind})):
            return None
        if not (entry := (yield from self._entry(place, kind))):
            return {}
        if place.path == _DISABLED:
            return {"title": kind}
        schema = yield from self.objects(place._replace(examples=[entry]), fixed=[_TAG])
        properties = schema.get("properties", {}) | {_TAG: {"enum": [kind]}}
        return schema | {
            "title": kind,
            "required": sorted([*schema.get("required", ()), _TAG]),
            "properties": properties,
        }

    def _entry(self, place: Place, kind: str) -> Inquiry[Example | None]:
        guess, *written = self._entries.get(kind) or [self._entries["model"][0] | {_TAG: kind}]
        verdict = yield from place.ask(guess)
        if verdict.loads:
            return guess
        if _rules_out(verdict, kind):
            return None
        entry = yield from self._finder.find(place, [guess], {_TAG: kind})
        entry = entry or (yield from place.first_taken(written))
        if not entry and place.path == _NODE and kind in self._usual_kinds and kind not in SECTION_OF_KIND:
            self._doubt_refusal(kind, verdict)
        return entry

    def _doubt_refusal(self, kind: str, verdict: Verdict) -> None:
        if not _rules_out(verdict, kind):
            self.doubts.append(Doubt(kind, verdict.problem))


def _rules_out(verdict: Verdict, kind: str) -> bool:
    """Whether the engine says that it has no such kind, as opposed to faulting our example of it."""
    names_it = re.search(rf"\b{re.escape(kind)}s?\b", verdict.problem) and kind not in verdict.suggestions
    return bool(names_it and _SAYS_UNKNOWN.search(verdict.problem) and not verdict.misses_something)


def _other_kinds(place: Place, known: Mapping[str, Any]) -> Inquiry[Schema]:
    samples: dict[str, Any] = {"null": None, "boolean": True, "number": 7, "string": ANY_KEY, "array": [], "object": {}}
    takes_untagged, *taken = yield from place.takes_each([{}, *({_TAG: value} for value in samples.values())])
    tag = {"type": [name for name, loads in zip(samples, taken, strict=True) if loads], "not": {"enum": sorted(known)}}
    schema = {"title": OTHER_KIND, "type": ["object"], "properties": {_TAG: tag}}
    return schema if takes_untagged else schema | {"required": [_TAG]}
