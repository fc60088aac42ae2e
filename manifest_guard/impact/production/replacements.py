"""The doubts about a node whose relation dbt makes anew, where production has another in its place."""

from functools import cached_property

from manifest_guard.changes.pair import Pair
from manifest_guard.engines.kept_relations import BINDING_ADAPTERS
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.results.sentences import as_node, say


class Replacements:
    """A judge of the edited nodes that meet no old relation of their own kind."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def find_doubt(self, unique_id: str) -> str:
        """Return why the node's first run in production may fail, or an empty string."""
        return self._find_takeover(unique_id) or self._find_blocked_replacement(unique_id)

    def _find_takeover(self, unique_id: str) -> str:
        """Say if the node would add to a table that another node has made."""
        node = self._pair.local.nodes[unique_id]
        if node.type not in RELATION_KINDS or (node.type == "model" and node.materialized != "incremental"):
            return ""
        former = self._state_relations.get(node.relation, unique_id)
        if former == unique_id or (node.type == "model" and self._pair.state.nodes[former].materialized == "view"):
            return ""
        return say("in production it takes over the relation of {}, which may have other columns", as_node(former))

    def _find_blocked_replacement(self, unique_id: str) -> str:
        """Say if something that hangs on the node's old table may keep dbt from putting a view in its place."""
        state = self._pair.state
        old, new = state.nodes.get(unique_id), self._pair.local.nodes[unique_id]
        if not old or old.materialized not in ("table", "incremental"):
            return ""
        if self._pair.adapter == "duckdb" and new.materialized == "view":
            has_index = state.entry(unique_id)["config"].get("indexes") or "index" in old.hook_sql.lower()
            if has_index:
                return "its table in production has an index, with which DuckDB does not let dbt make it a view"
        if self._pair.adapter in BINDING_ADAPTERS and new.materialized == "materialized_view":
            readers = (state.nodes[child] for child in state.children.get(unique_id, ()))
            if any(reader.type == "model" and reader.materialized.endswith("view") for reader in readers):
                return "replacing its table in production drops the views on it, and dbt may then fail on those"
        return ""

    @cached_property
    def _state_relations(self) -> dict[str, str]:
        nodes = self._pair.state.nodes.items()
        return {node.relation: key for key, node in nodes if node.type in RELATION_KINDS and node.relation}
