"""Why a query that was read may still fail, though nothing proves that it will. Only what this change brings counts."""

import re
from collections.abc import Callable, Iterator, Mapping

from manifest_guard.impact.effects import column_changes
from manifest_guard.impact.outcomes import Doubt, NodeOutcome
from manifest_guard.impact.shapes import NEW, Shapes
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import is_contracted, items, kind_of, mapping
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.sql.dialects import family_of, may_fit_otherwise
from manifest_guard.sql.model_tables import ModelTable, constraint_expressions, declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Assumption, QueryTrace, Relation
from manifest_guard.sql.templates.rendering import Rendering
from manifest_guard.words import join_some, short_name

Namer = Callable[[str], str]
"""Gives a column's name as people write it, from its key."""
_RELATION_CALL = re.compile(r"(ref|source)\([^()]*\)")
_UNREAD_CODE = re.compile(r"mg__code\d+__")


def query_doubts(old: ModelTable | None, new: ModelTable, shapes: Shapes, name: Namer) -> Iterator[Doubt]:
    """Yield the doubts about the SQL itself, the likeliest failure first. `old` is None for a new node."""
    before, after = old.query.trace if old else QueryTrace(), new.query.trace
    known_faults = {fault[:2] for fault in before.faults}
    for fault in after.faults:
        if fault[:2] in known_faults:
            continue
        if fault.kind == "union":
            yield Doubt("query", "the sides of a union may differ", is_likely=True)
        else:
            yield Doubt("name", f"{name(fault.key)} may not resolve", is_likely=True)
    assumptions = _new_assumptions(before, after)
    for each in assumptions:
        if each.is_absent and each.key in before.guessed:
            yield Doubt("name", f"{name(each.key)} may have become ambiguous", is_likely=True)
        elif not each.is_absent and each.key in before.contested - after.contested:
            yield Doubt("name", f"{name(each.key)} may be gone", is_likely=True)
    former_types = invert_edges((data_type, [key]) for key, data_type in before.operands - after.operands)
    for key, data_type in sorted(after.operands - before.operands):
        if any(may_fit_otherwise(former, data_type) for former in former_types.get(key, ())):
            yield Doubt("type", f"it computes with {name(key)}, whose type may have changed", is_likely=True)
    for key in sorted(_repeated(new.relation) - (_repeated(old.relation) if old else set())):
        yield Doubt("query", f"it has two columns named {name(key)}", is_likely=True)
    for key in sorted(after.misfits - before.misfits):
        yield Doubt("type", f"the type of {name(key)} may not suit its use")
    for slip in sorted(after.slips - before.slips):
        yield Doubt("query", slip)
    yield from _unconfirmed([each for each in assumptions if not _is_confirmed(each, shapes)], name)
    if tables := sorted(after.written_tables - before.written_tables):
        yield Doubt("name", f"it now reads {join_some(tables)}, which is no ref, source or CTE")
    if _has_other_widths(before, after):
        yield Doubt("query", "the columns on the sides of a union could not be counted")


def contract_doubts(
    old_code: ModelCode | None, code: ModelCode, old: ModelTable | None, new: ModelTable, name: Namer
) -> Iterator[Doubt]:
    """dbt compares the query's exact types with the declared ones, and the SQL tells only some of them."""
    if code.node.type != "model" or not is_contracted(code.entry):
        return
    declared, columns = declared_columns(code), new.query.first_build.named
    if not declared and not (old_code and is_contracted(old_code.entry)):
        yield Doubt("config", "its contract is enforced, and declares no column")
    former = set(declared_columns(old_code)) if old_code else set()
    retyped = column_changes(old.query.first_build, new.query.first_build).retyped if old else []
    for column in declared:
        given = columns[column.key][0].type if column.key in columns else ""
        is_other = may_fit_otherwise(given, f"{family_of(column.type)}:{column.type}") or not given
        if (column.key in retyped and column in former) or (column not in former and is_other):
            yield Doubt("type", f"the type of {name(column.key)} may not be that of its contract")
    if constraint_expressions(code) - (constraint_expressions(old_code) if old_code else set()):
        yield Doubt("config", "it has a new constraint, whose expression is not read")


def jinja_doubts(
    code: ModelCode,
    old: ModelTable | None,
    new: ModelTable,
    above: Mapping[str, NodeOutcome],
    shapes: Shapes,
    name: Namer,
) -> Iterator[Doubt]:
    """Yield the doubts about Jinja that was not understood: it is new, or what it may read has changed."""
    is_new = _unread_code(new.rendering) - (_unread_code(old.rendering) if old else set())
    if is_new and not _tests_known_columns(code, shapes):
        yield Doubt("jinja", "it has new or edited Jinja that was not understood")
    if not old or not new.query.trace.has_opaque:
        return
    for key, outcome in above.items():
        if reason := _exposure_to(code, key, outcome, name):
            yield Doubt("jinja", f"Jinja that was not understood may read {reason}")
    if vanished := [
        key for key in old.query.trace.offered - new.query.trace.offered if key.lower() in code.jinja_words
    ]:
        yield Doubt("jinja", f"Jinja that was not understood may read {name(vanished[0])}, which the edit takes away")


def is_exposed(code: ModelCode, above: Mapping[str, NodeOutcome]) -> bool:
    """Return True if a change in its parents' columns could break a node whose SQL was not read."""
    if code.test:
        return any(_exposure_to(code, key, outcome, str) for key, outcome in above.items())
    return any(outcome.reshaped is not None for outcome in above.values())


def _tests_known_columns(code: ModelCode, shapes: Shapes) -> bool:
    """Return True for a package's generic test whose every text argument is a column that its tables have.

    Such a test serves any project, so it can name no column but those that it is given.
    """
    if code.test.get("namespace") in (None, code.project.macro_index.project):
        return False
    arguments = [value for key, value in mapping(code.test.get("kwargs")).items() if key != "model"]
    texts = [each for value in (*arguments, code.entry["config"].get("where")) for each in items(value)]
    names = {word for each in texts if not _RELATION_CALL.fullmatch(str(each)) for word in words_in(each)}
    if not (names := {name for name in names if not name.isdecimal()}):
        return True
    columns = (key for parent in code.node.parents for key in shapes.relation(parent, NEW, named=True).named)
    return names <= set(map(str.lower, columns))


def _exposure_to(code: ModelCode, parent: str, outcome: NodeOutcome, name: Namer) -> str:
    """Say which change in a parent's columns the node's unread Jinja may meet, if any."""
    if outcome.reshaped is None:
        return ""
    # A generic test gets its columns as arguments. Other Jinja can put a name together, or take it from a var.
    named = sorted(key for key in outcome.withdrawn | outcome.reshaped if key.lower() in code.jinja_words)
    if keys := named or ([] if code.test else sorted(outcome.withdrawn)):
        return f"{name(keys[0])}, which changed in {short_name(parent)}"
    return ""


def _new_assumptions(before: QueryTrace, after: QueryTrace) -> list[Assumption]:
    """Return what the new query assumes and the old one, which is taken to have run, did not."""
    return sorted(after.assumptions - before.assumptions, key=lambda each: (each.is_absent, each.key, _tables(each)))


def _is_confirmed(assumption: Assumption, shapes: Shapes) -> bool:
    if assumption.is_absent or len(assumption.holders) != 1:
        return False
    [holder] = assumption.holders
    return shapes.is_read_in_state(holder.table, assumption.key)


def _tables(assumption: Assumption) -> tuple[str, ...]:
    return tuple(sorted({holder.table for holder in assumption.holders if holder.table}))


def _unconfirmed(assumptions: list[Assumption], name: Namer) -> Iterator[Doubt]:
    alike: dict[tuple[tuple[str, ...], bool], list[str]] = {}
    for each in assumptions:
        alike.setdefault((_tables(each), each.is_absent), []).append(name(each.key))
    for (tables, is_absent), names in alike.items():
        place = join_some(list(map(_table_words, tables)), 2)
        if is_absent:
            yield Doubt("name", f"{join_some(names)} may be ambiguous, since the columns of {place} are not known")
        elif tables:
            yield Doubt("name", f"{join_some(names)} could not be confirmed in {place}, whose columns are not known")
        else:
            yield Doubt("name", f"{join_some(names)} could not be traced to a column")


def _table_words(holder: str) -> str:
    kind = kind_of(holder)
    if kind in ("source", "seed", "snapshot"):
        return f"the {kind} {short_name(holder)}"
    return short_name(holder) if kind == "model" else holder


def _has_other_widths(before: QueryTrace, after: QueryTrace) -> bool:
    """Return True if a union has sides of unknown width that are not alike, and were not so before."""
    return any(left != right for left, right in after.unmeasured_unions - before.unmeasured_unions)


def _repeated(relation: Relation) -> set[str]:
    return {key for key, columns in relation.named.items() if len(columns) > 1}


def _unread_code(rendering: Rendering) -> set[str]:
    return {*rendering.unknowns, *(word for each in rendering.variants for word in _UNREAD_CODE.findall(each.marked))}
