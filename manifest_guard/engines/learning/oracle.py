"""Get many answers from few runs of an engine, and make sure first that its answers mean something.

v2 takes a whole run to load one manifest. So questions about single entries share a manifest, as entries with
numbered ids. If that loads, they all do. If not, the question that the error blames is taken out, or else the group is
halved, and the rest is asked again.
"""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.guesses import ENTRIES, KEYS, build_empty_manifest
from manifest_guard.engines.learning.mutations import keep_only_entries
from manifest_guard.engines.learning.questions import (
    ANY_KEY,
    LOADS,
    WHOLE_MANIFEST,
    EngineAnswer,
    Question,
    T,
    halve,
    run_inquiry,
)
from manifest_guard.engines.learning.real_dbt import DbtDescription, RealDbt, start_dbt
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.words import shorten

_Group = dict[int, Question]
"""Questions that go into one manifest, by their numbers."""

# A job is what one thread asks of one dbt. A large round is cut into jobs of about this many questions.
_QUESTIONS_PER_JOB = 48
# v2 names the first value that it refuses: "YAML error: nodes: nodes.ID.config.key: PROBLEM".
# Where a value is read in two steps, a second path follows, from some point inside the entry.
_PATH = r"[\w.+\[\]-]+"
_V2_ERROR = re.compile(rf"YAML error: (?:nodes: (?=nodes\.))?(?:(?P<path>{_PATH}): )?(?:{_PATH}: )?(?P<problem>.*)")
# The number of a question, at the end of its entry's id in such a path.
_QUESTION_NUMBER = re.compile(rf"(?<=\.{ANY_KEY})\d+")
# v1 says this if it has no DuckDB adapter. It then never comes to load the state.
_NO_ADAPTER = "Could not find adapter type"
_REASON_SHOWN = 300


class Oracle:
    """A pool of running copies of one dbt, which answer questions in parallel."""

    def __init__(self, dbts: Sequence[RealDbt], threads: Executor, on_answers: Callable[[int], None]) -> None:
        """`on_answers` is called after each job, with how many questions it answered."""
        self._idle_dbts: SimpleQueue[RealDbt] = SimpleQueue()
        for dbt in dbts:
            self._idle_dbts.put(dbt)
        self._dbt_count = len(dbts)
        self._shares_runs = dbts[0].is_slow
        self._threads = threads
        self._on_answers = on_answers

    def answer(self, questions: Sequence[Question]) -> list[EngineAnswer]:
        """Return the engine's answer to each question, in order."""
        sharing: list[tuple[int, Question]] = []
        alone: list[_Group] = []
        for number, question in enumerate(questions):
            if self._shares_runs and question.is_about_an_entry:
                sharing.append((number, question))
            else:
                alone.append({number: question})
        # A job is a list of groups: either one group of many questions, or many groups of one.
        jobs = [[dict(hand)] for hand in self._deal(sharing)] + self._deal(alone)

        answers: dict[int, EngineAnswer] = {}
        for answered in self._threads.map(self._run_job, jobs):
            answers |= answered
            self._on_answers(len(answered))
        return [answers[number] for number in range(len(questions))]

    def _deal(self, items: list[T]) -> list[list[T]]:
        """Deal the items like cards, into one hand for each job. Every dbt gets a job if there are enough items."""
        hand_count = min(len(items), max(self._dbt_count, len(items) // _QUESTIONS_PER_JOB))
        return [items[start::hand_count] for start in range(hand_count)]

    def _run_job(self, groups: list[_Group]) -> dict[int, EngineAnswer]:
        """Ask an idle dbt until each question of the groups has its answer. Return the answers by number."""
        dbt = self._idle_dbts.get()
        answers: dict[int, EngineAnswer] = {}
        try:
            while groups:
                reasons = dbt.find_refusals([_merge_manifests(group) for group in groups])
                unsettled = []
                for group, reason in zip(groups, reasons, strict=True):
                    unsettled += _settle_group(group, reason, answers)
                groups = unsettled
        finally:
            self._idle_dbts.put(dbt)
        return answers


def _merge_manifests(group: _Group) -> Any:
    """Return one manifest that has the entry of each question, under an id that ends in the question's number."""
    first = next(iter(group.values()))
    if len(group) == 1:
        return first.manifest
    sections: dict[Any, dict[str, Any]] = {}
    for number, question in group.items():
        section = question.path[0]
        sections.setdefault(section, {})[f"{ANY_KEY}{number}"] = question.manifest[section][ANY_KEY]
    return first.manifest | sections


def _settle_group(group: _Group, reason: str | None, answers: dict[int, EngineAnswer]) -> list[_Group]:
    """Add to `answers` what one run proves, and return the groups that must be asked again.

    Only a run that loads whole proves a load.
    """
    answer, blamed = _read_answer(reason)
    if answer.loads or len(group) == 1:
        answers |= dict.fromkeys(group, answer)
        return []
    if blamed is not None and blamed in group:
        answers[blamed] = answer
        return [{number: question for number, question in group.items() if number != blamed}]
    return halve(group)


def _read_answer(reason: str | None) -> tuple[EngineAnswer, int | None]:
    """Return the answer in an engine's reason for refusing, and the number of the question that it blames, if any."""
    if reason is None:
        return LOADS, None
    error = _V2_ERROR.search(reason)
    if not error:
        return EngineAnswer(loads=False, problem=reason), None
    path = error["path"] or ""
    answer = EngineAnswer(loads=False, blamed_path=_QUESTION_NUMBER.sub("", path), problem=error["problem"])
    if number := _QUESTION_NUMBER.search(path):
        return answer, int(number[0])
    return answer, None


# What must hold of a dbt before its answers mean anything.


def require_reliable_answers(real_dbt: RealDbt, description: DbtDescription, dbt: Path) -> dict[str, Any]:
    """Return a manifest with no entries that the engine loads. Raise GuardError if a load and a refusal look alike."""
    guess = build_empty_manifest(description.schema_url, description.dbt_version)
    written_but_emptied = keep_only_entries(description.manifest or {}, kept=set())
    finder = ExampleFinder([guess | written_but_emptied], KEYS)
    empty = run_inquiry(finder.find(WHOLE_MANIFEST, [guess], fixed={}), partial(_answer_one_by_one, real_dbt))
    if not empty:
        [refusal] = real_dbt.find_refusals([guess])
        problem = f"it refuses an empty manifest ({shorten(str(refusal), _REASON_SHOWN)})"
    elif _loads(real_dbt, empty | {"nodes": {"n": 7}}):
        problem = "it does not mind a manifest whose only node is a number"
    else:
        return empty
    raise GuardError(f"cannot tell a load from a refusal with {dbt}: {problem}")


def require_no_wrapper(worker: RealDbt, empty_manifest: dict[str, Any], dbt: Path) -> None:
    """Raise GuardError if the command `dbt` refuses a manifest that the Python behind it loads.

    v1 is asked through its Python, which would pass over whatever a script around it refuses.
    """
    manifest = dict(empty_manifest)
    for kind, entry in ENTRIES.items():
        section = SECTION_OF_KIND.get(kind, "nodes")
        with_entry = manifest | {section: manifest[section] | {kind: entry}}
        if _loads(worker, with_entry):
            manifest = with_entry
    with start_dbt(dbt, v1_as_command=True) as command:
        [refusal] = command.find_refusals([manifest])
    if refusal is not None and _NO_ADAPTER not in refusal:
        raise GuardError(
            f"{dbt} refuses a manifest that the Python behind it loads ({shorten(refusal, _REASON_SHOWN)}). "
            "A script around dbt v1 cannot be learned: name the dbt inside its virtual environment."
        )


def _answer_one_by_one(real_dbt: RealDbt, questions: Sequence[Question]) -> list[EngineAnswer]:
    """Return the answers to a few questions, with one run for each."""
    reasons = real_dbt.find_refusals([question.manifest for question in questions])
    return [answer for answer, _ in map(_read_answer, reasons)]


def _loads(real_dbt: RealDbt, manifest: Any) -> bool:
    return real_dbt.find_refusals([manifest]) == [None]
