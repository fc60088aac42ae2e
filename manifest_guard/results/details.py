"""What only the reporters of `diff` need. None of it is public."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results.changes import Change, Reason, Status

# Matched by `state:modified`; a real change that it leaves out; or one that leaves nothing to run.
SelectionStatus = Literal["selected", "missed", "quiet"]


class ChangeGroup(NamedTuple):
    """Changes with the same status, kind and cause."""

    selection_status: SelectionStatus
    changes: Sequence[Change]


class Successor(NamedTuple):
    """The added node that takes the place of a removed one."""

    unique_id: str
    reasons: Sequence[Reason] = ()
    """What else differs: its code, or a test's arguments."""
    follows: bool = False
    """Whether it is a test that is new only because what it tests was renamed."""


class Tested(NamedTuple):
    parents: Sequence[str]
    label: str
    """For a generic test, such as "not_null on orders.id". Its own name may be cut, or end in a hash."""


class PackageChange(NamedTuple):
    status: Status
    macros: Mapping[str, Status]
    called: Sequence[str]
    """Those of `macros` that the project's own nodes or macros call."""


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
    doubts: Sequence[Finding] = ()
    """Why there is no answer that dbt can be run on, whatever the configuration ignores."""
    successors: Mapping[str, Successor] = {}
    """By the id of the removed node. This and the rest are gathered only for people."""
    tested: Mapping[str, Tested] = {}
    """For each added or removed test."""
    packages: Mapping[str, PackageChange] = {}
    """The packages whose own code differs."""
    checked: Sequence[str] = ()
    """The models, snapshots and tests that the change reaches, less those at or below a doubt."""
    variable_readers: Sequence[str] = ()
    """The models that read a `var`, where the manifests cannot show an edit to one."""
    large_seeds: Sequence[str] = ()
    """The seeds of which neither manifest has a checksum."""
