"""Finding what will certainly fail in a node whose SQL was not read, or does not tell."""

from collections.abc import Iterator

from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.outcomes import SAME, Outcomes
from manifest_guard.manifest.entry import package_of, text
from manifest_guard.results.impact import BrokenNode
from manifest_guard.results.sentences import as_code, say
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import QueryFault, UnreadableError
from manifest_guard.sql.results import find_syntax_faults

# These tests of dbt_expectations look the column up in the table's list, and pass if it is not there.
_PASS_WITHOUT_COLUMN = ("expect_column_values_to_be_of_type", "expect_column_values_to_be_in_type_list")


def find_lost_test_column(code: ModelCode, differing_parents: Outcomes) -> Iterator[LocatedBreak]:
    """Yield a break if a generic test is that of a column which its model has lost."""
    dialect, column = code.project.dialect, text(code.entry.get("column_name"))
    if not code.test or not dialect or code.test.get("name") in _PASS_WITHOUT_COLUMN:
        return
    tested = text(code.entry.get("attached_node"))
    if len(code.node.parents) == 1:  # A test of a source is attached to nothing.
        tested = code.node.parents[0]
    name = column.strip('"`')
    if lost := differing_parents.get(tested, SAME).lost_columns.get(dialect.key(name, name != column)):
        broken = BrokenNode(code.unique_id, tested, name, origin=lost.origin, renamed_to=lost.renamed_to)
        yield LocatedBreak(broken, LineClue(name))


def find_syntax_break(old: ModelCode | None, new: ModelCode) -> Iterator[LocatedBreak]:
    """Yield a break if the new SQL has a slip that the warehouse certainly refuses. `old` is None for a new node.

    The state is taken to run, so a slip that seems to be there too has been misread.
    """
    if new.node.type == "analysis":  # dbt never runs one.
        return
    faults = _list_syntax_faults(new)
    if faults and not (old and _list_syntax_faults(old)):
        fault, unique_id = faults[0], new.unique_id
        broken = BrokenNode(unique_id, unique_id, None, "syntax", origin=unique_id, problem=fault.problem)
        yield LocatedBreak(broken, LineClue(fault.name, line=fault.line))


def find_undefined_macros(state: SqlProject, code: ModelCode) -> Iterator[LocatedBreak]:
    """Yield a break for each macro that a node calls and the project lacks. dbt parses such a node, and then fails.

    A bare name must be one that the state defines, since any other may be a function of dbt's that is not known here.
    """
    if code.node.type == "analysis" or code.compiled:  # dbt never runs the one, and has rendered the other.
        return
    names = _list_undefined_calls(code)
    if names and state.has(code.unique_id):
        names -= _list_undefined_calls(ModelCode(state, code.unique_id))
    for name in sorted(names):
        if "." in name or state.macro_index.find(name, package_of(code.unique_id), state.macro_index.project):
            problem = say("calls the macro {}, which is not defined", as_code(name))
            broken = BrokenNode(code.unique_id, code.unique_id, None, "macro", origin=code.unique_id, problem=problem)
            yield LocatedBreak(broken, LineClue(name.rpartition(".")[2]))


def _list_undefined_calls(code: ModelCode) -> frozenset[str]:
    """Return the undefined names that a node calls whichever way its conditions go."""
    if code.is_python:
        return frozenset()
    try:
        first, *others = code.as_written().variants
    except UnreadableError:
        return frozenset()
    return first.undefined_calls.intersection(*(variant.undefined_calls for variant in others))


def _list_syntax_faults(code: ModelCode) -> list[QueryFault]:
    if code.is_python or code.project.dialect is None:
        return []
    try:
        return find_syntax_faults(code.best_rendering(), code.project.dialect)
    except UnreadableError:
        return []
