"""What a name means at one place in a query. Where it could mean several things, it depends on them all."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from manifest_guard.sql.dialects import Dialect
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.phrases import Phrases
from manifest_guard.sql.relations import Column, Holder, Item, Relation, Trace, digest


class Table(NamedTuple):
    """A relation in `from`, with the names that it answers to."""

    names: tuple[str, ...]
    relation: Relation


@dataclass
class Value:
    """One expression."""

    digest: int = 0
    type: str = ""
    column: Column | None = None
    """If it only passes one on."""
    aggregates: bool = False
    windowed: bool = False
    may_change_rows: bool = False
    """Whether it may give several rows for one, or several columns, as `unnest` and unknown Jinja do."""
    calls_unknown: bool = False
    """Whether it calls a function that is not known to give one value for one row."""
    reads_keyword: bool = False
    """Whether it reads a word that is no column, such as `current_user`."""
    is_volatile: bool = False
    is_opaque: bool = False
    loose: set[int] = field(default_factory=set)
    """The columns that it reads outside any aggregate."""


class Meaning(NamedTuple):
    digests: list[int]
    column: Column | None = None
    """The column, if the name can mean nothing else."""
    alias: Value | None = None
    is_ambiguous: bool = False
    holders: frozenset[Holder] = frozenset()
    """The holders of the unknown columns that the name may also mean."""
    is_known: bool = False
    """Whether a known column or an alias has the name."""


@dataclass
class Context:
    """What is the same throughout one query."""

    dialect: Dialect
    sql: str
    phrases: Phrases
    parents: Mapping[str, Table]
    """By placeholder."""
    query: Callable[[Node, "Scope"], Relation]
    trace: Trace
    has_jinja: bool
    """Whether the SQL holds a placeholder for Jinja that was not understood."""
    read_phrases: set[int] = field(default_factory=set)

    def words_at(self, starts: Iterable[int | None]) -> list[int]:
        """Return the digests of the phrases that hold these places, and note that they are accounted for."""
        places = self.phrases.places
        positions = sorted({places[start] for start in starts if start in places})
        self.read_phrases.update(positions)
        return [self.phrases.digests[position] for position in positions]

    def unread_words(self) -> list[int]:
        return [each for position, each in enumerate(self.phrases.digests) if position not in self.read_phrases]


class Scope:
    def __init__(self, context: Context, ctes: dict[str, Relation | None], outer: "Scope | None" = None) -> None:
        """A CTE that is None is defined further on."""
        self.context, self.ctes, self.outer = context, ctes, outer
        self.depth: int = outer.depth + 1 if outer else 0
        self.tables: list[Table] = []
        self.star: list[Item] = []
        self.merged: dict[str, Column] = {}
        """The columns of `using`."""
        self.aliases: dict[str, Value] = {}
        self.coming_aliases: set[str] = set()
        self.unknown_aliases: list[int] = []
        """The digests of Jinja in the select list that may define any alias."""
        self.has_unnamed_output = False
        """Whether the warehouse makes up a name for an output, which the later clauses may then use."""
        self.read_early: set[str] = set()
        """Aliases that may have been read before they were defined."""
        self.sees_aliases = context.dialect.lateral_aliases
        self.in_from = True
        self.after_select = False
        """In `group by`, `having`, `qualify` and `order by`, dialects differ on whether an alias or a column wins."""

    def chain(self) -> list["Scope"]:
        return [self, *self.outer.chain()] if self.outer else [self]

    def table(self, key: str) -> Relation | None:
        """Also one of an outer query."""
        for scope in self.chain():
            for table in scope.tables:
                if key in table.names:
                    return table.relation if scope is self else table.relation.tagged(("outer", scope.depth))
        return None

    def everything(self) -> int:
        """For what may read any column."""
        return digest(*(table.relation.whole for scope in self.chain() for table in scope.tables))

    def meaning(self, key: str) -> Meaning:
        own, is_settled = self._own_meaning(key)
        if is_settled or not self.outer:
            return own
        outer = self.outer.meaning(key)
        if not own.digests:
            self.context.trace.from_outer.add(key)
        digests = own.digests + [digest("outer", self.outer.depth, each) for each in outer.digests]
        column = None if own.digests else outer.column
        if own.is_known or outer.is_known:  # An inner name hides an outer one, so neither is ambiguous.
            return Meaning(digests, column, own.alias, is_known=True)
        return Meaning(digests, column, own.alias, holders=own.holders | outer.holders)

    def _own_meaning(self, key: str) -> tuple[Meaning, bool]:
        dialect, trace = self.context.dialect, self.context.trace
        columns, guesses, tables_with_name = self._columns(key)
        if columns and guesses:
            trace.contested.add(key)
        elif guesses:
            trace.guessed.add(key)
            trace.computed.update(guesses)
        digests = [column.digest for column in columns] or guesses
        alias, is_alias = None, key in self.aliases or key in self.coming_aliases
        if is_alias and self.sees_aliases and (not columns or self.after_select or dialect.aliases_first):
            if alias := self.aliases.get(key):
                digests = list(dict.fromkeys([*digests, alias.digest]))
            elif not digests or dialect.aliases_first or self.in_from:
                self.read_early.add(key)
                digests = [*digests, digest("alias", key)]
        if not columns and (row := next((table for table in self.tables if key in table.names), None)):
            digests = [*digests, row.relation.whole]
        if not digests and self.sees_aliases:
            digests = [digest(each, key) for each in self.unknown_aliases]
        column = columns[0] if len(digests) == len(columns) == 1 else None
        is_ambiguous = tables_with_name > 1 and not (
            self.in_from or self.after_select or (is_alias and self.sees_aliases)
        )
        is_ambiguous = is_ambiguous and self.table(key) is None
        is_known = bool(columns) or alias is not None or any(key in table.names for table in self.tables)
        holders: frozenset[Holder] = frozenset()
        if guesses and (columns or not is_known):
            holders = holders.union(
                *(each.relation.holders(key) for each in self.tables if key not in each.relation.named)
            )
        return Meaning(digests, column, alias, is_ambiguous, holders, is_known), bool(columns)

    def _columns(self, key: str) -> tuple[list[Column], list[int], int]:
        """The known columns of this name, the unknown ones that it could be, and how many tables have it."""
        if key in self.merged:
            return [self.merged[key]], [], 1
        columns: list[Column] = []
        guesses: list[int] = []
        tables_with_name = 0
        for table in self.tables:
            if found := table.relation.named.get(key):
                columns += found
                tables_with_name += 1
            else:
                guesses += table.relation.guesses(key)
        return columns, guesses, tables_with_name
