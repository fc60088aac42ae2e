"""Checking the columns that a node's config names: which of them are certainly missing, and which may be."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

from manifest_guard.engines.column_configs import COLUMN_CONFIG_KEYS, is_hive_table
from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.breaks import confirm_missing_name, may_have_lost_column
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome, ParentRelations
from manifest_guard.manifest.configs import config_traits, words_in
from manifest_guard.manifest.entry import is_contracted
from manifest_guard.results.impact import BrokenNode
from manifest_guard.results.sentences import as_code, as_node, list_code, say
from manifest_guard.sql.config_columns import (
    POST_HOOK,
    ColumnUse,
    is_plain_item,
    is_unused,
    list_column_uses,
    list_config_items,
    list_hive_partitions,
    list_snapshot_columns,
)
from manifest_guard.sql.model_tables import evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation, UnreadableError, make_unknown_relation
from manifest_guard.sql.seeds import read_seed_columns


def find_config_breaks(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[LocatedBreak]:
    """Yield a break for each column that a config needs and the query lacks, and for partitions out of place.

    `old` is None for a new node. `outcomes` includes the node's own.
    """
    unique_id = new.unique_id
    find_query = cache(partial(_find_query_columns, new, relations.find_new_columns))
    reported = set()
    for use in _list_uses_to_check(old, new, outcomes):
        if not use.column.is_certain or (use.holder, use.column.key) in reported:
            continue
        is_own = use.holder == unique_id
        relation = find_query() if is_own else relations.find_new_columns(use.holder)
        named_in = (
            say("its {}", as_code(use.config))
            if is_own
            else say("the {} of {}", as_code(use.config), as_node(use.holder))
        )
        broken = confirm_missing_name(unique_id, use.holder, use.column, relation, outcomes, named_in)
        if broken and not (is_own and _may_be_given_by_hook(new, use)):
            reported.add((use.holder, use.column.key))
            yield LocatedBreak(broken, LineClue(use.column.name, config=use.config, holder=use.holder))

    if not reported and _needs_partitions_checked(old, new, outcomes[unique_id]):
        misplaced = _has_misplaced_partitions(new, find_query())
        find_old = relations.find_old_columns
        if misplaced and not (old and _has_misplaced_partitions(old, _find_query_columns(old, find_old))):
            problem = "does not end with its partitioned_by columns in their order, as a Hive table must"
            broken = BrokenNode(unique_id, unique_id, None, "partitions", origin=unique_id, problem=problem)
            yield LocatedBreak(broken, LineClue("", config="partitioned_by"))


def _list_uses_to_check(old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome]) -> list[ColumnUse]:
    """Return the uses that are new, and those of a column that may have gone. The state is taken to run."""
    uses = list_column_uses(new)
    known = {_identify(use) for use in list_column_uses(old)} if old and uses else set()
    return [
        use for use in uses if _identify(use) not in known or may_have_lost_column(outcomes, use.holder, use.column.key)
    ]


def _identify(use: ColumnUse) -> tuple[str, str, str]:
    return use.config, use.holder, use.column.key


def _find_query_columns(code: ModelCode, find_relation: Callable[[str], Relation]) -> Relation:
    """Return the columns of a node's query or file, without those that its table may have beside them."""
    unknown = make_unknown_relation(code.unique_id)
    if code.node.type == "seed":
        return read_seed_columns(code) or unknown
    if code.is_python:
        return unknown
    try:
        return evaluate_table(code, code.best_rendering(), find_relation).query.relation
    except UnreadableError:
        return unknown


def _may_be_given_by_hook(code: ModelCode, use: ColumnUse) -> bool:
    """Return True if a hook may add the column before it is needed. A post-hook's own turn is already known."""
    is_needed_later = use.needs_table and use.config != POST_HOOK
    return is_needed_later and code.project.side_effects.may_prepare_table(code.entry, code.table_name)


def _needs_partitions_checked(old: ModelCode | None, new: ModelCode, outcome: NodeOutcome) -> bool:
    if is_hive_table(new.setup) is False or not list_hive_partitions(new):
        return False
    return old is None or outcome.is_reshaped or old.entry["config"] != new.entry["config"]


def _has_misplaced_partitions(code: ModelCode, query: Relation) -> bool | None:
    """Return whether a Hive table's partition columns are other than its last ones, or None if that is not known."""
    is_hive = is_hive_table(code.setup)
    partitions = [name.lower() for name in list_hive_partitions(code)]
    if is_hive is False or not partitions:
        return False
    last = query.items[-len(partitions) :]
    names = [item.name.lower() for item in last if isinstance(item, Column)]
    if len(names) < len(last) or not query.exact:
        return None
    if names == partitions:
        return False
    # A contract, or the project's own statements, may put the columns in another order.
    may_reorder = is_contracted(code.entry) or code.project.side_effects.has_own_statements(code.node, code.entry)
    return True if is_hive and not may_reorder else None


def find_config_doubts(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[Doubt]:
    """Yield the doubts about the columns in the config of an edited or reshaped node that is not known to break."""
    outcome = outcomes[new.unique_id]
    changed = {key.lower() for key in outcome.removed_or_retyped}
    for config, value in new.entry["config"].items() if changed else ():
        names = sorted(changed & words_in(value)) if config_traits(config).may_name_columns else []
        if names and not is_unused(new, config):
            yield Doubt(
                "config", say("its {} names {}, which is gone or has another type", as_code(config), list_code(names))
            )

    own_columns = {name.lower() for name in list_snapshot_columns(new).values()} if new.node.type == "snapshot" else ()

    def is_known(holder: str, name: str) -> bool:
        relation = relations.find_new_columns(holder)
        if holder == new.unique_id and not relation.named:  # A config that is not modelled hides the table's columns.
            relation = _find_query_columns(new, relations.find_new_columns)
        return name.lower() in own_columns or name.lower() in map(str.lower, relation.named)

    for config in COLUMN_CONFIG_KEYS:
        if not new.entry["config"].get(config) or is_unused(new, config):
            continue
        listed_before = list_config_items(old, config) if old and not is_unused(old, config) else []
        for item in list_config_items(new, config):
            if item in listed_before:
                continue
            if not is_plain_item(item):
                yield Doubt("config", say("its {} has a new expression, which is not checked in full", as_code(config)))
                continue
            for name in (part.strip().strip('"`') for part in item.split(",")):
                if not is_known(new.unique_id, name):
                    yield Doubt(
                        "config",
                        say("its {} names {}, which its query is not known to give", as_code(config), as_code(name)),
                    )

    if _needs_partitions_checked(old, new, outcome):
        query = _find_query_columns(new, relations.find_new_columns)
        if _has_misplaced_partitions(new, query) is not False:
            yield Doubt("config", "its partition columns may not be its last ones, as a Hive table needs")


def find_event_time_doubts(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[Doubt]:
    """Yield a doubt if dbt filters a microbatch model's parent by a column that it is not known to have as it did."""
    to_check = _list_uses_to_check(old, new, outcomes)
    for use in list_column_uses(new):
        if use.holder == new.unique_id:
            continue
        is_retyped = use.column.key in outcomes.get(use.holder, SAME).removed_or_retyped
        if is_retyped or (use in to_check and use.column.key not in relations.find_new_columns(use.holder).named):
            parent = as_node(use.holder)
            yield Doubt(
                "config",
                say("its batches filter {} by {}, which may be gone or retyped", parent, as_code(use.column.name)),
            )
