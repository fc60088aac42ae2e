"""The last step of learning: does the schema give the engine's verdict on manifests that it was not made from?"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.learning.mutations import REMOVE, Case, Mutator, entries_of, kind_of, only_entries
from manifest_guard.engines.learning.questions import ANY_KEY, EngineAnswer, Question
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.findings import JsonPath
from manifest_guard.words import as_json, format_path

SPECIMENS = Path(__file__).parents[1] / "specimens"
LEAST_AGREEMENT = 0.99
# One kind of entry is a small share of the whole, so it could be quite wrong and hardly show.
_LEAST_AGREEMENT_OF_A_KIND = 0.95
_RANDOM_MUTATIONS = 1000

Answer = Callable[[Sequence[Question]], list[EngineAnswer]]


class Trial(NamedTuple):
    kind: str
    what: str
    """The manifest or entry, and what was done to it."""
    verdict: EngineAnswer
    """The engine's."""
    agrees: bool


class Agreement(NamedTuple):
    real: list[Trial]
    """Real manifests, whole and entry by entry."""
    mutated: list[Trial]

    @property
    def misses(self) -> list[Trial]:
        return [trial for trial in (*self.real, *self.mutated) if not trial.agrees]

    @property
    def is_enough(self) -> bool:
        tried = Counter(trial.kind for trial in self.mutated)
        agreed = Counter(trial.kind for trial in self.mutated if trial.agrees)
        return (
            all(trial.agrees for trial in self.real)
            and agreed.total() >= LEAST_AGREEMENT * tried.total()
            and all(agreed[kind] + 1 >= _LEAST_AGREEMENT_OF_A_KIND * tried[kind] for kind in tried)
        )


def specimens() -> dict[str, Any]:
    """What real engines wrote of a project with every kind of resource, by writer."""
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(SPECIMENS.glob("*.json"), reverse=True)}


class Verifier:
    """`engine` has the learned schema. `empty` is a manifest with no entries that the real engine loads."""

    def __init__(self, engine: Engine, empty: dict[str, Any], answer: Answer) -> None:
        self._engine, self._empty, self._answer = engine, empty, answer

    def agreement(self, real_manifests: Mapping[str, Any]) -> Agreement:
        real, bases = [], {}
        for writer, manifest in real_manifests.items():
            entries = dict(entries_of(manifest))
            asked = [("file", f"the manifest that {writer} wrote", Question((), manifest))]
            for path, entry in entries.items():
                asked.append((kind_of(path, entry), f"{path[1]} as {writer} wrote it", self._about_entry(path, entry)))
            whole, *each = self._trials(asked)
            real += [whole, *each]
            # A fault in what is refused already would prove nothing.
            taken = {path for path, trial in zip(entries, each, strict=True) if trial.verdict.loads}
            sound = {name: part for name, part in only_entries(manifest, taken).items() if part}
            bases[writer] = self._empty | sound | ({} if whole.verdict.loads else {"metadata": self._empty["metadata"]})
        return Agreement(real, self._mutated(bases))

    def _mutated(self, bases: Mapping[str, Any]) -> list[Trial]:
        mutator = Mutator(bases)
        # Seeded by the version: other cases for each engine, and the same on each run.
        cases = [mutator.case(f"{self._engine.version}/{number}", faults=1) for number in range(_RANDOM_MUTATIONS)]
        cases += mutator.removals()
        return self._trials([self._about_case(case, bases[case.writer], mutator.manifest(case)) for case in cases])

    def _about_case(self, case: Case, base: Any, manifest: Any) -> tuple[str, str, Question]:
        [(path, value)] = case.patches
        change = "removed" if value == REMOVE else f"set to {as_json(value)}"
        what = f"{format_path(path)} {change}"
        if path[0] == "metadata" or not path[1:]:
            return "file", what, Question((), manifest)
        kind = kind_of(path, base[path[0]][path[1]])
        if path[1] not in manifest[path[0]]:
            return kind, what, Question((), manifest)
        return kind, what, self._about_entry(path, manifest[path[0]][path[1]])

    def _about_entry(self, path: JsonPath, entry: Any) -> Question:
        return Question((path[0], ANY_KEY), self._empty | {str(path[0]): {ANY_KEY: entry}})

    def _trials(self, asked: Sequence[tuple[str, str, Question]]) -> list[Trial]:
        verdicts = self._answer([question for _, _, question in asked])
        return [
            Trial(kind, what, verdict, verdict.loads == self._loads(question.manifest))
            for (kind, what, question), verdict in zip(asked, verdicts, strict=True)
        ]

    def _loads(self, manifest: Mapping[str, Any]) -> bool:
        metadata = manifest.get("metadata")
        loader = Loader(self._engine, metadata if isinstance(metadata, dict) else {})
        has_sections = all(section in manifest for section in loader.required_sections)
        return has_sections and not any(loader.faults(section, value) for section, value in manifest.items())
