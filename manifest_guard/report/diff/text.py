"""`diff` for people: one screen, or everything with `--detail`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.reasons import code_diff, is_code
from manifest_guard.commands.diff.wording import field_name, macro_phrase, old_and_new
from manifest_guard.findings import Finding
from manifest_guard.report.check.next_steps import gate_remarks
from manifest_guard.report.diff import words
from manifest_guard.report.finding_text import finding_lines, tally
from manifest_guard.report.formats import View
from manifest_guard.report.terminal import line, table
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.details import ChangeGroup
from manifest_guard.results.diff import DiffReport
from manifest_guard.rules.changes import BLIND_SPOT
from manifest_guard.words import counted, shortened

_CAUSES_SHOWN = {"selected": 7, "missed": 3, "quiet": 2}
_FINDINGS_SHOWN = 3
_DEFERRALS_SHOWN = 2
_KIND_STYLES = {"edit": "green", "environment": "yellow", "engine": "yellow", "unknown": "magenta"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def render(report: DiffReport, view: View) -> Iterator[Text]:
    detail = view.detail
    yield line((words.opening(report), "" if report.outcome.compatible else "bold red"))
    refusals = [finding for finding in report.outcome.findings if finding.refuses]
    for finding in refusals:
        yield from finding_lines(finding)
    if totals := words.totals(report):
        yield line((totals, "bold"))
    yield from _groups(report, detail)
    yield from _deferrals(report, detail)
    # A blind spot has its line among the causes.
    listed = [
        each
        for each in report.outcome.findings
        if not each.refuses and (each.rule, each.severity) != (BLIND_SPOT.id, "warning")
    ]
    yield from _findings(listed, detail)
    hint = " --detail shows every node and field." if report.outcome.changes and not detail else ""
    if report.outcome.changes or report.outcome.findings:
        yield line()
    yield line(words.closing(report), (hint, "dim"))
    yield from map(line, gate_remarks(report.outcome))


def _groups(report: DiffReport, detail: bool) -> Iterator[Text]:
    shown_code: set[tuple[str | int, ...]] = set()
    for selection_status, groups in words.groups_by_status(report):
        shown = groups if detail else groups[: _CAUSES_SHOWN[selection_status]]
        width = max(len(words.size_of(group)) for group in shown)
        is_warning = selection_status == "missed" and report.outcome.compatible
        note = f" (warning[{BLIND_SPOT.id}]; `--format selector` adds them)" if is_warning else ""
        yield line()
        yield line((words.HEADINGS[selection_status], "bold yellow" if is_warning else "bold"), f"{note}:")
        for group in shown:
            yield _group(group, width)
            if detail:
                yield from (text for change in group.changes for text in _change(change, shown_code))
        if rest := groups[len(shown) :]:
            nodes = counted(sum(len(group.changes) for group in rest), "node")
            yield line(f"  and {nodes} for {counted(len(rest), 'other group')}")
        if selection_status == "selected":
            yield from (line("  ", (remedy, "dim")) for remedy in words.remedies(report))


def _group(group: ChangeGroup, width: int) -> Text:
    kind = group.changes[0].kind
    reach = f"  (+{group.downstream:,} downstream)" if group.downstream else ""
    what = shortened(words.described(group, show_values=True), 140)
    return line(
        f"  {words.size_of(group):>{width}}  ", (f"{kind:<11}", _KIND_STYLES[kind]), f"  {what}", (reach, "dim")
    )


def _change(change: Change, shown_code: set[tuple[str | int, ...]]) -> Iterator[Text]:
    yield line("    ", (change.unique_id, "bold"))
    for reason in (each for each in change.reasons if each.path):
        yield line(f"      {_reason(reason)}  ", (f"[{reason.selector or 'not compared'}]", "dim"))
        if reason.path not in shown_code:
            for text in code_diff(reason):
                yield line("        ", (text.expandtabs(4), _DIFF_STYLES.get(text[:1], "")))
        if reason.chain:
            shown_code.add(reason.path)


def _reason(reason: Reason) -> str:
    if reason.chain:
        chain = f": {' -> '.join(map(short_name, reason.chain))}" if len(reason.chain) > 1 else ""
        return macro_phrase(reason) + chain
    return field_name(reason.path) + ("" if is_code(reason) else f": {old_and_new(reason, 200)}")


def _deferrals(report: DiffReport, detail: bool) -> Iterator[Text]:
    if not (rows := words.deferral_rows(report)):
        return
    shown = rows if detail or len(rows) <= _DEFERRALS_SHOWN + 1 else rows[:_DEFERRALS_SHOWN]
    yield line()
    yield line((f"{words.deferral_title(report)}:", "bold"))
    yield from table(shown)
    if len(rows) > len(shown):
        yield line(f"  and {len(rows) - len(shown):,} more")
    yield line("  ", (words.DEFERRAL_CAVEAT, "dim"))


def _findings(findings: Sequence[Finding], detail: bool) -> Iterator[Text]:
    shown = findings if detail else findings[:_FINDINGS_SHOWN]
    if findings:
        yield line()
    for finding in shown:
        yield from finding_lines(finding)
    if rest := findings[len(shown) :]:
        yield line(f"and {tally(rest)}: {', '.join(dict.fromkeys(finding.rule for finding in rest))}")
