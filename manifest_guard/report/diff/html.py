"""`--format html`: the `Document` of a `diff` as a page, with the change marked on the project's graph.

`page/scripts/verdict_view.js` lays out what is packed here.
"""

from collections.abc import Iterable, Iterator, Mapping

from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import node_of
from manifest_guard.report.diff.document import (
    DOUBTS_HEADING,
    ChangeTable,
    Document,
    WordedFinding,
    build_document,
)
from manifest_guard.report.diff.marts import MartRow
from manifest_guard.report.diff.rows import describe_remarks
from manifest_guard.report.formats import View
from manifest_guard.report.page.assembly import assemble_page
from manifest_guard.report.page.losses import add_losses, find_column, identify
from manifest_guard.report.page.marks import locate_break, mark_nodes
from manifest_guard.report.page.packing import MapPacker, name_project
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import BrokenNode
from manifest_guard.results.project_map import MappedNode, NodeColumn, ProjectMap
from manifest_guard.results.sentences import CodeSpan, parts_of

_MOST_ROWS_WITH_COUNTS = 100  # Counting what is downstream of a row costs a walk of the graph.
_MOST_GROUPS = 12


def render(report: DiffReport, view: View) -> str:
    """Return the page. Without `--show-values` it holds no SQL and no config value."""
    document = build_document(report, show_values=view.show_values, with_appendix=view.detail)
    project_map, marks = ProjectMap(report.details.local, {}), {}
    if report.details.project_map:
        project_map = add_losses(report.details.project_map, report)
        # A row's words may be about several nodes at once, as "2 models added" is.
        summaries = {row.unique_ids[0]: row.what for row in document.rows if len(row.changes) == 1}
        reasons = {identify(node.unique_id, node.consumer): node.reason for node in document.broken}
        marks = mark_nodes(project_map.nodes, report, summaries=summaries, break_reasons=reasons)

    packer = MapPacker(project_map, show_values=view.show_values)
    packed_report = _pack_report(report, document, project_map.nodes, packer)
    title = f"{name_project(project_map.metadata)}: manifest-guard diff"
    return assemble_page(packer.pack(marks) | {"report": packed_report}, title=title, summary=document.verdict)


def _pack_report(
    report: DiffReport, document: Document, nodes: Mapping[str, MappedNode], packer: MapPacker
) -> dict[str, object]:
    headline = document.headline
    groups = document.describe_groups(_MOST_GROUPS)
    closing = [document.quiet_count, *document.totals, document.compared_with, *document.gate_remarks]
    return {
        "verdict": report.outcome.verdict,
        "title": headline.title,
        "result": headline.result,
        "sentences": _pack_sentences(headline.sentences),
        "isFollowed": report.outcome.impact is not None and not report.details.doubts,
        "findings": [_pack_finding(worded, nodes, packer) for worded in document.findings],
        "notes": [_pack_finding(worded, nodes, packer) for worded in document.notes],
        "doubtsHeading": DOUBTS_HEADING,
        "doubts": list(_pack_doubts(report, document, packer)),
        "tables": [_pack_table(document, table, packer) for table in document.tables if table.category != "quiet"],
        "marts": [_pack_mart(mart, packer) for mart in document.marts],
        "groups": _pack_sentences([groups]),
        "sections": [section._asdict() for section in (*document.sections, *document.appendix)],
        "closing": _pack_sentences(closing),
        "commands": [command._asdict() for command in document.commands],
    }


def _pack_sentence(sentence: str) -> list[object]:
    """Return the prose of a sentence as strings, and each name in it as an object."""
    return [{"code": part.text} if isinstance(part, CodeSpan) else part for part in parts_of(sentence)]


def _pack_sentences(sentences: Iterable[str]) -> list[object]:
    return [_pack_sentence(sentence) for sentence in sentences if sentence]


def _pack_mart(mart: MartRow, packer: MapPacker) -> dict[str, object]:
    return {
        "nodes": packer.pack_nodes(mart.unique_id),
        "name": mart.name,
        "remark": mart.remark,
        "differences": _pack_sentences(mart.differences),
    }


def _pack_finding(worded: WordedFinding, nodes: Mapping[str, MappedNode], packer: MapPacker) -> dict[str, object]:
    finding = worded.finding
    unique_ids = _list_page_ids(finding)
    details = worded.details
    if worded.unique_ids and all(unique_id in nodes for unique_id in unique_ids):
        details = details[1:]  # The first names a few of the nodes, and the page links to them all.
    column = _find_column_at_fault(finding, nodes)
    return {
        "severity": finding.severity,
        "rule": finding.rule,
        "message": _pack_sentence(worded.message),
        "place": packer.pack_place(finding.source),
        "details": _pack_sentences(details),
        "command": finding.command.text if finding.command and worded.command else "",
        "leadIn": finding.command.lead_in if finding.command and worded.command else "",
        "nodes": packer.pack_nodes(*unique_ids),
        "column": packer.pack_column(column) if column else None,
    }


def _list_page_ids(finding: Finding) -> list[str]:
    """Return the page's ids of the nodes that a finding is about, each once."""
    unique_ids = []
    for occurrence in finding.occurrences:
        if isinstance(occurrence.value, BrokenNode):
            unique_ids.append(identify(occurrence.value.unique_id, occurrence.value.consumer))
        elif unique_id := node_of(occurrence):
            unique_ids.append(unique_id)
    return list(dict.fromkeys(unique_ids))


def _find_column_at_fault(finding: Finding, nodes: Mapping[str, MappedNode]) -> NodeColumn | None:
    """Return the column that a break is about, in the node that lost it if that is known."""
    broken = finding.occurrences[0].value if finding.occurrences else None
    if not isinstance(broken, BrokenNode) or not broken.column:
        return None
    if broken.origin and broken.origin in nodes and (column := find_column(nodes[broken.origin], broken.column)):
        return column
    return locate_break(nodes, broken)


def _pack_doubts(report: DiffReport, document: Document, packer: MapPacker) -> Iterator[dict[str, object]]:
    """Yield each doubt, with those of its nodes that are of this project as links, and the others by name."""
    unchecked = report.outcome.impact.unchecked if report.outcome.impact else ()
    own_ids = {node.unique_id for node in unchecked if not node.consumer}
    for doubt in document.doubts:
        linked = {unique_id for unique_id in doubt.unique_ids if unique_id in own_ids and packer.pack_nodes(unique_id)}
        names = [name for unique_id, name in zip(doubt.unique_ids, doubt.names, strict=True) if unique_id not in linked]
        yield {
            "nodes": packer.pack_nodes(*sorted(linked)),
            "otherNames": names,
            "reason": _pack_sentence(doubt.reason),
            "advice": doubt.advice,
        }


def _pack_table(document: Document, table: ChangeTable, packer: MapPacker) -> dict[str, object]:
    rows = []
    for position, row in enumerate(table.rows):
        children = document.children if position < _MOST_ROWS_WITH_COUNTS else {}
        rows.append(
            {
                "subject": row.subject,
                "what": _pack_sentence(row.what),
                "remarks": describe_remarks(row, children),
                "nodes": packer.pack_nodes(*row.unique_ids),
                "namesSource": row.names_source,
            }
        )
    remedies = dict.fromkeys(remedy for row in table.rows for remedy in row.remedies)
    return {
        "heading": table.choose_heading(table.rows),
        "rows": rows,
        "remedies": [f"Remedy: {remedy}." for remedy in remedies],
    }
