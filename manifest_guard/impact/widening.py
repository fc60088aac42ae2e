"""Carrying a change to the nodes that it reaches by ways that the SQL's lineage does not follow."""

from collections.abc import Collection, Iterable, Mapping

from manifest_guard.impact.outcomes import NodeOutcome
from manifest_guard.impact.unrecorded import UnrecordedParents
from manifest_guard.impact.walk import Walk
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import NodeImpact, Phrase, UncheckedNode
from manifest_guard.words import short_name

_NO_EFFECT = NodeImpact("none")


class Widening:
    """`nodes` starts as the walk's impacts, and each step can only make them stronger."""

    def __init__(self, walk: Walk, unrecorded: UnrecordedParents) -> None:
        self._walk, self._unrecorded = walk, unrecorded
        self.nodes = {key: outcome.impact for key, outcome in walk.outcomes.items()}
        self.readers: set[str] = set()
        """The nodes that differ through a parent which the manifest does not record."""
        self.hook_users: set[str] = set()
        """Those of them that use what an edited `on-run` hook creates."""
        self.unchecked: list[UncheckedNode] = []
        self._visited: set[str] = set()

    def through_unrecorded_parents(self, changes: Iterable[Change], moved: set[str]) -> None:
        gone = set(moved)
        for change in changes:
            kind = kind_of(change.unique_id)
            if not change.may_be_edit:
                continue
            if kind == "operation":
                users = self._unrecorded.users_of_hook(change.unique_id)
                self.readers.update(users)
                self.hook_users.update(users)
                self._widen(dict.fromkeys(users, _reads("what an edited on-run hook creates")))
            elif kind in RELATION_KINDS and self._loses_its_table(change.unique_id):
                gone.add(change.unique_id)
        pending = [*gone, *(key for key, impact in self.nodes.items() if impact.effect != "none")]
        followed: set[str] = set()
        while pending:
            parent = pending.pop()
            if parent not in followed and kind_of(parent) in RELATION_KINDS:
                followed.add(parent)
                pending += self._follow(parent, parent in gone)

    def through_variables(self, readers: Collection[str], selected: Iterable[str]) -> None:
        """A var may have changed with the edit, so no node that dbt selects is proved the same if it reads one."""
        reading = {*readers, *self._users_of_hooks(readers)}
        self._widen({key: _reads("a var whose old value is not known") for key in selected if key in reading})

    def through_dispatch(self, macros: Collection[str]) -> None:
        """`macros` are those that now lead to another implementation, though no macro was edited."""
        nodes = self._walk.new.manifest.nodes if macros else {}
        callers = [key for key, node in nodes.items() if node.enabled and any(each in macros for each in node.macros)]
        reason = "a macro that it calls is now dispatched to another package"
        self.readers.update(callers)
        self.unchecked += (UncheckedNode(key, "jinja", reason) for key in callers)
        self._widen(dict.fromkeys(callers, Phrase(reason)))

    def _users_of_hooks(self, unique_ids: Iterable[str]) -> list[str]:
        hooks = (key for key in unique_ids if kind_of(key) == "operation")
        return [user for key in hooks for user in self._unrecorded.users_of_hook(key)]

    def _loses_its_table(self, unique_id: str) -> bool:
        old, new = self._walk.old, self._walk.new
        if not old.has(unique_id) or old.manifest.nodes[unique_id].materialized == "ephemeral":
            return False
        return not new.has(unique_id) or new.manifest.nodes[unique_id].materialized == "ephemeral"

    def _follow(self, parent: str, is_gone: bool) -> list[str]:
        """Widen the nodes that read this table with no `ref`. Return all that differ only now."""
        nodes, name = self._walk.new.manifest.nodes, short_name(parent)
        readers = [key for key in self._unrecorded.readers.get(parent, ()) if _is_read(key, self._walk)]
        if not is_gone:  # The walk has followed each source that it could take for a child.
            self.readers.update(key for key in readers if key in self._walk.builders)
            readers = [key for key in readers if key not in self._walk.builders]
        if is_gone:
            reason = f"it reads the table of {name} with no ref, and dbt no longer builds it there"
            self.unchecked += (UncheckedNode(key, "name", reason) for key in readers)
        elif _may_break_readers(self._walk.outcomes.get(parent)):
            reason = f"it reads the table of {name} with no ref, and the columns of that table may change"
            self.unchecked += (UncheckedNode(key, "name", reason) for key in readers)
        # The lineage has followed a table that its reader also has as a parent.
        readers = [key for key in readers if parent not in nodes[key].parents]
        # A hook that reads the table makes something of it, which its users then read.
        readers += self._users_of_hooks(readers)
        readers = [key for key in readers if key != parent and kind_of(key) != "operation"]
        self.readers.update(readers)
        return self._widen(dict.fromkeys(readers, _reads(f"the table of {name} with no ref")))

    def _widen(self, reasons: Mapping[str, Phrase]) -> list[str]:
        """Withdraw the proof of the same rows from these nodes and from all below. Return those that had one."""
        queue, widened = [(key, reason) for key, reason in reasons.items() if key not in self._visited], []
        self._visited.update(reasons)
        for key, reason in queue:
            impact = self.nodes.get(key, _NO_EFFECT)
            if impact.effect in ("none", "columns"):
                self.nodes[key] = impact._replace(
                    effect="unknown",
                    phrases=[*impact.phrases, reason],
                    edited=impact.edited and impact.effect != "none",
                )
                widened.append(key)
            for child in self._walk.children.get(key, ()):
                if child not in self._visited:
                    self._visited.add(child)
                    queue.append((child, _reads(f"{short_name(key)}, which may differ in any way")))
        return widened


def _reads(what: str) -> Phrase:
    return Phrase(f"reads {what}", is_inherited=True)


def _is_read(unique_id: str, walk: Walk) -> bool:
    return kind_of(unique_id) != "source" or unique_id in walk.children


def _may_break_readers(outcome: NodeOutcome | None) -> bool:
    """A parent whose own columns were not traced is unchecked already."""
    return bool(outcome and outcome.reshaped is not None)
