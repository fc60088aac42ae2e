"""What an edit does to a node's columns and rows, in the words of its row."""

from collections.abc import Sequence

from manifest_guard.changes.successors import replace_names
from manifest_guard.changes.wording import CODE, topic_of
from manifest_guard.report.diff.row import Rank
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import ChangeGroup, DiffReport
from manifest_guard.results.impact import NodeImpact, Phrase
from manifest_guard.words import full_name


def code_of(change: Change) -> Reason | None:
    """The edit to its own code, if there is one."""
    return next((reason for reason in change.reasons if reason.path == CODE and not reason.cause), None)


class Effects:
    def __init__(self, report: DiffReport) -> None:
        self._impacts = report.outcome.impact.nodes if report.outcome.impact else {}
        self._var_readers = set(report.details.variable_readers)
        self._new_names = {full_name(old): full_name(new.unique_id) for old, new in report.details.successors.items()}

    def of_code(self, change: Change) -> str:
        """Nothing if its code is the same, or if no more is known than that it changed."""
        code, impact = code_of(change), self._impacts.get(change.unique_id)
        if code and self.follows_renames(code):
            return "its refs follow the rename"
        if not code or not impact or not (phrases := _own_phrases(impact, change)):
            return ""
        reason = "; ".join(map(str, phrases))
        if not impact.understood:
            return f"code changed; not understood: {reason}"
        is_told = impact.added or impact.removed or phrases[0].is_about_rows or change.unique_id in self._var_readers
        return f"code changed; {reason}" if impact.effect == "unknown" and not is_told else reason

    def of_macros(self, changes: Sequence[Change]) -> str:
        """What an edited macro does, if it does the same to all of them."""
        if any(code_of(change) or not any(reason.chain for reason in change.reasons) for change in changes):
            return ""
        phrases = {self._of_macro(change) for change in changes}
        return phrases.pop() if len(phrases) == 1 else ""

    def follows_renames(self, code: Reason) -> bool:
        return bool(self._new_names and code.old) and replace_names(code.old, self._new_names) == code.new

    def rank(self, group: ChangeGroup) -> Rank:
        if group.selection_status == "quiet":
            return Rank.COSMETIC
        impacts = [self._impacts.get(change.unique_id) for change in group.changes]
        if any(impact and impact.removed for impact in impacts):
            return Rank.LOSS
        if any(not impact or impact.effect != "none" for impact in impacts):
            return Rank.RESULT
        return (
            Rank.COSMETIC if all(len(each.reasons) == 1 and code_of(each) for each in group.changes) else Rank.SETTING
        )

    def _of_macro(self, change: Change) -> str:
        impact = self._impacts.get(change.unique_id)
        if not impact or impact.effect == "unknown":
            return ""
        return "the same result" if impact.effect == "none" else "; ".join(map(str, _own_phrases(impact, change)))


def _own_phrases(impact: NodeImpact, change: Change) -> list[Phrase]:
    """Return the phrases without those on what a parent passes on, or on a config that the row names anyway."""
    named = {topic[-1] for topic in map(topic_of, change.reasons) if topic[:1] == ("config",)}
    return [phrase for phrase in impact.phrases if not phrase.is_inherited and named.isdisjoint(phrase.configs)]
