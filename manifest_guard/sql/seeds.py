"""Reads a seed's columns from the header of its file."""

import csv
import re

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.manifest.entry import text
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation, digest

# The delimiters that CSV files commonly have.
_SEPARATOR = re.compile(r"[,;|\t]")


def read_seed_columns(code: ModelCode) -> Relation | None:
    """Return the columns that the seed's file gives, or None if the file is not at hand or cannot be trusted."""
    dialect = code.project.dialect
    names = _read_header(code)
    if not dialect or not names or has_other_delimiter(code):
        return None
    is_quoted = code.entry["config"].get("quote_columns")
    if not isinstance(is_quoted, bool):
        is_quoted = adapter_named(code.project.adapter).quotes_by_default
    columns = [Column(dialect.key(name, is_quoted), name, digest(code.unique_id, name)) for name in names]
    # Adapters mend a name that is not plain, each in its own way.
    is_plain = all(name.isidentifier() for name in names) and len(set(names)) == len(names)
    exact = is_plain and not code.may_have_more_columns
    return Relation(digest(code.unique_id), columns, exact, frozenset([code.unique_id]))


def has_other_delimiter(code: ModelCode) -> bool:
    """Return True if the file's header is one column that holds a separator."""
    names = _read_header(code)
    return len(names) == 1 and bool(_SEPARATOR.search(names[0]))


def _read_header(code: ModelCode) -> list[str]:
    """Return the names in the first line of the seed's file, or none if it cannot be read."""
    if code.project.read_first_line is None:
        return []
    line = code.project.read_first_line(code.entry)
    delimiter = text(code.entry["config"].get("delimiter")) or ","
    try:
        return next(csv.reader([line], delimiter=delimiter), [])
    except (csv.Error, TypeError, ValueError):
        return []
