"""Who a change reaches outside the project's own SQL.

Within the project, those are exposures, semantic models, public models and groups. Beyond it, they are its consumers:
other projects that read it as a package, through dbt-loom, or through dbt Mesh.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from manifest_guard.impact.break_lines import add_sources
from manifest_guard.impact.downstream import FollowedChange, LinkedGraph, follow_change, report_gone_parent
from manifest_guard.impact.edits import NO_EDIT
from manifest_guard.impact.outcomes import SAME, NodeOutcome
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of, mapping, name_of, package_of, strings, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import AffectedNode, BrokenNode, NodeImpact, UncheckedNode
from manifest_guard.sql.introspection import InferringProject
from manifest_guard.sql.models import SqlProject
from manifest_guard.words import short_name

_GONE = NodeOutcome(NodeImpact("unknown"), is_gone=True)
_REPLACED = NodeOutcome(NodeImpact("unknown"))


class ConsumerImpact(NamedTuple):
    """What the change does to one other project."""

    name: str
    manifest: ManifestIndex
    affected: list[AffectedNode]
    broken: list[BrokenNode]
    unchecked: list[UncheckedNode]


def find_affected(manifest: ManifestIndex, impacts: Mapping[str, NodeImpact]) -> Iterator[AffectedNode]:
    """Yield the project's exposures, semantic models, public models and groups that the change reaches."""
    differing = {unique_id for unique_id, impact in impacts.items() if impact.effect != "none"}
    members_by_group = defaultdict(list)
    for unique_id in sorted(differing):
        node = manifest.nodes[unique_id]
        through = [parent for parent in node.parents if parent in differing]
        if node.type == "exposure" and through:
            entry = manifest.entry(unique_id)
            exposure_type, owner = text(entry.get("type")), read_owner(entry)
            yield AffectedNode(unique_id, "exposure", short_name(unique_id), exposure_type, owner, through)
        elif node.type == "semantic_model" and through:
            yield AffectedNode(unique_id, "semantic_model", short_name(unique_id), through=through)
        elif node.is_public and node.type == "model":
            yield AffectedNode(unique_id, "public_model", short_name(unique_id), through=[unique_id])
        if node.type in RELATION_KINDS and manifest.groups:
            entry = manifest.entry(unique_id)
            members_by_group[text(entry.get("group") or entry["config"].get("group"))].append(unique_id)
    for unique_id, group in sorted(manifest.groups.items()):
        if members := members_by_group.get(text(group.get("name"))):
            yield AffectedNode(unique_id, "group", short_name(unique_id), owner=read_owner(group), through=members)


def read_owner(entry: Mapping[str, object]) -> str:
    """Return the name of the owner of an exposure or a group, or else their email addresses."""
    owner = mapping(entry.get("owner"))
    return text(owner.get("name")) or ", ".join(strings(owner.get("email")))


def check_consumer(consumer: ManifestIndex, upstream: FollowedChange) -> ConsumerImpact:
    """Follow the upstream project's change on through a project that reads it."""
    project = InferringProject(consumer)
    name = project.macro_index.project
    upstream_name = upstream.old.macro_index.project
    upstream_ids = set()
    if upstream_name != name:
        mentioned = set(consumer.nodes).union(*(node.parents for node in consumer.nodes.values()))
        upstream_ids = {unique_id for unique_id in mentioned if package_of(unique_id) == upstream_name}

    # The consumer itself is not edited, so its one manifest is both the old and the new side.
    outcomes = {unique_id: _find_outcome_for(consumer, unique_id, upstream, upstream_ids) for unique_id in upstream_ids}
    graph = LinkedGraph(consumer.children, builders={})
    followed = follow_change(project, project, graph, (), lambda _old, _new: NO_EDIT, upstream_outcomes=outcomes)

    # A model that became private is not gone for the readers in its group, but it is for the models outside it.
    breaks = list(followed.breaks)
    for unique_id, outcome in outcomes.items():
        if not outcome.is_gone and _has_become_private(unique_id, upstream):
            _, outside = _split_readers_by_group(consumer, unique_id, upstream, upstream_ids)
            breaks += (report_gone_parent(reader, unique_id) for reader in outside if kind_of(reader) == "model")

    unchecked = []
    for unique_id in sorted(followed.outcomes.keys() - upstream_ids - followed.broken_ids):
        if doubt := followed.outcomes[unique_id].doubt:
            unchecked.append(UncheckedNode(unique_id, doubt.kind, doubt.reason, consumer=name))
    return ConsumerImpact(
        name=name,
        manifest=consumer,
        affected=list(_find_direct_readers(followed, upstream_ids, name)),
        broken=[broken._replace(consumer=name) for broken in add_sources(breaks, project, files=None)],
        unchecked=unchecked,
    )


def _find_outcome_for(
    consumer: ManifestIndex, unique_id: str, upstream: FollowedChange, upstream_ids: Set[str]
) -> NodeOutcome:
    """Return an upstream node's outcome as the consumer sees it: one that it may no longer `ref` is gone."""
    if not upstream.old.has(unique_id):
        return SAME
    old, new = upstream.old.manifest, upstream.new.manifest
    if not upstream.new.has(unique_id):
        if _has_successor(consumer, unique_id, upstream.new):
            return _REPLACED
        return _GONE

    # A project that installs the upstream one as a package holds its code, and may `ref` a model that is not public.
    is_installed = unique_id in consumer.nodes and bool(consumer.entry(unique_id)["raw_code"])
    is_no_longer_public = old.nodes[unique_id].is_public and not new.nodes[unique_id].is_public
    if is_no_longer_public and not is_installed:
        return _GONE
    if _has_become_private(unique_id, upstream):
        inside, _ = _split_readers_by_group(consumer, unique_id, upstream, upstream_ids)
        if not inside:
            return _GONE
    return upstream.outcomes.get(unique_id, SAME)


def _has_become_private(unique_id: str, upstream: FollowedChange) -> bool:
    if not upstream.old.has(unique_id) or not upstream.new.has(unique_id):
        return False
    old, new = upstream.old.manifest.entry(unique_id), upstream.new.manifest.entry(unique_id)
    return new.get("access") == "private" and old.get("access") != "private"


def _split_readers_by_group(
    consumer: ManifestIndex, unique_id: str, upstream: FollowedChange, upstream_ids: Set[str]
) -> tuple[list[str], list[str]]:
    """Return the consumer's own readers of an upstream model that are in its group, and those that are not."""
    group = upstream.new.manifest.entry(unique_id)["config"].get("group")
    inside, outside = [], []
    for reader in _list_readers(consumer, unique_id):
        if reader in upstream_ids:
            continue
        if group and consumer.entry(reader)["config"].get("group") == group:
            inside.append(reader)
        else:
            outside.append(reader)
    return inside, outside


def _has_successor(consumer: ManifestIndex, removed_id: str, upstream: SqlProject) -> bool:
    """Return True if a `ref` of the consumer's to a removed node goes on to another of the same name.

    A `ref` that names no version goes on to the latest one.
    """
    name, _, version = name_of(removed_id).partition(".v")
    if not _has_relation_named(upstream, package_of(removed_id), name):
        return False
    if not version:
        return True
    for reader in _list_readers(consumer, removed_id):
        refs = consumer.entry(reader).get("refs")
        if not isinstance(refs, list):
            continue
        for ref in refs:
            if isinstance(ref, dict) and ref.get("name") == name and str(ref.get("version")) != version:
                return True
    return False


def _has_relation_named(project: SqlProject, package: str, name: str) -> bool:
    """Return True if the package has an enabled model, seed or snapshot of this name, in any version."""
    for unique_id, node in project.manifest.nodes.items():
        has_name = name_of(unique_id).partition(".v")[0] == name
        if has_name and node.enabled and node.type in RELATION_KINDS and package_of(unique_id) == package:
            return True
    return False


def _list_readers(manifest: ManifestIndex, parent: str) -> list[str]:
    return [unique_id for unique_id, node in manifest.nodes.items() if parent in node.parents]


def _find_direct_readers(
    followed: FollowedChange, upstream_ids: Set[str], consumer_name: str
) -> Iterator[AffectedNode]:
    """Yield the consumer's models, snapshots and exposures that differ, and read an upstream node that does."""
    differing = {unique_id for unique_id, outcome in followed.outcomes.items() if outcome.impact.effect != "none"}
    for unique_id in sorted(differing - upstream_ids):
        node = followed.new.manifest.nodes[unique_id]
        through = [parent for parent in node.parents if parent in upstream_ids and parent in differing]
        if through and node.type in (*RELATION_KINDS, "exposure"):
            yield AffectedNode(unique_id, "consumer", short_name(unique_id), type=consumer_name, through=through)
