"""Going through the nodes: what the engine finds in each, beside what really differs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from manifest_guard.commands.diff.compiled import compiled_change
from manifest_guard.commands.diff.config_differences import config_differences, relation_differences
from manifest_guard.commands.diff.differences import Difference, field_differences, rendered_kind, subject_of
from manifest_guard.commands.diff.macros import Chain
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.reasons import Explainer
from manifest_guard.commands.diff.sides import Node, Side
from manifest_guard.engines.comparison.checks import (
    LOCATION_KEYS,
    FieldPath,
    ResourceChecks,
    compared_kind,
    differing_keys,
)
from manifest_guard.engines.comparison.selectors import MACROS, MODIFIED, NEW
from manifest_guard.manifest.entry import RawEntry, at, mapping
from manifest_guard.results.changes import Change, ChangeKind, Reason, Status

_STRONGEST_FIRST: tuple[ChangeKind, ...] = ("edit", "unknown", "environment", "engine")
_PLACING_SUBJECTS = {"database", "schema", "alias", "target_database", "target_schema"}
_UNCOMPARED = ResourceChecks((), frozenset())
_WRITER_DEPENDENT = ("metric", "semantic_model", "saved_query", "operation", "unit_test", "function")


class Evidence(NamedTuple):
    reason: Reason
    kind: ChangeKind
    selects: bool = False
    """Whether this makes `state:modified` match."""
    matters: bool = False


class NodeComparer:
    """`matches` holds the nodes that each selector matches, before tests and descendants are added."""

    def __init__(self, pair: Pair) -> None:
        self.matches: dict[str, set[str]] = defaultdict(set)
        self.changes: dict[str, Change] = {}
        self.overlooked: set[str] = set()
        """The nodes with a change that matters and that `state:modified` does not match."""
        self.untouched: set[str] = set()
        """Nodes that are the same in both manifests, which the engine may match all the same."""
        self._pair = pair
        self._explainer = Explainer()
        self._renamed = _renamed_tests(pair) if pair.comparison.pairs_renamed_tests else {}
        self._used_macros: set[str] = set()
        for unique_id, node in pair.local.nodes.items():
            if node.enabled:
                self._visit(unique_id, node)
        self._add_removed()
        self._add_unused_macros()

    def _visit(self, unique_id: str, node: Node) -> None:
        pair = self._pair
        previous_id = self._renamed.get(unique_id, unique_id)
        previous = pair.state.nodes.get(previous_id)
        resource_checks = pair.comparison.kinds.get(node.type, _UNCOMPARED)
        evidence = self._macro_evidence(unique_id, node) if pair.macros.any_changed else []
        if previous is None:
            for selector in resource_checks.if_missing:
                self.matches[selector].add(unique_id)
            matching = next((selector for selector in (NEW, MODIFIED) if selector in resource_checks.if_missing), None)
            self._add_presence(unique_id, "added", matching, pair.local, pair.state)
            return
        if previous is node and not evidence and not resource_checks.trusts_text:
            self.untouched.add(unique_id)
        if previous is not node or not resource_checks.trusts_text:
            old, new = pair.state.entry(previous_id), pair.local.entry(unique_id)
            evidence = self._compare(unique_id, old, new, evidence) + evidence
        if evidence:
            self._add_modified(unique_id, evidence)

    def _macro_evidence(self, unique_id: str, node: Node) -> list[Evidence]:
        seen = self._pair.macros.seen(node)
        if seen:
            self.matches[MACROS].add(unique_id)
            self.matches[MODIFIED].add(unique_id)
        known = {chain[-1] for chain in seen}
        return [
            # v2 keeps a snapshot's own code as a macro too, which would say the same thing twice.
            *(self._macro_reason(MACROS, chain) for chain in seen if not chain[-1].startswith("snapshot.")),
            *(self._macro_reason(None, chain) for chain in self._pair.macros.real(node) if chain[-1] not in known),
        ]

    def _macro_reason(self, selector: str | None, chain: Chain) -> Evidence:
        macros, changed = self._pair.macros, chain[-1]
        self._used_macros.add(changed)
        old, new = macros.sql(changed)
        kind: ChangeKind = "edit" if changed in macros.edited else "engine"
        if old and new and old != new and old.replace("\r\n", "\n") == new.replace("\r\n", "\n"):
            kind = "environment"
        reason = Reason(selector, ("macros", changed, "macro_sql"), old, new, chain)
        return Evidence(reason, kind, selects=bool(selector), matters=True)

    def _compare(self, unique_id: str, old: RawEntry, new: RawEntry, of_macros: list[Evidence]) -> list[Evidence]:
        keys = differing_keys(old, new)
        real = self._real_differences(old, new, keys)
        evidence = list(self._explained(self._engine_differences(unique_id, old, new), real, old, new))
        if self._pair.macros.naming and any(
            each.path[0] in LOCATION_KEYS and each.kind != "environment" for each in real
        ):
            evidence += [self._macro_reason(None, chain) for chain in self._pair.macros.naming]
        same_source = "compiled_code" in keys and not any(each.matters for each in (*evidence, *of_macros))
        if same_source and (texts := compiled_change(self._pair, unique_id, old, new)):
            evidence.append(Evidence(Reason(None, ("compiled_code",), *texts), "unknown", matters=True))
        return evidence

    def _real_differences(self, old: RawEntry, new: RawEntry, keys: list[str]) -> list[Difference]:
        real = list(field_differences(self._pair, old, new, keys))
        if "config" in keys or "unrendered_config" in keys:
            real += config_differences(self._pair, old, new)
        if not any(each.subject in _PLACING_SUBJECTS and each.path[0] == "config" for each in real):
            real += relation_differences(self._pair, old, new)
        return real

    def _engine_differences(self, unique_id: str, old: RawEntry, new: RawEntry) -> list[tuple[str, FieldPath, bool]]:
        comparison = self._pair.comparison
        resource_checks = comparison.kinds.get(compared_kind(self._pair.local.nodes[unique_id].type, new), _UNCOMPARED)
        if comparison.reread:
            comparison.reread(old, new)
        found = [
            (check.selector, path, check.in_modified)
            for check in resource_checks.checks
            for path in check.find(old, new)
        ]
        for selector, _, in_modified in found:
            self.matches[selector].add(unique_id)
            if in_modified:
                self.matches[MODIFIED].add(unique_id)
        return found

    def _explained(
        self, found: list[tuple[str, FieldPath, bool]], real: list[Difference], old: RawEntry, new: RawEntry
    ) -> Iterator[Evidence]:
        """What the engine found, each with the kind of the real difference behind it; then what it passed over."""
        explained: set[Difference] = set()
        for selector, path, selects in found:
            behind = [each for each in real if _stands_behind(each, path)]
            explained.update(behind)
            is_digest = behind and path[-1:] in ((), ("checksum",))
            for shown in [each.path for each in behind] if is_digest else [path]:
                kind, matters = _strongest(each.kind for each in behind), any(each.matters for each in behind)
                for reason in self._reasons(selector, shown, old, new):
                    yield Evidence(reason, kind, selects, matters)
        for each in real:
            if each not in explained:
                for reason in self._reasons(None, each.path, old, new):
                    yield Evidence(reason, each.kind, matters=each.matters)

    def _reasons(self, selector: str | None, path: FieldPath, old: RawEntry, new: RawEntry) -> list[Reason]:
        return self._explainer.reasons(selector, path, at(old, path), at(new, path)) if path else [Reason(selector, ())]

    def _add_modified(self, unique_id: str, evidence: list[Evidence]) -> None:
        matched = unique_id in self.matches[MODIFIED]
        missed = [each for each in evidence if each.matters and not each.selects and each.kind in ("edit", "unknown")]
        if missed and not matched:
            self.overlooked.add(unique_id)
        deciding = [each for each in evidence if each.selects] + missed
        kind = _strongest(each.kind for each in deciding or evidence)
        # That another target has another schema goes without saying beside any other reason.
        telling = [each for each in evidence if each.reason.selector or each.kind != "environment"] or evidence
        self.changes[unique_id] = Change(unique_id, "modified", kind, matched, [each.reason for each in telling])

    def _add_presence(self, unique_id: str, status: Status, selector: str | None, has: Side, lacks: Side) -> None:
        pair, node = self._pair, has.nodes[unique_id]
        kind: ChangeKind = "edit"
        if disabled := lacks.entry(unique_id) if unique_id in lacks.nodes else lacks.disabled_entry(unique_id):
            entries = (disabled, has.entry(unique_id))
            kinds = [each.kind for each in config_differences(pair, *entries) if each.subject == "enabled"]
            kind = kinds[0] if kinds and node.type != "test" else rendered_kind(pair)
        elif not pair.same_writer and node.type in _WRITER_DEPENDENT:
            kind = "unknown" if node.type in lacks.types else "engine"
        elif node.type == "test" and (not pair.same_family or pair.retargeted):
            kind = (
                "edit" if any(parent not in lacks.nodes for parent in node.parents) or pair.same_family else "unknown"
            )
        reason = Reason(selector, ("config", "enabled"), status != "added", status == "added")
        self.changes[unique_id] = Change(unique_id, status, kind, False, [reason if disabled else Reason(selector, ())])

    def _add_removed(self) -> None:
        paired = set(self._renamed.values())
        for unique_id, node in self._pair.state.nodes.items():
            remaining = self._pair.local.nodes.get(unique_id)
            if node.enabled and not (remaining and remaining.enabled) and unique_id not in paired:
                self._add_presence(unique_id, "removed", None, self._pair.state, self._pair.local)

    def _add_unused_macros(self) -> None:
        """An edited macro that no node is known to run is a change of its own."""
        macros = self._pair.macros
        for unique_id in sorted(macros.edited):
            if unique_id not in self._used_macros:
                old, new = macros.sql(unique_id)
                status: Status = "added" if old is None else "removed" if new is None else "modified"
                reason = Reason(None, ("macro_sql",), old, new)
                self.changes[unique_id] = Change(unique_id, status, "edit", False, [reason])


def _strongest(kinds: Iterable[ChangeKind]) -> ChangeKind:
    return min(kinds, key=_STRONGEST_FIRST.index, default="engine")


def _stands_behind(difference: Difference, path: FieldPath) -> bool:
    if not path or path[0] == "columns":
        return path in ((), difference.path)
    if path == ("contract", "checksum"):
        return difference.subject in ("contract", "materialized")
    return difference.subject == subject_of(path) and (
        difference.subject != "contract" or "contract" in difference.path
    )


def _renamed_tests(pair: Pair) -> dict[str, str]:
    """v2 takes a test with a new id for the state's only test of the same type, arguments, column and node."""
    unknown = [key for key, node in pair.local.nodes.items() if node.type == "test" and key not in pair.state.nodes]
    parents = {parent for key in unknown for parent in pair.local.nodes[key].parents}
    candidates = defaultdict(list)
    for key, node in pair.state.nodes.items():
        if node.type == "test" and not parents.isdisjoint(node.parents):
            candidates[_signature(pair.state.entry(key))].append(key)
    candidates.pop(None, None)
    found = {key: candidates.get(_signature(pair.local.entry(key)), []) for key in unknown}
    return {key: previous[0] for key, previous in found.items() if len(previous) == 1}


def _signature(test: RawEntry) -> bytes | None:
    metadata = mapping(test.get("test_metadata"))
    if not metadata or not test.get("attached_node"):
        return None
    arguments = mapping(metadata.get("kwargs")) | {"model": None}
    parts = [metadata.get("name"), metadata.get("namespace"), test["attached_node"], test.get("column_name"), arguments]
    return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)
