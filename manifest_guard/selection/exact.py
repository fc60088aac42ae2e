"""From a set of nodes to dbt arguments that select exactly that set."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from manifest_guard.engines.selectors import EAGER, EMPTY
from manifest_guard.errors import GuardError
from manifest_guard.manifest.graph import sort_parents_first
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.paths import by_fqn
from manifest_guard.selection.syntax import NOTHING, Arguments

# The ways to name one node in a single word, plainest first. No word holds a space.


_BY_OWN_METHOD = ("source", "exposure", "metric", "semantic_model", "saved_query")
# dbt splits at spaces and commas and acts on `+` and wildcards, and a shell acts on much else.
_AWKWARD = re.compile(r"[^\w.-]")
_AWKWARD_OR_DOT = re.compile(r"[^\w-]")
_BARE_NAME = re.compile(r"[^\W\d]\w*")  # Before a `+`, a number would be a depth.

Spelling = Callable[[re.Match[str]], str]


def words_for(graph: SelectionGraph, unique_id: str, *, briefly: bool = False) -> Iterator[str]:
    """Each selects the node, unless its entry is malformed, and the later ones select less beside it."""
    names, resource_type = graph.names[unique_id], graph.nodes[unique_id].type
    if briefly and resource_type not in _BY_OWN_METHOD and _BARE_NAME.fullmatch(names.name):
        yield names.name
    plain = _name(graph, unique_id, _any_character)
    yield plain
    file = f"file:{_AWKWARD.sub('?', posixpath.basename(names.file))}"
    narrowing = [file, f"resource_type:{resource_type}", f"package:{_AWKWARD.sub('?', names.package)}"]
    for term in narrowing:
        yield f"{plain},{term}"
    if graph.rules.is_v2 and resource_type != "source":
        yield f"fqn:{_AWKWARD.sub('?', unique_id)}"
    close = [_name(graph, unique_id, spelling) for spelling in (_close_class, _other_close_class)]
    if graph.rules.is_v2:  # It takes a `+` inside a name only beside an operator, and `0+` adds nothing.
        close = [f"0+{term}" if "+" in term else term for term in close]
    yield close[0]
    narrowest = ",".join(dict.fromkeys([*close, *narrowing]))
    yield narrowest
    # Two tests can share a name and a file, as with the columns a.b_c and a_b.c.
    if graph.is_test(unique_id) and not graph.rules.empty_mode_drops_operators:
        parents = [f"{_name(graph, parent, _close_class)}+1" for parent in graph.parents[unique_id]]
        yield ",".join([narrowest, *parents])


def _name(graph: SelectionGraph, unique_id: str, spelling: Spelling) -> str:
    names, resource_type = graph.names[unique_id], graph.nodes[unique_id].type
    if resource_type in _BY_OWN_METHOD:
        parts = [names.package, names.source_name] if resource_type == "source" else [names.package]
        return f"{resource_type}:" + ".".join(_AWKWARD_OR_DOT.sub(spelling, part) for part in (*parts, names.name))
    fqn = ".".join(names.fqn)
    # A wildcard makes the whole name count, where plain text is also the name of a folder.
    if spelling is not _any_character and fqn and not _AWKWARD.search(fqn):
        return f"fqn:{fqn[:-1]}[{fqn[-1]}]"
    return f"fqn:{_AWKWARD.sub(spelling, fqn)}"


def _any_character(found: re.Match[str]) -> str:
    return "?"


def _close_class(found: re.Match[str]) -> str:
    """A class that holds the character, and as little else as can be written without it."""
    character = found[0]
    if character.isspace() or not character.isprintable():
        return "[!!-~]"
    return {",": "[*--]", "!": "[!#-~]", ".": "[!0-~-]"}.get(character, f"[{character}]")


def _other_close_class(found: re.Match[str]) -> str:
    """With `_close_class`, this leaves only the character, for those that a term cannot hold."""
    return {",": "[!*+-]", ".": "[--/]"}.get(found[0]) or _close_class(found)


# Past this many nodes, brevity counts for more than showing where each one lives.
_MOST_SPELLED_OUT = 20
_FEWEST_FOR_FOLDER = 3


class ExactSelection(NamedTuple):
    arguments: Arguments
    selected: set[str]
    """What the arguments select: the set asked for, unless dbt has no way to tell one of its nodes from another."""


class Cover(NamedTuple):
    words: list[str]
    named: set[str]


def build_exact_arguments(
    graph: SelectionGraph, unique_ids: Iterable[str], command: Literal["build", "run"]
) -> ExactSelection:
    """Arguments that need no state, whatever the project's default selector and indirect selection.

    For `run`, which may wipe a table, each model is named singly and one that cannot be is left out. For `build` or
    `ls`, folders and `+` keep the arguments short, and a node that cannot be named alone brings its twins.
    """
    wanted = graph.listed(unique_ids)
    if command == "run":
        words = {key: _word(graph, key, wanted) for key in sorted(wanted)}
        exact = {key: word for key, (word, found) in words.items() if key in found and found <= wanted}
        return ExactSelection(Arguments(list(dict.fromkeys(exact.values())) or [NOTHING]), set(exact))
    if not wanted:
        return ExactSelection(Arguments([NOTHING]), set())
    namings = [ExactSelection(each, Evaluation(graph, each).selected) for each in _attempts(graph, wanted)]
    return min(namings, key=lambda each: (len(wanted - each.selected), len(each.selected), each.arguments.length()))


def _attempts(graph: SelectionGraph, wanted: set[str]) -> Iterator[Arguments]:
    """Tests either come with their parents, or are all named."""
    select, named = find_covering_words(graph, wanted, wanted, EAGER)
    surplus = graph.listed(graph.tests_of(named)) - wanted
    yield Arguments(
        select or [NOTHING], find_covering_words(graph, surplus, surplus, EAGER).words, indirect_selection=EAGER
    )
    if surplus:
        yield Arguments(find_covering_words(graph, wanted, wanted, EMPTY).words or [NOTHING], indirect_selection=EMPTY)


def find_covering_words(graph: SelectionGraph, needed: set[str], allowed: set[str], mode: str | None) -> Cover:
    """Few words that name all of `needed` and nothing outside `allowed`. With no mode, no test is taken for granted."""
    cover = Cover([], set())
    if not needed:
        return cover
    briefly = len(needed) > _MOST_SPELLED_OUT
    closed = set() if mode == EMPTY and graph.rules.empty_mode_drops_operators else _closed(graph, allowed)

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
    in_order = sort_parents_first(needed, graph.parents.__getitem__)
    on_cycles = sorted(needed.difference(in_order))
    for key in (*in_order, *on_cycles):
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
