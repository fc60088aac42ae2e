"""From a set of nodes to dbt arguments that select exactly that set."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from manifest_guard.errors import GuardError
from manifest_guard.selection.arguments import NOTHING, Arguments
from manifest_guard.selection.dialects import EAGER, EMPTY
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.fqn import by_fqn
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.naming import words_for

# Past this many nodes, brevity counts for more than showing where each one lives.
_MOST_SPELLED_OUT = 20
_FEWEST_FOR_FOLDER = 3


class Naming(NamedTuple):
    arguments: Arguments
    selected: set[str]
    """What the arguments select: the set asked for, unless dbt has no way to tell one of its nodes from another."""


class Cover(NamedTuple):
    words: list[str]
    named: set[str]


def exact_arguments(graph: SelectionGraph, unique_ids: Iterable[str], command: Literal["build", "run"]) -> Naming:
    """Arguments that need no state, whatever the project's default selector and indirect selection.

    For `run`, which may wipe a table, each model is named singly and one that cannot be is left out. For `build` or
    `ls`, folders and `+` keep the arguments short, and a node that cannot be named alone brings its twins.
    """
    wanted = graph.listed(unique_ids)
    if command == "run":
        words = {key: _word(graph, key, wanted) for key in sorted(wanted)}
        exact = {key: word for key, (word, found) in words.items() if key in found and found <= wanted}
        return Naming(Arguments(list(dict.fromkeys(exact.values())) or [NOTHING]), set(exact))
    if not wanted:
        return Naming(Arguments([NOTHING]), set())
    namings = [Naming(each, Evaluation(graph, each).selected) for each in _attempts(graph, wanted)]
    return min(namings, key=lambda each: (len(wanted - each.selected), len(each.selected), each.arguments.length()))


def _attempts(graph: SelectionGraph, wanted: set[str]) -> Iterator[Arguments]:
    """Tests either come with their parents, or are all named."""
    select, named = covering_words(graph, wanted, wanted, EAGER)
    surplus = graph.listed(graph.tests_of(named)) - wanted
    yield Arguments(select or [NOTHING], covering_words(graph, surplus, surplus, EAGER).words, indirect_selection=EAGER)
    if surplus:
        yield Arguments(covering_words(graph, wanted, wanted, EMPTY).words or [NOTHING], indirect_selection=EMPTY)


def covering_words(graph: SelectionGraph, needed: set[str], allowed: set[str], mode: str | None) -> Cover:
    """Few words that name all of `needed` and nothing outside `allowed`. With no mode, no test is taken for granted."""
    cover = Cover([], set())
    if not needed:
        return cover
    briefly = len(needed) > _MOST_SPELLED_OUT
    closed = set() if mode == EMPTY and graph.dialect.empty_mode_drops_operators else _closed(graph, allowed)

    def add(word: str, found: set[str]) -> None:
        # With `+` on both sides, an intersection would also take the children that namesakes share.
        takes_children = found <= closed and "," not in word
        if briefly and not any(key in graph.children for key in found):
            takes_children = False
        cover.words.append(f"{word}+" if takes_children else word)
        pending = list(found) if takes_children else []
        cover.named.update(found)
        while pending:
            fresh = {child for child in graph.children.get(pending.pop(), ()) if child not in cover.named}
            cover.named.update(fresh)
            pending += fresh

    for word, found in _folders(graph, needed, allowed) if briefly else ():
        if len((found & needed) - cover.named) >= _FEWEST_FOR_FOLDER:
            add(word, found)
    for key in _parents_first(graph, needed):
        comes_along = mode == EAGER and graph.is_test(key) and not cover.named.isdisjoint(graph.parents[key])
        if key not in cover.named and not comes_along:
            word, found = _word(graph, key, allowed, briefly)
            if key in found:
                add(word, found)
    return cover


def _word(graph: SelectionGraph, key: str, allowed: Collection[str], briefly: bool = False) -> tuple[str, set[str]]:
    """The first word that selects the node and nothing that is not allowed; failing that, the closest."""
    tried: list[tuple[bool, int, int, str, set[str]]] = []
    for word in words_for(graph, key, briefly=briefly):
        try:
            found = Evaluation(graph, Arguments([word], indirect_selection=EMPTY)).selected
        except GuardError:  # An entry that lacks its name or its file.
            found = set()
        surplus = sum(each not in allowed for each in found)
        if key in found and not surplus:
            return word, found
        tried.append((key not in found, surplus, len(tried), word, found))
    return min(tried)[3:]


def _closed(graph: SelectionGraph, allowed: set[str]) -> set[str]:
    """The nodes that `+` takes to nothing that is not allowed."""
    return graph.nodes.keys() - graph.ancestors(graph.listed(graph.nodes) - allowed)


def _folders(graph: SelectionGraph, needed: set[str], allowed: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each package or folder in which all is allowed, outermost first."""
    counts: Counter[tuple[str, ...]] = Counter()
    spoiled = set()
    for key in graph.listed(graph.nodes):
        fqn = graph.names[key].fqn if graph.nodes[key].type != "source" else []
        folders = [tuple(fqn[:length]) for length in range(1, len(fqn))]
        if key not in allowed:
            spoiled.update(folders)
        elif key in needed:
            counts.update(folders)
    for folder in sorted(counts.keys() - spoiled):
        if counts[folder] >= _FEWEST_FOR_FOLDER and all(part.replace("-", "_").isidentifier() for part in folder):
            found = graph.listed(by_fqn(graph, ".".join(folder)))
            if found <= allowed:
                yield f"fqn:{'.'.join(folder)}", found


def _parents_first(graph: SelectionGraph, keys: set[str]) -> list[str]:
    waiting = {key: len(keys.intersection(graph.parents[key])) for key in sorted(keys)}
    order = [key for key, count in waiting.items() if not count]
    for key in order:
        for child in sorted(keys.intersection(graph.children.get(key, ()))):
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return [*order, *(key for key, count in waiting.items() if count > 0)]
