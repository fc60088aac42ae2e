"""Lists the columns that a piece of SQL from a config names: an expression, a condition, or a simple hook on `this`.

The piece is put into a query over a table with no columns, so that the lineage reports each name that it reads.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.relations import Relation, UnreadableError
from manifest_guard.sql.results import evaluate_rendering
from manifest_guard.sql.templates.rendering import Rendering, Variant
from manifest_guard.sql.text import blank_comments

_TABLE = placeholders.parent(0)
_NO_COLUMNS = {_TABLE: ("", Relation(0, []))}
_BARE_NAME = re.compile(r"[^\W\d]\w*")
# Some warehouse reads each of these words with no column behind it.
_MAY_BE_KEYWORD = re.compile(r"current_\w+|local\w+|\w*user|sys\w+|now|null|true|false|_\w+", re.IGNORECASE)
_DIRECTION = re.compile(r"(?<=\S)(?: (?:asc|desc|nulls first|nulls last)){1,2}(?= ?,|$)", re.IGNORECASE)
_LONGEST_HOOK = 10_000

# Each pattern is a whole statement on `this`. Its groups are lists of expressions.
_THIS = placeholders.THIS
_LIST = r"\(((?:[^()]|\([^()]*\))*)\)"
_COLUMN = r"""(\w+|"[^"]+"|`[^`]+`)"""
_SIMPLE_STATEMENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"create (?:unique |(?:non)?clustered )*index (?:\S+ ){{0,5}}on {_THIS}(?: using \w+)? ?{_LIST}"
        rf"(?: ?include ?{_LIST})?(?: ?where (.*))?",
        rf"alter table {_THIS} add (?:constraint \S+ )?(?:primary key|unique|foreign key|check) ?{_LIST}"
        r"(?: ?(?:references [^,]*|not enforced|rely|norely))?",
        rf"alter table {_THIS} (?:cluster by|alter (?:compound )?sortkey) ?{_LIST}",
        rf"alter (?:table|view) {_THIS} (?:alter|modify) column {_COLUMN} (?:set|drop|unset|comment) [^,]*",
        rf"comment on column {_THIS}\.{_COLUMN} is .*",
        rf"optimize {_THIS} zorder by \(?([^()]*)\)?",
        rf"grant select ?{_LIST} on (?:table )?{_THIS} to .*",
        rf"delete from {_THIS} where (.*)",
        rf"update {_THIS} set ((?:(?! from ).)*?)(?: where (.*))?",
    )
]


class NamedColumn(NamedTuple):
    """A column that a piece of SQL names."""

    key: str
    name: str
    is_certain: bool = True
    """False if the word may be something else, such as a keyword in the argument of an unknown function."""
    qualifier: str = ""


def list_columns_in_expressions(expressions: str, dialect: SqlDialect) -> list[NamedColumn]:
    """Return the columns that some expressions, separated by commas, name. Raise UnreadableError if that fails."""
    listed = _DIRECTION.sub("", expressions).strip()
    if _BARE_NAME.fullmatch(listed) and not _MAY_BE_KEYWORD.fullmatch(listed):  # Most are this, and need no parser.
        return [NamedColumn(dialect.key(listed), listed)]
    return _list_read_columns(f"select {listed}\nfrom {_TABLE}", dialect)


def list_columns_in_condition(condition: str, aliases: Sequence[str], dialect: SqlDialect) -> list[NamedColumn]:
    """Return the columns that a condition names, bare or behind one of these aliases, which are in lower case."""
    written = {alias for alias in re.findall(r"(\w+)\.", condition) if alias.lower() in aliases}
    tables = {dialect.key(alias): f"{_TABLE} as {alias}" for alias in sorted(written)}
    return _list_read_columns(f"select 1 from {', '.join(tables.values()) or _TABLE} where {condition}\n", dialect)


def list_columns_in_hook(sql: str, dialect: SqlDialect) -> list[NamedColumn] | None:
    """Return the columns of `this` that a rendered hook names, or None if it has any but simple statements on it."""
    if len(sql) > _LONGEST_HOOK:
        return None
    columns = []
    for statement in _split_statements(sql):
        match = next(filter(None, (pattern.fullmatch(statement) for pattern in _SIMPLE_STATEMENTS)), None)
        if not match:
            return None
        try:
            for keys in filter(None, match.groups()):
                columns += list_columns_in_expressions(keys, dialect)
        except UnreadableError:
            return None
    return [column for column in columns if placeholders.PREFIX not in column.name.lower()]


def _split_statements(sql: str) -> Iterator[str]:
    """Yield each statement on one line, with no comments and with its strings emptied."""
    for written in re.sub(r"'[^']*'", "''", blank_comments(sql)).split(";"):
        if statement := " ".join(written.split()):
            yield statement


def _list_read_columns(sql: str, dialect: SqlDialect) -> list[NamedColumn]:
    if "{" in sql:
        raise UnreadableError("it holds Jinja")
    query = evaluate_rendering(Rendering((Variant(sql),)), dialect, _NO_COLUMNS, unique_id="", table_name="")
    return [
        NamedColumn(fault.key, fault.name, fault.is_plain, fault.qualifier)
        for fault in query.certain_faults
        if fault.kind == "column"
    ]
