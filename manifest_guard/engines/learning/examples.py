"""Finding an object that a place takes. Nothing can be learned of the keys of an object until one loads."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.learning.mutations import Patch, parts_of, patched
from manifest_guard.engines.learning.questions import ANY_KEY, EngineAnswer, Inquiry, ProbedPlace, together
from manifest_guard.engines.loading.schemas import TEXT_FORMS, Schema, any_of, none_of
from manifest_guard.findings import JsonPath
from manifest_guard.words import format_path

# Which booleans, numbers and strings does a place take?


TEXT = "text"
_PLAIN_WORD = re.compile(r"[A-Za-z_]{2,}")


def learn_scalars(place: ProbedPlace, on_text: EngineAnswer, words: Iterable[str]) -> Inquiry[Schema]:
    parts = yield from together([_booleans(place), _numbers(place), _strings(place, on_text, words)])
    return united(parts)


def united(parts: Iterable[Schema]) -> Schema:
    """The union of schemas that each speak of different JSON types."""
    union: Schema = {"type": []}
    for part in parts:
        union = union | part | {"type": union["type"] + part.get("type", [])}
    return union


def _booleans(place: ProbedPlace) -> Inquiry[Schema]:
    true, false = yield from place.takes_each([True, False])
    if true == false:
        return {"type": ["boolean"]} if true else {}
    return {"type": ["boolean"], "not": {"enum": [false]}}


def _numbers(place: ProbedPlace) -> Inquiry[Schema]:
    zero, seven, fraction = yield from place.takes_each([0, 7, 1.5])
    kind = ["number" if fraction else "integer"]
    if not seven:
        return {"type": kind, "minimum": 0, "maximum": 0} if zero else {}
    signed, *wider = yield from place.takes_each([-3, 2**31, 2**32, 2**63])
    bits = next((bits for bits, taken in zip((31, 32, 63), wider, strict=True) if not taken), None)
    schema: Schema = {"type": kind}
    if bits or not signed:
        schema["minimum"] = -(2**bits) if bits and signed else 0 if zero else 1
    if bits:
        schema["maximum"] = 2**bits - 1
    return schema


def _strings(place: ProbedPlace, on_text: EngineAnswer, words: Iterable[str]) -> Inquiry[Schema]:
    if on_text.problem.startswith("invalid type: string"):
        return {}
    if choices := on_text.suggestions:
        forms = {}  # the engine has listed all that it takes
    else:
        verdicts = yield from place.takes_each(form.sample for form in TEXT_FORMS)
        forms = dict(zip(TEXT_FORMS, verdicts, strict=True))
    if on_text.loads:
        refused = [form for form, taken in forms.items() if not taken]
        return {"type": ["string"], "pattern": none_of(refused)} if refused else {"type": ["string"]}
    choices = sorted(set(choices or words))
    choices = [word for word, taken in zip(choices, (yield from place.takes_each(choices)), strict=True) if taken]
    taken_forms = [form for form, taken in forms.items() if taken]
    choices = [word for word in choices if not any(re.fullmatch(form.pattern, word) for form in taken_forms)]
    if not choices and not taken_forms:
        return {}
    word = next(filter(_PLAIN_WORD.fullmatch, choices), None)
    any_case = bool(word) and (yield from place.takes(str(word).title().swapcase()))
    return {"type": ["string"], "pattern": any_of(choices, taken_forms, any_case=any_case)}


Example = dict[str, Any]

_FILLERS: list[Any] = [{}, [], TEXT, True, 7, None, [TEXT], *(form.sample for form in TEXT_FORMS)]
_WORD = re.compile(r"[A-Za-z_][\w-]*")
_MAX_ADDED_KEYS = 100
_MAX_REAL_VALUES = 12


class _Attempt(NamedTuple):
    example: Example
    verdict: EngineAnswer


class ExampleFinder:
    """Goes by what the engine says is missing, and then by what real manifests hold."""

    def __init__(self, real_manifests: Sequence[Any], known_keys: Sequence[str]) -> None:
        self._real = real_manifests
        self._known_keys = frozenset(known_keys)

    def find(self, place: ProbedPlace, refused: Sequence[Example], fixed: Mapping[str, Any]) -> Inquiry[Example | None]:
        """`refused` are the guesses so far. The result has the `fixed` values."""
        guess = _Attempt(example := next(iter(refused), dict(fixed)), (yield from place.ask(example)))
        if completed := (yield from self._completed(place, guess)):
            return completed
        real = [value for value in self._real_values(place.path, fixed) if isinstance(value, dict) and value]
        if taken := (yield from place.first_taken(real)):
            return taken
        # Where our guess has a key of the wrong type, starting from nothing does not.
        for start in [dict(fixed), *real[:1]]:
            if start != guess.example:
                attempt = _Attempt(start, (yield from place.ask(start)))
                if completed := (yield from self._completed(place, attempt)):
                    return completed
        return None

    def _completed(self, place: ProbedPlace, attempt: _Attempt) -> Inquiry[Example | None]:
        for _ in range(_MAX_ADDED_KEYS):
            if attempt.verdict.loads:
                return attempt.example
            further = yield from self._with_missing_key(place, attempt)
            if not further:
                return (yield from self._with_words_of_error(place, attempt))
            attempt = further
        return None

    def _with_missing_key(self, place: ProbedPlace, attempt: _Attempt) -> Inquiry[_Attempt | None]:
        """One step on: the example loads, or something else is missing."""
        for route in _gaps(place, attempt):
            values = [*_FILLERS, *self._real_values((*place.path, *route), {})]
            for value in values:
                example = patched(attempt.example, Patch(route, value))
                verdict = yield from place.ask(example)
                if verdict.loads or (verdict.missing_keys and verdict != attempt.verdict):
                    return _Attempt(example, verdict)
                values += [word for word in verdict.suggestions[:1] if word not in values]
        return None

    def _with_words_of_error(self, place: ProbedPlace, attempt: _Attempt) -> Inquiry[Example | None]:
        """An error in a form that we cannot read may still name the key. Engines ignore the other words."""
        if not attempt.verdict.misses_something:
            return None
        words = [word for word in _WORD.findall(attempt.verdict.problem) if word not in self._known_keys]
        return (yield from place.first_taken([dict.fromkeys(words, TEXT) | attempt.example]))

    def _real_values(self, path: JsonPath, fixed: Mapping[str, Any]) -> list[Any]:
        """One of each shape."""
        by_shape: dict[Any, Any] = {}
        for manifest in self._real:
            for value in _values_at(manifest, path):
                if not isinstance(value, dict):
                    by_shape.setdefault(type(value), value)
                elif fixed.items() <= value.items():
                    by_shape.setdefault(frozenset(value), value)
        return list(by_shape.values())[:_MAX_REAL_VALUES]


def _gaps(place: ProbedPlace, attempt: _Attempt) -> list[JsonPath]:
    """Where in the example the missing key may belong, the likeliest first. Engines often blame an outer object."""
    holders = [(route, part) for route, part in parts_of(attempt.example) if isinstance(part, dict)]
    holders.sort(key=lambda holder: format_path((*place.path, *holder[0])) != attempt.verdict.at)
    return [(*route, key) for key in attempt.verdict.missing_keys for route, part in holders if key not in part]


def _values_at(value: Any, path: JsonPath) -> Iterator[Any]:
    if not path:
        yield value
    elif isinstance(value, list) and isinstance(path[0], int):
        for item in value:
            yield from _values_at(item, path[1:])
    elif isinstance(value, dict):
        for key, inner in value.items():
            if path[0] in (key, ANY_KEY):
                yield from _values_at(inner, path[1:])
