"""One dbt engine's verdict on the parts of one manifest."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

from manifest_guard.engines.catalogue import Engine, Family
from manifest_guard.engines.loading import patches
from manifest_guard.engines.loading.blind_spots import BlindSpots
from manifest_guard.engines.loading.conflicts import conflicts_of, is_of_another_version
from manifest_guard.engines.loading.schemas import (
    OTHER_KIND,
    Schema,
    expand_references,
    read_schema,
    resolve_reference,
    schema_path,
    schema_version,
    taken_by,
)
from manifest_guard.engines.loading.validation import LoadFault, Located, Validator, taken_by_both
from manifest_guard.findings import Expected
from manifest_guard.manifest.entry import KIND_OF_SECTION, mapping

# What dbt v1 does to a manifest of an older schema before it reads it, as far as that bears on whether it loads.


_ADDED_SECTIONS = ("groups", "group_map", "unit_tests", "semantic_models", "saved_queries")
_LAST_WITH_OLD_METRICS = 9
_WITH_BARE_FILTERS = 10
_FILTERED_PARAMETERS = ("measure", "numerator", "denominator", "input_measures", "metrics")


class Upgrade:
    """From the given schema version. Nothing is altered in place, and what is malformed stays so."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._drops_metrics = version <= _LAST_WITH_OLD_METRICS
        self.added_sections = _ADDED_SECTIONS + (("metrics", "disabled") if self._drops_metrics else ())

    def section(self, name: str, value: Any) -> Any:
        if name == "metrics" and self._drops_metrics:
            return {}
        if not isinstance(value, dict):
            return value
        if name == "docs":
            return {key: doc | {"resource_type": "doc"} if isinstance(doc, dict) else doc for key, doc in value.items()}
        if name == "disabled":
            return {key: self._disabled(key, entries) for key, entries in value.items()}
        if name in ("nodes", "exposures", "metrics"):
            return {key: self._entry(entry, is_metric=name == "metrics") for key, entry in value.items()}
        return value

    def _disabled(self, key: str, entries: Any) -> Any:
        if not isinstance(entries, list):
            return entries
        if self._drops_metrics:
            entries = [each for each in entries if not isinstance(each, dict) or each.get("resource_type") != "metric"]
        return [self._entry(entry, is_metric=key.startswith("metric.")) for entry in entries]

    def _entry(self, entry: Any, *, is_metric: bool) -> Any:
        if not isinstance(entry, dict):
            return entry
        if "raw_sql" in entry:
            entry = entry | {"raw_code": entry["raw_sql"]}
        if isinstance(refs := entry.get("refs"), list | dict | str):
            # A ref that is a list of names becomes a sound one, and any other is dropped. An empty list is a crash.
            entry = entry | {"refs": [ref for ref in refs if ref == []]}
        if is_metric and self._version == _WITH_BARE_FILTERS:
            entry = _with_filter_wrapped(entry)
            if isinstance(given := entry.get("type_params"), dict):
                wrapped = {key: _with_filter_wrapped(given[key]) for key in _FILTERED_PARAMETERS if key in given}
                entry = entry | {"type_params": given | wrapped}
        return entry


def _with_filter_wrapped(holder: Any) -> Any:
    if isinstance(holder, list):
        return [_with_filter_wrapped(item) for item in holder]
    if not isinstance(holder, dict) or holder.get("filter") is None:
        return holder
    return holder | {"filter": {"where_filters": [holder["filter"]]}}


_TAG = "resource_type"
_OF_MANY_KINDS = ("nodes", "disabled")
_OF_KEYS = ("properties", "additionalProperties")
_Parts = Mapping[str | None, Located]
"""Under None, a section's value; under each `resource_type`, its entries, if the section holds several kinds."""


class Loader:
    def __init__(self, engine: Engine, metadata: Mapping[str, Any], *, rereads_code: bool = True) -> None:
        self._path, self._family = schema_path(engine), engine.family
        self._conflicts = {
            "nodes": conflicts_of(engine, rereads_code=rereads_code and is_of_another_version(engine, metadata)),
            "disabled": conflicts_of(engine, rereads_code=False),
        }
        self._skips_other_kinds = not engine.is_patch_before(patches.FIRST_TO_SKIP_OTHER_KINDS)
        self._unknown_fields = patches.fields_unknown_to(engine)
        self._lacks_javascript = patches.lacks_javascript(engine)
        version = schema_version(metadata.get("dbt_schema_version"))
        is_older = engine.family == "v1" and version and version < _own_schema_version(self._path)
        self._upgrade = Upgrade(version) if version and is_older else None
        added = self._upgrade.added_sections if self._upgrade else ()
        self.required_sections = tuple(name for name in read_schema(self._path)["required"] if name not in added)

    def faults(self, section: str, value: Any) -> list[LoadFault]:
        """Everything that the engine refuses in `value`, which is a batch's entries by id, or all of `metadata`."""
        if self._upgrade:
            if section == "disabled" and value is None:
                return [LoadFault((section,), value, Expected(("object",)))]
            value = self._upgrade.section(section, value)
        return list(self._faults(section, _parts(section, value), sound=()))

    def _faults(self, section: str, parts: _Parts, sound: Container[str | None]) -> Iterator[LoadFault]:
        """An entry is held to the schema of its own kind, so that no branch of a union has to be guessed."""
        kinds = _kinds(self._path, section)
        for part, located in parts.items():
            if part is not None and part not in kinds:
                if not (self._skips_other_kinds and OTHER_KIND in kinds):
                    if kinds:
                        yield from _of_unknown_kind(located, kinds)
                    continue
                part = OTHER_KIND
            if part not in sound:
                validator = _validator(self._path, self._family, section, part)
                faults = [] if validator.takes_all(located) else validator.faults(located)
                faults = _blind_spots(self._path, self._family, section, part).corrected(
                    faults, _entries(located, part)
                )
                yield from self._noticed(faults, part or KIND_OF_SECTION.get(section))
            if part not in (None, OTHER_KIND):
                yield from self._conflicts_in(section, located)
        if section == "macros" and self._lacks_javascript:
            [(_, macros)] = parts[None]
            yield from patches.find_javascript_faults(macros)

    def _noticed(self, faults: list[LoadFault], kind: str | None) -> list[LoadFault]:
        for field in self._unknown_fields:
            faults = [fault for fault in faults if not patches.is_inside(fault, kind, field)]
        return faults

    def _conflicts_in(self, section: str, located: Located) -> Iterator[LoadFault]:
        rules, suspect = self._conflicts[section]
        for path, node in located:
            config = node.get("config")
            if not isinstance(config, dict):
                config = {}
            if suspect(node, config):
                faults = (fault for rule in rules for fault in rule(node, config))
                yield from (fault._replace(path=(*path, *fault.path)) for fault in faults)


def find_faults_by_engine(loaders: Sequence[Loader], section: str, value: Any) -> list[list[LoadFault]]:
    """As `Loader.faults`. What one walk shows that all of them take is not walked again for each."""
    parts = _parts(section, value)
    readers = tuple(dict.fromkeys((loader._path, loader._family) for loader in loaders if not loader._upgrade))
    sound = {
        part
        for part, located in parts.items()
        if readers
        and (part is None or all(part in _kinds(path, section) for path, _ in readers))
        and _screen(readers, section, part, empty=value == {}).takes_all(located)
    }
    return [
        loader.faults(section, value) if loader._upgrade else list(loader._faults(section, parts, sound))
        for loader in loaders
    ]


def _of_unknown_kind(located: Located, kinds: Mapping[str, Schema]) -> Iterator[LoadFault]:
    known = tuple(name for name in kinds if name != OTHER_KIND)
    for path, entry in located:
        yield LoadFault((*path, _TAG), entry.get(_TAG), Expected(("string",), known, _TAG not in entry))


def _parts(section: str, value: Any) -> _Parts:
    parts: dict[str | None, Located] = {None: [((section,), value)]}
    if section in _OF_MANY_KINDS and isinstance(value, dict):
        parts.update(_by_kind(section, value).items())
    return parts


def _by_kind(section: str, value: dict[str, Any]) -> Mapping[str, Located]:
    located: Located = [((section, key), entry) for key, entry in value.items()]
    if section == "disabled":
        lists = ((path, entries) for path, entries in located if isinstance(entries, list))
        located = [((*path, index), entry) for path, entries in lists for index, entry in enumerate(entries)]
    groups = defaultdict(list)
    for item in located:
        if isinstance(item[1], dict):
            kind = item[1].get(_TAG)
            groups[kind if isinstance(kind, str) and kind != OTHER_KIND else ""].append(item)
    return groups


def _entries(located: Located, part: str | None) -> Located:
    if part is not None:
        return located
    return [((*path, key), entry) for path, section in located for key, entry in mapping(section).items()]


@cache
def _screen(readers: tuple[tuple[Path, Family], ...], section: str, part: str | None, *, empty: bool) -> Validator:
    """Takes a part only if all those engines do. With `empty`, only an empty object is to be judged."""
    schemas = []
    for path, family in readers:
        if empty:
            shell = {keyword: rule for keyword, rule in _shell(path, section).items() if keyword not in _OF_KEYS}
            schemas.append(expand_references(shell, read_schema(path)))
            continue
        schemas.append(_validator(path, family, section, part).schema)
        for usual in _blind_spots(path, family, section, part).usual_entries():
            schemas.append({"additionalProperties": usual} if part is None else usual)
    return Validator(reduce(taken_by_both, schemas))


@cache
def _validator(path: Path, family: Family, section: str, part: str | None) -> Validator:
    schema = _shell(path, section) if part is None else _kinds(path, section)[part]
    return Validator(expand_references(schema, read_schema(path)), is_v1=family == "v1")


@cache
def _blind_spots(path: Path, family: Family, section: str, part: str | None) -> BlindSpots:
    schema = _validator(path, family, section, part).schema
    return BlindSpots(family, schema.get("additionalProperties", {}) if part is None else schema)


@cache
def _kinds(path: Path, section: str) -> Mapping[str, Schema]:
    document = read_schema(path)
    entry = resolve_reference(document["properties"].get(section) if section in _OF_MANY_KINDS else None, document)
    for step in ("additionalProperties", "items"):
        entry = resolve_reference(entry.get(step, entry), document)
    return {kind.get("title") or resolve_reference(kind, document)["title"]: kind for kind in entry.get("anyOf", ())}


def _shell(path: Path, section: str) -> Schema:
    """The schema of a section, short of the kinds of entry in it."""
    document = read_schema(path)

    def without_kinds(part: Any) -> Schema:
        schema = {keyword: rule for keyword, rule in resolve_reference(part, document).items() if keyword != "anyOf"}
        return schema | {
            step: without_kinds(schema[step]) for step in ("additionalProperties", "items") if step in schema
        }

    whole = document["properties"].get(section, {})
    return without_kinds(whole) if _kinds(path, section) else dict(resolve_reference(whole, document))


def _own_schema_version(path: Path) -> int:
    document = read_schema(path)
    gate = resolve_reference(
        resolve_reference(document["properties"]["metadata"], document)["properties"]["dbt_schema_version"], document
    )
    return max((schema_version(url) or 0 for url in taken_by(gate.get("pattern", ""))[0]), default=0)
