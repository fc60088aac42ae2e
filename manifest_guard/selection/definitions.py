"""Parses named selectors, as selectors.yml defines them and as a manifest repeats them.

A definition is a term as text, a mapping with `method` and `value`, or a `union` or `intersection` of definitions. It
becomes the same `Expression` as the words of a command line do.
"""

from collections.abc import Mapping
from typing import Any

from manifest_guard.engines.selectors import EAGER, INDIRECT_MODES, SelectorRules
from manifest_guard.errors import GuardError
from manifest_guard.selection.graph import UNLIMITED
from manifest_guard.selection.syntax import (
    NEEDS_ARTIFACT,
    Exclusion,
    Expression,
    Intersection,
    Term,
    Union,
    default_method,
    parse_method,
    parse_term,
    parse_word,
)
from manifest_guard.words import shorten

# YAML's anchors let a short definition hold itself, or a vast number of parts.
MOST_PARTS = 20_000
MOST_LEVELS = 50
_MOST_DEPTH_DIGITS = 9


class Definitions:
    """A project's named selectors, each of which is parsed when it is asked for.

    In the methods, `level` is how deeply a part is nested, and `forced_mode` is an indirect selection that overrides
    the part's own.
    """

    def __init__(self, written: Mapping[str, object], mode: str | None, rules: SelectorRules) -> None:
        """`written` holds each selector's `definition`. `mode` is the job's indirect selection, if it has one."""
        self.names = sorted(written)
        self._written = written
        self._rules = rules
        # On v2 the job's mode overrides a term's own. On v1 it is at most the default.
        self._default_mode = EAGER
        self._forced_mode = None
        if rules.is_v2:
            self._forced_mode = mode
        elif mode and rules.mode_reaches_yaml:
            self._default_mode = mode
        self._current_name = ""
        self._part_count = 0

    def parse(self, name: str, *, is_inherited: bool = False) -> Expression:
        """Return the expression of a named selector, or raise GuardError.

        `is_inherited` is for one that a `selector:` term names. The job's mode does not override its terms' modes.
        """
        self._current_name = name
        forced_mode = None if is_inherited else self._forced_mode
        return self._parse_named(name, 0, forced_mode)

    def _parse_named(self, name: str, level: int, forced_mode: str | None) -> Expression:
        if name not in self._written:
            known = "The project has none."
            if self.names:
                known = f"There are: {shorten(', '.join(self.names), 200)}."
            raise GuardError(f"there is no selector named {shorten(name, 80)!r}. {known}")
        if self._written[name] is None:
            raise self._error("has no definition, or holds Jinja that no manifest has rendered yet. Run dbt parse.")
        return self._parse_part(self._written[name], level, forced_mode)

    def _parse_part(self, written: object, level: int, forced_mode: str | None) -> Expression:
        """Parse a definition, or a part of one, of any form."""
        self._part_count += 1
        if level > MOST_LEVELS:
            raise self._error(f"refers to itself, or is nested more than {MOST_LEVELS} deep")
        if self._part_count > MOST_PARTS:
            raise self._error(f"has more than {MOST_PARTS:,} parts")
        if isinstance(written, str):
            mode = forced_mode or self._default_mode
            if self._rules.is_v2:  # Only v2 takes a comma for an intersection here.
                return parse_word(written, mode, self._rules)
            return parse_term(written, mode, self._rules)
        if isinstance(written, list) and self._rules.is_v2:
            return self._parse_as_union(written, level, forced_mode)
        if not isinstance(written, dict):
            raise self._error("has a part that is neither text nor a mapping")
        if "union" in written or "intersection" in written:
            return self._parse_group(written, level, forced_mode)
        if len(written) == 1 and "exclude" not in written:  # This is the short form, as in `tag: nightly`.
            [(method, value)] = written.items()
            written = {"method": method, "value": value}
        if "method" not in written or "value" not in written:
            raise self._error("has a part with neither union, intersection, nor method and value")
        # An engine that has no `selector:` method puts the other definition in the place of this part.
        if written["method"] == "selector" and "selector" not in self._rules.methods:
            return self._parse_named(str(written["value"]), level + 1, forced_mode)
        term = self._parse_term(written, forced_mode)
        if not written.get("exclude"):
            return term
        # v2's --indirect-selection does not reach into a term's own exclusions.
        return Exclusion(term, self._parse_as_union(written["exclude"], level, forced_mode=None))

    def _parse_group(self, written: dict[Any, Any], level: int, forced_mode: str | None) -> Expression:
        """Parse a `union` or an `intersection`. Its exclusions apply to the whole group, wherever they stand."""
        is_union = "union" in written
        items = written["union"] if is_union else written["intersection"]
        if not isinstance(items, list):
            raise self._error("has a union or intersection that is not a list")
        parts = []
        exclusions = []
        for item in items:
            if self._is_exclusion(item):
                exclusions.append(item["exclude"])
            else:
                parts.append(self._parse_part(item, level + 1, forced_mode))
        if self._rules.is_v2 and written.get("exclude"):
            exclusions.append(written["exclude"])
        group = Union(parts) if is_union else Intersection(parts)
        if not exclusions:
            return group
        removed = [self._parse_as_union(exclusion, level, forced_mode) for exclusion in exclusions]
        return Exclusion(group, Union(removed))

    def _is_exclusion(self, item: object) -> bool:
        """Return True if a group's item is an exclusion. On v1 any with `exclude` is, and its rest is dropped."""
        return isinstance(item, dict) and "exclude" in item and (len(item) == 1 or not self._rules.is_v2)

    def _parse_as_union(self, written: object, level: int, forced_mode: str | None) -> Union:
        """Parse a list of parts, or a single part, as a union."""
        items = written if isinstance(written, list) else [written]
        return Union([self._parse_part(item, level + 1, forced_mode) for item in items])

    def _parse_term(self, written: dict[Any, Any], forced_mode: str | None) -> Term:
        """Parse a mapping that has `method` and `value`, and perhaps operators and a mode."""
        method = written["method"]
        value = written["value"]
        if not isinstance(method, str) or not isinstance(value, str | int | float):
            raise self._error("has a method or a value that is not plain text")
        spelled = str(value)
        if isinstance(value, bool):
            spelled = spelled.lower()
        if self._rules.is_v2 and method.split(".")[0].lower() not in (*self._rules.methods, *NEEDS_ARTIFACT):
            method = default_method(spelled)  # v2 takes no offence at a method that it does not know.
        name, keys = parse_method(method, f"{method}:{spelled}", self._rules)
        if name == "config" and not keys and ":" not in spelled:
            raise self._error("has a config method with no key. dbt v2 drops it from manifests: add --project-dir")
        mode = forced_mode or written.get("indirect_selection") or self._default_mode
        if mode not in INDIRECT_MODES:
            raise self._error(f"has an indirect_selection other than {', '.join(INDIRECT_MODES)}")
        return Term(
            name,
            spelled,
            keys,
            up=self._parse_depth(written, "parents"),
            down=self._parse_depth(written, "children"),
            at=bool(written.get("childrens_parents")),
            mode=mode,
            is_literal=isinstance(value, str),
        )

    def _parse_depth(self, written: dict[Any, Any], direction: str) -> int | None:
        """Return how many generations of "parents" or "children" a term adds, or None if it does not ask for them."""
        is_asked_for = bool(written.get(direction))
        depth = written.get(f"{direction}_depth")
        # On v2 a depth is enough. v1 reads it only beside `parents: true` or `children: true`, and 0 means no limit.
        if not self._rules.is_v2 and not (is_asked_for and depth):
            depth = None
        if depth is None:
            return UNLIMITED if is_asked_for else None
        if not isinstance(depth, int | str) or not str(depth).isdecimal() or len(str(depth)) > _MOST_DEPTH_DIGITS:
            raise self._error(f"has a {direction}_depth that is not a whole number")
        return int(depth)

    def _error(self, problem: str) -> GuardError:
        """Return the error to raise for the selector that is being parsed."""
        return GuardError(f"the selector {shorten(self._current_name, 80)!r} {problem}")
