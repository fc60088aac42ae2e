"""Named selectors, as selectors.yml defines them and as a manifest repeats them."""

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

MOST_PARTS = 20_000
MOST_LEVELS = 50


class Definitions:
    def __init__(self, written: Mapping[str, object], mode: str | None, rules: SelectorRules) -> None:
        """`written` holds each selector's `definition`. `mode` is the job's indirect selection, if it has one."""
        self.names = sorted(written)
        self._written, self._rules = written, rules
        self._default_mode = mode if mode and rules.mode_reaches_yaml and not rules.is_v2 else EAGER
        self._forced_mode = mode if rules.is_v2 else None
        self._name = ""
        self._parts = 0

    def parse(self, name: str, *, is_inherited: bool = False) -> Expression:
        self._name = name
        return self._named(name, 0, None if is_inherited else self._forced_mode)

    def _named(self, name: str, level: int, forced: str | None) -> Expression:
        if name not in self._written:
            known = f"There are: {shorten(', '.join(self.names), 200)}." if self.names else "The project has none."
            raise GuardError(f"there is no selector named {shorten(name, 80)!r}. {known}")
        if self._written[name] is None:
            raise self._refusal("has no definition, or holds Jinja that no manifest has rendered yet. Run dbt parse.")
        return self._expression(self._written[name], level, forced)

    def _expression(self, written: object, level: int, forced: str | None) -> Expression:
        self._parts += 1
        if level > MOST_LEVELS:
            raise self._refusal(f"refers to itself, or is nested more than {MOST_LEVELS} deep")
        if self._parts > MOST_PARTS:
            raise self._refusal(f"has more than {MOST_PARTS:,} parts")
        if isinstance(written, str):
            parse = parse_word if self._rules.is_v2 else parse_term
            return parse(written, forced or self._default_mode, self._rules)
        if isinstance(written, list) and self._rules.is_v2:
            return self._union(written, level, forced)
        if not isinstance(written, dict):
            raise self._refusal("has a part that is neither text nor a mapping")
        if "union" in written or "intersection" in written:
            return self._group(written, level, forced)
        if len(written) == 1 and "exclude" not in written:
            [(method, value)] = written.items()
            written = {"method": method, "value": value}
        if "method" not in written or "value" not in written:
            raise self._refusal("has a part with neither union, intersection, nor method and value")
        if written["method"] == "selector" and "selector" not in self._rules.methods:
            return self._named(str(written["value"]), level + 1, forced)
        term = self._term(written, forced)
        # v2's --indirect-selection does not reach into a term's own exclusions.
        return Exclusion(term, self._union(written["exclude"], level, None)) if written.get("exclude") else term

    def _group(self, written: dict[Any, Any], level: int, forced: str | None) -> Expression:
        items = written["union" if "union" in written else "intersection"]
        if not isinstance(items, list):
            raise self._refusal("has a union or intersection that is not a list")
        exclusions = [item["exclude"] for item in items if self._is_exclusion(item)]
        if self._rules.is_v2 and written.get("exclude"):
            exclusions.append(written["exclude"])
        parts = [self._expression(item, level + 1, forced) for item in items if not self._is_exclusion(item)]
        group = Union(parts) if "union" in written else Intersection(parts)
        if not exclusions:
            return group
        return Exclusion(group, Union([self._union(each, level, forced) for each in exclusions]))

    def _is_exclusion(self, item: object) -> bool:
        """In a group, v1 takes any item that has `exclude` for an exclusion, and drops the rest of the item."""
        return isinstance(item, dict) and "exclude" in item and (len(item) == 1 or not self._rules.is_v2)

    def _union(self, items: object, level: int, forced: str | None) -> Union:
        listed = items if isinstance(items, list) else [items]
        return Union([self._expression(item, level + 1, forced) for item in listed])

    def _term(self, written: dict[Any, Any], forced: str | None) -> Term:
        method, value = written["method"], written["value"]
        if not isinstance(method, str) or not isinstance(value, str | int | float):
            raise self._refusal("has a method or a value that is not plain text")
        spelled = str(value).lower() if isinstance(value, bool) else str(value)
        if self._rules.is_v2 and method.split(".")[0].lower() not in (*self._rules.methods, *NEEDS_ARTIFACT):
            method = default_method(spelled)  # v2 takes no offence at a method that it does not know.
        name, keys = parse_method(method, f"{method}:{spelled}", self._rules)
        if name == "config" and not keys and ":" not in spelled:
            raise self._refusal("has a config method with no key. dbt v2 drops it from manifests: add --project-dir")
        mode = forced or written.get("indirect_selection") or self._default_mode
        if mode not in INDIRECT_MODES:
            raise self._refusal(f"has an indirect_selection other than {', '.join(INDIRECT_MODES)}")
        up, down = self._depth(written, "parents"), self._depth(written, "children")
        at = bool(written.get("childrens_parents"))
        return Term(name, spelled, keys, up, down, at, mode, is_literal=isinstance(value, str))

    def _depth(self, written: dict[Any, Any], side: str) -> int | None:
        depth = written.get(f"{side}_depth")
        if not self._rules.is_v2:
            depth = (depth or None) if written.get(side) else None
        if depth is None:
            return UNLIMITED if written.get(side) else None
        if not isinstance(depth, int | str) or not str(depth).isdecimal() or len(str(depth)) > 9:
            raise self._refusal(f"has a {side}_depth that is not a whole number")
        return int(depth)

    def _refusal(self, problem: str) -> GuardError:
        return GuardError(f"the selector {shorten(self._name, 80)!r} {problem}")
