"""The scan that proves whether deferral happened, from where the compiled SQL of the selected nodes really reads.

After `dbt compile`, `run` or `build`, only the selected nodes have `compiled_code`. In it, a ref to an unselected
parent has become either the state's relation, such as `shop.analytics.orders`, or the target's, such as
`shop.ci.orders`. The SQL is searched for both names, and is not parsed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.findings import Finding, JsonPath, Occurrence
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RELATION_KINDS, items, mapping, mapping_at, parents_of, text
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import DEFERRAL_CONFIRMED, DEFERRAL_NOT_APPLIED
from manifest_guard.words import count_noun

# Engines quote the same relation in different ways, and a Python model escapes the quotes.
_NO_QUOTES = str.maketrans("", "", '"`[]\\')
# A file time in whole seconds may come out of an archive, which rounds it down by up to this much.
_ARCHIVE_ROUNDING_SECONDS = 2


class CompiledRelation(NamedTuple):
    """The table or view that a ref to a node compiles to."""

    name: str
    """Its full name without quotes, in lower case."""
    seed_checksum: object = None
    """For a seed, its `checksum`, which shows whether the seed changed."""


def read_relation(entry: Any) -> CompiledRelation | None:
    """Return what a ref to this entry of `nodes` reads, or None if it is ephemeral or cannot be referred to."""
    if not isinstance(entry, dict) or entry.get("resource_type") not in RELATION_KINDS:
        return None
    name = entry.get("relation_name")
    if not isinstance(name, str) or mapping_at(entry, "config").get("materialized") == "ephemeral":
        return None
    name = _normalise(name)
    if not name:
        return None
    seed_checksum = entry.get("checksum") if entry["resource_type"] == "seed" else None
    return CompiledRelation(name, seed_checksum)


class DeferralScan:
    """A scan of the local manifest that finds whether its compiled SQL reads from the state or from the target."""

    def __init__(self, context: ScanContext, target: Path, state: Mapping[str, CompiledRelation]) -> None:
        """`target` is the local manifest's folder. `state` has the relation that a ref to each node should defer to."""
        self._target = target
        self._state = state
        self._v2_started_at: float | None = None
        """When the run that wrote the manifest started, if that was dbt v2 and the manifest says."""
        writer = find_writer_engine(context.metadata)
        started_at = parse_time(context.metadata.get("invocation_started_at"))
        if started_at and writer and writer.family == "v2":
            self._v2_started_at = started_at.timestamp()

        self._local: dict[str, CompiledRelation] = {}
        self._selected: set[str] = set()
        """The nodes that this run compiled or built."""
        self._replaced_from_state: set[str] = set()
        """The nodes marked `deferred`. dbt 1.7 puts the state's entry in their place, with the SQL compiled there."""
        self._waiting: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each parent whose entry is still to come, its children with the lines of their SQL that may name it."""
        self._readers_of_state: defaultdict[str, list[str]] = defaultdict(list)
        """For each parent, the children whose SQL names its relation in the state."""
        self._readers_of_target: defaultdict[str, list[str]] = defaultdict(list)
        """For each parent, the children whose SQL names its relation in the target."""
        self._foreign_keys: list[Occurrence] = []
        """The `to` of each foreign key of a compiled node, with the relation that it names as the value."""

    def feed(self, batch: Batch) -> None:
        """Take note of which nodes of a batch were selected, and of what their compiled SQL reads."""
        if batch.section != "nodes":
            return
        for unique_id, entry in batch.entries.items():
            if not isinstance(entry, dict):
                continue
            code = entry.get("compiled_code")
            if entry.get("deferred") is True:
                self._replaced_from_state.add(unique_id)
            elif code and isinstance(code, str) and not self._is_from_earlier_run(entry):
                self._selected.add(unique_id)
                self._add_child(unique_id, parents_of(entry), code)
                self._foreign_keys += _find_foreign_keys(unique_id, entry)
            elif entry.get("build_path"):
                self._selected.add(unique_id)

            if relation := read_relation(entry):
                self._local[unique_id] = relation
                for child, excerpt in self._waiting.pop(unique_id, ()):
                    self._add_reference(unique_id, child, excerpt)

    def _is_from_earlier_run(self, entry: Mapping[str, Any]) -> bool:
        """Return True if the node's file in target/compiled is older than the v2 run that wrote the manifest.

        v2 fills `compiled_code` from whatever is in that folder, even if an earlier run put it there.
        """
        if self._v2_started_at is None:
            return False
        path_in_compiled = str(entry.get("compiled_path")).replace("\\", "/").partition("/compiled/")[2]
        if not path_in_compiled:
            return False
        try:
            modified_at = (self._target / "compiled" / path_in_compiled).stat().st_mtime
        except (OSError, ValueError):
            return False
        if modified_at.is_integer():
            modified_at += _ARCHIVE_ROUNDING_SECONDS
        return modified_at < self._v2_started_at

    def _add_child(self, child: str, parents: list[str], code: str) -> None:
        """Search a compiled node's SQL for each parent that the state has, now or when the parent's entry arrives."""
        sql = ""
        for parent in dict.fromkeys(parents):
            if parent not in self._state:
                continue
            if not sql:  # Normalising is slow, so it is done at most once, and only if needed.
                sql = _normalise(code)
            if parent in self._local:
                self._add_reference(parent, child, sql)
            else:
                # Keeping all the SQL would take too much memory. The parent's table in the target most likely has the
                # name of the node, or of its table in the state.
                table_in_state = self._state[parent].name.rpartition(".")[2]
                node_name = parent.rpartition(".")[2].lower()
                lines = (line for line in sql.splitlines() if table_in_state in line or node_name in line)
                self._waiting[parent].append((child, "\n".join(lines)))

    def _add_reference(self, parent: str, child: str, sql: str) -> None:
        """Record whether a child's SQL names its parent's relation in the target, or else the one in the state."""
        in_target = self._local[parent].name
        in_state = self._state[parent].name
        if in_target == in_state and parent not in self._replaced_from_state:
            return  # The SQL is the same with or without deferral, so it proves nothing.
        if in_target != in_state and _mentions(sql, in_target):
            self._readers_of_target[parent].append(child)
        elif _mentions(sql, in_state):
            self._readers_of_state[parent].append(child)

    def findings(self) -> Iterator[Finding]:
        """Yield at most one finding: a ref did not defer, or else a foreign key did not, or else deferral is proved."""
        should_defer = self._find_unselected_in_state()
        undeferred = {parent: readers for parent, readers in self._readers_of_target.items() if parent in should_defer}
        if undeferred:
            yield self._report_undeferred_refs(undeferred)
        elif foreign_keys := self._find_undeferred_foreign_keys(should_defer):
            yield self._report_undeferred_foreign_keys(foreign_keys)
        elif self._readers_of_state:
            first_parent = next(iter(self._readers_of_state))
            yield DEFERRAL_CONFIRMED.finding(
                f"the compiled SQL defers to the state: {_describe_references(self._readers_of_state)}, "
                f"such as {self._state[first_parent].name}"
            )

    def _find_unselected_in_state(self) -> set[str]:
        """Return the nodes to which a ref should defer: those that the state has, and this run did not select."""
        unselected = self._local.keys() - self._selected
        is_every_model_selected = not any(unique_id.startswith("model.") for unique_id in unselected)
        found = unselected & self._state.keys()
        # A seed is never compiled, so it passes as selected if it changed or if every model was selected.
        for seed in [unique_id for unique_id in found if unique_id.startswith("seed.")]:
            if is_every_model_selected or self._local[seed].seed_checksum != self._state[seed].seed_checksum:
                found.remove(seed)
        return found

    def _find_undeferred_foreign_keys(self, should_defer: set[str]) -> list[tuple[str, Occurrence]]:
        """Return each foreign key that names the target's relation of a node in `should_defer`, after that node."""
        node_by_relation = {
            relation.name: unique_id for unique_id, relation in self._local.items() if unique_id in self._state
        }
        undeferred = []
        for foreign_key in self._foreign_keys:
            parent = node_by_relation.get(foreign_key.value)
            if parent and parent in should_defer and self._state[parent].name != foreign_key.value:
                undeferred.append((parent, foreign_key))
        return undeferred

    def _report_undeferred_foreign_keys(self, foreign_keys: Sequence[tuple[str, Occurrence]]) -> Finding:
        first_parent, _ = foreign_keys[0]
        return DEFERRAL_NOT_APPLIED.finding(
            f"a foreign key points at {self._local[first_parent].name}, which this run does not build",
            f"The state has {self._state[first_parent].name}. dbt 1.10 and older do not defer a constraint's `to`: "
            "select that parent too, or use a later dbt with --defer --favor-state.",
            occurrences=[foreign_key for _, foreign_key in foreign_keys],
        )

    def _report_undeferred_refs(self, children_by_parent: Mapping[str, list[str]]) -> Finding:
        """Return the finding for the children that read an unselected parent in the target, with the likely cause."""
        first_parent = next(iter(children_by_parent))
        example = f"It reads {self._local[first_parent].name}, where the state has {self._state[first_parent].name}."
        if not self._replaced_from_state.isdisjoint(children_by_parent):
            cause = "dbt deferred to another state than this one."
        elif self._readers_of_state:
            cause = (
                f"Deferral was on ({_describe_references(self._readers_of_state)} went to the state), "
                "so these parents exist in the target. Pass --favor-state to pass them over."
            )
        else:
            cause = (
                "Either deferral was off or found no state, or these parents exist in the target. "
                "Run dbt with --defer --favor-state."
            )
        occurrences = []
        for parent, children in children_by_parent.items():
            relation = self._local[parent].name
            occurrences += [Occurrence(("nodes", child, "compiled_code"), relation) for child in children]
        return DEFERRAL_NOT_APPLIED.finding(
            f"the compiled SQL does not defer to the state: {_describe_references(children_by_parent)}",
            f"{example}\n{cause}",
            occurrences=occurrences,
        )


def _find_foreign_keys(unique_id: str, entry: Mapping[str, Any]) -> Iterator[Occurrence]:
    """Yield the `to` of each foreign key of a compiled node or of its columns, with the relation that it names.

    Compiling puts a relation in place of the `ref` in `to`. Only an enforced contract declares the key.
    """
    if not mapping_at(entry, "contract").get("enforced"):
        return
    holders: list[tuple[JsonPath, Mapping[str, Any]]] = [((), entry)]
    holders += [(("columns", name), mapping(column)) for name, column in mapping_at(entry, "columns").items()]
    for path, holder in holders:
        for index, constraint in enumerate(items(holder.get("constraints"))):
            if relation := text(mapping(constraint).get("to")):
                yield Occurrence(("nodes", unique_id, *path, "constraints", index, "to"), _normalise(relation))


def _describe_references(children_by_parent: Mapping[str, list[str]]) -> str:
    """Return a count such as "3 references to 2 parents"."""
    references = sum(map(len, children_by_parent.values()))
    return f"{count_noun(references, 'reference')} to {count_noun(len(children_by_parent), 'parent')}"


def _normalise(sql: str) -> str:
    """Return SQL or a relation's name without quotes and in lower case, so that names can be compared."""
    return sql.translate(_NO_QUOTES).lower()


def _mentions(sql: str, relation: str) -> bool:
    """Return True if the name stands whole: `ci.orders` is in neither `db.ci.orders` nor `ci.orders_daily`."""
    start = sql.find(relation)
    while start >= 0:
        end = start + len(relation)
        before = sql[start - 1] if start else ""
        after = sql[end : end + 1]
        continues_left = before.isalnum() or before in (".", "_", "$")
        continues_right = after.isalnum() or after in ("_", "$")  # A dot after it leads to one of its columns.
        if not continues_left and not continues_right:
            return True
        start = sql.find(relation, start + 1)
    return False
