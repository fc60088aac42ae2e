"""Listing the nodes at which doubt starts, with one reason for each.

A doubt about a node's query is already in its outcome. This adds those that lie outside a query: in a config, a hook,
a unit test's fixtures, a semantic model, or the table that production already has.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.target_edits import find_target_edits
from manifest_guard.engines.adapters import DBTS_STRATEGIES, adapter_named
from manifest_guard.impact.breaks import list_fixture_columns
from manifest_guard.impact.downstream import SEMANTIC_COLUMN_FIELDS, FollowedChange
from manifest_guard.impact.incremental_concerns import ModelsByConcern, is_strategy_modelled
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome
from manifest_guard.impact.unrecorded import UnrecordedParents
from manifest_guard.manifest.configs import CONFIGS, config_traits, words_in
from manifest_guard.manifest.entry import hooks, items, kind_of, mapping, name_of, strings, text
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import NodeImpact, UncheckedNode
from manifest_guard.sql.models import ModelCode
from manifest_guard.words import join_some, short_name

_CONFIGS_LISTING_COLUMNS = [name for name, traits in CONFIGS.items() if traits.columns == "listed"]
# What such a config may hold in place of a column, as in `dist: even` or `check_cols: all`.
_KEYWORDS_IN_COLUMN_LISTS = ("all", "even", "auto", "")
# The materializations whose relation in production takes on new columns by itself.
_FOLLOWING_NEW_COLUMNS = ("table", "view", "ephemeral", "external", "snapshot")


def list_unchecked(
    followed: FollowedChange,
    changes: Sequence[Change],
    concerns: ModelsByConcern,
    unrecorded: UnrecordedParents,
    unrecorded_doubts: Iterable[UncheckedNode],
) -> list[UncheckedNode]:
    """Return the first doubt about each of the project's nodes, in the order of their ids.

    A node that is known to break is left out. So is one that differs only by the target or by the dbt that wrote a
    manifest, unless a parent of it is reshaped.
    """
    unedited = {change.unique_id for change in changes if not change.may_be_edit}
    broken = followed.broken_ids
    reached = []
    for unique_id in sorted(followed.outcomes.keys() - broken):
        if unique_id not in unedited or any(parent.is_reshaped for parent in _parent_outcomes(followed, unique_id)):
            reached.append(unique_id)

    doubts = chain(
        _find_project_doubts(followed, changes),
        _find_production_doubts(concerns),
        _find_node_doubts(followed, reached, unrecorded),
        unrecorded_doubts,
    )
    first_doubts: dict[str, UncheckedNode] = {}
    for doubt in doubts:
        if doubt.unique_id not in broken:
            first_doubts.setdefault(doubt.unique_id, doubt)
    return sorted(first_doubts.values(), key=lambda doubt: doubt.unique_id)


def add_comparison_doubts(
    unchecked: Sequence[UncheckedNode], comparison: Comparison, impacts: Mapping[str, NodeImpact]
) -> list[UncheckedNode]:
    """Add the doubts that come from comparing the nodes to those from reading their SQL, one for each node."""
    doubts = {}
    for unique_id in comparison.doubtful_constraints:
        doubts[unique_id] = UncheckedNode(unique_id, "config", "it loses a constraint that its adapter may enforce")
    # A change is followed only along this run's parents, so one in a parent that only production reads is not checked.
    for unique_id, rerouting in comparison.reroutings.items():
        changed = [parent for parent in rerouting.in_production if _may_have_other_columns(comparison, impacts, parent)]
        if changed:
            reason = f"only in production does it read {short_name(changed[0])}, which changed"
            doubts[unique_id] = UncheckedNode(unique_id, "target", reason)
    for unique_id, keys in find_target_edits(comparison.pair, comparison.changes).items():
        reason = f"its {join_some(keys)} was edited and follows the target, so production's may change in another way"
        doubts[unique_id] = UncheckedNode(unique_id, "target", reason)
    listed = {node.unique_id for node in unchecked if node.kind != "var" and not node.consumer}
    return [*unchecked, *(doubt for doubt in doubts.values() if doubt.unique_id not in listed)]


def _may_have_other_columns(comparison: Comparison, impacts: Mapping[str, NodeImpact], unique_id: str) -> bool:
    """Return True if an edit removed the node, or its columns may differ."""
    if unique_id not in comparison.pair.local.nodes and comparison.is_edited(unique_id):
        return True
    impact = impacts.get(unique_id, SAME.impact)
    return bool(impact.added or impact.removed or impact.changed) or impact.effect in ("columns", "unknown")


def _parent_outcomes(followed: FollowedChange, unique_id: str) -> list[NodeOutcome]:
    """Return the outcomes of those of the node's parents that the change reaches."""
    parents = followed.new.manifest.nodes[unique_id].parents
    return [followed.outcomes[parent] for parent in parents if parent in followed.outcomes]


def _find_project_doubts(followed: FollowedChange, changes: Sequence[Change]) -> Iterator[UncheckedNode]:
    """Yield the edits that dbt runs for no node in particular: `on-run` hooks, and overrides of its own macros."""
    projects = (followed.old, followed.new)
    for change in changes:
        if not change.may_be_edit:
            continue
        unique_id = change.unique_id
        if kind_of(unique_id) == "operation":
            is_harmless = all(
                project.side_effects.is_harmless(project.manifest.entry(unique_id)["raw_code"])
                for project in projects
                if project.has(unique_id)
            )
            if not is_harmless:
                yield UncheckedNode(unique_id, "config", "it is an on-run hook, whose SQL is not checked")
        elif kind_of(unique_id) == "macro" and any(unique_id in project.macro_index.overrides for project in projects):
            yield UncheckedNode(unique_id, "config", "it overrides a macro that dbt itself calls")


def _find_production_doubts(concerns: ModelsByConcern) -> Iterator[UncheckedNode]:
    """Yield the incremental models whose run may fail in production, though it passes in CI."""
    reason = "production's table has the old columns, so a run there may fail"
    for concern, unique_ids in concerns.items():
        if concern.may_fail:
            for unique_id in unique_ids:
                yield UncheckedNode(unique_id, "production", reason)


def _find_node_doubts(
    followed: FollowedChange, unique_ids: Iterable[str], unrecorded: UnrecordedParents
) -> Iterator[UncheckedNode]:
    """Yield at most one doubt for each node: its outcome's, one outside its query, or a function that is not known."""
    for unique_id in unique_ids:
        kind = kind_of(unique_id)
        if kind == "analysis":  # dbt never runs one.
            continue
        if kind in ("source", "seed") and unique_id not in followed.children:  # Its doubt is only for its readers.
            continue
        if _repeats_doubt_of_parent(followed, unique_id):
            continue

        outcome = followed.outcomes[unique_id]
        doubt = outcome.doubt
        if doubt is None or kind == "operation":  # `_find_project_doubts` judges an operation's own edit.
            doubt = next(_find_doubts_outside_query(followed, unique_id), None)
        if doubt:
            yield UncheckedNode(unique_id, doubt.kind, doubt.reason)
        elif functions := sorted(name for name in outcome.new_functions if not unrecorded.is_called_in_state(name)):
            reason = f"it now calls {join_some(functions)}, which only the warehouse can resolve"
            yield UncheckedNode(unique_id, "name", reason)


def _repeats_doubt_of_parent(followed: FollowedChange, unique_id: str) -> bool:
    """Return True if an unedited node has the very doubt of a parent, as when `*` passes on two columns of one name."""
    outcome = followed.outcomes[unique_id]
    if not outcome.doubt or outcome.doubt.kind != "query" or outcome.impact.edited:
        return False
    return any(parent.doubt == outcome.doubt for parent in _parent_outcomes(followed, unique_id))


def _find_doubts_outside_query(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield the doubts about a reached node that reading its query does not show."""
    outcome = followed.outcomes[unique_id]
    node = followed.new.manifest.nodes[unique_id]
    if node.type == "unit_test":
        test = ModelCode(followed.new, unique_id)
        yield from _find_outdated_fixtures(followed, test)
        yield from _find_new_fixture_columns(followed, test)
    elif node.type == "seed":
        yield from _find_seed_doubts(followed, unique_id)
    elif node.type == "semantic_model":
        yield from _find_semantic_model_doubts(followed, unique_id)
    elif node.type in ("model", "snapshot") and (outcome.impact.edited or outcome.is_reshaped):
        yield from _find_model_doubts(followed, unique_id)
    if node.hook_sql or node.type == "operation":
        yield from _find_hook_doubts(followed, ModelCode(followed.new, unique_id))


def _find_outdated_fixtures(followed: FollowedChange, test: ModelCode) -> Iterator[Doubt]:
    """Yield the reasons for which a unit test's fixtures may no longer serve its model, if that was edited."""
    old_nodes, new_nodes = followed.old.manifest.nodes, followed.new.manifest.nodes
    models = [parent for parent in test.node.parents if parent in new_nodes]
    if not models:
        return
    model = models[0]
    impact = followed.outcomes.get(model, SAME).impact
    if not impact.edited or impact.effect == "none" or not followed.old.has(model):
        return

    fixtures = [mapping(fixture) for fixture in (*items(test.entry.get("given")), test.entry.get("expect"))]
    input_words = set(re.findall(r"\w+", " ".join(text(fixture.get("input")) for fixture in fixtures)))
    for parent in sorted(set(new_nodes[model].parents) - set(old_nodes[model].parents)):
        if input_words.isdisjoint(name_of(parent).split(".")):
            yield Doubt("config", f"it has no input for {name_of(parent)}, which its model now reads")
    if any(fixture.get("format") == "sql" for fixture in fixtures):
        yield Doubt("config", "its model changed, and its SQL fixtures are not read")


def _find_new_fixture_columns(followed: FollowedChange, test: ModelCode) -> Iterator[Doubt]:
    """Yield a doubt for each column that an edited unit test begins to name, and that is not known to exist."""
    if not followed.outcomes[test.unique_id].impact.edited:
        return
    columns = set(list_fixture_columns(test))
    if followed.old.has(test.unique_id):
        columns -= set(list_fixture_columns(ModelCode(followed.old, test.unique_id)))
    for unique_id, name in sorted(columns):
        if not _is_known_column(followed, unique_id, name):
            yield Doubt("name", f"a fixture names {name}, which {short_name(unique_id)} is not known to have")


def _is_known_column(followed: FollowedChange, unique_id: str, name: str) -> bool:
    """Return True if the node is known to have a column of this name after the change, in upper or lower case."""
    return name.lower() in map(str.lower, followed.relations.find_new_columns(unique_id).named)


def _find_seed_doubts(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield a doubt if a seed that has readers sets other `column_types`."""
    if not followed.old.has(unique_id) or unique_id not in followed.children:
        return
    before = followed.old.manifest.entry(unique_id)["config"].get("column_types")
    after = followed.new.manifest.entry(unique_id)["config"].get("column_types")
    if mapping(before) != mapping(after):
        yield Doubt("type", "its column_types changed, and may no longer suit its readers")


def _find_semantic_model_doubts(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield a doubt if a semantic model names a column that its model has lost or retyped."""
    entry = followed.new.manifest.entry(unique_id)
    words = words_in([entry.get(field) for field in SEMANTIC_COLUMN_FIELDS])
    for parent in _parent_outcomes(followed, unique_id):
        if names := sorted(words.intersection(map(str.lower, parent.removed_or_retyped))):
            yield Doubt("config", f"it names {join_some(names)}, which its model no longer gives as it did")


def _find_model_doubts(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield the doubts about the config and the production table of an edited or reshaped model or snapshot."""
    outcome = followed.outcomes[unique_id]
    code = ModelCode(followed.new, unique_id)
    old_code = ModelCode(followed.old, unique_id) if followed.old.has(unique_id) else None
    yield from _find_configs_naming_changed_columns(code, outcome)
    yield from _find_new_columns_in_configs(followed, old_code, code)
    if _has_new_custom_strategy(old_code, code):
        yield Doubt("config", "its incremental_strategy is not one of dbt's own")
    if _has_misplaced_partitions(code, outcome):
        yield Doubt("config", "its partition columns are not its last ones, as a Hive table needs")
    if old_code and outcome.is_reshaped:
        yield from _find_kept_table_doubts(old_code, code)


def _find_configs_naming_changed_columns(code: ModelCode, outcome: NodeOutcome) -> Iterator[Doubt]:
    """Yield a doubt for each config that may name columns, and holds one that the node has lost or retyped."""
    changed = {key.lower() for key in outcome.removed_or_retyped}
    if not changed:
        return
    for config, value in code.entry["config"].items():
        if config_traits(config).columns == "none":
            continue
        if names := sorted(changed & words_in(value)):
            yield Doubt("config", f"its {config} names {join_some(names)}, which is gone or has another type")


def _find_new_columns_in_configs(
    followed: FollowedChange, old_code: ModelCode | None, code: ModelCode
) -> Iterator[Doubt]:
    """Yield a doubt for each new item of a config that lists columns, unless it is a column that the query gives."""
    listed_before = set(_read_listed_columns(old_code)) if old_code else set()
    for config, written in _read_listed_columns(code):
        if (config, written) in listed_before:
            continue
        if not written.isidentifier():
            yield Doubt("config", f"its {config} has a new expression, which is not read")
        elif not _is_known_column(followed, code.unique_id, written):
            yield Doubt("config", f"its {config} names {written}, which its query is not known to give")


def _read_listed_columns(code: ModelCode) -> Iterator[tuple[str, str]]:
    """Yield a (config, name or expression) pair for each item of each config that lists columns."""
    for config in _CONFIGS_LISTING_COLUMNS:
        for item in items(code.entry["config"].get(config)):
            # An item may be a mapping: `partition_by` has a `field`, and an index has `columns`.
            listed = mapping(item).get("field") or mapping(item).get("columns") or item
            for written in strings(listed):
                parts = [written] if "(" in written else written.split(",")
                for part in parts:
                    name = part.strip().strip('"`')
                    if name.lower() not in _KEYWORDS_IN_COLUMN_LISTS:
                        yield config, name


def _has_new_custom_strategy(old_code: ModelCode | None, code: ModelCode) -> bool:
    """Return True if an incremental model begins to use a strategy that is not one of dbt's own."""
    strategy = code.entry["config"].get("incremental_strategy")
    is_new = not old_code or old_code.entry["config"].get("incremental_strategy") != strategy
    return is_new and code.node.materialized == "incremental" and strategy not in (*DBTS_STRATEGIES, "insert_overwrite")


def _has_misplaced_partitions(code: ModelCode, outcome: NodeOutcome) -> bool:
    """Return True if the table needs its partition columns to come last, and they are known not to."""
    if not adapter_named(code.project.adapter).partitions_come_last:
        return False
    config = code.entry["config"]
    partitions = [name.lower() for name in strings(config.get("partitioned_by"))]
    if not partitions or config.get("table_type") == "iceberg":
        return False
    if not outcome.relations or outcome.relations.new.unknown_runs:
        return False
    last_columns = list(outcome.relations.new.named)[-len(partitions) :]
    return last_columns != partitions


def _find_kept_table_doubts(old_code: ModelCode, code: ModelCode) -> Iterator[Doubt]:
    """Yield a doubt if production may keep the old table of a reshaped node, where CI makes a new one."""
    materialized = code.node.materialized
    if materialized in _FOLLOWING_NEW_COLUMNS:
        return
    if materialized != old_code.node.materialized or code.entry["config"].get("full_refresh") is True:
        return
    if materialized != "incremental":
        yield Doubt("production", f"its columns change, and a plain run of a {materialized} may keep the old ones")
    elif not is_strategy_modelled(code):
        adapter = code.project.adapter
        yield Doubt("production", f"its columns change, and how its strategy takes that on {adapter} is not modelled")


def _find_hook_doubts(followed: FollowedChange, code: ModelCode) -> Iterator[Doubt]:
    """Yield a doubt if a hook names a column that is gone or retyped, or is new. A hook's SQL is never parsed."""
    hook_sql = code.node.hook_sql
    outcome = followed.outcomes[code.unique_id]
    changed: set[str] = set()
    for found in (outcome, *_parent_outcomes(followed, code.unique_id)):
        changed.update(map(str.lower, found.removed_or_retyped))
    if changed:
        words = code.project.macro_index.may_run_words(hook_sql or code.raw)  # An operation's code is its hook.
        if names := sorted(changed & words):
            yield Doubt("config", f"a hook names {join_some(names)}, which is gone or has another type")

    if hook_sql and hook_sql not in followed.old.hook_texts and outcome.impact.edited:
        config = code.entry["config"]
        templates = [text(sql) for name in ("pre-hook", "post-hook") for sql, _ in hooks(config.get(name))]
        if not all(code.project.side_effects.is_harmless(template) for template in templates):
            yield Doubt("config", "it has a new hook, whose SQL is not checked")
