"""Which macros changed, and which nodes they reach: as the engine sees it, and in fact.

The two differ. An engine goes by `depends_on` and by any difference in a macro's text, even in dbt's own macros. In
fact only an edit counts, and it also reaches a node through calls that `depends_on` leaves out.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from manifest_guard.engines.adapters import list_adapter_lineage
from manifest_guard.manifest.entry import RawEntry, at, text
from manifest_guard.manifest.graph import find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.manifest.macros import WORD, Macro, MacroIndex
from manifest_guard.results.changes import Status

Chain = tuple[str, ...]
"""The ids of the macros from the one that a node calls to the one that changed."""
_Routes = Mapping[str, str | None]
"""The macros that lead to a changed one, each with the next macro on its way there. A changed macro has None."""

_MOST_CALLERS_IN_CHAIN = 20
_MOST_NAMES_SEARCHED = 16  # Past so many names, it is quicker to cut the code into words than to search it for each.
NAMING_MACROS = ("generate_schema_name", "generate_database_name", "generate_alias_name")
# dbt makes the name of a macro from the value of each of these configs.
_STRATEGY_MACROS = {"incremental_strategy": "get_incremental_{}_sql", "strategy": "snapshot_{}_strategy"}


class _UnrecordedCalls(NamedTuple):
    """The macros that a node is found to run by reading its entry, whether or not `depends_on` lists them."""

    in_query: list[str]
    beside_query: list[str]
    """Those of its hooks, its materialization and its strategy."""


class MacroChanges:
    """The differences between the macros of two manifests, and the chains by which they reach a node."""

    def __init__(self, state: ManifestIndex, local: ManifestIndex, *, engine_follows_calls: bool) -> None:
        """`engine_follows_calls` says whether the engine looks at added macros and through macros that call others."""
        self._local = local
        self.old, self.new = state.macros, local.macros
        self.root = text(local.metadata.get("project_name"))
        """The name of the project itself, as against its packages."""
        adapters = list_adapter_lineage(text(local.metadata.get("adapter_type")))
        self.index = MacroIndex(self.new, self.root, adapters, former=self.old)
        self.state_index = MacroIndex(self.old, self.root, adapters)
        self._unrecorded_by_fingerprint: dict[int, _UnrecordedCalls] = {}

        differing = []
        differing_when_stripped = []
        for macro_id in self.new | self.old:
            old_sql, new_sql = self.sql_of(macro_id)
            if old_sql != new_sql:
                differing.append(macro_id)
                if (old_sql or "").strip() != (new_sql or "").strip():
                    differing_when_stripped.append(macro_id)
        self.any_changed = bool(differing)
        """Whether any macro's text differs at all."""
        self.edited = set(filter(self._is_edited, differing_when_stripped))
        """The macros of the project and its packages that were added, removed or edited."""

        self._engine_routes: _Routes
        if engine_follows_calls:
            callers = invert_edges((macro_id, macro.macros) for macro_id, macro in self.new.items())
            self._engine_routes = find_reachable(differing, callers)
        else:
            self._engine_routes = {macro_id: None for macro_id in differing_when_stripped if self._is_in_both(macro_id)}

    def macro(self, macro_id: str) -> Macro:
        """Return the local macro, or the state's if it was removed."""
        return self.new.get(macro_id) or self.old[macro_id]

    def sql_of(self, macro_id: str) -> tuple[str | None, str | None]:
        """Return the macro's text in the state and in the local manifest, with None for a manifest that lacks it."""
        old, new = self.old.get(macro_id), self.new.get(macro_id)
        old_sql = old.sql if old else None
        new_sql = new.sql if new else None
        return old_sql, new_sql

    def file_of(self, macro_id: str) -> str:
        """Return the path of the macro's file, with forward slashes."""
        return self.macro(macro_id).file.replace("\\", "/")

    def status_of(self, macro_id: str) -> Status:
        """Return whether a macro that is known to differ was added, removed or modified."""
        if macro_id not in self.old:
            return "added"
        if macro_id not in self.new:
            return "removed"
        return "modified"

    def is_built_in(self, macro_id: str) -> bool:
        """Return True for a macro of dbt itself or of the adapter."""
        return self.index.is_built_in(macro_id)

    def leads_to_edit(self, macro_ids: Iterable[str]) -> bool:
        """Return True if any of these macros is edited, or leads to one that is."""
        return any(macro_id in self._edit_routes for macro_id in macro_ids)

    @cached_property
    def naming_edits(self) -> list[Chain]:
        """The chains from the macros that decide where relations go, such as `generate_schema_name`, to edited ones."""
        naming_macros = (macro_id for macro_id in self._edit_routes if self.macro(macro_id).name in NAMING_MACROS)
        return _find_chains(naming_macros, self._edit_routes)

    @cached_property
    def redirected_by_dispatch(self) -> Collection[str]:
        """The macros that lead to another implementation than in the state, because the dispatch order has changed."""
        dispatchers = []
        for macro_id, new in self.new.items():
            old = self.old.get(macro_id)
            if not old or old.macros == new.macros or old.sql != new.sql or self.is_built_in(macro_id):
                continue
            if self._swaps_implementation(old, new):
                dispatchers.append(macro_id)
        if not dispatchers:
            return ()
        return self.index.find_callers(dispatchers).keys()

    def find_seen_by_engine(self, node: Node) -> list[Chain]:
        """Return the chains to the changed macros that make the engine select this node."""
        if not self._engine_routes:
            return []
        return _find_chains(node.macros, self._engine_routes)

    def find_edited(self, node: Node) -> list[Chain]:
        """Return the chains to all the edited macros that run for this local node, whether or not the engine knows."""
        if not self.edited:
            return []
        unrecorded = self._find_unrecorded_calls(node)
        return _find_chains([*node.macros, *unrecorded.in_query, *unrecorded.beside_query], self._edit_routes)

    def find_edited_in_query(self, node: Node) -> list[Chain]:
        """Return the chains to the edited macros that the node's query runs."""
        if not self.edited:
            return []
        unrecorded = self._find_unrecorded_calls(node)
        # `depends_on` mixes the macros of the query with those of the hooks.
        recorded = [macro_id for macro_id in node.macros if macro_id not in unrecorded.beside_query]
        return _find_chains([*recorded, *unrecorded.in_query], self._edit_routes)

    def find_edited_beside_query(self, node: Node) -> list[Chain]:
        """Return the chains to the edited macros that the node's hooks, materialization or strategy run."""
        if not self.edited:
            return []
        return _find_chains(self._find_unrecorded_calls(node).beside_query, self._edit_routes)

    def _is_in_both(self, macro_id: str) -> bool:
        return macro_id in self.old and macro_id in self.new

    def _is_edited(self, macro_id: str) -> bool:
        """Return True if a macro of the project or a package differs by more than line endings and outer space."""
        if self.is_built_in(macro_id) or macro_id.startswith("snapshot."):  # v2 keeps a snapshot's code as a macro too.
            return False
        old_sql, new_sql = ((sql or "").replace("\r\n", "\n").strip() for sql in self.sql_of(macro_id))
        return old_sql != new_sql

    def _swaps_implementation(self, old: Macro, new: Macro) -> bool:
        """Return True if a macro calls one implementation in place of another, though both manifests have both."""
        # An implementation has a name such as `default__star`.
        before = {macro_id for macro_id in old.macros if "__" in macro_id}
        after = {macro_id for macro_id in new.macros if "__" in macro_id}
        lost, gained = before - after, after - before
        return bool(lost and gained) and all(map(self._is_in_both, lost | gained))

    def _find_unrecorded_calls(self, node: Node) -> _UnrecordedCalls:
        if node.fingerprint not in self._unrecorded_by_fingerprint:
            entry = self._local.entry_of(node)
            package = text(entry.get("package_name"))
            self._unrecorded_by_fingerprint[node.fingerprint] = _UnrecordedCalls(
                in_query=self._resolve_query_calls(node, entry, package),
                beside_query=self._resolve_build_calls(node, entry, package),
            )
        return self._unrecorded_by_fingerprint[node.fingerprint]

    def _resolve_query_calls(self, node: Node, entry: RawEntry, package: str) -> list[str]:
        """Return the macros that the node's code or a generic test's arguments name, and removed overrides of them."""
        if test_arguments := at(entry, ("test_metadata", "kwargs")):
            template = str(test_arguments).replace("\\'", "'")
        elif entry.get("language") == "python":
            template = ""
        else:
            template = entry["raw_code"]
        called = self._resolve_if_edit_is_named(template, package)

        # An override that is gone leaves the name with another meaning.
        for macro_id in node.macros:
            macro = self.new.get(macro_id)
            if macro and macro.name in self._names_leading_to_edit:
                called += (meant for meant in self.index.resolve(macro.name, package) if meant not in self.new)
        return called

    def _resolve_build_calls(self, node: Node, entry: RawEntry, package: str) -> list[str]:
        """Return the macros that the node's hooks name, and those of its materialization and its strategy."""
        called = self._resolve_if_edit_is_named(node.hook_sql, package)
        called += self.index.resolve_materialization(node.materialized)
        for key, name_pattern in _STRATEGY_MACROS.items():
            if strategy := entry["config"].get(key):
                called += self.index.resolve(name_pattern.format(strategy), package)
        return called

    def _resolve_if_edit_is_named(self, template: str, package: str) -> list[str]:
        """Return the macros that a template calls. To save time, return none if no name in it can lead to an edit."""
        names = self._names_leading_to_edit
        if len(names) <= _MOST_NAMES_SEARCHED:
            is_named = any(name in template for name in names)
        else:
            is_named = not names.isdisjoint(WORD.findall(template))
        if not is_named:
            return []
        return self.index.resolve_template(template, package)

    @cached_property
    def _edit_routes(self) -> _Routes:
        return self.index.find_callers(sorted(self.edited))

    @cached_property
    def _names_leading_to_edit(self) -> set[str]:
        return {self.macro(macro_id).name for macro_id in self._edit_routes}


def _find_chains(called: Iterable[str], routes: _Routes) -> list[Chain]:
    """Return the shortest chain from the called macros to each changed macro that they lead to."""
    chains = (_follow_route(macro_id, routes) for macro_id in called if macro_id in routes)
    # The shortest comes last, and so takes the place of any other with the same end.
    chain_by_end = {chain[-1]: chain for chain in sorted(chains, key=len, reverse=True)}
    return sorted(chain_by_end.values())


def _follow_route(macro_id: str, routes: _Routes) -> Chain:
    """Return the chain from this macro to a changed one. A very long chain keeps its start and the changed macro."""
    callers = []
    while callee := routes[macro_id]:
        callers.append(macro_id)
        macro_id = callee
    return (*callers[:_MOST_CALLERS_IN_CHAIN], macro_id)
