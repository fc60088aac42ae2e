"""Reads one item of a DAG's `select` or `exclude` as Cosmos does.

An item's commas separate its terms. Cosmos treats a term in one of two ways, and each knows other methods. A plain term
is a filter that every node must pass. A term with `+` or `@`, or one that is no known filter, is a walk of the graph.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

CONFIG_KEYS = ("materialized", "schema", "tags", "meta")
"""The only configs that Cosmos can select by."""

_OPERATORS = re.compile(r"(?P<before>@|[0-9]*\+)?(?P<target>[^+]+)(?P<after>\+[0-9]*)?\n?")
_FILTER_METHODS = ("path", "tag", "source", "exposure", "package", "resource_type", "exclude_resource_type", "fqn")
_ACCEPTED_STARTS = (*(f"{method}:" for method in _FILTER_METHODS), *(f"config.{key}" for key in CONFIG_KEYS))
_MOST_DEPTH_DIGITS = 9


class SelectionRefused(Exception):
    """Cosmos raises on a DAG's selection, so the DAG fails to import."""

    def __init__(self, message: str, help: str) -> None:
        super().__init__(message)
        self.message = message
        self.help = help


class Walk(NamedTuple):
    """A term that starts from some nodes, and may add their relatives. A depth of None has no limit."""

    method: str
    value: str
    up: int | None
    down: int | None
    at: bool


class SelectItem(NamedTuple):
    """One item of the list. A node must be in every walk, and pass every filter."""

    walks: list[Walk]
    filters: dict[str, list[str]]
    """The values of each method. A node needs all of the tags, but only one value of any other method."""
    configs: dict[str, str]
    """The value that each config must have, by a key such as `meta.team`."""


def parse_item(item: str) -> SelectItem:
    """Return what Cosmos makes of an item, or raise SelectionRefused. An item with no known term selects everything."""
    parsed = SelectItem([], defaultdict(list), {})
    for term in item.split(","):
        parts = _OPERATORS.fullmatch(term)
        if not parts:
            continue  # Cosmos passes over an empty term, and one with a `+` in the middle.
        if parts["before"] or parts["after"] or not _add_filter(parsed, term):
            parsed.walks.append(_parse_walk(parts["before"] or "", parts["target"], parts["after"] or ""))
    return parsed


def require_known_method(item: str) -> None:
    """Raise SelectionRefused for an item that starts with a method which Cosmos lacks. A `+` anywhere hides it."""
    if ":" not in item or "+" in item or item.startswith(_ACCEPTED_STARTS):
        return
    if item.startswith("@"):
        raise SelectionRefused(f"Cosmos refuses {item!r}", "It takes @ only before a model's name. Use + instead.")
    raise SelectionRefused(
        f"Cosmos refuses {item!r}",
        "It selects only by name, tag, path, fqn, source, exposure, package, resource_type, config.materialized, "
        "config.schema, config.tags and config.meta. Give these nodes a tag, and select that.",
    )


def split_config_term(term: str) -> tuple[str, str]:
    """Return the key and the value of `config.KEY:VALUE`. Raise SelectionRefused unless it has exactly one colon."""
    key, *values = term[len("config.") :].split(":")
    if len(values) != 1:
        raise SelectionRefused(
            f"Cosmos crashes on {term!r}", "It reads this as config.KEY:VALUE, which must have exactly one colon."
        )
    return key, values[0]


def _add_filter(parsed: SelectItem, term: str) -> bool:
    """Add a term that has no operator to the filters. Return False if Cosmos does not take it for one."""
    method, colon, value = term.partition(":")
    if term.startswith("config."):
        key, value = split_config_term(term)
        if key in CONFIG_KEYS or key.startswith("meta"):
            parsed.configs[key] = value
    elif colon and method == "tag":
        parsed.filters["tag"].append(value)
    elif colon and method == "path":
        parsed.filters["path"].append(_normalise_path(value))
    elif colon and method in _FILTER_METHODS:
        if method == "package" and not value.strip():
            raise SelectionRefused("Cosmos refuses 'package:' with no name", "Name the package.")
        parsed.filters[method].append(value.strip())
    elif "/" in term:
        parsed.filters["path"].append(_normalise_path(term))
    elif any(sign in term for sign in ":@."):
        return False
    elif term.strip():
        parsed.filters["word"].append(term.strip())
    return True


def _normalise_path(path: str) -> str:
    return str(PurePosixPath(path.rstrip("*")))


def _parse_walk(before: str, target: str, after: str) -> Walk:
    method, value = _split_walk_target(target)
    if before == "@":
        return Walk(method, value, up=None, down=None, at=True)
    return Walk(method, value, up=_read_depth(before), down=_read_depth(after), at=False)


def _split_walk_target(target: str) -> tuple[str, str]:
    """Return the method and the value from which a walk starts.

    Cosmos looks for a method anywhere in the text, and then cuts off as many characters as that method's name has.
    """
    if "/" in target and not target.startswith("path:"):
        target = f"path:{target}"
    if "path:" in target:
        return "part_of_path", target[len("path:") :].rstrip("*")
    if "tag:" in target:
        return "tag", target[len("tag:") :]
    if "fqn:" in target:
        return "fqn", target[len("fqn:") :].strip()
    for method in ("source", "exposure"):
        if f"{method}:" in target:
            return method, target[len(f"{method}:") :]
    if target.startswith("package:"):
        return "package", target[len("package:") :].strip()
    if "config." in target:
        return "config", target
    return "name", target.replace(".", "_")


def _read_depth(operator: str) -> int | None:
    """Return how many generations an operator such as `2+` adds: none without one, and all for a lone `+`."""
    if not operator:
        return 0
    digits = operator.strip("+")
    if not digits or len(digits.lstrip("0")) > _MOST_DEPTH_DIGITS:
        return None
    return int(digits[-_MOST_DEPTH_DIGITS:])
