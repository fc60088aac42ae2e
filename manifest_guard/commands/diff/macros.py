"""Which macros changed, and which nodes they reach: as the engine sees it, and in fact."""

import re
from collections.abc import Iterable
from functools import cached_property

from manifest_guard.commands.diff.sides import Macro, Node, Side
from manifest_guard.manifest.entry import text
from manifest_guard.manifest.graph import Edges, inverted, reached

Chain = tuple[str, ...]
"""From the macro that a node calls to the one that changed."""

_CALL = re.compile(r"\b(\w+)\s*\(")
_LONGEST_CHAIN = 20
# Adapters that ship another's macros as well as their own.
_BASE_ADAPTERS = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric", "synapse": "fabric"}
_NAMING = ("generate_schema_name", "generate_database_name", "generate_alias_name")


class MacroChanges:
    def __init__(self, state: Side, local: Side, *, follows: bool) -> None:
        """`follows` says whether the engine looks at added macros and through macros that call others."""
        self.old, self.new = state.macros, local.macros
        self._adapter = text(local.metadata.get("adapter_type"))
        self._built_in = {"dbt", f"dbt_{self._adapter}", f"dbt_{_BASE_ADAPTERS.get(self._adapter)}"}
        differing = [key for key in self.new | self.old if self.sql(key)[0] != self.sql(key)[1]]
        changed = [key for key in differing if len({(sql or "").strip() for sql in self.sql(key)}) > 1]
        self.edited = {key for key in changed if not self.is_built_in(key) and not key.startswith("snapshot.")}
        self.any_changed = bool(differing)
        if follows:
            self._seen = reached(differing, inverted((key, macro.macros) for key, macro in self.new.items()))
        else:
            self._seen = dict.fromkeys(key for key in changed if key in self.old and key in self.new)

    def sql(self, unique_id: str) -> tuple[str | None, str | None]:
        old, new = self.old.get(unique_id), self.new.get(unique_id)
        return old.sql if old else None, new.sql if new else None

    def macro(self, unique_id: str) -> Macro:
        return self.new.get(unique_id) or self.old[unique_id]

    def is_built_in(self, unique_id: str) -> bool:
        return self.macro(unique_id).package in self._built_in

    @cached_property
    def naming(self) -> list[Chain]:
        """The edited macros that decide where relations go."""
        return self._chains((key for key in self._real if self.macro(key).name in _NAMING), self._real)

    def seen(self, node: Node) -> list[Chain]:
        """The changed macros that make the engine select this node."""
        return self._chains(node.macros, self._seen) if self._seen else []

    def real(self, node: Node) -> list[Chain]:
        """The edited macros that run for this node. Hooks, materializations and overrides are matched by name."""
        if not self.edited:
            return []
        names = {*_CALL.findall(node.hook_sql), *(self.new[key].name for key in node.macros if key in self.new)}
        names |= {f"materialization_{node.materialized}_{adapter}" for adapter in (self._adapter, "default")}
        unrecorded = (key for name in sorted(names) for key in self._real_names.get(name, ()))
        return self._chains([*node.macros, *(key for key in unrecorded if self._may_run(key, node))], self._real)

    def _may_run(self, key: str, node: Node) -> bool:
        """False for a namesake, in another package, of a macro that the node is known to call."""
        name = self.macro(key).name
        return key not in self.new or all(self.new[known].name != name for known in node.macros if known in self.new)

    @cached_property
    def _real_names(self) -> Edges:
        return inverted((key, [self.macro(key).name]) for key in self._real)

    @cached_property
    def _real(self) -> dict[str, str | None]:
        if not self.edited:
            return {}
        own = {key: macro for key, macro in (self.old | self.new).items() if not self.is_built_in(key)}
        named = inverted((key, self._names_of(macro)) for key, macro in own.items())
        calls = ((key, [*macro.macros, *self._callees(key, macro, named)]) for key, macro in self.new.items())
        return reached(sorted(self.edited), inverted(calls))

    def _names_of(self, macro: Macro) -> set[str]:
        """A macro answers to its name, and to the name that dispatches to it on this adapter."""
        prefix, _, dispatched = macro.name.partition("__")
        prefixes = ("default", self._adapter, _BASE_ADAPTERS.get(self._adapter))
        return {macro.name, f"dispatch {dispatched}"} if dispatched and prefix in prefixes else {macro.name}

    def _callees(self, key: str, macro: Macro, named: Edges) -> list[str]:
        """What `depends_on` may leave out: early v2 writes none for macros, and v1 misses some dispatches."""
        names = set() if macro.macros or self.is_built_in(key) else set(_CALL.findall(macro.sql)) - {macro.name}
        return [callee for name in (*sorted(names), f"dispatch {macro.name}") for callee in named.get(name, ())]

    def _chains(self, called: Iterable[str], origins: dict[str, str | None]) -> list[Chain]:
        chains = sorted((self._chain(key, origins) for key in called if key in origins), key=len, reverse=True)
        return sorted({chain[-1]: chain for chain in chains}.values())

    def _chain(self, key: str, origins: dict[str, str | None]) -> Chain:
        chain = [key]
        while following := origins[chain[-1]]:
            chain.append(following)
        return (*chain[:-1][:_LONGEST_CHAIN], chain[-1])
