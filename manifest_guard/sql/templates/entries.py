"""What a template reads of the manifest: `model`, `config` and `graph`."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from manifest_guard.engines.adapters import list_adapter_lineage
from manifest_guard.manifest.entry import RawEntry, digest_readable_parts, mapping, strings
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates.jobs import ProjectFacts, RenderJob
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import MISSING, ContextObject, OpaqueError, Unknown, write_nothing
from manifest_guard.sql.templates.warehouse import name_part

_Graph = Mapping[str, Mapping[str, RawEntry]]


class Project:
    """One manifest's facts, as the child keeps them from one job to the next."""

    def __init__(self, facts: ProjectFacts) -> None:
        self.facts = facts
        self.macros = MacroIndex(facts.macros, facts.name, list_adapter_lineage(facts.adapter))
        self._graph_digest = _digest_graph(facts.graph or {})  # It is taken before a template can change an entry.

    def read_graph(self, run: Pass) -> _Graph:
        """Return what a template sees as `graph`. If the child has not been sent it, note that and end the pass."""
        run.notes.reads_graph = True
        if self.facts.graph is None:
            run.notes.lacks_graph = True
            raise OpaqueError
        return self._graph

    def describe_graph(self, run: Pass) -> str:
        """Return a digest of the nodes, their parents and their properties, for code that may read any of them."""
        self.read_graph(run)
        return f"graph {self._graph_digest}"

    @cached_property
    def digest_of_all_macros(self) -> int:
        """A digest of the macros of the project and its packages, for code that may call any of them."""
        macros = self.macros
        return hash(frozenset((key, macro.sql) for key, macro in macros.macros.items() if not macros.is_built_in(key)))

    @cached_property
    def _graph(self) -> _Graph:
        graph = {}
        for section, entries in (self.facts.graph or {}).items():
            graph[section] = {unique_id: _hide_target(unique_id, entry) for unique_id, entry in entries.items()}
        return graph


def make_entry_names(run: Pass, project: Project, job: RenderJob) -> dict[str, Any]:
    """Return `model`, `config` and `graph`. A hook is rendered for no node in particular, so it knows none of them."""
    if job.entry is None:
        return {
            "model": Unknown(placeholder("value", "model")),
            "config": ContextObject("config", write_nothing, find_other=_read_unknown_config),
            # All that is asked of a hook is whether it is harmless, and one that reads the graph is not taken to be.
            "graph": Unknown(placeholder("code", "graph")),
        }

    def read_section(name: Any, default: Any = MISSING) -> Any:
        return _look_up(run, project.read_graph(run), name, default)

    model = _hide_target(job.unique_id, job.entry)
    graph = ContextObject(
        "graph",
        members={"get": lambda name, default=None: read_section(name, default)},
        find_other=read_section,
        describe=partial(project.describe_graph, run),
    )
    return {"model": model, "config": _make_config(run, job.entry, model), "graph": graph}


def _make_config(run: Pass, entry: RawEntry, model: RawEntry) -> ContextObject:
    """Return `config`. What a call of it sets is in the node's entry already."""
    config = entry["config"]
    members = {
        **dict.fromkeys(("get", "require"), partial(_look_up, run, config)),
        **dict.fromkeys(("meta_get", "meta_require"), partial(_look_up, run, mapping(config.get("meta")))),
        "set": write_nothing,
        "model": model,
    }
    return ContextObject("config", write_nothing, members, describe=lambda: f"config {run.notes.entry_digest}")


def _look_up(run: Pass, settings: Mapping[str, Any], name: Any, default: Any = None, validator: Any = None) -> Any:
    """Return what `config.get` does, whose parameters have these names."""
    if run.holds_unknown(name) or run.current(settings) is not settings:
        return run.derive_part("get", settings, name, None if default is MISSING else default)
    return settings.get(name, default)


def _read_unknown_config(name: str) -> Unknown:
    return Unknown(placeholder("value", name))


def _digest_graph(graph: _Graph) -> int:
    parts = set()
    for entries in graph.values():
        for unique_id, entry in entries.items():
            parents = sorted(strings(mapping(entry.get("depends_on")).get("nodes")))
            parts.add((unique_id, digest_readable_parts(entry), *parents))
    return hash(frozenset(parts))


def _hide_target(unique_id: str, entry: RawEntry) -> RawEntry:
    """Return an entry with placeholders for the fields that differ between targets, and without its compiled SQL."""
    visible = {key: value for key, value in entry.items() if key not in ("compiled_code", "extra_ctes")}
    for part in ("database", "schema", "relation_name"):
        if visible.get(part):
            visible[part] = name_part(unique_id, part)
    return visible
