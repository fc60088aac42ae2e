"""Find an object that a place takes. Nothing can be learned of the keys of an object until one loads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.learning.mutations import Patch, apply_patches, walk_parts
from manifest_guard.engines.learning.questions import ANY_KEY, ANY_TEXT, EngineAnswer, Inquiry, ProbedPlace
from manifest_guard.engines.schemas import TEXT_FORMS
from manifest_guard.findings import JsonPath
from manifest_guard.words import format_path

Example = dict[str, Any]

# The values that are tried for a key which the engine says is missing.
_FILLERS: list[Any] = [{}, [], ANY_TEXT, True, 7, None, [ANY_TEXT], *(form.sample for form in TEXT_FORMS)]
_WORD = re.compile(r"[A-Za-z_][\w-]*")
_MAX_ADDED_KEYS = 100
_MAX_REAL_VALUES = 12


class _Attempt(NamedTuple):
    """An object that was tried, with the engine's answer."""

    example: Example
    answer: EngineAnswer


class ExampleFinder:
    """A search for objects that load. It goes by what the engine says is missing, and then by real manifests."""

    def __init__(self, real_manifests: Sequence[Any], known_keys: Sequence[str]) -> None:
        self._real_manifests = real_manifests
        self._known_keys = frozenset(known_keys)

    def find(self, place: ProbedPlace, refused: Sequence[Example], fixed: Mapping[str, Any]) -> Inquiry[Example | None]:
        """Return an object that the place takes and that has the `fixed` values, or None if none is found.

        `refused` are the guesses so far. The search starts from the first of them.
        """
        guess = refused[0] if refused else dict(fixed)
        if example := (yield from self._complete(place, guess)):
            return example

        real_objects = [
            value for value in self._find_real_values(place.path, fixed) if isinstance(value, dict) and value
        ]
        if example := (yield from place.find_first_taken(real_objects)):
            return example

        # Our guess may have a key of the wrong type, which adding keys cannot mend. So start again without it.
        for start in [dict(fixed), *real_objects[:1]]:
            if start == guess:
                continue
            if example := (yield from self._complete(place, start)):
                return example
        return None

    def _complete(self, place: ProbedPlace, start: Example) -> Inquiry[Example | None]:
        """Add to an object the keys that the engine misses, one by one. Return it once it loads, or else None."""
        attempt = _Attempt(start, (yield from place.ask(start)))
        for _ in range(_MAX_ADDED_KEYS):
            if attempt.answer.loads:
                return attempt.example
            further = yield from self._add_missing_key(place, attempt)
            if not further:
                return (yield from self._add_words_of_error(place, attempt))
            attempt = further
        return None

    def _add_missing_key(self, place: ProbedPlace, attempt: _Attempt) -> Inquiry[_Attempt | None]:
        """Return an attempt with one more key, which either loads or misses something else. Return None if stuck."""
        for route in _list_gaps(place, attempt):
            values = [*_FILLERS, *self._find_real_values((*place.path, *route), fixed={})]
            for value in values:
                example = apply_patches(attempt.example, Patch(route, value))
                answer = yield from place.ask(example)
                misses_another_key = answer.missing_keys and answer != attempt.answer
                if answer.loads or misses_another_key:
                    return _Attempt(example, answer)
                suggestions = answer.suggestions
                if suggestions and suggestions[0] not in values:
                    values.append(suggestions[0])  # This very loop will come to it.
        return None

    def _add_words_of_error(self, place: ProbedPlace, attempt: _Attempt) -> Inquiry[Example | None]:
        """Add each unknown word of the engine's error as a key, and return the object if it then loads.

        An error in a form that we cannot read may still name the key, and engines ignore the other words.
        """
        if not attempt.answer.misses_something:
            return None
        words = [word for word in _WORD.findall(attempt.answer.problem) if word not in self._known_keys]
        return (yield from place.find_first_taken([dict.fromkeys(words, ANY_TEXT) | attempt.example]))

    def _find_real_values(self, path: JsonPath, fixed: Mapping[str, Any]) -> list[Any]:
        """Return values that real manifests have at a path: one of each type, and one object for each set of keys.

        An object counts only if it has the `fixed` values.
        """
        by_shape: dict[Any, Any] = {}
        for manifest in self._real_manifests:
            for value in _find_values_at(manifest, path):
                if not isinstance(value, dict):
                    by_shape.setdefault(type(value), value)
                elif fixed.items() <= value.items():
                    by_shape.setdefault(frozenset(value), value)
        return list(by_shape.values())[:_MAX_REAL_VALUES]


def _list_gaps(place: ProbedPlace, attempt: _Attempt) -> list[JsonPath]:
    """Return the routes in the example where a missing key may belong, the likeliest first.

    The object that the engine blames comes first. The others are tried too, since engines often blame an outer one.
    """
    objects = {route: part for route, part in walk_parts(attempt.example) if isinstance(part, dict)}
    routes = sorted(objects, key=lambda route: format_path((*place.path, *route)) != attempt.answer.blamed_path)
    gaps: list[JsonPath] = []
    for key in attempt.answer.missing_keys:
        gaps += [(*route, key) for route in routes if key not in objects[route]]
    return gaps


def _find_values_at(value: Any, path: JsonPath) -> Iterator[Any]:
    """Yield what stands at a path inside a value. `ANY_KEY` matches every key, and any position matches every item."""
    if not path:
        yield value
    elif isinstance(value, list) and isinstance(path[0], int):
        for item in value:
            yield from _find_values_at(item, path[1:])
    elif isinstance(value, dict):
        for key, inner in value.items():
            if path[0] in (key, ANY_KEY):
                yield from _find_values_at(inner, path[1:])
