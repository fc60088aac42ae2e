"""Keeping lines within the screen's width."""

from collections.abc import Iterator, Sequence

from rich.text import Text

WIDTH = 120
_GAP = 2
_WIDEST_FIRST_CELL = 66


def wrapped(text: Text, indent: int = 0, most: int = 10**9, tail: int = 0) -> list[Text]:
    """Return the text in at most `most` lines, those after the first indented. What is left over ends in "...".

    The last `tail` characters are kept together, unless that would leave a third of a line empty.
    """
    lines: list[Text] = []
    margin = Text()
    while len(lines) < most - 1 and len(margin) + text.cell_len > WIDTH:
        fitting = _take_line(text, WIDTH - len(margin), tail)
        lines.append(margin + fitting)
        rest = text.plain[len(fitting) :].lstrip()
        text = text[len(text) - len(rest) :]
        margin = Text(" " * indent)
    return [*lines, _cut(margin + text)]


def _take_line(text: Text, width: int, tail: int) -> Text:
    """Return as many of the first words as fit the width."""
    from rich.console import Console  # It is slow to import, and most reports wrap nothing.

    head = text[: max(0, len(text) - tail)]
    if width * 2 // 3 < head.cell_len <= width:
        return head
    first = text[: width + 1].wrap(Console(), width)[0]
    first.rstrip()
    return first


def _cut(text: Text) -> Text:
    if text.cell_len <= WIDTH:
        return text
    text.truncate(WIDTH - len("..."))
    return text + "..."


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


def in_columns(first: Text, second: Text, remarks: Text, column: int, most: int) -> Iterator[Text]:
    """`second` starts at `column`: on the next line, if `first` reaches past that and leaves too little room."""
    start = max(column, first.cell_len + _GAP)
    if start > column and start + second.cell_len + remarks.cell_len > WIDTH:
        yield from wrapped(first, most=1)
        first, start = Text(), column
    yield from wrapped(first + " " * (start - first.cell_len) + second + remarks, column, most, len(remarks))
