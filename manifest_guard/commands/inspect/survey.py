"""Holds what the questions of `inspect` share: the kind of scan they use, and the ways to pick out entries."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import translate
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import choose_default_engines
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import GRAPH_SECTIONS, TEST_KINDS, kind_of, name_of, route_of
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult
from manifest_guard.words import join_words

ConfigRefusals = dict[tuple[str | int, ...], dict[str, None]]
"""The names of the engines that refuse a config, as an ordered set, by a key such as (unique id, "meta", "owner")."""

# This matches the start of a unique id whose name comes after three parts, as in `source.shop.raw.orders`.
_THREE_QUALIFIERS = r"(?:source|unit_test)\.[^.]*\.[^.]*\."
# This matches what may follow the name in a unique id: a model's version, or a generic test's hash.
_VERSION_OR_HASH = r"\.v[\w.]+|\.[0-9a-f]{10}"


class Survey(ABC):
    """A scan that gathers facts, not findings."""

    is_complete = False
    """Whether the pass reached the end of the file."""

    @abstractmethod
    def feed(self, batch: Batch) -> None:
        """Gather the facts in one batch."""

    def findings(self) -> Iterable[Finding]:
        """Return no findings. A scan is asked for them only after the last batch, so this marks the survey complete."""
        self.is_complete = True
        return ()


class IndexSurvey(Survey):
    """A survey that fills an index. It changes the entries a little, so it must come after every other scan."""

    def __init__(self, index: ManifestIndex) -> None:
        self._index = index

    def feed(self, batch: Batch) -> None:
        """Index one batch."""
        self._index.feed(batch)


class OpenedManifest(NamedTuple):
    """A manifest that has been read into an index."""

    result: ManifestResult
    manifest: ManifestIndex
    file: Path
    project: Path | None
    """The folder of its project, if one is at hand."""

    @property
    def engine(self) -> Engine:
        """The engine that wrote it, or the nearest that is known."""
        return choose_default_engines(self.manifest.metadata)[0]


class NodePattern:
    """The NODE argument: a unique id, a name with or without its package, or a glob of either."""

    def __init__(self, text: str) -> None:
        self.text = text
        # A unique id starts with two qualifiers, the kind and the package, and the text may include them.
        # Without a dot it is only a name, so that `*shop*` does not match everything in the package shop.
        skipped_count = "{0,2}" if "." in text else "{2}"
        qualifiers = rf"(?:[^.]*\.){skipped_count}|{_THREE_QUALIFIERS}"
        glob = translate(text)[: -len(r"\Z")]  # Without its anchor, a version or a hash can follow it.
        self.matches = re.compile(f"(?:{qualifiers})(?:{glob}|{re.escape(text)})(?:{_VERSION_OR_HASH})?").fullmatch
        """Takes a unique id, and returns a true value if the pattern names it."""

    def explain_no_match(self, unique_ids: Iterable[str], manifest_path: str) -> GuardError:
        """Return the error for a pattern that matched nothing, with the nearest names among `unique_ids`."""
        names = [name_of(unique_id) for unique_id in unique_ids if kind_of(unique_id) not in TEST_KINDS]
        name_by_lower_case = {name.lower(): name for name in names}
        wanted = self.text.lower().strip("*")
        if wanted.count(".") > 1:  # It is a unique id.
            wanted = name_of(wanted)

        nearest = get_close_matches(wanted, name_by_lower_case, cutoff=0.7)
        if not nearest:
            nearest = sorted(name for name in name_by_lower_case if wanted in name)[:3]
        hint = "Globs work, as in 'fct_*'."
        if nearest:
            hint = f"Did you mean {join_words([name_by_lower_case[name] for name in nearest], 'or')}?"
        holder, _, column = wanted.rpartition(".")
        if holder in name_by_lower_case:
            hint = f"For a column, write `{name_by_lower_case[holder]} --column {column}`."
        return GuardError(f"nothing in {manifest_path} is called {self.text}. {hint}")


def list_graph_entries(batch: Batch) -> Iterable[tuple[str, Any]]:
    """Return the unique id and entry of each member of the graph in a batch, the disabled ones included."""
    if batch.section in GRAPH_SECTIONS:
        return batch.entries.items()
    if batch.section != "disabled":
        return ()
    # This section has a list of entries for each unique id. The first stands for them all.
    return [
        (unique_id, versions[0])
        for unique_id, versions in batch.entries.items()
        if isinstance(versions, list) and versions
    ]


def index_config_refusals(result: ManifestResult) -> ConfigRefusals:
    """Return the engines that refuse each config. A refusal of `meta.owner` counts for `meta` too."""
    engines: ConfigRefusals = defaultdict(dict)
    for finding in result.findings:
        if not finding.refuses:
            continue
        for path in finding.paths:
            route = route_of(path)
            if not route or route[0] != "config":
                continue
            unique_id = path[1]
            for end in range(2, len(route) + 1):
                engines[(unique_id, *route[1:end])].update(dict.fromkeys(finding.engines))
    return dict(engines)
