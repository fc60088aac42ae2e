from tests.rule_examples._making import BROKEN_CONTRACT, DIFF, command, example, value
from tests.support.diffing import METRIC, entry
from tests.support.rule_steps import Copy, Edit, Run, State
from tests.support.samples import ORDERS, REFUNDS, REMOVE, SALES, STORES

RECEIPTS = "source.shop.till.receipts"
BY_TARGET = "select * from {{ ref('fct_sales' if target.name == 'prod' else 'dim_stores') }}"
JOINED = "select s.amount from {{{{ ref('stg_orders') }}}} o join {{{{ ref('fct_sales') }}}} s on s.{0} = o.{0}"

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
    "join-may-fan-out": value(
        REFUNDS,
        "raw_code",
        JOINED.format("store_id"),
        JOINED.format("order_id") + " where s.amount > 0",
        DIFF,
        State(REFUNDS, "raw_code", JOINED.format("order_id")),
        State(REFUNDS, "depends_on.nodes", [ORDERS, SALES]),
        Edit(REFUNDS, "depends_on.nodes", [ORDERS, SALES]),
    ),
    "relation-left-behind": example(DIFF, fails=Edit(REFUNDS, "", REMOVE)),
    "semantic-layer-dropped": example(
        DIFF, Edit("metadata", "dbt_version", "2.0.0-alpha.4"), fails=State("metrics", "", {METRIC: entry(METRIC)})
    ),
    "parent-follows-target": example(
        DIFF,
        State(REFUNDS, "raw_code", BY_TARGET),
        Edit(REFUNDS, "raw_code", f"{BY_TARGET} limit 10"),
        State(REFUNDS, "depends_on.nodes", [SALES]),
        fails=Edit(REFUNDS, "depends_on.nodes", [STORES]),
        passes=Edit(REFUNDS, "depends_on.nodes", [SALES]),
    ),
    "source-not-deferred": example(
        DIFF,
        Edit(REFUNDS, "raw_code", "select 2"),
        Edit(REFUNDS, "depends_on.nodes", [RECEIPTS]),
        fails=[Edit(RECEIPTS, "database", "trial"), Edit(RECEIPTS, "relation_name", "trial.till.receipts")],
    ),
    "comparison-limit": command("diff --state prod --engine 1.11", "diff --state prod --engine 1.12"),
    "base-limited": command("diff --state prod --base absent --optional-base", "diff --state prod"),
    "state-modified": example(Run("diff --state prod --fail-on modified"), fails=Copy("changed", "target")),
}
