"""The rules about manifests that every engine loads, yet that contradict themselves or break their next reader.

`edges.py` checks the graph, `relations.py` the names of tables and views, and `doc_blocks.py` the doc blocks.
"""

from manifest_guard.findings import Rule

DEPENDENCY_MISSING = Rule(
    "dependency-missing",
    "warning",
    "An entry depends on a node or macro that is not in the manifest",
    "Lineage tools and orchestrators lose the edge or stop on it. As state, the absent entry counts as new, and a "
    "`ref` to it cannot defer. The usual cause is a script that filters or merges manifests: publish the file as "
    "`dbt parse` wrote it. Another project's public models are not expected to be there, and the absence of dbt's "
    "own macros is only a note.",
)
DEPENDENCY_DISABLED = Rule(
    "dependency-disabled",
    "warning",
    "An enabled entry depends on a disabled one",
    "The parent is never built, so the child reads a stale relation or none. Enable the parent or disable the child. "
    "If the project is already right, partial parsing kept an old edge: run `dbt parse --no-partial-parse`.",
)
ID_MISMATCH = Rule(
    "id-mismatch",
    "warning",
    "An entry's key differs from its `unique_id`",
    "Some readers go by the key and some by the field, so they disagree about which node this is. dbt never writes "
    "that; a script renamed one and not the other.",
)
MAP_MISMATCH = Rule(
    "map-mismatch",
    "warning",
    "`parent_map` or `child_map` disagrees with `depends_on`",
    "dbt builds its graph from `depends_on`, while documentation sites and many orchestrators read the maps, so they "
    "see another graph. A script that edits nodes must rebuild both maps.",
)
DEPENDENCY_CYCLE = Rule(
    "dependency-cycle",
    "warning",
    "Nodes depend on each other in a circle",
    "`dbt parse` allows a cycle, but every command that builds the graph stops on it. Remove one `ref`. A model that "
    "reads its own table uses `{{ this }}`.",
)
RELATION_SHARED = Rule(
    "relation-shared",
    "warning",
    "Two nodes build one relation",
    "Whichever runs last replaces the other's table, and a `ref` to either reads it. dbt refuses identical names, but "
    "not names that differ only in case on a warehouse that ignores case. Change the `alias` or `schema` of one.",
)
