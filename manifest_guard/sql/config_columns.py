"""Lists the columns that a node's config and hooks name, where dbt uses them, as `engines/column_configs.py` says."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from manifest_guard.engines.column_configs import (
    COLUMN_CONFIG_KEYS,
    MERGE_ALIASES,
    QUERY_ALIASES,
    ColumnConfig,
    find_column_config,
    has_rows_for,
)
from manifest_guard.engines.kept_relations import REBUILT_MATERIALIZATIONS, find_kept_relation
from manifest_guard.manifest.entry import hooks, items, mapping, strings, text
from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.fragments import (
    NamedColumn,
    list_columns_in_condition,
    list_columns_in_expressions,
    list_columns_in_hook,
)
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.text import remove_comments_and_strings

POST_HOOK = "post-hook"
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")
# What a config may hold in place of a column.
_KEYWORDS = {"dist": ("all", "even", "auto"), "check_cols": ("all",)}
_TRINO_PROPERTIES = ("partitioning", "partitioned_by", "bucketed_by", "sorted_by")
_NAME = r"""(?:\w+|"[^"]+"|`[^`]+`)"""
_PLAIN_NAMES = re.compile(rf"\s*{_NAME}(?:\s*,\s*{_NAME})*\s*")


class ColumnUse(NamedTuple):
    """A column that a config needs."""

    config: str
    holder: str
    """The node whose config it is, and which must have the column. That is a parent for its `event_time`."""
    column: NamedColumn
    needs_table: bool = False
    """Whether a later run looks for it in the existing table, and not only in the query."""


def list_column_uses(code: ModelCode) -> list[ColumnUse]:
    """Return each column that dbt's statements for a model, seed or snapshot take from a config or a post-hook."""
    dialect = code.project.dialect
    if not dialect or code.node.materialized == "ephemeral":
        return []
    uses = []
    for key in COLUMN_CONFIG_KEYS:
        row = find_column_config(code.setup, key) if code.entry["config"].get(key) else None
        if row:
            for item in list_config_items(code, key):
                uses += _read_item(code, key, item, row, dialect)
    if code.node.hook_sql:
        uses += (ColumnUse(POST_HOOK, code.unique_id, column, True) for column in _read_post_hooks(code, dialect))
    if code.node.type == "snapshot":
        own_columns = {name.lower() for name in list_snapshot_columns(code).values()}
        uses = [use for use in uses if use.column.name.lower() not in own_columns]
    if code.setup.strategy == "microbatch":
        uses += _read_parents_event_times(code, dialect)
    if uses and code.project.side_effects.has_own_statements(code.node, code.entry):
        return [use._replace(column=use.column._replace(is_certain=False)) for use in uses]
    return uses


def list_config_items(code: ModelCode, key: str) -> list[str]:
    """Return the names and expressions in a config that lists columns."""
    if key == "properties":
        return [name for part in _TRINO_PROPERTIES for name in _read_trino_property(code, part)]
    found = []
    for item in items(code.entry["config"].get(key)):
        # An item may be a mapping: `partition_by` has a `field`, and an index has `columns`.
        found += strings(mapping(item).get("field") or mapping(item).get("columns") or item)
    return [written for written in found if written.strip().lower() not in ("", *_KEYWORDS.get(key, ()))]


def list_hive_partitions(code: ModelCode) -> list[str]:
    """Return the columns of `partitioned_by`, which on Trino is one of the table's `properties`."""
    return _read_trino_property(code, "partitioned_by") or strings(code.entry["config"].get("partitioned_by"))


def _read_trino_property(code: ModelCode, name: str) -> list[str]:
    """Return the strings of a property that is written as SQL, such as `ARRAY['day']`."""
    return re.findall(r"'([^']+)'", text(mapping(code.entry["config"].get("properties")).get(name)))


def is_plain_item(written: str) -> bool:
    """Return True for a column's name, or for several with commas between them."""
    return bool(_PLAIN_NAMES.fullmatch(written))


def is_unused(code: ModelCode, key: str) -> bool:
    """Return True if it is known that no statement for this node reads the config, as a table's `unique_key`."""
    setup = code.setup
    if not has_rows_for(setup.adapter, key) or find_column_config(setup, key) or code.is_rewritten:
        return False
    return setup.materialized in REBUILT_MATERIALIZATIONS or find_kept_relation(setup) is not None


def list_snapshot_columns(code: ModelCode) -> dict[str, str]:
    """Return what a snapshot calls each of the columns that dbt adds to it, by dbt's own name."""
    names = mapping(code.entry["config"].get("snapshot_meta_column_names"))
    return {column: text(names.get(column)) or column for column in _SNAPSHOT_COLUMNS}


def _read_item(code: ModelCode, key: str, item: str, row: ColumnConfig, dialect: SqlDialect) -> list[ColumnUse]:
    """Return the columns in one item of a config. What cannot be read gives none, and is left to the doubts."""
    config = code.entry["config"]
    query_aliases = (*QUERY_ALIASES, *map(str.lower, strings(config.get("source_alias"))))
    columns: Sequence[NamedColumn] = ()
    with suppress(UnreadableError):
        if row.form == "conditions":
            aliases = (*MERGE_ALIASES, *map(str.lower, strings(config.get("target_alias"))), *query_aliases)
            columns = list_columns_in_condition(item, aliases, dialect)
        elif row.form == "expressions" or is_plain_item(item):
            columns = list_columns_in_expressions(item, dialect)
    return [
        ColumnUse(key, code.unique_id, column, row.is_for_later_runs and column.qualifier.lower() not in query_aliases)
        for column in columns
    ]


def _read_post_hooks(code: ModelCode, dialect: SqlDialect) -> Iterator[NamedColumn]:
    """Yield the columns of `this` that the simple post-hooks name, up to the first hook that may alter the table."""
    for sql, _ in hooks(code.entry["config"].get(POST_HOOK)):
        try:
            rendering = code.project.render_hook(text(sql))
        except UnreadableError:
            return
        variants = rendering.variants
        if code.node.materialized != "incremental":
            variants = tuple(variant for variant in variants if not variant.is_incremental)
        found = [list_columns_in_hook(variant.sql, dialect) for variant in variants]
        if None in found and not code.project.side_effects.only_writes_rows(text(sql)):
            return
        for position, columns in enumerate(found):
            # A name is certain if each text for that kind of build has it.
            is_incremental = variants[position].is_incremental
            alike = [
                others or []
                for others, variant in zip(found, variants, strict=True)
                if variant.is_incremental == is_incremental
            ]
            for column in columns or ():
                is_in_all = not rendering.is_sample and all(column in others for others in alike)
                yield column if is_in_all else column._replace(is_certain=False)


def _read_parents_event_times(code: ModelCode, dialect: SqlDialect) -> Iterator[ColumnUse]:
    """Yield the `event_time` of each parent of a microbatch model, by which dbt filters that parent in each batch."""
    manifest = code.project.manifest
    for index, parent in enumerate(code.parents):
        if parent.unique_id not in manifest.nodes:
            continue
        event_time = text(manifest.entry(parent.unique_id)["config"].get("event_time"))
        if not event_time:
            continue
        with suppress(UnreadableError):
            for column in list_columns_in_expressions(event_time, dialect):
                is_certain = column.is_certain and _is_filtered(code, placeholders.parent(index))
                yield ColumnUse("event_time", parent.unique_id, column._replace(is_certain=is_certain))


def _is_filtered(code: ModelCode, placeholder: str) -> bool:
    """Return True if the query certainly reads this parent through dbt's filter, which `.render()` leaves out."""
    if "render" in code.jinja_words:
        return False
    try:
        variants = code.as_written().variants
    except UnreadableError:
        return False
    return all(placeholder in remove_comments_and_strings(variant.sql) for variant in variants)
