"""What a piece of Jinja reads from outside the project's files, which may make it give another value elsewhere."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from manifest_guard.manifest.jinja import pieces
from manifest_guard.manifest.macros import MacroIndex, TemplateInput, reads_input
from manifest_guard.words import join_some, join_words

CLOCK, TARGET, THIS, ENVIRONMENT, VARIABLE, OTHERS = "clock", "target", "this", "env_var", "var", "others"
_INPUTS_OF_SOURCE: dict[str, tuple[TemplateInput, ...]] = {
    CLOCK: ("clock",),
    TARGET: ("target",),
    THIS: ("this",),
    ENVIRONMENT: ("env_var",),
    VARIABLE: ("var",),
    OTHERS: ("warehouse", "graph", "own entry", "model"),
}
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
                parts.append(f"the {noun} {join_some(names, 2)}")
            elif source in self.sources:
                parts.append(f"{'an' if source == ENVIRONMENT else 'a'} {noun}")
        return join_words(parts) or "something outside the project"


class Influences:
    """Says what a piece of Jinja reads, itself or through the macros of the local manifest."""

    def __init__(self, index: MacroIndex) -> None:
        self._index = index

    def of(self, jinja: str, macros: Iterable[str] = ()) -> Influence:
        """Return what this Jinja reads. It is the text between the delimiters of tags, and calls `macros`."""
        own = [key for key in macros if key not in self._index.macros or not self._index.is_built_in(key)]
        sources = set()
        for source, inputs in _INPUTS_OF_SOURCE.items():
            if any(self._reads(jinja, own, template_input) for template_input in inputs):
                sources.add(source)
        return Influence(frozenset(sources), tuple(dict.fromkeys(_NAMED.findall(jinja))))

    def _reads(self, jinja: str, macros: Iterable[str], template_input: TemplateInput) -> bool:
        if reads_input(jinja, template_input):
            return True
        return any(key in self._index.find_readers(template_input) for key in macros)


def statements_of(template: str) -> str:
    """Return the conditions, loops and assignments of a template, one on each line."""
    return "\n".join(piece.text for piece in pieces(template) if piece.keyword in ("if", "elif", "for", "set"))
