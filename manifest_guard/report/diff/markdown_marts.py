"""The comment's list of what can differ in the marts and the exposures. Marts that differ alike share an item."""

from collections.abc import Iterator, Sequence

from manifest_guard.report.diff.markup import FindAddress, fit_with_links, fold, mark_up
from manifest_guard.report.diff.marts import MartRow

# So much is in plain sight. If that is not all, the whole list follows, folded.
_MOST_EXPOSURES = 4
_MOST_KINDS_OF_MART = 6
_MOST_NAMES = 6
_MOST_DIFFERENCES = 4
_MOST_NAMES_IN_FOLD = 50
_LONGEST_DIFFERENCE = 2_000
_ALL = 10**9


def lay_out_marts(rows: Sequence[MartRow], find_address: FindAddress, room: int) -> Iterator[str]:
    """Yield a heading, a short list and, if that leaves something out, a whole one. Each has `room` characters."""
    if not rows:
        return
    exposures = [[row] for row in rows if not row.is_mart]
    alike: dict[str, list[MartRow]] = {}
    for row in rows:
        if row.is_mart:
            alike.setdefault(row.differences[0], []).append(row)
    items = [*exposures, *alike.values()]
    first_items = [*exposures[:_MOST_EXPOSURES], *list(alike.values())[:_MOST_KINDS_OF_MART]]

    def list_first(links: FindAddress | None) -> Iterator[str]:
        return (_lay_out_item(item, links, _MOST_NAMES, _MOST_DIFFERENCES) for item in first_items)

    def list_all(links: FindAddress | None) -> Iterator[str]:
        # An item is left out whole if it does not fit, so no item may have all the names of a large project.
        parts = (
            item[start : start + _MOST_NAMES_IN_FOLD]
            for item in items
            for start in range(0, len(item), _MOST_NAMES_IN_FOLD)
        )
        return (_lay_out_item(part, links, _ALL, _ALL) for part in parts)

    yield "#### What can differ"
    yield fit_with_links(list_first, find_address, room)
    is_each_whole = all(len(item) <= _MOST_NAMES and len(item[0].differences) <= _MOST_DIFFERENCES for item in items)
    if len(first_items) < len(items) or not is_each_whole:
        summary = f"All {len(rows):,} marts and exposures" if exposures else f"All {len(rows):,} marts"
        yield fold(summary, [fit_with_links(list_all, find_address, room)])


def _lay_out_item(rows: Sequence[MartRow], links: FindAddress | None, most_names: int, most_differences: int) -> str:
    """Return the list item of one exposure, or of marts in which the same can differ."""
    first = rows[0]
    names = ", ".join(_name(row, links) for row in rows[:most_names])
    if len(rows) > most_names:
        names += f" and {len(rows) - most_names:,} more"
    differences = [mark_up(phrase, limit=_LONGEST_DIFFERENCE) for phrase in first.differences[:most_differences]]
    if len(first.differences) > most_differences:
        differences.append("and more")
    if len(rows) > 1:
        return f"- {len(rows):,} marts: {differences[0]}<br>{names}"
    if first.is_mart:
        return f"- {names}: {differences[0]}"
    return "<br>".join([f"- {names}", *differences])


def _name(row: MartRow, links: FindAddress | None) -> str:
    name = mark_up(row.name, links)
    return f"{name} ({mark_up(row.remark)})" if row.remark else name
