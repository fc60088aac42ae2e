"""Says what a bare name means at one place in a query. Where it could mean several things, it depends on them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.phrases import Phrases
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Column,
    Holder,
    Inputs,
    Item,
    QueryTrace,
    Relation,
    collect_inputs,
    digest,
    guess_inputs,
    join_relations,
    mark_as_guessed,
)


class ScopedTable(NamedTuple):
    """A relation in `from`, with the names that it answers to."""

    names: tuple[str, ...]
    relation: Relation


@dataclass(slots=True)
class Value:
    """One evaluated expression: its digest, and what the select around it must know of it."""

    digest: int = 0
    type: str = ""
    column: Column | None = None
    """The column that it passes on, if it does nothing else."""
    aggregates: bool = False
    """Whether it calls an aggregate function outside any window."""
    windowed: bool = False
    """Whether it calls a window function."""
    may_change_rows: bool = False
    """Whether it may give several rows for one, or several columns, as `unnest` and unknown Jinja do."""
    may_add_names: bool = False
    """Whether, even under an alias, it may give columns of other names, as DuckDB's `unnest` of a struct does."""
    calls_unknown: bool = False
    """Whether it calls a function that is not known to give one value for one row."""
    reads_keyword: bool = False
    """Whether it reads a word that is no column, such as `current_user`."""
    is_volatile: bool = False
    """Whether it gives another value each time, as `random()` does."""
    is_opaque: bool = False
    """Whether it holds Jinja that was not understood."""
    unaggregated: set[int] = field(default_factory=set)
    """The digests of the columns that it reads outside any aggregate."""
    inputs: Inputs = NO_INPUTS


class Meaning(NamedTuple):
    """All that a name may refer to."""

    digests: list[int]
    """The digest of each thing that it may mean. If there is none, the name does not resolve."""
    column: Column | None = None
    """The column, if the name can mean nothing else."""
    alias: Value | None = None
    """The aliased expression that it may mean."""
    is_ambiguous: bool = False
    """Whether several tables have the name, and nothing settles which is meant."""
    holders: frozenset[Holder] = frozenset()
    """The holders of the unknown columns that the name may also mean."""
    is_known: bool = False
    """Whether a known column, an alias or a table has the name."""
    is_guess: bool = False
    """Whether it can mean nothing but one of the unknown columns of this query's own tables."""
    inputs: Inputs = NO_INPUTS


@dataclass
class QueryContext:
    """What is the same throughout one SQL text, in all of its subqueries."""

    dialect: SqlDialect
    sql: str
    phrases: Phrases
    parents: Mapping[str, ScopedTable]
    """The table behind each placeholder."""
    evaluate_query: Callable[[SqlNode, "Scope"], Relation]
    """Evaluates a subquery. It is handed down, because the modules that need it cannot import `queries.py`."""
    trace: QueryTrace
    has_jinja: bool
    """Whether the SQL holds a placeholder for Jinja that was not understood."""
    has_inputs: bool
    """Whether the parents' columns have `inputs`."""
    marks: Iterator[int] = field(default_factory=count)
    """Numbers the items of its select lists."""
    claimed_phrases: set[int] = field(default_factory=set)

    def claim_phrases(self, starts: Iterable[int | None]) -> list[int]:
        """Return the digests of the phrases that hold these places in the text, and note them as accounted for."""
        places = self.phrases.places
        positions = sorted({places[start] for start in starts if start in places})
        self.claimed_phrases.update(positions)
        return [self.phrases.digests[position] for position in positions]

    def find_unclaimed_phrases(self) -> list[int]:
        """Return the digests of the phrases that no expression has accounted for."""
        return [phrase for position, phrase in enumerate(self.phrases.digests) if position not in self.claimed_phrases]


class Scope:
    """The names that one query can read. It is filled in, and its flags change, as each clause is evaluated."""

    def __init__(self, context: QueryContext, ctes: dict[str, Relation | None], outer: "Scope | None" = None) -> None:
        self.context = context
        self.ctes = ctes
        """The CTEs by key. One that is None is defined further on."""
        self.outer = outer
        """The scope of the query around this one, whose columns a correlated subquery reads."""
        self.depth: int = outer.depth + 1 if outer else 0
        self.tables: list[ScopedTable] = []
        self.star: list[Item] = []
        """What `*` stands for."""
        self.using_columns: dict[str, Column] = {}
        """The columns that `using` or a natural join made out of two."""
        self.aliases: dict[str, Value] = {}
        """The aliases that the select list has defined so far."""
        self.coming_aliases: set[str] = set()
        """The aliases that it defines further on."""
        self.unknown_aliases: list[int] = []
        """The digests of Jinja in the select list that may define any alias."""
        self.has_unnamed_output = False
        """Whether the warehouse makes up a name for an output, which the later clauses may then use."""
        self.read_early: set[str] = set()
        """Aliases that may have been read before they were defined."""
        self.clause = "from"
        """The clause that is being evaluated, such as "where" or "group by"."""
        self.sees_aliases = self.clause in context.dialect.alias_clauses
        """Whether the clause that is being evaluated can read aliases."""
        self.sees_later_aliases = context.dialect.reads_later_aliases
        """Whether that includes those which the select list defines further on."""
        self.in_from = True
        """Whether `from` is being evaluated, so that more tables may follow."""
        self.after_select = False
        """True in `group by`, `having`, `qualify` and `order by`, where dialects differ on whether an alias wins."""

    def enter(self, clause: str) -> None:
        """Go on to this clause of the select, which decides whether aliases can be read."""
        self.clause = clause
        self.in_from = False
        self.after_select = clause not in ("select", "where")
        self.sees_aliases = clause in self.context.dialect.alias_clauses or clause in ("qualify", "order by")

    def make_sibling(self, *tables: ScopedTable) -> "Scope":
        """Return a scope with the same CTEs and outer query, and only these tables."""
        sibling = Scope(self.context, self.ctes, self.outer)
        sibling.tables += tables
        return sibling

    def chain(self) -> list["Scope"]:
        """Return this scope and those around it, innermost first."""
        if self.outer is None:
            return [self]
        return [self, *self.outer.chain()]

    def reachable_relations(self) -> list[Relation]:
        """Return every table of this query and of those around it."""
        return [table.relation for scope in self.chain() for table in scope.tables]

    def star_relation(self) -> Relation:
        """Return what `*` stands for, as a relation whose `rows` mean nothing."""
        return join_relations(0, self.star, [table.relation for table in self.tables])

    def digest_everything(self) -> int:
        """Return a digest of every table in reach, for an expression that may read any column."""
        return digest(*(relation.whole for relation in self.reachable_relations()))

    def collect_every_input(self) -> Inputs:
        """Return the inputs of an expression that may read any column."""
        return NO_INPUTS.union(*(relation.inputs for relation in self.reachable_relations()))

    def digest_ctes(self) -> list[int]:
        """Return a digest of each CTE that is defined so far, for Jinja that may read any of them."""
        return [cte.whole for cte in self.ctes.values() if cte]

    def find_table(self, key: str) -> Relation | None:
        """Return the table that answers to this name, in this query or in one around it."""
        for scope in self.chain():
            for table in scope.tables:
                if key not in table.names:
                    continue
                if scope is self:
                    return table.relation
                # An outer row is not this query's row, even where both come from one table.
                return table.relation.with_tag(("outer", scope.depth))
        return None

    def find_known_columns(self, key: str) -> list[Column]:
        """Return the known columns of this name in every table in reach."""
        return [column for relation in self.reachable_relations() for column in relation.named.get(key, ())]

    def find_meaning(self, key: str) -> Meaning:
        """Return all that a bare name may mean here, and note in the trace what had to be guessed."""
        own, is_own_column = self._find_own_meaning(key)
        if is_own_column or not self.outer:
            return own
        outer = self.outer.find_meaning(key)
        column = None
        if not own.digests:
            self.context.trace.from_outer.add(key)
            column = outer.column
        digests = own.digests + [digest("outer", self.outer.depth, meant) for meant in outer.digests]
        inputs = own.inputs if own.digests else outer.inputs
        if own.digests and outer.is_known and not own.is_known:
            inputs = mark_as_guessed(own.inputs | outer.inputs)
        if own.is_known or outer.is_known:  # An inner name hides an outer one, so neither is ambiguous.
            return Meaning(digests, column, own.alias, is_known=True, inputs=inputs)
        return Meaning(digests, column, own.alias, holders=own.holders | outer.holders, inputs=inputs)

    def _find_own_meaning(self, key: str) -> tuple[Meaning, bool]:
        """Return what a name may mean without the outer queries, and whether a known column has it."""
        dialect = self.context.dialect
        trace = self.context.trace

        # It may be a column. A known one wins over a guess, since the query would otherwise be ambiguous.
        columns, guesses, tables_with_name = self._find_columns(key)
        if columns and guesses:
            trace.contested.add(key)
        elif guesses:
            trace.guessed.add(key)
            trace.computed.update(guesses)
        digests = [column.digest for column in columns] or guesses

        # It may be an alias of the select list, also one that is defined further on.
        alias = None
        is_later_alias = self.sees_later_aliases and key in self.coming_aliases
        is_visible_alias = self.sees_aliases and (key in self.aliases or is_later_alias)
        if is_visible_alias and (not columns or self.after_select or dialect.aliases_first):
            alias = self.aliases.get(key)
            if alias:
                digests = list(dict.fromkeys([*digests, alias.digest]))
            elif not digests or dialect.aliases_first or self.in_from:
                self.read_early.add(key)
                digests = [*digests, digest("alias", key)]

        # It may be a table, which stands for its whole row.
        is_known = bool(columns) or alias is not None
        if not columns:
            for table in self.tables:
                if key in table.names:
                    digests = [*digests, table.relation.whole]
                    is_known = True
                    break

        # Failing all that, unknown Jinja may define it.
        if not digests and self.sees_aliases:
            digests = [digest(jinja, key) for jinja in self.unknown_aliases]

        column = columns[0] if len(digests) == len(columns) == 1 else None
        may_be_settled = self.in_from or self.after_select or is_visible_alias
        is_ambiguous = tables_with_name > 1 and not may_be_settled and self.find_table(key) is None
        holders: frozenset[Holder] = frozenset()
        if guesses and (columns or not is_known):
            for table in self.tables:
                if key not in table.relation.named:
                    holders |= table.relation.find_holders(key)
        if columns and not may_be_settled and key not in self.using_columns and not self.may_merge_names():
            self._rule_out_namesakes(key)
        is_guess = bool(guesses) and digests is guesses and not (is_visible_alias or self.unknown_aliases)
        inputs = self._find_inputs(key, columns, alias) if self.context.has_inputs else NO_INPUTS
        return Meaning(digests, column, alias, is_ambiguous, holders, is_known, is_guess, inputs), bool(columns)

    def _find_inputs(self, key: str, columns: list[Column], alias: Value | None) -> Inputs:
        """Return the inputs of what a bare name most likely means. Unknown columns come last."""
        if alias:
            return collect_inputs(columns) | alias.inputs
        if columns:
            return collect_inputs(columns)
        guessed = guess_inputs((run for table in self.tables for run in table.relation.unknown_runs), key)
        whole_row = next((table.relation.inputs for table in self.tables if key in table.names), NO_INPUTS)
        return guessed | (mark_as_guessed(whole_row) if guessed else whole_row)

    def may_merge_names(self) -> bool:
        """Return True if the warehouse may take a name that several of these tables have for the first one's."""
        return self.context.dialect.using_is_lenient and bool(self.using_columns)

    def _rule_out_namesakes(self, key: str) -> None:
        """Note that no unknown column has a name which a known one has, since the query would be ambiguous."""
        dialect = self.context.dialect
        # ClickHouse takes the first table's column. On BigQuery the alias of `unnest(tags) as tags` hides the column.
        if dialect.aliases_first or any(key in table.names for table in self.tables):
            return
        for table in self.tables:
            relation = table.relation
            if relation.unknown_runs and (key not in relation.named or dialect.refuses_repeated_names):
                self.context.trace.ruled_out.update(relation.guess_digests(key))

    def _find_columns(self, key: str) -> tuple[list[Column], list[int], int]:
        """Return the known columns of this name, the guesses among unknown ones, and how many tables have it."""
        # This runs for each bare name, so the result is a plain tuple.
        if key in self.using_columns:
            return [self.using_columns[key]], [], 1
        columns: list[Column] = []
        guesses: list[int] = []
        tables_with_name = 0
        for table in self.tables:
            if found := table.relation.named.get(key):
                columns += found
                tables_with_name += 1
            else:
                guesses += table.relation.guess_digests(key)
        return columns, guesses, tables_with_name
