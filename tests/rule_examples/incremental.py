from tests.rule_examples._making import FILTERED, SELECT, code, value
from tests.support.rule_steps import Edit
from tests.support.samples import ORDERS, REFUNDS, SALES, STORES

BRANCH = "{% if is_incremental() %} join {{ ref('stores') }} using (id) {% endif %}"
NO_MACROS = Edit(SALES, "depends_on.macros", [])

EXAMPLES = {
    "unknown-on-schema-change": value(SALES, "config.on_schema_change", "append", "append_new_columns"),
    "unused-is-incremental": value(REFUNDS, "raw_code", FILTERED, SELECT),
    "incremental-appends-again": code(SELECT, FILTERED, NO_MACROS, Edit(SALES, "config.unique_key", None)),
    "incremental-reads-all": code(SELECT, FILTERED, NO_MACROS),
    "shared-watermark": code(
        FILTERED.replace("{% if", "join {{ ref('dim_stores') }} using (id) {% if"),
        FILTERED.replace("{% if", "left join {{ ref('dim_stores') }} using (id) {% if"),
        Edit(SALES, "depends_on.nodes", [ORDERS, STORES]),
    ),
    "ref-only-when-incremental": value(
        SALES, "depends_on.nodes", [ORDERS], [ORDERS, "seed.shop.stores"], Edit(SALES, "raw_code", f"{SELECT} {BRANCH}")
    ),
    "flag-read-at-parse": code("{{ config(enabled=flags.FULL_REFRESH) }}", "{{ config(enabled=var('full')) }}"),
}
