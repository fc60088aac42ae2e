"""Where a patch of dbt v1 loads otherwise than the newest of its line, which the line's schema was learned from.

The loaders of all patches were compared as text, and the patches on both sides of each difference were installed
and run, as `tests/engines/test_loading_patches.py` does again. Left out, since no dbt writes such values: 1.8.0 takes
a saved query of any `resource_type`, and early patches of 1.7 and 1.8 install a newer mashumaro that converts more.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.engines.versions import line_of, resolve_engine, writer_engine, writer_version
from manifest_guard.findings import Expected
from manifest_guard.manifest.entry import mapping, place_of


class NewField(NamedTuple):
    """Earlier patches of the line take any value there."""

    since: tuple[int, int, int]
    kind: str
    """Empty for every kind."""
    place: str


NEW_FIELDS = (
    NewField((1, 7, 2), "saved_query", "config.export_as"),
    NewField((1, 7, 4), "metric", "type_params.conversion_type_params"),
    NewField((1, 9, 5), "source", "config.freshness"),
    NewField((1, 9, 6), "", "columns.*.config"),
    NewField((1, 10, 5), "source", "config.meta"),
    NewField((1, 10, 5), "source", "config.tags"),
    NewField((1, 10, 12), "metric", "type_params.metric_aggregation_params"),
    NewField((1, 10, 12), "metric", "type_params.cumulative_type_params.metric"),
    NewField((1, 11, 8), "macro", "config"),
    NewField((1, 11, 8), "function", "defer_function"),
    NewField((1, 12, 5), "semantic_model", "dimensions[].datatype"),
)
FIRST_TO_SKIP_OTHER_KINDS = (1, 12, 7)

JAVASCRIPT = "javascript"
ADAPTERS_WITH_JAVASCRIPT = "1.24.1"
"""Before 1.12, dbt knows that macro language only because dbt-adapters adds it, from this release on."""
# These patches cannot be installed beside that release: the early ones need protobuf 5, and two cap dbt-adapters.
_WITH_OLD_ADAPTERS = {"1.9": {*range(9)}, "1.10": {*range(9), 21}, "1.11": {10}}
_LANGUAGES = Expected(("string",), ("python", "sql"))


def lacks_javascript(engine: Engine) -> bool:
    """Of a named patch whose line has it."""
    return engine.patch in _WITH_OLD_ADAPTERS.get(engine.line, ())


def may_lack_javascript(engine: Engine) -> bool:
    """Whether it is a named patch that can be installed with an old dbt-adapters or a new one."""
    return engine.patch is not None and engine.line in _WITH_OLD_ADAPTERS and not lacks_javascript(engine)


def find_javascript_faults(macros: Any) -> Iterator[LoadFault]:
    for key, macro in mapping(macros).items():
        languages = mapping(macro).get("supported_languages")
        if isinstance(languages, list) and JAVASCRIPT in languages:
            yield LoadFault(("macros", key, "supported_languages", languages.index(JAVASCRIPT)), JAVASCRIPT, _LANGUAGES)


def fields_unknown_to(engine: Engine) -> list[NewField]:
    return [field for field in NEW_FIELDS if engine.is_patch_before(field.since)]


def writer_as_reader(metadata: Mapping[str, Any]) -> Engine | None:
    """Return the dbt that wrote a manifest: its very patch if that loads otherwise than its line, or else the line."""
    line = writer_engine(metadata)
    version = line_of(writer_version(metadata) or "")
    if not line or not version or version.beyond or version.patch is None:
        return line
    patch = resolve_engine(f"{version.name}.{version.patch}")
    differs = lacks_javascript(patch) or fields_unknown_to(patch) or patch.is_patch_before(FIRST_TO_SKIP_OTHER_KINDS)
    return patch if differs else line


def is_inside(fault: LoadFault, kind: str | None, field: NewField) -> bool:
    """`kind` is that of the entry that has the fault."""
    place = place_of(fault.path)
    return field.kind in ("", kind) and (
        place == field.place or place.startswith((f"{field.place}.", f"{field.place}["))
    )
