"""What a change means for tables: those that a run defers to, and those that are left behind."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from manifest_guard.changes.edits import NodeEdits
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.configs import LOCATION_KEYS, PLACING_KEYS
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, is_external, text
from manifest_guard.manifest.index import Node
from manifest_guard.results.changes import Change


def find_deferrals(pair: Pair, selected: Collection[str]) -> dict[str, str | None]:
    """Return each unselected parent of the selection with its relation in the state, or None if it has none there."""
    deferrals = {}
    for parent in sorted(set(pair.local.find_inputs(selected)).difference(selected)):
        node = pair.local.nodes[parent]
        if _has_table(node) or node.type == "function":
            deferrals[parent] = _find_relation_in_state(pair, parent)
    return deferrals


def find_undeferred_sources(pair: Pair, selected: Collection[str]) -> dict[str, str]:
    """Return the sources that the selection reads in another place than the state did, with their local relations."""
    old_nodes, nodes = pair.state.nodes, pair.local.nodes
    moved = set()
    for unique_id, node in nodes.items():
        if node.type != "source" or unique_id not in old_nodes:
            continue
        if _unquote(node.relation) != _unquote(old_nodes[unique_id].relation):
            moved.add(unique_id)
    if not moved:
        return {}
    read = moved.intersection(pair.local.find_inputs(selected))
    return {unique_id: nodes[unique_id].relation for unique_id in sorted(read)}


def find_left_behind(pair: Pair, changes: Iterable[Change], edits: NodeEdits) -> dict[str, str]:
    """Return the nodes whose relation in the state nothing will build again, each with that relation."""
    vacated = dict(_find_vacated_relations(pair, changes, edits))
    if not vacated:
        return {}
    still_built = {node.relation for node in pair.local.nodes.values() if node.enabled and _has_table(node)}
    if pair.is_retargeted:
        still_built |= _find_taken_over(pair, vacated)
    return {unique_id: relation for unique_id, relation in sorted(vacated.items()) if relation not in still_built}


def _find_relation_in_state(pair: Pair, unique_id: str) -> str | None:
    """Return the name under which the state has this table, view or function, or None if it has none."""
    node = pair.state.nodes.get(unique_id)
    if node is None:
        return None
    if node.type == "function" and not node.relation:  # 1.11 writes no `relation_name` for it.
        entry = pair.state.entry(unique_id)
        parts = [text(entry.get(key)) for key in LOCATION_KEYS]
        return ".".join(filter(None, parts))
    if node.type == "function" or _has_table(node):
        return node.relation
    return None


def _find_vacated_relations(pair: Pair, changes: Iterable[Change], edits: NodeEdits) -> Iterator[tuple[str, str]]:
    """Yield the id and the state's relation of each node that an edit removed, moved, or left with no table."""
    for change in changes:
        unique_id = change.unique_id
        old_node, node = pair.state.nodes.get(unique_id), pair.local.nodes.get(unique_id)
        if not old_node or not _has_table(old_node) or not change.may_be_edit or change.in_branch is False:
            continue
        if node and node.enabled and _has_table(node):
            has_moved = node.relation != old_node.relation and edits[unique_id].has_moved
            if not has_moved or _may_stay_in_production(pair, unique_id):
                continue
        if not is_external(pair.state.entry(unique_id)):  # Another project builds such a one.
            yield unique_id, old_node.relation


def _may_stay_in_production(pair: Pair, unique_id: str) -> bool:
    """Return True if a node's move may be the target's doing, which an edit to a naming macro keeps us from telling."""
    if not pair.has_state or not pair.macros.naming_edits or pair.targets.are_known_alike:
        return False
    return _place_of(pair.state.entry(unique_id)) == _place_of(pair.local.entry(unique_id))


def _find_taken_over(pair: Pair, vacated: Mapping[str, str]) -> set[str]:
    """Return those of the vacated relations that some local node would build under the state's target.

    The local relations are another target's, so this goes by what the project says of each node's place.
    """
    table_names = {_table_name_of(relation) for relation in vacated.values()}
    local_places = set()
    for unique_id, node in pair.local.nodes.items():
        if _has_table(node) and _table_name_of(node.relation) in table_names:
            local_places.add(_place_of(pair.local.entry(unique_id)))
    return {
        relation for unique_id, relation in vacated.items() if _place_of(pair.state.entry(unique_id)) in local_places
    }


def _has_table(node: Node) -> bool:
    """Return True if dbt builds a table or view for this node."""
    return node.type in RELATION_KINDS and node.materialized != "ephemeral" and bool(node.relation)


def _unquote(relation: str) -> str:
    """Return a relation's name without quotes, in lower case."""
    return relation.replace('"', "").replace("`", "").lower()


def _table_name_of(relation: str) -> str:
    return relation.rpartition(".")[2]


def _place_of(entry: RawEntry) -> str:
    """Return the node's alias and its raw database and schema configs, as one text that no target changes."""
    return str([entry.get("alias"), *(entry["unrendered_config"].get(key) for key in PLACING_KEYS)])
