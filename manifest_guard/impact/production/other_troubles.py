"""What a normal run does with other logic, other configs or another materialization."""

import re
from collections.abc import Iterator

from manifest_guard.changes.pair import Pair
from manifest_guard.impact.break_lines import LineClue
from manifest_guard.impact.effects import find_column_changes, name_columns
from manifest_guard.impact.production.concerns import Trouble
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.impact.sql_comparison import SqlComparison
from manifest_guard.manifest.configs import CONFIGS
from manifest_guard.manifest.entry import RawEntry
from manifest_guard.manifest.jinja import INCREMENTAL, pieces_by_build, tokens
from manifest_guard.results.changes import Change
from manifest_guard.results.sentences import as_code, list_all, say
from manifest_guard.sql.config_columns import list_snapshot_columns
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.text import split_words
from manifest_guard.words import join_words

_CONFIGS_SHAPING_OLD_ROWS = [name for name, traits in CONFIGS.items() if traits.shapes_old_rows]
_PARTITION_CONFIGS = ("partition_by", "partitioned_by")
_CONFIG_CALL = re.compile(r"config\s*\(")


def find_config_troubles(kept: KeptNode) -> Iterator[Trouble]:
    """Yield what comes of the node's edited configs, its materialization among them."""
    before, after = kept.old.setup.materialized, kept.setup.materialized
    if before == "table" and after == "incremental":
        yield Trouble("warning", "a table became incremental: the next run adds to the old table as it is")
    elif before != after:
        yield Trouble("doubt", f"a {before} became {after}: the next run finds the old relation, and may fail")
    elif after == "incremental":
        yield from _find_reshaping_configs(kept)
    elif after == "snapshot":
        yield from _find_missing_snapshot_columns(kept)
    elif kept.row and (watched := kept.list_changed_configs(kept.row.watched_configs)):
        what = say("{} changed under on_configuration_change: {}", list_all(map(as_code, watched)), kept.setting)
        advice = "To avoid that, set on_configuration_change: apply."
        if kept.setting == "fail":
            yield Trouble("break", say("{}: the next run fails", what), advice, clue=LineClue("", config=watched[0]))
        elif kept.setting == "continue":
            yield Trouble("warning", say("{}: the next run leaves it as it was", what), advice)


def _find_reshaping_configs(kept: KeptNode) -> Iterator[Trouble]:
    """Yield a trouble if a config has changed by which the rows or the table itself were laid down."""
    configs = kept.list_changed_configs(_CONFIGS_SHAPING_OLD_ROWS)
    if kept.run.logic == "applies":  # No row outlives a run, but the table does.
        configs = [key for key in configs if key in (*_PARTITION_CONFIGS, "cluster_by")]
    if not configs:
        return
    overwrites_partitions = kept.setup.strategy in ("insert_overwrite", "microbatch")
    if overwrites_partitions and not set(configs).isdisjoint(_PARTITION_CONFIGS):
        yield Trouble(
            "doubt",
            say("{} changed: the next run meets the old partitions, and may fail", list_all(map(as_code, configs))),
        )
    else:
        yield Trouble(
            "warning",
            say("{} changed: rows already in the table stay as they were written", list_all(map(as_code, configs))),
        )


def _find_missing_snapshot_columns(kept: KeptNode) -> Iterator[Trouble]:
    """Yield a break if dbt now needs a column of its own that the snapshot's table lacks. It adds none of those."""
    before, after = _list_needed_columns(kept.old), _list_needed_columns(kept.new)
    had = {name.lower() for name in before.values()}
    missing = {column: name for column, name in after.items() if name.lower() not in had}
    if not missing:
        return
    steps = [
        f"rename {before[column]} to {name}" if column in before else f"add the text column {name}, filled with 'False'"
        for column, name in missing.items()
    ]
    config = "snapshot_meta_column_names" if missing.keys() & before.keys() else "hard_deletes"
    yield Trouble(
        "break",
        say(
            "{} needs the {}, which its table lacks: the next run fails",
            as_code(config),
            name_columns(list(missing.values())),
        ),
        say("To avoid that, keep {} as it was.", as_code(config)),
        alteration=join_words(steps),
        clue=LineClue("", config=config),
    )


def _list_needed_columns(snapshot: ModelCode) -> dict[str, str]:
    columns = list_snapshot_columns(snapshot)
    if snapshot.entry["config"].get("hard_deletes") != "new_record":
        del columns["dbt_is_deleted"]
    return columns


def describe_other_logic(kept: KeptNode) -> Trouble | None:
    """Return what comes of a query that gives other values or rows, or None if a run applies that in full."""
    handling = kept.run.logic
    if handling == "applies" or (kept.new.node.type == "snapshot" and handling == "ignores"):
        return None
    materialized = kept.setup.materialized
    if handling == "fails":
        failure = f"its query changed under on_configuration_change: {kept.setting}: the next run fails"
        return Trouble("break", failure, "To avoid that, set on_configuration_change: apply.")
    if handling == "unknown" and materialized != "incremental":
        return Trouble("doubt", f"the SQL of {_name_kind(kept)} changed: what a run does with that is not known")
    if kept.stores_query and kept.run.gains == "ignores":
        return Trouble("warning", f"the query of {_name_kind(kept)} changed: a normal run keeps the old one")
    message = f"the SQL of {_name_kind(kept)} changed: rows already in the table keep the old logic"
    return Trouble("note" if materialized == "incremental" else "warning", message)


def _name_kind(kept: KeptNode) -> str:
    """Return words such as "an incremental model" or "a dynamic table"."""
    materialized = kept.setup.materialized
    if materialized == "incremental":
        return "an incremental model"
    return f"a {materialized.replace('_', ' ')}" if kept.row else f"a model that is materialized as {materialized}"


def has_other_logic(pair: Pair, kept: KeptNode, change: Change | None, sql: SqlComparison | None) -> bool:
    """Return True if the node's own edit changes its rows, or a column that it keeps."""
    if not sql or not sql.old:
        return has_other_query_text(pair, kept, change)
    if sql.hidden_difference:
        return True
    # An edit that only follows a parent's change, such as a rename, leaves the logic as it was.
    return sql.edit_alone is not None and _differs(sql.old, sql.edit_alone) and _differs(sql.old, sql.new)


def _differs(old: ModelTable, new: ModelTable) -> bool:
    """Return True if a first build gives other rows, or other values in a column that it keeps."""
    before, after = old.query.first_build, new.query.first_build
    changes = find_column_changes(before, after)
    return before.rows != after.rows or bool(changes.changed) or changes.unnamed_differ


def has_other_query_text(pair: Pair, kept: KeptNode, change: Change | None) -> bool:
    """Return True if the query's text, or a macro that the query calls, has changed. A hook is no part of it."""
    if _read_first_build_words(kept.old.entry) != _read_first_build_words(kept.new.entry):
        return True
    if not change:
        return False
    has_other_compiled_sql = any(
        reason.path[:1] == ("compiled_code",) or reason.is_edited_var for reason in change.reasons
    )
    return has_other_compiled_sql or bool(pair.macros.find_edited_in_query(kept.new.node))


def _read_first_build_words(model: RawEntry) -> list[str]:
    """Return the words of the template that decide what a first build gives, which `config()` does not."""
    if model.get("language") == "python":
        return [model["raw_code"].replace("\r\n", "\n")]
    texts = []
    for piece in pieces_by_build(model["raw_code"]):
        if piece.builds == INCREMENTAL or _CONFIG_CALL.match(piece.text):
            continue
        if piece.kind == "text":
            texts.append(piece.text)
        else:
            texts.append("{" + " ".join(tokens(piece.text)) + "}")
    return split_words("".join(texts))
