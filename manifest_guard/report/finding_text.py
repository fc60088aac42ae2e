"""One finding, laid out as a compiler would, and the phrases about findings that every format shares."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from manifest_guard.engines.versions import label_of
from manifest_guard.findings import SEVERITIES, Finding, Source
from manifest_guard.manifest.entry import kind_of, node_of
from manifest_guard.report.terminal import line
from manifest_guard.words import count_noun, full_name, join_some, join_words, shorten, shorten_distinctly

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_PLURALS = {"entry": "entries", "analysis": "analyses", "saved_query": "saved queries", "disabled": "disabled"}
_EXCERPT_MARGIN = 50


def finding_lines(finding: Finding) -> Iterator[Text]:
    style = SEVERITY_STYLES[finding.severity]
    yield line((f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold"))
    if finding.source:
        yield from excerpt_lines(finding.source, style)
    for sentence in details_of(finding):
        yield line("   ", sentence)


def details_of(finding: Finding) -> Iterator[str]:
    """What follows the message: the nodes reached, the engines that refuse, and the help."""
    if reach := reach_of(finding):
        yield reach
    if finding.refuses and finding.engines:
        code = f" ({finding.dbt_code})" if finding.dbt_code else ""
        yield f"Refused by {join_words(map(label_of, finding.engines))}{code}."
    yield from finding.help.splitlines()


def reach_of(finding: Finding) -> str:
    """Such as "3 models: fct_sales, fct_refunds, dim_stores"."""
    ids = nodes_of([finding])
    names = shorten_distinctly([full_name(key) for key in ids[:3]], 70) + ids[3:]
    return f"{count_nodes(ids)}: {join_some(names)}" if ids else ""


def nodes_of(findings: Iterable[Finding]) -> list[str]:
    nodes = (node_of(occurrence) for finding in findings for occurrence in finding.occurrences)
    return list(dict.fromkeys(filter(None, nodes)))


def count_nodes(ids: Sequence[str], mixed: str = "entry") -> str:
    """`mixed` is the noun for ids of several kinds."""
    kinds = {kind_of(unique_id) if "." in unique_id else "entry" for unique_id in ids}
    return count_kind(len(ids), kinds.pop() if len(kinds) == 1 else mixed)


def count_kind(count: int, kind: str) -> str:
    return count_noun(count, kind.replace("_", " "), _PLURALS.get(kind, ""))


def tally(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(count_noun(counts[severity], severity) for severity in SEVERITIES if counts[severity])


def excerpt_lines(source: Source, style: str) -> Iterator[Text]:
    yield line(("  --> ", "blue"), f"{source.file}:{source.line}:{source.column}")
    if not source.excerpt:
        return
    text, start = source.excerpt.replace("\t", " "), source.column - 1
    before, value = text[:start], shorten(text[start : start + source.length])
    if len(before) > _EXCERPT_MARGIN:
        before = f"...{before[-_EXCERPT_MARGIN:]}"
    number = f"{source.line:>2}"
    yield line((f"{number} | ", "blue"), before, value, shorten(text[start + source.length :], _EXCERPT_MARGIN))
    marks = "^" * max(1, line(value).cell_len)
    yield line((f"{' ' * len(number)} | ", "blue"), " " * line(before).cell_len, (marks, style))
