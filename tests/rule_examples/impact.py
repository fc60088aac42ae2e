from tests.rule_examples._making import DIFF, example, value
from tests.support.projects import Consumer
from tests.support.rule_steps import Edit, Run
from tests.support.samples import ORDERS, REFUNDS, REMOVE, STORES

_ORDERS = "select order_id, store_id, amount_cents as {}, refunded, loaded_at from {{{{ ref('orders') }}}}"
_UNION = "select * from {{{{ ref('stg_orders') }}}} union all select {}"
_COUNTED = "select store_id, count(*) as orders from {{{{ ref('stg_orders') }}}}{}"
_SUMMED = "select sum(cents) as total from (select cast(amount as {}) as cents from {{{{ ref('stg_orders') }}}})"
_STORES = "select {} from {{{{ ref('stg_stores') }}}}"

EXAMPLES = {
    "broken-column": value(ORDERS, "raw_code", _ORDERS.format("total"), _ORDERS.format("amount"), DIFF),
    "broken-union": value(REFUNDS, "raw_code", _UNION.format("1, 2"), _UNION.format("1, 2, 3, true, now()"), DIFF),
    "broken-query": value(REFUNDS, "raw_code", _COUNTED.format(""), _COUNTED.format(" group by store_id"), DIFF),
    "broken-type": value(REFUNDS, "raw_code", _SUMMED.format("varchar"), _SUMMED.format("integer"), DIFF),
    "broken-contract": value(STORES, "raw_code", _STORES.format("store_id"), _STORES.format("city, store_id"), DIFF),
    "broken-unit-test": example(DIFF, fails=Edit("unit_test.shop.fct_refunds.keeps_only_refunds", "given", [])),
    "broken-ref": example(
        Run("diff --state prod --consumer other"),
        Consumer(STORES),
        fails=Edit(STORES, "", REMOVE),
    ),
}
