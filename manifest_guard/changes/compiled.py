"""The same source that compiled to other SQL, as after a change to a `var`.

Only two manifests from `dbt compile` show this, and no engine selects a node for it.
"""

import re
from functools import cached_property

from manifest_guard.changes.causes.code import find_code_influence
from manifest_guard.changes.causes.explanation import UNKNOWN, Explanation
from manifest_guard.changes.evidence import Evidence
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, OTHERS, TARGET, VARIABLE
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.manifest.jinja import find_incremental_branches
from manifest_guard.results.changes import Cause, Reason

# This finds what changes with every invocation: the timestamp of `run_started_at`, and the UUID of `invocation_id`.
_PER_RUN = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# An identifier is in double quotes, backticks or brackets, or is bare.
_IDENTIFIER = r'(?:"[^"\n]{1,255}"|`[^`\n]{1,255}`|\[[^\]\n]{1,255}\]|[\w$]+)'
# This finds two to four identifiers, from `schema.table` to `database.schema.table.column`.
_DOTTED_NAME = re.compile(rf"(?<![\w$]){_IDENTIFIER}(?:\.{_IDENTIFIER}){{1,3}}")


class CompiledChanges:
    """A comparer of compiled SQL that sees past where and when each manifest was compiled."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    def find_evidence(self, unique_id: str, old: RawEntry, new: RawEntry) -> list[Evidence]:
        """Return one piece of evidence if the node's compiled SQL really differs, and otherwise none.

        Its reason holds both texts with the local names of relations.
        """
        before, after = text(old.get("compiled_code")), text(new.get("compiled_code"))
        if not before or not after:
            return []
        if new.get("test_metadata") and not self._pair.same_writer:  # Each dbt has its own SQL for a generic test.
            return []
        if any(parent in self._edited_ephemerals for parent in self._pair.local.nodes[unique_id].parents):
            return []
        before, after = self._use_local_relations(unique_id, before), self._use_local_relations(unique_id, after)
        if _is_same_query(before, after, new["raw_code"]):
            return []
        explanation = self._explain(unique_id, new, before, after)
        reason = Reason(None, ("compiled_code",), before, after, cause=explanation.cause)
        return [Evidence(reason, explanation.kind, matters=True)]

    def _explain(self, unique_id: str, new: RawEntry, before: str, after: str) -> Explanation:
        """Return why the same code compiled to these two texts.

        Only the target and the clock are sure to be no edit: any variable may have been given another value.
        """
        pair = self._pair
        influence = find_code_influence(pair, new)
        sources = influence.sources
        if not sources & {CLOCK, TARGET, ENVIRONMENT, VARIABLE}:
            return UNKNOWN
        message = f"the same code compiles to other SQL, and reads {influence}"
        reads_other_target = TARGET in sources and pair.is_retargeted
        reads_no_more = not sources & {ENVIRONMENT, VARIABLE, OTHERS} and not self._has_ephemeral_parent(unique_id)
        has_no_other_cause = (CLOCK in sources or reads_other_target) and reads_no_more
        if has_no_other_cause or (reads_other_target and pair.targets.explain(before, after)):
            cause_id = "clock" if CLOCK in sources else "follows-target"
            return Explanation("environment", Cause(cause_id, message))
        return Explanation("unknown", Cause("variable", message))

    def _has_ephemeral_parent(self, unique_id: str) -> bool:
        return any(parent in self._ephemerals for parent in self._pair.local.nodes[unique_id].parents)

    def _use_local_relations(self, unique_id: str, sql: str) -> str:
        """Return a node's SQL with the local name in place of each relation of the state.

        The local SQL needs this too, since a deferred compile gives it the state's names.
        """
        # The SQL of an ephemeral parent may name any relation, and not only those of the node's own parents.
        if self._moved_relations and self._has_ephemeral_parent(unique_id):
            return _DOTTED_NAME.sub(lambda match: self._use_local_name(match[0]), sql)
        for named_id in (unique_id, *self._pair.local.nodes[unique_id].parents):
            old_node = self._pair.state.nodes.get(named_id)
            if old_node and old_node.relation in self._moved_relations:
                sql = sql.replace(old_node.relation, self._moved_relations[old_node.relation])
        return sql

    def _use_local_name(self, name: str) -> str:
        """Return the local form of a dotted name, which may be a relation or one of its columns."""
        if local_name := self._moved_relations.get(name):
            return local_name
        relation, _, column = name.rpartition(".")
        if relation in self._moved_relations:
            return f"{self._moved_relations[relation]}.{column}"
        return name

    @cached_property
    def _moved_relations(self) -> dict[str, str]:
        """The local name for each relation of the state that has another."""
        old_nodes = self._pair.state.nodes
        moved = {}
        for unique_id, node in self._pair.local.nodes.items():
            old_node = old_nodes.get(unique_id)
            if old_node and old_node.relation and old_node.relation != node.relation:
                moved[old_node.relation] = node.relation
        return moved

    @cached_property
    def _ephemerals(self) -> set[str]:
        return {unique_id for unique_id, node in self._pair.local.nodes.items() if node.materialized == "ephemeral"}

    @cached_property
    def _edited_ephemerals(self) -> set[str]:
        """The ephemeral models that are edited, or hold the SQL of one that is. They explain their readers' SQL."""
        edited = set(filter(self._is_edited, self._ephemerals))
        return edited | self._ephemerals.intersection(self._pair.local.find_inlining_nodes(edited))

    def _is_edited(self, unique_id: str) -> bool:
        """Return True if a model is new, runs an edited macro, or has other code."""
        pair = self._pair
        if unique_id not in pair.state.nodes or pair.macros.find_edited(pair.local.nodes[unique_id]):
            return True
        old, new = pair.state.entry(unique_id)["raw_code"], pair.local.entry(unique_id)["raw_code"]
        return bool(old.replace("\r\n", "\n") != new.replace("\r\n", "\n"))


def _is_same_query(before: str, after: str, raw_code: str) -> bool:
    """Return True if two texts differ only by whitespace, by the invocation, or by an `is_incremental()` branch."""
    shorter, longer = sorted((_PER_RUN.sub("", sql).split() for sql in (before, after)), key=len)
    if shorter == longer:
        return True
    # One compile may have taken the branch, because its table existed, where the other did not.
    return bool(find_incremental_branches(raw_code)) and _is_subsequence(shorter, longer)


def _is_subsequence(shorter: list[str], longer: list[str]) -> bool:
    """Return True if all the words of `shorter` are in `longer`, in the same order."""
    remaining = iter(longer)  # Each `in` uses this up as far as the word that it finds.
    return all(word in remaining for word in shorter)
