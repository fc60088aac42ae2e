from tests.rule_examples._making import command, example
from tests.support.rule_steps import Copy, Edit, File, Run, State, Touch
from tests.support.samples import ORDERS, REFUNDS, SALES, STORES

WITH_STATE = Run("check --state prod")
IN_A_PULL_REQUEST = [State(model, "schema", "dbt_cloud_pr_12_345") for model in (SALES, REFUNDS, STORES)]
IN_CI = [Edit(ORDERS, "relation_name", '"shop"."ci"."stg_orders"'), Edit(REFUNDS, "compiled", True), WITH_STATE]


def compiled(schema):
    return Edit(REFUNDS, "compiled_code", f'select * from "shop"."{schema}"."stg_orders"')


EXAMPLES = {
    "state-missing": command("check --state prdo", "check --state prod"),
    "state-path-differs": example(
        File("dbt/dbt_project.yml", "name: shop"),
        Copy("clean", "dbt/target"),
        Copy("clean", "dbt/prod"),
        fails=Run("check --project-dir dbt --state prod"),
        passes=Run("check --project-dir dbt --state $PWD/prod"),
    ),
    "state-is-target": command("check --state target", "check --state prod"),
    "state-incompatible": example(
        WITH_STATE, Copy("v2", "target"), fails=Copy("broken", "prod"), refused_by=["2.0.0a4", "2.0"]
    ),
    "state-other-project": example(WITH_STATE, fails=State("metadata", "project_name", "finance"), severity="warning"),
    "state-other-adapter": example(WITH_STATE, fails=State("metadata", "adapter_type", "postgres")),
    "state-not-production": example(WITH_STATE, fails=IN_A_PULL_REQUEST),
    "state-too-old": example(
        Run("check --state prod --max-state-age 520w"), fails=State("metadata", "generated_at", "2001-01-01T00:00:00Z")
    ),
    "project-unreadable": example(
        Run("check --project-only"),
        fails=File("models/notes.yml", "# café", "latin-1"),
        passes=File("models/notes.yml", "# café"),
    ),
    "manifest-stale": example(fails=Touch("models/marts/fct_sales.sql")),
    "deferral-confirmed": example(*IN_CI, fails=compiled("analytics"), passes=compiled("ci")),
    "deferral-not-applied": example(*IN_CI, fails=compiled("ci"), passes=compiled("analytics")),
}
