"""What a change means for tables: those that a run defers to, and those that are left behind."""

from collections.abc import Collection, Iterable, Iterator

from manifest_guard.changes.edits import NodeEdits
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.configs import LOCATION_KEYS, PLACING_KEYS
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, is_external, text
from manifest_guard.manifest.index import Node
from manifest_guard.results.changes import Change


def find_deferrals(pair: Pair, selected: Collection[str]) -> dict[str, str | None]:
    """Each unselected parent of the selection, with its relation in the state, or None if it has none there."""
    parents = set(pair.local.find_inputs(selected)).difference(selected)
    nodes = pair.local.nodes
    deferred = (key for key in sorted(parents) if _has_table(nodes[key]) or nodes[key].type == "function")
    return {key: _relation_in_state(pair, key) for key in deferred}


def find_undeferred_sources(pair: Pair, selected: Collection[str]) -> dict[str, str]:
    """The sources that the selection reads in another place than the state did, with their local relations."""
    nodes, state = pair.local.nodes, pair.state.nodes
    sources = (key for key, node in nodes.items() if node.type == "source" and key in state)
    moved = {key for key in sources if _unquoted(nodes[key].relation) != _unquoted(state[key].relation)}
    read = moved.intersection(pair.local.find_inputs(selected)) if moved else ()
    return {key: nodes[key].relation for key in sorted(read)}


def _relation_in_state(pair: Pair, unique_id: str) -> str | None:
    node = pair.state.nodes.get(unique_id)
    if node and node.type == "function":  # 1.11 writes no relation_name for it
        entry = pair.state.entry(unique_id)
        return node.relation or ".".join(filter(None, (text(entry.get(key)) for key in LOCATION_KEYS)))
    return node.relation if node and _has_table(node) else None


def _unquoted(relation: str) -> str:
    return relation.replace('"', "").replace("`", "").lower()


def left_behind(pair: Pair, changes: Iterable[Change], edits: NodeEdits) -> dict[str, str]:
    """The nodes whose relation in the state nothing will build again, with that relation."""
    leaving = {key: pair.state.nodes[key].relation for key in _leaving(pair, changes, edits)}
    if not leaving:
        return {}
    taken = {node.relation for node in pair.local.nodes.values() if node.enabled and _has_table(node)}
    if pair.retargeted:  # local names are another target's, so match on what the project says
        names = {_name(relation) for relation in leaving.values()}
        namesakes = (
            key for key, node in pair.local.nodes.items() if _has_table(node) and _name(node.relation) in names
        )
        places = {_place(pair.local.entry(key)) for key in namesakes}
        taken |= {relation for key, relation in leaving.items() if _place(pair.state.entry(key)) in places}
    return {key: relation for key, relation in sorted(leaving.items()) if relation not in taken}


def _leaving(pair: Pair, changes: Iterable[Change], edits: NodeEdits) -> Iterator[str]:
    for change in changes:
        before, after = pair.state.nodes.get(change.unique_id), pair.local.nodes.get(change.unique_id)
        if not before or not _has_table(before) or not change.may_be_edit:
            continue
        relation = after.relation if after and after.enabled and _has_table(after) else None
        if relation == before.relation or (relation and not edits[change.unique_id].has_moved):
            continue
        if not is_external(pair.state.entry(change.unique_id)):  # which another project builds
            yield change.unique_id


def _has_table(node: Node) -> bool:
    return node.type in RELATION_KINDS and node.materialized != "ephemeral" and bool(node.relation)


def _name(relation: str) -> str:
    return relation.rpartition(".")[2]


def _place(entry: RawEntry) -> str:
    return str([entry.get("alias"), *(entry["unrendered_config"].get(key) for key in PLACING_KEYS)])
