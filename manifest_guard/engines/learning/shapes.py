"""Find the schema of a place, and of every place inside it.

A place is first given a few values that look wrong. If it takes them all, it has no type. Otherwise each JSON type is
tried there, and the learner goes on into the items of lists and the keys of objects. Most functions here are
inquiries: see `questions.py`.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.examples import Example, ExampleFinder
from manifest_guard.engines.learning.guesses import PAIRED_KEYS
from manifest_guard.engines.learning.questions import (
    ANY_KEY,
    ANY_TEXT,
    LOADS,
    EngineAnswer,
    Inquiry,
    ProbedPlace,
    halve,
    run_together,
)
from manifest_guard.engines.learning.scalars import learn_scalars, unite_schemas
from manifest_guard.engines.schemas import NOTHING, Schema
from manifest_guard.words import format_path

_ALL_TYPES = {"null", "boolean", "number", "string", "array", "object"}
# v2 says this of any list or map, whatever it holds, so the words do not name one type.
_UNNAMED_TYPE = re.compile(r"expected a (sequence|map)(?!,| of)")
# v2 says this when it refuses a string or a fraction.
_ABOUT_A_SCALAR = re.compile("invalid type: (string|floating point)|unknown variant")
# The first two of the wrong-looking values are a string and a fraction.
_WRONG_SCALAR_COUNT = 2
# A place that lies deeper is taken to have no type.
_MAX_DEPTH = 16


class RefusedValue(NamedTuple):
    """The first of the wrong-looking values that a place refused."""

    position: int
    """Its position among those values. At 0 is `ANY_TEXT`."""
    answer: EngineAnswer

    def name_type(self, place: ProbedPlace) -> str | None:
        """Return a name for the place's type, made of the engine's words. Places of one type get the same name.

        Return None if the engine gave no path, or may have spoken of something around or inside the place.
        """
        if not self.answer.blamed_path:
            return None
        blames_place = self.answer.blamed_path == format_path(place.path)
        blames_our_scalar = self.position < _WRONG_SCALAR_COUNT and _ABOUT_A_SCALAR.match(self.answer.problem)
        if blames_place or blames_our_scalar:
            return f"{self.position} {self.answer.problem}"
        return None


class UnprovedShape(NamedTuple):
    """Something that the engine probably takes, but of which it took no example."""

    what: str
    """A kind of entry, or the path of an object."""
    problem: str
    """The engine's reason for refusing our example."""


class ShapeLearner:
    """A learner of the schema of any place.

    v2 names the type that it expected, so each named type is probed only once, wherever it appears.
    """

    def __init__(self, candidates: Candidates, finder: ExampleFinder) -> None:
        self.doubts: list[UnprovedShape] = []
        self._candidates = candidates
        self._finder = finder
        self._schema_by_type: dict[Hashable, Schema | None] = {}
        """The schema of each named type. It is None while an inquiry is still at work on it."""

    def learn_schema(
        self, place: ProbedPlace, refusal: RefusedValue | None = None, place_for_null: ProbedPlace | None = None
    ) -> Inquiry[Schema]:
        """Return the schema of a place. It is empty if the place takes anything.

        `refusal` is given if the caller has one already. Null is tried at `place_for_null`, if that is given.
        """
        if refusal is None:
            refusal = yield from self._find_first_refusal(place)
        if refusal is None or len(place.path) > _MAX_DEPTH:
            return {}
        if place_for_null is None:
            place_for_null = place
        non_null, takes_null = yield from run_together(
            [self.learn_non_null(place, refusal), place_for_null.takes(None)]
        )
        parts = [non_null]
        if takes_null:
            parts.append({"type": ["null"]})
        schema = unite_schemas(parts)
        if schema.keys() == {"type"} and set(schema["type"]) == _ALL_TYPES:
            return {}
        if not schema["type"]:
            return NOTHING
        return schema

    def learn_non_null(self, place: ProbedPlace, refusal: RefusedValue) -> Inquiry[Schema]:
        """Return the schema of what a place takes beside null, sharing the work with other places of its type."""
        type_name = refusal.name_type(place)
        if type_name in place.enclosing_types:  # The type holds itself.
            return {"type": ["object"]}
        if not type_name or _UNNAMED_TYPE.search(type_name):
            return (yield from self._try_each_type(place, refusal, container_name=type_name))
        place = place._replace(enclosing_types=place.enclosing_types | {type_name})
        # Two types may have one name, and then they mostly differ in the first key that they need.
        missing_keys = []
        if "struct" in type_name:
            empty_answer = yield from place.ask({})
            missing_keys = empty_answer.missing_keys
        inquiry = self._try_each_type(place, refusal, container_name=None)
        return (yield from self._learn_once((type_name, *missing_keys), inquiry))

    def _list_wrong_values(self, key: str) -> list[Any]:
        """Return values of which any place that has a type refuses at least one.

        Text is first, since a place that takes only some words lists them in its error.
        """
        wrong_object = dict.fromkeys([ANY_KEY, *self._candidates.list_keys_under(key)], 1.5)
        return [ANY_TEXT, 1.5, [[{}]], wrong_object, None]

    def _find_first_refusal(self, place: ProbedPlace) -> Inquiry[RefusedValue | None]:
        for position, value in enumerate(self._list_wrong_values(place.key)):
            answer = yield from place.ask(value)
            if not answer.loads:
                return RefusedValue(position, answer)
        return None

    def _learn_once(self, name: Hashable, inquiry: Inquiry[Schema]) -> Inquiry[Schema]:
        """Run the inquiry if it is the first under this name. Otherwise wait for the result of the one that was."""
        if name not in self._schema_by_type:
            self._schema_by_type[name] = None
            self._schema_by_type[name] = yield from inquiry
        while (schema := self._schema_by_type[name]) is None:
            yield []  # Let a round pass, in which the first inquiry goes on.
        return schema

    def _try_each_type(self, place: ProbedPlace, refusal: RefusedValue, container_name: str | None) -> Inquiry[Schema]:
        """Return the schema of the scalars, lists and objects that a place takes.

        `container_name` is given if the engine said only that it expected a sequence or a map. Then just that one of
        the two is tried, and the scalars are shared with other such places.
        """
        text_answer = refusal.answer if refusal.position == 0 else LOADS
        scalars = learn_scalars(place, text_answer, self._candidates.list_words(place.key))
        if not container_name:
            inquiries = [scalars, self._learn_lists(place), self.learn_objects(place)]
        elif "sequence" in container_name:
            inquiries = [self._learn_once((container_name, "scalars"), scalars), self._learn_lists(place)]
        else:
            inquiries = [self._learn_once((container_name, "scalars"), scalars), self.learn_objects(place)]
        schemas = yield from run_together(inquiries)
        return unite_schemas(schemas)

    def _list_examples(self, place: ProbedPlace, container_type: type) -> list[Any]:
        """Return the lists or the objects that are worth trying at a place. None of them is empty."""
        examples = [*place.examples, *self._candidates.list_examples(place.key)]
        return [example for example in examples if isinstance(example, container_type) and example]

    # Lists.

    def _learn_lists(self, place: ProbedPlace) -> Inquiry[Schema]:
        """Return the schema of the lists that a place takes, or an empty one if it takes none."""
        if not (yield from place.takes([])):
            return (yield from self._learn_tuples(place))
        item_examples = []
        for example in place.examples:
            if isinstance(example, list):
                item_examples += example
        item_schema = yield from self.learn_schema(place.enter([], 0)._replace(examples=item_examples))
        if item_schema:
            return {"type": ["array"], "items": item_schema}
        return {"type": ["array"]}

    def _learn_tuples(self, place: ProbedPlace) -> Inquiry[Schema]:
        """Return the schema of a list that may not be empty. Each position gets a schema of its own."""
        example = yield from place.find_first_taken(self._list_examples(place, list))
        if not example:
            return {}
        # Try each length from one item up to one more than the example has.
        too_long = [*example, example[-1]]
        lengths = range(1, len(too_long) + 1)
        inquiries: list[Inquiry[Any]] = [
            self.learn_schema(place.enter(example, index)) for index in range(len(example))
        ]
        inquiries.append(place.takes_each(too_long[:length] for length in lengths))
        *item_schemas, takes_length = yield from run_together(inquiries)

        schema = {"type": ["array"], "items": item_schemas, "minItems": lengths[takes_length.index(True)]}
        if not takes_length[-1]:
            schema["maxItems"] = len(example)
        return schema

    # Objects.

    def learn_objects(self, place: ProbedPlace, fixed_keys: Sequence[str] = ()) -> Inquiry[Schema]:
        """Return the schema of the objects that a place takes, or an empty one if it takes none.

        The `fixed_keys` keep the values that the place's example gives them, and are not probed.
        """
        empty_answer = yield from place.ask({})
        needs_keys = bool(fixed_keys) or not empty_answer.loads
        example = yield from self._find_example(place, empty_answer, needs_keys=needs_keys)
        if example is None:
            if not empty_answer.missing_keys:
                return {}
            # Where no example fits what the engine asks for, refusing every object would be a guess.
            self.doubts.append(UnprovedShape(format_path(place.path).replace(ANY_KEY, "*"), empty_answer.problem))
            return {"type": ["object"]}

        required = []
        if needs_keys:
            required = yield from _find_required_keys(place, example, fixed_keys)
        other_keys_schema = yield from self.learn_schema(self.enter_unknown_key(place, example))
        refusals = yield from self._find_declared_keys(place, example, fixed_keys, other_keys_schema)
        key_schemas = yield from self._learn_keys(place, example, refusals, needed_keys=[*required, *fixed_keys])
        if not other_keys_schema:  # A key that takes anything then needs no mention.
            key_schemas = {key: schema for key, schema in key_schemas.items() if schema}
        keywords = {"required": required, "properties": key_schemas, "additionalProperties": other_keys_schema}
        return {"type": ["object"]} | {keyword: rule for keyword, rule in keywords.items() if rule}

    def enter_unknown_key(self, place: ProbedPlace, example: Example) -> ProbedPlace:
        """Return the place of a key that the engine does not know, in an object that loads."""
        return place.enter(example, ANY_KEY)

    def _find_example(
        self, place: ProbedPlace, empty_answer: EngineAnswer, *, needs_keys: bool
    ) -> Inquiry[Example | None]:
        """Return an object that the place takes, which may be the empty one, or None if none is found."""
        guesses: list[Example] = []
        if place.key in PAIRED_KEYS:
            guesses.append(PAIRED_KEYS[place.key])
        if needs_keys:
            guesses += self._list_examples(place, dict)
        example = yield from place.find_first_taken(guesses)
        if example is not None:
            return example
        if empty_answer.loads:
            return {}
        if empty_answer.problem.startswith("invalid type: map"):
            return None
        return (yield from self._finder.find(place, guesses, fixed={}))

    def _find_declared_keys(
        self, place: ProbedPlace, example: Example, fixed_keys: Sequence[str], other_keys_schema: Schema
    ) -> Inquiry[Mapping[str, RefusedValue | None]]:
        """Return the keys of an object that need a schema of their own, each with a value that it refused, if known."""
        if other_keys_schema == NOTHING:  # The engine refuses an unknown key, and may then list those that it knows.
            answer = yield from place.enter(example, ANY_KEY).ask(ANY_TEXT)
            return dict.fromkeys([*answer.suggestions, *example])
        if other_keys_schema:  # The object is a map, whose values all have one type.
            return {}
        return (yield from self._find_typed_keys(place, example, fixed_keys))

    def _find_typed_keys(
        self, place: ProbedPlace, example: Example, fixed_keys: Sequence[str]
    ) -> Inquiry[dict[str, RefusedValue]]:
        """Give every candidate key a wrong-looking value at once, and return the keys that the engine minds, sorted."""
        keys = dict.fromkeys([*example, *self._candidates.list_keys_under(place.key), *self._candidates.all_keys])
        wrong_values = {key: self._list_wrong_values(key) for key in keys if key not in fixed_keys}
        typed: dict[str, RefusedValue] = {}
        value_count = len(self._list_wrong_values(""))
        for position in range(value_count):
            tried = {key: values[position] for key, values in wrong_values.items() if key not in typed}
            refused = yield from _find_refused_keys(place, example, tried)
            typed |= {key: RefusedValue(position, answer) for key, answer in refused.items()}
        return dict(sorted(typed.items()))

    def _learn_keys(
        self,
        place: ProbedPlace,
        example: Example,
        refusals: Mapping[str, RefusedValue | None],
        needed_keys: Sequence[str],
    ) -> Inquiry[dict[str, Schema]]:
        """Return the schema of each key in `refusals`. The object cannot do without its `needed_keys`."""
        # Null is tried beside the fewest keys, since some may be null only when their neighbours are.
        smallest = {key: example[key] for key in needed_keys}
        if smallest != example and not (yield from place.takes(smallest)):
            smallest = example
        schemas = yield from run_together(
            self.learn_schema(place.enter(example, key), refusal, place_for_null=place.enter(smallest, key))
            for key, refusal in refusals.items()
        )
        return dict(zip(refusals, schemas, strict=True))


def _find_required_keys(place: ProbedPlace, example: Example, fixed_keys: Sequence[str]) -> Inquiry[list[str]]:
    """Return the keys of the example, other than the fixed ones, without which it does not load."""
    keys = sorted(example.keys() - set(fixed_keys))
    verdicts = yield from place.takes_each(_drop_key(example, key) for key in keys)
    return [key for key, loads in zip(keys, verdicts, strict=True) if not loads]


def _find_refused_keys(
    place: ProbedPlace, example: Example, values: dict[str, Any]
) -> Inquiry[dict[str, EngineAnswer]]:
    """Add all the values to the example at once, and return the answer for each key whose value the engine refuses.

    Each refusal takes out the key that the engine blames. If it blames none, the two halves are tried apart.
    """
    refused: dict[str, EngineAnswer] = {}
    while values:
        answer = yield from place.ask(example | values)
        if answer.loads:
            break
        blamed = next(iter(values)) if len(values) == 1 else _read_blamed_key(place, answer)
        if blamed not in values:
            first, second = yield from run_together(_find_refused_keys(place, example, half) for half in halve(values))
            return {**refused, **first, **second}
        refused[blamed] = answer
        values = _drop_key(values, blamed)
    return refused


def _read_blamed_key(place: ProbedPlace, answer: EngineAnswer) -> str:
    """Return the key of the object at `place` that the answer's path leads through, or an empty string."""
    prefix = format_path((*place.path, ""))  # It ends in a dot, unless the place is the whole manifest.
    match = re.match(rf"{re.escape(prefix)}([^.\[]+)", answer.blamed_path)
    return match[1] if match else ""


def _drop_key(values: dict[str, Any], dropped: str) -> dict[str, Any]:
    """Return a copy of a mapping without one key."""
    return {key: value for key, value in values.items() if key != dropped}
