"""Works out which nodes `dbt ls` prints for some arguments.

The subtle part is which tests come along with the nodes that a term names. dbt calls that indirect selection:

    eager       A test comes with any one of its parents.
    cautious    It comes only if all of its parents are selected.
    buildable   It comes only if each of its parents is selected, or is upstream of a selected node.
    empty       No test comes along.

On v1, a test that lacks a parent keeps waiting, and another term of the same union may still bring that parent.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from manifest_guard.engines.selectors import BUILDABLE, CAUTIOUS, EAGER, EMPTY
from manifest_guard.errors import GuardError
from manifest_guard.selection.definitions import MOST_LEVELS, Definitions
from manifest_guard.selection.graph import UNLIMITED, ProjectFolders, SelectionGraph
from manifest_guard.selection.methods import drop_unscanned, match_term
from manifest_guard.selection.patterns import v1_matches
from manifest_guard.selection.syntax import (
    Arguments,
    Exclusion,
    Expression,
    Intersection,
    Term,
    Union,
    parse_words,
    selection_error,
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
    """The nodes that one part of a selection gives. The sets may be shared, so they are never changed."""

    selected: set[str]
    considered: set[str]
    """The selected nodes, and the tests that wait for their other parents to be selected."""


class Evaluation:
    """One selection, which is evaluated as it is made. It raises GuardError for arguments that dbt would refuse."""

    def __init__(self, graph: SelectionGraph, arguments: Arguments, context: SelectionContext | None = None) -> None:
        context = context or SelectionContext()
        mode = arguments.indirect_selection or context.indirect_selection
        self._graph = graph
        self._rules = graph.rules
        self._state = context.state
        self._folders = context.folders
        self._definitions = Definitions(context.selectors, mode, graph.rules)
        self._picked_by_term: dict[Term, _Picked] = {}
        self._selected_by_selector: dict[str, set[str]] = {}
        self._selector_depth = 0
        self.states_used: set[str] = set()
        """Each value of `state:` that the selection uses."""
        self.unmatched: list[Term] = []
        """Each term that matches no node, but for the `state:` terms that dbt knows."""
        evaluate = self._evaluate_as_v2 if graph.rules.is_v2 else self._evaluate_as_v1
        self.selected = graph.keep_listed(evaluate(arguments, mode or EAGER))
        """The nodes that `dbt ls` prints."""

    def _evaluate_as_v1(self, arguments: Arguments, mode: str) -> set[str]:
        if arguments.selector:  # v1 then ignores --select and --exclude.
            return self._pick(self._definitions.parse(arguments.selector)).selected
        kept = parse_words(arguments.select, mode, self._rules)
        removed = parse_words(arguments.exclude, mode, self._rules)
        mode_after_exclude = EAGER if self._rules.mode_reaches_yaml else mode
        return self._pick(Exclusion(kept, removed, mode_after_exclude)).selected

    def _evaluate_as_v2(self, arguments: Arguments, mode: str) -> set[str]:
        if arguments.selector and arguments.select:
            raise GuardError("dbt v2 takes --select or --selector, not both")
        if arguments.selector:
            kept = self._definitions.parse(arguments.selector)
        else:
            kept = parse_words(arguments.select, mode, self._rules)
        excluded = self._pick(parse_words(arguments.exclude, mode, self._rules)).selected
        # In every mode, v2's --exclude also takes the tests of what it excludes.
        return self._pick(kept).selected - excluded - self._graph.tests_of(excluded)

    def _pick(self, expression: Expression) -> _Picked:
        """Return the nodes that a term or a group of terms gives."""
        if isinstance(expression, Term):
            if expression not in self._picked_by_term:
                self._picked_by_term[expression] = self._expand(expression, self._match(expression))
            return self._picked_by_term[expression]
        if isinstance(expression, Exclusion):
            kept = self._pick(expression.kept)
            removed = self._pick(expression.removed)
            combined = _Picked(kept.selected - removed.selected, kept.considered - removed.considered)
        elif isinstance(expression, Union):
            combined = _unite(self._pick_alternatives(expression.parts))
        else:
            combined = _intersect([self._pick(part) for part in expression.parts])
        if self._rules.is_v2:  # No test waits beyond its own term.
            return _Picked(combined.selected, combined.selected)
        selected = self._add_waiting_tests(combined, expression.mode)
        return _Picked(selected, combined.considered | selected)

    def _pick_alternatives(self, parts: Sequence[Expression]) -> list[_Picked]:
        """Pick the parts of a union. Terms that differ only in what they name walk the graph once between them."""
        picked = []
        matches_by_operators: dict[Term, set[str]] = defaultdict(set)
        for part in parts:
            term = part
            if isinstance(part, Intersection) and len(part.parts) == 1:  # Each word of --select is an intersection.
                term = part.parts[0]
            if isinstance(term, Term) and _can_share_walk(term):
                operators = term._replace(method="", value="", keys=())
                matches_by_operators[operators] |= self._match(term)
            else:
                picked.append(self._pick(part))
        return picked + [self._expand(operators, matches) for operators, matches in matches_by_operators.items()]

    def _match(self, term: Term) -> set[str]:
        """Return the nodes that a term names, before `+`, `@` and tests are added."""
        if term.method == "selector":
            names = [name for name in self._definitions.names if v1_matches(term.value, name)]
            # If no name matches, the value itself is looked up, which raises the error for an unknown selector.
            return set().union(*map(self._match_selector, names or [term.value]))
        if term.method == "state":
            return self._match_state(term)
        matches = match_term(self._graph, term, self._folders)
        if not matches:
            self.unmatched.append(term)
        return matches

    def _match_state(self, term: Term) -> set[str]:
        """Return the nodes of a `state:` term. v1 refuses a value that it does not know, and v2 matches nothing."""
        if term.value not in self._state:
            if not self._rules.is_v2:
                raise selection_error(f"state:{term.value}", f"dbt takes {', '.join(self._state)}")
            self.unmatched.append(term)
        self.states_used.add(term.value)
        matches = {unique_id for unique_id in self._state.get(term.value, ()) if unique_id in self._graph.nodes}
        return drop_unscanned(self._graph, matches)

    def _match_selector(self, name: str) -> set[str]:
        """Return the nodes that `selector:name` takes over from a named selector."""
        if name not in self._selected_by_selector:
            self._selector_depth += 1
            if self._selector_depth > MOST_LEVELS:
                raise selection_error(f"selector:{name}", "it refers to itself")
            try:
                selected = self._pick(self._definitions.parse(name, is_inherited=True)).selected
            except RecursionError:
                raise selection_error(f"selector:{name}", "it refers to itself, or is nested too deeply") from None
            self._selector_depth -= 1
            if not self._rules.is_v2:  # v1 first drops the types that the command does not list.
                selected = self._graph.keep_listed(selected)
            self._selected_by_selector[name] = selected
        return self._selected_by_selector[name]

    def _expand(self, term: Term, matches: set[str]) -> _Picked:
        """Return the matches with what the term's operators add, and with the tests that its mode brings along."""
        if term.mode == EMPTY and self._rules.empty_mode_drops_operators:
            return _Picked(matches, matches)
        selected = self._add_relatives(term, matches)
        if term.mode == EMPTY or (term.method == "selector" and not self._rules.is_v2):
            return _Picked(selected, selected)
        tests = self._graph.tests_of(selected) - selected
        if term.mode == EAGER:
            return _Picked(selected | tests, selected | tests)

        is_buildable = term.mode == BUILDABLE
        available = selected
        if is_buildable and tests:
            available = self._graph.ancestors(selected)
        complete = {test for test in tests if self._has_all_parents(test, available, sources_count=is_buildable)}
        picked = _Picked(selected | complete, selected | tests)
        if self._rules.is_v2:
            selected = self._add_waiting_tests(picked, term.mode)
            return _Picked(selected, selected)
        return picked

    def _add_relatives(self, term: Term, matches: set[str]) -> set[str]:
        """Return the matches with the nodes that the term's `@` and `+` add."""
        graph = self._graph
        selected = set(matches)
        has_plus = term.up is not None or term.down is not None
        if term.at and not (self._rules.is_v2 and has_plus):  # On v2, a `+` switches `@` off.
            starts = matches
            if not self._rules.at_keeps_childless:
                starts = {unique_id for unique_id in matches if unique_id in graph.children}
            selected = graph.ancestors(graph.descendants(starts))
        if term.up:
            selected |= graph.ancestors(matches, term.up)
        if term.down:
            selected |= graph.descendants(matches, term.down)
        return selected

    def _add_waiting_tests(self, picked: _Picked, mode: str) -> set[str]:
        """Return the selected nodes, with each waiting data test whose parents are all there."""
        if mode not in (CAUTIOUS, BUILDABLE):
            return picked.selected
        # Unit tests are in a section of their own, and get no second chance.
        waiting = [test for test in picked.considered - picked.selected if self._graph.nodes[test].section == "nodes"]
        available = picked.selected
        if mode == BUILDABLE and waiting:
            available = self._graph.ancestors(picked.selected)
        return picked.selected | {test for test in waiting if self._has_all_parents(test, available)}

    def _has_all_parents(self, test: str, available: Collection[str], *, sources_count: bool = False) -> bool:
        """Return True if each parent of a test is available. With `sources_count`, a source always is."""
        node = self._graph.nodes[test]
        parents = node.parents
        if self._rules.is_v2 and node.type == "unit_test":  # Only the model under test counts.
            parents = parents[:1]
        return all(parent in available or (sources_count and parent.startswith("source.")) for parent in parents)


def _unite(parts: Sequence[_Picked]) -> _Picked:
    selected = set().union(*(part.selected for part in parts))
    considered = set().union(*(part.considered for part in parts))
    return _Picked(selected, considered)


def _intersect(parts: Sequence[_Picked]) -> _Picked:
    """Return what all the parts share, or nothing if there are none. Starting with the smallest set is fastest."""
    if not parts:
        return _Picked(set(), set())
    selected = set.intersection(*sorted((part.selected for part in parts), key=len))
    considered = set.intersection(*sorted((part.considered for part in parts), key=len))
    return _Picked(selected, considered)


def _can_share_walk(term: Term) -> bool:
    """Return True if the term selects for a set of nodes just what it selects for each of them, put together.

    That fails where a test waits for all of its parents, unless a `+` at the end takes every test anyway.
    """
    no_test_waits = term.mode in (EAGER, EMPTY) or (term.down == UNLIMITED and term.up is None)
    return no_test_waits and term.method != "selector"
