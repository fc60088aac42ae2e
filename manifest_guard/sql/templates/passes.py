"""The state of one pass through a template: its answers to unknown conditions, and the values that it has spoiled."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from itertools import islice
from re import Match, Pattern
from typing import Any, NamedTuple

from jinja2 import Undefined
from jinja2.runtime import LoopContext

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.limits import MOST_ITEMS, Budget, require_room
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    HOLE,
    SEQUENCES,
    Exposed,
    OpaqueError,
    TableValue,
    Unknown,
    Variables,
    has_hole,
)

_SIMPLE_TYPES = (int, float, type(None), date, time, timedelta, range, Pattern, Unknown)


class Fork(NamedTuple):
    """A place at which an unknown condition chose the way."""

    site: int
    condition: str
    outcome: bool
    """The truth of what is written there, which may be the opposite of the condition."""


@dataclass
class Notes:
    """What all the passes through one template have met. Most fields become those of `Rendering`."""

    budget: Budget = field(default_factory=Budget)
    gives_up_at_opaque: bool = False
    """Whether the rendering is of no use once any part is opaque, as that of a hook is."""
    unknowns: set[str] = field(default_factory=set)
    assumed: set[str] = field(default_factory=set)
    may_hide_reads: bool = False
    has_exact_columns: bool = True
    introspected: set[str] = field(default_factory=set)
    reads_graph: bool = False
    column_types: dict[str, tuple[str, str]] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    missing_variables: set[str] = field(default_factory=set)
    outcomes: set[tuple[int, bool]] = field(default_factory=set)
    """Each condition or loop that was met, by its site, with whether it was entered."""
    sites_after_setting: set[int] = field(default_factory=set)
    """The sites that were met once a var or the target's name had been read, so that those may have chosen the way."""
    unanswered_tables: set[str] = field(default_factory=set)
    lacks_graph: bool = False


class Pass:
    """One pass through a template."""

    def __init__(self, notes: Notes, choices: Mapping[str, bool], *, enters: bool) -> None:
        """`choices` answers some conditions. Any other is answered so that its branch is entered, or is not."""
        self.notes = notes
        self.budget = notes.budget
        self.choices = choices
        self.enters = enters
        self.decisions: dict[str, bool] = {}
        self.forks: list[Fork] = []
        self.refs: set[str] = set()
        self.has_read_setting = False
        self.is_in_returning_macro = False
        # For each unknown that was taken to equal a text: that text, and the condition that says so.
        self._equal_values: dict[str, tuple[str, str]] = {}
        # Both are by `id()`, and keep the object itself so that its id is not used again.
        self._spoiled: dict[int, tuple[Any, Unknown]] = {}
        self._originals: dict[int, tuple[Any, Any]] = {}

    # Conditions

    def decide(self, value: Unknown, site: int) -> Unknown:
        """Return the value with the truth that it has in this pass."""
        condition, is_negated = value, False
        while condition.negates is not None:
            condition, is_negated = condition.negates, not is_negated
        if self.is_in_returning_macro and "code" in placeholders.kinds_in(condition.word):
            raise OpaqueError  # A macro that picks its result by a query is one unknown value, and not several.

        subject, literal = condition.equality or ("", "")
        if subject in self._equal_values:
            return replace(value, answer=(self._equal_values[subject][0] == literal) != is_negated)
        answer = self.choose(condition.word, self.enters != is_negated)
        if subject and answer:
            self._equal_values[subject] = literal, condition.word
        self.forks.append(Fork(site, condition.word, answer != is_negated))
        return replace(value, answer=answer != is_negated)

    def choose(self, condition: str, default: bool) -> bool:
        """Return this pass's answer to a condition, which is `default` unless it has been chosen or given before."""
        if condition not in self.decisions:
            self.decisions[condition] = self.choices.get(condition, default)
        return self.decisions[condition]

    def forget_decisions(self, kept: int) -> None:
        """Forget all but the first conditions, since the code that met the others has become one unknown."""
        forgotten = {name for name in list(self.decisions)[kept:] if name not in self.choices}
        self.decisions = {name: answer for name, answer in self.decisions.items() if name not in forgotten}
        self.forks = [fork for fork in self.forks if fork.condition not in forgotten]
        self._equal_values = {key: found for key, found in self._equal_values.items() if found[1] not in forgotten}

    def note_outcome(self, site: int, is_entered: bool) -> None:
        """Record which way a condition or a loop went."""
        self.notes.outcomes.add((site, is_entered))
        if self.has_read_setting:
            self.notes.sites_after_setting.add(site)

    # Unknown values

    def derive(self, operation: str, *operands: Any) -> Unknown:
        """Return the result of an operation that is not carried out. It is no better known than its worst operand."""
        description = self.describe(operands)
        kinds = placeholders.kinds_in(description)
        if "type" in kinds:
            self.notes.may_hide_reads = True  # Which column's type it was is lost here.
        subject = self.current(operands[0])
        may_be_sql = isinstance(subject, CONTAINERS) or (isinstance(subject, str) and HOLE.sub("", subject).strip())
        if "code" in kinds or may_be_sql:
            kind = "code"
        elif kinds & {"value", "type"}:
            kind = "value"
        else:
            kind = "run"
        return Unknown(placeholders.placeholder(kind, f"{operation} {description}"))

    def make_opaque(self, *identity: Any) -> Unknown:
        """Return the result of code that could not be followed, which may be any SQL and may have done anything."""
        if self.notes.gives_up_at_opaque:
            raise OpaqueError
        word = placeholders.placeholder("code", self.describe(identity))
        self.notes.unknowns.add(word)
        return Unknown(word)

    def assume(self, *identity: Any) -> None:
        """Record something on which the result depends, though the SQL does not show it."""
        self.notes.assumed.add(placeholders.placeholder("run", self.describe(identity)))

    def holds_unknown(self, value: Any, *, by_identity: bool = False) -> bool:
        """Return True if any part of the value is unknown. `by_identity` takes a relation for known."""
        if isinstance(value, str):
            return has_hole(value)
        if value is None or isinstance(value, int):
            return False
        return has_hole(self.describe(value, by_identity=by_identity))

    def describe(self, value: Any, *, by_identity: bool = False) -> str:
        """Return a text that differs between different values, and holds each placeholder that is in this one.

        A list that holds another many times over is small in memory and endless as text, so this counts as it goes.
        """
        parts = []
        size = 0
        pending = [value]
        while pending:
            item = self.current(pending.pop())
            inner = _list_contents(item)
            if inner is None:
                part = _describe_leaf(item, by_identity=by_identity)
            elif all(type(element) is str for element in inner):  # This is the usual list, and the quick way.
                require_room(sum(map(len, inner)))
                part = f"{type(item).__name__}{inner!r}"
            else:
                part = f"{type(item).__name__} of {len(inner)}"
                pending += inner
                self.budget.spend(1 + len(inner) // 10)
            parts.append(part)
            size += len(part)
            require_room(size)
        self.budget.spend(size // 2000)
        return "\n".join(parts)

    def write(self, value: Any) -> str:
        """Return the text that Jinja writes for a value."""
        if type(value) is str:
            return value
        value = self.current(value)
        if isinstance(value, (*CONTAINERS, Variables)):
            description = self.describe(value)
            self.budget.pay_for_text(len(description))
            if any(unknown.word in description for _, unknown in self._spoiled.values()):
                return self.derive("text", value).word
        elif not isinstance(value, (str, Undefined, TableValue, *_SIMPLE_TYPES)):
            return self.make_opaque(value).word  # Python would write the address of one of our objects.
        return str(value)

    # Containers that change

    def current(self, value: Any) -> Any:
        """Return the value, or the unknown that has taken its place since it was spoiled."""
        while self._spoiled and id(value) in self._spoiled:
            value = self._spoiled[id(value)][1]
        return value

    def settle(self, value: Any) -> Any:
        """Return an operand in a form that can be looked at and still be used: an iterator becomes a list."""
        value = self.current(value)
        if isinstance(value, Iterator) and not isinstance(value, LoopContext):
            value = list(islice(value, MOST_ITEMS + 1))
            self.budget.pay_for_items(len(value))
        return value

    def spoil(self, value: Any, cause: Unknown, *, deeply: bool = True) -> None:
        """Take a value for unknown from here on, since `cause` may have changed it. `deeply` adds all that it holds."""
        pending = [value]
        seen = set()
        while pending:
            item = self.current(pending.pop())
            if id(item) in seen:
                continue
            seen.add(id(item))
            self.budget.spend(1)
            if isinstance(item, Variables):
                pending += item.values.values()
                item.values.update({name: self.derive("after", cause, name) for name in item.values})
            elif isinstance(item, list | dict | set) or (isinstance(item, Unknown) and not item.is_text):
                self._spoiled[id(item)] = item, self.derive("after", cause, item)
                if deeply:
                    pending += _list_contents(item) or ()

    def keep_original(self, container: list[Any] | dict[Any, Any] | set[Any]) -> None:
        """Remember a container before its first change. It may be a var's or an entry's, which later passes share."""
        if id(container) not in self._originals:
            self.budget.pay_for_items(len(container))
            self._originals[id(container)] = container, container.copy()

    def undo_changes(self) -> None:
        """Put each container that this pass has changed back as it was."""
        for container, original in self._originals.values():
            container.clear()
            if isinstance(container, list):
                container.extend(original)
            else:
                container.update(original)


def _list_contents(value: Any) -> list[Any] | None:
    """Return the values that a container holds, or None for anything else."""
    if isinstance(value, str):
        return None
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, SEQUENCES):
        return list(value)
    if isinstance(value, Variables):
        return [value.values]
    if isinstance(value, Iterator) and not isinstance(value, LoopContext):
        return list(copy(value))  # Each iterator that a template holds goes over a list, and so can be copied.
    return None


def _describe_leaf(value: Any, *, by_identity: bool) -> str:
    """Return a text for a value that holds no others."""
    if isinstance(value, TableValue) and not by_identity:
        return f"{value.identity} {value.text}"
    if isinstance(value, Exposed):
        return value.identity
    if isinstance(value, (str, Undefined, *_SIMPLE_TYPES)):
        return repr(value)
    if isinstance(value, LoopContext):
        return f"turn {value.index} of {value.length}"
    if isinstance(value, Match):
        return repr((value.re, value.string, value.span()))
    # What is left is such as `caller`, or a macro that is defined in passing. Its code is not at hand to describe.
    raise OpaqueError
