"""The rules about a job's selection or plan that is not what was asked for. `diff` makes their findings."""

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
SELECTION_UNMATCHED = Rule(
    "selection-unmatched",
    "warning",
    "A term of the job's selection matches no node",
    "It names a node, tag, path, source, package, group or config that the project lacks or has disabled. dbt only "
    "warns, so a misspelt `--select` builds nothing and passes, and a misspelt `--exclude` builds too much. Quotes "
    "that no shell has removed are part of the name. A `state:` term that matches nothing is normal.",
)
