"""The ways in which an older patch of dbt v1 loads a manifest differently from the newest patch of its line.

A line's schema was learned from its newest patch, so the loader corrects its verdicts by the tables here.

The loaders of all patches were compared as text, and the patches on both sides of each difference were installed
and run, as `tests/engines/test_loading_patches.py` does again. Left out, since no dbt writes such values: 1.8.0 takes
a saved query of any `resource_type`, and early patches of 1.7 and 1.8 install a newer mashumaro that converts more.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.engines.versions import find_nearest_line, find_writer_engine, resolve_engine, writer_version
from manifest_guard.findings import Expected
from manifest_guard.manifest.entry import mapping, place_of


class NewField(NamedTuple):
    """A field that a patch added to its line. Earlier patches of the line take any value there."""

    since: tuple[int, int, int]
    """The first patch that checks the field."""
    kind: str
    """The resource type that has the field, or an empty string for every type."""
    place: str
    """The route to the field inside an entry, as `place_of` writes it."""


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
"""From this patch on, dbt passes over a node whose `resource_type` it does not know. Earlier ones refuse it."""

JAVASCRIPT = "javascript"
ADAPTERS_WITH_JAVASCRIPT = "1.24.1"
"""Before 1.12, dbt knows that macro language only because dbt-adapters adds it, from this release on."""
# These patches cannot be installed beside that release: the early ones need protobuf 5, and two cap dbt-adapters.
_PATCHES_WITH_OLD_ADAPTERS = {"1.9": {*range(9)}, "1.10": {*range(9), 21}, "1.11": {10}}
_OTHER_LANGUAGES = Expected(("string",), ("python", "sql"))


def find_writer_patch(metadata: Mapping[str, Any]) -> Engine | None:
    """Return the dbt that wrote a manifest: its very patch if that loads differently, or else its line."""
    line_engine = find_writer_engine(metadata)
    line = find_nearest_line(writer_version(metadata) or "")
    if line is None or line.beyond or line.patch is None:
        return line_engine
    patch_engine = resolve_engine(f"{line.name}.{line.patch}")
    refuses_other_kinds = patch_engine.is_patch_before(FIRST_TO_SKIP_OTHER_KINDS)
    if lacks_javascript(patch_engine) or find_unknown_fields(patch_engine) or refuses_other_kinds:
        return patch_engine
    return line_engine


def find_unknown_fields(engine: Engine) -> list[NewField]:
    """Return the fields that were added to the engine's line after its patch. A whole line knows them all."""
    return [field for field in NEW_FIELDS if engine.is_patch_before(field.since)]


def is_inside(fault: LoadFault, kind: str | None, field: NewField) -> bool:
    """Return True if the fault is at the field or below it. `kind` is that of the entry that has the fault."""
    if field.kind not in ("", kind):
        return False
    place = place_of(fault.path)
    return place == field.place or place.startswith((f"{field.place}.", f"{field.place}["))


def lacks_javascript(engine: Engine) -> bool:
    """Return True for a named patch that refuses JavaScript macros, though the newest patch of its line loads them."""
    return engine.patch in _PATCHES_WITH_OLD_ADAPTERS.get(engine.line, ())


def may_lack_javascript(engine: Engine) -> bool:
    """Return True for a named patch that can be installed with either an old dbt-adapters or a new one."""
    return engine.patch is not None and engine.line in _PATCHES_WITH_OLD_ADAPTERS and not lacks_javascript(engine)


def find_javascript_faults(macros: Any) -> Iterator[LoadFault]:
    """Yield a fault for each macro that supports JavaScript. `macros` is the section, or a batch of it."""
    for unique_id, macro in mapping(macros).items():
        languages = mapping(macro).get("supported_languages")
        if isinstance(languages, list) and JAVASCRIPT in languages:
            path = ("macros", unique_id, "supported_languages", languages.index(JAVASCRIPT))
            yield LoadFault(path, JAVASCRIPT, _OTHER_LANGUAGES)
