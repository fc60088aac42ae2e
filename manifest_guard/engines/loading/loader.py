"""Find what a dbt engine refuses in a manifest, one section or batch of entries at a time.

A section is judged in parts. The part named None is the section's value itself. `nodes` and `disabled` hold several
kinds of entry, so they also have a part for each `resource_type`, and there the part None judges only the containers
around the entries. Each entry is thus held to the schema of its own kind, and no branch of a union has to be guessed.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

from manifest_guard.engines.catalogue import Engine, Family
from manifest_guard.engines.loading import patches
from manifest_guard.engines.loading.blind_spots import BlindSpots
from manifest_guard.engines.loading.conflicts import is_of_another_version, select_conflict_rules
from manifest_guard.engines.loading.upgrading import SchemaUpgrade
from manifest_guard.engines.loading.validation import LoadFault, LocatedValues, Validator
from manifest_guard.engines.schemas import (
    OTHER_KIND,
    Schema,
    expand_references,
    intersect_schemas,
    read_schema,
    resolve_reference,
    schema_path,
    schema_version,
    split_pattern,
)
from manifest_guard.findings import Expected, JsonPath
from manifest_guard.manifest.entry import KIND_OF_SECTION, mapping

_SECTIONS_OF_MANY_KINDS = ("nodes", "disabled")
# The keywords that lead from a section to its entries. In `disabled`, each id has a list of entries.
_STEPS_TO_ENTRIES = ("additionalProperties", "items")
# The keywords that judge the keys of an object, and so say nothing of an empty one.
_KEYWORDS_ABOUT_KEYS = ("properties", "additionalProperties")

_Parts = Mapping[str | None, LocatedValues]
"""The values in each part of a section, by the part's name."""


class Loader:
    """A stand-in for one dbt engine as it loads one manifest."""

    def __init__(self, engine: Engine, metadata: Mapping[str, Any], *, rereads_code: bool = True) -> None:
        """`rereads_code` is False if the project's flags stop dbt from parsing the code in a state again."""
        self._schema_file = schema_path(engine)
        self._family = engine.family
        parses_code = rereads_code and is_of_another_version(engine, metadata)
        self._conflict_rules = {
            "nodes": select_conflict_rules(engine, rereads_code=parses_code),
            "disabled": select_conflict_rules(engine, rereads_code=False),
        }
        self._may_skip_other_kinds = not engine.is_patch_before(patches.FIRST_TO_SKIP_OTHER_KINDS)
        self._unknown_fields = patches.find_unknown_fields(engine)
        self._lacks_javascript = patches.lacks_javascript(engine)
        self._upgrade = _find_upgrade(engine, metadata)

        required = read_schema(self._schema_file)["required"]
        if self._upgrade:
            required = [section for section in required if section not in self._upgrade.added_sections]
        self.required_sections = tuple(required)
        """The top-level keys without which the engine refuses the manifest."""

    def find_faults(self, section: str, value: Any) -> list[LoadFault]:
        """Return all that the engine refuses in `value`, which is a batch's entries by id, or all of `metadata`."""
        if self._upgrade:
            if section == "disabled" and value is None:  # The schema takes a null there, but the upgrade does not.
                return [LoadFault((section,), value, Expected(("object",)))]
            value = self._upgrade.upgrade_section(section, value)
        return list(self._find_faults(section, _split_into_parts(section, value), sound_parts=()))

    def _find_faults(self, section: str, parts: _Parts, sound_parts: Container[str | None]) -> Iterator[LoadFault]:
        """Yield the faults in each part. The `sound_parts` are known to fit the schema, which is not asked again."""
        kinds = _find_kind_schemas(self._schema_file, section)
        skips_other_kinds = self._may_skip_other_kinds and OTHER_KIND in kinds
        for part, located in parts.items():
            if part is not None and part not in kinds:
                if not skips_other_kinds:
                    if kinds:  # A schema with no kinds has judged the entries in the part None.
                        yield from _refuse_unknown_kind(located, kinds)
                    continue
                part = OTHER_KIND
            if part not in sound_parts:
                yield from self._find_schema_faults(section, part, located)
            if part not in (None, OTHER_KIND):
                yield from self._find_conflicts(section, located)
        if section == "macros" and self._lacks_javascript:
            [(_, macros)] = parts[None]
            yield from patches.find_javascript_faults(macros)

    def _find_schema_faults(self, section: str, part: str | None, located: LocatedValues) -> list[LoadFault]:
        """Return what the schema refuses in one part, corrected for its blind spots and for the engine's patch."""
        validator = _build_validator(self._schema_file, self._family, section, part)
        faults = []
        if not validator.takes_all(located):
            faults = validator.find_faults(located)
        blind_spots = _build_blind_spots(self._schema_file, self._family, section, part)
        faults = blind_spots.correct_faults(faults, _list_entries(located, part))
        kind = part or KIND_OF_SECTION.get(section)
        for field in self._unknown_fields:
            faults = [fault for fault in faults if not patches.is_inside(fault, kind, field)]
        return faults

    def _find_conflicts(self, section: str, nodes: LocatedValues) -> Iterator[LoadFault]:
        """Yield the faults that the engine's rules across fields find in the nodes."""
        rules, is_suspect = self._conflict_rules[section]
        for path, node in nodes:
            config = node.get("config")
            if not isinstance(config, dict):
                config = {}
            if is_suspect(node, config):
                for rule in rules:
                    for fault in rule(node, config):
                        yield fault._replace(path=(*path, *fault.path))


def find_faults_by_engine(loaders: Sequence[Loader], section: str, value: Any) -> list[list[LoadFault]]:
    """Return what `Loader.faults` gives for each loader, but walk a sound value only once for all of them."""
    parts = _split_into_parts(section, value)
    # A loader that upgrades the manifest judges another value, so it cannot share the walk.
    readers = tuple(dict.fromkeys((loader._schema_file, loader._family) for loader in loaders if not loader._upgrade))
    sound_parts = set()
    if readers:
        for part, located in parts.items():
            is_known_to_all = part is None or all(part in _find_kind_schemas(file, section) for file, _ in readers)
            if is_known_to_all and _build_screen(readers, section, part, is_empty=value == {}).takes_all(located):
                sound_parts.add(part)

    faults_by_engine = []
    for loader in loaders:
        if loader._upgrade:
            faults_by_engine.append(loader.find_faults(section, value))
        else:
            faults_by_engine.append(list(loader._find_faults(section, parts, sound_parts)))
    return faults_by_engine


def _find_upgrade(engine: Engine, metadata: Mapping[str, Any]) -> SchemaUpgrade | None:
    """Return the upgrade that a v1 engine makes if the manifest's schema version is older than its own."""
    version = schema_version(metadata.get("dbt_schema_version"))
    if engine.family == "v1" and version and version < _find_own_schema_version(schema_path(engine)):
        return SchemaUpgrade(version)
    return None


def _refuse_unknown_kind(entries: LocatedValues, kinds: Mapping[str, Schema]) -> Iterator[LoadFault]:
    """Yield a fault at the `resource_type` of each entry, with the known kinds as what was expected."""
    known = tuple(kind for kind in kinds if kind != OTHER_KIND)
    for path, entry in entries:
        expected = Expected(("string",), choices=known, missing="resource_type" not in entry)
        yield LoadFault((*path, "resource_type"), entry.get("resource_type"), expected)


# The parts of a section's value.


def _split_into_parts(section: str, value: Any) -> _Parts:
    parts: dict[str | None, LocatedValues] = {None: [((section,), value)]}
    if section in _SECTIONS_OF_MANY_KINDS and isinstance(value, dict):
        parts.update(_group_by_kind(section, value).items())
    return parts


def _group_by_kind(section: str, value: dict[str, Any]) -> Mapping[str, LocatedValues]:
    """Return the entries of a section by `resource_type`. Those with no usable one are under the empty string.

    An entry that is no mapping is left out, since the part None refuses it.
    """
    entries: list[tuple[JsonPath, Any]] = []
    if section == "disabled":
        for unique_id, versions in value.items():
            if isinstance(versions, list):
                entries += [((section, unique_id, index), entry) for index, entry in enumerate(versions)]
    else:
        entries = [((section, unique_id), entry) for unique_id, entry in value.items()]

    groups = defaultdict(list)
    for path_and_entry in entries:
        entry = path_and_entry[1]
        if isinstance(entry, dict):
            kind = entry.get("resource_type")
            if not isinstance(kind, str) or kind == OTHER_KIND:
                kind = ""
            groups[kind].append(path_and_entry)
    return groups


def _list_entries(located: LocatedValues, part: str | None) -> LocatedValues:
    """Return the entries of a part. In the part None they are one level down, inside the section's value."""
    if part is not None:
        return located
    [(path, section_value)] = located
    return [((*path, unique_id), entry) for unique_id, entry in mapping(section_value).items()]


# The parts of a schema file. Each is built once in a process.


@cache
def _build_screen(
    readers: tuple[tuple[Path, Family], ...], section: str, part: str | None, *, is_empty: bool
) -> Validator:
    """Return one validator that takes a part only if each of the engines does, blind spots included.

    `readers` has each engine's schema file and family. With `is_empty`, the validator is good only for an empty
    section, which saves expanding and compiling the schemas of its entries.
    """
    schemas = []
    for file, family in readers:
        if is_empty:
            whole = _find_section_schema(file, section)
            outline = {keyword: rule for keyword, rule in whole.items() if keyword not in _KEYWORDS_ABOUT_KEYS}
            schemas.append(expand_references(outline, read_schema(file)))
            continue
        schemas.append(_build_validator(file, family, section, part).schema)
        for safe_entry in _build_blind_spots(file, family, section, part).build_safe_schemas():
            if part is None:
                schemas.append({"additionalProperties": safe_entry})
            else:
                schemas.append(safe_entry)
    return Validator(reduce(intersect_schemas, schemas))


@cache
def _build_validator(file: Path, family: Family, section: str, part: str | None) -> Validator:
    schema = _find_section_schema(file, section) if part is None else _find_kind_schemas(file, section)[part]
    return Validator(expand_references(schema, read_schema(file)), is_v1=family == "v1")


@cache
def _build_blind_spots(file: Path, family: Family, section: str, part: str | None) -> BlindSpots:
    schema = _build_validator(file, family, section, part).schema
    if part is None:
        schema = schema.get("additionalProperties", {})
    return BlindSpots(family, entry_schema=schema)


@cache
def _find_kind_schemas(file: Path, section: str) -> Mapping[str, Schema]:
    """Return the schema of each kind of entry in `nodes` or `disabled`. Any other section has none."""
    if section not in _SECTIONS_OF_MANY_KINDS:
        return {}
    document = read_schema(file)
    schema = resolve_reference(document["properties"].get(section), document)
    for step in _STEPS_TO_ENTRIES:
        schema = resolve_reference(schema.get(step, schema), document)
    kinds = {}
    for branch in schema.get("anyOf", ()):
        title = branch.get("title") or resolve_reference(branch, document)["title"]
        kinds[title] = branch
    return kinds


def _find_section_schema(file: Path, section: str) -> Schema:
    """Return the schema of the part None: that of the section, less any union of kinds of entry."""
    document = read_schema(file)

    def drop_kinds(part: Any) -> Schema:
        schema = {keyword: rule for keyword, rule in resolve_reference(part, document).items() if keyword != "anyOf"}
        return schema | {step: drop_kinds(schema[step]) for step in _STEPS_TO_ENTRIES if step in schema}

    whole = document["properties"].get(section, {})
    if _find_kind_schemas(file, section):
        return drop_kinds(whole)
    return dict(resolve_reference(whole, document))


def _find_own_schema_version(file: Path) -> int:
    """Return the newest `dbt_schema_version` that an engine's schema lists, or 0 if it lists none."""
    document = read_schema(file)
    metadata = resolve_reference(document["properties"]["metadata"], document)
    version_schema = resolve_reference(metadata["properties"]["dbt_schema_version"], document)
    urls, _ = split_pattern(version_schema.get("pattern", ""))
    return max((schema_version(url) or 0 for url in urls), default=0)
