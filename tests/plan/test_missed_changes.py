"""The plan adds the changes that dbt does not select, under each `state:` selector that should have matched them."""

import pytest

from tests.support.projects import (
    cases,
    changed,
    compiled,
    contracted,
    ephemeral,
    generic,
    having,
    incremental,
    macro,
    name_of,
    node,
    planned,
    project,
    said,
    source,
    table,
    write_project_files,
)
from tests.support.samples import write

RATED = "select {{ var('rate') }} as id"
SHOP = {"m": compiled(RATED, "select 1 as id"), "below": "select id from @m", "other": "select 1 as id"}
OTHER_RATE = {"m": compiled(RATED, "select 2 as id")}


@pytest.mark.parametrize("impact", [True, False])
def test_a_missed_change_is_added_with_all_below_it(impact):
    outcome = changed(SHOP, OTHER_RATE, impact=impact)
    assert (outcome.selection, outcome.plan.added) == ([], ["model.shop.below", "model.shop.m"])
    assert outcome.plan.args[:2] == ["--select", "state:modified+"]


def test_a_missed_change_does_not_stay_in_state_unmodified():
    outcome = changed(SHOP, OTHER_RATE, select=["resource_type:model"], exclude=["state:unmodified"])
    assert (outcome.selection, planned(outcome)) == ([], {"m"})


def test_what_dbt_selects_stays_in_the_plan_though_it_was_missed():
    assert planned(changed(SHOP, OTHER_RATE, select=["state:unmodified,resource_type:model"])) == {
        "m",
        "below",
        "other",
    }


@pytest.mark.parametrize(("selector", "built"), [("state:new", {"new"}), ("state:old", {"m", "below", "other"})])
def test_a_missed_change_is_old(selector, built):
    assert (
        planned(changed(SHOP, OTHER_RATE | {"new": "select 1 as id"}, select=[f"{selector},resource_type:model"]))
        == built
    )


def test_a_missed_change_that_the_job_excludes_stays_out():
    assert planned(changed(SHOP, OTHER_RATE, exclude=["m"])) == {"below"}


ROW = "select 1 as id"
CONTRACTED = contracted(ROW, id="int")
SUB_SELECTORS = ("body", "configs", "relation", "contract", "macros", "persisted_descriptions")


def rendered(**config):
    """A model whose config is written as the same Jinja, whatever it renders to."""
    return node(ROW, config=config, unrendered_config=dict.fromkeys(config, "{{ var('it') }}"))


@cases(
    ("before", "after", "selector"),
    {
        "compiled SQL is the body": (SHOP, OTHER_RATE, "body"),
        "a parent is part of the body": (
            {"a": ROW, "b": ROW, "m": node(ROW, reads=["a"])},
            {"m": node(ROW, reads=["b"])},
            "body",
        ),
        "a rendered config is a config": ({"m": rendered(unique_key="a")}, {"m": rendered(unique_key="id")}, "configs"),
        "a column's quoting is part of the contract": (
            {"m": CONTRACTED},
            {"m": having(CONTRACTED, columns={"id": {"name": "id", "data_type": "int", "quote": True}})},
            "contract",
        ),
        "a constraint is part of the contract": (
            {"m": CONTRACTED},
            {"m": having(CONTRACTED, constraints=[{"type": "unique", "columns": ["id"]}])},
            "contract",
        ),
        "a materialization is a macro": (
            {"m": table(ROW, materialized="own"), **macro("materialization_own_default", "a")},
            macro("materialization_own_default", "b"),
            "macros",
        ),
    },
)
def test_a_missed_change_joins_only_its_own_sub_selector(before, after, selector):
    others = [f"state:modified.{each}" for each in SUB_SELECTORS if each != selector]
    outcome = changed(before, after, select=[f"state:modified.{selector}"])
    assert (outcome.plan.added, planned(changed(before, after, select=others))) == (["model.shop.m"], set())


def test_a_model_that_a_naming_macro_moves_joins_the_relation_selector():
    before = {"m": ROW, **macro("generate_schema_name", "a")}
    after = {"m": node(ROW, schema="b", relation_name='"shop"."b"."m"'), **macro("generate_schema_name", "b")}
    assert changed(before, after, select=["state:modified.relation"]).plan.added == ["model.shop.m"]


def test_a_source_that_is_renamed_in_the_warehouse_selects_its_readers():
    renamed = source(identifier="bills", relation_name='"shop"."raw"."bills"')
    assert planned(changed({"m": "select * from @raw"}, {"raw": renamed}, skip_unaffected=True)) >= {"m"}


def test_a_model_that_will_fail_is_added_to_a_job_without_a_plus():
    nodes = {"top": "select 1 as id, 2 as amount", "failing": "select amount from @top", "sound": "select id from @top"}
    assert planned(changed(nodes, {"top": ROW}, select=["state:modified"])) == {"top", "failing"}


def test_a_model_that_only_reads_a_change_is_not_added_to_a_job_without_a_plus():
    nodes = {"top": ROW, "reader": "select id from @top"}
    assert planned(changed(nodes, {"top": "select 2 as id"}, select=["state:modified"])) == {"top"}


def test_a_break_in_another_project_adds_nothing_here():
    nodes = {"top": "select 1 as id, 2 as amount"}
    consumer = write(project({"theirs": "select amount from @top"}, name="finance"), "finance.json").absolute()
    outcome = changed(nodes, {"top": ROW}, consumers=[consumer])
    assert (outcome.verdict, outcome.plan.build) == ("breaks", ["model.shop.top"])


def test_a_space_in_a_compiled_string_is_a_missed_change():
    old, new = (compiled("select '{{ var('a') }}' as id", f"select '{each}' as id") for each in ("a b", "a  b"))
    assert changed({"m": old}, {"m": new}).plan.added == ["model.shop.m"]


def test_sql_that_only_follows_the_target_is_no_missed_change():
    template = "select '{{ target.schema }}' as id"
    in_ci = having(compiled(template, "select 'ci' as id"), schema="ci", relation_name='"shop"."ci"."m"')
    assert planned(changed({"m": compiled(template, "select 'analytics' as id")}, {"m": in_ci})) == set()


def test_the_readers_of_a_missed_ephemeral_model_are_added_too():
    old, new = (compiled(RATED, f"select {each} as id", materialized="ephemeral") for each in (1, 2))
    outcome = changed({"e": old, "m": "select id from @e"}, {"e": new}, select=["state:modified"], impact=False)
    assert planned(outcome) == {"e", "m"}


def test_the_tests_of_an_edited_ephemeral_model_follow_the_jobs_own_mode():
    nodes = {"e": ephemeral(ROW), "t": generic("unique", "e", "id")}
    options = {"select": ["state:modified"], "indirect_selection": "empty"}
    assert planned(changed(nodes, {"e": ephemeral("select 2 as id")}, **options)) == {"e"}


@pytest.mark.parametrize(
    ("selector", "stops"),
    [("modified", True), ("unmodified", True), ("modified.contract", True), ("modified.body", False), ("new", False)],
)
def test_there_is_no_plan_for_a_selector_on_which_a_broken_contract_stops_dbt(selector, stops):
    old, new = (having(contracted(ROW, id=each), version=1) for each in ("int", "text"))
    assert (changed({"m": old}, {"m": new}, select=[f"state:{selector}"]).plan is None) == stops


BRANCHED = "select 1 as id {% if is_incremental() %}where 1 > 0{% endif %}"


@pytest.mark.parametrize("impact", [True, False])
def test_only_a_planned_model_is_built_twice_and_any_may_need_a_refresh(impact):
    edited = incremental(BRANCHED.replace("1", "2"))
    outcome = changed(
        dict.fromkeys("ab", incremental(BRANCHED)), dict.fromkeys("ab", edited), exclude=["b"], impact=impact
    )
    twice, refreshed = (
        [name_of(key) for key in each] for each in (outcome.plan.build_twice, outcome.plan.full_refresh)
    )
    assert (twice, refreshed) == (["a"], ["a", "b"])
    assert "fqn:shop.a" in outcome.plan.build_twice_args
    assert "fqn:shop.b" not in outcome.plan.build_twice_args


def test_a_named_selector_gives_way_to_names_when_a_change_is_added():
    write_project_files({"selectors.yml": "selectors: [{name: ci, definition: 'state:modified+'}]"})
    assert changed(SHOP, {}, selector="ci").plan.args[:1] == ["--select"]
    assert changed(SHOP, {"other": "select 2 as id"}, selector="ci").plan.args == ["--selector", "ci"]
    outcome = changed(SHOP, OTHER_RATE, selector="ci")
    assert (planned(outcome), "--selector" in outcome.plan.args) == ({"m", "below"}, False)
    assert said(outcome, "selection-ignored") == []


@cases(
    ("edit", "job"),
    {
        "a change is added": (OTHER_RATE, {}),
        "a change is added without what is below it": (OTHER_RATE, {"select": ["state:modified"]}),
        "a change is added beside an exclusion": (OTHER_RATE, {"exclude": ["below"]}),
        "a model is skipped": ({"other": "select 1 as id -- why", "below": "select 2 as id from @m"}, {}),
        "one is added and one is skipped": (OTHER_RATE | {"other": "select 1 as id -- why"}, {}),
    },
)
def test_the_arguments_select_the_plan_and_no_more_when(edit, job):
    nodes = SHOP | {"t": generic("unique", "m", "id"), "u": generic("unique", "other", "id")}
    plan = changed(nodes, edit, skip_unaffected=True, **job).plan
    given = {}
    for word in plan.args:
        if word.startswith("--"):
            values = given.setdefault(word[2:].replace("-", "_"), [])
        else:
            values.append(word)
    given["indirect_selection"] = next(iter(given.get("indirect_selection", ())), None)
    assert changed(nodes, edit, **given).selection == plan.build != []
