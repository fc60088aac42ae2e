"""Repairing the entries of one batch until an engine takes them."""

import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from manifest_guard.engines.loading.corrections import correct_value
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import place_of, route_of
from manifest_guard.manifest.reading import Quirk
from manifest_guard.words import format_path


class Remark(Enum):
    """What stands for a value in a change that has none to show."""

    ABSENT = "absent"
    REPEATED = "a repeated key"
    LAST = "its last value"
    SURROGATE = "half a surrogate pair"
    REPLACED = "U+FFFD"
    BYTE_ORDER_MARK = "a byte-order mark"
    GZIP = "gzip"
    UTF_16 = "UTF-16"
    UTF_8 = "plain UTF-8"


_ROUNDS = 8  # a repair can bring out the next fault, which a union hid
_RELATION_KEYS = frozenset(
    ("database", "schema", "alias", "identifier", "relation_name", "target_database", "target_schema", "quoting")
)
# Nothing is invented for these, or removed from them: they say what a node is, and whether it exists.
_IDENTITY_KEYS = frozenset(
    ("name", "unique_id", "resource_type", "package_name", "source_name", "fqn", "path", "original_file_path")
) | {"checksum", "version", "config", "depends_on", "enabled", "materialized", "adapter_type"}
# Fields of an entry whose parts only describe the node, so that a part which the engine cannot read can go.
_DESCRIPTIVE = {"config": 2, "columns": 3, "freshness": 1, "external": 1, "docs": 1}  # the shortest removable route
_EARLY_V2_SCHEMA = re.compile(r"(?<=/manifest/)v20(?=\.json$)")


class Replacement(NamedTuple):
    old: Any
    new: Any
    exact: bool
    """Whether the project, parsed by the engine, will hold this same value."""


class Unsound(Exception):
    """Why a fault must stay. The message completes "No sound copy: ..."."""


class BatchRepair:
    """Alters a batch's value in place. Paths start at the root of the manifest."""

    def __init__(self, section: str, value: Any) -> None:
        self._section = section
        self._root = {section: value}
        self.changes: dict[JsonPath, Replacement] = {}
        self.obstacles: dict[str, None] = {}

    @property
    def value(self) -> Any:
        return self._root[self._section]

    def satisfy(self, loader: Loader, *, only_exact: bool = False) -> None:
        for _ in range(_ROUNDS):
            faults = loader.faults(self._section, self.value)
            earlier = set(self.changes)
            if not sum(self._mend(fault, earlier, only_exact) for fault in faults):
                return

    def settle(self, quirks: Sequence[Quirk]) -> None:
        """Keep the reader's stand-ins for text that only some parsers take, where dbt v1 would read the same."""
        for kind, path, text in quirks:
            if kind == "too-deep":
                self.obstacles[f"{format_path(path[:4])} is nested too deep, and cutting it would lose data"] = None
            elif kind == "duplicate-key" and len(path) <= 2 and self._section != "metadata":
                self.obstacles[f"{format_path(path)} is in the file twice, and one would have to be dropped"] = None
            elif kind == "not-finite" and self._holder(path) is not None:
                self._put(path, Replacement(float(text), text, exact=False))
            elif kind == "duplicate-key":
                self.changes[path] = Replacement(Remark.REPEATED, Remark.LAST, exact=True)
            elif kind == "lone-surrogate":
                self.changes[path] = Replacement(Remark.SURROGATE, Remark.REPLACED, exact=False)

    def _mend(self, fault: LoadFault, earlier: set[JsonPath], only_exact: bool) -> bool:
        path = fault.path
        if self._holder(path) is None or (path in self.changes and path not in earlier):
            return False
        failed = next((path[:end] for end in range(len(path), 2, -1) if self._was_converted(path[:end], earlier)), None)
        try:
            change = None if failed or path in earlier else _replacement(fault)
            if not change:
                is_needed = fault.expected.missing
                path, change = self._removal(failed or (path[:-1] if is_needed else path), fault)
        except Unsound as reason:
            self.obstacles |= {} if only_exact else {str(reason): None}
            return False
        if only_exact and not change.exact:
            return False
        self._put(path, change)
        return True

    def _was_converted(self, path: JsonPath, earlier: set[JsonPath]) -> bool:
        return path in earlier and self.changes[path].old not in (None, Remark.ABSENT) and self._has(path)

    def _removal(self, path: JsonPath, fault: LoadFault) -> tuple[JsonPath, Replacement]:
        while isinstance(path[-1], int):
            path = path[:-1]
        route = route_of(path)
        if path[-1] == "supported_languages" and isinstance(fault.path[-1], int):
            languages = self._holder(path)[path[-1]]
            return path, Replacement(languages, [name for name in languages if name != fault.value], exact=True)
        is_removable = route and len(route) >= _DESCRIPTIVE.get(str(route[0]), len(route) + 1)
        if not is_removable or _subject(path) in _IDENTITY_KEYS | _RELATION_KEYS or not self._has(path):
            raise Unsound(f"no value for {place_of(fault.path)} can be told from the file")
        return path, Replacement(self._holder(path)[path[-1]], Remark.ABSENT, exact=False)

    def _put(self, path: JsonPath, change: Replacement) -> None:
        holder = self._holder(path)
        if change.new is Remark.ABSENT:
            del holder[path[-1]]
        else:
            holder[path[-1]] = change.new
        first = self.changes.get(path, change)
        self.changes[path] = change._replace(old=first.old, exact=first.exact and change.exact)

    def _has(self, path: JsonPath) -> bool:
        holder = self._holder(path)
        return isinstance(holder, list) or path[-1] in (holder or ())

    def _holder(self, path: JsonPath) -> Any:
        """The container of the last step; None if an earlier change has taken it away."""
        holder: Any = self._root
        try:
            for step in path[:-1]:
                holder = holder[step]
        except (KeyError, IndexError, TypeError):
            return None
        return holder if isinstance(holder, list if isinstance(path[-1], int) else dict) else None


def _subject(path: JsonPath) -> str | int:
    """The field or config that a path is in."""
    route = route_of(path) or path
    return route[1] if route[0] == "config" and route[1:] else route[0]


def _replacement(fault: LoadFault) -> Replacement | None:
    path, value, expected = fault.path, fault.value, fault.expected
    subject = _subject(path)
    if path == ("metadata", "dbt_schema_version"):
        relabelled, count = _EARLY_V2_SCHEMA.subn("v12", str(value))
        if not count:
            raise Unsound("the engine does not read this schema version, and a new label would not make it one")
        return Replacement(value, relabelled, exact=True)
    if fault.cause != "value":
        raise Unsound(f"a value of {place_of(path)} that loads would change what the project means")
    if subject == "refs" and isinstance(value, list) and len(value) in (1, 2):  # before 1.5
        return Replacement(
            value, {"name": value[-1], "package": value[0] if value[1:] else None, "version": None}, True
        )
    new = correct_value(path[-1], value, expected)
    if subject in _RELATION_KEYS and (new is None or type(value) in (bool, float, list)):
        raise Unsound(f"any value for {place_of(path)} would be a guess at the relation that the node names")
    if new is not None and not (value is None and (len(path) == 2 or path == ("nodes",))):
        # YAML has lost whether true was typed as yes, and 3.1 as 3.10.
        is_respelled = isinstance(new, str) and not expected.choices and type(value) in (bool, float)
        return Replacement(value, new, exact=not is_respelled)
    if path[0] == "docs" and path[2:] == ("name",) and value is None:
        return Replacement(None, str(path[1]).rpartition(".")[2], exact=True)  # as dbt 1.12 names it
    return _blank(fault) if value is None and subject not in _IDENTITY_KEYS and len(path) > 2 else None


def _blank(fault: LoadFault) -> Replacement | None:
    """An empty value for a key that is absent or null."""
    expected = fault.expected
    if expected.choices or ("config" in fault.path[2:-1] and "string" in expected.types):
        return None  # an empty setting is not an unset one
    blanks: dict[str, Any] = {"object": {}, "array": [], "string": ""}
    blank = next((blank for name, blank in blanks.items() if name in expected.types), None)
    return None if blank is None else Replacement(Remark.ABSENT if expected.missing else None, blank, exact=False)
