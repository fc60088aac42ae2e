"""Defines the parts of a selection, and reads them from a command line.

`--select "tag:nightly,orders+ customers"` is a `Union` of two words. Each word is an `Intersection` of its `Term`s.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manifest_guard.engines.selectors import EAGER, SelectorRules
from manifest_guard.errors import GuardError
from manifest_guard.selection.graph import UNLIMITED
from manifest_guard.words import shorten

NOTHING = "package:nothing-to-build"
"""A term that selects no node, since no package's name holds a hyphen. With no --select, dbt would build all."""
NEEDS_ARTIFACT = {"result": "run_results.json", "source_status": "sources.json"}
"""The methods that need more than a manifest, each with the file that it reads."""

# All that may come before a term's value, as in `@`, `2+` and `config.meta.owner:`. Every part is optional.
_TERM_START = re.compile(r"(?P<at>@)?(?:(?P<depth>\d{0,9})(?P<plus>\+))?(?:(?P<method>[\w.]+):)?")


class Arguments(NamedTuple):
    """What a dbt command is told to select."""

    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    selector: str | None = None
    indirect_selection: str | None = None

    def words(self) -> list[str]:
        """Return the options and their values, as a process is given them."""
        words = []
        if self.selector:
            words += ["--selector", self.selector]
        if self.select:
            words += ["--select", *self.select]
        if self.exclude:
            words += ["--exclude", *self.exclude]
        if self.indirect_selection:
            words += ["--indirect-selection", self.indirect_selection]
        return words

    def quoted(self) -> str:
        """Return the arguments as one text that someone can paste into a shell."""
        return shlex.join(self.words())

    def length(self) -> int:
        """Return how many bytes the arguments take on a command line."""
        return sum(len(word.encode()) + 1 for word in self.words())


class Term(NamedTuple):
    """One method with its value and its operators, such as `2+tag:nightly+`."""

    method: str
    value: str
    keys: tuple[str, ...] = ()
    """What follows the method's name, as in `config.meta.owner`."""
    up: int | None = None
    """How many generations of parents a `+` at the start adds, or None without one."""
    down: int | None = None
    """How many generations of children a `+` at the end adds, or None without one."""
    at: bool = False
    """Whether it has `@`, which adds all descendants and all of their ancestors."""
    mode: str = EAGER
    """The indirect selection, which says what tests come along."""
    is_literal: bool = True
    """False for a value that YAML gave as a number or a boolean."""


class Union(NamedTuple):
    """The nodes that any of the parts selects."""

    parts: Sequence["Expression"]
    mode: str = EAGER
    """The indirect selection. On v1, a group takes in the tests whose parents its parts select between them."""


class Intersection(NamedTuple):
    """The nodes that all of the parts select."""

    parts: Sequence["Expression"]
    mode: str = EAGER


class Exclusion(NamedTuple):
    """The nodes that one expression selects and another does not."""

    kept: "Expression"
    removed: "Expression"
    mode: str = EAGER


Expression = Term | Union | Intersection | Exclusion


def parse_words(arguments: Iterable[str], mode: str, rules: SelectorRules) -> Union:
    """Parse the values of `--select` or `--exclude`, in which a space is a union."""
    words = (word for argument in arguments for word in argument.split(" "))
    return Union([parse_word(word, mode, rules) for word in words], mode)


def parse_word(word: str, mode: str, rules: SelectorRules) -> Intersection:
    """Parse one word, in which a comma is an intersection. Only v2 passes over an empty term."""
    pieces = word.split(",")
    if rules.is_v2:
        pieces = [piece.strip() for piece in pieces if piece.strip()]
    return Intersection([parse_term(piece, mode, rules) for piece in pieces], mode)


def parse_term(written: str, mode: str, rules: SelectorRules) -> Term:
    """Parse one term, or raise GuardError if this engine refuses it."""
    start = _TERM_START.match(written)
    assert start  # Every part of the pattern is optional.
    up = None
    if start["plus"]:
        up = int(start["depth"] or UNLIMITED)
    value, down = _split_trailing_plus(written[start.end() :])
    if "\n" in written:
        raise selection_error(written, "it holds a line break. Separate terms with spaces.")
    if start["at"] and down is not None:
        raise selection_error(written, "dbt does not take @ together with a + at the end")
    has_stray_plus = "+" in value and up is None and down is None
    if rules.is_v2 and (not value or has_stray_plus):
        raise selection_error(written, "dbt v2 needs a name here, with + only at its ends")
    method, keys = parse_method(start["method"] or default_method(value), written, rules)
    return Term(method, value, keys, up=up, down=down, at=bool(start["at"]), mode=mode)


def parse_method(method: str, written: str, rules: SelectorRules) -> tuple[str, tuple[str, ...]]:
    """Return a method's name and the keys after it, or raise a GuardError that quotes the whole `written` term."""
    name, *keys = method.split(".")
    if rules.is_v2:
        name = name.lower()
    if name in NEEDS_ARTIFACT:
        problem = f"the method {name}: needs {NEEDS_ARTIFACT[name]}, and only manifests are read here"
        raise selection_error(written, problem)
    if name not in rules.methods:
        raise selection_error(written, f"this engine has no such method. It has {', '.join(sorted(rules.methods))}.")
    return name, tuple(keys)


def default_method(value: str) -> str:
    """Return the method that dbt assumes for a term that names none."""
    if "/" in value:
        return "path"
    if value.lower().endswith((".sql", ".py", ".csv")):
        return "file"
    return "fqn"


def selection_error(written: str, problem: str) -> GuardError:
    """Return the error to raise for a term that cannot be selected."""
    return GuardError(f"cannot select {shorten(written, 80)!r}: {problem}")


def _split_trailing_plus(text: str) -> tuple[str, int | None]:
    """Split `orders+2` into its value and its depth. The depth is None if the text does not end in such an operator."""
    value, plus, digits = text.rpartition("+")
    if plus and re.fullmatch(r"\d{0,9}", digits):
        return value, int(digits or UNLIMITED)
    return text, None
