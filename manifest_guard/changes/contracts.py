"""Breaking changes to a model's contract: those that are real, and those on which an engine stops.

The two differ. An engine goes by the constraints as it loads them and by what its adapter claims to enforce, so it may
see a break where there is none.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Set
from datetime import datetime, timezone
from itertools import islice
from typing import Any, Literal, NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.engines.adapters import CONSTRAINT_TYPES, adapter_named
from manifest_guard.engines.comparison.checks import CONTRACT
from manifest_guard.engines.comparison.values import constraints_of, prune_empty
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RawEntry, at, is_contracted, items, mapping, text
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.results.changes import Break, Change

_MOST_TRACED_MODELS = 100  # Finding the consumers of each costs a walk of the graph.

_ConstraintReader = Callable[[object], list[Any]]
"""A function that returns the constraints of a model or a column, in the form in which they are compared."""


class Breach(NamedTuple):
    """One way in which a contract breaks."""

    kind: str
    """The name of the break, such as `column_removed`."""
    what: str = ""
    """The column or the constraint, in words."""
    column: str = ""
    """The column that it is about, if any."""


def find_breaches(pair: Pair, change: Change) -> list[Breach]:
    """Return how a change to a model of the state really breaks its contract. A deprecated model is free to go."""
    old = pair.state.entry(change.unique_id)
    if not is_contracted(old):
        return []
    if change.status == "modified":
        old, new = pair.read_entries(change.unique_id)
        return list(_compare_contracts(pair, old, new, constraints_of, _find_enforced_types(pair)))
    disabled = pair.local.disabled_entry(change.unique_id)
    if is_deprecated(disabled or old):
        return []
    if disabled:
        return [Breach("model_disabled")]
    return [Breach("model_removed")]


def find_doubtful_losses(pair: Pair, change: Change) -> list[str]:
    """Return the constraints that a contract loses, if it is not known which ones the adapter enforces."""
    if change.status != "modified" or adapter_named(pair.adapter).enforced_constraints is not None:
        return []
    old, new = pair.read_entries(change.unique_id)
    if not is_contracted(old):
        return []
    return [breach.what for breach in _find_lost_constraints(old, new, constraints_of, CONSTRAINT_TYPES)]


def list_contract_breaks(pair: Pair, breaches: Mapping[str, list[Breach]]) -> list[Break]:
    """Return one `Break` for each kind of breach in each model. It is an error only for a versioned model."""
    breaks = []
    for unique_id, model_breaches in sorted(breaches.items()):
        is_versioned = pair.state.entry(unique_id).get("version") is not None
        level: Literal["error", "warning"] = "error" if is_versioned else "warning"
        for kind in dict.fromkeys(breach.kind for breach in model_breaches):
            breaks.append(Break(unique_id, kind, level))
    return breaks


def find_consumers(pair: Pair, model_ids: Collection[str]) -> dict[str, list[str]]:
    """Return the exposures and public models below each model in the state. Past a limit, models are left out."""
    nodes = pair.state.nodes
    consumers = {}
    for model_id in islice(model_ids, _MOST_TRACED_MODELS):
        descendants = find_reachable([model_id], pair.state.children).keys() - {model_id}
        consumers[model_id] = sorted(
            unique_id for unique_id in descendants if nodes[unique_id].type == "exposure" or nodes[unique_id].is_public
        )
    return consumers


def find_aborting_models(pair: Pair, changes: Mapping[str, Change], matches: Mapping[str, Set[str]]) -> Iterator[str]:
    """Yield the models on which the engine raises an error. `matches` are the nodes that each selector matches."""
    aborts_on_removal = "removal" in pair.state_rules.aborts_on
    for unique_id, node in pair.state.nodes.items():
        if node.type != "model":
            continue
        if unique_id in matches[CONTRACT]:
            old, new = pair.state.entry(unique_id), pair.local.entry(unique_id)
            if is_contracted(old) and _aborts_on_change(pair, old, new):
                yield unique_id
        elif aborts_on_removal and unique_id in changes and changes[unique_id].status == "removed":
            gone = pair.local.disabled_entry(unique_id) or pair.state.entry(unique_id)
            if gone.get("version") is not None and is_contracted(gone) and not is_deprecated(gone):
                yield unique_id


def is_deprecated(model: RawEntry) -> bool:
    """Return True if the model's `deprecation_date` has passed."""
    date = parse_time(model.get("deprecation_date"))
    return date is not None and date < datetime.now(timezone.utc)


def base_type_of(data_type: object) -> str:
    """Return a type without its case or size, such as `varchar` for `VARCHAR(20)`."""
    return text(data_type).partition("(")[0].strip().lower()


def _aborts_on_change(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    """Return True if the engine raises an error on a model whose contract it finds changed."""
    if "contract_change" in pair.state_rules.aborts_on:
        if new.get("version") is None:
            return False
        return any(_compare_contracts(pair, old, new, _read_constraints_as_v1, _find_declared_types(pair)))
    if is_contracted(new):
        return False
    if "contract" in new["unrendered_config"]:
        return old.get("version") is not None
    # v2 takes a `contract` config that is gone for a model that is gone, versioned or not.
    return not is_deprecated(old)


def _compare_contracts(
    pair: Pair, old: RawEntry, new: RawEntry, read_constraints: _ConstraintReader, enforced_types: Collection[str]
) -> Iterator[Breach]:
    """Yield each way in which `new` breaks the contract of `old`."""
    read_type = text if pair.state_rules.compares_type_sizes else base_type_of
    if not is_contracted(new):
        yield Breach("enforcement_removed")
    for name, column in old["columns"].items():
        if name not in new["columns"]:
            yield Breach("column_removed", what=name, column=name)
        elif read_type(at(column, ["data_type"])) != read_type(at(new["columns"][name], ["data_type"])):
            yield Breach("column_retyped", what=name, column=name)
    yield from _find_lost_constraints(old, new, read_constraints, enforced_types)

    # dbt counts this one whether or not the adapter enforces any of the constraints.
    stops_being_table = _can_have_constraints(old) and not _can_have_constraints(new)
    if stops_being_table and any(read_constraints(holder) for holder in (old, *old["columns"].values())):
        yield Breach("materialization_changed")


def _find_lost_constraints(
    old: RawEntry, new: RawEntry, read_constraints: _ConstraintReader, types: Collection[str]
) -> Iterator[Breach]:
    """Yield a breach for each constraint of these types that the model, or a column that it keeps, loses."""
    if not _can_have_constraints(old):
        return

    def find_lost_types(old_holder: object, new_holder: object) -> Iterator[str]:
        kept = read_constraints(new_holder)
        for constraint in read_constraints(old_holder):
            if constraint.get("type") in types and constraint not in kept:
                yield constraint["type"]

    for name, column in old["columns"].items():
        if name in new["columns"]:
            for constraint_type in find_lost_types(column, new["columns"][name]):
                yield Breach("column_constraint_removed", what=f"{constraint_type} on {name}", column=name)
    for constraint_type in find_lost_types(old, new):
        yield Breach("model_constraint_removed", what=constraint_type)


def _can_have_constraints(model: RawEntry) -> bool:
    return model["config"].get("materialized") in ("table", "incremental")


def _read_constraints_as_v1(holder: object) -> list[Any]:
    """Return the constraints as v1 loads them. It keeps the null that v2 writes for a switch, whose default is true."""
    loaded = []
    for constraint in map(mapping, items(mapping(holder).get("constraints"))):
        switches = {key: constraint.get(key, True) for key in ("warn_unenforced", "warn_unsupported")}
        loaded.append((prune_empty(constraint) or {}) | switches)
    return loaded


def _find_enforced_types(pair: Pair) -> tuple[str, ...]:
    """Return the constraint types that the warehouse is known to enforce. Only losing one of these is a break."""
    return adapter_named(pair.adapter).enforced_constraints or ()


def _find_declared_types(pair: Pair) -> tuple[str, ...]:
    """Return the constraint types that the adapter of the comparing engine tells dbt that it enforces."""
    in_1_7 = adapter_named(pair.adapter).enforced_constraints_in_1_7
    if pair.engine.line == "1.7" and in_1_7 is not None:
        return in_1_7
    return _find_enforced_types(pair)
