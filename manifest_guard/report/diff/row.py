"""One line of the report: a cause, and the nodes that it changed."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple, get_args

from manifest_guard.results.changes import Cause, Change
from manifest_guard.results.diff import ChangeGroup

# Real changes that dbt leaves out; edits; what dbt selects with no edit known; what differs and is not selected.
Section = Literal["missed", "edits", "noise", "quiet"]
SECTIONS: tuple[Section, ...] = get_args(Section)


class Rank(IntEnum):
    """The order of edits."""

    LOST_TEST = 0
    LOSS = 1
    """A node or column is gone, if only by that name."""
    RESULT = 2
    SETTING = 3
    NEW_TEST = 4
    COSMETIC = 5


class Row(NamedTuple):
    section: Section
    rank: Rank
    changes: Sequence[Change]
    what: str
    remarks: Sequence[str] = ()
    causes: Sequence[Cause] = ()
    title: str = ""
    """In place of the nodes' names."""
    riders: Sequence[Change] = ()
    """Changes that only come with these, such as the tests of a new model."""
    names_type: bool = False
    """Whether `what` says the nodes' resource type, as "3 tests added" does."""

    @property
    def ids(self) -> list[str]:
        return [change.unique_id for change in self.changes]

    @property
    def is_run(self) -> bool:
        """Whether a job builds what is below it, or ought to."""
        return self.section == "missed" or any(change.selected for change in self.changes)


def section_of(group: ChangeGroup) -> Section:
    first = group.changes[0]
    if group.selection_status == "missed":
        return "missed"
    if first.kind == "edit" or (first.kind, first.status) == ("unknown", "removed"):
        return "edits"
    return "noise" if group.selection_status == "selected" else "quiet"


def chosen(rows: Sequence[Row], most: int) -> list[Row]:
    """The first rows of each section. They take turns, so that many edits do not hide why much else is selected."""
    turns: Counter[Section] = Counter()
    ranked = []
    for position, row in enumerate(rows):
        if row.section != "quiet":
            ranked.append((turns[row.section] // (2 if row.section == "edits" else 1), position))
            turns[row.section] += 1
    return [rows[position] for position in sorted(position for _, position in sorted(ranked)[:most])]
