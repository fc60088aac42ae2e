"""Repairs the entries of one batch until an engine loads them.

A refused value is converted where its meaning is plain, and otherwise removed if it only describes the node. Where
neither is sound, the fault stays, and its reason is recorded as an obstacle.
"""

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

_MAX_ROUNDS = 8  # A repair can bring out the next fault, which a union in the schema hid.
# These fields and configs say which relation a node names.
_RELATION_KEYS = frozenset(
    ("database", "schema", "alias", "identifier", "relation_name", "target_database", "target_schema", "quoting")
)
# Nothing is invented for these, or removed from them: they say what a node is, and whether it exists.
_IDENTITY_KEYS = frozenset((
    "name", "unique_id", "resource_type", "package_name", "source_name", "fqn", "path", "original_file_path",
    "checksum", "version", "config", "depends_on", "enabled", "materialized", "adapter_type",
))  # fmt: skip
# The parts of these fields only describe the node, so a part that the engine cannot read can go. The number is the
# length of the shortest route that may be removed: `config.KEY` and `columns.NAME.KEY`, but all of `freshness`.
_SHORTEST_REMOVABLE_ROUTE = {"config": 2, "columns": 3, "freshness": 1, "external": 1, "docs": 1}
# This matches the `v20` that early previews of v2 wrote in the schema's URL, in place of `v12`.
_EARLY_V2_SCHEMA = re.compile(r"(?<=/manifest/)v20(?=\.json$)")


class Remark(Enum):
    """A phrase that stands for the old or new value in a change that has none to show."""

    ABSENT = "absent"
    REPEATED = "a repeated key"
    LAST = "its last value"
    SURROGATE = "half a surrogate pair"
    REPLACED = "U+FFFD"
    BYTE_ORDER_MARK = "a byte-order mark"
    GZIP = "gzip"
    UTF_16 = "UTF-16"
    UTF_8 = "plain UTF-8"


class Replacement(NamedTuple):
    """One change to the manifest. `old` and `new` are each a JSON value or a `Remark`."""

    old: Any
    new: Any
    is_exact: bool
    """Whether the project, parsed by the engine, will hold this same value."""


class _UnsoundRepairError(Exception):
    """A fault that must stay. The message completes "there is no sound copy: ..."."""


class BatchRepair:
    """The repair of one batch, whose value it alters in place. Paths start at the root of the manifest."""

    def __init__(self, section: str, value: Any) -> None:
        self._section = section
        self._root = {section: value}
        self.changes: dict[JsonPath, Replacement] = {}
        self.obstacles: dict[str, None] = {}
        """Why some faults must stay. The dict is an ordered set."""

    @property
    def value(self) -> Any:
        """Return the batch's value, as far as it has been repaired."""
        return self._root[self._section]

    def repair_for(self, loader: Loader, *, only_exact: bool = False) -> None:
        """Mend what the loader's engine refuses, round after round, until nothing more can be mended.

        With `only_exact`, make only the exact replacements, and record no obstacle for the faults that stay.
        """
        for _ in range(_MAX_ROUNDS):
            faults = loader.find_faults(self._section, self.value)
            changed_earlier = set(self.changes)
            mended = [self._mend(fault, changed_earlier, only_exact=only_exact) for fault in faults]
            if not any(mended):
                return

    def resolve_quirks(self, quirks: Sequence[Quirk]) -> None:
        """Deal with the text that only some JSON parsers take, for which the reader has put stand-ins in the batch.

        A stand-in is kept where dbt v1 would read the same, and is an obstacle where it loses data. A number such as
        NaN becomes a string.
        """
        for kind, path, text in quirks:
            is_section_or_entry = len(path) <= 2 and self._section != "metadata"
            if kind == "too-deep":
                self.obstacles[f"{format_path(path[:4])} is nested too deep, and cutting it would lose data"] = None
            elif kind == "duplicate-key" and is_section_or_entry:
                self.obstacles[f"{format_path(path)} is in the file twice, and one would have to be dropped"] = None
            elif kind == "duplicate-key":
                self.changes[path] = Replacement(Remark.REPEATED, Remark.LAST, is_exact=True)
            elif kind == "not-finite" and self._find_container(path) is not None:
                self._apply(path, Replacement(float(text), text, is_exact=False))
            elif kind == "lone-surrogate":
                self.changes[path] = Replacement(Remark.SURROGATE, Remark.REPLACED, is_exact=False)

    def _mend(self, fault: LoadFault, changed_earlier: set[JsonPath], *, only_exact: bool) -> bool:
        """Try to mend one fault, and return True if that changed something.

        `changed_earlier` has the paths that were changed before this round.
        """
        was_changed_this_round = fault.path in self.changes and fault.path not in changed_earlier
        if was_changed_this_round or self._find_container(fault.path) is None:
            return False
        try:
            path, change = self._choose_change(fault, changed_earlier)
        except _UnsoundRepairError as reason:
            if not only_exact:
                self.obstacles[str(reason)] = None
            return False
        if only_exact and not change.is_exact:
            return False
        self._apply(path, change)
        return True

    def _choose_change(self, fault: LoadFault, changed_earlier: set[JsonPath]) -> tuple[JsonPath, Replacement]:
        """Return the change that mends a fault, and where to make it. A value gets one conversion, and then goes."""
        path = fault.path
        if converted_path := self._find_failed_conversion(path, changed_earlier):
            return self._choose_removal(converted_path, fault)
        if path not in changed_earlier and (change := _find_replacement(fault)):
            return path, change
        if fault.expected.missing:  # No value can be found for a key that is needed, so what needs it must go.
            return self._choose_removal(path[:-1], fault)
        return self._choose_removal(path, fault)

    def _find_failed_conversion(self, path: JsonPath, changed_earlier: set[JsonPath]) -> JsonPath | None:
        """Return the path of the value, at or around this fault, that an earlier round converted, if there is one.

        A value that was only filled in where it was null or absent, or that was removed, was not converted.
        """
        for length in range(len(path), 2, -1):  # The first two steps are the section and the entry.
            outer = path[:length]
            if outer not in changed_earlier:
                continue
            had_a_value = self.changes[outer].old not in (None, Remark.ABSENT)
            if had_a_value and self._has(outer):
                return outer
        return None

    def _choose_removal(self, path: JsonPath, fault: LoadFault) -> tuple[JsonPath, Replacement]:
        """Return the change that removes the value at `path`, and where to make it. Raise if it may not be removed."""
        while isinstance(path[-1], int):  # An item is not taken out of a list: the whole list goes.
            path = path[:-1]
        if path[-1] == "supported_languages" and isinstance(fault.path[-1], int):  # This list is the exception.
            languages = self._find_container(path)[path[-1]]
            known_languages = [language for language in languages if language != fault.value]
            return path, Replacement(languages, known_languages, is_exact=True)
        if not _is_removable(path) or not self._has(path):
            raise _UnsoundRepairError(f"no value for {place_of(fault.path)} can be told from the file")
        return path, Replacement(self._find_container(path)[path[-1]], Remark.ABSENT, is_exact=False)

    def _apply(self, path: JsonPath, change: Replacement) -> None:
        """Make the change and record it. Several changes at one path are recorded as one."""
        container = self._find_container(path)
        if change.new is Remark.ABSENT:
            del container[path[-1]]
        else:
            container[path[-1]] = change.new
        first = self.changes.get(path, change)
        self.changes[path] = Replacement(first.old, change.new, is_exact=first.is_exact and change.is_exact)

    def _has(self, path: JsonPath) -> bool:
        """Return True if there is still a value at the path."""
        container = self._find_container(path)
        if container is None:
            return False
        return isinstance(container, list) or path[-1] in container

    def _find_container(self, path: JsonPath) -> Any:
        """Return the list or dict that holds the path's last step, or None if an earlier change has taken it away."""
        container: Any = self._root
        try:
            for step in path[:-1]:
                container = container[step]
        except (KeyError, IndexError, TypeError):
            return None
        needed_type = list if isinstance(path[-1], int) else dict
        if isinstance(container, needed_type):
            return container
        return None


def _field_or_config_of(path: JsonPath) -> str | int:
    """Return the config key that a path is in, or else the entry's field. Outside an entry, return the section."""
    route = route_of(path) or path
    if route[0] == "config" and len(route) > 1:
        return route[1]
    return route[0]


def _is_removable(path: JsonPath) -> bool:
    """Return True if the value at the path only describes its node, and says neither what nor where the node is."""
    route = route_of(path)
    if not route or route[0] not in _SHORTEST_REMOVABLE_ROUTE:
        return False
    if len(route) < _SHORTEST_REMOVABLE_ROUTE[str(route[0])]:
        return False
    return _field_or_config_of(path) not in _IDENTITY_KEYS | _RELATION_KEYS


def _find_replacement(fault: LoadFault) -> Replacement | None:
    """Return a value that the engine takes in place of the refused one, or None if there is none.

    Raise if the fault must stay, so that removing the value is no way out either.
    """
    path = fault.path
    value = fault.value
    if path == ("metadata", "dbt_schema_version"):
        return _relabel_schema(value)
    if fault.cause != "value":
        raise _UnsoundRepairError(f"a value of {place_of(path)} that loads would change what the project means")
    field = _field_or_config_of(path)
    if field == "refs" and isinstance(value, list) and len(value) in (1, 2):
        return _convert_old_ref(value)

    corrected = correct_value(path[-1], value, fault.expected)
    if field in _RELATION_KEYS and (corrected is None or type(value) in (bool, float, list)):
        raise _UnsoundRepairError(
            f"any value for {place_of(path)} would be a guess at the relation that the node names"
        )
    # An empty object would not bring back an entry that is null, or all the nodes.
    is_lost = value is None and (len(path) == 2 or path == ("nodes",))
    if corrected is not None and not is_lost:
        # YAML has lost whether true was typed as yes, and 3.1 as 3.10.
        may_be_respelled = isinstance(corrected, str) and not fault.expected.choices and type(value) in (bool, float)
        return Replacement(value, corrected, is_exact=not may_be_respelled)

    if value is not None:
        return None
    if path[0] == "docs" and path[2:] == ("name",):
        # dbt 1.12 names such a doc block after the end of its unique id.
        return Replacement(None, str(path[1]).rpartition(".")[2], is_exact=True)
    if field not in _IDENTITY_KEYS and len(path) > 2:
        return _find_empty_value(fault)
    return None


def _relabel_schema(url: Any) -> Replacement:
    """Return the change from the schema URL of an early v2 build to that of v12. Raise for any other URL."""
    relabelled, count = _EARLY_V2_SCHEMA.subn("v12", str(url))
    if not count:
        raise _UnsoundRepairError("the engine does not read this schema version, and a new label would not make it one")
    return Replacement(url, relabelled, is_exact=True)


def _convert_old_ref(ref: list[Any]) -> Replacement:
    """Return the change from `[name]` or `[package, name]`, as dbt wrote a ref before 1.5, to a mapping."""
    package = ref[0] if len(ref) == 2 else None
    return Replacement(ref, {"name": ref[-1], "package": package, "version": None}, is_exact=True)


def _find_empty_value(fault: LoadFault) -> Replacement | None:
    """Return the change that gives an empty value to a key that is absent or null, or None if none would do."""
    expected = fault.expected
    is_in_config = "config" in fault.path[2:-1]
    if expected.choices or (is_in_config and "string" in expected.types):
        return None  # An empty setting is not an unset one.
    old = Remark.ABSENT if expected.missing else None
    empty_values: dict[str, Any] = {"object": {}, "array": [], "string": ""}
    for type_name, empty in empty_values.items():
        if type_name in expected.types:
            return Replacement(old, empty, is_exact=False)
    return None
