"""Which nodes a changed macro reaches, as dbt sees it and in fact; and the same code compiling to other SQL."""

import pytest

from tests.recorded import V1, V2
from tests.support.diffing import (
    LANDED,
    LOG,
    PRICED,
    SINGULAR,
    SPEEDS,
    TIDES,
    TRIPS,
    altered,
    change_of,
    describe_selection,
    entry,
    found,
    kind_and_causes_of,
    replayed,
)
from tests.support.samples import REMOVE

FARE, ROUNDED, KNOTS, AUDIT = (f"macro.ferry.{name}" for name in ("fare", "rounded", "knots", "audit"))


def chains(outcome, unique_id):
    """Return the selector and the chain of macros of each of a node's reasons."""
    return [(reason.selector, reason.chain) for reason in change_of(outcome, unique_id).reasons]


def new_macro(name, package="ferry", sql="1"):
    """Return the id and the entry of a macro."""
    unique_id = f"macro.{package}.{name}"
    return unique_id, entry(AUDIT) | {"unique_id": unique_id, "name": name, "package_name": package, "macro_sql": sql}


def with_macros(*added, shared=(), edits=(), on=V1, only=(TIDES,)):
    """Run `diff` after macros are added, each as `new_macro` gives it."""
    macros = {key: entry(key, on) for key in (FARE, ROUNDED, KNOTS, AUDIT)}
    sides = {"before": [("macros", "", macros)], "shared": shared}
    return altered(("macros", "", macros | dict(added)), *edits, **sides, on=on, only=only)


@pytest.mark.parametrize(("engine", "chain"), [(V1, (FARE, ROUNDED)), ("1.7", (FARE, ROUNDED)), (V2, (ROUNDED,))])
def test_v1_follows_macros_through_others_and_v2_records_those_that_parsing_ran(engine, chain):
    outcome = replayed("causes", "macros", engine)
    assert chains(outcome, SINGULAR) == [("modified.macros", (ROUNDED,))]
    assert chains(outcome, PRICED) == [("modified.macros", chain)]
    assert [chain[-1] for _, chain in chains(outcome, SPEEDS)] == ["macro.ferry.default__knots"]
    assert [chain for _, chain in chains(outcome, TIDES)] == [(AUDIT,)]
    assert {change_of(outcome, key).kind for key in (SINGULAR, PRICED, SPEEDS, TIDES)} == {"edit"}
    assert (SPEEDS in found(outcome, "blind-spot")) == (engine == V2)
    messages = [finding.message for finding in outcome.findings if ("nodes", SPEEDS) in finding.paths]
    assert engine != V2 or "default__knots" in str(messages)
    of_macros = [
        (change.unique_id, change.status) for change in outcome.changes if change.unique_id.startswith("macro.")
    ]
    assert of_macros == [("macro.ferry.spare", "added")]


@pytest.mark.parametrize(("edit", "status"), [(("macro_sql", "2"), "modified"), (("", REMOVE), "removed")])
def test_a_macro_that_no_node_calls_is_a_change_of_its_own(edit, status):
    [change] = altered((AUDIT, *edit), only=[TIDES]).changes
    assert (change.unique_id, change.status, change.kind, change.selected) == (AUDIT, status, "edit", False)
    assert [(reason.path, reason.old) for reason in change.reasons] == [(("macro_sql",), entry(AUDIT)["macro_sql"])]


@pytest.mark.parametrize(
    ("macro", "node", "old", "new", "on", "kinds"),
    [
        (FARE, PRICED, "a\nb", "a\r\nb", V1, [("environment", "line-endings")]),
        (FARE, PRICED, "a\r\nb", "a\nb", V1, [("environment", "line-endings")]),
        (FARE, PRICED, "a", "a\n", V1, [("engine", "macro-spacing")]),
        (FARE, PRICED, "a", "a\n", V2, []),
        ("macro.dbt.is_incremental", LOG, "a", "b", V1, [("engine", "built-in-macros")]),
    ],
)
def test_a_macro_that_nobody_edited(macro, node, old, new, on, kinds):
    outcome = altered((macro, "macro_sql", new), before=[(macro, "macro_sql", old)], on=on, only=[node])
    assert [kind_and_causes_of(outcome, change.unique_id) for change in outcome.changes] == kinds
    assert all(change.selected for change in outcome.changes)


@pytest.mark.parametrize(
    ("name", "hook", "expected"),
    [
        ("tidy", "pre-hook", "missed"),
        ("tidy", "post-hook", "missed"),
        ("tidy", None, "same"),
        ("materialization_view_default", None, "missed"),
        ("materialization_view_duckdb", None, "missed"),
        ("materialization_view_snowflake", None, "same"),
        ("materialization_table_default", None, "same"),
    ],
)
def test_a_macro_that_runs_with_no_recorded_call(name, hook, expected):
    shared = [(TIDES, f"config.{hook}", [{"sql": "{{ tidy () }}"}])] if hook else []
    assert describe_selection(with_macros(new_macro(name), shared=shared), TIDES) == expected


@pytest.mark.parametrize(
    ("adapter", "prefix", "expected"),
    [
        ("duckdb", "duckdb", "missed"),
        ("duckdb", "default", "missed"),
        ("duckdb", "postgres", "same"),
        ("redshift", "postgres", "missed"),
        ("databricks", "spark", "missed"),
        ("sqlserver", "fabric", "missed"),
        ("synapse", "fabric", "missed"),
    ],
)
def test_a_macro_that_dispatch_will_choose(adapter, prefix, expected):
    shared = [("metadata", "adapter_type", adapter), (TIDES, "depends_on.macros", [AUDIT])]
    assert describe_selection(with_macros(new_macro(f"{prefix}__audit"), shared=shared), TIDES) == expected


@pytest.mark.parametrize(("package", "edits"), [("dbt", 0), ("dbt_redshift", 0), ("dbt_postgres", 0), ("dbt_utils", 1)])
def test_an_adapter_s_macros_are_not_the_project_s(package, edits):
    outcome = with_macros(new_macro("spare", package), shared=[("metadata", "adapter_type", "redshift")])
    assert [change.kind for change in outcome.changes] == ["edit"] * edits


def test_a_namesake_in_another_package_is_not_called():
    outcome = with_macros(new_macro("audit", "utils"), shared=[(TIDES, "depends_on.macros", [AUDIT])])
    assert describe_selection(outcome, TIDES) == "same"


@pytest.mark.parametrize(("name", "field"), [("schema", "schema"), ("alias", "alias"), ("database", "alias")])
def test_a_naming_macro_moves_a_table(name, field):
    macro = new_macro(f"generate_{name}_name")
    outcome = with_macros(macro, edits=[(TIDES, field, "moved"), (TIDES, "relation_name", "moved")])
    assert (change_of(outcome, TIDES).kind, describe_selection(outcome, TIDES)) == ("edit", "missed")
    assert (None, (macro[0],)) in chains(outcome, TIDES)


def test_a_snapshot_s_code_is_no_macro_of_its_own():
    macro = "snapshot.ferry.snapshot_moorings"
    edits = (macro, "macro_sql", "b"), ("snapshot.ferry.moorings", "checksum.checksum", "new")
    outcome = altered(*edits, ("snapshot.ferry.moorings", "raw_code", "b"), on=V2, only=["snapshot.ferry.moorings"])
    assert [[reason.path for reason in change.reasons] for change in outcome.changes] == [[("raw_code",)]]


RUN_IDS = [f"'{digit * 8}-0000-4000-8000-{digit * 12}'" for digit in "ab"]


@pytest.mark.parametrize(
    ("node", "old", "new", "edits", "differs"),
    [
        (TRIPS, "select 1", "select 2", [], True),
        (TRIPS, "select 1", "select\n  1", [], False),
        (TRIPS, None, "select 2", [], False),
        (TRIPS, "select 1", None, [], False),
        (TRIPS, "'2026-01-01 10:00:00.1'", "'2026-01-02 11:00:00.2'", [], False),
        (TRIPS, *RUN_IDS, [], False),
        (TRIPS, 'from "live"."main"."landed"', "from ci.landed", [(LANDED, "relation_name", "ci.landed")], False),
        (TRIPS, "select 1", "select 2", [(PRICED, "raw_code", "select 2")], False),
        (TRIPS, "select 1", "select 2", [(FARE, "macro_sql", "2")], False),
        (TRIPS, "select 1", "select 2", [(LANDED, "raw_code", "select 2")], True),
        (TRIPS, "select 1", "select 2", [(TRIPS, "raw_code", "select 2")], False),
        (TRIPS, "select 1", "select 1 where id > 0", [], True),
        (LOG, "select 1", "select 1 where id > 0", [], False),
        (LOG, "select 1 where id > 0", "select 1", [], False),
        (LOG, "select 1", "select 2 where id > 0", [], True),
    ],
)
def test_the_same_code_compiles_to_other_sql(node, old, new, edits, differs):
    sides = {"before": [(node, "compiled_code", old)], "only": [LANDED, PRICED, TRIPS, LOG]}
    outcome = altered((node, "compiled_code", new), *edits, **sides)
    compiled = [
        change for change in outcome.changes if ("compiled_code",) in [reason.path for reason in change.reasons]
    ]
    assert [(change.unique_id, change.kind) for change in compiled] == ([(node, "unknown")] if differs else [])
    assert (node in found(outcome, "blind-spot")) == differs
