"""Lays out one finding as a compiler would, and holds the phrases about findings that every format shares.

error[RULE]: the message
  --> dbt_project.yml:12:19
12 | +static_analysis: off
   |                   ^^^
   The nodes that it reaches, the engines that refuse it, and its help.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from manifest_guard.engines.versions import label_of
from manifest_guard.findings import SEVERITIES, Finding, Source
from manifest_guard.manifest.entry import kind_of, node_of
from manifest_guard.report.terminal import styled_line
from manifest_guard.words import count_noun, full_name, join_some, join_words, shorten, shorten_distinctly

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_IRREGULAR_PLURALS = {
    "entry": "entries",
    "analysis": "analyses",
    "saved_query": "saved queries",
    "disabled": "disabled",
}
_NAMES_SHOWN = 3
_LONGEST_NAME = 70
_EXCERPT_MARGIN = 50  # An excerpt shows about this many characters on each side of the value.


def render_finding(finding: Finding) -> Iterator[Text]:
    """Yield the lines of one finding: its message, its line in the project if that is known, and its details."""
    style = SEVERITY_STYLES[finding.severity]
    yield styled_line((f"{finding.severity}[{finding.rule}]", style), (f": {finding.message}", "bold"))
    if finding.source:
        yield from render_excerpt(finding.source, style)
    for sentence in list_details(finding):
        yield styled_line("   ", sentence)


def render_excerpt(source: Source, style: str) -> Iterator[Text]:
    """Yield the file and position, and then the line of the project with carets in `style` under the value."""
    yield styled_line(("  --> ", "blue"), f"{source.file}:{source.line}:{source.column}")
    if not source.excerpt:
        return
    text = source.excerpt.replace("\t", " ")
    start = source.column - 1
    end = start + source.length
    before = text[:start]
    if len(before) > _EXCERPT_MARGIN:
        before = f"...{before[-_EXCERPT_MARGIN:]}"
    value = shorten(text[start:end])
    after = shorten(text[end:], _EXCERPT_MARGIN)
    number = f"{source.line:>2}"
    yield styled_line((f"{number} | ", "blue"), before, value, after)

    # Widths are counted in terminal cells, since a character may be wide or be spelled out as an escape.
    indent = " " * styled_line(before).cell_len
    carets = "^" * max(1, styled_line(value).cell_len)
    yield styled_line((f"{' ' * len(number)} | ", "blue"), indent, (carets, style))


def list_details(finding: Finding) -> Iterator[str]:
    """Yield the lines that follow a finding's message: the nodes reached, the engines that refuse, and the help."""
    if unique_ids := list_reached_nodes([finding]):
        yield _describe_nodes(unique_ids)
    if finding.refuses and finding.engines:
        code = f" ({finding.dbt_code})" if finding.dbt_code else ""
        yield f"Refused by {join_words(map(label_of, finding.engines))}{code}."
    yield from finding.help.splitlines()


def _describe_nodes(unique_ids: list[str]) -> str:
    """Return a phrase such as "5 models: fct_sales, fct_refunds, dim_stores and 2 more"."""
    shown = shorten_distinctly([full_name(unique_id) for unique_id in unique_ids[:_NAMES_SHOWN]], _LONGEST_NAME)
    only_counted = unique_ids[_NAMES_SHOWN:]
    return f"{count_nodes(unique_ids)}: {join_some(shown + only_counted, _NAMES_SHOWN)}"


def list_reached_nodes(findings: Iterable[Finding]) -> list[str]:
    """Return the unique ids of the entries that the findings are about, in order and each once."""
    unique_ids = (node_of(occurrence) for finding in findings for occurrence in finding.occurrences)
    return list(dict.fromkeys(filter(None, unique_ids)))


def count_by_type(unique_ids: Sequence[str]) -> list[str]:
    """Return phrases such as "2 models" and "1 test", the models first."""
    by_type: dict[str, list[str]] = {}
    for unique_id in unique_ids:
        by_type.setdefault(kind_of(unique_id), []).append(unique_id)
    types = sorted(by_type, key=lambda resource_type: (resource_type != "model", resource_type))
    return [count_nodes(by_type[resource_type]) for resource_type in types]


def count_nodes(ids: Sequence[str], mixed: str = "entry") -> str:
    """Return a phrase such as "3 models" for these unique ids. `mixed` is the noun for ids of several kinds."""
    kinds = set()
    for unique_id in ids:
        if "." in unique_id:
            kinds.add(kind_of(unique_id))
        else:
            kinds.add("entry")
    if len(kinds) == 1:
        return count_kind(len(ids), kinds.pop())
    return count_kind(len(ids), mixed)


def name_kind(count: int, kind: str) -> str:
    """Return the noun for so many nodes of a kind, such as "saved queries" for two of `saved_query`."""
    noun = kind.replace("_", " ")
    if count == 1:
        return noun
    return _IRREGULAR_PLURALS.get(kind, f"{noun}s")


def count_kind(count: int, kind: str) -> str:
    """Return a phrase such as "2 saved queries" for a kind such as `saved_query`."""
    return f"{count:,} {name_kind(count, kind)}"


def count_by_severity(findings: Iterable[Finding]) -> str:
    """Return a phrase such as "2 errors, 1 note". It is empty if there are no findings."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(count_noun(counts[severity], severity) for severity in SEVERITIES if counts[severity])
