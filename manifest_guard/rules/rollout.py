"""The rules about moving environments to dbt v2. `compat` makes their findings."""

from manifest_guard.findings import Rule

ROLLOUT_OUT_OF_ORDER = Rule(
    "rollout-out-of-order",
    "warning",
    "An environment moved to v2 before one that reads its manifest",
    "v1 loads this manifest, but v2 writes some features in ways that v1 refuses, so one edit to the project can stop "
    "every lower environment. Move those to v2 too.",
)
ROLLOUT_BLOCKED = Rule(
    "rollout-blocked",
    "warning",
    "An environment cannot move to v2, which refuses a manifest that it reads",
    "Nothing is broken today. Correct what v2 refuses, let the upper environment write its manifest again, then move.",
    ("dbt1150",),
)
