"""Going through the nodes: what the engine finds in each, beside what really differs."""

from collections import defaultdict

from manifest_guard.changes.causes.code import macro_verdict
from manifest_guard.changes.causes.explanation import Difference, Explanation, strongest
from manifest_guard.changes.causes.seeds import matches_older_hash
from manifest_guard.changes.compiled import CompiledChanges
from manifest_guard.changes.differences import (
    PLACING_SUBJECTS,
    config_differences,
    field_differences,
    relation_differences,
)
from manifest_guard.changes.evidence import Evidence, Found, Matcher
from manifest_guard.changes.macros import Chain
from manifest_guard.changes.non_json_values import as_held, unsaved_values
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.presence import Presence, external_differences, renamed_sources, renamed_tests
from manifest_guard.changes.project_files import own_file
from manifest_guard.engines.comparison.checks import (
    MACROS,
    MODIFIED,
    NEW,
    ResourceChecks,
    compared_kind,
    find_differing_keys,
)
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, is_disabled, is_external
from manifest_guard.manifest.index import MAY_BE_UNSAVED_BY_V1, MAY_BE_UNSAVED_BY_V2, TUPLE, ManifestIndex, Node
from manifest_guard.results.changes import Change, Reason, Status

_UNCOMPARED = ResourceChecks((), frozenset())


class NodeComparer:
    """`matches` holds the nodes that each selector matches, before tests and descendants are added."""

    def __init__(self, pair: Pair) -> None:
        self.matches: dict[str, set[str]] = defaultdict(set)
        self.changes: dict[str, Change] = {}
        self.differences: dict[str, list[Difference]] = {}
        """What really differs in each node that was compared, whatever the engine makes of it."""
        self.overlooked: set[str] = set()
        """The nodes with a change that matters and that `state:modified` does not match."""
        self.untouched: set[str] = set()
        """Nodes that are the same in both manifests, which the engine may match all the same."""
        self.suspects: list[str] = []
        """The nodes in both manifests that may hold a value which JSON cannot carry."""
        self._pair = pair
        self._matcher, self._compiled, self._presence = Matcher(pair), CompiledChanges(pair), Presence(pair)
        self._renamed = renamed_tests(pair) if pair.state_rules.pairs_renamed_tests else {}
        self._renamed |= renamed_sources(pair) if pair.state_rules.finds_sources_by_name else {}
        self._macro_verdicts: dict[Chain, Explanation] = {}
        self._tuple_macros = {
            key for key, macro in pair.macros.new.items() if "config(" in macro.sql and TUPLE.search(macro.sql)
        }
        for unique_id, node in pair.local.nodes.items():
            if node.enabled:
                self._visit(unique_id, node)
        self._add_removed()
        self._add_unused_macros()

    def _visit(self, unique_id: str, node: Node) -> None:
        pair = self._pair
        previous_id = self._renamed.get(unique_id, unique_id)
        previous = pair.state.nodes.get(previous_id)
        resource_checks = pair.state_rules.kinds.get(node.type, _UNCOMPARED)
        evidence = self._macro_evidence(unique_id, node) if pair.macros.any_changed else []
        if previous is None:
            for selector in resource_checks.if_missing:
                self.matches[selector].add(unique_id)
            matching = next((selector for selector in (NEW, MODIFIED) if selector in resource_checks.if_missing), None)
            self._add_presence(unique_id, "added", matching, pair.local, pair.state)
            return
        may_be_unsaved = self._may_be_unsaved(node)
        if may_be_unsaved:
            self.suspects.append(unique_id)
        is_compared = previous is not node or not resource_checks.trusts_text or may_be_unsaved
        if not is_compared and not evidence:
            return
        new = pair.local.entry(unique_id)
        if previous is node and not evidence:
            self.untouched.add(unique_id)
        if is_compared:
            unsaved = list(unsaved_values(pair, new)) if may_be_unsaved else []
            evidence = self._compare(unique_id, pair.state.entry(previous_id), new, unsaved, evidence) + evidence
        if node.type == "snapshot" and any(each.selects and not each.reason.chain for each in evidence):
            # v2 keeps a snapshot's own code as a macro too, which would say the same thing twice.
            evidence = [each for each in evidence if not _is_snapshots_macro(each.reason)]
        if evidence:
            self._add_modified(unique_id, evidence, own_file(new))

    def _may_be_unsaved(self, node: Node) -> bool:
        if self._pair.engine.family == "v2":
            return bool(node.traits & MAY_BE_UNSAVED_BY_V2)
        return bool(node.traits & MAY_BE_UNSAVED_BY_V1) or not self._tuple_macros.isdisjoint(node.macros)

    def _macro_evidence(self, unique_id: str, node: Node) -> list[Evidence]:
        seen = self._pair.macros.seen(node)
        if seen:
            self.matches[MACROS].add(unique_id)
            self.matches[MODIFIED].add(unique_id)
        known = {chain[-1] for chain in seen}
        return [
            *(self._macro_reason(MACROS, chain) for chain in seen),
            *(self._macro_reason(None, chain) for chain in self._pair.macros.real(node) if chain[-1] not in known),
        ]

    def _macro_reason(self, selector: str | None, chain: Chain) -> Evidence:
        if chain not in self._macro_verdicts:
            self._macro_verdicts[chain] = macro_verdict(self._pair, chain)
        kind, cause, file = self._macro_verdicts[chain]
        old, new = self._pair.macros.sql(chain[-1])
        reason = Reason(selector, ("macros", chain[-1], "macro_sql"), old, new, chain, cause, file)
        return Evidence(reason, kind, selects=bool(selector), matters=True)

    def _compare(
        self, unique_id: str, old: RawEntry, new: RawEntry, unsaved: list[Difference], of_macros: list[Evidence]
    ) -> list[Evidence]:
        pair = self._pair
        if old["contract"].get("enforced") or old.get("constraints") or old["columns"] != new["columns"]:
            pair.align(old, new)
        keys = find_differing_keys(old, new)
        real = list(external_differences(old, new)) if is_external(new) else self._real_differences(old, new, keys)
        if new.get("resource_type") == "test" and unique_id in pair.state.nodes and is_disabled(old):
            switched = self._presence.verdict(unique_id, pair.local, pair.state)[0]
            real = [switched.on(("config", "enabled"), "enabled", True)]
        self.differences[unique_id] = list(real)
        found = self._engine_differences(unique_id, old, new, unsaved)
        compared = {each.path for each in found}
        real += (each for each in unsaved if each.path in compared or each.path[:1] in compared)
        evidence = self._matcher.evidence(found, real, old, new)
        if pair.macros.naming and any(each.path[0] in LOCATION_KEYS and each.kind != "environment" for each in real):
            evidence += [self._macro_reason(None, chain) for chain in pair.macros.naming]
        is_edited = any(each.matters and each.kind in ("edit", "unknown") for each in (*evidence, *of_macros))
        is_explained = is_edited or any(each.matters for each in evidence) or any(each.selects for each in of_macros)
        if "compiled_code" in keys and not is_explained and (texts := self._compiled.texts(unique_id, old, new)):
            kind, cause, _ = self._compiled.verdict(unique_id, new, texts)
            evidence.append(Evidence(Reason(None, ("compiled_code",), *texts, cause=cause), kind, matters=True))
        return evidence

    def _real_differences(self, old: RawEntry, new: RawEntry, keys: list[str]) -> list[Difference]:
        real = list(field_differences(self._pair, old, new, keys))
        if "config" in keys or "unrendered_config" in keys:
            real += config_differences(self._pair, old, new)
        if not any(each.subject in PLACING_SUBJECTS and each.path[0] == "config" for each in real):
            real += relation_differences(self._pair, old, new)
        return real

    def _engine_differences(
        self, unique_id: str, old: RawEntry, new: RawEntry, unsaved: list[Difference]
    ) -> list[Found]:
        pair, resource_type = self._pair, self._pair.local.nodes[unique_id].type
        if pair.state_rules.reread:
            pair.state_rules.reread(old, new)
        if unsaved:
            new = as_held(new, (each.path for each in unsaved))
        if (
            resource_type == "seed"
            and old.get("checksum") != new.get("checksum")
            and matches_older_hash(pair, old, new)
        ):
            new = new | {"checksum": old.get("checksum")}
        checks = pair.state_rules.kinds.get(compared_kind(resource_type, new), _UNCOMPARED).checks
        found = [Found(check.selector, path, check.in_modified) for check in checks for path in check.find(old, new)]
        for each in found:
            self.matches[each.selector].add(unique_id)
            if each.selects:
                self.matches[MODIFIED].add(unique_id)
        return found

    def _add_modified(self, unique_id: str, evidence: list[Evidence], file: str) -> None:
        matched = unique_id in self.matches[MODIFIED]
        missed = [each for each in evidence if each.matters and not each.selects and each.kind in ("edit", "unknown")]
        if missed and not matched:
            self.overlooked.add(unique_id)
        deciding = [each for each in evidence if each.selects] + missed
        kind = strongest(each.kind for each in deciding or evidence)
        # That another target has another schema goes without saying beside any other reason.
        telling = [each for each in evidence if each.reason.selector or each.kind != "environment"] or evidence
        self.changes[unique_id] = Change(unique_id, "modified", kind, matched, [each.reason for each in telling], file)

    def _add_presence(
        self, unique_id: str, status: Status, selector: str | None, has: ManifestIndex, lacks: ManifestIndex
    ) -> None:
        (kind, cause, file), is_switched = self._presence.verdict(unique_id, has, lacks)
        reason = Reason(selector, (), cause=cause, file=file)
        if is_switched:
            reason = reason._replace(path=("config", "enabled"), old=status != "added", new=status == "added")
        self.changes[unique_id] = Change(unique_id, status, kind, False, [reason], own_file(has.entry(unique_id)))

    def _add_removed(self) -> None:
        paired = set(self._renamed.values())
        for unique_id, node in self._pair.state.nodes.items():
            remaining = self._pair.local.nodes.get(unique_id)
            if node.enabled and not (remaining and remaining.enabled) and unique_id not in paired:
                self._add_presence(unique_id, "removed", None, self._pair.state, self._pair.local)

    def _add_unused_macros(self) -> None:
        """An edited macro that no node is known to run is a change of its own."""
        macros = self._pair.macros
        for unique_id in sorted(macros.edited.difference(chain[-1] for chain in self._macro_verdicts)):
            old, new = macros.sql(unique_id)
            status: Status = "added" if old is None else "removed" if new is None else "modified"
            file = macros.macro(unique_id).file.replace("\\", "/")
            reason = Reason(None, ("macro_sql",), old, new)
            self.changes[unique_id] = Change(unique_id, status, "edit", False, [reason], file)


def _is_snapshots_macro(reason: Reason) -> bool:
    return bool(reason.chain) and reason.chain[-1].startswith("snapshot.")
