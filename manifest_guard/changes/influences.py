"""What a piece of Jinja reads from outside the project's files, which may make it give another value elsewhere."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from manifest_guard.manifest.macros import MacroIndex, TemplateInput, reads_input
from manifest_guard.words import join_some, join_words

# These are the sources of an `Influence`. Those for variables are spelt as the Jinja functions that read them.
CLOCK = "clock"
TARGET = "target"
THIS = "this"
ENVIRONMENT = "env_var"
VARIABLE = "var"
OTHERS = "others"

_INPUTS_OF_SOURCE: dict[str, tuple[TemplateInput, ...]] = {
    CLOCK: ("clock",),
    TARGET: ("target",),
    THIS: ("this",),
    ENVIRONMENT: ("env_var",),
    VARIABLE: ("var",),
    OTHERS: ("warehouse", "graph", "own entry", "model"),
}
# This finds the function and the name in `var('region')` or `env_var('REGION')`.
_VARIABLE_CALL = re.compile(r"""\b(env_var|var)\s*\(\s*['"](\w+)['"]""")


class Influence(NamedTuple):
    """The things outside the project's files that one piece of Jinja reads."""

    sources: frozenset[str]
    """Any of `CLOCK`, `TARGET`, `THIS`, `ENVIRONMENT`, `VARIABLE` and `OTHERS`."""
    variables: tuple[tuple[str, str], ...] = ()
    """The function, `var` or `env_var`, and the name of each variable that the text itself names."""

    def __str__(self) -> str:
        """Return the sources in words, such as "the target and the environment variable REGION"."""
        parts = []
        if CLOCK in self.sources:
            parts.append("the clock")
        if self.sources & {TARGET, THIS}:
            parts.append("the target")
        for source, article, noun in ((ENVIRONMENT, "an", "environment variable"), (VARIABLE, "a", "var")):
            names = [name for function, name in self.variables if function == source]
            if names:
                parts.append(f"the {noun} {join_some(names, 2)}")
            elif source in self.sources:
                parts.append(f"{article} {noun}")
        return join_words(parts) or "something outside the project"


class Influences:
    """A finder of what a piece of Jinja reads, itself or through the macros of the local manifest."""

    def __init__(self, index: MacroIndex) -> None:
        self._index = index

    def find(self, jinja: str, macro_ids: Iterable[str] = ()) -> Influence:
        """Return what this Jinja reads. It is the text between the delimiters of tags, and calls these macros.

        What dbt's own macros read does not count.
        """
        index = self._index
        own_macros = [
            macro_id for macro_id in macro_ids if macro_id not in index.macros or not index.is_built_in(macro_id)
        ]
        sources = set()
        for source, inputs in _INPUTS_OF_SOURCE.items():
            if any(self._reads(jinja, own_macros, template_input) for template_input in inputs):
                sources.add(source)
        variables = tuple(dict.fromkeys(_VARIABLE_CALL.findall(jinja)))
        return Influence(frozenset(sources), variables)

    def _reads(self, jinja: str, macro_ids: Iterable[str], template_input: TemplateInput) -> bool:
        if reads_input(jinja, template_input):
            return True
        return any(macro_id in self._index.find_readers(template_input) for macro_id in macro_ids)
