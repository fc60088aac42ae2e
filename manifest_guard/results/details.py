"""What only the reporters of `diff` need. None of it is public."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results.changes import Change

# Matched by `state:modified`; a real change that it leaves out; or one that leaves nothing to run.
SelectionStatus = Literal["selected", "missed", "quiet"]


class ChangeGroup(NamedTuple):
    """Changes with the same status, kind and fields."""

    selection_status: SelectionStatus
    changes: Sequence[Change]
    downstream: int | None
    """How many other nodes descend from them, if that was counted."""


class Details(NamedTuple):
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
