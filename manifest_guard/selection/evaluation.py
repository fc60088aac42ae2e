"""From arguments to what `dbt ls` prints."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from manifest_guard.engines.selectors import BUILDABLE, CAUTIOUS, EAGER, EMPTY
from manifest_guard.errors import GuardError
from manifest_guard.selection.definitions import MOST_LEVELS, Definitions
from manifest_guard.selection.graph import UNLIMITED, ProjectFolders, SelectionGraph
from manifest_guard.selection.methods import matched, scanned
from manifest_guard.selection.patterns import v1_matches
from manifest_guard.selection.syntax import (
    Arguments,
    Exclusion,
    Expression,
    Intersection,
    Term,
    Union,
    parse_words,
    refusal,
)


class SelectionContext(NamedTuple):
    """What dbt knows besides its arguments."""

    state: Mapping[str, Collection[str]] = {}
    """The nodes that each value of `state:` matches."""
    selectors: Mapping[str, object] = {}
    """The definition of each named selector."""
    indirect_selection: str | None = None
    """The mode that the project or the environment sets."""
    folders: ProjectFolders = ProjectFolders()


class _Picked(NamedTuple):
    selected: set[str]
    considered: set[str]
    """Those, and the tests that wait for their other parents to be selected."""


class Evaluation:
    """`selected` is what `dbt ls` prints. `states_used` holds each value of `state:` that it took.

    `unmatched` holds each term that matches no node, but for the `state:` terms that dbt knows.
    """

    def __init__(
        self, graph: SelectionGraph, arguments: Arguments, surroundings: SelectionContext | None = None
    ) -> None:
        surroundings = surroundings or SelectionContext()
        mode = arguments.indirect_selection or surroundings.indirect_selection
        self.states_used: set[str] = set()
        self.unmatched: list[Term] = []
        self._graph, self._rules, self._state = graph, graph.rules, surroundings.state
        self._folders = surroundings.folders
        self._definitions = Definitions(surroundings.selectors, mode, graph.rules)
        self._terms: dict[Term, _Picked] = {}
        self._inherited: dict[str, set[str]] = {}
        self._depth = 0
        self.selected = graph.listed(self._evaluate(arguments, mode or EAGER))

    def _evaluate(self, arguments: Arguments, mode: str) -> set[str]:
        if arguments.selector and arguments.select and self._rules.is_v2:
            raise GuardError("dbt v2 takes --select or --selector, not both")
        if arguments.selector and not self._rules.is_v2:  # v1 then ignores --select and --exclude.
            return self._pick(self._definitions.parse(arguments.selector)).selected
        kept: Expression = parse_words(arguments.select, mode, self._rules)
        if arguments.selector:
            kept = self._definitions.parse(arguments.selector)
        removed = parse_words(arguments.exclude, mode, self._rules)
        if not self._rules.is_v2:
            return self._pick(Exclusion(kept, removed, EAGER if self._rules.mode_reaches_yaml else mode)).selected
        # In every mode, v2's --exclude also takes the tests of what it excludes.
        excluded = self._pick(removed).selected
        return self._pick(kept).selected - excluded - self._graph.tests_of(excluded)

    def _pick(self, expression: Expression) -> _Picked:
        if isinstance(expression, Term):
            if expression not in self._terms:
                self._terms[expression] = self._expand(expression, self._matched(expression))
            return self._terms[expression]
        if isinstance(expression, Exclusion):
            kept, removed = self._pick(expression.kept), self._pick(expression.removed)
            both = _Picked(kept.selected - removed.selected, kept.considered - removed.considered)
        elif isinstance(expression, Union):
            parts = self._pick_alternatives(expression.parts)
            both = _Picked(*(set().union(*(part[side] for part in parts)) for side in (0, 1)))
        else:
            parts = [self._pick(part) for part in expression.parts] or [_Picked(set(), set())]
            both = _Picked(*(set.intersection(*sorted((part[side] for part in parts), key=len)) for side in (0, 1)))
        if self._rules.is_v2:
            return _Picked(both.selected, both.selected)
        selected = self._with_completed(both, expression.mode)
        return _Picked(selected, both.considered | selected)

    def _pick_alternatives(self, parts: Sequence[Expression]) -> list[_Picked]:
        """Terms that differ only in what they name walk the graph once between them."""
        picked = []
        alike: dict[Term, set[str]] = defaultdict(set)
        for part in parts:
            term = part.parts[0] if isinstance(part, Intersection) and len(part.parts) == 1 else part
            if isinstance(term, Term) and _distributes(term):
                alike[term._replace(method="", value="", keys=())] |= self._matched(term)
            else:
                picked.append(self._pick(part))
        return picked + [self._expand(term, matches) for term, matches in alike.items()]

    def _matched(self, term: Term) -> set[str]:
        if term.method == "selector":
            names = [name for name in self._definitions.names if v1_matches(term.value, name)]
            return set().union(*map(self._inherit, names or [term.value]))
        if term.method != "state":
            matches = matched(self._graph, term, self._folders)
            if not matches:
                self.unmatched.append(term)
            return matches
        if term.value not in self._state:
            if not self._rules.is_v2:
                raise refusal(f"state:{term.value}", f"dbt takes {', '.join(self._state)}")
            self.unmatched.append(term)
        self.states_used.add(term.value)
        return scanned(self._graph, {key for key in self._state.get(term.value, ()) if key in self._graph.nodes})

    def _inherit(self, name: str) -> set[str]:
        if name not in self._inherited:
            self._depth += 1
            if self._depth > MOST_LEVELS:
                raise refusal(f"selector:{name}", "it refers to itself")
            try:
                selected = self._pick(self._definitions.parse(name, is_inherited=True)).selected
            except RecursionError:
                raise refusal(f"selector:{name}", "it refers to itself, or is nested too deeply") from None
            self._depth -= 1
            # v1 first drops the types that the command does not list.
            self._inherited[name] = selected if self._rules.is_v2 else self._graph.listed(selected)
        return self._inherited[name]

    def _expand(self, term: Term, matches: set[str]) -> _Picked:
        if term.mode == EMPTY and self._rules.empty_mode_drops_operators:
            return _Picked(matches, matches)
        selected = self._with_relatives(term, matches)
        if term.mode == EMPTY or (term.method == "selector" and not self._rules.is_v2):
            return _Picked(selected, selected)
        tests = self._graph.tests_of(selected) - selected
        if term.mode == EAGER:
            return _Picked(selected | tests, selected | tests)
        available = self._graph.ancestors(selected) if term.mode == BUILDABLE and tests else selected
        complete = {test for test in tests if self._has_parents(test, available, or_sources=term.mode == BUILDABLE)}
        picked = _Picked(selected | complete, selected | tests)
        if self._rules.is_v2:
            selected = self._with_completed(picked, term.mode)
            return _Picked(selected, selected)
        return picked

    def _with_relatives(self, term: Term, matches: set[str]) -> set[str]:
        graph, selected = self._graph, set(matches)
        if term.at and not (self._rules.is_v2 and (term.up, term.down) != (None, None)):
            starts = [key for key in matches if self._rules.at_keeps_childless or key in graph.children]
            selected = graph.ancestors(graph.descendants(starts))
        if term.up:
            selected |= graph.ancestors(matches, term.up)
        if term.down:
            selected |= graph.descendants(matches, term.down)
        return selected

    def _with_completed(self, picked: _Picked, mode: str) -> set[str]:
        """The selected nodes, and the waiting data tests whose parents are all there by now."""
        if mode not in (CAUTIOUS, BUILDABLE):
            return picked.selected
        waiting = [key for key in picked.considered - picked.selected if self._graph.nodes[key].section == "nodes"]
        available = self._graph.ancestors(picked.selected) if mode == BUILDABLE and waiting else picked.selected
        return picked.selected | {key for key in waiting if self._has_parents(key, available)}

    def _has_parents(self, test: str, available: Collection[str], *, or_sources: bool = False) -> bool:
        node = self._graph.nodes[test]
        parents: Iterable[str] = node.parents[:1] if self._rules.is_v2 and node.type == "unit_test" else node.parents
        return all(parent in available or (or_sources and parent.startswith("source.")) for parent in parents)


def _distributes(term: Term) -> bool:
    """Whether the term selects for a set of nodes what it selects for each, put together."""
    has_all_tests = term.mode in (EAGER, EMPTY) or (term.down == UNLIMITED and term.up is None)
    return has_all_tests and term.method != "selector"
