"""The rules that say whether Astronomer Cosmos will render a DAG from a manifest, fail, or leave something out.

The answers are those of Cosmos 1.15.1 on Airflow 3.3.2, with `LoadMode.DBT_MANIFEST` and a default `RenderConfig`.

`dag.py` reads the manifest as Cosmos does, `arguments.py` knows what Airflow's operators take, and `scan.py` makes the
findings.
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
    "Only a node with a data test gets a test task. So a unit test on a model without one never runs, nor does a "
    "singular test with no `ref`. Add a data test or a `ref`, or set `RenderConfig.test_behavior` to `AFTER_ALL`.",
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
