"""Describes a query's result by digests of how it is made, so that two results can be compared without running either.

A digest is a hash of a recipe. `Relation.rows` is the recipe for which rows there are, and `Column.digest` is the
recipe for what a column holds in each of them. A recipe is made of operations and of the digests of what they read,
never of an alias or of the layout. Say that `orders` has the digests R for its rows, A for `id` and B for `amount`:

    select id, amount * 2 as doubled from orders where id > 0

    rows     = digest(R, "filter", A > 0)
    id       = A
    doubled  = digest(B * 2)

Evaluate the query once for each manifest, and compare:

    The edit                                 What differs           So
    `from orders o where o.id > 0`           nothing                the result is the same
    `as twice`                               only a name            a column was renamed
    `amount * 3`, or a new B in `orders`     `doubled`              one column changed
    `id > 1`, or a new A or R in `orders`    `rows`                 any row may differ

The result is in turn the input of the model's children, so a change reaches exactly the digests that read it.

Three rules follow:

- Equal digests prove equal results, but different digests prove nothing: `a + b` and `b + a` differ. Putting too much
  into a digest costs a needless rebuild, and leaving something out gives a false all-clear. When in doubt, put it in.
- A column's digest speaks of one row at a time. It proves the column unchanged only if `rows` is equal too.
- Digests come from `hash()`, which differs between processes. Never store one.

A digest cannot be taken apart. To learn where a column comes from, give the parents' columns `inputs`: each result then
has those of all the columns that go into it.
"""

import re
import weakref
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from manifest_guard.sql.wide_tables import WIDE

# How many columns the stars and joins of one node may make in all. Each `select *, *` doubles them.
_MOST_COLUMNS = 500_000


class UnreadableError(Exception):
    """An error for code that cannot be understood. The message says why, and quotes none of the code."""


def digest(*parts: object) -> int:
    """Return one number that stands for these parts, in this order."""
    return hash(parts)


class ParentColumn(NamedTuple):
    """A parent's column that goes into one of a query's."""

    table: str
    """The parent's unique id."""
    key: str = ""
    """Empty for the parent's unknown columns: each under its own name while `is_starred`, and otherwise any of them."""
    is_starred: bool = False
    """Whether only `*` has passed it on so far."""
    is_guess: bool = False
    """Whether the name may as well be another table's, whose columns are not known either."""


Inputs = frozenset[ParentColumn]
NO_INPUTS: Inputs = frozenset()
UNREAD_JINJA = ParentColumn("")
"""Among a column's inputs, this stands for whatever Jinja that was not understood may read."""
OWN_QUERY = "this query"
"""An input from this table marks the item of a select list that defines the column. Only `*` passes such a mark on."""


def mark_as_used(inputs: Iterable[ParentColumn]) -> Inputs:
    """Return the inputs as they are once a query has done more with them than pass them on by `*`."""
    return frozenset(
        [ParentColumn(table, key, False, is_guess) for table, key, _, is_guess in inputs if table != OWN_QUERY]
    )


def mark_as_guessed(inputs: Inputs) -> Inputs:
    """Return the inputs as ones that may or may not go into the column."""
    return frozenset([column._replace(is_guess=True) for column in inputs])


def collect_inputs(items: "Iterable[Item]") -> Inputs:
    """Return the inputs of all these columns."""
    return NO_INPUTS.union(*[item.inputs for item in items])


class Column(NamedTuple):
    """A column whose name is known."""

    key: str
    """The name, folded as the dialect compares it."""
    name: str
    """The name as the table spells it."""
    digest: int
    type: str = ""
    """Such as "number" or "number:DECIMAL(12,2)". It is empty if the SQL does not say."""
    inputs: Inputs = NO_INPUTS

    @property
    def family(self) -> str:
        """Return the family of the type, such as "number"."""
        return self.type.partition(":")[0]


class Holder(NamedTuple):
    """Whatever decides the names of some unknown columns. While it stays the same, so do the names."""

    table: str = ""
    """A node's id, or a table's written name. It is empty for columns that the query itself makes."""
    layout: int = 0
    """For columns made from others, as by a pivot: a digest of the names that went in, and of how."""


NO_HOLDER = Holder()


def describe_written_table(name: str) -> str:
    """Return what a message calls a table that is read with no `ref`. A path or a URL may hold a secret."""
    return "a file" if re.search(r"[/\\?@=]", name) else name


class UnknownColumns(NamedTuple):
    """A run of columns whose names are not known, such as a source's under `*`."""

    digest: int
    without: frozenset[str] = frozenset()
    """Names that are certainly not among them."""
    replaced: frozenset[str] = frozenset()
    """Those of `without` whose place a named column has taken."""
    is_one: bool = False
    """Whether it is exactly one column, as for an expression with no alias."""
    holder: Holder = NO_HOLDER
    type: str = ""
    """The type of that one column, if the SQL says."""
    possible_names: str = ""
    """A pattern that each of their names matches in any case, if that much is known, as for a pivot's columns."""
    inputs: Inputs = NO_INPUTS

    def may_have(self, key: str) -> bool:
        """Return True if one of these columns may have this name."""
        if key in self.without:
            return False
        return not self.possible_names or bool(re.fullmatch(self.possible_names, key, re.IGNORECASE | re.DOTALL))


Item = Column | UnknownColumns


class _Index(NamedTuple):
    """The items of a relation, sorted by what is known of their names."""

    named: dict[str, list[Column]]
    unknown_runs: list[UnknownColumns]
    lower_keys: set[str]
    """It is filled in when it is first needed."""


class _Items(list[Item]):
    """The items of a relation, which never change. All the relations that `*` passes them on to share them."""

    lookup: _Index | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _Items, (list(self),)

    def make_index(self) -> _Index:
        """Return the index of these items, and keep it as `lookup`."""
        named: dict[str, list[Column]] = {}
        unknown_runs = []
        for item in self:
            if isinstance(item, Column):
                named.setdefault(item.key, []).append(item)
            else:
                unknown_runs.append(item)
        self.lookup = index = _Index(named, unknown_runs, set())
        _drop_oldest_indexes(self)
        return index


# An index is fifteen times the size of its items, so only the latest ones are kept.
# Each entry here stands for up to `WIDE` columns.
_indexed: deque[weakref.ref[_Items]] = deque()


def _drop_oldest_indexes(latest: _Items) -> None:
    """Make room for one more index. There is room for all the columns that one query can read."""
    _indexed.extend([weakref.ref(latest)] * (len(latest) // WIDE + 1))
    while len(_indexed) > _MOST_COLUMNS // WIDE:
        oldest = _indexed.popleft()()
        if oldest is not None and oldest is not latest:
            oldest.lookup = None


@dataclass(frozen=True)
class Relation:
    """A table or a query's result, as a digest of its rows and one for each of its columns."""

    rows: int
    items: Sequence[Item]
    """The columns, in order."""
    exact: bool = True
    """False if the table may hold columns that its SQL does not show."""
    origins: frozenset[str] = frozenset()
    """The nodes whose columns come through by `*`."""
    faults: tuple["QueryFault", ...] = ()
    """The faults of a CTE, on a warehouse where they count only once the CTE is read."""
    hides_no_name: bool = False
    """Whether a name that it lacks is certainly missing, although it is not `exact`.

    That holds where only the order or the number of the columns is in doubt, as after a pivot. It is never set
    beside `exact`.
    """
    deciders: tuple[tuple[ParentColumn, str], ...] = ()
    """For a CTE, what it adds to `QueryTrace.deciders` once it is read."""
    _items: _Items = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        items = self.items if isinstance(self.items, _Items) else _Items(self.items)
        vars(self).update(items=items, _items=items)  # The class is frozen.

    @property
    def shows_all_names(self) -> bool:
        """Return True if a query that reads a name which it lacks will certainly fail."""
        return self.exact or self.hides_no_name

    @property
    def named(self) -> dict[str, list[Column]]:
        """Return the known columns by key. A query can give several columns of one name."""
        return (self._items.lookup or self._items.make_index()).named

    @property
    def unknown_runs(self) -> list[UnknownColumns]:
        """Return the runs of columns whose names are not known."""
        return (self._items.lookup or self._items.make_index()).unknown_runs

    @property
    def lower_keys(self) -> set[str]:
        """Return the keys of the known columns, in lower case."""
        index = self._items.lookup or self._items.make_index()
        if not index.lower_keys:
            index.lower_keys.update(map(str.lower, index.named))
        return index.lower_keys

    @cached_property
    def has_known_width(self) -> bool:
        """Return True if each item is exactly one column and there are no others, so that they can be counted."""
        return self.exact and all(unknown.is_one for unknown in self.unknown_runs)

    @cached_property
    def whole(self) -> int:
        """Return a digest of the rows and of every column with its name, for a reader that may read anything."""
        return digest(self.rows, *self.items)

    @cached_property
    def inputs(self) -> Inputs:
        """Return the inputs of a reader that may read any column."""
        return mark_as_used(collect_inputs(self.items))

    def find_inputs(self, key: str) -> Inputs:
        """Return the inputs of the column of this name, which may be one of the unknown ones."""
        if key in self.named:
            return collect_inputs(self.named[key])
        return guess_inputs(self.unknown_runs, key)

    def guess_digests(self, key: str) -> list[int]:
        """Return the digest that a column of this name would have in each run of unknown columns that may hold it."""
        # DuckDB calls a second `id` `id_1`. Which column that is depends on all the others.
        stem, _, number = key.rpartition("_")
        may_be_repeat = number.isdecimal() and (len(self.unknown_runs) > 1 or stem in self.named)
        others = self.whole if may_be_repeat else 0
        return [digest(unknown.digest, key, others) for unknown in self.unknown_runs if unknown.may_have(key)]

    def find_holders(self, key: str) -> frozenset[Holder]:
        """Return the holders of the unknown columns among which this name could be."""
        return frozenset(unknown.holder for unknown in self.unknown_runs if unknown.may_have(key)) - {NO_HOLDER}

    def lacks(self, key: str) -> bool:
        """Return True if no known column has this name, and no unknown one can have it."""
        return key not in self.named and not self.guess_digests(key)

    def with_rows(self, *parts: object) -> "Relation":
        """Return the same columns, with rows that also depend on these parts."""
        return Relation(digest(self.rows, *parts), self.items, self.exact, self.origins, (), self.hides_no_name)

    def with_tag(self, tag: object) -> "Relation":
        """Return the same rows and names in another role, such as the far side of a join. See `tag_items`."""
        return Relation(self.rows, tag_items(self.items, tag), self.exact, self.origins, (), self.hides_no_name)


def guess_inputs(runs: Iterable[UnknownColumns], key: str) -> Inputs:
    """Return the inputs that a column of this name has, if it is in one of these runs of unknown columns."""
    holding = [unknown for unknown in runs if unknown.may_have(key)]
    inputs = frozenset(
        column._replace(key=key) if column.is_starred else column for unknown in holding for column in unknown.inputs
    )
    return mark_as_guessed(inputs) if len(holding) > 1 else inputs


def share_items(items: list[Item], *others: Relation) -> Sequence[Item]:
    """Return the very items of one of these relations if they equal `items`, so that a chain of `*` holds them once."""
    return next((other.items for other in others if other.items == items), items)


def drop_columns(items: Iterable[Item], keys: frozenset[str]) -> list[Item]:
    """Return the items without the columns of these names, whether those are known or not."""
    kept: list[Item] = []
    for item in items:
        if isinstance(item, UnknownColumns):
            kept.append(item._replace(without=item.without | keys))
        elif item.key not in keys:
            kept.append(item)
    return kept


def remove_columns(relation: Relation, keys: frozenset[str]) -> Relation:
    """Return the same rows without the columns of these names."""
    return replace(relation, items=drop_columns(relation.items, keys)) if keys else relation


def tag_items(items: Iterable[Item], tag: object) -> list[Item]:
    """Return the items with a tag mixed into each digest.

    This tells apart two uses of one column. In `orders a join orders b`, `a.id` and `b.id` must not be equal.
    """
    tagged: list[Item] = []
    for item in items:
        # This runs for every column of every join, so it spares the calls to `digest` and, mostly, `_replace`.
        if isinstance(item, Column):
            tagged.append(Column(item.key, item.name, hash((tag, item.digest)), item.type, item.inputs))
        else:
            tagged.append(item._replace(digest=hash((tag, item.digest))))
    return tagged


def digest_item(item: Item) -> int:
    """Return a digest of what an item holds. For unknown columns, it also says which names they lack."""
    return item.digest if isinstance(item, Column) else hash(item)


def make_unknown_relation(*identity: object, origin: str = "") -> Relation:
    """Return a relation of which nothing is known but its identity. `origin` is the node whose table it is, if any."""
    columns = UnknownColumns(digest("columns", *identity), holder=Holder(origin))
    origins = frozenset([origin]) if origin else frozenset()
    return Relation(digest("rows", *identity), [columns], origins=origins)


def make_untraced_relation(holder: Holder, *identity: object, inputs: Inputs = NO_INPUTS) -> Relation:
    """Return a relation whose rows and unknown columns all depend on the whole identity, as a pivot's do."""
    columns = UnknownColumns(digest("columns", *identity), holder=holder, inputs=inputs)
    return Relation(digest("rows", *identity), [columns])


def derive_holder(relations: Sequence[Relation], *how: object) -> Holder:
    """Return the holder of columns that are made from those of these relations, in a way that is not traced."""
    names = [key for relation in relations for key in relation.named]
    holders = []
    for relation in relations:
        holders += [unknown.holder for unknown in relation.unknown_runs if unknown.holder != NO_HOLDER]
    if not (names or holders or how):
        return NO_HOLDER
    return Holder(layout=digest(*names, *holders, *how))


def join_relations(rows: int, items: list[Item], parts: Sequence[Relation]) -> Relation:
    """Return a relation whose columns come from all these parts, and are known as well as those of the worst."""
    exact = all(part.exact for part in parts)
    hides_no_name = not exact and all(part.shows_all_names for part in parts)
    return Relation(rows, share_items(items, *parts), exact, collect_origins(parts), hides_no_name=hides_no_name)


def collect_origins(relations: Iterable[Relation]) -> frozenset[str]:
    """Return the origins of all these relations."""
    return frozenset().union(*(relation.origins for relation in relations))


FaultKind = Literal[
    "column", "guess", "ambiguous", "qualifier", "table", "union", "grouping", "position", "syntax", "type"
]  # fmt: skip


class QueryFault(NamedTuple):
    """A reason for which a query seems unable to run, or may be if the old query confirms it.

    column      No table has a column.
    guess       Only unknown columns can have it. That is no sign of failure, unless the old query rules them out.
    ambiguous   Several tables have it.
    qualifier   No table answers to the name before a dot.
    table       A bare name in `from` is no CTE. That is no sign of failure either, since it may be a table's.
    union       The sides of a union differ in width.
    grouping    A column is neither grouped nor aggregated, or an aggregate stands where none can.
    position    `group by` or `order by` counts past the select list.
    syntax      The text is malformed in a way that sqlglot forgives.
    type        Text stands where the warehouse takes only a number.
    """

    kind: FaultKind
    key: str = ""
    """The name at fault as the dialect compares it."""
    name: str = ""
    """That name as it is written."""
    origins: frozenset[str] = frozenset()
    """The nodes in which the name was looked for. For `grouping`, those whose primary key could excuse the fault."""
    is_plain: bool = False
    """Whether the query alone proves it: the name can only be a column, and every column in reach is known."""
    line: str = ""
    """The line of SQL that holds it."""
    earlier_lines: int = 0
    """How many lines before that one have the same text."""
    qualifier: str = ""
    """The table's name or alias that is written before it."""
    problem: str = ""
    """What the query does wrong, as a phrase that follows "it", such as "groups by an aggregate"."""
    slot: str = ""
    """The place of a fault that is not plain only because that place may hold something other than a table's column.

    `mine/0` is an unknown function's first argument, which may be a keyword. `a.b` may be the field of a struct.
    """
    guesses: tuple[int, ...] = ()
    """For `guess`: the digest that the column would have in each run of unknown columns."""


class Clause(NamedTuple):
    """A step that decides rows, such as a join or a filter. It serves only to say why the rows differ."""

    kind: str
    """Such as "join" or "filter". It is "opaque" for a step that holds Jinja that was not understood."""
    digest: int
    written: Hashable = None
    """Its syntax tree, or whatever else tells an edit of the step from a change in what the step reads."""


class Assumption(NamedTuple):
    """A name that some unknown columns must have, or must lack, for the query to run."""

    key: str
    holders: frozenset[Holder]
    is_absent: bool = False
    """True if they must lack the name, since a joined table has it. Otherwise they must have it."""


class Mention(NamedTuple):
    """The place at which a query first names a parent's column."""

    qualifier: str
    line: str
    earlier_lines: int
    """How many lines before it have the same text."""
    is_guess: bool


@dataclass
class QueryTrace:
    """The notes that are taken while a query is read.

    Digests say whether the result differs. By comparing two traces, `impact/` says why, and whether the query may fail.
    """

    faults: list[QueryFault] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    """The steps that decide the rows, in the order of evaluation."""
    computed: set[int] = field(default_factory=set)
    """The digest of every expression, also of those that reach no output: any of them can fail."""
    operands: set[tuple[str, str]] = field(default_factory=set)
    """The name and type of each column that something is computed from."""
    guessed: set[str] = field(default_factory=set)
    """Names taken to be among a table's unknown columns."""
    contested: set[str] = field(default_factory=set)
    """Bare names found in one table while another's columns are unknown."""
    assumptions: set[Assumption] = field(default_factory=set)
    required: set[tuple[str, Holder]] = field(default_factory=set)
    """Those assumed names that can come from one holder only, so that a query which runs proves them."""
    misfits: set[tuple[str, str]] = field(default_factory=set)
    """The name of each column whose type does not suit its use, such as text that is summed, with both types."""
    ruled_out: set[int] = field(default_factory=set)
    """Guesses among unknown columns that are wrong if the query runs, since a name would then be ambiguous."""
    column_slots: set[str] = field(default_factory=set)
    """The places that are found to hold a table's column, though they could hold more. See `QueryFault.slot`."""
    using_keys: set[str] = field(default_factory=set)
    """The names that a `using` or a natural join merges."""
    cte_reads: Counter[str] = field(default_factory=Counter)
    """How often each CTE is read. One that is never read has a count of 0."""
    table_names: Counter[str] = field(default_factory=Counter)
    """How many items of its `from` clauses answer to each name."""
    slips: set[str] = field(default_factory=set)
    """Each way in which the query seems malformed, as a phrase."""
    written_tables: set[str] = field(default_factory=set)
    """The tables that it reads by name, which are neither its parents nor its CTEs."""
    unmeasured_unions: set[tuple[object, object]] = field(default_factory=set)
    """What is known of the two widths, for each union whose sides could not be counted."""
    unknown_functions: set[str] = field(default_factory=set)
    """The names of the functions that it calls, which neither sqlglot nor `lineage/modelled.py` knows."""
    offered: Counter[str] = field(default_factory=Counter)
    """How many tables and aliases give each name. It is kept only where Jinja may read any of them."""
    tables: set[str] = field(default_factory=set)
    """The placeholders that were read as tables."""
    taken_for_keywords: set[str] = field(default_factory=set)
    """Names that no table has, and that are no fault since the warehouse may know them, such as `user` or `a$b`."""
    from_outer: set[str] = field(default_factory=set)
    """Bare names in a subquery that none of its own tables has."""
    mentions: dict[tuple[str, str], Mention] = field(default_factory=dict)
    """The parents' columns that it names, each as a unique id and a key. This and `deciders` need `Column.inputs`."""
    deciders: list[tuple[ParentColumn, str]] = field(default_factory=list)
    """The parents' columns that decide its rows, each with the kind of clause."""
    own_uses: dict[str, str] = field(default_factory=dict)
    """The marks of the items that it reads itself, each with the kind of clause, or with "" for a name."""
    is_coarse: bool = False
    """Whether unknown columns had to be matched by position or by name."""
    has_opaque: bool = False
    """Whether Jinja that was not understood may read columns."""
    columns_made: int = 0

    def count_columns(self, count: int) -> None:
        """Add to the number of columns made so far, and raise UnreadableError once they are too many."""
        self.columns_made += count
        if self.columns_made > _MOST_COLUMNS:
            raise UnreadableError("it has too many columns")
