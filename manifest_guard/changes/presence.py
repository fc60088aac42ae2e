"""Why one manifest has a node that the other lacks, and which new ids an engine takes for ones that the state has.

Adding and removing are explained alike. So the code here calls the manifest with the node `has`, and the other `lacks`.
"""

from collections import Counter, defaultdict
from functools import cached_property

import orjson

from manifest_guard.changes.causes.computed import guess_rendered_kind
from manifest_guard.changes.causes.explanation import EDIT, SAME_WRITER, UNKNOWN, Explanation
from manifest_guard.changes.differences import find_config_differences
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file_of
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.manifest.entry import TEST_KINDS, RawEntry, is_external, mapping, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Cause, Change, Reason, Status

SEMANTIC_LAYER = Cause(
    "legacy-semantic-layer",
    "dbt v2 leaves out a semantic layer that is written in the older YAML",
    "move each semantic model into its model's properties, as v2 wants",
)
_SEMANTIC_TYPES = ("semantic_model", "metric", "saved_query")
# v1 and v2 give different ids to the same node of these resource types.
_CAUSE_OF_OTHER_ID = {
    "test": Cause("test-ids", "dbt v1 and v2 give the same generic test different ids", SAME_WRITER),
    "operation": Cause("other-writer", "dbt v1 and v2 number the same on-run hook differently", SAME_WRITER),
}
# Each of these resource types came with this release line of v1.
_FIRST_RELEASE_LINE = {"unit_test": "1.8", "function": "1.11"}


class Presence:
    """An explainer of the nodes that are enabled in only one of the two manifests."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def describe_added(self, unique_id: str, selector: str | None) -> Change:
        """Return the change for a node that the state lacks or has disabled. `selector` is the one that matches it."""
        return self._describe(unique_id, "added", selector, has=self._pair.local, lacks=self._pair.state)

    def describe_removed(self, unique_id: str) -> Change:
        """Return the change for a node that the local manifest lacks or has disabled."""
        return self._describe(unique_id, "removed", selector=None, has=self._pair.state, lacks=self._pair.local)

    def explain_enabling(self, unique_id: str) -> Explanation:
        """Return why a local node is enabled, where the state has it among its nodes as disabled."""
        pair = self._pair
        return self._explain_switch(unique_id, pair.state.entry(unique_id), has=pair.local, lacks=pair.state)

    def _describe(
        self, unique_id: str, status: Status, selector: str | None, has: ManifestIndex, lacks: ManifestIndex
    ) -> Change:
        if disabled := _find_disabled_entry(lacks, unique_id):
            kind, cause, file = self._explain_switch(unique_id, disabled, has, lacks)
            is_enabled = status == "added"
            reason = Reason(selector, ("config", "enabled"), old=not is_enabled, new=is_enabled, cause=cause, file=file)
        else:
            kind, cause, file = self._explain_absence(unique_id, has, lacks)
            reason = Reason(selector, (), cause=cause, file=file)
        return Change(unique_id, status, kind, selected=False, reasons=[reason], file=own_file_of(has.entry(unique_id)))

    def _explain_switch(
        self, unique_id: str, disabled: RawEntry, has: ManifestIndex, lacks: ManifestIndex
    ) -> Explanation:
        """Return why a node is enabled in one manifest, while the other has it as the entry `disabled`."""
        pair = self._pair
        if has.nodes[unique_id].type == "test":
            inherited = self._explain_by_parent(unique_id, has, lacks)
            if inherited:
                return inherited

        is_enabled_here = has is pair.local
        if is_enabled_here:
            differences = find_config_differences(pair, disabled, has.entry(unique_id))
        else:
            differences = find_config_differences(pair, has.entry(unique_id), disabled)
        for difference in differences:
            if difference.subject != "enabled":
                continue
            cause = difference.cause
            if cause and difference.kind == "environment":
                cause = _reword_as_switch(cause, is_enabled_here=is_enabled_here)
            return Explanation(difference.kind, cause, difference.file)
        return Explanation(guess_rendered_kind(pair))

    def _explain_by_parent(self, test_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation | None:
        """Return why the other manifest lacks a parent of this test, or None. A test comes and goes with its model."""
        for parent in has.nodes[test_id].parents:
            if parent not in has.nodes or has.nodes[parent].type == "test":
                continue
            if parent in lacks.nodes and lacks.nodes[parent].enabled:
                continue
            if disabled := _find_disabled_entry(lacks, parent):
                return self._explain_switch(parent, disabled, has, lacks)
            return EDIT
        return None

    def _explain_absence(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation:
        """Return why one manifest has no trace of a node. That is an edit, unless the writers can explain it."""
        pair = self._pair
        resource_type = has.nodes[unique_id].type
        if resource_type in TEST_KINDS:
            inherited = self._explain_by_parent(unique_id, has, lacks)
            if inherited:
                return inherited
        entry = has.entry(unique_id)
        if is_external(entry):
            project = text(entry.get("package_name"))
            message = f"it belongs to the project {project}, and only one side reads it from there"
            return Explanation("edit", Cause("other-project", message))

        state_writer, local_writer = pair.writers
        writer = local_writer if lacks is pair.local else state_writer
        first_line = _FIRST_RELEASE_LINE.get(resource_type)
        if first_line and writer.family == "v1" and not writer.is_at_least(first_line):
            message = f"dbt {writer.line} has no {resource_type.replace('_', ' ')}s"
            return Explanation("engine", Cause("other-writer", message, SAME_WRITER))
        if pair.same_family:
            return EDIT
        if resource_type in _SEMANTIC_TYPES and writer.family == "v2":
            if resource_type in lacks.types:
                return UNKNOWN
            return Explanation("engine", SEMANTIC_LAYER)
        if resource_type in _CAUSE_OF_OTHER_ID:
            return self._explain_other_id(unique_id, has, lacks)
        return EDIT

    def _explain_other_id(self, unique_id: str, has: ManifestIndex, lacks: ManifestIndex) -> Explanation:
        """Return whether a test or hook, between v1 and v2, is in the other manifest under another id."""
        identity = _identify(has, unique_id)
        if not identity:
            return EDIT
        own_count = self._unmatched_identities[has][identity]
        other_count = self._unmatched_identities[lacks][identity]
        if not other_count:
            return EDIT
        if other_count < own_count:  # Some of these twins did come or go, and this may be one.
            return UNKNOWN
        return Explanation("engine", _CAUSE_OF_OTHER_ID[has.nodes[unique_id].type])

    @cached_property
    def _unmatched_identities(self) -> dict[ManifestIndex, Counter[bytes | None]]:
        """For each manifest, how many of its tests and hooks with an id that the other lacks have each identity."""
        state, local = self._pair.state, self._pair.local
        counts = {}
        for manifest, other in ((state, local), (local, state)):
            counts[manifest] = Counter(
                _identify(manifest, unique_id)
                for unique_id, node in manifest.nodes.items()
                if node.type in _CAUSE_OF_OTHER_ID and unique_id not in other.nodes
            )
        return counts


def find_ids_in_state(pair: Pair) -> dict[str, str]:
    """Return, for each local node whose id the state lacks, the id there that the engine compares it with, if any."""
    ids = {}
    if pair.state_rules.pairs_renamed_tests:
        ids.update(_match_renamed_tests(pair))
    if pair.state_rules.finds_sources_by_name:
        ids.update(_match_sources_by_name(pair))
    return ids


def _find_disabled_entry(lacks: ManifestIndex, unique_id: str) -> RawEntry | None:
    """Return the entry of a node that is known not to be enabled in this manifest. It may stand among the nodes."""
    if unique_id in lacks.nodes:
        return lacks.entry(unique_id)
    return lacks.disabled_entry(unique_id)


def _reword_as_switch(cause: Cause, *, is_enabled_here: bool) -> Cause:
    """Return the cause for an `enabled` that follows the environment, with what that does to this run."""
    if is_enabled_here:
        message = f"{cause.message}: disabled in the state, so new to every run"
        return Cause("enabled-by-target", message, "enable it in both, or --exclude it")
    return Cause("enabled-by-target", f"{cause.message}: disabled here")


def _identify(manifest: ManifestIndex, unique_id: str) -> bytes | None:
    """Return what a hook or a generic test is, in a form that v1 and v2 share. Return None for a singular test."""
    entry = manifest.entry(unique_id)
    node = manifest.nodes[unique_id]
    if node.type == "operation":
        return squeeze_spaces(entry["raw_code"]).encode(errors="replace")
    metadata = mapping(entry.get("test_metadata"))
    if not metadata:
        return None
    given = mapping(metadata.get("kwargs"))
    arguments = {name: _normalise_argument(value) for name, value in given.items() if name != "model"}
    parts = [metadata.get("name"), metadata.get("namespace"), sorted(set(node.parents)), arguments]
    return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)


def _normalise_argument(value: object) -> object:
    """Return a test's argument without what each writer adds to it: space, and the braces around a call."""
    if isinstance(value, str):
        return squeeze_spaces(value).removeprefix("{{").removesuffix("}}").strip()
    if isinstance(value, list):
        return [_normalise_argument(item) for item in value]
    return value


def _find_new_ids(pair: Pair, resource_type: str) -> list[str]:
    """Return the local nodes of this type whose id the state lacks."""
    return [
        unique_id
        for unique_id, node in pair.local.nodes.items()
        if node.type == resource_type and unique_id not in pair.state.nodes
    ]


def _match_renamed_tests(pair: Pair) -> dict[str, str]:
    """Match each new test to the state's only test of the same type, arguments, column and node, as v2 does."""
    new_tests = _find_new_ids(pair, "test")
    tested_nodes = {parent for test_id in new_tests for parent in pair.local.nodes[test_id].parents}
    old_tests_by_signature = defaultdict(list)
    for unique_id, node in pair.state.nodes.items():
        if node.type == "test" and not tested_nodes.isdisjoint(node.parents):
            old_tests_by_signature[_make_test_signature(pair.state.entry(unique_id))].append(unique_id)

    matched = {}
    for test_id in new_tests:
        signature = _make_test_signature(pair.local.entry(test_id))
        candidates = old_tests_by_signature[signature]
        if signature is not None and len(candidates) == 1:
            matched[test_id] = candidates[0]
    return matched


def _make_test_signature(test: RawEntry) -> bytes | None:
    """Return what v2 recognises a generic test by, or None for a test that is singular or attached to no node."""
    metadata = mapping(test.get("test_metadata"))
    if not metadata or not test.get("attached_node"):
        return None
    arguments = mapping(metadata.get("kwargs")) | {"model": None}
    parts = [metadata.get("name"), metadata.get("namespace"), test["attached_node"], test.get("column_name"), arguments]
    return orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)


def _match_sources_by_name(pair: Pair) -> dict[str, str]:
    """Match each source with a new id to the one in the state whose id is made of its package, source and table."""
    matched = {}
    for unique_id in _find_new_ids(pair, "source"):
        entry = pair.local.entry(unique_id)
        old_id = f"source.{entry.get('package_name', '')}.{entry.get('source_name', '')}.{entry.get('name', '')}"
        if old_id in pair.state.nodes:
            matched[unique_id] = old_id
    return matched
