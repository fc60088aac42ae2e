"""What `diff` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results import Outcome
from manifest_guard.results.changes import Break, Change
from manifest_guard.results.details import Details


@dataclass(frozen=True)
class DiffOutcome(Outcome):
    """`selected` is None if the engine refuses the state; one of its lists is None if the engine stops on it."""

    path: str
    engine: str | None
    findings: Sequence[Finding]
    compatible: bool = False
    selected: Mapping[str, Sequence[str] | None] | None = field(default=None, repr=False)
    changes: Sequence[Change] = field(default=(), repr=False)
    breaking: Sequence[Break] = ()
    project_dir: Path | None = None


class DiffReport(NamedTuple):
    outcome: DiffOutcome
    details: Details = Details()
