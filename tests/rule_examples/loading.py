from tests.rule_examples._making import command, example, value
from tests.support.rule_steps import Copy, Dbt, Edit, LaxSchema, Run
from tests.support.samples import SALES

EXAMPLES = {
    "config-type": value(SALES, "config.static_analysis", False, "off", refused_by=["2.0"]),
    "field-type": value(SALES, "schema", None, "analytics", refused_by=["2.0"]),
    "missing-field": value(SALES, "config.partition_by", {"data_type": "date"}, {"field": "day"}, refused_by=["2.0"]),
    "missing-section": example(fails=Copy("old", "target"), severity="warning", refused_by=["2.0"]),
    "config-conflict": value(
        SALES,
        "config.on_schema_change",
        "ignore",
        "fail",
        Edit(SALES, "config.contract.enforced", True),
        refused_by=["1.12"],
    ),
    "invalid-jinja": value(
        SALES,
        "raw_code",
        "{{ config(alias='a' tags='b') }}",
        "{{ config(alias='a', tags='b') }}",
        Edit("metadata", "dbt_version", "1.12.7"),
        refused_by=["1.12"],
    ),
    "schema-version": command("check --engine 1.7", "check --engine 1.8", refused_by=["1.7"]),
    "unknown-adapter": value(
        "metadata", "adapter_type", "sqlserver", "snowflake", severity="warning", refused_by=["2.0"]
    ),
    "loose-json": value(SALES, "config.meta.limit", float("inf"), "inf", refused_by=["2.0"]),
    "adapters-version": command(
        "check --engine 1.10.15",
        "check --engine 1.12.1",
        Edit("macro.shop.cents", "supported_languages", ["sql", "javascript"]),
    ),
    "engine-not-verified": value("metadata", "dbt_version", "1.99.0", "1.12.8"),
    "engine-confirms": example(Dbt("2.0.0a4"), fails=Run("check --confirm-with ./dbt")),
    "engine-disagrees": value(
        SALES,
        "config.grants",
        "all",
        {},
        Dbt("2.0.0a4"),
        LaxSchema("2.0.0a4", "grants"),
        Run("check --engine lax.json --confirm-with ./dbt"),
        refused_by=["lax.json"],
    ),
}
