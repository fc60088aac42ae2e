"""`diff` for people: one screen with the worst news first, or everything with `--detail`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from manifest_guard.findings import Finding
from manifest_guard.report.check.words import gate_remarks
from manifest_guard.report.diff import closing, row_words, verdict, words
from manifest_guard.report.diff.detail import appendix, change_lines
from manifest_guard.report.diff.row import SECTIONS, Row, Section, chosen
from manifest_guard.report.diff.rows import rows_of
from manifest_guard.report.diff.wrapping import WIDTH, best_column, in_columns, wrapped
from manifest_guard.report.finding_text import SEVERITY_STYLES, details_of, excerpt_lines, tally
from manifest_guard.report.formats import View
from manifest_guard.report.terminal import line
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import join_some

_HEIGHT = 40
_MOST_FOLLOWED = 300  # each row's count of what is downstream costs a walk of the graph
_ALL = 10**9


class _Room(NamedTuple):
    """How many of each thing are shown."""

    whole_findings: int
    findings: int
    """With those that are cut to their message and nodes."""
    notes: int
    rows: int
    sentence_lines: int = 3


# The first that fits the screen is taken.
_ROOMS = [
    *(_Room(6, 8, 4, rows) for rows in (30, 24, 20, 16, 13)),
    *(_Room(3, 6, 3, rows) for rows in (16, 13, 10)),
    *(_Room(2, 4, 2, rows) for rows in (12, 10, 8, 6)),
    *(_Room(1, 3, 1, rows, 2) for rows in (8, 6, 4)),
    _Room(0, 1, 0, 3, 1),
]
_EVERYTHING = _Room(_ALL, _ALL, _ALL, _ALL, _ALL)


def render(report: DiffReport, view: View) -> list[Text]:
    screen = _Screen(report, view.detail)
    for room in [_EVERYTHING] if view.detail else _ROOMS:
        if len(lines := screen.lines(room)) <= _HEIGHT:
            break
    return lines


class _Screen:
    def __init__(self, report: DiffReport, detail: bool) -> None:
        self._report, self._detail = report, detail
        self._rows = rows_of(report, show_values=True)
        self._findings = words.findings_of(report)
        self._made: dict[int, tuple[Text, Text, Text]] = {}
        self._shown_macros: set[str] = set()

    def lines(self, room: _Room) -> list[Text]:
        serious = [finding for finding in self._findings if finding.severity != "note"]
        notes = [finding for finding in self._findings if finding.severity == "note"]
        blocks = [
            list(_finding(finding, room, is_whole=position < room.whole_findings))
            for position, finding in enumerate(serious[: room.findings])
        ]
        blocks.append(list(_left_out(serious[room.findings :])))
        blocks += self._changes(room)
        blocks.append(list(self._consequences(notes, room, serious[: room.whole_findings])))
        blocks += appendix(self._report) if self._detail else ()
        blocks.append(list(self._doubts(room)))
        blocks.append(list(self._closing()))
        return [text for block in filter(None, blocks) for text in (line(), *block)][1:]

    def _changes(self, room: _Room) -> list[list[Text]]:
        shown = chosen(self._rows, room.rows) if not self._detail else self._rows
        blocks = []
        for section in SECTIONS if self._detail else SECTIONS[:-1]:
            if rows := [row for row in self._rows if row.section == section]:
                kept = [row for row in shown if row.section == section]
                blocks.append(list(self._section(section, kept, rows[len(kept) :], room)))
        return blocks

    def _section(self, section: Section, rows: Sequence[Row], rest: Sequence[Row], room: _Room) -> Iterator[Text]:
        report = self._report
        yield line(
            (f"{words.heading(report, section, [*rows, *rest])}:", "bold yellow" if section == "missed" else "bold")
        )
        cells = [self._cells(row) for row in rows if not row.causes]
        column = best_column([(subject, what + remarks) for subject, what, remarks in cells])
        for alike, remedies in row_words.by_remedy(report, rows):
            for row in alike:
                subject, what, remarks = self._cells(row)
                if row.causes:  # which are long, and belong beside the name
                    yield from wrapped(subject + ": " + what + remarks, 6, room.sentence_lines, len(remarks))
                else:
                    yield from in_columns(subject, what, remarks, column, room.sentence_lines)
                for change in (*row.changes, *row.riders) if self._detail else ():
                    yield from change_lines(report, change, self._shown_macros)
            for remedy in remedies:
                yield from wrapped(line("    ", (f"Remedy: {remedy}.", "cyan")), 6, room.sentence_lines)
        if rest:
            yield from wrapped(line(f"  {row_words.other_rows(report, rest)}"), most=1)

    def _cells(self, row: Row) -> tuple[Text, Text, Text]:
        if id(row) not in self._made:
            remarks = row_words.remarks(self._report, row, is_followed=len(self._made) < _MOST_FOLLOWED)
            subject = line("  ", (row_words.subject(self._report, row), "bold"))
            self._made[id(row)] = subject, line(row.what), line((f"  ({remarks})" if remarks else "", "dim"))
        return self._made[id(row)]

    def _consequences(self, notes: Sequence[Finding], room: _Room, shown: Sequence[Finding]) -> Iterator[Text]:
        affected = words.affected_line(self._report, _ALL if self._detail else 4, shown)
        for sentence in filter(None, (affected, words.undeferred_line(self._report))):
            yield from wrapped(line(sentence), 2, room.sentence_lines)
        for note in notes[: room.notes]:
            if self._detail:
                yield from _finding(note, room, is_whole=True)
            else:
                yield from _note(note, words.note_sentences(self._report, note), room)
        yield from _left_out(notes[room.notes :])

    def _doubts(self, room: _Room) -> Iterator[Text]:
        groups, more = verdict.doubt_groups(self._report, max(1, room.rows // 4))
        if groups:
            yield line((f"{verdict.HEADING}:", "bold yellow"))
        for rows, remedy in groups:
            for names, reason in rows:
                subject = join_some(names, _ALL if self._detail else 2)
                yield from wrapped(line("  ", (subject, "bold"), f": {reason}"), 6, room.sentence_lines)
            yield from wrapped(line("    ", (f"To settle it: {remedy}.", "cyan")), 6, room.sentence_lines)
        if more:
            yield from wrapped(line(f"  {more}"), most=1)

    def _closing(self) -> Iterator[Text]:
        report = self._report
        quiet = "" if self._detail else row_words.quiet_line(self._rows)
        if quiet:
            yield from wrapped(line((quiet, "dim")), 2)
        for sentence in filter(None, (closing.totals(report), closing.plan_line(report))):
            yield from wrapped(line(sentence), 2)
        for command in closing.commands(report):
            yield line(f"{command.occasion}: ", (command.text, "bold"))
        style = "bold yellow" if report.outcome.verdict == "unproved" else "bold"
        last = line((verdict.sentence(report), style if report.outcome.ok else "bold red"))
        hint = "--detail has the rest." if self._rows and not self._detail else ""
        for addition in filter(None, (words.state_line(report, self._rows), hint)):
            if last.cell_len + len(addition) < WIDTH:
                last += line(" ", (addition, "dim"))
        yield from wrapped(last)
        yield from map(line, gate_remarks(report.outcome))


def _finding(finding: Finding, room: _Room, *, is_whole: bool) -> Iterator[Text]:
    style = SEVERITY_STYLES[finding.severity]
    opening = line((f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold"))
    yield from wrapped(opening, 3, room.sentence_lines)
    if finding.source and is_whole:
        yield from (cut for text in excerpt_lines(finding.source, style) for cut in wrapped(text, most=1))
    for sentence in list(details_of(finding))[: _ALL if is_whole else 1]:
        text = line("   ", sentence)
        yield from [text] if words.is_command(finding, sentence) else wrapped(text, 3, room.sentence_lines)


def _note(note: Finding, sentences: Sequence[str], room: _Room) -> Iterator[Text]:
    """Its advice is left to `--detail` where the note would take more than two lines."""
    label = (f"note[{note.rule}]", SEVERITY_STYLES["note"])
    commands = [sentence for sentence in sentences[1:] if words.is_command(note, sentence)]
    whole = " ".join(sentence for sentence in sentences if sentence not in commands)
    lines = list(wrapped(line(label, f": {whole}"), 3, 3))
    yield from lines if len(lines) <= 2 else wrapped(line(label, f": {sentences[0]}"), 3, room.sentence_lines)
    yield from (line("   ", command) for command in commands)


def _left_out(findings: Sequence[Finding]) -> Iterator[Text]:
    if findings:
        rules = join_some(list(dict.fromkeys(finding.rule for finding in findings)))
        yield from wrapped(line(f"and {tally(findings)} more: {rules}"), most=1)
