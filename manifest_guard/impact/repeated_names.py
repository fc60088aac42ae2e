"""What follows on a warehouse that refuses a table or a view with two columns of one name.

A model whose query comes to give such a pair will fail. And a model that ran with `select *, a * 2 as gross` shows that
its source has no `gross`, so that column is really gone once the model stops making it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from manifest_guard.impact.outcomes import EvaluatedNode
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Item, Relation, UnknownColumns

# These create a relation from the query as it is.
_CREATES_RELATION = ("table", "view", "incremental", "materialized_view", "dynamic_table")


def list_new_repeated_names(
    old: EvaluatedNode | None, new: EvaluatedNode, find_columns: Callable[[str], Relation]
) -> Iterator[str]:
    """Yield the key of each name that two of a model's columns have come to share, if the warehouse refuses that."""
    relation = new.table.query.first_build
    if not _refuses_repeated_names(new.code) or not relation.shows_all_names:
        return
    # Other unknown columns may stand for Jinja, under which a named column is in only some variants.
    if not all(run.is_one or _is_from_source(run) for run in relation.unknown_runs):
        return
    dialect = new.code.project.dialect
    assert dialect is not None
    nodes = new.code.project.manifest.nodes
    for key, columns in relation.named.items():
        if len(columns) == 1 or (old and _is_repeated(key, old.table.query.first_build)):
            continue
        if dialect.using_is_lenient and key in new.table.query.trace.using_keys:
            continue
        if dialect.any_case_may_matter and len({column.name for column in columns}) == len(columns):
            continue
        # A parent that has the pair itself is the one that fails.
        built = [parent for parent in relation.origins if parent in nodes and nodes[parent].materialized != "ephemeral"]
        if not any(_is_repeated(key, find_columns(parent)) for parent in built):
            yield key


def rule_out_removed_names(old: EvaluatedNode, new: EvaluatedNode, removed: Sequence[str]) -> EvaluatedNode:
    """Return the new node, whose source's columns are known to lack the names that the old one made beside them."""
    before, after = old.table.relation, new.table.relation
    if not removed or not _refuses_repeated_names(old.code):
        return new
    old_runs = {run.digest: run for run in before.unknown_runs if _is_from_source(run)}
    items: list[Item] = []
    for item in after.items:
        if isinstance(item, UnknownColumns) and item.digest in old_runs:
            absent = {key for key in removed if key in before.named and old_runs[item.digest].may_have(key)}
            item = item._replace(without=item.without | absent)
        items.append(item)
    return EvaluatedNode(new.code, new.table._replace(relation=replace(after, items=items)))


def _refuses_repeated_names(code: ModelCode) -> bool:
    """Return True if the node cannot be built from a query that gives two columns of one name."""
    dialect = code.project.dialect
    is_created = code.node.type == "model" and code.node.materialized in _CREATES_RELATION
    return bool(dialect and dialect.refuses_repeated_names and is_created)


def _is_repeated(key: str, relation: Relation) -> bool:
    return len(relation.named.get(key, ())) > 1


def _is_from_source(run: UnknownColumns) -> bool:
    """Return True for a source's own columns, as opposed to those that a query makes from them."""
    return run.holder.table.startswith("source.") and not run.holder.layout
