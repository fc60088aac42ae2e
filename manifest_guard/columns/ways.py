"""Follows the lineage of one column up and down the graph, reading only the nodes on its way."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from typing import NamedTuple

from manifest_guard.columns.lineage import ColumnKey, Lineage, NodeLineage
from manifest_guard.forking import share_work
from manifest_guard.impact.semantic_layer import SEMANTIC_KINDS
from manifest_guard.manifest.entry import TABLE_KINDS, TEST_KINDS, kind_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.sql.relations import UNREAD_JINJA, Inputs, ParentColumn
from manifest_guard.sql.templates.process import end_idle_children
from manifest_guard.words import join_some, short_name

UNNAMED = ""
"""The key that stands for those of a node's columns whose names are not known."""


class Upstream(NamedTuple):
    """The columns whose values go into one column."""

    columns: list[ColumnKey]
    """The nearest come first."""
    untraced: dict[str, str]
    """The nodes at which the way may go on unseen, each with the reason."""


class Downstream(NamedTuple):
    """All that one column goes into."""

    keys: dict[str, set[str]]
    """For each node, the columns that its values go into, perhaps with `UNNAMED`. Parents come before children."""
    rows: list[str]
    """The nodes whose rows it decides, there or further up."""
    exposures: list[str]
    untraced: dict[str, str]


def find_upstream(lineage: Lineage, unique_id: str, key: str) -> Upstream:
    """Return every column upstream whose values go into this one."""
    found = {(unique_id, key): None}
    untraced: dict[str, str] = {}
    layer = [(unique_id, key)]
    while layer:
        lineage.trace_all({holder for holder, _ in layer})
        above = []
        for holder, own_key in layer:
            node = lineage.of(holder)
            inputs = node.relation.find_inputs(own_key)
            if reason := _explain_gap(lineage, holder, own_key, inputs):
                untraced.setdefault(holder, reason)
            above += sorted((column.table, column.key) for column in inputs if column.table and column.key)
        layer = [column for column in dict.fromkeys(above) if column not in found and lineage.project.has(column[0])]
        found |= dict.fromkeys(layer)
    return Upstream(list(found)[1:], untraced)


def _explain_gap(lineage: Lineage, unique_id: str, key: str, inputs: Inputs) -> str:
    """Return why a column's inputs may be other than these, or "" if they are certain."""
    node, name = lineage.of(unique_id), lineage.spell(unique_id, key)
    if not node.is_read:
        return node.untraced
    if UNREAD_JINJA in inputs or (node.untraced and key not in node.relation.named and not inputs):
        return f"Jinja that was not understood goes into {name}"
    if unknown := sorted({column.table for column in inputs if column.table and not column.key}):
        return f"any column of {join_some([short_name(table) for table in unknown])} may go into {name}"
    if guessed := sorted({column.table for column in inputs if column.is_guess and column.table}):
        tables = join_some([short_name(table) for table in guessed])
        return f"it is not certain what {name} takes from {tables}"
    if missing := sorted(column.table for column in inputs if column.table and not lineage.project.has(column.table)):
        return f"{name} comes from {short_name(missing[0])}, which is not in the manifest"
    return ""


def find_downstream(lineage: Lineage, unique_id: str, key: str) -> Downstream:
    """Return every column and exposure downstream that this column goes into, and the nodes whose rows it decides."""
    keys: dict[str, set[str]] = {unique_id: {key}}
    rows: dict[str, None] = {}
    consumers: dict[str, None] = {}
    untraced: dict[str, str] = {}

    below = find_reachable([unique_id], lineage.graph.children).keys() - {unique_id}
    nodes = {node for node in below if kind_of(node) not in (*TEST_KINDS, "analysis", "operation")}
    done = 0
    with share_work(lineage.run_job, end_idle_children) as shared:
        for layer in lineage.sort_into_layers(nodes):
            readers = []
            for child in layer:
                parents = lineage.list_parents(child)
                reads_column = any(parent in keys for parent in parents)
                has_other_rows = any(parent in rows for parent in parents)
                if kind_of(child) not in TABLE_KINDS:
                    is_reached = has_other_rows or any(parent in consumers for parent in parents)
                    if is_reached or (reads_column and _may_consume(lineage, child, keys)):
                        consumers[child] = None
                    continue
                if has_other_rows:
                    rows[child] = None
                if reads_column:
                    readers.append(child)

            for child, node in zip(readers, shared.run(list(map(lineage.make_job, readers))), strict=True):
                lineage.keep(child, node)
                if list_deciding_clauses(node, keys):
                    rows[child] = None
                if reason := node.untraced or _describe_guess(node, keys):
                    untraced[child] = reason
                if reached := list_reached_keys(node, keys):
                    keys[child] = reached
            done += len(layer)
            lineage.show_progress("following the column", done, len(nodes))
    del keys[unique_id]
    exposures = sorted(node for node in consumers if kind_of(node) == "exposure")
    return Downstream(keys, list(rows), exposures, untraced)


def _may_consume(lineage: Lineage, unique_id: str, keys: dict[str, set[str]]) -> bool:
    """Return True unless the node is a part of the semantic layer that names none of these columns."""
    if kind_of(unique_id) not in SEMANTIC_KINDS:
        return True
    return any(key in keys.get(table, ()) for table, key in lineage.of(unique_id).mentions)


def _is_among(column: ParentColumn, keys: dict[str, set[str]]) -> bool:
    """Return True if an input is one of these columns. One that may be any unknown column is taken to be."""
    among = keys.get(column.table)
    return among is not None and (column.key in among or not (column.key or column.is_starred))


def list_reached_keys(node: NodeLineage, keys: dict[str, set[str]]) -> set[str]:
    """Return those of a node's columns that any of these columns of its parents go into."""
    reached = set()
    for key, columns in node.relation.named.items():
        if any(_is_among(column, keys) for own in columns for column in own.inputs):
            reached.add(key)
    for unknown in node.relation.unknown_runs:
        for column in unknown.inputs:
            if column.is_starred and not column.key:  # Its `*` passes on a column that no code has named so far.
                passed = keys.get(column.table, ())
                reached.update(key for key in passed if key not in node.relation.named and unknown.may_have(key))
            elif _is_among(column, keys):
                reached.add(UNNAMED)
    return reached


def list_deciding_clauses(node: NodeLineage, keys: dict[str, set[str]]) -> list[str]:
    """Return the kinds of clause in which any of these columns of its parents decide a node's rows."""
    return list(dict.fromkeys(kind for column, kind in node.deciders if _is_among(column, keys)))


def _describe_guess(node: NodeLineage, keys: dict[str, set[str]]) -> str:
    inputs = [column for item in node.relation.items for column in item.inputs]
    if any((column.is_guess or not column.key) and _is_among(column, keys) for column in inputs):
        return "it is not certain which of its columns this one goes into"
    return ""


def find_carriers(lineage: Lineage, unique_id: str, keys: Collection[str]) -> dict[str, set[str]]:
    """Return the node and each one to which a chain of `*` passes any of these columns, with those that it gets."""
    carried: dict[str, set[str]] = defaultdict(set, {unique_id: set(keys)})
    pending = [unique_id]
    while pending:
        parent = pending.pop()
        for child in lineage.graph.children.get(parent, ()):
            if kind_of(child) not in TABLE_KINDS:
                continue
            if passed := set(list_starred(lineage.of(child), parent, carried[parent])).difference(
                carried.get(child, ())
            ):
                carried[child] |= passed
                pending.append(child)
    return dict(carried)


def list_starred(node: NodeLineage, parent: str, keys: Set[str]) -> Iterator[str]:
    """Yield those of a parent's columns that the node passes on by `*`."""
    for key in keys:
        if any(column.table == parent and column.is_starred for column in node.relation.find_inputs(key)):
            yield key
