"""What the reader gives out, and the limits within which it does."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import JsonPath

# Sizes past which input is refused, so that time and memory stay bounded.
MAX_FILE_BYTES = 4 * 1024**3  # on disk, and again once unpacked
MAX_ENTRY_BYTES = 64 * 1024**2
MAX_DEPTH = 950  # about where dbt v1 runs out of Python stack; the root counts as 1
V2_MAX_DEPTH = 127

QuirkKind = Literal["byte-order-mark", "duplicate-key", "not-finite", "lone-surrogate", "too-deep"]
Flaw = Literal["corrupt", "encoding", "other-file"]


class Quirk(NamedTuple):
    """Something in the text that only some JSON parsers take.

    The batch holds a harmless stand-in: the last duplicate, a finite float, U+FFFD, an empty container.
    """

    kind: QuirkKind
    path: JsonPath
    text: str = ""


class Batch(NamedTuple):
    """Consecutive entries of one top-level section. Every section gives at least one batch; `metadata` exactly one."""

    section: str
    value: Any
    """The entries by id, or whatever the file has in place of that mapping."""
    raw: bytes
    """The JSON text of `value`."""
    quirks: Sequence[Quirk] = ()
    span: tuple[int, int] = (0, 0)
    """Where its entries start and end in the file."""

    @property
    def entries(self) -> dict[str, Any]:
        """The entries by id, or none if the section is not a mapping."""
        return self.value if isinstance(self.value, dict) else {}


class MalformedManifest(Exception):
    """An error for a file whose bytes are not a JSON object. `flaw` says which kind of fault it has."""

    def __init__(self, flaw: Flaw, message: str, help: str) -> None:
        super().__init__(message)
        self.flaw = flaw
        self.message = message
        self.help = help
