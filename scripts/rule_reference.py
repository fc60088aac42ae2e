"""Write docs/rules.md from the rules and their examples: `python -m scripts.rule_reference`."""

from manifest_guard.rules.registry import load_rules_by_family
from manifest_guard.words import join_words
from tests.rule_examples import EXAMPLES
from tests.support.samples import ROOT

PAGE = ROOT / "docs/rules.md"
_OPENING = """\
# Rules

<!-- Written by `python -m scripts.rule_reference`. Edit the rule or its example, not this page. -->

Use this page to look up a finding, which is one problem in a report. Each finding starts with its severity and its \
rule, as in `error[config-type]`. `manifest-guard explain config-type` prints the same explanation in your terminal.

| Severity | Meaning |
| --- | --- |
| `error` | The problem is certain, such as a manifest that dbt refuses or deferral that cannot work. |
| `warning` | dbt will start, but very likely will not do what you meant. |
| `note` | The finding is worth knowing, or it rests on a guess. |

Only errors fail a command by default. You can [change a rule's severity](configuration.md#severities) or \
[ignore a finding](configuration.md#ignores).

Each rule has an example, which also runs as a test. An example starts in the \
[sample project](../sample_manifests/README.md), with the sample manifest `clean` in both `target/` and `prod/`. \
Unless it says otherwise, it edits `target/manifest.json` and runs `manifest-guard check`. The `fetch` examples use a \
local stand-in for the dbt platform, on which job 1 is a deploy job, job 2 is a CI job, run 100 succeeded and run 101 \
failed.
"""


def page():
    families = load_rules_by_family()
    blocks = [_OPENING.rstrip(), " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in families)]
    for title, rules in families.items():
        blocks += [f"## {title}", *(block for rule in rules for block in _entry(rule))]
    return "\n\n".join(blocks) + "\n"


def _entry(rule):
    codes = f" dbt v2 reports {join_words(rule.dbt_codes, 'or')}." if rule.dbt_codes else ""
    shared, fails, passes, *_ = EXAMPLES[rule.id]
    yield f"### {rule.id}"
    yield f"**{rule.severity.title()}.** {rule.summary}.{codes}"
    yield rule.explanation
    yield "\n".join(f"- {sentence}" for sentence in _describe_example(shared, fails, passes))


def _describe_example(shared, fails, passes):
    if shared:
        yield f"In the example, {_join(shared)}."
    yield f"The rule is reported when {_join(fails)}." if fails else "That is enough for the rule to be reported."
    yield f"It is not reported when {_join(passes)}." if passes else "Without that, it is not reported."


def _join(steps):
    return "; ".join(map(str, steps))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
