"""What a name means at one place in a query. Where it could mean several things, it depends on them all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage import names
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.phrases import Phrases
from manifest_guard.sql.relations import Assumption, Column, Holder, Item, QueryFault, QueryTrace, Relation, digest


class ScopedTable(NamedTuple):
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

    dialect: SqlDialect
    sql: str
    phrases: Phrases
    parents: Mapping[str, ScopedTable]
    """By placeholder."""
    query: Callable[[Node, "Scope"], Relation]
    trace: QueryTrace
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
        self.tables: list[ScopedTable] = []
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


# Resolving a column reference, and noting one that resolves to nothing.


def resolve(node: Node, parts: Sequence[Node], scope: Scope) -> Meaning:
    """`a.b` is a table's column or a column's field, and `a.b.c` may also begin with a schema."""
    keys = [names.key_of(part, scope.context.dialect) for part in parts]
    table = scope.table(keys[0]) if len(keys) > 1 else None
    if table and scope.context.dialect.using_leaves_tables and keys[1] in scope.merged and len(scope.tables) == 2:
        scope.context.trace.slips.add(f"{parts[0].name}.{parts[1].name} may not resolve after USING")
    if table and keys[1] in table.named:
        return _with_fields(in_table(table, keys[1], scope), parts[2:], scope)
    if table:
        as_column = in_table(table, keys[1], scope).digests
        holders = (each.relation for around in scope.chain() for each in around.tables)
        as_field = [column.digest for relation in holders for column in relation.named.get(keys[0], ())]
        if as_column or as_field:
            # A field may be a JSON key, whose case counts even where a column's does not.
            return _with_fields(
                Meaning([*as_column, *(digest(each, parts[1].name) for each in as_field)]), parts[2:], scope
            )
        return missing(node, parts[1], [table], scope, parts[0].name)
    meaning = scope.meaning(keys[0])
    for position in range(1, len(keys) - 1):
        if table := scope.table(keys[position]):
            found = in_table(table, keys[position + 1], scope)
            written = (part.name for part in parts[position + 1 :])
            return Meaning([digest(*meaning.digests, *found.digests, *written)])
    relations = [each.relation for around in scope.chain() for each in around.tables] if not meaning.column else []
    if meaning.is_ambiguous and not scope.context.dialect.aliases_first:
        holding = [each.relation for each in scope.tables if keys[0] in each.relation.named]
        _note(QueryFault("ambiguous", is_plain=names.is_plain(node)), node, parts[0], holding, scope)
    if not meaning.digests:
        return _with_fields(missing(node, parts[0], relations, scope, is_certain=len(keys) == 1), parts[1:], scope)
    if not names.may_be_keyword(node, parts[0].name):
        _assume_bare_name(keys[0], meaning, scope)
    return _with_fields(meaning, parts[1:], scope)


def _assume_bare_name(key: str, meaning: Meaning, scope: Scope) -> None:
    assumptions = scope.context.trace.assumptions
    if not meaning.is_known:
        if meaning.holders or not names.is_given_by_table_functions(key):
            assumptions.add(Assumption(key, meaning.holders))
        if len(meaning.digests) == 1:
            scope.context.trace.required.update((key, holder) for holder in meaning.holders)
    elif (tables := frozenset(each for each in meaning.holders if each.table)) and not scope.after_select:
        assumptions.add(Assumption(key, tables, is_absent=True))


def in_table(table: Relation, key: str, scope: Scope) -> Meaning:
    if columns := table.named.get(key):
        return Meaning([column.digest for column in columns], columns[0] if len(columns) == 1 else None)
    guesses = table.guesses(key)
    scope.context.trace.guessed.add(key)
    scope.context.trace.computed.update(guesses)
    if (
        guesses
        and not names.is_hidden_column(key)
        and (table.holders(key) or not names.is_given_by_table_functions(key))
    ):
        scope.context.trace.assumptions.add(Assumption(key, table.holders(key)))
        if len(guesses) == 1:
            scope.context.trace.required.update((key, holder) for holder in table.holders(key))
    return Meaning(guesses)


def missing(
    node: Node, name: Node, relations: Sequence[Relation], scope: Scope, qualifier: str = "", *, is_certain: bool = True
) -> Meaning:
    """`is_certain` is false if the name could be a schema or a table that is not known."""
    is_plain = is_certain and bool(relations) and all(relation.exact for relation in relations)
    may_be_output = scope.after_select and scope.has_unnamed_output
    is_plain = is_plain and (bool(qualifier) or (names.is_plain(node) and not may_be_output))
    _note(QueryFault("column", is_plain=is_plain, qualifier=qualifier), node, name, relations, scope)
    # If the query runs all the same, the warehouse has made something of the name, perhaps from the whole row.
    is_keyword = names.may_be_keyword(node, name.name)
    read = [relation.whole for relation in relations if not (is_keyword and relation.exact)]
    meant = digest("missing", names.key_of(name, scope.context.dialect), *read)
    scope.context.trace.computed.add(meant)
    return Meaning([meant])


def _note(fault: QueryFault, node: Node, name: Node, relations: Sequence[Relation], scope: Scope) -> None:
    context = scope.context
    if not names.may_be_keyword(node, name.name):
        origins = frozenset().union(*(relation.origins for relation in relations))
        key, line = names.key_of(name, context.dialect), names.line_of(name, context.sql)
        context.trace.faults.append(fault._replace(key=key, name=name.name, origins=origins, line=line))


def _with_fields(meaning: Meaning, fields: Sequence[Node], scope: Scope) -> Meaning:
    """The fields of a struct are never known, so each is an assumption."""
    if not fields:
        return meaning
    scope.context.trace.assumptions.update(
        Assumption(names.key_of(field, scope.context.dialect), frozenset()) for field in fields
    )
    path = [(field.name, bool(field.args.get("quoted"))) for field in fields]
    return Meaning([digest(*meaning.digests, *path)], alias=meaning.alias)
