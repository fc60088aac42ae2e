"""How dbt v2 reads a `.env` file. `tests/engines/test_env_file.py` holds this equal to 2.0.0a4.

It reads in two passes, which disagree in places: one finds where a statement ends, and one reads its value.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# Unicode's white space. Python's own idea of it takes in four control characters more.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BLANK = _SPACE.replace("\n", "").replace("\r", "")
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_COMMENT_LINE = re.compile(rf"[{_BLANK}\r]*#[^\n]*\n?")
# Blanks count in pairs here, so a `#` after an even number of them does not hide the quotes that follow it.
_STRETCH = re.compile(
    rf"""(?P<end>[{_BLANK}]?\n|\Z)
    | (?P<comment>[{_BLANK}]\#[^\n]*\n?)
    | [{_BLANK}]? (?: \\(?:[^\n]|(?=\n)) | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | [{_BLANK}][^\\'"]
    | [^{_BLANK}\\'"]""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(rf"[{_SPACE}]*(?:export[{_SPACE}]+)?([A-Za-z_][A-Za-z0-9_.]*)[{_SPACE}]*=[{_SPACE}]*")
# A bare name has no underscore. The character after it is taken as it is, even a quote, unless it is another `$`.
_REFERENCE = re.compile(r"\$(?:\{(?P<braced>[^}]*)\}|(?!\{)(?P<bare>[^\W_]*)(?P<next>[^$]?))")
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "$": "$", " ": " ", "n": "\n", "": ""}
_LONGEST_VALUE = 1 << 20  # References can double a value on each line.


class Reading(NamedTuple):
    variables: dict[str, str]
    """Those that the file adds to the environment."""
    stop_line: int | None
    """The line at which v2 gives up."""
    problem: str
    """What that line has, in words that quote none of it."""


class _Unreadable(Exception):
    """The message is the `problem` of a reading."""


def read_as_v2(content: bytes, shell: Mapping[str, str]) -> Reading:
    text = content.decode("utf-8-sig", errors="surrogateescape")
    known, start = dict(shell), 0
    stop_line, problem = None, ""
    try:
        while start < len(text):
            statement, end = _statement_at(text, start)
            if _NOT_UTF_8.search(text, start, end):
                raise _Unreadable("bytes that are not UTF-8")
            if statement.strip(_SPACE):
                name, value = _assignment(statement.rstrip(_SPACE), known)
                known.setdefault(name, value)  # The shell wins, and then the first line.
            start = end
    except _Unreadable as error:
        stop_line, problem = text.count("\n", 0, start) + 1, str(error)
    return Reading({name: value for name, value in known.items() if name not in shell}, stop_line, problem)


def _statement_at(text: str, start: int) -> tuple[str, int]:
    """Return the statement without its comment, and where the next one starts."""
    if comment := _COMMENT_LINE.match(text, start):
        return "", comment.end()
    position = start
    while stretch := _STRETCH.match(text, position):
        if stretch.lastgroup:
            return text[start:position], stretch.end()
        position = stretch.end()
    if text[position:].lstrip(_BLANK).startswith(("'", '"')):
        raise _Unreadable("a quote that is never closed")
    raise _Unreadable("a space or a backslash at the very end of the file")


def _assignment(statement: str, known: Mapping[str, str]) -> tuple[str, str]:
    assignment = _ASSIGNMENT.match(statement)
    if not assignment:
        raise _Unreadable("no NAME= of letters, digits and underscores at its start")
    written = statement[assignment.end() :]
    if written.startswith("#"):
        return assignment[1], ""
    value = ""
    for piece in _pieces(written, known):
        value += piece
        if len(value) > _LONGEST_VALUE:
            raise _Unreadable("a value that is too long to follow")
    return assignment[1], value


def _pieces(written: str, known: Mapping[str, str]) -> Iterator[str]:
    """The parts of a value, with quotes, escapes and references resolved."""
    position, quote = 0, ""
    while position < len(written):
        character = written[position]
        position += 1
        if character == quote:
            quote = ""
        elif quote == "'":
            yield character
        elif character == "$":
            reference = _REFERENCE.match(written, position - 1)
            if not reference:
                raise _Unreadable("a ${ that is never closed")
            yield known.get(reference["braced"] or reference["bare"] or "", "") + (reference["next"] or "")
            position = reference.end()
        elif character == "\\":
            escaped = written[position : position + 1]
            if escaped not in _ESCAPES:
                raise _Unreadable("a backslash outside single quotes")
            yield _ESCAPES[escaped]
            position += 1
        elif quote:
            yield character
        elif character in "'\"":
            quote = character
        elif character in " \t":
            if written[position:].lstrip(" \t").startswith("#"):
                return
            raise _Unreadable("a space outside quotes")
        else:
            yield character
    if quote:
        raise _Unreadable("a quote that is never closed, or that closes right after a $NAME")
