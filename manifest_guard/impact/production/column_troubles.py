"""What a normal run does with a column that was added, removed, retyped or moved, by the node's row in the table."""

from collections.abc import Iterator, Sequence

from manifest_guard.engines.kept_relations import NormalRun
from manifest_guard.impact.break_lines import LineClue
from manifest_guard.impact.effects import name_columns
from manifest_guard.impact.production.column_shifts import ColumnShift, find_table_after_run, is_other_type
from manifest_guard.impact.production.concerns import Trouble
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.results.sentences import as_code, list_all, list_some, say
from manifest_guard.sql.relations import Column, Item

_NOT_KNOWN = "what a run does with that is not known"
# A setting that is safer for the data comes first.
_SETTINGS_TO_SUGGEST = ("append_new_columns", "sync_all_columns", "apply")


class ColumnJudge:
    """A judge of one difference between a kept relation's columns and its query's."""

    def __init__(self, kept: KeptNode, shift: ColumnShift) -> None:
        self._kept = kept
        self._shift = shift
        self._changes = shift.changes

    def find_troubles(self) -> list[Trouble]:
        """Return why the run fails, or else each way in which the table then differs from a first build."""
        if failure := self._find_failure(self._kept.run):
            return [self.complete(failure._replace(advice=self.suggest_setting()))]
        return [self.complete(trouble) for trouble in self._find_passing_troubles()]

    def complete(self, trouble: Trouble, needed: Sequence[str] = ()) -> Trouble:
        """Return a trouble about these columns with its alteration, and as a doubt if they are not certain.

        `needed` has the key of each new column for lack of which something fails.
        """
        # Beside a source's `*`, a column was there already if the warehouse takes two of one name.
        dialect = self._kept.new.project.dialect
        may_repeat = dialect is None or not dialect.refuses_repeated_names
        may_be_there = may_repeat and bool(needed) and not any(map(self._shift.table.lacks, needed))
        if trouble.weight == "break" and (may_be_there or not self._shift.is_certain):
            message = say("{}, unless it has other columns than its SQL shows", trouble.message)
            trouble = trouble._replace(weight="doubt", message=message)
        return trouble._replace(alteration=self._describe_alteration())

    def suggest_setting(self) -> str:
        """Return a sentence on the config under which a run passes, and gives the table its new columns."""
        kept = self._kept
        if kept.row is None:
            return ""
        for setting in _SETTINGS_TO_SUGGEST:
            run = kept.row.runs.get(setting)
            if run and run != kept.run and self._is_sound_under(run):
                return say("To avoid that, set {}: {}.", kept.setting_key, setting)
        if kept.row.remedy and not kept.is_locked:
            return kept.row.remedy
        if kept.is_locked:
            return "No config avoids that, but keeping the columns as they were does."
        return "Only full_refresh: true avoids that, by rebuilding it in every run."

    def _describe_alteration(self) -> str:
        """Return what would give the table the query's columns, such as "add the column tax"."""
        changes = self._changes
        steps: list[str] = [
            say("rename {} to {}", as_code(self.spell(old)), as_code(self.spell(new)))
            for old, new in changes.renamed.items()
        ]
        for verb, keys in (
            ("add", [key for key in changes.added if key not in changes.renamed.values()]),
            ("drop", [key for key in changes.removed if key not in changes.renamed]),
            ("change the type of", changes.retyped),
        ):
            if keys:
                steps.append(say("{} the {}", verb, self.name_columns(keys)))
        if self._kept.run.reorders == "misplaces":
            steps.append("give its columns the query's order")
        return list_all(steps)

    def spell(self, key: str) -> str:
        """Return a column's name as people write it."""
        columns = self._shift.new.named.get(key) or self._shift.table.named.get(key)
        name = columns[0].name if columns else key
        dialect = self._kept.new.project.dialect
        return dialect.display_name(name) if dialect else name

    def locate(self, keys: Sequence[str]) -> LineClue:
        """Return the clue to the first of these columns that the query still has, or else to the setting."""
        for key in keys:
            if key in self._shift.new.named:
                return LineClue(self.spell(key))
        return LineClue("", config="on_schema_change" if self._kept.setup.materialized == "incremental" else "")

    def name_columns(self, keys: Sequence[str]) -> str:
        """Return words such as "column tax"."""
        return name_columns([self.spell(key) for key in keys])

    def _is_sound_under(self, run: NormalRun) -> bool:
        changes = self._changes
        if changes.added and run.gains != "applies":
            return False
        if changes.removed and run.loses == "unknown":
            return False
        # Keeping the old type, or the old column, would only hide the change.
        if changes.retyped and run.retypes != "applies":
            return False
        return self._find_failure(run) is None

    def _find_failure(self, run: NormalRun) -> Trouble | None:
        """Return why such a run fails, or writes values into the wrong columns. Return None if it does neither."""
        shift, changes = self._shift, self._changes
        refused: dict[str, Sequence[str]] = {}
        if changes.added and run.gains == "fails" and not run.only_counts:
            refused["added"] = changes.added
        if changes.removed and run.loses == "fails" and not run.only_counts:
            refused["removed"] = changes.removed
        if run.retypes == "fails":
            refused["retyped"] = [key for key in changes.retyped if self._is_other_type(key)]
        elif run.retypes == "ignores" and not self._kept.stores_query:
            refused["retyped"] = shift.unfit
        refused = {verb: keys for verb, keys in refused.items() if keys}
        if refused:
            what = list_all(say("{} {}", self.name_columns(keys), verb) for verb, keys in refused.items())
            keys = [key for keys in refused.values() for key in keys]
            return Trouble("break", say("{}{}: the next run fails", what, self._under()), clue=self.locate(keys))
        if run.reorders == "misplaces":
            return self._find_positional_failure(run)
        return None

    def _is_other_type(self, key: str) -> bool:
        return is_other_type(self._shift.table.named[key][0], self._shift.new.named[key][0], self._kept.setup.adapter)

    def _find_positional_failure(self, run: NormalRun) -> Trouble | None:
        """Return what goes wrong when the query's columns go into the table's by their positions."""
        shift, changes = self._shift, self._changes
        table = find_table_after_run(shift, run)
        verbs = {"added": changes.added, "removed": changes.removed}
        what = list_all(say("{} {}", self.name_columns(keys), verb) for verb, keys in verbs.items() if keys)
        # Unknown columns can be counted against each other only if they are the very same.
        has_same_unknowns = [each.without for each in shift.table.unknown_runs] == [
            each.without for each in shift.new.unknown_runs
        ]
        if len(table.items) != len(shift.selected.items) or not has_same_unknowns:
            message = say("{}{}: the next run inserts by position, and fails", what or "columns changed", self._under())
            clue = self.locate([*changes.added, *changes.removed])
            return Trouble("break" if has_same_unknowns else "doubt", message, clue=clue)

        pairs = [
            (_key_of(value), _key_of(column)) for value, column in zip(shift.selected.items, table.items, strict=True)
        ]
        misplaced = [(value, column) for value, column in pairs if value not in (column, changes.renamed.get(column))]
        if not misplaced:
            return None
        places = list_some(
            [say("{} into {}", as_code(self.spell(value)), as_code(self.spell(column))) for value, column in misplaced]
        )
        message = say(
            "{}{}: the next run inserts by position, and writes {}", what or "columns reordered", self._under(), places
        )
        return Trouble("break", message, clue=LineClue(self.spell(misplaced[0][0])))

    def _find_passing_troubles(self) -> Iterator[Trouble]:
        """Yield each way in which the table differs from a first build, after a run that is not known to fail."""
        kept, shift, changes, run = self._kept, self._shift, self._changes, self._kept.run
        if run.reorders == "applies":
            return
        # A stored query that stays is reported once, as such.
        if kept.stores_query and run.gains == "ignores":
            return
        if shift.has_other_unknowns and not {run.gains, run.loses} <= {"applies", "ignores"}:
            yield Trouble("doubt", say("its * stands for other columns{}: the next run may fail", self._under()))
            return
        if changes.added:
            yield from self._describe_added()
        if changes.removed:
            yield self._describe_removed()
        if retyped := changes.retyped or shift.list_maybe_retyped():
            results = {
                "applies": "the type is altered in place, and old values are only cast",
                "ignores": "the table silently keeps the old type",
                "fails": "the next run fails if the warehouse has another name for that type",
            }
            verb = "retyped" if changes.retyped else "perhaps retyped"
            result = results.get(run.retypes, _NOT_KNOWN)
            yield Trouble("doubt", say("{} {}{}: {}", self.name_columns(retyped), verb, self._under(), result))
        is_moved = changes.is_reordered or (run.gains == "applies" and changes.added)
        if is_moved and run.reorders == "unknown":
            yield Trouble("doubt", "columns in another order than the table's: the next run may insert by position")

    def _describe_added(self) -> Iterator[Trouble]:
        run = self._kept.run
        what = say("{} added{}", self.name_columns(self._changes.added), self._under())
        if run.gains == "unknown":
            yield Trouble("doubt", say("{}: {}", what, _NOT_KNOWN))
        elif run.gains != "applies":
            yield Trouble("warning", say("{}: the table silently goes without it", what))
        elif run.logic != "applies" and self._kept.new.node.type != "snapshot":
            yield Trouble("warning", say("{}: it stays null in old rows", what))

    def _describe_removed(self) -> Trouble:
        kept, run, removed = self._kept, self._kept.run, self._changes.removed
        what = say("{} removed{}", self.name_columns(removed), self._under())
        if run.loses == "unknown":
            return Trouble("doubt", say("{}: {}", what, _NOT_KNOWN))
        if run.loses == "applies":
            advice = "No full refresh is needed. If its data matters, copy it before the merge."
            return Trouble("warning", say("{}: it is dropped with its data", what), advice, needs_rebuild=False)
        if run.only_counts:
            return Trouble("doubt", say("{}: it stays, and gets the values of the column in its place", what))
        if kept.has_constraint_on([self.spell(key) for key in removed]):
            return Trouble(
                "doubt", say("{}: it stays with its constraint, which may refuse the null in new rows", what)
            )
        if kept.new.node.type == "snapshot":
            return Trouble("note", say("{}: it stays, null in new rows", what), needs_rebuild=False)
        return Trouble("warning", say("{}: it stays, null in new rows", what))

    def _under(self) -> str:
        """Return words such as " under on_schema_change: ignore", or none if the run does not read that setting."""
        kept = self._kept
        if kept.row is None or len(set(kept.row.runs.values())) == 1:
            return ""
        return say(" under {}: {}", kept.setting_key, kept.setting)


def _key_of(item: Item) -> str:
    return item.key if isinstance(item, Column) else "*"
