"""The sentences about a `diff` that the terminal, Markdown and Mermaid share."""

from collections.abc import Sequence
from dataclasses import replace

from manifest_guard.engines.versions import label_of, writer_engine, writer_version
from manifest_guard.findings import Finding
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.diff.row import Row, Section
from manifest_guard.report.finding_text import nodes_of
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import AffectedNode
from manifest_guard.rules import changes as rules
from manifest_guard.rules.impact import BROKEN_COLUMN, BROKEN_CONTRACT, BROKEN_REF, BROKEN_UNION
from manifest_guard.words import count_noun, join_some, short_name, shorten

_SQL_BREAKS = (BROKEN_COLUMN.id, BROKEN_CONTRACT.id, BROKEN_REF.id, BROKEN_UNION.id)
_ROOM_FOR_RELATIONS = 120


def heading(report: DiffReport, section: Section, rows: Sequence[Row]) -> str:
    if section == "edits":
        return f"Changes against {state_phrase(report)}"
    if section == "missed":
        is_warning = any(finding.rule == rules.BLIND_SPOT.id for finding in report.outcome.findings)
        return "Changed, but not selected by dbt" + f" (warning[{rules.BLIND_SPOT.id}])" * is_warning
    if section == "quiet":
        return "Different, but not selected"
    is_open = any(row.changes[0].kind == "unknown" for row in rows)
    return "Selected, perhaps with no edit" if is_open else "Selected with no edit"


def state_phrase(report: DiffReport) -> str:
    """Such as "the state (dbt 1.12.8, 6 hours old)". The engine is named where it did not write the state."""
    state, engine = report.details.state, report.outcome.engine
    version, writer, age = writer_version(state), writer_engine(state), age_of(state)
    facts = [f"dbt {shorten(version, 30)}" if version else "an unknown dbt"]
    facts += [] if age is None else [f"{describe_age(age)} old"]
    facts += [f"compared by {label_of(engine)}"] if engine and engine != (writer and writer.name) else []
    return f"the state ({', '.join(facts)})"


def state_line(report: DiffReport, rows: Sequence[Row]) -> str:
    """For a report with no heading that names the state."""
    is_said = not report.details.state or any(row.section == "edits" for row in rows)
    return "" if is_said else f"Compared with {state_phrase(report)}."


def findings_of(report: DiffReport) -> list[Finding]:
    """Worst first. A blind spot has its row, and the commands of incremental models are given once, at the end."""
    findings = [
        each for each in report.outcome.findings if (each.rule, each.severity) != (rules.BLIND_SPOT.id, "warning")
    ]
    if report.outcome.plan:
        findings = [_refer_to_plan(finding) for finding in findings]
    doubted = {finding.rule for finding in report.details.doubts}

    def rank(finding: Finding) -> tuple[bool, ...]:
        is_break = finding.rule in _SQL_BREAKS or finding.rule == rules.BREAKING_CHANGE.id
        is_silent = finding.rule == rules.FULL_REFRESH_NEEDED.id
        return (
            finding.severity == "note",
            finding.rule not in doubted,
            finding.severity != "error",
            not is_break,
            not is_silent,
        )

    return sorted(findings, key=rank)


def note_sentences(report: DiffReport, note: Finding) -> list[str]:
    """A note in few words. What is only a limit of the comparison names no model."""
    ids, message = nodes_of([note]), note.message
    if note.rule == rules.RELATION_LEFT_BEHIND.id:
        relations = [report.details.left_behind[key] for key in ids]
        shown = join_some(relations, 1 if len("".join(relations[:3])) > _ROOM_FOR_RELATIONS else 3)
        message = f"{count_noun(len(ids), 'relation')} will stay in the warehouse and go stale: {shown}"
    elif note.rule != rules.COMPARISON_LIMIT.id or any(kind_of(key) != "model" for key in ids):
        unsaid = [short_name(key) for key in ids if key not in note.named_nodes]
        message += f" ({join_some(unsaid, 2)})" if unsaid else ""
    return [f"{message}.", *note.help.splitlines()]


def is_command(finding: Finding, sentence: str) -> bool:
    """Such a sentence is never cut or wrapped: half a command selects something else."""
    return finding.command is not None and sentence == str(finding.command)


def affected_line(report: DiffReport, most: int, shown: Sequence[Finding] = ()) -> str:
    """`shown` are the findings that the report gives whole."""
    impact = report.outcome.impact
    order = ("exposure", "consumer", "public_model", "semantic_model", "group")
    affected = sorted(impact.affected if impact else (), key=lambda each: order.index(each.kind))
    owners = {_affected(each): each.owner for each in affected}
    named = {key for finding in shown if finding.rule in _SQL_BREAKS for key in finding.named_nodes}
    said = {_affected(each) for each in affected if each.unique_id in named}
    unsaid = [name for name in owners if name not in said]
    by_owner: dict[str, list[str]] = {}
    for name in unsaid[:most]:
        by_owner.setdefault(owners[name], []).append(name)
    parts = [", ".join(names) + f" (owner: {shorten(owner, 40)})" * bool(owner) for owner, names in by_owner.items()]
    parts += [f"and {len(unsaid) - most:,} more"] if unsaid[most:] else []
    return f"{'Affects' if len(unsaid) == len(owners) else 'Also affects'}: {'; '.join(parts)}." if parts else ""


def undeferred_line(report: DiffReport) -> str:
    if names := [short_name(key) for key, relation in report.details.deferrals.items() if relation is None]:
        parents = count_noun(len(names), "unselected parent")
        return f"The state has no relation for {parents}, so --defer reads the target's: {join_some(names, 2)}."
    return ""


def _affected(each: AffectedNode) -> str:
    if each.kind == "consumer":
        return f"project {each.type}"
    return f"{each.type or each.kind.replace('_', ' ')} {each.name}"


def _refer_to_plan(finding: Finding) -> Finding:
    if not (command := finding.command):
        return finding
    lines = finding.help.removesuffix(str(command)).splitlines()
    if command.needs_preparation:
        lines.append(f"{command.lead_in.removesuffix(':')} the command below.")
    return replace(finding, help="\n".join(lines), command=None)
