"""`--format markdown`: the `Document` of a `diff` as a pull-request comment, with the verdict first.

Hooks and grants can hold secrets, so values and code appear only with `--show-values`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from manifest_guard.changes.code_diffs import diff_code, is_code
from manifest_guard.changes.wording import describe_line_counts, describe_macro_change, describe_old_and_new, name_field
from manifest_guard.report.diff.conclusion import PlanCommand
from manifest_guard.report.diff.document import (
    DOUBTS_HEADING,
    ChangeTable,
    Document,
    Section,
    WordedFinding,
    build_document,
)
from manifest_guard.report.diff.rows import Row, describe_omitted_rows, describe_remarks
from manifest_guard.report.escaping import escape_for_log, escape_markdown
from manifest_guard.report.finding_text import count_by_severity
from manifest_guard.report.formats import View
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import join_some, short_name, shorten

_MOST_FINDINGS = 8
_MOST_NOTES = 4
_MOST_DOUBTS = 8
_MOST_AFFECTED = 6
_MOST_REMEDIES = 4
_MOST_ROWS = 20
_MOST_ROWS_IN_DETAIL = 200
_MOST_NODES = 30
_MOST_NODES_IN_DETAIL = 300
_MOST_DIFF_LINES = 40

# These are in characters, before escaping.
_LONGEST_SENTENCE = 600
_LONGEST_PHRASE = 400
_LONGEST_REMEDY = 200
_LONGEST_CODE_LINE = 200
_LONGEST_VALUE = 60

# A GitHub comment holds 65,536 characters. Each part has its share, so that none crowds out another.
_ROOM_FOR_FINDINGS = 12_000
_ROOM_FOR_NOTES = 4_000
_ROOM_FOR_DOUBTS = 3_000
_ROOM_FOR_SECTIONS = 3_000
_ROOM_FOR_ROWS = 6_000  # Each of three tables has this much.
_ROOM_FOR_COMMAND = 4_000  # Each of two commands has this much.
_ROOM_FOR_NODES = 12_000

_LONG_COMMAND = "`manifest-guard diff` prints the command, which is too long for a comment."
_CUT_SHORT = "\nCut short. `manifest-guard diff --detail` prints everything."


def render(report: DiffReport, view: View) -> str:
    """Return the comment."""
    document = build_document(report, show_values=view.show_values)
    return "\n\n".join(filter(None, _lay_out_blocks(document, view))) + "\n"


def _lay_out_blocks(document: Document, view: View) -> Iterator[str]:
    """Yield the paragraphs, lists and tables of the comment in their order. One that does not apply is empty."""
    yield "### manifest-guard diff"
    yield f"**{_escape(document.verdict, _LONGEST_SENTENCE)}**"

    findings = document.findings[:_MOST_FINDINGS]
    yield _join_what_fits(map(_lay_out_finding, findings), _ROOM_FOR_FINDINGS, "\n\n")
    yield _count_omitted_findings(document.findings[_MOST_FINDINGS:])
    yield from _lay_out_doubts(document)

    most_rows = _MOST_ROWS_IN_DETAIL if view.detail else _MOST_ROWS
    for table in document.cut_tables(most_rows):
        yield from _lay_out_table(document, table)
    yield _escape(document.describe_affected(_MOST_AFFECTED, shown=findings))
    section_blocks = (block for section in document.sections for block in _lay_out_section(section))
    yield _join_what_fits(section_blocks, _ROOM_FOR_SECTIONS, "\n\n")
    yield _join_what_fits(map(_lay_out_note, document.notes[:_MOST_NOTES]), _ROOM_FOR_NOTES)
    yield _count_omitted_findings(document.notes[_MOST_NOTES:])

    closing = [document.quiet_count, *document.totals, document.compared_with, *document.gate_remarks]
    yield "<br>".join(_escape(sentence) for sentence in closing if sentence)
    yield from map(_lay_out_command, document.commands)
    if view.detail or view.show_values:
        yield _lay_out_each_node(document.rows, view)


def _lay_out_finding(worded: WordedFinding) -> str:
    """Return a finding with its file and line, but not the line's text, which may hold a secret."""
    finding = worded.finding
    header = f"**{finding.severity}** `{finding.rule}`"
    if finding.source:
        header += f" at {_escape(finding.source.file)}:{finding.source.line}"
    return "<br>".join([header, *_escape_sentences([finding.message, *worded.details], worded.command)])


def _lay_out_note(note: WordedFinding) -> str:
    sentences = _escape_sentences([note.summary, *note.advice], note.command)
    return f"- note `{note.finding.rule}`: {' '.join(sentences)}"


def _escape_sentences(sentences: Iterable[str], command: str) -> Iterator[str]:
    """Yield the sentences of a finding, cut if need be, and then its command, whole or not at all."""
    for sentence in sentences:
        yield _escape(sentence, _LONGEST_SENTENCE)
    if len(command) > _ROOM_FOR_COMMAND:
        yield _LONG_COMMAND
    elif command:
        yield escape_markdown(command)


def _count_omitted_findings(omitted: Sequence[WordedFinding]) -> str:
    if not omitted:
        return ""
    findings = [worded.finding for worded in omitted]
    rules = dict.fromkeys(f"`{finding.rule}`" for finding in findings)
    return f"And {count_by_severity(findings)} more: {', '.join(rules)}."


def _lay_out_doubts(document: Document) -> Iterator[str]:
    if not document.doubts:
        return
    by_advice, omitted = document.cut_doubts(_MOST_DOUBTS)
    items = []
    for advice, doubts in by_advice.items():
        lines = [f"{join_some(doubt.names)}: {doubt.reason}" for doubt in doubts]
        items.append("- " + "<br>".join(map(_escape, [*lines, advice])))
    if omitted:
        items.append(f"- {_escape(omitted)}")
    yield f"**{DOUBTS_HEADING}**"
    yield _join_what_fits(items, _ROOM_FOR_DOUBTS)


def _lay_out_table(document: Document, table: ChangeTable) -> Iterator[str]:
    yield f"**{_escape(table.choose_heading(table.rows))}**"
    body = _join_what_fits((_lay_out_row(document, row) for row in table.rows), _ROOM_FOR_ROWS)
    yield f"| Node | What changed |\n| --- | --- |\n{body}"
    if table.omitted:
        yield _escape(f"... {describe_omitted_rows(table.omitted)}")
    remedies = list(dict.fromkeys(remedy for row in table.rows for remedy in row.remedies))
    yield "<br>".join(_escape(f"Remedy: {remedy}.", _LONGEST_REMEDY) for remedy in remedies[:_MOST_REMEDIES])


def _lay_out_row(document: Document, row: Row) -> str:
    what = _escape(row.what)
    if remarks := describe_remarks(row, document.children):
        what += f" ({_escape(remarks)})"
    return f"| {_escape(row.subject)} | {what} |"


def _lay_out_section(section: Section) -> Iterator[str]:
    """Lay out a plain section. Its listing is cut after `_MOST_ROWS` items."""
    if section.title:
        yield f"**{_escape(section.title)}**"
    yield from map(_escape, section.sentences)
    items = []
    for name, words in section.listing[:_MOST_ROWS]:
        item = ": ".join(filter(None, (name, words)))
        items.append(f"- {_escape(item)}")
    if len(section.listing) > _MOST_ROWS:
        items.append(f"- and {len(section.listing) - _MOST_ROWS:,} more")
    if items:
        yield "\n".join(items)


def _lay_out_command(command: PlanCommand) -> str:
    if len(command.text) > _ROOM_FOR_COMMAND:
        return f"{command.occasion}: {_LONG_COMMAND}"
    return "\n".join([f"{command.occasion}:", "", *_fence([escape_for_log(command.text)], "sh")])


def _lay_out_each_node(rows: Sequence[Row], view: View) -> str:
    """Return a list of the changed nodes with their fields, folded away. Only `--detail` lists the quiet ones."""
    most = _MOST_NODES_IN_DETAIL
    if not view.detail:
        most = _MOST_NODES
        rows = [row for row in rows if row.category != "quiet"]
    changes = [change for row in rows for change in row.changes]
    if not changes:
        return ""
    items = [_lay_out_change(change, view.show_values) for change in changes[:most]]
    if len(changes) > most:
        items.append(_CUT_SHORT)
    return f"<details><summary>Each node</summary>\n\n{_join_what_fits(items, _ROOM_FOR_NODES)}\n\n</details>"


def _lay_out_change(change: Change, show_values: bool) -> str:
    """Return the list item of one node. With `show_values`, the diff of its own code follows, but not a macro's."""
    reasons = [reason for reason in change.reasons if reason.path]
    what = "; ".join(_describe_reason(reason, show_values) for reason in reasons) or change.status
    lines = [f"- **{_escape(change.unique_id)}**: {_escape(what)}"]
    for reason in reasons:
        if show_values and not reason.chain:
            lines += _lay_out_diff(diff_code(reason))
    return "\n".join(lines)


def _describe_reason(reason: Reason, show_values: bool) -> str:
    """Return the field that differs, or the macro that does, with the calls that lead to it."""
    if reason.chain:
        callers = [f"called by {short_name(macro)}" for macro in reversed(reason.chain[:-1])]
        return ", ".join([describe_macro_change(reason), *callers])
    if is_code(reason):
        return f"{name_field(reason.path)} {describe_line_counts(reason)}"
    if show_values:
        return f"{name_field(reason.path)}: {describe_old_and_new(reason, _LONGEST_VALUE)}"
    return name_field(reason.path[:2])  # The keys inside a config are part of its value.


def _lay_out_diff(diff: Sequence[str]) -> list[str]:
    """Return the start of a diff as a code block, indented to stand under a list item."""
    if not diff:
        return []
    lines = [escape_for_log(shorten(code.expandtabs(4), _LONGEST_CODE_LINE)) for code in diff[:_MOST_DIFF_LINES]]
    if len(diff) > _MOST_DIFF_LINES:
        lines.append("...")
    return [f"  {line}" for line in _fence(lines, "diff")]


def _fence(lines: Sequence[str], language: str) -> list[str]:
    """Return the lines in a fence that is longer than any run of backticks in them, so that none can close it."""
    longest_run = max(map(len, re.findall("`+", "".join(lines))), default=0)
    fence = "`" * max(3, longest_run + 1)
    return [f"{fence}{language}", *lines, fence]


def _join_what_fits(blocks: Iterable[str], room: int, separator: str = "\n") -> str:
    """Join as many of the blocks as fit in `room` characters, and say so if any is left out."""
    kept = []
    for block in blocks:
        room -= len(block) + len(separator)
        if room < 0:
            kept.append(_CUT_SHORT)
            break
        kept.append(block)
    return separator.join(kept)


def _escape(text: str, limit: int = _LONGEST_PHRASE) -> str:
    """Return the text cut to the limit, as Markdown in which nothing is markup."""
    return escape_markdown(shorten(text, limit))
