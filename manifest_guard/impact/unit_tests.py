"""Checking that a unit test's fixtures still give its model an input for each `ref`, and each column."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.breaks import confirm_missing_name, report_lost_column
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome, ParentRelations
from manifest_guard.manifest.entry import RELATION_KINDS, items, kind_of, mapping, name_of, text
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.results.impact import BrokenNode
from manifest_guard.results.sentences import as_code, as_node, say
from manifest_guard.sql.fragments import NamedColumn
from manifest_guard.sql.model_tables import evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Relation, UnreadableError
from manifest_guard.sql.results import evaluate_rendering
from manifest_guard.sql.templates.rendering import Rendering, Variant

# A fixture's input, such as `ref('orders')` or `ref('shop', 'orders', v=2)`. The groups are the name and the version.
_REF = re.compile(
    r"""\s*ref\s*\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]\s*(?:,\s*v(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?\s*)?\)\s*"""
)
_SOURCE = re.compile(r"""\s*source\s*\(\s*['"]([^'"]+)['"]\s*,\s*['"]([^'"]+)['"]\s*\)\s*""")
# The csv module refuses a field much longer than this.
_UNREAD = "has SQL fixtures that could not be checked against its model"


class _Gap(NamedTuple):
    """Something that a unit test's fixtures do not give."""

    problem: str
    """A phrase about the test, such as "has no input for orders"."""
    column: str | None
    is_certain: bool


def find_unit_test_breaks(
    old: ModelCode | None, new: ModelCode, outcomes: Mapping[str, NodeOutcome], relations: ParentRelations
) -> Iterator[LocatedBreak]:
    """Yield a break for each thing that a unit test's fixtures newly lack, and each column that they name in vain."""
    unique_id = new.unique_id
    inputs = list_unit_test_inputs(new.node, new.project.manifest)
    lost_by_input = {}
    for node in inputs:
        if lost_columns := outcomes.get(node, SAME).lost_columns:
            lost_by_input[node] = {key.lower(): lost for key, lost in lost_columns.items()}
    for node, name in list_fixture_columns(new) if lost_by_input else ():
        # Many rows name the same column, so it is taken out once it has been reported.
        if lost := lost_by_input.get(node, {}).pop(name.lower(), None):
            yield LocatedBreak(report_lost_column(unique_id, node, name, lost), LineClue(name))

    for node, name in _list_new_fixture_columns(old, new):
        relation, dialect = relations.find_new_columns(node), new.project.dialect
        is_reported = name.lower() in map(str.lower, outcomes.get(node, SAME).lost_columns)
        if dialect and relation.exact and not is_reported:
            column = NamedColumn(dialect.key(name), name)
            if broken := confirm_missing_name(unique_id, node, column, relation, outcomes, "a fixture"):
                yield LocatedBreak(broken, LineClue(name))

    for gap in _list_new_gaps(old, new, relations):
        if gap.is_certain:
            broken = BrokenNode(unique_id, inputs[0], gap.column, "fixture", origin=inputs[0], problem=gap.problem)
            yield LocatedBreak(broken, LineClue(text(new.entry.get("name"))))


def find_unit_test_doubts(old: ModelCode | None, new: ModelCode, relations: ParentRelations) -> Iterator[Doubt]:
    """Yield the reasons for which a unit test that is not known to break may. `old` is None for a new one."""
    for gap in _list_new_gaps(old, new, relations):
        yield Doubt("config", say("it {}", gap.problem))
    for node, name in _list_new_fixture_columns(old, new):
        if name.lower() not in map(str.lower, relations.find_new_columns(node).named):
            yield Doubt("name", say("a fixture names {}, which {} is not known to have", as_code(name), as_node(node)))


def _list_new_fixture_columns(old: ModelCode | None, new: ModelCode) -> list[tuple[str, str]]:
    if old and old.node.fingerprint == new.node.fingerprint:
        return []
    return sorted(set(list_fixture_columns(new)).difference(list_fixture_columns(old) if old else ()))


def _list_new_gaps(old: ModelCode | None, new: ModelCode, relations: ParentRelations) -> list[_Gap]:
    """Return the gaps that the state did not have. It is taken to run, so one that it had too was misread."""
    model, old_model = _find_model(new), _find_model(old) if old else None
    if model is None:
        return []
    is_same_test = old is not None and old.node.fingerprint == new.node.fingerprint
    if is_same_test and old_model and not _may_have_other_sql(old_model, model):
        return []
    gaps = list(_find_gaps(new, model, relations))
    known = set(_find_gaps(old, old_model, relations)) if gaps and old and old_model else set()
    return [gap for gap in gaps if gap not in known or gap.problem == _UNREAD]


def _find_model(test: ModelCode) -> ModelCode | None:
    models = [parent for parent in test.node.parents if kind_of(parent) == "model" and test.project.has(parent)]
    return ModelCode(test.project, models[0]) if models else None


def _may_have_other_sql(old: ModelCode, new: ModelCode) -> bool:
    if old.raw != new.raw or old.parents != new.parents:
        return True
    try:
        return not new.is_python and old.as_written().variants != new.as_written().variants
    except UnreadableError:
        return False


def _find_gaps(test: ModelCode, model: ModelCode, relations: ParentRelations) -> Iterator[_Gap]:
    """Yield each input that the model reads and the test lacks, and each column that a SQL fixture lacks."""
    inputs = list_unit_test_inputs(test.node, test.project.manifest)
    given = [mapping(fixture) for fixture in items(test.entry.get("given"))]
    fixtures = {_resolve_fixture_input(text(fixture.get("input")), inputs): fixture for fixture in given}
    overrides = {kind: dict(mapping(values)) for kind, values in mapping(test.entry.get("overrides")).items()}
    is_incremental = overrides.get("macros", {}).pop("is_incremental", False) is True
    try:
        rendering = model.as_written()
    except UnreadableError:
        rendering = None
    variants = _choose_variants(rendering, is_incremental) if rendering else ()
    # An override, or a macro that asks for a table's columns, may give other SQL than was rendered.
    is_certain = rendering is not None and not any(overrides.values()) and not rendering.introspected

    # An input that was not understood may be any parent whose name it holds.
    unread_inputs = [text(fixture.get("input")) for fixture in given]
    unread_words = {
        word
        for written in unread_inputs
        if not _resolve_fixture_input(written, inputs)
        for word in re.findall(r"\w+", written)
    }
    for parent in sorted(set(model.node.parents).difference(fixtures)):
        if kind_of(parent) not in (*RELATION_KINDS, "source") or not unread_words.isdisjoint(
            name_of(parent).split(".")
        ):
            continue
        reads = [parent in variant.refs for variant in variants]
        if any(reads) or not rendering or rendering.unknowns or any(overrides.values()):
            problem = say(
                "has no input for {}, which {} reads", as_code(name_of(parent), parent), as_node(model.unique_id)
            )
            yield _Gap(problem, None, is_certain=bool(reads) and all(reads) and not any(overrides.values()))

    expected = mapping(test.entry.get("expect"))
    if not any(fixture.get("format") == "sql" for fixture in (*given, expected)):
        return
    try:
        if rendering is None:
            raise UnreadableError
        yield from _find_missing_columns(
            model, rendering._replace(variants=variants), fixtures, expected, relations, is_certain
        )
    except UnreadableError:
        yield _Gap(_UNREAD, None, is_certain=False)


def _choose_variants(rendering: Rendering, is_incremental: bool) -> tuple[Variant, ...]:
    """Return the texts that dbt may compile for the test: those of a later build only if it overrides the macro."""
    chosen = tuple(variant for variant in rendering.variants if variant.is_incremental == is_incremental)
    return chosen or rendering.variants


def _find_missing_columns(
    model: ModelCode,
    rendering: Rendering,
    fixtures: Mapping[str | None, Mapping[str, object]],
    expected: Mapping[str, object],
    relations: ParentRelations,
    is_certain: bool,
) -> Iterator[_Gap]:
    """Yield each column that the model reads and a SQL input lacks, or gives and a SQL `expect` lacks."""
    tables = {
        node: _evaluate_fixture(model, node, fixture)
        for node, fixture in fixtures.items()
        if node and fixture.get("format") == "sql"
    }
    this = tables.pop(model.unique_id, None)

    def find_relation(unique_id: str) -> Relation:
        return tables.get(unique_id) or relations.find_new_columns(unique_id)

    over_tables = evaluate_table(model, rendering, relations.find_new_columns).query
    query = evaluate_table(model, rendering, find_relation).query
    known = {(fault.kind, fault.key) for fault in over_tables.trace.faults if fault.kind != "guess"}
    for fault in query.trace.faults:
        lacking = sorted(fault.origins.intersection(tables))
        if (fault.kind, fault.key) in known or (fault.kind == "guess" and not lacking):
            continue
        if fault.kind == "guess":
            yield _Gap(say("has a SQL fixture that may lack {}", as_code(fault.name)), fault.name, is_certain=False)
        elif fault.kind == "column" and lacking:
            problem = say(
                "has a SQL fixture for {} without {}, which its model reads", as_node(lacking[0]), as_code(fault.name)
            )
            yield _Gap(problem, fault.name, is_certain and fault.is_plain and fault in query.certain_faults)
        else:
            yield _Gap("has SQL fixtures over which its model may fail", None, is_certain=False)
    if this or query.trace.has_opaque or rendering.introspected:
        yield _Gap(_UNREAD, None, is_certain=False)

    if expected.get("format") == "sql":  # dbt then compares every column that the model gives.
        relation = _evaluate_fixture(model, model.unique_id, expected)
        for key, columns in query.relation.named.items():
            if key not in relation.named:
                problem = say("has a SQL fixture in expect without {}, which its model gives", as_code(columns[0].name))
                is_missing = relation.shows_all_names and relation.lacks(key) and len(rendering.variants) == 1
                yield _Gap(problem, columns[0].name, is_certain and is_missing)


def _evaluate_fixture(model: ModelCode, unique_id: str, fixture: Mapping[str, object]) -> Relation:
    """Return the columns of a SQL fixture, which stands for this node. Raise UnreadableError if it cannot be read."""
    sql, dialect = text(fixture.get("rows")), model.project.dialect
    if dialect is None or "{{" in sql or "{%" in sql:
        raise UnreadableError
    relation = evaluate_rendering(Rendering((Variant(sql),)), dialect, {}, unique_id="", table_name="").relation
    return Relation(relation.rows, relation.items, relation.exact, frozenset([unique_id]))


def list_unit_test_inputs(test: Node, manifest: ManifestIndex) -> list[str]:
    """Return the tested model and then its parents, from which the fixtures take their columns and types."""
    models = [parent for parent in test.parents if parent in manifest.nodes]
    parents_of_models = [parent for model in models for parent in manifest.nodes[model].parents]
    return models + parents_of_models


def list_fixture_columns(test: ModelCode) -> list[tuple[str, str]]:
    """Return a (unique id, name) pair for each column that a unit test's fixtures expect a node to have."""
    inputs = list_unit_test_inputs(test.node, test.project.manifest)
    if not inputs:
        return []
    columns = [(inputs[0], name) for name in _read_column_names(mapping(test.entry.get("expect")))]
    for fixture in map(mapping, items(test.entry.get("given"))):
        if unique_id := _resolve_fixture_input(text(fixture.get("input")), inputs):
            columns += [(unique_id, name) for name in _read_column_names(fixture)]
    return columns


def _resolve_fixture_input(written: str, inputs: Sequence[str]) -> str | None:
    """Return the one node among the inputs that `this`, a `ref` or a `source` means, or else None."""
    if written == "this":
        return inputs[0]
    if source := _SOURCE.fullmatch(written):
        found = {node for node in inputs if kind_of(node) == "source" and name_of(node) == ".".join(source.groups())}
        return found.pop() if len(found) == 1 else None
    match = _REF.fullmatch(written)
    if not match:
        return None
    name, version = match.groups()
    if version:
        name = f"{name}.v{version}"
    models = [unique_id for unique_id in inputs if kind_of(unique_id) != "source"]
    found = {unique_id for unique_id in models if name in (name_of(unique_id), name_of(unique_id).partition(".")[0])}
    return found.pop() if len(found) == 1 else None


def _read_column_names(fixture: dict[str, object]) -> list[str]:
    """Return the names in a CSV fixture's header, or in each row of a YAML one."""
    rows = fixture.get("rows")
    if isinstance(rows, str) and fixture.get("format") == "csv":
        header = rows.strip().partition("\n")[0].strip().replace("\r", "")
        try:
            return [name.strip() for row in csv.reader([header]) for name in row]
        except csv.Error:  # One name is longer than the csv module takes, and so is no column's.
            return []
    return [str(name) for row in items(rows) for name in mapping(row)]
