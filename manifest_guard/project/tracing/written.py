"""A value as a project's file spells it, with its position, whether the file is YAML, Jinja or Python."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from manifest_guard.findings import Source

BOM = "\ufeff"
EXPRESSION: Any = ...
"""The data of a piece of code that is not a literal."""
_LINE_END = re.compile(r"\r\n?|\n")


class UntraceableError(Exception):
    """A file that may set the value cannot be read. The message is a sentence for the user."""


@dataclass(eq=False)
class TextFile:
    """The name and the text of one file of the project."""

    name: str
    """Relative to the project, with forward slashes."""
    text: str
    """Every character of the file, a byte-order mark and carriage returns included."""

    def locate_span(self, start: int, end: int) -> Source:
        """Return the line and column of `text[start:end]`. A span of several lines is cut to its first."""
        line = bisect_right(self._line_starts, start)
        line_start = self._line_starts[line - 1]
        excerpt = self._lines[line - 1]
        line_end = max(start, line_start + len(excerpt))
        return Source(
            self.name,
            line,
            column=start - line_start + 1,
            length=min(end, line_end) - start,
            excerpt=excerpt,
        )

    @cached_property
    def _lines(self) -> list[str]:
        """The lines, which all the places in one of them share."""
        return _LINE_END.split(self.text.removeprefix(BOM))

    @cached_property
    def _line_starts(self) -> list[int]:
        first = len(BOM) if self.text.startswith(BOM) else 0
        return [first, *(match.end() for match in _LINE_END.finditer(self.text))]


@dataclass(eq=False, slots=True, repr=False)
class WrittenValue:
    """A value that stands at `file.text[start:end]`. Two are equal only if they are the same object.

    The look-ups never raise. On a value of another shape than they expect, they find nothing.
    """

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
    """Whether a YAML tag, such as `!!str`, gives its type."""
    _items_by_name: "dict[str, WrittenValue] | None" = None
    """For a list, the index that `named` builds the first time that it is needed."""

    @property
    def text(self) -> str:
        """The characters that spell it, with any quotes."""
        return self.file.text[self.start : self.end]

    @property
    def is_computed(self) -> bool:
        """Whether only running the code can give its value: it is an expression, or a YAML string with Jinja."""
        if self.language == "yaml" and isinstance(self.data, str):
            return "{{" in self.data or "{%" in self.data
        return self.data is EXPRESSION

    @property
    def source(self) -> Source:
        """The place that a report points at. A list or mapping that starts below its key is shown by the key."""
        if self.key and isinstance(self.data, dict | list) and self.text[:1] not in "[{*":
            return self.file.locate_span(self.key.start, self.key.end)
        return self.file.locate_span(self.start, self.end)

    @property
    def pairs(self) -> "dict[str, WrittenValue]":
        """The values of a mapping, by key."""
        return self.data if isinstance(self.data, dict) else {}

    def get(self, key: str) -> "WrittenValue | None":
        """Return the value under a key of this mapping, or None."""
        return self.pairs.get(key)

    def get_text(self, key: str) -> str:
        """Return the scalar under a key as text. It is empty for a missing key, a null, a list or a mapping."""
        value = self.get(key)
        if not value or value.data is None or isinstance(value.data, dict | list):
            return ""
        return str(value.data)

    def get_list(self, key: str) -> "list[WrittenValue]":
        """Return the items of the list under a key."""
        value = self.get(key)
        if value and isinstance(value.data, list):
            return value.data
        return []

    def find_named(self, key: str, name: str) -> "WrittenValue | None":
        """Return the item with this `name:` in the list under a key. Like dbt, ignore case if none matches exactly."""
        listing = self.get(key)
        if not listing:
            return None
        if listing._items_by_name is None:
            names = [(item.get_text("name"), item) for item in self.get_list(key)]
            listing._items_by_name = {item_name.lower(): item for item_name, item in names} | dict(names)
        return listing._items_by_name.get(name) or listing._items_by_name.get(name.lower())

    def walk_leaves(self) -> Iterator[Any]:
        """Yield every key and scalar inside, in order. Aliases can make this all but endless."""
        pending: list[Any] = [self]
        while pending:
            item = pending.pop()
            data = item.data if isinstance(item, WrittenValue) else item
            if isinstance(data, dict):
                for key, value in reversed(data.items()):
                    pending += (value, key)
            elif isinstance(data, list):
                pending += reversed(data)
            else:
                yield data
