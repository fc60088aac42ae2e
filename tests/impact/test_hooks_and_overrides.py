"""Each statement of a hook, and each override of dbt's macros, is doubted unless a list vouches for it."""

import pytest

from tests.support.projects import (
    ON_RUN_END,
    ON_RUN_START,
    broken,
    cases,
    changed,
    compared,
    compiled,
    doubts,
    effects,
    ephemeral,
    hooked,
    incremental,
    macro,
    node,
    on_run,
    project,
    snapshot,
    table,
    write_project_files,
)

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
IDS = "select id from @p"


def effect_on(model, others=()):
    """Return the effect on a model of a changed column that its query does not read."""
    return effects(changed({"p": ROW, "m": model, **dict(others)}, DEARER))["m"]


@pytest.mark.parametrize(
    "hook",
    [
        *("grant select on {{ this }} to a", "REVOKE all on {{ this }} from a", "comment on table {{ this }} is 'a'"),
        *("analyze {{ this }}", "analyse {{ this }}", "vacuum {{ this }}", "optimize {{ this }}"),
        *("begin", "begin transaction", "commit", "set a = 1", "reset a", "use warehouse a", "alter session set a = 1"),
        *(
            f"create {kind}index i on {{{{ this }}}} (id)"
            for kind in ("", "unique ", "clustered ", "unique nonclustered ")
        ),
        "drop index i",
        *(f"alter table {{{{ this }}}} {clause}" for clause in ("owner to a", "cluster by (id)")),
        *(f"alter table {{{{ this }}}} set {what} (a = 1)" for what in ("tag", "tblproperties", "options")),
        *(f"alter table {{{{ this }}}} add {what}" for what in ("constraint k unique (id)", "primary key (id)")),
        *(
            f"alter table {{{{ this }}}} add {what}"
            for what in ("foreign key (id)", "unique (id)", "search optimization")
        ),
        *("alter table if exists {{ this }} drop constraint k", "alter view {{ this }} owner to a"),
        *("insert into audit values (1)", "delete from logs.audit", 'update "logs"."audit" set a = 1'),
        "create table if not exists audit(a int)",
        *("vacuum; -- delete from m\n", "/* delete from m; */ vacuum;;", "comment on table m is 'a; delete from m'"),
    ],
)
def test_a_hook_that_leaves_its_own_table_as_it_is(hook):
    assert effect_on(hooked(IDS, hook)) == "none"


@pytest.mark.parametrize(
    "hook",
    [
        *("insert into {{ this }} values (1)", "delete from {{ this }}", "update {{ this }} set id = 1"),
        *("insert into m values (1)", "delete from main.M", 'update "main"."m" set id = 1', "delete from `m`"),
        *("delete from [m]", "delete from {{ this.schema }}.{{ this.name }}", "delete from {{ var('table') }}"),
        *("truncate table {{ this }}", "merge into audit using a on true", "call tidy()", "granted()", "commit_all"),
        *("set a = (select max(amount) from p)", "begin atomic delete from m", "create table audit (a int)"),
        *(f"alter table {{{{ this }}}} owner to a, {word} b" for word in ("add", "drop", "rename", "alter")),
        *("alter table {{ this }} drop column id", "alter table {{ this }} set row filter f on (id)"),
        *("vacuum; delete from {{ this }}", "vacuum {{ tools.unread() }}", "vacuum {% if %}"),
        "{% if target.name == 'ci' %}vacuum{% else %}delete from {{ this }}{% endif %}",
        "{% if is_incremental() %}delete from {{ this }}{% endif %}",
    ],
)
def test_a_hook_that_may_rewrite_its_table_from_any_column_of_a_parent(hook):
    assert effect_on(hooked(IDS, hook)) == "unknown"


@cases(
    ("model", "effect"),
    {
        "a pre-hook that deletes": (hooked(IDS, "delete from {{ this }}", "pre-hook"), "unknown"),
        "the second of two hooks": (table(IDS, **{"post-hook": [{"sql": "vacuum"}, {"sql": "call a()"}]}), "unknown"),
        "a header that queries": (table(IDS, sql_header="set a = (SELECT max(amount) from p);"), "unknown"),
        "a header that does not": (table(IDS, sql_header="set a = 1;"), "none"),
        "a strategy that the project defines": (incremental(IDS, incremental_strategy="own"), "unknown"),
        "a strategy that a package defines": (incremental(IDS, incremental_strategy="theirs"), "unknown"),
        "a strategy of dbt's": (incremental(IDS, incremental_strategy="append"), "none"),
        "a custom materialization": (table(IDS, materialized="own"), "unknown"),
        "a test's hook, which never runs": (node(IDS, "test", config={"post-hook": [{"sql": "call a()"}]}), "none"),
    },
)
def test_the_effect_of_an_unread_column_through(model, effect):
    assert (
        effect_on(model, macro("get_incremental_own_sql", "a") | macro("tools.get_incremental_theirs_sql", "a"))
        == effect
    )


READERS = {
    **{name: table(IDS, materialized=name) for name in ("table", "view", "incremental", "external")},
    **{name: table(IDS, materialized=name) for name in ("materialized_view", "dynamic_table")},
    "snapshot": snapshot(IDS),
    "ephemeral": ephemeral(IDS),
}


def reached_by(*names, adapter="duckdb"):
    """Return the kinds of relation that lose their proof where the project has these macros."""
    macros = {key: sql for name in names for key, sql in macro(name).items()}
    found = effects(changed({"p": ephemeral(ROW), **READERS, **macros}, {"p": ephemeral(DEARER["p"])}, adapter))
    return {name for name in READERS if found[name] != "none"}


@pytest.mark.parametrize(
    "name",
    [
        *("generate_alias_name", "should_full_refresh", "test_unique", "get_test_sql", "get_where_subquery"),
        *("get_unit_test_sql", "apply_grants", "get_dcl_statement_list", "alter_column_comment", "persist_docs"),
        *("get_catalog", "collect_freshness", "create_indexes", "set_query_tag", "check_schema_exists"),
        *("current_timestamp", "create_schema", "drop_schema", "drop_relation", "rename_relation", "truncate_relation"),
        *("list_schemas", "make_temp_relation", "load_relation", "get_columns_in_relation", "get_show_sql"),
        *("get_limit_sql", "type_string", "dateadd", "last_day", "hash", "concat", "length", "position", "replace"),
        *("right", "split_part", "safe_cast", "string_literal", "equals", "any_value", "bool_or", "listagg"),
        *("array_append", "except", "intersect", "escape_single_quotes", "get_intervals_between", "get_powers_of_two"),
        *("materialization_seed_default", "source", "is_incremental"),
    ],
)
def test_an_override_that_builds_no_table(name):
    assert effect_on(IDS, macro(f"dbt.{name}") | macro(name)) == "none"


KEEPING_ROWS = {"incremental", "snapshot"}


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("build_snapshot_table", {"snapshot"}),
        ("snapshot_merge_sql", {"snapshot"}),
        ("create_csv_table", set()),
        ("get_seed_column_quoted", set()),
        ("get_batch_size", set()),
        ("get_binding_char", set()),
        ("get_merge_sql", KEEPING_ROWS),
        ("get_incremental_default_sql", KEEPING_ROWS),
        ("get_insert_into_sql", KEEPING_ROWS),
        ("process_schema_changes", KEEPING_ROWS),
        ("alter_relation_add_remove_columns", KEEPING_ROWS),
        ("alter_column_type", KEEPING_ROWS),
        ("refresh_materialized_view", {"materialized_view", "dynamic_table"}),
        ("refresh_dynamic_table", {"materialized_view", "dynamic_table"}),
        ("create_view_as", {"view"}),
        ("create_table_as", {"table", "external", *KEEPING_ROWS}),
        ("run_hooks", READERS.keys() - {"ephemeral"}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_override_takes_the_proof_from_the_relations_that_run_it(name, kinds):
    assert reached_by(f"dbt.{name}", f"duckdb__{name}") == kinds


@cases(
    ("adapter", "name", "kinds"),
    {
        "the default one": ("duckdb", "materialization_view_default", {"view"}),
        "this adapter's": ("duckdb", "materialization_view_duckdb", {"view"}),
        "another adapter's": ("duckdb", "materialization_view_postgres", set()),
        "that of the adapter beneath": ("redshift", "materialization_view_postgres", {"view"}),
        "a snapshot's": ("duckdb", "materialization_snapshot_default", {"snapshot"}),
        "dbt's own": ("duckdb", "dbt.materialization_view_default", set()),
        "the adapter's own": ("duckdb", "dbt_duckdb.materialization_view_duckdb", set()),
        "the own of the adapter beneath": ("redshift", "dbt_postgres.materialization_view_postgres", set()),
    },
)
def test_a_materialization_that_is(adapter, name, kinds):
    assert reached_by(name, adapter=adapter) == kinds


@cases(
    ("recorded", "has_dispatcher", "effect"),
    {
        "dbt's dispatch is recorded to lead to it": (["macro.tools.duckdb__create_table_as"], False, "unknown"),
        "dbt's dispatch is recorded to lead elsewhere": (["macro.dbt.default__create_table_as"], False, "none"),
        "no call is recorded, and it can only serve dbt": ([], False, "unknown"),
        "no call is recorded, and its package dispatches to it": ([], True, "none"),
    },
)
def test_a_packages_namesake_is_an_override_if(recorded, has_dispatcher, effect):
    macros = macro("dbt.create_table_as") | macro("dbt.default__create_table_as")
    macros |= macro("tools.duckdb__create_table_as") | (macro("tools.create_table_as") if has_dispatcher else {})
    sides = [project({"p": ROW, "m": IDS, **macros, **edit}) for edit in ({}, DEARER)]
    for manifest in sides:
        manifest["macros"]["macro.dbt.create_table_as"]["depends_on"] = {"macros": recorded}
    assert effects(compared(*sides))["m"] == effect


def may_have_a_stamp(parent, others=()):
    outcome = changed({"p": parent, "c": IDS, **dict(others)}, {"c": "select id, stamp from @p"})
    assert outcome.verdict in ("breaks", "unproved")
    return outcome.verdict == "unproved"


@pytest.mark.parametrize(
    "hook",
    [
        *("ALTER table m add stamp int", "rename table a to m", "exchange tables a and m"),
        *("merge with schema evolution into m using a", "create or replace temp view m as select 1"),
        *("{{ create_table_as(false, this, 'a') }}", "call a()", "exec a", "execute a", "do $$ a $$"),
        *("{{ var ('hook') }}", "{{ get_replace_sql(this) }}"),
    ],
)
def test_a_hook_that_can_define_a_table_may_give_it_a_column(hook):
    assert may_have_a_stamp(hooked(ROW, hook))


@pytest.mark.parametrize(
    "hook",
    [
        "{%- do log('a') %}delete from {{ this }}",
        *(f"{{% if {test} %}}delete from {{{{ this }}}}{{% endif %}}" for test in ("execute", "not execute")),
        *(f"{{% if 1 {word} execute %}}delete from {{{{ this }}}}{{% endif %}}" for word in ("and", "or")),
        "delete from {{ this }} where recall > undo",
    ],
)
def test_a_word_of_jinja_or_part_of_a_name_defines_no_table(hook):
    assert not may_have_a_stamp(hooked(ROW, hook))


@cases(
    ("config", "expected"),
    {
        "a file read with options may": ({"materialized": "external", "csv_read_options": {"filename": True}}, True),
        "a file read plainly has not": ({"materialized": "external"}, False),
        "a table ignores such options": ({"csv_read_options": {"filename": True}}, False),
        "a custom materialization may": ({"materialized": "own"}, True),
        "a table that is never rebuilt may": ({"materialized": "incremental", "full_refresh": False}, True),
        "any other incremental table has not, once it is rebuilt": ({"materialized": "incremental"}, False),
    },
)
def test_a_column_that_the_query_does_not_give(config, expected):
    assert may_have_a_stamp(table(ROW, **config)) == expected


def test_a_snapshot_has_columns_of_its_own():
    assert may_have_a_stamp(snapshot(ROW))


@pytest.mark.parametrize(("name", "expected"), [("create_csv_table", True), ("create_view_as", False)])
def test_a_seed_may_get_a_column_from_an_override_that_loads_it(name, expected):
    write_project_files({"seeds/stores.csv": "id,city\n"})
    macros = macro(f"dbt.{name}") | macro(name, "create table {{ this }} (stamp int)")
    assert may_have_a_stamp(node(kind="seed"), macros) == expected


@cases(
    ("config", "breaks"),
    {
        "a hook that names it": ({"post-hook": [{"sql": "call fill('AMOUNT')"}]}, False),
        "a hook that adds some column": ({"post-hook": [{"sql": "alter table m add {{ a.b() }}"}]}, False),
        "a hook that renames some column": ({"post-hook": [{"sql": "alter table m rename a to b"}]}, False),
        "a custom materialization": ({"materialized": "own"}, False),
        "a hook that does neither": ({"post-hook": [{"sql": "call fill('other')"}]}, True),
        "a hook that names it and defines nothing": ({"post-hook": [{"sql": "update p set id = amount"}]}, True),
    },
)
def test_a_lost_column_under(config, breaks):
    before = {"p": table(ROW, **config), "c": "select amount from @p"}
    assert bool(broken(changed(before, {"p": table("select 1 as id", **config)}))) == breaks


FILTERED = f"{IDS} where amount > cutoff"


@cases(
    ("setup", "others", "breaks"),
    {
        "a header that declares something": ({"sql_header": "declare {{ 'a' }} int64;"}, {}, False),
        "a pre-hook that names it": ({"pre-hook": [{"sql": "set CUTOFF = 1"}]}, {}, False),
        "a post-hook, which runs too late": ({"post-hook": [{"sql": "set cutoff = 1"}]}, {}, True),
        "an on-run hook that declares it": ({}, {ON_RUN_START: on_run("declare variable cutoff int")}, False),
        "an on-run hook that adds it": ({}, {ON_RUN_START: on_run("alter table p add cutoff int")}, False),
        "an on-run hook that only names it": ({}, {ON_RUN_START: on_run("alter table a drop cutoff")}, True),
        "an on-run hook that declares another": ({}, {ON_RUN_START: on_run("declare variable a int")}, True),
        "another model that declares it": ({}, {"other": "select 1 as a -- declare cutoff"}, True),
    },
)
def test_a_new_name_after(setup, others, breaks):
    outcome = changed({"p": ROW, "c": table(IDS, **setup), **others}, {"c": table(FILTERED, **setup)}, "databricks")
    assert bool(broken(outcome)) == breaks


def test_a_qualified_name_is_no_variable():
    setup = {"sql_header": "declare cutoff int;"}
    outcome = changed({"p": ROW, "c": table(IDS, **setup)}, {"c": table("select p.cutoff from @p as p", **setup)})
    assert broken(outcome) == [("c", "cutoff")]


def test_a_header_in_the_template_may_declare_a_name():
    header = "{% call set_sql_header(config) %}declare cutoff int64;{% endcall %}"
    assert broken(changed({"p": ROW, "c": header + IDS}, {"c": header + FILTERED}, "bigquery")) == []


@cases(
    ("header", "breaks"),
    {
        "declares it": ("declare amount int;", False),
        "declares another name": ("declare cutoff int;", True),
        "only names it": ("set amount = 1;", True),
    },
)
def test_a_lost_column_is_a_break_unless_the_readers_header(header, breaks):
    before = {"p": ROW, "c": table("select amount from @p", sql_header=header)}
    assert bool(broken(changed(before, {"p": "select 1 as id"}))) == breaks


@pytest.mark.parametrize(
    "hook",
    [
        *("alter table a owner to b", "drop index i", "optimize a zorder by (b)", "reset a", "use a"),
        *("set timezone = 'UTC'", "set time zone 'UTC'", "set global a = 1", "set session a = 1"),
        *("set search_path = a", "insert into audit values (1)", "call a()"),
    ],
)
def test_an_on_run_hook_that_changes_a_setting_or_a_table_is_unchecked(hook):
    assert doubts(changed({"p": ROW}, {ON_RUN_START: on_run(hook)})) == {ON_RUN_START: "config"}


@cases(
    ("old", "new", "is_unchecked"),
    {
        "it only grants, before and after": ("grant usage on a to b", "grant usage on a to c", False),
        "it stops changing a setting": ("use a", "grant usage on a to c", True),
        "it is removed": ("use a", None, True),
        "it only granted, and is removed": ("grant usage on a to b", None, False),
    },
)
def test_an_edited_on_run_hook_when(old, new, is_unchecked):
    outcome = changed({"p": ROW, ON_RUN_END: on_run(old)}, {ON_RUN_END: new and on_run(new)})
    assert doubts(outcome) == ({ON_RUN_END: "config"} if is_unchecked else {})


@pytest.mark.parametrize(("column", "expected"), [("amount", {ON_RUN_END: "config"}), ("id", {})])
def test_an_on_run_hook_is_unchecked_if_it_names_a_lost_column(column, expected):
    before = {"p": ROW, ON_RUN_END: on_run(f"insert into audit select {column} from @p")}
    assert doubts(changed(before, {"p": "select 1 as id"})) == expected


INDEXING = "create index on {{ this }} (id)"


@cases(
    ("new", "others", "expected"),
    {
        "a post-hook": (hooked(ROW, INDEXING), {}, {"m": "config"}),
        "a pre-hook": (hooked(ROW, INDEXING, "pre-hook"), {}, {"m": "config"}),
        "one of two": (table(ROW, **{"post-hook": [{"sql": "vacuum"}, {"sql": INDEXING}]}), {}, {"m": "config"}),
        "one that another model already runs": (hooked(ROW, INDEXING), {"other": hooked(ROW, INDEXING)}, {}),
    },
)
def test_a_new_models_hook_is_unchecked_unless_the_state_ran_it(new, others, expected):
    assert doubts(changed(others, {"m": new})) == expected


def test_a_hook_that_names_its_own_models_lost_column_is_a_break():
    outcome = changed({"m": hooked(ROW, INDEXING)}, {"m": hooked("select 2 as amount", INDEXING)})
    assert broken(outcome) == [("m", "id")]


@cases(
    ("old", "new"),
    {"added": (None, "b"), "edited": ("a", "b"), "removed": ("a", None)},
)
def test_an_override_is_unchecked_when_it_is(old, new):
    before, after = ({"drop_relation": body and macro("drop_relation", body)["drop_relation"]} for body in (old, new))
    assert doubts(changed({"p": ROW, **macro("dbt.drop_relation"), **before}, after)) == {"drop_relation": "config"}


@cases(
    "name",
    {
        "a harmless one, for this adapter": "duckdb__drop_relation",
        "a macro of the project's own that is dispatched": "duckdb__own",
    },
)
def test_no_table_is_built_by(name):
    assert effect_on(IDS, macro("dbt.drop_relation") | macro(name)) == "none"


def test_a_header_that_the_compiled_sql_leaves_out_may_declare_a_name():
    header = "{% call set_sql_header(config) %}declare cutoff int64;{% endcall %}"
    old, new = (compiled(header + sql, sql) for sql in (IDS, FILTERED))
    assert broken(changed({"p": ROW, "c": old}, {"c": new}, "bigquery")) == []


@cases(
    ("body", "expected"),
    {"only grants": ("grant usage on a to {}", {}), "changes a setting": ("use {}", {ON_RUN_END: "config"})},
)
def test_an_edited_macro_of_an_on_run_hook_that(body, expected):
    before = {"p": ROW, ON_RUN_END: on_run("{{ own() }}"), **macro("own", body.format("b"))}
    assert doubts(changed(before, macro("own", body.format("c")))) == expected


@cases(
    ("hook", "effect"),
    {
        "ClickHouse removes duplicates": ("optimize table {{ this }} deduplicate", "unknown"),
        "ClickHouse merges the rows of one key": ("optimize table {{ this }} final", "unknown"),
        "T-SQL needs no semicolon after a setting": ("set nocount on\nupdate {{ this }} set id = amount", "unknown"),
        "nor after a grant": ("grant select on {{ this }} to a\ndelete from {{ this }}", "unknown"),
        "nor after a write to another table": ("insert into audit values (1)\ntruncate table {{ this }}", "unknown"),
        "T-SQL updates a table by its alias": ("update t set id = amount from {{ this }} t", "unknown"),
        "or deletes by it": ("delete from t from main.m as t", "unknown"),
        "a grant only names the verbs": ("grant insert, update, delete on {{ this }} to a", "none"),
        "another table is written from this one": ("update audit set n = (select count(*) from {{ this }})", "none"),
        "another table's columns are qualified": ("update audit set n = 1 where audit.id = 1", "none"),
    },
)
def test_a_statement_that_begins_harmlessly_where(hook, effect):
    assert effect_on(hooked(IDS, hook)) == effect
