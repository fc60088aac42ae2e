"""Works out a node's table from its query, by adding what contracts, keys, hooks and materializations do."""

from collections.abc import Callable
from typing import NamedTuple

from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.manifest.configs import words_deciding_rows, words_in
from manifest_guard.manifest.entry import is_contracted, mapping, text
from manifest_guard.sql import placeholders
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import (
    Assumption,
    Clause,
    Column,
    Item,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
)
from manifest_guard.sql.results import QueryResult, evaluate_rendering
from manifest_guard.sql.templates.rendering import Rendering
from manifest_guard.sql.type_families import family_of

_QUOTES = '"`'


class DeclaredColumn(NamedTuple):
    """A column that an enforced contract declares."""

    key: str
    name: str
    type: str
    """Its `data_type`, in lower case."""


class ModelTable(NamedTuple):
    """A node's table, with the query that it was made from."""

    relation: Relation
    """What its readers see."""
    query: QueryResult
    rendering: Rendering


def evaluate_table(
    code: ModelCode, rendering: Rendering, relation_of: Callable[[str], Relation], this: Relation | None = None
) -> ModelTable:
    """Return the table that a node builds from this rendering of its code, or raise UnreadableError.

    `relation_of` gives a parent's table by its unique id. `this` is what an incremental model's table already holds, if
    that is not the result of its own first build.
    """
    dialect = code.project.dialect
    if dialect is None:
        raise UnreadableError("the SQL of this adapter is not known")
    parents = {
        placeholders.parent(index): (parent.table, relation_of(parent.unique_id))
        for index, parent in enumerate(code.parents)
    }
    with_types = _tie_types_to_columns(rendering, relation_of)
    query = evaluate_rendering(
        with_types,
        dialect,
        parents,
        unique_id=code.unique_id,
        table_name=code.table_name,
        existing_table=this,
        dropped=code.dropped_columns,
    )
    relation = _apply_contract(query.relation, code, query.trace)
    relation = _apply_row_deciders(relation, code, [parent for _, parent in parents.values()], query.trace)

    items = relation.items
    if code.node.type == "snapshot":  # It has columns of its own, and keeps those that its query loses.
        items = [*items, UnknownColumns(digest("snapshot"))]
    if relation.unknown_runs or code.node.type == "snapshot":
        items = [_assign_holder(item, code.unique_id) for item in items]
    exact = relation.exact and not code.may_have_more_columns and code.node.materialized != "incremental"
    hides_no_name = relation.shows_all_names and not code.may_have_more_columns and not _is_never_rebuilt(code)
    table = Relation(
        relation.rows, items, exact, frozenset([code.unique_id]), hides_no_name=hides_no_name and not exact
    )
    return ModelTable(table, query, rendering)


def _is_never_rebuilt(code: ModelCode) -> bool:
    """Return True for an incremental model whose table may keep for good the columns that its query has dropped.

    Any other loses them in a first build or a full refresh, so a query that reads one fails there.
    """
    return code.node.materialized == "incremental" and code.entry["config"].get("full_refresh") is False


def _tie_types_to_columns(rendering: Rendering, relation_of: Callable[[str], Relation]) -> Rendering:
    """Return the rendering with variant placeholder for a column's type made to differ whenever that type may."""
    if not rendering.column_types:
        return rendering
    tied = {}
    for word, (unique_id, name) in rendering.column_types.items():
        relation = relation_of(unique_id)
        # A column that its own query does not cast may have another type whenever it is made in another way.
        types = [
            item.type if ":" in item.type else item.digest
            for item in relation.items
            if isinstance(item, Column) and item.name == name
        ]
        tied[word] = placeholders.placeholder("type", f"{types or relation.items}")

    def tie(sql: str) -> str:
        return placeholders.ANY_PLACEHOLDER.sub(lambda match: tied.get(match[0], match[0]), sql)

    return rendering._replace(
        variants=tuple(variant._replace(marked=tie(variant.marked)) for variant in rendering.variants)
    )


def read_declared_columns(code: ModelCode) -> list[DeclaredColumn]:
    """Return the columns of the model's contract, if it enforces one. A struct's fields become part of its type."""
    dialect = code.project.dialect
    if not dialect or code.node.type != "model" or not is_contracted(code.entry):
        return []
    declared: dict[str, DeclaredColumn] = {}
    for name, column in code.entry["columns"].items():
        field = ""
        if dialect.contracts_name_fields:
            name, _, field = name.partition(".")
        is_quoted = bool(mapping(column).get("quote")) or name[:1] in _QUOTES
        key = dialect.key(name.strip(_QUOTES), is_quoted)
        data_type = text(mapping(column).get("data_type")).lower()
        if field or key in declared:
            type_so_far = declared[key].type if key in declared else ""
            data_type = f"struct {type_so_far} {field} {data_type}"
        declared[key] = DeclaredColumn(key, name, data_type)
    return list(declared.values())


def read_constraint_expressions(code: ModelCode) -> set[str]:
    """Return the SQL expressions in the constraints of the node and of its columns."""
    expressions: set[str] = set()
    for owner in (code.entry, *code.entry["columns"].values()):
        expressions.update(text(constraint.get("expression")) for constraint in constraints_of(owner))
    return expressions - {""}


def _apply_contract(relation: Relation, code: ModelCode, trace: QueryTrace) -> Relation:
    """Return the relation with the contract's types and order, as a table is created. A view is only checked."""
    declared = {column.key: column for column in read_declared_columns(code)}
    trace.assumptions.update(
        Assumption(key, relation.find_holders(key)) for key in declared if key not in relation.named
    )
    if not declared or code.node.materialized not in ("table", "incremental"):
        return relation
    items: list[Item] = []
    for key, name, data_type in declared.values():
        if known := relation.named.get(key):
            name = known[0].name
            digests = [column.digest for column in known]
        else:
            digests = relation.guess_digests(key)
        if digests:
            declared_type = f"{family_of(data_type)}:{data_type}"
            items.append(Column(key, name, digest(data_type, *digests), declared_type, relation.find_inputs(key)))
    items += [item for item in relation.items if isinstance(item, Column) and item.key not in declared]
    return Relation(relation.rows, items, relation.exact, hides_no_name=relation.hides_no_name)


def _apply_row_deciders(relation: Relation, code: ModelCode, parents: list[Relation], trace: QueryTrace) -> Relation:
    """Return the relation with rows that also depend on all that its config, hooks or materialization may read."""
    if keys := _find_key_digests(code, relation, parents):
        trace.clauses.append(Clause("key", digest(*keys)))
        relation = relation.with_rows(*keys)
    # A snapshot may compare any of its columns. A hook may also read any parent.
    if code.is_rewritten or code.node.type == "snapshot":
        read_parents = parents if code.is_rewritten else []
        read = digest(relation.whole, *(parent.whole for parent in read_parents))
        trace.clauses.append(Clause("rewriting", read))
        relation = relation.with_rows(read)
    return relation


def _find_key_digests(code: ModelCode, relation: Relation, parents: list[Relation]) -> list[int]:
    """Return the digests of what configs such as `unique_key` name, which decide the rows that the table keeps."""
    config = code.entry["config"]
    words = words_deciding_rows(config)
    if code.node.type == "test":  # Only this config reads the columns of a test's result.
        words = words_in(config.get("fail_calc")) - {"count"}
    digests = []
    if words:
        for key, columns in relation.named.items():
            if key.lower() in words:
                digests += [column.digest for column in columns]
        digests += [unknown.digest for unknown in relation.unknown_runs]
    # dbt filters each parent of a microbatch model by its event_time, and a predicate may query one.
    may_read_parents = config.get("incremental_strategy") == "microbatch" or "select" in words
    if code.node.materialized == "incremental" and may_read_parents:
        digests += [parent.whole for parent in parents]
    return digests


def _assign_holder(item: Item, unique_id: str) -> Item:
    """Return the item, with the node as its holder if it is unknown columns that the node's own query makes."""
    if isinstance(item, UnknownColumns) and not item.holder.table:
        return item._replace(holder=item.holder._replace(table=unique_id))
    return item
