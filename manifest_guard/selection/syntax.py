"""The parts of a selection, and reading them from a command line."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manifest_guard.engines.selectors import EAGER, SelectorRules
from manifest_guard.errors import GuardError
from manifest_guard.selection.graph import UNLIMITED
from manifest_guard.words import shorten

_START = re.compile(r"(@)?(?:(\d{0,9})(\+))?(?:([\w.]+):)?")
NEEDS_ARTIFACT = {"result": "run_results.json", "source_status": "sources.json"}


class Term(NamedTuple):
    method: str
    value: str
    keys: tuple[str, ...] = ()
    """What follows the method's name, as in `config.meta.owner`."""
    up: int | None = None
    down: int | None = None
    """How many generations `+` adds on each side. None without it."""
    at: bool = False
    mode: str = EAGER
    is_literal: bool = True
    """False for a value that YAML gave as a number or a boolean."""


class Union(NamedTuple):
    parts: Sequence["Expression"]
    mode: str = EAGER
    """On v1, a group takes in the tests whose parents its parts select between them."""


class Intersection(NamedTuple):
    parts: Sequence["Expression"]
    mode: str = EAGER


class Exclusion(NamedTuple):
    kept: "Expression"
    removed: "Expression"
    mode: str = EAGER


Expression = Term | Union | Intersection | Exclusion


def refusal(written: str, problem: str) -> GuardError:
    return GuardError(f"cannot select {shorten(written, 80)!r}: {problem}")


def parse_words(arguments: Iterable[str], mode: str, rules: SelectorRules) -> Union:
    """The values of `--select` or `--exclude`: a space is a union, and a comma an intersection."""
    words = (word for argument in arguments for word in argument.split(" "))
    return Union([parse_word(word, mode, rules) for word in words], mode)


def parse_word(word: str, mode: str, rules: SelectorRules) -> Intersection:
    pieces = word.split(",")
    if rules.is_v2:
        pieces = [piece.strip() for piece in pieces if piece.strip()]
    return Intersection([parse_term(piece, mode, rules) for piece in pieces], mode)


def parse_term(written: str, mode: str, rules: SelectorRules) -> Term:
    start = _START.match(written)
    assert start  # Every part of the pattern is optional.
    at, up_digits, up_mark, method = start.groups()
    value, down = written[start.end() :], None
    before, plus, digits = value.rpartition("+")
    if plus and re.fullmatch(r"\d{0,9}", digits):
        value, down = before, int(digits or UNLIMITED)
    up = int(up_digits or UNLIMITED) if up_mark else None
    if "\n" in written:
        raise refusal(written, "it holds a line break. Separate terms with spaces.")
    if at and down is not None:
        raise refusal(written, "dbt does not take @ together with a + at the end")
    if rules.is_v2 and (not value or ("+" in value and up is None and down is None)):
        raise refusal(written, "dbt v2 needs a name here, with + only at its ends")
    name, keys = parse_method(method or default_method(value), written, rules)
    return Term(name, value, keys, up, down, bool(at), mode)


def parse_method(method: str, written: str, rules: SelectorRules) -> tuple[str, tuple[str, ...]]:
    name, *keys = method.split(".")
    name = name.lower() if rules.is_v2 else name
    if name in NEEDS_ARTIFACT:
        raise refusal(written, f"the method {name}: needs {NEEDS_ARTIFACT[name]}, and diff reads only manifests")
    if name not in rules.methods:
        raise refusal(written, f"this engine has no such method. It has {', '.join(sorted(rules.methods))}.")
    return name, tuple(keys)


def default_method(value: str) -> str:
    if "/" in value:
        return "path"
    return "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"


# What a dbt command is told to select.


# No package's name can hold a hyphen. With no --select at all, dbt would build everything.
NOTHING = "package:nothing-to-build"


class Arguments(NamedTuple):
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    selector: str | None = None
    indirect_selection: str | None = None

    def words(self) -> list[str]:
        words = ["--selector", self.selector] if self.selector else []
        if self.select:
            words += ["--select", *self.select]
        if self.exclude:
            words += ["--exclude", *self.exclude]
        if self.indirect_selection:
            words += ["--indirect-selection", self.indirect_selection]
        return words

    def quoted(self) -> str:
        """For a command that someone will paste into a shell."""
        return shlex.join(self.words())

    def length(self) -> int:
        return sum(len(word.encode()) + 1 for word in self.words())
