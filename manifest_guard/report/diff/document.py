"""All that a report of `diff` says to people, as plain data with no markup.

`build_document` words a `DiffReport` once. A renderer, such as `text.py` or `markdown.py`, only lays the `Document`
out: it chooses the order and how much fits, and it must escape every string, since any may hold a user's text.
A string may be a `Sentence`, which also knows which of its words are names.
Where the words depend on how much is shown ("and 3 more"), the renderer gives its limit to a method of the document.

To add a section to the report, write one function here that returns a `Section`, and add one line that calls it to
`_build_sections`. It then shows in both text and Markdown, with no edit to either. For example:

    def _list_large_seeds(report: DiffReport) -> Section:
        return Section("Seeds that were not compared", listing=_list_nodes(report.details.large_seeds))
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from manifest_guard.changes.wording import describe_left_behind
from manifest_guard.engines.versions import find_writer_engine, label_of, writer_version
from manifest_guard.findings import Finding
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.manifest.graph import Edges
from manifest_guard.report.check.words import describe_gate_settings
from manifest_guard.report.diff import conclusion
from manifest_guard.report.diff.conclusion import DoubtRow, PlanCommand
from manifest_guard.report.diff.grouping import group_into_rows
from manifest_guard.report.diff.headline import Headline, word_headline
from manifest_guard.report.diff.marts import MartRow, list_mart_rows
from manifest_guard.report.diff.rosters import ListedNode, list_broken_nodes, list_unchecked_nodes
from manifest_guard.report.diff.rows import CATEGORIES, Category, Row, choose_rows, describe_quiet_rows
from manifest_guard.report.finding_text import count_nodes, list_details, list_reached_nodes
from manifest_guard.results.dags import DagChange
from manifest_guard.results.diff import DiffReport, Successor
from manifest_guard.results.impact import AffectedNode, Impact
from manifest_guard.results.sentences import as_code, as_node, join_texts, list_code, list_nodes, list_some, say
from manifest_guard.rules import changes as rules
from manifest_guard.rules.cosmos import BROKEN_DAG
from manifest_guard.rules.impact import (
    BROKEN_COLUMN,
    BROKEN_CONTRACT,
    BROKEN_QUERY,
    BROKEN_REF,
    BROKEN_TYPE,
    BROKEN_UNION,
    BROKEN_UNIT_TEST,
)
from manifest_guard.rules.production import (
    ALTER_NEEDED,
    BROKEN_UNTIL_ALTERED,
    BROKEN_UNTIL_REFRESH,
    FULL_REFRESH_NEEDED,
)
from manifest_guard.words import count_noun, join_some, short_name, shorten

DOUBTS_HEADING = "Not checked"

_BREAK_RULES = (
    BROKEN_COLUMN.id,
    BROKEN_CONTRACT.id,
    BROKEN_DAG.id,
    BROKEN_QUERY.id,
    BROKEN_REF.id,
    BROKEN_TYPE.id,
    BROKEN_UNION.id,
    BROKEN_UNIT_TEST.id,
    BROKEN_UNTIL_ALTERED.id,
    BROKEN_UNTIL_REFRESH.id,
)
_AFFECTED_ORDER = ("exposure", "consumer", "public_model", "semantic_model", "group")
_NAMED_BY_A_FINDING = 3  # A finding names so many of its nodes, and counts the rest.
_MOST_TASKS = 2  # So many of the tasks that a DAG gains, or loses, are named in its row.
# These three are in characters.
_ROOM_FOR_RELATIONS = 120
_LONGEST_OWNER = 40
_LONGEST_VERSION = 30

Standing = Literal["passes", "unproved", "fails"]


class Section(NamedTuple):
    """A plain part of the report, which a renderer lays out without knowing what it is about."""

    title: str = ""
    sentences: Sequence[str] = ()
    listing: Sequence[tuple[str, str]] = ()
    """Names, each with a few words about it or with ""."""


class WordedFinding(NamedTuple):
    """A finding, with its sentences for showing it whole and, if it is a note, for showing it briefly."""

    finding: Finding
    details: Sequence[str]
    """What follows the message: the nodes, the engines that refuse, and `advice`."""
    advice: Sequence[str]
    command: str = ""
    """A last sentence that holds a command. It must never be cut or wrapped."""
    summary: str = ""
    """For a note, one sentence that takes the place of the message and the nodes."""
    message: str = ""
    """The finding's own, as a `Sentence` if it was worded as one."""
    unique_ids: Sequence[str] = ()
    """The nodes that it reaches. If there are any, the first of `details` names a few."""


class ChangeTable(NamedTuple):
    """The rows of one category."""

    category: Category
    heading: str
    rows: Sequence[Row]
    omitted: Sequence[Row] = ()
    """The rows that `Document.cut_tables` had no room for."""

    def choose_heading(self, rows: Iterable[Row]) -> str:
        """Return the heading that is true of these of its rows. Noise is hedged if any of it may be an edit."""
        if self.category == "noise" and any(row.changes[0].kind == "unknown" for row in rows):
            return "Selected, perhaps with no edit"
        return self.heading


@dataclass(frozen=True)
class Document:
    """A report of `diff` for people. A sentence that does not apply is empty."""

    verdict: str
    standing: Standing
    """Whether the run fails, passes, or passes with no proof."""
    findings: Sequence[WordedFinding]
    """The errors and warnings, the worst first."""
    notes: Sequence[WordedFinding]
    tables: Sequence[ChangeTable]
    affected: Sequence[AffectedNode]
    """The exposures and the like that the change reaches, the most telling first."""
    sections: Sequence[Section]
    appendix: Sequence[Section]
    """The long lists behind the report's counts. They are made only on request."""
    doubts: Sequence[DoubtRow]
    quiet_count: str
    """A sentence that takes the place of the quiet table."""
    totals: Sequence[str]
    """Sentences on how much dbt selects, and how the plan differs from that."""
    commands: Sequence[PlanCommand]
    compared_with: str
    """A sentence that names the state, if no heading does."""
    gate_remarks: Sequence[str]
    """Sentences on how the configuration bears on passing."""
    children: Edges
    """The graph, for counting or drawing what is downstream of a row."""
    successors: Mapping[str, Successor]
    """What replaces each removed node, for showing what differs between the two."""
    headline: Headline
    """The verdict for a report that leads with it, and why the run passes or fails."""
    broken: Sequence[ListedNode]
    """Every node that breaks, whether or not the configuration accepts that."""
    unchecked: Sequence[ListedNode]
    """Every node in `doubts`, and then each that reads a var whose old value is not known."""
    marts: Sequence[MartRow]
    """What can differ in each exposure and each model that people read, the worst first."""

    @property
    def rows(self) -> list[Row]:
        """Return the rows of all the tables, in order."""
        return [row for table in self.tables for row in table.rows]

    def cut_tables(self, most_rows: int) -> list[ChangeTable]:
        """Return all tables but the quiet one, with `most_rows` rows between them. A table may be left with none."""
        shown = choose_rows(self.rows, most_rows)
        tables = []
        for table in self.tables:
            if table.category != "quiet":
                count = sum(row.category == table.category for row in shown)
                tables.append(table._replace(rows=table.rows[:count], omitted=table.rows[count:]))
        return tables

    def cut_doubts(self, most_rows: int) -> tuple[dict[str, list[DoubtRow]], str]:
        """Return the first doubts by the advice that they share, and a phrase that counts the rest, or ""."""
        by_advice: dict[str, list[DoubtRow]] = {}
        for doubt in self.doubts[:most_rows]:
            by_advice.setdefault(doubt.advice, []).append(doubt)
        omitted = [unique_id for doubt in self.doubts[most_rows:] for unique_id in doubt.unique_ids]
        if not omitted:
            return by_advice, ""
        names = join_some([short_name(unique_id) for unique_id in omitted], 2)
        return by_advice, f"and {count_nodes(omitted, 'node')} more: {names}"

    def describe_affected(self, most_names: int, shown: Iterable[WordedFinding] = ()) -> str:
        """Return a sentence on whom the change affects, less those whom the findings that are `shown` whole name."""
        named_ids = {unique_id for worded in shown for unique_id in worded.finding.named_affected}
        said = {_name_affected(node) for node in self.affected if node.unique_id in named_ids}
        owners = {_name_affected(node): node.owner for node in self.affected}
        unsaid = {name: owner for name, owner in owners.items() if name not in said}
        if not unsaid:
            return ""
        opening = "Also affects" if said else "Affects"
        return say("{}: {}.", opening, _join_by_owner(unsaid, most_names))

    def describe_groups(self, most_names: int) -> str:
        """Return a sentence on the groups that the change affects, which is all that `marts` leaves out, or ""."""
        owners = {_name_affected(node): node.owner for node in self.affected if node.kind == "group"}
        return say("Affects {}.", _join_by_owner(owners, most_names)) if owners else ""


def build_document(report: DiffReport, *, show_values: bool, with_appendix: bool = False) -> Document:
    """Word a report. Without `show_values`, no row holds the value of a config, which may be a secret."""
    outcome, details = report
    findings = [_word_finding(report, finding) for finding in _rank_findings(report)]
    rows = group_into_rows(report, show_values=show_values)
    totals = [conclusion.describe_selection(report), conclusion.describe_plan(report)]
    verdict = conclusion.describe_verdict(report)
    affected = _rank_affected(outcome.impact)
    appendix = []
    if with_appendix:
        appendix = _drop_empty(_build_appendix(report))
    return Document(
        verdict=verdict.text,
        standing=_decide_standing(report),
        findings=[worded for worded in findings if worded.finding.severity != "note"],
        notes=[worded for worded in findings if worded.finding.severity == "note"],
        tables=list(_build_tables(report, rows)),
        affected=affected,
        sections=_drop_empty(_build_sections(report)),
        appendix=appendix,
        doubts=conclusion.list_doubts(report),
        quiet_count=describe_quiet_rows(rows),
        totals=[sentence for sentence in totals if sentence],
        commands=list(conclusion.list_commands(report)),
        compared_with=_describe_comparison(report, rows),
        gate_remarks=list(describe_gate_settings(outcome)),
        children=details.children,
        successors=details.successors,
        headline=word_headline(report, verdict),
        broken=list_broken_nodes(report),
        unchecked=list_unchecked_nodes(report),
        marts=list_mart_rows(report, affected),
    )


def _build_sections(report: DiffReport) -> Iterator[Section]:
    """Yield the plain sections of every report, one a line. One with no sentences and no listing is dropped."""
    yield _list_dag_changes(report)
    yield _describe_other_changes(report)
    yield _describe_undeferred_parents(report)


def _build_appendix(report: DiffReport) -> Iterator[Section]:
    """Yield the lists that `--detail` adds to the text."""
    outcome, details = report
    if outcome.base:
        yield Section("Not in your branch", listing=_list_nodes(outcome.base.other_changes))
        yield Section("Changed both in your branch and outside it", listing=_list_nodes(outcome.base.shared_changes))
    for dag in outcome.dags:
        if max(len(dag.added), len(dag.removed)) > _MOST_TASKS:
            tasks = [*((task, "added") for task in dag.added), *((task, "removed") for task in dag.removed)]
            yield Section(f"Tasks of the DAG {dag.name}", listing=tasks)
    if outcome.impact:
        impact = replace(outcome.impact, nodes=details.effects)
        yield Section("What can differ", listing=_list_effects(impact))
        reasons = {unique_id: impact.nodes[unique_id].reason for unique_id in impact.not_understood}
        yield Section("Not understood", listing=_list_nodes_with_words(reasons))
    if plan := outcome.plan:
        yield Section("Added to the plan", listing=_list_nodes(plan.added))
        yield Section("Skipped", listing=_list_nodes(plan.skipped))
        yield Section("Built, though its query gives the same", listing=_list_nodes_with_words(plan.kept))
    for finding in outcome.findings:
        unique_ids = list_reached_nodes([finding])
        is_worth_listing = finding.severity != "note" or finding.rule == rules.COMPARISON_LIMIT.id
        if is_worth_listing and len(unique_ids) > _NAMED_BY_A_FINDING:
            yield Section(f"{finding.rule}: {finding.message}", listing=_list_nodes(unique_ids))
    yield Section("Models that read vars", listing=_list_nodes(details.variable_readers))
    yield Section("Relations left behind", listing=_list_nodes_with_words(details.left_behind))
    deferred = {unique_id: relation or "no relation in the state" for unique_id, relation in details.deferrals.items()}
    title = "Read from the state under --defer, if the target lacks them or with --favor-state"
    yield Section(title, listing=_list_nodes_with_words(deferred))


def _list_dag_changes(report: DiffReport) -> Section:
    dags = [(dag.name, _describe_dag_change(dag)) for dag in report.outcome.dags if dag.differs]
    return Section("Cosmos DAGs", listing=dags)


def _describe_dag_change(dag: DagChange) -> str:
    if dag.loaded != dag.loads:
        return "imports again" if dag.loads else "no longer imports"
    parts = []
    for verb, tasks in (("loses", dag.removed), ("gains", dag.added)):
        if tasks:
            parts.append(say("{} {} ({})", verb, count_noun(len(tasks), "task"), list_code(tasks, _MOST_TASKS)))
    return join_texts(", ", parts)


def _describe_other_changes(report: DiffReport) -> Section:
    sentence = conclusion.describe_other_changes(report)
    return Section(sentences=[sentence] if sentence else [])


def _describe_undeferred_parents(report: DiffReport) -> Section:
    """Return a warning about the unselected parents for which `--defer` has nothing to read."""
    names = [as_node(unique_id) for unique_id, relation in report.details.deferrals.items() if relation is None]
    if not names:
        return Section()
    parents = count_noun(len(names), "unselected parent")
    sentence = say(
        "The state has no relation for {}, so {} reads the target's: {}.",
        parents,
        as_code("--defer"),
        list_some(names, 2),
    )
    return Section(sentences=[sentence])


def _list_effects(impact: Impact) -> list[tuple[str, str]]:
    """Return each node whose result is understood to differ, with how. Tests are left out."""
    effects = []
    for unique_id, node in impact.nodes.items():
        if node.effect != "none" and node.understood and kind_of(unique_id) not in TEST_KINDS:
            effects.append((short_name(unique_id), node.reason or node.effect))
    return effects


def _list_nodes(unique_ids: Iterable[str]) -> list[tuple[str, str]]:
    return [(short_name(unique_id), "") for unique_id in unique_ids]


def _list_nodes_with_words(words_by_id: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(short_name(unique_id), words) for unique_id, words in words_by_id.items()]


def _drop_empty(sections: Iterable[Section]) -> list[Section]:
    return [section for section in sections if section.sentences or section.listing]


def _decide_standing(report: DiffReport) -> Standing:
    if not report.outcome.ok:
        return "fails"
    if report.outcome.verdict == "unproved":
        return "unproved"
    return "passes"


def _rank_findings(report: DiffReport) -> list[Finding]:
    """Return the findings, the worst first. A warning of a blind spot is left out, since it has a row."""
    obstacle_rules = {finding.rule for finding in report.details.doubts}

    def rank(finding: Finding) -> tuple[bool, ...]:
        is_break = finding.rule in _BREAK_RULES or finding.rule == rules.BREAKING_CHANGE.id
        is_silently_wrong = finding.rule in (FULL_REFRESH_NEEDED.id, ALTER_NEEDED.id)
        return (
            finding.severity != "note",
            finding.rule in obstacle_rules,
            finding.severity == "error",
            is_break,
            is_silently_wrong,
        )

    findings = [
        finding
        for finding in report.outcome.findings
        if finding.rule != rules.BLIND_SPOT.id or finding.severity != "warning"
    ]
    return sorted(findings, key=rank, reverse=True)


def _word_finding(report: DiffReport, finding: Finding) -> WordedFinding:
    """Return a finding with its sentences. With a plan, its command is left to the plan's, which ends the report."""
    with_names = {sentence: sentence for sentence in finding.sentences}
    message = with_names.get(finding.message, finding.message)
    advice = [with_names.get(line, line) for line in finding.advice.splitlines()]
    command_sentence = ""
    if finding.command and not report.outcome.plan:
        command_sentence = say("{}: {}", finding.command.lead_in, as_code(finding.command.text))
    elif finding.command and finding.rule == BROKEN_UNTIL_REFRESH.id:
        advice.append("Or refresh it after the merge, with the commands below.")
    summary = ""
    if finding.severity == "note":
        summary = _summarise_note(report, finding, message)
    details = [*list_details(replace(finding, help="")), *advice]
    return WordedFinding(finding, details, advice, command_sentence, summary, message, list_reached_nodes([finding]))


def _summarise_note(report: DiffReport, note: Finding, message: str) -> str:
    """Return a note's message as one sentence, with the nodes that it does not name in brackets."""
    unique_ids = list_reached_nodes([note])
    if note.rule == rules.RELATION_LEFT_BEHIND.id:  # Its own message lists more relations than fit a line.
        relations = [report.details.left_behind[unique_id] for unique_id in unique_ids]
        most = 3 if sum(map(len, relations[:3])) <= _ROOM_FOR_RELATIONS else 1
        fate = describe_left_behind(len(relations), has_base=report.outcome.base is not None)
        return say("{}: {}.", fate, list_code(relations, most))

    # What is only a limit of the comparison names no model.
    is_only_a_limit = note.rule == rules.COMPARISON_LIMIT.id and all(kind_of(node) == "model" for node in unique_ids)
    unnamed = [unique_id for unique_id in unique_ids if unique_id not in note.named_nodes]
    if unnamed and not is_only_a_limit:
        return say("{} ({}).", message, list_nodes(unnamed, 2))
    return say("{}.", message)


def _build_tables(report: DiffReport, rows: Sequence[Row]) -> Iterator[ChangeTable]:
    """Yield a table for each category that has rows."""
    headings: dict[Category, str] = {
        "missed": "Changed, but not selected by dbt",
        "edits": f"Changes against {_describe_state(report)}",
        "noise": "Selected with no edit",
        "quiet": "Different, but not selected",
    }
    if any(finding.rule == rules.BLIND_SPOT.id for finding in report.outcome.findings):
        headings["missed"] += f" (warning[{rules.BLIND_SPOT.id}])"
    for category in CATEGORIES:
        if own_rows := [row for row in rows if row.category == category]:
            yield ChangeTable(category, headings[category], own_rows)


def _describe_comparison(report: DiffReport, rows: Sequence[Row]) -> str:
    """Return a sentence that names the state, unless there is none or the heading of the edits names it."""
    if not report.details.state or any(row.category == "edits" for row in rows):
        return ""
    return f"Compared with {_describe_state(report)}."


def _describe_state(report: DiffReport) -> str:
    """Return a phrase such as "the state (dbt 1.12.8, 6 hours old)". It names the engine if another wrote the state."""
    metadata = report.details.state
    facts = ["an unknown dbt"]
    if version := writer_version(metadata):
        facts = [f"dbt {shorten(version, _LONGEST_VERSION)}"]
    base = report.outcome.base
    if base and base.is_parsed:
        return f"{base.label} ({facts[0]})"
    age = age_of(metadata)
    if age is not None:
        facts.append(f"{describe_age(age)} old")
    engine = report.outcome.engine
    writer = find_writer_engine(metadata)
    if engine and (not writer or writer.name != engine):
        facts.append(f"compared by {label_of(engine)}")
    return f"the state ({', '.join(facts)})"


def _rank_affected(impact: Impact | None) -> list[AffectedNode]:
    if impact is None:
        return []
    return sorted(impact.affected, key=lambda node: _AFFECTED_ORDER.index(node.kind))


def _name_affected(node: AffectedNode) -> str:
    """Return a phrase such as "dashboard weekly_report". All the nodes of another project share the project's name."""
    if node.kind == "consumer":
        return say("project {}", as_code(node.type))
    return say("{} {}", node.type or node.kind.replace("_", " "), as_code(node.name, node.unique_id))


def _join_by_owner(owner_by_name: Mapping[str, str], most_names: int) -> str:
    """Return a phrase such as "dashboard a, dashboard b (owner: Sales); group finance; and 2 more"."""
    names_by_owner: dict[str, list[str]] = {}
    for name, owner in list(owner_by_name.items())[:most_names]:
        names_by_owner.setdefault(owner, []).append(name)
    parts: list[str] = []
    for owner, names in names_by_owner.items():
        part = join_texts(", ", names)
        if owner:
            part = say("{} (owner: {})", part, shorten(owner, _LONGEST_OWNER))
        parts.append(part)
    if len(owner_by_name) > most_names:
        parts.append(f"and {len(owner_by_name) - most_names:,} more")
    return join_texts("; ", parts)
