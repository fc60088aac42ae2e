"""Keeping lines within the screen's width."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

WIDTH = 120
_GAP = 2
_WIDEST_FIRST_CELL = 66


def wrapped(text: Text, indent: int = 0, most: int = 10**9) -> Iterator[Text]:
    """In at most `most` lines, broken at spaces where there are any. Those after the first are indented."""
    margin = Text()
    start, plain = 0, text.plain
    for left in range(most, 0, -1):
        room = WIDTH - len(margin)
        ahead = plain[start : start + room + 1]
        if len(ahead) <= room and cell_len(ahead) <= room:
            yield margin + text[start:]
            return
        if left == 1:
            yield margin + text[start : start + _fitting(ahead, room - 3)] + "..."
            return
        end = _break_in(ahead, _fitting(ahead, room))
        yield margin + text[start : start + len(ahead[:end].rstrip())]
        start += end
        while plain[start : start + 1] == " ":
            start += 1
        margin = Text(" " * indent)


def best_column(rows: Sequence[tuple[Text, Text]]) -> int:
    """Where the second cells start, for the fewest lines and the fewest that stick out."""
    sizes = [(first.cell_len + _GAP, second.cell_len) for first, second in rows]

    def cost(column: int) -> float:
        lines = 0.0
        for first, second in sizes:
            is_one_line = max(first, column) + second <= WIDTH
            lines += 0 if is_one_line else second // (WIDTH - column) + (first > column)
            lines += 0.7 * (first > column)
        return lines

    return min(sorted({first for first, _ in sizes if first <= _WIDEST_FIRST_CELL}), key=cost, default=6)


def in_columns(first: Text, second: Text, column: int, most: int) -> Iterator[Text]:
    """`second` starts at `column`: on the next line, if `first` reaches past that and leaves too little room."""
    start = max(column, first.cell_len + _GAP)
    if start > column and start + second.cell_len > WIDTH:
        yield from wrapped(first, most=1)
        first, start = Text(), column
    yield from wrapped(first + " " * (start - first.cell_len) + second, column, most)


def _fitting(text: str, cells: int) -> int:
    """How many characters fit. Some take two cells."""
    cut = set_cell_size(text, cells)
    return min(len(text), len(cut) if text.startswith(cut) else len(cut.rstrip()))


def _break_in(text: str, end: int) -> int:
    """Before a remark in brackets or after a semicolon if that leaves the line half full, or else between words."""
    for mark, kept in (("  (", 0), ("; ", 1), (" ", 0)):
        position = text.rfind(mark, 0, end + len(mark) - kept)
        if position > (end * 2 // 3 if mark != " " else end // 3):
            return position + kept
    return end
