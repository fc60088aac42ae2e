"""The folded list of each changed node that `--detail` and `--show-values` add to the comment.

Hooks and grants can hold secrets, so values and code appear only with `--show-values`.
"""

from collections.abc import Sequence

from manifest_guard.changes.code_diffs import diff_code, is_code
from manifest_guard.changes.wording import describe_line_counts, describe_macro_change, describe_old_and_new, name_field
from manifest_guard.report.diff.markup import CUT_SHORT, fence, fold, join_what_fits, mark_up
from manifest_guard.report.diff.rows import Row
from manifest_guard.report.escaping import escape_for_log
from manifest_guard.report.formats import View
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.sentences import as_code, as_node, join_texts, say
from manifest_guard.words import shorten

_MOST_NODES = 30
_MOST_NODES_IN_DETAIL = 300
_MOST_DIFF_LINES = 40
# These two are in characters, before escaping.
_LONGEST_CODE_LINE = 200
_LONGEST_VALUE = 60


def lay_out_each_node(rows: Sequence[Row], view: View, room: int) -> str:
    """Return a list of the changed nodes with their fields, folded away. Only `--detail` lists the quiet ones."""
    most = _MOST_NODES_IN_DETAIL
    if not view.detail:
        most = _MOST_NODES
        rows = [row for row in rows if row.category != "quiet"]
    changes = [change for row in rows for change in row.changes]
    items = [_lay_out_change(change, view.show_values) for change in changes[:most]]
    if len(changes) > most:
        items.append(f"\n{CUT_SHORT}")
    return fold("Each node", [join_what_fits(items, room)])


def _lay_out_change(change: Change, show_values: bool) -> str:
    """Return the list item of one node. With `show_values`, the diff of its own code follows, but not a macro's."""
    reasons = [reason for reason in change.reasons if reason.path]
    what = join_texts("; ", (_describe_reason(reason, show_values) for reason in reasons)) or change.status
    lines = [f"- {mark_up(as_code(change.unique_id))}: {mark_up(what)}"]
    for reason in reasons:
        if show_values and not reason.chain:
            lines += _lay_out_diff(diff_code(reason))
    return "\n".join(lines)


def _describe_reason(reason: Reason, show_values: bool) -> str:
    """Return the field that differs, or the macro that does, with the calls that lead to it."""
    if reason.chain:
        callers = [say("called by {}", as_node(macro)) for macro in reversed(reason.chain[:-1])]
        return join_texts(", ", [describe_macro_change(reason), *callers])
    if is_code(reason):
        return say("{} {}", as_code(name_field(reason.path)), describe_line_counts(reason))
    if show_values:
        return say("{}: {}", as_code(name_field(reason.path)), describe_old_and_new(reason, _LONGEST_VALUE))
    return as_code(name_field(reason.path[:2]))  # The keys inside a config are part of its value.


def _lay_out_diff(diff: Sequence[str]) -> list[str]:
    """Return the start of a diff as a code block, indented to stand under a list item."""
    if not diff:
        return []
    lines = [escape_for_log(shorten(code.expandtabs(4), _LONGEST_CODE_LINE)) for code in diff[:_MOST_DIFF_LINES]]
    if len(diff) > _MOST_DIFF_LINES:
        lines.append("...")
    return [f"  {line}" for line in fence(lines, "diff")]
