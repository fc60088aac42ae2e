"""The rules that say whether Astronomer Cosmos will render a DAG from a manifest, fail, or leave something out.

The package `cosmos` works out the DAGs. `scan.py` makes the findings on them, from the hits of the other modules:

    failures.py    What stops a DAG from importing. `arguments.py` knows what Airflow's operators take.
    drops.py       The nodes and edges that Cosmos loses in reading the manifest.
    readings.py    The items of a selection that Cosmos reads otherwise than dbt. `advice.py` says why.
    schedule.py    A DAG with no task, an order that is lost, and a node that no DAG builds.
    testing.py     The tests and freshness checks that no DAG runs.
"""

from manifest_guard.findings import Rule

COSMOS_MALFORMED = Rule(
    "cosmos-malformed",
    "error",
    "Cosmos crashes on a field of the wrong type",
    "Cosmos reads the manifest without a schema, and the DAG fails to import with a `TypeError` or the like. No "
    "`RenderConfig` option helps. Look for a step that edits the file, or an inline query on dbt v2.",
)
COSMOS_BAD_META = Rule(
    "cosmos-bad-meta",
    "error",
    "Cosmos or Airflow refuses a value under `meta.cosmos`",
    "`meta.cosmos`, its `operator_kwargs` and its `profile_config` must be mappings, and Airflow checks each operator "
    "argument, so the DAG fails to import. An argument that needs a Python object, such as `execution_timeout`, "
    "belongs in the DAG's `operator_args`.",
)
COSMOS_BAD_TASK_ID = Rule(
    "cosmos-bad-task-id",
    "error",
    "A node's name is not a valid Airflow id",
    "An id holds only letters, digits, `_` and `-`, and at most 250 characters (200 for the group of a tested node). "
    "Rename the node, or set `RenderConfig.normalize_task_id`; for a tested node that also takes "
    "`test_behavior=TestBehavior.BUILD`, because groups are not renamed.",
)
COSMOS_DUPLICATE_TASK_ID = Rule(
    "cosmos-duplicate-task-id",
    "error",
    "Two nodes get the same Airflow id",
    "Ids leave out the package and turn dots into underscores, so one name in two packages, or `dim.v1` beside "
    "`dim_v1`, raises `DuplicateTaskIdFound`. The cures are those of `cosmos-bad-task-id`.",
)
COSMOS_CYCLE = Rule(
    "cosmos-cycle",
    "error",
    "The tasks form a cycle",
    "`dbt parse` allows a cycle; Airflow refuses the DAG with `AirflowDagCycleException`. Remove one `ref`.",
)
COSMOS_BAD_SELECTION = Rule(
    "cosmos-bad-selection",
    "error",
    "Cosmos refuses a DAG's `select`, `exclude` or `selector`",
    "The DAG fails to import. Cosmos knows fewer selector methods than dbt, and refuses an item that starts with "
    "another, such as `group:`. It also refuses one tag or path in both lists, a selector that the manifest lacks, and "
    "a selector with a method or a depth that it cannot read. Selecting by a tag always works.",
)
COSMOS_SELECTION_DIFFERS = Rule(
    "cosmos-selection-differs",
    "warning",
    "Cosmos reads a selection otherwise than dbt",
    "Cosmos has its own selector code, so `dbt ls` does not show what a DAG will hold. It has no wildcards, does not "
    "split an item at spaces, and matches names, paths and fqns in its own way. The finding lists the nodes that only "
    "one of the two selects. It is a note when the DAG's other items make up for the difference.",
)
COSMOS_SELECTION_UNMATCHED = Rule(
    "cosmos-selection-unmatched",
    "warning",
    "An item of a DAG's selection matches nothing",
    "It is misspelt, its nodes are gone, or it has a method such as `state:` that Cosmos passes over. An item of "
    "`exclude` that matches nothing in dbt either is only a note.",
)
COSMOS_EMPTY_DAG = Rule(
    "cosmos-empty-dag",
    "warning",
    "A DAG has no task",
    "Airflow imports the DAG with no error, and it builds nothing. Another finding usually names the item at fault.",
)
COSMOS_ORDER_LOST = Rule(
    "cosmos-order-lost",
    "warning",
    "A task does not wait for an upstream model of the same DAG",
    "When a model between two selected ones is not selected, dbt still builds the two in order, but Cosmos adds no "
    "edge. If the model in between is a view or is ephemeral, the downstream model can read old rows. Select it too.",
)
COSMOS_UNSCHEDULED = Rule(
    "cosmos-unscheduled",
    "warning",
    "No DAG builds a model, seed or snapshot",
    "None of the DAGs in the `[[cosmos]]` tables selects it, so neither it nor its tests ever run. "
    "If another job builds the node, ignore the rule for it.",
)
COSMOS_DROPS_NODE = Rule(
    "cosmos-drops-node",
    "warning",
    "A node gets no task",
    "The DAG imports, but never builds the node, and its children do not wait for its parents. Cosmos does not read "
    "functions, skips entries without a file path, and needs `RenderConfig.node_converters` for other resource types.",
)
COSMOS_DROPS_EDGE = Rule(
    "cosmos-drops-edge",
    "warning",
    "A task does not wait for a parent",
    "Cosmos takes edges only from `depends_on.nodes`, and skips a parent that is not in the manifest. The child can "
    "run before its input is built.",
)
COSMOS_DROPS_TEST = Rule(
    "cosmos-drops-test",
    "warning",
    "No task runs a test",
    "By default, only a node with a data test gets a test task. So a unit test on a model without one never runs, nor "
    "does a singular test with no `ref`. Add a data test or a `ref`, or set `RenderConfig.test_behavior` to "
    "`AFTER_ALL`. With `[[cosmos]]` tables, a test is also reported when each DAG with its model runs no tests, or "
    "has an `exclude` that matches it.",
)
COSMOS_EARLY_TEST = Rule(
    "cosmos-early-test",
    "note",
    "A test with several parents runs after each of them",
    "It first runs when one parent is built, so it can fail on another that is stale or absent. "
    "`RenderConfig.should_detach_multiple_parents_tests=True` gives it one task, after them all.",
)
COSMOS_SKIPS_SOURCES = Rule(
    "cosmos-skips-sources",
    "note",
    "Source tests and freshness checks get no task",
    "By default sources are not rendered. Set `RenderConfig.source_rendering_behavior` to `WITH_TESTS_OR_FRESHNESS`.",
)
COSMOS_IGNORED_ARGUMENT = Rule(
    "cosmos-ignored-argument",
    "note",
    "A key in `operator_kwargs` looks misspelt",
    "Cosmos drops an argument that the operator does not know, without a word. Correct the spelling.",
)
BROKEN_DAG = Rule(
    "broken-dag",
    "warning",
    "A change stops a Cosmos DAG from importing",
    "`diff` reports this when a DAG in the `[[cosmos]]` tables imports from the state, but not from the changed "
    "manifest. It is a break, so `--fail-on breaking` makes it an error. `check` reports the same cause as an error.",
)
