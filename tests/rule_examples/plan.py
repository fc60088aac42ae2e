from tests.rule_examples._making import command, example
from tests.support.rule_steps import File, Run

SELECTORS = File("selectors.yml", "selectors: [{name: ci, definition: 'state:modified+'}]")

EXAMPLES = {
    "plan-limited": command("diff --state prod --skip-unaffected --no-impact", "diff --state prod --skip-unaffected"),
    "selection-unmatched": command("diff --state prod -s fct_sale+", "diff --state prod -s fct_sales+"),
    "selection-ignored": example(
        SELECTORS,
        fails=Run("diff --state prod --selector ci --exclude tag:slow"),
        passes=Run("diff --state prod --selector ci"),
    ),
}
