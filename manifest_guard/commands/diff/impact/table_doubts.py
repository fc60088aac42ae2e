"""Doubts that lie outside a node's query: in its config, its unit tests, and the table that production already has."""

from collections.abc import Iterator

from manifest_guard.commands.diff.impact.code import Code
from manifest_guard.commands.diff.impact.configs import COLUMN_LISTS, NAMES_NO_COLUMN, words_in
from manifest_guard.commands.diff.impact.outcomes import Doubt, Outcome
from manifest_guard.commands.diff.impact.shapes import NEW
from manifest_guard.commands.diff.impact.unit_tests import fixture_columns, fixture_gap
from manifest_guard.commands.diff.impact.walk import Walk
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.manifest.entry import items, mapping, strings
from manifest_guard.words import some_of

_KEYWORDS_IN_LISTS = ("all", "even", "auto")
# The strategies that are known to insert by name, and to follow `on_schema_change` as dbt's default does.
_BY_NAME = (None, "default", "append", "merge", "delete+insert", "microbatch")
_STRATEGIES_BY_NAME = {
    **dict.fromkeys(("duckdb", "postgres", "redshift", "snowflake", "trino"), _BY_NAME),
    **dict.fromkeys(("bigquery", "athena"), (*_BY_NAME, "insert_overwrite")),
}
_MADE_ANEW = ("table", "view", "ephemeral", "external", "snapshot")


def table_doubts(walk: Walk, unique_id: str) -> Iterator[Doubt]:
    """Yield the doubts about a node that the walk has been through."""
    outcome, node = walk.outcomes[unique_id], walk.new.side.nodes[unique_id]
    if node.type == "unit_test":
        yield from _of_unit_test(walk, Code(walk.new, unique_id))
    elif node.type == "seed" and walk.old.has(unique_id) and unique_id in walk.children:
        before, after = (side.entry(unique_id)["config"].get("column_types") for side in (walk.old.side, walk.new.side))
        if mapping(before) != mapping(after):
            yield Doubt("type", "its column_types changed, and may no longer suit its readers")
    elif node.type == "semantic_model":
        yield from _of_semantic_model(walk, unique_id)
    elif node.type in ("model", "snapshot") and (outcome.impact.edited or outcome.reshaped is not None):
        code = Code(walk.new, unique_id)
        old_code = Code(walk.old, unique_id) if walk.old.has(unique_id) else None
        yield from _of_config(walk, old_code, code, outcome)
        if old_code and outcome.reshaped is not None:
            yield from _of_standing_table(old_code, code, outcome)


def _of_unit_test(walk: Walk, code: Code) -> Iterator[Doubt]:
    if gap := fixture_gap(code, walk.old, walk.outcomes):
        yield Doubt("config", gap)
    if walk.outcomes[code.unique_id].impact.edited:
        former = set(fixture_columns(Code(walk.old, code.unique_id))) if walk.old.has(code.unique_id) else set()
        for key, name in sorted(set(fixture_columns(code)) - former):
            if not _is_known_column(walk, key, name):
                yield Doubt("name", f"a fixture names {name}, which {short_name(key)} is not known to have")


def _is_known_column(walk: Walk, unique_id: str, name: str) -> bool:
    return name.lower() in map(str.lower, walk.shapes.relation(unique_id, NEW, named=True).named)


def _of_semantic_model(walk: Walk, unique_id: str) -> Iterator[Doubt]:
    entry = walk.new.side.entry(unique_id)
    words = words_in([entry.get(key) for key in ("entities", "dimensions", "measures")])
    for parent in walk.new.side.nodes[unique_id].parents:
        withdrawn = walk.outcomes[parent].withdrawn if parent in walk.outcomes else ()
        if names := sorted(words.intersection(map(str.lower, withdrawn))):
            yield Doubt("config", f"it names {some_of(names)}, which its model no longer gives as it did")


def _of_config(walk: Walk, old_code: Code | None, code: Code, outcome: Outcome) -> Iterator[Doubt]:
    config = code.entry["config"]
    removed = {name.lower() for name in outcome.impact.removed}
    for key, value in config.items() if removed else ():
        if value and key not in NAMES_NO_COLUMN and (names := sorted(removed & words_in(value))):
            yield Doubt("config", f"its {key} names {some_of(names)}, which its query no longer gives")
    former = set(_listed_columns(old_code)) if old_code else set()
    for key, name in _listed_columns(code):
        if (key, name) not in former and not _is_known_column(walk, code.unique_id, name):
            yield Doubt("config", f"its {key} names {name}, which its query is not known to give")
    if not old_code and code.is_rewritten and code.node.hook_sql not in walk.old.hook_texts:
        yield Doubt("config", "it has a new hook, which is not checked")


def _listed_columns(code: Code) -> Iterator[tuple[str, str]]:
    """Yield each plain name in a config that lists columns, with the config's key."""
    for key in COLUMN_LISTS:
        for item in items(code.entry["config"].get(key)):
            names = strings(mapping(item).get("field") or mapping(item).get("columns") or item)
            yield from ((key, name) for name in names if name.isidentifier() and name.lower() not in _KEYWORDS_IN_LISTS)


def _of_standing_table(old_code: Code, code: Code, outcome: Outcome) -> Iterator[Doubt]:
    """Its columns have changed. CI makes a new table, but production may keep the old one."""
    config, materialized, adapter = code.entry["config"], code.node.materialized, code.project.adapter
    if adapter == "athena" and not _ends_with_partitions(code, outcome):
        yield Doubt("config", "its partition columns are not its last ones, as a Hive table needs")
    if materialized in _MADE_ANEW or materialized != old_code.node.materialized or config.get("full_refresh") is True:
        return
    if materialized != "incremental":
        yield Doubt("production", f"its columns change, and a plain run of a {materialized} may keep the old ones")
    elif config.get("incremental_strategy") not in _STRATEGIES_BY_NAME.get(adapter, ()):
        yield Doubt("production", f"its columns change, and how its strategy takes that on {adapter} is not modelled")


def _ends_with_partitions(code: Code, outcome: Outcome) -> bool:
    config = code.entry["config"]
    partitions = [name.lower() for name in strings(config.get("partitioned_by"))]
    if not partitions or config.get("table_type") == "iceberg" or not outcome.relations:
        return True
    return list(outcome.relations[NEW].named)[-len(partitions) :] == partitions
