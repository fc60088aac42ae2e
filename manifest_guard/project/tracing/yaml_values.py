"""Reads YAML into values that know their positions. It reads YAML 1.1, as dbt v1 does.

What both v1 and v2 refuse is refused here. What only v1 refuses, such as Jinja without quotes, is let through.
"""

import re
from typing import Any

import yaml

from manifest_guard.project.discovery import MAX_NESTING
from manifest_guard.project.tracing.written import BOM, TextFile, UntraceableError, WrittenValue

# dbt prefers the C loader too, and only that one takes a tab after a colon.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_STRING_TAG = "tag:yaml.org,2002:str"
_MERGE_TAG = "tag:yaml.org,2002:merge"
# The data of the key `<<`, which merges other mappings into its own.
_MERGE_KEY = object()
# The `&anchor` and `!tag` in front of a value, with the spaces and comments that follow them.
_ANCHOR_AND_TAG = re.compile(r"(?:[&!][^\s,\]}]*(?:\s|#[^\r\n\x85\u2028\u2029]*)*)*")
# Top-level keys under which an anchor is only declared, so that its own key says nothing about its meaning.
_DECLARING_KEY = re.compile(r"vars|anchors|definitions|x[-_].*|[_.].*")
# The use of an anchored value that stands as a key, which an edit would rename. Advice quotes these words.
_USED_AS_KEY = frozenset(["a key"])


def read_yaml(file: TextFile) -> WrittenValue:
    """Return a file's document, or raise Untraceable. An alias shares its anchor's data, so nothing is expanded."""
    try:
        return _DocumentBuilder(file).build()
    # For a scalar that does not suit its tag, PyYAML lets Python's own errors through.
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file.name}:{mark.line + 1}" if mark else file.name
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise UntraceableError(f"{place} is not valid YAML: {problem}.") from None


class _DocumentBuilder:
    """A builder that puts one file's values together from PyYAML's events, with a stack in the place of recursion."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._offset = len(file.text) - len(file.text.lstrip(BOM))  # libyaml's positions leave out a byte-order mark.
        self._anchors: dict[str, WrittenValue] = {}
        self._unfinished: list[tuple[Any, list[WrittenValue]]] = []
        """The first event and the children so far of each open collection. In a mapping, keys and values alternate."""

    def build(self) -> WrittenValue:
        """Return the document, which for an empty file is a null."""
        root = None
        for event in yaml.parse(self._file.text[self._offset :], _LOADER):
            if root and isinstance(event, yaml.DocumentStartEvent):
                raise _make_error("a second document starts here", event)
            if isinstance(event, yaml.CollectionStartEvent):
                self._unfinished.append((event, []))
                if len(self._unfinished) > MAX_NESTING:
                    raise UntraceableError(f"{self._file.name} is nested deeper than the limit of {MAX_NESTING}.")
            elif value := self._finish_value(event):
                if self._unfinished:
                    _, siblings = self._unfinished[-1]
                    siblings.append(value)
                else:
                    root = value
        return root or WrittenValue(self._file, self._offset, self._offset, None)

    def _finish_value(self, event: Any) -> WrittenValue | None:
        """Return the value that ends with this event, or None for an event of the stream or the document."""
        if isinstance(event, yaml.AliasEvent):
            return self._read_alias(event)
        if isinstance(event, yaml.ScalarEvent):
            first_event = event
            data = _read_scalar(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            first_event, children = self._unfinished.pop()
            if isinstance(event, yaml.MappingEndEvent):
                data = _build_mapping(children)
            else:
                data = children
        else:
            return None
        value = self._make_value(first_event, event, data)
        if first_event.anchor or first_event.tag:
            value.tagged = bool(first_event.tag)
            # An edit must leave the anchor and the tag, so the value starts after them.
            if prefix := _ANCHOR_AND_TAG.match(self._file.text, value.start, value.end):
                value.start = prefix.end()
        if first_event.anchor:
            self._define_anchor(first_event, value)
        return value

    def _define_anchor(self, event: Any, value: WrittenValue) -> None:
        """Record an anchored value, and the use that it has in its own place."""
        if event.anchor in self._anchors:
            raise _make_error(f"&{event.anchor} is defined twice", event)
        self._anchors[event.anchor] = value
        keys = self._list_open_keys()
        if self._is_reading_key():
            value.uses = _USED_AS_KEY
        elif keys and not _DECLARING_KEY.fullmatch(keys[0]):
            value.uses = frozenset([keys[-1]])

    def _read_alias(self, event: Any) -> WrittenValue:
        """Return the value of an alias, and record this use of its anchor."""
        anchor = self._anchors.get(event.anchor)
        if not anchor:
            raise _make_error(f"*{event.anchor} has no anchor above it", event)
        if self._is_reading_key():
            anchor.uses |= _USED_AS_KEY
        elif keys := self._list_open_keys():
            anchor.uses |= {keys[-1]}
        alias = self._make_value(event, event, anchor.data)
        alias.anchor = anchor
        return alias

    def _is_reading_key(self) -> bool:
        """Return True if the value being read is a key of a mapping, or a part of one."""
        return any(
            isinstance(event, yaml.MappingStartEvent) and len(children) % 2 == 0 for event, children in self._unfinished
        )

    def _list_open_keys(self) -> list[str]:
        """Return the keys that lead to the value being read, the outermost first, and without the `+` of a config."""
        keys = []
        for event, children in self._unfinished:
            if isinstance(event, yaml.MappingStartEvent) and len(children) % 2 == 1:
                keys.append(_spell_key(children[-1]).lstrip("+ "))
        return keys

    def _make_value(self, first_event: Any, last_event: Any, data: Any) -> WrittenValue:
        start = first_event.start_mark.index + self._offset
        end = last_event.end_mark.index + self._offset
        return WrittenValue(self._file, start, end, data)


def _read_scalar(event: Any) -> Any:
    """Return a scalar's Python value, of the type that its tag or its spelling gives it."""
    tag = event.tag
    if tag in (None, "!"):
        tag = _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
    if tag == _STRING_TAG:
        return event.value
    if tag == _MERGE_TAG:
        return _MERGE_KEY
    node = yaml.ScalarNode(tag, event.value, event.start_mark)
    return yaml.constructor.SafeConstructor().construct_document(node)


def _build_mapping(children: list[WrittenValue]) -> dict[str, WrittenValue]:
    """Pair up keys and values. A mapping's own keys win over those that `<<` merges, and of those the first wins."""
    merged: dict[str, WrittenValue] = {}
    own: dict[str, WrittenValue] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.data is _MERGE_KEY:
            others = value.data if isinstance(value.data, list) else [value]
            for other in reversed(others):
                merged |= other.pairs
        else:
            value.key = key
            own[_spell_key(key)] = value
    return merged | own


def _spell_key(key: WrittenValue) -> str:
    """Return a key as the manifest's JSON spells it."""
    if isinstance(key.data, dict | list):
        return key.text
    if isinstance(key.data, bool):
        return str(key.data).lower()
    return str(key.data)


def _make_error(problem: str, event: Any) -> yaml.YAMLError:
    """Return an error like PyYAML's own, for YAML that parses but that both v1 and v2 refuse."""
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
