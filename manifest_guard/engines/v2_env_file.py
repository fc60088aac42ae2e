"""Read a `.env` file as dbt v2 does. `tests/engines/test_env_file.py` holds this equal to 2.0.0a4.

v2 reads in two passes, which disagree in places: one finds where a statement ends, and one reads its value. At the
first statement that it cannot read, it keeps what it has and ignores the rest of the file.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from manifest_guard.errors import GuardError

# Unicode's white space. Python's own idea of it takes in four control characters more.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# White space that does not end a line.
_BLANK = _SPACE.replace("\n", "").replace("\r", "")
# Decoding with `surrogateescape` turns each byte that is not UTF-8 into one of these.
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_COMMENT_LINE = re.compile(rf"[{_BLANK}\r]*#[^\n]*\n?")
# One step of the first pass: the statement's end, a comment, an escape or a quoted string, or plain characters.
# Blanks count in pairs here, so a `#` after an even number of them does not hide the quotes that follow it.
_STRETCH = re.compile(
    rf"""(?P<end>[{_BLANK}]?\n|\Z)
    | (?P<comment>[{_BLANK}]\#[^\n]*\n?)
    | [{_BLANK}]? (?: \\(?:[^\n]|(?=\n)) | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | [{_BLANK}][^\\'"]
    | [^{_BLANK}\\'"]""",
    re.VERBOSE | re.DOTALL,
)
# The start of a statement, such as `export NAME = `. The group is the name.
_ASSIGNMENT = re.compile(rf"[{_SPACE}]*(?:export[{_SPACE}]+)?([A-Za-z_][A-Za-z0-9_.]*)[{_SPACE}]*=[{_SPACE}]*")
# `${NAME}` or `$NAME`.
# A bare name has no underscore. The character after it is taken as it is, even a quote, unless it is another `$`.
_REFERENCE = re.compile(r"\$(?:\{(?P<braced>[^}]*)\}|(?!\{)(?P<bare>[^\W_]*)(?P<next>[^$]?))")
# What may follow a backslash, and what the two then stand for. The empty key is the end of the value.
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "$": "$", " ": " ", "n": "\n", "": ""}
_MOST_CHARACTERS = 16_000_000


class V2EnvReading(NamedTuple):
    """What dbt v2 makes of a `.env` file."""

    variables: dict[str, str]
    """The variables that the file adds to the environment."""
    stop_line: int | None
    """The line at which v2 gives up, or None if it reads the whole file."""
    problem: str
    """What is wrong with that line, in words that quote none of it, since it may hold a secret."""


class _BadStatementError(Exception):
    """A statement at which v2 gives up. The message becomes `V2EnvReading.problem`."""


class ValueJoiner:
    """Makes the values of one `.env` file and bounds their total size, which references can double on each line."""

    def __init__(self) -> None:
        self._characters = 0

    def join(self, pieces: Iterable[str]) -> str:
        """Return the value that these pieces make, or raise GuardError if the file has passed its limit."""
        listed = list(pieces)
        self._characters += sum(map(len, listed))
        if self._characters > _MOST_CHARACTERS:
            raise GuardError(f"the values in .env expand to more than the limit of {_MOST_CHARACTERS:,} characters")
        return "".join(listed)


def read_as_v2(content: bytes, shell: Mapping[str, str]) -> V2EnvReading:
    """Return what v2 reads from the bytes of a `.env` file. `shell` holds the variables that are set already."""
    text = content.decode("utf-8-sig", errors="surrogateescape")
    variables = dict(shell)
    joiner = ValueJoiner()
    start = 0
    stop_line = None
    problem = ""
    try:
        while start < len(text):
            statement, end = _find_statement(text, start)
            if _NOT_UTF_8.search(text, start, end):
                raise _BadStatementError("bytes that are not UTF-8")
            if statement.strip(_SPACE):
                name, value = _read_assignment(statement.rstrip(_SPACE), variables, joiner)
                variables.setdefault(name, value)  # The shell wins, and then the first line.
            start = end
    except _BadStatementError as error:
        stop_line = text.count("\n", 0, start) + 1
        problem = str(error)
    added = {name: value for name, value in variables.items() if name not in shell}
    return V2EnvReading(added, stop_line, problem)


def _find_statement(text: str, start: int) -> tuple[str, int]:
    """Return the statement at `start` without its comment, and where the next one starts."""
    if comment := _COMMENT_LINE.match(text, start):
        return "", comment.end()
    position = start
    while stretch := _STRETCH.match(text, position):
        if stretch.lastgroup in ("end", "comment"):
            return text[start:position], stretch.end()
        position = stretch.end()
    if text[position:].lstrip(_BLANK).startswith(("'", '"')):
        raise _BadStatementError("a quote that is never closed")
    raise _BadStatementError("a space or a backslash at the very end of the file")


def _read_assignment(statement: str, variables: Mapping[str, str], joiner: ValueJoiner) -> tuple[str, str]:
    """Return the name and the value that a statement sets. The value may refer to `variables`."""
    assignment = _ASSIGNMENT.match(statement)
    if not assignment:
        raise _BadStatementError("no NAME= of letters, digits and underscores at its start")
    written = statement[assignment.end() :]
    if written.startswith("#"):
        return assignment[1], ""
    return assignment[1], joiner.join(_read_value_pieces(written, variables))


def _read_value_pieces(written: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Yield a value piece by piece, with its quotes, escapes and references resolved."""
    position = 0
    quote = ""  # This is the quote that is open, if any.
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
                raise _BadStatementError("a ${ that is never closed")
            name = reference["braced"] or reference["bare"] or ""
            yield variables.get(name, "") + (reference["next"] or "")
            position = reference.end()
        elif character == "\\":
            escaped = written[position : position + 1]
            if escaped not in _ESCAPES:
                raise _BadStatementError("a backslash outside single quotes")
            yield _ESCAPES[escaped]
            position += 1
        elif quote:
            yield character
        elif character in "'\"":
            quote = character
        elif character in " \t":
            if written[position:].lstrip(" \t").startswith("#"):
                return
            raise _BadStatementError("a space outside quotes")
        else:
            yield character
    if quote:
        raise _BadStatementError("a quote that is never closed, or that closes right after a $NAME")
