"""The functions of dbt's context that need nothing of the project: `modules`, `fromjson`, `zip` and the like.

A module is never handed over, only the functions that are listed here.
"""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

from jinja2.utils import Cycler, Joiner

from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import operations
from manifest_guard.sql.templates.limits import require_room
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import ContextObject, OpaqueError, Unknown, Variables

CLOCK_METHODS = frozenset(("now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp"))
"""The methods of a date that read the machine's clock or its time zone."""
_DATE_CLASSES = {"date": date, "datetime": datetime, "time": time, "timedelta": timedelta}
_DATE_CONSTRUCTORS = ("strptime", "fromisoformat", "fromordinal", "combine", "strftime")
_REGEX_FLAGS = ("A", "ASCII", "I", "IGNORECASE", "M", "MULTILINE", "S", "DOTALL", "X", "VERBOSE", "U", "UNICODE")
_REGEX_FUNCTIONS = ("match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn", "compile", "escape")
# For each function that may give far more than its text holds, the position of that text among its arguments.
_SEARCHED_TEXT = {"findall": 1, "split": 1, "sub": 2, "subn": 2}
# The others never end, or call a function.
_ITERTOOLS = ("chain", "compress", "islice", "zip_longest", "product", "permutations", "combinations")
_MOST_REPEATS = 20


def make_functions(run: Pass) -> dict[str, Any]:
    """Return the functions by name, each with its operands checked."""
    plain: dict[str, Callable[..., Any]] = {
        "range": range,
        "fromjson": _from_json,
        "tojson": _to_json,
        "fromyaml": _from_yaml,
        "toyaml": _to_yaml,
        "set": partial(_or_default, set),
        "set_strict": set,
        "zip": partial(_or_default, zip),
        "zip_strict": zip,
        "local_md5": lambda text: hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
        "joiner": Joiner,
        "cycler": Cycler,
    }
    return {
        **{name: _check_operands(run, name, function) for name, function in plain.items()},
        "dict": partial(_make_dict, run),
        "namespace": lambda *given, **named: Variables(_make_dict(run, *given, **named)),
        "modules": ContextObject("modules", find_other=partial(_find_module, run)),
    }


def _check_operands(run: Pass, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that gives an unknown value for an unknown argument."""

    def call(*operands: Any, **keywords: Any) -> Any:
        return operations.apply(run, name, function, operands, keywords)

    return call


def _make_dict(run: Pass, /, *given: Any, **named: Any) -> dict[Any, Any]:
    sources = [run.settle(source) for source in given]
    if any(isinstance(source, Unknown) for source in sources):
        raise OpaqueError
    made = dict(*sources, **named)
    run.budget.pay_for_items(len(made))
    return made


def _find_module(run: Pass, name: str) -> Any:
    """Return a member of `modules`. Time zones are taken for unknown, like the clock with which they are used."""
    members: dict[str, Any]
    if name == "re":
        members = {flag: int(getattr(re, flag)) for flag in _REGEX_FLAGS}
        for function in _REGEX_FUNCTIONS:
            members[function] = partial(_call_regex_function, run, function)
    elif name == "itertools":
        members = {tool: _check_operands(run, tool, partial(_iterate, tool)) for tool in _ITERTOOLS}
    elif name == "datetime":
        members = {kind: _expose_date_class(run, kind) for kind in _DATE_CLASSES}
    else:
        return Unknown(placeholder("run", f"modules.{name}"))
    return ContextObject(name, members=members, find_other=lambda other: run.make_opaque(name, other))


def _expose_date_class(run: Pass, name: str) -> ContextObject:
    """Return a class of `modules.datetime`. Whatever is not listed of it, such as `now`, is a fact of the run."""
    date_class = _DATE_CLASSES[name]
    constructors = {
        method: _check_operands(run, method, getattr(date_class, method))
        for method in _DATE_CONSTRUCTORS
        if hasattr(date_class, method)
    }
    return ContextObject(
        name,
        _check_operands(run, name, date_class),
        constructors,
        lambda other: Unknown(placeholder("run", f"{name}.{other}")),
    )


def _iterate(tool: str, /, *operands: Any, **keywords: Any) -> Any:
    """Call a function of `itertools`. Some of them first make a list as long as a number that they are given."""
    numbers = [number for number in (*operands, *keywords.values()) if isinstance(number, int)]
    if tool != "islice" and any(number > _MOST_REPEATS for number in numbers):
        raise OpaqueError
    return getattr(itertools, tool)(*operands, **keywords)


def _call_regex_function(run: Pass, name: str, /, *operands: Any, **keywords: Any) -> Any:
    return operations.apply(run, f"re.{name}", partial(_search, name, getattr(re, name)), operands, keywords)


def apply_pattern(run: Pass, name: str, operands: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Return the result of a method of a compiled pattern, which is the first operand."""
    return operations.apply(run, f"re.{name}", partial(_search, name, getattr(re.Pattern, name)), operands, keywords)


def _search(name: str, function: Callable[..., Any], /, *operands: Any, **keywords: Any) -> Any:
    """Call a function of `re`, once its matches show that the result has room."""
    if name in _SEARCHED_TEXT:
        given = [*operands, *(keywords[key] for key in ("pattern", "repl", "string") if key in keywords)]
        position = _SEARCHED_TEXT[name]
        replacement = given[1] if position == 2 else ""
        flags = keywords.get("flags", 0)
        if not isinstance(given[0], re.Pattern) and len(given) > position + (1 if name == "findall" else 2):
            flags = given[-1]
        size = 0
        for match in re.finditer(given[0], given[position], flags):
            matched = sum(match.end(group) - match.start(group) for group in range(match.re.groups + 1))
            size += len(replacement) + match.re.groups + matched * (1 + replacement.count("\\"))
            require_room(size)
    return function(*operands, **keywords)


def _or_default(function: Callable[..., Any], /, *operands: Any, default: Any = None) -> Any:
    try:
        return function(*operands)
    except TypeError:
        return default


def _from_json(string: str, default: Any = None) -> Any:
    try:
        return json.loads(string)
    except ValueError:
        return default


def _to_json(value: Any, default: Any = None, sort_keys: bool = False) -> Any:
    try:
        return json.dumps(value, sort_keys=sort_keys)
    except ValueError:
        return default


def _from_yaml(value: str, default: Any = None) -> Any:
    import yaml

    try:
        return yaml.safe_load(value)
    except (AttributeError, ValueError, yaml.YAMLError):
        return default


def _to_yaml(value: Any, default: Any = None, sort_keys: bool = False) -> Any:
    import yaml

    try:
        return yaml.safe_dump(value, sort_keys=sort_keys)
    except (ValueError, yaml.YAMLError):
        return default
