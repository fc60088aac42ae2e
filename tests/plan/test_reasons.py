"""What keeps a node in the plan where no other cause would, and the reason that is then shown."""

from tests.support.projects import (
    changed,
    compiled,
    ephemeral,
    function,
    generic,
    incremental,
    kept,
    node,
    planned,
    snapshot,
    source,
    table,
    unit_test_of,
    view,
)

TOP = "select 1 as id, 2 as amount"
DEARER = {"top": TOP.replace("2", "3")}
IDS = "select id from @top"
BELOW = "select id from @m"


def skipping(nodes, edit, adapter="duckdb", **options):
    return changed({"top": TOP, **nodes}, edit, adapter, skip_unaffected=True, **options)


def test_all_is_kept_below_a_snapshot_of_a_changed_model():
    outcome = skipping({"m": snapshot(IDS), "below": "select 1 as id from @m"}, DEARER)
    assert kept(outcome) == {"below": "it is below m (it is a snapshot)"}


def test_all_is_kept_below_an_edited_function():
    outcome = skipping({"m": function("1"), "below": BELOW}, {"m": function("1 -- why")})
    assert planned(outcome) == {"m", "below"}


def test_a_seed_that_dbt_selects_is_never_skipped():
    old, new = (node(kind="seed", config={"static_analysis": each}) for each in ("on", "off"))
    outcome = skipping({"top": old, "m": IDS}, {"top": new})
    assert (planned(outcome), kept(outcome)) == ({"top"}, {})


def test_a_view_on_a_view_on_a_rebuilt_table_is_kept_however_long_the_chain():
    views = {f"v{number + 1}": view(f"select id from @v{number}") for number in range(12)}
    outcome = skipping({"v0": view(IDS), **views, "t": "select id from @v12"}, DEARER, "postgres")
    assert planned(outcome) == {"top", "v0", *views}


def test_random_values_pass_through_an_ephemeral_model():
    nodes = {"made": view("select uuid() as id"), "keys": ephemeral("select id from @made"), "below": BELOW}
    outcome = skipping(nodes | {"m": "select k.id, t.amount from @keys as k, @top as t"}, DEARER)
    assert kept(outcome) == {"below": "it is below m (it makes new random values in each build)"}


def test_a_unit_test_runs_if_one_of_its_parents_reads_a_change():
    tested = unit_test_of("m") | {"reads": ["m", "other"]}
    assert planned(skipping({"m": IDS, "other": TOP, "t": tested}, DEARER)) == {"top", "m", "t"}


def test_a_model_whose_incremental_branch_alone_is_edited_is_kept():
    sql = "select 1 as id {% if is_incremental() %}where 1 > 0{% endif %}"
    outcome = skipping({"top": incremental(sql)}, {"top": incremental(sql.replace("> 0", "> 2"))})
    assert (planned(outcome), outcome.plan.build_twice) == ({"top"}, ["model.shop.top"])


def test_a_test_that_will_fail_on_a_lost_column_runs():
    nodes = {"m": "select * from @top", "t": generic("unique", "m", "amount")}
    assert "t" in planned(skipping(nodes, {"top": "select 1 as id"}))


def test_a_model_that_takes_the_same_rows_from_another_parent_is_kept():
    nodes = {"copy": view("select * from @top"), "m": IDS, "below": BELOW}
    assert "m" in planned(skipping(nodes, {"m": "select id from @copy"}))


def test_an_ephemeral_model_with_a_new_parent_keeps_its_readers():
    nodes = {"other": TOP, "m": ephemeral(IDS), "below": BELOW}
    assert planned(skipping(nodes, {"m": ephemeral(IDS) | {"reads": ["other"]}})) == {"m", "below"}


def test_the_readers_of_an_ephemeral_model_are_kept_if_its_var_changes_a_column_that_they_pass_over():
    template = "select 1 as id, {{ var('a') }} as b"
    old, new = (compiled(template, f"select 1 as id, {b} as b", materialized="ephemeral") for b in (1, 2))
    assert planned(skipping({"m": old, "below": BELOW}, {"m": new})) == {"m", "below"}


def test_a_renamed_source_joins_the_relation_selector():
    renamed = source(identifier="bills", relation_name='"shop"."raw"."bills"')
    outcome = changed({"m": "select * from @raw"}, {"raw": renamed}, select=["state:modified.relation+"])
    assert planned(outcome) == {"till.receipts", "m"}


def test_a_skipped_model_has_no_reason_and_neither_has_a_changed_one():
    outcome = skipping({"m": table(IDS), "t": generic("unique", "top", "id")}, DEARER)
    assert (planned(outcome), kept(outcome)) == ({"top", "t"}, {})


def test_a_model_that_reads_a_changed_column_only_in_its_incremental_branch_is_kept():
    model = incremental(IDS + " {% if is_incremental() %}where amount > 0{% endif %}")
    assert "m" in planned(skipping({"m": model}, DEARER))
