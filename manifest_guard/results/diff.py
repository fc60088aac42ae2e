"""What `diff` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results import Outcome
from manifest_guard.results.changes import Break, Change
from manifest_guard.results.details import Details
from manifest_guard.results.impact import Impact
from manifest_guard.results.plan import Plan

Verdict = Literal["breaks", "unproved", "changes", "same"]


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
    selection: Sequence[str] | None = field(default=None, repr=False)
    """What the job's own selection gives. None if the engine refuses the state, or stops on it."""
    impact: Impact | None = field(default=None, repr=False)
    plan: Plan | None = field(default=None, repr=False)
    """None when there is no answer to trust, and dbt must be left to do as it would alone."""
    verdict: Verdict = "unproved"


class DiffReport(NamedTuple):
    outcome: DiffOutcome
    details: Details = Details()
