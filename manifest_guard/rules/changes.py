"""The rules about what a change does, beyond what dbt selects. `diff` makes their findings."""

from manifest_guard.findings import Rule

BREAKING_CHANGE = Rule(
    "breaking-change",
    "warning",
    "A change breaks the enforced contract of a model",
    "A column, its type, an enforced constraint, the contract or the model itself is gone, so queries and other "
    "projects that rely on it can fail. dbt v1 warns, or stops if the model is versioned; v2 notices almost none of "
    "these. Put the change in a new version of the model and deprecate the old one. "
    "`diff --fail-on breaking` makes this an error.",
    ("dbt1094",),
)
SELECTION_ABORTS = Rule(
    "selection-aborts",
    "warning",
    "dbt will stop on `state:modified`",
    "dbt v1 raises an error when it sees a breaking change to a versioned model with a contract, so the job runs "
    "nothing. v2 does so when a versioned model stops enforcing its contract, or any model loses its `contract` "
    "config. Restore the contract or add a version. v1 also sees a break, falsely, in a state that v2 wrote: write "
    "the state with the dbt that reads it. v1 stops, too, on a generic test whose definition is gone.",
)
INTERFACE_CHANGE = Rule(
    "interface-change",
    "warning",
    "A public or versioned model changes for those who `ref` it",
    "The model was removed with no contract to protect it, is no longer public, or is no longer the latest version. "
    "dbt does not count these as breaking, but another project's `ref` will fail or read another table.",
)
BLIND_SPOT = Rule(
    "blind-spot",
    "warning",
    "A real change that `state:modified` will not select",
    "The engine does not compare the field that changed, so CI passes without building or testing the node. "
    "`diff --format selector` prints a selection that includes it.",
)
JOIN_MAY_FAN_OUT = Rule(
    "join-may-fan-out",
    "warning",
    "A join is no longer on a unique key, and may multiply rows",
    "In the state it matched a parent by columns that have a `unique` or `dbt_utils.unique_combination_of_columns` "
    "test, or a `primary_key` or `unique` constraint. Now it does not, so one row may match several, and sums below it "
    "may grow. Nothing fails, and `--fail-on breaking` passes. Join on the whole key, or test the new one.",
)
RELATION_LEFT_BEHIND = Rule(
    "relation-left-behind",
    "note",
    "A table or view will no longer be built, and dbt will not drop it",
    "The node was removed, renamed, moved to another schema or made ephemeral. Whatever still reads the old relation "
    "gets stale data and no error. Without `--base`, the branch may only be behind production, and the relation may be "
    "a teammate's live one. So only with `--base` does the finding advise dropping it, once nothing reads it. "
    "After an edit to a macro such as `generate_schema_name`, parse for production's target to see what moves there.",
)
SEMANTIC_LAYER_DROPPED = Rule(
    "semantic-layer-dropped",
    "warning",
    "dbt v2 left the semantic layer out of the manifest",
    "v2 reads semantic models and metrics only from a model's own properties. It passes over the older YAML with a "
    "warning, so the metrics and saved queries of the state are gone once this manifest is deployed.",
    ("dbt1157",),
)
PARENT_FOLLOWS_TARGET = Rule(
    "parent-follows-target",
    "note",
    "A node reads other parents in this run than in production",
    "Its `ref` or `source` depends on the target or an environment variable. dbt selects and builds by this run's "
    "graph, so production's query is not tested. It is a warning when the change reaches a parent that only "
    "production reads: nothing then selects the node for that, or checks its SQL against that parent.",
)
SOURCE_NOT_DEFERRED = Rule(
    "source-not-deferred",
    "note",
    "The selection reads a source whose location follows the target",
    "`--defer` redirects `ref` and `function`, never `source`. The run reads the source where this target puts it, "
    "which is not where production does, and fails if nothing is loaded there.",
)
COMPARISON_LIMIT = Rule(
    "comparison-limit",
    "note",
    "The two manifests do not settle the whole answer",
    "Another engine than the one that wrote the local manifest parses the project in its own way; an engine newer "
    "than any known one may compare differently; an unknown adapter may enforce a constraint that is lost; only the "
    "project's files show whether a key or a date is quoted. The finding says which applies.",
)
BASE_LIMITED = Rule(
    "base-limited",
    "note",
    "The base was not used, or may not show the whole branch",
    "With a state and `--optional-base`, a base that git cannot find is left out, and the comparison goes on without "
    "it. A local ref that is behind its remote makes what was merged since look like the branch's work. A package that "
    "was not installed after its version changed hides what the new version does. The finding says which applies.",
)
STATE_MODIFIED = Rule(
    "state-modified",
    "error",
    "The project differs from the state",
    "Given only with `diff --fail-on modified`, when `state:modified` selects a node or misses a real change, or when "
    "a node was added or removed.",
)
