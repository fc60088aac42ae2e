"""The rules about relations that production already has, which CI builds from nothing. `diff` makes their findings."""

from manifest_guard.findings import Rule

BROKEN_UNTIL_REFRESH = Rule(
    "broken-until-refresh",
    "warning",
    "A change passes in CI, and breaks in production until a full refresh",
    "CI builds an incremental model, a materialized view or a seed from nothing, but production still has the old "
    "table or view. The next production run fails on the new columns, writes values into the wrong columns, or leaves "
    "out a column that another node reads. Set the config that the finding suggests, or run the printed commands after "
    "the merge. `diff --fail-on breaking` makes this finding an error. If your deploy runs those commands "
    "(`plan.refresh_commands`), you can ignore just this rule.",
)
BROKEN_UNTIL_ALTERED = Rule(
    "broken-until-altered",
    "warning",
    "A change passes in CI, and breaks in production on a table that must not be rebuilt",
    "This is the same problem as `broken-until-refresh`, but in a snapshot or a node with `full_refresh: false`. "
    "Rebuilding that table would lose history, so manifest-guard never suggests a full refresh for it. Set the config "
    "that the finding suggests. Or alter the table as the finding says, and then ignore the finding for that node. "
    "`diff --fail-on breaking` makes this finding an error.",
)
FULL_REFRESH_NEEDED = Rule(
    "full-refresh-needed",
    "warning",
    "A change will not fully apply in production without a full refresh",
    "CI builds the table or view from nothing, but production keeps the old one. No `on_schema_change` setting fills "
    "in a new column for old rows. A new `unique_key`, strategy or partitioning applies only to new rows. A "
    "materialized view or a dynamic table keeps its old query, and a seed keeps its old columns. Run the printed "
    "commands after the merge.",
)
ALTER_NEEDED = Rule(
    "alter-needed",
    "warning",
    "A change will not fully apply to a table that must not be rebuilt",
    "This is the same problem as `full-refresh-needed`, but in a snapshot or a node with `full_refresh: false`. "
    "manifest-guard never suggests a full refresh for those. Alter the table as the finding says, or accept that it "
    "will differ from a table built from nothing.",
)
INCREMENTAL_BRANCH = Rule(
    "incremental-branch-untested",
    "warning",
    "Code inside `is_incremental()` changed, and a first build never runs it",
    "`is_incremental()` is false until the model's own table exists in the target, even under `--defer`. Broken SQL "
    "inside that block therefore passes CI and fails in production. In CI, build the model twice, or `dbt clone` it "
    "first.",
)
