"""Checking the columns that measures, dimensions, entities and simple metrics name. dbt itself never does."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.breaks import confirm_missing_name, may_have_lost_column
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome, ParentRelations
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import RELATION_KINDS, at, items, kind_of, mapping, text
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import NodeImpact
from manifest_guard.results.sentences import as_code, as_node, list_code, say
from manifest_guard.sql.fragments import NamedColumn, list_columns_in_expressions
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnreadableError

SEMANTIC_KINDS = ("semantic_model", "metric")
# The fields of a semantic model whose members are each an expression or a column's name, with the word for one.
_MEMBERS = {"entities": "entity", "dimensions": "dimension", "measures": "measure"}


class Member(NamedTuple):
    """A measure, a dimension or an entity, or a metric that aggregates an expression itself."""

    kind: str
    name: str
    expression: str


class SemanticUse(NamedTuple):
    """A column that a member reads from a model."""

    member: Member
    model: str
    column: NamedColumn


def list_semantic_uses(code: ModelCode) -> Iterator[SemanticUse]:
    """Yield each column that a semantic model or a metric names. An expression that cannot be read names none."""
    model, dialect = _find_model(code), code.project.dialect
    if not model or not dialect:
        return
    for member in _list_members(code):
        try:
            columns = list_columns_in_expressions(member.expression, dialect)
        except UnreadableError:
            continue
        yield from (SemanticUse(member, model, column) for column in columns)


def find_semantic_breaks(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[LocatedBreak]:
    """Yield a break for each member that names a column which its model lacks. `old` is None for a new node."""
    manifest = new.project.manifest
    for use in _list_uses_to_check(old, new, outcomes):
        if not use.column.is_certain:
            continue
        relation, member = relations.find_new_columns(use.model), use.member
        named_in = "its expr" if member.kind == "metric" else say("its {} {}", member.kind, as_code(member.name))
        if broken := confirm_missing_name(new.unique_id, use.model, use.column, relation, outcomes, named_in):
            metrics = tuple(_list_reached_metrics(manifest, new.unique_id, member))
            yield LocatedBreak(broken._replace(metrics=metrics), LineClue(use.column.name))


def find_semantic_doubts(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[Doubt]:
    """Yield a doubt if a member may name a column that is gone or retyped, or newly names one that is not known."""
    model = _find_model(new)
    if not model:
        return
    changed = set(map(str.lower, outcomes.get(model, SAME).removed_or_retyped))
    if names := sorted(changed & words_in([member.expression for member in _list_members(new)])):
        yield Doubt("config", say("it names {}, which its model no longer gives as it did", list_code(names)))
    for use in _list_uses_to_check(old, new, outcomes):
        if use.column.key not in relations.find_new_columns(model).named:
            yield Doubt(
                "name", say("it names {}, which {} is not known to have", as_code(use.column.name), as_node(model))
            )
    for member in set(_list_members(new)).difference(_list_members(old) if old else ()):
        if not _is_readable(new, member):
            yield Doubt("config", "it has a new expression, which could not be read")


def may_reach_semantic_model(parent: NodeImpact, code: ModelCode) -> bool:
    """Return True unless the parent differs only in columns that the semantic model certainly does not name."""
    if parent.effect != "columns" or not code.entry.get("measures"):  # With none, its metrics name the columns.
        return True
    words = words_in([code.entry.get(field) for field in _MEMBERS])
    names = [name.lower() for name in (*parent.added, *parent.removed, *parent.changed)]
    return any(name in words or not name.isidentifier() for name in names)


def _list_uses_to_check(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome]
) -> list[SemanticUse]:
    """Return the uses that are new, and those of a column that may have gone."""
    model = _find_model(new)
    is_same = old is not None and _find_model(old) == model and _list_members(old) == _list_members(new)
    if is_same and not outcomes.get(model, SAME).is_reshaped:
        return []
    known = {(use.model, use.column.key) for use in list_semantic_uses(old)} if old else set()
    return [
        use
        for use in list_semantic_uses(new)
        if (model, use.column.key) not in known or may_have_lost_column(outcomes, model, use.column.key)
    ]


def _list_members(code: ModelCode) -> list[Member]:
    """Return the members of a semantic model, or a metric itself if it aggregates an expression, as from dbt 1.12."""
    entry = code.entry
    if code.node.type == "metric":
        aggregation = at(entry, ("type_params", "metric_aggregation_params"))
        if not aggregation:
            return []
        name = text(entry.get("name"))
        written = at(entry, ("type_params", "expr")) or mapping(aggregation).get("expr") or name
        return [Member("metric", name, str(written))]
    members = []
    for field, kind in _MEMBERS.items():
        for member in map(mapping, items(entry.get(field))):
            name = text(member.get("name"))
            members.append(Member(kind, name, name if member.get("expr") is None else str(member["expr"])))
    return members


def _is_readable(code: ModelCode, member: Member) -> bool:
    if code.project.dialect is None:
        return False
    try:
        list_columns_in_expressions(member.expression, code.project.dialect)
    except UnreadableError:
        return False
    return True


def _find_model(code: ModelCode) -> str:
    """Return the one model whose columns a semantic model or a metric reads, or an empty string."""
    nodes = code.project.manifest.nodes
    parents = code.node.parents
    if code.node.type == "metric":
        semantic_models = [parent for parent in parents if kind_of(parent) == "semantic_model" and parent in nodes]
        parents = [model for parent in semantic_models for model in nodes[parent].parents]
    models = {parent for parent in parents if kind_of(parent) in RELATION_KINDS}
    return models.pop() if len(models) == 1 else ""


def _list_reached_metrics(manifest: ManifestIndex, unique_id: str, member: Member) -> list[str]:
    """Return the metrics that a member goes into. A dimension or an entity may group any of its model's."""
    starts = [unique_id]
    if member.kind == "measure":
        children = manifest.children.get(unique_id, ())
        starts = [child for child in children if _takes_measure(manifest, child, member.name)]
    return sorted(node for node in find_reachable(starts, manifest.children) if kind_of(node) == "metric")


def _takes_measure(manifest: ManifestIndex, unique_id: str, name: str) -> bool:
    parameters = mapping(manifest.entry(unique_id).get("type_params"))
    measures = [parameters.get("measure"), *items(parameters.get("input_measures"))]
    return any(mapping(measure).get("name") == name for measure in measures)
