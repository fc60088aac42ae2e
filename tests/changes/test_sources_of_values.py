"""Where a differing value may come from, and how the cause says so."""

import pytest

from tests.recorded import V1, V2
from tests.support.diffing import (
    ACROSS,
    AUDIT,
    BILLS,
    BUOYS,
    GENERIC,
    LOG,
    MOORINGS,
    RETARGETED,
    SINGULAR,
    SPEEDS,
    TIDES,
    UNIT,
    altered,
    change_of,
    changed,
    entry,
    found,
    kind_and_causes_of,
    paths_of,
)


@pytest.mark.parametrize(
    ("jinja", "cause", "message"),
    [
        ("target.name", "follows-target", "query_tag follows the target"),
        ("target['name']", "follows-target", "query_tag follows the target"),
        ("this", "follows-target", "query_tag follows the target"),
        ("env_var(name)", "follows-target", "query_tag follows an environment variable"),
        ("my_target.name", "follows-target", "query_tag follows something outside the project"),
        ("var(name)", "variable", "query_tag reads a var, and now has another value"),
        (
            "var('a') ~ var('b') ~ var('c')",
            "variable",
            "query_tag reads the var a, b and 1 more, and now has another value",
        ),
        ("var('a') ~ invocation_id", "variable", "query_tag reads the clock and the var a, and now has another value"),
        (
            "invocation_id",
            "clock",
            "query_tag is computed from the clock or the invocation, so it differs at every parse",
        ),
    ],
)
def test_a_cause_says_what_the_jinja_reads(jinja, cause, message):
    typed = [(TIDES, "unrendered_config.query_tag", f"{{{{ {jinja} }}}}")]
    [said] = change_of(changed(TIDES, "config.query_tag", "a", "b", shared=typed), TIDES).causes
    assert (said.id, said.message) == (cause, message)


@pytest.mark.parametrize(
    "key", ["external", "freshness", "loaded_at_field", "loaded_at_query", "quoting", "loader", "source_description"]
)
def test_on_another_target_a_property_that_is_often_computed_is_in_doubt(key):
    kind = "edit" if key in ("loader", "source_description") else "unknown"
    assert kind_and_causes_of(changed(BUOYS, key, "one", "two", *RETARGETED), BUOYS) == (kind,)


@pytest.mark.parametrize("key", ["freshness", "loaded_at_field", "loaded_at_query", "meta", "tags"])
def test_a_source_s_field_is_not_told_again_as_a_config(key):
    outcome = altered((BUOYS, key, "edited"), (BUOYS, f"config.{key}", "edited"), only=[BUOYS])
    assert set(paths_of(outcome, BUOYS)) == {key}


@pytest.mark.parametrize(
    ("key", "edits", "kind"),
    [("database", RETARGETED, "environment"), ("database", [], "unknown"), ("schema", RETARGETED, "unknown")],
)
def test_a_source_moves_under_a_writer_that_keeps_only_its_rendered_place(key, edits, kind):
    older = [("metadata", "dbt_version", "1.8.10")]
    assert kind_and_causes_of(changed(BUOYS, key, "one", "two", *edits, shared=older), BUOYS) == (kind,)


@pytest.mark.parametrize(("was", "now"), [(True, False), (False, True), (False, False)])
def test_a_constraint_matters_if_either_side_has_a_contract(was, now):
    old, new = (
        [(TIDES, "constraints", [{"type": "check", "expression": sql}]), (TIDES, "contract.enforced", on)]
        for sql, on in (("a", was), ("b", now))
    )
    outcome = altered(*new, before=old, on=V2, only=[TIDES])
    assert (TIDES in found(outcome, "blind-spot")) == (was or now)


@pytest.mark.parametrize("node", ["analysis.ferry.busiest", SINGULAR, MOORINGS])
def test_released_v2_passes_over_static_analysis(node):
    edit = node, "config.static_analysis", "off"
    assert altered(edit, on=V2, engine="2.0", only=[node]).selected["modified"] == []


@pytest.mark.parametrize(
    ("new", "is_other_logic"),
    [
        ("select {{ fare( 1 ) }}", False),
        ("select {{ fare(2) }}", True),
        ("select fare(1)", True),
        ("select /* a */ {{ fare(1) }}", False),
    ],
)
def test_without_impact_a_full_refresh_follows_the_words_of_the_code(new, is_other_logic):
    outcome = changed(LOG, "raw_code", "select {{ fare(1) }}", new, impact=False)
    assert (LOG in found(outcome, "full-refresh-needed")) == is_other_logic


def test_several_new_columns_are_one_finding():
    more = entry(BILLS)["columns"] | {name: {"name": name, "data_type": "int"} for name in ("one", "two")}
    outcome = altered(
        (BILLS, "columns", more), shared=[(BILLS, "+materialized", "incremental")], only=[BILLS], impact=False
    )
    [message] = [finding.message for finding in outcome.findings if finding.rule == "full-refresh-needed"]
    assert message.startswith("columns one, two added")


def test_an_edited_macro_that_nothing_calls_is_not_selected():
    assert altered((AUDIT, "macro_sql", "2"), only=[TIDES]).changes[0].selected is False


def test_a_macro_in_a_test_s_argument_is_called():
    shared = [(GENERIC, "test_metadata.kwargs.low", """{{ f("it's", 'a', audit) }}""")]
    assert GENERIC in found(altered((AUDIT, "macro_sql", "2"), shared=shared, only=[GENERIC, SPEEDS]), "blind-spot")


def test_a_singular_test_under_another_id_is_not_the_writer_s_doing():
    other = "test.ferry.other"
    edit = "nodes", "", {other: entry(SINGULAR) | {"unique_id": other, "depends_on": {"nodes": [], "macros": []}}}
    outcome = altered(edit, before=[(SINGULAR, "depends_on.nodes", [])], on=ACROSS, only=[SINGULAR])
    assert kind_and_causes_of(outcome, other) == kind_and_causes_of(outcome, SINGULAR) == ("edit",)


def test_an_older_dbt_has_no_unit_tests():
    outcome = altered(
        before=[("unit_tests", "", {}), ("metadata", "dbt_version", "1.7.20")], on=V1, only=[UNIT, SPEEDS]
    )
    assert [cause.message for cause in change_of(outcome, UNIT).causes] == ["dbt 1.7 has no unit tests"]


@pytest.mark.parametrize("on", [V1, V2])
def test_a_hook_is_never_listed(on):
    hook = "operation.ferry.ferry-on-run-start-9"
    new = entry(TIDES, on) | {"unique_id": hook, "resource_type": "operation"}
    assert altered(("nodes", "", {hook: new}), on=on, only=[TIDES]).selected["modified"] == []


def test_only_a_hook_s_config_is_put_down_to_v2():
    outcome = changed(TIDES, "unrendered_config.query_tag", "a", "b", on=ACROSS)
    assert [cause.message for cause in change_of(outcome, TIDES).causes] == [
        "the two versions of dbt write config.query_tag differently"
    ]
