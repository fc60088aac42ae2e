"""Answers the question about one column: where it comes from, who reads it, what it reaches, and whether it can go."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.columns.census import Census
from manifest_guard.columns.dropping import Dropper, DropTrial
from manifest_guard.columns.lineage import Lineage, name_clauses
from manifest_guard.columns.ways import (
    UNNAMED,
    Downstream,
    find_carriers,
    find_downstream,
    find_upstream,
    list_deciding_clauses,
    list_reached_keys,
)
from manifest_guard.errors import GuardError
from manifest_guard.findings import Source
from manifest_guard.forking import share_work
from manifest_guard.impact.break_lines import LineClue, LocatedBreak, add_sources, find_sources
from manifest_guard.impact.consumers import read_owner
from manifest_guard.manifest.ages import describe_age
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of, text
from manifest_guard.results.columns import ColumnAnswer, DropDoubt, NodeColumns, Reached, Reader
from manifest_guard.results.impact import PRODUCTION_BREAKS, BrokenNode
from manifest_guard.results.project_map import NodeColumn
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.templates.process import end_idle_children
from manifest_guard.words import join_some, join_words, short_name, shorten

# The trial searches all the project's code. With fewer nodes, that takes less than a second process does to start.
NODES_WORTH_A_FORK = 1000
_LONGEST_COMPARED_NAME = 100


def answer_column(
    lineage: Lineage, dropper: Dropper, files: ProjectFiles, unique_id: str, written: str
) -> ColumnAnswer:
    """Return all that is known of a column. Raise GuardError if the node is known not to have it."""
    listed = Census(lineage).of(unique_id)
    key = find_key(lineage, unique_id, listed, written)
    name = lineage.spell(unique_id, key)
    with share_work(partial(_try_dropping, lineage, dropper, unique_id), end_idle_children) as shared:
        wait_for_trial = shared.begin(key, is_worth_a_fork=len(lineage.project.manifest.nodes) >= NODES_WORTH_A_FORK)
        upstream = find_upstream(lineage, unique_id, key)
        downstream = find_downstream(lineage, unique_id, key)
        trial = wait_for_trial()

    breaks = [_point_at_contract(lineage, files, each) for each in add_sources(trial.breaks, lineage.project, files)]
    own_tests = add_sources(trial.own_tests, lineage.project, files)
    failing = [
        *breaks,
        *add_sources(_find_readers_of_snapshots(lineage, unique_id, key, trial), lineage.project, files),
    ]
    readers = [
        *_describe_readers(lineage, unique_id, key, failing),
        *(reader._replace(is_own_test=True) for reader in _describe_readers(lineage, unique_id, key, own_tests)),
    ]
    reading = {reader.unique_id for reader in readers}
    doubts = [doubt for doubt in trial.doubts if doubt.is_outside_project or doubt.unique_id not in reading]
    if not lineage.of(unique_id).is_read and kind_of(unique_id) != "source":
        doubts = [doubt for doubt in doubts if doubt.is_outside_project or doubt.unique_id != unique_id]
        doubts.insert(0, DropDoubt(unique_id, "sql", listed.hidden_by))
    if not readers and key not in (column.key for column in listed.columns):
        doubts.insert(0, DropDoubt(unique_id, "name", _explain_unconfirmed(lineage, listed, name)))

    return ColumnAnswer(
        unique_id=unique_id,
        name=name,
        source=_locate_definition(lineage, files, unique_id, key),
        origins=[NodeColumn(holder, lineage.spell(holder, own_key)) for holder, own_key in upstream.columns],
        readers=readers,
        reaches=list(_list_reached(lineage, downstream)),
        breaks=breaks,
        doubts=doubts,
        untraced=upstream.untraced | downstream.untraced,
        carriers=sorted(trial.carriers.keys() - {unique_id}),
        exposure_labels={exposure: _label_exposure(lineage, exposure) for exposure in downstream.exposures},
    )


def _try_dropping(lineage: Lineage, dropper: Dropper, unique_id: str, key: str) -> DropTrial:
    if lineage.project.dialect is None:
        return DropTrial([], [], [DropDoubt(unique_id, "sql", "the SQL of this adapter is not known")], {})
    return dropper.try_dropping(unique_id, frozenset([key]))


def find_key(lineage: Lineage, unique_id: str, listed: NodeColumns, written: str) -> str:
    """Return the key of the column that the user means, in whatever case they typed it."""
    dialect, relation = lineage.project.dialect, lineage.of(unique_id).relation
    name = written.strip().strip('"`')
    if not name:
        raise GuardError("--column takes the name of a column")
    key = dialect.key(name, name != written.strip()) if dialect else name.lower()
    keys = [column.key for column in listed.columns if column.evidence != "missing"]
    for candidate in (key, name, *(other for other in keys if other.lower() == name.lower())):
        if candidate in keys:
            return candidate
    if not relation.lacks(key) or (listed.hidden_by and not relation.shows_all_names):
        return key

    message = f"{short_name(unique_id)} has no column {shorten(name)}"
    if name.lower() in map(str.lower, listed.missing):
        message += ": its YAML documents one, but its SQL does not give it"
    if nearest := _list_nearest(name, listed.names):
        raise GuardError(f"{message}. Did you mean {join_words(nearest, 'or')}?")
    raise GuardError(f"{message}. It has {join_some(listed.names, 8) or 'none that is named'}.")


def _list_nearest(name: str, names: Sequence[str]) -> list[str]:
    wanted = name.lower()[:_LONGEST_COMPARED_NAME]
    by_lower_case = {other.lower()[:_LONGEST_COMPARED_NAME]: other for other in names}
    nearest = get_close_matches(wanted, by_lower_case) or [other for other in by_lower_case if wanted in other][:3]
    return [by_lower_case[other] for other in nearest]


def _explain_unconfirmed(lineage: Lineage, listed: NodeColumns, name: str) -> str:
    """Return why a column that nothing reads may only be misspelt."""
    reason = f"nothing shows that it has a column {name}, since {listed.hidden_by}"
    if not listed.hidden_by:
        age = lineage.project.catalog.age if lineage.project.catalog else None
        reason = f"the catalog lists no column {name}"
        if age is not None:
            reason += f", but it is {describe_age(age)} old"
    if nearest := _list_nearest(name, listed.names):
        reason += f"; the nearest is {nearest[0]}"
    return reason


def _point_at_contract(lineage: Lineage, files: ProjectFiles, broken: BrokenNode) -> BrokenNode:
    """Return a contract's break with the place of the column in its YAML, since the SQL may have only a `*`."""
    if broken.kind != "contract" or not broken.column:
        return broken
    entry = lineage.project.manifest.entry(broken.unique_id)
    declared = files.find_property(entry, ("columns", broken.column, "name"))
    return broken._replace(source=declared.source) if declared else broken


def _find_readers_of_snapshots(lineage: Lineage, unique_id: str, key: str, trial: DropTrial) -> Iterator[LocatedBreak]:
    """Yield the nodes that name the column at or below a snapshot.

    Its table keeps a column that its query has lost, so these are no breaks. But they fail over a new one.
    """
    broken = {located.broken.unique_id for located in (*trial.breaks, *trial.own_tests)}
    for snapshot in [node for node in find_carriers(lineage, unique_id, [key]) if kind_of(node) == "snapshot"]:
        for carrier in find_carriers(lineage, snapshot, [key]):
            for child in lineage.graph.children.get(carrier, ()):
                mention = lineage.of(child).mentions.get((carrier, key))
                if mention and not mention.is_guess and child not in broken:
                    yield LocatedBreak(BrokenNode(child, carrier, key), lineage.of(child).find_clue((carrier, key)))


def _describe_readers(lineage: Lineage, unique_id: str, key: str, failing: Sequence[BrokenNode]) -> list[Reader]:
    """Return each other node that fails in a build, with what it does with the column. The models come first."""
    readers: dict[str, Reader] = {}
    for broken in failing:
        if broken.unique_id == unique_id or broken.unique_id in readers or broken.kind in PRODUCTION_BREAKS:
            continue
        outputs: list[str] = []
        uses = [broken.named_in] if broken.named_in else []
        if broken.kind in ("union", "contract"):
            uses = ["a union that counts it" if broken.kind == "union" else "its contract"]
        elif kind_of(broken.unique_id) in RELATION_KINDS and not uses:
            node, read = lineage.of(broken.unique_id), {broken.parent: {key}}
            reached = list_reached_keys(node, read)
            outputs = [lineage.spell(broken.unique_id, own) for own in node.relation.named if own in reached]
            uses = name_clauses(list_deciding_clauses(node, read))
        through = "" if broken.parent in (unique_id, broken.unique_id) else broken.parent
        readers[broken.unique_id] = Reader(broken.unique_id, broken.source, through, outputs, uses)
    return sorted(readers.values(), key=lambda reader: (kind_of(reader.unique_id) != "model", reader.unique_id))


def _list_reached(lineage: Lineage, downstream: Downstream) -> Iterator[Reached]:
    with_other_rows = set(downstream.rows)
    for unique_id in dict.fromkeys([*downstream.keys, *downstream.rows]):
        keys = downstream.keys.get(unique_id, set())
        for key in sorted(keys - {UNNAMED}):
            yield Reached(unique_id, lineage.spell(unique_id, key))
        if unique_id in with_other_rows or UNNAMED in keys:
            yield Reached(unique_id, None)
    yield from (Reached(exposure, None) for exposure in downstream.exposures)


def _label_exposure(lineage: Lineage, unique_id: str) -> str:
    entry = lineage.project.manifest.entry(unique_id)
    label = f"{text(entry.get('type')) or 'exposure'} {short_name(unique_id)}"
    owner = read_owner(entry)
    return f"{label} ({shorten(owner, 40)})" if owner else label


def _locate_definition(lineage: Lineage, files: ProjectFiles, unique_id: str, key: str) -> Source | None:
    clue = LineClue(lineage.spell(unique_id, key), is_definition=True)
    return next(iter(find_sources(ModelCode(lineage.project, unique_id), [clue], files)))
