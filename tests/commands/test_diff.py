"""`diff` on the samples. That the selection is dbt's own is shown in live/test_diff.py."""

import pytest

from tests.support.checkout import breaking_pair
from tests.support.samples import ORDERS, REFUNDS, REMOVE, SALES, SAMPLES, STORES, edited, sample, write

CLEAN, CHANGED = SAMPLES / "clean", SAMPLES / "changed"
NEW_CHECKSUM = (SALES, "checksum.checksum", "new")


def diffed(guard, *edits, before=(), name="clean", options=()):
    state = edited(name, *before, path="prod/manifest.json").parent
    return guard("diff", edited(name, *before, *edits), "--state", state, "--format=json", *options).json


def configured(owner, **config):
    return [
        (owner, f"{side}.{key}", value) for side in ("config", "unrendered_config") for key, value in config.items()
    ]


def said(report, rule):
    return [f"{each['message']}\n{each['help']}" for each in report["findings"] if each["rule"] == rule]


@pytest.mark.parametrize("name", ["old", "broken", "clean", "v2"])
def test_a_manifest_does_not_differ_from_itself(guard, name):
    report = diffed(guard, name=name)
    assert (report["compatible"], report["changes"], report["selected"]["new"]) == (True, [], [])
    assert not [key for key in report["selected"]["modified"] if key.startswith("model.")]


def test_each_selected_model_has_its_reason(guard):
    report = guard("diff", CHANGED, "--state", CLEAN, "--format=json").json
    models = {name: [key for key in ids if key.startswith("model.")] for name, ids in report["selected"].items()}
    assert (models["modified.body"], models["modified.macros"]) == ([SALES], [ORDERS])
    assert (models["modified"], models["modified+"]) == ([SALES, ORDERS], [REFUNDS, SALES, ORDERS])
    reasons = {change["unique_id"]: (change["kind"], change["reasons"][0]["path"]) for change in report["changes"]}
    assert reasons == {SALES: ("edit", ["raw_code"]), ORDERS: ("edit", ["macros", "macro.shop.cents", "macro_sql"])}


def test_a_config_shows_its_old_and_new_value(guard):
    [change] = diffed(guard, *configured(REFUNDS, materialized="view"))["changes"]
    [reason] = change["reasons"]
    assert (change["unique_id"], change["selected"], reason["selector"]) == (REFUNDS, True, "modified.configs")
    assert (reason["path"], reason["old"], reason["new"]) == (["unrendered_config", "materialized"], "table", "view")


def test_an_incompatible_pair_still_shows_the_changes(guard):
    run = guard("diff", CHANGED, "--state", SAMPLES / "broken", "--engine=2.0", "--format=json")
    assert (run.code, run.json["compatible"], run.json["selected"]) == (1, False, None)
    assert run.json["findings"][0]["rule"] == "state-incompatible"
    assert {SALES, ORDERS} <= {change["unique_id"] for change in run.json["changes"]}


@pytest.mark.parametrize(("local", "state"), [("v2", "clean"), ("clean", "v2"), ("clean", "old")])
def test_another_writer_is_no_edit(guard, local, state):
    report = guard("diff", SAMPLES / local, "--state", SAMPLES / state, "--format=json").json
    assert {change["kind"] for change in report["changes"]} == {"engine"}
    assert "unset -> unset" not in guard("diff", SAMPLES / local, "--state", SAMPLES / state, "--detail").out


def test_sql_that_compiles_differently_is_a_blind_spot(guard):
    report = diffed(guard, (REFUNDS, "compiled_code", "select 2"), before=[(REFUNDS, "compiled_code", "select 1")])
    assert [(change["unique_id"], change["selected"]) for change in report["changes"]] == [(REFUNDS, False)]
    selection = guard("diff", "manifest.json", "--state=prod", "--format=selector").out
    assert selection == "state:modified+ fqn:shop.marts.fct_refunds+\n"


@pytest.mark.parametrize("engine", ["1.8", "1.12", "2.0.0a4", "2.0"])
def test_a_broken_contract_is_reported_on_every_engine(guard, engine):
    command = ["diff", breaking_pair("b"), "--state=prod", "--engine", engine, "--format=json"]
    run = guard(*command)
    assert (run.code, guard(*command, "--fail-on=breaking").code) == (0, 1)
    assert [(each["unique_id"], each["kind"]) for each in run.json["breaking"]] == [(STORES, "column_removed")]
    assert "exposure weekly_report" in said(run.json, "breaking-change")[0]


@pytest.mark.parametrize(
    ("typed", "version", "stops"),
    [({"enforced": False}, None, False), ({"enforced": False}, 1, True), (REMOVE, None, True)],
)
def test_when_v2_stops_at_a_contract_that_is_no_longer_enforced(guard, typed, version, stops):
    edits = [(STORES, f"{place}contract.enforced", False) for place in ("", "config.")]
    edits.append((STORES, "unrendered_config.contract", typed))
    report = diffed(guard, *edits, before=[(STORES, "version", version)], name="v2")
    assert (report["selected"]["modified"] is None, bool(said(report, "selection-aborts"))) == (stops, stops)


@pytest.mark.parametrize(("typed", "selected"), [("select 1", False), ({"sql": "select 1", "transaction": True}, True)])
def test_v2_compares_a_hook_typed_as_a_string_by_its_sql(guard, typed, selected):
    before = configured(REFUNDS, **{"post-hook": [{"sql": "select 1", "transaction": False}]})
    edits = [(REFUNDS, "config.post-hook.0.transaction", True), (REFUNDS, "unrendered_config.post-hook", typed)]
    assert (REFUNDS in diffed(guard, *edits, before=before, name="v2")["selected"]["modified"]) == selected


def test_fail_on_modified(guard):
    codes = [guard("diff", path, "--state", CLEAN, "--fail-on=modified").code for path in (CLEAN, CHANGED)]
    assert codes == [0, 1]


@pytest.mark.parametrize(
    "edits",
    [
        [(REFUNDS, "", REMOVE)],
        [*configured(REFUNDS, alias="returns"), (REFUNDS, "alias", "returns"), (REFUNDS, "relation_name", "returns")],
    ],
)
def test_a_table_is_left_behind(guard, edits):
    assert '"shop"."analytics"."fct_refunds"' in said(diffed(guard, *edits), "relation-left-behind")[0]


def test_full_refresh_false_stands_in_the_way(guard):
    report = diffed(guard, *configured(SALES, unique_key="store_id"), before=configured(SALES, full_refresh=False))
    assert "It has full_refresh: false" in said(report, "alter-needed")[0]
    assert said(report, "full-refresh-needed") == []


@pytest.mark.parametrize("format", ["markdown", "sarif", "junit", "github", "gitlab", "mermaid"])
def test_posted_formats_hold_no_config_value(guard, format):
    path = edited("clean", *configured(REFUNDS, sql_header="set key = 'hunter2'"))
    assert "hunter2" not in guard("diff", path, "--state", CLEAN, "--format", format).out
    assert "hunter2" in guard("diff", path, "--state", CLEAN, "--format=markdown", "--show-values").out


def test_a_large_change_fits_a_screen_a_comment_and_a_picture(guard):
    for path, word in (("prod/manifest.json", "old"), ("manifest.json", "new")):
        manifest = sample("clean")
        for number in range(2000):
            key, config = f"model.shop.m{number}", {f"key{number}": word}
            parts = {"unique_id": key, "name": f"m{number}", "fqn": ["shop", f"m{number}"], "unrendered_config": config}
            manifest["nodes"][key] = manifest["nodes"][REFUNDS] | parts
        write(manifest, path)
    text, markdown, picture = (
        guard("diff", "manifest.json", "--state=prod", "--format", name).out for name in ("text", "markdown", "mermaid")
    )
    assert "2,000 models" in text
    assert len(text.splitlines()) < 45
    assert len(markdown) <= 65_536
    assert len(picture.splitlines()) < 150
