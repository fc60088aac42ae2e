"""Finding why a query that was read may still fail, though nothing proves that it will.

The state is taken to run, so only what the change brings counts: most checks here subtract what was met in the old
query from what was met in the new one. The doubts that lie outside a query are in `unchecked.py`.
"""

import re
from collections.abc import Iterator

from manifest_guard.impact.effects import ColumnNamer, find_column_changes, find_similar_name
from manifest_guard.impact.outcomes import (
    SAME,
    Doubt,
    EvaluatedNode,
    NodeOutcome,
    Outcomes,
    ParentRelations,
    has_unknown_columns,
)
from manifest_guard.manifest.ages import describe_age
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import is_contracted, items, kind_of, mapping
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.results.sentences import as_code, as_node, list_code, list_some, say
from manifest_guard.sql.model_tables import evaluate_table, read_constraint_expressions, read_declared_columns
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import (
    Assumption,
    Holder,
    QueryTrace,
    Relation,
    UnreadableError,
    describe_written_table,
    make_unknown_relation,
)
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering
from manifest_guard.sql.type_families import describe_type, family_of, may_refuse_new_type

# A test's argument that names a table, such as `ref('orders')`.
_RELATION_CALL = re.compile(r"(ref|source)\([^()]*\)")
# The placeholder for Jinja that may give any SQL at all.
_UNREAD_CODE = re.compile(r"mg__code\d+__")
# At most this many of a table's readers in the state are searched for proof that it has a column.
_MOST_SEARCHED_READERS = 20


class DoubtFinder:
    """A finder of the doubts about each node's query, its Jinja and its contract."""

    def __init__(self, state: SqlProject, outcomes: Outcomes, relations: ParentRelations) -> None:
        """`outcomes` is not copied, since it grows while the change is followed."""
        self._state = state
        self._outcomes = outcomes
        self._relations = relations
        self._readers_in_state: dict[str, list[ModelCode]] = {}
        self._required_by_reader: dict[str, set[tuple[str, Holder]]] = {}

    def find_main_doubt(self, old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer) -> Doubt | None:
        """Return the one doubt to report about a node, or None. `old` is None for a new node."""
        return next(self._find_doubts(old, new, spell), None)

    def _find_doubts(self, old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer) -> Iterator[Doubt]:
        """Yield the doubts about a node, the most telling first."""
        before = old.table.query.trace if old else QueryTrace()
        after = new.table.query.trace
        assumptions = sorted(after.assumptions - before.assumptions, key=_order_assumption)
        unconfirmed = [assumption for assumption in assumptions if not self._is_confirmed(assumption)]

        # Jinja that was not understood explains most other doubts, but hides no likely failure.
        yield from _find_likely_failures(before, after, assumptions, spell)
        yield from self._find_lost_columns_taken_for_keywords(old, new, spell)
        yield from _find_new_repeated_columns(old, new, spell)
        yield from self._find_jinja_doubts(old, new, spell)
        yield from self._find_names_not_in_catalog(unconfirmed, spell)
        yield from _find_possible_failures(before, after, unconfirmed, spell)
        yield from _find_contract_doubts(old, new, spell)

    def _find_lost_columns_taken_for_keywords(
        self, old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer
    ) -> Iterator[Doubt]:
        """Yield a likely failure for a name that a parent has lost, though the warehouse may have a meaning for it."""
        keys = new.table.query.trace.taken_for_keywords - (old.table.query.trace.taken_for_keywords if old else set())
        for key in sorted(keys):
            if any(key in self._outcomes.get(parent, SAME).lost_columns for parent in new.code.node.parents):
                reason = say(
                    "{} is gone, so it fails unless the warehouse has another meaning for it", as_code(spell(key))
                )
                yield Doubt("name", reason, is_likely=True)

    def _find_jinja_doubts(self, old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer) -> Iterator[Doubt]:
        """Yield the doubts about Jinja that was not understood: it is new, or what it may read has changed."""
        code, trace = new.code, new.table.query.trace
        newly_unread = _find_unread_jinja(new.table.rendering)
        if old:
            newly_unread -= _find_unread_jinja(old.table.rendering)
        if newly_unread and not self._is_test_of_known_columns(code):
            yield Doubt("jinja", "it has new or edited Jinja that was not understood")
        missing = new.table.rendering.missing_variables
        if old:
            missing -= old.table.rendering.missing_variables
        if missing:
            yield Doubt(
                "jinja",
                say("it reads the var {}, which has no value unless dbt is given --vars", as_code(min(missing))),
            )
        if not old or not trace.has_opaque:
            return

        for parent in code.node.parents:
            if parent in self._outcomes:
                keys = _list_columns_jinja_may_miss(code, self._outcomes[parent])
                if keys:
                    column = say("{}, which changed in {}", as_code(spell(keys[0])), as_node(parent))
                    yield Doubt("jinja", say("Jinja that was not understood may read {}", column))
        no_longer_offered = old.table.query.trace.offered - trace.offered
        if keys := [key for key in no_longer_offered if key.lower() in code.jinja_words]:
            yield Doubt(
                "jinja",
                say("Jinja that was not understood may read {}, which the edit takes away", as_code(spell(keys[0]))),
            )

    def _is_test_of_known_columns(self, code: ModelCode) -> bool:
        """Return True for a package's generic test whose every text argument is a column that its tables have.

        Such a test serves any project, so it can name no column but those that it is given.
        """
        if code.test.get("namespace") in (None, code.project.macro_index.project):
            return False
        arguments = [value for name, value in mapping(code.test.get("kwargs")).items() if name != "model"]
        arguments.append(code.entry["config"].get("where"))
        names: set[str] = set()
        for argument in arguments:
            for item in items(argument):
                if not _RELATION_CALL.fullmatch(str(item)):
                    names.update(word for word in words_in(item) if not word.isdecimal())
        if not names:
            return True
        columns = {
            key.lower() for parent in code.node.parents for key in self._relations.find_new_columns(parent).named
        }
        return names <= columns

    def _is_confirmed(self, assumption: Assumption) -> bool:
        """Return True if the catalog or the state bears out what is assumed of a table whose columns are not known."""
        if self._is_confirmed_by_catalog(assumption):
            return True
        if assumption.is_absent or len(assumption.holders) != 1:
            return False
        [holder] = assumption.holders
        return self._is_read_in_state(holder.table, assumption.key)

    def _is_confirmed_by_catalog(self, assumption: Assumption) -> bool:
        """Return True if the catalog lists all the tables in question, and one of them has the name, or none does."""
        listings = [self._list_catalog_keys(holder) for holder in assumption.holders]
        if not listings or not all(listings):
            return False
        return sum(assumption.key in keys for keys in listings) == (0 if assumption.is_absent else 1)

    def _list_catalog_keys(self, holder: Holder) -> list[str]:
        """Return the columns that the catalog lists for a source which the change leaves as it was, or else none."""
        catalog, dialect = self._state.catalog, self._state.dialect
        if not catalog or not dialect or holder.layout or kind_of(holder.table) != "source":
            return []
        if self._outcomes.get(holder.table, SAME).impact.effect == "unknown":
            return []
        return [dialect.key(name, True) for name, _ in catalog.list_columns(holder.table)]

    def _find_names_not_in_catalog(self, unconfirmed: list[Assumption], spell: ColumnNamer) -> Iterator[Doubt]:
        """Yield a doubt for each name that the catalog lacks. The catalog may be old, so that is never a break."""
        for assumption in unconfirmed:
            listings = [self._list_catalog_keys(holder) for holder in assumption.holders]
            keys = sorted(key for listing in listings for key in listing)
            if assumption.is_absent or not listings or not all(listings) or assumption.key in keys:
                continue
            assert self._state.catalog is not None
            age = self._state.catalog.age
            catalog = "the catalog" if age is None else f"the catalog, which is {describe_age(age)} old"
            place = list_some([_describe_table(table) for table in _list_tables(assumption)], 2)
            reason = say("{} is not a column of {} in {}", as_code(spell(assumption.key)), place, catalog)
            if nearest := find_similar_name(assumption.key, keys):
                reason = say("{}; the nearest is {}", reason, as_code(spell(nearest)))
            yield Doubt("name", reason)

    def _is_read_in_state(self, table: str, key: str) -> bool:
        """Return True if the table keeps its columns, and a query of the state cannot run without this one."""
        outcome = self._outcomes.get(table)
        if outcome and (has_unknown_columns(outcome) or outcome.is_reshaped or outcome.doubt):
            return False
        if table not in self._readers_in_state:
            readers = self._state.manifest.children.get(table, [])[:_MOST_SEARCHED_READERS]
            self._readers_in_state[table] = [ModelCode(self._state, reader) for reader in readers]

        for code in self._readers_in_state[table]:
            if key.lower() not in f"{code.raw} {code.test}".lower():
                continue  # Only a query that holds the word is worth parsing.
            if code.unique_id not in self._required_by_reader:
                self._required_by_reader[code.unique_id] = _find_required_columns(code)
            if (key, Holder(table)) in self._required_by_reader[code.unique_id]:
                return True
        return False


def may_be_broken_by_parents(code: ModelCode, differing_parents: Outcomes) -> bool:
    """Return True if a change in its parents' columns could break a node whose SQL was not read."""
    if code.test:
        return any(_list_columns_jinja_may_miss(code, outcome) for outcome in differing_parents.values())
    return any(outcome.is_reshaped for outcome in differing_parents.values())


def _find_likely_failures(
    before: QueryTrace, after: QueryTrace, assumptions: list[Assumption], spell: ColumnNamer
) -> Iterator[Doubt]:
    """Yield the signs that the new query fails. `assumptions` are those that the old query did not make."""
    known_faults = {(fault.kind, fault.key) for fault in before.faults}
    for fault in after.faults:
        if (fault.kind, fault.key) in known_faults:
            continue
        if fault.kind == "union":
            yield Doubt("query", "the sides of a union may differ", is_likely=True)
        elif fault.kind in ("column", "ambiguous"):
            yield Doubt("name", say("{} may not resolve", as_code(spell(fault.key))), is_likely=True)

    for assumption in assumptions:
        key = assumption.key
        if assumption.is_absent and key in before.guessed:
            # The old query took the name from a table with unknown columns, and another table has gained it.
            yield Doubt("name", say("{} may have become ambiguous", as_code(spell(key))), is_likely=True)
        elif not assumption.is_absent and key in before.contested - after.contested:
            # The old query found the name in a known table, and only one with unknown columns is left to give it.
            yield Doubt("name", say("{} may be gone", as_code(spell(key))), is_likely=True)

    old_types = invert_edges((data_type, [key]) for key, data_type in before.operands - after.operands)
    for key, new_type in sorted(after.operands - before.operands):
        for old_type in sorted(old_types.get(key, ())):
            if may_refuse_new_type(old_type, new_type):
                change = f"from {describe_type(old_type)} to {describe_type(new_type)}"
                yield Doubt(
                    "type",
                    say("it computes with {}, whose type may have changed {}", as_code(spell(key)), change),
                    is_likely=True,
                )


def _find_new_repeated_columns(old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer) -> Iterator[Doubt]:
    """Yield a likely failure for each name that two of the node's columns have come to share."""
    repeated = _find_repeated_keys(new.table.relation)
    if old:
        repeated -= _find_repeated_keys(old.table.relation)
    for key in sorted(repeated):
        yield Doubt("query", say("it has two columns named {}", as_code(spell(key))), is_likely=True)


def _find_repeated_keys(relation: Relation) -> set[str]:
    return {key for key, columns in relation.named.items() if len(columns) > 1}


def _find_possible_failures(
    before: QueryTrace, after: QueryTrace, unconfirmed: list[Assumption], spell: ColumnNamer
) -> Iterator[Doubt]:
    """Yield what is new in the query and could not be checked, though it is not taken as a sign of failure."""
    old_misfits = {key for key, _ in before.misfits}
    for key, types in sorted(after.misfits):
        if key not in old_misfits:
            yield Doubt("type", say("the type of {} may not suit its use: {}", as_code(spell(key)), types))
    for slip in sorted(after.slips - before.slips):
        yield Doubt("query", slip)
    # Such a fault is no break if only some variants have it, or if a primary key may excuse it.
    known_faults = {(fault.kind, fault.key) for fault in before.faults}
    for fault in after.faults:
        if fault.kind in ("grouping", "position") and (fault.kind, fault.key) not in known_faults:
            yield Doubt("query", say("it may fail, since it {}", fault.problem))
    yield from _describe_assumptions(unconfirmed, spell)
    if tables := sorted(after.written_tables - before.written_tables):
        yield Doubt(
            "name",
            say(
                "it now reads {}, which is no ref, source or CTE",
                list_some(list(dict.fromkeys(map(_describe_table, tables)))),
            ),
        )
    # Two sides that are alike have the same width, even if that is not known.
    if any(left != right for left, right in after.unmeasured_unions - before.unmeasured_unions):
        yield Doubt("query", "the columns on the sides of a union could not be counted")


def _describe_assumptions(assumptions: list[Assumption], spell: ColumnNamer) -> Iterator[Doubt]:
    """Yield one doubt for all the names of which the same is assumed in the same tables."""
    alike: dict[tuple[tuple[str, ...], bool], list[str]] = {}
    for assumption in assumptions:
        alike.setdefault((_list_tables(assumption), assumption.is_absent), []).append(spell(assumption.key))
    for (tables, is_absent), names in alike.items():
        place = list_some([_describe_table(table) for table in tables], 2)
        if is_absent:
            yield Doubt(
                "name", say("{} may be ambiguous, since the columns of {} are not known", list_code(names), place)
            )
        elif tables:
            yield Doubt(
                "name", say("{} could not be confirmed in {}, whose columns are not known", list_code(names), place)
            )
        else:
            yield Doubt("name", say("{} could not be traced to a column", list_code(names)))


def _order_assumption(assumption: Assumption) -> tuple[bool, str, tuple[str, ...]]:
    """Return a sort key that puts the names which must be there before those which must not."""
    return assumption.is_absent, assumption.key, _list_tables(assumption)


def _list_tables(assumption: Assumption) -> tuple[str, ...]:
    """Return the tables that an assumption is about, each as a unique id or a written name."""
    return tuple(sorted({holder.table for holder in assumption.holders if holder.table}))


def _describe_table(table: str) -> str:
    """Return what a message calls a table that is given by its unique id or its written name."""
    if (description := describe_written_table(table)) != table:
        return description
    kind = kind_of(table)
    if kind in ("source", "seed", "snapshot"):
        return say("the {} {}", kind, as_node(table))
    if kind == "model":
        return as_node(table)
    return as_code(table)


def _find_required_columns(code: ModelCode) -> set[tuple[str, Holder]]:
    """Return the columns without which a node's query cannot run, each with the parent that must have it."""
    if code.node.type not in ("model", "snapshot", "test") or code.is_python:
        return set()
    try:
        table = evaluate_table(code, code.best_rendering(), lambda parent: make_unknown_relation(parent, origin=parent))
    except UnreadableError:
        return set()
    conditions = {name for variant in table.rendering.variants for name, _ in variant.decisions} - {IS_INCREMENTAL}
    if conditions:  # Production may never take the branch that reads a column.
        return set()
    return table.query.trace.required


def _find_unread_jinja(rendering: Rendering) -> set[str]:
    """Return a word for each piece of the template's Jinja that was not understood."""
    unread = set(rendering.unknowns)
    for variant in rendering.variants:
        unread.update(_UNREAD_CODE.findall(variant.marked))
    return unread


def _list_columns_jinja_may_miss(code: ModelCode, parent: NodeOutcome) -> list[str]:
    """Return the keys of the columns that came, went or were retyped in a parent, and that unread Jinja may read."""
    if not parent.is_reshaped:
        return []
    differing = parent.removed_or_retyped | parent.added_or_removed
    named = sorted(key for key in differing if key.lower() in code.jinja_words)
    # A generic test gets its columns as arguments. Other Jinja can put a name together, or take it from a var.
    if named or code.test:
        return named
    return sorted(parent.removed_or_retyped)


def _find_contract_doubts(old: EvaluatedNode | None, new: EvaluatedNode, spell: ColumnNamer) -> Iterator[Doubt]:
    """Yield the doubts about a model's enforced contract.

    dbt compares the query's exact types with the declared ones, and the SQL tells only some of them.
    """
    code, relation = new.code, new.table.query.first_build
    if code.node.type != "model" or not is_contracted(code.entry):
        return
    declared = read_declared_columns(code)
    was_contracted = old is not None and is_contracted(old.code.entry)
    if not declared and not was_contracted:
        yield Doubt("config", "its contract is enforced, and declares no column")

    declared_before = set()
    retyped = []
    new_constraints = read_constraint_expressions(code)
    if old:
        declared_before = set(read_declared_columns(old.code))
        retyped = find_column_changes(old.table.query.first_build, relation).retyped
        new_constraints -= read_constraint_expressions(old.code)

    for column in declared:
        sql_type = relation.named[column.key][0].type if column.key in relation.named else ""
        if column in declared_before:
            is_doubted = column.key in retyped
        else:
            is_doubted = not sql_type or may_refuse_new_type(sql_type, f"{family_of(column.type)}:{column.type}")
        if is_doubted:
            types = f"{describe_type(sql_type)} in the SQL, and {column.type or 'none'} declared"
            yield Doubt(
                "type", say("the type of {} may not be that of its contract: {}", as_code(spell(column.key)), types)
            )
    if new_constraints:
        yield Doubt("config", "it has a new constraint, whose expression is not read")
