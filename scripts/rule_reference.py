"""Write docs/rules.md from the rules and their examples: `python -m scripts.rule_reference`."""

from manifest_guard.rules.registry import load_rules_by_family
from manifest_guard.words import join_words
from tests.rule_examples import EXAMPLES
from tests.support.samples import ROOT

PAGE = ROOT / "docs/rules.md"
_OPENING = """\
# Rules

<!-- Written by `python -m scripts.rule_reference`. Edit the rule or its example, not this page. -->

`manifest-guard explain RULE` prints the same text. An `error` is certain: an engine refuses the file, or deferral \
cannot work. A `warning` works, very likely not as meant. A `note` is worth knowing, or a heuristic. Severities can \
be [configured](configuration.md#severities).

Every example runs as a test. Each starts in the [sample project](../sample_manifests/README.md), with the sample \
`clean` in both `target/` and `prod/`. Fields are those of `target/manifest.json`, and the command is `check`, \
unless the example says otherwise. On the platform that the `fetch` examples use, job 1 deploys, job 2 is a CI job, \
run 100 succeeded and run 101 failed.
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
    sides = {"Given": shared, "Reported": fails or ["with no more than that"], "Passes": passes or ["without that"]}
    yield f"### {rule.id}"
    yield f"**{rule.severity.title()}.** {rule.summary}.{codes}"
    yield rule.explanation
    yield "\n".join(f"- {side}: {'; '.join(map(str, steps))}" for side, steps in sides.items() if steps)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
