"""All that a package's upgrade changes, as one cause."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from manifest_guard.changes.wording import pick_leading_reasons
from manifest_guard.manifest.entry import kind_of, package_of
from manifest_guard.report.finding_text import count_kind, count_nodes
from manifest_guard.results.changes import Change, Status
from manifest_guard.results.diff import PackageChange, SelectionStatus
from manifest_guard.words import join_some, short_name

_EVENTS = {"added": "installed", "removed": "removed", "modified": "upgraded"}
_VERBS: dict[Status, str] = {"modified": "changed", "added": "added", "removed": "removed"}


def package_behind(change: Change, status: SelectionStatus, packages: Mapping[str, PackageChange]) -> str | None:
    """The changed package that holds this node, or whose macros are all that changed for it."""
    if not packages or change.kind != "edit":
        return None
    reasons = pick_leading_reasons(change, status)
    if any(reason.cause for reason in reasons):
        return None
    if (own := package_of(change.unique_id)) in packages:
        return own
    origins = {package_of(reason.chain[-1]) if reason.chain else "" for reason in reasons}
    return min(origins) if origins and origins <= packages.keys() else None


def package_phrase(name: str, package: PackageChange, changes: Sequence[Change]) -> str:
    """Such as "upgraded: 7 macros changed; you call none of them"."""
    nodes = [change for change in changes if kind_of(change.unique_id) != "macro"]
    callers = [change.unique_id for change in nodes if package_of(change.unique_id) != name]
    own = [change for change in nodes if package_of(change.unique_id) == name]
    # The rest of its nodes only run its macros.
    models = [each for each in own if kind_of(each.unique_id) == "model" and _is_rewritten(each)]
    parts = [_tally("macro", package.macros.values())] if package.macros else []
    if package.called:
        where = f" in {count_nodes(callers)}: {join_some(list(map(short_name, callers)), 2)}" if callers else ""
        parts.append(f"you call {join_some(list(map(short_name, package.called)), 2)}{where}")
    elif package.macros:
        parts.append("you call none of them" if len(package.macros) > 1 else "you do not call it")
    if models:
        names = join_some([short_name(change.unique_id) for change in models], 2)
        parts.append(f"{_tally('model', (change.status for change in models))}: {names}")
    elif own:
        ids = [change.unique_id for change in own]
        parts.append(f"{count_nodes(ids, 'node')} of its own: {join_some(list(map(short_name, ids)), 1)}")
    return f"{_EVENTS[package.status]}: {'; '.join(parts)}"


def _is_rewritten(change: Change) -> bool:
    return any(not reason.chain and not reason.cause for reason in change.reasons)


def _tally(kind: str, statuses: Iterable[Status]) -> str:
    """Such as "7 macros changed, 2 added"."""
    counts = Counter(statuses)
    (count, verb), *rest = ((counts[status], verb) for status, verb in _VERBS.items() if counts[status])
    return ", ".join([f"{count_kind(count, kind)} {verb}", *(f"{count:,} {verb}" for count, verb in rest)])
