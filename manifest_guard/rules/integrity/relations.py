"""The scan that finds nodes that build the same table or view."""

from collections.abc import Iterator
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.entry import RELATION_KINDS, is_disabled, is_external, mapping_at
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.integrity import RELATION_SHARED
from manifest_guard.rules.scan import ScanContext


class RelationScan:
    """A scan that finds the relations that more than one model, seed or snapshot builds."""

    def __init__(self, context: ScanContext) -> None:
        self._relation_case = adapter_named(context.metadata.get("adapter_type")).relation_case
        self._first_builders: dict[str, str] = {}
        """For each relation, the unique id of the first node that builds it."""
        self._shared: dict[str, list[str]] = {}
        """For each relation that several nodes build, the unique ids of them all."""

    def feed(self, batch: Batch) -> None:
        """Take note of the relation that each node of the batch builds."""
        if batch.section != "nodes":
            return
        for unique_id, node in batch.entries.items():
            if not unique_id.startswith(RELATION_KINDS):
                continue
            relation = self._read_relation_name(node)
            if not relation:
                continue
            first_builder = self._first_builders.setdefault(relation, unique_id)
            if first_builder != unique_id:
                self._shared.setdefault(relation, [first_builder]).append(unique_id)

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each relation that several nodes build."""
        for relation, builders in self._shared.items():
            yield RELATION_SHARED.finding(
                f"{len(builders):,} nodes build {relation}, so the last to run replaces the rest",
                "Give each its own alias or schema.",
                occurrences=[Occurrence(("nodes", unique_id, "relation_name")) for unique_id in builders],
            )

    def _read_relation_name(self, node: Any) -> str | None:
        """Return the name of what a node builds, as the warehouse would compare it, or None if it builds nothing."""
        if not isinstance(node, dict) or is_disabled(node) or is_external(node):
            return None
        name = node.get("relation_name")
        if mapping_at(node, "config").get("materialized") == "ephemeral" or not isinstance(name, str):
            return None
        if self._relation_case == "ignored":
            return name.lower()
        if self._relation_case == "ignored unless quoted":
            return ".".join(part if '"' in part else part.lower() for part in name.split("."))
        return name
