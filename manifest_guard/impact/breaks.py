"""Finding what a change will certainly make fail in a query or in its contract.

A fault that the state already had is no break, and one that is not certain is left to `doubts.py`.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.effects import find_similar_name
from manifest_guard.impact.faults import list_new_faults
from manifest_guard.impact.outcomes import (
    SAME,
    EvaluatedNode,
    LostColumn,
    NodeOutcome,
    Outcomes,
)
from manifest_guard.impact.repeated_names import list_new_repeated_names
from manifest_guard.manifest.entry import kind_of
from manifest_guard.results.impact import BreakKind, BrokenNode, Phrase
from manifest_guard.results.sentences import as_code, as_node, say
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.fragments import NamedColumn
from manifest_guard.sql.model_tables import read_declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import THIS
from manifest_guard.sql.relations import FaultKind, QueryFault, Relation
from manifest_guard.sql.type_families import describe_type, family_of

# The faults that say in their own words what is wrong, with the kind of break that each is.
_KIND_OF_BREAK: dict[FaultKind, BreakKind] = {
    "qualifier": "table",
    "table": "table",
    "grouping": "grouping",
    "position": "position",
    "syntax": "syntax",
    "type": "type",
}


def find_query_breaks(
    old: EvaluatedNode | None,
    new: EvaluatedNode,
    outcomes: Outcomes,
    find_columns: Callable[[str], Relation],
    *,
    is_edited: bool,
) -> Iterator[LocatedBreak]:
    """Yield a break for each certain fault of the new query that the old one did not have.

    `old` is None for a new node. `outcomes` includes the node's own, for what it reads through `this`.
    """
    old_unknowns = old.table.rendering.unknowns if old else frozenset()
    if is_edited and new.table.rendering.unknowns - old_unknowns:
        return  # New Jinja that is not understood may define anything.

    reported = set()
    for fault in list_new_faults(old, new):
        if (fault.kind, fault.key) in reported:
            continue
        if fault.kind in _KIND_OF_BREAK:
            broken = _confirm_invalid_query(fault, new.code, outcomes, is_edited=is_edited)
        else:
            broken = _confirm_fault(fault, new.code, outcomes, find_columns, is_edited=is_edited)
        if broken is None:
            continue
        reported.add((fault.kind, fault.key))
        if not _may_be_declared(new.code, fault, broken):
            yield LocatedBreak(
                broken, LineClue(fault.name or "union", fault.qualifier, fault.line, fault.earlier_lines)
            )

    unique_id, dialect = new.code.unique_id, new.code.project.dialect
    assert dialect is not None
    for key in list_new_repeated_names(old, new, find_columns):
        name = dialect.display_name(new.table.query.first_build.named[key][0].name)
        blamed = _find_blamed_parent(new.code, outcomes, key)
        problem = say("has two columns named {}", as_code(name))
        yield LocatedBreak(BrokenNode(unique_id, blamed, name, "duplicate", blamed, problem=problem), LineClue(name))


def _confirm_invalid_query(
    fault: QueryFault, code: ModelCode, outcomes: Outcomes, *, is_edited: bool
) -> BrokenNode | None:
    """Return the break for a fault that its `problem` puts in words, or None if the query may yet run."""
    unique_id, dialect = code.unique_id, code.project.dialect
    assert dialect is not None
    blamed = _find_blamed_parent(code, outcomes, fault.key)
    if not fault.is_plain:
        return None
    if fault.kind == "qualifier" and (not is_edited or blamed != unique_id):
        return None  # The name was a struct's, and is reported as a lost column.
    column = None
    if fault.kind in ("grouping", "type") and fault.key.lower() == fault.name.lower():
        column = dialect.display_name(fault.name)
    problem = fault.problem
    if fault.kind == "type" and (old_type := _find_old_type(outcomes.get(blamed), fault.key)):
        problem += f" and was {describe_type(old_type)}"
    return BrokenNode(unique_id, blamed, column, _KIND_OF_BREAK[fault.kind], origin=blamed, problem=problem)


def _find_blamed_parent(code: ModelCode, outcomes: Outcomes, key: str) -> str:
    """Return the first parent in which a column of this name came, went or got another type, or else the node."""
    for parent in sorted(code.node.parents):
        outcome = outcomes.get(parent)
        if outcome and (key in outcome.added_or_removed or key in outcome.removed_or_retyped):
            return parent
    return code.unique_id


def _find_old_type(outcome: NodeOutcome | None, key: str) -> str:
    """Return the type that a node's column had before it got another one, or "" if there is none to name."""
    if not outcome or not outcome.relations or key not in outcome.removed_or_retyped:
        return ""
    columns = outcome.relations.old.named.get(key)
    return columns[0].type if columns else ""


def _confirm_fault(
    fault: QueryFault, code: ModelCode, outcomes: Outcomes, find_columns: Callable[[str], Relation], *, is_edited: bool
) -> BrokenNode | None:
    """Return the break that a fault amounts to, with the node that is to blame, or None if the query may yet run."""
    unique_id, dialect = code.unique_id, code.project.dialect
    assert dialect is not None
    name = dialect.display_name(fault.name)
    origins = sorted(fault.origins)
    reshaped = [parent for parent in origins if parent in outcomes and outcomes[parent].is_reshaped]

    if fault.kind == "column":
        for parent in reshaped:
            if lost := outcomes[parent].lost_columns.get(fault.key):
                return report_lost_column(unique_id, parent, name, lost)

    # No parent is known to have lost the name, so the fault itself has to be beyond question.
    if not fault.is_plain:
        return None
    if fault.kind == "union":
        blamed = _first_or(reshaped, unique_id)
        return BrokenNode(unique_id, blamed, column=None, kind="union", origin=blamed)
    if fault.kind == "ambiguous":
        bringing_name = [parent for parent in reshaped if fault.key in outcomes[parent].added_or_removed]
        blamed = _first_or(bringing_name, unique_id)
        return BrokenNode(unique_id, blamed, column=name, kind="ambiguous", origin=blamed)
    if dialect.aliases_first:  # An alias from anywhere in the query may give the name.
        return None

    if not is_edited:
        # The same SQL ran in the state, so a parent that may have had the column then has lost it.
        for parent in reshaped:
            relations = outcomes[parent].relations
            if not relations or relations.old.lacks(fault.key):
                continue
            if not _may_match_in_other_case(relations.new, fault, dialect):
                return BrokenNode(unique_id, parent, column=name, kind="column", origin=parent)

    lacking = [parent for parent in origins if parent != unique_id and find_columns(parent).lacks(fault.key)]
    if not is_edited or any(_may_match_in_other_case(find_columns(parent), fault, dialect) for parent in lacking):
        return None
    if fault.problem:
        return BrokenNode(unique_id, unique_id, column=name, kind="column", problem=fault.problem)
    # The edit reads a name that no parent is known to have had, most often a misspelling.
    meant = find_similar_name(fault.key, (key for parent in lacking for key in find_columns(parent).named))
    if meant:
        meant = dialect.display_name(meant)
    return BrokenNode(unique_id, _first_or(lacking, unique_id), column=name, kind="column", renamed_to=meant)


def _first_or(unique_ids: Sequence[str], fallback: str) -> str:
    return unique_ids[0] if unique_ids else fallback


def _may_match_in_other_case(relation: Relation, fault: QueryFault, dialect: SqlDialect) -> bool:
    """Return True if the name at fault is a column's in another case, and the warehouse may not mind that.

    A session of Snowflake may ignore the case of quoted names. Postgres, which folds to lower case, never does.
    """
    if dialect.case == "lower":
        return fault.key in relation.named
    return fault.key.lower() in relation.lower_keys


def _may_be_declared(code: ModelCode, fault: QueryFault, broken: BrokenNode) -> bool:
    """Return True if the fault is a bare name that a hook or a header may declare."""
    is_bare_name = fault.kind == "qualifier" or (fault.kind in ("column", "grouping") and broken.column)
    if not is_bare_name or fault.qualifier:
        return False
    # A name that a parent has lost was a column in the state.
    was_column = fault.kind == "column" and bool(broken.origin)
    return code.project.side_effects.may_declare(code.entry, fault.name, was_column=was_column)


def report_lost_column(reader: str, parent: str, name: str, lost: LostColumn) -> BrokenNode:
    """Return the break of a node that reads a column which this parent has lost."""
    return BrokenNode(reader, parent, column=name, kind="column", origin=lost.origin, renamed_to=lost.renamed_to)


def find_watermark_breaks(new: EvaluatedNode, outcome: NodeOutcome) -> Iterator[LocatedBreak]:
    """Yield a break if an incremental model takes the `max` of a column from its own table, and has lost that column.

    The name then means the outer query's column, which no `where` can aggregate. A refreshed table certainly lacks it.
    """
    code = new.code
    if code.node.materialized != "incremental" or code.entry["config"].get("full_refresh") is False:
        return
    later = [variant.sql for variant in new.table.rendering.variants if variant.is_incremental]
    for key in sorted(new.table.query.trace.from_outer.intersection(outcome.lost_columns)):
        watermark = re.compile(rf"(?:max|min)\(\s*({re.escape(key)})\s*\)(?:(?!select).){{0,200}}?{THIS}", re.I | re.S)
        matches = [watermark.search(sql) for sql in later]
        if matches and matches[0] and all(matches):
            name = matches[0][1]
            broken = report_lost_column(code.unique_id, code.unique_id, name, outcome.lost_columns[key])
            yield LocatedBreak(broken, LineClue(name, line=matches[0][0]))


def may_have_lost_column(outcomes: Outcomes, holder: str, key: str) -> bool:
    """Return True if the change may have taken this column from a node, so that what names it must be checked."""
    outcome = outcomes.get(holder, SAME)
    # Without a changed seed's old file, only the columns that it now has are known.
    return key in outcome.added_or_removed or (outcome.is_reshaped and kind_of(holder) == "seed")


def confirm_missing_name(
    reader: str, holder: str, column: NamedColumn, relation: Relation, outcomes: Outcomes, named_in: str
) -> BrokenNode | None:
    """Return the break of a node that names a column outside its query, or None if the holder may have the column."""
    if column.name.lower() in relation.lower_keys:  # Some warehouses mind the case, and some sessions do.
        return None
    if lost := outcomes.get(holder, SAME).lost_columns.get(column.key):
        return report_lost_column(reader, holder, column.name, lost)._replace(named_in=named_in)
    if not relation.shows_all_names or not relation.lacks(column.key):
        return None
    meant = find_similar_name(column.name.lower(), map(str.lower, relation.named))
    return BrokenNode(reader, holder, column.name, renamed_to=meant, named_in=named_in)


def find_contract_breaks(old: EvaluatedNode | None, new: EvaluatedNode) -> Iterator[LocatedBreak]:
    """Yield a break for each column that fails the model's enforced contract, and did not in the state."""
    unique_id = new.code.unique_id
    known = _find_contract_problems(old) if old else {}
    for name, problem in _find_contract_problems(new).items():
        if name not in known:
            broken = BrokenNode(unique_id, unique_id, column=name, kind="contract", origin=unique_id, problem=problem)
            yield LocatedBreak(broken, LineClue(name))


def _find_contract_problems(node: EvaluatedNode) -> dict[str, str]:
    """Return the name of each column in which the SQL and the contract certainly disagree, with what is wrong."""
    code, rendering = node.code, node.table.rendering
    declared = read_declared_columns(code)
    dialect = code.project.dialect
    is_enforced = code.node.materialized in ("table", "view", "incremental")
    if not declared or not dialect or not is_enforced:
        return {}

    problems = {}
    relation = node.table.query.first_build
    undeclared = {key.lower(): columns[0] for key, columns in relation.named.items()}
    for key, name, data_type in declared:
        column = undeclared.pop(key.lower(), None)
        if column is None:
            if relation.exact and relation.lacks(key):
                problems[name] = "is declared, but the SQL does not give it"
            continue
        family = family_of(data_type)
        is_cast = ":" in column.type
        if is_cast and family and column.family not in ("", family):
            problems[name] = f"is declared as {family}, but the SQL casts it to {column.family}"
    # With several variants and unknown columns, a named column may be in only some of the variants.
    if len(rendering.variants) == 1 or not relation.unknown_runs:
        for column in undeclared.values():
            problems[dialect.display_name(column.name)] = "is in the SQL, but not declared"
    return problems


def mark_as_failing(outcome: NodeOutcome, broken: BrokenNode) -> NodeOutcome:
    """Return the outcome with an `unknown` effect that has this break as its reason."""
    column = as_code(broken.column or "")
    reasons = {
        "column": say("it reads {}, which is not there", column),
        "ambiguous": say("{} is ambiguous", column),
        "parent": say("{} is gone", as_node(broken.parent)),
        "union": "the sides of a union differ",
        "contract": say("{} does not meet its contract", column),
    }
    reason = reasons.get(broken.kind, say("it {}", broken.problem))
    if broken.kind == "column" and broken.named_in:
        reason = say("{} names {}, which is not there", broken.named_in, column)
    elif broken.kind == "column" and broken.problem:
        reason = say("it {}", broken.problem)
    phrase = Phrase(say("will fail: {}", reason))
    return outcome.with_other_rows(outcome.impact._replace(effect="unknown", phrases=[phrase]))
