"""What an edit does to a node's columns and rows, in the words of its row."""

from collections.abc import Sequence

from manifest_guard.changes.successors import with_new_names
from manifest_guard.changes.wording import CODE, topic_of
from manifest_guard.report.diff.row import Rank
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import ChangeGroup, DiffReport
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
        if not code or not impact or not (reason := _own_part(impact.reason, change)):
            return ""
        if not impact.understood:
            return f"code changed; not understood: {reason}"
        is_told = impact.added or impact.removed or reason.startswith("rows") or change.unique_id in self._var_readers
        return f"code changed; {reason}" if impact.effect == "unknown" and not is_told else reason

    def of_macros(self, changes: Sequence[Change]) -> str:
        """What an edited macro does, if it does the same to all of them."""
        if any(code_of(change) or not any(reason.chain for reason in change.reasons) for change in changes):
            return ""
        phrases = {self._of_macro(change) for change in changes}
        return phrases.pop() if len(phrases) == 1 else ""

    def follows_renames(self, code: Reason) -> bool:
        return bool(self._new_names and code.old) and with_new_names(code.old, self._new_names) == code.new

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
        return "the same result" if impact.effect == "none" else _own_part(impact.reason, change)


def _own_part(reason: str, change: Change) -> str:
    """Without what a parent passes on, or a config that the row names anyway."""
    keys = {topic[-1] for topic in map(topic_of, change.reasons) if topic[:1] == ("config",)}
    kept = []
    for clause in reason.split("; "):
        first_word = clause.removeprefix("rows: ").partition(" ")[0].rstrip(",")
        if first_word != "reads" and first_word not in keys:
            kept.append(clause)
    return "; ".join(kept)
