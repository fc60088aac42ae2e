"""What a name means at one place in a query. Where it could mean several things, it depends on them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from manifest_guard.sql.dialects import Dialect
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.relations import Column, Item, Relation, Trace, digest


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


@dataclass
class Context:
    """What is the same throughout one query."""

    dialect: Dialect
    sql: str
    calls: Mapping[int, int]
    parents: Mapping[str, Table]
    """By placeholder."""
    query: Callable[[Node, "Scope"], Relation]
    trace: Trace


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
        return Meaning(digests, None if own.digests else outer.column, own.alias)

    def _own_meaning(self, key: str) -> tuple[Meaning, bool]:
        dialect, trace = self.context.dialect, self.context.trace
        columns, guesses, holders = self._columns(key)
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
        is_ambiguous = holders > 1 and not (self.in_from or self.after_select or (is_alias and self.sees_aliases))
        is_ambiguous = is_ambiguous and self.table(key) is None
        return Meaning(digests, column, alias, is_ambiguous), bool(columns)

    def _columns(self, key: str) -> tuple[list[Column], list[int], int]:
        """The known columns of this name, the unknown ones that it could be, and how many tables have it."""
        if key in self.merged:
            return [self.merged[key]], [], 1
        columns: list[Column] = []
        guesses: list[int] = []
        holders = 0
        for table in self.tables:
            if found := table.relation.named.get(key):
                columns += found
                holders += 1
            else:
                guesses += table.relation.guesses(key)
        return columns, guesses, holders
