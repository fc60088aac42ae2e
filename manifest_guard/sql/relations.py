"""A query's result, as digests of how it is made.

`Relation.rows` says which rows there are, and a column's digest says what it holds in each of them. Both are made only
from the digests of what they read, never from an alias or the layout, so equal digests prove equal results.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple


class UnreadableError(Exception):
    """Code that cannot be understood. The message says why, and quotes none of it."""


_MOST_COLUMNS = 500_000


def digest(*parts: object) -> int:
    return hash(parts)


class Column(NamedTuple):
    key: str
    """The name, folded as the dialect compares it."""
    name: str
    digest: int
    type: str = ""
    """Such as "number" or "number:DECIMAL(12,2)"; empty if the SQL does not say."""

    @property
    def family(self) -> str:
        return self.type.partition(":")[0]


class Holder(NamedTuple):
    """What decides the names of columns that are not known. While it stays the same, so do they."""

    table: str = ""
    """A node's id, or a table's written name. Empty for columns that the query itself makes."""
    layout: int = 0
    """For columns made from others, as by a pivot: a digest of the names that went in, and of how."""


NO_HOLDER = Holder()


class UnknownColumns(NamedTuple):
    """Columns whose names are not known, such as a source's under `*`."""

    digest: int
    without: frozenset[str] = frozenset()
    """Names that are certainly not among them."""
    replaced: frozenset[str] = frozenset()
    """Those of `without` whose place a named column has taken."""
    is_one: bool = False
    """True for one expression with no alias."""
    holder: Holder = NO_HOLDER


Item = Column | UnknownColumns


@dataclass(frozen=True)
class Relation:
    rows: int
    items: Sequence[Item]
    exact: bool = True
    """False if the table may hold columns that its SQL does not show."""
    origins: frozenset[str] = frozenset()
    """The nodes whose columns come through by `*`."""
    faults: tuple["QueryFault", ...] = ()
    """Of a CTE, where they count only once it is read."""

    @cached_property
    def named(self) -> dict[str, list[Column]]:
        named: dict[str, list[Column]] = {}
        for item in self.items:
            if isinstance(item, Column):
                named.setdefault(item.key, []).append(item)
        return named

    @cached_property
    def rests(self) -> list[UnknownColumns]:
        return [item for item in self.items if isinstance(item, UnknownColumns)]

    @cached_property
    def has_known_width(self) -> bool:
        return self.exact and all(rest.is_one for rest in self.rests)

    @cached_property
    def whole(self) -> int:
        return digest(self.rows, *self.items)

    def guesses(self, key: str) -> list[int]:
        """The digests that a column of this name would have among the unnamed ones."""
        stem, _, number = key.rpartition("_")
        is_second = number.isdecimal() and (len(self.rests) > 1 or stem in self.named)  # DuckDB's name for a repeat
        return [digest(rest.digest, key, is_second and self.whole) for rest in self.rests if key not in rest.without]

    def holders(self, key: str) -> frozenset[Holder]:
        """Return the holders of the unnamed columns among which this name could be."""
        return frozenset(rest.holder for rest in self.rests if key not in rest.without) - {NO_HOLDER}

    def lacks(self, key: str) -> bool:
        return key not in self.named and not self.guesses(key)

    def with_rows(self, *parts: object) -> "Relation":
        return Relation(digest(self.rows, *parts), self.items, self.exact, self.origins)

    def tagged(self, tag: object) -> "Relation":
        """The same columns in another role, such as the far side of a join."""
        return Relation(self.rows, tagged(self.items, tag), self.exact, self.origins)


def tagged(items: Iterable[Item], tag: object) -> list[Item]:
    return [
        Column(item.key, item.name, hash((tag, item.digest)), item.type)
        if isinstance(item, Column)
        else item._replace(digest=hash((tag, item.digest)))
        for item in items
    ]


def unknown_relation(*identity: object, origin: str = "") -> Relation:
    origins = frozenset([origin] if origin else [])
    return Relation(
        digest("rows", *identity),
        [UnknownColumns(digest("columns", *identity), holder=Holder(origin))],
        origins=origins,
    )


def made_from(relations: Sequence[Relation], *how: object) -> Holder:
    """Return the holder of columns that are made from those of these relations, in a way that is not traced."""
    names = [key for relation in relations for key in relation.named]
    holders = [rest.holder for relation in relations for rest in relation.rests if rest.holder != NO_HOLDER]
    return Holder(layout=digest(*names, *holders, *how)) if names or holders or how else NO_HOLDER


def untraced_relation(holder: Holder, *identity: object) -> Relation:
    return Relation(digest("rows", *identity), [UnknownColumns(digest("columns", *identity), holder=holder)])


class QueryFault(NamedTuple):
    """A reason for which a query seems unable to run."""

    kind: Literal["column", "ambiguous", "union"]
    key: str = ""
    name: str = ""
    origins: frozenset[str] = frozenset()
    """The nodes in which the name was looked for."""
    is_plain: bool = False
    """Whether the name can only be a column, and every column in reach is known."""
    line: str = ""
    """The line of SQL that holds it."""
    qualifier: str = ""


class Clause(NamedTuple):
    """Something that decides rows. It serves only to say why they differ."""

    kind: str
    digest: int
    written: Hashable = None
    """Its syntax tree."""


class Assumption(NamedTuple):
    """What a query needs of columns that are not known, in order to run."""

    key: str
    holders: frozenset[Holder]
    is_absent: bool = False
    """True if they must lack the name, since a joined table has it. Otherwise they must have it."""


@dataclass
class QueryTrace:
    """What was met on the way through a query, beside its result."""

    faults: list[QueryFault] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    """In the order of evaluation."""
    computed: set[int] = field(default_factory=set)
    """Every expression, also those that reach no output: any of them can fail."""
    operands: set[tuple[str, str]] = field(default_factory=set)
    """The name and type of each column that something is computed from."""
    guessed: set[str] = field(default_factory=set)
    """Names taken to be among a table's unknown columns."""
    contested: set[str] = field(default_factory=set)
    """Bare names found in one table while another's columns are unknown."""
    assumptions: set[Assumption] = field(default_factory=set)
    required: set[tuple[str, Holder]] = field(default_factory=set)
    """Those assumed names that can come from one holder only, so that a query which runs proves them."""
    misfits: set[str] = field(default_factory=set)
    """Columns of a type that does not suit their use, such as text that is summed."""
    slips: set[str] = field(default_factory=set)
    """Each way in which the query seems malformed, as a phrase."""
    written_tables: set[str] = field(default_factory=set)
    """The tables that it reads by name, which are neither its parents nor its CTEs."""
    unmeasured_unions: set[tuple[object, object]] = field(default_factory=set)
    """What is known of the two widths, for each union whose sides could not be counted."""
    unknown_functions: set[str] = field(default_factory=set)
    offered: Counter[str] = field(default_factory=Counter)
    """How many tables and aliases give each name. It is kept only where Jinja may read any of them."""
    tables: set[str] = field(default_factory=set)
    """The placeholders that were read as tables."""
    from_outer: set[str] = field(default_factory=set)
    """Bare names in a subquery that none of its own tables has."""
    is_coarse: bool = False
    """Whether unknown columns had to be matched by position or by name."""
    has_opaque: bool = False
    """Whether Jinja that was not understood may read columns."""
    columns_made: int = 0

    def count_columns(self, count: int) -> None:
        """Each `select *, *` doubles them."""
        self.columns_made += count
        if self.columns_made > _MOST_COLUMNS:
            raise UnreadableError("it has too many columns")
