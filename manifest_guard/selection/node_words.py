"""Lists the ways to name one node in a single word of `--select`.

dbt has no quoting, so a character that it or a shell would act on is written as a wildcard: `a?b` for `a b`. Such a
word may select other nodes too, so the caller tries each in turn. No word holds a space.
"""

import posixpath
import re
from collections.abc import Callable, Iterator

from manifest_guard.selection.graph import SelectionGraph

# These types are selected by a method of their own name, and not by `fqn:`.
_HAS_OWN_METHOD = ("source", "exposure", "metric", "semantic_model", "saved_query")
# dbt splits at spaces and commas and acts on `+` and wildcards, and a shell acts on much else.
_AWKWARD = re.compile(r"[^\w.-]")
_AWKWARD_OR_DOT = re.compile(r"[^\w-]")
_BARE_NAME = re.compile(r"[^\W\d]\w*")  # Before a `+`, a number would be a depth.

# Some characters cannot be written even inside `[...]`, so each gets a class that holds it and little else.
_UNPRINTABLE_CLASS = "[!!-~]"  # Anything but the visible ASCII characters.
_CLOSE_CLASSES = {
    ",": "[*--]",  # The range `*+,-`.
    "!": "[!#-~]",  # Anything outside the range from `#` to `~`.
    ".": "[!0-~-]",  # Anything but `-` and the range from `0` to `~`.
}
# Of the characters in its class above, each of these holds only the one that is meant.
_OTHER_CLOSE_CLASSES = {",": "[!*+-]", ".": "[--/]"}

_Escape = Callable[[re.Match[str]], str]


def propose_words(graph: SelectionGraph, unique_id: str, *, briefly: bool = False) -> Iterator[str]:
    """Yield words that select the node, unless its entry is malformed. The later ones select less beside it.

    With `briefly`, the first is the bare name, where that is possible.
    """
    names = graph.names[unique_id]
    resource_type = graph.nodes[unique_id].type
    if briefly and resource_type not in _HAS_OWN_METHOD and _BARE_NAME.fullmatch(names.name):
        yield names.name
    plain = _spell_full_name(graph, unique_id, _escape_as_any)
    yield plain

    # A comma intersects the name with another term.
    narrowing = [
        f"file:{_AWKWARD.sub('?', posixpath.basename(names.file))}",
        f"resource_type:{resource_type}",
        f"package:{_AWKWARD.sub('?', names.package)}",
    ]
    for term in narrowing:
        yield f"{plain},{term}"
    if graph.rules.is_v2 and resource_type != "source":
        yield f"fqn:{_AWKWARD.sub('?', unique_id)}"

    close_terms = []
    for escape in (_escape_as_close_class, _escape_as_other_close_class):
        term = _spell_full_name(graph, unique_id, escape)
        if graph.rules.is_v2 and "+" in term:  # v2 takes a `+` in a name only beside an operator. `0+` adds nothing.
            term = f"0+{term}"
        close_terms.append(term)
    yield close_terms[0]
    narrowest = ",".join(dict.fromkeys([*close_terms, *narrowing]))
    yield narrowest

    # Two tests can share a name and a file, as with the columns a.b_c and a_b.c. Then only their parents differ.
    if graph.is_test(unique_id) and not graph.rules.empty_mode_drops_operators:
        parents = [_spell_full_name(graph, parent, _escape_as_close_class) for parent in graph.parents[unique_id]]
        yield ",".join([narrowest, *(f"{parent}+1" for parent in parents)])


def _spell_full_name(graph: SelectionGraph, unique_id: str, escape: _Escape) -> str:
    """Return a term with the node's full name, in which `escape` has rewritten each awkward character."""
    names = graph.names[unique_id]
    resource_type = graph.nodes[unique_id].type
    if resource_type in _HAS_OWN_METHOD:
        parts = [names.package, names.name]
        if resource_type == "source":
            parts.insert(1, names.source_name)
        return f"{resource_type}:" + ".".join(_AWKWARD_OR_DOT.sub(escape, part) for part in parts)
    fqn = ".".join(names.fqn)
    # Plain text also names a folder, but a wildcard makes the whole name count. So `orders` becomes `order[s]`.
    if escape is not _escape_as_any and fqn and not _AWKWARD.search(fqn):
        return f"fqn:{fqn[:-1]}[{fqn[-1]}]"
    return f"fqn:{_AWKWARD.sub(escape, fqn)}"


def _escape_as_any(match: re.Match[str]) -> str:
    return "?"


def _escape_as_close_class(match: re.Match[str]) -> str:
    """Return a class that holds the character, and as little else as can be written."""
    character = match[0]
    if character.isspace() or not character.isprintable():
        return _UNPRINTABLE_CLASS
    return _CLOSE_CLASSES.get(character, f"[{character}]")


def _escape_as_other_close_class(match: re.Match[str]) -> str:
    """Return a second class for a comma or a dot, so that a term with each of the two leaves only that character."""
    return _OTHER_CLOSE_CLASSES.get(match[0]) or _escape_as_close_class(match)
