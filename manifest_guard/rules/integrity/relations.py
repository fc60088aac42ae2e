"""Two nodes that build one relation."""

from collections.abc import Iterator
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.entry import RELATION_KINDS, is_disabled, is_external, mapping_at
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.integrity import RELATION_SHARED
from manifest_guard.rules.scan import ScanContext


class RelationScan:
    def __init__(self, context: ScanContext) -> None:
        self._case = adapter_named(context.metadata.get("adapter_type")).relation_case
        self._first_builder: dict[str, str] = {}
        self._shared: dict[str, list[str]] = {}

    def feed(self, batch: Batch) -> None:
        if batch.section != "nodes":
            return
        for key, node in batch.entries.items():
            relation = key.startswith(RELATION_KINDS) and self._relation(node)
            if relation and (first := self._first_builder.setdefault(relation, key)) != key:
                self._shared.setdefault(relation, [first]).append(key)

    def findings(self) -> Iterator[Finding]:
        for relation, builders in self._shared.items():
            yield RELATION_SHARED.finding(
                f"{len(builders):,} nodes build {relation}, so the last to run replaces the rest",
                "Give each its own alias or schema.",
                occurrences=[Occurrence(("nodes", key, "relation_name")) for key in builders],
            )

    def _relation(self, node: Any) -> str | None:
        """The name of what `node` builds, spelled as the warehouse would compare it."""
        if not isinstance(node, dict) or is_disabled(node) or is_external(node):
            return None
        name = node.get("relation_name")
        if mapping_at(node, "config").get("materialized") == "ephemeral" or not isinstance(name, str):
            return None
        if self._case == "ignored":
            return name.lower()
        if self._case == "ignored unless quoted":
            return ".".join(part if '"' in part else part.lower() for part in name.split("."))
        return name
