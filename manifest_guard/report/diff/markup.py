"""The pieces of Markdown from which the comment is made. Whatever may hold a user's text passes through here."""

import re
from collections.abc import Callable, Iterable, Sequence

from manifest_guard.report.diff.links import LinkedPlace
from manifest_guard.report.escaping import escape_as_code, escape_markdown
from manifest_guard.results.sentences import CodeSpan, parts_of
from manifest_guard.words import shorten, without_middle

CUT_SHORT = "Cut short. `manifest-guard diff --detail` prints everything."
# These two are in characters, before escaping.
_LONGEST_SENTENCE = 600
_LONGEST_PLACE = 160

FindAddress = Callable[[str], str]
"""Takes the id of a node, and returns its URL or ""."""


def mark_up(text: str, find_address: FindAddress | None = None, limit: int = _LONGEST_SENTENCE) -> str:
    """Return a text on one line, cut to the limit. Its names are code, and links too if they have an address."""
    pieces = []
    for part in parts_of(text):
        if limit <= len("..."):
            pieces.append("...")
            break
        words = part.text if isinstance(part, CodeSpan) else part
        shown = shorten(words, limit)
        if isinstance(part, CodeSpan):
            address = find_address(part.unique_id) if find_address and part.unique_id else ""
            pieces.append(_link(escape_as_code(shown), address))
        else:
            pieces.append(escape_markdown(shown))
        if shown != words:
            break
        limit -= len(words)
    return "".join(pieces).strip()


def mark_up_place(place: LinkedPlace) -> str:
    """Return a file and line as code, and as a link if it has an address."""
    return _link(escape_as_code(without_middle(place.label, _LONGEST_PLACE)), place.address)


def fold(summary: str, blocks: Iterable[str]) -> str:
    """Return blocks that open at a click, or "" if there are none. The summary is read as HTML, not as Markdown."""
    body = "\n\n".join(filter(None, blocks))
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def fence(lines: Sequence[str], language: str) -> list[str]:
    """Return the lines in a fence that is longer than any run of backticks in them, so that none can close it."""
    longest_run = max(map(len, re.findall("`+", "".join(lines))), default=0)
    ticks = "`" * max(3, longest_run + 1)
    return [f"{ticks}{language}", *lines, ticks]


def join_what_fits(blocks: Iterable[str], room: int, separator: str = "\n") -> str:
    """Join as many of the blocks as fit in `room` characters, and say so if any is left out."""
    kept: list[str] = []
    for block in filter(None, blocks):
        room -= len(block) + len(separator)
        if room < 0:
            return "\n\n".join(filter(None, [separator.join(kept), CUT_SHORT]))
        kept.append(block)
    return separator.join(kept)


def fit_with_links(
    lay_out: Callable[[FindAddress | None], Iterable[str]], find_address: FindAddress, room: int, separator: str = "\n"
) -> str:
    """Join the blocks that `lay_out` gives with links, if they all fit. Otherwise join as many as fit without links."""
    linked = join_what_fits(lay_out(find_address), room, separator)
    return join_what_fits(lay_out(None), room, separator) if linked.endswith(CUT_SHORT) else linked


def _link(markdown: str, address: str) -> str:
    return f"[{markdown}]({address})" if address else markdown
