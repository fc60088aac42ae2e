"""Deciding which faults of a new query are certain, with what the query alone does not show.

The old query ran, so it is evidence. A name that was a CTE before the edit is no table of the warehouse, an argument
that held a column takes no keyword, and a name that was not ambiguous is not among a source's columns.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher

from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.impact.outcomes import EvaluatedNode
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import QueryFault, QueryTrace

# A warehouse looks in these schemas for a table that is named without one, unless the profile says otherwise.
_DEFAULT_SCHEMAS = ("main", "public", "dbo", "default", "temp")
# A table's name is taken for a misspelling of a CTE's if the two are this much alike.
_LEAST_SIMILARITY = 0.75


def list_new_faults(old: EvaluatedNode | None, new: EvaluatedNode) -> Iterator[QueryFault]:
    """Yield each fault that every variant of the new query has, and that the old one did not.

    A fault that the old query proves is made plain. `old` is None for a new node.
    """
    before = old.table.query.trace if old else QueryTrace()
    known = {(fault.kind, fault.key) for fault in before.faults if fault.kind != "guess"}
    # A guess that the old query both made and ruled out shows that it was misread.
    ruled_out = before.ruled_out.difference(*(fault.guesses for fault in before.faults))
    for fault in new.table.query.certain_faults:
        if (fault.kind, fault.key) in known:
            continue
        if fault.kind == "guess":
            if ruled_out.issuperset(fault.guesses):
                yield fault._replace(kind="column", is_plain=True)
        elif fault.kind == "grouping" and any(_may_have_primary_key(new.code.project, key) for key in fault.origins):
            continue
        elif not fault.is_plain and _is_proved(fault, before, new):
            yield fault._replace(is_plain=True)
        else:
            yield fault


def _is_proved(fault: QueryFault, before: QueryTrace, new: EvaluatedNode) -> bool:
    """Return True if the old query or the project settles what the new query leaves open about a fault."""
    after = new.table.query.trace
    if fault.kind == "qualifier":
        # The name may be a struct's, but not if it was a table's, and that table has only got another name.
        has_lost_name = before.table_names[fault.key] > after.table_names[fault.key]
        has_as_many_tables = before.table_names.total() == after.table_names.total()
        return has_lost_name and has_as_many_tables and fault.slot in before.column_slots
    if fault.kind == "table":
        return _is_missing_table(fault, before, new)
    return fault.slot in before.column_slots


def _is_missing_table(fault: QueryFault, before: QueryTrace, new: EvaluatedNode) -> bool:
    """Return True if a bare name in `from`, which is no CTE, cannot be a table of the warehouse either."""
    code = new.code
    assert code.project.dialect is not None
    name = fault.name.lower()
    if code.project.side_effects.may_declare(code.entry, fault.name, was_column=False):
        return False
    if code.project.dialect.tables_need_schema:
        return True
    if not _is_meant_as_cte(fault.key, before, new.table.query.trace):
        return False
    was_read_by_name = any(table.rpartition(".")[2] == name for table in before.written_tables)
    return not was_read_by_name and not _may_be_in_reach(name, code)


def _is_meant_as_cte(key: str, before: QueryTrace, after: QueryTrace) -> bool:
    """Return True if the name was a CTE's before the edit, or has taken the place of a CTE's that is much like it."""
    if key in before.cte_reads:
        return True
    for cte, reads in after.cte_reads.items():
        if reads >= before.cte_reads[cte]:
            continue
        is_extended = not reads and key.startswith(cte)
        if is_extended or SequenceMatcher(None, key, cte).ratio() >= _LEAST_SIMILARITY:
            return True
    return False


def _may_be_in_reach(name: str, reader: ModelCode) -> bool:
    """Return True if the project has a table of this name in a schema where a query may find it by that name alone.

    A CTE is often named after the model that it imports, so its reader may still run when the CTE is gone.
    """
    project = reader.project
    for manifest in (project.manifest, project.other):
        schemas = {}
        for unique_id, node in manifest.nodes.items():
            if node.relation:
                *path, table = (part.strip('"`[]') for part in node.relation.lower().split("."))
                schemas[unique_id] = (path[-1] if path else "", table)
        holding = {schema for schema, table in schemas.values() if table == name}
        if not holding.isdisjoint(("", *_DEFAULT_SCHEMAS)):
            return True
        # The profile's schema is that of the models which set none, and may be the reader's own.
        for unique_id, (schema, _) in schemas.items():
            if schema not in holding or not unique_id.startswith("model."):
                continue
            if unique_id == reader.unique_id or not manifest.entry(unique_id)["config"].get("schema"):
                return True
    return False


def _may_have_primary_key(project: SqlProject, unique_id: str) -> bool:
    """Return True unless the node is a model or a seed to whose table nothing in the project can give a primary key."""
    if not unique_id.startswith(("model.", "seed.")) or not project.has(unique_id):
        return True
    code = ModelCode(project, unique_id)
    if code.node.materialized in ("view", "ephemeral"):
        return False
    if code.node.hook_sql or code.is_rewritten or any(key.startswith("operation.") for key in project.manifest.nodes):
        return True
    owners = (code.entry, *code.entry["columns"].values())
    kinds = [constraint.get("type") for owner in owners for constraint in constraints_of(owner)]
    return "primary_key" in kinds or "custom" in kinds
