"""A manifest's macros: which one a name means, and what its text shows of what it may do."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from manifest_guard.manifest.jinja import pieces

_BASE_ADAPTERS = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric", "synapse": "fabric"}
_CALLED = re.compile(r"""\b(\w+)\s*\(|dispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")
_LOOKS_OUTSIDE = re.compile(
    r"\b(run_query|statement|load_result|load_relation|load_cached_relation|get_columns_in_\w+|graph)\b"
    r"|\badapter\s*\.\s*(?!dispatch|quote|type\b)"
)
_VARIES_BY_RUN = re.compile(
    r"\b(is_incremental|run_started_at|invocation_id|modules\.datetime|this\s*\.|target\s*\.\s*(?!type))"
)
_READS_OWN_ENTRY = re.compile(r"\b(config|model)\s*[.\[]")
_REWRITES_TABLE = re.compile(
    r"\b(delete(\s+from)?|update|(insert|merge)\s+(into|overwrite)(\s+table)?|truncate(\s+table)?)\s+(\{\{|['\"]\s*~)"
    r"|\b(add|drop|rename|alter|modify)\s+column\b"
    r"|\balter\s+table\s+\{\{[^}]{0,80}\}\}\s+(add|drop)\s+(?!constraint|primary|foreign|unique)",
    re.IGNORECASE,
)


class MacroText(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def package(self) -> str: ...
    @property
    def sql(self) -> str: ...
    @property
    def macros(self) -> Sequence[str]: ...


class Traits(NamedTuple):
    """Of some Jinja, and of every macro that it may call."""

    looks_outside: bool = False
    """Whether it may ask the warehouse or the project's graph, so that compiled SQL goes out of date."""
    varies_by_run: bool = False
    reads_own_entry: bool = False
    rewrites_tables: bool = False
    """Whether it holds a statement that changes the rows or columns of a table that Jinja names."""

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))


class Library:
    def __init__(self, macros: Mapping[str, MacroText], project: str, adapter: str) -> None:
        self.macros, self.project, self.adapter = macros, project, adapter
        self._prefixes = [prefix for prefix in (adapter, _BASE_ADAPTERS.get(adapter), "default") if prefix]
        self._built_in = {"dbt", *(f"dbt_{prefix}" for prefix in self._prefixes)}
        self._callees: dict[str, list[str]] = {}
        self._closures: dict[str, tuple[Traits, int]] = {}
        self._own: dict[str, tuple[Traits, int]] = {}

    @cached_property
    def _by_name(self) -> dict[str, dict[str, str]]:
        """Without dbt's own, whose text is the engine's business."""
        by_name: dict[str, dict[str, str]] = defaultdict(dict)
        for key, macro in self.macros.items():
            if macro.package not in self._built_in:
                by_name[macro.name][macro.package] = key
        return dict(by_name)

    @cached_property
    def packages(self) -> set[str]:
        return {package for packages in self._by_name.values() for package in packages}

    def find(self, name: str, *packages: str) -> str | None:
        found = self._by_name.get(name, {})
        return next((found[package] for package in packages if package in found), None)

    def implementations(self, name: str) -> list[str]:
        """The macros of any package to which `name` may be dispatched on this adapter."""
        return [key for prefix in self._prefixes for key in self._by_name.get(f"{prefix}__{name}", {}).values()]

    def dispatched(self, name: str, *packages: str) -> str | None:
        """None if a third package has one too: the search order that decides it is not in the manifest."""
        found = self.implementations(name)
        if any(self.macros[key].package not in (self.project, *packages) for key in found):
            return None
        return next(
            (key for package in (self.project, *packages) for key in found if self.macros[key].package == package), None
        )

    def traits_of(self, template: str, known_calls: Iterable[str] = ()) -> Traits:
        code = _code_of(template)
        traits = _traits(code, template)
        for key in {*self._called(code), *self._not_built_in(known_calls)}:
            traits |= self.closure(key)[0]
        return traits

    def closure(self, key: str) -> tuple[Traits, int]:
        """The traits of a macro and of all that it may call, and a digest of their text."""
        if key not in self._closures:
            reached, seen, traits = [key], {key}, Traits()
            for each in reached:
                self._read(each)
                traits |= self._own[each][0]
                reached += [callee for callee in self._callees[each] if callee not in seen]
                seen.update(self._callees[each])
            self._closures[key] = traits, hash(frozenset(self._own[each][1] for each in reached))
        return self._closures[key]

    def _read(self, key: str) -> None:
        if key not in self._own:
            macro = self.macros[key]
            code = _code_of(macro.sql)
            parts = tuple((piece.kind, piece.text) for piece in pieces(macro.sql.replace("\r\n", "\n").strip()))
            self._own[key] = _traits(code, macro.sql), hash((key, parts or macro.sql))
            self._callees[key] = list({*self._called(code), *self._not_built_in(macro.macros)})

    def _called(self, code: str) -> list[str]:
        names = {called or dispatched for called, dispatched in _CALLED.findall(code)}
        return [key for name in names for key in (*self._by_name.get(name, {}).values(), *self.implementations(name))]

    def _not_built_in(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if key in self.macros and self.macros[key].package not in self._built_in]


def _code_of(template: str) -> str:
    """The tags, less a plain `config()`: its hooks are not the model's SQL."""
    tags = (piece.text for piece in pieces(template) if piece.kind != "text")
    return "\n".join(tag for tag in tags if not tag.startswith("config("))


def _traits(code: str, template: str) -> Traits:
    outside, by_run, own = (bool(each.search(code)) for each in (_LOOKS_OUTSIDE, _VARIES_BY_RUN, _READS_OWN_ENTRY))
    return Traits(outside, by_run, own, bool(_REWRITES_TABLE.search(template)))
