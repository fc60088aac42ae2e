"""Finding where one entry ends and the next begins, without parsing."""

import re
from collections.abc import Iterator
from itertools import islice

import orjson

from manifest_guard.manifest.reading.limits import MAX_DEPTH

_KINDS = (
    b"model|test|seed|snapshot|source|macro|analysis|operation|unit_test|doc|exposure|metric|function|"
    b"semantic_model|saved_query"
)
_BEFORE_UNIQUE_ID = re.compile(rb'(,)\s*"(?:%s)\.[^".]+\.[^"]+"\s*:\s*[{\[]' % _KINDS)
_TOKEN = re.compile(rb'"[^"]*"?|[{}\[\],]')
_QUOTE, _COMMA = b'",'
_TAIL_BYTES = 8192
_GUESSES = 2


def likely_commas(text: bytes) -> Iterator[int]:
    """A few commas near the end of `text` that stand before something like a unique id."""
    for tail in (_TAIL_BYTES, 8 * _TAIL_BYTES, len(text)):
        commas = [match.start() for match in _BEFORE_UNIQUE_ID.finditer(text, max(1, len(text) - tail))]
        if commas:
            yield from reversed(commas[-_GUESSES:])
            return


def likely_ends(text: bytes) -> Iterator[int]:
    """Where a piece may end. If the best comma fails, `text` has most likely run past the end of its section."""
    commas = likely_commas(text)
    yield from islice(commas, 1)
    try:
        orjson.loads(b"{" + text)
    except orjson.JSONDecodeError as error:  # It stops at what follows a whole object, and counts in characters.
        parsed = error.doc[1 : error.pos].encode().rstrip()
        if parsed.endswith(b"}"):
            yield len(parsed) - 1
    yield from commas


def exact_boundary(text: bytes, *, first: bool) -> int | None:
    """The bracket that closes the container that `text` starts in, or else its last comma.

    With `first`, the first of either. None if `text` has neither.
    """
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    depth, comma = 0, None
    for match in _TOKEN.finditer(unescaped):
        at = match.start()
        byte = unescaped[at]
        if byte == _QUOTE:
            continue
        if byte == _COMMA:
            if not depth:
                comma = at
                if first:
                    break
        elif byte in b"{[":
            depth += 1
            if depth > MAX_DEPTH:
                break
        elif depth:
            depth -= 1
        else:
            return at
    return comma
