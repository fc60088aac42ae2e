"""What `value.name` and `value[key]` give a template.

Jinja2's sandbox alone keeps a template from Python's internals. This narrows it to a list: a template can read the
attributes of plain data and what our objects expose, and gets each method as a function that checks its operands.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta, timezone
from functools import partial
from typing import Any

from jinja2 import Undefined
from jinja2.runtime import LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Cycler

from manifest_guard.sql.templates import operations
from manifest_guard.sql.templates.functions import CLOCK_METHODS, apply_regex
from manifest_guard.sql.templates.growth import estimate_format_spec
from manifest_guard.sql.templates.limits import require_room
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    MISSING,
    Exposed,
    Method,
    OpaqueError,
    Unknown,
    Variables,
    has_hole,
    is_unknown,
)

_READABLE_TYPES = (str, *CONTAINERS, date, time, timedelta, re.Pattern, re.Match, LoopContext, Cycler)
# `encode` imports a codec by name, and the others make objects that no template needs.
_REFUSED_METHODS = frozenset(("encode", "scanner", "mapping", "fromkeys", "maketrans"))


def read_attribute(environment: SandboxedEnvironment, run: Pass, holder: Any, name: str) -> Any:
    """Return an attribute that a template may read, or MISSING. One that only dbt would let it read is opaque."""
    holder = run.current(holder)
    if isinstance(holder, Exposed):
        return holder.member(name)
    if isinstance(holder, Variables):
        return run.read_variable(holder, name)
    if isinstance(holder, Unknown | Undefined) or name.startswith("_") or not hasattr(holder, name):
        return MISSING
    if not isinstance(holder, _READABLE_TYPES) or name in _REFUSED_METHODS:
        return run.make_opaque(holder, name)
    value = getattr(holder, name)
    if not callable(value) or isinstance(value, Undefined | Macro):
        return value
    call = partial(_call_method, environment, run, holder, name)
    return Method(holder, name, call, lambda: run.describe(holder))


def read_item(run: Pass, holder: Any, key: Any) -> Any:
    """Return an item of a container or a text, or MISSING."""
    holder, key = run.current(holder), run.current(key)
    if isinstance(holder, Exposed) and isinstance(key, str) and not has_hole(key):
        return MISSING
    is_known = not is_unknown(holder)
    if is_known and isinstance(holder, dict | list | tuple | str | range | re.Match):
        if isinstance(key, tuple):  # Measure it first: one that holds another many times over takes for ever to hash.
            run.describe(key)
        try:
            item = holder[key]
        except (TypeError, LookupError):
            if isinstance(holder, dict):
                is_known = not run.holds_unknown(operations.list_doubtful_keys(holder), by_identity=True)
        else:
            if isinstance(holder, re.Match):
                run.budget.pay_for(item)
            return item
    if is_known and not run.holds_unknown(key, by_identity=True):
        return MISSING
    member = key if isinstance(key, str) else ""
    return replace(run.derive("item", holder, key), may_be_undefined=True, part_of=holder, member=member)


def _call_method(
    environment: SandboxedEnvironment, run: Pass, holder: Any, name: str, /, *arguments: Any, **keywords: Any
) -> Any:
    """Return the result of a method of plain data."""
    operands = [holder, *arguments]
    keeps_own_zone = name == "astimezone" and arguments == (getattr(holder, "tzinfo", None),) == (timezone.utc,)
    if isinstance(holder, date | time) and name in CLOCK_METHODS and not keeps_own_zone:
        return run.derive(name, *operands, keywords)
    if isinstance(holder, re.Pattern):
        return apply_regex(run, name, getattr(re.Pattern, name), *operands, **keywords)
    if isinstance(holder, LoopContext | Cycler):
        if name == "changed" and run.holds_unknown(arguments):  # Its answer in the next turn would be wrong too.
            raise OpaqueError
        return getattr(holder, name)(*arguments)
    if isinstance(holder, str) and name == "join":
        return operations.join(run, arguments[0], holder)
    if isinstance(holder, str) and name == "format":
        return operations.fill_in(run, name, _Formatter(environment).format, operands, keywords)
    if isinstance(holder, str) and name == "format_map":
        return operations.apply(run, name, _Formatter(environment).format_map, operands, keywords)
    return operations.apply(run, name, _unbind(name), operands, keywords)


def _unbind(name: str) -> Callable[..., Any]:
    """Return a function that calls the method of this name on its first argument."""

    def call(subject: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(subject, name)(*arguments, **keywords)

    return call


class _Formatter(SandboxedFormatter):
    """One use of `str.format`, which measures each field before it is written. A width may come from an argument."""

    _size = 0

    def format_field(self, value: Any, format_spec: str) -> Any:
        require_room(self._size + estimate_format_spec(format_spec))
        text = super().format_field(value, format_spec)
        self._size += len(text)
        return text

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        value, key = super().get_field(field_name, args, kwargs)
        if isinstance(value, Unknown | Exposed):
            raise OpaqueError
        return value, key

    def format_map(self, pattern: str, values: Mapping[str, Any], /) -> str:
        return self.vformat(pattern, (), values)
