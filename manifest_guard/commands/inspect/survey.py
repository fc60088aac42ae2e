"""What the three questions of `inspect` share."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import translate
from typing import Any, NamedTuple

import orjson

from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import GRAPH_SECTIONS, TEST_KINDS, is_disabled, kind_of, mapping, name_of, route_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult
from manifest_guard.words import join_words


class Survey(ABC):
    """A scan that gathers facts, not findings."""

    complete = False
    """Whether the pass reached the end of the file."""

    @abstractmethod
    def feed(self, batch: Batch) -> None: ...

    def findings(self) -> Iterable[Finding]:
        self.complete = True
        return ()


class NodePattern:
    """A unique id, a name with or without its package, or a glob of either."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Without a dot it is only a name, so that `*shop*` does not match everything in the package shop.
        qualifiers = "{0,2}" if "." in text else "{2}"
        before = rf"(?:[^.]*\.){qualifiers}|(?:source|unit_test)\.[^.]*\.[^.]*\."
        glob = translate(text)[: -len(r"\Z")]
        version_or_hash = r"\.v[\w.]+|\.[0-9a-f]{10}"
        self.matches = re.compile(f"(?:{before})(?:{glob}|{re.escape(text)})(?:{version_or_hash})?").fullmatch

    def not_found(self, ids: Iterable[str], where: str) -> GuardError:
        names = {name_of(key).lower(): name_of(key) for key in ids if kind_of(key) not in TEST_KINDS}
        wanted = self.text.lower().strip("*")
        wanted = name_of(wanted) if wanted.count(".") > 1 else wanted
        near = get_close_matches(wanted, names, cutoff=0.7) or sorted(name for name in names if wanted in name)[:3]
        hint = (
            f"Did you mean {join_words(map(names.__getitem__, near), 'or')}?" if near else "Globs work, as in 'fct_*'."
        )
        return GuardError(f"nothing in {where} is called {self.text}. {hint}")


def entries_of(batch: Batch) -> Iterator[tuple[str, Any]]:
    """The graph's entries in a batch, the disabled ones included."""
    if batch.section in GRAPH_SECTIONS:
        return iter(batch.entries.items())
    shelved = batch.entries.items() if batch.section == "disabled" else ()
    return ((key, versions[0]) for key, versions in shelved if isinstance(versions, list) and versions)


def refusals(result: ManifestResult) -> dict[tuple[str | int, ...], dict[str, None]]:
    """The engines that refuse a config, by the entry's id and each prefix of the path within its config."""
    engines: defaultdict[tuple[str | int, ...], dict[str, None]] = defaultdict(dict)
    for finding in (each for each in result.findings if each.refuses):
        for path in (each for each in finding.paths if route_of(each)[:1] == ("config",)):
            field = route_of(path)
            for end in range(2, len(field) + 1):
                engines[(path[1], *field[1:end])].update(dict.fromkeys(finding.engines))
    return dict(engines)


# What a manifest holds, and what takes its space.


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
