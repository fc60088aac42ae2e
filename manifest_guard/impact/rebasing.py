"""Doubts about a branch that is behind: a model that it has yet to get may read what it takes away."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.manifest.macros import WORD
from manifest_guard.results.impact import Impact, UncheckedNode
from manifest_guard.results.sentences import list_code, say


def find_rebase_doubts(whole: Comparison, own: Comparison, impact: Impact) -> Iterator[UncheckedNode]:
    """Yield a doubt for each node that is gone or has lost a column, if others' work in the state may read that.

    `own` is the branch's share of the comparison, and `impact` is that share's. The code of that work is only searched.
    """
    pair = whole.pair
    if not pair.branch or not pair.branch.base.is_behind:
        return
    lost_columns = {unique_id: node.removed for unique_id, node in impact.nodes.items() if node.removed}
    gone = [change.unique_id for change in own.changed_models if change.status == "removed" and change.in_branch]
    doubted = {node.unique_id for node in impact.unchecked}
    for unique_id in sorted({*lost_columns, *gone} - doubted):
        readers = [reader for reader in pair.state.children.get(unique_id, ()) if _is_others_work(whole, reader)]
        entries = map(pair.state.entry, readers)
        words = {
            word
            for entry in entries
            for word in WORD.findall(f"{entry['raw_code']} {entry.get('column_name')}".lower())
        }
        columns = [name for name in lost_columns.get(unique_id, ()) if name.lower() in words]
        if columns or (readers and unique_id in gone):
            what = list_code(columns) or "it"
            yield UncheckedNode(
                unique_id, "branch", say("work that production has, and your branch lacks, may read {}", what)
            )


def _is_others_work(comparison: Comparison, unique_id: str) -> bool:
    """Return True if the state has a node, or a version of its code, that is not in the branch."""
    change = comparison.change_by_id.get(unique_id)
    if change is None or not change.may_be_edit or change.in_branch:
        return False
    return change.status == "removed" or any(reason.path == ("raw_code",) for reason in change.reasons)
