"""What a piece of Jinja reads from outside the project's files, itself or through macros."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from manifest_guard.manifest.jinja import pieces
from manifest_guard.manifest.macros import MacroCalls
from manifest_guard.words import listed, some_of

CLOCK, TARGET, THIS, ENVIRONMENT, VARIABLE, OTHERS = "clock", "target", "this", "env_var", "var", "others"
_PATTERNS = {
    CLOCK: re.compile(r"run_started_at\b|invocation_id\b|date(?:time)?\s*\.\s*(?:now|today|utcnow)\s*\("),
    TARGET: re.compile(r"target(?<!\wtarget)\s*[.\[]"),
    THIS: re.compile(r"this(?<!\wthis)\b"),
    ENVIRONMENT: re.compile(r"env_var\s*\("),
    VARIABLE: re.compile(r"var(?<!\wvar)\s*[(.]"),
    # The warehouse, other nodes, or the node's own config.
    OTHERS: re.compile(r"\b(?:run_query|statement|graph|model)\b|\badapter\s*\.\s*(?:get|list)_|\bconfig\s*\."),
}
_SQL_CLOCK = re.compile(r"\bdbt_date\s*\.")  # its `now()` and `today()` only write SQL
_NAMED = re.compile(r"""\b(env_var|var)\s*\(\s*['"](\w+)['"]""")


class Influence(NamedTuple):
    sources: frozenset[str]
    variables: tuple[tuple[str, str], ...] = ()
    """Each `var` or `env_var` that is named in the text itself, with its name."""

    def __str__(self) -> str:
        """Such as "the target and the environment variable REGION"."""
        parts = ["the clock"] if CLOCK in self.sources else []
        parts += ["the target"] if self.sources & {TARGET, THIS} else []
        for source, noun in ((ENVIRONMENT, "environment variable"), (VARIABLE, "var")):
            if names := [name for function, name in self.variables if function == source]:
                parts.append(f"the {noun} {some_of(names, 2)}")
            elif source in self.sources:
                parts.append(f"{'an' if source == ENVIRONMENT else 'a'} {noun}")
        return listed(parts) or "something outside the project"


class Influences:
    def __init__(self, calls: MacroCalls) -> None:
        self._calls, self._built_in = calls, calls.built_in
        self._readers: dict[str, Collection[str]] = {}

    def of(self, jinja: str, macros: Iterable[str] = ()) -> Influence:
        """`jinja` is what stands between the delimiters of tags, and `macros` are those that it calls."""
        own = [
            key for key in macros if key in self._calls.macros and self._calls.macros[key].package not in self._built_in
        ]
        jinja = _SQL_CLOCK.sub("", jinja)
        sources = (
            source
            for source, pattern in _PATTERNS.items()
            if pattern.search(jinja) or any(key in self._macros_reading(source) for key in own)
        )
        return Influence(frozenset(sources), tuple(dict.fromkeys(_NAMED.findall(jinja))))

    def _macros_reading(self, source: str) -> Collection[str]:
        if source not in self._readers:
            search = _PATTERNS[source].search
            self._readers[source] = self._calls.callers(
                key
                for key, macro in self._calls.macros.items()
                if macro.package not in self._built_in
                and search(macro.sql)
                and search(_SQL_CLOCK.sub("", jinja_of(macro.sql)))
            )
        return self._readers[source]


def jinja_of(template: str) -> str:
    return "\n".join(piece.text for piece in pieces(template) if piece.kind != "text")


def statements_of(template: str) -> str:
    """The conditions, loops and assignments."""
    return "\n".join(piece.text for piece in pieces(template) if piece.keyword in ("if", "elif", "for", "set"))
