"""What is known of one model's columns reaches its readers, however many models and stars lie between."""

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    effects,
    impact_of,
    incremental,
    node,
    python_model,
    table,
    write_project_files,
)

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
LOST = {"p": "select 1 as id"}
STARS = {"p": ROW, "a": "select * from @p", "b": "select * from @a"}


def test_a_name_is_looked_up_through_every_star():
    assert broken(changed(STARS, {"m": "select id, tpyo from @b"})) == [("m", "tpyo")]
    assert changed(STARS, {"m": "select id, amount from @b"}).verdict == "changes"


def test_a_name_is_looked_up_in_a_seed_behind_a_star():
    write_project_files({"seeds/stores.csv": "id,city\n"})
    assert broken(changed(STARS | {"p": node(kind="seed")}, {"m": "select tpyo from @b"})) == [("m", "tpyo")]


@cases(
    "top",
    {
        "a Python model": python_model(code="select 1 as id"),
        "a model that cannot be parsed": "select 1 as id |> limit 1",
        "a source": "select * from @raw",
        "a cycle": "select * from @b",
    },
)
def test_a_name_behind_a_star_is_only_in_doubt_above(top):
    outcome = changed(STARS | {"p": top}, {"m": "select tpyo from @b"})
    assert (broken(outcome), doubts(outcome)) == ([], {"m": "name"})


def test_a_model_that_is_no_longer_understood_tells_no_columns():
    outcome = changed(STARS, {"p": table(ROW, unheard_of=1), "m": "select tpyo from @p"})
    assert (broken(outcome), doubts(outcome)) == ([], {"p": "config", "m": "name"})


def test_a_model_below_one_that_is_not_understood_still_tells_its_own():
    before = {"p": ROW, "a": "select id from @p"}
    assert broken(changed(before, {"p": table(ROW, unheard_of=1), "m": "select tpyo from @a"})) == [("m", "tpyo")]


@cases("top", {"listed": ROW, "beside a star": "select *, 2 as amount from @raw"})
def test_an_edited_reader_far_below_sees_the_columns_and_the_rows_that_changed(top):
    readers = {"amounts": "select amount from @b", "ids": "select id from @b"}
    before, commented = STARS | {"p": top} | readers, {key: f"{sql} -- why" for key, sql in readers.items()}
    for edited, expected in ((top.replace("2", "3"), ["columns", "none"]), (f"{top} where false", ["rows", "rows"])):
        found = effects(changed(before, commented | {"p": edited}))
        assert [found[key] for key in readers] == expected


@cases(
    ("adapter", "parent", "reader"),
    {
        "a quoted name on Snowflake": ("snowflake", 'select 1 as id, 2 as "amount"', "select * from @p"),
        "a quoted name on Postgres": ("postgres", 'select 1 as id, 2 as "Amount"', "select * from @p"),
        "a bare name on Snowflake": ("snowflake", ROW, "select * from @p"),
        "a name on ClickHouse": ("clickhouse", ROW, "select * from @p"),
        "a column of an incremental model": ("duckdb", ROW, incremental("select * from @p")),
    },
)
def test_a_star_passes_on_the_change_of(adapter, parent, reader):
    column = parent.rpartition(" ")[2]
    before = {"p": parent, "a": reader, "m": f"select {column} + 1 as x from @a", "ids": "select id from @a"}
    outcome = changed(before, {"p": parent.replace("2", "3")}, adapter)
    assert effects(outcome) == {"p": "columns", "a": "columns", "m": "columns", "ids": "none"}


def test_an_unnamed_column_that_changes_reaches_a_star():
    outcome = changed({"p": "select 1 as id, 1 + 1", "a": "select * from @p"}, {"p": "select 1 as id, 1 + 2"})
    assert effects(outcome) == {"p": "columns", "a": "columns"}


def test_another_order_reaches_a_star_and_no_list():
    outcome = changed(STARS | {"m": "select id, amount from @p"}, {"p": "select 2 as amount, 1 as id"})
    assert effects(outcome) == {"p": "columns", "a": "columns", "b": "columns", "m": "none"}


@cases(
    ("reader", "effect"),
    {
        "one branch of two": (
            "select {% if target.name == 'a' %}id{% else %}amount{% endif %} as x from @p",
            "columns",
        ),
        "the other branch": ("select {% if target.name == 'a' %}amount{% else %}id{% endif %} as x from @p", "columns"),
        "an env_var that may name it": ("select {{ env_var('A') }} as x from @p", "columns"),
        "a config that names it": (table("select * from @p", ttl="amount"), "rows"),
        "a Python model that looks like SQL": (python_model("p", code="select id from {{ ref('p') }}"), "unknown"),
        "not a branch that a table never takes": (
            "select id from @p {% if is_incremental() %}where amount{% endif %}",
            "none",
        ),
    },
)
def test_an_unedited_reader_differs_through(reader, effect):
    assert effects(changed({"p": ROW, "m": reader}, DEARER))["m"] == effect


def test_other_rows_in_one_parent_count_beside_other_columns_in_another():
    before = {"p": ROW, "q": ROW, "m": "select p.id from @p as p, @q as q"}
    outcome = changed(before, LOST | {"q": f"{ROW} where false"})
    impact = impact_of(outcome, "m")
    assert (impact.effect, impact.reason, impact.edited) == ("rows", "rows: reads q", False)


def test_a_break_is_found_beside_other_rows():
    before = {"p": ROW, "q": ROW, "m": "select p.amount from @p as p, @q as q"}
    assert broken(changed(before, LOST | {"q": f"{ROW} where false"})) == [("m", "amount")]


@cases(
    ("other", "effect", "reason"),
    {
        "rows": (f"{ROW} where false", "rows", "rows: reads q"),
        "anything": (table(ROW, unheard_of=1), "unknown", "reads q, which may differ in any way"),
    },
)
def test_a_reader_takes_the_strongest_effect_of_its_parents(other, effect, reason):
    before = {"p": ROW, "q": ROW, "report": node(kind="exposure", reads=["p", "q"])}
    impact = impact_of(changed(before, DEARER | {"q": other}), "report")
    assert (impact.effect, impact.reason) == (effect, reason)


def test_a_new_column_may_clash_with_an_unchanged_parents():
    before = {"p": ROW, "q": "select 1 as tax", "m": "select tax from @p, @q"}
    assert broken(changed(before, {"p": f"{ROW}, 3 as tax"})) == [("m", "tax")]


def test_a_lost_column_is_not_taken_for_an_unchanged_parents():
    before = {"p": ROW, "q": "select 1 as tax", "m": "select amount from @p, @q"}
    assert broken(changed(before, LOST)) == [("m", "amount")]


def test_a_star_that_is_written_out_gives_the_same():
    outcome = changed(STARS, {"b": "select id, amount from @a"})
    assert (effects(outcome), impact_of(outcome, "b").reworded) == ({"b": "none"}, True)


def test_a_reader_of_a_parent_that_gives_way_to_another_differs():
    outcome = changed({"p": ROW, "q": ROW, "m": "select id from @p"}, {"m": "select id from @q"})
    assert impact_of(outcome, "m").reason.startswith("rows: it now reads q")


@cases(
    ("old", "new", "fields"),
    {
        "a rename": (ROW, "select 1 as id, 2 as b", (["b"], ["amount"], [], {"amount": "b"}, "amount renamed to b")),
        "one comes and one goes": (
            ROW,
            "select 1 as id, 5 as b",
            (["b"], ["amount"], [], {}, "column b added; column amount removed"),
        ),
        "a rename and another order": (
            ROW,
            "select 2 as b, 1 as id",
            (["b"], ["amount"], [], {"amount": "b"}, "amount renamed to b; columns reordered"),
        ),
        "an exclusion ends": (
            "select * exclude (a) from @raw",
            "select * from @raw",
            (["a"], [], [], {}, "column a added"),
        ),
        "a narrower cast": (
            "select 1::bigint as a, 1 as b",
            "select 1::int as a, 2 as b",
            ([], [], ["a", "b"], {}, "column a retyped; column b changed"),
        ),
        "a cast of the same family is added": (
            "select 1 as a",
            "select 1::int as a",
            ([], [], ["a"], {}, "column a changed"),
        ),
        "a cast is spelled by the adapter": (
            "select 1::int as a",
            "select 1::{{ dbt.type_int() }} as a",
            ([], [], ["a"], {}, "column a changed"),
        ),
        "a filter beside a new type": (
            "select 1::int as a, 2 as b",
            "select 1::text as a, 2 as b where false",
            ([], [], ["a"], {}, "rows: the filter changed; column a retyped"),
        ),
        "a filter beside a new value": (
            ROW,
            "select 1 as id, 3 as amount where false",
            ([], [], [], {}, "rows: the filter changed; column amount changed"),
        ),
        "a column beside a star": (
            "select * from @raw",
            "select *, 1 as a from @raw",
            (["a"], [], [], {}, "column a added"),
        ),
        "a column takes the place of a star's": (
            "select * from @raw",
            "select * exclude (a), 1 as a from @raw",
            ([], [], ["a"], {}, "column a changed"),
        ),
        "a column gives its place back": (
            "select * exclude (a), 1 as a from @raw",
            "select * from @raw",
            ([], [], ["a"], {}, "column a changed"),
        ),
        "a star gives way to one of its columns and a new one": (
            "select * from @raw",
            "select a, 1 as b from @raw",
            (["b"], [], [], {}, "column b added; columns that only the warehouse knows may differ"),
        ),
        "a filter beside many new values": (
            "select 1 a, 2 b, 3 c",
            "select 4 a, 5 b, 3 c where false",
            ([], [], [], {}, "rows: the filter changed"),
        ),
    },
)
def test_the_columns_that_are_named_after(old, new, fields):
    impact = impact_of(changed({"m": old}, {"m": new}), "m")
    assert (impact.added, impact.removed, impact.changed, impact.renamed, impact.reason) == fields


@cases(
    ("sql", "reason"),
    {
        "values": ("select a from (values (7)) as t (a)", "a VALUES list"),
        "join": ("select a.id from @raw as a join @raw as b on a.id = 7", "a join"),
        "order": ("select id from @raw order by id + 7", "the ordering"),
        "limit": ("select id from @raw limit 7", "the limit"),
        "branch": (
            incremental("select id from @raw {% if is_incremental() %}where id > 7{% endif %}"),
            "the code inside is_incremental()",
        ),
    },
)
def test_the_reason_names_the_clause_that_changed(sql, reason):
    old = node(sql) if isinstance(sql, str) else sql
    outcome = changed({"m": old}, {"m": old | {"sql": old["sql"].replace("7", "8")}})
    assert impact_of(outcome, "m").reason.startswith(f"rows: {reason} changed")


@cases(
    ("reader", "reason"),
    {
        "filter": ("select id from @p where amount > 0", "rows: the filter depends on what changed"),
        "key": (incremental("select * from @p", unique_key="amount"), "rows: a key in its config depends on what"),
        "branch": (
            incremental("select id from @p {% if is_incremental() %}where amount > 0{% endif %}"),
            "rows: the code inside is_incremental() reads what changed",
        ),
    },
)
def test_the_reason_names_the_clause_that_reads_a_change(reader, reason):
    impact = impact_of(changed({"p": ROW, "m": reader}, DEARER), "m")
    assert (impact.reason.startswith(reason), impact.edited, impact.understood) == (True, False, True)


@cases(
    ("nodes", "edit", "names"),
    {
        "a new model that cannot be parsed": ({}, {"m": "select frm from from"}, ["m"]),
        "edited Jinja": ({"m": "select {{ a.b() }}"}, {"m": "select {{ a.c() }}"}, ["m"]),
        "not a reader of such a model": ({"m": ROW, "c": "select id from @m"}, {"m": "select frm from from"}, ["m"]),
        "not a test": ({}, {"t": node("select frm from from", "test")}, []),
        "Jinja that may read a changed column": ({"p": ROW, "m": "select id from @p where {{ a.b() }}"}, DEARER, ["m"]),
        "not Jinja below a model that may differ in any way": (
            {"p": ROW, "m": "select id from @p where {{ a.b() }}"},
            {"p": table(f"{ROW}, 3 as tax", unheard_of=1)},
            [],
        ),
        "not Jinja beside other rows": (
            {"p": ROW, "m": "select id from @p where {{ a.b() }}"},
            {"p": f"{ROW}, 3 as tax where false"},
            [],
        ),
    },
)
def test_the_models_that_are_not_understood_are(nodes, edit, names):
    assert changed(nodes, edit).impact.not_understood == [f"model.shop.{name}" for name in names]


def test_a_template_that_is_too_long_is_not_read():
    padded = f"{ROW} {{# {'x' * 300_000} #}}"
    assert doubts(changed({"m": ROW}, {"m": padded})) == {"m": "sql"}


@cases(
    ("edit", "is_edited", "reason"),
    {
        "only its parent's filter": ({}, False, "rows: reads p"),
        "a new column of its own too": ({"m": "select id, 1 as a from @p"}, True, "rows: reads p; column a added"),
        "a filter of its own too": ({"m": "select id from @p where id > 0"}, True, "rows: the filter changed"),
    },
)
def test_whose_doing_other_rows_are_after(edit, is_edited, reason):
    impact = impact_of(changed({"p": ROW, "m": "select id from @p"}, {"p": f"{ROW} where false"} | edit), "m")
    assert (impact.edited, impact.reason) == (is_edited, reason)


def test_on_clickhouse_an_alias_passes_a_change_to_the_filter():
    before = {"p": ROW, "m": "select amount as id from @p where id > 0"}
    assert effects(changed(before, DEARER, "clickhouse"))["m"] == "rows"


def test_a_new_column_that_a_cte_computes_with_may_fail_unseen():
    old, new = (f"with a as (select id{each} from @p) select id from a" for each in ("", ", 1 / amount as b"))
    assert effects(changed({"p": ROW, "m": old}, {"m": new})) == {"m": "columns"}


def test_a_column_that_goes_beside_old_jinja_is_lost_unless_the_jinja_changes_too():
    before = {"p": "select 1 as id, 2 as amount, {{ a.b() }}", "m": "select amount from @p"}
    assert broken(changed(before, {"p": "select 1 as id, {{ a.c() }}"})) == []
    assert changed(before, {"p": "select 1 as id, {{ a.b() }}"}).verdict in ("breaks", "unproved")
