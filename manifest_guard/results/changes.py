"""What differs between two manifests."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Status = Literal["added", "removed", "modified"]
ChangeKind = Literal["edit", "environment", "engine", "unknown"]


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
