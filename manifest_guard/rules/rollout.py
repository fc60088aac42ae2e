"""The rules about moving environments to dbt v2. `compat` makes their findings."""

from manifest_guard.findings import Rule

ROLLOUT_OUT_OF_ORDER = Rule(
    "rollout-out-of-order",
    "warning",
    "An environment moved to v2 before one that defers to it",
    "dbt v1 loads this manifest today, but v2 writes some features in a form that v1 refuses. One edit to the project "
    "could stop every v1 environment that defers to this one. Move those environments to v2 too.",
)
ROLLOUT_BLOCKED = Rule(
    "rollout-blocked",
    "warning",
    "An environment cannot move to v2, because v2 refuses a manifest that it defers to",
    "Nothing is broken today. Correct what v2 refuses, and run the other environment so that it writes its manifest "
    "again. Then this environment can move.",
    ("dbt1150",),
)
