"""Who reads what changed: exposures, public models, groups and semantic models."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from manifest_guard.manifest.entry import RELATION_KINDS, mapping, strings, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import AffectedNode, NodeImpact
from manifest_guard.words import short_name


def affected_by(side: ManifestIndex, nodes: Mapping[str, NodeImpact]) -> Iterator[AffectedNode]:
    differing = {key for key, impact in nodes.items() if impact.effect != "none"}
    members = defaultdict(list)
    for key in sorted(differing):
        node = side.nodes[key]
        through = [parent for parent in node.parents if parent in differing]
        if node.type == "exposure" and through:
            entry = side.entry(key)
            yield AffectedNode(key, "exposure", short_name(key), text(entry.get("type")), owner_of(entry), through)
        elif node.type == "semantic_model" and through:
            yield AffectedNode(key, "semantic_model", short_name(key), through=through)
        elif node.is_public and node.type == "model":
            yield AffectedNode(key, "public_model", short_name(key), through=[key])
        if node.type in RELATION_KINDS and side.groups:
            entry = side.entry(key)
            members[text(entry.get("group") or entry["config"].get("group"))].append(key)
    for key, group in sorted(side.groups.items()):
        if held := members.get(text(group.get("name"))):
            yield AffectedNode(key, "group", short_name(key), owner=owner_of(group), through=held)


def owner_of(entry: Mapping[str, object]) -> str:
    owner = mapping(entry.get("owner"))
    return text(owner.get("name")) or ", ".join(strings(owner.get("email")))


def semantic_model_reads(entry: Mapping[str, object], impact: NodeImpact) -> bool:
    """Each of its entities, dimensions and measures is an expression or a column's name."""
    if impact.effect != "columns" or not entry.get("measures"):
        return True
    words = set(re.findall(r"\w+", str([entry.get(key) for key in ("entities", "dimensions", "measures")]).lower()))
    names = [name.lower() for name in (*impact.added, *impact.removed, *impact.changed)]
    return any(name in words or not name.isidentifier() for name in names)
