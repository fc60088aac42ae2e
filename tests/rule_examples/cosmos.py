import json

from tests.rule_examples._making import DIFF, example, value
from tests.support.rule_steps import Add, Edit, File, Run
from tests.support.samples import ORDERS, REFUNDS, SALES, STORES

COSMOS = Run("check --engine cosmos")
SOURCE, TEST = "source.shop.till.receipts", "test.shop.no_negative_sales"
ARGUMENTS = "config.meta.cosmos.operator_kwargs"


def dag(*items):
    return File("manifest-guard.toml", f"cosmos = [{{select = {json.dumps(items)}}}]")


EXAMPLES = {
    "cosmos-malformed": value(SALES, "depends_on", None, {"nodes": [ORDERS]}, COSMOS, refused_by=["cosmos"]),
    "cosmos-bad-meta": value(SALES, f"{ARGUMENTS}.pool_slots", "2", 2, COSMOS, refused_by=["cosmos"]),
    "cosmos-bad-task-id": example(
        COSMOS, fails=Add("model.shop.net sales"), passes=Add("model.shop.net_sales"), refused_by=["cosmos"]
    ),
    "cosmos-duplicate-task-id": example(
        COSMOS, fails=Add("model.utils.stg_stores"), passes=Add("model.utils.utils_stores"), refused_by=["cosmos"]
    ),
    "cosmos-cycle": example(COSMOS, fails=Edit(ORDERS, "depends_on.nodes", [SALES]), refused_by=["cosmos"]),
    "cosmos-bad-selection": example(COSMOS, fails=dag("group:finance"), passes=dag("fct_sales"), refused_by=["cosmos"]),
    "cosmos-selection-differs": example(COSMOS, fails=dag("path:models/*/stg_*"), passes=dag("path:models/staging")),
    "cosmos-selection-unmatched": example(COSMOS, fails=dag("fct_slaes"), passes=dag("fct_sales")),
    "cosmos-empty-dag": example(COSMOS, fails=dag("path:models/*/stg_*"), passes=dag("path:models/staging")),
    "cosmos-order-lost": example(COSMOS, fails=dag("orders", "fct_sales"), passes=dag("+fct_sales")),
    "cosmos-unscheduled": example(COSMOS, fails=dag("orders+"), passes=dag("orders+", "stores+")),
    "cosmos-drops-node": example(COSMOS, fails=Edit(SALES, "original_file_path", "")),
    "cosmos-drops-edge": value(SALES, "depends_on.nodes", [], [ORDERS], COSMOS),
    "cosmos-drops-test": value(TEST, "depends_on.nodes", [SALES], [REFUNDS], COSMOS),
    "cosmos-early-test": value(TEST, "depends_on.nodes", [SALES, STORES], [SALES], COSMOS),
    "cosmos-skips-sources": value(SOURCE, "freshness", {"warn_after": {"count": 1, "period": "day"}}, None, COSMOS),
    "cosmos-ignored-argument": value(SALES, ARGUMENTS, {"retires": 2}, {"retries": 2}, COSMOS),
    "broken-dag": value(SALES, f"{ARGUMENTS}.pool_slots", "2", 2, dag("fct_sales"), DIFF),
}
