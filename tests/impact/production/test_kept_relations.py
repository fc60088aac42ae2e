"""What production's old relations make of a change, on the warehouses that were only read and in larger graphs."""

import pytest

from manifest_guard.engines.kept_relations import KEPT_RELATIONS
from tests.support.projects import (
    cases,
    changed,
    compiled,
    configure,
    contracted,
    doubts,
    ephemeral,
    hooked,
    incremental,
    macro,
    moved,
    name_of,
    node,
    said,
    semantic_model,
    snapshot,
    table,
    view,
)

ROW = "select 1::int as id, 2::int as amount, 3::int as tax"
EDITS = {
    "gains": f"{ROW}, 4::int as fee",
    "inserts": ROW.replace("as id,", "as id, 4::int as fee,"),
    "loses": "select 1::int as id, 2::int as amount",
    "renames": ROW.replace("tax", "duty"),
    "replaces": ROW.replace("3::int as tax", "4::int as fee"),
    "swaps": "select 1::int as id, 3::int as tax, 2::int as amount",
    "to text": ROW.replace("3::int", "'a'::text"),
    "widens": ROW.replace("3::int", "3::bigint"),
    "logic": ROW.replace("3", "5"),
}
ALL = "select * from @p"
APPEND, SYNC = {"on_schema_change": "append_new_columns"}, {"on_schema_change": "sync_all_columns"}
OVERWRITE, KEYED = {"incremental_strategy": "insert_overwrite"}, {"unique_key": "id"}
MAPPED = {"tblproperties": {"delta.columnMapping.mode": "name"}}


def answer(outcome, name="m"):
    """Return the worst that is said of a node: `breaks`, `unchecked`, `refresh` or `fine`."""
    if name in in_production(outcome):
        return "breaks"
    if name in doubts(outcome):
        return "unchecked"
    return "refresh" if name in map(name_of, outcome.plan.full_refresh) else "fine"


def in_production(outcome):
    assert {each.kind for each in outcome.impact.broken} <= {"refresh", "alter"}
    return {name_of(each.unique_id): each.kind for each in outcome.impact.broken}


def edited(make, edit, adapter="duckdb", **config):
    return changed({"m": make(ROW, **config)}, {"m": make(EDITS[edit], **config)}, adapter)


@pytest.mark.parametrize(
    ("adapter", "config", "edit", "expected"),
    [
        ("snowflake", OVERWRITE, "swaps", "breaks"),
        ("snowflake", OVERWRITE, "gains", "breaks"),
        ("snowflake", OVERWRITE, "loses", "breaks"),
        ("snowflake", OVERWRITE, "replaces", "breaks"),
        ("snowflake", OVERWRITE, "renames", "unchecked"),
        ("snowflake", OVERWRITE, "logic", "fine"),
        ("snowflake", OVERWRITE | APPEND, "gains", "fine"),
        ("snowflake", OVERWRITE | APPEND, "inserts", "breaks"),
        ("snowflake", OVERWRITE | APPEND, "loses", "breaks"),
        ("snowflake", OVERWRITE | SYNC, "loses", "fine"),
        ("snowflake", OVERWRITE | {"on_schema_change": "fail"}, "swaps", "breaks"),
        ("snowflake", OVERWRITE | {"overwrite_columns": ["id", "amount"]}, "swaps", "fine"),
        ("snowflake", OVERWRITE | {"overwrite_columns": ["id", "amount"]}, "gains", "refresh"),
        ("snowflake", KEYED, "swaps", "fine"),
        ("snowflake", KEYED, "loses", "breaks"),
        ("snowflake", KEYED, "to text", "unchecked"),
        ("snowflake", {"on_schema_change": "fail"}, "widens", "unchecked"),
        ("snowflake", {"on_schema_change": "fail"}, "to text", "breaks"),
        ("redshift", {"on_schema_change": "fail"}, "widens", "breaks"),
        ("bigquery", KEYED, "to text", "breaks"),
        ("bigquery", OVERWRITE, "swaps", "fine"),
        ("bigquery", OVERWRITE | {"partition_by": {"field": "id", "copy_partitions": True}}, "swaps", "unchecked"),
        ("athena", {}, "loses", "breaks"),
        ("athena", APPEND, "loses", "refresh"),
        ("fabric", KEYED, "loses", "breaks"),
        ("sqlserver", SYNC, "loses", "fine"),
        ("databricks", KEYED, "gains", "refresh"),
        ("databricks", KEYED, "loses", "breaks"),
        ("databricks", KEYED | APPEND, "loses", "refresh"),
        ("databricks", KEYED | SYNC, "loses", "breaks"),
        ("databricks", KEYED | SYNC | MAPPED, "loses", "fine"),
        ("databricks", KEYED | SYNC | {"table_format": "iceberg"}, "loses", "unchecked"),
        ("databricks", KEYED | {"merge_with_schema_evolution": "true"}, "loses", "unchecked"),
        ("databricks", {"incremental_strategy": "append"}, "loses", "refresh"),
        ("databricks", {"incremental_strategy": "append"}, "swaps", "fine"),
        ("databricks", {"incremental_strategy": "replace_where"}, "swaps", "unchecked"),
        ("databricks", {"incremental_strategy": "replace_where"} | APPEND, "inserts", "unchecked"),
        ("databricks", OVERWRITE, "gains", "unchecked"),
        ("spark", {"incremental_strategy": "merge"} | APPEND, "loses", "breaks"),
        ("duckdb", {"incremental_strategy": "merge", "merge_clauses": {"when_matched": []}}, "loses", "unchecked"),
        ("duckdb", {"incremental_strategy": "own"}, "logic", "unchecked"),
        ("duckdb", {"full_refresh": True}, "loses", "fine"),
        ("alloydb", {}, "loses", "unchecked"),
        ("alloydb", {}, "swaps", "unchecked"),
    ],
    ids=str,
)
def test_what_an_incremental_run_does(adapter, config, edit, expected):
    assert answer(edited(incremental, edit, adapter, **config)) == expected


def test_each_row_cites_its_source():
    assert [row for row in KEPT_RELATIONS if not row.source] == []


@pytest.mark.parametrize(
    ("adapter", "config", "edit", "remedy"),
    [
        ("duckdb", {}, "loses", "set on_schema_change: append_new_columns."),
        ("duckdb", {"on_schema_change": "fail"}, "to text", "set on_schema_change: sync_all_columns."),
        ("snowflake", OVERWRITE, "loses", "set on_schema_change: sync_all_columns."),
        ("snowflake", OVERWRITE, "swaps", "overwrite_columns"),
        ("spark", SYNC, "loses", "Only full_refresh: true"),
    ],
)
def test_a_break_gives_both_ways_out(adapter, config, edit, remedy):
    [text] = said(edited(incremental, edit, adapter, **config), "broken-until-refresh")
    assert remedy in text
    assert text.endswith("dbt run --full-refresh --select fqn:shop.m")


def test_a_team_that_refreshes_can_ignore_that_rule_alone():
    before = {"m": incremental(ROW), "locked": incremental(ROW, full_refresh=False)}
    options = {"fail_on": "breaking", "config_file": configure(rule="broken-until-refresh")}
    assert not changed(before, {"m": incremental(EDITS["loses"])}, fail_on="breaking").ok
    outcome = changed(before, {"m": incremental(EDITS["loses"])}, **options)
    assert (outcome.ok, outcome.verdict, outcome.plan.full_refresh) == (True, "breaks", ["model.shop.m"])
    assert not changed(before, {"locked": incremental(EDITS["loses"], full_refresh=False)}, **options).ok


@cases(
    ("old", "new", "rule", "words"),
    {
        "a lost column": (ROW, EDITS["loses"], "broken-until-altered", "drop the column tax."),
        "a renamed one": (ROW, EDITS["renames"], "broken-until-altered", "rename tax to duty."),
        "a new one": (ROW, EDITS["gains"], "alter-needed", "add the column fee."),
        "other logic": (ROW, EDITS["logic"], "alter-needed", "only if you alter it yourself."),
    },
)
def test_a_model_that_must_not_be_refreshed_is_told_what_to_alter_for(old, new, rule, words, guard):
    outcome = changed(*({"m": incremental(sql, full_refresh=False)} for sql in (old, new)))
    assert said(outcome, rule)[0].endswith(words)
    assert (outcome.plan.full_refresh, outcome.plan.refresh_commands) == ([], [])
    assert "--full-refresh" not in guard("diff", "target", "--state=prod", "--detail").out


@cases(
    ("adapter", "sql", "config", "words"),
    {
        "a record of deletes": ("duckdb", ROW, {"hard_deletes": "new_record"}, "add the text column dbt_is_deleted"),
        "another name for dbt's column": (
            "snowflake",
            ROW,
            {"snapshot_meta_column_names": {"dbt_valid_to": "until"}},
            "rename dbt_valid_to to until",
        ),
        "a key in a new column": ("duckdb", EDITS["gains"], {"unique_key": "fee"}, "add the column fee"),
        "a lost column on Spark": ("spark", EDITS["loses"], {}, "drop the column tax"),
    },
)
def test_a_snapshot_is_never_refreshed_for(adapter, sql, config, words):
    common = {"check_cols": "all", "full_refresh": True}  # A snapshot does not read the second.
    outcome = changed({"m": snapshot(ROW, **common)}, {"m": snapshot(sql, **common, **config)}, adapter)
    assert (in_production(outcome), outcome.plan.refresh_commands) == ({"m": "alter"}, [])
    assert words in said(outcome, "broken-until-altered")[0]


@pytest.mark.parametrize("edit", ["gains", "swaps", "logic"])
def test_a_snapshot_takes_a_change_that(edit):
    outcome = edited(snapshot, edit, check_cols="all")
    assert (outcome.verdict, said(outcome, "alter-needed")) == ("changes", [])


LOSING = incremental(EDITS["loses"])


@cases(
    ("before", "after", "expected"),
    {
        "it was a table": ({"m": ROW}, {"m": LOSING}, "breaks"),
        "it was a view": ({"m": view(ROW)}, {"m": LOSING}, "fine"),
        "it was a materialized view": ({"m": table(ROW, materialized="materialized_view")}, {"m": LOSING}, "unchecked"),
        "it moves": ({"m": incremental(ROW)}, {"m": moved(EDITS["loses"], "n", materialized="incremental")}, "fine"),
        "it takes over another's table": (
            {"n": ROW},
            {"n": None, "m": moved(ROW, "n", materialized="incremental")},
            "unchecked",
        ),
        "a hook drops the column first": (
            {"m": hooked(ROW, "alter table {{ this }} drop column tax", "pre-hook", materialized="incremental")},
            {
                "m": hooked(
                    EDITS["loses"], "alter table {{ this }} drop column tax", "pre-hook", materialized="incremental"
                )
            },
            "unchecked",
        ),
        "a hook only deletes rows": (
            {"m": hooked(ROW, "delete from {{ this }} where id < 0", "pre-hook", materialized="incremental")},
            {
                "m": hooked(
                    EDITS["loses"], "delete from {{ this }} where id < 0", "pre-hook", materialized="incremental"
                )
            },
            "breaks",
        ),
        "the project has its own materialization": (
            {"m": incremental(ROW), **macro("materialization_incremental_default")},
            {"m": LOSING},
            "unchecked",
        ),
        "only one branch loses it": (
            {"m": incremental(ROW)},
            {"m": incremental(EDITS["loses"] + "{% if env_var('A') == 'a' %}, 3::int as tax{% endif %}")},
            "unchecked",
        ),
        "only the compiled SQL loses it": (
            {"m": compiled("{{ var('a') }}", ROW, materialized="incremental")},
            {"m": compiled("{{ var('a') }}", EDITS["loses"], materialized="incremental")},
            "unchecked",
        ),
        "its star is another source's": (
            {"m": incremental(ROW)},
            {"m": incremental("select * from @raw")},
            "unchecked",
        ),
    },
)
def test_a_model_that_seems_to_lose_a_column_where(before, after, expected):
    assert answer(changed(before, after)) == expected


def test_without_impact_nothing_is_a_break():
    old, new = (contracted(ROW, "incremental", **types) for types in ({"id": "int"}, {"id": "int", "tax": "int"}))
    old["config"]["on_schema_change"] = new["config"]["on_schema_change"] = "fail"
    outcome = changed({"m": old}, {"m": new}, impact=False, fail_on="breaking")
    assert (outcome.ok, outcome.verdict, outcome.plan.full_refresh) == (True, "unproved", ["model.shop.m"])


def test_a_column_that_stays_with_its_constraint_may_refuse_the_new_rows():
    old = contracted(ROW, "incremental", id="int", amount="int", tax="int")
    old["fields"]["columns"]["tax"]["constraints"] = [{"type": "not_null"}]
    new = contracted(EDITS["loses"], "incremental", id="int", amount="int")
    old["config"] |= APPEND
    new["config"] |= APPEND
    assert answer(changed({"m": old}, {"m": new}, "postgres")) == "unchecked"


@cases(
    ("parent", "expected"),
    {
        "computes a column otherwise": ("select id, a * 1.5 as n from @raw", "unchecked"),
        "only filters": ("select id, a * 2 as n from @raw where id > 0", "fine"),
    },
)
def test_under_fail_an_unwritten_type_is_a_doubt_if_a_parent(parent, expected):
    before = {
        "p": "select id, a * 2 as n from @raw",
        "v": ALL,
        "m": incremental("select * from @v", on_schema_change="fail"),
    }
    assert answer(changed(before, {"p": parent})) == expected


@cases(
    ("reader", "expected"),
    {
        "reads it": ("select fee from @m", "breaks"),
        "declares it in a contract": (
            contracted("select * from @m", id="int", amount="int", tax="int", fee="int"),
            "breaks",
        ),
        "indexes it": (table("select * from @m", indexes=[{"columns": ["fee"]}]), "breaks"),
        "sums it in a measure": (semantic_model("m", measures=["fee"]), "breaks"),
        "unions it by position": ("select * from @m union all select 1, 2, 3, 4", "unchecked"),
        "leaves it alone": ("select id from @m", "fine"),
    },
)
def test_a_new_column_that_the_table_goes_without_and_a_node_that(reader, expected):
    outcome = changed({"m": incremental(ROW)}, {"m": incremental(EDITS["gains"]), "r": reader})
    assert answer(outcome, "r") == expected
    assert {each.origin for each in outcome.impact.broken} <= {"model.shop.m"}


@pytest.mark.parametrize(("read", "origins"), [("a.fee", "a"), ("b.fee", "b"), ("a.fee + b.fee", "ab")])
def test_of_two_tables_that_go_without_a_column_only_those_that_it_is_read_from_break(read, origins):
    before, after = (dict.fromkeys("ab", incremental(sql)) for sql in (ROW, EDITS["gains"]))
    outcome = changed(before, {**after, "r": f"select {read} as fee from @a a join @b b on a.id = b.id"})
    assert sorted(each.origin for each in outcome.impact.broken) == [f"model.shop.{name}" for name in origins]


def test_a_union_of_stars_pairs_the_old_order():
    before = {"m": incremental(ROW), "r": "select * from @m union all select 1, 2, 3"}
    assert answer(changed(before, {"m": incremental(EDITS["swaps"])}), "r") == "unchecked"


@pytest.mark.parametrize(("config", "expected"), [({}, "breaks"), (APPEND, "refresh")])
def test_a_key_in_a_new_column_needs_it_in_the_table(config, expected):
    old, new = incremental(ROW, unique_key="id", **config), incremental(EDITS["gains"], unique_key="fee", **config)
    assert answer(changed({"m": old}, {"m": new})) == expected


@pytest.mark.parametrize(("config", "expected"), [({}, "refresh"), ({"full_refresh": False}, "unchecked")])
def test_a_column_that_never_leaves_the_parent_fails_no_child_before_the_refresh(config, expected):
    before = {"p": incremental(ROW), "m": incremental(ALL, on_schema_change="fail", **config)}
    outcome = changed(before, {"p": incremental(EDITS["gains"])})
    assert (in_production(outcome), answer(outcome)) == ({}, expected)


@cases(
    ("adapter", "readers", "expected"),
    {
        "a view of all its columns": ("postgres", {"r": view("select * from @m")}, "breaks"),
        "a view that reads others": ("postgres", {"r": view("select id from @m")}, "fine"),
        "a star in a view's CTE": (
            "postgres",
            {"r": view("with c as (select * from @m) select id from c")},
            "unchecked",
        ),
        "a view that another rebuild may drop": (
            "postgres",
            {"t": "select 1 a", "r": view("select * from @m, @t")},
            "unchecked",
        ),
        "a table": ("postgres", {"r": "select * from @m"}, "fine"),
        "a view with no binding": ("redshift", {"r": view("select * from @m", bind=False)}, "fine"),
        "a view on Snowflake": ("snowflake", {"r": view("select * from @m")}, "fine"),
    },
)
def test_dropping_a_column_under(adapter, readers, expected):
    outcome = changed({"m": incremental(ROW, **SYNC), **readers}, {"m": incremental(EDITS["loses"], **SYNC)}, adapter)
    assert answer(outcome) == expected


@cases(
    ("config", "reader"),
    {"refuses it": ({"on_schema_change": "fail"}, "select fee from @p"), "goes without it": ({}, "select fee from @m")},
)
def test_a_refresh_that_must_happen_hides_no_table_below_that_must_not_be_rebuilt_and(config, reader):
    before = {"p": incremental(ROW), "m": incremental(ALL, full_refresh=False, **config)}
    outcome = changed(before, {"p": incremental(EDITS["gains"]), "r": reader})
    assert [each.origin for each in outcome.impact.broken if each.kind == "alter"] == ["model.shop.m"]
    assert "add the column fee" in said(outcome, "broken-until-altered")[0]


@pytest.mark.parametrize(("adapter", "verdict"), [("postgres", "breaks"), ("duckdb", "unproved")])
def test_a_new_column_beside_a_sources_star_is_missing_where_no_name_may_repeat(adapter, verdict):
    old, new = (incremental(f"select *{each} from @raw") for each in ("", ", 3 as tax"))
    assert changed({"m": old}, {"m": new, "r": "select tax from @m"}, adapter).verdict == verdict


@pytest.mark.parametrize(("config", "breaks"), [({}, [("column", "tax")]), ({"full_refresh": False}, [])])
def test_no_refresh_cures_a_filter_on_a_lost_column_of_its_own_table(config, breaks):
    later = " from @p {% if is_incremental() %}where tax > (select coalesce(max(tax), 0) from {{ this }}){% endif %}"
    old, new = (incremental(each + later, **APPEND, **config) for each in ("select id, tax", "select id"))
    outcome = changed({"p": ROW, "m": old}, {"m": new})
    assert ([(each.kind, each.column) for each in outcome.impact.broken], outcome.plan.full_refresh) == (breaks, [])


@cases(
    ("adapter", "old", "new", "expected"),
    {
        "an indexed table on DuckDB": ("duckdb", table(ROW, indexes=[{"columns": ["id"]}]), view(ROW), "unchecked"),
        "a plain one": ("duckdb", table(ROW), view(ROW), "fine"),
        "a table with a view on Postgres": ("postgres", ROW, table(ROW, materialized="materialized_view"), "unchecked"),
    },
)
def test_a_view_that_takes_the_place_of(adapter, old, new, expected):
    assert answer(changed({"m": old, "r": view("select id from @m")}, {"m": new}, adapter)) == expected


def stored(sql, materialized="materialized_view", **config):
    return table(sql, materialized=materialized, **config)


def dynamic(sql, **config):
    return stored(sql, "dynamic_table", **config)


CONTINUE, FAIL = {"on_configuration_change": "continue"}, {"on_configuration_change": "fail"}


@cases(
    ("adapter", "old", "new", "expected"),
    {
        "Postgres, other logic": ("postgres", stored(ROW), stored(EDITS["logic"]), "refresh"),
        "Postgres, a comment": ("postgres", stored(ROW), stored(f"{ROW} -- why"), "fine"),
        "Redshift, a new sort key": ("redshift", stored(ROW), stored(EDITS["logic"], sort="id"), "fine"),
        "BigQuery, a new order": ("bigquery", stored(ROW), stored(EDITS["swaps"]), "refresh"),
        "Trino, a lost column": ("trino", stored(ROW), stored(EDITS["loses"]), "refresh"),
        "Snowflake, other logic": ("snowflake", dynamic(ROW), dynamic(EDITS["logic"]), "refresh"),
        "Snowflake, always refreshed": ("snowflake", dynamic(ROW), dynamic(EDITS["logic"], full_refresh=True), "fine"),
        "Snowflake, a refused config": (
            "snowflake",
            dynamic(ROW, **FAIL),
            dynamic(ROW, transient=True, **FAIL),
            "breaks",
        ),
        "Snowflake, a skipped config": (
            "snowflake",
            dynamic(ROW),
            dynamic(ROW, cluster_by="id", **CONTINUE),
            "refresh",
        ),
        "Databricks applies it": ("databricks", stored(ROW), stored(EDITS["loses"]), "fine"),
        "Databricks passes it over": (
            "databricks",
            stored(ROW, **CONTINUE),
            stored(EDITS["logic"], **CONTINUE),
            "refresh",
        ),
        "Databricks refuses it": ("databricks", stored(ROW, **FAIL), stored(EDITS["logic"], **FAIL), "breaks"),
        "a streaming table's columns": (
            "databricks",
            *(stored(sql, "streaming_table") for sql in (ROW, EDITS["gains"])),
            "unchecked",
        ),
        "ClickHouse keeps old rows": ("clickhouse", stored(ROW), stored(EDITS["logic"]), "refresh"),
        "it was a table": ("postgres", ROW, stored(EDITS["gains"]), "fine"),
        "an adapter with none": ("duckdb", stored(ROW), stored(EDITS["logic"]), "unchecked"),
        "the project's own kind": ("duckdb", stored(ROW, "mine"), stored(EDITS["logic"], "mine"), "unchecked"),
    },
)
def test_a_stored_query(adapter, old, new, expected):
    assert answer(changed({"m": old}, {"m": new}, adapter)) == expected


NAMED = "select id, tax from @p"


@cases(
    ("adapter", "before", "after", "expected"),
    {
        "is rebuilt, which drops it": ("postgres", {"p": ROW, "m": stored(ALL)}, {"p": EDITS["gains"]}, "fine"),
        "is kept, and gains a column": (
            "postgres",
            {"p": incremental(ROW, **APPEND), "m": stored(ALL)},
            {"p": incremental(EDITS["gains"], **APPEND)},
            "refresh",
        ),
        "gains one under a dynamic table": (
            "snowflake",
            {"p": ROW, "m": dynamic(ALL)},
            {"p": EDITS["gains"]},
            "unchecked",
        ),
        "has other rows": ("snowflake", {"p": ROW, "m": dynamic(NAMED)}, {"p": EDITS["logic"]}, "fine"),
        "is inlined, and edited": (
            "snowflake",
            {"p": ephemeral(ROW), "m": dynamic(NAMED)},
            {"p": ephemeral(EDITS["logic"])},
            "refresh",
        ),
        "moves": ("snowflake", {"p": ROW, "m": dynamic(NAMED)}, {"p": moved(ROW, "q")}, "refresh"),
        "renames what the old query reads": (
            "snowflake",
            {"p": ROW, "m": dynamic(NAMED)},
            {"p": EDITS["renames"], "m": dynamic(NAMED.replace("tax", "duty as tax"))},
            "breaks",
        ),
    },
)
def test_a_stored_query_whose_parent(adapter, before, after, expected):
    assert answer(changed(before, after, adapter)) == expected


@pytest.mark.parametrize(("parent", "verdict"), [(incremental(ROW), "breaks"), (node(ROW), "unproved")])
def test_on_postgres_a_reader_of_a_new_column_fails_unless_a_deploy_may_drop_the_view(parent, verdict):
    before = {"p": parent, "m": stored("select id from @p"), "r": "select id from @m"}
    outcome = changed(before, {"m": stored(NAMED), "r": "select tax from @m"}, "postgres")
    assert (outcome.verdict, outcome.plan.full_refresh) == (verdict, ["model.shop.m"])


def test_a_model_below_a_view_that_a_deploy_may_make_anew_may_meet_either_columns():
    before = {"p": ROW, "v": stored(NAMED), "m": incremental("select * from @v", on_schema_change="fail")}
    assert answer(changed(before, {"v": stored("select id from @p")}, "postgres")) == "unchecked"
