"""Which nodes a term names, before `+`, `@` and tests are added."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any

from manifest_guard.manifest.entry import at, mapping, text
from manifest_guard.selection.graph import ProjectFolders, SelectionGraph
from manifest_guard.selection.paths import by_fqn, by_path
from manifest_guard.selection.patterns import v1_matches, v2_matches
from manifest_guard.selection.syntax import Term, default_method, refusal

NAMED_TYPES = ("source", "exposure", "metric", "semantic_model", "saved_query", "unit_test", "function")
_V1_TYPES = (*NAMED_TYPES, "model", "analysis", "test", "snapshot", "operation", "seed", "doc", "macro", "group")
# A manifest has a default for these, but v2 selects only on what the project sets.
_V2_WRITTEN_DEFAULTS = ("contract", "access", "docs", "lookback", "on_schema_change", "on_configuration_change")
_VERSIONS = ("latest", "prerelease", "old", "none")
# The methods whose values are dbt's own words, and not names that a project gives.
FIXED_VALUES = {
    "resource_type": (*_V1_TYPES, "relation"),
    "test_type": ("generic", "singular", "unit", "data", "schema"),
    "access": ("private", "protected", "public"),
    "version": _VERSIONS,
}


def matched(graph: SelectionGraph, term: Term, folders: ProjectFolders) -> set[str]:
    """For every method but `state:` and `selector:`, which need more than the graph."""
    if term.method == "fqn":
        return by_fqn(graph, term.value)
    if term.method == "column":
        return by_fqn(graph, term.value.rpartition(".")[0])
    if term.method in NAMED_TYPES:
        return set(_by_name(graph, term))
    if term.method == "path":
        return scanned(graph, by_path(graph, term.value, folders))
    return scanned(graph, set(_METHODS[term.method](graph, term)))


def scanned(graph: SelectionGraph, found: set[str]) -> set[str]:
    if graph.rules.scans_saved_queries:
        return found
    return {key for key in found if graph.nodes[key].type != "saved_query"}


def _like(graph: SelectionGraph, pattern: str, value: str) -> bool:
    return v2_matches(pattern, value) if graph.rules.is_v2 else v1_matches(pattern, value)


def _entries(graph: SelectionGraph, *types: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((key, graph.entry(key)) for key, node in graph.nodes.items() if node.type in types)


def _by_name(graph: SelectionGraph, term: Term) -> Iterator[str]:
    parts = term.value.split(".")
    is_source = term.method == "source"
    if is_source and len(parts) == 1:
        parts.append("*")
    if len(parts) > 2 + is_source:
        form = "package.source.table" if is_source else "package.name"
        raise refusal(f"{term.method}:{term.value}", f"dbt takes at most {form}")
    for key in graph.index.candidates(parts[-1]):
        if graph.nodes[key].type == term.method:
            names = graph.names[key]
            values = (names.name, names.source_name, names.package) if is_source else (names.name, names.package)
            if all(_like(graph, part, value) for part, value in zip(reversed(parts), values, strict=False)):
                yield key


def _by_file(graph: SelectionGraph, term: Term) -> Iterator[str]:
    for key in graph.index.candidates(term.value):
        name = posixpath.basename(graph.names[key].file)
        if _like(graph, term.value, name) or _like(graph, term.value, posixpath.splitext(name)[0]):
            yield key


def _by_tag(graph: SelectionGraph, term: Term) -> Iterator[str]:
    for key, names in graph.names.items():
        is_untagged = not graph.rules.is_v2 and graph.nodes[key].type == "semantic_model"
        if not is_untagged and any(_like(graph, term.value, tag) for tag in names.tags):
            yield key


def _by_package(graph: SelectionGraph, term: Term) -> Iterator[str]:
    pattern = graph.project_name if term.value == "this" and graph.rules.knows_this_package else term.value
    return (key for key, names in graph.names.items() if _like(graph, pattern, names.package))


def _by_resource_type(graph: SelectionGraph, term: Term) -> Iterator[str]:
    if not graph.rules.is_v2 and term.value not in _V1_TYPES:
        raise refusal(f"resource_type:{term.value}", f"the types are {', '.join(sorted(_V1_TYPES))}")
    if term.value == "relation":
        return (key for key, node in graph.nodes.items() if node.type != "test")
    return (key for key, node in graph.nodes.items() if node.type == term.value)


def _by_group(graph: SelectionGraph, term: Term) -> Iterator[str]:
    for key, node in graph.nodes.items():
        if node.type in ("model", "test", "function") if graph.rules.is_v2 else node.section in ("nodes", "metrics"):
            # A test has its model's group, though not in its config, which is where v1 looks.
            group = text(at(graph.entry(key), ("group",) if graph.rules.is_v2 else ("config", "group")))
            if group and (v1_matches(term.value, group) if graph.rules.group_takes_wildcards else term.value == group):
                yield key


def _by_access(graph: SelectionGraph, term: Term) -> Iterator[str]:
    return (key for key, entry in _entries(graph, "model") if entry.get("access") == term.value)


def _by_test_name(graph: SelectionGraph, term: Term) -> Iterator[str]:
    for key, entry in _entries(graph, "test", "unit_test"):
        name = text(at(entry, ("test_metadata", "name")))
        if not name and (graph.rules.is_v2 or graph.nodes[key].type == "unit_test"):
            name = text(entry.get("name"))
        if name and _like(graph, term.value, name):
            yield key


def _by_test_type(graph: SelectionGraph, term: Term) -> Iterator[str]:
    kinds = {"generic": ["generic"], "singular": ["singular"], "unit": ["unit"], "data": ["generic", "singular"]}
    if graph.rules.data_means_singular:
        kinds = {"generic": ["generic"], "singular": ["singular"], "data": ["singular"]}
    if not graph.rules.is_v2:
        kinds["schema"] = ["generic"]
        if term.value not in kinds:
            raise refusal(f"test_type:{term.value}", f"the types are {', '.join(kinds)}")
    for key, entry in _entries(graph, "test", "unit_test"):
        kind = "generic" if entry.get("test_metadata") else "singular"
        if ("unit" if graph.nodes[key].type == "unit_test" else kind) in kinds.get(term.value, ()):
            yield key


def _by_version(graph: SelectionGraph, term: Term) -> Iterator[str]:
    if term.value not in _VERSIONS:
        raise refusal(f"version:{term.value}", f"dbt takes {', '.join(_VERSIONS)}")
    for key, entry in _entries(graph, "model"):
        if term.value != "none":
            is_match = term.value == _version_age(entry.get("version"), entry.get("latest_version"))
        elif graph.rules.is_v2:  # It goes by the file's name, and knows only these two endings.
            is_match = not posixpath.splitext(graph.names[key].file)[0].endswith(("_v1", "_v2"))
        else:
            is_match = entry.get("version") is None
        if is_match:
            yield key


def _version_age(version: object, latest: object) -> str | None:
    if version is None or latest is None:
        return None
    if version == latest:
        return "latest"
    try:
        return "old" if float(str(version)) < float(str(latest)) else "prerelease"
    except ValueError:
        return "old" if str(version) < str(latest) else "prerelease"


def _by_config(graph: SelectionGraph, term: Term) -> Iterator[str]:
    for key, node in graph.nodes.items():
        if graph.rules.is_v2:
            if _v2_config_matches(graph.entry(key), term):
                yield key
        elif node.section in ("nodes", "sources") and _v1_config_matches(graph.entry(key).get("config"), term):
            yield key


def _v1_config_matches(config: object, term: Term) -> bool:
    found = at(config, term.keys)
    for value in found if isinstance(found, list) else [found]:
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


def _v2_config_matches(entry: dict[str, Any], term: Term) -> bool:
    keys, pattern = term.keys, term.value
    if not keys:
        key, _, pattern = pattern.partition(":")
        keys = (key,)
    if keys[0] in _V2_WRITTEN_DEFAULTS and keys[0] not in mapping(entry.get("unrendered_config")):
        return False
    value = mapping(entry.get("config")).get(keys[0])
    for key in keys[1:]:
        value = value.get(key) if isinstance(value, dict) else value
    if isinstance(value, bool):
        return str(value).lower() == pattern.lower()
    if isinstance(value, int | float):
        return str(value) == pattern
    values = value if isinstance(value, list) else [value]
    return any(isinstance(each, str) and v2_matches(pattern, each) for each in values)


_METHODS: dict[str, Callable[[SelectionGraph, Term], Iterator[str]]] = {
    "file": _by_file,
    "tag": _by_tag,
    "package": _by_package,
    "resource_type": _by_resource_type,
    "group": _by_group,
    "access": _by_access,
    "test_name": _by_test_name,
    "test_type": _by_test_type,
    "version": _by_version,
    "config": _by_config,
}


# Which of the terms that match no node are likely mistakes.


def must_match(term: Term) -> bool:
    """Whether the term should match a node. `test_type:unit` only asks, and a project may have none."""
    return term.value not in FIXED_VALUES.get(term.method, ())


def spell_term(term: Term) -> str:
    """The term as a command line gives it, without its graph operators."""
    if term.method == default_method(term.value):
        return term.value
    return f"{'.'.join((term.method, *term.keys))}:{term.value}"
