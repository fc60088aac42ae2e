"""The rules about a job's selection or plan that is not what was asked for. `diff` makes their findings."""

from manifest_guard.findings import Rule

PLAN_LIMITED = Rule(
    "plan-limited",
    "note",
    "The plan could not be narrowed as far as you asked",
    "The plan is the list of nodes that `diff` tells dbt to build. `--skip-unaffected` skips nothing under "
    "`--no-impact`, after a change that can affect every model, or when the arguments would not fit on a command line. "
    "Also, if no selector can tell two nodes apart, both are built. Such a node is left out of the arguments for a "
    "full refresh, since those must never select an extra model.",
)
SELECTION_IGNORED = Rule(
    "selection-ignored",
    "warning",
    "dbt will ignore part of the job's selection",
    "When `--selector` is given, dbt v1 silently ignores both `--select` and `--exclude`. dbt v2 does apply "
    "`--exclude`. Move those terms into the selector's definition in `selectors.yml`.",
)
SELECTION_UNMATCHED = Rule(
    "selection-unmatched",
    "warning",
    "A term of the job's selection matches no node",
    "The term refers to a node, tag, path, source, package, group or config that the project does not have, or has "
    "disabled. dbt only warns about this, so a misspelt `--select` builds nothing and passes, and a misspelt "
    "`--exclude` builds too much. Check for stray quotes: if no shell removed them, they count as part of the name. It "
    "is normal for a `state:` term to match nothing.",
)
