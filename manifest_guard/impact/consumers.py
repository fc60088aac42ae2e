"""Other projects that read this one: as a package, through dbt-loom, or through dbt Mesh."""

from collections.abc import Iterator

from manifest_guard.impact.edits import NO_EDIT
from manifest_guard.impact.locating import sources_of
from manifest_guard.impact.outcomes import SAME, NodeOutcome
from manifest_guard.impact.walk import Walk
from manifest_guard.manifest.entry import RELATION_KINDS, name_of, package_of
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import AffectedNode, BrokenNode, NodeImpact, UncheckedNode
from manifest_guard.sql.models import SqlProject
from manifest_guard.words import short_name

_GONE = NodeOutcome(NodeImpact("unknown"), is_gone=True)


class Consumer:
    def __init__(self, side: ManifestIndex, upstream: Walk) -> None:
        self.manifest, self._upstream = side, upstream
        self._project = SqlProject(side)
        self.name = self._project.macro_index.project
        ours = upstream.old.macro_index.project
        mentioned = {*side.nodes, *(parent for node in side.nodes.values() for parent in node.parents)}
        self._ours = {key for key in mentioned if package_of(key) == ours} if ours != self.name else set()
        self.walk = Walk(
            self._project, self._project, lambda *_: NO_EDIT, {key: self._outcome(key) for key in self._ours}
        )
        self.walk.run(())

    def _outcome(self, unique_id: str) -> NodeOutcome:
        old, new = self._upstream.old, self._upstream.new
        if not old.has(unique_id):
            return SAME
        if not new.has(unique_id):
            return _GONE if not self._has_successor(unique_id) else NodeOutcome(NodeImpact("unknown"))
        is_package = unique_id in self.manifest.nodes and bool(self.manifest.entry(unique_id)["raw_code"])
        is_narrowed = old.manifest.nodes[unique_id].is_public and not new.manifest.nodes[unique_id].is_public
        was_private, is_private = (each.manifest.entry(unique_id).get("access") == "private" for each in (old, new))
        if (is_narrowed and not is_package) or (is_private and not was_private and self._is_outside_group(unique_id)):
            return _GONE
        return self._upstream.outcomes.get(unique_id, SAME)

    def _is_outside_group(self, unique_id: str) -> bool:
        """Whether none of this project's readers of a private model is in its group."""
        group = self._upstream.new.manifest.entry(unique_id)["config"].get("group")
        readers = (
            key for key, node in self.manifest.nodes.items() if unique_id in node.parents and key not in self._ours
        )
        return all(self.manifest.entry(key)["config"].get("group") != group or not group for key in readers)

    def _has_successor(self, unique_id: str) -> bool:
        """A `ref` that names no version goes on to the latest one."""
        name, _, version = name_of(unique_id).partition(".v")
        new = self._upstream.new
        namesakes = (key for key in new.manifest.nodes if name_of(key).partition(".v")[0] == name and new.has(key))
        if not any(
            package_of(key) == package_of(unique_id) and new.manifest.nodes[key].type in RELATION_KINDS
            for key in namesakes
        ):
            return False
        readers = (self.manifest.entry(key) for key, node in self.manifest.nodes.items() if unique_id in node.parents)
        refs = [
            ref
            for entry in readers
            if isinstance(entry.get("refs"), list)
            for ref in entry["refs"]
            if isinstance(ref, dict)
        ]
        return not version or not all(str(ref.get("version")) == version for ref in refs if ref.get("name") == name)

    def broken(self) -> Iterator[BrokenNode]:
        for broken in sources_of(self.walk.accusations, self._project, files=None):
            yield broken._replace(consumer=self.name)

    def unchecked(self) -> Iterator[UncheckedNode]:
        broken = {each.unique_id for each, _ in self.walk.accusations}
        for key in sorted(self.walk.outcomes.keys() - self._ours - broken):
            if doubt := self.walk.outcomes[key].doubt:
                yield UncheckedNode(key, doubt.kind, doubt.reason, self.name)

    def affected(self) -> Iterator[AffectedNode]:
        """Its models and exposures that read this project directly."""
        outcomes = self.walk.outcomes
        for key in sorted(outcomes.keys() - self._ours):
            node = self.manifest.nodes[key]
            through = [each for each in node.parents if each in self._ours and outcomes[each].impact.effect != "none"]
            if through and outcomes[key].impact.effect != "none" and node.type in (*RELATION_KINDS, "exposure"):
                yield AffectedNode(key, "consumer", short_name(key), self.name, through=through)
