"""Finds all the columns of a model that can be dropped, with few trials.

A trial for each column would read every child again for each. So the lineage first rules out the columns that plainly
matter, and the rest are dropped together. If that fails, the trial shows which are to blame, and the others go again.

Models are taken children first. Down a long chain of `*`, each then builds on what was found for the next.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from manifest_guard.columns.dropping import Dropper, DropTrial
from manifest_guard.columns.lineage import Lineage, NodeLineage
from manifest_guard.columns.ways import list_starred
from manifest_guard.forking import share_work
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import TABLE_KINDS, TEST_KINDS, kind_of, text
from manifest_guard.results.impact import PRODUCTION_BREAKS
from manifest_guard.sql.relations import ParentColumn
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS
from manifest_guard.sql.templates.process import end_idle_children

# These fields of an entry may list every column, without reading any.
_DESCRIBING_FIELDS = ("columns", "description", "raw_code", "compiled_code")
# Below a model with fewer generations than this, a whole trial is cheap enough.
_LONG_CHAIN = 5


class _PlainUses(NamedTuple):
    """The columns of a model that were looked into, and those of them that something below plainly uses."""

    asked: Collection[str]
    used: set[str]


def find_unused(
    lineage: Lineage, dropper: Dropper, keys_by_model: Mapping[str, Collection[str]]
) -> dict[str, set[str]]:
    """Return, for each of these models that has children, those of these columns that can be dropped."""
    models = [model for model in keys_by_model if _list_children(lineage, model) and lineage.of(model).is_read]
    lineage.trace_all({child for model in models for child in _list_children(lineage, model)})
    children_first = [model for layer in reversed(lineage.sort_into_layers(set(models))) for model in layer]
    used: dict[str, _PlainUses] = {}
    jobs = []
    for model in children_first:
        keys = frozenset(keys_by_model[model])
        used[model] = _PlainUses(keys_by_model[model], _find_plainly_used(lineage, model, keys, used))
        if candidates := keys - used[model].used - lineage.of(model).own_uses.keys():
            jobs.append((model, candidates))

    chain_tops = _find_tops_of_long_chains(lineage)
    cleared: dict[str, set[str]] = {}

    def search(job: tuple[str, frozenset[str]]) -> set[str]:
        keys = _search(lineage, dropper, *job, cleared)
        note_cleared((job[0], keys))
        return keys

    def note_cleared(found: tuple[str, set[str]]) -> None:
        model, keys = found
        if model in chain_tops:
            cleared[model] = keys

    unused = {}
    with share_work(search, end_idle_children, note_cleared) as shared:
        for (model, _), found in zip(jobs, shared.run(jobs), strict=True):
            unused[model] = found
            note_cleared((model, found))
            shared.tell((model, found))
            lineage.show_progress("trying to drop columns", len(unused), len(jobs))
    return unused


def _find_tops_of_long_chains(lineage: Lineage) -> set[str]:
    """Return the models above a deep tree of nodes that have no other parent, and that each run builds anew.

    Nothing in such a tree can tell whether its top has dropped a column, or has lost it along with a parent.
    """
    nodes = lineage.project.manifest.nodes
    depths: dict[str, int] = {}
    for layer in reversed(lineage.sort_into_layers(set(filter(lineage.project.has, nodes)))):
        for unique_id in layer:
            children = lineage.graph.children.get(unique_id, ())
            is_rebuilt = kind_of(unique_id) == "model" and nodes[unique_id].materialized in PLAIN_MATERIALIZATIONS
            is_tree = all(child in depths and lineage.list_parents(child) == [unique_id] for child in children)
            if is_tree and (is_rebuilt or kind_of(unique_id) == "test"):
                depths[unique_id] = 1 + max((depths[child] for child in children), default=0)
    return {unique_id for unique_id, depth in depths.items() if depth >= _LONG_CHAIN}


def _list_children(lineage: Lineage, unique_id: str) -> list[str]:
    return [child for child in lineage.graph.children.get(unique_id, ()) if kind_of(child) not in TEST_KINDS]


def _find_plainly_used(lineage: Lineage, model: str, keys: Set[str], known: Mapping[str, _PlainUses]) -> set[str]:
    """Return the columns for which a trial would certainly find a break or a doubt, here or down a chain of `*`.

    `known` has the answers for some of the models below, past which those columns need not be followed.
    """
    used: set[str] = set()
    followed: dict[str, set[str]] = defaultdict(set)
    pending = [(model, set(keys))]
    while pending:
        carrier, carried = pending.pop()
        carried -= followed[carrier]
        followed[carrier] |= carried
        if carrier in known:
            used |= carried & known[carrier].used
            carried.difference_update(known[carrier].asked)
        if not carried:
            continue
        if lineage.project.manifest.nodes[carrier].is_public:
            used |= carried
        for child in _list_children(lineage, carrier):
            node = lineage.of(child)
            if kind_of(child) == "exposure" or node.untraced:
                used |= carried
            else:
                used |= carried.intersection(
                    column.key for column in _list_used_inputs(node) if column.table == carrier
                )
            if kind_of(child) in TABLE_KINDS:
                pending.append((child, set(list_starred(node, carrier, carried))))
    return used


def _list_used_inputs(node: NodeLineage) -> Iterator[ParentColumn]:
    """Yield the parents' columns without which a node would fail, or would have other rows or values."""
    yield from (column for column, _ in node.deciders)
    for item in node.relation.items:
        # A template that lists a parent's columns may make one of its own from each, which would just go with it.
        if not node.introspected or len(item.inputs) > 1:
            yield from (column for column in item.inputs if not column.is_starred)


def _search(
    lineage: Lineage, dropper: Dropper, model: str, candidates: frozenset[str], cleared: Mapping[str, Set[str]]
) -> set[str]:
    """Return those of the candidates that can be dropped. See `Dropper.is_cleared_below` for `cleared`."""
    unused: set[str] = set()
    entangled = dropper.column_tests.find_entangled(model, candidates)
    pending = [keys for keys in (candidates - entangled, *(frozenset([key]) for key in entangled)) if keys]
    while pending:
        keys = pending.pop()
        if dropper.is_cleared_below(model, keys, cleared):
            unused |= keys
            continue
        trial = dropper.try_dropping(model, keys, is_thorough=False)
        if not trial.breaks and not trial.doubts:
            unused |= keys
        elif len(keys) > 1:
            pending += filter(None, _regroup(lineage, model, keys, trial))
    return unused


def _regroup(lineage: Lineage, model: str, keys: frozenset[str], trial: DropTrial) -> list[frozenset[str]]:
    """Return smaller sets of these columns to try next, without those that the failed trial shows cannot go."""

    def choose(names: Iterable[str]) -> frozenset[str]:
        wanted = set(map(str.lower, names))
        return frozenset(key for key in keys if key.lower() in wanted)

    if blamed := choose(_list_blamed_names(lineage, trial)):
        return [keys - blamed]
    # The trouble at this node may be about a column that it names. If it names none, any that gets there is trouble.
    troubled = trial.breaks[0].broken.unique_id if trial.breaks else trial.doubts[0].unique_id
    holders = [troubled, *lineage.list_parents(troubled)] if lineage.project.has(troubled) else []
    arriving = choose(name for holder in holders for name in trial.carriers.get(holder, ())) or keys
    if named := arriving & choose(_list_words(lineage, troubled, with_query=troubled != model)):
        return [keys - named, *(frozenset([key]) for key in named)]
    return [keys - arriving]


def _list_blamed_names(lineage: Lineage, trial: DropTrial) -> Iterator[str]:
    """Yield the columns that a break names, and those whose values go into a column that would change."""
    yield from (broken.column for broken, _ in trial.breaks if broken.column and broken.kind not in PRODUCTION_BREAKS)
    for unique_id, names in trial.changed.items():
        for column in lineage.of(unique_id).columns:
            if lineage.spell(unique_id, column.key) in names:
                yield from (each.key for each in column.inputs if each.table in trial.carriers)


def _list_words(lineage: Lineage, unique_id: str, *, with_query: bool) -> set[str]:
    """Return the words of a node's entry and of the macros that it calls. `with_query` adds those of its code."""
    manifest = lineage.project.manifest
    entry = manifest.entry(unique_id) if unique_id in manifest.nodes else manifest.disabled_entry(unique_id) or {}
    parts = [value for field, value in entry.items() if field not in _DESCRIBING_FIELDS]
    templates = [text(entry.get("raw_code"))] if with_query else []
    if unique_id in manifest.nodes:
        templates.append(manifest.nodes[unique_id].hook_sql)
    return words_in(parts) | lineage.project.macro_index.may_run_words(" ".join(templates))
