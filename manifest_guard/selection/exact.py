"""Finds dbt arguments that select exactly a given set of nodes, and keeps them short enough for a command line."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from manifest_guard.engines.selectors import EAGER, EMPTY
from manifest_guard.errors import GuardError
from manifest_guard.manifest.graph import sort_parents_first
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.node_words import propose_words
from manifest_guard.selection.paths import match_fqn
from manifest_guard.selection.syntax import NOTHING, Arguments

# Past this many nodes, brevity counts for more than showing where each one lives.
_MOST_SPELLED_OUT = 20
# A folder is named only if it stands for at least this many nodes.
_FEWEST_FOR_FOLDER = 3


class ExactSelection(NamedTuple):
    """The arguments that were found for a set of nodes."""

    arguments: Arguments
    selected: set[str]
    """What the arguments select: the set asked for, unless dbt has no way to tell one of its nodes from another."""


class Cover(NamedTuple):
    """Words for `--select` or `--exclude`, with the nodes that they name."""

    words: list[str]
    named: set[str]
    """What the words and their `+` reach, without the tests that only come along."""


def build_exact_arguments(
    graph: SelectionGraph, unique_ids: Iterable[str], command: Literal["build", "run"]
) -> ExactSelection:
    """Return arguments for these nodes that need no state, whatever the project's default selector and mode.

    For `run`, which may wipe a table, each model is named singly and one that cannot be is left out. For `build` or
    `ls`, folders and `+` keep the arguments short, and a node that cannot be named alone brings its twins.
    """
    wanted = graph.keep_listed(unique_ids)
    if command == "run":
        return _name_singly(graph, wanted)
    if not wanted:
        return ExactSelection(Arguments([NOTHING]), set())

    def rank(attempt: ExactSelection) -> tuple[int, int, int]:
        """Prefer the fewest nodes missed, then the fewest selected, then the shortest arguments."""
        return len(wanted - attempt.selected), len(attempt.selected), attempt.arguments.length()

    attempts = [
        ExactSelection(arguments, Evaluation(graph, arguments).selected)
        for arguments in _propose_arguments(graph, wanted)
    ]
    return min(attempts, key=rank)


def find_covering_words(graph: SelectionGraph, needed: set[str], allowed: set[str], mode: str | None) -> Cover:
    """Return few words that name all of `needed` and, as far as dbt can tell nodes apart, nothing outside `allowed`.

    `mode` is the indirect selection under which they will be used. With none, no test is taken to come along.
    """
    cover = Cover([], set())
    if not needed:
        return cover
    briefly = len(needed) > _MOST_SPELLED_OUT
    safe_for_plus: set[str] = set()
    if not (mode == EMPTY and graph.rules.empty_mode_drops_operators):
        safe_for_plus = _find_safe_for_plus(graph, allowed)

    def add(word: str, found: set[str]) -> None:
        """Add a word that selects `found` to the cover, with a `+` where that is safe."""
        # With `+` on both sides, an intersection would also take the children that namesakes share.
        takes_plus = found <= safe_for_plus and "," not in word
        if briefly and not any(unique_id in graph.children for unique_id in found):
            takes_plus = False
        cover.named.update(found)
        if takes_plus:
            cover.words.append(f"{word}+")
            _add_descendants(graph, found, cover.named)
        else:
            cover.words.append(word)

    if briefly:
        for word, found in _find_folders(graph, needed, allowed):
            if len((found & needed) - cover.named) >= _FEWEST_FOR_FOLDER:
                add(word, found)
    # Parents go first, so that their `+` spares the words for their children.
    in_order = sort_parents_first(needed, graph.parents.__getitem__)
    on_cycles = sorted(needed.difference(in_order))
    for unique_id in (*in_order, *on_cycles):
        if unique_id in cover.named:
            continue
        if mode == EAGER and graph.is_test(unique_id) and not cover.named.isdisjoint(graph.parents[unique_id]):
            continue  # It comes along with a parent.
        word, found = _choose_word(graph, unique_id, allowed, briefly=briefly)
        if unique_id in found:
            add(word, found)
    return cover


def _name_singly(graph: SelectionGraph, wanted: set[str]) -> ExactSelection:
    """Return arguments with a word for each node, leaving out a node whose best word also selects an unwanted one."""
    words = {}
    for unique_id in sorted(wanted):
        word, found = _choose_word(graph, unique_id, wanted)
        if unique_id in found and found <= wanted:
            words[unique_id] = word
    select = list(dict.fromkeys(words.values()))
    return ExactSelection(Arguments(select or [NOTHING]), set(words))


def _propose_arguments(graph: SelectionGraph, wanted: set[str]) -> Iterator[Arguments]:
    """Yield arguments in which tests come along and the unwanted ones are excluded, then ones that name each test."""
    select, named = find_covering_words(graph, wanted, wanted, EAGER)
    unwanted_tests = graph.keep_listed(graph.tests_of(named)) - wanted
    exclude = find_covering_words(graph, unwanted_tests, unwanted_tests, EAGER).words
    yield Arguments(select or [NOTHING], exclude, indirect_selection=EAGER)
    if unwanted_tests:
        select = find_covering_words(graph, wanted, wanted, EMPTY).words
        yield Arguments(select or [NOTHING], indirect_selection=EMPTY)


def _choose_word(
    graph: SelectionGraph, unique_id: str, allowed: Collection[str], *, briefly: bool = False
) -> tuple[str, set[str]]:
    """Return a word for the node and what it selects: the first that stays within `allowed`, or else the closest."""
    found_by_word: dict[str, set[str]] = {}
    rank_by_word: dict[str, tuple[bool, int]] = {}
    for word in propose_words(graph, unique_id, briefly=briefly):
        try:
            found = Evaluation(graph, Arguments([word], indirect_selection=EMPTY)).selected
        except GuardError:  # The entry lacks its name or its file.
            found = set()
        misses_node = unique_id not in found
        surplus = sum(other not in allowed for other in found)
        if not misses_node and not surplus:
            return word, found
        found_by_word[word] = found
        rank_by_word[word] = (misses_node, surplus)
    closest = min(rank_by_word, key=rank_by_word.__getitem__)
    return closest, found_by_word[closest]


def _find_safe_for_plus(graph: SelectionGraph, allowed: set[str]) -> set[str]:
    """Return the nodes from which a `+` at the end reaches only what is allowed."""
    forbidden = graph.keep_listed(graph.nodes) - allowed
    return graph.nodes.keys() - graph.ancestors(forbidden)


def _add_descendants(graph: SelectionGraph, starts: set[str], named: set[str]) -> None:
    """Add the descendants of these nodes to `named`. The walk stops at what is there, so that many calls stay cheap."""
    pending = list(starts)
    while pending:
        fresh = {child for child in graph.children.get(pending.pop(), ()) if child not in named}
        named.update(fresh)
        pending += fresh


def _find_folders(graph: SelectionGraph, needed: set[str], allowed: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Yield the word and the nodes of each package or folder in which all is allowed, outermost first."""
    needed_counts: Counter[tuple[str, ...]] = Counter()
    forbidden_folders = set()
    for unique_id in graph.keep_listed(graph.nodes):
        if graph.nodes[unique_id].type == "source":  # `fqn:` selects no source.
            continue
        fqn = graph.names[unique_id].fqn
        folders = [tuple(fqn[:length]) for length in range(1, len(fqn))]
        if unique_id not in allowed:
            forbidden_folders.update(folders)
        elif unique_id in needed:
            needed_counts.update(folders)
    for folder in sorted(needed_counts.keys() - forbidden_folders):
        is_plain = all(part.replace("-", "_").isidentifier() for part in folder)
        if is_plain and needed_counts[folder] >= _FEWEST_FOR_FOLDER:
            # The same text may also be a node's name, or a folder in another package.
            pattern = ".".join(folder)
            found = graph.keep_listed(match_fqn(graph, pattern))
            if found <= allowed:
                yield f"fqn:{pattern}", found
