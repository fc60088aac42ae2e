"""Which packages were installed, upgraded or removed, and whether the project calls what changed in them."""

from collections import defaultdict
from collections.abc import Sequence

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import package_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Change, Status
from manifest_guard.results.diff import PackageChange

# A reason at one of these paths is about a whole node, its code or a seed's rows.
_CONTENT_PATHS = ((), ("raw_code",), ("checksum",))


def find_changed_packages(pair: Pair, changes: Sequence[Change]) -> dict[str, PackageChange]:
    """Return, by name, the packages whose own macros or nodes changed. Two different projects have none."""
    root = pair.macros.root
    if not root or root != pair.state.metadata.get("project_name"):
        return {}
    edits = [change for change in changes if change.kind == "edit"]
    macros_by_package = _group_edited_macros(pair, changes)
    with_edited_nodes = {package_of(change.unique_id) for change in edits if _is_in_package_files(change)}
    names = (macros_by_package.keys() | with_edited_nodes) - {root}
    if not names:
        return {}

    called = _find_called_macros(pair, edits)
    old_packages, new_packages = _list_packages(pair.state), _list_packages(pair.local)
    changed_packages = {}
    for name in sorted(names):
        status: Status = "modified"
        if name not in old_packages:
            status = "added"
        elif name not in new_packages:
            status = "removed"
        macros = macros_by_package.get(name, {})
        changed_packages[name] = PackageChange(status, macros, [macro_id for macro_id in macros if macro_id in called])
    return changed_packages


def list_uninstalled_packages(pair: Pair, changes: Sequence[Change]) -> list[str]:
    """Return the packages that the branch asks another version of, and in which nothing differs from the base.

    Most likely `dbt deps` has not been run since. A state may have the new version, so only a parsed base tells.
    """
    if not pair.branch or pair.has_state:
        return []
    differing = {package_of(unique_id) for unique_id in (*pair.macros.edited, *(each.unique_id for each in changes))}
    upgraded = (name for name, versions in pair.branch.versions.items() if None not in versions)
    return [name for name in upgraded if name in pair.branch.folders and name not in differing]


def _group_edited_macros(pair: Pair, changes: Sequence[Change]) -> dict[str, dict[str, Status]]:
    """Return the status of each edited macro by package, without those that a cause of their own explains."""
    explained: set[str] = set()
    for change in changes:
        explained.update(reason.chain[-1] for reason in change.reasons if reason.chain and reason.cause)
    macros_by_package: dict[str, dict[str, Status]] = defaultdict(dict)
    for macro_id in sorted(pair.macros.edited - explained):
        macros_by_package[package_of(macro_id)][macro_id] = pair.macros.status_of(macro_id)
    return macros_by_package


def _is_in_package_files(change: Change) -> bool:
    """Return True if only the node's own package can have made this change.

    The project can configure, enable and disable a package's nodes, but not write them.
    """
    return any(reason.path in _CONTENT_PATHS and not reason.cause for reason in change.reasons)


def _find_called_macros(pair: Pair, edits: Sequence[Change]) -> set[str]:
    """Return the macros that dbt records as called by the project, and those found to run for its nodes without that.

    This follows `depends_on` alone. The macro index reads each macro's text too, and would count more as called.
    """
    root, local = pair.macros.root, pair.local
    starts = [macro_id for macro_id in local.macros if package_of(macro_id) == root]
    for unique_id, node in local.nodes.items():
        if node.enabled and package_of(unique_id) == root:
            starts += node.macros
    for change in edits:
        if package_of(change.unique_id) == root:
            starts += (reason.chain[-1] for reason in change.reasons if reason.chain)
    recorded_calls = {macro_id: macro.macros for macro_id, macro in local.macros.items()}
    return set(find_reachable(starts, recorded_calls))


def _list_packages(manifest: ManifestIndex) -> set[str]:
    return set(map(package_of, (*manifest.nodes, *manifest.macros)))
