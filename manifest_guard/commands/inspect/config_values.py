"""Each distinct value that one config key has."""

from collections import defaultdict
from difflib import get_close_matches
from typing import Any, NamedTuple

import orjson

from manifest_guard.commands.inspect.survey import NodePattern, Survey, entries_of, refusals
from manifest_guard.manifest.entry import mapping_at
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

_STORED_AS = {"pre_hook": "pre-hook", "post_hook": "post-hook"}
_ABSENT = b""


class DistinctValue(NamedTuple):
    is_set: bool
    value: Any
    unique_ids: list[str]
    refused: list[str]
    """Those of `unique_ids` on which an engine refuses it. The same value can be fine on another kind of node."""
    refused_by: list[str]


class ConfigValues(NamedTuple):
    manifest: ManifestResult
    key: str
    values: list[DistinctValue]
    similar_keys: list[str]
    """Only when no entry has the key."""


class ConfigSurvey(Survey):
    def __init__(self, key: str, pattern: NodePattern | None) -> None:
        self._key = key
        name = key.removeprefix("+").removeprefix("config.")
        self._route = _STORED_AS.get(name, name).split(".")
        self._pattern = pattern
        self._ids_by_json: defaultdict[bytes, list[str]] = defaultdict(list)
        self._unmatched: list[str] = []
        self._other_keys: set[str] = set()
        self._found = False

    def feed(self, batch: Batch) -> None:
        *outer, last = self._route
        for unique_id, entry in entries_of(batch):
            if self._pattern and not self._pattern.matches(unique_id):
                self._unmatched.append(unique_id)
                continue
            holder = mapping_at(entry, "config")
            for step in outer:
                holder = mapping_at(holder, step)
            if last in holder:
                self._found = True
                self._ids_by_json[orjson.dumps(holder[last], option=orjson.OPT_SORT_KEYS)].append(unique_id)
            else:
                self._ids_by_json[_ABSENT].append(unique_id)
                self._other_keys.update(() if self._found else holder)

    def values(self, manifest: ManifestResult) -> ConfigValues:
        if self._pattern and not self._ids_by_json:
            raise self._pattern.not_found(self._unmatched, manifest.path)
        refusing = {path[0]: engines for path, engines in refusals(manifest).items() if list(path[1:]) == self._route}
        values = []
        for text, ids in sorted(self._ids_by_json.items(), key=lambda item: (-len(item[1]), item[0])):
            refused = sorted(unique_id for unique_id in ids if unique_id in refusing)
            engines = list(dict.fromkeys(engine for unique_id in refused for engine in refusing[unique_id]))
            values.append(DistinctValue(text != _ABSENT, orjson.loads(text or b"null"), sorted(ids), refused, engines))
        *outer, last = self._route
        similar = [] if self._found else get_close_matches(last, sorted(self._other_keys))
        return ConfigValues(manifest, self._key, values, [".".join((*outer, key)) for key in similar])
