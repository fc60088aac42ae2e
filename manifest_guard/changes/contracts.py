"""Breaking changes to a model's contract: those that are real, and those on which an engine stops."""

from collections.abc import Callable, Collection, Iterator, Mapping, Set
from datetime import datetime, timezone
from typing import Any, NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.engines.adapters import CONSTRAINT_TYPES, adapter_named
from manifest_guard.engines.comparison.checks import CONTRACT
from manifest_guard.engines.comparison.values import constraints_of, prune_empty
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RawEntry, at, is_contracted, items, mapping, text
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.results.changes import Break, Change

_MOST_TRACED = 100  # each costs a walk of the graph

ConstraintReader = Callable[[object], list[Any]]
"""Gives the constraints of a model or a column."""


class Breach(NamedTuple):
    """One way in which a contract breaks."""

    kind: str
    what: str = ""
    """The column or the constraint, in words."""
    column: str = ""
    """The column that it is about, if any."""


def breaches_of(pair: Pair, change: Change) -> list[Breach]:
    """What a change to a model of the state does to its consumers."""
    old = pair.state.entry(change.unique_id)
    if not is_contracted(old):
        return []
    if change.status == "modified":
        return list(_breaches(pair, *pair.entries(change.unique_id), constraints_of, _enforced_types(pair)))
    disabled = pair.local.disabled_entry(change.unique_id)
    return [] if is_deprecated(disabled or old) else [Breach("model_disabled" if disabled else "model_removed")]


def doubtful_losses(pair: Pair, change: Change) -> list[str]:
    """The constraints that a contract loses, where the adapter may or may not enforce them."""
    types = CONSTRAINT_TYPES if adapter_named(pair.adapter).enforced_constraints is None else ()
    if not types or change.status != "modified":
        return []
    old, new = pair.entries(change.unique_id)
    return [each.what for each in _lost_constraints(old, new, constraints_of, types)] if is_contracted(old) else []


def list_contract_breaks(pair: Pair, breaches: Mapping[str, list[Breach]]) -> list[Break]:
    return [
        Break(unique_id, kind, "warning" if pair.state.entry(unique_id).get("version") is None else "error")
        for unique_id, found in sorted(breaches.items())
        for kind in dict.fromkeys(breach.kind for breach in found)
    ]


def consumers_of(pair: Pair, unique_ids: Collection[str]) -> dict[str, list[str]]:
    """The exposures and public models that read each model today, as the state shows them."""
    if not unique_ids:
        return {}
    nodes = pair.state.nodes
    return {
        unique_id: sorted(
            key
            for key in list(find_reachable([unique_id], pair.state.children))[1:]
            if nodes[key].type == "exposure" or nodes[key].is_public
        )
        for unique_id in list(unique_ids)[:_MOST_TRACED]
    }


def aborting_models(pair: Pair, changes: Mapping[str, Change], matches: Mapping[str, Set[str]]) -> Iterator[str]:
    """The models on which the engine raises an error. It may see a break where there is none."""
    aborts_on = pair.state_rules.aborts_on
    for unique_id, node in pair.state.nodes.items():
        if node.type != "model":
            continue
        if unique_id in matches[CONTRACT]:
            old, new = pair.state.entry(unique_id), pair.local.entry(unique_id)
            if is_contracted(old) and _stops_at_change(pair, old, new):
                yield unique_id
        elif "removal" in aborts_on and unique_id in changes and changes[unique_id].status == "removed":
            gone = pair.local.disabled_entry(unique_id) or pair.state.entry(unique_id)
            if gone.get("version") is not None and is_contracted(gone) and not is_deprecated(gone):
                yield unique_id


def _stops_at_change(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    if "contract_change" in pair.state_rules.aborts_on:
        declared = _declared_types(pair)
        return new.get("version") is not None and any(_breaches(pair, old, new, _as_loaded, declared))
    if is_contracted(new):
        return False
    if "contract" in new["unrendered_config"]:
        return old.get("version") is not None
    # v2 takes a `contract` config that is gone for a model that is gone, versioned or not.
    return not is_deprecated(old)


def is_deprecated(model: RawEntry) -> bool:
    date = parse_time(model.get("deprecation_date"))
    return bool(date and date < datetime.now(timezone.utc))


def base_type(data_type: object) -> str:
    """A type without its case or size."""
    return text(data_type).partition("(")[0].strip().lower()


def _as_loaded(holder: object) -> list[Any]:
    """Constraints as v1 loads them: the null that v2 writes for a switch is not its default."""
    loaded = (mapping(each) for each in items(mapping(holder).get("constraints")))
    switches = ("warn_unenforced", "warn_unsupported")
    return [(prune_empty(each) or {}) | {key: each.get(key, True) for key in switches} for each in loaded]


def _keeps_constraints(model: RawEntry) -> bool:
    return model["config"].get("materialized") in ("table", "incremental")


def _breaches(
    pair: Pair, old: RawEntry, new: RawEntry, read: ConstraintReader, enforced: Collection[str]
) -> Iterator[Breach]:
    type_of = text if pair.state_rules.compares_type_sizes else base_type
    if not is_contracted(new):
        yield Breach("enforcement_removed")
    for name, column in old["columns"].items():
        if name not in new["columns"]:
            yield Breach("column_removed", name, name)
        elif type_of(at(column, ["data_type"])) != type_of(at(new["columns"][name], ["data_type"])):
            yield Breach("column_retyped", name, name)
    yield from _lost_constraints(old, new, read, enforced)
    # dbt counts this one whether or not the adapter enforces any of them.
    if _keeps_constraints(old) and not _keeps_constraints(new) and any(map(read, (old, *old["columns"].values()))):
        yield Breach("materialization_changed")


def _lost_constraints(old: RawEntry, new: RawEntry, read: ConstraintReader, types: Collection[str]) -> Iterator[Breach]:
    if not _keeps_constraints(old):
        return

    def lost(before: object, after: object) -> list[str]:
        kept = read(after)
        return [each["type"] for each in read(before) if each.get("type") in types and each not in kept]

    for name, column in old["columns"].items():
        if name in new["columns"]:
            for constraint in lost(column, new["columns"][name]):
                yield Breach("column_constraint_removed", f"{constraint} on {name}", name)
    yield from (Breach("model_constraint_removed", constraint) for constraint in lost(old, new))


def _enforced_types(pair: Pair) -> tuple[str, ...]:
    """Return the constraint types that the warehouse is known to enforce. Only losing one of these is a break."""
    return adapter_named(pair.adapter).enforced_constraints or ()


def _declared_types(pair: Pair) -> tuple[str, ...]:
    """Return the constraint types that the adapter of the comparing engine tells dbt that it enforces."""
    in_1_7 = adapter_named(pair.adapter).enforced_constraints_in_1_7
    if pair.engine.line == "1.7" and in_1_7 is not None:
        return in_1_7
    return _enforced_types(pair)
