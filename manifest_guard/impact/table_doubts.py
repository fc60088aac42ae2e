"""Doubts that lie outside a node's query: in its config, its unit tests, and the table that production already has."""

from collections.abc import Iterator

from manifest_guard.engines.adapters import DBTS_STRATEGIES, adapter_named
from manifest_guard.impact.outcomes import Doubt, NodeOutcome
from manifest_guard.impact.shapes import NEW
from manifest_guard.impact.unit_tests import fixture_columns, fixture_gap
from manifest_guard.impact.walk import Walk
from manifest_guard.manifest.configs import CONFIGS, config_traits, words_in
from manifest_guard.manifest.entry import hooks, items, mapping, strings, text
from manifest_guard.sql.models import ModelCode
from manifest_guard.words import join_some, short_name

_COLUMN_LISTS = [key for key, traits in CONFIGS.items() if traits.columns == "listed"]
_KEYWORDS_IN_LISTS = ("all", "even", "auto", "")
_MADE_ANEW = ("table", "view", "ephemeral", "external", "snapshot")


def table_doubts(walk: Walk, unique_id: str) -> Iterator[Doubt]:
    """Yield the doubts about a node that the walk has been through."""
    outcome, node = walk.outcomes[unique_id], walk.new.manifest.nodes[unique_id]
    if node.type == "unit_test":
        yield from _of_unit_test(walk, ModelCode(walk.new, unique_id))
    elif node.type == "seed" and walk.old.has(unique_id) and unique_id in walk.children:
        before, after = (
            side.entry(unique_id)["config"].get("column_types") for side in (walk.old.manifest, walk.new.manifest)
        )
        if mapping(before) != mapping(after):
            yield Doubt("type", "its column_types changed, and may no longer suit its readers")
    elif node.type == "semantic_model":
        yield from _of_semantic_model(walk, unique_id)
    elif node.type in ("model", "snapshot") and (outcome.impact.edited or outcome.reshaped is not None):
        code = ModelCode(walk.new, unique_id)
        old_code = ModelCode(walk.old, unique_id) if walk.old.has(unique_id) else None
        yield from _of_withdrawn_columns(code, outcome)
        yield from _of_new_config(walk, old_code, code)
        if adapter_named(code.project.adapter).partitions_come_last and not _ends_with_partitions(code, outcome):
            yield Doubt("config", "its partition columns are not its last ones, as a Hive table needs")
        if old_code and outcome.reshaped is not None:
            yield from _of_standing_table(old_code, code)
    if node.hook_sql or node.type == "operation":
        yield from _of_hooks(walk, ModelCode(walk.new, unique_id))


def is_strategy_modelled(code: ModelCode) -> bool:
    """Return True if it is known how this incremental model's strategy takes a change of columns on its adapter."""
    return code.entry["config"].get("incremental_strategy") in adapter_named(code.project.adapter).strategies_by_name


def _of_hooks(walk: Walk, code: ModelCode) -> Iterator[Doubt]:
    """A hook's SQL is not read, so it is doubted when it is new, or names a column that has changed."""
    node, unique_id = code.node, code.unique_id
    withdrawn = {
        key.lower()
        for each in (unique_id, *node.parents)
        if each in walk.outcomes
        for key in walk.outcomes[each].withdrawn
    }
    if withdrawn and (names := sorted(withdrawn & code.project.macro_index.may_run_words(node.hook_sql or code.raw))):
        yield Doubt("config", f"a hook names {join_some(names)}, which is gone or has another type")
    if node.hook_sql and node.hook_sql not in walk.old.hook_texts and walk.outcomes[unique_id].impact.edited:
        written = (text(sql) for key in ("pre-hook", "post-hook") for sql, _ in hooks(code.entry["config"].get(key)))
        if not all(map(code.project.side_effects.is_harmless, written)):
            yield Doubt("config", "it has a new hook, whose SQL is not checked")


def _of_unit_test(walk: Walk, code: ModelCode) -> Iterator[Doubt]:
    if gap := fixture_gap(code, walk.old, walk.outcomes):
        yield Doubt("config", gap)
    if walk.outcomes[code.unique_id].impact.edited:
        former = set(fixture_columns(ModelCode(walk.old, code.unique_id))) if walk.old.has(code.unique_id) else set()
        for key, name in sorted(set(fixture_columns(code)) - former):
            if not _is_known_column(walk, key, name):
                yield Doubt("name", f"a fixture names {name}, which {short_name(key)} is not known to have")


def _is_known_column(walk: Walk, unique_id: str, name: str) -> bool:
    return name.lower() in map(str.lower, walk.shapes.relation(unique_id, NEW, named=True).named)


def _of_semantic_model(walk: Walk, unique_id: str) -> Iterator[Doubt]:
    entry = walk.new.manifest.entry(unique_id)
    words = words_in([entry.get(key) for key in ("entities", "dimensions", "measures")])
    for parent in walk.new.manifest.nodes[unique_id].parents:
        withdrawn = walk.outcomes[parent].withdrawn if parent in walk.outcomes else ()
        if names := sorted(words.intersection(map(str.lower, withdrawn))):
            yield Doubt("config", f"it names {join_some(names)}, which its model no longer gives as it did")


def _of_withdrawn_columns(code: ModelCode, outcome: NodeOutcome) -> Iterator[Doubt]:
    withdrawn = {key.lower() for key in outcome.withdrawn}
    for key, value in code.entry["config"].items() if withdrawn else ():
        if config_traits(key).columns != "none" and (names := sorted(withdrawn & words_in(value))):
            yield Doubt("config", f"its {key} names {join_some(names)}, which is gone or has another type")


def _of_new_config(walk: Walk, old_code: ModelCode | None, code: ModelCode) -> Iterator[Doubt]:
    former = set(_listed_columns(old_code)) if old_code else set()
    for key, written in _listed_columns(code):
        if (key, written) in former:
            continue
        if not written.isidentifier():
            yield Doubt("config", f"its {key} has a new expression, which is not read")
        elif not _is_known_column(walk, code.unique_id, written):
            yield Doubt("config", f"its {key} names {written}, which its query is not known to give")
    strategy = code.entry["config"].get("incremental_strategy")
    is_new = not old_code or old_code.entry["config"].get("incremental_strategy") != strategy
    if is_new and code.node.materialized == "incremental" and strategy not in (*DBTS_STRATEGIES, "insert_overwrite"):
        yield Doubt("config", "its incremental_strategy is not one of dbt's own")


def _listed_columns(code: ModelCode) -> Iterator[tuple[str, str]]:
    """Yield each name or expression in a config that lists columns, with the config's key."""
    for key in _COLUMN_LISTS:
        for item in items(code.entry["config"].get(key)):
            for written in strings(mapping(item).get("field") or mapping(item).get("columns") or item):
                parts = [written] if "(" in written else written.split(",")
                names = (part.strip().strip('"`') for part in parts)
                yield from ((key, name) for name in names if name.lower() not in _KEYWORDS_IN_LISTS)


def _of_standing_table(old_code: ModelCode, code: ModelCode) -> Iterator[Doubt]:
    """Its columns have changed. CI makes a new table, but production may keep the old one."""
    config, materialized, adapter = code.entry["config"], code.node.materialized, code.project.adapter
    if materialized in _MADE_ANEW or materialized != old_code.node.materialized or config.get("full_refresh") is True:
        return
    if materialized != "incremental":
        yield Doubt("production", f"its columns change, and a plain run of a {materialized} may keep the old ones")
    elif not is_strategy_modelled(code):
        yield Doubt("production", f"its columns change, and how its strategy takes that on {adapter} is not modelled")


def _ends_with_partitions(code: ModelCode, outcome: NodeOutcome) -> bool:
    config = code.entry["config"]
    partitions = [name.lower() for name in strings(config.get("partitioned_by"))]
    if not partitions or config.get("table_type") == "iceberg" or not outcome.relations or outcome.relations[NEW].rests:
        return True
    return list(outcome.relations[NEW].named)[-len(partitions) :] == partitions
