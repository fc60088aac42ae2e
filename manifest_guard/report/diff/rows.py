"""The changes as rows, one for each cause, the worst news first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from manifest_guard.changes.wording import (
    CODE,
    describe_line_counts,
    describe_old_and_new,
    pick_leading_reasons,
    summarise_group,
    topic_of,
)
from manifest_guard.manifest.entry import TEST_KINDS, kind_of, package_of
from manifest_guard.report.diff.effects import Effects, code_of
from manifest_guard.report.diff.packages import package_behind, package_phrase
from manifest_guard.report.diff.row import SECTIONS, Rank, Row, Section, section_of
from manifest_guard.report.finding_text import count_nodes
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import ChangeGroup, DiffReport
from manifest_guard.words import count_noun, full_name, join_some, shorten_around_difference

_MOST_APART = 3
"""Up to so many edits of one field, or renames, are each worth a row."""


def rows_of(report: DiffReport, *, show_values: bool) -> list[Row]:
    rows = _Rows(report, show_values).all()
    return sorted(rows, key=lambda row: (SECTIONS.index(row.section), row.rank, -len(row.changes)))


class _Rows:
    def __init__(self, report: DiffReport, show_values: bool) -> None:
        self._details, self._show_values, self._effects = report.details, show_values, Effects(report)
        self._changes = {change.unique_id: change for group in report.details.groups for change in group.changes}
        self._predecessors = {new.unique_id: old for old, new in report.details.successors.items()}
        self._riders: dict[str, list[Change]] = defaultdict(list)

    def all(self) -> Iterator[Row]:
        packages: dict[tuple[Section, str], list[Change]] = defaultdict(list)
        groups, documented = [], []
        for group in self._details.groups:
            own = []
            for change in group.changes:
                package = package_behind(change, group.selection_status, self._details.packages)
                if package and not self._has_moved_in(change.unique_id):
                    packages[section_of(group), package].append(change)
                elif carrier := self._carrier(change):
                    self._riders[carrier].append(change)
                elif group.selection_status == "quiet" and _is_documentation(change):
                    documented.append(change)
                else:
                    own.append(change)
            groups += [group._replace(changes=own)] if own else []
        for (section, name), changes in packages.items():
            what = package_phrase(name, self._details.packages[name], changes)
            rank = Rank.RESULT if any(package_of(each.unique_id) != name for each in changes) else Rank.SETTING
            yield Row(section, rank, changes, what, title=f"package {name}")
        for group in groups:
            yield from self._of_modified(group) if group.changes[0].status == "modified" else self._of_presence(group)
        if documented:
            group = ChangeGroup("quiet", documented)
            yield self._row(group, Rank.COSMETIC, "documentation changed" if documented[1:] else self._summary(group))

    def _has_moved_in(self, unique_id: str) -> bool:
        """From another package, whose loss of it would else go unsaid."""
        return package_of(self._predecessors.get(unique_id, unique_id)) != package_of(unique_id)

    def _carrier(self, change: Change) -> str | None:
        """The node in whose row this change goes without saying."""
        key, successors = change.unique_id, self._details.successors
        successor = successors.get(self._predecessors.get(key, key))
        if successor and not successor.follows:
            return None if successor.unique_id == key else successor.unique_id
        test = self._details.tested.get(successor.unique_id if successor else key)
        for above in filter(None, map(self._changes.get, test.parents if test else ())):
            is_renamed = above.unique_id in successors or above.unique_id in self._predecessors
            if successor and (is_renamed or above.status == "modified"):
                return above.unique_id
            if not is_renamed and (above.status, above.kind) == (change.status, change.kind):
                return above.unique_id
        return None

    def _of_presence(self, group: ChangeGroup) -> Iterator[Row]:
        by_kind: dict[str, list[Change]] = defaultdict(list)
        renames = []
        for change in group.changes:
            if (old := self._predecessors.get(change.unique_id)) is None:
                by_kind[kind_of(change.unique_id)].append(change)
            elif (reasons := self._details.successors[old].reasons) and reasons[0].path != CODE:
                shown = [
                    f"{each.path[0]}" + (f": {describe_old_and_new(each)}" if self._show_values else "")
                    for each in reasons
                ]
                what = f"test {'arguments' if shown[1:] else 'argument'} {join_some(shown, 2)}"
                yield self._row(
                    group._replace(changes=[change]), Rank.SETTING, what + " changed" * (not self._show_values)
                )._replace(names_type=True)
            else:
                renames.append(self._of_rename(group._replace(changes=[change]), old))
        yield from renames if len(renames) <= _MOST_APART else self._of_renames(group, renames)
        for kind, changes in by_kind.items():
            alike = group._replace(changes=changes)
            what = self._summary(alike)
            names_type = section_of(alike) in ("edits", "missed")
            if names_type:
                what = f"{_nouns(changes)} {what}"
            if tests := sum(len(self._riders.get(change.unique_id, ())) for change in changes):
                what += f", with {count_noun(tests, 'test')}"
            yield self._row(alike, _presence_rank(kind, changes[0]), what)._replace(names_type=names_type)

    def _of_rename(self, group: ChangeGroup, old: str) -> Row:
        new = group.changes[0].unique_id
        what = f"renamed from {shorten_around_difference([full_name(old), full_name(new)], 70)[0]}"
        if full_name(old) == full_name(new):
            what = "renamed" + f": moved from the package {package_of(old)}" * (package_of(old) != package_of(new))
        edits = [each for each in self._details.successors[old].reasons if not self._effects.follows_renames(each)]
        return self._row(
            group, Rank.LOSS, f"{what}; code changed" if edits else what, list(map(describe_line_counts, edits))
        )

    def _of_renames(self, group: ChangeGroup, renames: Sequence[Row]) -> list[Row]:
        changes = [row.changes[0] for row in renames]
        first, edited = full_name(self._predecessors[changes[0].unique_id]), sum(bool(row.remarks) for row in renames)
        what = f"{_nouns(changes)} renamed, the first from {first}" + f"; code changed in {edited:,}" * bool(edited)
        names_type = len({kind_of(change.unique_id) for change in changes}) == 1
        return [self._row(group._replace(changes=changes), Rank.LOSS, what)._replace(names_type=names_type)]

    def _of_modified(self, group: ChangeGroup) -> Iterator[Row]:
        if section_of(group) not in ("edits", "missed"):
            yield self._row(group, Rank.RESULT, self._summary(group))
            return
        by_effect: dict[str, list[Change]] = defaultdict(list)
        for change in group.changes:
            by_effect[self._effects.of_code(change)].append(change)
        for effect, changes in by_effect.items():
            for alike in self._by_value(group._replace(changes=changes), effect):
                what = "; ".join(filter(None, (self._summary(alike, effect), self._effects.of_macros(alike.changes))))
                code = code_of(alike.changes[0]) if len(alike.changes) == 1 else None
                yield self._row(alike, self._effects.rank(alike), what, [describe_line_counts(code)] if code else [])

    def _by_value(self, group: ChangeGroup, effect: str) -> list[ChangeGroup]:
        by_words: dict[str, list[Change]] = defaultdict(list)
        for change in group.changes:
            by_words[self._summary(group._replace(changes=[change]), effect)].append(change)
            if len(by_words) > _MOST_APART or any(reason.chain for reason in change.reasons):
                return [group]
        return [group._replace(changes=changes) for changes in by_words.values()]

    def _summary(self, group: ChangeGroup, code: str = "") -> str:
        return summarise_group(group, show_values=self._show_values, code=code)

    def _row(self, group: ChangeGroup, rank: Rank, what: str, remarks: Sequence[str] = ()) -> Row:
        section, changes = section_of(group), group.changes
        reasons = [
            (change, reason) for change in changes for reason in pick_leading_reasons(change, group.selection_status)
        ]
        causes = list(dict.fromkeys(reason.cause for _, reason in reasons if reason.cause))
        # Whoever edited a node's own file needs no pointer to it.
        files = {
            reason.file or (change.file if reason.cause or section == "noise" else "") for change, reason in reasons
        }
        file = files.pop() if len(files) == 1 and not any(reason.chain for _, reason in reasons) else ""
        riders = [rider for change in changes for rider in self._riders.get(change.unique_id, ())]
        rank = rank if section == "edits" else Rank.RESULT
        return Row(section, rank, changes, what, [*remarks, *([file] if file else [])], causes, riders=riders)


def _is_documentation(change: Change) -> bool:
    topics = set(map(topic_of, change.reasons))
    return change.kind == "edit" and topics <= {("description",), ("columns",), ("columns", "description")}


def _nouns(changes: Sequence[Change]) -> str:
    """Such as "test" or "3 tests"."""
    return count_nodes([change.unique_id for change in changes], "node").removeprefix("1 ")


def _presence_rank(kind: str, change: Change) -> Rank:
    if kind == "macro":
        return Rank.COSMETIC
    if change.status == "removed":
        return Rank.LOST_TEST if kind in TEST_KINDS else Rank.LOSS
    return Rank.NEW_TEST if kind in TEST_KINDS else Rank.SETTING
