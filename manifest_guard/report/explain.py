"""Renders the answer of `explain`: the list of rules, one rule, or the rules behind a dbt error code."""

import textwrap
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from rich.text import Text

from manifest_guard.errors import GuardError
from manifest_guard.findings import Rule
from manifest_guard.report.finding_text import SEVERITY_STYLES
from manifest_guard.report.terminal import styled_line
from manifest_guard.rules.registry import DBT_CODES, load_all_rules, load_rules_by_family
from manifest_guard.words import join_words

_WRAP_WIDTH = 100


def render_explain_text(topic: str | None) -> list[Text]:
    """Return the lines about a rule or an error code, or the list of rules. Raise GuardError for an unknown topic."""
    if topic is None:
        return list(_render_index())
    rules = load_all_rules()
    name = topic.strip("[]: ").lower().replace("_", "-")  # It may be pasted from a report, as in `[config-type]:`.
    if name in rules:
        return list(_render_rule(rules[name]))

    number = name.removeprefix("dbt")
    code = f"dbt{number}"
    if code in DBT_CODES:
        return list(_render_dbt_code(code))
    if number.isdecimal():
        raise GuardError(f"no rule is about {code}. These codes are known: {join_words(DBT_CODES)}.")
    hint = "`manifest-guard explain` lists them."
    if nearest := get_close_matches(name, rules, n=3):
        hint = f"Did you mean {join_words(nearest, 'or')}?"
    raise GuardError(f"there is no rule '{topic}'. {hint}")


def _render_index() -> Iterator[Text]:
    """Yield a line for every rule, under the name of its family."""
    id_width = max(map(len, load_all_rules()))
    for family, rules in load_rules_by_family().items():
        yield styled_line((family, "bold"))
        yield from _render_summaries(rules, id_width)
    yield styled_line()
    yield styled_line("`manifest-guard explain RULE` says more. It takes a dbt error code too, such as dbt1150.")


def _render_rule(rule: Rule) -> Iterator[Text]:
    yield styled_line((f"{rule.severity}[{rule.id}]", SEVERITY_STYLES[rule.severity]), (f": {rule.summary}", "bold"))
    yield from _wrap(rule.explanation)
    if rule.dbt_codes:
        yield styled_line(f"dbt v2 reports it as {join_words(rule.dbt_codes, 'or')}.")


def _render_dbt_code(code: str) -> Iterator[Text]:
    """Yield what a dbt error code means, and the rules that find its causes."""
    rules = [rule for rule in load_all_rules().values() if code in rule.dbt_codes]
    yield styled_line((code, "bold"))
    yield from _wrap(DBT_CODES[code])
    yield styled_line()
    yield styled_line("Found by:")
    yield from _render_summaries(rules, id_width=max(len(rule.id) for rule in rules))


def _render_summaries(rules: Sequence[Rule], id_width: int) -> Iterator[Text]:
    """Yield each rule's id, severity and summary, in columns."""
    for rule in rules:
        yield styled_line(
            f"  {rule.id:<{id_width}}  ", (f"{rule.severity:<9}", SEVERITY_STYLES[rule.severity]), rule.summary
        )


def _wrap(text: str) -> Iterator[Text]:
    return map(styled_line, textwrap.wrap(text, _WRAP_WIDTH, break_on_hyphens=False))
