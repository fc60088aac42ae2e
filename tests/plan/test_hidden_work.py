"""`--skip-unaffected` keeps a model that does more than run its query, and what a random value or a var may reach."""

import pytest

from tests.support.projects import (
    cases,
    changed,
    compared,
    compiled,
    ephemeral,
    generic,
    hooked,
    incremental,
    kept,
    macro,
    node,
    planned,
    project,
    table,
    view,
)

TOP = "select 1 as id, 2 as amount"
DEARER = {"top": TOP.replace("2", "3")}
COMMENTED = {"top": f"{TOP} -- why"}
IDS = "select id from @top"


def skipping(model, edit=COMMENTED, others=()):
    return changed({"top": TOP, "m": model, "below": "select id from @m", **dict(others)}, edit, skip_unaffected=True)


def why_kept(model, others=()):
    """Return the reason for which a model below a new comment is built, or None if it is skipped."""
    outcome = skipping(model, others=others)
    assert planned(outcome) == kept(outcome).keys() <= {"m"}
    return kept(outcome).get("m")


@pytest.mark.parametrize("key", ["pre-hook", "post-hook"])
@cases(
    ("hook", "is_kept"),
    {
        "grant": ("GRANT select on {{ this }} to reader;", False),
        "revoke": ("revoke all on {{ this.schema }}.{{ this.name }} from {{ target.user }}", False),
        "analyze": ("analyze {{ this }}", False),
        "analyse": (" analyse {{ this }}", False),
        "vacuum": ("vacuum {{ this }}", False),
        "comment on": ("comment on table {{ this }} is 'a'", False),
        "nothing": (" ", False),
        "an insert elsewhere": ("insert into audit values (1)", True),
        "a second statement": ("analyze {{ this }}; delete from audit", True),
        "a grant with other Jinja": ("grant select on {{ this }} to {{ roles() }}", True),
        "a word that only begins alike": ("analyze_and_prune {{ this }}", True),
    },
)
def test_a_hook_keeps_its_model_unless_it_can_change_no_row(key, hook, is_kept):
    assert why_kept(hooked(IDS, hook, key)) == ("it has a hook" if is_kept else None)


def test_one_hook_of_several_is_enough():
    assert why_kept(table(IDS, **{"post-hook": [{"sql": "vacuum"}, {"sql": "call tidy()"}]})) == "it has a hook"


@pytest.mark.parametrize("materialized", ["table", "view", "incremental", "ephemeral"])
def test_a_plain_materialization_is_skipped(materialized):
    assert why_kept(table(IDS, materialized=materialized)) is None


@pytest.mark.parametrize("materialized", ["materialized_view", "dynamic_table", "external", "custom"])
def test_any_other_materialization_is_kept(materialized):
    assert "materialization" in why_kept(table(IDS, materialized=materialized))


@cases(
    ("name", "is_kept"),
    {
        "the project's own table": ("materialization_table_default", True),
        "the project's own table for this adapter": ("materialization_table_duckdb", True),
        "the project's own view": ("materialization_view_default", False),
        "dbt's table": ("dbt.materialization_table_default", False),
    },
)
def test_a_table_is_kept_if_its_materialization_is_replaced(name, is_kept):
    assert ("m" in kept(skipping(IDS, others=macro(name)))) == is_kept


@pytest.mark.parametrize("strategy", [None, "default", "append", "merge", "delete+insert", "insert_overwrite"])
def test_a_plain_incremental_strategy_is_skipped(strategy):
    assert why_kept(incremental(IDS, incremental_strategy=strategy)) is None


@pytest.mark.parametrize("strategy", ["microbatch", "custom"])
def test_any_other_strategy_is_kept_where_it_runs(strategy):
    assert "strategy" in why_kept(incremental(IDS, incremental_strategy=strategy))
    assert why_kept(table(IDS, incremental_strategy=strategy)) is None


@cases(
    "model",
    {
        "in the config": table(IDS, sql_header="set timezone = 'UTC';"),
        "in the template": "{% call set_sql_header(config) %}set timezone = 'UTC';{% endcall %}" + IDS,
    },
)
def test_a_sql_header_keeps_its_model(model):
    assert why_kept(model) == "it has a SQL header"


QUERIES, READS_PROJECT = "its Jinja queries the warehouse", "its Jinja reads the project's graph or config"
EXPRESSIONS = {
    "run_query('select 1')": QUERIES,
    "statement('name')": QUERIES,
    "load_result('name')": QUERIES,
    "load_relation(this)": QUERIES,
    "load_cached_relation(this)": QUERIES,
    "get_columns_in_relation(this)": QUERIES,
    "get_columns_in_query('select 1')": QUERIES,
    "adapter . get_relation('a', 'b', 'c')": QUERIES,
    "graph.nodes": READS_PROJECT,
    "graph['nodes']": READS_PROJECT,
    "model.name": READS_PROJECT,
    "config.get('a')": READS_PROJECT,
    "config.require('a')": READS_PROJECT,
    "config.meta_get('a')": READS_PROJECT,
    "selected_resources": READS_PROJECT,
    "adapter.dispatch('nothing')": None,
    "adapter.quote('a')": None,
    "adapter.type()": None,
    "my_run_query('a')": None,
    "paragraph.size": None,
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_jinja_that_looks_beyond_the_query_keeps_its_model(expression):
    assert why_kept(f"{{% set found = {expression} %}}{IDS}") == EXPRESSIONS[expression]


def test_such_words_count_only_in_jinja():
    assert why_kept("{# run_query('a') #} select model.id from @top as model -- run_query(graph.nodes)") is None


@pytest.mark.parametrize(("expression", "reason"), [("run_query('a')", QUERIES), ("graph.nodes", READS_PROJECT)])
@cases(
    "outer",
    {
        "called by name": "{{ inner() }}",
        "dispatched": "{{ adapter.dispatch('routed')() }}",
        "dispatched by keyword": "{{ adapter.dispatch(macro_name = 'routed')() }}",
    },
)
def test_they_count_in_a_macro_though_the_manifest_records_no_call(outer, expression, reason):
    body = f"{{{{ {expression} }}}}"
    nodes = macro("outer", outer) | macro("inner", body) | macro("default__routed", body)
    sides = [project({**nodes, "top": TOP, "m": IDS + " {{ outer() }}", **edit}) for edit in ({}, COMMENTED)]
    for manifest in sides:
        for entry in (*manifest["macros"].values(), manifest["nodes"]["model.shop.m"]):
            entry["depends_on"]["macros"] = []
    assert kept(compared(*sides, skip_unaffected=True)) == {"m": reason}


def test_they_count_in_a_macro_whose_call_only_the_manifest_records():
    model = node(IDS, depends_on={"nodes": ["model.shop.top"], "macros": ["macro.shop.asks"]})
    assert why_kept(model, macro("asks", "{{ run_query('a') }}")) == QUERIES


def test_they_do_not_count_in_dbts_own_macros():
    assert (
        why_kept(IDS + " {{ '' if is_incremental() }}", macro("dbt.is_incremental", "{{ load_relation(1) }}")) is None
    )


LOGGING = "insert into audit values (1)"


@cases(
    ("model", "edit", "built"),
    {
        "it reads a changed model": (hooked(IDS, LOGGING), DEARER, {"top", "m", "below"}),
        "it is edited": (hooked(IDS, LOGGING), {"m": hooked(f"{IDS} -- why", LOGGING)}, {"m", "below"}),
        "nothing that it reads differs": (hooked(IDS, LOGGING), COMMENTED, {"m"}),
    },
)
def test_hidden_work_keeps_all_below_if(model, edit, built):
    assert planned(skipping(model, edit)) == built


def test_hidden_work_sees_a_change_through_an_ephemeral_model():
    outcome = skipping(hooked("select id from @e", LOGGING), DEARER, {"e": ephemeral(IDS)})
    assert kept(outcome)["below"] == "it is below m (it has a hook)"


@pytest.mark.parametrize(
    "sql",
    [
        *(
            f"select {call} as id, amount from @top"
            for call in ("rand()", "RANDOM ()", "uuid()", "newid()", "rand64()")
        ),
        *(f"select {call} as id, amount from @top" for call in ("gen_random_uuid()", "uuid_string()", "keys.nextval")),
        *(
            f"select {call} as id, amount from @top"
            for call in ("nextval('s')", "seq1()", "seq2()", "seq4()", "seq8()")
        ),
        "select id, amount from @top tablesample (10 percent)",
        "select id, amount from @top using sample 10",
        "select {{ key() }} as id, amount from @top",
        "select {{ wrapped() }} as id, amount from @top",
    ],
)
def test_all_below_a_rebuilt_model_with_random_values_is_kept(sql):
    outcome = skipping(sql, DEARER, macro("key", "uuid()") | macro("wrapped", "{{ key() }}"))
    assert planned(outcome) == {"top", "m", "below"}


def test_a_snowflake_sample_is_random():
    nodes = {"top": TOP, "m": "select id, amount from @top sample (10)", "below": "select id from @m"}
    assert "below" in planned(changed(nodes, DEARER, "snowflake", skip_unaffected=True))


@cases(
    ("sql", "built"),
    {
        "a random model that is skipped keeps its values": ("select random() as id from @top", {"top"}),
        "a column called random is no call": ("select id, amount, id as random from @top", {"top", "m"}),
    },
)
def test_nothing_below_is_kept_where(sql, built):
    assert planned(skipping(sql, DEARER)) == built


def test_a_random_model_that_is_only_kept_makes_new_values_too():
    nodes = {"end": "select m.id, amount from @m, @top"}
    outcome = skipping("select random() as id from @top", DEARER, nodes)
    assert kept(outcome)["below"] == "it is below m (it makes new random values in each build)"


RATED = "select id, {{ var('rate') }} as rate from @top"


@cases(
    ("model", "built"),
    {
        "parsed, it is kept with all below": (RATED, {"m", "below"}),
        "compiled, it is skipped": (compiled(RATED, "select id, 2 as rate from @top"), set()),
    },
)
def test_a_model_that_reads_a_var(model, built):
    assert planned(skipping(model)) == built


def test_a_reader_of_a_var_that_only_the_job_selects_keeps_all_below():
    nodes = {"first": "select {{ var('rate') }} as id", "top": "select id from @first"}
    edit = {"top": "select id from @first -- why"}
    outcome = changed(nodes, edit, skip_unaffected=True, select=["state:modified+", "first"])
    assert kept(outcome)["top"] == "it is below first (it reads a var whose old value is not known)"


@cases(
    ("test", "built"),
    {
        "in its SQL": (node("select 1 from @m where id > {{ var('most') }}", "test"), {"t"}),
        "in an argument": (generic("accepted_values", "m", "id", values="{{ var('ids') }}"), {"t"}),
        "nowhere": (generic("accepted_values", "m", "id", values=[1]), set()),
    },
)
def test_a_test_that_reads_a_var_runs(test, built):
    assert planned(skipping(IDS, others={"t": test})) == built


@cases(
    ("parents", "is_kept"),
    {
        "an ephemeral model": ({"keys": ephemeral("select uuid() as id")}, True),
        "a view": ({"keys": view("select uuid() as id")}, True),
        "a view behind a view": ({"made": view("select uuid() as id"), "keys": view("select id from @made")}, True),
        "a table, which keeps its values": ({"keys": table("select uuid() as id")}, False),
        "a table behind a view": ({"made": table("select uuid() as id"), "keys": view("select id from @made")}, False),
    },
)
def test_a_rebuilt_model_gets_new_random_values_from(parents, is_kept):
    outcome = skipping("select k.id, t.amount from @keys as k, @top as t", DEARER, parents)
    assert ("below" in planned(outcome)) == is_kept
