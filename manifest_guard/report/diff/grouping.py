"""Decide which changes share a row of the report, and say in a few words what happened to them.

The comparison has grouped the changes by cause. Here those groups are joined and split for a reader: all that a
package changed is one row, a rename is one row and not a removal and an addition, the tests of a new model ride in
its row, and edits to code are told apart by what they do to columns and rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from manifest_guard.changes.grouping import pick_leading_reasons, topic_of
from manifest_guard.changes.successors import replace_names
from manifest_guard.changes.wording import CODE_PATH, describe_line_counts, describe_old_and_new, summarise_group
from manifest_guard.manifest.entry import TEST_KINDS, kind_of, package_of
from manifest_guard.report.diff.rows import (
    CATEGORIES,
    Category,
    Rank,
    Row,
    categorise,
    make_package_row,
    make_row,
    make_source_row,
    name_type,
)
from manifest_guard.report.finding_text import count_kind, count_nodes
from manifest_guard.results.changes import Change, Reason, Status
from manifest_guard.results.diff import ChangeGroup, DiffReport, PackageChange, PackageVersions, SelectionStatus
from manifest_guard.results.impact import NodeImpact, Phrase
from manifest_guard.results.sentences import as_code, join_texts, list_code, list_nodes, list_some, say
from manifest_guard.words import count_noun, full_name, shorten, shorten_around_difference

_MOST_APART = 3
"""Up to so many renames, or edits of one field to different values, each get a row. More share one."""
_LONGEST_OLD_NAME = 70
_LONGEST_VERSION = 24
_DOCUMENTATION_TOPICS = {("description",), ("columns",), ("columns", "description")}
_PACKAGE_VERBS: dict[Status, str] = {"added": "installed", "removed": "removed", "modified": "upgraded"}
_NODE_VERBS: dict[Status, str] = {"modified": "changed", "added": "added", "removed": "removed"}


def group_into_rows(report: DiffReport, *, show_values: bool) -> list[Row]:
    """Return the rows of a report by category, and in each the worst news first, then the largest.

    Without `show_values`, the rows name the configs that changed, but not their values.
    """
    rows = _RowMaker(report, show_values).make_rows()
    return sorted(rows, key=lambda row: (CATEGORIES.index(row.category), row.rank, -len(row.changes)))


class _RowMaker:
    """The state of one grouping. A rider is a change that goes without saying in the row of another, its carrier."""

    def __init__(self, report: DiffReport, show_values: bool) -> None:
        self._details = report.details
        self._base = report.outcome.base
        self._show_values = show_values
        self._effects = _EditEffects(report)
        self._changes = {change.unique_id: change for group in report.details.groups for change in group.changes}
        self._predecessors = {new.unique_id: old for old, new in report.details.successors.items()}
        self._riders: dict[str, list[Change]] = defaultdict(list)

    def make_rows(self) -> Iterator[Row]:
        """Yield rows that hold each change, and again for each var that it reads. Riders are found before any row."""
        by_var: dict[tuple[object, ...], list[tuple[Change, Reason, Category]]] = defaultdict(list)
        by_package: dict[tuple[Category, str], list[Change]] = defaultdict(list)
        documentation = []
        groups = []
        for group in map(self._adapt_to_base, self._details.groups):
            remaining = []
            for whole_change in group.changes:
                change = _without_vars(whole_change)
                for reason in whole_change.reasons:
                    if reason.is_edited_var:
                        by_var[reason.path, repr(reason.old), repr(reason.new)].append(
                            (change, reason, categorise(group))
                        )
                if not change.reasons:
                    continue
                package = _find_package_behind(change, group.selection_status, self._details.packages)
                if package and not self._has_moved_in(change.unique_id):
                    by_package[categorise(group), package].append(change)
                elif carrier := self._find_carrier(change):
                    self._riders[carrier].append(change)
                elif group.selection_status == "quiet" and _is_documentation(change):
                    documentation.append(change)
                else:
                    remaining.append(change)
            if remaining:
                groups.append(group._replace(changes=remaining))

        yield from map(self._make_var_row, by_var.values())
        for (category, package), changes in by_package.items():
            yield self._make_package_row(category, package, changes)
        for group in groups:
            if group.changes[0].status == "modified":
                yield from self._make_modified_rows(group)
            else:
                yield from self._make_presence_rows(group)
        if documentation:
            group = ChangeGroup("quiet", documentation)
            what = "documentation changed"
            if len(documentation) == 1:
                what = self._summarise(group)
            yield self._make_row(group, Rank.COSMETIC, what)

    def _adapt_to_base(self, group: ChangeGroup) -> ChangeGroup:
        """Return the group, as an edit like any other if dbt would miss it but will select by no state."""
        if group.selection_status == "missed" and self._base and self._base.is_parsed:
            return group._replace(selection_status="selected")
        return group

    def _make_var_row(self, readers: Sequence[tuple[Change, Reason, Category]]) -> Row:
        """Return the row of one changed var, such as "var vat  19 -> 21; read by prices and 3 more"."""
        changes = [change._replace(reasons=[reason]) for change, reason, _ in readers]
        changes.sort(key=lambda change: kind_of(change.unique_id) != "model")
        reason = readers[0][1]
        what = describe_old_and_new(reason) if self._show_values else "changed"
        category: Category = "missed" if any(category == "missed" for _, _, category in readers) else "edits"
        what = say("{}; read by {}", what, list_nodes([change.unique_id for change in changes], 2))
        return make_source_row("var", str(reason.path[1]), category, Rank.RESULT, changes, what)

    def _has_moved_in(self, unique_id: str) -> bool:
        """Return True if the node came from another package. The row of its new package would not say so."""
        return package_of(self._predecessors.get(unique_id, unique_id)) != package_of(unique_id)

    def _find_carrier(self, change: Change) -> str | None:
        """Return the id of the node in whose row this change goes without saying, if there is one."""
        unique_id = change.unique_id
        successors = self._details.successors
        successor = successors.get(self._predecessors.get(unique_id, unique_id))
        if successor and not successor.follows:
            # Of the two halves of a rename, the removal rides with the addition.
            if successor.unique_id == unique_id:
                return None
            return successor.unique_id

        current_id = successor.unique_id if successor else unique_id
        test = self._details.tested.get(current_id)
        if not test:
            return None
        for parent_id in test.parents:
            parent = self._changes.get(parent_id)
            if not parent:
                continue
            is_renamed = parent_id in successors or parent_id in self._predecessors
            # The test has a new id only because its model or column was renamed.
            if successor and (is_renamed or parent.status == "modified"):
                return parent_id
            # The test comes or goes with its model.
            if not is_renamed and parent.status == change.status and parent.kind == change.kind:
                return parent_id
        return None

    def _make_package_row(self, category: Category, package: str, changes: Sequence[Change]) -> Row:
        versions = self._base.packages.get(package) if self._base else None
        what = _describe_package(package, self._details.packages[package], changes, versions)
        reaches_outside = any(package_of(change.unique_id) != package for change in changes)
        rank = Rank.RESULT if reaches_outside else Rank.SETTING
        return make_package_row(self._details, package, category, rank, changes, what)

    def _make_presence_rows(self, group: ChangeGroup) -> Iterator[Row]:
        """Yield the rows of a group of added or removed nodes, some of which may replace a removed one."""
        by_type: dict[str, list[Change]] = defaultdict(list)
        renames = []
        for change in group.changes:
            old_id = self._predecessors.get(change.unique_id)
            if old_id is None:
                by_type[kind_of(change.unique_id)].append(change)
                continue
            alone = group._replace(changes=[change])
            reasons = self._details.successors[old_id].reasons
            if reasons and reasons[0].path != CODE_PATH:  # A generic test gets a new id when its arguments change.
                yield self._make_row(alone, Rank.SETTING, self._describe_arguments(reasons), names_type=True)
            else:
                renames.append(self._make_rename_row(alone, old_id))

        if len(renames) <= _MOST_APART:
            yield from renames
        else:
            yield self._join_rename_rows(group, renames)
        for changes in by_type.values():
            yield self._make_added_or_removed_row(group._replace(changes=changes))

    def _describe_arguments(self, reasons: Sequence[Reason]) -> str:
        """Return which arguments of a generic test differ, such as "test arguments low, high changed"."""
        noun = "argument" if len(reasons) == 1 else "arguments"
        if self._show_values:
            values = [say("{}: {}", as_code(str(reason.path[0])), describe_old_and_new(reason)) for reason in reasons]
            return say("test {} {}", noun, list_some(values, 2))
        names = [str(reason.path[0]) for reason in reasons]
        return say("test {} {} changed", noun, list_code(names, 2))

    def _make_rename_row(self, group: ChangeGroup, old_id: str) -> Row:
        """Return the row of the one added node in `group`, which replaces `old_id`."""
        new_id = group.changes[0].unique_id
        if full_name(old_id) != full_name(new_id):
            old_name, _ = shorten_around_difference([full_name(old_id), full_name(new_id)], _LONGEST_OLD_NAME)
            what: str = say("renamed from {}", as_code(old_name))
        elif package_of(old_id) != package_of(new_id):
            what = say("renamed: moved from the package {}", as_code(package_of(old_id)))
        else:
            what = "renamed"
        edits = self._list_edits_beside_rename(new_id)
        if edits:
            what = say("{}; code changed", what)
        return self._make_row(group, Rank.LOSS, what, line_counts=[describe_line_counts(edit) for edit in edits])

    def _list_edits_beside_rename(self, new_id: str) -> list[Reason]:
        """Return how a renamed node's code differs from its predecessor's, other than in names that were renamed."""
        reasons = self._details.successors[self._predecessors[new_id]].reasons
        return [reason for reason in reasons if not self._effects.only_follows_renames(reason)]

    def _join_rename_rows(self, group: ChangeGroup, renames: Sequence[Row]) -> Row:
        changes = [row.changes[0] for row in renames]
        first_old_name = full_name(self._predecessors[changes[0].unique_id])
        what = say("{} renamed, the first from {}", _count_changed_nodes(changes), as_code(first_old_name))
        edited = [change for change in changes if self._list_edits_beside_rename(change.unique_id)]
        if edited:
            what = say("{}; code changed in {}", what, f"{len(edited):,}")
        is_one_type = len({kind_of(change.unique_id) for change in changes}) == 1
        return self._make_row(group._replace(changes=changes), Rank.LOSS, what, names_type=is_one_type)

    def _make_added_or_removed_row(self, group: ChangeGroup) -> Row:
        """Return the row of nodes of one resource type, such as "2 models added, with 3 tests"."""
        what = self._summarise(group)
        is_real_change = categorise(group) in ("edits", "missed")
        if is_real_change:
            what = say("{} {}", _count_changed_nodes(group.changes), what)
        if tests := len(self._list_riders(group)):
            what = say("{}, with {}", what, count_noun(tests, "test"))
        return self._make_row(group, _rank_presence(group.changes[0]), what, names_type=is_real_change)

    def _make_modified_rows(self, group: ChangeGroup) -> Iterator[Row]:
        """Yield the rows of a group of modified nodes. Real changes are split by what their code does."""
        if categorise(group) not in ("edits", "missed"):
            yield self._make_row(group, Rank.RESULT, self._summarise(group))
            return
        by_effect: dict[str, list[Change]] = defaultdict(list)
        for change in group.changes:
            by_effect[self._effects.describe_code_edit(change)].append(change)
        for effect, changes in by_effect.items():
            for alike in self._split_by_value(group._replace(changes=changes), effect):
                yield self._make_edit_row(alike, effect)

    def _split_by_value(self, group: ChangeGroup, effect: str) -> list[ChangeGroup]:
        """Split a group into those with the same summary, unless there are too many, or a macro is behind them."""
        by_summary: dict[str, list[Change]] = defaultdict(list)
        for change in group.changes:
            by_summary[self._summarise(group._replace(changes=[change]), effect)].append(change)
            if len(by_summary) > _MOST_APART or _has_macro_edit(change):
                return [group]
        return [group._replace(changes=changes) for changes in by_summary.values()]

    def _make_edit_row(self, group: ChangeGroup, effect: str) -> Row:
        phrases = [self._summarise(group, effect), self._effects.describe_macro_edit(group.changes)]
        line_counts = []
        if len(group.changes) == 1 and (code_edit := _find_code_edit(group.changes[0])):
            line_counts.append(describe_line_counts(code_edit))
        what = join_texts("; ", phrases)
        return self._make_row(group, self._effects.rank(group), what, line_counts=line_counts)

    def _summarise(self, group: ChangeGroup, effect: str = "") -> str:
        """Return what the changes have in common. `effect` takes the place of "code changed"."""
        return summarise_group(group, show_values=self._show_values, code=effect)

    def _list_riders(self, group: ChangeGroup) -> list[Change]:
        return [rider for change in group.changes for rider in self._riders.get(change.unique_id, ())]

    def _make_row(
        self, group: ChangeGroup, rank: Rank, what: str, *, line_counts: Sequence[str] = (), names_type: bool = False
    ) -> Row:
        riders = self._list_riders(group)
        return make_row(self._details, group, rank, what, line_counts=line_counts, riders=riders, names_type=names_type)


def _without_vars(change: Change) -> Change:
    """Return a change without its reasons about vars, which have rows of their own."""
    return change._replace(reasons=[reason for reason in change.reasons if not reason.is_edited_var])


def _is_documentation(change: Change) -> bool:
    """Return True for an edit to nothing but descriptions and the columns that the YAML lists."""
    return change.kind == "edit" and {topic_of(reason) for reason in change.reasons} <= _DOCUMENTATION_TOPICS


def _count_changed_nodes(changes: Sequence[Change]) -> str:
    """Return "test" for one test, and "3 tests" for three."""
    unique_ids = [change.unique_id for change in changes]
    if len(unique_ids) == 1:
        return name_type(unique_ids)
    return count_nodes(unique_ids, "node")


def _rank_presence(change: Change) -> Rank:
    """Return the rank of a node that was added or removed."""
    resource_type = kind_of(change.unique_id)
    if resource_type == "macro":
        return Rank.COSMETIC
    is_removed = change.status == "removed"
    if resource_type in TEST_KINDS:
        return Rank.LOST_TEST if is_removed else Rank.NEW_TEST
    return Rank.LOSS if is_removed else Rank.SETTING


class _EditEffects:
    """The words for what an edit does to a node's columns and rows. They are empty where that is not known."""

    def __init__(self, report: DiffReport) -> None:
        self._impacts = report.details.effects
        self._var_readers = set(report.details.variable_readers)
        self._new_names = {full_name(old): full_name(new.unique_id) for old, new in report.details.successors.items()}

    def describe_code_edit(self, change: Change) -> str:
        """Return what the edit to a node's own code does, such as "amount renamed to total"."""
        code_edit = _find_code_edit(change)
        if not code_edit:
            return ""
        if self.only_follows_renames(code_edit):
            return "its refs follow the rename"
        impact = self._impacts.get(change.unique_id)
        if not impact:
            return ""
        phrases = _pick_own_phrases(impact, change)
        if not phrases:
            return ""

        effect = join_texts("; ", map(str, phrases))
        if not impact.understood:
            return say("code changed; not understood: {}", effect)
        tells_of_edit = (
            impact.added or impact.removed or phrases[0].is_about_rows or change.unique_id in self._var_readers
        )
        if impact.effect == "unknown" and not tells_of_edit:
            return say("code changed; {}", effect)
        return effect

    def describe_macro_edit(self, changes: Sequence[Change]) -> str:
        """Return what an edited macro does, if it does the same to all these nodes and their own code is the same."""
        if any(_find_code_edit(change) or not _has_macro_edit(change) for change in changes):
            return ""
        effects = {self._describe_macro_effect(change) for change in changes}
        return effects.pop() if len(effects) == 1 else ""

    def only_follows_renames(self, code_edit: Reason) -> bool:
        """Return True if the new code is the old code with the new names of renamed nodes."""
        if not self._new_names or not code_edit.old:
            return False
        return bool(replace_names(code_edit.old, self._new_names) == code_edit.new)

    def rank(self, group: ChangeGroup) -> Rank:
        """Return the rank of a group of modified nodes, which is that of the worst effect among them."""
        if group.selection_status == "quiet":
            return Rank.COSMETIC
        impacts = [self._impacts.get(change.unique_id) for change in group.changes]
        if any(impact and impact.removed for impact in impacts):
            return Rank.LOSS
        if any(not impact or impact.effect != "none" for impact in impacts):
            return Rank.RESULT
        if all(len(change.reasons) == 1 and _find_code_edit(change) for change in group.changes):
            return Rank.COSMETIC  # Only the code differs, and it gives the same result.
        return Rank.SETTING

    def _describe_macro_effect(self, change: Change) -> str:
        impact = self._impacts.get(change.unique_id)
        if not impact or impact.effect == "unknown":
            return ""
        if impact.effect == "none":
            return "the same result"
        return join_texts("; ", map(str, _pick_own_phrases(impact, change)))


def _find_code_edit(change: Change) -> Reason | None:
    """Return the edit to a node's own code. A difference with a known cause, such as line endings, is no edit."""
    for reason in change.reasons:
        if reason.path == CODE_PATH and not reason.cause:
            return reason
    return None


def _has_macro_edit(change: Change) -> bool:
    return any(reason.chain for reason in change.reasons)


def _pick_own_phrases(impact: NodeImpact, change: Change) -> list[Phrase]:
    """Return the phrases without those on what a parent passes on, or on a config that the row names anyway."""
    named_configs = {topic[-1] for topic in map(topic_of, change.reasons) if topic[:1] == ("config",)}
    return [phrase for phrase in impact.phrases if not phrase.is_inherited and named_configs.isdisjoint(phrase.configs)]


def _find_package_behind(change: Change, status: SelectionStatus, packages: Mapping[str, PackageChange]) -> str | None:
    """Return the changed package that holds this node, or whose macros are all that changed for it."""
    if not packages or change.kind != "edit":
        return None
    reasons = pick_leading_reasons(change, status)
    if any(reason.cause for reason in reasons):
        return None
    own_package = package_of(change.unique_id)
    if own_package in packages:
        return own_package
    if not reasons or not all(reason.chain for reason in reasons):
        return None
    macro_packages = {package_of(reason.chain[-1]) for reason in reasons}
    if macro_packages <= packages.keys():
        return min(macro_packages)
    return None


def _describe_package(
    name: str, package: PackageChange, changes: Sequence[Change], versions: PackageVersions | None
) -> str:
    """Return what happened to a package, such as "upgraded: 7 macros changed; you call none of them"."""
    nodes = [change for change in changes if kind_of(change.unique_id) != "macro"]
    callers = [change.unique_id for change in nodes if package_of(change.unique_id) != name]
    own_nodes = [change for change in nodes if package_of(change.unique_id) == name]
    parts = []
    if package.macros:
        parts.append(_count_by_status("macro", package.macros.values()))
    parts.append(_describe_calls(package, callers))
    parts.append(_describe_own_nodes(own_nodes))
    verb = _PACKAGE_VERBS[package.status]
    if versions and any(versions):
        verb += " " + " -> ".join(shorten(version, _LONGEST_VERSION) for version in versions if version)
    return say("{}: {}", verb, join_texts("; ", parts))


def _describe_calls(package: PackageChange, callers: Sequence[str]) -> str:
    """Return which of a package's changed macros the project calls, and in which nodes."""
    if package.called:
        calls = say("you call {}", list_nodes(package.called, 2))
        if callers:
            calls = say("{} in {}: {}", calls, count_nodes(callers), list_nodes(callers, 2))
        return calls
    if not package.macros:
        return ""
    if len(package.macros) == 1:
        return "you do not call it"
    return "you call none of them"


def _describe_own_nodes(changes: Sequence[Change]) -> str:
    """Return which of a package's own models were edited. If none was, count the nodes that only run its macros."""
    models = [change for change in changes if kind_of(change.unique_id) == "model" and _is_edited_itself(change)]
    if models:
        counts = _count_by_status("model", (change.status for change in models))
        return say("{}: {}", counts, list_nodes([change.unique_id for change in models], 2))
    if changes:
        unique_ids = [change.unique_id for change in changes]
        return say("{} of its own: {}", count_nodes(unique_ids, "node"), list_nodes(unique_ids, 1))
    return ""


def _is_edited_itself(change: Change) -> bool:
    return any(not reason.chain and not reason.cause for reason in change.reasons)


def _count_by_status(resource_type: str, statuses: Iterable[Status]) -> str:
    """Return a phrase such as "7 macros changed, 2 added". Only the first count has the noun."""
    counts = Counter(statuses)
    parts: list[str] = []
    for status, verb in _NODE_VERBS.items():
        count = counts[status]
        if count and parts:
            parts.append(f"{count:,} {verb}")
        elif count:
            parts.append(f"{count_kind(count, resource_type)} {verb}")
    return ", ".join(parts)
