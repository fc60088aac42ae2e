"""Whether a value that the project sets reaches the manifest in a form that a reader refuses."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.schemas import (
    Schema,
    expand_references,
    read_schema,
    resolve_reference,
    schema_path,
)
from manifest_guard.engines.loading.validation import Validator
from manifest_guard.engines.writing import checked_configs, kinds_written_by, predict_written_config
from manifest_guard.findings import Expected
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.project.discovery import MAX_NESTING
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.words import json_type

# A written value as JSON will hold it.


UNKNOWN = "{{ ? }}"
"""Stands for what only Jinja can give. It is text because most places take text, so few complain of it."""
_MAX_PARTS = 10_000  # aliases can make a small file all but endless


def literal(written: WrittenValue, *, keeps_jinja: bool = False) -> Any:
    """`keeps_jinja` is for a value that dbt does not render."""
    return _literal(written, keeps_jinja, count(), 0)


def is_certain(value: Any, expected: Expected | None) -> bool:
    """Whether a refusal of `value` holds whatever Jinja gives for its unknown parts."""
    if isinstance(value, list | dict):
        return not expected or json_type(value) not in expected.types or UNKNOWN not in repr(value)
    return not isinstance(value, str) or UNKNOWN not in value


def _literal(written: WrittenValue, keeps_jinja: bool, parts: Iterator[int], depth: int) -> Any:
    data = written.data
    if next(parts) > _MAX_PARTS or depth > MAX_NESTING or (not keeps_jinja and _needs_jinja(written)):
        return UNKNOWN
    if isinstance(data, dict):
        return {key: _literal(item, keeps_jinja, parts, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_literal(item, keeps_jinja, parts, depth + 1) for item in data]
    if isinstance(data, date):
        return data.isoformat()
    if isinstance(data, int | float) and not abs(data) < 2**63:
        return UNKNOWN  # not a number that JSON readers agree on
    if isinstance(data, str):
        return data.encode(errors="replace").decode()
    return data if isinstance(data, int | float | None) else UNKNOWN


def _needs_jinja(written: WrittenValue) -> bool:
    if written.language != "yaml":
        return written.is_computed
    if isinstance(written.data, dict):  # v2 takes Jinja without quotes, which YAML reads as a mapping
        return written.file.text.startswith("{{", written.start)
    return written.is_computed or (isinstance(written.data, str) and "{#" in written.data)


Route = tuple[str, ...]
"""Keys that lead into an entry, with `*` for any name."""
# No schema shows that v2 refuses the first two beside their other names, or the last when its items are mixed.
_BEYOND_SCHEMAS = ("+grants", "state", "partitions")


class Readers:
    """The schemas of the engines that will read the manifest, taken a key at a time."""

    def __init__(self, engines: Sequence[Engine]) -> None:
        self._documents = [read_schema(path) for path in dict.fromkeys(map(schema_path, engines))]
        self._validators: dict[tuple[str, Route], list[Validator]] = {}
        self._verdicts: dict[tuple[str, Route, str], bool] = {}

    def config_keys(self, kind: str) -> set[str]:
        configs = (_schema_at(document, kind, ("config",)) for document in self._documents)
        return {key for config in configs for key in config.get("properties", ())}

    def refuse(self, kind: str, route: Route, value: Any) -> bool:
        question = kind, route, repr(value)
        if question not in self._verdicts:
            faults = (fault for each in self._validators_at(kind, route) for fault in each.faults([((), value)]))
            self._verdicts[question] = any(is_certain(fault.value, fault.expected) for fault in faults)
        return self._verdicts[question]

    def _validators_at(self, kind: str, route: Route) -> list[Validator]:
        if (kind, route) not in self._validators:
            schemas = (
                expand_references(dict(_schema_at(document, kind, route)), document) for document in self._documents
            )
            self._validators[kind, route] = [Validator(schema) for schema in schemas]
        return self._validators[kind, route]


class WriterAndReaders:
    """One v1 engine that writes, and the engines that read."""

    def __init__(self, writer: Engine, readers: Readers) -> None:
        self.writer, self.readers = writer, readers
        self.open_keys = {
            kind: readers.config_keys(kind) - checked_configs(writer, kind) for kind in kinds_written_by(writer)
        }
        """By kind, the configs that the writer leaves unchecked and a reader does not."""

    def refused_config(self, kind: str, key: str, value: Any) -> Any:
        """What the writer makes of the config, if a reader may refuse that; else None."""
        if value == UNKNOWN or key not in self.open_keys.get(kind, ()):
            return None
        written = predict_written_config(self.writer, kind, key, value)
        is_refused = written is not None and (
            key in _BEYOND_SCHEMAS or self.readers.refuse(kind, ("config", key), written)
        )
        return written if is_refused else None


def section_of(kind: str) -> str:
    return SECTION_OF_KIND.get(kind, "nodes")


def _schema_at(document: Schema, kind: str, route: Route) -> Mapping[str, Any]:
    section = resolve_reference(document["properties"].get(section_of(kind)), document)
    schema = resolve_reference(section.get("additionalProperties"), document)
    if section_of(kind) == "nodes":
        branches = ((branch, resolve_reference(branch, document)) for branch in schema.get("anyOf", ()))
        schema = next((whole for branch, whole in branches if (branch.get("title") or whole["title"]) == kind), {})
    for step in route:
        part = schema.get("additionalProperties") if step == "*" else schema.get("properties", {}).get(step)
        schema = resolve_reference(part, document)
    return schema
