"""The schema of a whole manifest, whose `nodes` and `disabled` hold several kinds of entry."""

from collections.abc import Mapping
from typing import Any

from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.questions import ANY_KEY, Inquiry, Place, together
from manifest_guard.engines.learning.shapes import Refusal, ShapeLearner
from manifest_guard.engines.loading.schemas import OTHER_KIND, Schema
from manifest_guard.manifest.entry import SECTION_OF_KIND

_NODE = ("nodes", ANY_KEY)
_DISABLED = ("disabled", ANY_KEY, 0)
_TAG = "resource_type"


class ManifestLearner(ShapeLearner):
    def __init__(self, candidates: Candidates) -> None:
        super().__init__(candidates)
        self._entries = candidates.entries
        self._disabled_kinds: list[Schema] = []

    def learn(self, empty_manifest: dict[str, Any]) -> Inquiry[Schema]:
        root = yield from self.objects(Place((), lambda value: value, [empty_manifest]))
        # A disabled entry is read by the same type as an enabled one.
        sections = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
        node_kinds = {kind["title"]: kind for kind in sections["nodes"].get("anyOf", ())}
        for kind in self._disabled_kinds:
            title = kind["title"]
            if title != OTHER_KIND:
                kind |= node_kinds.get(title) or sections.get(SECTION_OF_KIND.get(title, ""), {})
        return root

    def other_key(self, place: Place, example: dict[str, Any]) -> Place:
        spot = super().other_key(place, example)
        kinds = [kind for kind, section in SECTION_OF_KIND.items() if place.path == (section,)]
        return spot._replace(examples=self._entries[kinds[0]]) if kinds else spot

    def non_null(self, place: Place, refusal: Refusal) -> Inquiry[Schema]:
        if place.path not in (_NODE, _DISABLED):
            return (yield from super().non_null(place, refusal))
        takes_others = yield from place.takes({_TAG: ANY_KEY})
        found = yield from together(self._kind(place, kind, takes_others) for kind in self._entries)
        known = {kind: schema for kind, schema in zip(self._entries, found, strict=True) if schema is not None}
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
        if not (entry := (yield from place.first_taken(self._entries[kind]))):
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


def _other_kinds(place: Place, known: Mapping[str, Any]) -> Inquiry[Schema]:
    samples: dict[str, Any] = {"null": None, "boolean": True, "number": 7, "string": ANY_KEY, "array": [], "object": {}}
    takes_untagged, *taken = yield from place.takes_each([{}, *({_TAG: value} for value in samples.values())])
    tag = {"type": [name for name, loads in zip(samples, taken, strict=True) if loads], "not": {"enum": sorted(known)}}
    schema = {"title": OTHER_KIND, "type": ["object"], "properties": {_TAG: tag}}
    return schema if takes_untagged else schema | {"required": [_TAG]}
