"""`explain`: the rules, one rule, or the rules behind a dbt error code."""

import textwrap
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from rich.text import Text

from manifest_guard.errors import GuardError
from manifest_guard.findings import Rule
from manifest_guard.report.finding_text import SEVERITY_STYLES
from manifest_guard.report.terminal import line
from manifest_guard.rules.registry import DBT_CODES, all_rules, rules_by_family
from manifest_guard.words import join_words

_WIDTH = 100


def explain_lines(topic: str | None) -> list[Text]:
    if topic is None:
        return list(_index())
    rules, name = all_rules(), topic.strip("[]: ").lower().replace("_", "-")
    if name in rules:
        return list(_rule(rules[name]))
    if (code := f"dbt{name.removeprefix('dbt')}") in DBT_CODES:
        causes = [rule for rule in rules.values() if code in rule.dbt_codes]
        return [line((code, "bold")), *_wrapped(DBT_CODES[code]), line(), line("Found by:"), *_rows(causes)]
    if name.removeprefix("dbt").isdecimal():
        raise GuardError(f"no rule is about {code}. These codes are known: {join_words(DBT_CODES)}.")
    near = get_close_matches(name, rules, 3)
    hint = f"Did you mean {join_words(near, 'or')}?" if near else "`manifest-guard explain` lists them."
    raise GuardError(f"there is no rule '{topic}'. {hint}")


def _index() -> Iterator[Text]:
    width = max(map(len, all_rules()))
    for family, rules in rules_by_family().items():
        yield line((family, "bold"))
        yield from _rows(rules, width)
    yield line()
    yield line("`manifest-guard explain RULE` says more. It takes a dbt error code too, such as dbt1150.")


def _rule(rule: Rule) -> Iterator[Text]:
    yield line((f"{rule.severity}[{rule.id}]", SEVERITY_STYLES[rule.severity]), (f": {rule.summary}", "bold"))
    yield from _wrapped(rule.explanation)
    if rule.dbt_codes:
        yield line(f"dbt v2 reports it as {join_words(rule.dbt_codes, 'or')}.")


def _rows(rules: Sequence[Rule], width: int = 0) -> Iterator[Text]:
    width = width or max(len(rule.id) for rule in rules)
    for rule in rules:
        yield line(f"  {rule.id:<{width}}  ", (f"{rule.severity:<9}", SEVERITY_STYLES[rule.severity]), rule.summary)


def _wrapped(text: str) -> Iterator[Text]:
    return map(line, textwrap.wrap(text, _WIDTH, break_on_hyphens=False))
