"""The plan's arguments are the job's own with amendments, or the nodes by name, whichever is exact and shorter."""

import pytest

from manifest_guard import GuardError
from tests.support.projects import (
    cases,
    changed,
    compared,
    compiled,
    generic,
    having,
    node,
    planned,
    project,
    said,
    write_project_files,
    written,
)

ROW, OTHER_ROW = "select 1 as id", "select 2 as id"
COMMENTED = f"{ROW} -- why"
RATED = "select {{ var('a') }} as id"
OLD_RATE, NEW_RATE = compiled(RATED, ROW), compiled(RATED, OTHER_ROW)
EAGER = "--indirect-selection eager"


def args(before, after, **options):
    return " ".join(changed(before, after, **options).plan.args[1:])


@cases(
    ("edited", "commented", "words"),
    {
        "few are skipped, so they are excluded": ("abcd", "e", f"state:modified+ --exclude fqn:shop.e+ {EAGER}"),
        "few are built, so they are named": ("a", "bcde", f"fqn:shop.a+ {EAGER}"),
    },
)
def test_the_shorter_form_is_taken_when(edited, commented, words):
    edit = dict.fromkeys(edited, OTHER_ROW) | dict.fromkeys(commented, COMMENTED)
    assert args(dict.fromkeys("abcde", ROW), edit, skip_unaffected=True) == words


def test_a_longer_form_is_taken_if_names_would_bring_a_twin():
    twin = node(ROW, fqn=["shop", "a"], original_file_path="models/a.sql")
    edit = {"a": OTHER_ROW} | dict.fromkeys(("bravo", "charlie", "delta", "echo", "foxtrot"), COMMENTED)
    outcome = changed(dict.fromkeys(edit, ROW) | {"twin": twin}, edit, skip_unaffected=True)
    assert (planned(outcome), outcome.plan.args[1]) == ({"a"}, "state:modified+")


def test_an_added_change_that_is_the_whole_plan_needs_no_mode():
    assert args({"v": OLD_RATE}, {"v": NEW_RATE}) == "state:modified+ fqn:shop.v+"


def test_one_change_is_added_and_another_skipped_in_the_jobs_own_terms():
    edit = dict.fromkeys("abcd", OTHER_ROW) | {"e": COMMENTED, "v": NEW_RATE}
    words = args(dict.fromkeys("abcde", ROW) | {"v": OLD_RATE}, edit, skip_unaffected=True)
    assert words == f"state:modified+ fqn:shop.v+ --exclude fqn:shop.e+ {EAGER}"


@cases(
    ("settings", "option"),
    {"the job's": ("", "cautious"), "the project's": ("flags: {indirect_selection: cautious}", None)},
)
def test_amended_arguments_spell_out_the_mode_that_is(settings, option):
    write_project_files({"dbt_project.yml": f"name: shop\n{settings}"})
    nodes = {"v": OLD_RATE, "below": "select id from @v"}
    words = args(nodes, {"v": NEW_RATE}, select=["state:modified"], indirect_selection=option)
    assert words == "state:modified fqn:shop.v --indirect-selection cautious"


def test_a_mode_in_the_environment_that_dbt_lacks_is_not_passed_on(monkeypatch):
    monkeypatch.setenv("DBT_INDIRECT_SELECTION", "keen")
    nodes = {"v": OLD_RATE, "below": "select id from @v"}
    assert args(nodes, {"v": NEW_RATE}, select=["state:modified"]) == f"state:modified fqn:shop.v {EAGER}"


def test_an_unknown_mode_is_told_the_known_ones():
    with pytest.raises(GuardError, match="takes eager, cautious, buildable or empty, not 'keen'"):
        changed({"m": ROW}, {}, indirect_selection="keen")


def test_a_named_selector_may_be_one_term_among_others():
    manifest = project({"a": ROW, "b": ROW, "c": ROW}) | {"selectors": {"ci": {"name": "ci", "definition": "a"}}}
    assert planned(compared(manifest, manifest, select=["selector:ci", "b"])) == {"a", "b"}


@cases(
    ("edit", "words"),
    {
        "the job's own, if the plan is its selection": ({"m": OTHER_ROW}, "state:modified+"),
        "the job's own, if neither holds a node": ({}, "state:modified+"),
        "the amended ones, if a change is added": ({"v": NEW_RATE}, "state:modified+ fqn:shop.v+"),
    },
)
def test_the_words_that_follow_select_are(guard, edit, words):
    written({"m": ROW, "v": OLD_RATE}, edit)
    assert guard("diff", "--state=prod", "--format=selector").out.split() == words.split()


def test_a_needed_model_without_a_name_is_built_by_the_jobs_own_terms():
    write_project_files({"selectors.yml": "selectors: [{name: ci, definition: 'state:modified+'}]"})
    old, new = (having(node(sql), fqn=[]) for sql in (ROW, OTHER_ROW))
    outcome = changed({"m": old, "n": ROW}, {"m": new, "n": COMMENTED}, selector="ci", skip_unaffected=True)
    assert (outcome.plan.args, planned(outcome)) == (["--selector", "ci"], {"m", "n"})
    assert "the plan holds 1 node that no selector tells" in said(outcome, "plan-limited")[0]


@pytest.mark.parametrize(("size", "is_noted"), [(100_000, False), (100_001, True)])
def test_arguments_of_more_than_a_hundred_thousand_bytes_are_noted(size, is_noted):
    padding = "tag:".ljust(size - len("--select m  "), "x")
    notes = said(changed({"m": ROW}, {}, select=["m", padding]), "plan-limited")
    assert ["the arguments take 100,001 bytes" in note for note in notes] == [True] * is_noted


def test_a_test_on_a_skipped_model_is_excluded_with_it():
    nodes = dict.fromkeys("abcde", ROW) | {"t": generic("unique", "e", "id")}
    edit = dict.fromkeys("abcd", OTHER_ROW) | {"e": COMMENTED}
    assert args(nodes, edit, skip_unaffected=True) == f"state:modified+ --exclude fqn:shop.e+ {EAGER}"
