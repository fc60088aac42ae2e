"""The plan starts from the job's own selection, as dbt reads it from the options, the environment and the project."""

import pytest

from manifest_guard import GuardError
from tests.support.projects import (
    cases,
    changed,
    compared,
    compiled,
    contracted,
    generic,
    having,
    incremental,
    node,
    planned,
    project,
    said,
    write_project_files,
    written,
)

ROW = "select 1 as id"
SHOP = {"m": ROW, "below": "select id from @m", "other": ROW, "t": generic("unique", "m", "id")}
EDIT = {"m": "select 2 as id"}
EMPTY = "flags: {indirect_selection: empty}"


@cases(
    ("settings", "variable", "option", "has_test"),
    {
        "nothing, which is eager": ("name: shop", None, None, True),
        "the project's flags": (f"name: shop\n{EMPTY}", None, None, False),
        "another project's flags": (f"name: other\n{EMPTY}", None, None, True),
        "the environment, in any project": ("name: other", "EMPTY", None, False),
        "the environment, over the flags": (f"name: shop\n{EMPTY}", "eager", None, True),
        "the option, over the environment": ("name: shop", "eager", "Empty", False),
    },
)
def test_the_indirect_selection_is_set_by(settings, variable, option, has_test, monkeypatch):
    write_project_files({"dbt_project.yml": settings})
    if variable:
        monkeypatch.setenv("DBT_INDIRECT_SELECTION", variable)
    assert ("t" in planned(changed(SHOP, EDIT, select=["m"], indirect_selection=option))) == has_test


def test_an_unknown_indirect_selection_is_refused():
    with pytest.raises(GuardError, match="indirect selection takes"):
        changed(SHOP, EDIT, indirect_selection="keen")


@cases(
    ("definition", "built"),
    {
        "the file": ("other", {"other"}),
        "the manifest, where the file has an expression": ("{union: ['{{ env_var(1) }}']}", {"below"}),
        "the manifest, where the file has a statement": ("{union: ['{% if 1 %}other{% endif %}']}", {"below"}),
        "the manifest, where the file lacks it": (None, {"below"}),
    },
)
@pytest.mark.parametrize("job", [{"selector": "ci"}, {"select": ["selector:ci"]}], ids=["option", "method"])
def test_a_named_selector_comes_from(definition, built, job):
    write_project_files({"selectors.yml": f"selectors: [{{name: ci, definition: {definition}}}]" if definition else ""})
    manifest = project(SHOP) | {"selectors": {"ci": {"name": "ci", "definition": {"method": "fqn", "value": "below"}}}}
    assert planned(compared(manifest, manifest, **job)) == built


@cases("job", {"--select": {"select": ["m"]}, "--exclude": {"exclude": ["other"]}})
def test_v1_is_said_to_ignore_beside_a_selector(job):
    write_project_files({"selectors.yml": "selectors: [{name: ci, definition: other}]"})
    outcome = changed(SHOP, EDIT, selector="ci", **job)
    assert (planned(outcome), len(said(outcome, "selection-ignored"))) == ({"other"}, 1)


@cases(
    ("term", "words"),
    {
        "a slip": ("tpyo", ["Correct it"]),
        "a name in quotes": ("'m'", ["The quotes are part"]),
        "the empty plan's own": ("package:nothing-to-build", []),
        "a state that no node has": ("state:new", []),
    },
)
def test_a_term_that_matches_nothing_is(term, words):
    found = said(changed(SHOP, EDIT, select=[term]), "selection-unmatched")
    assert [word in text for word, text in zip(words, found, strict=True)] == [True] * len(words)


def test_one_value_may_hold_several_terms():
    assert changed(SHOP, {}, select=["other below"]).plan.args == ["--select", "other", "below"]


RATED = "select {{ var('a') }} as id"
MISSED = {"v": compiled(RATED, ROW), "reader": "select id from @v"}, {"v": compiled(RATED, "select 2 as id")}


def test_the_jobs_own_terms_stay_when_a_change_is_added():
    plan = changed(SHOP | MISSED[0], EDIT | MISSED[1], exclude=["other"]).plan
    assert plan.args == ["--select", "state:modified+", "fqn:shop.v+", "--exclude", "other"]


def test_a_model_that_no_selector_names_leaves_no_plan():
    old, new = ({"v": having(each["v"], fqn=[])} for each in MISSED)
    outcome = changed(old, new)
    assert (outcome.plan, outcome.selection) == (None, [])
    assert [each.severity for each in outcome.findings if each.rule == "plan-limited"] == ["warning"]


def test_a_model_that_no_selector_tells_from_a_needed_one_is_built_with_it():
    twin = node(ROW, fqn=["shop", "v"], original_file_path="models/v.sql")
    outcome = changed({"v": MISSED[0]["v"], "twin": twin}, MISSED[1])
    assert (planned(outcome), "no selector tells" in said(outcome, "plan-limited")[0]) == ({"v", "twin"}, True)


def test_a_refresh_never_selects_a_model_that_does_not_need_it():
    twin = having(incremental(ROW), fqn=["shop", "m"], original_file_path="models/m.sql")
    outcome = changed({"m": incremental(ROW), "twin": twin}, {"m": incremental(EDIT["m"])})
    assert (outcome.plan.full_refresh, outcome.plan.full_refresh_args[1:]) == (
        ["model.shop.m"],
        ["package:nothing-to-build"],
    )
    assert "the model to refresh" in said(outcome, "plan-limited")[0]


def test_an_engine_that_stops_on_a_contract_gets_the_models_by_name(guard):
    old, new = (having(contracted(ROW, id=each), version=1) for each in ("int", "text"))
    written(SHOP | {"m": old}, {"m": new})
    assert guard("diff", "target", "--state=prod", "--format=selector").out.split() == ["fqn:shop.m+"]
    alone = guard("diff", "target", "--state=prod", "--format=selector", "--select=state:modified")
    assert alone.out.split()[0] == "fqn:shop.m"


def test_they_stay_when_it_is_added_without_what_is_below_it():
    plan = changed(SHOP | MISSED[0], EDIT | MISSED[1], select=["state:modified"]).plan
    assert plan.args == ["--select", "state:modified", "fqn:shop.v", "--indirect-selection", "eager"]


def test_another_projects_selectors_file_is_not_read():
    write_project_files({"dbt_project.yml": "name: other", "selectors.yml": "selectors: [{name: ci, definition: m}]"})
    manifest = project(SHOP) | {"selectors": {"ci": {"name": "ci", "definition": {"method": "fqn", "value": "below"}}}}
    assert planned(compared(manifest, manifest, selector="ci")) == {"below"}


@cases(
    ("job", "words"),
    {
        "the default job": ([], ["state:modified+"]),
        "a named selector": (["--selector=ci"], ["fqn:shop.other+"]),
    },
)
def test_the_words_that_can_follow_select_for(guard, job, words):
    write_project_files({"selectors.yml": "selectors: [{name: ci, definition: other}]"})
    written(SHOP, EDIT)
    assert guard("diff", "--state=prod", "--format=selector", *job).out.split()[:1] == words


def test_nothing_is_skipped_unless_the_job_asks():
    assert planned(changed(SHOP, {"m": f"{ROW} -- why"})) == {"m", "below", "t"}
