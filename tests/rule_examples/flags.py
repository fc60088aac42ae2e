from tests.rule_examples._making import command, example
from tests.support.rule_steps import File, Run, Variable

FLAGS = "flags --engine 1.12 --"

EXAMPLES = {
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
    "env-file-cut-short": example(
        Run("flags --engine 2.0.0a4 -- run"),
        fails=File(".env", "ROLE=Data Team"),
        passes=File(".env", "ROLE='Data Team'"),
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
}
