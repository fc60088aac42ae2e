"""The rules about relations that production already has, which CI builds from nothing. `diff` makes their findings."""

from manifest_guard.findings import Rule

BROKEN_UNTIL_REFRESH = Rule(
    "broken-until-refresh",
    "warning",
    "A change passes in CI, and breaks in production until a full refresh",
    "An incremental model, a materialized view or a seed keeps its old relation in production. The next run there "
    "fails on the new columns, or writes values into the wrong ones, or leaves out a column that another node reads. "
    "Set the config that the finding names, or run the printed commands after the merge. `diff --fail-on breaking` "
    "makes this an error. A team whose deploy runs the plan's refreshes can ignore this rule alone.",
)
BROKEN_UNTIL_ALTERED = Rule(
    "broken-until-altered",
    "warning",
    "A change passes in CI, and breaks in production on a table that must not be rebuilt",
    "It is the fault of `broken-until-refresh`, in a snapshot or a node with `full_refresh: false`. Rebuilding that "
    "would lose history, so the plan never does. Set the config that the finding names, or alter the table as it "
    "says and then ignore the finding for that node. `diff --fail-on breaking` makes this an error.",
)
FULL_REFRESH_NEEDED = Rule(
    "full-refresh-needed",
    "warning",
    "A normal run does not apply a change to all that production already has",
    "CI builds the relation from nothing, while production keeps the old one. No `on_schema_change` fills in old "
    "rows, a new `unique_key`, strategy or partitioning applies only to new ones, a materialized view or a dynamic "
    "table keeps its old query, and a seed keeps its old columns. Run the printed commands after the merge.",
)
ALTER_NEEDED = Rule(
    "alter-needed",
    "warning",
    "A normal run does not apply a change to a table that must not be rebuilt",
    "It is what `full-refresh-needed` says, of a snapshot or a node with `full_refresh: false`. The plan never "
    "refreshes those. Alter the table as the finding says, or accept that it differs from a first build.",
)
INCREMENTAL_BRANCH = Rule(
    "incremental-branch-untested",
    "warning",
    "Code inside `is_incremental()` changed, and a first build never runs it",
    "`is_incremental()` is false until the model's own table exists in the target, even under `--defer`. Broken SQL "
    "there passes CI and fails in production. Build the model twice, or `dbt clone` it first.",
)
