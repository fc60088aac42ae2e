"""What differs between two manifests."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Status = Literal["added", "removed", "modified"]
"""A node that is switched on or off is added or removed too, and a renamed one is one of each."""
ChangeKind = Literal["edit", "environment", "engine", "unknown"]
VARS = "vars"
"""The path of a reason is this and a var's name if the branch has changed that var, and the node reads it."""


class Cause(NamedTuple):
    """Why a field differs, where the values do not say. Many nodes share one, and it holds no config value."""

    id: str
    """The kind of cause, such as `line-endings`."""
    message: str
    remedy: str = ""


class Reason(NamedTuple):
    """One field that differs. `selector` is the one that it satisfies, or None if the engine passes over it."""

    selector: str | None
    path: tuple[str | int, ...]
    old: Any = None
    new: Any = None
    chain: tuple[str, ...] = ()
    """For a macro: from the one that the node calls to the one that changed."""
    cause: Cause | None = None
    file: str = ""
    """The file that sets this field, if that is known and is not the change's own."""
    in_branch: bool | None = None
    """Whether the branch may have made this difference. None if there is no base to tell by."""

    @property
    def is_edited_var(self) -> bool:
        """Whether this is no field, but a var that the branch has changed."""
        return self.path[:1] == (VARS,)


class Change(NamedTuple):
    """One node or macro that differs between the state and the local manifest."""

    unique_id: str
    status: Status
    kind: ChangeKind
    """Whose doing it is: an edit, the target or environment, the dbt that wrote a manifest, or not known."""
    selected: bool
    """Whether `dbt ls --select state:modified` lists it."""
    reasons: Sequence[Reason]
    file: str = ""
    """The file that defines the node, relative to its project or package."""
    in_branch: bool | None = None
    """Whether an edit in the branch is behind it. None with no `--base`."""

    @property
    def may_be_edit(self) -> bool:
        """Whether an edit is, or may be, behind it, and not only the target or the dbt that wrote a manifest."""
        return self.kind in ("edit", "unknown")

    @property
    def causes(self) -> list[Cause]:
        """The distinct causes of its reasons, in their order."""
        return list(dict.fromkeys(reason.cause for reason in self.reasons if reason.cause))


class Break(NamedTuple):
    """What a change to a contracted model does to its consumers."""

    unique_id: str
    kind: str
    level: Literal["error", "warning"]
