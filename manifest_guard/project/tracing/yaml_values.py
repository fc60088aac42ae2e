"""YAML with positions, read as YAML 1.1 the way dbt v1 reads it."""

import re
from typing import Any

import yaml

from manifest_guard.project.discovery import MAX_NESTING
from manifest_guard.project.tracing.written import BOM, TextFile, Untraceable, WrittenValue

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # dbt's choice too; only this one takes a tab after a colon
_RESOLVER = yaml.resolver.Resolver()
_STRING, _MERGE = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
_MERGE_KEY = object()
_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*(?:\s|#[^\r\n\x85\u2028\u2029]*)*)*")
# Top-level keys under which an anchor is only declared, so that its own key says nothing about its meaning.
_DECLARATIONS = re.compile(r"vars|anchors|definitions|x[-_].*|[_.].*")


def read_yaml(file: TextFile) -> WrittenValue:
    """The file's document. An alias shares what it stands for, so nothing is ever expanded."""
    try:
        return _Builder(file).document()
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:  # as PyYAML refuses a scalar
        mark = getattr(error, "problem_mark", None)
        place = f"{file.name}:{mark.line + 1}" if mark else file.name
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise Untraceable(f"{place} is not valid YAML: {problem}.") from None


class _Builder:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._offset = len(file.text) - len(file.text.lstrip(BOM))  # libyaml's positions leave it out
        self._anchors: dict[str, WrittenValue] = {}
        self._open: list[tuple[Any, list[WrittenValue]]] = []  # each unfinished collection's first event and children

    def document(self) -> WrittenValue:
        root = None
        for event in yaml.parse(self._file.text[self._offset :], _LOADER):
            if root and isinstance(event, yaml.DocumentStartEvent):
                raise _refusal("a second document starts here", event)
            if isinstance(event, yaml.CollectionStartEvent):
                self._open.append((event, []))
                if len(self._open) > MAX_NESTING:
                    raise Untraceable(f"{self._file.name} is nested deeper than the limit of {MAX_NESTING}.")
            elif value := self._finished(event):
                if self._open:
                    self._open[-1][1].append(value)
                else:
                    root = value
        return root or WrittenValue(self._file, self._offset, self._offset, None)

    def _finished(self, event: Any) -> WrittenValue | None:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if isinstance(event, yaml.ScalarEvent):
            first, data = event, self._scalar(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            first, children = self._open.pop()
            data = _mapping(children) if isinstance(event, yaml.MappingEndEvent) else children
        else:
            return None
        value = self._spanning(first, event, data)
        if first.anchor or first.tag:
            properties = _PROPERTIES.match(self._file.text, value.start, value.end)
            value.start, value.tagged = properties.end() if properties else value.start, bool(first.tag)
        if first.anchor:
            if first.anchor in self._anchors:
                raise _refusal(f"&{first.anchor} is defined twice", first)
            self._anchors[first.anchor] = value
            keys = self._keys()
            value.uses = self._as_key() or frozenset(keys[-1:] if keys and not _DECLARATIONS.fullmatch(keys[0]) else ())
        return value

    def _alias(self, event: Any) -> WrittenValue:
        if not (anchor := self._anchors.get(event.anchor)):
            raise _refusal(f"*{event.anchor} has no anchor above it", event)
        anchor.uses |= self._as_key() or frozenset(self._keys()[-1:])
        alias = self._spanning(event, event, anchor.data)
        alias.anchor = anchor
        return alias

    def _as_key(self) -> frozenset[str]:
        """One more use of what is being read, if it stands as a key: an edit to it would rename that."""
        is_key = any(isinstance(event, yaml.MappingStartEvent) and not len(items) % 2 for event, items in self._open)
        return frozenset(["a key"] if is_key else ())

    def _keys(self) -> list[str]:
        """The keys that lead to the value being read."""
        mappings = (children for event, children in self._open if isinstance(event, yaml.MappingStartEvent))
        return [_key_text(children[-1]).lstrip("+ ") for children in mappings if len(children) % 2]

    def _spanning(self, first: Any, last: Any, data: Any) -> WrittenValue:
        return WrittenValue(self._file, first.start_mark.index + self._offset, last.end_mark.index + self._offset, data)

    @staticmethod
    def _scalar(event: Any) -> Any:
        tag = event.tag
        if tag in (None, "!"):
            tag = _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
        if tag in (_STRING, _MERGE):
            return event.value if tag == _STRING else _MERGE_KEY
        node = yaml.ScalarNode(tag, event.value, event.start_mark)
        return yaml.constructor.SafeConstructor().construct_document(node)


def _refusal(problem: str, event: Any) -> yaml.YAMLError:
    """For what parses, and both v1 and v2 refuse. What only v1 refuses, such as unquoted Jinja, is let through."""
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _mapping(children: list[WrittenValue]) -> dict[str, WrittenValue]:
    merged: dict[str, WrittenValue] = {}
    own: dict[str, WrittenValue] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.data is _MERGE_KEY:
            for other in reversed(value.data if isinstance(value.data, list) else [value]):
                merged |= other.pairs
        else:
            value.key = key
            own[_key_text(key)] = value
    return merged | own


def _key_text(key: WrittenValue) -> str:
    """As JSON spells the key."""
    if isinstance(key.data, dict | list):
        return key.text
    return str(key.data).lower() if isinstance(key.data, bool) else str(key.data)
