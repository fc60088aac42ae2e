"""`diff --base` with a state: whose each change is, and what is said of those that are not in the branch."""

from pathlib import Path

import pytest

from tests.branch.shop import TAX, apply, changed, commit, git, names, rules
from tests.support.projects import cases

YAML, PROJECT = "models/schema.yml", "dbt_project.yml"
NEW_MODEL = ("models/teammate.sql", "select 1 as id")
ITS_TEST = (YAML, "sources:", "  - {name: teammate, columns: [{name: id, data_tests: [unique]}]}\nsources:")
WIDER_HISTORY = ("models/history.sql", "2 as size", "2 as size, 3 as weight")
RESPACED_HISTORY = ("models/history.sql", "1 as id", "1  as id")
DESCRIBED_HISTORY = (YAML, "sources:", "  - {name: history, description: Past}\nsources:")
DOCUMENTED = "- name: stg_orders\n    description: '{{ doc(\"a\") }}'"
WIDER_PROMISE = [
    ("models/promised.sql", "1 as id", "1 as id, 2 as more"),
    (YAML, "data_type: int}", "data_type: int}\n      - {name: more, data_type: int}"),
]
# Each case is some edits and the nodes that they change. Many share a file with others.
EDITS = {
    "code": ([TAX], ["stg_orders"]),
    "new model": ([NEW_MODEL, ITS_TEST], ["teammate", "test"]),
    "removed model": ([("models/granted.sql", None)], ["granted"]),
    "incremental column": ([WIDER_HISTORY], ["history"]),
    "contract column": (WIDER_PROMISE, ["promised"]),
    "macro": ([("macros/sums.sql", "2 * ", "3 * ")], ["report"]),
    "macro beside it": ([("macros/sums.sql", "/ 2", "/ 4")], ["sizes"]),
    "folder's config": ([(PROJECT, "+materialized: table", "+materialized: view")], ["prices", "report"]),
    "var in a config": ([(PROJECT, "kind: table", "kind: view")], ["by_var"]),
    "source": ([(YAML, "- name: events", "- {name: events, identifier: others}")], ["events"]),
}
PAIRS = [
    ("code", "new model"),
    ("code", "incremental column"),
    ("code", "removed model"),
    ("new model", "contract column"),
    ("macro", "macro beside it"),
    ("folder's config", "var in a config"),
    ("source", "new model"),
]
ADVICE = {"relation-left-behind", "full-refresh-needed", "breaking-change", "interface-change"}


@pytest.mark.parametrize(("mine", "theirs"), [*PAIRS, *(pair[::-1] for pair in PAIRS)])
def test_each_change_has_its_owner(shop, mine, theirs):
    shop.deploy(*EDITS[theirs][0])
    apply(*EDITS[mine][0])
    report = shop.diff_with_state()
    assert (changed(report), changed(report, in_branch=False)) == (EDITS[mine][1], EDITS[theirs][1])
    assert {change["kind"] for change in report["changes"] if change["in_branch"]} == {"edit"}


def test_a_teammates_work_is_one_line_with_no_advice(shop):
    shop.deploy(NEW_MODEL, ITS_TEST, WIDER_HISTORY, *WIDER_PROMISE, target="prod")
    apply(TAX)
    report = shop.diff_with_state("--fail-on=breaking")
    assert (report["ok"], report["verdict"], rules(report) & ADVICE) == (True, "changes", set())
    assert (report["left_behind"], report["breaking"], report["plan"]["full_refresh"]) == ([], [], [])
    text = shop.guard("diff", "--base=main", "--state=prod").out
    assert (
        "In production but not in your branch: 4 changes, which make dbt select 4 more nodes. Rebase on main." in text
    )
    assert [name for name in ("teammate", "history", "promised") if name in text] == []
    assert "teammate" in shop.guard("diff", "--base=main", "--state=prod", "--detail").out

    alone = shop.guard("diff", "--state=prod", "--format=json").json
    assert [report[key] for key in ("selected", "selection")] == [alone[key] for key in ("selected", "selection")]
    assert report["plan"]["build"] == alone["plan"]["build"]


def test_merged_work_only_awaits_a_deploy(shop):
    shop.deploy()
    shop.share(("models/granted.sql", None), WIDER_HISTORY)
    report = shop.diff_with_state()
    assert (changed(report, in_branch=False), rules(report), report["verdict"]) == (
        ["granted", "history"],
        set(),
        "changes",
    )
    text = shop.guard("diff", "--base=main", "--state=prod").out
    assert "Not in your branch: 2 changes, which make dbt select 2 more nodes. Merged but not yet deployed." in text
    assert "ebase" not in text


def test_my_own_removal_still_gets_its_advice(shop):
    shop.deploy(NEW_MODEL)
    apply(("models/granted.sql", None))
    report = shop.diff_with_state()
    assert names(each["unique_id"] for each in report["left_behind"]) == ["granted"]
    assert "Drop each" in report["findings"][0]["help"]


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_with_no_base_nobody_is_told_to_drop_a_table(recorded_shop, format):
    recorded_shop.deploy(NEW_MODEL)
    recorded_shop.dbt("parse")
    said = " ".join(recorded_shop.guard("diff", "--state=prod", "--detail", f"--format={format}").out.split())
    assert "if this change removes it, or this branch is behind production" in said
    assert "drop" not in said.lower()


@cases(
    "theirs, mine",
    {
        "alias": (("models/history.sql", "'incremental'", "'incremental', alias='past'"), RESPACED_HISTORY),
        "column": (WIDER_HISTORY, RESPACED_HISTORY),
        "column, and my description": (WIDER_HISTORY, DESCRIBED_HISTORY),
    },
)
def test_a_node_that_both_have_edited_gets_no_advice_for_their_part(shop, theirs, mine):
    shop.deploy(theirs)
    apply(mine)
    report = shop.diff_with_state()
    assert (changed(report), rules(report) & ADVICE, report["left_behind"]) == (["history"], set(), [])


def test_my_part_of_a_contract_still_breaks(shop):
    shop.deploy(*WIDER_PROMISE)
    apply(("models/promised.sql", "1 as id", "'1' as id"), (YAML, "data_type: int", "data_type: text"))
    assert [each["kind"] for each in shop.diff_with_state()["breaking"]] == ["column_retyped"]


def test_my_test_beside_theirs(shop):
    shop.deploy((YAML, "[unique]", "[unique, not_null]"))
    apply((YAML, "[unique]", "[]"))
    owners = {change["unique_id"].split(".")[2]: change["in_branch"] for change in shop.diff_with_state()["changes"]}
    assert owners == {"unique_stg_orders_id": True, "not_null_stg_orders_id": False}


def test_sql_that_fails_in_this_checkout_is_a_break_whoever_made_it(shop):
    shop.deploy()
    shop.share(("models/stg_orders.sql", "10 as amount", "10 as total"))
    report = shop.diff_with_state("--fail-on=breaking")
    assert (changed(report), report["verdict"], report["ok"]) == ([], "breaks", False)


def test_reading_a_column_that_only_production_has_is_a_break(shop):
    shop.deploy(TAX)
    apply(("models/taxes.sql", "select tax from {{ ref('stg_orders') }}"))
    assert [each["column"] for each in shop.diff_with_state()["impact"]["broken"]] == ["tax"]


def test_their_doubt_is_not_mine_but_is_still_built(shop):
    shop.deploy()
    shop.share(("models/stg_orders.sql", "1 as id", "{{ env_var('NO_SUCH', '1') }} as id"))
    apply(("macros/sums.sql", "/ 2", "/ 4"))
    report = shop.diff_with_state("--skip-unaffected")
    assert (report["verdict"], report["impact"]["unchecked"]) == ("changes", [])
    assert {"stg_orders", "sizes"} <= set(names(report["plan"]["build"]))


def test_a_merged_macro_that_only_a_merged_model_calls_is_not_mine(shop):
    shop.deploy()
    reader = "select {{ thrice('amount') }} as a from {{ ref('stg_orders') }}"
    shop.share(("macros/new.sql", "{% macro thrice(x) %}3 * {{ x }}{% endmacro %}"), ("models/reader.sql", reader))
    apply(TAX)
    report = shop.diff_with_state()
    assert (changed(report), report["verdict"]) == (["stg_orders"], "changes")


def test_a_test_is_enabled_with_my_model(shop):
    off = "{{ config(enabled=false) }} select 1 as id"
    shop.share(("models/teammate.sql", off), ITS_TEST)
    shop.deploy()
    apply(NEW_MODEL)
    report = shop.diff_with_state()
    assert (changed(report), changed(report, in_branch=False)) == (["teammate", "test"], [])


@cases(
    "shared, edit, expected",
    {
        "docs block": (
            [("models/docs.md", "{% docs a %}Old{% enddocs %}"), (YAML, "- name: stg_orders", DOCUMENTED)],
            ("models/docs.md", "Old", "New"),
            ["stg_orders"],
        ),
        "on-run hook": (
            [(PROJECT, "vars:", "on-run-end: select 1\nvars:")],
            (PROJECT, "select 1", "select 2"),
            ["shop-on-run-end-0"],
        ),
        "removed macro": (
            [("macros/idle.sql", "{% macro idle() %}{% endmacro %}")],
            ("macros/idle.sql", None),
            ["idle"],
        ),
        "config from a macro": (
            [
                ("macros/kind.sql", "{% macro kind() %}{{ config(materialized='view') }}{% endmacro %}"),
                ("models/reader.sql", "{{ kind() }} select 1 as id"),
            ],
            ("macros/kind.sql", "'view'", "'table'"),
            ["reader"],
        ),
        "var that enables": (
            [("models/reader.sql", "{{ config(enabled=var('largest') > 1) }} select 1 as id")],
            (PROJECT, "largest: 100", "largest: 0"),
            ["reader", "small"],
        ),
        "ignored file": ([], (".dbtignore", "granted.sql"), ["granted"]),
    },
)
def test_what_sets_a_field_from_afar_is_mine(shop, shared, edit, expected):
    shop.share(*shared)
    shop.deploy(WIDER_HISTORY)
    apply(edit)
    report = shop.diff_with_state()
    assert (changed(report), changed(report, in_branch=False)) == (expected, ["history"])


@pytest.mark.parametrize("edits", [WIDER_PROMISE, [("models/granted.sql", None)]], ids=["edited", "removed"])
def test_nothing_is_hidden_in_a_manifest_of_another_checkout(recorded_shop, edits):
    recorded_shop.deploy()
    apply(*edits)
    recorded_shop.dbt("parse", "--target-path", "../other")
    git("checkout", ".")
    report = recorded_shop.diff("../other", "--state=prod")
    assert (len(changed(report)), changed(report, in_branch=False)) == (1, [])


@pytest.mark.parametrize("edit", [(YAML, "models:", "a: &a [*a]\nmodels:"), (PROJECT, "vars:", "vars: &a\n  a: *a")])
def test_yaml_that_holds_itself_is_taken_for_mine(recorded_shop, edit):
    recorded_shop.deploy(*EDITS["source"][0])
    recorded_shop.dbt("parse", "--target-path", "../other")
    apply(edit)
    assert changed(recorded_shop.diff("../other", "--state=prod")) == ["events"]


def test_an_edit_to_jinja_that_dbt_keeps_only_as_rendered_is_no_noise(shop):
    source = (YAML, "- name: events", "- name: events\n        identifier: \"{{ env_var('NO_SUCH', 'events') }}\"")
    shop.share(source, ("models/reader.sql", "select id from {{ source('raw', 'events') }}"))
    shop.deploy()
    apply((YAML, "'NO_SUCH', 'events'", "'NO_SUCH', 'others'"))
    for report in (shop.diff(), shop.diff_with_state()):
        assert (changed(report), report["verdict"]) == (["events"], "unproved")
        assert "reader" in names(report["plan"]["build"])


def test_a_state_from_the_environment_runs_no_dbt(recorded_shop, monkeypatch):
    recorded_shop.deploy()
    recorded_shop.dbt("parse")
    monkeypatch.setenv("DBT_STATE", "prod")
    assert (recorded_shop.diff()["base"]["parsed"], recorded_shop.take_calls()) == (False, [])


def test_a_local_main_that_lags_behind_its_remote_is_named(recorded_shop):
    recorded_shop.deploy()
    commit(TAX)
    git("branch", "-u", "mine", "main")
    assert "main is behind mine" in recorded_shop.diff_with_state()["findings"][0]["message"]


@pytest.mark.parametrize("is_edited", [True, False])
def test_a_large_seed_is_compared_by_git(shop, is_edited):
    rows = "id,name\n" + "1,a rather long name\n" * 60_000
    shop.share(("seeds/large.csv", rows), ("models/seeded.sql", "select id from {{ ref('large') }}"))
    shop.deploy()
    if is_edited:
        Path("seeds/large.csv").write_text(f"{rows}2,b\n")
    for report in (shop.diff_with_state(), shop.diff()):
        assert report["verdict"] == ("changes" if is_edited else "same")
        assert names(report["plan"]["build"]) == (["large", "seeded"] if is_edited else [])
    assert "could not be compared" not in shop.guard("diff", "--base=main", "--state=prod").out
