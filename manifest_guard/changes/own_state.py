"""The state as it would be if it differed from the local manifest only by what the branch has done.

Comparing with that shows the branch's own changes, with what they break and what they leave behind, and nothing of a
teammate's work that production already has, or of merged work that it still lacks.
"""

from collections.abc import Iterable

from manifest_guard.branch.edits import read_text
from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.differences import CONFIG_FIELDS, PLACING_SUBJECTS, subject_of
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, parents_of
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Change, Reason

_CODE_FIELDS = ("raw_code", "checksum", "depends_on", "refs", "sources")
_PLACE_FIELDS = (*LOCATION_KEYS, "identifier", "relation_name", "unrendered_database", "unrendered_schema")


def list_shared_nodes(comparison: Comparison) -> list[str]:
    """Return the nodes that the branch has changed, and that differ from the state by someone else's edit too."""
    pair = comparison.pair
    shared = []
    for change in comparison.changes:
        if not change.in_branch or change.status != "modified" or change.unique_id not in pair.state.nodes:
            continue
        # A difference with a cause may only follow the target.
        has_other_edit = any(not reason.in_branch and not reason.cause for reason in change.reasons)
        base_code = _read_base_code(pair, pair.local.entry(change.unique_id))
        old_code = pair.state.entry(change.unique_id)["raw_code"]
        if has_other_edit or (base_code and base_code.split() != old_code.split()):
            shared.append(change.unique_id)
    return shared


def make_own_state(comparison: Comparison) -> ManifestIndex | None:
    """Return the state without the differences that are not in the branch, or None if it has none."""
    pair = comparison.pair
    if not pair.branch or not pair.has_state:
        return None
    others = set(comparison.other_macros)
    entries: dict[str, RawEntry] = {}
    for change in comparison.changes:
        if not change.may_be_edit:
            continue
        unique_id = change.unique_id
        is_in_both = unique_id in pair.state.nodes and change.status == "modified"
        if not change.in_branch:
            others.add(unique_id)
        elif is_in_both and (entry := _keep_own_fields(pair, change)):
            entries[unique_id] = entry
    if not others and not entries:
        return None

    # Compiled SQL names its parents as the state has them, so it no longer fits those that are replaced.
    replaced = others | entries.keys()
    for reader in {child for unique_id in replaced for child in pair.state.children.get(unique_id, ())} - replaced:
        if pair.state.nodes[reader].is_compiled:
            entries[reader] = pair.state.entry(reader)
    for entry in entries.values():
        entry.pop("compiled_code", None)
    return pair.state.with_replacements(pair.local, others, entries)


def _keep_own_fields(pair: Pair, change: Change) -> RawEntry | None:
    """Return the state's entry with the local value of each field that is not in the branch, or None if all are."""
    old, new = pair.read_entries(change.unique_id)
    own = [reason for reason in change.reasons if reason.in_branch and not reason.chain]
    others = [reason for reason in change.reasons if not reason.in_branch]
    for reason in others:
        if reason.path and not reason.chain:
            _take_field(old, new, reason, own)
    if others and not any(
        reason.path[:1] in (("columns",), ("constraints",)) or "contract" in reason.path for reason in own
    ):
        old["contract"] = new["contract"]

    # Someone else may have edited the same file. The base has the code from which the branch started.
    base_code = _read_base_code(pair, new) if any(reason.path == ("raw_code",) for reason in own) else ""
    if base_code and base_code != old["raw_code"].replace("\r\n", "\n").strip():
        old["raw_code"] = base_code
        old["depends_on"]["nodes"] = _list_named_parents(base_code, [*parents_of(old), *parents_of(new)])
    elif not others:
        return None
    return old


def _take_field(old: RawEntry, new: RawEntry, reason: Reason, own: Iterable[Reason]) -> None:
    """Give the state's entry the local value of one field, and of those that follow from it."""
    path = tuple(map(str, reason.path))
    subject = subject_of(path)
    if path[0] == "columns" and len(path) > 1:
        if not any(other.path[:2] == reason.path[:2] for other in own):
            _take_keys(old["columns"], new["columns"], [path[1]])
        return
    if path[0] in CONFIG_FIELDS and len(path) > 1:
        for field in CONFIG_FIELDS:
            _take_keys(old[field], new[field], {subject, path[1], subject.replace("-", "_")})
    if subject == "code":
        _take_keys(old, new, _CODE_FIELDS)
    elif subject in (*PLACING_SUBJECTS, "identifier"):
        _take_keys(old, new, _PLACE_FIELDS)
    elif subject != "compiled_code":
        _take_keys(old, new, [subject])


def _take_keys(old: RawEntry, new: RawEntry, keys: Iterable[str]) -> None:
    for key in keys:
        if key in new:
            old[key] = new[key]
        else:
            old.pop(key, None)


def _read_base_code(pair: Pair, entry: RawEntry) -> str:
    """Return the text that a node's file has at the base, or nothing if the file holds more than that node."""
    file = pair.files.find_path(entry)
    if not pair.branch or not file or not pair.branch.has_changed(file):
        return ""
    if read_text(file).strip() != entry["raw_code"].replace("\r\n", "\n").strip():
        return ""
    return read_text(pair.branch.find_old(file)).strip()


def _list_named_parents(code: str, candidates: list[str]) -> list[str]:
    """Return the likely parents of code that no manifest has: those that it names, and those that both sides have."""
    parents = []
    for parent in dict.fromkeys(candidates):
        name = parent.split(".")[-1 if parent.startswith("source.") else 2]
        if name in code or candidates.count(parent) > 1:
            parents.append(parent)
    return parents
