"""Each kind of break to a contract, and what else a change does to those who read a model."""

from pathlib import Path

import pytest

from manifest_guard import diff
from tests.recorded import V1, V2
from tests.support.diffing import BILLS, BOARD, CREW_1, CREW_2, ROSTER, TIDES, TRIPS, altered, found, replayed
from tests.support.samples import REMOVE


def breaks(outcome):
    """Return the model, kind and level of each break."""
    return [(broken.unique_id, broken.kind, broken.level) for broken in outcome.breaking]


@pytest.mark.parametrize("engine", [V1, V2])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("column-removed", "column_removed"),
        ("retyped", "column_retyped"),
        ("column-constraint-removed", "column_constraint_removed"),
        ("constraint-removed", "model_constraint_removed"),
        ("not-enforced", "enforcement_removed"),
        ("contract-removed", "enforcement_removed"),
        ("now-a-view", "materialization_changed"),
    ],
)
def test_a_break_is_an_error_only_in_a_versioned_model(name, kind, engine):
    outcome = replayed("contracts", name, engine)
    assert breaks(outcome) == [(BILLS, kind, "warning"), (CREW_1, kind, "error"), (CREW_2, kind, "error")]
    assert found(outcome, "breaking-change") == dict.fromkeys((BILLS, CREW_1, CREW_2), "warning")


@pytest.mark.parametrize("engine", [V1, V2])
@pytest.mark.parametrize(("name", "kind"), [("deleted", "model_removed"), ("disabled", "model_disabled")])
def test_a_contracted_model_is_gone(name, kind, engine):
    outcome = replayed("contracts", name, engine)
    assert breaks(outcome) == [(BILLS, kind, "warning"), (CREW_2, kind, "error")]
    assert CREW_2 not in found(outcome, "interface-change")


@pytest.mark.parametrize("engine", [V1, V2])
@pytest.mark.parametrize("name", ["resized", "type-in-capitals", "column-constraint-added", "types-not-aliased"])
def test_no_break(name, engine):
    outcome = replayed("contracts", name, engine)
    assert (breaks(outcome), found(outcome, "breaking-change"), found(outcome, "interface-change")) == ([], {}, {})


@pytest.mark.parametrize("engine", [V1, V2])
def test_a_deprecated_model_may_go_but_a_version_needs_a_date_of_its_own(engine):
    assert breaks(replayed("contracts", "deleted-when-deprecated", engine)) == [(CREW_2, "model_removed", "error")]


@pytest.mark.parametrize(("engine", "kinds"), [("1.10", {"column_retyped"}), ("1.11", set())])
def test_a_type_s_size_counts_before_1_11(engine, kinds):
    assert {broken.kind for broken in replayed("contracts", "resized", engine).breaking} == kinds


@pytest.mark.parametrize(
    ("adapter", "enforced"),
    [
        ("duckdb", "check not_null unique primary_key foreign_key"),
        ("postgres", "check not_null unique primary_key foreign_key"),
        ("snowflake", "not_null"),
        ("bigquery", "not_null"),
        ("redshift", "not_null"),
        ("databricks", "check not_null"),
        ("spark", ""),
        ("trino", "not_null"),
        ("athena", ""),
        ("clickhouse", "check"),
        ("fabric", "not_null unique primary_key foreign_key"),
        ("sqlserver", "check not_null unique primary_key foreign_key"),
        ("exasol", "not_null primary_key foreign_key"),
        ("glue", "not_null foreign_key"),
        ("unheard_of", ""),
    ],
)
def test_only_a_constraint_that_the_warehouse_enforces_is_missed(adapter, enforced):
    def is_missed(kind):
        before = [(BILLS, "constraints", [{"type": kind}])]
        shared = [("metadata", "adapter_type", adapter)]
        return altered((BILLS, "constraints", []), before=before, shared=shared, only=[BILLS]).breaking

    kinds = ("check", "not_null", "unique", "primary_key", "foreign_key", "custom")
    assert [kind for kind in kinds if is_missed(kind)] == enforced.split()


def without_constraints(name, adapter):
    """Run `diff` on the recorded edit to `bills` and the versioned `crew`, as if another adapter had parsed both."""
    replayed("contracts", name)
    for path in map(Path, ("state.json", "local.json")):
        path.write_text(path.read_text().replace('"adapter_type":"duckdb"', f'"adapter_type":"{adapter}"'))
    return diff("local.json", state=Path("state.json").absolute(), fail_on="breaking")


@pytest.mark.parametrize(("adapter", "is_enforced"), [("trino", True), ("athena", False), ("clickhouse", False)])
def test_dbt_stops_only_at_a_constraint_that_the_adapter_enforces(adapter, is_enforced):
    outcome = without_constraints("column-constraint-removed", adapter)
    assert (outcome.selected["modified"] is None) == bool(outcome.breaking) == (not outcome.ok) == is_enforced
    assert found(outcome, "comparison-limit") == {}


def test_an_unknown_adapter_s_constraint_is_a_doubt_and_no_break():
    outcome = without_constraints("column-constraint-removed", "unheard_of")
    assert (outcome.ok, outcome.breaking) == (True, [])
    assert BILLS in outcome.selected["modified.contract"]
    assert (outcome.verdict, BILLS in [node.unique_id for node in outcome.impact.unchecked]) == ("unproved", True)
    assert found(outcome, "comparison-limit") == dict.fromkeys((BILLS, CREW_1, CREW_2), "warning")


@pytest.mark.parametrize(("engine", "stops"), [("1.7", True), ("1.8", False)])
def test_bigquery_s_adapter_for_1_7_claims_to_enforce_keys(engine, stops):
    edits = (CREW_1, "constraints", []), (CREW_1, "contract.checksum", "other")
    outcome = altered(*edits, shared=[("metadata", "adapter_type", "bigquery")], on=engine, only=[CREW_1])
    assert outcome.breaking == []
    advice = [finding.help for finding in outcome.findings if finding.rule == "selection-aborts"]
    assert advice == (["Restore the contract, or put the change in a new version of the model."] if stops else [])


@pytest.mark.parametrize(
    ("was", "edit", "kinds"),
    [
        ("view", ("constraints", []), []),
        ("incremental", ("constraints", []), ["model_constraint_removed"]),
        ("table", ("+materialized", "incremental"), []),
        ("view", ("+materialized", "ephemeral"), []),
        ("incremental", ("+materialized", "view"), ["materialization_changed"]),
    ],
)
def test_only_tables_keep_constraints(was, edit, kinds):
    shared = [(BILLS, "+materialized", was), (BILLS, "+on_schema_change", "fail")]
    assert [broken.kind for broken in altered((BILLS, *edit), shared=shared, only=[BILLS]).breaking] == kinds


def test_a_table_with_no_constraints_may_become_a_view():
    shared = [(BILLS, "constraints", []), (BILLS, "columns.id.constraints", [])]
    assert altered((BILLS, "+materialized", "view"), shared=shared, only=[BILLS]).breaking == []


@pytest.mark.parametrize(("fail_on", "severity"), [(None, "warning"), ("breaking", "error"), ("modified", "error")])
def test_the_gate(fail_on, severity):
    outcome = replayed("contracts", "column-removed", fail_on=fail_on)
    assert (found(outcome, "breaking-change")[BILLS], outcome.ok) == (severity, fail_on is None)
    assert found(outcome, "selection-aborts") == {CREW_1: "warning", CREW_2: "warning"}
    assert (BILLS in found(outcome, "state-modified")) == (fail_on == "modified")


def test_the_consumers_of_a_break(guard):
    shared = [(key, "depends_on.nodes", [BILLS]) for key in (TRIPS, TIDES)]
    altered((BILLS, "columns.label", REMOVE), shared=[*shared, *((key, "access", "public") for key in (TIDES, BILLS))])
    report = guard("diff", "local.json", "--state=state.json", "--format=json").json
    assert report["breaking"] == [
        {"unique_id": BILLS, "kind": "column_removed", "level": "warning", "consumers": [BOARD, TIDES]}
    ]


PUBLIC, UNCONTRACTED = (ROSTER, "access", "public"), (CREW_2, "contract.enforced", False)


@pytest.mark.parametrize(
    ("shared", "edit", "reported"),
    [
        ([], (ROSTER, "", REMOVE), False),
        ([UNCONTRACTED], (CREW_2, "", REMOVE), True),
        ([UNCONTRACTED, (CREW_2, "deprecation_date", "2001-01-01T00:00:00Z")], (CREW_2, "", REMOVE), False),
        ([PUBLIC], (ROSTER, "raw_code", "select 1"), False),
        ([], (CREW_1, "latest_version", 2), True),
        ([], (CREW_2, "latest_version", 2), False),
        ([], (CREW_1, "description", "Words."), False),
    ],
)
def test_an_interface_changes(shared, edit, reported):
    assert list(found(altered(edit, shared=shared, only=[edit[0]]), "interface-change")) == (
        [edit[0]] if reported else []
    )


def test_removing_a_public_model_is_reported():
    outcome = altered((ROSTER, "", REMOVE), shared=[PUBLIC], only=[ROSTER])
    assert ROSTER in found(outcome, "interface-change") | found(outcome, "breaking-change")


@pytest.mark.parametrize(
    ("name", "named"), [("column-removed", "label"), ("retyped", "label"), ("constraint-removed", "primary_key")]
)
def test_a_break_names_the_model_and_what_it_lost(name, named):
    findings = replayed("contracts", name).findings
    [message] = [
        finding.message
        for finding in findings
        if finding.rule == "breaking-change" and ("nodes", BILLS) in finding.paths
    ]
    assert "bills" in message
    assert named in message
