"""The ways to name one node in a single word, plainest first. No word holds a space."""

import posixpath
import re
from collections.abc import Callable, Iterator

from manifest_guard.selection.graph import SelectionGraph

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
    if graph.dialect.is_v2 and resource_type != "source":
        yield f"fqn:{_AWKWARD.sub('?', unique_id)}"
    close = [_name(graph, unique_id, spelling) for spelling in (_close_class, _other_close_class)]
    if graph.dialect.is_v2:  # It takes a `+` inside a name only beside an operator, and `0+` adds nothing.
        close = [f"0+{term}" if "+" in term else term for term in close]
    yield close[0]
    narrowest = ",".join(dict.fromkeys([*close, *narrowing]))
    yield narrowest
    # Two tests can share a name and a file, as with the columns a.b_c and a_b.c.
    if graph.is_test(unique_id) and not graph.dialect.empty_mode_drops_operators:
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
