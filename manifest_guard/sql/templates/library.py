"""A manifest's macros: which one a name means, and what its text shows of what it may do."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

from manifest_guard.engines.adapters import adapter_lineage
from manifest_guard.manifest.jinja import pieces

_CALLED = re.compile(r"""\b(\w+)\s*\(|dispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")
_LOOKS_OUTSIDE = re.compile(
    r"\b(run_query|statement|load_result|load_relation|load_cached_relation|get_columns_in_\w+|graph)\b"
    r"|\badapter\s*\.\s*(?!dispatch|quote|type\b)"
)
_VARIES_BY_RUN = re.compile(
    r"\b(is_incremental|run_started_at|invocation_id|modules\.datetime|this\s*\.|target\s*\.\s*(?!type))"
)
_READS_ENVIRONMENT = re.compile(r"\benv_var\s*\(")
_READS_OWN_ENTRY = re.compile(r"\b(config|model)\s*[.\[]")
_WORD = re.compile(r"\w+")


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
    reads_environment: bool = False

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))


class Library:
    def __init__(self, macros: Mapping[str, MacroText], project: str, adapter: str) -> None:
        self.macros, self.project, self.adapter = macros, project, adapter
        self._prefixes = [prefix for prefix in (*adapter_lineage(adapter), "default") if prefix]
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
        traits = _traits(code)
        for key in {*self._called(code), *self._not_built_in(known_calls)}:
            traits |= self.closure(key)[0]
        return traits

    def text_with_macros(self, template: str) -> str:
        """Return a template followed by the text of every macro that it may call."""
        keys = self._reached(self._called(_code_of(template)))
        return "\n".join([template, *(self.macros[key].sql for key in keys)])

    def words_of(self, template: str) -> frozenset[str]:
        """Return the words, in lower case, of a template and of every macro that it may call."""
        return frozenset(_WORD.findall(self.text_with_macros(template).lower()))

    def has_materialization(self, name: str) -> bool:
        """Return True if the project or a package defines this materialization."""
        return any(f"materialization_{name}_{prefix}" in self._by_name for prefix in self._prefixes)

    @cached_property
    def overrides(self) -> list[str]:
        """The macros that dbt calls in place of its own. A package's namesake is one only if dispatch leads to it."""
        built_in = [macro for macro in self.macros.values() if macro.package in self._built_in]
        names = {macro.name for macro in built_in}
        recorded = {key for macro in built_in for key in macro.macros}
        found = []
        for name, packages in self._by_name.items():
            prefix, _, dispatched = name.partition("__")
            is_dispatched = prefix in self._prefixes and dispatched in names
            for package, key in packages.items() if is_dispatched or name in names else ():
                # v2 records no calls. There, a package with no dispatcher of its own can only serve another's.
                may_be_searched = not recorded and is_dispatched and not self.find(dispatched, package)
                if package == self.project or key in recorded or may_be_searched:
                    found.append(key)
        return found

    def closure(self, key: str) -> tuple[Traits, int]:
        """The traits of a macro and of all that it may call, and a digest of their text."""
        if key not in self._closures:
            reached, traits = self._reached([key]), Traits()
            for each in reached:
                traits |= self._own[each][0]
            self._closures[key] = traits, hash(frozenset(self._own[each][1] for each in reached))
        return self._closures[key]

    def _reached(self, keys: Iterable[str]) -> list[str]:
        reached = list(dict.fromkeys(keys))
        seen = set(reached)
        for each in reached:
            self._read(each)
            reached += [callee for callee in self._callees[each] if callee not in seen]
            seen.update(self._callees[each])
        return reached

    def _read(self, key: str) -> None:
        if key not in self._own:
            macro = self.macros[key]
            code = _code_of(macro.sql)
            parts = tuple((piece.kind, piece.text) for piece in pieces(macro.sql.replace("\r\n", "\n").strip()))
            self._own[key] = _traits(code), hash((key, parts or macro.sql))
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


def _traits(code: str) -> Traits:
    patterns = _LOOKS_OUTSIDE, _VARIES_BY_RUN, _READS_OWN_ENTRY, _READS_ENVIRONMENT
    return Traits(*(bool(pattern.search(code)) for pattern in patterns))
