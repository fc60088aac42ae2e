"""Answers a plain `inspect`: how many entries of each kind a manifest holds, and what takes its space."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import orjson

from manifest_guard.commands.inspect.survey import Survey
from manifest_guard.manifest.entry import GRAPH_SECTIONS, is_disabled, mapping
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

_COUNTED_SECTIONS = GRAPH_SECTIONS | {"macros", "docs", "groups", "disabled"}
# Weighing each field costs as much as parsing it. So past the first batches of nodes, only a sample is weighed.
_BATCHES_ALWAYS_WEIGHED = 8
_SAMPLING_INTERVAL = 23


class Overview(NamedTuple):
    """The counts and sizes of one manifest. Kinds, sections and fields are listed from the largest down."""

    manifest: ManifestResult
    packages: dict[str, dict[str, int]]
    """For each package, how many entries it has of each kind."""
    section_bytes: dict[str, int]
    node_field_bytes: dict[str, int]
    """The share of each field in `nodes`. It is an estimate in a large file."""

    @property
    def counts(self) -> dict[str, int]:
        """Return how many entries there are of each kind, in all packages together."""
        totals: Counter[str] = Counter()
        for counts in self.packages.values():
            totals.update(counts)
        return dict(totals.most_common())

    @property
    def schema_version(self) -> str | None:
        """Return the version in the schema's URL, such as "v12"."""
        url = self.manifest.metadata.get("dbt_schema_version")
        if not isinstance(url, str):
            return None
        return url.rpartition("/")[2].removesuffix(".json")


class OverviewSurvey(Survey):
    """A survey that counts entries, and measures the sections and the fields of nodes."""

    def __init__(self) -> None:
        self._count_by_package_and_kind: Counter[tuple[str, str]] = Counter()
        self._section_bytes: Counter[str] = Counter()
        self._field_bytes: defaultdict[str, int] = defaultdict(int)
        self._node_batches = 0

    def feed(self, batch: Batch) -> None:
        """Count and measure one batch."""
        self._section_bytes[batch.section] += len(batch.raw)
        if batch.section in _COUNTED_SECTIONS:
            self._count_entries(batch.section, batch.entries)
        if batch.section == "nodes":
            self._node_batches += 1
            if self._node_batches <= _BATCHES_ALWAYS_WEIGHED:
                self._weigh_fields(batch.entries, batches_represented=1)
            elif self._node_batches % _SAMPLING_INTERVAL == 0:
                self._weigh_fields(batch.entries, batches_represented=_SAMPLING_INTERVAL)

    def build_answer(self, manifest: ManifestResult) -> Overview:
        """Return the overview, with the sampled sizes of the fields scaled to the true size of `nodes`."""
        packages: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for (package, kind), count in self._count_by_package_and_kind.most_common():
            packages[package][kind] = count
        scale = self._section_bytes["nodes"] / (sum(self._field_bytes.values()) or 1)
        field_bytes = {field: round(size * scale) for field, size in Counter(self._field_bytes).most_common()}
        return Overview(manifest, dict(packages), dict(self._section_bytes.most_common()), field_bytes)

    def _count_entries(self, section: str, entries: dict[str, Any]) -> None:
        for unique_id, entry in entries.items():
            parts = f"{unique_id}.".split(".", 2)  # The added dot gives even a malformed id two parts.
            kind = parts[0]
            package = parts[1]
            if section == "disabled" or is_disabled(entry):
                kind = "disabled"
            elif section == "docs" and kind != "doc":  # Before dbt 1.4, their ids start with the package.
                kind = "doc"
                package = parts[0]
            self._count_by_package_and_kind[package, kind] += 1

    def _weigh_fields(self, nodes: dict[str, Any], batches_represented: int) -> None:
        """Add up the bytes that each field of the nodes takes as compact JSON, with its key and punctuation."""
        for node in nodes.values():
            for field, value in mapping(node).items():
                size = len(field) + len(orjson.dumps(value)) + len('"":,')
                self._field_bytes[field] += batches_represented * size
