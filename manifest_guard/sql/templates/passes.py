"""The state of one pass through a template: its answers to unknown conditions, and the values that it has spoiled."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta, timezone
from re import Match, Pattern
from typing import Any, NamedTuple

from jinja2 import Undefined
from jinja2.runtime import LoopContext

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.limits import MOST_ITEMS, Budget, require_room
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    HOLE,
    MISSING,
    SEQUENCES,
    Exposed,
    Method,
    OpaqueError,
    TableValue,
    Unknown,
    Variables,
    has_hole,
    may_be_undefined,
)

_SIMPLE_TYPES = (int, float, type(None), date, time, timedelta, timezone, range, Unknown)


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
    entry_digest: int = 0
    """A digest of what Jinja can read of the node's entry, taken before any pass can change that."""
    unknowns: set[str] = field(default_factory=set)
    opaque_macros: set[str] = field(default_factory=set)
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
    called_macros: set[str] = field(default_factory=set)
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
        self.undefined_calls: set[str] = set()
        self.has_read_setting = False
        self.is_in_returning_macro = False
        # For each unknown that was taken to equal a text: that text, and the condition that says so.
        self._equal_values: dict[int, tuple[str, str]] = {}
        # Both are by `id()`, and keep the object itself so that its id is not used again.
        self._spoiled: dict[int, tuple[Any, Unknown]] = {}
        self._originals: dict[int, tuple[Any, Any]] = {}
        # The results of `keys()`, `values()` and `items()`, by the `id()` of the mapping with which they change.
        self._views: dict[int, list[Any]] = {}

    # Conditions

    def decide(self, value: Unknown, site: int) -> Unknown:
        """Return the value with the truth that it has in this pass."""
        condition, is_negated = value, False
        while condition.negates is not None:
            condition, is_negated = condition.negates, not is_negated
        if self.is_in_returning_macro and "code" in placeholders.kinds_in(condition.word):
            raise OpaqueError  # A macro that picks its result by a query is one unknown value, and not several.

        subject, literal = condition.equality or (0, "")
        if subject in self._equal_values:
            return _give_answer(value, (self._equal_values[subject][0] == literal) != is_negated)
        answer = self.choose(condition.word, self.enters != is_negated)
        if subject and answer:
            self._equal_values[subject] = literal, condition.word
        self.forks.append(Fork(site, condition.word, answer != is_negated))
        return _give_answer(value, answer != is_negated)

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

    def derive_value(self, operation: str, *operands: Any) -> Unknown:
        """Return a result that is a number or a truth, and so holds none of the SQL that its operands may."""
        return self.derive(operation, Unknown(""), *operands)

    def derive_part(self, operation: str, holder: Any, *operands: Any) -> Unknown:
        """Return a result that is one of the things in `holder`, or else is undefined."""
        return replace(self.derive(operation, holder, *operands), may_be_undefined=True, part_of=holder)

    def make_opaque(self, *identity: Any) -> Unknown:
        """Return the result of code that could not be followed, which may be any SQL and may have done anything."""
        if self.notes.gives_up_at_opaque:
            raise OpaqueError
        word = placeholders.placeholder("code", self.describe(identity))
        self.notes.unknowns.add(word)
        return Unknown(word, may_be_undefined=True)

    def assume(self, *identity: Any) -> None:
        """Record something on which the result depends, though the SQL does not show it."""
        self.notes.assumed.add(placeholders.placeholder("run", self.describe(identity)))

    def holds_unknown(self, value: Any, *, by_identity: bool = False) -> bool:
        """Return True if any part of the value is unknown. `by_identity` takes a relation for known."""
        if isinstance(value, str):
            return has_hole(value)
        if value is None or isinstance(value, int) or value == ():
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
        self.budget.spend(1)
        if isinstance(value, (*CONTAINERS, Variables)):
            description = self.describe(value)
            self.budget.pay_for_text(len(description))
            if any(unknown.word in description for _, unknown in self._spoiled.values()):
                return self.derive("text", value).word
        elif not isinstance(value, (str, Undefined, TableValue, *_SIMPLE_TYPES)):
            return self.make_opaque(value).word  # Python would write the address of one of our objects.
        text = str(value)
        self.budget.pay_for_text(len(text))
        return text

    # Containers that change

    def current(self, value: Any) -> Any:
        """Return the value, or the unknown that has taken its place since it was spoiled."""
        while self._spoiled and id(value) in self._spoiled:
            value = self._spoiled[id(value)][1]
        return value

    def settle(self, value: Any) -> Any:
        """Return an operand in a form that can be looked at and still be used: an iterator becomes a list."""
        value = self.current(value)
        if not isinstance(value, Iterator) or isinstance(value, LoopContext):
            return value
        items = []
        for item in value:
            items.append(item)
            if type(item) is tuple or type(item) is list:  # Such as `zip` and `batch` make each item anew.
                self.budget.pay_for_items(len(item))
            if len(items) > MOST_ITEMS:
                break
        self.budget.pay_for_items(len(items))
        return items

    def read_variable(self, namespace: Variables, name: str) -> Any:
        """Return an attribute of a namespace, or MISSING."""
        if name not in namespace.values and namespace.spoiled_by is not None:
            return self.derive_part("after", namespace.spoiled_by, name)
        return namespace.values.get(name, MISSING)

    def keep_view(self, view: Any, mapping: dict[Any, Any]) -> None:
        """Remember a view of a mapping, so that it is spoiled when the mapping is."""
        self._views.setdefault(id(mapping), []).append(view)

    def spoil(self, value: Any, cause: Unknown, *, deeply: bool = True) -> None:
        """Take a value for unknown from here on, since `cause` may have changed it. `deeply` adds all that it holds."""
        pending = [(value, deeply)]
        seen = {}
        while pending:
            item, is_deep = pending.pop()
            if id(item) in seen:
                continue
            seen[id(item)] = item
            self.budget.spend(1)
            latest = self.current(item)
            inner = _list_contents(item) or []
            if isinstance(item, Variables):
                inner = list(item.values.values())
                self._spoil_namespace(item, cause)
            elif isinstance(item, Method) and item.is_mutator:
                pending.append((item.holder, True))
            elif _can_change(latest):
                after = self.derive("after", cause, latest)
                self._spoiled[id(latest)] = latest, replace(after, may_be_undefined=may_be_undefined(latest))
                pending += [(view, False) for view in self._views.pop(id(item), ())]
                if isinstance(item, Unknown):
                    pending.append((item.part_of, True))
            if is_deep:
                pending += [(part, True) for part in inner if not isinstance(part, str)]

    def _spoil_namespace(self, namespace: Variables, cause: Unknown) -> None:
        """Make each attribute of a namespace unknown. It stays a namespace, since the template may still set one."""
        namespace.spoiled_by = cause
        for name in namespace.values:
            namespace.values[name] = self.derive_part("after", cause, name)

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


def _give_answer(value: Unknown, answer: bool) -> Unknown:
    """Return a copy of a value that has this truth. `a or b` hands it on, so a change to it is one to the value."""
    return replace(value, answer=answer, part_of=value, member="")


def _can_change(value: Any) -> bool:
    """Return True for a value that a call may change. An iterator changes as it is used."""
    if isinstance(value, Unknown):
        return not value.is_text
    return isinstance(value, (*CONTAINERS, Iterator)) and not isinstance(value, tuple | LoopContext)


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
    if isinstance(value, Unknown):
        return value.word
    if isinstance(value, (str, Undefined, *_SIMPLE_TYPES)):
        return repr(value)
    if isinstance(value, Pattern):  # Its own `repr` cuts a long pattern short.
        return f"pattern {value.pattern!r} {value.flags}"
    if isinstance(value, LoopContext):
        return f"turn {value.index} of {value.length}"
    if isinstance(value, Match):
        return repr((value.re.pattern, value.re.flags, value.string, value.regs))
    # What is left is such as `caller`, or a macro that is defined in passing. Its code is not at hand to describe.
    raise OpaqueError
