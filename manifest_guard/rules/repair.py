"""The rule that `repair` reports when it writes nothing."""

from manifest_guard.findings import Rule

REPAIR_DECLINED = Rule(
    "repair-declined",
    "error",
    "`repair` cannot safely make a copy that loads",
    "To make the manifest load, `repair` would have to guess which table a node points to, drop a node, or change what "
    "a value means. It wrote nothing. This finding gives the reason, and the findings before it say what dbt still "
    "refuses. Correct the project and write the manifest again, or defer with a dbt version that loads the manifest as "
    "it is.",
)
