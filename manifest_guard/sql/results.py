"""The result of a template: that of each SQL text that it can give, merged into one."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Item,
    QueryFault,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    made_from,
    unknown_relation,
)
from manifest_guard.sql.templates.context import IS_INCREMENTAL
from manifest_guard.sql.templates.rendering import Rendering, Variant

Tables = Mapping[str, tuple[str, Relation]]
"""The table name and the relation behind each placeholder."""
_LONGEST_IN_ALL = 600_000
_QUERY_WORD = re.compile(r"\b(select|from|values|pivot|unpivot)\b|mg__code", re.IGNORECASE)


class Result(NamedTuple):
    relation: Relation
    first_build: Relation
    """With `is_incremental()` false."""
    later_builds: Relation | None
    """With `is_incremental()` true, if that is another query."""
    trace: QueryTrace
    certain_faults: list[QueryFault]
    """Those that no choice of conditions avoids, in a first build or in a later one."""


def result_of(
    rendering: Rendering, dialect: SqlDialect, parents: Tables, own: tuple[str, str], table: Relation | None = None
) -> Result:
    """`own` is the node's id and table name. `table` is what `this` holds later, if not the first result."""
    if sum(map(len, {variant.marked for variant in rendering.variants})) > _LONGEST_IN_ALL:
        raise UnreadableError("its SQL is too long")
    trace = QueryTrace()
    firsts = [variant for variant in rendering.variants if not variant.is_incremental]
    laters = [variant for variant in rendering.variants if variant.is_incremental]
    this = {placeholders.THIS: (own[1], unknown_relation("this"))}
    first, faults = _build(firsts or laters, rendering, dialect, {**parents, **this}, trace)
    if placeholders.THIS in trace.tables:
        first = first.with_rows(first.whole)
    if not laters or not firsts:
        return Result(first, first, None, trace, faults)
    held = (table or first).tagged("this")
    this = {placeholders.THIS: (own[1], Relation(digest("this"), held.items, False, frozenset(own[:1])))}
    later, later_faults = _build(laters, rendering, dialect, {**parents, **this}, trace)
    relation = _merged([("first", first), ("later", later)])
    return Result(relation, first, None if later == first else later, trace, faults + later_faults)


def is_reworded(old: Rendering, new: Rendering, dialect: SqlDialect) -> bool:
    """Whether more than comments, layout and names differ, or a condition does."""
    if old.variants == new.variants:
        return False
    from manifest_guard.sql.lineage.wording import wording_of

    before, after = (
        [(each.decisions, wording_of(each.sql, dialect.name)) for each in side.variants] for side in (old, new)
    )
    return before != after


def is_only_laid_out(old: Rendering, new: Rendering, dialect: SqlDialect) -> bool:
    """Return True if the SQL differs in nothing but comments, layout and the case of bare words."""
    if old.variants == new.variants:
        return True
    from manifest_guard.sql.lineage.wording import text_of

    before, after = ([text_of(each.sql, dialect.name) for each in side.variants] for side in (old, new))
    return before == after


def _build(
    variants: Sequence[Variant], rendering: Rendering, dialect: SqlDialect, tables: Tables, trace: QueryTrace
) -> tuple[Relation, list[QueryFault]]:
    results: list[tuple[object, Relation]] = []
    certain: list[QueryFault] | None = None
    by_text: dict[str, tuple[Relation, list[QueryFault]]] = {}
    for variant in variants:
        if variant.sql not in by_text:
            by_text[variant.sql] = _one(variant.sql, rendering, dialect, tables, trace)
        relation, faults = by_text[variant.sql]
        conditions = frozenset(each for each in variant.decisions if each[0] != IS_INCREMENTAL)
        trace.computed.update(map(hash, conditions))
        results.append((conditions, relation))
        found = {fault[:2] for fault in faults}
        certain = faults if certain is None else [fault for fault in certain if fault[:2] in found]
    return _merged(results), [] if rendering.guessed_loops else certain or []


def _one(
    sql: str, rendering: Rendering, dialect: SqlDialect, tables: Tables, trace: QueryTrace
) -> tuple[Relation, list[QueryFault]]:
    if not _QUERY_WORD.search(sql):
        raise UnreadableError("the manifest holds no query for it")
    from manifest_guard.sql.lineage.queries import evaluate_around_gaps

    known_faults, read_before = len(trace.faults), trace.tables
    trace.tables = set()
    relation, has_gaps = evaluate_around_gaps(sql, dialect, tables, trace)
    # A parent that is no table of the query is read in some other way, as is any parent by code that is not understood.
    code = rendering.unknowns | {word for word in placeholders.UNKNOWN_TEXT.findall(sql) if "code" in word}
    unread = [word for word in tables if word not in trace.tables]
    unread = [word for word in unread if word in sql or not any(word in each.marked for each in rendering.variants)]
    others = [tables[word][1].whole for word in (tables if code else unread) if word != placeholders.THIS]
    if code or others:
        trace.has_opaque = True
        trace.clauses.append(Clause("opaque", digest(code, *others)))
        relation = relation.with_rows(code, *others)
    if rendering.guessed_loops:
        relation = Relation(relation.rows, [*relation.items, UnknownColumns(digest(code))], False, relation.origins)
    trace.tables |= read_before
    return relation, [] if has_gaps else trace.faults[known_faults:]


def _merged(results: Sequence[tuple[object, Relation]]) -> Relation:
    """A digest that is the same in every result stays as it is."""
    conditions, relations = [each for each, _ in results], [each for _, each in results]
    if all(relation == relations[0] for relation in relations[1:]):
        return relations[0]

    def either(values: Sequence[object]) -> int:
        if isinstance(values[0], int) and len(set(values)) == 1:
            return values[0]
        return hash(frozenset(zip(conditions, values, strict=True)))

    items: list[Item] = []
    layouts = {tuple(item.name if isinstance(item, Column) else item[1:] for item in each.items) for each in relations}
    if len(layouts) == 1:
        for alike in zip(*(relation.items for relation in relations), strict=True):
            item = alike[0]._replace(digest=either([each.digest for each in alike]))
            is_one_type = len({each.type for each in alike if isinstance(each, Column)}) == 1
            items.append(item._replace(type="") if isinstance(item, Column) and not is_one_type else item)
    else:
        named = {key: found[0] for relation in relations for key, found in relation.named.items()}
        for key, column in named.items():
            held = [tuple(each.named.get(key) or each.guesses(key)) for each in relations]
            items.append(Column(key, column.name, either(held)))
        holder = made_from([Relation(0, relation.rests) for relation in relations])
        items.append(UnknownColumns(either(_differing_places(relations)), holder=holder))
    exact = all(relation.exact for relation in relations)
    origins = frozenset().union(*(relation.origins for relation in relations))
    return Relation(either([relation.rows for relation in relations]), items, exact, origins)


def _differing_places(relations: Sequence[Relation]) -> Sequence[object]:
    """For each relation: where its columns stand, as far as the others' do not stand there too."""
    common = set(relations[0].named).intersection(*(relation.named for relation in relations))
    orders = [tuple(item.key if isinstance(item, Column) else item for item in each.items) for each in relations]
    if len({tuple(key for key in order if key in common) for order in orders}) > 1:
        return orders
    return [
        tuple(pair for pair in zip((None, *order), order, strict=False) if pair[1] not in common) for order in orders
    ]
