"""What templates, macros, compiled SQL and configs add to the SQL."""

import random
import subprocess
import sys

import pytest

from tests.fuzz import sql as fuzz_sql
from tests.support.projects import broken, changed, effects, impact_of, incremental, node, written

PARENT = "select id, amount, note from @raw"
CHANGED = PARENT.replace("amount", "amount * 2 as amount")
DROPPED = PARENT.replace("amount, ", "")
MACROS = {
    "twice": "{% macro twice(column, by=2) -%} {{ column }} * {{ by }} {%- endmacro %}",
    "names": "{% macro names() %}{{ return(['id', 'amount']) }}{% endmacro %}",
    "routed": "{% macro routed(x) %}{{ return(adapter.dispatch('routed')(x)) }}{% endmacro %}",
    "default__routed": "{% macro default__routed(x) %}{{ x }}{% endmacro %}",
    "duckdb__routed": "{% macro duckdb__routed(x) %}{{ x }} + amount{% endmacro %}",
    "asks": "{% macro asks() %}{{ return(run_query('select 1').columns[0]) }}{% endmacro %}",
    "forever": "{% macro forever(x) %}{{ forever(x ~ x) }}{{ forever(x) }}{% endmacro %}",
}


def under(edit, child):
    return changed({**MACROS, "p": PARENT, "c": child}, {"p": edit})


@pytest.mark.parametrize(
    ("child", "effect", "breaks"),
    [
        ("select {{ twice('id') }} as x from @p", "none", False),
        ("select {{ twice(by='amount', column='id') }} as x from @p", "columns", True),
        ("select {{ names() | join(', ') }} from @p", "columns", True),
        ("select {% for n in names() %}{{ n }}{{ ',' if not loop.last }}{% endfor %} from @p", "columns", True),
        ("{% set m = {'a': 'amo' ~ 'unt'} %}select {{ m.a }} from @p", "columns", True),
        ("select id {% for k, v in {'a': 'note'}.items() %}, {{ v }} as {{ k }}{% endfor %} from @p", "none", False),
        ("{% set kept = ['id'] %}{% do kept.insert(0, 'amount') %}select {{ kept[0] }} from @p", "columns", True),
        ("select {{ routed('id') }} as x from @p", "columns", True),
        ("select {{ dbt.dateadd('day', 1, 'note') }} as x, id::{{ dbt.type_string() }} y from @p", "none", False),
        ("select {{ dbt.concat(['id', 'amount']) }} as x from @p", "columns", True),
        ("select {{ dbt_utils.star(ref('p'), except=['amount']) }} from @p", "none", False),
        ("select {{ dbt_utils.star(ref('p')) }} from @p", "columns", False),
        ("select id from @p where note = '{{ env_var('NOTE') }}'", "none", False),
        ("select id, {{ env_var('RATE') }} as x from @p", "columns", False),
        ("select id from @p where {{ var('filter') }}", "unknown", False),
        ("select id, {{ asks() }} as x from @p", "unknown", False),
        ("select id from @p {{ asks() }}", "unknown", False),
        ("with x as ({{ asks() }}) select id from x, @p", "unknown", False),
        ("select id, count(*) n from @p {{ dbt_utils.group_by(1) }}", "none", False),
        ("select id, {{ forever('a') }} as x from @p", "unknown", False),
        ("select id from @p {% if target.name == 'ci' %} limit 5 {% endif %}", "none", False),
        ("select id from @p {% if var('strict') %} where amount > 0 {% endif %}", "rows", False),
        ("select id from @p {% if target.type == 'postgres' %} where amount > 0 {% endif %}", "none", False),
        ("select id {% for n in var('names') %}, amount as {{ n }} {% endfor %} from @p", "unknown", False),
        (incremental("select id from @p {% if is_incremental() %} where amount > 0 {% endif %}"), "rows", True),
        (incremental("select id, amount from @p", unique_key="amount"), "rows", True),
        (node("select * from @p", config={"post-hook": [{"sql": "delete from {{ this }} where 1"}]}), "unknown", False),
        (
            node("select * from @p", config={"post-hook": [{"sql": "grant select on {{ this }} to x"}]}),
            "columns",
            False,
        ),
        (node("select * from @p", config={"materialized": "custom"}), "unknown", False),
        (node("def model(dbt, session): ...", reads=["p"], language="python"), "unknown", False),
    ],
    ids=lambda each: str(each)[:70],
)
def test_a_reader_written_in_jinja(child, effect, breaks):
    assert effects(under(CHANGED, child))["c"] == effect
    assert bool(broken(under(DROPPED, child))) == breaks


@pytest.mark.parametrize(
    ("macro", "effect"),
    [
        ("{% macro twice(name, by=2) %}\n{# why #} {{ name }}\n* {{ by }}{% endmacro %}", "none"),
        ("{% macro twice(column, by=3) -%} {{ column }} * {{ by }} {%- endmacro %}", "columns"),
        ("{% macro twice(column) %}{{ run_query(column) }}{% endmacro %}", "unknown"),
    ],
)
def test_an_edited_macro(macro, effect):
    outcome = changed({**MACROS, "m": "select id, {{ twice('amount') }} as x from @raw"}, {"twice": macro})
    assert effects(outcome) == {"m": effect}


@pytest.mark.parametrize("rest", ["where id > 0 {{ asks() }}", "r {{ asks() }}", "{{ asks() }}"])
def test_columns_stay_known_beside_a_clause_that_is_not(rest):
    before = {**MACROS, "p": f"{PARENT} {rest}", "c": "select amount from @p"}
    assert broken(changed(before, {"p": f"{DROPPED} {rest}"})) == [("c", "amount")]
    assert effects(changed(before, {"p": f"{PARENT}\n{rest} -- why"})) == {"p": "none", "c": "none"}


def test_an_edit_to_a_macro_that_is_not_understood_is_never_none():
    edited = MACROS["asks"].replace("select 1", "select 2")
    assert effects(changed({**MACROS, "m": "select {{ asks() }} as x"}, {"asks": edited})) == {"m": "unknown"}


def compiled(sql, text, **config):
    return node(sql, config=config, compiled=True, compiled_code=text.replace("@p", '"shop"."main"."p"'))


RATED = "select id, id * {{ env_var('RATE') }} as x from @p"
BRANCHED = RATED + " {% if is_incremental() %} where id > 5 {% endif %}"
FIRST_RUN = compiled(BRANCHED, "select id, id * 2 as x from @p", materialized="incremental")


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (
            compiled(RATED, "select id, id * 2 as x from @p"),
            compiled(RATED, "select id, id * 3 as x from @p"),
            "columns",
        ),
        (compiled(RATED, "select 'a b' as x from @p"), compiled(RATED, "select 'a  b' as x from @p"), "columns"),
        (compiled(RATED, "select id, id * 2 as x from @p"), node(RATED + " -- why"), "none"),
        (
            FIRST_RUN,
            compiled(BRANCHED, "select id, id * 2 as x from @p where id > 5", materialized="incremental"),
            "none",
        ),
        (
            FIRST_RUN,
            compiled(BRANCHED, "select id, id * 3 as x from @p where id > 5", materialized="incremental"),
            "unknown",
        ),
    ],
)
def test_compiled_sql(old, new, effect):
    assert effects(changed({"p": PARENT, "c": old}, {"c": new})).get("c", "none") == effect


def test_the_states_compiled_sql_shows_what_a_variable_reads():
    before = {"p": PARENT, "c": compiled(RATED, "select id, id * 2 as x from @p")}
    assert effects(changed(before, {"p": CHANGED, "c": RATED}))["c"] == "none"


@pytest.mark.parametrize(
    ("config", "effect"),
    [({"materialized": "view"}, "none"), ({"tags": ["x"]}, "none"), ({"sql_header": "set x = 1;"}, "unknown")],
)
def test_a_config_with_equal_sql(config, effect):
    outcome = changed({"p": PARENT, "c": "select id from @p"}, {"p": node(PARENT, config=config)})
    assert effects(outcome) == {"p": effect, "c": effect}


@pytest.mark.parametrize("child", ["select {{ asks() }} from @p", "select id, {{ var('column') }} as x from @p"])
def test_jinja_that_may_read_a_lost_column_is_not_understood(child):
    assert under(DROPPED, child).impact.not_understood == ["model.shop.c"]


def hooked(sql, hook):
    return node(sql, config={"post-hook": [{"sql": hook, "transaction": True, "index": None}]})


def test_a_hook_that_rewrites_the_table():
    hook = "update {{ this }} set id = (select max(amount) from {{ ref('p') }})"
    before = {"p": PARENT, "c": "select id from @p"}
    assert effects(changed(before, {"c": hooked(before["c"], hook)})) == {"c": "unknown"}
    assert effects(changed(before, {"c": hooked(before["c"], "delete from main.c")})) == {"c": "unknown"}
    assert effects(changed(before | {"c": hooked(before["c"], hook)}, {"p": CHANGED}))["c"] == "unknown"


@pytest.mark.parametrize(("child", "effect"), [("select '@p' as x from @p", "unknown"), ("select id from @p", "none")])
def test_a_reader_of_a_relation_that_moved(child, effect):
    moved = node(PARENT, config={"alias": "other"}, alias="other", relation_name='"shop"."main"."other"')
    outcome = changed({"p": PARENT, "c": child, "d": "select * from @c"}, {"p": moved})
    assert effects(outcome) == {"p": "none", "c": effect, "d": effect}


def test_a_ref_that_the_project_wraps_in_a_query_reads_what_the_query_does():
    wrapper = "{% macro ref(name) %}(select * from {{ builtins.ref(name) }} where amount > 1){% endmacro %}"
    outcome = changed({"ref": wrapper, "p": PARENT, "c": "select id from @p"}, {"p": CHANGED})
    assert effects(outcome)["c"] == "rows"


def test_a_seed_changes_the_rows_below():
    checksum = {"name": "sha256", "checksum": "other"}
    outcome = changed({"s": node(kind="seed"), "c": "select 1 a from @s"}, {"s": node(kind="seed", checksum=checksum)})
    assert effects(outcome) == {"s": "rows", "c": "rows"}


def test_a_cycle_is_not_understood():
    outcome = changed({"a": "select 1 x from @b", "b": "select 1 x from @a"}, {"a": "select 2 x from @b"})
    assert (impact_of(outcome, "b").effect, len(outcome.impact.not_understood)) == ("unknown", 2)


def test_sqlglot_is_not_imported_unless_sql_differs():
    written({"p": PARENT}, {"p": node(PARENT, description="Payments.")})
    script = "import sys, manifest_guard; nodes = manifest_guard.diff('target', state='prod').impact.nodes"
    script += "; print(len(nodes), 'sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split() == [
        "1",
        "False",
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")  # Jinja's, on odd templates
@pytest.mark.parametrize("target", fuzz_sql.TARGETS)
def test_seeded_cases_of_the_fuzzer(target):
    for seed in (*range(150), 43967):  # the last once failed
        fuzz_sql.TARGETS[target](random.Random(seed))
