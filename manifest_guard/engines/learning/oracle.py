"""Getting many verdicts from few runs of an engine."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from manifest_guard.engines.learning.candidates import ENTRIES, KEYS, empty_manifest
from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.mutations import only_entries
from manifest_guard.engines.learning.questions import ANY_KEY, LOADS, EngineAnswer, ProbedPlace, Question, T, conduct
from manifest_guard.engines.learning.real_dbt import Description, RealDbt, start_dbt
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.words import shorten

Group = dict[int, Question]
"""Numbered questions that go into one manifest."""

_PER_JOB = 48
# v2 names the first value that it refuses: "YAML error: nodes: nodes.ID.config.key: PROBLEM".
# Where a value is read in two steps, a second path follows, from some point inside the entry.
_PATH = r"[\w.+\[\]-]+"
_V2_ERROR = re.compile(rf"YAML error: (?:nodes: (?=nodes\.))?(?:({_PATH}): )?(?:{_PATH}: )?(.*)")
_ENTRY_NUMBER = re.compile(rf"(?<=\.{ANY_KEY})\d+")


class Oracle:
    def __init__(self, engines: Sequence[RealDbt], threads: Executor, on_answers: Callable[[int], None]) -> None:
        self._idle: SimpleQueue[RealDbt] = SimpleQueue()
        for engine in engines:
            self._idle.put(engine)
        self._count = len(engines)
        self._shares_runs = engines[0].is_slow
        self._threads = threads
        self._on_answers = on_answers

    def answer(self, questions: Sequence[Question]) -> list[EngineAnswer]:
        numbered = list(enumerate(questions))
        shared = [item for item in numbered if self._shares_runs and item[1].is_about_an_entry]
        alone = [dict([item]) for item in numbered if not (self._shares_runs and item[1].is_about_an_entry)]
        jobs = [[dict(part)] for part in self._dealt(shared)] + self._dealt(alone)
        verdicts: dict[int, EngineAnswer] = {}
        for answered in self._threads.map(self._work, jobs):
            verdicts |= answered
            self._on_answers(len(answered))
        return [verdicts[number] for number in range(len(questions))]

    def _dealt(self, items: list[T]) -> list[list[T]]:
        hands = min(len(items), max(self._count, len(items) // _PER_JOB))
        return [items[start::hands] for start in range(hands)]

    def _work(self, groups: list[Group]) -> dict[int, EngineAnswer]:
        engine = self._idle.get()
        verdicts: dict[int, EngineAnswer] = {}
        try:
            while groups:
                reasons = engine.refusals([_merged(group) for group in groups])
                groups = [rest for pair in zip(groups, reasons, strict=True) for rest in _settle(*pair, verdicts)]
        finally:
            self._idle.put(engine)
        return verdicts


def _settle(group: Group, reason: str | None, verdicts: dict[int, EngineAnswer]) -> list[Group]:
    """Record what one run proves, and return what must be asked again. Only a run that loads whole proves a load."""
    verdict, blamed = (LOADS, -1) if reason is None else _read_error(reason)
    if verdict.loads or len(group) == 1:
        verdicts |= dict.fromkeys(group, verdict)
        return []
    if blamed in group:
        verdicts[blamed] = verdict
        return [{number: question for number, question in group.items() if number != blamed}]
    items = list(group.items())
    return [dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])]


def verdicts_of(engine: RealDbt, questions: Sequence[Question]) -> list[EngineAnswer]:
    """For a few questions: one run each."""
    reasons = engine.refusals([question.manifest for question in questions])
    return [LOADS if reason is None else _read_error(reason)[0] for reason in reasons]


def _read_error(reason: str) -> tuple[EngineAnswer, int]:
    """The verdict, and the number of the question blamed, or -1."""
    if not (error := _V2_ERROR.search(reason)):
        return EngineAnswer(False, problem=reason), -1
    at = error[1] or ""
    number = _ENTRY_NUMBER.search(at)
    return EngineAnswer(False, _ENTRY_NUMBER.sub("", at), error[2]), int(number[0]) if number else -1


def _merged(group: Group) -> Any:
    first = next(iter(group.values()))
    if len(group) == 1:
        return first.manifest
    sections: dict[Any, dict[str, Any]] = {}
    for number, (path, manifest) in group.items():
        sections.setdefault(path[0], {})[f"{ANY_KEY}{number}"] = manifest[path[0]][ANY_KEY]
    return first.manifest | sections


# What must hold of a dbt before its answers mean anything.


_NO_ADAPTER = "Could not find adapter type"


def require_reliable_answers(real: RealDbt, description: Description, dbt: Path) -> dict[str, Any]:
    """Returns a manifest with no entries that the engine loads."""
    guess = empty_manifest(description.schema_url, description.dbt_version)
    finder = ExampleFinder([guess | only_entries(description.manifest or {}, set())], KEYS)
    empty = conduct(finder.find(ProbedPlace((), lambda value: value), [guess], {}), partial(verdicts_of, real))
    if not empty:
        problem = f"it refuses an empty manifest ({shorten(str(real.refusals([guess])[0]), 300)})"
    elif real.refusals([empty | {"nodes": {"n": 7}}]) == [None]:
        problem = "it does not mind a manifest whose only node is a number"
    else:
        return empty
    raise GuardError(f"cannot tell a load from a refusal with {dbt}: {problem}")


def prove_that_it_is_not_wrapped(worker: RealDbt, empty: dict[str, Any], dbt: Path) -> None:
    """v1 is asked through its Python, which would pass over whatever a script around it refuses."""
    manifest = dict(empty)
    for kind, entry in ENTRIES.items():
        section = SECTION_OF_KIND.get(kind, "nodes")
        with_entry = manifest | {section: manifest[section] | {kind: entry}}
        if worker.refusals([with_entry]) == [None]:
            manifest = with_entry
    with start_dbt(dbt, v1_as_command=True) as command:
        [refusal] = command.refusals([manifest])
    if refusal is not None and _NO_ADAPTER not in refusal:
        raise GuardError(
            f"{dbt} refuses a manifest that the Python behind it loads ({shorten(refusal, 300)}). "
            "A script around dbt v1 cannot be learned: name the dbt inside its virtual environment."
        )
