"""What `diff` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results import Outcome

Status = Literal["added", "removed", "modified"]
ChangeKind = Literal["edit", "environment", "engine", "unknown"]
# Matched by `state:modified`; a real change that it leaves out; or one that leaves nothing to run.
SelectionStatus = Literal["selected", "missed", "quiet"]


class Reason(NamedTuple):
    """One field that differs. `selector` is the one that it satisfies, or None if the engine passes over it."""

    selector: str | None
    path: tuple[str | int, ...]
    old: Any = None
    new: Any = None
    chain: tuple[str, ...] = ()
    """For a macro: from the one that the node calls to the one that changed."""


class Change(NamedTuple):
    unique_id: str
    status: Status
    kind: ChangeKind
    selected: bool
    reasons: Sequence[Reason]


class Break(NamedTuple):
    """What a change to a contracted model does to its consumers."""

    unique_id: str
    kind: str
    level: Literal["error", "warning"]


class ChangeGroup(NamedTuple):
    """Changes with the same status, kind and fields."""

    selection_status: SelectionStatus
    changes: Sequence[Change]
    downstream: int | None
    """How many other nodes descend from them, if that was counted."""


class Details(NamedTuple):
    """What only the reporters need. Not public."""

    local: Mapping[str, Any] = {}
    state: Mapping[str, Any] = {}
    """The `metadata` of each manifest."""
    groups: Sequence[ChangeGroup] = ()
    lists: Mapping[str, Sequence[str]] = {}
    """What each selector gives, or would if the engine did not stop."""
    selection: Sequence[str] = ("state:modified+",)
    """Arguments for `--select` that cover the missed changes too."""
    deferrals: Mapping[str, str | None] = {}
    left_behind: Mapping[str, str] = {}
    consumers: Mapping[str, Sequence[str]] = {}
    children: Mapping[str, Sequence[str]] = {}
    raw_is_rendered: bool = False
    doubts: Sequence[Finding] = ()
    """Why there is no answer that dbt can be run on, whatever the configuration ignores."""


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
