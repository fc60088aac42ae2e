"""Follows changed columns through a query by reading its words, with no parser.

Parsing takes twenty times as long, and most models are a chain of plain selects that pass a column on or leave it
out. This answers only for those, and only if no row can differ. Anything else is left to `lineage`, so giving up is
always safe. If `amount` differs in `orders`:

    select id from orders                           No output differs.
    select id, amount * 2 as doubled from orders    `doubled` differs.
    select id from orders where amount > 0          It gives up, since the rows may differ.

A proof needs only that no differing output is missed. `find_reached_columns` must not name one too many either, so it
also gives up at any word that may mean something other than the column.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.sql.text import DATE_PART

LAYOUT = "*"
"""Among the names that differ, this says that columns came, went or moved."""

# Comments match outside the group, and so give an empty word. The group takes a string, a quoted or bare name, or a
# sign. `//`, and a `/*` that is nested or never closed, come out whole. As unknown signs, they end the attempt.
_TOKEN = re.compile(r"""--[^\r\n]*|/\*(?:[^*/]|\*(?!/)|/(?!\*))*\*/|('[^']*'|"\w+"|`\w+`|\w+|//|/\*|\S)""", re.ASCII)
_QUOTES = '"`'
_KNOWN_SIGNS = frozenset("(),.*+-/%=<>!|:")
# After one of these, a `*` is no multiplication. The empty word is the start of the text.
_NO_LEFT_OPERAND = (_KNOWN_SIGNS - {")"}) | {"", "distinct"}
# Each of these brings in another query, reshapes rows, or reads columns without naming them.
_NEEDS_PARSER = frozenset((
    "select", "union", "except", "intersect", "minus", "natural", "lateral", "unnest", "apply", "semi", "anti", "pivot",
    "unpivot", "match_recognize", "connect", "columns", "identifier", "to_json", "to_jsonb", "row_to_json", "for",
))  # fmt: skip
# Each gives one value for one row or group. Some are keywords that a parenthesis may follow.
_PLAIN_CALLS = frozenset((
    "abs", "avg", "cast", "ceil", "coalesce", "concat", "count", "date", "date_trunc", "floor", "greatest", "if", "iff",
    "ifnull", "lag", "lead", "least", "length", "lower", "max", "min", "nullif", "nvl", "rank", "replace", "round",
    "row_number", "sum", "trim", "upper", "decimal", "numeric", "varchar", "over", "by", "in", "and", "or", "not",
    "case", "when", "then", "else",
))  # fmt: skip
_SELECT_MODIFIERS = ("distinct", "top", "as", "all")
_ENDS_FROM = ("where", "group", "having", "qualify", "window", "order", "limit")
_FOLLOWS_TABLE = (*_ENDS_FROM, "join", "left", "right", "full", "inner", "cross", "on", "using")
# The name under which the query itself is kept beside its CTEs.
_MAIN_QUERY = ""


class SkimmedInput(NamedTuple):
    """A table that a query reads, and what differs in it."""

    table: str
    """What its columns can be qualified with, if it has no alias."""
    differing: frozenset[str]
    """The names of the columns that differ, in lower case, and perhaps `LAYOUT`."""


class _Aim(NamedTuple):
    """What an answer must be good for."""

    is_exact: bool
    """Whether each column in it must really differ."""
    minds_rows: bool
    """Whether it must prove that the rows are the same."""


class _NotPlainError(Exception):
    """The signal that a query takes a parser."""


def find_differing_columns(sql: str, inputs: Mapping[str, SkimmedInput]) -> frozenset[str] | None:
    """Return the names of the output columns that differ, in lower case, or None if it takes a parser to tell.

    `inputs` has the table behind each placeholder. Any answer but None also proves that the rows are the same.
    """
    return _skim(sql, inputs, _Aim(is_exact=False, minds_rows=True))


def find_reached_columns(sql: str, inputs: Mapping[str, SkimmedInput], *, minds_rows: bool) -> frozenset[str] | None:
    """Return just the output columns that the differing ones go into, or None if it takes a parser to tell.

    With `minds_rows`, any answer but None also proves that they do not decide the rows.
    """
    return _skim(sql, inputs, _Aim(is_exact=True, minds_rows=minds_rows))


def _skim(sql: str, inputs: Mapping[str, SkimmedInput], aim: _Aim) -> frozenset[str] | None:
    if "\\" in sql or "|>" in sql:  # Dialects differ on escapes, and pipe syntax has steps of its own.
        return None
    words = [word.lower() for word in _TOKEN.findall(sql) if word]
    for word in set(words):
        # The last test is for a string. A lone quote starts one that is never closed.
        if not (word in _KNOWN_SIGNS or _is_name(word) or (word[0] == "'" and word != "'")):
            return None
    tables = dict(inputs)
    computes = False
    try:
        for name, select_words in _split_selects(words):
            select = _Select(select_words, tables, aim)
            tables[name] = SkimmedInput(name, select.find_differing_outputs())
            computes |= select.computes
    except (_NotPlainError, IndexError, ValueError):  # Reading past the last word means that the SQL is malformed.
        return None
    differing = tables[_MAIN_QUERY].differing
    if LAYOUT in differing or _may_read_unseen(sql, words, inputs):
        return None
    if computes and not differing and not aim.is_exact:  # An expression that reaches no output can still fail.
        return None
    return differing


def _is_name(word: str) -> bool:
    """Return True for a name, a keyword or a number, with or without quotes."""
    return word.isascii() and word.strip(_QUOTES).replace("_", "a").isalnum()


def _may_read_unseen(sql: str, words: list[str], inputs: Mapping[str, SkimmedInput]) -> bool:
    """Return True if a parent that differs may be read in another way than as a table of the query.

    It may be read by its written name, inside a string, or in a way that leaves no trace in the SQL.
    """
    read_tables = {word for before, word in pairwise(words) if before in ("from", "join")}
    for placeholder, parent in inputs.items():
        if parent.differing and (placeholder not in read_tables or sql.count(placeholder) != words.count(placeholder)):
            return True
    return False


def _split_selects(words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the words of each CTE, and then of the query itself."""
    start = 0
    opener = "with"
    while words[start] == opener:
        name = words[start + 1]
        if words[start + 2 : start + 4] != ["as", "("] or not name.isidentifier():
            raise _NotPlainError
        end = start + 4
        depth = 1
        while depth:
            if words[end] == "(":
                depth += 1
            elif words[end] == ")":
                depth -= 1
            end += 1
        yield name, words[start + 4 : end - 1]
        start = end
        opener = ","
    yield _MAIN_QUERY, words[start:]


def _split_select_list(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """Split the words after `select`. Return those of each item of the list, and all those from `from` on."""
    items: list[list[str]] = [[]]
    depth = 0
    for position, word in enumerate(words):
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        if not depth and word == "from" and words[position - 1] != "distinct":  # `is distinct from` is an operator.
            return [item for item in items if item], words[position:]
        if not depth and word == ",":
            items.append([])
        else:
            items[-1].append(word)
    raise _NotPlainError


class _Select:
    """One `select` with no subquery, as a list of words. Its methods raise _NotPlainError to give up."""

    def __init__(self, words: list[str], tables: Mapping[str, SkimmedInput], aim: _Aim) -> None:
        self._words = words
        self._aim = aim
        self._tables = tables
        self._differing_by_qualifier: dict[str, frozenset[str]] = {}
        """The columns that differ in each table of `from`, under each name that the table answers to."""
        self._differing: set[str] = set()
        """The bare names that differ: those of every table, and the aliases of the outputs that differ so far."""
        self.computes = False
        """Whether it computes something from a column that differs, and does not only pass it on."""

    def find_differing_outputs(self) -> frozenset[str]:
        """Return the names of the outputs that differ. Give up if the rows may differ."""
        words = self._words
        joins_unknown_table = any(word not in self._tables for before, word in pairwise(words) if before == "join")
        if joins_unknown_table or words[0] != "select" or not _NEEDS_PARSER.isdisjoint(words[1:]):
            raise _NotPlainError
        items, from_on = _split_select_list(words[1:])
        clauses = self._read_tables(from_on)
        if not self._differing:
            return frozenset()
        if words[1] in _SELECT_MODIFIERS:
            raise _NotPlainError
        if LAYOUT in self._differing and self._mentions_differing(words):  # That column may be gone.
            raise _NotPlainError
        is_joined = "join" in from_on
        outputs = [self._read_item(item, is_joined=is_joined) for item in items]
        # A named window and the keys of `using` go into values too.
        minds_clauses = self._aim.minds_rows or "window" in clauses or "using" in clauses
        if minds_clauses and (self._reads_differing(clauses) or _may_use_by_position(items, outputs, clauses)):
            raise _NotPlainError
        return frozenset().union(*outputs)

    def _read_tables(self, words: list[str]) -> list[str]:
        """Note each table in the words from `from` on. Return those words without the tables and their aliases."""
        clauses = []
        position = 0
        depth = 0
        in_from = True
        while position < len(words):
            word = words[position]
            position += 1
            if word == "(":
                depth += 1
            elif word == ")":
                depth -= 1
            elif in_from and not depth:
                if word == ",":  # A table that is joined by a comma would be missed.
                    raise _NotPlainError
                in_from = word not in _ENDS_FROM
            clauses.append(word)
            if position == 1 or word == "join":
                position = self._read_table(words, position)
        return clauses

    def _read_table(self, words: list[str], position: int) -> int:
        """Note the table at this position, with its alias. Return the position of the word that follows them."""
        name = words[position]
        if name not in self._tables:
            raise _NotPlainError
        table = self._tables[name]
        qualifiers = [name, table.table]
        position += 1
        if words[position : position + 1] == ["as"]:
            position += 1
        if position < len(words):
            following = words[position]
            # `t x (a, b)` renames columns, and `t sample (10)` drops rows.
            opens_list = words[position + 1 : position + 2] == ["("] and following not in ("on", "using", "where")
            if following in ("(", ".") or opens_list:
                raise _NotPlainError
            # An alias is passed over, so that it is not taken for a reading of the whole row.
            if following not in _FOLLOWS_TABLE and following != ",":
                qualifiers.append(following)
                position += 1
        if position < len(words) and words[position] not in _FOLLOWS_TABLE:
            raise _NotPlainError
        for qualifier in qualifiers:
            key = qualifier.strip(_QUOTES)
            self._differing_by_qualifier[key] = self._differing_by_qualifier.get(key, frozenset()) | table.differing
        self._differing |= table.differing
        return position

    def _read_item(self, item: list[str], *, is_joined: bool) -> frozenset[str]:
        """Return the names of the differing outputs that one item of the select list gives."""
        name = item[-1]
        if name == "*":
            return self._read_star(item, is_joined=is_joined)
        has_alias = item[-2:-1] == ["as"]
        expression = item[:-2] if has_alias else item
        if not self._reads_differing(expression):
            return frozenset()
        is_qualified_column = expression[1:-1] == ["."] and expression[0] in self._differing_by_qualifier
        is_column = len(expression) == 1 or is_qualified_column
        has_plain_name = name.isidentifier() and (is_column or has_alias)
        calls = {word for word, following in pairwise(expression) if following == "(" and word not in _KNOWN_SIGNS}
        if not has_plain_name or not calls <= _PLAIN_CALLS:
            raise _NotPlainError
        if not is_column:
            self.computes = True
        self._differing.add(name)  # A later item or clause may read the alias.
        return frozenset([name])

    def _read_star(self, item: list[str], *, is_joined: bool) -> frozenset[str]:
        """Return the names of the differing outputs that `*` or `t.*` gives."""
        if LAYOUT in self._differing and is_joined:  # A new column may clash with one of another table.
            raise _NotPlainError
        if item == ["*"]:
            return frozenset().union(*self._differing_by_qualifier.values())
        if item[1:] == [".", "*"] and item[0] in self._differing_by_qualifier:
            return self._differing_by_qualifier[item[0]]
        raise _NotPlainError

    def _mentions_differing(self, words: list[str]) -> bool:
        """Return True if any word is a name that differs, whatever it means where it stands."""
        return any(word != "*" and word.strip(_QUOTES) in self._differing for word in words)

    def _reads_differing(self, words: list[str]) -> bool:
        """Return True if the words name a column that differs. Give up if they may read one without naming it."""
        reads = False
        padded = ["", "", *(word.strip(_QUOTES) for word in words), ""]
        for two_before, before, word, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
            must_be_sure = self._aim.is_exact and word in self._differing
            if must_be_sure and not self._is_surely_column(two_before, before, word, after):
                raise _NotPlainError
            if word == "*":
                is_product = before not in _NO_LEFT_OPERAND and after not in (")", ",", "")
                if not is_product and (two_before, before, after) != ("count", "(", ")"):
                    raise _NotPlainError
            elif after != "." and self._is_indirect(word):
                raise _NotPlainError
            elif before == ".":
                reads |= word in self._differing_by_qualifier.get(two_before, self._differing)
            else:
                reads |= word in self._differing
        return reads

    def _is_surely_column(self, two_before: str, before: str, word: str, after: str) -> bool:
        """Return False if a name that differs may here be a field, a function, a type, a unit of time or an alias."""
        if after in ("(", ".") or after.startswith("'"):
            return False
        if before == ".":
            return two_before in self._differing_by_qualifier
        is_in_table = any(word in differing for differing in self._differing_by_qualifier.values())
        return is_in_table and before not in ("as", ":") and not DATE_PART.fullmatch(word)

    def _is_indirect(self, word: str) -> bool:
        """Return True if the word may mean a differing column under another name.

        A table's name reads its whole row, and `id_1` is DuckDB's name for a second `id`.
        """
        if self._differing_by_qualifier.get(word):
            return True
        return word[-1:].isdecimal() and word.rpartition("_")[0] in self._differing


def _may_use_by_position(items: list[list[str]], outputs: list[frozenset[str]], clauses: list[str]) -> bool:
    """Return True if `group by` or `order by` may use a differing output without naming it, as `1` and `all` do.

    `outputs` has the differing names for each of the `items`.
    """
    keys = clauses[clauses.index("by") :] if "by" in clauses else []
    positions = {int(word) for word in keys if word.isdecimal()}
    differing_positions = {position for position, names in enumerate(outputs, 1) if names}
    if not differing_positions:
        return False
    if "all" in keys:
        return True
    if any(item[-1] == "*" for item in items):  # The outputs cannot be counted, and a new one may be ungrouped.
        return bool(positions) or "group" in clauses
    return not positions.isdisjoint(differing_positions)
