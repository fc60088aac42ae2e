"""Forecasting the first run in production after a change: what fails, what stays stale, and what settles each."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.effects import has_other_shape, name_columns
from manifest_guard.impact.production.branches import describe_branch_change
from manifest_guard.impact.production.certainty import Certainty
from manifest_guard.impact.production.column_shifts import (
    ColumnShift,
    compare_declared_columns,
    compare_tables,
    find_table_after_run,
)
from manifest_guard.impact.production.column_troubles import ColumnJudge
from manifest_guard.impact.production.concerns import Concern, Trouble
from manifest_guard.impact.production.kept_nodes import KeptNode, find_kept_node
from manifest_guard.impact.production.other_failures import find_other_failures
from manifest_guard.impact.production.other_troubles import (
    describe_other_logic,
    find_config_troubles,
    has_other_logic,
)
from manifest_guard.impact.production.remedies import Forecast
from manifest_guard.impact.production.replacements import Replacements
from manifest_guard.impact.production.seeds import compare_seed
from manifest_guard.impact.production.stale_tables import StaleTables
from manifest_guard.impact.production.stored_queries import StoredQuery, is_made_anew
from manifest_guard.impact.seed_versions import ChangedSeeds
from manifest_guard.impact.sql_comparison import SqlComparison
from manifest_guard.manifest.entry import is_contracted
from manifest_guard.results.impact import UncheckedNode
from manifest_guard.results.sentences import list_nodes, say
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.words import short_name

_MOST_NAMED_READERS = 6
_NO_LONGER_INCREMENTAL = Concern(
    "refresh",
    "the model is no longer incremental: the next run drops the history that its inputs no longer hold",
    advice="If that history matters, copy the table before the merge.",
    needs_run=False,
)


def make_forecast(comparison: Comparison, followed: FollowedChange | None, seeds: ChangedSeeds) -> Forecast:
    """Judge each kept relation that a change reaches. With no `followed`, no SQL was read, and nothing is a break."""
    return _Forecaster(comparison, followed, seeds).forecast()


class _Forecaster:
    """The working state of one call of `make_forecast`."""

    def __init__(self, comparison: Comparison, followed: FollowedChange | None, seeds: ChangedSeeds) -> None:
        self._comparison = comparison
        self._pair = comparison.pair
        self._followed = followed
        self._seeds = seeds
        self._edits = {change.unique_id: change for change in comparison.changes if change.may_be_edit}
        self._broken = {found.broken.unique_id: found.broken.named_in for found in followed.breaks} if followed else {}
        """The nodes that fail anyway, each with the config at fault, if it is one."""
        self._stale = StaleTables(followed) if followed else None
        self._troubles: dict[str, list[Trouble]] = {}
        self._kept: dict[str, KeptNode] = {}
        self._judges: dict[str, ColumnJudge] = {}
        self._certainty = Certainty(comparison, followed)
        self._replacements = Replacements(comparison.pair)
        self._forecast = Forecast()

    def forecast(self) -> Forecast:
        """Visit each node after its parents, and then report, since a reader's failure counts against its cause."""
        for unique_id in self._followed.outcomes if self._followed else sorted(self._edits):
            if self._comparison.projects.new.has(unique_id):
                self._visit(unique_id)
        weighed = {}
        for unique_id, troubles in self._troubles.items():
            kept = self._kept[unique_id]
            as_cause = self._stale.as_cause(unique_id) if self._stale else 0
            weighed[unique_id] = self._certainty.weigh(
                kept, [*troubles, *self._find_failing_readers(unique_id)], as_cause
            )
        for unique_id in sorted(weighed):
            self._forecast.add_troubles(self._kept[unique_id], weighed[unique_id])
        if self._stale:
            self._doubt_readers(self._stale)
        return self._forecast

    def _doubt_readers(self, stale: StaleTables) -> None:
        for reader, causes in stale.doubted_readers.items():
            names = list_nodes(stale.name_causes(causes))
            self._forecast.add_doubt(
                reader, say("in production it meets the old columns of {}, and may fail or pair them wrongly", names)
            )

    def _visit(self, unique_id: str) -> None:
        self._check_incremental_history(unique_id)
        kept = find_kept_node(self._comparison, unique_id)
        if kept and kept.stores_query and is_made_anew(self._comparison, self._followed, kept):
            kept = None
        # A stored query that stays does not read its parents in the new way.
        over_stale = None
        if self._stale and not (kept and kept.stores_query):
            over_stale = self._stale.evaluate_reader(unique_id)

        if kept:
            self._kept[unique_id] = kept
            if unique_id in self._broken:  # Its columns are not yet what they will be, and no refresh mends a config.
                self._troubles[unique_id] = [] if self._broken[unique_id] else list(find_config_troubles(kept))
            elif kept.new.node.type == "seed":
                self._troubles[unique_id] = self._judge_seed(kept)
            else:
                self._troubles[unique_id] = self._judge_query(kept, over_stale)
        elif self._stale and over_stale:
            self._stale.add(unique_id, over_stale.relation, is_cause=False)
        if not kept and unique_id in self._edits and (reason := self._replacements.find_doubt(unique_id)):
            self._forecast.add_doubt(unique_id, reason)

    def _check_incremental_history(self, unique_id: str) -> None:
        """Note a model that needs a second build in CI, and one that stops being incremental."""
        old_node, node = self._pair.state.nodes.get(unique_id), self._pair.local.nodes[unique_id]
        was_incremental = old_node is not None and old_node.enabled and old_node.materialized == "incremental"
        change, sql = self._edits.get(unique_id), self._find_sql(unique_id)
        if not (change or sql) or not (was_incremental or node.materialized == "incremental"):
            return
        if self._pair.local.entry(unique_id)["config"].get("full_refresh") is True:  # Every run is a first build.
            return
        if node.materialized == "incremental":
            if untested := describe_branch_change(self._pair, unique_id, change, sql):
                concern = Concern("build twice", say("{}, which a first build never runs", untested))
                self._forecast.concerns[concern].append(unique_id)
        elif "materialized" in self._comparison.edits[unique_id].edited_configs:
            self._forecast.concerns[_NO_LONGER_INCREMENTAL].append(unique_id)

    def _judge_seed(self, kept: KeptNode) -> list[Trouble]:
        unique_id = kept.unique_id
        has_other_file = unique_id in self._comparison.edited_files or (
            unique_id in self._edits and kept.old.entry.get("checksum") != kept.new.entry.get("checksum")
        )
        is_changed = has_other_file or kept.list_changed_configs(("column_types", "delimiter"))
        if not is_changed or kept.run.reorders == "applies":
            return []
        shift, doubt = compare_seed(kept, self._seeds.find_versions(kept.old, kept.new))
        if doubt:
            self._forecast.doubts.append(UncheckedNode(unique_id, doubt.kind, doubt.reason))
        return self._judge_columns(kept, shift) if shift else []

    def _judge_query(self, kept: KeptNode, over_stale: ModelTable | None) -> list[Trouble]:
        """Return the troubles of a model or a snapshot."""
        unique_id = kept.unique_id
        change, sql = self._edits.get(unique_id), self._find_sql(unique_id)
        troubles = list(find_config_troubles(kept))
        shift = None
        if sql and sql.old:
            has_same_parents = kept.old.parents == kept.new.parents
            shift = compare_tables(kept.new, sql.old, sql.new) if has_same_parents else self._compare_in_full(kept, sql)
        elif change and is_contracted(kept.new.entry):
            shift = compare_declared_columns(kept.old.entry, kept.new.entry)

        if kept.stores_query:
            stored = StoredQuery(self._comparison, self._followed, kept, change, shift)
            if shift and not stored.may_follow_star:
                troubles += self._judge_columns(kept, shift)
            return [*troubles, *stored.find_troubles(has_break=any(each.weight == "break" for each in troubles))]

        if shift and sql and sql.old and over_stale:
            troubles += self._judge_over_stale(kept, shift, self._compare_in_full(kept, sql, over_stale))
        elif shift:
            troubles += self._judge_columns(kept, shift)

        if (change or sql) and has_other_logic(self._pair, kept, change, sql):
            is_rebuilt_anyway = any(trouble.needs_rebuild for trouble in troubles)
            if not is_rebuilt_anyway and (trouble := describe_other_logic(kept)):
                troubles.append(trouble)
        if kept.run.retypes == "fails" and unique_id in self._certainty.unsure_types:
            self._forecast.add_doubt(
                unique_id, "a column may have another type, which on_schema_change: fail refuses in production"
            )
        return troubles

    def _compare_in_full(self, kept: KeptNode, sql: SqlComparison, new: ModelTable | None = None) -> ColumnShift:
        """Return how the columns differ, with all that is known of the parents on both sides.

        `new` is what the query gives, if that is not what it gives in CI.
        """
        assert self._followed is not None and sql.old is not None
        relations = self._followed.relations
        try:
            old = evaluate_table(kept.old, sql.old.rendering, relations.find_old_columns)
            new = new or evaluate_table(kept.new, sql.new.rendering, relations.find_new_columns)
        except UnreadableError:
            return compare_tables(kept.new, sql.old, new or sql.new)._replace(is_certain=False)
        return compare_tables(kept.new, old, new)

    def _judge_over_stale(self, kept: KeptNode, in_ci: ColumnShift, in_production: ColumnShift) -> list[Trouble]:
        """Return what the deploy meets while a parent has its old columns, and what that parent's refresh brings."""
        assert self._stale is not None
        causes = self._stale.find_causes(kept.unique_id)
        now = [each for each in self._judge_columns(kept, in_production) if each.weight in ("break", "doubt")]
        judge = self._judges[kept.unique_id] = ColumnJudge(kept, in_ci)
        later = judge.find_troubles()
        return [
            *(each if each in now else each._replace(stale_causes=causes, is_deferred=True) for each in later),
            *(each._replace(stale_causes=causes) for each in now if each not in later),
        ]

    def _judge_columns(self, kept: KeptNode, shift: ColumnShift) -> list[Trouble]:
        """Return what a run does with these columns, and note the table that it leaves for the node's readers."""
        judge = self._judges[kept.unique_id] = ColumnJudge(kept, shift)
        troubles = judge.find_troubles()
        if not self._followed or not self._stale or any(trouble.weight == "break" for trouble in troubles):
            return troubles
        if not has_other_shape(shift.table, shift.new) and not self._stale.find_causes(kept.unique_id):
            return troubles
        if failure := next(find_other_failures(self._followed, kept, shift, judge), None):
            troubles.append(failure)
        if kept.row and kept.new.node.type != "snapshot" and kept.run.gains != "unknown":
            never_gains = kept.is_locked and kept.run.gains != "applies"
            table = find_table_after_run(shift, kept.run)
            self._stale.add(kept.unique_id, table, is_cause=True, never_gains=never_gains)
        return troubles

    def _find_failing_readers(self, unique_id: str) -> Iterator[Trouble]:
        """Yield one trouble for all the nodes that fail while this one's table lacks a column."""
        readers = self._stale.failing_readers.get(unique_id) if self._stale else None
        if not readers:
            return
        judge = self._judges[unique_id]
        columns = name_columns(list(dict.fromkeys(reader.clue.word for reader in readers)))
        names = list_nodes(sorted({reader.unique_id for reader in readers}, key=short_name), _MOST_NAMED_READERS)
        message = say("a normal run leaves it without the new {}, which fails {}", columns, names)
        trouble = Trouble("break", message, judge.suggest_setting(), readers=readers)
        yield judge.complete(trouble, needed=[reader.key for reader in readers])

    def _find_sql(self, unique_id: str) -> SqlComparison | None:
        return self._followed.kept_comparisons.get(unique_id) if self._followed else None
