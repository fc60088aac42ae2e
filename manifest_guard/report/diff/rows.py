"""A row of the table of changes: one cause, the nodes that it changed, and the words around them.

    stg_orders    amount renamed to total    (+1 -1, 2 downstream)
    subject       what                       remarks

`grouping.py` decides which changes share a row, and words `what`. This module words the rest.
"""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple, get_args

from manifest_guard.changes.causes.explanation import SAME_TARGET
from manifest_guard.changes.grouping import pick_leading_reasons
from manifest_guard.engines.versions import writer_version
from manifest_guard.manifest.entry import kind_of
from manifest_guard.manifest.graph import Edges, find_reachable
from manifest_guard.report.finding_text import count_nodes, name_kind
from manifest_guard.results.changes import Cause, Change, ChangeKind
from manifest_guard.results.diff import ChangeGroup, ReportDetails
from manifest_guard.results.sentences import as_code, join_texts, say, with_plain_text
from manifest_guard.words import count_noun, full_name, join_words, shorten, shorten_distinctly

Category = Literal["missed", "edits", "noise", "quiet"]
"""The table that a row belongs in, in the order of the report.

missed: real changes that dbt does not select.
edits: what someone changed.
noise: what dbt selects, though no edit is known.
quiet: what differs with no edit known, and is not selected.
"""
CATEGORIES: tuple[Category, ...] = get_args(Category)

_ONLY_BY = {"environment": "only by target", "engine": "only by dbt version", "unknown": "perhaps only by target"}
_MOST_NAMES = 3
_MOST_REMEDIES = 2
# These two are in characters.
_LONGEST_NAME = 80
_ROOM_FOR_NAMES = 50


class Rank(IntEnum):
    """The place of a row among the edits. The worst news comes first."""

    LOST_TEST = 0
    LOSS = 1
    """A node or column is gone, if only by that name."""
    RESULT = 2
    """A query may give another result."""
    SETTING = 3
    NEW_TEST = 4
    COSMETIC = 5


class Row(NamedTuple):
    """Changes that have one cause, with the words that the report has for them."""

    category: Category
    rank: Rank
    changes: Sequence[Change]
    subject: str
    """The nodes, such as "orders, customers" or "orders and 12 more"."""
    first_name: str
    """What stands for the row where there is no room to show it."""
    what: str
    """What changed, such as "amount renamed to total"."""
    remarks: Sequence[str] = ()
    """The size of the edit, and the file to look in. `describe_remarks` adds to them."""
    remedies: tuple[str, ...] = ()
    """What would make the difference go away."""
    has_cause: bool = False
    """Whether `what` explains a `Cause`, which takes a sentence and not a few words."""
    names_source: bool = False
    """Whether the row holds all that a package or a var changed. That is then its subject."""
    riders: Sequence[Change] = ()
    """Changes that only come with these, such as the tests of a new model."""

    @property
    def unique_ids(self) -> list[str]:
        """Return the ids of the changed nodes, without the riders."""
        return [change.unique_id for change in self.changes]

    @property
    def is_run(self) -> bool:
        """Return True if a job builds what is below these nodes, or ought to."""
        return self.category == "missed" or any(change.selected or _has_var(change) for change in self.changes)


def categorise(group: ChangeGroup) -> Category:
    """Return the table that a group of changes belongs in."""
    first = group.changes[0]
    if group.selection_status == "missed":
        return "missed"
    if first.kind == "edit" or (first.kind == "unknown" and first.status == "removed"):
        return "edits"
    if group.selection_status == "selected":
        return "noise"
    return "quiet"


def make_row(
    details: ReportDetails,
    group: ChangeGroup,
    rank: Rank,
    what: str,
    *,
    line_counts: Sequence[str] = (),
    riders: Sequence[Change] = (),
    names_type: bool = False,
) -> Row:
    """Return the row of a group of changes. Only edits keep their `rank`.

    `names_type` is true if `what` says the nodes' resource type, as "3 tests added" does, so the subject need not.
    """
    category = categorise(group)
    if category != "edits":
        rank = Rank.RESULT
    causes = _list_causes(group)
    remarks = list(line_counts)
    if file := _find_shared_file(group, category):
        remarks.append(as_code(file))
    return Row(
        category=category,
        rank=rank,
        changes=group.changes,
        subject=_describe_subject(details, group.changes, names_type),
        first_name=as_code(_name_node(details, group.changes[0].unique_id), group.changes[0].unique_id),
        what=what,
        remarks=remarks,
        remedies=_list_remedies(details, category, group.changes[0].kind, causes),
        has_cause=bool(causes),
        riders=riders,
    )


def make_package_row(
    details: ReportDetails, package: str, category: Category, rank: Rank, changes: Sequence[Change], what: str
) -> Row:
    """Return the row of all the changes that come from one package."""
    row = make_source_row("package", package, category, rank, changes, what)
    return row._replace(remedies=_list_remedies(details, category, changes[0].kind, causes=()))


def make_source_row(kind: str, name: str, category: Category, rank: Rank, changes: Sequence[Change], what: str) -> Row:
    """Return a row whose subject is not its nodes but what has changed them all: a package or a var."""
    title = say("{} {}", kind, as_code(name))
    subject = with_plain_text(title, shorten(title, _LONGEST_NAME))
    return Row(category, rank, changes, subject=subject, first_name=title, what=what, names_source=True)


def choose_rows(rows: Sequence[Row], most: int) -> list[Row]:
    """Return the `most` rows to show, in their order. Quiet rows are never chosen.

    The categories take turns, so that many edits do not hide why much else is selected. Edits get two rows a turn.
    """
    seen: Counter[Category] = Counter()
    turns: dict[int, int] = {}
    for position, row in enumerate(rows):
        if row.category == "quiet":
            continue
        rows_per_turn = 2 if row.category == "edits" else 1
        turns[position] = seen[row.category] // rows_per_turn
        seen[row.category] += 1
    chosen = sorted(turns, key=lambda position: turns[position])[:most]
    return [rows[position] for position in sorted(chosen)]


def describe_remarks(row: Row, children: Edges) -> str:
    """Return what goes in brackets after a row, such as "engine, models/orders.sql, 2 downstream".

    Counting the models downstream costs a walk of the graph, so it is left until a row is shown.
    """
    kind = row.changes[0].kind
    remarks = list(row.remarks)
    if kind != "edit":
        remarks.insert(0, kind)
    if row.is_run:
        starts = row.unique_ids
        below = list(find_reachable(starts, children))[len(starts) :]
        if models := sum(kind_of(unique_id) == "model" for unique_id in below):
            remarks.append(f"{models:,} downstream")
    return join_texts(", ", remarks)


def describe_omitted_rows(rows: Sequence[Row]) -> str:
    """Return a phrase for rows that are not shown, such as "and 2 more changes, to 5 models: a, b, ..."."""
    unique_ids = [unique_id for row in rows for unique_id in row.unique_ids]
    names = [row.first_name for row in rows[:_MOST_NAMES]]
    if len(unique_ids) > len(names):
        names.append("...")
    changes = count_noun(len(rows), "more change")
    return say("and {}, to {}: {}", changes, count_nodes(unique_ids, "node"), join_texts(", ", names))


def describe_quiet_rows(rows: Sequence[Row]) -> str:
    """Return a sentence that counts the nodes of the quiet rows, and names none. It is empty if there are none."""
    changes: list[Change] = []
    for row in rows:
        if row.category == "quiet":
            changes += [*row.changes, *row.riders]
    if not changes:
        return ""
    nodes = count_nodes([change.unique_id for change in changes], "node")
    verb = "differs" if len(changes) == 1 else "differ"
    counts = Counter(change.kind for change in changes).most_common()
    if len(counts) == 1:
        return f"{nodes} {verb} {_ONLY_BY[changes[0].kind]}."
    return f"{nodes} {verb}: {join_words(f'{count:,} {_ONLY_BY[kind]}' for kind, count in counts)}."


def name_type(unique_ids: Sequence[str]) -> str:
    """Return the noun for these nodes without their number: "seed", "seeds", or "nodes" if they are mixed."""
    kinds = {kind_of(unique_id) for unique_id in unique_ids}
    kind = kinds.pop() if len(kinds) == 1 else "node"
    return name_kind(len(unique_ids), kind)


def _has_var(change: Change) -> bool:
    return any(reason.is_edited_var for reason in change.reasons)


def _describe_subject(details: ReportDetails, changes: Sequence[Change], names_type: bool) -> str:
    """Return the nodes' names if all fit, or else the first and a count. Models come first, and need no type."""
    unique_ids = sorted((change.unique_id for change in changes), key=lambda unique_id: kind_of(unique_id) != "model")
    names = [_name_node(details, unique_id) for unique_id in unique_ids[:_MOST_NAMES]]
    names = list(map(as_code, shorten_distinctly(names, _LONGEST_NAME), unique_ids))
    types = {kind_of(unique_id) for unique_id in unique_ids}
    needs_type = not names_type and types != {"model"}

    listed = join_texts(", ", names)
    if len(unique_ids) == 1 or (len(unique_ids) <= _MOST_NAMES and len(listed) <= _ROOM_FOR_NAMES):
        if needs_type and len(types) == 1:
            return say("{} {}", name_type(unique_ids), listed)
        return listed

    others = unique_ids[1:]
    counted = say("{} and {} more", names[0], f"{len(others):,}")
    if needs_type:
        return say("{} {}", counted, name_type(others))
    return counted


def _name_node(details: ReportDetails, unique_id: str) -> str:
    """Return a node's name. A generic test with a long name gets a label, such as "not_null on orders.id"."""
    name = full_name(unique_id)
    test = details.tested.get(unique_id)
    if test and test.label and len(name) > _ROOM_FOR_NAMES:
        return test.label
    return name


def _list_causes(group: ChangeGroup) -> list[Cause]:
    """Return the distinct causes of the reasons that are worth saying."""
    causes: list[Cause] = []
    for change in group.changes:
        causes += [reason.cause for reason in pick_leading_reasons(change, group.selection_status) if reason.cause]
    return list(dict.fromkeys(causes))


def _find_shared_file(group: ChangeGroup, category: Category) -> str:
    """Return the one file that all the changes point to, or "". A change through a macro points to none."""
    files = set()
    for change in group.changes:
        for reason in pick_leading_reasons(change, group.selection_status):
            if reason.chain:
                return ""
            if reason.file:
                files.add(reason.file)
            elif reason.cause or category == "noise":
                files.add(change.file)
            else:  # Whoever edited a node's own file needs no pointer to it.
                return ""
    return files.pop() if len(files) == 1 else ""


def _list_remedies(
    details: ReportDetails, category: Category, kind: ChangeKind, causes: Sequence[Cause]
) -> tuple[str, ...]:
    """Return what would end the difference. For noise with no known cause, that follows from the kind of change."""
    if category == "quiet":
        return ()
    if causes or category != "noise":
        remedies = dict.fromkeys(cause.remedy for cause in causes if cause.remedy)
        return tuple(remedies)[:_MOST_REMEDIES]
    if kind == "environment":
        return (SAME_TARGET,)
    if kind != "engine":
        return (f"to tell what the target decides, {SAME_TARGET}",)
    if writer_version(details.local) != writer_version(details.state):
        return ("write the state with the dbt that reads it",)
    return ()
