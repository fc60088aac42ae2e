"""Evaluates each SQL text that a template can give, and merges the results into one.

A template with `if` gives several texts, called variants. Those for a first build and those for later, incremental
builds are evaluated apart, because `this` means something else in each.

`lineage/` is imported inside functions, so that sqlglot is loaded only when some SQL must be parsed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Clause,
    Column,
    Item,
    QueryFault,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    collect_inputs,
    derive_holder,
    digest,
    join_relations,
    make_unknown_relation,
    remove_columns,
)
from manifest_guard.sql.templates.process import while_child_starts
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering, Variant
from manifest_guard.sql.text import remove_comments_and_strings

Tables = Mapping[str, tuple[str, Relation]]
"""The table name and the relation behind each placeholder."""

# The most characters that the variants of one template may have between them.
_LONGEST_IN_ALL = 600_000
NO_NAME = "(?!)"
"""The `possible_names` of unknown columns that only stand for how variants differ. It matches nothing."""
# A text with none of these words holds no query. Unknown code may write one.
_QUERY_WORD = re.compile(r"\b(select|from|values|pivot|unpivot)\b|mg__code", re.IGNORECASE)


class QueryResult(NamedTuple):
    """What a template's query gives, over all of its variants."""

    relation: Relation
    """The first build and the later ones, merged."""
    first_build: Relation
    """The result with `is_incremental()` false."""
    later_builds: Relation | None
    """The result with `is_incremental()` true, if that is another one."""
    trace: QueryTrace
    certain_faults: list[QueryFault]
    """The faults that no choice of conditions avoids, in a first build or in a later one."""


def evaluate_rendering(
    rendering: Rendering,
    dialect: SqlDialect,
    parents: Tables,
    *,
    unique_id: str,
    table_name: str,
    existing_table: Relation | None = None,
    dropped: frozenset[str] = frozenset(),
) -> QueryResult:
    """Return the result of a node's query. Raise UnreadableError if any of its variants cannot be read.

    `existing_table` is what `this` holds in later builds. By default that is the result of the first build.
    `dropped` has the keys of the columns that the query is supposed not to give.
    """
    texts = {variant.marked for variant in rendering.variants}
    if sum(map(len, texts)) > _LONGEST_IN_ALL:
        raise UnreadableError("its SQL is too long")
    trace = QueryTrace()
    first_variants = [variant for variant in rendering.variants if not variant.is_incremental]
    later_variants = [variant for variant in rendering.variants if variant.is_incremental]

    tables = {**parents, placeholders.THIS: (table_name, make_unknown_relation("this"))}
    first, first_faults = _evaluate_variants(first_variants or later_variants, rendering, dialect, tables, trace)
    if placeholders.THIS in trace.tables:  # It reads its own last result, so any column may decide the rows.
        first = first.with_rows(first.whole)
    first = remove_columns(first, dropped)
    if not later_variants or not first_variants:
        return QueryResult(first, first, None, trace, first_faults)

    own_columns = (existing_table or first).with_tag("this").items
    this = Relation(digest("this"), own_columns, exact=False, origins=frozenset([unique_id]))
    tables = {**parents, placeholders.THIS: (table_name, this)}
    later, later_faults = _evaluate_variants(later_variants, rendering, dialect, tables, trace)
    later = remove_columns(later, dropped)
    relation = _merge_relations(["first", "later"], [first, later])
    later_builds = None if later == first else later
    return QueryResult(relation, first, later_builds, trace, first_faults + later_faults)


@contextmanager
def expect_parsing() -> Iterator[None]:
    """Inside the block, load sqlglot while the process that renders Jinja starts. The two take about as long."""
    earlier = while_child_starts.set(partial(import_module, "manifest_guard.sql.lineage.gaps"))
    try:
        yield
    finally:
        while_child_starts.reset(earlier)


def find_syntax_faults(rendering: Rendering, dialect: SqlDialect) -> list[QueryFault]:
    """Return a slip that the warehouse certainly refuses, of each variant that has one.

    Return none unless some build must meet one: all the variants of a first build, or all those of a later one.
    """
    from manifest_guard.sql.lineage.malformed import find_malformed_places, list_kinds
    from manifest_guard.sql.lineage.parsing import LONGEST_SQL, tokenize

    def find_fault(sql: str) -> QueryFault | None:
        # Unknown text may hold what is missing, unless it stands in a string.
        if len(sql) > LONGEST_SQL or placeholders.kinds_in(remove_comments_and_strings(sql)) & {"value", "code"}:
            return None
        with suppress(UnreadableError):
            tokens = tokenize(sql, dialect)
            return next(find_malformed_places(sql, tokens, list_kinds(tokens), dialect), None)
        return None

    for is_incremental in (False, True):
        faults = [find_fault(variant.sql) for variant in rendering.variants if variant.is_incremental == is_incremental]
        if faults and all(faults):
            return list(filter(None, faults))
    return []


def is_reworded(old: Rendering, new: Rendering, dialect: SqlDialect) -> bool:
    """Return True if the SQL differs in more than comments, layout and names, or if a Jinja condition differs."""
    if old.variants == new.variants:
        return False
    from manifest_guard.sql.lineage.wording import normalize_wording

    before = [(variant.decisions, normalize_wording(variant.sql, dialect)) for variant in old.variants]
    after = [(variant.decisions, normalize_wording(variant.sql, dialect)) for variant in new.variants]
    return before != after


def differs_only_in_layout(old: Rendering, new: Rendering, dialect: SqlDialect) -> bool:
    """Return True if the SQL differs in nothing but comments, layout and the case of bare words."""
    if old.variants == new.variants:
        return True
    from manifest_guard.sql.lineage.wording import normalize_layout

    before = [normalize_layout(variant.sql, dialect) for variant in old.variants]
    after = [normalize_layout(variant.sql, dialect) for variant in new.variants]
    return before == after


def _evaluate_variants(
    variants: Sequence[Variant], rendering: Rendering, dialect: SqlDialect, tables: Tables, trace: QueryTrace
) -> tuple[Relation, list[QueryFault]]:
    """Return the merged result of some variants, and the faults that all of them have."""
    all_conditions: list[object] = []
    relations: list[Relation] = []
    shared_faults: list[QueryFault] | None = None
    by_text: dict[str, tuple[Relation, list[QueryFault]]] = {}
    for variant in variants:
        if variant.sql not in by_text:
            by_text[variant.sql] = _evaluate_text(variant.sql, rendering, dialect, tables, trace)
        relation, faults = by_text[variant.sql]
        conditions = frozenset((test, answer) for test, answer in variant.decisions if test != IS_INCREMENTAL)
        trace.computed.update(map(hash, conditions))
        all_conditions.append(conditions)
        relations.append(relation)
        if shared_faults is None:
            shared_faults = faults
        else:
            found = {(fault.kind, fault.key) for fault in faults}
            shared_faults = [fault for fault in shared_faults if (fault.kind, fault.key) in found]
    return _merge_relations(all_conditions, relations), shared_faults or []


def _evaluate_text(
    sql: str, rendering: Rendering, dialect: SqlDialect, tables: Tables, trace: QueryTrace
) -> tuple[Relation, list[QueryFault]]:
    """Return the result of one SQL text, and its faults."""
    if not _QUERY_WORD.search(sql):
        raise UnreadableError("the manifest holds no query for it")
    from manifest_guard.sql.lineage.gaps import evaluate_around_gaps

    earlier_tables = trace.tables
    trace.tables = set()
    relation, faults = evaluate_around_gaps(sql, dialect, tables, trace)

    unknown_code = rendering.unknowns | {word for word in placeholders.UNKNOWN_TEXT.findall(sql) if "code" in word}
    if unknown_code:  # It may read any parent.
        untraced = list(tables)
    else:
        untraced = [word for word in tables if word not in trace.tables and _may_be_read(word, sql, rendering)]
    parent_digests = [tables[word][1].whole for word in untraced if word != placeholders.THIS]
    if unknown_code or parent_digests:
        trace.has_opaque = True
        trace.clauses.append(Clause("opaque", digest(unknown_code, *parent_digests)))
        relation = relation.with_rows(unknown_code, *parent_digests)
    if hidden := _digest_hidden_inputs(rendering, tables):
        trace.clauses.append(Clause("hidden", hidden))
        relation = relation.with_rows(hidden)
    trace.tables |= earlier_tables
    if not rendering.has_exact_columns:
        relation = Relation(relation.rows, relation.items, exact=False, origins=relation.origins)
    if rendering.introspected:
        faults = [_trace_to_listed_tables(fault, rendering) for fault in faults]
    return relation, faults


def _trace_to_listed_tables(fault: QueryFault, rendering: Rendering) -> QueryFault:
    """Return a fault of a query whose template has written out the columns of some tables.

    A name that is missing may be one that those tables have lost. If they may have more columns, it may also be there.
    """
    if fault.kind == "column":
        fault = fault._replace(origins=fault.origins | rendering.introspected)
    if fault.kind in ("column", "qualifier", "union", "position") and not rendering.has_exact_columns:
        return fault._replace(is_plain=False, slot="")
    return fault


def _digest_hidden_inputs(rendering: Rendering, tables: Tables) -> int | None:
    """Return a digest of all that the result depends on and the SQL does not show, or None if there is nothing."""
    if rendering.may_hide_reads:
        return digest(
            rendering.assumed, *(table.whole for word, (_, table) in tables.items() if word != placeholders.THIS)
        )
    return digest(rendering.assumed) if rendering.assumed else None


def _may_be_read(placeholder: str, sql: str, rendering: Rendering) -> bool:
    """Return True if a parent that is no table of this query may be read by it in some other way.

    It is taken to be unread only if the template has another use for it: in another variant, or to list its columns.
    """
    if placeholder in sql:
        return True
    is_in_other_variant = any(placeholder in variant.marked for variant in rendering.variants)
    return not is_in_other_variant and placeholder not in rendering.introspected_parents


def _merge_relations(conditions: Sequence[object], relations: Sequence[Relation]) -> Relation:
    """Return one relation that stands for several, each of which is the result under the condition at its position."""
    if all(relation == relations[0] for relation in relations[1:]):
        return relations[0]
    if len({_describe_layout(relation) for relation in relations}) == 1:
        items = _merge_by_position(conditions, relations)
    else:
        items = _merge_by_name(conditions, relations)
    rows = _merge_digests(conditions, [relation.rows for relation in relations])
    return join_relations(rows, items, relations)


def _merge_digests(conditions: Sequence[object], values: Sequence[object]) -> int:
    """Return a digest of which value holds under which condition. One that is the same under all stays as it is."""
    if isinstance(values[0], int) and len(set(values)) == 1:
        return values[0]
    return hash(frozenset(zip(conditions, values, strict=True)))


def _describe_layout(relation: Relation) -> tuple[object, ...]:
    """Return the names of the columns in order. For unknown columns, that is all they have but their digest."""
    layout: list[object] = []
    for item in relation.items:
        if isinstance(item, Column):
            layout.append(item.name)
        else:
            layout.append(item._replace(digest=0, inputs=NO_INPUTS))
    return tuple(layout)


def _merge_by_position(conditions: Sequence[object], relations: Sequence[Relation]) -> list[Item]:
    """Merge the columns of relations that have the same layout. A column keeps its type only if all agree on it."""
    items: list[Item] = []
    for versions in zip(*(relation.items for relation in relations), strict=True):
        merged = _merge_digests(conditions, [version.digest for version in versions])
        item = versions[0]._replace(digest=merged, inputs=collect_inputs(versions))
        types = {version.type for version in versions if isinstance(version, Column)}
        if isinstance(item, Column) and len(types) != 1:
            item = item._replace(type="")
        items.append(item)
    return items


def _merge_by_name(conditions: Sequence[object], relations: Sequence[Relation]) -> list[Item]:
    """Merge the columns of relations whose layouts differ. One last, unknown item stands for how they differ."""
    names = {key: columns[0].name for relation in relations for key, columns in relation.named.items()}
    items: list[Item] = []
    for key, name in names.items():
        versions = [tuple(relation.named.get(key) or relation.guess_digests(key)) for relation in relations]
        inputs = NO_INPUTS.union(*(relation.find_inputs(key) for relation in relations))
        items.append(Column(key, name, _merge_digests(conditions, versions), inputs=inputs))
    holder = derive_holder([Relation(0, relation.unknown_runs) for relation in relations])
    places = UnknownColumns(_merge_digests(conditions, _describe_differing_places(relations)), holder=holder)
    places = places._replace(inputs=collect_inputs(run for relation in relations for run in relation.unknown_runs))
    if not any(relation.unknown_runs for relation in relations):  # Each name that any of them has is listed.
        places = places._replace(possible_names=NO_NAME)
    items.append(places)
    return items


def _describe_differing_places(relations: Sequence[Relation]) -> Sequence[object]:
    """Return, for each relation, where those of its columns stand that the others do not share.

    Each such column is paired with the one before it. If even the shared columns are in different orders, the whole
    order counts.
    """
    shared = set(relations[0].named).intersection(*(relation.named for relation in relations))
    orders = [tuple(map(_key_or_unknown, relation.items)) for relation in relations]
    orders_of_shared = {tuple(key for key in order if key in shared) for order in orders}
    if len(orders_of_shared) > 1:
        return orders
    places = []
    for order in orders:
        neighbours = zip((None, *order), order, strict=False)
        places.append(tuple((previous, key) for previous, key in neighbours if key not in shared))
    return places


def _key_or_unknown(item: Item) -> str | UnknownColumns:
    return item.key if isinstance(item, Column) else item
