"""Cutting a manifest into batches of entries, so that the file is never whole in memory.

A piece that starts at a true boundary and parses once wrapped in braces also ends at one.
So a cut is first guessed and proved by orjson, and only searched for byte by byte when that fails.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import orjson

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import diagnosis
from manifest_guard.manifest.reading.batch import (
    MAX_DEPTH,
    MAX_ENTRY_BYTES,
    MAX_FILE_BYTES,
    Batch,
    MalformedManifest,
    Quirk,
)
from manifest_guard.manifest.reading.parsing import is_plain, parse, parse_carefully, require_sound_start

_KINDS = (
    b"model|test|seed|snapshot|source|macro|analysis|operation|unit_test|doc|exposure|metric|function|"
    b"semantic_model|saved_query"
)
# A comma before a key such as `"model.shop.orders": {`, which most likely starts an entry.
_BEFORE_UNIQUE_ID = re.compile(rb'(,)\s*"(?:%s)\.[^".]+\.[^"]+"\s*:\s*[{\[]' % _KINDS)
# A string, a bracket or a comma, in JSON whose escaped quotes have been blanked.
_TOKEN = re.compile(rb'"[^"]*"?|[{}\[\],]')
_QUOTE, _COMMA = b'",'
_TAIL_BYTES = 8192
_GUESSES = 2
BATCH_BYTES = 256 * 1024  # small enough for a batch's objects to stay in the processor's cache
_HEAD_BYTES = 2048
# A string, and the first character after it, which shows that the string was read to its end.
_KEY = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")[ \t\r\n]*(.)', re.DOTALL)


Vouches = Callable[[int, int], bool]
"""Whether the bytes from one position to another are already known to be sound."""


class _Piece(NamedTuple):
    """Some whole entries from the start of the buffer."""

    end: int
    """Where they end in the buffer."""
    text: bytes
    """Their JSON, in braces."""
    entries: Any
    quirks: list[Quirk]


def read_batches(
    read: Callable[[int], bytes], batch_bytes: int = BATCH_BYTES, vouches: Vouches | None = None
) -> Iterator[Batch]:
    """Yield the manifest that `read` gives, or raise MalformedManifest at the first fault."""
    return _BatchReader(read, batch_bytes, vouches or (lambda *_: False)).batches()


class _BatchReader:
    """A reader of one manifest. `_buffer` holds the bytes that are read and not yet taken, from byte `_position`."""

    def __init__(self, read: Callable[[int], bytes], batch_bytes: int, vouches: Vouches) -> None:
        self._read = read
        self._vouches = vouches
        self._batch_bytes = batch_bytes
        self._buffer = b""
        self._position = 0

    def batches(self) -> Iterator[Batch]:
        """Yield the batches of each top-level section in turn."""
        quirks = self._open_document()
        sections: set[str] = set()
        more = self._peek() != b"}"
        while more:
            section = self._take_key(quirks)
            if section in sections:
                quirks.append(Quirk("duplicate-key", (section,)))
            sections.add(section)
            batches: Iterable[Batch]
            if self._peek() == b"{" and section != "metadata":
                batches = self._take_entries(section)
            else:
                batches = [self._take_whole_value(section)]
            for batch in batches:
                if quirks:  # Those met outside any batch go with the next one.
                    batch = batch._replace(quirks=[*quirks, *batch.quirks])
                    quirks = []
                yield batch
            if more := self._peek() == b",":
                self._skip(1)
        self._expect(b"}", "expected ',' or '}'")
        if self._peek():
            raise diagnosis.diagnose_syntax("more text follows the manifest", self._position, self._buffer)

    def _open_document(self) -> list[Quirk]:
        """Take the opening brace, and return the quirk of a byte-order mark before it, if there is one."""
        self._fill(_HEAD_BYTES)
        quirks = []
        if self._buffer.startswith(codecs.BOM_UTF8):
            self._skip(len(codecs.BOM_UTF8))
            quirks.append(Quirk("byte-order-mark", ()))
        head = self._buffer[:_HEAD_BYTES]
        if diagnosis.detect_wide_encoding(head) or self._peek() != b"{":
            raise diagnosis.diagnose_non_object(head if head.strip() else self._buffer[:_HEAD_BYTES])
        self._skip(1)
        return quirks

    def _take_key(self, quirks: list[Quirk]) -> str:
        """Take a section's name and its colon. Any quirk in the name is added to `quirks`."""
        if self._peek() != b'"':
            raise self._diagnose("expected a key in double quotes")
        while not (match := _KEY.match(self._buffer)):
            self._grow(b"")
        key, found = parse(match[1], "", self._position)
        quirks.extend(quirk._replace(path=(key,)) for quirk in found)
        self._skip(match.end(1))
        self._expect(b":", "expected ':'")
        return str(key)

    def _take_whole_value(self, section: str) -> Batch:
        """Take a section that is not cut into batches: the metadata, or one that is no mapping."""
        while (end := _find_boundary(self._buffer, first=True)) is None:
            self._grow(b"")
        piece = self._buffer[:end]
        value, quirks = parse(piece, section, self._position)
        self._skip(end)
        return Batch(section, value, piece, quirks)

    def _take_entries(self, section: str) -> Iterator[Batch]:
        """Take a section that is a mapping, yielding about `batch_bytes` of its entries at a time."""
        self._skip(1)
        if self._peek() == b"}":
            self._skip(1)
            yield Batch(section, {}, b"{}")
            return
        seen: set[str] = set()
        more = True
        while more:
            self._fill(self._batch_bytes)
            end, piece, entries, quirks = self._guess_piece(section) or self._find_piece(section)
            more = self._buffer[end : end + 1] == b","
            span = self._position, self._position + end
            self._skip(end)
            if not entries:
                raise self._diagnose("expected a key in double quotes")
            self._expect(b"," if more else b"}", "expected ',' or '}'")
            if not seen.isdisjoint(entries):
                quirks += [Quirk("duplicate-key", (section, key)) for key in entries if key in seen]
            seen.update(entries)
            yield Batch(section, entries, piece, quirks, span)

    def _guess_piece(self, section: str) -> _Piece | None:
        """Return the entries up to a guessed boundary, or None if orjson proves no guess right."""
        for end in _guess_ends(self._buffer):
            piece = self._wrap_in_braces(end)
            try:
                entries = orjson.loads(piece)
            except orjson.JSONDecodeError:
                continue
            if self._vouches(self._position, self._position + end) or is_plain(piece, entries):
                return _Piece(end, piece, entries, [])
            return _Piece(end, piece, *parse_carefully(piece, section, self._position - 1))
        return None

    def _find_piece(self, section: str) -> _Piece:
        """Return the entries up to a boundary that is searched for, reading on until there is one."""
        while (end := _find_boundary(self._buffer, first=False)) is None:
            self._grow(b"{")
        piece = self._wrap_in_braces(end)
        return _Piece(end, piece, *parse(piece, section, self._position - 1))

    def _wrap_in_braces(self, end: int) -> bytes:
        return b"".join((b"{", memoryview(self._buffer)[:end], b"}"))

    def _grow(self, opening: bytes) -> None:
        """Read on, because the buffer holds no boundary. A lost quote or bracket looks the same, so rule that out."""
        size = len(self._buffer)
        if size >= MAX_ENTRY_BYTES:
            raise GuardError(f"the entry at byte {self._position} is over the limit of {MAX_ENTRY_BYTES >> 20} MiB")
        require_sound_start(opening + self._buffer, self._position - len(opening))
        self._fill(min(max(2 * size, self._batch_bytes), MAX_ENTRY_BYTES))
        if len(self._buffer) == size:
            raise diagnosis.diagnose_truncation(self._position + size)

    def _fill(self, size: int) -> None:
        """Read until the buffer holds `size` bytes, or the file ends."""
        while len(self._buffer) < size and (chunk := self._read(size - len(self._buffer))):
            self._buffer += chunk
        if self._position + len(self._buffer) > MAX_FILE_BYTES:
            raise GuardError(f"the manifest is over the limit of {MAX_FILE_BYTES >> 30} GiB")

    def _skip(self, size: int) -> None:
        self._buffer = self._buffer[size:]
        self._position += size

    def _peek(self) -> bytes:
        """Skip whitespace and return the next byte without taking it. At the end of the file it is empty."""
        start = self._position
        while True:
            self._skip(len(self._buffer) - len(self._buffer.lstrip(b" \t\r\n")))
            if self._buffer:
                return self._buffer[:1]
            if self._position - start > MAX_ENTRY_BYTES:
                raise GuardError(f"the whitespace at byte {start} is over the limit of {MAX_ENTRY_BYTES >> 20} MiB")
            self._fill(self._batch_bytes)
            if not self._buffer:
                return b""

    def _expect(self, byte: bytes, problem: str) -> None:
        if self._peek() != byte:
            raise self._diagnose(problem)
        self._skip(1)

    def _diagnose(self, problem: str) -> MalformedManifest:
        """Return the error for what stands at the start of the buffer, or for the file's end."""
        if not self._buffer:
            return diagnosis.diagnose_truncation(self._position)
        return diagnosis.diagnose_syntax(problem, self._position, self._buffer)


def find_likely_commas(text: bytes) -> Iterator[int]:
    """Yield a few commas near the end of `text` that stand before something like a unique id, the last first."""
    for tail in (_TAIL_BYTES, 8 * _TAIL_BYTES, len(text)):
        commas = [match.start() for match in _BEFORE_UNIQUE_ID.finditer(text, max(1, len(text) - tail))]
        if commas:
            yield from reversed(commas[-_GUESSES:])
            return


def _guess_ends(text: bytes) -> Iterator[int]:
    """Yield the places where a piece of `text` may end, the likeliest first.

    If the best comma fails, `text` has most likely run past the end of its section, so that end is tried next.
    """
    commas = find_likely_commas(text)
    yield from islice(commas, 1)
    try:
        orjson.loads(b"{" + text)
    except orjson.JSONDecodeError as error:  # It stops at what follows a whole object, and counts in characters.
        parsed = error.doc[1 : error.pos].encode().rstrip()
        if parsed.endswith(b"}"):
            yield len(parsed) - 1
    yield from commas


def _find_boundary(text: bytes, *, first: bool) -> int | None:
    """Return where the container that `text` starts in closes, or else its last comma. Return None if it has neither.

    With `first`, return the first of either. This goes token by token, so it is slow, but always right.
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
