from tests.rule_examples._making import BROKEN_CONTRACT, DIFF, FILTERED, code, command, example, value
from tests.rule_steps import Copy, Edit, Run, State
from tests.samples import REFUNDS, REMOVE, SALES, STORES

CHANGED = Edit(SALES, "checksum.checksum", "new")

EXAMPLES = {
    "breaking-change": example(DIFF, fails=BROKEN_CONTRACT),
    "selection-aborts": example(
        DIFF, *BROKEN_CONTRACT, fails=[State(STORES, "version", 1), Edit(STORES, "version", 1)]
    ),
    "interface-change": example(DIFF, fails=[State(SALES, field, "public") for field in ("access", "config.access")]),
    "blind-spot": example(
        DIFF,
        State(REFUNDS, "compiled_code", "select 1"),
        fails=Edit(REFUNDS, "compiled_code", "select 2"),
        passes=Edit(REFUNDS, "compiled_code", "select 1"),
    ),
    "full-refresh-needed": value(SALES, "config.unique_key", "store_id", "order_id", DIFF),
    "incremental-branch-untested": code(
        FILTERED.replace(">", ">="), f"{FILTERED} -- a remark", DIFF, CHANGED, State(SALES, "raw_code", FILTERED)
    ),
    "relation-left-behind": example(DIFF, fails=Edit(REFUNDS, "", REMOVE)),
    "comparison-limit": command("diff --state prod --engine 1.11", "diff --state prod --engine 1.12"),
    "state-modified": example(Run("diff --state prod --fail-on modified"), fails=Copy("changed", "target")),
}
