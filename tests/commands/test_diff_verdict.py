"""The verdict claims only what was checked, and names each place where doubt starts."""

from pathlib import Path

import pytest

from tests.support.projects import (
    broken,
    changed,
    configure,
    contracted,
    effects,
    generic,
    incremental,
    node,
    project,
    unchecked,
    written,
)
from tests.support.samples import write

PARENT = "select 1 as id, 2::int as amount, '2026-01-01'::date as day"
READER = "select id, amount from @p"
PYTHON = node("def model(dbt, session): ...", reads=["p"], language="python")
ASKS = "{% macro asks(name) %}{{ return(run_query('select 1')) }}{% endmacro %}"
TESTS = "{% test there(model, column_name) %}{{ run_query(column_name) }}{% endtest %}"
SHOP = {"asks": ASKS, "tools.test_there": TESTS, "p": PARENT, "c": READER}
DEARER = {"p": PARENT.replace("2::", "3::")}
LOST = {"p": "select 1 as id, '2026-01-01'::date as day"}


@pytest.mark.parametrize(
    ("after", "verdict", "line"),
    [
        ({}, "same", "Same: no changes."),
        ({"p": f"{PARENT} -- why"}, "same", "Same: the edits leave every relation as it is."),
        ({"p": node(PARENT, description="Orders.")}, "same", "Same: the edits leave every relation as it is."),
        ({"p": node(PARENT, config={"grants": {"select": ["x"]}})}, "changes", "no query is affected."),
        ({"c": None}, "changes", "no query is affected."),
        ({"c": "with x as (select * from @p) select id, amount from x"}, "changes", "columns read by 1 model."),
        (DEARER, "changes", "Changes, with no break: checked the columns read by 2 models."),
        ({"t": generic("unique", "p", "id")}, "changes", "checked the columns read by 1 test."),
        (LOST, "breaks", "Breaks 1 model."),
        (LOST | {"q": PYTHON}, "breaks", "Breaks 1 model. 1 model could not be checked."),
        (
            DEARER | {"q": PYTHON},
            "unproved",
            "Unproved: 1 model could not be checked. Checked, with no break: 2 models.",
        ),
    ],
)
def test_each_report_gives_the_one_verdict(guard, after, verdict, line):
    assert changed(SHOP, after).verdict == verdict
    asked = ("diff", "target", "--state=prod", "--fail-on=breaking")
    run = guard(*asked, "--format=json")
    assert (run.json["verdict"], run.code) == (verdict, int(verdict == "breaks"))
    assert line in guard(*asked).out.splitlines()[-1]
    assert guard(*asked, "--format=markdown").out.split()[2].lower().rstrip(":,") == verdict


def test_an_accepted_break_passes_and_is_still_a_break():
    outcome = changed(SHOP, LOST, fail_on="breaking", config_file=configure(rule="breaking-change", nodes=["p"]))
    assert (outcome.verdict, outcome.ok) == ("breaks", True)


@pytest.mark.parametrize(
    ("after", "verdict"), [({}, "same"), ({"p": f"{PARENT} -- why"}, "unproved"), (LOST, "unproved")]
)
def test_without_impact_any_edit_is_unproved(after, verdict):
    outcome = changed(SHOP, after, impact=False, fail_on="breaking")
    assert (outcome.verdict, outcome.ok) == (verdict, True)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("select a from @raw", "select a, tpyo from @raw", "tpyo could not be confirmed in the source till.receipts"),
        ("select a from @raw", "select a from till.other", "a could not be confirmed in till.other"),
        (READER, f"{READER} join @raw r on r.a = 1", "a could not be confirmed"),
        (READER, f"{READER} cross join @raw", "amount, id may be ambiguous"),
        (READER, "select id, amount.cents from @p", "cents could not be traced"),
        (READER, "select id, cuont(amount) as n from @p", "it now calls cuont"),
        (READER, f"{READER} union all select 1, 'a' as b", "the type of amount may not suit"),
        (READER, f"{READER} union all select * from @raw", "could not be counted"),
        (READER, "select id, id from @p", "two columns named id"),
        (READER, "select id from @p {% if target.name == 'a' %}where tpyo{% endif %}", "tpyo may not resolve"),
        (READER, "select id, {{ asks('id') }} as x from @p", "new or edited Jinja"),
        ("select 1 as a, {{ asks('a') }} as x", "select 1 as b, {{ asks('a') }} as x", "may read a, which the edit"),
        (READER, "select id, '{{ env_var('A') }}' as x from @p", "reads an env_var"),
        (READER, "with final as (select id from @p) select * from fnial", "it now reads fnial, which is no ref"),
        (READER, f"{READER};", "semicolon"),
        (READER, f"{READER} where day > _dbt_max_partition", "_dbt_max_partition may not resolve"),
        (
            incremental(READER),
            incremental(READER, incremental_strategy="mrege"),
            "incremental_strategy is not known on duckdb",
        ),
        (
            incremental(READER),
            incremental(READER, unique_key="id", incremental_predicates=["id > 1"]),
            "a new expression",
        ),
        ("select 2.5::double a", contracted("select 2.5::double a", a="int"), "that of its contract"),
        ("select 1 a", contracted("select 1 a"), "declares no column"),
        (READER, "select id frm from from", "could not be parsed"),
        (READER, node(READER, config={"unheard_of": 1}), "unheard_of changed, which is not modelled"),
        (
            incremental("select * from @raw"),
            incremental("select * from @raw", unique_key="key"),
            "its unique_key names key",
        ),
        (incremental(READER), incremental("select id, 1::text amount from @p"), "a run there may fail"),
        (contracted("select 1::int a", a="int"), contracted("select 1::bigint a", a="int"), "that of its contract"),
        ("select * from @raw", contracted("select * from @raw", a="int"), "a could not be confirmed"),
        (None, PYTHON, "it is a Python model"),
        (None, generic("tools.there", "p", "tpyo"), "new or edited Jinja"),
        (None, generic("not_null", "raw", "a"), "its macro is not in the manifest"),
    ],
    ids=lambda each: str(each)[:50],
)
def test_doubt_starts_at_the_edit(old, new, reason):
    outcome = changed(SHOP | {"c": old, "d": old and "select * from @c"}, {"c": new})
    assert (outcome.verdict, list(unchecked(outcome))) == ("unproved", ["c"])
    assert reason in unchecked(outcome)["c"]


@pytest.mark.parametrize(
    ("reader", "edit", "reason"),
    [
        (PYTHON, LOST, "it is a Python model"),
        ("select id from @p |> limit 1", {"p": f"{PARENT}, 4 as more"}, "pipe syntax"),
        ("select {{ asks('x') }} as x from @p", LOST, "may read amount, which changed in p"),
        ("select day + 1 as x from @p where id > 0", {"p": PARENT.replace("date", "timestamp")}, "day, whose type"),
        ("select 1 as x where 1 in (select amount from @p)", {"p": PARENT.replace("int", "text")}, "amount, whose"),
        ("select amount from @p", {"p": "select * from @raw"}, "amount could not be confirmed"),
        (node("select * from @p", config={"sort": "amount"}), LOST, "its sort names amount"),
        (node("select * from @p", config={"materialized": "materialized_view"}), LOST, "is not modelled"),
        (
            incremental("select * from @p", incremental_strategy="other"),
            {"p": f"{PARENT}, 4 as more"},
            "incremental other",
        ),
    ],
    ids=lambda each: str(each)[:50],
)
def test_doubt_starts_at_a_reader_of_other_columns(reader, edit, reason):
    outcome = changed(SHOP | {"c": reader}, edit)
    assert (outcome.verdict, list(unchecked(outcome))) == ("unproved", ["c"])
    assert reason in unchecked(outcome)["c"]


@pytest.mark.parametrize(
    ("others", "edit"),
    [
        ({"q": PYTHON}, DEARER),
        ({"q": PYTHON}, {"c": f"{READER} where id > 0"}),
        ({"q": "select {{ asks('x') }} as x from @p"}, {"p": f"{PARENT}, 4 as more"}),
        ({"q": "select '{{ env_var('A') }}' as x, amount from @p"}, DEARER),
        ({"q": "select id, {{ asks('id') }} as x from @p"}, {"q": "select id, day, {{ asks('id') }} as x from @p"}),
        ({"t": generic("tools.there", "p", "id"), "c": "select id from @p"}, LOST),
        ({}, {"t": generic("tools.there", "p", "id", at_least=3)}),
        ({"t": generic("not_null", "p", "amount")}, {"p": PARENT.replace("int", "text")}),
        ({"q": "select amount * 2 as x from @p"}, {"p": PARENT.replace("int", "bigint")}),
        ({"q": "select a from @raw"}, {"q": "select a + 1 as b from @raw where a > 0 order by b"}),
        ({}, {"q": contracted("select id, amount from @p", id="int", amount="integer")}),
        ({"q": "select a, b from @raw"}, {"r": "select b from @raw"}),
        ({"q": "select tax(id) as x from @p"}, {"c": "select tax(amount) as x from @p"}),
    ],
    ids=lambda each: str(each)[:50],
)
def test_doubt_that_the_change_does_not_touch_is_left_out(others, edit):
    outcome = changed(SHOP | others, edit)
    assert (outcome.verdict, unchecked(outcome)) == ("changes", {})


def test_a_branch_that_production_may_not_take_confirms_no_name():
    before = {"q": "select a {% if target.name == 'dev' %}, b{% endif %} from @raw"}
    assert list(unchecked(changed(before, {"r": "select b from @raw"}))) == ["r"]


def test_the_report_groups_doubts_by_reason_and_says_what_settles_them(guard):
    written(SHOP | {"s": "select a from @raw"}, {"q": PYTHON, "r": PYTHON, "s": "select tpyo from @raw"})
    assert (
        "Not checked:\n"
        "  q, r: it is a Python model\n"
        "    To settle it: build it in CI, with what reads it.\n"
        "  s: tpyo could not be confirmed in the source till.receipts, whose columns are not known\n"
        "    To settle it: build it in CI, since only the warehouse can confirm the name.\n"
    ) in guard("diff", "target", "--state=prod").out
    assert "`q`, `r`: it is a Python model" in guard("diff", "target", "--state=prod", "--format=markdown").out


def test_a_consumer_that_could_not_be_read_is_unchecked():
    consumer = write(project({"theirs": "select {{ asks() }} from @p"}, name="finance"), "finance.json")
    [doubt] = changed({"p": PARENT}, LOST, consumers=[consumer.absolute()]).impact.unchecked
    assert (doubt.unique_id, doubt.consumer) == ("model.finance.theirs", "finance")


RATE = "{% macro rate() %}{{ var('rate') }}{% endmacro %}"
EPHEMERAL = node("select {{ var('rate') }} as rate", config={"materialized": "ephemeral"})


@pytest.mark.parametrize(
    "sql", ["select {{ var('rate') }} as x", "select {{ rate() }} as x", "{% set v = var %}select {{ v('a') }} x"]
)
def test_a_var_of_unknown_old_value_is_one_line_and_adds_nothing_to_the_plan(guard, sql):
    outcome = changed({"rate": RATE, "p": PARENT, "v": sql}, {})
    assert (outcome.verdict, outcome.plan.build, list(unchecked(outcome))) == ("unproved", [], ["v"])
    text = " ".join(guard("diff", "target", "--state=prod").out.split())
    assert "1 model reads vars whose old values are not known (v): add --base, or use a state from dbt build." in text
    assert "Not checked" not in text


@pytest.mark.parametrize(
    "reader",
    ["select id, {{ var('rate') }} as x from @p", "select id, {{ rate() }} x from @p", "select 1 x from @p, @e"],
)
def test_a_selected_reader_of_a_var_is_never_skipped(reader):
    before = {"rate": RATE, "e": EPHEMERAL, "p": PARENT, "v": reader, "below": "select * from @v", "c": READER}
    outcome = changed(before, {"p": f"{PARENT} -- why"}, skip_unaffected=True)
    assert (outcome.plan.build, effects(outcome)["v"]) == (["model.shop.below", "model.shop.v"], "unknown")


@pytest.mark.parametrize(
    "model",
    [
        node("select {{ var('rate') }} as x", compiled=True, compiled_code="select 1 as x"),
        "{{ config(enabled=var('on')) }} select 1 as x",
        "select 'var(1)' as x {# var('a') #}",
    ],
)
def test_a_var_that_the_manifests_show_raises_no_doubt(model):
    assert changed({"v": model}, {}).verdict == "same"


def seed(checksum, **config):
    return node(kind="seed", checksum=checksum, config=config)


HASHED, EDITED = ({"name": "sha256", "checksum": each} for each in "ab")
LARGE = {"name": "path", "checksum": "seeds/stores.csv"}


def with_seed_file(header):
    Path("dbt_project.yml").write_text("name: shop\n")
    Path("seeds").mkdir()
    Path("seeds/stores.csv").write_bytes(f"{header}\r\n1,Oslo\r\n".encode())


@pytest.mark.parametrize(
    ("header", "verdict"),
    [
        ("id,city", "changes"),
        ("id,city,Post Code", "changes"),
        ("id,town", "breaks"),
        ("id,town,Post Code", "breaks"),
        ("id;city", "unproved"),
        ("id\tcity", "unproved"),
        (None, "unproved"),
    ],
)
def test_an_edited_seed_is_checked_by_its_header(header, verdict):
    if header:
        with_seed_file(header)
    before, after = {"stores": seed(HASHED), "c": "select city from @stores"}, {"stores": seed(EDITED)}
    assert changed(before, after, "bigquery").verdict == verdict  # There, each run makes a seed's table anew.


def test_a_seed_with_other_types_leaves_its_readers_in_doubt():
    with_seed_file("id,city")
    before = {"stores": seed(HASHED), "c": "select city from @stores"}
    assert list(unchecked(changed(before, {"stores": seed(HASHED, column_types={"city": "int"})}))) == ["stores"]


def test_an_edit_that_reads_what_an_unchanged_seed_lacks_breaks():
    with_seed_file("id,city")
    before = {"stores": seed(HASHED), "c": "select city from @stores"}
    assert broken(changed(before, {"c": "select town from @stores"})) == [("c", "town")]


def test_a_column_renamed_in_a_large_seed_breaks_its_reader():
    with_seed_file("id,town")
    outcome = changed({"stores": seed(LARGE), "all": "select * from @stores", "c": "select city from @all"}, {})
    assert (broken(outcome), "seed.shop.stores" in outcome.plan.build) == ([("c", "city")], True)


def test_a_large_seed_that_is_saved_with_semicolons_is_unchecked():
    with_seed_file("id;city")
    assert list(unchecked(changed({"stores": seed(LARGE), "c": "select city from @stores"}, {}))) == ["stores"]


def test_only_the_verdict_same_speaks_of_a_large_seeds_rows(guard):
    with_seed_file("id,city")
    before = {"stores": seed(LARGE), "c": "select city from @stores"}
    assert changed(before, {}).verdict == "same"
    assert "the rows of seeds over 1 MiB could not be compared (stores)" in guard("diff", "--state=prod").out
    written(before, {"c": "select id from @stores"})
    assert "MiB" not in guard("diff", "--state=prod").out
