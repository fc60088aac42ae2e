from tests.rule_examples._making import DIFF, FILTERED, code, example, value
from tests.support.rule_steps import Edit, State
from tests.support.samples import SALES

CHANGED = Edit(SALES, "checksum.checksum", "new")
LOSES_A_COLUMN = Edit(SALES, "raw_code", "select order_id, store_id, amount from {{ ref('stg_orders') }}")
LOCKED = [State(SALES, "config.full_refresh", False), Edit(SALES, "config.full_refresh", False)]

EXAMPLES = {
    "broken-until-refresh": example(
        DIFF, LOSES_A_COLUMN, fails=[], passes=Edit(SALES, "config.on_schema_change", "append_new_columns")
    ),
    "broken-until-altered": example(DIFF, LOSES_A_COLUMN, fails=LOCKED),
    "full-refresh-needed": value(SALES, "config.unique_key", "store_id", "order_id", DIFF),
    "alter-needed": example(DIFF, Edit(SALES, "config.unique_key", "store_id"), fails=LOCKED),
    "incremental-branch-untested": code(
        FILTERED.replace(">", ">="), f"{FILTERED} -- a remark", DIFF, CHANGED, State(SALES, "raw_code", FILTERED)
    ),
}
