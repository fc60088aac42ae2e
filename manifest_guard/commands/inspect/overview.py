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
    kind_bytes: dict[str, int]
    package_bytes: dict[str, int]
    """These two count each entry with its lines in `parent_map` and `child_map`."""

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
        self._bytes_by_package_and_kind: Counter[tuple[str, str]] = Counter()

    def feed(self, batch: Batch) -> None:
        """Count and measure one batch."""
        self._section_bytes[batch.section] += len(batch.raw)
        if batch.section in _COUNTED_SECTIONS:
            owners = [_find_package_and_kind(batch.section, *item) for item in batch.entries.items()]
            self._count_by_package_and_kind.update(owners)
            self._weigh_entries(batch, owners)
        elif batch.section in ("parent_map", "child_map"):
            self._weigh_entries(batch, [_find_package_and_kind(batch.section, key, None) for key in batch.entries])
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
        kind_bytes: Counter[str] = Counter()
        package_bytes: Counter[str] = Counter()
        for (package, kind), size in self._bytes_by_package_and_kind.items():
            kind_bytes[kind] += size
            package_bytes[package] += size
        return Overview(
            manifest,
            dict(packages),
            section_bytes=dict(self._section_bytes.most_common()),
            node_field_bytes=field_bytes,
            kind_bytes=dict(kind_bytes.most_common()),
            package_bytes=dict(package_bytes.most_common()),
        )

    def _weigh_entries(self, batch: Batch, owners: list[tuple[str, str]]) -> None:
        """Share a batch's bytes among the packages and kinds of its entries. Most batches have only one."""
        weights: Counter[tuple[str, str]] = Counter(owners[:1])
        if len(set(owners)) > 1:
            for owner, (unique_id, entry) in zip(owners, batch.entries.items(), strict=True):
                weights[owner] += len(unique_id) + len(orjson.dumps(entry))
        total = weights.total()
        for owner, weight in weights.items():
            self._bytes_by_package_and_kind[owner] += len(batch.raw) * weight // total

    def _weigh_fields(self, nodes: dict[str, Any], batches_represented: int) -> None:
        """Add up the bytes that each field of the nodes takes as compact JSON, with its key and punctuation."""
        for node in nodes.values():
            for field, value in mapping(node).items():
                size = len(field) + len(orjson.dumps(value)) + len('"":,')
                self._field_bytes[field] += batches_represented * size


def _find_package_and_kind(section: str, unique_id: str, entry: Any) -> tuple[str, str]:
    kind, package, *_ = f"{unique_id}.".split(".", 2)  # The added dot gives even a malformed id two parts.
    if section == "disabled" or is_disabled(entry):
        return package, "disabled"
    if section == "docs" and kind != "doc":  # Before dbt 1.4, their ids start with the package.
        return kind, "doc"
    return package, kind
