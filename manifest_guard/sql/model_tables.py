"""From a node's query to its table: what contracts, keys, hooks and materializations add."""

from collections.abc import Callable
from typing import NamedTuple

from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.manifest.configs import words_deciding_rows
from manifest_guard.manifest.entry import is_contracted, mapping, text
from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import family_of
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
from manifest_guard.sql.results import Result, result_of
from manifest_guard.sql.templates.rendering import Rendering


class DeclaredColumn(NamedTuple):
    key: str
    name: str
    type: str


class ModelTable(NamedTuple):
    relation: Relation
    """What its readers see."""
    query: Result
    rendering: Rendering


def declared_columns(code: ModelCode) -> list[DeclaredColumn]:
    """Those of an enforced contract. On BigQuery, `a.b` is a field of the column `a`."""
    dialect = code.project.dialect
    if not dialect or code.node.type != "model" or not is_contracted(code.entry):
        return []
    found: dict[str, DeclaredColumn] = {}
    for written, column in code.entry["columns"].items():
        name, _, field = written.partition(".") if dialect.name == "bigquery" else (written, "", "")
        is_quoted = bool(mapping(column).get("quote")) or name[:1] in '"`'
        key, data_type = dialect.key(name.strip('"`'), is_quoted), text(mapping(column).get("data_type")).lower()
        if field or key in found:
            data_type = f"struct {found[key].type if key in found else ''} {field} {data_type}"
        found[key] = DeclaredColumn(key, name, data_type)
    return list(found.values())


def constraint_expressions(code: ModelCode) -> set[str]:
    constraints = (each for holder in (code.entry, *code.entry["columns"].values()) for each in constraints_of(holder))
    return {text(each.get("expression")) for each in constraints} - {""}


def evaluate_table(
    code: ModelCode, rendering: Rendering, relation_of: Callable[[str], Relation], this: Relation | None = None
) -> ModelTable:
    dialect = code.project.dialect
    if dialect is None:
        raise UnreadableError("the SQL of this adapter is not known")
    parents = {
        placeholders.parent(at): (each.table, relation_of(each.unique_id)) for at, each in enumerate(code.parents)
    }
    query = result_of(rendering, dialect, parents, (code.unique_id, code.project.table_name(code.unique_id)), this)
    relation = _under_contract(query.relation, code, query.trace)
    if keys := _deciding_rows(code, relation, [parent for _, parent in parents.values()]):
        query.trace.clauses.append(Clause("key", digest(*keys)))
        relation = relation.with_rows(*keys)
    if code.is_rewritten or code.node.type == "snapshot":
        read = digest(relation.whole, *(parent.whole for _, parent in parents.values() if code.is_rewritten))
        query.trace.clauses.append(Clause("rewriting", read))
        relation = relation.with_rows(read)
    items = relation.items
    if code.node.type == "snapshot":  # it has columns of its own, and keeps those that its query loses
        items = [*items, UnknownColumns(digest("snapshot"))]
    if any(isinstance(item, UnknownColumns) and not item.holder.table for item in items):
        items = [_held_by(item, code.unique_id) for item in items]
    exact = relation.exact and not code.may_have_more_columns and code.node.materialized != "incremental"
    return ModelTable(Relation(relation.rows, items, exact, frozenset([code.unique_id])), query, rendering)


def _held_by(item: Item, unique_id: str) -> Item:
    if isinstance(item, UnknownColumns) and not item.holder.table:
        return item._replace(holder=item.holder._replace(table=unique_id))
    return item


def _deciding_rows(code: ModelCode, relation: Relation, parents: list[Relation]) -> list[int]:
    """The digests of what the config names, where that decides which rows the table keeps."""
    config, is_incremental = code.entry["config"], code.node.materialized == "incremental"
    words = words_deciding_rows(config)
    keys = [column.digest for key, found in relation.named.items() if key.lower() in words for column in found]
    if words and relation.rests:
        keys += [rest.digest for rest in relation.rests]
    # dbt filters each parent of a microbatch model by its event_time, and a predicate may query one.
    if is_incremental and (config.get("incremental_strategy") == "microbatch" or "select" in words):
        keys += [parent.whole for parent in parents]
    return keys


def _under_contract(relation: Relation, code: ModelCode, trace: QueryTrace) -> Relation:
    """A table is created with the declared types, in the declared order. A view is only checked."""
    declared = {each.key: each for each in declared_columns(code)}
    trace.assumptions.update(Assumption(key, relation.holders(key)) for key in declared if key not in relation.named)
    if not declared or code.node.materialized not in ("table", "incremental"):
        return relation
    items: list[Item] = []
    for key, (_, name, data_type) in declared.items():
        found = relation.named.get(key)
        if made_of := [column.digest for column in found] if found else relation.guesses(key):
            items.append(
                Column(
                    key,
                    found[0].name if found else name,
                    digest(data_type, *made_of),
                    f"{family_of(data_type)}:{data_type}",
                )
            )
    items += [item for item in relation.items if isinstance(item, Column) and item.key not in declared]
    return Relation(relation.rows, items, relation.exact)
