"""Judges whether a value that the project sets reaches the manifest in a form that a reader refuses.

The writer is the v1 engine that parses the project. The readers are the engines that load its manifest as their state.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.validation import Validator
from manifest_guard.engines.schemas import Schema, expand_references, read_schema, resolve_reference, schema_path
from manifest_guard.engines.writing import find_checked_configs, list_written_kinds, predict_written_config
from manifest_guard.findings import Expected
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.project.discovery import MAX_NESTING
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.words import json_type

UNKNOWN = "{{ ? }}"
"""Stands for what only Jinja can give. It is text because most places take text, so few complain of it."""

Route = tuple[str, ...]
"""Keys that lead into an entry, with `*` for any name."""

# Aliases can make a small file all but endless, so only this many parts of one value are read.
_MAX_PARTS = 10_000
# JSON readers do not agree on a number of this size or more.
_NUMBER_LIMIT = 2**63
# No schema shows that v2 refuses the first two beside their other names, or the last when its items are mixed.
_CONFIGS_BEYOND_SCHEMAS = ("+grants", "state", "partitions")


class Readers:
    """The schemas of the engines that will read the manifest, asked about one key at a time."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._schemas = [read_schema(path) for path in dict.fromkeys(map(schema_path, engines))]
        self._validators: dict[tuple[str, Route], list[Validator]] = {}
        self._verdicts: dict[tuple[str, Route, str], bool] = {}

    def list_config_keys(self, kind: str) -> set[str]:
        """Return the configs that any reader's schema describes for a kind of resource."""
        keys: set[str] = set()
        for schema in self._schemas:
            keys.update(_find_subschema(schema, kind, ("config",)).get("properties", ()))
        return keys

    def refuse(self, kind: str, route: Route, value: Any) -> bool:
        """Return True if a reader is certain to refuse this value at `route` in an entry of this kind."""
        question = kind, route, repr(value)
        if question not in self._verdicts:
            validators = self._find_validators(kind, route)
            faults = (fault for validator in validators for fault in validator.find_faults([((), value)]))
            self._verdicts[question] = any(is_certain(fault.value, fault.expected) for fault in faults)
        return self._verdicts[question]

    def _find_validators(self, kind: str, route: Route) -> list[Validator]:
        """Return each reader's validator for the value at `route`."""
        if (kind, route) not in self._validators:
            self._validators[kind, route] = [
                Validator(expand_references(dict(_find_subschema(schema, kind, route)), schema))
                for schema in self._schemas
            ]
        return self._validators[kind, route]


class WriterAndReaders:
    """One v1 engine that writes the manifest, and the engines that read it."""

    def __init__(self, writer: Engine, readers: Readers) -> None:
        self.writer = writer
        self.readers = readers
        self.unchecked_configs = {
            kind: readers.list_config_keys(kind) - find_checked_configs(writer, kind)
            for kind in list_written_kinds(writer)
        }
        """By kind, the configs that the writer leaves unchecked and a reader does not."""

    def predict_refused_config(self, kind: str, key: str, value: Any) -> Any:
        """Return what the writer makes of a config's value if a reader may refuse that, and otherwise None."""
        if value == UNKNOWN or key not in self.unchecked_configs.get(kind, ()):
            return None
        written = predict_written_config(self.writer, kind, key, value)
        if written is None:
            return None
        if key in _CONFIGS_BEYOND_SCHEMAS or self.readers.refuse(kind, ("config", key), written):
            return written
        return None


def convert_to_json(written: WrittenValue, *, keeps_jinja: bool = False) -> Any:
    """Return a written value as the manifest's JSON will hold it, with `UNKNOWN` for each part that cannot be told.

    `keeps_jinja` is for a value that dbt does not render.
    """
    return _convert_part(written, keeps_jinja, count(), 0)


def is_certain(value: Any, expected: Expected | None) -> bool:
    """Return True if a refusal of `value` holds whatever Jinja gives for its unknown parts."""
    if isinstance(value, list | dict):
        is_refused_for_its_type = not expected or json_type(value) not in expected.types
        return is_refused_for_its_type or UNKNOWN not in repr(value)
    return not isinstance(value, str) or UNKNOWN not in value


def section_of(kind: str) -> str:
    """Return the top-level key of the manifest that holds the entries of a kind."""
    return SECTION_OF_KIND.get(kind, "nodes")


def _convert_part(written: WrittenValue, keeps_jinja: bool, part_counter: Iterator[int], depth: int) -> Any:
    if next(part_counter) > _MAX_PARTS or depth > MAX_NESTING:
        return UNKNOWN
    if not keeps_jinja and _needs_jinja(written):
        return UNKNOWN
    data = written.data
    if isinstance(data, dict):
        return {key: _convert_part(item, keeps_jinja, part_counter, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_convert_part(item, keeps_jinja, part_counter, depth + 1) for item in data]
    if isinstance(data, date):
        return data.isoformat()
    if isinstance(data, int | float):
        return data if abs(data) < _NUMBER_LIMIT else UNKNOWN  # NaN fails the comparison too.
    if isinstance(data, str):
        return data.encode(errors="replace").decode()  # An escape can spell a lone surrogate, which UTF-8 cannot.
    if data is None:
        return None
    return UNKNOWN


def _needs_jinja(written: WrittenValue) -> bool:
    """Return True if rendering may change the value, if only by dropping a Jinja comment."""
    if written.language != "yaml":
        return written.is_computed
    if isinstance(written.data, dict):  # v2 takes Jinja without quotes, which YAML reads as a mapping.
        return written.file.text.startswith("{{", written.start)
    return written.is_computed or (isinstance(written.data, str) and "{#" in written.data)


def _find_subschema(document: Schema, kind: str, route: Route) -> Mapping[str, Any]:
    """Return the part of a manifest's schema that describes the value at `route` in an entry of this kind."""
    schema = _find_entry_schema(document, kind)
    for step in route:
        if step == "*":
            part = schema.get("additionalProperties")
        else:
            part = schema.get("properties", {}).get(step)
        schema = resolve_reference(part, document)
    return schema


def _find_entry_schema(document: Schema, kind: str) -> Mapping[str, Any]:
    section = resolve_reference(document["properties"].get(section_of(kind)), document)
    schema = resolve_reference(section.get("additionalProperties"), document)
    if section_of(kind) != "nodes":
        return schema
    for branch in schema.get("anyOf", ()):  # `nodes` has a branch for each kind, which its title names.
        resolved = resolve_reference(branch, document)
        if (branch.get("title") or resolved["title"]) == kind:
            return resolved
    return {}
