"""What a warehouse that binds views to their tables, as Postgres does, makes of a change to those tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from manifest_guard.engines.kept_relations import BINDING_ADAPTERS, survives_parents_rebuild
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.manifest.graph import find_neighbours
from manifest_guard.sql.model_tables import evaluate_table
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import Column, Relation, UnreadableError


def list_dropping_parents(state: SqlProject, unique_id: str) -> list[str]:
    """Return the tables and views above a view in production whose rebuild drops it."""
    manifest = state.manifest
    if survives_parents_rebuild(state.adapter, manifest.entry(unique_id)["config"]):
        return []
    found = []
    pending = list(manifest.nodes[unique_id].parents)
    for parent in pending:
        node = manifest.nodes.get(parent)
        if node and node.type == "model" and node.materialized in ("table", "view"):
            found.append(parent)
        elif node and node.materialized in ("ephemeral", "materialized_view"):
            pending += [above for above in node.parents if above not in pending]
    return found


def find_blocking_views(followed: FollowedChange, kept: KeptNode, keys: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield each view in production that may keep these columns from being dropped, and whether it certainly does."""
    state = followed.old
    if state.adapter not in BINDING_ADAPTERS:
        return
    manifest = state.manifest
    for reader in sorted(find_neighbours([kept.unique_id], manifest.children, manifest.is_ephemeral)):
        code = ModelCode(state, reader)
        is_view = code.node.type == "model" and code.node.materialized in ("view", "materialized_view")
        if not is_view or survives_parents_rebuild(state.adapter, code.entry["config"]):
            continue
        reads_column = _reads_any(followed, code, kept.unique_id, keys)
        if reads_column is not False:
            # The rebuild of another parent may drop the view first.
            yield reader, bool(reads_column) and not list_dropping_parents(state, reader)


def _reads_any(followed: FollowedChange, view: ModelCode, parent: str, keys: Sequence[str]) -> bool | None:
    """Return whether a view of the state reads any of these columns of its parent, or None if that is not known."""
    find_relation = followed.relations.find_old_columns

    def find_without_columns(unique_id: str) -> Relation:
        relation = find_relation(unique_id)
        if unique_id != parent:
            return relation
        return replace(
            relation, items=[item for item in relation.items if not (isinstance(item, Column) and item.key in keys)]
        )

    with suppress(UnreadableError):
        rendering = view.best_rendering()
        before = evaluate_table(view, rendering, find_relation).query
        after = evaluate_table(view, rendering, find_without_columns).query
        if len(after.certain_faults) > len(before.certain_faults) or len(after.relation.items) < len(
            before.relation.items
        ):
            return True
        # The warehouse writes out each `*`, also one in a CTE whose columns go unused.
        has_star = any("*" in variant.sql.replace("(*)", "") for variant in rendering.variants)
        if not has_star and parent in view.node.parents and not after.trace.has_opaque:
            return False
    return None
