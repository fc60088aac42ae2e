"""A written value as JSON will hold it."""

from collections.abc import Iterator
from datetime import date
from itertools import count
from typing import Any

from manifest_guard.findings import Expected
from manifest_guard.project.settings_files import MAX_NESTING
from manifest_guard.project.tracing.written import Written
from manifest_guard.words import json_type

UNKNOWN = "{{ ? }}"
"""Stands for what only Jinja can give. It is text because most places take text, so few complain of it."""
_MAX_PARTS = 10_000  # aliases can make a small file all but endless


def literal(written: Written, *, keeps_jinja: bool = False) -> Any:
    """`keeps_jinja` is for a value that dbt does not render."""
    return _literal(written, keeps_jinja, count(), 0)


def is_certain(value: Any, expected: Expected | None) -> bool:
    """Whether a refusal of `value` holds whatever Jinja gives for its unknown parts."""
    if isinstance(value, list | dict):
        return not expected or json_type(value) not in expected.types or UNKNOWN not in repr(value)
    return not isinstance(value, str) or UNKNOWN not in value


def _literal(written: Written, keeps_jinja: bool, parts: Iterator[int], depth: int) -> Any:
    data = written.data
    if next(parts) > _MAX_PARTS or depth > MAX_NESTING or (not keeps_jinja and _needs_jinja(written)):
        return UNKNOWN
    if isinstance(data, dict):
        return {key: _literal(item, keeps_jinja, parts, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_literal(item, keeps_jinja, parts, depth + 1) for item in data]
    if isinstance(data, date):
        return data.isoformat()
    if isinstance(data, int | float) and not abs(data) < 2**63:
        return UNKNOWN  # not a number that JSON readers agree on
    if isinstance(data, str):
        return data.encode(errors="replace").decode()
    return data if isinstance(data, int | float | None) else UNKNOWN


def _needs_jinja(written: Written) -> bool:
    if written.language != "yaml":
        return written.is_computed
    if isinstance(written.data, dict):  # v2 takes Jinja without quotes, which YAML reads as a mapping
        return written.file.text.startswith("{{", written.start)
    return written.is_computed or (isinstance(written.data, str) and "{#" in written.data)
