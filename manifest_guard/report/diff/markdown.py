"""`diff` as a pull-request comment. Hooks and grants can hold secrets, so values and code appear only on request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from manifest_guard.changes.reasons import diff_code, is_code
from manifest_guard.changes.wording import describe_line_counts, describe_macro_change, describe_old_and_new, name_field
from manifest_guard.findings import Finding
from manifest_guard.report.check.words import gate_remarks
from manifest_guard.report.diff import closing, row_words, verdict, words
from manifest_guard.report.diff.row import SECTIONS, Row, chosen
from manifest_guard.report.diff.rows import rows_of
from manifest_guard.report.escaping import escape_for_log, escape_markdown
from manifest_guard.report.finding_text import details_of, tally
from manifest_guard.report.formats import View
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import join_some, short_name, shorten

_MOST_FINDINGS = 8
_MOST_NOTES = 4
_MOST_DOUBTS = 8
_MOST_ROWS = 20
_MOST_NODES = 30
_DIFF_LINES = 40
# A GitHub comment holds 65,536 characters. Each part has its share, so that none crowds out another.
_ROOM_FOR_FINDINGS = 12_000
_ROOM_FOR_NOTES = 4_000
_ROOM_FOR_DOUBTS = 3_000
_ROOM_FOR_ROWS = 6_000  # in each of three tables
_ROOM_FOR_COMMAND = 4_000  # of which there are two
_ROOM_FOR_NODES = 12_000
_LONG_COMMAND = "`manifest-guard diff` prints the command, which is too long for a comment."
_CUT_SHORT = "Cut short. `manifest-guard diff --detail` prints everything."


def render(report: DiffReport, view: View) -> str:
    rows, findings = rows_of(report, show_values=view.show_values), words.findings_of(report)
    serious = [finding for finding in findings if finding.severity != "note"]
    notes = [finding for finding in findings if finding.severity == "note"]
    blocks = ["### manifest-guard diff", f"**{_text(verdict.sentence(report), 600)}**"]
    blocks += _fitted(map(_finding, serious[:_MOST_FINDINGS]), _ROOM_FOR_FINDINGS, "\n\n")
    blocks += _left_out(serious[_MOST_FINDINGS:])
    blocks += _doubts(report)
    blocks += _tables(report, rows, view.detail)
    blocks += map(_text, (words.affected_line(report, 6, serious[:_MOST_FINDINGS]), words.undeferred_line(report)))
    blocks += _fitted((_note(report, note) for note in notes[:_MOST_NOTES]), _ROOM_FOR_NOTES)
    blocks += _left_out(notes[_MOST_NOTES:])
    state = words.state_line(report, rows)
    counts = (
        row_words.quiet_line(rows),
        closing.totals(report),
        closing.plan_line(report),
        state,
    )
    blocks.append("<br>".join(map(_text, filter(None, (*counts, *gate_remarks(report.outcome))))))
    blocks += map(_command, closing.commands(report))
    blocks += _each_node(rows, view)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str, limit: int = 400) -> str:
    return escape_markdown(shorten(text, limit))


def _fitted(blocks: Iterable[str], room: int, separator: str = "\n") -> list[str]:
    """One text of as many blocks as fit, or none if there is no block."""
    kept = []
    for block in blocks:
        room -= len(block) + len(separator)
        if room < 0:
            kept.append(f"\n{_CUT_SHORT}")
            break
        kept.append(block)
    return [separator.join(kept)] if kept else []


def _finding(finding: Finding) -> str:
    place = f" at {_text(finding.source.file)}:{finding.source.line}" if finding.source else ""
    sentences = (_sentence(finding, sentence) for sentence in (finding.message, *details_of(finding)))
    return f"**{finding.severity}** `{finding.rule}`{place}<br>{'<br>'.join(sentences)}"


def _sentence(finding: Finding, sentence: str) -> str:
    if not words.is_command(finding, sentence):
        return _text(sentence, 600)
    return escape_markdown(sentence) if len(sentence) <= _ROOM_FOR_COMMAND else _LONG_COMMAND


def _note(report: DiffReport, note: Finding) -> str:
    return f"- note `{note.rule}`: {' '.join(_sentence(note, each) for each in words.note_sentences(report, note))}"


def _left_out(findings: Sequence[Finding]) -> list[str]:
    rules = ", ".join(dict.fromkeys(f"`{finding.rule}`" for finding in findings))
    return [f"And {tally(findings)} more: {rules}."] if findings else []


def _doubts(report: DiffReport) -> list[str]:
    groups, more = verdict.doubt_groups(report, _MOST_DOUBTS)
    if not groups:
        return []
    items = []
    for rows, remedy in groups:
        lines = [_text(f"{join_some(names)}: {reason}") for names, reason in rows]
        items.append(f"- {'<br>'.join(lines)}<br>{_text(f'To settle it: {remedy}.')}")
    if more:
        items.append(f"- {_text(more)}")
    return [f"**{verdict.HEADING}**", *_fitted(items, _ROOM_FOR_DOUBTS)]


def _tables(report: DiffReport, rows: Sequence[Row], detail: bool) -> Iterator[str]:
    shown = chosen(rows, 10 * _MOST_ROWS if detail else _MOST_ROWS)
    for section in SECTIONS[:-1]:
        kept = [row for row in shown if row.section == section]
        if not kept:
            continue
        yield f"**{_text(words.heading(report, section, kept))}**"
        lines = _fitted((_row(report, row) for row in kept), _ROOM_FOR_ROWS)
        yield "\n".join(["| Node | What changed |", "| --- | --- |", *lines])
        if rest := [row for row in rows if row.section == section][len(kept) :]:
            yield _text(f"... {row_words.other_rows(report, rest)}")
        remedies = list(dict.fromkeys(remedy for row in kept for remedy in row_words.remedies(report, row)))
        yield "<br>".join(_text(f"Remedy: {remedy}.", 200) for remedy in remedies[:4])


def _row(report: DiffReport, row: Row) -> str:
    remarks = row_words.remarks(report, row)
    return f"| {_text(row_words.subject(report, row))} | {_text(row.what)}{f' ({_text(remarks)})' if remarks else ''} |"


def _command(command: closing.Command) -> str:
    if len(command.text) > _ROOM_FOR_COMMAND:
        return f"{command.occasion}: {_LONG_COMMAND}"
    return "\n".join([f"{command.occasion}:", "", *_fenced([escape_for_log(command.text)], "sh")])


def _each_node(rows: Sequence[Row], view: View) -> list[str]:
    """Folded away, and only on request."""
    if not (view.detail or view.show_values):
        return []
    changes = [change for row in rows if view.detail or row.section != "quiet" for change in row.changes]
    items = [
        _change(change, view.show_values) for change in changes[: 10 * _MOST_NODES if view.detail else _MOST_NODES]
    ]
    items += [f"\n{_CUT_SHORT}"] if len(items) < len(changes) else []
    return [
        f"<details><summary>Each node</summary>\n\n{body}\n\n</details>" for body in _fitted(items, _ROOM_FOR_NODES)
    ]


def _change(change: Change, show_values: bool) -> str:
    reasons = [reason for reason in change.reasons if reason.path]
    what = "; ".join(_reason(reason, show_values) for reason in reasons) or change.status
    code = (text for reason in reasons if show_values and not reason.chain for text in _code(diff_code(reason)))
    return "\n".join([f"- **{_text(change.unique_id)}**: {_text(what)}", *code])


def _reason(reason: Reason, show_values: bool) -> str:
    if reason.chain:
        return describe_macro_change(reason) + "".join(f", called by {short_name(key)}" for key in reason.chain[-2::-1])
    if is_code(reason):
        return f"{name_field(reason.path)} {describe_line_counts(reason)}"
    if show_values:
        return f"{name_field(reason.path)}: {describe_old_and_new(reason, 60)}"
    return name_field(reason.path[:2])


def _code(diff: list[str]) -> list[str]:
    """Indented under its list item."""
    lines = [escape_for_log(shorten(text.expandtabs(4), 200)) for text in diff[:_DIFF_LINES]]
    lines += ["..."] if len(diff) > len(lines) else []
    return [f"  {text}" for text in _fenced(lines, "diff")] if lines else []


def _fenced(lines: list[str], language: str) -> list[str]:
    """In a fence that no line of it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(lines))), default=0))
    return [f"{fence}{language}", *lines, fence]
