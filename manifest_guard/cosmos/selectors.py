"""Turns a named selector into the `select` and `exclude` lists that Cosmos uses in its place.

Two flat lists cannot hold every definition. So Cosmos joins all the parts of an intersection with commas, even those of
a union inside it, and it keeps an `exclude` only at the top level.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from manifest_guard.cosmos.terms import CONFIG_KEYS, SelectionRefused
from manifest_guard.words import as_json, join_some

_METHODS = ("tag", "path", "fqn", "source", "exposure", "resource_type", "exclude_resource_type")
_CONFIG_METHODS = tuple(f"config.{key}" for key in CONFIG_KEYS)
_WRITE_IN_FULL = "Write each part of the definition in selectors.yml with the keys `method` and `value`."


class SelectionLists(NamedTuple):
    """The items that Cosmos selects, and those that it then excludes."""

    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


def flatten_selector(name: str, selectors: Mapping[str, Any]) -> SelectionLists:
    """Return the lists of one of the manifest's selectors. Raise SelectionRefused if Cosmos cannot use it."""
    flattener = _Flattener()
    faults_by_name = {}
    for key, selector in selectors.items():
        if not isinstance(selector, dict) or not selector.get("name") or not selector.get("definition"):
            message = f"the manifest's selector {key!r} lacks a name or a definition, so Cosmos uses none of them"
            raise SelectionRefused(message, "Complete it in selectors.yml, or remove it.")
        faults_by_name[str(selector["name"])] = flattener.add(str(selector["name"]), selector["definition"])

    if name not in faults_by_name:
        known = f"It has {join_some(list(faults_by_name), 8)}." if faults_by_name else "It has none."
        raise SelectionRefused(f"the manifest has no selector named {name!r}", known)
    if faults_by_name[name]:
        first = faults_by_name[name][0]
        raise SelectionRefused(f"Cosmos refuses the selector {name!r}: {first.message}", first.help)
    return flattener.lists_by_name[name]


class _Flattener:
    """Flattens definitions in the manifest's order, since each may refer to an earlier one.

    A fault stops only the selector that has it. Another that refers to it gets the parts that could be read.
    """

    def __init__(self) -> None:
        self.lists_by_name: dict[str, SelectionLists] = {}
        self._faults: list[SelectionRefused] = []

    def add(self, name: str, definition: object) -> list[SelectionRefused]:
        """Record a selector's lists, and return its faults."""
        self._faults = []
        if isinstance(definition, dict) and len(definition) > 1 and {"union", "intersection"} & definition.keys():
            lists = self._refuse("a key stands beside its union or intersection", "Move that key into the list.")
        else:
            try:
                lists = self._flatten(definition)
            except RecursionError:
                lists = self._refuse("it is nested too deeply", "Write it with fewer levels.")
        self.lists_by_name[name] = lists
        return self._faults

    def _refuse(self, message: str, help: str) -> SelectionLists:
        self._faults.append(SelectionRefused(message, help))
        return SelectionLists()

    def _flatten(self, definition: object) -> SelectionLists:
        if not isinstance(definition, dict):
            return self._refuse(f"{as_json(definition)} is no mapping", _WRITE_IN_FULL)
        if "union" in definition:
            return self._flatten_parts(definition["union"])
        if "intersection" in definition:
            select, exclude = self._flatten_parts(definition["intersection"])
            return SelectionLists((",".join(select),) if select else (), exclude)
        if "method" not in definition or "value" not in definition:
            return self._refuse(f"{as_json(definition)} lacks a method or a value", _WRITE_IN_FULL)
        if definition["method"] == "selector":
            other = str(definition["value"])
            if other not in self.lists_by_name:
                return self._refuse(f"no selector {other!r} comes before it", "Define that selector first.")
            return self.lists_by_name[other]
        exclude = ()
        if "exclude" in definition:
            exclude = self._flatten_exclusions(definition["exclude"])
        return SelectionLists(self._spell_term(definition), exclude)

    def _flatten_parts(self, parts: object) -> SelectionLists:
        """Return the lists of the parts of a union or an intersection. A part's own `exclude` is lost."""
        select: list[str] = []
        exclude: tuple[str, ...] = ()
        for part in self._require_list(parts):
            if not isinstance(part, dict) or "exclude" not in part:
                select += self._flatten(part).select
            elif exclude:
                self._refuse("one list has `exclude` twice", "Put all the exclusions under one `exclude`.")
            else:
                exclude = self._flatten_exclusions(part["exclude"])
        return SelectionLists(tuple(select), exclude)

    def _flatten_exclusions(self, parts: object) -> tuple[str, ...]:
        return tuple(item for part in self._require_list(parts) for item in self._flatten(part).select)

    def _require_list(self, parts: object) -> list[object]:
        if isinstance(parts, list):
            return parts
        self._refuse(f"{as_json(parts)} is no list", "Write a list there.")
        return []

    def _spell_term(self, definition: dict[str, Any]) -> tuple[str, ...]:
        """Return the term for a method with its value and operators, or nothing if Cosmos drops or refuses it."""
        method, value = str(definition["method"]), definition["value"]
        up, down = definition.get("parents_depth", 0), definition.get("children_depth", 0)
        if not isinstance(up, int) or not isinstance(down, int):
            advice = "dbt stores the depth of a term such as 1+orders as text. Write the term with `parents_depth: 1`."
            return self._refuse("a depth is not a number", advice).select
        if method not in _METHODS and not method.startswith(_CONFIG_METHODS):
            advice = "Give these nodes a tag, and select that."
            return self._refuse(f"it does not take the method {method!r} in a selector", advice).select
        if method == "fqn" and value == "*":
            return ()

        term = f"{method}:{value}"
        if definition.get("childrens_parents"):
            if up or down:
                self._refuse("childrens_parents has a depth beside it", "Remove the depth.")
                return (term,)
            return (f"@{term}",)
        if definition.get("parents"):
            term = f"{up}+{term}" if up > 0 else f"+{term}"
        if definition.get("children"):
            term = f"{term}+{down}" if down > 0 else f"{term}+"
        return (term,)
