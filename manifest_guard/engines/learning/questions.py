"""Inquiries: generators that yield questions, are sent the verdicts, and return what they found.

Many run side by side in rounds, so that one run of a slow engine answers for all of them,
and the result never depends on which run finished first.
"""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from manifest_guard.findings import JsonPath

ANY_KEY = "zz_any"
"""Stands for the id of an entry, or for a key that no engine knows."""

T = TypeVar("T")
_SAYS_MISSING = re.compile(r"\b(missing|requir|lack|need|must have|has no (?!attribute))", re.IGNORECASE)


class Question(NamedTuple):
    path: JsonPath
    manifest: Any

    @property
    def is_about_an_entry(self) -> bool:
        return self.path[1:2] == (ANY_KEY,) and self.path[0] != "metadata"


class EngineAnswer(NamedTuple):
    loads: bool
    at: str = ""
    """The dotted path that the engine blames, if it says."""
    problem: str = ""

    @property
    def suggestions(self) -> list[str]:
        """The words in "unknown variant `x`, expected one of `a`, `b`"."""
        return re.findall(r"`([^`]+)`", self.problem.partition("`, expected ")[2])

    @property
    def misses_something(self) -> bool:
        return bool(_SAYS_MISSING.search(self.problem))

    @property
    def missing_keys(self) -> list[str]:
        """The names in "missing field `x`", or in other words to that effect."""
        quoted = re.findall(r"""[`'"]([\w+-]+)[`'"]""", self.problem)
        return list(dict.fromkeys(quoted)) if self.misses_something else []


LOADS = EngineAnswer(True)
Inquiry = Generator[list[Question], list[EngineAnswer], T]


class ProbedPlace(NamedTuple):
    """A spot in a manifest that loads, where any value can be tried."""

    path: JsonPath
    manifest_with: Callable[[Any], Any]
    examples: Sequence[Any] = ()
    """Values that this very spot probably takes."""
    within: frozenset[str] = frozenset()
    """The engine's types that enclose it."""

    @property
    def key(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str) and step != ANY_KEY), "")

    def inside(self, container: Any, step: Any) -> "ProbedPlace":
        """The spot at `step` of `container`, a list or an object that loads here."""
        if isinstance(container, list):
            return ProbedPlace(
                (*self.path, step),
                lambda value: self.manifest_with([*container[:step], value, *container[step + 1 :]]),
                container[step : step + 1],
                self.within,
            )
        examples = [container[step]] if step in container else []
        return ProbedPlace(
            (*self.path, step), lambda value: self.manifest_with(container | {step: value}), examples, self.within
        )

    def ask(self, value: Any) -> Inquiry[EngineAnswer]:
        return (yield [Question(self.path, self.manifest_with(value))])[0]

    def takes(self, value: Any) -> Inquiry[bool]:
        return (yield from self.ask(value)).loads

    def takes_each(self, values: Iterable[Any]) -> Inquiry[list[bool]]:
        verdicts = yield [Question(self.path, self.manifest_with(value)) for value in values]
        return [verdict.loads for verdict in verdicts]

    def first_taken(self, values: Iterable[T]) -> Inquiry[T | None]:
        for value in values:
            if (yield from self.takes(value)):
                return value
        return None


def together(inquiries: Iterable[Inquiry[Any]]) -> Inquiry[list[Any]]:
    """Run inquiries in the same rounds, and return their results in order."""
    running = dict(enumerate(inquiries))
    results: list[Any] = [None] * len(running)
    replies: dict[int, Any] = dict.fromkeys(running)
    while True:
        asked = {}
        for number, reply in replies.items():
            try:
                asked[number] = running[number].send(reply)
            except StopIteration as finished:
                results[number] = finished.value
        if not asked:
            return results
        verdicts = iter((yield [question for questions in asked.values() for question in questions]))
        replies = {number: [next(verdicts) for _ in questions] for number, questions in asked.items()}


def conduct(inquiry: Inquiry[T], answer: Callable[[list[Question]], list[EngineAnswer]]) -> T:
    try:
        questions = next(inquiry)
        while True:
            questions = inquiry.send(answer(questions))
    except StopIteration as finished:
        result: T = finished.value
        return result
