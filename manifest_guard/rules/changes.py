"""The rules about what a change does, beyond what dbt selects. `diff` makes their findings."""

from manifest_guard.findings import Rule

BREAKING_CHANGE = Rule(
    "breaking-change",
    "warning",
    "A change breaks the enforced contract of a model",
    "The change removes a column, an enforced constraint, the contract or the model itself, or it changes a column's "
    "type. Queries and other projects that rely on the contract can fail. dbt v1 warns about this, or stops if the "
    "model is versioned, but dbt v2 notices almost none of these changes. Put the change in a new version of the "
    "model, and deprecate the old version. `diff --fail-on breaking` makes this finding an error.",
    ("dbt1094",),
)
SELECTION_ABORTS = Rule(
    "selection-aborts",
    "warning",
    "dbt will stop on `state:modified`",
    "dbt v1 raises an error when it finds a breaking change to a versioned model with a contract, so the job runs "
    "nothing. dbt v2 does so when a versioned model stops enforcing its contract, or when any model loses its "
    "`contract` config. Restore the contract, or add a model version. dbt v1 can also see a break that is not there in "
    "a state manifest that v2 wrote. In that case, write the state with the same dbt version that reads it. dbt v1 "
    "also stops on a generic test whose definition has been removed.",
)
INTERFACE_CHANGE = Rule(
    "interface-change",
    "warning",
    "A public or versioned model changes for the projects that `ref` it",
    "The model was removed and had no contract, or it is no longer public, or it is no longer the latest version. dbt "
    "does not count these changes as breaking, but a `ref` in another project will fail or will read a different "
    "table.",
)
BLIND_SPOT = Rule(
    "blind-spot",
    "warning",
    "`state:modified` will not select a node that really changed",
    "This dbt version does not compare the field that changed, so CI passes without building or testing the node. "
    "`diff --format selector` prints a selection that includes the node.",
)
JOIN_MAY_FAN_OUT = Rule(
    "join-may-fan-out",
    "warning",
    "A join is no longer on a unique key, and may multiply rows",
    "In the state manifest, the model joined a parent on columns that are declared unique: by a `unique` or "
    "`dbt_utils.unique_combination_of_columns` test, or by a `primary_key` or `unique` constraint. The edited join no "
    "longer uses such a key. One row may now match several, which would inflate sums downstream. The SQL still runs, "
    "so `--fail-on breaking` passes. Join on the whole key, or add a uniqueness test for the new one.",
)
RELATION_LEFT_BEHIND = Rule(
    "relation-left-behind",
    "note",
    "A table or view will no longer be built, and dbt will not drop it",
    "The node was removed, renamed, moved to another schema or made ephemeral. Anything that still reads the old table "
    "or view gets stale data and no error. With `--base`, the finding advises you to drop it once nothing reads it. "
    "Without `--base` it does not, because your branch may only be behind production, and the table may be one that a "
    "teammate has just added. If you edited a macro such as `generate_schema_name`, parse with production's target to "
    "see what moves there.",
)
SEMANTIC_LAYER_DROPPED = Rule(
    "semantic-layer-dropped",
    "warning",
    "dbt v2 left the semantic layer out of the manifest",
    "dbt v2 reads semantic models and metrics only from a model's own properties. It skips the legacy YAML with a "
    "warning. The metrics and saved queries in the state manifest will therefore be gone once this manifest is "
    "deployed.",
    ("dbt1157",),
)
PARENT_FOLLOWS_TARGET = Rule(
    "parent-follows-target",
    "note",
    "A node has different parents in this run than in production",
    "A `ref` or `source` in the node depends on the target or on an environment variable. dbt selects and builds by "
    "the graph of this run, so the query that production runs is not tested. The finding is a warning when your change "
    "affects a parent that only production reads, because nothing then selects the node for that change, or checks its "
    "SQL against that parent.",
)
SOURCE_NOT_DEFERRED = Rule(
    "source-not-deferred",
    "note",
    "A selected node reads a source whose location depends on the target",
    "`--defer` redirects `ref` and `function`, but never `source`. This run looks for the source in a different place "
    "than production does, and fails if no data is loaded there.",
)
COMPARISON_LIMIT = Rule(
    "comparison-limit",
    "note",
    "Part of the comparison cannot be settled from the two manifests",
    "The finding says which of four cases applies. The dbt version that will compare did not write the local manifest, "
    "and may parse the project differently. Or that version is newer than any that manifest-guard knows, and may "
    "compare differently. Or a constraint was removed, and it is not known whether the adapter enforces it. Or the "
    "answer depends on whether a key or a date is quoted, which only the project's files show.",
)
BASE_LIMITED = Rule(
    "base-limited",
    "note",
    "`--base` was not used, or may not show the branch accurately",
    "The finding says which of three cases applies. If git cannot find the base, and you gave a state and "
    "`--optional-base`, the comparison continues without the base. If your local copy of the base branch is behind its "
    "remote, work that was merged since then looks like part of your branch. If a package's version changed and the "
    "package was not installed again, the effect of the new version is not seen.",
)
STATE_MODIFIED = Rule(
    "state-modified",
    "error",
    "The project differs from the state",
    "This is reported only with `diff --fail-on modified`. It means that `state:modified` selects a node, that it "
    "misses a node that really changed, or that a node was added or removed.",
)
