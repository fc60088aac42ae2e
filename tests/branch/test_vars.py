"""The old values of vars, as the base gives them."""

import json
from pathlib import Path

import pytest

from tests.branch.shop import TAX, apply, changed, names, rules
from tests.support.projects import cases

PROJECT = "dbt_project.yml"
VAT = (PROJECT, "vat: 19", "vat: 21")
REGION = (PROJECT, "region: north", "region: south")


def model(sql):
    return [("models/reader.sql", sql)]


def var_reasons(report):
    reasons = (reason for change in report["changes"] for reason in change["reasons"])
    return {(reason["path"][1], reason["old"], reason["new"]) for reason in reasons if reason["path"][:1] == ["vars"]}


def test_an_unchanged_var_raises_no_doubt(shop):
    shop.deploy()
    apply(TAX)
    report = shop.diff_with_state("--skip-unaffected")
    assert (report["verdict"], report["impact"]["unchecked"]) == ("changes", [])
    assert "report" not in names(report["plan"]["build"])
    assert shop.guard("diff", "--state=prod", "--format=json").json["verdict"] == "unproved"


def test_a_changed_var_is_named_and_its_readers_are_built(shop):
    shop.deploy()
    apply(VAT)
    report = shop.diff_with_state()
    assert (report["selection"], rules(report), report["verdict"]) == ([], {"blind-spot"}, "changes")
    assert (var_reasons(report), names(report["plan"]["build"])) == ({("vat", 19, 21)}, ["prices", "report"])
    assert report["impact"]["nodes"]["model.shop.prices"]["changed"] == ["gross"]


@cases(
    "shared, edit, readers, verdict",
    {
        "a test": ([], (PROJECT, "largest: 100", "largest: 0"), ["small"], "changes"),
        "a hook that grants": ([], (PROJECT, "role: reader", "role: all"), ["granted"], "changes"),
        "a hook that writes": (
            model("{{ config(post_hook=\"delete from {{ this }} where id = {{ var('vat') }}\") }} select 1 as id"),
            VAT,
            ["prices", "reader"],
            "unproved",
        ),
        "a macro": (
            [
                ("macros/v.sql", "{% macro v(name) %}{{ var(name) }}{% endmacro %}"),
                *model("select {{ v('vat') }} as v"),
            ],
            VAT,
            ["prices", "reader"],
            "changes",
        ),
        "a computed name": (model("select {{ var('v' ~ 'at') }} as v"), VAT, ["prices", "reader"], "changes"),
        "another var": (
            [(PROJECT, "  role:", "  rate: \"{{ var('vat') }}\"\n  role:"), *model("select {{ var('rate') }} as v")],
            VAT,
            ["prices", "reader"],
            "changes",
        ),
        "the package's scope": ([], (PROJECT, "  role:", "  shop: {vat: 7}\n  role:"), ["prices"], "changes"),
        "a default": (
            model("select {{ var('rare', 1) }} as v"),
            (PROJECT, "  role:", "  rare: 2\n  role:"),
            ["reader"],
            "changes",
        ),
        "the same branch": (model("select {{ 1 if var('vat') > 0 else 2 }} as v"), VAT, ["prices"], "changes"),
        "a query": (
            model("{% set r = run_query('select ' ~ var('vat')) %} select {{ r[0][0] if execute else 1 }} as v"),
            VAT,
            ["prices", "reader"],
            "unproved",
        ),
        "nothing": ([], (PROJECT, "  role:", "  unread: 1\n  role:"), [], "same"),
    },
)
def test_what_reads_a_changed_var(shop, shared, edit, readers, verdict):
    shop.share(*shared)
    apply(edit)
    report = shop.diff()
    assert (changed(report), report["verdict"]) == (readers, verdict)
    assert set(readers) <= set(names(report["plan"]["build"]))


def test_a_var_that_takes_a_column_away_is_a_break(shop):
    shop.share(*model("select 1 as {{ var('region') }}"), ("models/below.sql", "select north from {{ ref('reader') }}"))
    apply(REGION)
    assert [each["column"] for each in shop.diff()["impact"]["broken"]] == ["north"]


def test_a_var_that_only_another_target_reads_is_no_all_clear(shop):
    shop.share(*model("select {{ var('largest') if target.name == 'prod' else 1 }} as v"))
    apply((PROJECT, "largest: 100", "largest: 0"))
    report = shop.diff("--target=dev")
    assert (changed(report), report["verdict"]) == (["reader", "small"], "unproved")


@pytest.mark.parametrize(("name", "verdict"), [("x ~ '_rate'", "changes"), ("'v' ~ x", "unproved"), ("x", "unproved")])
def test_opaque_jinja_that_computes_a_name_is_in_doubt_only_if_that_may_be_the_changed_one(shop, name, verdict):
    loop = f"{{% for x in (run_query('select 1') if execute else []) %}}{{{{ var({name}) }}}}{{% endfor %}}"
    shop.share(*model(f"select 1 as id {loop}"))
    assert shop.diff()["verdict"] == "same"
    apply(VAT)
    report = shop.diff()
    assert (changed(report), report["verdict"]) == (["prices"], verdict)


def test_with_no_impact_a_var_is_found_by_its_name(recorded_shop):
    apply(VAT)
    assert names(recorded_shop.diff("--no-impact")["plan"]["build"]) == ["prices", "report"]


def test_a_comment_holds_no_value_unless_asked(recorded_shop):
    apply(REGION)
    hidden, shown = (
        recorded_shop.guard("diff", "--base=main", "--format=markdown", "--detail", *more).out
        for more in ((), ("--show-values",))
    )
    assert ("var `region`" in hidden, "south" in hidden, "south" in shown) == (True, False, True)
    assert "south" not in recorded_shop.guard("diff", "--base=main", "--format=mermaid").out


@pytest.mark.parametrize(
    ("compiled", "edits", "mine", "others"),
    [(21, [VAT], [], []), (17, [VAT], ["prices"], []), (17, [], [], ["prices"])],
    ids=["production has the new value", "it has a third", "it lags"],
)
def test_the_states_compiled_sql_is_the_better_evidence(recorded_shop, compiled, edits, mine, others):
    recorded_shop.deploy()
    state = json.loads(Path("prod/manifest.json").read_bytes())
    sql = f'select id, amount * {compiled} as gross from "shop"."dev"."stg_orders"'
    state["nodes"]["model.shop.prices"] |= {"compiled": True, "compiled_code": sql}
    Path("prod/manifest.json").write_text(json.dumps(state))
    apply(*edits)
    report = recorded_shop.diff_with_state()
    assert (changed(report), changed(report, in_branch=False)) == (mine, others)
    assert ("prices" in names(report["plan"]["build"])) == bool(mine or others)
