"""Which packages were installed, upgraded or removed, and whether the project calls what changed in them."""

from collections import defaultdict
from collections.abc import Sequence

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import package_of, text
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.results.changes import Change, Status
from manifest_guard.results.diff import PackageChange


def find_changed_packages(pair: Pair, changes: Sequence[Change]) -> dict[str, PackageChange]:
    root = text(pair.local.metadata.get("project_name"))
    if not root or root != pair.state.metadata.get("project_name"):
        return {}
    edits = [change for change in changes if change.kind == "edit"]
    explained = {reason.chain[-1] for change in changes for reason in change.reasons if reason.chain and reason.cause}
    macros: dict[str, dict[str, Status]] = defaultdict(dict)
    for key in sorted(pair.macros.edited - explained):
        old, new = pair.macros.sql(key)
        macros[package_of(key)][key] = "added" if old is None else "removed" if new is None else "modified"
    names = {*macros, *(package_of(change.unique_id) for change in edits if _is_in_its_files(change))} - {root}
    if not names:
        return {}
    called = _called_by(root, pair, edits)
    before, after = (set(map(package_of, (*side.nodes, *side.macros))) for side in (pair.state, pair.local))
    found = {}
    for name in sorted(names):
        status: Status = "added" if name not in before else "removed" if name not in after else "modified"
        found[name] = PackageChange(status, macros[name], [key for key in macros[name] if key in called])
    return found


def _is_in_its_files(change: Change) -> bool:
    """The project can configure, enable and disable a package's nodes, but not write them."""
    return any(reason.path in ((), ("raw_code",), ("checksum",)) and not reason.cause for reason in change.reasons)


def _called_by(root: str, pair: Pair, edits: Sequence[Change]) -> set[str]:
    """The macros that dbt records as called, and those found to run without that."""
    own_nodes = (node for key, node in pair.local.nodes.items() if package_of(key) == root and node.enabled)
    own_edits = (change for change in edits if package_of(change.unique_id) == root)
    starts = [
        *(key for key in pair.local.macros if package_of(key) == root),
        *(macro for node in own_nodes for macro in node.macros),
        *(reason.chain[-1] for change in own_edits for reason in change.reasons if reason.chain),
    ]
    return set(find_reachable(starts, {key: macro.macros for key, macro in pair.local.macros.items()}))
