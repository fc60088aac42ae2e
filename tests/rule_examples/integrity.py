from tests.rule_examples._making import example, value
from tests.support.rule_steps import Edit
from tests.support.samples import ORDERS, REFUNDS, REMOVE, SALES, STORES

EXAMPLES = {
    "dependency-missing": example(fails=Edit(ORDERS, "", REMOVE)),
    "dependency-disabled": value(ORDERS, "config.enabled", False, True),
    "id-mismatch": value(SALES, "unique_id", "model.shop.sales", SALES),
    "map-mismatch": value(SALES, "depends_on.nodes", [STORES], [ORDERS]),
    "dependency-cycle": example(fails=Edit(ORDERS, "depends_on.nodes", [SALES])),
    "relation-shared": example(fails=Edit(REFUNDS, "relation_name", '"shop"."analytics"."fct_sales"')),
    "doc-block-unnamed": value("doc.shop.sales", "name", "None", "sales"),
}
