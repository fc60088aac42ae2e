"""Finds the nodes that one term names, before `+`, `@` and tests are added.

To add a method, write a `_match_` function, put it in `_MATCHERS`, and list the method for each engine that has it in
`engines/selectors.py`. A job may have thousands of terms, so a method whose values the project chooses looks them up
with `SelectionGraph.group_by`, and does not try every node.
"""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from manifest_guard.manifest.entry import RawEntry, at, mapping, text
from manifest_guard.selection.graph import ProjectFolders, SelectionGraph
from manifest_guard.selection.paths import match_fqn, match_path
from manifest_guard.selection.patterns import v1_matches, v2_matches
from manifest_guard.selection.syntax import Term, default_method, selection_error

# Each of these resource types is also a method, as in `source:shop.orders`.
_NAMED_TYPES = ("source", "exposure", "metric", "semantic_model", "saved_query", "unit_test", "function")
_V1_TYPES = (*_NAMED_TYPES, "model", "analysis", "test", "snapshot", "operation", "seed", "doc", "macro", "group")
# A manifest has a default for these configs, but v2 selects only on what the project sets.
_V2_WRITTEN_DEFAULTS = ("contract", "access", "docs", "on_schema_change", "on_configuration_change")
_NAME_SEPARATOR = "\n"  # A name may hold a dot.
_VERSIONS = ("latest", "prerelease", "old", "none")
# These methods take dbt's own words as values, and not names that a project gives.
_FIXED_VALUES = {
    "resource_type": (*_V1_TYPES, "relation"),
    "test_type": ("generic", "singular", "unit", "data", "schema"),
    "access": ("private", "protected", "public"),
    "version": _VERSIONS,
}


def match_term(graph: SelectionGraph, term: Term, folders: ProjectFolders) -> set[str]:
    """Return the nodes that a term names. `Evaluation` handles `state:` and `selector:`, which need more."""
    if term.method == "fqn":
        return match_fqn(graph, term.value)
    if term.method == "column":  # `column:orders.id` selects the node that has the column.
        return match_fqn(graph, term.value.rpartition(".")[0])
    if term.method in _NAMED_TYPES:
        return set(_match_named_type(graph, term))
    if term.method == "path":
        return drop_unscanned(graph, match_path(graph, term.value, folders))
    return drop_unscanned(graph, set(_MATCHERS[term.method](graph, term)))


def drop_unscanned(graph: SelectionGraph, unique_ids: set[str]) -> set[str]:
    """Return the nodes without any saved query, on an engine where only `fqn:` and `saved_query:` find one."""
    if graph.rules.scans_saved_queries:
        return unique_ids
    return {unique_id for unique_id in unique_ids if graph.nodes[unique_id].type != "saved_query"}


def must_match(term: Term) -> bool:
    """Return True if a term that matches nothing is likely a mistake. A project may well have no `test_type:unit`."""
    return term.value not in _FIXED_VALUES.get(term.method, ())


def spell_term(term: Term) -> str:
    """Return the term as a command line gives it, without its graph operators."""
    if term.method == default_method(term.value):
        return term.value
    return f"{'.'.join((term.method, *term.keys))}:{term.value}"


def _is_like(graph: SelectionGraph, pattern: str, value: str) -> bool:
    """Return True if a pattern matches a value, by the wildcards of the graph's engine."""
    if graph.rules.is_v2:
        return v2_matches(pattern, value)
    return v1_matches(pattern, value)


def _entries_of(graph: SelectionGraph, *types: str) -> Iterator[tuple[str, RawEntry]]:
    """Yield the id and the entry of each node of these resource types."""
    for unique_id, node in graph.nodes.items():
        if node.type in types:
            yield unique_id, graph.entry(unique_id)


def _match_named_type(graph: SelectionGraph, term: Term) -> Iterator[str]:
    """Match `[package.]name`, or for sources `[package.]source.table`, where a source alone means all of its tables."""
    parts = term.value.split(".")
    is_source = term.method == "source"
    if is_source and len(parts) == 1:
        parts.append("*")
    longest_form = "package.source.table" if is_source else "package.name"
    if len(parts) > len(longest_form.split(".")):
        raise selection_error(f"{term.method}:{term.value}", f"dbt takes at most {longest_form}")
    by_name = graph.group_by(_list_last_names, term.method, len(parts))
    for written in by_name.candidates(_NAME_SEPARATOR.join(parts)):
        if all(map(partial(_is_like, graph), parts, written.split(_NAME_SEPARATOR))):
            yield from by_name.nodes[written]


def _list_last_names(graph: SelectionGraph, resource_type: str, count: int) -> Iterator[tuple[str, str]]:
    """Yield the last `count` parts of the full name of each node of a type, as one text, with the node."""
    for unique_id, names in graph.names.items():
        if graph.nodes[unique_id].type == resource_type:
            full_name = [names.package, names.name]
            if resource_type == "source":
                full_name.insert(1, names.source_name)
            yield _NAME_SEPARATOR.join(full_name[-count:]), unique_id


def _match_file(graph: SelectionGraph, term: Term) -> set[str]:
    """Match the name of a node's file, with or without its extension."""
    return graph.group_by(_list_file_names).find(term.value, partial(_is_like, graph))


def _list_file_names(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    for unique_id, names in graph.names.items():
        name = posixpath.basename(names.file)
        yield name, unique_id
        yield posixpath.splitext(name)[0], unique_id


def _match_tag(graph: SelectionGraph, term: Term) -> set[str]:
    """Match any of a node's tags. v1 does not look at those of a semantic model."""
    return graph.group_by(_list_tags).find(term.value, partial(_is_like, graph))


def _list_tags(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    for unique_id, names in graph.names.items():
        if graph.rules.is_v2 or graph.nodes[unique_id].type != "semantic_model":
            yield from ((tag, unique_id) for tag in names.tags)


def _match_package(graph: SelectionGraph, term: Term) -> set[str]:
    """Match a node's package. On most engines, `this` means the root project."""
    pattern = term.value
    if pattern == "this" and graph.rules.knows_this_package:
        pattern = graph.project_name
    return graph.group_by(_list_packages).find(pattern, partial(_is_like, graph))


def _list_packages(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    return ((names.package, unique_id) for unique_id, names in graph.names.items())


def _match_resource_type(graph: SelectionGraph, term: Term) -> Iterator[str]:
    """Match a node's type. v2 also has `relation`, which takes all but data tests."""
    if not graph.rules.is_v2 and term.value not in _V1_TYPES:
        raise selection_error(f"resource_type:{term.value}", f"the types are {', '.join(sorted(_V1_TYPES))}")
    if term.value == "relation":
        return (unique_id for unique_id, node in graph.nodes.items() if node.type != "test")
    return (unique_id for unique_id, node in graph.nodes.items() if node.type == term.value)


def _match_group(graph: SelectionGraph, term: Term) -> Iterable[str]:
    """Match a node's group. A test has its model's group, though not in its config, which is where v1 looks."""
    by_group = graph.group_by(_list_groups)
    if graph.rules.group_takes_wildcards:
        return by_group.find(term.value, v1_matches)
    return by_group.nodes.get(term.value, ())


def _list_groups(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    rules = graph.rules
    for unique_id, node in graph.nodes.items():
        if rules.is_v2 and node.type in ("model", "test", "function"):
            group = text(graph.entry(unique_id).get("group"))
        elif not rules.is_v2 and node.section in ("nodes", "metrics"):
            group = text(at(graph.entry(unique_id), ("config", "group")))
        else:
            continue
        if group:
            yield group, unique_id


def _match_access(graph: SelectionGraph, term: Term) -> Iterator[str]:
    return (unique_id for unique_id, entry in _entries_of(graph, "model") if entry.get("access") == term.value)


def _match_test_name(graph: SelectionGraph, term: Term) -> set[str]:
    """Match a generic test by a name such as `unique`. A unit test, and on v2 any other, goes by its own name."""
    return graph.group_by(_list_test_names).find(term.value, partial(_is_like, graph))


def _list_test_names(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    for unique_id, entry in _entries_of(graph, "test", "unit_test"):
        name = text(at(entry, ("test_metadata", "name")))
        if not name and (graph.rules.is_v2 or graph.nodes[unique_id].type == "unit_test"):
            name = text(entry.get("name"))
        if name:
            yield name, unique_id


def _match_test_type(graph: SelectionGraph, term: Term) -> Iterator[str]:
    """Match generic, singular or unit tests. Which words mean which of them differs by engine."""
    if graph.rules.data_means_singular:
        kinds = {"generic": ["generic"], "singular": ["singular"], "data": ["singular"]}
    else:
        kinds = {"generic": ["generic"], "singular": ["singular"], "unit": ["unit"], "data": ["generic", "singular"]}
    if not graph.rules.is_v2:
        kinds["schema"] = ["generic"]
        if term.value not in kinds:
            raise selection_error(f"test_type:{term.value}", f"the types are {', '.join(kinds)}")
    wanted = kinds.get(term.value, [])
    for unique_id, entry in _entries_of(graph, "test", "unit_test"):
        if graph.nodes[unique_id].type == "unit_test":
            kind = "unit"
        elif entry.get("test_metadata"):
            kind = "generic"
        else:
            kind = "singular"
        if kind in wanted:
            yield unique_id


def _match_version(graph: SelectionGraph, term: Term) -> Iterator[str]:
    """Match models by how their version stands to the latest one, or by having none."""
    if term.value not in _VERSIONS:
        raise selection_error(f"version:{term.value}", f"dbt takes {', '.join(_VERSIONS)}")
    for unique_id, entry in _entries_of(graph, "model"):
        if term.value != "none":
            is_match = term.value == _classify_version(entry.get("version"), entry.get("latest_version"))
        elif graph.rules.is_v2:  # It goes by the file's name, and knows only these two endings.
            is_match = not posixpath.splitext(graph.names[unique_id].file)[0].endswith(("_v1", "_v2"))
        else:
            is_match = entry.get("version") is None
        if is_match:
            yield unique_id


def _classify_version(version: object, latest: object) -> str | None:
    """Return "latest", "old" or "prerelease", or None without versions. They compare as numbers if both are."""
    if version is None or latest is None:
        return None
    if version == latest:
        return "latest"
    try:
        is_older = float(str(version)) < float(str(latest))
    except ValueError:
        is_older = str(version) < str(latest)
    return "old" if is_older else "prerelease"


def _match_config(graph: SelectionGraph, term: Term) -> Iterator[str]:
    """Match a config's value, or any item of it if it is a list. v1 looks only at sources and the `nodes` section."""
    keys = term.keys
    pattern = term.value
    if graph.rules.is_v2 and not keys:  # It also takes the form `config:key:value`.
        key, _, pattern = pattern.partition(":")
        keys = (key,)
    by_value = graph.group_by(_list_config_values, keys)
    candidates = {node for value in by_value.candidates(pattern.casefold()) for node in by_value.nodes[value]}
    for unique_id in candidates:
        entry = graph.entry(unique_id)
        if graph.rules.is_v2:
            if _v2_config_matches(_find_v2_config(entry, keys), pattern):
                yield unique_id
        elif _v1_config_matches(entry.get("config"), term):
            yield unique_id


def _list_config_values(graph: SelectionGraph, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each value of a config as text with its case folded, with the node. That is looser than either engine."""
    for unique_id, node in graph.nodes.items():
        if graph.rules.is_v2:
            found = _find_v2_config(graph.entry(unique_id), keys)
        elif node.section in ("nodes", "sources"):
            found = at(graph.entry(unique_id).get("config"), keys)
        else:
            continue
        values = found if isinstance(found, list) else [found]
        yield from ((str(value).casefold(), unique_id) for value in values if isinstance(value, str | int | float))


def _v1_config_matches(config: object, term: Term) -> bool:
    """Compare as v1 does, with no wildcards. A number matches only a number from YAML, and never text."""
    found = at(config, term.keys)
    values = found if isinstance(found, list) else [found]
    for value in values:
        if isinstance(value, bool):
            is_match = str(value).lower() == term.value.lower()
        elif isinstance(value, int | float):
            is_match = not term.is_literal and str(value) == term.value
        elif term.keys == ("severity",):
            is_match = text(value).lower() == term.value.lower()
        else:
            is_match = term.is_literal and value == term.value
        if is_match:
            return True
    return False


def _find_v2_config(entry: RawEntry, keys: tuple[str, ...]) -> object:
    """Return the value of a config as v2 selects on it, or None if it has none."""
    if keys[0] in _V2_WRITTEN_DEFAULTS and keys[0] not in mapping(entry.get("unrendered_config")):
        return None
    value = mapping(entry.get("config")).get(keys[0])
    for key in keys[1:]:
        if isinstance(value, dict):  # Keys that lead past a plain value are ignored.
            value = value.get(key)
    return value


def _v2_config_matches(value: object, pattern: str) -> bool:
    """Compare as v2 does, as text and with wildcards."""
    if isinstance(value, bool):
        return str(value).lower() == pattern.lower()
    if isinstance(value, int | float):
        return str(value) == pattern
    if isinstance(value, list):
        return any(isinstance(item, str) and v2_matches(pattern, item) for item in value)
    return isinstance(value, str) and v2_matches(pattern, value)


_MATCHERS: dict[str, Callable[[SelectionGraph, Term], Iterable[str]]] = {
    "file": _match_file,
    "tag": _match_tag,
    "package": _match_package,
    "resource_type": _match_resource_type,
    "group": _match_group,
    "access": _match_access,
    "test_name": _match_test_name,
    "test_type": _match_test_type,
    "version": _match_version,
    "config": _match_config,
}
