"""A var's new value is in the project's files or in `--vars`, and its old one shows in the state's compiled SQL."""

import json

import pytest

from manifest_guard import GuardError
from tests.support.projects import (
    broken,
    cases,
    changed,
    compared,
    compiled,
    doubts,
    effects,
    ephemeral,
    generic,
    having,
    impact_of,
    incremental,
    macro,
    node,
    planned,
    project,
    unchecked,
    write_project_files,
    written,
)
from tests.support.samples import write

ROW = "select 1 as id, 2 as amount, 3 as spa"
NO_SPA = {"p": "select 1 as id, 2 as amount"}
RATED = "select id, amount * {{ var('rate') }} as gross from @p"
SWITCHED = "select id {% if var('has_spa', true) %}, spa{% endif %} from @p"
LISTED = "select id {% for name in var('fees') %}, {{ name }}{% endfor %} from @p"


def set_vars(**values):
    write_project_files({"dbt_project.yml": f"name: shop\nvars: {json.dumps(values)}\n"})


def built(template, sql, edit=(), others=(), **options):
    """Compare a state in which `m` was compiled with a local manifest that is only parsed."""
    config = options.pop("config", {})
    before = {"p": ROW, "m": compiled(template, sql, **config), **dict(others)}
    return changed(before, {"m": node(template, config=config), **dict(edit)}, **options)


def causes(outcome):
    return [cause.message for change in outcome.changes for cause in change.causes if cause.id == "variable"]


def test_a_changed_var_is_a_change_that_dbt_does_not_select_and_the_plan_builds():
    set_vars(rate=3)
    others = {"c": "select gross from @m", "apart": "select id from @m"}
    outcome = built(RATED, "select id, amount * 2 as gross from @p", others=others, skip_unaffected=True)
    [change] = outcome.changes
    assert (change.unique_id, change.kind, change.selected) == ("model.shop.m", "edit", False)
    assert causes(outcome) == ["the var rate has another value than when the state was compiled"]
    assert (outcome.verdict, outcome.selection, planned(outcome)) == ("changes", [], {"m", "c"})
    assert impact_of(outcome, "m").changed == ["gross"]


@cases(
    ("template", "sql", "values"),
    {
        "a value": (RATED, "select id, amount * 2 as gross from @p", {"rate": 2}),
        "other layout and comments": (RATED, "select id,\n amount*2 as gross -- why\nfrom @p", {"rate": 2}),
        "a default": (SWITCHED, "select id, spa from @p", {}),
        "a list": (LISTED, "select id, amount, spa from @p", {"fees": ["amount", "spa"]}),
        "a value that is a template": (
            "select id from {{ var('t') }} -- @p",
            "select id from @p",
            {"t": "{{ ref('p') }}"},
        ),
        "another clock": (
            "select {{ var('n') }} as n, '{{ run_started_at }}' as at",
            "select 1 as n, '2026-01-02 03:04' as at",
            {"n": 1},
        ),
        "another target": (
            "select {{ var('n') }} as n {% if target.name == 'ci' %}limit 5{% endif %}",
            "select 1 as n limit 5",
            {"n": 1},
        ),
        "the target's database as a default": (
            "select '{{ var('db', target.database) }}' as a",
            "select 'shop' as a",
            {},
        ),
        "a query beside it": (
            "select {{ var('n') }} as n where id in ({{ run_query('select 1') }})",
            "select 1 as n where id in (4, 5)",
            {"n": 1},
        ),
        "a date spine": (
            "{{ dbt_utils.date_spine(var('first'), '9') }}",
            "select 7 + generated_number as date_day from (select 0 as generated_number union all select 1) days"
            " where 7 + generated_number < 9",
            {"first": 7},
        ),
    },
)
def test_an_unchanged_var_raises_no_doubt_with(template, sql, values):
    set_vars(**values)
    outcome = built(template, sql)
    assert (outcome.verdict, outcome.changes, planned(outcome)) == ("same", [], set())


@cases(
    ("template", "sql", "values", "named"),
    {
        "a switch": (SWITCHED, "select id from @p", {}, "the var has_spa"),
        "a list": (LISTED, "select id, amount from @p", {"fees": ["amount", "spa"]}, "the var fees"),
        "a space in a string": ("select '{{ var('a') }}' as a", "select 'x  y' as a", {"a": "x y"}, "the var a"),
        "a number that the old one ends in": ("select {{ var('a') }} as a", "select 15 as a", {"a": 5}, "the var a"),
        "one of two": ("select {{ var('a') }} a, {{ var('b') }} b", "select 1 a, 5 b", {"a": 1, "b": 2}, "the var b"),
        "both of two": (
            "select {{ var('a') }} a, {{ var('b') }} b",
            "select 4 a, 5 b",
            {"a": 1, "b": 2},
            "one of the vars a, b",
        ),
        "a clause after an env_var": (
            "select 1 a where 1 > {{ env_var('N') }} {% if var('on') %}and false{% endif %}",
            "select 1 a where 1 > 0 and false",
            {"on": False},
            "the var on",
        ),
    },
)
def test_a_change_shows_in(template, sql, values, named):
    set_vars(**values)
    outcome = built(template, sql)
    assert (causes(outcome)[0].partition(" has another")[0], planned(outcome)) == (named, {"m"})


LOOKING_BACK = "select '{{ modules.datetime.date.today() - modules.datetime.timedelta(days=var('n')) }}' as since"
LATER = "select 1 as id {% if is_incremental() %}where id > {{ days }}{% endif %}"


@cases(
    ("template", "sql"),
    {
        "it goes into the machine's clock": (LOOKING_BACK, "select '2026-01-01' as since"),
        "only another day's branch reads it": (
            "select 1 a {{ var('n') if run_started_at.year == 1999 }}",
            "select 1 a",
        ),
        "it goes into a query": ("select {{ run_query('select ' ~ var('n')) }} as a", "select 4 as a"),
        "it is compared with the target": (
            "select 1 a {{ 'limit 1' if target.name == var('n') | string }}",
            "select 1 a",
        ),
        "only a later build writes it": ("{% set days = var('n') %}" + LATER, "select 1 as id"),
        "it picks a branch that only a later build writes": (
            "{% set days = 1 %}{% if var('n') %}" + LATER + "{% else %}select 1 as id{% endif %}",
            "select 1 as id",
        ),
        "unknown code stands beside its branch": (
            "select 1 a {{ kit.more() }} {% if not var('n') %}, 2 b{% endif %}",
            "select 1 a, 2 b",
        ),
        "it has no value": ("select {{ var('absent') }} as a", "select 1 as a"),
        "its default is another database": ("select '{{ var('db', target.database) }}' as a", "select 'lake' as a"),
        "it leaves a column out of an unknown star": (
            "select {{ dbt_utils.star(source('till', 'receipts'), except=[var('s')]) }} from @raw",
            'select id from "shop"."till"."receipts"',
        ),
        "the SQL differs where no var stands": ("select {{ var('n') }} as a", "select 1 as b"),
        "the SQL differs in a table's columns": (
            "select {{ dbt_utils.star(ref('p'), except=[var('s')]) }} from @p",
            "select id, older from @p",
        ),
    },
)
def test_compiled_sql_proves_nothing_of_a_var_if(template, sql):
    set_vars(n=1, s="spa")
    outcome = built(template, sql, config={"materialized": "incremental"})
    assert (outcome.verdict, doubts(outcome), causes(outcome)) == ("unproved", {"m": "var"}, [])


def built_at(template, sql, **metadata):
    """Compare with a state whose run began on the tenth of March."""
    state, local = project({"m": compiled(template, sql)}), project({"m": template})
    state["metadata"] = state["metadata"] | {"generated_at": "2026-03-10T08:00:09Z", "run_started_at": None} | metadata
    return compared(state, local)


STARTED = "2026-03-10 08:00:01.250000+00:00"
IN_UTC = "{{ run_started_at.astimezone(modules.pytz.timezone('UTC')) }}"
SINCE = "select '{{ (run_started_at - modules.datetime.timedelta(days=var('n'))).strftime('%Y-%m-%d') }}' as since"


@cases(
    ("value", "written", "verdict"),
    {
        "shows the time of the state's run": (IN_UTC, STARTED, "same"),
        "may have been a fixed time": (IN_UTC, STARTED.replace("2026", "2020"), "unproved"),
        "is in a zone whose rules are not known": (IN_UTC.replace("UTC", "Asia/Tokyo"), STARTED, "unproved"),
    },
)
def test_a_var_that_is_the_clock(value, written, verdict):
    set_vars(now=value)
    assert built_at("select '{{ var('now') }}' as a", f"select '{written}' as a").verdict == verdict


@cases(
    ("days", "metadata", "verdict"),
    {
        "is the same": (3, {}, "same"),
        "has changed, and the run's start is recorded": (4, {"run_started_at": STARTED}, "changes"),
        "has changed, and it is only guessed": (4, {}, "unproved"),
    },
)
def test_a_var_that_goes_into_a_date(days, metadata, verdict):
    set_vars(n=days)
    assert built_at(SINCE, "select '2026-03-07' as since", **metadata).verdict == verdict


def test_a_var_that_a_later_build_writes_shows_in_such_a_build():
    set_vars(n=1)
    template = "{% set days = var('n') %}" + LATER
    assert built(template, "select 1 as id where id > 1", config={"materialized": "incremental"}).verdict == "same"


def test_without_the_projects_files_no_value_is_known():
    assert doubts(built(RATED, "select id, amount * 2 as gross from @p")) == {"m": "var"}


def test_a_var_that_the_edit_writes_out_may_have_had_another_value():
    set_vars(rate=2)
    outcome = changed({"p": ROW, "m": RATED}, {"m": "select id, amount * 2 as gross from @p"})
    assert (effects(outcome), doubts(outcome)) == ({"m": "unknown"}, {"m": "var"})


@cases("old", {"a new model": None, "a model that read none": "select id, amount * 2 as gross from @p"})
def test_no_old_value_matters_to(old):
    set_vars(rate=2)
    assert doubts(changed({"p": ROW, "m": old}, {"m": RATED})) == {}


def test_a_new_var_with_no_value_is_named():
    set_vars()
    reasons = [each.reason for each in changed({"p": ROW}, {"m": RATED}).impact.unchecked]
    assert "it reads the var rate, which has no value unless dbt is given --vars" in reasons


def test_a_changed_var_in_an_ephemeral_model_builds_those_that_inline_it():
    set_vars(n=2)
    template = "select {{ var('n') }} as id"
    before = {"e": having(ephemeral(template), compiled_code="select 1 as id"), "m": "select id from @e"}
    assert "m" in planned(changed(before, {"e": ephemeral(template)}))


def test_a_changed_var_in_a_tests_argument_puts_the_test_in_the_plan():
    set_vars(kind="b")
    test = generic("accepted_values", "p", "id", values=["{{ var('kind') }}"])
    sql = """select 1 from "shop"."main"."p" where id not in ('a')"""
    assert planned(changed({"p": ROW, "t": having(test, compiled_code=sql)}, {"t": test})) == {"t"}


def test_no_impact_runs_no_jinja_and_so_sees_no_var():
    set_vars(rate=3)
    outcome = built(RATED, "select id, amount * 2 as gross from @p", impact=False)
    assert (outcome.verdict, outcome.changes) == ("unproved", [])


# What a job may have given dbt as --vars


def test_a_branch_that_the_compiled_sql_lacks_is_not_accused():
    set_vars()
    outcome = built(SWITCHED, "select id from @p", NO_SPA)
    assert (broken(outcome), outcome.verdict) == ([], "unproved")
    assert [cause.remedy for change in outcome.changes for cause in change.causes] == [
        "If dbt is given --vars, give diff the same."
    ]


def test_what_lies_outside_that_branch_is_accused():
    set_vars()
    assert broken(built(SWITCHED, "select id from @p", {"p": "select 2 as amount"})) == [("m", "id")]


def test_a_column_that_only_our_vars_take_away_breaks_no_reader():
    set_vars(has_spa=False)
    outcome = built(SWITCHED, "select id, spa from @p", others={"c": "select spa from @m"})
    assert (broken(outcome), doubts(outcome)) == ([], {"c": "name"})


@cases("given", {"as a mapping": {"has_spa": False}, "as YAML": "{has_spa: off}", "as JSON": '{"has_spa": false}'})
def test_given_vars_are_trusted(given):
    set_vars(has_spa=True)
    assert broken(built(SWITCHED, "select id, spa from @p", others={"c": "select spa from @m"}, vars=given)) == [
        ("c", "spa")
    ]


def test_a_list_that_the_project_sets_is_trusted():
    set_vars(fees=["amount", "tpyo"])
    assert broken(built(LISTED, "select id, amount from @p")) == [("m", "tpyo")]


JOINED = (
    "select p.id {% if var('on', true) %}, q.note{% endif %} from @p as p {% if var('on', true) %}, @q as q{% endif %}"
)


@pytest.mark.parametrize("has_files", [True, False])
@pytest.mark.parametrize(("parents", "expected"), [(["p", "q"], [("m", "note")]), (["p"], [])])
def test_a_branch_is_accused_only_if_the_parents_show_that_dbt_took_it(has_files, parents, expected):
    if has_files:
        set_vars()
    template = JOINED.replace("q.note", "note")
    model = having(node(template), depends_on={"nodes": [f"model.shop.{name}" for name in parents], "macros": []})
    before = {"p": f"{ROW}, 4 as note", "q": "select 1 as other", "m": model}
    assert broken(changed(before, {"p": ROW})) == expected


def test_a_parent_that_only_the_parse_names_does_not_put_the_vars_in_doubt():
    set_vars()
    template = SWITCHED + "{% if not execute %} -- @q{% endif %}"
    assert broken(changed({"p": ROW, "q": ROW, "m": template}, NO_SPA)) == [("m", "spa")]


def test_a_branch_that_the_local_compiled_sql_lacks_is_not_accused():
    set_vars()
    template = SWITCHED + " {% if is_incremental() %}where id > 0{% endif %}"
    model = compiled(template, "select id from @p", materialized="incremental")
    assert broken(changed({"p": ROW, "m": model}, NO_SPA)) == []


# Where a value comes from


def reads_in_package(files, **options):
    """Return the column that a package's model is found to read, which is the value of its var."""
    write_project_files(files)
    nodes = {"p": "select 1 as id", "m": None}
    sides = [
        project(nodes | edit, name="kit") for edit in ({}, {"m": "select {{ var('x', 'fallback') }} as y from @p"})
    ]
    for manifest in sides:
        manifest["metadata"]["project_name"] = "shop"
    return [column for _, column in broken(compared(*sides, **options))]


PACKAGE = "dbt_packages/any/dbt_project.yml"


@cases(
    ("root", "package", "given", "expected"),
    {
        "the default": ("{}", "{}", None, "fallback"),
        "the package": ("{}", "{x: of_package}", None, "of_package"),
        "the package's own scope": ("{}", "{x: of_package, kit: {x: scoped}}", None, "scoped"),
        "the root": ("{x: of_root}", "{kit: {x: scoped}}", None, "of_root"),
        "the root's scope for it": ("{x: of_root, kit: {x: for_kit}, other: {x: no}}", "{}", None, "for_kit"),
        "--vars": ("{kit: {x: for_kit}}", "{}", "x: given", "given"),
    },
)
def test_the_value_that_prevails_is_that_of(root, package, given, expected):
    files = {"dbt_project.yml": f"name: shop\nvars: {root}", PACKAGE: f"name: kit\nvars: {package}"}
    assert reads_in_package(files, vars=given) == [expected]


def test_a_default_is_not_taken_while_the_package_is_not_installed():
    assert reads_in_package({}) == []


@pytest.mark.parametrize(("version", "expected"), [("1.12.8", "own"), ("2.0.0a4", "own"), ("1.11.16", "fallback")])
def test_vars_yml_is_read_by_the_engines_that_read_it(version, expected):
    write_project_files({"vars.yml": "\ufeffvars:\r\n  x: own\r\n"})
    sides = [project({"p": ROW, "m": sql}) for sql in (None, "select {{ var('x', 'fallback') }} as y from @p")]
    for manifest in sides:
        manifest["metadata"]["dbt_version"] = version
    assert broken(compared(*sides)) == [("m", expected)]


@cases(
    "content",
    {
        "indented with a tab": "vars:\n\thas_spa: false\n",
        "pasted from a chat": "```yaml\nvars: {has_spa: false}\n```\n",
        "nested past the limit": "vars: {has_spa: false, deep: " + "[" * 100 + "]" * 100 + "}",
    },
)
def test_a_default_is_not_taken_for_a_var_that_an_unreadable_file_may_set(guard, content):
    write_project_files({"vars.yml": content})
    outcome = changed({"p": ROW, "m": SWITCHED}, NO_SPA)
    assert (outcome.verdict, broken(outcome)) == ("unproved", [])
    assert "correct the vars.yml of shop" in " ".join(guard("diff", "--state=prod").out.split())

    write_project_files({"vars.yml": "# There are none yet.\n"})
    assert broken(changed({"p": ROW, "m": SWITCHED}, NO_SPA)) == [("m", "spa")]


def test_a_file_with_too_many_values_sets_no_known_var(monkeypatch):
    monkeypatch.setattr("manifest_guard.project.discovery._MOST_YAML_VALUES", 100)
    write_project_files({"vars.yml": f"vars: {{has_spa: true, many: {list(range(100))}}}"})
    assert changed({"p": ROW, "m": SWITCHED}, NO_SPA).verdict == "unproved"


# Each value, and what dbt 1.12.8 and 2.0.0a4 compiled for it.
UNQUOTED = [
    *(("no", "False", "no"), ("on", "True", "on"), ("TRUE", "True", "True"), ("Null", "None", "None")),
    *(("010", "8", "010"), ("0o10", "0o10", "8"), ("0x1F", "31", "31"), ("1_000", "1000", "1000")),
    *(("1:30", "90", "1:30"), ("1e3", "1e3", "1000.0"), ("1.50", "1.5", "1.5"), ("+5", "5", "5")),
    ("2024-01-31T10:00:00", "2024-01-31 10:00:00", "2024-01-31T10:00:00"),
]


@pytest.mark.parametrize(("version", "position"), [("1.12.8", 1), ("2.0.0a4", 2)])
@pytest.mark.parametrize("file", ["dbt_project.yml", "vars.yml"])
def test_an_unquoted_var_has_the_type_that_the_engine_gives_it(guard, file, version, position):
    write_project_files({file: "name: shop\nvars:\n  all:\n" + "".join(f"    - {row[0]}\n" for row in UNQUOTED)})
    manifest = project({"m": """select 1 as "{{ var('all') | join('|') }}" """})
    manifest["metadata"]["dbt_version"] = version
    listed = guard("inspect", write(manifest, "target/manifest.json"), "--columns", "--format=json").json["columns"]
    assert listed["model.shop.m"]["names"][0].split("|") == [row[position] for row in UNQUOTED]


@pytest.mark.parametrize("given", ["hunter2", "{token: hunter2", "[hunter2]"])
def test_vars_that_are_no_mapping_are_refused_and_not_quoted(guard, given):
    written({"p": ROW}, {})
    result = guard("diff", "--state=prod", "--vars", given)
    assert (result.code, "--vars takes a mapping" in result.err, "hunter2" in result.err) == (2, True, False)
    with pytest.raises(GuardError):
        changed({"p": ROW}, {}, vars=given)


def test_the_configuration_can_hold_vars_and_the_target():
    template = "select id {% if var('has_spa') and target.name == 'ci' %}, spa{% endif %} from @p"
    write_project_files({"guard.toml": 'target = "ci"\n[vars]\nhas_spa = true\n'})
    assert broken(changed({"p": ROW, "m": template}, NO_SPA, config_file="guard.toml")) == [("m", "spa")]


# Branches that are not taken

BY_TARGET = "select id {% if target.name == 'prod' %}, spa{% endif %} from @p"


@cases(
    ("target", "verdict"),
    {"that takes the branch": ("prod", "breaks"), "that does not": ("ci", "changes"), "unnamed": (None, "unproved")},
)
def test_a_lost_column_under_a_target(target, verdict):
    assert changed({"p": ROW, "m": BY_TARGET}, NO_SPA, target=target).verdict == verdict


def test_the_state_may_have_been_compiled_for_another_target_than_the_named_one():
    set_vars(n=1)
    template = "select {{ var('n') }} as n {% if target.name == 'ci' %}limit 5{% endif %}"
    assert built(template, "select 1 as n", target="ci").verdict == "same"


OFF = "select id from @p {% if var('strict', false) %}\nwhere amount > 0{% endif %}"


@cases(
    ("old", "new", "expected"),
    {
        "its SQL": ("amount > 0", "amount > 1", "unknown"),
        "its condition": ("'strict'", "'stricter'", "unknown"),
        "only its indentation": ("where", "  where", "none"),
        "only a comment outside it": ("select", "-- why\nselect", "none"),
    },
)
def test_an_edit_to_a_branch_that_is_off_is_not_proved_harmless(old, new, expected):
    set_vars()
    outcome = built(OFF, "select id from @p", {"m": OFF.replace(old, new)})
    assert (effects(outcome), bool(unchecked(outcome))) == ({"m": expected}, expected == "unknown")


def test_nor_is_one_to_a_macro_that_only_such_a_branch_calls():
    set_vars()
    template = OFF.replace("amount > 0", "{{ check() }}")
    outcome = built(template, "select id from @p", macro("check", "false"), macro("check", "true"))
    assert effects(outcome) == {"m": "unknown"}


def test_nor_is_one_to_the_branch_of_another_target():
    outcome = changed({"p": ROW, "m": BY_TARGET}, {"m": BY_TARGET.replace("spa", "amount")}, target="ci")
    assert unchecked(outcome) == {"m": "it was edited in a branch that these vars or this target do not take"}


def test_nor_is_one_to_what_another_target_picks_with_no_branch():
    template = "select {{ {'ci': 1, 'prod': 2}[target.name] }} as a"
    assert effects(changed({"m": template}, {"m": template.replace("2", "3")}, target="ci")) == {"m": "unknown"}
    assert effects(changed({"m": template}, {"m": f"{template} -- why"}, target="ci")) == {"m": "none"}


def test_nor_is_one_that_two_compiled_manifests_hide():
    old, new = (compiled(sql, "select id from @p") for sql in (OFF, OFF.replace("> 0", "> 1")))
    assert effects(changed({"p": ROW, "m": old}, {"m": new})) == {"m": "unknown"}


def test_an_edit_to_the_branch_of_another_warehouse_is_harmless():
    set_vars(n=1)
    template = "select {{ var('n') }} as n {% if target.type == 'snowflake' %}limit 5{% endif %}"
    assert effects(built(template, "select 1 as n", {"m": template.replace("5", "6")})) == {"m": "none"}


@pytest.mark.parametrize(("parent", "expected"), [(ROW.replace("2", "5"), "unknown"), (ROW.replace("3", "5"), "none")])
def test_a_changed_column_that_only_such_a_branch_reads_withholds_the_proof(parent, expected):
    set_vars()
    outcome = built(OFF, "select id from @p", {"p": parent})
    assert (effects(outcome)["m"], outcome.verdict) == (expected, "changes")


def test_an_incremental_model_with_a_changed_var_suggests_a_full_refresh():
    set_vars(rate=3)
    before = {"p": ROW, "m": compiled(RATED, "select id, amount * 2 as gross from @p", materialized="incremental")}
    assert changed(before, {"m": incremental(RATED)}).plan.full_refresh == ["model.shop.m"]


def test_an_edit_does_not_explain_away_a_changed_var_between_two_compiled_manifests():
    set_vars(rate=3)
    template = "select {{ adapter.get_columns_in_relation(ref('p')) | length }} * {{ var('rate') }} as gross from @p"
    before = {"p": ROW, "m": compiled(template, "select 3 * 2 as gross from @p")}
    outcome = changed(before, {"m": compiled(f"{template} -- why", "select 3 * 3 as gross from @p -- why")})
    assert effects(outcome)["m"] == "unknown"
    assert [(each.unique_id, each.kind) for each in outcome.impact.unchecked] == [
        ("model.shop.m", "jinja"),
        ("model.shop.m", "var"),
    ]


def test_a_star_for_a_table_that_the_compile_did_not_find_is_no_changed_var():
    set_vars(hidden=["spa"])
    template = (
        "select {% for column in adapter.get_columns_in_relation(ref('p')) if column.name not in var('hidden') %}"
        "{{ column.name }}{{ ', ' if not loop.last }}{% else %}*{% endfor %} from @p"
    )
    outcome = built(template, "select * from @p")
    assert (causes(outcome), doubts(outcome)) == ([], {"m": "var"})
