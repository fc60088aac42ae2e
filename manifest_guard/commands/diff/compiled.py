"""The same source that compiled to other SQL, as after a change to a `var`."""

import re

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import inputs
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.manifest.jinja import incremental_branches

# What changes with every invocation: `run_started_at` and `invocation_id`.
_PER_RUN = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def compiled_change(pair: Pair, unique_id: str, old: RawEntry, new: RawEntry) -> tuple[str, str] | None:
    """Both compiled texts with the local relation names, if they differ by more than where and when they were made."""
    before, after = text(old.get("compiled_code")), text(new.get("compiled_code"))
    if not before or not after or (new.get("test_metadata") and not pair.same_writer):
        return None
    related = [unique_id, *inputs([unique_id], pair.local.nodes)]
    if any(_is_edited_ephemeral(pair, parent) for parent in related[1:]):
        return None
    before, after = _with_local_relations(pair, related, before), _with_local_relations(pair, related, after)
    shorter, longer = sorted((_PER_RUN.sub("", sql).split() for sql in (before, after)), key=len)
    if shorter == longer or (incremental_branches(new["raw_code"]) and _is_part_of(shorter, longer)):
        return None
    return before, after


def _is_edited_ephemeral(pair: Pair, unique_id: str) -> bool:
    node = pair.local.nodes[unique_id]
    if node.materialized != "ephemeral":
        return False
    if unique_id not in pair.state.nodes or pair.macros.real(node):
        return True
    return bool(pair.state.entry(unique_id)["raw_code"] != pair.local.entry(unique_id)["raw_code"])


def _with_local_relations(pair: Pair, unique_ids: list[str], sql: str) -> str:
    """A deferred compile has the state's names on the local side too."""
    for unique_id in unique_ids:
        before, after = pair.state.nodes.get(unique_id), pair.local.nodes[unique_id]
        if before and before.relation and before.relation != after.relation:
            sql = sql.replace(before.relation, after.relation)
    return sql


def _is_part_of(shorter: list[str], longer: list[str]) -> bool:
    """True when one side took the `is_incremental()` branch, because its table existed, and the other did not."""
    remaining = iter(longer)
    return all(word in remaining for word in shorter)
