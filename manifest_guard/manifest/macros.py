"""Which macro a name stands for. `depends_on` leaves out those passed as values, and v2 leaves out many more."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from manifest_guard.manifest.graph import Edges, inverted
from manifest_guard.manifest.index import Macro
from manifest_guard.manifest.jinja import pieces, tokens

WORD = re.compile(r"\w+")
_DISPATCH = re.compile(r"""\bdispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")


class MacroCalls:
    """A macro that only the state has is still found, since its removal changes what the name means."""

    def __init__(self, old: Mapping[str, Macro], new: Mapping[str, Macro], root: str, adapters: Sequence[str]) -> None:
        """`adapters` are the project's and any that it builds on."""
        self._old, self._new, self._root = old, new, root
        self._prefixes = (*adapters, "default")
        self.built_in = (*(f"dbt_{adapter}" for adapter in adapters), "dbt")
        self._called: dict[str, set[str]] = {}

    @cached_property
    def macros(self) -> dict[str, Macro]:
        return {**self._old, **self._new}

    def callers(self, starts: Iterable[str]) -> dict[str, str | None]:
        """The starts and the macros that lead to them, nearest first, each with the one that it calls."""
        origins: dict[str, str | None] = dict.fromkeys(starts)
        queue = list(origins)
        for callee in queue:
            name = self.macros[callee].name
            for word in dict.fromkeys((callee, name, name.partition("__")[2])):
                for caller in self._mentions.get(word, ()):
                    if caller not in origins and callee in self._called_by(caller):
                        origins[caller] = callee
                        queue.append(caller)
        return origins

    def named_in(self, template: str, package: str) -> list[str]:
        return self.named_by([tokens(piece.text) for piece in pieces(template) if piece.kind != "text"], package)

    def named_by(self, tags: Sequence[Sequence[str]], package: str) -> list[str]:
        """The macros that the words of these tags call or pass on, in code of that package."""
        own = {name for words in tags for name in _bound(words)}
        reads_context = any("context" in words for words in tags)
        found: list[str] = []
        for words in tags:
            padded = ["", "", *words, ""]
            for holder, before, word, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
                name = word.strip("'\"") if reads_context else word
                if name not in self._by_name or after == "=" or before == "|":
                    continue
                if before == ".":
                    found += self._first(name, self.built_in if holder == "dbt" else [holder])
                elif name not in own and (after != "." or name != word):
                    found += self.resolved(name, package)
        return list(dict.fromkeys(found))

    def resolved(self, name: str, package: str) -> list[str]:
        """What a bare name means. In a package, that depends on whose model is running."""
        found = self._first(name, [self._root, *self.built_in])
        return found if package == self._root else [*self._first(name, [package]), *found]

    def materialization(self, materialized: str) -> list[str]:
        """One made for the adapter prevails. A package's stands in for none of dbt's own."""
        found: list[str] = []
        for prefix in self._prefixes:
            name = f"materialization_{materialized}_{prefix}"
            found += self._first(name, [self._root, *self.built_in, *self._by_name.get(name, ())])
            if any(key in self._new for key in found):
                break
        return found

    def _first(self, name: str, packages: Iterable[str]) -> list[str]:
        return self._until_present(self._by_name.get(name, {}).get(package) for package in packages)

    def _until_present(self, keys: Iterable[str | None]) -> list[str]:
        found = []
        for key in filter(None, keys):
            found.append(key)
            if key in self._new:
                break
        return found

    def _called_by(self, key: str) -> set[str]:
        if key not in self._called:
            macro = self._new[key]
            named = self.named_in(macro.sql, macro.package) if self._needs_reading(macro) else []
            names = {macro.name, *_DISPATCH.findall(macro.sql)}
            dispatched = (each for name in names for each in self._dispatched(macro, name))
            self._called[key] = {*macro.macros, *named, *dispatched}
        return self._called[key]

    def _dispatched(self, caller: Macro, name: str) -> Iterator[str]:
        names = [f"{prefix}__{name}" for prefix in self._prefixes]
        homes = self.built_in if caller.package in self.built_in else (caller.package,)
        candidates = (self._by_name.get(each, {}).get(home) for home in (self._root, *homes) for each in names)
        is_recorded = any(key.rpartition(".")[2] in names for key in caller.macros)
        yield from (key for key in self._until_present(candidates) if not is_recorded or key not in self._new)
        if not is_recorded:
            # The project's search order may name a package that only adds to another's macros, and has none so named.
            dispatchers = {self._root, *homes, *self.built_in, *self._by_name.get(name, ())}
            others = (self._by_name.get(each, {}).items() for each in names)
            yield from (key for keys in others for package, key in keys if package not in dispatchers)

    def _needs_reading(self, macro: Macro) -> bool:
        return macro.package not in self.built_in or not self._records_calls

    @cached_property
    def _records_calls(self) -> bool:
        return any(macro.macros for macro in self._new.values())

    @cached_property
    def _by_name(self) -> dict[str, dict[str, str]]:
        by_name: dict[str, dict[str, str]] = {}
        for key, macro in self.macros.items():
            by_name.setdefault(macro.name, {})[macro.package] = key
        return by_name

    @cached_property
    def _mentions(self) -> Edges:
        """By name or id, the macros that may call it. Only those are read closely."""
        names = {*self._by_name, *(name.partition("__")[2] for name in self._by_name)}

        def mentioned(macro: Macro) -> Collection[str]:
            words = names.intersection(WORD.findall(macro.sql)) if self._needs_reading(macro) else ()
            return {macro.name, *macro.macros, *words}

        return inverted((key, mentioned(macro)) for key, macro in self._new.items())


def _bound(words: Sequence[str]) -> Sequence[str]:
    """The names that a statement gives a meaning of its own."""
    keyword = words[0] if words else ""
    if keyword in ("macro", "test", "materialization", "snapshot"):
        return [word for before, word in pairwise(words) if before != "="]
    end = {"set": "=", "for": "in"}.get(keyword)
    if not end:
        return ()
    return words[1 : words.index(end)] if end in words else words[1:2]
