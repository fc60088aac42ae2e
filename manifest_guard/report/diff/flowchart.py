"""Boxes and arrows as the source of a Mermaid flowchart, which never has a cycle and in which no label is syntax."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manifest_guard.manifest.graph import find_reachable
from manifest_guard.report.escaping import escape_for_terminal
from manifest_guard.words import shorten

_MOST_ARROWS = 60
_LONGEST_LINE = 80
# Mermaid wraps only at spaces, and shrinks a wide picture until it cannot be read.
_AFTER_LONG_START = re.compile(r"(\S{18,}?_)(?=[^\s_]\S{6})")
# Nothing is green: an edit that is not known to break anything is not thereby known to be good.
_STYLES = {
    "cause": "fill:#ffebe9,stroke:#cf222e,stroke-width:3px,color:#111",
    "broken": "fill:#cf222e,stroke:#82071e,color:#fff",
    "unchecked": "fill:#fff3c4,stroke:#9a6700,color:#111",
    "missed": "fill:#fff3c4,stroke:#9a6700,color:#111,stroke-dasharray:4",
    "edits": "fill:#ddf4ff,stroke:#0969da,color:#111",
    "noise": "fill:#eee,stroke:#888,color:#111",
    "exposure": "fill:#fbefff,stroke:#8250df,color:#111",
    "removed": "fill:#eee,stroke:#888,color:#555,stroke-dasharray:4",
    "downstream": "fill:#fff,stroke:#888,color:#111",
}
_UNSAFE_CHARACTER = re.compile(
    r"[^A-Za-z0-9 _.,+()/-]"  # Any character but these few might be syntax to Mermaid, or to the HTML that it makes.
    # Mermaid reads a label as Markdown, in which these give emphasis, a list or a link.
    r"|(?<![A-Za-z0-9_])_+|_+(?![A-Za-z0-9_])|^[ +-]|(?<=\d)[.)](?= )|(?<=www)\."
)


class Box(NamedTuple):
    """One box of a picture."""

    lines: Sequence[str]
    style: str
    """A key of `_STYLES`."""
    unique_ids: Sequence[str] = ()
    """The nodes that it stands for, whose edges become its arrows."""


def write_flowchart(boxes: Sequence[Box], edges: Iterable[tuple[str, str]]) -> list[str]:
    """Return the lines of the flowchart. `edges` lead from parent to child, the most telling first."""
    lines = []
    for index, box in enumerate(boxes):
        label = "<br>".join(_escape(part) for line in box.lines for part in _split_long_names(line))
        lines.append(f'n{index}["{label}"]:::{box.style}')
    lines += [f"n{start} --> n{end}" for start, end in _choose_arrows(boxes, edges)]
    used_styles = {box.style for box in boxes}
    lines += [f"classDef {name} {style}" for name, style in _STYLES.items() if name in used_styles]
    return ["flowchart LR", *(f"  {line}" for line in lines)]


def _choose_arrows(boxes: Sequence[Box], edges: Iterable[tuple[str, str]]) -> list[tuple[int, int]]:
    """Return the arrows as pairs of indexes, without any that would close a cycle.

    A box that stands for several nodes may have one above another box and one below it.
    """
    box_of = {unique_id: str(index) for index, box in enumerate(boxes) for unique_id in box.unique_ids}
    wanted = dict.fromkeys((box_of[start], box_of[end]) for start, end in edges if start in box_of and end in box_of)
    ends_by_start: dict[str, list[str]] = {}
    arrows: list[tuple[int, int]] = []
    for start, end in wanted:
        if len(arrows) < _MOST_ARROWS and start not in find_reachable([end], ends_by_start):
            ends_by_start.setdefault(start, []).append(end)
            arrows.append((int(start), int(end)))
    return sorted(arrows)


def _split_long_names(line: str) -> list[str]:
    """Return a line of a label, cut to length, in parts that end after an underscore within a long name."""
    return _AFTER_LONG_START.sub("\\1\n", escape_for_terminal(shorten(line, _LONGEST_LINE))).split("\n")


def _escape(printable: str) -> str:
    """Return a text with each unsafe character as Mermaid's code for it."""
    return _UNSAFE_CHARACTER.sub(lambda match: "".join(f"#{ord(character)};" for character in match[0]), printable)
