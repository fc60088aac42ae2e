"""For each rule, a case that gives its finding and one that does not. The rule reference prints them.

Every case starts in the sample project, with its clean manifest in both `target/` and `prod/`.
"""

from typing import NamedTuple

from tests.rule_steps import Add, Copy, Dbt, Edit, File, Run, Serve, State, Touch, Variable
from tests.samples import ORDERS, REFUNDS, REMOVE, SALES, STORES


class Example(NamedTuple):
    shared: list
    fails: list
    passes: list


def example(*shared, fails, passes=()):
    """A side's own command replaces the shared one, which is `check` unless given."""
    return Example(
        list(shared), *(list(side) if isinstance(side, list | tuple) else [side] for side in (fails, passes))
    )


def value(owner, field, bad, good, *shared):
    return example(*shared, fails=Edit(owner, field, bad), passes=Edit(owner, field, good))


def command(bad, good, *shared):
    return example(*shared, fails=Run(bad), passes=Run(good))


def code(bad, good, *shared):
    return value(SALES, "raw_code", bad, good, *shared)


MANIFEST = "target/manifest.json"
WITH_STATE, DIFF, COSMOS = Run("check --state prod"), Run("diff --state prod"), Run("check --engine cosmos")
FLAGS, FETCH = "flags --engine 1.12 --", "fetch dbt://job/1 -o prod"
SOURCE, TEST = "source.shop.till.receipts", "test.shop.no_negative_sales"
SELECT = "select * from {{ ref('stg_orders') }}"
NEWER = "where id > (select max(id) from {{ this }})"
FILTERED = f"{SELECT} {{% if is_incremental() %}} {NEWER} {{% endif %}}"
BRANCH = "{% if is_incremental() %} join {{ ref('stores') }} using (id) {% endif %}"
NO_MACROS = Edit(SALES, "depends_on.macros", [])
COLUMN = {"name": "city", "data_type": "text"}
CHANGED = Edit(SALES, "checksum.checksum", "new")
BROKEN_CONTRACT = [State(STORES, "columns.area", COLUMN | {"name": "area"}), State(STORES, "contract.checksum", "old")]
ARGUMENTS = "config.meta.cosmos.operator_kwargs"
TYPO = Edit(SALES, "config.on_schema_change", "apend")
ACCEPTED = '[[ignore]]\nrule = "breaking-change"\nnodes = ["dim_stores"]'
IN_A_PULL_REQUEST = [State(model, "schema", "dbt_cloud_pr_12_345") for model in (SALES, REFUNDS, STORES)]


def compiled(schema):
    return Edit(REFUNDS, "compiled_code", f'select * from "shop"."{schema}"."stg_orders"')


IN_CI = [Edit(ORDERS, "relation_name", '"shop"."ci"."stg_orders"'), Edit(REFUNDS, "compiled", True), WITH_STATE]

EXAMPLES = {
    "file-corrupt": example(fails=File(MANIFEST, '{"metadata": {"dbt_ver')),
    "file-encoding": example(fails=File(MANIFEST, "{}", "utf-16")),
    "not-a-manifest": example(fails=File(MANIFEST, "<html>403 Forbidden</html>")),
    "config-type": value(SALES, "config.static_analysis", False, "off"),
    "field-type": value(SALES, "schema", None, "analytics"),
    "missing-field": value(SALES, "config.partition_by", {"data_type": "date"}, {"field": "day"}),
    "missing-section": example(fails=Copy("old", "target")),
    "config-conflict": value(
        SALES, "config.on_schema_change", "ignore", "fail", Edit(SALES, "config.contract.enforced", True)
    ),
    "schema-version": command("check --engine 1.7", "check --engine 1.8"),
    "unknown-adapter": value("metadata", "adapter_type", "sqlserver", "snowflake"),
    "loose-json": value(SALES, "config.meta.limit", float("inf"), "inf"),
    "engine-not-verified": value("metadata", "dbt_version", "1.99.0", "1.12.8"),
    "engine-confirms": example(Dbt("2.0.0a4"), fails=Run("check --confirm-with ./dbt")),
    "engine-disagrees": value(
        SALES,
        "config.partitions",
        ["a", {"b": 1}],
        ["a", "b"],
        Dbt("2.0.0a4"),
        Run("check --confirm-with ./dbt"),
    ),
    "state-missing": command("check --state prdo", "check --state prod"),
    "state-path-differs": example(
        File("dbt/dbt_project.yml", "name: shop"),
        Copy("clean", "dbt/target"),
        Copy("clean", "dbt/prod"),
        fails=Run("check --project-dir dbt --state prod"),
        passes=Run("check --project-dir dbt --state $PWD/prod"),
    ),
    "state-is-target": command("check --state target", "check --state prod"),
    "state-incompatible": example(WITH_STATE, Copy("v2", "target"), fails=Copy("broken", "prod")),
    "state-other-project": example(WITH_STATE, fails=State("metadata", "project_name", "finance")),
    "state-other-adapter": example(WITH_STATE, fails=State("metadata", "adapter_type", "postgres")),
    "state-not-production": example(WITH_STATE, fails=IN_A_PULL_REQUEST),
    "state-too-old": example(
        Run("check --state prod --max-state-age 520w"), fails=State("metadata", "generated_at", "2001-01-01T00:00:00Z")
    ),
    "manifest-stale": example(fails=Touch("models/marts/fct_sales.sql")),
    "deferral-confirmed": example(*IN_CI, fails=compiled("analytics"), passes=compiled("ci")),
    "deferral-not-applied": example(*IN_CI, fails=compiled("ci"), passes=compiled("analytics")),
    "rollout-out-of-order": example(
        Run("compat prod=prod dev=target"), fails=Copy("v2", "prod"), passes=Copy("v2", "target")
    ),
    "rollout-blocked": example(Run("compat prod=prod dev=target"), fails=Copy("broken", "prod")),
    "fetch-denied": example(Run(FETCH), fails=Variable("DBT_CLOUD_TOKEN", "expired")),
    "fetch-no-manifest": command("fetch dbt://run/101 -o prod", "fetch dbt://run/100 -o prod"),
    "fetch-ci-job": command("fetch dbt://job/2 -o prod", FETCH),
    "fetch-storage-blocked": example(Run(FETCH), fails=Serve("storage", 403)),
    "fetch-rate-limited": example(Run(FETCH), fails=Serve("API", 429)),
    "fetch-failed": example(Run(FETCH), fails=Serve("API", 500)),
    "flag-refused": command(f"{FLAGS} run --defre --state prod", f"{FLAGS} run --defer --state prod"),
    "flag-misplaced": command(f"{FLAGS} --target-path out run", f"{FLAGS} run --target-path out"),
    "flag-ignored": example(
        fails=[Variable("DBT_DEFER", "false"), Run("flags --engine 2.0 -- run --state prod")],
        passes=Run("flags --engine 2.0 -- run --state prod --no-defer"),
    ),
    "variable-prefix": example(
        Run("flags --engine 1.10 -- run"),
        fails=Variable("DBT_ENGINE_STATE", "prod"),
        passes=Variable("DBT_STATE", "prod"),
    ),
    "variable-legacy": example(
        Run(f"{FLAGS} run"), fails=Variable("DBT_ARTIFACT_STATE_PATH", "prod"), passes=Variable("DBT_STATE", "prod")
    ),
    "variable-unknown": example(
        Run("flags --engine 2.0.0a4 -- run"),
        fails=Variable("DBT_ENGINE_REGION", "eu"),
        passes=Variable("DBT_REGION", "eu"),
    ),
    "behaviour-flag-in-environment": example(
        Run(f"{FLAGS} run"), fails=Variable("DBT_STATE_MODIFIED_COMPARE_MORE_UNRENDERED_VALUES", "true")
    ),
    "warn-error-conflict": example(
        Variable("DBT_WARN_ERROR_OPTIONS", '{"error": "all"}'),
        fails=Run(f"{FLAGS} run --warn-error"),
        passes=Run(f"{FLAGS} run"),
    ),
    "defer-without-state": command(f"{FLAGS} run --defer", f"{FLAGS} run --defer --state prod"),
    "selector-without-state": command(f"{FLAGS} ls -s state:new", f"{FLAGS} ls -s state:new --state prod"),
    "deferral-off": command(f"{FLAGS} run --state prod", f"{FLAGS} run --state prod --defer"),
    "deferral-prefers-target": command(
        f"{FLAGS} run --state prod --defer", f"{FLAGS} run --state prod --defer --favor-state"
    ),
    "comparison-flag": command(
        "flags --engine 1.10 -- ls -s state:modified --state prod", f"{FLAGS} ls -s state:modified --state prod"
    ),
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
    "repair-declined": example(
        Run("repair prod --engine 2.0 -o repaired/manifest.json"),
        fails=State("metadata", "adapter_type", "sqlserver"),
        passes=Copy("broken", "prod"),
    ),
    "dependency-missing": example(fails=Edit(ORDERS, "", REMOVE)),
    "dependency-disabled": value(ORDERS, "config.enabled", False, True),
    "id-mismatch": value(SALES, "unique_id", "model.shop.sales", SALES),
    "map-mismatch": value(SALES, "depends_on.nodes", [STORES], [ORDERS]),
    "dependency-cycle": example(fails=Edit(ORDERS, "depends_on.nodes", [SALES])),
    "relation-shared": example(fails=Edit(REFUNDS, "relation_name", '"shop"."analytics"."fct_sales"')),
    "doc-block-unnamed": value("doc.shop.sales", "name", "None", "sales"),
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
    "cosmos-malformed": value(SALES, "depends_on", None, {"nodes": [ORDERS]}, COSMOS),
    "cosmos-bad-meta": value(SALES, f"{ARGUMENTS}.pool_slots", "2", 2, COSMOS),
    "cosmos-bad-task-id": example(COSMOS, fails=Add("model.shop.net sales"), passes=Add("model.shop.net_sales")),
    "cosmos-duplicate-task-id": example(
        COSMOS, fails=Add("model.utils.stg_stores"), passes=Add("model.utils.utils_stores")
    ),
    "cosmos-cycle": example(COSMOS, fails=Edit(ORDERS, "depends_on.nodes", [SALES])),
    "cosmos-drops-node": example(COSMOS, fails=Edit(SALES, "original_file_path", "")),
    "cosmos-drops-edge": value(SALES, "depends_on.nodes", [], [ORDERS], COSMOS),
    "cosmos-drops-test": value(TEST, "depends_on.nodes", [SALES], [REFUNDS], COSMOS),
    "cosmos-early-test": value(TEST, "depends_on.nodes", [SALES, STORES], [SALES], COSMOS),
    "cosmos-skips-sources": value(SOURCE, "freshness", {"warn_after": {"count": 1, "period": "day"}}, None, COSMOS),
    "cosmos-ignored-argument": value(SALES, ARGUMENTS, {"retires": 2}, {"retries": 2}, COSMOS),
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
