"""Values that Jinja computed, and the edits that could pass for them: recorded manifests, altered."""

import json
from pathlib import Path

import pytest

from tests.recorded import V1
from tests.support.diffing import (
    ACROSS,
    AUDIT,
    BILLS,
    BOARD,
    BUOYS,
    DOUBLED,
    LANDED,
    PRICED,
    RETARGETED,
    ROSTER,
    SPEEDS,
    TICKETS,
    TIDES,
    TRIPS,
    altered,
    as_json,
    change_of,
    changed,
    describe_selection,
    entry,
    found,
    kind_and_causes_of,
    paths_of,
)
from tests.support.samples import REMOVE


@pytest.mark.parametrize(("is_state", "verb"), [(True, "had"), (False, "has")])
def test_a_folder_s_key_with_no_value(is_state, verb):
    edit = [(TIDES, "+leaf", None)]
    outcome = altered(before=edit, only=[TIDES]) if is_state else altered(*edit, only=[TIDES])
    [reason] = change_of(outcome, TIDES).reasons
    assert (reason.cause.id, reason.file) == ("empty-key", "dbt_project.yml")
    assert f"{verb} the key leaf" in reason.cause.message


def test_a_default_that_is_spelt_out():
    outcome = altered((ROSTER, "unrendered_config.materialized", "view"), only=[ROSTER])
    [reason] = change_of(outcome, ROSTER).reasons
    assert (kind_and_causes_of(outcome, ROSTER), reason.file) == (("edit", "same-value"), "dbt_project.yml")


@pytest.mark.parametrize(
    ("typed", "new", "edits", "expected"),
    [
        ("{{ var('raw', target.schema) }}", "ci", RETARGETED, ("environment", "follows-target")),
        ("{{ var('raw', target.schema) }}", "other", RETARGETED, ("unknown", "variable")),
        ("{{ var('raw', target.schema) }}", "ci", [], ("unknown", "variable")),
        ("{{ var('raw') }}", "ci", RETARGETED, ("unknown", "variable")),
        ("{{ env_var('RAW') }}", "other", [], ("environment", "follows-target")),
    ],
)
def test_a_var_is_no_edit_only_where_the_target_explains_its_value(typed, new, edits, expected):
    outcome = changed(BUOYS, "schema", "main", new, *edits, shared=[(BUOYS, "unrendered_schema", typed)])
    assert kind_and_causes_of(outcome, BUOYS) == expected
    assert (BUOYS in found(outcome, "blind-spot")) == (expected[0] == "unknown")


def test_a_cause_names_variables_and_no_values():
    typed = [(BUOYS, "unrendered_schema", "{{ env_var('RAW', 'hunter2') }}_{{ target.name }}")]
    [cause] = change_of(changed(BUOYS, "schema", "a", "b", shared=typed), BUOYS).causes
    assert cause.message == "the source's schema follows the target and the environment variable RAW"


@pytest.mark.parametrize(("old", "new", "kind"), [("buoys", "floats", "edit"), ("buoys_prod", "buoys_ci", "unknown")])
def test_without_the_project_a_name_that_looks_like_a_target_s_is_in_doubt(old, new, kind):
    assert kind_and_causes_of(changed(BUOYS, "identifier", old, new, *RETARGETED), BUOYS) == (kind,)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{{ 'a' if target.name == 'prod' else 'b' }}", ("environment", "follows-target")),
        ("{{ 'z' if target.name == 'prod' else 'b' }}", ("unknown", "follows-target")),
        ("{{ var('name') }}", ("unknown", "variable")),
        ("{{ run_started_at }}", ("environment", "clock")),
        ("{{ 'b' }}", ("edit",)),
        ("b", ("edit",)),
    ],
)
def test_the_project_tells_what_a_rendered_property_reads(written, expected):
    source = {"name": "sea", "loader": "{{ target.name }}", "tables": [{"name": "buoys", "identifier": written}]}
    Path("models").mkdir()
    Path("models/properties.yml").write_text(json.dumps({"sources": [source]}))
    assert kind_and_causes_of(changed(BUOYS, "identifier", "a", "b", *RETARGETED, flag=True), BUOYS) == expected


@pytest.mark.parametrize(("location", "kind"), [("a", "environment"), ("b", "edit")])
def test_jinja_in_one_part_of_a_property_hides_no_edit_to_another(location, kind):
    table = {"name": "buoys", "external": {"location": location, "partitions": ["{{ env_var('DAY') }}"]}}
    Path("models").mkdir()
    Path("models/properties.yml").write_text(json.dumps({"sources": [{"name": "sea", "tables": [table]}]}))
    old, new = {"location": "a", "partitions": ["1"]}, {"location": location, "partitions": ["2"]}
    assert change_of(changed(BUOYS, "external", old, new, flag=True), BUOYS).kind == kind


def test_a_source_s_field_that_the_project_file_computes():
    typed = [(BUOYS, "unrendered_config.loaded_at_field", "{{ target.name }}")]
    assert kind_and_causes_of(changed(BUOYS, "loaded_at_field", "a", "b", shared=typed), BUOYS) == (
        "environment",
        "follows-target",
    )


@pytest.mark.parametrize(
    ("argument", "old", "new", "kind"),
    [
        ("grants={'select': target.user}", {"select": "a"}, {"select": "b"}, "environment"),
        ("grants={'select': target.user}", {"select": "a"}, {"select": "b", "insert": "c"}, "unknown"),
        ("post_hook='x ' ~ this", ["x main.t", "y"], ["x ci.t", "y"], "environment"),
        ("post_hook='x ' ~ this", ["x main.t", "y"], ["x ci.t", "z"], "unknown"),
    ],
)
def test_a_computed_argument_hides_no_edit_to_what_other_files_add(argument, old, new, kind):
    field, code = f"config.{argument.partition('=')[0].replace('_', '-')}", f"{{{{ config({argument}) }}}}"
    outcome = changed(TIDES, field, old, new, *RETARGETED, shared=[(TIDES, "raw_code", code)])
    assert change_of(outcome, TIDES).kind == kind


@pytest.mark.parametrize(("value", "kind"), [("a", "engine"), ("b", "environment")])
def test_an_argument_that_only_one_side_stores_as_typed(value, kind):
    sides = {
        "shared": [(TIDES, "raw_code", "{{ config(query_tag=target.name) }}")],
        "before": [(TIDES, "+query_tag", "a")],
    }
    edits = (TIDES, "config.query_tag", value), (TIDES, "unrendered_config.query_tag", "target.name")
    assert kind_and_causes_of(altered(*edits, **sides, only=[TIDES]), TIDES) == (kind, "comparison-flag")


@pytest.mark.parametrize(
    ("code", "edits", "expected"),
    [
        ("{{ var('days') }}", [], ("unknown", "variable")),
        ("{{ env_var('DAYS') }}", RETARGETED, ("unknown", "variable")),
        ("{{ fare(target.name) }}", RETARGETED, ("unknown", "variable")),
        ("{{ run_query(target.name) }}", RETARGETED, ("unknown", "variable")),
        ("{% if target.name == 'ci' %}2{% endif %}", [], ("unknown", "variable")),
        ("{% if target.name == 'ci' %}2{% endif %}", RETARGETED, ("environment", "follows-target")),
        ("{{ modules.datetime.date.today() }}", [], ("environment", "clock")),
        ("{{ dbt_date.today() }} from target.t", RETARGETED, ("unknown",)),
    ],
)
def test_what_made_the_same_code_compile_to_other_sql(code, edits, expected):
    outcome = changed(TIDES, "compiled_code", "select 1", "select 2", *edits, shared=[(TIDES, "raw_code", code)])
    assert kind_and_causes_of(outcome, TIDES) == expected
    assert (TIDES in found(outcome, "blind-spot")) == (expected[0] == "unknown")


def test_a_relation_read_through_an_ephemeral_model_may_move():
    sql = "select {0}.id from {0}".format
    old, new = sql(entry(LANDED)["relation_name"]), sql("ci.landed")
    outcome = changed(TRIPS, "compiled_code", old, new, (LANDED, "relation_name", "ci.landed"), only=[LANDED, PRICED])
    assert change_of(outcome, TRIPS) is None


@pytest.mark.parametrize(
    ("node", "field", "on", "expected"),
    [
        (TIDES, "databricks_tags", V1, "missed"),
        (TIDES, "config.policy_tags", V1, "missed"),
        (TIDES, "config.meta", V1, "same"),
        (TIDES, "databricks_tags", ACROSS, "same"),
        (TICKETS, "databricks_tags", V1, "quiet"),
    ],
)
def test_a_column_s_key_for_the_adapter(node, field, on, expected):
    assert (
        describe_selection(altered((node, f"columns.id.{field}", {"pii": "yes"}), on=on, only=[node]), node) == expected
    )


def test_a_constraint_that_names_the_target():
    old, new = ([{"type": "foreign_key", "expression": f"{schema}.ports (id)"}] for schema in ("main", "ci"))
    assert kind_and_causes_of(changed(BILLS, "constraints", old, new, *RETARGETED), BILLS) == (
        "environment",
        "follows-target",
    )


@pytest.mark.parametrize(
    ("reader", "typed", "is_noted"), [(LANDED, None, True), (TIDES, None, False), (LANDED, "x", False)]
)
def test_a_source_is_never_deferred(reader, typed, is_noted):
    moved = [(TICKETS, "database", "trial"), (TICKETS, "relation_name", "trial.raw.tickets")]
    edits = *moved, (TICKETS, "unrendered_database", typed), (reader, "raw_code", "select 2")
    notes = [
        finding
        for finding in altered(*edits, only=[TICKETS, LANDED, TIDES]).findings
        if finding.rule == "source-not-deferred"
    ]
    expected = ["trial.raw.tickets"] if is_noted else []
    assert [note.message.rpartition(" ")[2] for note in notes] == expected


def test_a_function_is_deferred(guard):
    edits = (TIDES, "raw_code", "select 2"), (TIDES, "depends_on.nodes", [DOUBLED])
    altered(*edits, before=[(DOUBLED, "relation_name", None)], only=[TIDES, DOUBLED])  # as 1.11 writes it
    assert as_json(guard)["deferred"] == [{"unique_id": DOUBLED, "relation": "live.main.doubled"}]


@pytest.mark.parametrize(
    ("edits", "shared", "readers"),
    [
        ([], [], ["priced"]),  # through the macro fare
        ([], [(TIDES, "raw_code", "{{ var('a') }}")], ["priced", "tides"]),
        ([], [(TIDES, "raw_code", "{{ env_var('a') }}")], ["priced"]),
        ([(PRICED, "compiled_code", "select 1")], [], ["priced"]),
        ([], [(PRICED, "compiled_code", "select 1")], []),
        ([(LANDED, "raw_code", "select 2 as id")], [], ["priced"]),
        ([(PRICED, "depends_on.nodes", [TIDES])], [], ["priced"]),
    ],
)
def test_parsed_manifests_cannot_show_an_edited_var(guard, edits, shared, readers):
    altered(*edits, shared=shared, only=[LANDED, PRICED, TIDES])
    text = guard("diff", "local.json", "--state=state.json", "--detail").out
    listing = text.partition("Models that read vars")[2].partition("\n\n")[0]
    assert [name for name in ("priced", "tides") if name in listing] == readers
    assert ("vars whose old values are not known" in " ".join(text.split())) == bool(readers)


@pytest.mark.parametrize(("name", "kind"), [("ferry", "edit"), ("other", "unknown")])
def test_another_project_s_files_settle_nothing(name, kind):
    Path("models").mkdir()
    Path("models/properties.yml").write_text("version: 2")
    Path("dbt_project.yml").write_text(f"name: {name}")
    assert kind_and_causes_of(changed(BOARD, "url", "https://a", "https://b", *RETARGETED), BOARD) == (kind,)


@pytest.mark.parametrize(
    ("code", "macro", "edits", "kind"),
    [
        ("{% set own = {'query_tag': target.name} %}{{ config(**own) }}", None, RETARGETED, "environment"),
        ("{% set own = {'alias': target.name} %}{{ config(**own) }}", None, RETARGETED, "edit"),
        ("{% set tag = var('tag') %}{{ config(query_tag=tag) }}", None, [], "unknown"),
        ("{% if target.name == 'ci' %}{{ config(query_tag='b') }}{% endif %}", None, [], "edit"),
        ("{% if env_var('CI') %}{{ config(query_tag='b') }}{% endif %}", None, [], "environment"),
        ("{{ config(query_tag=audit()) }}", "{{ var('tag') }}", [], "unknown"),
        ("{{ config(query_tag=audit()) }}", "{{ target.name }} var(", [], "environment"),
        ("{{ audit(var('tag')) }}", "{{ config(query_tag=tag) }}", RETARGETED, "unknown"),
        ("{{ audit() }}", "{{ config(query_tag='a') }}", RETARGETED, "edit"),
    ],
)
def test_a_config_that_code_sets_by_other_ways(code, macro, edits, kind):
    shared = [(TIDES, "raw_code", code)]
    if macro:
        shared += [(AUDIT, "macro_sql", macro), (TIDES, "depends_on.macros", [AUDIT])]
    assert change_of(changed(TIDES, "+query_tag", "a", "b", *edits, shared=shared, flag=True), TIDES).kind == kind


def test_a_config_from_an_edited_macro_is_an_edit():
    shared = [(TIDES, "raw_code", "{{ config(query_tag=audit()) }}")]
    outcome = changed(TIDES, "config.query_tag", "a", "b", (AUDIT, "macro_sql", "{{ target.name }}"), shared=shared)
    assert kind_and_causes_of(outcome, TIDES) == ("edit",)


@pytest.mark.parametrize(
    ("on", "flag", "words"),
    [("1.8", None, "dbt_project.yml"), ("1.9", None, "turn on"), (V1, True, "same target"), (V1, None, "turn on")],
)
def test_a_remedy_suits_the_engine(on, flag, words):
    shared = [(TIDES, "raw_code", "{{ config(query_tag=target.name) }}")]
    [cause] = change_of(changed(TIDES, "+query_tag", "a", "b", shared=shared, on=on, flag=flag), TIDES).causes
    assert words in cause.remedy


@pytest.mark.parametrize("name", ["prod", "production", "prd", "dev", "development", "test", "staging", "qa", "uat"])
def test_each_usual_name_of_a_target_is_in_doubt(name):
    assert kind_and_causes_of(changed(BUOYS, "identifier", "buoys", f"buoys_{name}", *RETARGETED), BUOYS) == (
        "unknown",
    )


@pytest.mark.parametrize(("new", "kind"), [("pr_7_raw", "environment"), ("pr_7_marts", "unknown")])
def test_a_target_is_known_without_the_suffix_of_a_custom_schema(new, kind):
    def placed(schema, raw):
        return [(SPEEDS, "schema", schema), (SPEEDS, "relation_name", f"{schema}.speeds"), (BUOYS, "schema", raw)]

    typed = [(BUOYS, "unrendered_schema", "{{ var('raw', target.schema ~ '_raw') }}")]
    sides = {"before": placed("live_db_marts", "live_db_raw"), "shared": typed, "only": [BUOYS, SPEEDS]}
    assert change_of(altered(*placed("pr_7_marts", new), **sides), BUOYS).kind == kind


@pytest.mark.parametrize(("disabled", "kind"), [(True, "environment"), (False, "unknown")])
def test_a_ref_follows_the_target_only_between_models_that_both_sides_know(disabled, kind):
    code = "{{ ref('roster' if target.name == 'ci' else 'trips') }}"
    before = [(TIDES, "depends_on.nodes", [TRIPS]), (ROSTER, "", REMOVE)]
    if disabled:
        before.append(("disabled", "", {ROSTER: [entry(ROSTER)]}))
    sides = {"before": before, "shared": [(TIDES, "raw_code", code)], "only": [TIDES, TRIPS, ROSTER, SPEEDS]}
    assert change_of(altered((TIDES, "depends_on.nodes", [ROSTER]), *RETARGETED, **sides), TIDES).kind == kind


def test_a_config_that_moves_into_a_macro_names_the_macro_s_file():
    macro = [(AUDIT, "macro_sql", "{% macro audit() %}{{ config(query_tag='b') }}{% endmacro %}")]
    calls = [(TIDES, "raw_code", "{{ audit() }}"), (TIDES, "depends_on.macros", [AUDIT])]
    outcome = changed(TIDES, "+query_tag", "a", "b", *macro, shared=calls)
    files = {reason.file for reason in change_of(outcome, TIDES).reasons if reason.path[-1] == "query_tag"}
    assert files == {entry(AUDIT)["original_file_path"]}


def test_a_column_s_type_is_named_by_its_path():
    columns = [{"id": {"name": "id", "data_type": name}} for name in ("int", "text")]
    assert paths_of(changed(TIDES, "columns", *columns), TIDES) == ["columns.id.data_type"]
