"""What `diff` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding, has_error

Status = Literal["added", "removed", "modified"]
Kind = Literal["edit", "environment", "engine", "unknown"]


class Reason(NamedTuple):
    """One field that differs. `selector` is the one that it satisfies, or None if the engine passes over it."""

    selector: str | None
    path: tuple[str | int, ...]
    old: Any = None
    new: Any = None


class Change(NamedTuple):
    unique_id: str
    status: Status
    kind: Kind
    selected: bool
    reasons: Sequence[Reason]


class Break(NamedTuple):
    """What a change to a contracted model does to its consumers."""

    unique_id: str
    kind: str
    level: Literal["error", "warning"]


@dataclass(frozen=True)
class DiffResult:
    path: str
    engine: str
    findings: Sequence[Finding]
    compatible: bool = False
    selected: Mapping[str, Sequence[str] | None] | None = field(default=None, repr=False)
    changes: Sequence[Change] = field(default=(), repr=False)
    breaking: Sequence[Break] = ()
    project_dir: Path | None = None

    @property
    def ok(self) -> bool:
        return not has_error(self.findings)
