"""One finding, laid out as a compiler would."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rich.text import Text

from manifest_guard.findings import SEVERITIES, Finding, Source
from manifest_guard.report.escaping import printable
from manifest_guard.report.terminal import line
from manifest_guard.words import counted, listed, shortened

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_EXAMPLES = 3


def finding_lines(finding: Finding) -> Iterator[Text]:
    style = SEVERITY_STYLES[finding.severity]
    yield line((f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold"))
    if finding.source:
        yield from _excerpt(finding.source, style)
    if reach := reach_of(finding):
        yield line("   ", reach)
    if finding.refuses and finding.engines:
        code = f" ({finding.dbt_code})" if finding.dbt_code else ""
        yield line(f"   Refused by {listed(finding.engines)}{code}.")
    for sentence in finding.help.splitlines():
        yield line("   ", sentence)


def reach_of(finding: Finding) -> str:
    """Such as "3 models: fct_sales, fct_refunds, dim_stores"."""
    ids = list(dict.fromkeys(str(path[1]) for path in finding.paths if len(path) > 1 and path[0] != "metadata"))
    if not ids:
        return ""
    kinds = {unique_id.partition(".")[0] if "." in unique_id else "entry" for unique_id in ids}
    kind = kinds.pop().replace("_", " ") if len(kinds) == 1 else "entry"
    plural = {"entry": "entries", "analysis": "analyses", "saved query": "saved queries"}.get(kind, "")
    names = [shortened(unique_id.split(".", 2)[-1], 70) for unique_id in ids[:_EXAMPLES]]
    more = f" and {len(ids) - _EXAMPLES:,} more" if len(ids) > _EXAMPLES else ""
    return f"{counted(len(ids), kind, plural)}: {', '.join(names)}{more}"


def tally(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[severity], severity) for severity in SEVERITIES if counts[severity])


def _excerpt(source: Source, style: str) -> Iterator[Text]:
    yield line(("  --> ", "blue"), f"{source.file}:{source.line}:{source.column}")
    if not source.excerpt:
        return
    number = f"{source.line:>2}"
    indent = Text(printable(source.excerpt[: source.column - 1].replace("\t", " "))).cell_len
    yield line((f"{number} | ", "blue"), source.excerpt.replace("\t", " "))
    yield line((f"{' ' * len(number)} | ", "blue"), " " * indent, ("^" * max(1, source.length), style))
