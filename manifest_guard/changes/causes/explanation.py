"""The terms in which a difference is explained, and the causes that several fields share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.results.changes import Cause, ChangeKind

_STRONGEST_FIRST: tuple[ChangeKind, ...] = ("edit", "unknown", "environment", "engine")

# These remedies go with several causes.
SAME_WRITER = "write the state with the dbt that reads it"
SAME_TARGET = "parse both sides with the same target and environment variables"
NEW_STATE = "this ends once the state is written again"
USE_LF = "check out both sides with LF: put `* text=auto eol=lf` in .gitattributes"

_LINE_ENDINGS = Cause("line-endings", "only the line endings differ (CRLF against LF)", USE_LF)


class Difference(NamedTuple):
    """A field that really differs between two entries, whatever an engine makes of it, with its explanation."""

    path: FieldPath
    kind: ChangeKind
    subject: str
    """What it is about, such as `code` or a config's key. This matches it with the field that the engine compares."""
    matters: bool
    """Whether a run that skips the node leaves something stale or untested."""
    cause: Cause | None = None
    file: str = ""

    @property
    def may_be_edit(self) -> bool:
        """Whether an edit is, or may be, behind it."""
        return self.kind in ("edit", "unknown")


class Explanation(NamedTuple):
    """An answer to why a value differs, which is not yet tied to a field."""

    kind: ChangeKind
    cause: Cause | None = None
    """What to tell the user, where the two values do not speak for themselves."""
    file: str = ""
    """The file that sets the value, if that is known."""

    def to_difference(self, path: FieldPath, subject: str, *, matters: bool) -> Difference:
        """Return the difference at `path` that this explains. One in line endings alone never matters."""
        matters = matters and self.cause != _LINE_ENDINGS
        return Difference(path, self.kind, subject, matters, self.cause, self.file)


EDIT = Explanation("edit")
UNKNOWN = Explanation("unknown")
OTHER_LINE_ENDINGS = Explanation("environment", _LINE_ENDINGS)


def strength_of(kind: ChangeKind) -> int:
    """Return a number that is higher for the kind that prevails when a change has several. An edit is highest."""
    return -_STRONGEST_FIRST.index(kind)


def pick_strongest(kinds: Iterable[ChangeKind]) -> ChangeKind:
    """Return the kind that prevails among these, or `engine` if there are none."""
    return max(kinds, key=strength_of, default="engine")


def differ_by_line_endings(old: Any, new: Any) -> bool:
    """Return True if two values differ, and only by CRLF against LF in the texts that they hold."""
    return bool(old != new and _replace_crlf(old) == _replace_crlf(new))


def _replace_crlf(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_crlf(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_crlf(item) for item in value]
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    return value
