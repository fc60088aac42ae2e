"""The last step of learning: test that the schema gives the engine's verdict on manifests it was not made from."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.learning.mutations import (
    FILE_KIND,
    REMOVE,
    MutationCase,
    Mutator,
    classify_entry,
    keep_only_entries,
    walk_entries,
)
from manifest_guard.engines.learning.questions import ANY_KEY, Answerer, EngineAnswer, Question
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import mapping
from manifest_guard.words import as_json, format_path

SPECIMENS = Path(__file__).parents[1] / "specimens"
"""The folder of real manifests, which `scripts/remake_specimens.py` fills."""
_LEAST_AGREEMENT = 0.99
# One kind of entry is a small share of the whole, so it could be quite wrong and hardly show.
_LEAST_AGREEMENT_OF_A_KIND = 0.95
_RANDOM_MUTATIONS = 1000


class Trial(NamedTuple):
    """The outcome of giving one manifest to both the engine and the learned schema."""

    kind: str
    """The kind of entry that was tried, or `FILE_KIND`."""
    what: str
    """The manifest or entry, and what was done to it, in words."""
    verdict: EngineAnswer
    """The engine's answer."""
    agrees: bool
    """Whether the schema gave the same verdict."""


class Agreement(NamedTuple):
    """All the trials of a learned schema."""

    real: list[Trial]
    """The trials of real manifests, whole and entry by entry."""
    mutated: list[Trial]
    """The trials of real manifests with one fault put in."""

    @property
    def misses(self) -> list[Trial]:
        """Return the trials in which the schema was wrong."""
        return [trial for trial in (*self.real, *self.mutated) if not trial.agrees]

    @property
    def is_enough(self) -> bool:
        """Return True if the schema is right on all that is real, and on enough mutations, overall and of each kind."""
        if not all(trial.agrees for trial in self.real):
            return False
        tried = Counter(trial.kind for trial in self.mutated)
        agreed = Counter(trial.kind for trial in self.mutated if trial.agrees)
        if agreed.total() < _LEAST_AGREEMENT * tried.total():
            return False
        # Each kind is forgiven one miss, since some have few trials.
        return all(agreed[kind] + 1 >= _LEAST_AGREEMENT_OF_A_KIND * tried[kind] for kind in tried)


class _PlannedTrial(NamedTuple):
    """A trial that the engine has yet to answer. `kind` and `what` are as in `Trial`."""

    kind: str
    what: str
    question: Question


def read_specimens() -> dict[str, Any]:
    """Return the manifests that real engines wrote of a project with every kind of resource, by writer."""
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(SPECIMENS.glob("*.json"), reverse=True)}


class Verifier:
    """A comparison of a learned schema with the real engine that it was learned from."""

    def __init__(self, engine: Engine, empty_manifest: dict[str, Any], answer: Answerer) -> None:
        """`engine` has the learned schema. `answer` asks the real engine, which loads `empty_manifest`."""
        self._engine = engine
        self._empty_manifest = empty_manifest
        self._answer = answer

    def measure_agreement(self, real_manifests: Mapping[str, Any]) -> Agreement:
        """Try the real manifests, which are given by writer, and then mutations of them."""
        real_trials = []
        bases = {}
        for writer, manifest in real_manifests.items():
            trials, bases[writer] = self._try_real_manifest(writer, manifest)
            real_trials += trials
        return Agreement(real_trials, self._try_mutations(bases))

    def _try_real_manifest(self, writer: str, manifest: Any) -> tuple[list[Trial], dict[str, Any]]:
        """Try a manifest whole, and each entry alone. Return the trials, and the manifest cut down to what loads.

        Mutations start from the second, since a fault in what is refused already would prove nothing.
        """
        entries = dict(walk_entries(manifest))
        planned = [_PlannedTrial(FILE_KIND, f"the manifest that {writer} wrote", Question((), manifest))]
        for path, entry in entries.items():
            what = f"{path[1]} as {writer} wrote it"
            planned.append(_PlannedTrial(classify_entry(path, entry), what, self._build_entry_question(path, entry)))
        trials = self._run_trials(planned)

        whole_trial, *entry_trials = trials
        loaded = {path for path, trial in zip(entries, entry_trials, strict=True) if trial.verdict.loads}
        sections = {name: section for name, section in keep_only_entries(manifest, loaded).items() if section}
        base = self._empty_manifest | sections
        if not whole_trial.verdict.loads:  # The metadata may be what the engine refuses.
            base["metadata"] = self._empty_manifest["metadata"]
        return trials, base

    def _try_mutations(self, bases: Mapping[str, Any]) -> list[Trial]:
        """Try random single faults in the manifests, and the removal of each key."""
        mutator = Mutator(bases)
        # The version is in the seed, so each engine gets other cases, and gets the same ones on each run.
        cases = [mutator.draw_case(f"{self._engine.version}/{number}", faults=1) for number in range(_RANDOM_MUTATIONS)]
        cases += mutator.list_removals()
        return self._run_trials(
            [self._plan_case(case, bases[case.writer], mutator.build_manifest(case)) for case in cases]
        )

    def _plan_case(self, case: MutationCase, base: Any, mutated: Any) -> _PlannedTrial:
        """Return the trial for a case with one patch, which turned the manifest `base` into `mutated`."""
        [(path, value)] = case.patches
        change = "removed" if value == REMOVE else f"set to {as_json(value)}"
        what = f"{format_path(path)} {change}"
        if path[0] == "metadata" or len(path) == 1:
            return _PlannedTrial(FILE_KIND, what, Question((), mutated))
        section, unique_id = path[:2]
        kind = classify_entry(path, base[section][unique_id])
        if unique_id not in mutated[section]:  # The patch removed the whole entry.
            return _PlannedTrial(kind, what, Question((), mutated))
        return _PlannedTrial(kind, what, self._build_entry_question(path, mutated[section][unique_id]))

    def _build_entry_question(self, path: JsonPath, entry: Any) -> Question:
        """Return the question of whether one entry loads alone, in a form that can share a run with others."""
        section = str(path[0])
        return Question((section, ANY_KEY), self._empty_manifest | {section: {ANY_KEY: entry}})

    def _run_trials(self, planned: Sequence[_PlannedTrial]) -> list[Trial]:
        answers = self._answer([trial.question for trial in planned])
        return [
            Trial(trial.kind, trial.what, answer, agrees=answer.loads == self._schema_takes(trial.question.manifest))
            for trial, answer in zip(planned, answers, strict=True)
        ]

    def _schema_takes(self, manifest: Mapping[str, Any]) -> bool:
        """Return True if our loader, with the learned schema, finds no fault in the manifest."""
        loader = Loader(self._engine, mapping(manifest.get("metadata")))
        has_sections = all(section in manifest for section in loader.required_sections)
        return has_sections and not any(loader.find_faults(section, value) for section, value in manifest.items())
