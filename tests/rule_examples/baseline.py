from tests.rule_examples._making import BROKEN_CONTRACT, DIFF, example
from tests.support.rule_steps import Edit, File
from tests.support.samples import SALES

TYPO = Edit(SALES, "config.on_schema_change", "apend")
ACCEPTED = '[[ignore]]\nrule = "breaking-change"\nnodes = ["dim_stores"]'

EXAMPLES = {
    "baseline-outdated": example(
        File(
            "manifest-guard-baseline.json",
            '{"format_version": 1, "accepted": {"shop": [{"rule": "unknown-on-schema-change", '
            f'"node": "{SALES}", "field": "config.on_schema_change"}}]}}}}',
        ),
        fails=[],
        passes=TYPO,
    ),
    "ignore-unused": example(DIFF, File("manifest-guard.toml", ACCEPTED), fails=[], passes=BROKEN_CONTRACT),
}
