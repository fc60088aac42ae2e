"""`diff` for people: one screen, or everything with `--detail`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.reasons import code_diff, is_code
from manifest_guard.commands.diff.wording import field_name, macro_phrase, old_and_new
from manifest_guard.findings import Finding
from manifest_guard.report.diff import words
from manifest_guard.report.finding_text import finding_lines, tally
from manifest_guard.report.terminal import line
from manifest_guard.results.diff import Cause, Change, DiffResult, Reason
from manifest_guard.rules.changes import BLIND_SPOT
from manifest_guard.words import counted, shortened

_CAUSES_SHOWN = {"selected": 7, "missed": 3, "quiet": 2}
_FINDINGS_SHOWN = 3
_DEFERRALS_SHOWN = 2
_KIND_STYLES = {"edit": "green", "environment": "yellow", "engine": "yellow", "unknown": "magenta"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def diff_lines(result: DiffResult, *, detail: bool = False) -> Iterator[Text]:
    yield line((words.opening(result), "" if result.compatible else "bold red"))
    refusals = [finding for finding in result.findings if finding.refuses]
    for finding in refusals:
        yield from finding_lines(finding)
    if totals := words.totals(result):
        yield line((totals, "bold"))
    yield from _causes(result, detail)
    yield from _deferrals(result, detail)
    # A blind spot has its line among the causes.
    listed = [
        each
        for each in result.findings
        if not each.refuses and (each.rule, each.severity) != (BLIND_SPOT.id, "warning")
    ]
    yield from _findings(listed, detail)
    hint = " --detail shows every node and field." if result.changes and not detail else ""
    yield from [line()] * bool(result.changes or result.findings)
    yield line(words.closing(result), (hint, "dim"))


def _causes(result: DiffResult, detail: bool) -> Iterator[Text]:
    shown_code: set[tuple[str | int, ...]] = set()
    for standing, causes in words.causes_by_standing(result):
        shown = causes if detail else causes[: _CAUSES_SHOWN[standing]]
        width = max(len(words.size_of(cause)) for cause in shown)
        is_warning = standing == "missed" and result.compatible
        note = f" (warning[{BLIND_SPOT.id}]; `--format selector` adds them)" if is_warning else ""
        yield line()
        yield line((words.HEADINGS[standing], "bold yellow" if is_warning else "bold"), f"{note}:")
        for cause in shown:
            yield _cause(cause, width)
            for change in cause.changes if detail else ():
                yield from _change(change, shown_code)
        if rest := causes[len(shown) :]:
            nodes = counted(sum(len(cause.changes) for cause in rest), "node")
            yield line(f"  and {nodes} for {counted(len(rest), 'other cause')}")
        if standing == "selected":
            yield from (line("  ", (remedy, "dim")) for remedy in words.remedies(result))


def _cause(cause: Cause, width: int) -> Text:
    kind = cause.changes[0].kind
    reach = f"  (+{cause.downstream:,} downstream)" if cause.downstream else ""
    what = shortened(words.described(cause, show_values=True), 140)
    return line(
        f"  {words.size_of(cause):>{width}}  ", (f"{kind:<11}", _KIND_STYLES[kind]), f"  {what}", (reach, "dim")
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


def _deferrals(result: DiffResult, detail: bool) -> Iterator[Text]:
    if not (rows := words.deferral_rows(result)):
        return
    shown = rows if detail or len(rows) <= _DEFERRALS_SHOWN + 1 else rows[:_DEFERRALS_SHOWN]
    width = max(len(name) for name, _ in shown)
    yield line()
    yield line((f"{words.deferral_title(result)}:", "bold"))
    yield from (line(f"  {name:<{width}}  {relation}") for name, relation in shown)
    if len(rows) > len(shown):
        yield line(f"  and {len(rows) - len(shown):,} more")
    yield line("  ", (words.DEFERRAL_CAVEAT, "dim"))


def _findings(findings: Sequence[Finding], detail: bool) -> Iterator[Text]:
    shown = findings if detail else findings[:_FINDINGS_SHOWN]
    yield from [line()] * bool(findings)
    for finding in shown:
        yield from finding_lines(finding)
    if rest := findings[len(shown) :]:
        yield line(f"and {tally(rest)}: {', '.join(dict.fromkeys(finding.rule for finding in rest))}")
