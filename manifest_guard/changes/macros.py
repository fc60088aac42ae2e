"""Which macros changed, and which nodes they reach: as the engine sees it, and in fact."""

from collections.abc import Collection, Iterable
from functools import cached_property

from manifest_guard.engines.adapters import adapter_lineage
from manifest_guard.manifest.entry import RawEntry, at, text
from manifest_guard.manifest.graph import find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.manifest.macros import WORD, Macro, MacroIndex

Chain = tuple[str, ...]
"""From the macro that a node calls to the one that changed."""

_LONGEST_CHAIN = 20
_MOST_SEARCHED = 16  # past so many names, it is quicker to cut the code into words
_NAMING = ("generate_schema_name", "generate_database_name", "generate_alias_name")
# The configs from which dbt makes the name of a macro.
_STRATEGIES = {"incremental_strategy": "get_incremental_{}_sql", "strategy": "snapshot_{}_strategy"}


class MacroChanges:
    def __init__(self, state: ManifestIndex, local: ManifestIndex, *, follows: bool) -> None:
        """`follows` says whether the engine looks at added macros and through macros that call others."""
        self.old, self.new, self._local = state.macros, local.macros, local
        self.root = text(local.metadata.get("project_name"))
        adapter = text(local.metadata.get("adapter_type"))
        adapters = adapter_lineage(adapter)
        self.index = MacroIndex(self.new, self.root, adapters, former=self.old)
        self.state_index = MacroIndex(self.old, self.root, adapters)
        differing = [key for key in self.new | self.old if self.sql(key)[0] != self.sql(key)[1]]
        changed = [key for key in differing if len({(sql or "").strip() for sql in self.sql(key)}) > 1]
        self.edited = {key for key in changed if self._is_edited(key)}
        self.any_changed = bool(differing)
        if follows:
            self._seen = find_reachable(differing, invert_edges((key, macro.macros) for key, macro in self.new.items()))
        else:
            self._seen = dict.fromkeys(key for key in changed if key in self.old and key in self.new)
        self._unrecorded: dict[int, tuple[list[str], list[str]]] = {}

    def sql(self, unique_id: str) -> tuple[str | None, str | None]:
        old, new = self.old.get(unique_id), self.new.get(unique_id)
        return old.sql if old else None, new.sql if new else None

    def macro(self, unique_id: str) -> Macro:
        return self.new.get(unique_id) or self.old[unique_id]

    def is_built_in(self, unique_id: str) -> bool:
        return self.index.is_built_in(unique_id)

    @cached_property
    def naming(self) -> list[Chain]:
        """The edited macros that decide where relations go."""
        return self._chains((key for key in self._real if self.macro(key).name in _NAMING), self._real)

    @cached_property
    def redirected(self) -> Collection[str]:
        """The macros that lead to another implementation than in the state, because the dispatch order has changed."""
        starts = []
        for key, new in self.new.items():
            old = self.old.get(key)
            if old and old.macros != new.macros and old.sql == new.sql and not self.is_built_in(key):
                before, after = ({each for each in side.macros if "__" in each} for side in (old, new))
                is_swapped = before - after and after - before
                if is_swapped and all(each in self.old and each in self.new for each in before ^ after):
                    starts.append(key)
        return self.index.find_callers(starts).keys() if starts else ()

    def seen(self, node: Node) -> list[Chain]:
        """The changed macros that make the engine select this node."""
        return self._chains(node.macros, self._seen) if self._seen else []

    def real(self, node: Node) -> list[Chain]:
        """The edited macros that run for this local node."""
        if not self.edited:
            return []
        in_query, beside_query = self._unrecorded_in(node)
        return self._chains([*node.macros, *in_query, *beside_query], self._real)

    def in_query(self, node: Node) -> list[Chain]:
        """Those of them that its query runs. `depends_on` mixes these with the macros of its hooks."""
        if not self.edited:
            return []
        in_query, beside_query = self._unrecorded_in(node)
        recorded = [key for key in node.macros if key not in beside_query]
        return self._chains([*recorded, *in_query], self._real)

    def beside_query(self, node: Node) -> list[Chain]:
        """Those of them that its hooks, materialization or strategy run."""
        return self._chains(self._unrecorded_in(node)[1], self._real) if self.edited else []

    def leads_to_edit(self, called: Iterable[str]) -> bool:
        return any(key in self._real for key in called)

    def _is_edited(self, unique_id: str) -> bool:
        if self.is_built_in(unique_id) or unique_id.startswith("snapshot."):
            return False
        old, new = ((sql or "").replace("\r\n", "\n").strip() for sql in self.sql(unique_id))
        return old != new

    def _unrecorded_in(self, node: Node) -> tuple[list[str], list[str]]:
        if node.fingerprint not in self._unrecorded:
            entry = self._local.entry_of(node)
            package = text(entry.get("package_name"))
            found = self._in_query(node, entry, package), self._beside_query(node, entry, package)
            self._unrecorded[node.fingerprint] = found
        return self._unrecorded[node.fingerprint]

    def _in_query(self, node: Node, entry: RawEntry, package: str) -> list[str]:
        code = "" if entry.get("language") == "python" else entry["raw_code"]
        if arguments := at(entry, ("test_metadata", "kwargs")):
            code = str(arguments).replace("\\'", "'")
        # An override that is gone leaves the name with another meaning.
        names = (self.new[key].name for key in node.macros if key in self.new)
        resolved = (key for name in names if name in self._real_names for key in self.index.resolve(name, package))
        return [*self._named(code, package), *(key for key in resolved if key not in self.new)]

    def _beside_query(self, node: Node, entry: RawEntry, package: str) -> list[str]:
        names = (name.format(entry["config"][key]) for key, name in _STRATEGIES.items() if entry["config"].get(key))
        strategies = (key for name in names for key in self.index.resolve(name, package))
        return [
            *self._named(node.hook_sql, package),
            *self.index.resolve_materialization(node.materialized),
            *strategies,
        ]

    def _named(self, template: str, package: str) -> list[str]:
        names = self._real_names
        if len(names) <= _MOST_SEARCHED:
            is_mentioned = any(name in template for name in names)
        else:
            is_mentioned = not names.isdisjoint(WORD.findall(template))
        return self.index.resolve_template(template, package) if is_mentioned else []

    @cached_property
    def _real_names(self) -> set[str]:
        return {self.macro(key).name for key in self._real}

    @cached_property
    def _real(self) -> dict[str, str | None]:
        return self.index.find_callers(sorted(self.edited))

    def _chains(self, called: Iterable[str], origins: dict[str, str | None]) -> list[Chain]:
        chains = sorted((self._chain(key, origins) for key in called if key in origins), key=len, reverse=True)
        return sorted({chain[-1]: chain for chain in chains}.values())

    def _chain(self, key: str, origins: dict[str, str | None]) -> Chain:
        chain = [key]
        while following := origins[chain[-1]]:
            chain.append(following)
        return (*chain[:-1][:_LONGEST_CHAIN], chain[-1])
