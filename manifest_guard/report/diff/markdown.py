"""`diff` as a pull-request comment. Hooks and grants can hold secrets, so values and code appear only on request."""

import re
from collections.abc import Iterable, Iterator

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.reasons import code_diff, is_code
from manifest_guard.commands.diff.wording import field_name, line_counts, macro_phrase, old_and_new
from manifest_guard.findings import Finding
from manifest_guard.report.diff import words
from manifest_guard.report.escaping import log_line, markdown
from manifest_guard.report.finding_text import details_of
from manifest_guard.report.formats import View
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.details import ChangeGroup
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import shortened

# A GitHub comment holds 65,536 characters. Each part has its share, so that none crowds out another.
_ROOM_FOR_CAUSES = 7_000  # in each of three tables
_ROOM_FOR_FINDINGS = 15_000
_ROOM_FOR_RELATIONS = 4_000  # in each of two lists
_ROOM_FOR_NODES = 16_000
_DIFF_LINES = 40


def render(report: DiffReport, view: View) -> str:
    opening = (words.opening(report), words.totals(report), words.closing(report))
    blocks = ["### manifest-guard diff", "<br>".join(_text(sentence) for sentence in opening if sentence)]
    blocks += _fitted(map(_finding, report.outcome.findings), _ROOM_FOR_FINDINGS, "\n\n")
    for selection_status, groups in words.groups_by_status(report):
        rows = _fitted((_row(group, view.show_values) for group in groups), _ROOM_FOR_CAUSES)
        header = "| Nodes | Kind | Cause | Downstream |\n| ---: | --- | --- | ---: |"
        blocks += [f"**{words.HEADINGS[selection_status]}**", "\n".join([header, *rows])]
    blocks += map(_text, words.remedies(report))
    deferred = (f"- {_text(name)}: {_text(relation)}" for name, relation in words.deferral_rows(report))
    blocks += _folded(f"{words.deferral_title(report)}. {words.DEFERRAL_CAVEAT}", deferred, _ROOM_FOR_RELATIONS)
    left = (f"- {_text(relation)}" for relation in report.details.left_behind.values())
    blocks += _folded("Relations left behind", left, _ROOM_FOR_RELATIONS)
    changes = (change for _, groups in words.groups_by_status(report) for group in groups for change in group.changes)
    blocks += _folded("Each node", (_change(change, view.show_values) for change in changes), _ROOM_FOR_NODES)
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return markdown(shortened(text, 300))


def _fitted(blocks: Iterable[str], room: int, separator: str = "\n") -> list[str]:
    """One text of as many blocks as fit, or none if there is no block."""
    kept = []
    for block in blocks:
        room -= len(block) + len(separator)
        if room < 0:
            kept.append("\nCut short. `manifest-guard diff --detail` prints everything.")
            break
        kept.append(block)
    return [separator.join(kept)] if kept else []


def _folded(title: str, blocks: Iterable[str], room: int) -> list[str]:
    return [f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" for body in _fitted(blocks, room)]


def _finding(finding: Finding) -> str:
    sentences = (markdown(shortened(sentence, 1500)) for sentence in (finding.message, *details_of(finding)))
    return f"**{finding.severity}** `{finding.rule}`<br>{'<br>'.join(sentences)}"


def _row(group: ChangeGroup, show_values: bool) -> str:
    downstream = "" if group.downstream is None else f"{group.downstream:,}"
    what = _text(words.described(group, show_values=show_values))
    return f"| {_text(words.size_of(group))} | {group.changes[0].kind} | {what} | {downstream} |"


def _change(change: Change, show_values: bool) -> str:
    reasons = [reason for reason in change.reasons if reason.path]
    what = "; ".join(_reason(reason, show_values) for reason in reasons) or change.status
    code = (text for reason in reasons if show_values and not reason.chain for text in _fenced(code_diff(reason)))
    return "\n".join([f"- **{_text(change.unique_id)}**: {_text(what)}", *code])


def _reason(reason: Reason, show_values: bool) -> str:
    if reason.chain:
        return macro_phrase(reason) + "".join(f", called by {short_name(key)}" for key in reason.chain[-2::-1])
    if is_code(reason):
        return f"{field_name(reason.path)} {line_counts(reason)}"
    if show_values:
        return f"{field_name(reason.path)}: {old_and_new(reason, 60)}"
    return field_name(reason.path[:2])


def _fenced(diff: list[str]) -> Iterator[str]:
    """Indented under its list item, in a fence that no line of it can close."""
    lines = [log_line(shortened(text.expandtabs(4), 200)) for text in diff[:_DIFF_LINES]]
    if lines:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(lines))), default=0))
        rest = ["..."] if len(diff) > len(lines) else []
        yield from (f"  {text}" for text in (f"{fence}diff", *lines, *rest, fence))
