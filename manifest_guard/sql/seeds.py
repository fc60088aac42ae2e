"""Reads a seed's columns from the header of its file."""

import csv
import re

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.manifest.entry import text
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Holder, Item, Relation, UnknownColumns, digest, remove_columns

_MOST_COLUMNS = 20_000
# The delimiters that CSV files commonly have.
_SEPARATOR = re.compile(r"[,;|\t]")
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ODD_CHARACTERS = re.compile(r"[^A-Za-z0-9]+")
_QUOTED_NAME = re.compile(r"""["`\[](.+)["`\]]""")
# A column with no name is called after its position: by a letter under dbt 1, and elsewhere by a number.
_NAME_FOR_BLANK = r"[a-z]{1,2}|[a-z_]*(col|column|field)_?\d+"


def read_seed_columns(code: ModelCode) -> Relation | None:
    """Return the columns that the seed's file gives, or None if the file is not at hand or cannot be trusted."""
    columns = make_seed_columns(code, _read_header(code))
    return columns and remove_columns(columns, code.dropped_columns)


def make_seed_columns(code: ModelCode, names: list[str]) -> Relation | None:
    """Return the columns that the seed has with this header, or None if the header cannot be trusted."""
    dialect = code.project.dialect
    if not dialect or not names or len(names) > _MOST_COLUMNS or _is_unsplit(names):
        return None
    adapter = adapter_named(code.project.adapter)
    is_quoted = code.entry["config"].get("quote_columns")
    if not isinstance(is_quoted, bool):
        is_quoted = adapter.quotes_by_default

    columns: dict[str, Column] = {}
    for written in filter(None, names):
        column = _make_column(code.unique_id, written, dialect, is_quoted=is_quoted)
        columns.setdefault(column.key, column)
    items: list[Item] = list(columns.values())

    is_dbt_1 = text(code.project.manifest.metadata.get("dbt_version")).startswith("1.")
    keeps_names = is_quoted and is_dbt_1 and adapter.keeps_seed_headers
    other_names = [_describe_mended_name(name) for name in names if not (keeps_names or _PLAIN_NAME.fullmatch(name))]
    if not all(names):
        other_names.append(_NAME_FOR_BLANK)
    if other_names:
        # The layout sets these apart from the columns that a changed seed may have had.
        holder = Holder(code.unique_id, layout=digest("mended"))
        items.append(
            UnknownColumns(digest(code.unique_id, "mended"), holder=holder, possible_names="|".join(other_names))
        )

    exact = not code.may_have_more_columns and not other_names and len(columns) == len(names)
    hides_no_name = not exact and not code.may_have_more_columns
    return Relation(digest(code.unique_id), items, exact, frozenset([code.unique_id]), hides_no_name=hides_no_name)


def _make_column(unique_id: str, written: str, dialect: SqlDialect, *, is_quoted: bool) -> Column:
    """Return the column for one name of the header. If dbt does not quote it, the warehouse reads it as SQL."""
    name = written
    if not is_quoted:
        name = written.strip()
        if match := _QUOTED_NAME.fullmatch(name):
            name = match[1]
            is_quoted = True
    return Column(dialect.key(name, is_quoted), name, digest(unique_id, written))


def _describe_mended_name(name: str) -> str:
    """Return a pattern for what an adapter may make of an odd name, such as `unit_price` of `Unit Price`."""
    return "_?" + _ODD_CHARACTERS.sub(lambda match: f".{{0,{len(match[0])}}}", name)


def delimiter_of(code: ModelCode) -> str:
    """Return the delimiter with which dbt reads the seed's file."""
    return text(code.entry["config"].get("delimiter")) or ","


def has_other_delimiter(code: ModelCode) -> bool:
    """Return True if the file's header is one column that holds a separator."""
    return _is_unsplit(_read_header(code))


def _is_unsplit(names: list[str]) -> bool:
    return len(names) == 1 and bool(_SEPARATOR.search(names[0]))


def _read_header(code: ModelCode) -> list[str]:
    """Return the names in the first line of the seed's file, or none if it cannot be read."""
    if code.project.read_first_line is None:
        return []
    line = code.project.read_first_line(code.entry)
    try:  # Being strict refuses a header that goes on in the next line, inside quotes.
        return next(csv.reader([line], delimiter=delimiter_of(code), strict=True), [])
    except (csv.Error, TypeError, ValueError):
        return []
