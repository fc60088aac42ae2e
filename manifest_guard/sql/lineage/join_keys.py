"""Lists the joins of a query, each with the columns of a parent by which it matches that parent's rows.

A parent is followed through CTEs and subqueries that only filter its rows and choose or rename its columns, as in
`with c as (select * from parent)`. A join to anything else is left out, since its keys say nothing of the parent's.
Names are in lower case. This serves a warning and proves nothing, so it reads the tree alone.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import SqlNode, parse
from manifest_guard.sql.text import line_at

# A select with only these arguments gives each row of its table at most once, and drops none for being a repeat.
_PASSES_ROWS_ON = ("with_", "expressions", "from_", "where", "order")
# A longer chain of CTEs is not followed.
_MOST_STEPS = 50


class JoinSide(NamedTuple):
    """A parent on one side of a join."""

    placeholder: str
    keys: frozenset[str]
    """The parent's columns that the join compares with the other side's."""
    fixed: frozenset[str]
    """Its columns that a filter compares with a constant, which may complete a key."""


class JoinKeys(NamedTuple):
    """One join, with the parents that it matches."""

    cte: str
    """The name of the CTE that holds it, if one does."""
    alias: str
    """The name by which the joined table is read."""
    joined: JoinSide
    other: JoinSide | None
    """The one earlier table that the join reads, if that is a parent too."""
    word: str
    """A word of its condition, by which to find it in the file."""
    qualifier: str
    line: str


class _ParentView(NamedTuple):
    """A table that has some of a parent's rows, each at most once."""

    placeholder: str
    renamed: Mapping[str, str]
    """The parent's column behind each name that the table spells out. It is "" for a column that is computed."""
    has_star: bool
    fixed: frozenset[str]

    def find_column(self, name: str) -> str:
        """Return the parent's column that a name means, or "" if it means none."""
        return self.renamed.get(name, name if self.has_star else "")


def list_join_keys(sql: str, dialect: SqlDialect) -> list[JoinKeys]:
    """Return each join to a parent that can repeat rows, or raise UnreadableError."""
    tree = parse(sql, dialect).tree
    nodes = list(tree.find_all(exp.CTE, exp.Join, bfs=False))
    ctes = {cte.alias.lower(): cte for cte in sorted(nodes, key=lambda node: node.depth) if isinstance(cte, exp.CTE)}
    has_jinja = placeholders.UNKNOWN_TEXT.search(sql)
    found = []
    for join in (node for node in nodes if isinstance(node, exp.Join)):
        select = join.parent
        if not isinstance(select, exp.Select) or not select.args.get("from_"):
            continue
        if (
            join.kind in ("SEMI", "ANTI", "ARRAY")
            or join.method
            or (has_jinja and placeholders.UNKNOWN_TEXT.search(join.sql()))
        ):
            continue
        if keys := _read_join(join, ctes, sql):
            found.append(keys)
    return found


def _read_join(join: SqlNode, ctes: Mapping[str, SqlNode], sql: str) -> JoinKeys | None:
    """Return the keys of one join, or None if the joined table is no parent."""
    select = join.parent
    joined = _read_side(join, join.this, ctes)
    if joined is None:
        return None
    condition = join.args.get("on")
    columns = list(condition.find_all(exp.Column, bfs=False)) if condition else []
    qualifiers = {column.table.lower() for column in columns}

    earlier = [select.args["from_"].this, *(other.this for other in select.args["joins"][: join.index])]
    if len(earlier) > 1:
        earlier = [table for table in earlier if _name_table(table) in qualifiers]
    other = _read_side(join, earlier[0], ctes) if len(earlier) == 1 else None

    alias = _name_table(join.this)
    own = [column.this for column in columns if column.table.lower() == alias]
    words = [*own, *(column.this for column in columns), *(join.args.get("using") or ())]
    word, qualifier, line = "join", "", ""
    if words and (name := words[0].find(exp.Identifier)) and "start" in name.meta:
        word = name.name
        qualifier = alias if own else ""
        line = line_at(sql, name.meta["start"])
    cte = join.find_ancestor(exp.CTE)
    return JoinKeys(cte.alias.lower() if cte else "", alias, joined, other, word, qualifier, line)


def _read_side(join: SqlNode, table: SqlNode, ctes: Mapping[str, SqlNode]) -> JoinSide | None:
    """Return the columns by which a join matches one of its tables, or None if that table is no parent."""
    view = _follow_table(table, ctes, _MOST_STEPS)
    if view is None:
        return None
    alias = _name_table(table)
    keys = {view.find_column(name.name.lower()) for name in join.args.get("using") or ()}
    fixed = set(view.fixed)
    where = join.parent.args.get("where")
    for condition in filter(None, (join.args.get("on"), where and where.this)):
        for column, value in _list_equalities(condition):
            read = [other.table.lower() for other in value.find_all(exp.Column)]
            if column.table.lower() not in (alias, "") or alias in read:
                continue
            name = view.find_column(column.name.lower())
            if read:
                keys.add(name)
            else:
                fixed.add(name)
    return JoinSide(view.placeholder, frozenset(keys - {""}), frozenset(fixed - {""}))


def _follow_table(table: SqlNode, ctes: Mapping[str, SqlNode], steps_left: int) -> _ParentView | None:
    """Return the parent whose rows an item of `from` gives, or None if it does more than pass some on."""
    if not steps_left or table.args.get("pivots") or table.alias_column_names:
        return None
    if isinstance(table, exp.Subquery):
        return _follow_select(table.this, ctes, steps_left - 1)
    if not isinstance(table, exp.Table) or table.db:
        return None
    name = table.name.lower()
    if placeholders.PARENT.fullmatch(name):
        return _ParentView(name, {}, has_star=True, fixed=frozenset())
    if name in ctes and not ctes[name].alias_column_names:
        return _follow_select(ctes[name].this, ctes, steps_left - 1)
    return None


def _follow_select(select: SqlNode, ctes: Mapping[str, SqlNode], steps_left: int) -> _ParentView | None:
    """Return the parent whose rows a select passes on, or None. A window function may serve to drop repeats."""
    if not isinstance(select, exp.Select) or not select.args.get("from_") or select.find(exp.AggFunc, exp.Window):
        return None
    if any(argument and name not in _PASSES_ROWS_ON for name, argument in select.args.items()):
        return None
    inner = _follow_table(select.args["from_"].this, ctes, steps_left)
    if inner is None:
        return None

    renamed: dict[str, str] = {}
    has_star = False
    for item in select.expressions:
        if item.is_star or item.name == placeholders.LISTING:
            renamed = {**inner.renamed, **renamed}
            has_star = inner.has_star
        else:
            column = _strip_casts(item.unalias())
            source = inner.find_column(column.name.lower()) if isinstance(column, exp.Column) else ""
            renamed[item.output_name.lower()] = source
    fixed = set(inner.fixed)
    if where := select.args.get("where"):
        fixed.update(inner.find_column(column.name.lower()) for column, _ in _list_equalities(where.this))
    return _ParentView(inner.placeholder, renamed, has_star, frozenset(fixed))


def _list_equalities(condition: SqlNode) -> Iterator[tuple[SqlNode, SqlNode]]:
    """Yield each column that a condition requires to equal something, with that value. A bare column must be true."""
    pending = [condition]
    while pending:
        node = pending.pop().unnest()
        if isinstance(node, exp.And):
            pending += [node.this, node.expression]
        elif isinstance(node, exp.Column):
            yield node, exp.true()
        elif isinstance(node, exp.EQ | exp.NullSafeEQ | exp.Is):
            for side, value in ((node.this, node.expression), (node.expression, node.this)):
                if isinstance(column := _strip_casts(side), exp.Column):
                    yield column, value


def _strip_casts(node: SqlNode) -> SqlNode:
    while isinstance(node, exp.Cast | exp.Paren):
        node = node.this
    return node


def _name_table(table: SqlNode) -> str:
    return str(table.alias_or_name).lower()
