"""The rules about manifests that every engine loads, yet that contradict themselves or break their next reader.

`edges.py` checks the graph, `relations.py` the names of tables and views, and `doc_blocks.py` the doc blocks.
"""

from manifest_guard.findings import Rule

DEPENDENCY_MISSING = Rule(
    "dependency-missing",
    "warning",
    "A node depends on a node or macro that is not in the manifest",
    "Lineage tools and orchestrators either lose the dependency or stop with an error. When the manifest is used as "
    "state, the missing node counts as new, and a `ref` to it cannot defer. The usual cause is a script that filters "
    "or merges manifests, so publish the file as `dbt parse` wrote it. Another project's public models are not "
    "expected to be in the manifest. If only dbt's own macros are missing, the finding is a note.",
)
DEPENDENCY_DISABLED = Rule(
    "dependency-disabled",
    "warning",
    "An enabled node depends on a disabled one",
    "The parent is never built, so the child reads a stale table or finds none. Enable the parent, or disable the "
    "child. If the project is already correct, partial parsing has left an old dependency in the manifest: run `dbt "
    "parse --no-partial-parse`.",
)
ID_MISMATCH = Rule(
    "id-mismatch",
    "warning",
    "A node's key in the manifest differs from its `unique_id`",
    "Some tools identify a node by its key and others by its `unique_id` field, so they disagree about which node this "
    "is. dbt never writes such a manifest. Look for a script that renamed one and not the other.",
)
MAP_MISMATCH = Rule(
    "map-mismatch",
    "warning",
    "`parent_map` or `child_map` disagrees with `depends_on`",
    "dbt builds its graph from `depends_on`, while documentation sites and many orchestrators read `parent_map` and "
    "`child_map`. They now see different graphs. A script that edits nodes must also rebuild both maps.",
)
DEPENDENCY_CYCLE = Rule(
    "dependency-cycle",
    "warning",
    "Nodes depend on each other in a circle",
    "`dbt parse` allows a cycle, but every command that builds the graph stops on it. Remove one `ref` from the cycle. "
    "A model that needs to read its own table should use `{{ this }}`.",
)
RELATION_SHARED = Rule(
    "relation-shared",
    "warning",
    "Two nodes build the same table or view",
    "Whichever node runs last replaces the other's table, and a `ref` to either node reads that one table. dbt refuses "
    "two identical names, but it allows names that differ only in case, even on a warehouse that ignores case. Change "
    "the `alias` or `schema` of one node.",
)
