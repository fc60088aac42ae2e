"""Finds all the columns of a model that can be dropped, with few trials.

A trial for each column would read every child again for each. So the lineage first rules out the columns that plainly
matter, and the rest are dropped together. Only if that fails for a reason that names no column are they tried apart.
"""

from collections.abc import Collection, Iterator, Mapping

from manifest_guard.columns.dropping import Dropper, DropTrial
from manifest_guard.columns.lineage import Lineage
from manifest_guard.columns.ways import find_carriers
from manifest_guard.forking import share_work
from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.results.impact import PRODUCTION_BREAKS


def find_unused(
    lineage: Lineage, dropper: Dropper, keys_by_model: Mapping[str, Collection[str]]
) -> dict[str, set[str]]:
    """Return, for each of these models that has children, those of these columns that can be dropped."""
    models = [model for model in keys_by_model if _list_children(lineage, model) and lineage.of(model).is_read]
    lineage.trace_all({child for model in models for child in _list_children(lineage, model)})
    jobs = []
    for model in models:
        if candidates := frozenset(keys_by_model[model]) - _find_plainly_used(lineage, model, keys_by_model[model]):
            jobs.append((model, candidates))

    def search(job: tuple[str, frozenset[str]]) -> set[str]:
        return _search(lineage, dropper, *job)

    unused = {}
    with share_work(search, lineage.prepare_helper) as shared:
        for (model, _), keys in zip(jobs, shared.run(jobs), strict=True):
            unused[model] = keys
            lineage.show_progress("trying to drop columns", len(unused), len(jobs))
    return unused


def _list_children(lineage: Lineage, unique_id: str) -> list[str]:
    return [child for child in lineage.graph.children.get(unique_id, ()) if kind_of(child) not in TEST_KINDS]


def _find_plainly_used(lineage: Lineage, model: str, keys: Collection[str]) -> set[str]:
    """Return the columns for which a trial would certainly find a break or a doubt, here or down a chain of `*`."""
    used: set[str] = set()
    for carrier, carried in find_carriers(lineage, model, keys).items():
        if lineage.project.manifest.nodes[carrier].is_public:
            used |= carried
        for child in _list_children(lineage, carrier):
            node = lineage.of(child)
            if kind_of(child) == "exposure" or (node.untraced and not node.is_read and kind_of(child) != "analysis"):
                used |= carried
            elif not node.introspected:  # Otherwise it may name a column only for as long as there is one.
                inputs = [column for item in node.relation.items for column in item.inputs if not column.is_starred]
                inputs += [column for column, _ in node.deciders]
                used |= carried.intersection(column.key for column in inputs if column.table == carrier)
    return used


def _search(lineage: Lineage, dropper: Dropper, model: str, candidates: frozenset[str]) -> set[str]:
    """Return those of the candidates that can be dropped."""
    unused: set[str] = set()
    pending = [candidates]
    while pending:
        keys = pending.pop()
        trial = dropper.try_dropping(model, keys)
        if not trial.breaks and not trial.doubts:
            unused |= keys
        elif blamed := {name.lower() for name in _list_blamed_names(lineage, trial)} & set(map(str.lower, keys)):
            if rest := frozenset(key for key in keys if key.lower() not in blamed):
                pending.append(rest)
        elif len(keys) > 1:
            ordered = sorted(keys)
            pending += [frozenset(ordered[: len(keys) // 2]), frozenset(ordered[len(keys) // 2 :])]
    return unused


def _list_blamed_names(lineage: Lineage, trial: DropTrial) -> Iterator[str]:
    """Yield the columns that would each fail a trial of their own, as far as a trial of many shows that."""
    for broken, _ in trial.breaks:
        if broken.kind in PRODUCTION_BREAKS:  # A run that cannot lose one column can lose none.
            yield from trial.carriers.get(broken.unique_id, ())
        elif broken.column:
            yield broken.column
    for unique_id, names in trial.changed.items():
        for column in lineage.of(unique_id).columns:
            if lineage.spell(unique_id, column.key) in names:
                yield from (each.key for each in column.inputs if each.table in trial.carriers)
    for doubt in trial.doubts:
        if doubt.kind == "public_model":
            yield from trial.carriers[doubt.unique_id]
        elif doubt.kind == "exposure" or (doubt.kind == "jinja" and kind_of(doubt.unique_id) != "test"):
            for parent in lineage.list_parents(doubt.unique_id):  # It may read any column that gets to it.
                yield from trial.carriers.get(parent, ())
