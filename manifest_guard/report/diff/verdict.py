"""The verdict in words. It says what was checked, and where doubt starts."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from manifest_guard.engines.versions import label_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.finding_text import count_nodes, tally
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import DoubtKind, UncheckedNode
from manifest_guard.rules.changes import FULL_REFRESH_NEEDED
from manifest_guard.words import count_noun, join_some, join_words, short_name, shorten

HEADING = "Not checked"
_LONGEST_NAME = 60


class DoubtRow(NamedTuple):
    """The nodes that are unchecked for one reason."""

    names: list[str]
    reason: str


class DoubtGroup(NamedTuple):
    """The reasons that one step would settle."""

    rows: list[DoubtRow]
    remedy: str


def sentence(report: DiffReport) -> str:
    findings = tally(report.outcome.findings)
    words = {"breaks": _breaks, "unproved": _unproved, "changes": _changes, "same": _same}[report.outcome.verdict]
    return " ".join(filter(None, (*words(report), findings and f"{findings}.")))


def doubt_groups(report: DiffReport, most_rows: int) -> tuple[list[DoubtGroup], str]:
    """Return the doubts of a report, less those on vars, and a line that counts the ones past `most_rows`."""
    order = get_args(DoubtKind)
    doubts = sorted(_doubts(report), key=lambda each: (kind_of(each.unique_id) != "model", order.index(each.kind)))
    alike: dict[tuple[str, str], list[UncheckedNode]] = {}
    for each in doubts:
        alike.setdefault((each.remedy, each.reason), []).append(each)
    groups: dict[str, list[DoubtRow]] = {}
    for (remedy, reason), nodes in list(alike.items())[:most_rows]:
        groups.setdefault(remedy, []).append(DoubtRow([_name(each) for each in nodes], reason))
    rest = [each.unique_id for nodes in list(alike.values())[most_rows:] for each in nodes]
    more = f"and {count_nodes(rest, 'node')} more: {join_some(list(map(short_name, rest)), 2)}" if rest else ""
    return [DoubtGroup(rows, remedy) for remedy, rows in groups.items()], more


def _name(unchecked: UncheckedNode) -> str:
    kind, name = kind_of(unchecked.unique_id), shorten(short_name(unchecked.unique_id), _LONGEST_NAME)
    if unchecked.consumer:
        name = f"{name} in {unchecked.consumer}"
    return name if kind == "model" else f"{kind.replace('_', ' ')} {name}"


def _doubts(report: DiffReport) -> list[UncheckedNode]:
    impact = report.outcome.impact
    return [each for each in impact.unchecked if each.kind != "var"] if impact else []


def _breaks(report: DiffReport) -> list[str]:
    outcome = report.outcome
    broken = outcome.impact.broken if outcome.impact else ()
    failing = dict.fromkeys((each.consumer, each.unique_id) for each in broken)
    parts = _by_kind([key for _, key in failing])
    if contracts := {each.unique_id for each in outcome.breaking}:
        parts.append(count_noun(len(contracts), "contract"))
    doubted = [each.unique_id for each in _doubts(report)]
    return [
        f"Breaks {join_words(parts) or 'the readers of a public model'}.",
        f"{join_words(_by_kind(doubted))} could not be checked." if doubted else "",
    ]


def _unproved(report: DiffReport) -> list[str]:
    if cause := _lack_of_answer(report):
        return [f"Unproved: {cause}."]
    outcome, checked = report.outcome, _checked(report)
    variables = _variables(report.details.variable_readers)
    if not outcome.impact:
        return ["Unproved: no contract breaks, but the SQL was not checked (--no-impact).", variables]
    if doubted := [each.unique_id for each in _doubts(report)]:
        return [
            f"Unproved: {join_words(_by_kind(doubted))} could not be checked.",
            _production(report),
            f"Checked, with no break: {checked}." if checked else "",
            variables,
        ]
    if checked:
        return [f"Unproved: no break in {checked}, but", variables, _production(report)]
    if any(change.may_be_edit for change in outcome.changes):
        return ["Unproved: no break was found, but", variables]
    return ["Unproved: the manifests show no edit, but", variables]


def _lack_of_answer(report: DiffReport) -> str:
    outcome, details = report
    if not details.lists:
        return "the manifests could not be compared"
    if cause := next((each for each in details.doubts if not each.refuses), None):
        return f"what the project changes is not known, because of {cause.rule}"
    if not outcome.compatible:
        return f"dbt {label_of(outcome.engine or '')} cannot read the state"
    if outcome.selected and outcome.selected["modified"] is None:
        return "dbt will stop on state:modified"
    return ""


def _variables(readers: Sequence[str]) -> str:
    if not readers:
        return ""
    subject = count_nodes(readers, "node") + (" reads" if len(readers) == 1 else " read")
    names = join_some([shorten(short_name(key), _LONGEST_NAME) for key in readers], 1)
    return f"{subject} vars whose old values are not known ({names}): compare two manifests from dbt compile."


def _changes(report: DiffReport) -> list[str]:
    if checked := _checked(report):
        return [f"Changes, with no break: checked the columns read by {checked}.", _production(report)]
    return ["Changes, with no break: no query is affected.", _production(report)]


def _same(report: DiffReport) -> list[str]:
    outcome, seeds = report.outcome, report.details.large_seeds
    if not report.details.groups:
        finding = "no changes"
    elif all(change.kind in ("environment", "engine") for change in outcome.changes):
        finding = "no edit was found"
    else:
        finding = "the edits leave every relation as it is"
    if not seeds:
        return [f"Same: {finding}."]
    names = join_some([shorten(short_name(key), _LONGEST_NAME) for key in seeds], 2)
    return [f"Same: {finding}, but the rows of seeds over 1 MiB could not be compared ({names})."]


def _production(report: DiffReport) -> str:
    outcome = report.outcome
    if not any(each.rule == FULL_REFRESH_NEEDED.id and each.severity != "note" for each in outcome.findings):
        return ""
    if outcome.impact and (failing := outcome.impact.fail_until_refresh):
        return f"In production, {count_nodes(failing, 'node')} will fail until the full refresh."
    return f"See {FULL_REFRESH_NEEDED.id}."


def _checked(report: DiffReport) -> str:
    return join_words(_by_kind(report.details.checked))


def _by_kind(unique_ids: Sequence[str]) -> list[str]:
    """Return phrases such as "2 models" and "1 test"."""
    kinds = sorted({kind_of(key) for key in unique_ids}, key=lambda kind: (kind != "model", kind))
    return [count_nodes([key for key in unique_ids if kind_of(key) == kind]) for kind in kinds]
