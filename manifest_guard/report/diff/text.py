"""`--format text`: the `Document` of a `diff` on one screen, the worst news first, or all of it with `--detail`.

Every string goes through `line`, which escapes it. Lines are wrapped to `WIDTH`, except for commands and for the
code and lists of `--detail`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from manifest_guard.changes.code_diffs import diff_code, is_code
from manifest_guard.changes.wording import describe_macro_change, describe_old_and_new, name_field
from manifest_guard.report import terminal
from manifest_guard.report.diff.document import (
    DOUBTS_HEADING,
    ChangeTable,
    Document,
    Section,
    WordedFinding,
    build_document,
)
from manifest_guard.report.diff.rows import Row, describe_omitted_rows, describe_remarks
from manifest_guard.report.finding_text import SEVERITY_STYLES, count_by_severity, render_excerpt
from manifest_guard.report.formats import View
from manifest_guard.report.terminal import styled_line
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import join_some, short_name

WIDTH = 120
_HEIGHT = 40
_ALL = 10**9
_MOST_COUNTED_ROWS = 300  # Counting what is downstream of a row costs a walk of the graph.
_LONGEST_VALUE = 200

_ROW_INDENT = 6
_COLUMN_GAP = 2
_LAST_COLUMN = 66  # The second column of a table starts no further right.
_COST_OF_OVERHANG = 0.7  # A subject that reaches into the second column looks as bad as this much of a line.

_VERDICT_STYLES = {"passes": "bold", "unproved": "bold yellow", "fails": "bold red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class _Room(NamedTuple):
    """How many of each thing are shown."""

    whole_findings: int
    findings: int
    """These include the whole ones. The others are cut to their message and nodes."""
    notes: int
    rows: int
    sentence_lines: int = 3
    """How many lines one sentence may take."""
    affected_names: int = 4
    names_per_doubt: int = 2


# The first of these in which the report fits the screen is taken, or else the last.
_ROOMS = [
    *(_Room(whole_findings=6, findings=8, notes=4, rows=rows) for rows in (30, 24, 20, 16, 13)),
    *(_Room(whole_findings=3, findings=6, notes=3, rows=rows) for rows in (16, 13, 10)),
    *(_Room(whole_findings=2, findings=4, notes=2, rows=rows) for rows in (12, 10, 8, 6)),
    *(_Room(whole_findings=1, findings=3, notes=1, rows=rows, sentence_lines=2) for rows in (8, 6, 4)),
    _Room(whole_findings=0, findings=1, notes=0, rows=3, sentence_lines=1),
]
_ROOM_FOR_ALL = _Room(**dict.fromkeys(_Room._fields, _ALL))


class _RowCells(NamedTuple):
    """The three parts of a row, styled."""

    subject: Text
    what: Text
    remarks: Text


def render(report: DiffReport, view: View) -> list[Text]:
    """Return the lines of the report."""
    document = build_document(report, show_values=True, with_appendix=view.detail)
    screen = _Screen(document, view.detail)
    if view.detail:
        return screen.lay_out(_ROOM_FOR_ALL)
    for room in _ROOMS:
        lines = screen.lay_out(room)
        if len(lines) <= _HEIGHT:
            break
    return lines


class _Screen:
    """A document that is laid out again and again, in less room each time, until it fits."""

    def __init__(self, document: Document, detail: bool) -> None:
        self._document = document
        self._detail = detail
        self._cells_by_row_id: dict[int, _RowCells] = {}
        self._shown_macros: set[str] = set()

    def lay_out(self, room: _Room) -> list[Text]:
        """Return the lines of the whole report, with an empty line between blocks."""
        lines: list[Text] = []
        for block in map(list, self._lay_out_blocks(room)):
            if lines and block:
                lines.append(styled_line())
            lines += block
        return lines

    def _lay_out_blocks(self, room: _Room) -> Iterator[Iterator[Text]]:
        """Yield the blocks of the report in their order. The verdict is last, where a log ends."""
        document = self._document
        for position, worded in enumerate(document.findings[: room.findings]):
            yield _lay_out_finding(worded, room, is_whole=position < room.whole_findings)
        yield _count_omitted_findings(document.findings[room.findings :])
        tables = document.tables
        if not self._detail:
            tables = document.cut_tables(room.rows)
        for table in tables:
            yield self._lay_out_table(table, room)
        yield self._lay_out_consequences(room)
        for section in [*document.sections, *document.appendix]:
            if section.title:
                yield self._lay_out_section(section, room)
        yield self._lay_out_doubts(room)
        yield self._lay_out_ending()

    def _lay_out_table(self, table: ChangeTable, room: _Room) -> Iterator[Text]:
        heading = table.choose_heading([*table.rows, *table.omitted])
        style = "bold yellow" if table.category == "missed" else "bold"
        yield styled_line((f"{heading}:", style))
        column = _choose_column([self._make_cells(row) for row in table.rows if not row.has_cause])
        for rows in _group_by_remedies(table.rows):
            for row in rows:
                yield from self._lay_out_row(row, column, room)
            for remedy in rows[0].remedies:
                yield from _lay_out_advice(f"Remedy: {remedy}.", room)
        if table.omitted:
            yield _cut_to_width(styled_line(f"  {describe_omitted_rows(table.omitted)}"))

    def _lay_out_row(self, row: Row, column: int, room: _Room) -> Iterator[Text]:
        cells = self._make_cells(row)
        if row.has_cause:  # A cause is too long for a column, so it follows the name.
            text = cells.subject + ": " + cells.what + cells.remarks
            yield from wrap(text, _ROW_INDENT, room.sentence_lines, tail=len(cells.remarks))
        else:
            yield from _lay_out_in_columns(cells, column, room.sentence_lines)
        if self._detail:
            for change in [*row.changes, *row.riders]:
                yield from self._lay_out_change(change)

    def _make_cells(self, row: Row) -> _RowCells:
        """Return the cells of a row. They are made once, however often the report is laid out."""
        made = self._cells_by_row_id
        if id(row) not in made:
            children = self._document.children if len(made) < _MOST_COUNTED_ROWS else {}
            bracketed = styled_line()
            if remarks := describe_remarks(row, children):
                bracketed = styled_line((f"  ({remarks})", "dim"))
            made[id(row)] = _RowCells(styled_line("  ", (row.subject, "bold")), styled_line(row.what), bracketed)
        return made[id(row)]

    def _lay_out_change(self, change: Change) -> Iterator[Text]:
        """Yield what `--detail` shows of one node: its id and file, then each field that differs, with its code."""
        header = styled_line("    ", change.unique_id)
        if change.status != "modified":
            header += styled_line(f"  {change.status}")
        if change.file:
            header += styled_line((f"  {change.file}", "dim"))
        yield header

        reasons = list(change.reasons)
        successor = self._document.successors.get(change.unique_id)
        if successor:
            reasons += successor.reasons
        for reason in reasons:
            if not reason.path:
                continue
            field = styled_line(f"      {_describe_reason(reason)}")
            if not successor:  # dbt compares no field of a node with that of its successor.
                field += styled_line((f"  [{reason.selector or 'not compared'}]", "dim"))
            yield field
            yield from self._lay_out_code(reason)

    def _lay_out_code(self, reason: Reason) -> Iterator[Text]:
        """Yield the diff of a reason's code, if it has any. That of a macro is shown only for its first caller."""
        if reason.chain:
            macro = reason.chain[-1]
            if macro in self._shown_macros:
                return
            self._shown_macros.add(macro)
        for code in diff_code(reason):
            yield styled_line("        ", (code.expandtabs(4), _DIFF_STYLES.get(code[:1], "")))

    def _lay_out_consequences(self, room: _Room) -> Iterator[Text]:
        """Yield, as one block, who is affected, the sections that have no title, and the notes."""
        document = self._document
        if affected := document.describe_affected(room.affected_names, shown=document.findings[: room.whole_findings]):
            yield from wrap(styled_line(affected), indent=2, most_lines=room.sentence_lines)
        for section in [*document.sections, *document.appendix]:
            if not section.title:
                yield from self._lay_out_section(section, room)
        for note in document.notes[: room.notes]:
            if self._detail:
                yield from _lay_out_finding(note, room, is_whole=True)
            else:
                yield from _lay_out_note(note, room)
        yield from _count_omitted_findings(document.notes[room.notes :])

    def _lay_out_section(self, section: Section, room: _Room) -> Iterator[Text]:
        if section.title:
            yield styled_line((f"{section.title}:", "bold"))
        for sentence in section.sentences:
            yield from wrap(styled_line(sentence), indent=2, most_lines=room.sentence_lines)
        listing = terminal.render_table(section.listing[: room.rows])
        if self._detail:
            yield from listing
        else:
            yield from map(_cut_to_width, listing)
        if len(section.listing) > room.rows:
            yield styled_line(f"  and {len(section.listing) - room.rows:,} more")

    def _lay_out_doubts(self, room: _Room) -> Iterator[Text]:
        if not self._document.doubts:
            return
        yield styled_line((f"{DOUBTS_HEADING}:", "bold yellow"))
        by_advice, omitted = self._document.cut_doubts(max(1, room.rows // 4))
        for advice, doubts in by_advice.items():
            for doubt in doubts:
                text = styled_line("  ", (join_some(doubt.names, room.names_per_doubt), "bold"), f": {doubt.reason}")
                yield from wrap(text, _ROW_INDENT, room.sentence_lines)
            yield from _lay_out_advice(advice, room)
        if omitted:
            yield _cut_to_width(styled_line(f"  {omitted}"))

    def _lay_out_ending(self) -> Iterator[Text]:
        document = self._document
        if document.quiet_count and not self._detail:
            yield from wrap(styled_line((document.quiet_count, "dim")), indent=2)
        for sentence in document.totals:
            yield from wrap(styled_line(sentence), indent=2)
        for command in document.commands:
            yield styled_line(f"{command.occasion}: ", (command.text, "bold"))
        yield from wrap(self._make_verdict_line())
        yield from map(styled_line, document.gate_remarks)

    def _make_verdict_line(self) -> Text:
        """Return the verdict, followed by such asides as fit on the same line."""
        document = self._document
        asides = [document.compared_with]
        if document.tables and not self._detail:
            asides.append("--detail has the rest.")
        verdict = styled_line((document.verdict, _VERDICT_STYLES[document.standing]))
        for aside in asides:
            if aside and verdict.cell_len + len(aside) < WIDTH:
                verdict += styled_line(" ", (aside, "dim"))
        return verdict


def _lay_out_finding(worded: WordedFinding, room: _Room, *, is_whole: bool) -> Iterator[Text]:
    """Yield a finding as a compiler would show it. One that is not whole keeps only its message and its nodes."""
    finding = worded.finding
    style = SEVERITY_STYLES[finding.severity]
    opening = styled_line((f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold"))
    yield from wrap(opening, indent=3, most_lines=room.sentence_lines)
    if not is_whole:
        worded = worded._replace(details=worded.details[:1], command="")
    elif finding.source:
        yield from map(_cut_to_width, render_excerpt(finding.source, style))
    for sentence in worded.details:
        yield from wrap(styled_line("   ", sentence), indent=3, most_lines=room.sentence_lines)
    if worded.command:
        yield styled_line("   ", worded.command)


def _lay_out_note(note: WordedFinding, room: _Room) -> Iterator[Text]:
    """Yield a note briefly. Its advice is left to `--detail` if the two would take more than two lines."""
    label = (f"note[{note.finding.rule}]", SEVERITY_STYLES["note"])
    lines = wrap(styled_line(label, ": ", " ".join([note.summary, *note.advice])), indent=3, most_lines=3)
    if len(lines) > 2:
        lines = wrap(styled_line(label, ": ", note.summary), indent=3, most_lines=room.sentence_lines)
    yield from lines
    if note.command:
        yield styled_line("   ", note.command)


def _count_omitted_findings(omitted: Sequence[WordedFinding]) -> Iterator[Text]:
    if omitted:
        findings = [worded.finding for worded in omitted]
        rules = list(dict.fromkeys(finding.rule for finding in findings))
        yield _cut_to_width(styled_line(f"and {count_by_severity(findings)} more: {join_some(rules)}"))


def _lay_out_advice(sentence: str, room: _Room) -> list[Text]:
    return wrap(styled_line("    ", (sentence, "cyan")), _ROW_INDENT, room.sentence_lines)


def _describe_reason(reason: Reason) -> str:
    """Return the field that differs, with its values, or the macro that does, with the calls that lead to it."""
    if len(reason.chain) > 1:
        return f"{describe_macro_change(reason)}: {' -> '.join(map(short_name, reason.chain))}"
    if reason.chain:
        return describe_macro_change(reason)
    if is_code(reason):
        return name_field(reason.path)
    return f"{name_field(reason.path)}: {describe_old_and_new(reason, _LONGEST_VALUE)}"


def _group_by_remedies(rows: Sequence[Row]) -> list[list[Row]]:
    """Put together the rows that share their remedies, so that those are said once. A row with none stays alone."""
    groups: dict[object, list[Row]] = {}
    for position, row in enumerate(rows):
        groups.setdefault(row.remedies or position, []).append(row)
    return list(groups.values())


def _choose_column(rows: Sequence[_RowCells]) -> int:
    """Return where the second column starts, for the fewest lines and the fewest subjects that reach into it.

    rich's tables cannot do this: they widen the column for one long subject, or wrap that subject.
    """
    widths = [(row.subject.cell_len + _COLUMN_GAP, row.what.cell_len + row.remarks.cell_len) for row in rows]

    def count_extra_lines(column: int) -> float:
        lines = 0.0
        for left, right in widths:
            overhangs = left > column
            if max(left, column) + right > WIDTH:
                lines += right // (WIDTH - column) + int(overhangs)
            if overhangs:
                lines += _COST_OF_OVERHANG
        return lines

    candidates = sorted({left for left, _ in widths if left <= _LAST_COLUMN})
    return min(candidates, key=count_extra_lines, default=_ROW_INDENT)


def _lay_out_in_columns(cells: _RowCells, column: int, most_lines: int) -> Iterator[Text]:
    """Yield a row whose words start at `column`. A longer subject pushes them right, or else to the next line."""
    subject = cells.subject
    words = cells.what + cells.remarks
    start = max(column, subject.cell_len + _COLUMN_GAP)
    if start > column and start + words.cell_len > WIDTH:
        yield _cut_to_width(subject)
        subject = Text()
        start = column
    padding = " " * (start - subject.cell_len)
    yield from wrap(subject + padding + words, column, most_lines, tail=len(cells.remarks))


def wrap(text: Text, indent: int = 0, most_lines: int = _ALL, *, tail: int = 0) -> list[Text]:
    """Return the text in lines that fit `WIDTH`, those after the first indented. If lines run out, it ends in "...".

    The last `tail` characters are kept together, unless that would leave a third of a line empty.
    """
    lines: list[Text] = []
    margin = Text()
    while len(lines) < most_lines - 1 and not _fits(text, WIDTH - len(margin)):
        taken = _take_line(text, WIDTH - len(margin), tail)
        lines.append(margin + taken)
        rest = text.plain[len(taken) :].lstrip()
        text = text[len(text) - len(rest) :]
        margin = Text(" " * indent)
    return [*lines, _cut_to_width(margin + text)]


def _take_line(text: Text, width: int, tail: int) -> Text:
    """Return as much of the start of a text as belongs on one line."""
    before_tail = text[: max(0, len(text) - tail)]
    if _fits(before_tail, width) and before_tail.cell_len > width * 2 // 3:
        return before_tail

    from rich.console import Console  # It is slow to import, and many reports wrap nothing.

    first_line = text[: width + 1].wrap(Console(), width)[0]
    first_line.rstrip()
    return first_line


def _cut_to_width(text: Text) -> Text:
    if _fits(text, WIDTH):
        return text
    start = text[: WIDTH - len("...")]
    start.truncate(WIDTH - len("..."))  # Some characters take two cells.
    return start + "..."


def _fits(text: Text, width: int) -> bool:
    """Return True if the text fits the width. Its length is tried first, since counting cells is slow."""
    return len(text) <= width and text.cell_len <= width
