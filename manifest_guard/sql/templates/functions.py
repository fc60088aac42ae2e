"""The functions of dbt's context that need nothing of the project: `modules`, `fromjson`, `zip` and the like.

A module is never handed over, only the functions that are listed here.
"""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from functools import partial
from typing import Any

from jinja2.utils import Cycler, Joiner

from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import operations
from manifest_guard.sql.templates.growth import CHARACTERS_PER_OBJECT, estimate_pattern
from manifest_guard.sql.templates.limits import require_room
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import ContextObject, OpaqueError, Unknown, Variables, is_unknown

CLOCK_METHODS = frozenset(("now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp"))
"""The methods of a date that read the machine's clock or its time zone."""
_DATE_CLASSES = {"date": date, "datetime": datetime, "time": time, "timedelta": timedelta}
_DATE_CONSTRUCTORS = ("strptime", "fromisoformat", "fromordinal", "combine", "strftime")
_REGEX_FLAGS = ("A", "ASCII", "I", "IGNORECASE", "M", "MULTILINE", "S", "DOTALL", "X", "VERBOSE", "U", "UNICODE")
_REGEX_FUNCTIONS = ("match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn", "compile", "escape")
# The parameters of each function that finds every match, and so may give far more than its text holds.
_SEARCH_PARAMETERS = {
    "findall": ("pattern", "string", "flags"),
    "finditer": ("pattern", "string", "flags"),
    "split": ("pattern", "string", "maxsplit", "flags"),
    "sub": ("pattern", "repl", "string", "count", "flags"),
    "subn": ("pattern", "repl", "string", "count", "flags"),
}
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
    }
    return {
        **{name: _check_operands(run, name, function) for name, function in plain.items()},
        "joiner": Joiner,
        "cycler": Cycler,
        "dict": partial(_make_dict, run),
        "namespace": partial(_make_namespace, run),
        "modules": ContextObject("modules", find_other=partial(_find_module, run)),
    }


def _check_operands(run: Pass, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that gives an unknown value for an unknown argument."""

    def call(*operands: Any, **keywords: Any) -> Any:
        return operations.apply(run, name, function, operands, keywords)

    return call


def _make_dict(run: Pass, /, *given: Any, **named: Any) -> Any:
    sources = [run.settle(source) for source in given]
    has_unknown_pair = any(isinstance(source, list | tuple) and _has_unknown_item(run, source) for source in sources)
    if has_unknown_pair or any(map(is_unknown, sources)):
        return run.derive("dict", *sources, named)
    made = dict(*sources, **named)
    run.budget.pay_for_items(len(made))
    return operations.check_keys(run, made)


def _has_unknown_item(run: Pass, items: Sequence[Any]) -> bool:
    return any(is_unknown(run.current(item)) for item in items)


def _make_namespace(run: Pass, /, *given: Any, **named: Any) -> Variables:
    values = run.current(_make_dict(run, *given, **named))
    if isinstance(values, Unknown) or run.holds_unknown(operations.list_doubtful_keys(values)):
        raise OpaqueError
    return Variables(values)


def _find_module(run: Pass, name: str) -> Any:
    """Return a member of `modules`."""
    members: dict[str, Any]
    if name == "re":
        members = {flag: int(getattr(re, flag)) for flag in _REGEX_FLAGS}
        for function in _REGEX_FUNCTIONS:
            members[function] = partial(apply_regex, run, function, getattr(re, function))
    elif name == "itertools":
        members = {tool: _check_operands(run, tool, partial(_iterate, tool)) for tool in _ITERTOOLS}
    elif name == "datetime":
        members = {kind: _expose_date_class(run, kind) for kind in _DATE_CLASSES}
    elif name == "pytz":
        members = {"utc": timezone.utc, "UTC": timezone.utc, "timezone": partial(_find_time_zone, run)}
    else:
        return Unknown(placeholder("run", f"modules.{name}"))
    return ContextObject(name, members=members, find_other=lambda other: run.make_opaque(name, other))


def _find_time_zone(run: Pass, zone: Any) -> timezone | Unknown:
    """Return a time zone. The rules of any but UTC are in files, so it is unknown."""
    if isinstance(zone, str) and zone.upper() == "UTC":
        return timezone.utc
    return run.derive("timezone", Unknown(placeholder("run", "timezone")), zone)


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
    if tool == "product":  # It first copies each operand.
        require_room(sum(map(len, operands)) * 8)
    return getattr(itertools, tool)(*operands, **keywords)


def apply_regex(run: Pass, name: str, function: Callable[..., Any], /, *operands: Any, **keywords: Any) -> Any:
    """Return the result of a function of `re`, or of a method of a compiled pattern, which is its first operand."""
    return operations.apply(run, f"re.{name}", partial(_search, run, name, function), operands, keywords)


def _search(run: Pass, name: str, function: Callable[..., Any], /, *operands: Any, **keywords: Any) -> Any:
    """Call a function of `re`, once the pattern and its matches show that the result has room."""
    given = dict(zip(_SEARCH_PARAMETERS.get(name, ("pattern", "string")), operands, strict=False)) | keywords
    pattern = given["pattern"]
    if name != "escape":
        source = getattr(pattern, "pattern", pattern)
        run.budget.pay_for_items(len(source) // 10)
        require_room(estimate_pattern(source))
        if isinstance(given.get("string"), str):  # As it backtracks, it keeps the place of each group for each step.
            require_room(source.count("(") * len(given["string"]))
    if name in _SEARCH_PARAMETERS:
        flags = 0 if isinstance(pattern, re.Pattern) else given.get("flags", 0)
        replacement = given.get("repl", "")
        copies = 1 + replacement.count("\\")
        size = 0
        for match in re.finditer(pattern, given["string"], flags):
            size += len(replacement) + sum(CHARACTERS_PER_OBJECT + (end - start) * copies for start, end in match.regs)
            require_room(size)
        run.budget.spend(size // 1000)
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
        _require_room_for_aliases(yaml.compose(value, yaml.SafeLoader))
        return yaml.safe_load(value)
    except (AttributeError, ValueError, yaml.YAMLError):
        return default


def _require_room_for_aliases(root: Any) -> None:
    """Raise LimitError if a YAML document is huge once each alias is written out, as loading does for a `<<` key."""
    size = 0
    pending = [] if root is None else [root]
    while pending:
        node = pending.pop()
        inner = node if isinstance(node, tuple) else node.value  # A mapping's value is a list of pairs.
        if not isinstance(inner, str):
            size += len(inner) * CHARACTERS_PER_OBJECT
            require_room(size)
            pending += inner


def _to_yaml(value: Any, default: Any = None, sort_keys: bool = False) -> Any:
    import yaml

    try:
        return yaml.safe_dump(value, sort_keys=sort_keys)
    except (ValueError, yaml.YAMLError):
        return default
