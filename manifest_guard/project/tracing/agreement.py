"""Whether what a file says could have become what the manifest holds."""

from datetime import date
from typing import Any

from manifest_guard.findings import Expected
from manifest_guard.project.tracing.written import Written

_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number"}


def agrees(written: Written, value: Any, expected: Expected | None = None, *, gathered: bool = False) -> bool:
    """`gathered` is for a list that other places add to. A computed value could be anything."""
    data = written.data
    if written.is_computed:
        return True
    if isinstance(data, dict):
        if not isinstance(value, dict):
            return isinstance(value, list) and any(agrees(written, item) for item in value)
        # dbt adds defaults to some mappings, and takes the + off a grant.
        return all(key.lstrip("+") in value and agrees(item, value[key.lstrip("+")]) for key, item in data.items())
    if isinstance(value, list):
        items = data if isinstance(data, list) else [written]
        if gathered:
            return bool(items) and all(any(agrees(item, other) for other in value) for item in items)
        if expected and len(value) == 1 and not isinstance(data, list):
            return False  # dbt would not have made a list of it, or the engine would take one
        return len(items) == len(value) and all(map(agrees, items, value))
    if isinstance(value, dict):
        return gathered or value.get("sql", ...) == data  # a hook
    return _same_scalar(written, value, expected)


def _same_scalar(written: Written, value: Any, expected: Expected | None) -> bool:
    data = written.data
    if type(data) is type(value):
        return bool(data == value)
    if isinstance(data, date):
        return isinstance(value, str) and value.startswith(data.isoformat()[:10])
    if type(data) not in _TYPE_NAMES or (expected and _TYPE_NAMES[type(data)] in expected.types):
        return False
    if isinstance(value, str):  # v1 makes text of some values, v2 keeps `no` as typed, and 1.11 turns false into off
        return value in (str(data), written.text) or (isinstance(data, bool) and value == ("on" if data else "off"))
    return isinstance(value, float) and not isinstance(data, bool) and data == value
