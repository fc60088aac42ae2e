"""Answers `inspect --config KEY`: each distinct value of one config, or for several a row for each node."""

from collections import defaultdict
from collections.abc import Sequence, Set
from difflib import get_close_matches
from typing import Any, NamedTuple

import orjson

from manifest_guard.commands.inspect.survey import (
    ConfigRefusals,
    NodePattern,
    Survey,
    index_config_refusals,
    list_graph_entries,
)
from manifest_guard.manifest.entry import HOOK_KEYS, TEST_KINDS, kind_of, mapping_at
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

_NOT_SET = b""  # This stands for the JSON text of a config that an entry does not have.


class DistinctValue(NamedTuple):
    """One value of the config, with the entries that have it."""

    is_set: bool
    """False for the entries that lack the config, whose `value` is None."""
    value: Any
    unique_ids: list[str]
    refused_ids: list[str]
    """Those of `unique_ids` on which an engine refuses it. The same value can be fine on another kind of node."""
    refused_by: list[str]
    """The names of those engines."""


class ConfigValues(NamedTuple):
    """All the values of one config, the most frequent first."""

    manifest: ManifestResult
    key: str
    values: list[DistinctValue]
    similar_keys: list[str]
    """The keys that the user may have meant. There are some only when no entry has the key."""


class ConfigTable(NamedTuple):
    """The values of several configs, node by node."""

    manifest: ManifestResult
    configs: Sequence[ConfigValues]
    rows: dict[str, list[DistinctValue]]
    """For each node, its value of each config. Tests come last."""


def make_config_table(configs: Sequence[ConfigValues], *, keeps_empty_rows: bool) -> ConfigTable:
    """Return a row for each node that has any of the configs, or with `keeps_empty_rows` for each that was counted."""
    rows: defaultdict[str, list[DistinctValue]] = defaultdict(list)
    for config in configs:
        for value in config.values:
            for unique_id in value.unique_ids:
                rows[unique_id].append(value)
    kept = [unique_id for unique_id, row in rows.items() if keeps_empty_rows or any(value.is_set for value in row)]
    kept.sort(key=lambda unique_id: (kind_of(unique_id) in TEST_KINDS, unique_id))
    return ConfigTable(configs[0].manifest, configs, {unique_id: rows[unique_id] for unique_id in kept})


class ConfigSurvey(Survey):
    """A survey that groups entries by their value of one config."""

    def __init__(self, key: str, pattern: NodePattern | None) -> None:
        """`key` may be dotted, as in `meta.owner`. With a `pattern`, only the entries that match it are counted."""
        self._key = key
        name = key.removeprefix("+").removeprefix("config.")
        # A project may spell a hook's key with an underscore, but the manifest has a hyphen.
        self._route = HOOK_KEYS.get(name, name).split(".")
        self._pattern = pattern
        self._ids_by_json: defaultdict[bytes, list[str]] = defaultdict(list)
        self._counted_ids: set[str] = set()
        self._has_found_key = False
        # These two serve only to suggest what the user may have meant.
        self._unmatched_ids: list[str] = []
        self._other_keys: set[str] = set()

    def feed(self, batch: Batch) -> None:
        """File each entry of the batch under the JSON text of its value."""
        *outer_keys, last_key = self._route
        for unique_id, entry in list_graph_entries(batch):
            if self._pattern and not self._pattern.matches(unique_id):
                self._unmatched_ids.append(unique_id)
                continue
            if unique_id in self._counted_ids:  # It is a disabled namesake of an enabled node.
                continue
            self._counted_ids.add(unique_id)
            container = mapping_at(entry, "config")
            for key in outer_keys:
                container = mapping_at(container, key)
            if last_key in container:
                self._has_found_key = True
                self._ids_by_json[orjson.dumps(container[last_key], option=orjson.OPT_SORT_KEYS)].append(unique_id)
            else:
                self._ids_by_json[_NOT_SET].append(unique_id)
                if not self._has_found_key:
                    self._other_keys.update(container)

    def build_answer(self, manifest: ManifestResult, selected: Set[str] | None) -> ConfigValues:
        """Return the values that were found, in the selected nodes if any are given.

        Raise GuardError if the pattern matched nothing.
        """
        if self._pattern and not self._ids_by_json:
            raise self._pattern.explain_no_match(self._unmatched_ids, manifest.path)
        refusals = index_config_refusals(manifest)
        found = {
            json_text: [unique_id for unique_id in unique_ids if selected is None or unique_id in selected]
            for json_text, unique_ids in self._ids_by_json.items()
        }
        most_frequent_first = sorted(filter(found.__getitem__, found), key=lambda text: (-len(found[text]), text))
        values = [self._describe_value(text, sorted(found[text]), refusals) for text in most_frequent_first]
        return ConfigValues(manifest, self._key, values, self._suggest_keys())

    def _describe_value(self, json_text: bytes, unique_ids: list[str], refusals: ConfigRefusals) -> DistinctValue:
        refused_ids = []
        engines: dict[str, None] = {}
        if refusals:
            for unique_id in unique_ids:
                key = (unique_id, *self._route)
                if key in refusals:
                    refused_ids.append(unique_id)
                    engines |= refusals[key]
        is_set = json_text != _NOT_SET
        value = orjson.loads(json_text) if is_set else None
        return DistinctValue(is_set, value, unique_ids, refused_ids, refused_by=list(engines))

    def _suggest_keys(self) -> list[str]:
        """Return the keys that look like the one asked for, if no entry has that."""
        if self._has_found_key:
            return []
        *outer_keys, last_key = self._route
        return [".".join((*outer_keys, key)) for key in get_close_matches(last_key, sorted(self._other_keys))]
