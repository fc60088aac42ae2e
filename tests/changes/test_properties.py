"""What `diff` makes of each property on its own: whose doing it is, whether it matters, and what it advises."""

import pytest

from tests.recorded import V1, V2
from tests.support.diffing import (
    ACROSS,
    AUDIT,
    BILLS,
    BOARD,
    BUOYS,
    DOUBLED,
    GENERIC,
    LOG,
    METRIC,
    PRICED,
    QUERY,
    RETARGETED,
    SEMANTIC,
    SPEEDS,
    TIDES,
    TRIPS,
    UNIT,
    altered,
    change_of,
    changed,
    entry,
    found,
    kind_and_causes_of,
    paths_of,
)
from tests.support.samples import REMOVE

OLDER = "1.12-from-1.10"
PROPERTIES = {
    BUOYS: "identifier loader source_description quoting loaded_at_field loaded_at_query external meta tags",
    BOARD: "type owner maturity url label",
    METRIC: "type label filter type_params time_granularity",
    SEMANTIC: "model label defaults entities dimensions measures primary_entity",
    QUERY: "label query_params",
    UNIT: "model versions given expect overrides",
    DOUBLED: "arguments returns overloads",
    TIDES: "latest_version time_spine",
}
HARMLESS = ("loader", "source_description", "meta", "tags", "owner", "maturity", "url", "label")


@pytest.mark.parametrize(("node", "key"), [(node, key) for node, keys in PROPERTIES.items() for key in keys.split()])
def test_an_edited_property_is_named_and_is_a_blind_spot_only_if_it_matters(node, key):
    outcome = altered((node, key, "edited"), only=[node])
    change = change_of(outcome, node)
    assert (change.kind, key in [reason.path[0] for reason in change.reasons]) == ("edit", True)
    assert (node in found(outcome, "blind-spot")) == (not change.selected and key not in HARMLESS)


@pytest.mark.parametrize("key", ["owner", "maturity", "url", "loader", "label", "docs", "group", "static_analysis"])
def test_a_config_that_shapes_no_table_is_no_blind_spot(key):
    outcome = changed(TIDES, f"config.{key}", "a", "b")
    assert (paths_of(outcome, TIDES), found(outcome, "blind-spot")) == ([f"config.{key}"], {})


@pytest.mark.parametrize(("node", "key"), [(TIDES, "time_spine"), (BUOYS, "quoting"), (BUOYS, "source_description")])
def test_what_each_writer_lays_out_in_its_own_way(node, key):
    outcome = altered((node, key, {"a": 1}), on=OLDER, only=[node])
    assert "edit" not in [change.kind for change in outcome.changes]


@pytest.mark.parametrize("key", ["doc_blocks", "granularity", "dimension", "entity", "tests", "data_tests"])
def test_a_column_s_key_for_dbt_alone_changes_no_table(key):
    assert not found(altered((TIDES, f"columns.id.{key}", ["a"]), only=[TIDES]), "blind-spot")


def test_an_ephemeral_model_has_no_table_for_an_adapter_s_key():
    outcome = changed(PRICED, "columns", *({"id": {"name": "id", "policy_tags": [tag]}} for tag in "ab"))
    assert (paths_of(outcome, PRICED), found(outcome, "blind-spot")) == (["columns.id.policy_tags"], {})


@pytest.mark.parametrize("part", ["entities", "dimensions", "measures"])
@pytest.mark.parametrize(
    ("key", "is_edit"),
    [
        *((key, True) for key in ("expr", "agg", "type", "time_granularity", "window", "grain_to_date")),
        ("where_sql_template", True),
        ("create_metric", False),
    ],
)
def test_what_defines_a_semantic_element_across_writers(part, key, is_edit):
    outcome = changed(SEMANTIC, part, *([{"name": "x", key: value}] for value in "ab"), on=OLDER)
    assert (change_of(outcome, SEMANTIC).kind == "edit") == is_edit


@pytest.mark.parametrize(("engine", "selected"), [("1.8", False), ("1.12", True)])
def test_a_semantic_element_has_a_config_from_1_9(engine, selected):
    sides = ([entry(SEMANTIC)["dimensions"][0] | {"config": {"meta": {"a": value}}}] for value in "ab")
    outcome = changed(SEMANTIC, "dimensions", *sides, engine=engine)
    assert (SEMANTIC in outcome.selected["modified"]) == selected


@pytest.mark.parametrize(
    ("typed", "rendered", "is_edit"),
    [
        (({"a": 1}, {"a": 1}), ({"a": 1}, {"a": 1, "b": 2}), False),
        (({"a": 1}, {"a": 1, "b": 2}), ({"a": 1}, {"a": 1, "b": 2}), True),
        (({"a": 1}, {"a": 2}), ({"a": 1}, {"a": 2}), True),
        (({"a": [1]}, {"a": [1]}), ({"a": [1]}, {"a": [1, 1]}), False),
        (("var('m')", {"a": 1}), ({"a": 1}, {"a": 1, "b": 2}), False),
    ],
)
def test_v1_and_v2_merge_the_levels_of_meta_differently(typed, rendered, is_edit):
    old, new = (
        [(TIDES, "unrendered_config.meta", a), (TIDES, "config.meta", b)] for a, b in zip(typed, rendered, strict=True)
    )
    outcome = altered(*new, before=old, on=ACROSS, only=[TIDES])
    assert ("edit" in [change.kind for change in outcome.changes]) == is_edit


def test_jinja_that_only_one_writer_keeps_is_no_edit():
    outcome = changed(
        TIDES, "unrendered_config.query_tag", "{{ 'a' }}", "a", shared=[(TIDES, "config.query_tag", "a")], on=ACROSS
    )
    assert "edit" not in [change.kind for change in outcome.changes]


@pytest.mark.parametrize("key", ["database", "schema", "alias"])
def test_a_config_that_moves_a_table_is_the_one_reason(key):
    outcome = altered((TIDES, f"+{key}", "x"), (TIDES, key, "x"), (TIDES, "relation_name", "x"), only=[TIDES])
    assert set(paths_of(outcome, TIDES)) == {f"unrendered_config.{key}"}


def test_released_v2_selects_a_test_that_lost_its_own_alias():
    outcome = altered(before=[(GENERIC, "unrendered_config.alias", "own")], on=V2, engine="2.0", only=[GENERIC])
    assert outcome.selected["modified.relation"] == [GENERIC]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [("target.name == 'ci'", ("environment", "follows-target")), ("var('new')", ("unknown", "variable"))],
)
def test_what_sends_the_same_ref_elsewhere(choice, expected):
    shared = [(TIDES, "raw_code", f"{{{{ ref('log' if {choice} else 'trips') }}}}")]
    outcome = changed(TIDES, "depends_on.nodes", [TRIPS], [LOG], *RETARGETED, shared=shared, only=[TRIPS, LOG])
    assert kind_and_causes_of(outcome, TIDES) == expected


@pytest.mark.parametrize(
    ("reads", "new", "kind"),
    [("target.schema", "ci.t", "environment"), ("target.schema", "ci.u", "unknown"), ("'x'", "ci.t", "unknown")],
)
def test_beside_a_var_the_target_must_explain_all_of_the_compiled_sql(reads, new, kind):
    shared = [(TIDES, "raw_code", f"{{{{ {reads} }}}}.{{{{ var('table') }}}}")]
    assert (
        kind_and_causes_of(changed(TIDES, "compiled_code", "main.t", new, *RETARGETED, shared=shared), TIDES)[0] == kind
    )


def test_v2_lacks_one_entry_of_a_semantic_layer_that_it_has():
    other = "metric.ferry.other"
    outcome = altered(
        (METRIC, "", REMOVE),
        ("metrics", "", {other: entry(METRIC) | {"unique_id": other}}),
        on=f"{V2}-from-{V1}",
        only=[METRIC],
    )
    assert kind_and_causes_of(outcome, METRIC) == ("unknown",)


@pytest.mark.parametrize("package", ["ferry", "utils"])
def test_the_tables_left_behind_are_named_and_a_package_s_with_a_caution(package):
    keys = [f"model.{package}.gone_{number}" for number in range(7)]
    gone = {key: entry(TIDES) | {"unique_id": key, "relation_name": key[-6:]} for key in keys}
    outcome = altered(
        ("nodes", "", {SPEEDS: entry(SPEEDS)}), before=[("nodes", "", gone | {SPEEDS: entry(SPEEDS)})], only=[SPEEDS]
    )
    [finding] = [finding for finding in outcome.findings if finding.rule == "relation-left-behind"]
    assert finding.message == (
        "7 relations will stay in the warehouse and go stale if this change removes them, or this branch is behind "
        "production: gone_0, gone_1, gone_2, gone_3, gone_4 and 2 more"
    )
    assert ("A package's own project" in finding.help) == (package == "utils")


@pytest.mark.parametrize(
    ("setting", "endings"),
    [
        ("ignore", ["gone removed under on_schema_change: ignore: the next run fails"]),
        ("fail", ["gone removed and column cast retyped under on_schema_change: fail: the next run fails"]),
        ("append_new_columns", ["silently keeps the old type", "null in old rows", "null in new rows"]),
        ("sync_all_columns", ["old values are only cast", "null in old rows", "dropped with its data"]),
    ],
)
def test_a_contract_s_columns_are_judged_against_on_schema_change(setting, endings):
    old, new = (
        {name: {"name": name, "data_type": kind} for name, kind in side.items()}
        for side in ({"same": "int", "gone": "int", "cast": "int"}, {"SAME": "int", "come": "int", "cast": "text"})
    )
    shared = [(BILLS, "+materialized", "incremental"), (BILLS, "+on_schema_change", setting)]
    outcome = changed(BILLS, "columns", old, new, shared=shared, impact=False)
    messages = sorted(finding.message for finding in outcome.findings if finding.rule == "full-refresh-needed")
    assert [message[-len(ending) :] for message, ending in zip(messages, endings, strict=True)] == endings


@pytest.mark.parametrize(("edited", "expected"), [("duckdb", True), ("default", False)])
def test_a_materialization_for_the_adapter_hides_the_default_one(edited, expected):
    def macros(sql):
        names = {f"materialization_view_{prefix}": sql if prefix == edited else "1" for prefix in ("duckdb", "default")}
        own = {
            name: {"unique_id": f"macro.ferry.{name}", "name": name, "macro_sql": body} for name, body in names.items()
        }
        return "macros", "", {fields["unique_id"]: entry(AUDIT) | fields for fields in own.values()}

    assert (TIDES in found(altered(macros("2"), before=[macros("1")], only=[TIDES]), "blind-spot")) == expected


def test_a_macro_with_other_line_endings_is_no_change_of_its_own():
    assert not altered((AUDIT, "macro_sql", "a\r\nb"), before=[(AUDIT, "macro_sql", "a\nb")], only=[TIDES]).changes
