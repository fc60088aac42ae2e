"""Where a job's selection or its plan is not what was asked for. `diff` makes these findings."""

from manifest_guard.findings import Rule

PLAN_LIMITED = Rule(
    "plan-limited",
    "note",
    "The plan is not as narrow or as short as was asked",
    "`--skip-unaffected` skips nothing without impact analysis, after a change that can reach every model, or when "
    "the arguments would not fit on a command line. A node that no selector tells from another is built together "
    "with it, and is left out of the arguments for a full refresh, which must never select more.",
)
SELECTION_IGNORED = Rule(
    "selection-ignored",
    "warning",
    "dbt will ignore part of the job's selection",
    "With `--selector`, dbt v1 reads neither `--select` nor `--exclude`, and says nothing. v2 does apply "
    "`--exclude`. Move the terms into the selector's definition.",
)
