"""Finding the schema of a place, and of every place inside it."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.learning.candidates import PAIRED, Candidates
from manifest_guard.engines.learning.examples import TEXT, Example, ExampleFinder, learn_scalars, united
from manifest_guard.engines.learning.questions import ANY_KEY, LOADS, EngineAnswer, Inquiry, ProbedPlace, together
from manifest_guard.engines.loading.schemas import NOTHING, OTHER_KIND, Schema
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.words import format_path

_ALL_TYPES = {"null", "boolean", "number", "string", "array", "object"}
_UNNAMED_TYPE = re.compile(r"expected a (sequence|map)(?!,| of)")
_ABOUT_A_SCALAR = re.compile("invalid type: (string|floating point)|unknown variant")
_MAX_DEPTH = 16


class RefusedValue(NamedTuple):
    """The first of the wrong-looking values that a place refused."""

    number: int
    verdict: EngineAnswer

    def type_name(self, place: ProbedPlace) -> str | None:
        """What the engine said, if it spoke of this place and not of something around or inside it."""
        at, problem = self.verdict.at, self.verdict.problem
        is_about_place = at == format_path(place.path) or (_ABOUT_A_SCALAR.match(problem) and self.number < 2)
        return f"{self.number} {problem}" if at and is_about_place else None


class UnprovedShape(NamedTuple):
    """Something that the engine probably takes, of which it took no example."""

    what: str
    problem: str


class ShapeLearner:
    """v2 names the type that it expected, so each named type is probed once, wherever it appears."""

    def __init__(self, candidates: Candidates, finder: ExampleFinder) -> None:
        self.doubts: list[UnprovedShape] = []
        self._candidates, self._finder = candidates, finder
        self._shared: dict[Hashable, Schema | None] = {}

    def schema(
        self, place: ProbedPlace, refusal: RefusedValue | None = None, for_null: ProbedPlace | None = None
    ) -> Inquiry[Schema]:
        refusal = refusal or (yield from self._first_refusal(place))
        if not refusal or len(place.path) > _MAX_DEPTH:
            return {}
        shape, takes_null = yield from together([self.non_null(place, refusal), (for_null or place).takes(None)])
        schema = united([shape, {"type": ["null"]} if takes_null else {}])
        if schema.keys() == {"type"} and set(schema["type"]) == _ALL_TYPES:
            return {}
        return schema if schema["type"] else NOTHING

    def non_null(self, place: ProbedPlace, refusal: RefusedValue) -> Inquiry[Schema]:
        name = refusal.type_name(place)
        if name in place.within:
            return {"type": ["object"]}
        if not name or _UNNAMED_TYPE.search(name):
            return (yield from self._every_type(place, refusal, name))
        place = place._replace(within=place.within | {name})
        # Two types may have one name, and then they mostly differ in the first key that they need.
        needs = (yield from place.ask({})).missing_keys if "struct" in name else []
        return (yield from self._once((name, *needs), self._every_type(place, refusal, None)))

    def _wrong_values(self, key: str) -> list[Any]:
        """Whatever has a type refuses one of these. Text is first: a list of words comes back in the error."""
        return [TEXT, 1.5, [[{}]], dict.fromkeys([ANY_KEY, *self._candidates.keys_under(key)], 1.5), None]

    def _first_refusal(self, place: ProbedPlace) -> Inquiry[RefusedValue | None]:
        for number, value in enumerate(self._wrong_values(place.key)):
            if not (verdict := (yield from place.ask(value))).loads:
                return RefusedValue(number, verdict)
        return None

    def _once(self, name: Hashable, inquiry: Inquiry[Schema]) -> Inquiry[Schema]:
        if name not in self._shared:
            self._shared[name] = None
            self._shared[name] = yield from inquiry
        while (found := self._shared[name]) is None:
            yield []
        return found

    def _every_type(self, place: ProbedPlace, refusal: RefusedValue, name: str | None) -> Inquiry[Schema]:
        on_text = LOADS if refusal.number else refusal.verdict
        scalars = learn_scalars(place, on_text, self._candidates.words_for(place.key))
        parts = [self._once((name, "scalars"), scalars) if name else scalars]
        if not name or "sequence" in name:
            parts.append(self._lists(place))
        if not name or "sequence" not in name:
            parts.append(self.objects(place))
        return united((yield from together(parts)))

    def _examples(self, place: ProbedPlace, kind: type) -> list[Any]:
        examples = [*place.examples, *self._candidates.examples_for(place.key)]
        return [example for example in examples if isinstance(example, kind) and example]

    def _lists(self, place: ProbedPlace) -> Inquiry[Schema]:
        if (yield from place.takes([])):
            examples = [item for example in place.examples if isinstance(example, list) for item in example]
            items = yield from self.schema(place.inside([], 0)._replace(examples=examples))
            return {"type": ["array"], "items": items} if items else {"type": ["array"]}
        if not (row := (yield from place.first_taken(self._examples(place, list)))):
            return {}
        lengths = range(1, len(row) + 2)
        *columns, taken = yield from together(
            [
                *(self.schema(place.inside(row, index)) for index in range(len(row))),
                place.takes_each([*row, row[-1]][:length] for length in lengths),
            ]
        )
        bounds = {"minItems": lengths[taken.index(True)]} | ({} if taken[-1] else {"maxItems": len(row)})
        return {"type": ["array"], "items": columns} | bounds

    def objects(self, place: ProbedPlace, fixed: Sequence[str] = ()) -> Inquiry[Schema]:
        """The schema of the objects that a place takes. `fixed` keys keep the value that the example gives them."""
        on_empty = yield from place.ask({})
        paired = [PAIRED[place.key]] if place.key in PAIRED else []
        needs_keys = bool(fixed) or not on_empty.loads
        examples: list[dict[str, Any]] = paired + self._examples(place, dict) if needs_keys else paired
        example = yield from place.first_taken(examples)
        if example is None and not on_empty.loads and not on_empty.problem.startswith("invalid type: map"):
            example = yield from self._finder.find(place, examples, {})
        if example is None and not on_empty.loads:
            if not on_empty.missing_keys:
                return {}
            # Where no example fits what the engine asks for, refusing every object would be a guess.
            self.doubts.append(UnprovedShape(format_path(place.path).replace(ANY_KEY, "*"), on_empty.problem))
            return {"type": ["object"]}
        example = example or {}
        required = (yield from self._required(place, example, fixed)) if needs_keys else []
        others = yield from self.schema(self.other_key(place, example))
        if others == NOTHING:
            keys = (yield from place.inside(example, ANY_KEY).ask(TEXT)).suggestions
            typed: dict[str, RefusedValue | None] = dict.fromkeys([*keys, *example])
        else:
            typed = {} if others else dict((yield from self._typed_keys(place, example, fixed)))
        # Null goes beside the fewest keys, since some may be null only when their neighbours are.
        least = {key: example[key] for key in (*required, *fixed)}
        least = least if least == example or (yield from place.takes(least)) else example
        schemas = yield from together(
            self.schema(place.inside(example, key), refusal, place.inside(least, key)) for key, refusal in typed.items()
        )
        properties = {key: schema for key, schema in zip(typed, schemas, strict=True) if schema or others}
        keywords = {"required": required, "properties": properties, "additionalProperties": others}
        return {"type": ["object"]} | {keyword: value for keyword, value in keywords.items() if value}

    def other_key(self, place: ProbedPlace, example: dict[str, Any]) -> ProbedPlace:
        return place.inside(example, ANY_KEY)

    def _required(self, place: ProbedPlace, example: dict[str, Any], fixed: Sequence[str]) -> Inquiry[list[str]]:
        keys = sorted(example.keys() - {*fixed})
        verdicts = yield from place.takes_each({k: v for k, v in example.items() if k != key} for key in keys)
        return [key for key, loads in zip(keys, verdicts, strict=True) if not loads]

    def _typed_keys(
        self, place: ProbedPlace, example: dict[str, Any], fixed: Sequence[str]
    ) -> Inquiry[dict[str, RefusedValue]]:
        """Give every candidate key a wrong-looking value at once, and see which ones the engine minds."""
        keys = dict.fromkeys([*example, *self._candidates.keys_under(place.key), *self._candidates.keys])
        wrong = {key: self._wrong_values(key) for key in keys if key not in fixed}
        typed: dict[str, RefusedValue] = {}
        for number in range(len(self._wrong_values(""))):
            values = {key: values[number] for key, values in wrong.items() if key not in typed}
            minded = yield from _minded(place, example, values)
            typed |= {key: RefusedValue(number, verdict) for key, verdict in minded.items()}
        return dict(sorted(typed.items()))


def _minded(place: ProbedPlace, example: dict[str, Any], values: dict[str, Any]) -> Inquiry[dict[str, EngineAnswer]]:
    minded: dict[str, EngineAnswer] = {}
    while values and not (verdict := (yield from place.ask(example | values))).loads:
        named = re.match(rf"{re.escape(format_path((*place.path, '')))}([^.\[]+)", verdict.at)
        blamed = next(iter(values)) if len(values) == 1 else named[1] if named else ""
        if blamed not in values:
            items = list(values.items())
            halves = dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])
            first, second = yield from together(_minded(place, example, half) for half in halves)
            return {**minded, **first, **second}
        minded[blamed] = verdict
        values = {key: value for key, value in values.items() if key != blamed}
    return minded


# The schema of a whole manifest, whose `nodes` and `disabled` hold several kinds of entry.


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
        root = yield from self.objects(ProbedPlace((), lambda value: value, [empty_manifest]))
        # A disabled entry is read by the same type as an enabled one.
        sections = {name: section.get("additionalProperties", {}) for name, section in root["properties"].items()}
        node_kinds = {kind["title"]: kind for kind in sections["nodes"].get("anyOf", ())}
        for disabled in self._disabled_kinds:
            title = disabled["title"]
            if title != OTHER_KIND:
                disabled |= node_kinds.get(title) or sections.get(SECTION_OF_KIND.get(title, ""), {})
        for kind, section in SECTION_OF_KIND.items():
            if kind in self._usual_kinds and sections.get(section) == NOTHING:
                place = ProbedPlace((), lambda value: value).inside(empty_manifest, section).inside({}, ANY_KEY)
                self._doubt_refusal(kind, (yield from place.ask(self._entries[kind][-1])))
        return root

    def other_key(self, place: ProbedPlace, example: dict[str, Any]) -> ProbedPlace:
        spot = super().other_key(place, example)
        kinds = [kind for kind, section in SECTION_OF_KIND.items() if place.path == (section,)]
        return spot._replace(examples=self._entries[kinds[0]]) if kinds else spot

    def non_null(self, place: ProbedPlace, refusal: RefusedValue) -> Inquiry[Schema]:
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

    def _kind(self, place: ProbedPlace, kind: str, takes_others: bool) -> Inquiry[Schema | None]:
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

    def _entry(self, place: ProbedPlace, kind: str) -> Inquiry[Example | None]:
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

    def _doubt_refusal(self, kind: str, verdict: EngineAnswer) -> None:
        if not _rules_out(verdict, kind):
            self.doubts.append(UnprovedShape(kind, verdict.problem))


def _rules_out(verdict: EngineAnswer, kind: str) -> bool:
    """Whether the engine says that it has no such kind, as opposed to faulting our example of it."""
    names_it = re.search(rf"\b{re.escape(kind)}s?\b", verdict.problem) and kind not in verdict.suggestions
    return bool(names_it and _SAYS_UNKNOWN.search(verdict.problem) and not verdict.misses_something)


def _other_kinds(place: ProbedPlace, known: Mapping[str, Any]) -> Inquiry[Schema]:
    samples: dict[str, Any] = {"null": None, "boolean": True, "number": 7, "string": ANY_KEY, "array": [], "object": {}}
    takes_untagged, *taken = yield from place.takes_each([{}, *({_TAG: value} for value in samples.values())])
    tag = {"type": [name for name, loads in zip(samples, taken, strict=True) if loads], "not": {"enum": sorted(known)}}
    schema = {"title": OTHER_KIND, "type": ["object"], "properties": {_TAG: tag}}
    return schema if takes_untagged else schema | {"required": [_TAG]}
