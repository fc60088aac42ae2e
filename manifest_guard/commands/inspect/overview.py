"""What a manifest holds, and what takes its space."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import orjson

from manifest_guard.commands.inspect.survey import Survey
from manifest_guard.manifest.entry import GRAPH_SECTIONS, is_disabled, mapping
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

_COUNTED_SECTIONS = GRAPH_SECTIONS | {"macros", "docs", "groups", "disabled"}
# Weighing each field costs as much as parsing it, so past the first batches of nodes only some are weighed.
_WEIGH_FIRST, _THEN_EVERY = 8, 23


class Overview(NamedTuple):
    manifest: ManifestResult
    packages: dict[str, dict[str, int]]
    """For each package, how many entries it has of each kind."""
    section_bytes: dict[str, int]
    node_field_bytes: dict[str, int]
    """The share of each field in `nodes`. Estimated in a large file."""

    @property
    def counts(self) -> dict[str, int]:
        return dict(sum(map(Counter, self.packages.values()), Counter[str]()).most_common())

    @property
    def schema_version(self) -> str | None:
        """Such as "v12"."""
        address = self.manifest.metadata.get("dbt_schema_version")
        return address.rpartition("/")[2].removesuffix(".json") if isinstance(address, str) else None


class OverviewSurvey(Survey):
    def __init__(self) -> None:
        self._entries: Counter[tuple[str, ...]] = Counter()
        self._section_bytes: Counter[str] = Counter()
        self._field_bytes: defaultdict[str, int] = defaultdict(int)
        self._node_batches = 0

    def feed(self, batch: Batch) -> None:
        self._section_bytes[batch.section] += len(batch.raw)
        if batch.section in _COUNTED_SECTIONS:
            self._count(batch.section, batch.entries)
        if batch.section == "nodes":
            self._node_batches += 1
            if self._node_batches <= _WEIGH_FIRST:
                self._weigh(batch.entries, 1)
            elif self._node_batches % _THEN_EVERY == 0:
                self._weigh(batch.entries, _THEN_EVERY)

    def _count(self, section: str, entries: dict[str, Any]) -> None:
        for key, entry in entries.items():
            parts = f"{key}.".split(".", 2)
            kind, package = parts[0], parts[1]
            if section == "disabled" or is_disabled(entry):
                kind = "disabled"
            elif section == "docs" and kind != "doc":  # before dbt 1.4, their ids start with the package
                kind, package = "doc", kind
            self._entries[package, kind] += 1

    def _weigh(self, nodes: dict[str, Any], stands_for: int) -> None:
        for node in nodes.values():
            for field, value in mapping(node).items():
                self._field_bytes[field] += stands_for * (len(field) + len(orjson.dumps(value)) + len('"":,'))

    def overview(self, manifest: ManifestResult) -> Overview:
        packages: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for (package, kind), count in self._entries.most_common():
            packages[package][kind] = count
        scale = self._section_bytes["nodes"] / (sum(self._field_bytes.values()) or 1)
        fields = {field: round(size * scale) for field, size in Counter(self._field_bytes).most_common()}
        return Overview(manifest, dict(packages), dict(self._section_bytes.most_common()), fields)
