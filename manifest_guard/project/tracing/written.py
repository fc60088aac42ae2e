"""Values as a project's files spell them, whichever language they are in."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from manifest_guard.findings import Source

BOM = "\ufeff"
EXPRESSION: Any = ...  # the data of code that is not a literal
_LINE_END = re.compile(r"\r\n?|\n")


class Untraceable(Exception):
    """A file that may set the value cannot be read. The message is a sentence for the user."""


@dataclass(eq=False)
class TextFile:
    name: str
    """Relative to the project, with forward slashes."""
    text: str
    """Every character of the file, a byte-order mark and carriage returns included."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [int(self.text.startswith(BOM)), *(match.end() for match in _LINE_END.finditer(self.text))]

    def source(self, start: int, end: int) -> Source:
        """The first line of a span."""
        line = bisect_right(self._line_starts, start)
        first = self._line_starts[line - 1]
        line_end = _LINE_END.search(self.text, start)
        last = line_end.start() if line_end else len(self.text)
        return Source(self.name, line, start - first + 1, min(end, last) - start, self.text[first:last])


@dataclass(eq=False, slots=True, repr=False)
class WrittenValue:
    file: TextFile
    start: int
    end: int
    data: Any
    """A scalar, a list or dict of `WrittenValue`, or `EXPRESSION`."""
    language: Literal["yaml", "jinja", "python"] = "yaml"
    key: "WrittenValue | None" = None
    """In YAML, the key that it stands under."""
    template: "WrittenValue | None" = None
    """For a Jinja argument, the computed value that it is part of."""
    anchor: "WrittenValue | None" = None
    """For a YAML alias, what it stands for."""
    uses: frozenset[str] = frozenset()
    """For a YAML anchor, the keys that take its value."""
    tagged: bool = False
    _named: "dict[str, WrittenValue] | None" = None

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def is_computed(self) -> bool:
        is_template = self.language == "yaml" and isinstance(self.data, str)
        return self.data is EXPRESSION or (is_template and ("{{" in self.data or "{%" in self.data))

    @property
    def source(self) -> Source:
        """Where to point. A list or mapping that starts below its key is shown by the key."""
        below = self.key and isinstance(self.data, dict | list) and self.text[:1] not in "[{*"
        shown = self.key if below and self.key else self
        return self.file.source(shown.start, shown.end)

    @property
    def pairs(self) -> "dict[str, WrittenValue]":
        return self.data if isinstance(self.data, dict) else {}

    def get(self, key: str) -> "WrittenValue | None":
        return self.pairs.get(key)

    def scalar(self, key: str) -> str:
        """The text of the scalar under `key`, or nothing."""
        found = self.get(key)
        return "" if not found or found.data is None or isinstance(found.data, dict | list) else str(found.data)

    def items(self, key: str) -> "list[WrittenValue]":
        found = self.get(key)
        return found.data if found and isinstance(found.data, list) else []

    def named(self, key: str, name: str) -> "WrittenValue | None":
        """The item called `name` in the list under `key`. dbt matches a name in any case when it has to."""
        if not (holder := self.get(key)):
            return None
        if holder._named is None:
            names = [(item.scalar("name"), item) for item in self.items(key)]
            holder._named = {name.lower(): item for name, item in names} | dict(names)
        return holder._named.get(name) or holder._named.get(name.lower())

    def leaves(self) -> Iterator[Any]:
        """Every key and scalar inside, in order. Aliases can make this all but endless."""
        pending: list[Any] = [self]
        while pending:
            item = pending.pop()
            data = item.data if isinstance(item, WrittenValue) else item
            if isinstance(data, dict):
                pending += reversed([part for pair in data.items() for part in pair])
            elif isinstance(data, list):
                pending += reversed(data)
            else:
                yield data
