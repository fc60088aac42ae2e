"""`--format markdown`: the `Document` of a `diff` as a pull-request comment, with the verdict as its headline.

A comment has little room. Each part has its share, so that none crowds out another, and the lists of broken and
unchecked nodes have all that is left. If that is too little for every name, the shares shrink.
"""

from collections.abc import Iterator, Sequence

from manifest_guard.manifest.entry import text
from manifest_guard.report.diff.conclusion import PlanCommand
from manifest_guard.report.diff.document import ChangeTable, Section, WordedFinding, build_document
from manifest_guard.report.diff.links import LinkFinder
from manifest_guard.report.diff.markdown_changes import lay_out_each_node
from manifest_guard.report.diff.markdown_marts import lay_out_marts
from manifest_guard.report.diff.markdown_rosters import MOST_UNFOLDED, cut_rosters, lay_out_rosters
from manifest_guard.report.diff.markup import (
    FindAddress,
    fence,
    fit_with_links,
    fold,
    join_what_fits,
    mark_up,
    mark_up_place,
)
from manifest_guard.report.diff.mermaid import draw_breaks
from manifest_guard.report.diff.rows import describe_omitted_rows, describe_remarks
from manifest_guard.report.escaping import escape_for_log
from manifest_guard.report.finding_text import count_by_severity, count_nodes
from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import PRODUCTION_BREAKS, BrokenNode
from manifest_guard.results.sentences import as_code, join_texts, list_code, list_nodes, say

_VERDICT_SIGNS = {"breaks": "🔴", "unproved": "🟡", "changes": "🔵", "same": "🟢"}
_SEVERITY_SIGNS = {"error": "❌", "warning": "⚠️"}

_MOST_FINDINGS = 8
_MOST_NODES_OF_FINDING = 6
_MOST_NOTES = 4
_MOST_GROUPS = 6
_MOST_REMEDIES = 4
_MOST_ROWS = 20
_MOST_ROWS_IN_DETAIL = 200
_LONGEST_HEADING = 300
_LONGEST_NAME = 80

# A GitHub comment holds 65,536 characters. The Action adds its mark and a link.
_ROOM = 64_500
_ROOM_FOR_FINDINGS = 10_000
_ROOM_FOR_DIAGRAM = 4_000
_ROOM_FOR_ROWS = 8_000  # Each of three tables has this much.
_ROOM_FOR_MARTS = 10_000  # So much is unfolded, and so much folded.
_ROOM_FOR_REMARKS = 5_000
_ROOM_FOR_COMMAND = 4_000
_ROOM_FOR_COMMANDS = 9_000
_ROOM_FOR_NODES = 12_000
_SHARES = (1, 1 / 2, 1 / 4)  # Of each of those. The last leaves room for the lists, whatever the input.

_LONG_COMMAND = "`manifest-guard diff` prints the command, which is too long for a comment."


def render(report: DiffReport, view: View) -> str:
    """Return the comment."""
    return _Comment(report, view).lay_out()


class _Comment:
    """A document that is laid out again, in less room each time, until it fits."""

    def __init__(self, report: DiffReport, view: View) -> None:
        self._report = report
        self._view = view
        self._document = build_document(report, show_values=view.show_values)
        self._links = LinkFinder(report)

    def lay_out(self) -> str:
        """Return the fullest comment that fits."""
        layouts = list(lay_out_rosters(self._document, self._links))
        for share in _SHARES:
            above, between, below = self._lay_out_around_rosters(share)
            room = _ROOM - len(above + between + below)
            rosters = next((layout for layout in layouts if layout.length <= room), None)
            if rosters:
                break
        broken, unchecked = rosters or cut_rosters(self._document, room)
        return _join_blocks([above, broken, between, unchecked, below]) + "\n"

    def _lay_out_around_rosters(self, share: float) -> tuple[str, str, str]:
        """Return what stands above the two lists of nodes, between them and below them."""
        findings = fit_with_links(
            self._lay_out_findings, self._links.find_address, int(_ROOM_FOR_FINDINGS * share), "\n\n"
        )
        above = _join_blocks([*self._lay_out_headline(), findings])
        return above, self._lay_out_diagram(), _join_blocks(list(self._lay_out_rest(share)))

    def _lay_out_headline(self) -> Iterator[str]:
        """Yield a heading and one paragraph. The Action puts its link after these two."""
        headline, ok = self._document.headline, self._report.outcome.ok
        heading = f"### {_VERDICT_SIGNS[headline.verdict]} {mark_up(headline.title, limit=_LONGEST_HEADING)}"
        if headline.result:
            heading += f" · {'' if ok else '❌ '}{headline.result}"
        yield heading
        # One pull request may have a comment for each of several projects.
        author = "manifest-guard diff"
        if project := text(self._report.details.local.get("project_name")):
            author += f" of {mark_up(as_code(project), limit=_LONGEST_NAME)}"
        yield "<br>".join(filter(None, [" ".join(map(mark_up, headline.sentences)), f"<sub>{author}</sub>"]))

    def _lay_out_rest(self, share: float) -> Iterator[str]:
        """Yield the changes, whom they reach, what to run, and the folded parts. One that does not apply is empty."""
        document, view, find_address = self._document, self._view, self._links.find_address
        for table in document.cut_tables(_MOST_ROWS_IN_DETAIL if view.detail else _MOST_ROWS):
            yield from self._lay_out_table(table, int(_ROOM_FOR_ROWS * share))
        yield from lay_out_marts(document.marts, find_address, int(_ROOM_FOR_MARTS * share))
        yield fit_with_links(self._lay_out_remarks, find_address, int(_ROOM_FOR_REMARKS * share), "\n\n")
        if document.commands:
            yield "#### What to run"
            yield join_what_fits(map(_lay_out_command, document.commands), int(_ROOM_FOR_COMMANDS * share), "\n\n")
        counts = [*document.totals, document.quiet_count, document.compared_with]
        yield fold("What dbt selects", map(mark_up, counts))
        if view.detail or view.show_values:
            yield lay_out_each_node(document.rows, view, int(_ROOM_FOR_NODES * share))

    def _lay_out_findings(self, links: FindAddress | None) -> Iterator[str]:
        findings = self._document.findings
        yield from (self._lay_out_finding(worded, links) for worded in findings[:_MOST_FINDINGS])
        yield _count_omitted_findings(findings[_MOST_FINDINGS:])

    def _lay_out_finding(self, worded: WordedFinding, links: FindAddress | None) -> str:
        """Return a finding with its file and line, but not the line's text, which may hold a secret."""
        finding, unique_ids = worded.finding, worded.unique_ids
        origin = f"{finding.severity} `{finding.rule}`"
        if finding.source:
            origin += f" at {mark_up_place(self._links.locate(unique_ids[0] if unique_ids else '', finding.source))}"
        details = list(worded.details)
        if unique_ids:
            details[0] = say("{}: {}", count_nodes(unique_ids), list_nodes(unique_ids, _MOST_NODES_OF_FINDING))
            if self._is_listed_below(worded):
                del details[0]
        lines = [f"{_SEVERITY_SIGNS[finding.severity]} **{mark_up(worded.message, links)}**", origin]
        return "<br>".join([*lines, *(mark_up(line, links) for line in details), *_lay_out_own_command(worded)])

    def _is_listed_below(self, worded: WordedFinding) -> bool:
        """Return True if the nodes of a finding are in plain sight among the broken ones, with the same reason."""
        broken = worded.finding.occurrences[0].value
        is_failing_sql = isinstance(broken, BrokenNode) and broken.kind not in PRODUCTION_BREAKS
        return is_failing_sql and len(self._document.broken) <= MOST_UNFOLDED

    def _lay_out_diagram(self) -> str:
        lines = draw_breaks(self._report, self._document)
        diagram = "\n".join(fence(lines, "mermaid")) if lines else ""
        return diagram if len(diagram) <= _ROOM_FOR_DIAGRAM else "The diagram is too large. `--format mermaid` has it."

    def _lay_out_table(self, table: ChangeTable, room: int) -> Iterator[str]:
        """Yield the rows as a list. In a table, the long names of real projects would push the words out of sight."""
        remedies = list(dict.fromkeys(remedy for row in table.rows for remedy in row.remedies))
        children = self._document.children
        rows = [(row, describe_remarks(row, children)) for row in table.rows]

        def list_rows(links: FindAddress | None) -> Iterator[str]:
            for row, remarks in rows:
                item = f"- {mark_up(row.subject, links)}: {mark_up(row.what, links)}"
                yield f"{item} ({mark_up(remarks)})" if remarks else item
            if table.omitted:
                yield f"- {mark_up(describe_omitted_rows(table.omitted))}"
            yield from (f"\n{mark_up(f'Remedy: {remedy}.')}" for remedy in remedies[:_MOST_REMEDIES])

        yield f"#### {mark_up(table.choose_heading(table.rows), limit=_LONGEST_HEADING)}"
        yield fit_with_links(list_rows, self._links.find_address, room)

    def _lay_out_remarks(self, links: FindAddress | None) -> Iterator[str]:
        """Yield the groups that are affected, the plain sections and the notes."""
        document = self._document
        yield mark_up(document.describe_groups(_MOST_GROUPS))
        for section in document.sections:
            yield from _lay_out_section(section, links)
        for note in document.notes[:_MOST_NOTES]:
            sentences = [mark_up(sentence, links) for sentence in [note.summary, *note.advice]]
            yield " ".join([f"> note `{note.finding.rule}`:", *sentences, *_lay_out_own_command(note)])
        yield _count_omitted_findings(document.notes[_MOST_NOTES:])


def _lay_out_section(section: Section, links: FindAddress | None) -> Iterator[str]:
    """Lay out a plain section. Its listing is cut after `_MOST_ROWS` items."""
    if section.title:
        yield f"#### {mark_up(section.title)}"
    yield from (mark_up(sentence, links) for sentence in section.sentences)
    items = [join_texts(": ", (as_code(name), words)) for name, words in section.listing[:_MOST_ROWS]]
    lines = [f"- {mark_up(item)}" for item in items]
    if len(section.listing) > _MOST_ROWS:
        lines.append(f"- and {len(section.listing) - _MOST_ROWS:,} more")
    yield "\n".join(lines)


def _join_blocks(blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _count_omitted_findings(omitted: Sequence[WordedFinding]) -> str:
    if not omitted:
        return ""
    findings = [worded.finding for worded in omitted]
    rules = dict.fromkeys(finding.rule for finding in findings)
    return mark_up(say("And {} more: {}.", count_by_severity(findings), list_code(rules, len(rules))))


def _lay_out_own_command(worded: WordedFinding) -> Iterator[str]:
    """Yield the sentence with a finding's command, whole or not at all."""
    if len(worded.command) > _ROOM_FOR_COMMAND:
        yield _LONG_COMMAND
    elif worded.command:
        yield mark_up(worded.command, limit=2 * _ROOM_FOR_COMMAND)


def _lay_out_command(command: PlanCommand) -> str:
    if len(command.text) > _ROOM_FOR_COMMAND:
        return f"{command.occasion}: {_LONG_COMMAND}"
    return "\n".join([f"{command.occasion}:", "", *fence([escape_for_log(command.text)], "sh")])
