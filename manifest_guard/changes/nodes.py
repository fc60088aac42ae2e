"""Going through the nodes of two manifests, to make a `Change` of each one that differs or that the engine selects."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from manifest_guard.changes.causes.code import explain_macro
from manifest_guard.changes.causes.explanation import Difference, Explanation, pick_strongest
from manifest_guard.changes.causes.seeds import matches_older_hash
from manifest_guard.changes.compiled import CompiledChanges
from manifest_guard.changes.differences import find_differences
from manifest_guard.changes.evidence import EngineDifference, Evidence, EvidenceMatcher
from manifest_guard.changes.macros import Chain
from manifest_guard.changes.non_json_values import find_non_json_values, make_unequal_at
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.presence import Presence, find_ids_in_state
from manifest_guard.changes.project_files import own_file_of
from manifest_guard.changes.variables import VarChange
from manifest_guard.engines.comparison.checks import (
    MACROS,
    MODIFIED,
    NEW,
    ResourceChecks,
    compared_kind_of,
    find_differing_keys,
)
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, is_disabled
from manifest_guard.manifest.index import MAY_BE_UNSAVED_BY_V1, MAY_BE_UNSAVED_BY_V2, TUPLE, Node
from manifest_guard.results.changes import Change, Reason

# These are the checks for a resource type that the engine does not compare.
_NO_CHECKS = ResourceChecks(checks=(), if_missing=frozenset())


@dataclass(frozen=True, kw_only=True)
class ComparedNodes:
    """What comparing each node with its entry in the state shows. `compare_nodes` makes it."""

    changes: Mapping[str, Change]
    """The change to each node, and to each edited macro that no node runs."""
    differences: Mapping[str, Sequence[Difference]]
    """What really differs in each node that was compared, whatever the engine makes of it."""
    matches: Mapping[str, Set[str]]
    """The nodes that each `state:` selector matches, before tests and descendants are added."""
    overlooked: Set[str]
    """The nodes with a change that matters, and that `state:modified` does not match."""
    untouched: Set[str]
    """The nodes that are the same in both manifests, which the engine may match all the same."""
    non_json_suspects: Sequence[str]
    """The nodes in both manifests that may hold a value which JSON cannot carry."""


def compare_nodes(
    pair: Pair, var_changes: Mapping[str, VarChange], edited_files: Mapping[str, Reason]
) -> ComparedNodes:
    """Compare each enabled node with the state, both as the engine does and for what really differs."""
    walk = _NodeWalk(pair, var_changes, edited_files)
    for unique_id, node in pair.local.nodes.items():
        if node.enabled:
            walk.visit(unique_id, node)
    walk.record_removed_nodes()
    walk.record_unused_macros()
    return ComparedNodes(
        changes=walk.changes,
        differences=walk.differences,
        matches=walk.matches,
        overlooked=walk.overlooked,
        untouched=walk.untouched,
        non_json_suspects=walk.non_json_suspects,
    )


class _NodeWalk:
    """The working state of `compare_nodes`. Its public fields become those of `ComparedNodes`."""

    def __init__(self, pair: Pair, var_changes: Mapping[str, VarChange], edited_files: Mapping[str, Reason]) -> None:
        self.changes: dict[str, Change] = {}
        self.differences: dict[str, list[Difference]] = {}
        self.matches: dict[str, set[str]] = defaultdict(set)
        self.overlooked: set[str] = set()
        self.untouched: set[str] = set()
        self.non_json_suspects: list[str] = []

        self._pair = pair
        self._var_changes = var_changes
        self._edited_files = edited_files
        self._matcher = EvidenceMatcher(pair)
        self._compiled = CompiledChanges(pair)
        self._presence = Presence(pair)
        self._ids_in_state = find_ids_in_state(pair)
        self._macro_explanations: dict[Chain, Explanation] = {}
        # These macros may put a tuple into the config of a node that calls them.
        self._tuple_macros = {
            macro_id
            for macro_id, macro in pair.macros.new.items()
            if "config(" in macro.sql and TUPLE.search(macro.sql)
        }

    def visit(self, unique_id: str, node: Node) -> None:
        """Record what differs in one local node, and which selectors match it. Most nodes need no entry to be read."""
        pair = self._pair
        old_id = self._ids_in_state.get(unique_id, unique_id)
        old_node = pair.state.nodes.get(old_id)
        resource_checks = pair.state_rules.kinds.get(node.type, _NO_CHECKS)
        evidence = self._match_macros(unique_id, node) if pair.macros.any_changed else []
        if old_node is None:
            self._record_added(unique_id, resource_checks)
            return

        evidence += self._find_unrecorded_evidence(unique_id)
        is_suspect = self._may_hold_non_json_value(node)
        if is_suspect:
            self.non_json_suspects.append(unique_id)
        is_same_text = old_node is node  # The two manifests share a node whose entries are the same.
        needs_comparing = not is_same_text or not resource_checks.trusts_text or is_suspect
        if not needs_comparing and not evidence:
            return
        if is_same_text and not evidence:
            self.untouched.add(unique_id)

        new = pair.local.entry(unique_id)
        if needs_comparing:
            non_json = list(find_non_json_values(pair, new)) if is_suspect else []
            old = pair.state.entry(old_id)
            evidence = self._compare_entries(unique_id, old, new, non_json, macro_evidence=evidence) + evidence
        if node.type == "snapshot":
            evidence = _drop_repeated_snapshot_code(evidence)
        if evidence:
            self._record_modified(unique_id, evidence, own_file_of(new))

    def record_removed_nodes(self) -> None:
        """Record a change for each enabled node of the state that is now gone or disabled, and has no new id."""
        state, local = self._pair.state, self._pair.local
        with_new_id = set(self._ids_in_state.values())
        for unique_id, old_node in state.nodes.items():
            node = local.nodes.get(unique_id)
            is_gone = node is None or not node.enabled
            if old_node.enabled and is_gone and unique_id not in with_new_id:
                self.changes[unique_id] = self._presence.describe_removed(unique_id)

    def record_unused_macros(self) -> None:
        """Record a change of its own for each edited macro that no node is known to run. Call this last."""
        macros = self._pair.macros
        used = {chain[-1] for chain in self._macro_explanations}
        for macro_id in sorted(macros.edited - used):
            reason = Reason(None, ("macro_sql",), *macros.sql_of(macro_id))
            status, file = macros.status_of(macro_id), macros.file_of(macro_id)
            self.changes[macro_id] = Change(macro_id, status, "edit", selected=False, reasons=[reason], file=file)

    def _find_unrecorded_evidence(self, unique_id: str) -> list[Evidence]:
        """Return evidence of what no manifest records, so that no engine selects for it: a var, or a file."""
        if unique_id in self._edited_files:
            return [Evidence(self._edited_files[unique_id], "edit", matters=True)]
        change = self._var_changes.get(unique_id)
        if not change:
            return []
        return [Evidence(reason, "edit" if change.is_certain else "unknown", matters=True) for reason in change.reasons]

    def _may_hold_non_json_value(self, node: Node) -> bool:
        if self._pair.engine.family == "v2":
            return bool(node.traits & MAY_BE_UNSAVED_BY_V2)
        return bool(node.traits & MAY_BE_UNSAVED_BY_V1) or not self._tuple_macros.isdisjoint(node.macros)

    def _match_macros(self, unique_id: str, node: Node) -> list[Evidence]:
        """Return evidence for each changed macro that reaches the node, and record the match if the engine sees one."""
        macros = self._pair.macros
        evidence = []
        seen_ids = set()
        for chain in macros.find_seen_by_engine(node):
            self.matches[MACROS].add(unique_id)
            self.matches[MODIFIED].add(unique_id)
            seen_ids.add(chain[-1])
            evidence.append(self._make_macro_evidence(chain, selector=MACROS))
        for chain in macros.find_edited(node):
            if chain[-1] not in seen_ids:
                evidence.append(self._make_macro_evidence(chain, selector=None))
        return evidence

    def _make_macro_evidence(self, chain: Chain, selector: str | None) -> Evidence:
        """Return evidence for the macro at the end of a chain. `selector` is None if the engine passes over it."""
        if chain not in self._macro_explanations:
            self._macro_explanations[chain] = explain_macro(self._pair, chain)
        kind, cause, file = self._macro_explanations[chain]
        old_sql, new_sql = self._pair.macros.sql_of(chain[-1])
        reason = Reason(selector, ("macros", chain[-1], "macro_sql"), old_sql, new_sql, chain, cause, file)
        return Evidence(reason, kind, selects=bool(selector), matters=True)

    def _compare_entries(
        self, unique_id: str, old: RawEntry, new: RawEntry, non_json: list[Difference], macro_evidence: list[Evidence]
    ) -> list[Evidence]:
        """Return the evidence in a node's two entries, and record its real differences and the selectors that match.

        `non_json` are its values that JSON cannot carry. `macro_evidence` is only consulted, and is not returned.
        """
        pair = self._pair
        if old["contract"].get("enforced") or old.get("constraints") or old["columns"] != new["columns"]:
            pair.foreign_keys.align(old, new)
        differing_keys = find_differing_keys(old, new)
        real = find_differences(pair, old, new, differing_keys)
        # The state may keep a disabled test among its nodes. That it is now enabled is then all there is to say.
        if new.get("resource_type") == "test" and unique_id in pair.state.nodes and is_disabled(old):
            explanation = self._presence.explain_enabling(unique_id)
            real = [explanation.to_difference(("config", "enabled"), "enabled", matters=True)]
        self.differences[unique_id] = list(real)

        # This alters `old`, so it comes after the real differences are found.
        by_engine = self._run_engine_checks(unique_id, old, new, non_json)
        # A value that JSON cannot carry is a difference only where the engine trips over it.
        engine_paths = {difference.path for difference in by_engine}
        real += (value for value in non_json if value.path in engine_paths or value.path[:1] in engine_paths)
        evidence = self._matcher.match(by_engine, real, old, new)

        if pair.macros.naming_edits and _is_moved_by_more_than_target(real):
            evidence += [self._make_macro_evidence(chain, selector=None) for chain in pair.macros.naming_edits]
        if "compiled_code" in differing_keys and not _explains_compiled_sql(evidence, macro_evidence):
            evidence += self._compiled.find_evidence(unique_id, old, new)
        return evidence

    def _run_engine_checks(
        self, unique_id: str, old: RawEntry, new: RawEntry, non_json: list[Difference]
    ) -> list[EngineDifference]:
        """Return what the engine's checks find in the entries as it holds them, and record the selectors that match."""
        pair = self._pair
        resource_type = pair.local.nodes[unique_id].type
        if pair.state_rules.reread:
            pair.state_rules.reread(old, new)
        if non_json:
            new = make_unequal_at(new, (value.path for value in non_json))
        is_changed_seed = resource_type == "seed" and old.get("checksum") != new.get("checksum")
        if is_changed_seed and matches_older_hash(pair, old, new):
            new = new | {"checksum": old.get("checksum")}

        found = []
        for check in pair.state_rules.kinds.get(compared_kind_of(resource_type, new), _NO_CHECKS).checks:
            for path in check.find(old, new):
                found.append(EngineDifference(check.selector, path, selects=check.in_modified))
                self.matches[check.selector].add(unique_id)
                if check.in_modified:
                    self.matches[MODIFIED].add(unique_id)
        return found

    def _record_added(self, unique_id: str, resource_checks: ResourceChecks) -> None:
        """Record a node that the state lacks. Its reason names `new` if that matches it, or else `modified`."""
        for selector in resource_checks.if_missing:
            self.matches[selector].add(unique_id)
        named_selector = None
        if NEW in resource_checks.if_missing:
            named_selector = NEW
        elif MODIFIED in resource_checks.if_missing:
            named_selector = MODIFIED
        self.changes[unique_id] = self._presence.describe_added(unique_id, named_selector)

    def _record_modified(self, unique_id: str, evidence: list[Evidence], file: str) -> None:
        """Record the change to a node. Its kind is the strongest among what selects it, and what should have."""
        is_matched = unique_id in self.matches[MODIFIED]
        selecting = [item for item in evidence if item.selects]
        missed = [item for item in evidence if item.matters and not item.selects and item.kind in ("edit", "unknown")]
        if missed and not is_matched:
            self.overlooked.add(unique_id)
        deciding = (selecting + missed) or evidence
        kind = pick_strongest(item.kind for item in deciding)

        # That another target has another schema goes without saying beside any other reason.
        worth_saying = [item for item in evidence if item.reason.selector or item.kind != "environment"] or evidence
        reasons = [item.reason for item in worth_saying]
        self.changes[unique_id] = Change(unique_id, "modified", kind, selected=is_matched, reasons=reasons, file=file)


def _is_moved_by_more_than_target(differences: list[Difference]) -> bool:
    return any(found.path[0] in LOCATION_KEYS and found.kind != "environment" for found in differences)


def _explains_compiled_sql(entry_evidence: list[Evidence], macro_evidence: list[Evidence]) -> bool:
    """Return True if what was found already is reason enough for other compiled SQL."""
    if any(item.matters for item in entry_evidence):
        return True
    return any(item.selects or item.kind in ("edit", "unknown") for item in macro_evidence)


def _drop_repeated_snapshot_code(evidence: list[Evidence]) -> list[Evidence]:
    """Leave out the macro in which v2 keeps a snapshot's own code, if a field of the entry selects it anyway."""
    if not any(item.selects and not item.reason.chain for item in evidence):
        return evidence
    return [item for item in evidence if not _is_about_snapshot_macro(item.reason)]


def _is_about_snapshot_macro(reason: Reason) -> bool:
    return bool(reason.chain) and reason.chain[-1].startswith("snapshot.")
