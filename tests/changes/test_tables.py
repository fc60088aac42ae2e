"""What a change means for tables: deferred to, left behind, or in need of a full refresh. And what stays open."""

import io
from pathlib import Path

import pytest

from manifest_guard import GuardError, diff
from tests.recorded import V1, V2
from tests.support.diffing import (
    BOATS,
    LANDED,
    LOG,
    MOORINGS,
    PRICED,
    RETARGETED,
    SPEEDS,
    TIDES,
    TRIPS,
    altered,
    entry,
    found,
)
from tests.support.samples import REMOVE

EXTRA = "model.ferry.extra"
SELECT = "select id from {{ ref('trips') }}"


def listed(guard, name):
    """Return the relations by node in one list of the JSON report, for the manifests that were last written."""
    report = guard("diff", "local.json", "--state=state.json", "--format=json").json
    return {row["unique_id"]: row["relation"] for row in report[name]}


@pytest.mark.parametrize(
    ("before", "relation"),
    [([], '"live"."main"."landed"'), ([(LANDED, "config.materialized", "ephemeral")], None)],
)
def test_a_run_defers_to_the_parent_behind_an_ephemeral_model(guard, before, relation):
    altered((TRIPS, "raw_code", "select 2"), before=before, only=[LANDED, PRICED, TRIPS, LOG])
    assert listed(guard, "deferred") == {LANDED: relation}


def replaced(**fields):
    """Return the edit for another target, on which `tides` has given way to a model of another name."""
    trips = entry(TRIPS) | {"schema": "ci", "relation_name": '"live"."ci"."trips"'}
    extra = entry(TIDES) | {"unique_id": EXTRA, "relation_name": '"live"."ci"."tides"'} | fields
    return "nodes", "", {TRIPS: trips, EXTRA: extra}


@pytest.mark.parametrize(
    ("edits", "left"),
    [
        *(([(node, "", REMOVE)], node) for node in (TIDES, BOATS, MOORINGS)),
        ([(PRICED, "", REMOVE)], None),
        ([(TIDES, "+materialized", "ephemeral")], TIDES),
        ([(TIDES, "+enabled", False)], TIDES),
        ([(TIDES, "+materialized", "table")], None),
        ([(TIDES, "schema", "ci"), (TIDES, "relation_name", "ci.tides")], None),
        ([(TIDES, "", REMOVE), (TRIPS, "relation_name", '"live"."main"."tides"')], None),
    ],
)
def test_a_table_is_left_behind(guard, edits, left):
    outcome = altered(*edits, only=[TIDES, BOATS, MOORINGS, PRICED, TRIPS])
    assert found(outcome, "relation-left-behind") == ({left: "note"} if left else {})
    assert listed(guard, "left_behind") == ({left: entry(left)["relation_name"]} if left else {})


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ({}, False),
        ({"alias": "other"}, True),
        *(
            ({"unrendered_config": {key: "a"}}, True)
            for key in ("schema", "database", "target_schema", "target_database")
        ),
    ],
)
def test_another_model_takes_the_table_over_on_another_target(fields, left):
    assert (TIDES in found(altered(replaced(**fields), only=[TIDES, TRIPS]), "relation-left-behind")) == left


def branch(sql):
    """Return a model's code that has this SQL under `is_incremental()`."""
    return f"{SELECT} {{% if is_incremental() %}} {sql} {{% endif %}}"


def on_log(edits):
    """Return the edits with the model `log` as the node of each that names none."""
    return [(LOG, *edit) if len(edit) == 2 else edit for edit in edits]


def concerns(*edits, before=(), shared=(), rule="full-refresh-needed"):
    """Return the severity of a rule's finding on the incremental model `log` after these edits, or None."""
    outcome = altered(*on_log(edits), before=on_log(before), shared=on_log(shared), only=[LOG])
    return found(outcome, rule).get(LOG)


@pytest.mark.parametrize(
    "key",
    [
        "unique_key",
        "incremental_strategy",
        "partition_by",
        "partitioned_by",
        "cluster_by",
        "event_time",
        "batch_size",
        "begin",
    ],
)
def test_a_config_that_shapes_the_rows(key):
    assert concerns((f"+{key}", "day")) == "warning"


@pytest.mark.parametrize(
    ("edits", "before", "severity"),
    [
        ([("+unique_key", ["id"])], [("+unique_key", "id")], None),
        ([("+meta", {"a": 1})], [], None),
        ([("compiled_code", "select 2")], [("compiled_code", "select 1")], "note"),
        ([("+unique_key", "id"), ("+full_refresh", True)], [], None),
        ([], [("+materialized", "table")], "warning"),
        ([], [("+materialized", "view")], None),
        ([("+materialized", "table")], [("+materialized", "view")], None),
        ([("raw_code", f"{SELECT} where id > 1")], [("raw_code", SELECT)], "note"),
        ([("raw_code", SELECT.replace(" from", "\n  from"))], [("raw_code", SELECT)], None),
        ([("raw_code", "{{ config(tags='a') }}" + SELECT)], [("raw_code", SELECT)], None),
    ],
)
def test_whether_old_rows_need_a_full_refresh(edits, before, severity):
    assert concerns(*edits, before=before) == severity


def test_a_model_that_is_no_longer_incremental_is_reported():
    assert concerns(("+materialized", "table"))


def test_a_key_that_follows_the_target_needs_no_refresh():
    assert not concerns(("config.unique_key", "id"), shared=[("unrendered_config.unique_key", "{{ target.name }}")])


@pytest.mark.parametrize(
    ("edits", "before", "reported"),
    [
        ([("raw_code", branch("where id > 2"))], [], True),
        ([("raw_code", branch("where  id > 1"))], [], False),
        ([("raw_code", "-- note\n" + branch("where id > 1"))], [], False),
        ([("raw_code", SELECT)], [], False),
        ([], [("+materialized", "table")], True),
        ([], [("", REMOVE)], True),
        ([("raw_code", SELECT)], [("", REMOVE)], False),
        ([("raw_code", branch("where id > 2")), ("+materialized", "table")], [], False),
    ],
)
def test_a_branch_that_a_first_build_does_not_run(edits, before, reported):
    shared = [("raw_code", branch("where id > 1"))]
    assert bool(concerns(*edits, before=before, shared=shared, rule="incremental-branch-untested")) == reported


@pytest.mark.parametrize("inside", [True, False])
def test_a_changed_macro_of_an_incremental_model(inside):
    code = branch("where {{ fare(1) }}") if inside else branch("where true").replace("id", "{{ fare(1) }}")
    shared = [("raw_code", code), ("depends_on.macros", ["macro.ferry.fare"])]
    edit = "macro.ferry.rounded", "macro_sql", "2"
    assert bool(concerns(edit, shared=shared, rule="incremental-branch-untested")) == inside
    assert inside or concerns(edit, shared=shared) == "note"


@pytest.mark.parametrize(
    ("shared", "engine", "limits"),
    [
        ([], V1, []),
        ([], "1.11", [("note", [])]),
        ([], "1.99", [("warning", [])]),
    ],
)
def test_what_the_two_files_leave_open(shared, engine, limits):
    findings = altered(shared=shared, engine=engine, only=[BOATS]).findings
    assert [(finding.severity, finding.paths) for finding in findings if finding.rule == "comparison-limit"] == limits


def test_a_state_that_the_engine_refuses_selects_nothing():
    edits = (TIDES, "raw_code", "select 2"), (SPEEDS, "+event_time", "id")
    outcome = altered(*edits, before=[(TIDES, "schema", None)], on=V2, only=[TIDES, SPEEDS])
    assert (outcome.ok, outcome.compatible, outcome.selected) == (False, False, None)
    assert [(change.unique_id, change.selected) for change in outcome.changes] == [(SPEEDS, False), (TIDES, False)]
    assert [finding.rule for finding in outcome.findings] == ["state-incompatible"]


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        ("local.json", '{"metadata": {}}', "not-a-manifest"),
        ("state.json", '{"metadata": {}, "nodes": {"a', "file-corrupt"),
    ],
)
def test_a_damaged_file_is_a_finding_that_names_it(file, text, rule):
    altered(only=[TIDES])
    Path(file).write_text(text)
    outcome = diff("local.json", state="state.json", engine=V1)
    assert (outcome.engine, outcome.selected, outcome.compatible) == (V1, None, False)
    assert [(finding.rule, file in finding.message) for finding in outcome.findings] == [(rule, True)]


def test_a_comparison_that_cannot_be_made(monkeypatch):
    altered(only=[TIDES])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("local.json").read_bytes())))
    with pytest.raises(GuardError, match="standard input"):
        diff("-", state="-")
    with pytest.raises(GuardError, match="--state"):
        diff("local.json")
    with pytest.raises(GuardError, match="--engine"):
        altered(("metadata", "dbt_version", None), only=[TIDES])


@pytest.mark.parametrize(
    ("old", "new", "is_left"),
    [
        ("a", "b", True),
        ("{{ target.name }}", "{{ target.name }}", False),
        ("{{ env_var('NAME') }}", "{{ env_var('NAME') }}", False),
        ("{{ var('name') }}", "{{ var('name') }}", False),
    ],
)
def test_an_edited_model_whose_name_may_follow_the_target_leaves_no_table(old, new, is_left):
    def named(typed, alias):
        fields = {"unrendered_config.alias": typed, "config.alias": alias, "alias": alias, "relation_name": alias}
        return [(TIDES, *field) for field in fields.items()]

    edits = (TIDES, "raw_code", "select 2"), *named(new, "b"), *RETARGETED
    outcome = altered(*edits, before=named(old, "a"), shared=[(TIDES, "patch_path", None)], only=[TIDES, SPEEDS])
    assert (TIDES in found(outcome, "relation-left-behind")) == is_left
