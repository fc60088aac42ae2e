"""`diff --base` with a state: whose each change is, and what is said of those that are not in the branch."""

import json
from pathlib import Path

import pytest

from tests.branch.shop import TAX, apply, ask_for, changed, commit, git, names, rules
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


NAMING = """
{% macro generate_schema_name(custom, node) -%}
{{ 'old_' ~ custom if custom and target.name == 'prod' else target.schema }}
{%- endmacro %}
"""


@pytest.mark.parametrize(("target", "left_behind"), [("dev", []), ("prod", ["placed"])])
def test_an_edited_naming_macro_vacates_only_what_is_seen_to_move_in_production(shop, target, left_behind):
    shop.share(("macros/naming.sql", NAMING), ("models/placed.sql", "{{ config(schema='marts') }} select 1 as id"))
    shop.deploy(target="prod")
    apply(("macros/naming.sql", "old_", "new_"))
    shop.dbt("parse", "--target", target)
    report = shop.diff("--state=prod")
    assert names(each["unique_id"] for each in report["left_behind"]) == left_behind
    assert "placed" in names(report["plan"]["build"])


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
    said = "not in your branch: edits to 1 model that you have changed too. Rebase on main."
    assert said in shop.guard("diff", "--base=main", "--state=prod").out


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


def with_versions(*versions):
    files = [(f"models/{name}.sql", f"select 1 as id, '{name}' as origin") for name in "pqrs"]
    listed = [{"v": version, "defined_in": name} for version, name in versions]
    return [
        *files,
        ("models/versions.yml", json.dumps({"models": [{"name": "v", "latest_version": 1, "versions": listed}]})),
    ]


def test_versions_of_one_model_each_have_their_owner(shop):
    shop.share(*with_versions((1, "p"), (2, "q")))
    shop.deploy(*with_versions((1, "p"), (2, "q"), (3, "r")))
    apply(*with_versions((1, "q"), (2, "p"), (4, "s")))
    report = shop.diff_with_state()
    assert {"v1", "v2", "v4"} <= set(changed(report))
    assert "v3" in changed(report, in_branch=False)
    assert "v3" not in str([report["left_behind"], report["findings"]])


def test_a_name_that_looks_like_a_version_has_its_own_properties(shop):
    listed = (
        "models:\n  - {name: default.vw_mine, config: {alias: a}}\n  - {name: default.vw_theirs, config: {alias: b}}"
    )
    models = [(f"models/default.vw_{name}.sql", "select 1 as id") for name in ("mine", "theirs")]
    shop.share(*models, ("models/dotted.yml", listed))
    shop.deploy(("models/dotted.yml", "alias: b", "alias: d"))
    apply(("models/dotted.yml", "alias: a", "alias: c"))
    report = shop.diff_with_state()
    assert (changed(report), changed(report, in_branch=False)) == (["vw_mine"], ["vw_theirs"])


SNAPSHOT = """
snapshots:
  - name: past
    relation: ref('promised')
    config: {unique_key: id, strategy: check, check_cols: all, schema: old}
"""
ALIAS = ("models/history.sql", "'incremental'", "'incremental', alias='past'")


@cases(
    "shared, theirs, mine",
    {
        "a snapshot's description": (
            [("snapshots/past.yml", SNAPSHOT)],
            [("snapshots/past.yml", "schema: old", "schema: new")],
            ("snapshots/past.yml", "    relation", "    description: Past\n    relation"),
        ),
        "a flag": ([], [ALIAS, *WIDER_PROMISE], (PROJECT, "vars:", "flags: {printer_width: 90}\nvars:")),
        "a var in the same file": (
            [(YAML, "schema: raw", "schema: \"{{ var('region') }}\"")],
            [(YAML, "- name: stg_orders", "- name: stg_orders\n    config: {alias: orders}"), *WIDER_PROMISE],
            (PROJECT, "region: north", "region: south"),
        ),
    },
)
def test_an_edit_nearby_does_not_make_their_table_mine_to_drop(shop, shared, theirs, mine):
    shop.share(*shared)
    shop.deploy(*theirs)
    apply(mine)
    assert rules(shop.diff_with_state()) & ADVICE == set()
    assert "Rebase on main." in shop.guard("diff", "--base=main", "--state=prod").out


def test_a_model_that_i_move_takes_its_new_folders_config_as_mine(shop):
    shop.share((PROJECT, "+materialized: table", "+materialized: table\n      +schema: marts"))
    shop.deploy(NEW_MODEL)
    Path("models/granted.sql").rename("models/marts/granted.sql")
    assert [each["relation"] for each in shop.diff_with_state()["left_behind"]] == ['"shop"."dev"."granted"']


@cases(
    "mine, verdict",
    {
        "the column": (("models/history.sql", "1 as id, ", ""), "unproved"),
        "the model": (("models/granted.sql", None), "unproved"),
        "neither": (TAX, "changes"),
    },
)
def test_taking_away_what_their_work_reads_is_unproved_until_a_rebase(shop, mine, verdict):
    shop.share(("models/history.sql", "select 1 as id, 2 as size"))
    shop.deploy(("models/teammate.sql", "select id from {{ ref('history') }} cross join {{ ref('granted') }} as g"))
    apply(mine)
    report = shop.diff_with_state()
    assert report["verdict"] == verdict
    assert [each["kind"] for each in report["impact"]["unchecked"]] == (["branch"] if verdict == "unproved" else [])


BY_TARGET = "{{ 'table' if target.name == 'prod' else 'view' }}"


@cases(
    "shared",
    {
        "project": (PROJECT, "    marts:", f'    granted: {{+materialized: "{BY_TARGET}"}}\n    marts:'),
        "properties": (YAML, "sources:", f'  - {{name: granted, config: {{materialized: "{BY_TARGET}"}}}}\nsources:'),
        "code": ("models/granted.sql", f"{{{{ config(materialized={BY_TARGET.strip('{} ')}) }}}} select 1 as id"),
    },
)
def test_an_edit_to_productions_side_of_a_config_is_no_all_clear(shop, shared):
    shop.share(shared)
    shop.deploy(target="prod")
    apply((shared[0], "'table' if", "'ephemeral' if"))
    for report in (shop.diff(), shop.diff_with_state()):
        assert [(each["unique_id"], each["kind"]) for each in report["impact"]["unchecked"]] == [
            ("model.shop.granted", "target")
        ]


def test_another_dispatch_order_reaches_its_callers(shop):
    pick = "{% macro pick() %}{{ adapter.dispatch('pick', 'helper')() }}{% endmacro %}"
    implementation = "{% macro default__pick() %}1 as NAME{% endmacro %}"
    apply(
        ("dbt_project.yml", "name: helper"),
        ("macros/pick.sql", pick + implementation.replace("NAME", "b")),
        folder="../helper",
    )
    order = (PROJECT, "vars:", "dispatch: [{macro_namespace: helper, search_order: [shop, helper]}]\nvars:")
    own = ("macros/pick.sql", implementation.replace("NAME", "a"))
    shop.share(ask_for({"local": "../helper"}), order, own, ("models/reader.sql", "select {{ helper.pick() }}"))
    shop.dbt("deps")
    apply((PROJECT, "[shop, helper]", "[helper, shop]"))
    report = shop.diff()
    assert (report["verdict"], names(report["plan"]["build"])) == ("unproved", ["reader"])


def test_an_edited_fixture_file_puts_its_unit_test_in_the_plan(shop):
    given = [{"input": "ref('history')", "format": "csv", "fixture": "rows"}]
    unit_test = {"name": "halves", "model": "sizes", "given": given, "expect": {"rows": [{"size": 1}]}}
    shop.share(("models/units.yml", json.dumps({"unit_tests": [unit_test]})), ("tests/fixtures/rows.csv", "size\n2\n"))
    shop.deploy()
    apply(("tests/fixtures/rows.csv", "2", "4"))
    for report in (shop.diff(), shop.diff_with_state()):
        assert (changed(report), report["verdict"]) == (["halves"], "changes")
        assert "halves" in names(report["plan"]["build"])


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
