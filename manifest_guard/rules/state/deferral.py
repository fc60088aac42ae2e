"""Proof of deferral: where the compiled SQL of the selected nodes really reads from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.versions import writer_engine
from manifest_guard.findings import Finding, JsonPath, Occurrence
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RELATION_KINDS, items, mapping, mapping_at, parents_of, text
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import DEFERRAL_CONFIRMED, DEFERRAL_NOT_APPLIED
from manifest_guard.words import count_noun

# Engines quote the same relation in different ways, and a Python model escapes the quotes.
_NO_QUOTES = str.maketrans("", "", '"`[]\\')
_ARCHIVE_ROUNDING_SECONDS = 2


class CompiledRelation(NamedTuple):
    name: str
    """Without quotes, in lower case."""
    seed_checksum: object = None


def relation_of(entry: Any) -> CompiledRelation | None:
    """What a ref to this entry of `nodes` reads, unless it is ephemeral or cannot be referred to."""
    if not isinstance(entry, dict) or entry.get("resource_type") not in RELATION_KINDS:
        return None
    name = entry.get("relation_name")
    if not isinstance(name, str) or mapping_at(entry, "config").get("materialized") == "ephemeral":
        return None
    plain = _plain(name)
    return (
        CompiledRelation(plain, entry.get("checksum") if entry["resource_type"] == "seed" else None) if plain else None
    )


class DeferralScan:
    """Rides the pass over the local manifest in `target`. `state` has the relations that refs should defer to."""

    def __init__(self, context: ScanContext, target: Path, state: Mapping[str, CompiledRelation]) -> None:
        writer = writer_engine(context.metadata)
        started = parse_time(context.metadata.get("invocation_started_at"))
        self._started = started.timestamp() if started and writer and writer.family == "v2" else None
        self._target = target
        self._state = state
        self._local: dict[str, CompiledRelation] = {}
        self._selected: set[str] = set()
        self._swapped: set[str] = set()
        # By parent, each child with the lines of its SQL that may name it, until the parent's own entry arrives.
        self._waiting: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._to_state: defaultdict[str, list[str]] = defaultdict(list)
        self._to_target: defaultdict[str, list[str]] = defaultdict(list)
        self._foreign_keys: list[tuple[str, JsonPath, str]] = []

    def feed(self, batch: Batch) -> None:
        if batch.section != "nodes":
            return
        for unique_id, entry in batch.entries.items():
            if not isinstance(entry, dict):
                continue
            code = entry.get("compiled_code")
            if entry.get("deferred") is True:  # 1.7 puts the state's entry in, with the SQL compiled there.
                self._swapped.add(unique_id)
            elif code and isinstance(code, str) and not self._is_left_over(entry):
                self._selected.add(unique_id)
                self._take_child(unique_id, parents_of(entry), code)
                self._foreign_keys += [(unique_id, path, to) for path, to in _foreign_keys(entry)]
            elif entry.get("build_path"):
                self._selected.add(unique_id)
            if relation := relation_of(entry):
                self._local[unique_id] = relation
                for child, excerpt in self._waiting.pop(unique_id, ()):
                    self._judge(unique_id, child, excerpt)

    def _is_left_over(self, entry: Mapping[str, Any]) -> bool:
        """v2 fills `compiled_code` from whatever is in target/compiled, even if an earlier run put it there."""
        if self._started is None:
            return False
        below = str(entry.get("compiled_path")).replace("\\", "/").partition("/compiled/")[2]
        try:
            modified = (self._target / "compiled" / below).stat().st_mtime if below else self._started
        except (OSError, ValueError):
            return False
        return modified + (_ARCHIVE_ROUNDING_SECONDS if modified.is_integer() else 0) < self._started

    def _take_child(self, child: str, parents: list[str], code: str) -> None:
        sql = ""
        for parent in dict.fromkeys(parents):
            if parent not in self._state:
                continue
            sql = sql or _plain(code)
            if parent in self._local:
                self._judge(parent, child, sql)
            else:
                table = self._state[parent].name.rpartition(".")[2]
                name = parent.rpartition(".")[2].lower()
                lines = (line for line in sql.splitlines() if table in line or name in line)
                self._waiting[parent].append((child, "\n".join(lines)))

    def _judge(self, parent: str, child: str, sql: str) -> None:
        ours, theirs = self._local[parent].name, self._state[parent].name
        if ours == theirs and parent not in self._swapped:
            return
        if ours != theirs and _mentions(sql, ours):
            self._to_target[parent].append(child)
        elif _mentions(sql, theirs):
            self._to_state[parent].append(child)

    def findings(self) -> Iterator[Finding]:
        partial = any(each.startswith("model.") and each not in self._selected for each in self._local)
        missed = {
            parent: children for parent, children in self._to_target.items() if self._is_unselected(parent, partial)
        }
        if missed:
            yield self._not_applied(missed)
        elif keys := list(self._keys_to_target(partial)):
            yield self._keys_not_deferred(keys)
        elif self._to_state:
            first = next(iter(self._to_state))
            yield DEFERRAL_CONFIRMED.finding(
                f"the compiled SQL defers to the state: {_references(self._to_state)}, "
                f"such as {self._state[first].name}"
            )

    def _keys_to_target(self, some_model_unselected: bool) -> Iterator[tuple[str, Occurrence]]:
        """Each foreign key that names an unselected parent in the target, after that parent."""
        parents = {relation.name: key for key, relation in self._local.items() if key in self._state}
        for child, path, to in self._foreign_keys:
            parent = parents.get(to)
            if parent and self._state[parent].name != to and self._is_unselected(parent, some_model_unselected):
                yield parent, Occurrence(("nodes", child, *path), to)

    def _keys_not_deferred(self, keys: Sequence[tuple[str, Occurrence]]) -> Finding:
        first = keys[0][0]
        return DEFERRAL_NOT_APPLIED.finding(
            f"a foreign key points at {self._local[first].name}, which this run does not build",
            f"The state has {self._state[first].name}. dbt 1.10 and older do not defer a constraint's `to`: "
            "select that parent too, or use a later dbt with --defer --favor-state.",
            occurrences=[place for _, place in keys],
        )

    def _is_unselected(self, parent: str, some_model_unselected: bool) -> bool:
        """A seed is never compiled, so it passes as selected if it changed or if every model was selected."""
        if parent in self._selected:
            return False
        is_changed = self._local[parent].seed_checksum != self._state[parent].seed_checksum
        return not parent.startswith("seed.") or (some_model_unselected and not is_changed)

    def _not_applied(self, missed: Mapping[str, list[str]]) -> Finding:
        first = next(iter(missed))
        example = f"It reads {self._local[first].name}, where the state has {self._state[first].name}."
        if not self._swapped.isdisjoint(missed):
            cause = "dbt deferred to another state than this one."
        elif self._to_state:
            cause = (
                f"Deferral was on ({_references(self._to_state)} went to the state), "
                "so these parents exist in the target. Pass --favor-state to pass them over."
            )
        else:
            cause = (
                "Either deferral was off or found no state, or these parents exist in the target. "
                "Run dbt with --defer --favor-state."
            )
        return DEFERRAL_NOT_APPLIED.finding(
            f"the compiled SQL does not defer to the state: {_references(missed)}",
            f"{example}\n{cause}",
            occurrences=[
                Occurrence(("nodes", child, "compiled_code"), self._local[parent].name)
                for parent, children in missed.items()
                for child in children
            ],
        )


def _foreign_keys(entry: Mapping[str, Any]) -> Iterator[tuple[JsonPath, str]]:
    """Compiling puts a relation in place of the `ref` in `to`. Only an enforced contract declares the key."""
    if not mapping_at(entry, "contract").get("enforced"):
        return
    holders: list[tuple[JsonPath, Mapping[str, Any]]] = [((), entry)]
    holders += [(("columns", name), mapping(column)) for name, column in mapping_at(entry, "columns").items()]
    for path, holder in holders:
        for index, constraint in enumerate(items(holder.get("constraints"))):
            if to := text(mapping(constraint).get("to")):
                yield (*path, "constraints", index, "to"), _plain(to)


def _references(children_by_parent: Mapping[str, list[str]]) -> str:
    references = sum(map(len, children_by_parent.values()))
    return f"{count_noun(references, 'reference')} to {count_noun(len(children_by_parent), 'parent')}"


def _plain(text: str) -> str:
    return text.translate(_NO_QUOTES).lower()


def _mentions(sql: str, relation: str) -> bool:
    """Whether the name stands whole: `ci.orders` is in neither `db.ci.orders` nor `ci.orders_daily`."""
    start = sql.find(relation)
    while start >= 0:
        before, after = sql[max(start - 1, 0) : start], sql[start + len(relation) : start + len(relation) + 1]
        if before != "." and not any(edge.isalnum() or edge in ("_", "$") for edge in (before, after)):
            return True
        start = sql.find(relation, start + 1)
    return False
