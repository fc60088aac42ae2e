"""Where some columns of a query's tables end up, read from its words alone.

Parsing takes twenty times as long, and most models are a chain of plain selects that pass a column on or leave it
out. This answers only for those, and only if no row can differ. Anything else is left to `lineage`.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

LAYOUT = "*"
"""Among the names that differ: columns came, went or moved."""
_TOKEN = re.compile(r"""--[^\r\n]*|/\*(?:[^*/]|\*(?!/)|/(?!\*))*\*/|('[^']*'|"\w+"|`\w+`|\w+|//|/\*|\S)""", re.ASCII)
_KNOWN_SIGNS = frozenset("(),.*+-/%=<>!|:")
_BEYOND = frozenset(
    (
        *("select", "union", "except", "intersect", "minus", "natural", "lateral", "unnest", "apply", "semi", "anti"),
        *(
            "pivot",
            "unpivot",
            "match_recognize",
            "connect",
            "columns",
            "identifier",
            "to_json",
            "to_jsonb",
            "row_to_json",
            "for",
        ),
    )
)
# Each gives one value for one row or group. Some are keywords that a parenthesis may follow.
_PLAIN_CALLS = frozenset(
    (
        *("abs", "avg", "cast", "ceil", "coalesce", "concat", "count", "date", "date_trunc", "floor", "greatest", "if"),
        *("iff", "ifnull", "lag", "lead", "least", "length", "lower", "max", "min", "nullif", "nvl", "rank", "replace"),
        *("round", "row_number", "sum", "trim", "upper", "decimal", "numeric", "varchar", "over", "by", "in", "and"),
        *("or", "not", "case", "when", "then", "else"),
    )
)
_ENDS_FROM = ("where", "group", "having", "qualify", "window", "order", "limit")
_JOIN_WORDS = ("join", "left", "right", "full", "inner", "cross", "on", "using")


class SkimmedInput(NamedTuple):
    table: str
    """What its columns can be qualified with, if it has no alias."""
    differing: frozenset[str]


class _NotPlainError(Exception):
    pass


def find_differing_columns(sql: str, inputs: Mapping[str, SkimmedInput]) -> frozenset[str] | None:
    """The output columns that differ, in lower case, given those of each placeholder. None if it takes a parser."""
    words = [word.lower() for word in _TOKEN.findall(sql) if word]
    if (
        "\\" in sql
        or "|>" in sql
        or not all(word in _KNOWN_SIGNS or _is_name(word) or word[0] == "'" != word for word in words)
    ):
        return None
    tables, computes = dict(inputs), False
    try:
        for name, block in _blocks(words):
            select = _Select(block, tables)
            tables[name] = SkimmedInput(name, select.differing())
            computes |= select.computes
    except (_NotPlainError, IndexError, ValueError):
        return None
    differing = tables[""].differing
    # A parent may also be read by its written name, or in a way that leaves no trace in the SQL.
    read = {word for before, word in pairwise(words) if before in ("from", "join")}
    is_hidden = any(
        each.differing and (word not in read or sql.count(word) != words.count(word)) for word, each in inputs.items()
    )
    return None if is_hidden or LAYOUT in differing or (computes and not differing) else differing


def _is_name(word: str) -> bool:
    return word.isascii() and word.strip('"`').replace("_", "a").isalnum()


def _blocks(words: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each CTE by its name, then the query itself."""
    at = 0
    while words[at] == ("," if at else "with"):
        if words[at + 2 : at + 4] != ["as", "("] or not words[at + 1].isidentifier():
            raise _NotPlainError
        end, depth = at + 4, 1
        while depth:
            depth += (words[end] == "(") - (words[end] == ")")
            end += 1
        yield words[at + 1], words[at + 4 : end - 1]
        at = end
    yield "", words[at:]


class _Select:
    def __init__(self, words: list[str], tables: Mapping[str, SkimmedInput]) -> None:
        self._words, self._tables = words, tables
        self._qualifiers: dict[str, frozenset[str]] = {}
        self._bare: set[str] = set()
        self.computes = False

    def differing(self) -> frozenset[str]:
        words, tables = self._words, self._tables
        if any(word not in tables for before, word in pairwise(words) if before == "join") or words[0] != "select":
            raise _NotPlainError
        if not _BEYOND.isdisjoint(words[1:]):
            raise _NotPlainError
        items, rest = _split(words[1:])
        clauses = self._read_tables(rest)
        if not self._bare:
            return frozenset()
        if words[1] in ("distinct", "top", "as", "all") or (LAYOUT in self._bare and self._mentions(words)):
            raise _NotPlainError
        outputs = [self._output(item, is_joined="join" in rest) for item in items]
        keys = next((clauses[at:] for at, word in enumerate(clauses) if word == "by"), [])
        positions = {int(word) for word in keys if word.isdecimal()}
        has_star = any(item[-1] == "*" for item in items)
        by_position = any(
            found and (has_star or "all" in keys or at in positions) for at, found in enumerate(outputs, 1)
        )
        if self._reads(clauses) or (by_position and (positions or "all" in keys or "group" in clauses)):
            raise _NotPlainError
        return frozenset().union(*outputs)

    def _read_tables(self, rest: list[str]) -> list[str]:
        """Gives the words of the clauses, less the tables and their aliases."""
        clauses, at, depth, in_from = [], 0, 0, True
        while at < len(rest):
            word, at = rest[at], at + 1
            depth += (word == "(") - (word == ")")
            in_from = in_from and (bool(depth) or word not in _ENDS_FROM)
            if word == "," and in_from and not depth:
                raise _NotPlainError
            clauses.append(word)
            if at == 1 or word == "join":
                if rest[at] not in self._tables:
                    raise _NotPlainError
                table, names = self._tables[rest[at]], [rest[at]]
                at += 1 + (rest[at + 1 : at + 2] == ["as"])
                after = rest[at : at + 2]
                if after[:1] in (["("], ["."]) or (after[1:] == ["("] and after[0] not in ("on", "using", "where")):
                    raise _NotPlainError
                # The next word is the alias or a keyword. As an alias it is no reading of the row.
                is_alias = bool(after) and after[0] not in (*_ENDS_FROM, *_JOIN_WORDS, ",")
                for name in (*names, table.table, *(after[:1] if is_alias else ())):
                    self._qualifiers[name.strip('"`')] = (
                        self._qualifiers.get(name.strip('"`'), frozenset()) | table.differing
                    )
                self._bare |= table.differing
                at += is_alias
                if at < len(rest) and rest[at] not in (*_ENDS_FROM, *_JOIN_WORDS):
                    raise _NotPlainError
        return clauses

    def _output(self, item: list[str], *, is_joined: bool) -> frozenset[str]:
        if item[-1] == "*":
            if item[1:] not in ([], [".", "*"]) or (LAYOUT in self._bare and is_joined):
                raise _NotPlainError
            if item[1:] and item[0] not in self._qualifiers:
                raise _NotPlainError
            return self._qualifiers[item[0]] if item[1:] else frozenset().union(*self._qualifiers.values())
        expression = item[:-2] if item[-2:-1] == ["as"] else item
        if not self._reads(expression):
            return frozenset()
        is_column = len(expression) == 1 or (expression[1:-1] == ["."] and expression[0] in self._qualifiers)
        calls = {word for word, following in pairwise(expression) if following == "(" and word not in _KNOWN_SIGNS}
        if not item[-1].isidentifier() or not (is_column or expression is not item) or not calls <= _PLAIN_CALLS:
            raise _NotPlainError
        self.computes |= not is_column
        self._bare.add(item[-1])
        return frozenset(item[-1:])

    def _is_indirect(self, word: str) -> bool:
        """A whole row, or DuckDB's name for the second column of one name."""
        return bool(self._qualifiers.get(word)) or (word[-1:].isdecimal() and word.rpartition("_")[0] in self._bare)

    def _mentions(self, words: list[str]) -> bool:
        return any(word != "*" and word.strip('"`') in self._bare for word in words)

    def _reads(self, words: list[str]) -> bool:
        reads, padded = False, ["", "", *(word.strip('"`') for word in words), ""]
        for qualifier, before, word, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
            if word == "*":
                is_product = (before == ")" or before not in {*_KNOWN_SIGNS, "", "distinct"}) and after not in (
                    ")",
                    ",",
                    "",
                )
                if not is_product and (qualifier, before, after) != ("count", "(", ")"):
                    raise _NotPlainError
            elif after != "." and self._is_indirect(word):
                raise _NotPlainError
            else:
                reads |= word in (self._qualifiers.get(qualifier, self._bare) if before == "." else self._bare)
        return reads


def _split(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """The items of a select list, and all from `from` on."""
    items: list[list[str]] = [[]]
    depth = 0
    for at, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if not depth and word == "from" and words[at - 1] != "distinct":
            return [item for item in items if item], words[at:]
        if not depth and word == ",":
            items.append([])
        else:
            items[-1].append(word)
    raise _NotPlainError
