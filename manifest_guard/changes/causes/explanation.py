"""The terms in which a difference is explained, and the causes that several fields share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.results.changes import Cause, ChangeKind

_STRONGEST_FIRST: tuple[ChangeKind, ...] = ("edit", "unknown", "environment", "engine")

SAME_WRITER = "write the state with the dbt that reads it"
SAME_TARGET = "parse both sides with the same target and environment variables"
NEW_STATE = "this ends once the state is written again"
USE_LF = "check out both sides with LF: put `* text=auto eol=lf` in .gitattributes"
LINE_ENDINGS = Cause("line-endings", "only the line endings differ (CRLF against LF)", USE_LF)


class Explanation(NamedTuple):
    kind: ChangeKind
    cause: Cause | None = None
    file: str = ""

    def on(self, path: FieldPath, subject: str, matters: bool) -> "Difference":
        return Difference(path, self.kind, subject, matters and self.cause != LINE_ENDINGS, self.cause, self.file)


class Difference(NamedTuple):
    path: FieldPath
    kind: ChangeKind
    subject: str
    """What it is about, to match it with what the engine found."""
    matters: bool
    """Whether a run that skips the node leaves something stale or untested."""
    cause: Cause | None = None
    file: str = ""

    @property
    def may_be_edit(self) -> bool:
        """Whether an edit is, or may be, behind it."""
        return self.kind in ("edit", "unknown")


EDIT = Explanation("edit")
OTHER_LINE_ENDINGS = Explanation("environment", LINE_ENDINGS)


def strength(kind: ChangeKind) -> int:
    return -_STRONGEST_FIRST.index(kind)


def strongest(kinds: Iterable[ChangeKind]) -> ChangeKind:
    return max(kinds, key=strength, default="engine")


def differ_by_line_endings(old: Any, new: Any) -> bool:
    return bool(old != new and _with_lf(old) == _with_lf(new))


def _with_lf(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lf(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_lf(item) for item in value]
    return value.replace("\r\n", "\n") if isinstance(value, str) else value
