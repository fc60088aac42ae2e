"""The words around a row, which the terminal and Markdown share."""

from collections import Counter
from collections.abc import Sequence

from manifest_guard.engines.versions import writer_version
from manifest_guard.manifest.entry import kind_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.report.diff.row import Row
from manifest_guard.report.finding_text import count_kind, count_nodes
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import count_noun, full_name, join_words, shorten, shorten_distinctly

_ONLY_BY = {"environment": "only by target", "engine": "only by dbt version", "unknown": "perhaps only by target"}
_SAME_TARGET = "parse both sides with the same target and environment variables"
_LONGEST_NAME = 80
_ROOM_FOR_NAMES = 50


def subject(report: DiffReport, row: Row) -> str:
    """As many names as fit, and how many there are. What is not a model has its type, here or in the row's words."""
    if row.title:
        return shorten(row.title, _LONGEST_NAME)
    ids = sorted(row.ids, key=lambda key: kind_of(key) != "model")
    names = shorten_distinctly([_name(report, key) for key in ids[:3]], _LONGEST_NAME)
    kinds = set(map(kind_of, ids))
    noun = count_kind(len(ids), min(kinds)).partition(" ")[2]
    is_typed = row.names_type
    if len(ids) <= 3 and len(", ".join(names)) <= max(_ROOM_FOR_NAMES, len(names[0])):
        return ("" if is_typed or len(kinds) > 1 or kinds == {"model"} else f"{noun} ") + ", ".join(names)
    count, _, others = count_nodes(ids[1:], "node").partition(" ")
    return f"{names[0]} and {count} more" + ("" if is_typed or kinds == {"model"} else f" {others}")


def remarks(report: DiffReport, row: Row, *, is_followed: bool = True) -> str:
    """Its kind, its size or file, and how many models are below it."""
    starts = row.ids if row.is_run and is_followed else []
    below = sum(kind_of(key) == "model" for key in list(find_reachable(starts, report.details.children))[len(starts) :])
    kind = [] if row.changes[0].kind == "edit" else [row.changes[0].kind]
    return ", ".join([*kind, *row.remarks, *([f"{below:,} downstream"] if below else [])])


def remedies(report: DiffReport, row: Row) -> tuple[str, ...]:
    """What ends it. Where no cause is known, that follows from its kind."""
    if row.causes or row.section != "noise":
        return tuple(dict.fromkeys(cause.remedy for cause in row.causes if cause.remedy and row.section != "quiet"))[:2]
    kind = row.changes[0].kind
    if kind == "engine":
        is_same_writer = writer_version(report.details.local) == writer_version(report.details.state)
        return () if is_same_writer else ("write the state with the dbt that reads it",)
    return (_SAME_TARGET if kind == "environment" else f"to tell what the target decides, {_SAME_TARGET}",)


def by_remedy(report: DiffReport, rows: Sequence[Row]) -> list[tuple[list[Row], tuple[str, ...]]]:
    """The rows that share a remedy are put together, so that it is said once."""
    alike: dict[object, list[Row]] = {}
    for position, row in enumerate(rows):
        alike.setdefault(remedies(report, row) or position, []).append(row)
    return [(each, remedies(report, each[0])) for each in alike.values()]


def other_rows(report: DiffReport, rows: Sequence[Row]) -> str:
    ids = [key for row in rows for key in row.ids]
    names = [row.title or _name(report, row.ids[0]) for row in rows[:3]] + ["..."] * (len(ids) > len(rows[:3]))
    return f"and {count_noun(len(rows), 'more change')}, to {count_nodes(ids, 'node')}: {', '.join(names)}"


def quiet_line(rows: Sequence[Row]) -> str:
    """What differs only by target or engine, and is not selected: a count and no names."""
    changes = [change for row in rows if row.section == "quiet" for change in (*row.changes, *row.riders)]
    if not changes:
        return ""
    counts = Counter(change.kind for change in changes).most_common()
    nodes = count_nodes([change.unique_id for change in changes], "node")
    opening = f"{nodes} {'differs' if len(changes) == 1 else 'differ'}"
    if len(counts) == 1:
        return f"{opening} {_ONLY_BY[counts[0][0]]}."
    return f"{opening}: {join_words(f'{count:,} {_ONLY_BY[kind]}' for kind, count in counts)}."


def _name(report: DiffReport, unique_id: str) -> str:
    name, test = full_name(unique_id), report.details.tested.get(unique_id)
    return test.label if test and test.label and len(name) > _ROOM_FOR_NAMES else name
