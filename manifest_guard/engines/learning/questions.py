"""The terms in which the learner asks an engine what it loads.

The learner is made of inquiries. An inquiry is a generator that yields a list of questions, is sent their answers, and
in the end returns what it found. So `yield from place.takes(7)` reads as a plain call, but pauses for the answer.

`run_together` runs many inquiries side by side in rounds. One run of a slow engine thus answers for all of them, and
the result never depends on which run finished first.
"""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from manifest_guard.findings import JsonPath

ANY_KEY = "zz_any"
"""It stands for the id of an entry, or for a key that no engine knows."""
ANY_TEXT = "text"
"""It stands for a string that means nothing special to any engine."""

T = TypeVar("T")
# The words in which an engine may say that a key is absent. Python's "has no attribute" is about a wrong type.
_SAYS_MISSING = re.compile(r"\b(missing|requir|lack|need|must have|has no (?!attribute))", re.IGNORECASE)
_QUOTED_NAME = re.compile(r"""[`'"]([\w+-]+)[`'"]""")


class Question(NamedTuple):
    """A manifest of which we want to know whether the engine loads it."""

    path: JsonPath
    """Where the value that is being tried stands in it."""
    manifest: Any

    @property
    def is_about_an_entry(self) -> bool:
        """Return True if the value is in the one entry `ANY_KEY` of a section. Such questions can share a manifest."""
        return len(self.path) > 1 and self.path[1] == ANY_KEY and self.path[0] != "metadata"


class EngineAnswer(NamedTuple):
    """An engine's answer to one question."""

    loads: bool
    blamed_path: str = ""
    """The dotted path that the engine blames, if it says."""
    problem: str = ""
    """Its reason for refusing, in its own words."""

    @property
    def suggestions(self) -> list[str]:
        """Return `a` and `b` from a problem such as "unknown variant `x`, expected one of `a`, `b`"."""
        _, _, expected = self.problem.partition("`, expected ")
        return re.findall(r"`([^`]+)`", expected)

    @property
    def misses_something(self) -> bool:
        """Return True if the problem seems to be that a key is absent."""
        return bool(_SAYS_MISSING.search(self.problem))

    @property
    def missing_keys(self) -> list[str]:
        """Return the quoted names in a problem such as "missing field `x`"."""
        if not self.misses_something:
            return []
        return list(dict.fromkeys(_QUOTED_NAME.findall(self.problem)))


LOADS = EngineAnswer(loads=True)
Inquiry = Generator[list[Question], list[EngineAnswer], T]
Answerer = Callable[[Sequence[Question]], list[EngineAnswer]]
"""A function that puts questions to an engine, and returns the answers in the same order."""


class ProbedPlace(NamedTuple):
    """A place where any value can be tried, in a manifest that otherwise loads."""

    path: JsonPath
    manifest_with: Callable[[Any], Any]
    """A function that returns the whole manifest, with the given value at this place."""
    examples: Sequence[Any] = ()
    """Values that this very place probably takes."""
    enclosing_types: frozenset[str] = frozenset()
    """The engine's names for the types around it. A type that is met again holds itself, and is not entered twice."""

    @property
    def key(self) -> str:
        """Return the nearest real key on the way to this place, or an empty string if there is none."""
        for step in reversed(self.path):
            if isinstance(step, str) and step != ANY_KEY:
                return step
        return ""

    def enter(self, container: Any, step: Any) -> "ProbedPlace":
        """Return the place at a position or key of `container`, which is a list or an object that loads here."""

        def manifest_with(value: Any) -> Any:
            if isinstance(container, list):
                return self.manifest_with([*container[:step], value, *container[step + 1 :]])
            return self.manifest_with(container | {step: value})

        examples = []
        if isinstance(container, list):
            examples = container[step : step + 1]
        elif step in container:
            examples = [container[step]]
        return ProbedPlace((*self.path, step), manifest_with, examples, self.enclosing_types)

    def ask(self, value: Any) -> Inquiry[EngineAnswer]:
        """Return the engine's answer to the manifest with this value here."""
        [answer] = yield [Question(self.path, self.manifest_with(value))]
        return answer

    def takes(self, value: Any) -> Inquiry[bool]:
        """Return True if the engine loads this value here."""
        answer = yield from self.ask(value)
        return answer.loads

    def takes_each(self, values: Iterable[Any]) -> Inquiry[list[bool]]:
        """Return for each value whether the engine loads it here. All are asked in one round."""
        answers = yield [Question(self.path, self.manifest_with(value)) for value in values]
        return [answer.loads for answer in answers]

    def find_first_taken(self, values: Iterable[T]) -> Inquiry[T | None]:
        """Return the first value that the engine loads here, or None. Each takes a round."""
        for value in values:
            if (yield from self.takes(value)):
                return value
        return None


WHOLE_MANIFEST = ProbedPlace((), lambda manifest: manifest)
"""The outermost place, where the value that is tried is the manifest itself."""


def run_together(inquiries: Iterable[Inquiry[Any]]) -> Inquiry[list[Any]]:
    """Run inquiries in the same rounds, and return their results in order."""
    running = list(inquiries)
    results: list[Any] = [None] * len(running)
    # This has what to send to each inquiry that is unfinished, by its position. Sending None starts a generator.
    replies: dict[int, Any] = dict.fromkeys(range(len(running)))
    while True:
        asked = {}
        for position, reply in replies.items():
            try:
                asked[position] = running[position].send(reply)
            except StopIteration as finished:
                results[position] = finished.value
        if not asked:
            return results
        answers = yield list(chain.from_iterable(asked.values()))
        unclaimed = iter(answers)
        replies = {position: list(islice(unclaimed, len(questions))) for position, questions in asked.items()}


def run_inquiry(inquiry: Inquiry[T], answer: Answerer) -> T:
    """Run an inquiry to its end, answering each round of questions with `answer`, and return its result."""
    try:
        questions = next(inquiry)
        while True:
            questions = inquiry.send(answer(questions))
    except StopIteration as finished:
        result: T = finished.value
        return result


def halve(items: dict[Any, T]) -> list[dict[Any, T]]:
    """Return the two halves of a mapping. An engine that refuses the whole and blames no item is asked about each."""
    pairs = list(items.items())
    middle = len(pairs) // 2
    return [dict(pairs[:middle]), dict(pairs[middle:])]
