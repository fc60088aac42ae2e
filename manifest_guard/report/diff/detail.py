"""What `--detail` adds to the text: each node with its fields and code, and the lists that the screen only counts."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.changes.reasons import diff_code, is_code
from manifest_guard.changes.wording import describe_macro_change, describe_old_and_new, name_field
from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.report.finding_text import nodes_of
from manifest_guard.report.terminal import line, table
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import DiffReport
from manifest_guard.rules.changes import COMPARISON_LIMIT
from manifest_guard.words import short_name

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def change_lines(report: DiffReport, change: Change, shown_macros: set[str]) -> Iterator[Text]:
    """A macro's code is shown once, and is then added to `shown_macros`."""
    successor = report.details.successors.get(change.unique_id)
    status = f"  {change.status}" if change.status != "modified" else ""
    yield line("    ", change.unique_id, status, (f"  {change.file}" if change.file else "", "dim"))
    for reason in (each for each in (*change.reasons, *(successor.reasons if successor else ())) if each.path):
        selector = "" if successor else f"  [{reason.selector or 'not compared'}]"
        yield line(f"      {_reason(reason)}", (selector, "dim"))
        if shown_macros.isdisjoint(reason.chain[-1:]):
            for text in diff_code(reason):
                yield line("        ", (text.expandtabs(4), _DIFF_STYLES.get(text[:1], "")))
        shown_macros.update(reason.chain[-1:])


def appendix(report: DiffReport) -> Iterator[list[Text]]:
    outcome, details = report
    if impact := outcome.impact:
        nodes = {key: node for key, node in impact.nodes.items() if kind_of(key) not in TEST_KINDS}
        effects = [(key, node.reason or node.effect) for key, node in nodes.items() if node.effect != "none"]
        yield _listing("What can differ", [each for each in effects if nodes[each[0]].understood])
        yield _listing("Not understood", [(key, nodes[key].reason) for key in impact.not_understood])
    if plan := outcome.plan:
        yield _listing("Added to the plan", [(key, "") for key in plan.added])
        yield _listing("Skipped", [(key, "") for key in plan.skipped])
        yield _listing("Built, though its query gives the same", list(plan.kept.items()))
    for finding in outcome.findings:
        if len(ids := nodes_of([finding])) > 3 and (finding.rule == COMPARISON_LIMIT.id or finding.severity != "note"):
            yield _listing(f"{finding.rule}: {finding.message}", [(key, "") for key in ids])
    yield _listing("Models that read vars", [(key, "") for key in details.variable_readers])
    yield _listing("Relations left behind", list(details.left_behind.items()))
    deferred = [(key, relation or "no relation in the state") for key, relation in details.deferrals.items()]
    yield _listing("Read from the state under --defer, if the target lacks them or with --favor-state", deferred)


def _listing(title: str, rows: Sequence[tuple[str, str]]) -> list[Text]:
    return [line((f"{title}:", "bold")), *table((short_name(key), text) for key, text in rows)] if rows else []


def _reason(reason: Reason) -> str:
    if reason.chain:
        chain = f": {' -> '.join(map(short_name, reason.chain))}" if len(reason.chain) > 1 else ""
        return describe_macro_change(reason) + chain
    return name_field(reason.path) + ("" if is_code(reason) else f": {describe_old_and_new(reason, 200)}")
