"""The same source that compiled to other SQL, as after a change to a `var`."""

import re
from functools import cached_property

from manifest_guard.changes.causes.code import influence_on
from manifest_guard.changes.causes.explanation import Explanation
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, OTHERS, TARGET, VARIABLE
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.manifest.jinja import find_incremental_branches
from manifest_guard.results.changes import Cause

# What changes with every invocation: `run_started_at` and `invocation_id`.
_PER_RUN = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PART = r'(?:"[^"\n]{1,255}"|`[^`\n]{1,255}`|\[[^\]\n]{1,255}\]|[\w$]+)'
_DOTTED_NAME = re.compile(rf"(?<![\w$]){_PART}(?:\.{_PART}){{1,3}}")


class CompiledChanges:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def texts(self, unique_id: str, old: RawEntry, new: RawEntry) -> tuple[str, str] | None:
        """Both texts with the local relation names, if they differ by more than where and when they were made."""
        before, after = text(old.get("compiled_code")), text(new.get("compiled_code"))
        if not before or not after or (new.get("test_metadata") and not self._pair.same_writer):
            return None
        if any(parent in self._edited_ephemerals for parent in self._pair.local.nodes[unique_id].parents):
            return None
        before, after = self._with_local_relations(unique_id, before), self._with_local_relations(unique_id, after)
        shorter, longer = sorted((_PER_RUN.sub("", sql).split() for sql in (before, after)), key=len)
        if shorter == longer or (find_incremental_branches(new["raw_code"]) and _is_part_of(shorter, longer)):
            return None
        return before, after

    def verdict(self, unique_id: str, new: RawEntry, texts: tuple[str, str]) -> Explanation:
        """Only the target and the clock are sure to be no edit: any variable may have been given another value."""
        pair = self._pair
        influence = influence_on(pair, new)
        sources = influence.sources
        if not sources & {CLOCK, TARGET, ENVIRONMENT, VARIABLE}:
            return Explanation("unknown")
        message = f"the same code compiles to other SQL, and reads {influence}"
        is_explained = CLOCK in sources or (TARGET in sources and pair.retargeted)
        is_alone = not sources & {ENVIRONMENT, VARIABLE, OTHERS} and not self._has_ephemeral_parent(unique_id)
        if (is_explained and is_alone) or (TARGET in sources and pair.retargeted and pair.targets.explain(*texts)):
            return Explanation("environment", Cause("clock" if CLOCK in sources else "follows-target", message))
        return Explanation("unknown", Cause("variable", message))

    def _has_ephemeral_parent(self, unique_id: str) -> bool:
        return any(parent in self._ephemerals for parent in self._pair.local.nodes[unique_id].parents)

    def _with_local_relations(self, unique_id: str, sql: str) -> str:
        """A deferred compile has the state's names on the local side too."""
        state, local = self._pair.state.nodes, self._pair.local.nodes
        if self._moved and self._has_ephemeral_parent(unique_id):  # its SQL holds that of any number of others
            return _DOTTED_NAME.sub(lambda name: self._relocated(name[0]), sql)
        for key in (unique_id, *local[unique_id].parents):
            if key in state and state[key].relation in self._moved:
                sql = sql.replace(state[key].relation, self._moved[state[key].relation])
        return sql

    def _relocated(self, name: str) -> str:
        relation, _, column = name.rpartition(".")
        return self._moved.get(name) or (f"{self._moved[relation]}.{column}" if relation in self._moved else name)

    @cached_property
    def _moved(self) -> dict[str, str]:
        state = self._pair.state.nodes
        both = ((state[key].relation, node.relation) for key, node in self._pair.local.nodes.items() if key in state)
        return {old: new for old, new in both if old and old != new}

    @cached_property
    def _ephemerals(self) -> set[str]:
        return {key for key, node in self._pair.local.nodes.items() if node.materialized == "ephemeral"}

    @cached_property
    def _edited_ephemerals(self) -> set[str]:
        """Those that are edited, or hold the SQL of one that is."""
        local = self._pair.local
        edited = set(filter(self._is_edited, self._ephemerals))
        return edited | self._ephemerals.intersection(local.find_inlining_nodes(edited))

    def _is_edited(self, unique_id: str) -> bool:
        pair = self._pair
        if unique_id not in pair.state.nodes or pair.macros.real(pair.local.nodes[unique_id]):
            return True
        old, new = (side.entry(unique_id)["raw_code"].replace("\r\n", "\n") for side in (pair.state, pair.local))
        return bool(old != new)


def _is_part_of(shorter: list[str], longer: list[str]) -> bool:
    """True when one side took the `is_incremental()` branch, because its table existed, and the other did not."""
    remaining = iter(longer)
    return all(word in remaining for word in shorter)
