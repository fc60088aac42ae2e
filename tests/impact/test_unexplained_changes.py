"""A difference that a var may have caused counts as an edit. One that the target or the checkout caused does not."""

from tests.support.projects import (
    ON_RUN_START,
    cases,
    changed,
    doubts,
    effects,
    having,
    impact_of,
    node,
    on_run,
    planned,
    source,
)

ROW = "select 1 as id"
IDS = "select id from @p"


def rendered(sql=ROW, **config):
    """A model whose config is written as the same Jinja, whatever it renders to."""
    return node(sql, config=config, unrendered_config=dict.fromkeys(config, "{{ var('it') }}"))


def aliased(alias):
    return having(rendered(alias=alias), alias=alias, relation_name=f'"shop"."main"."{alias}"')


def in_ci(spec, name):
    return having(spec, schema="ci", relation_name=f'"shop"."ci"."{name}"')


@cases(
    ("key", "effect", "verdict"),
    {
        "that chooses rows": ("unique_key", "rows", "changes"),
        "that may do anything": ("unheard_of", "unknown", "unproved"),
        "that only a build applies": ("query_tag", "none", "changes"),
    },
)
def test_a_var_renders_another_value_for_a_config(key, effect, verdict):
    outcome = changed({"p": rendered(**{key: "a"}), "c": IDS}, {"p": rendered(**{key: "id"})}, skip_unaffected=True)
    assert (effects(outcome)["c"], outcome.verdict, "p" in planned(outcome)) == (effect, verdict, True)


def test_a_var_moves_a_table_from_under_its_readers():
    before = {"p": aliased("a"), "naming": "select '@p' as a", "writing": "select id from main.a"}
    outcome = changed(before, {"p": aliased("b")})
    assert (effects(outcome)["naming"], doubts(outcome)) == ("unknown", {"writing": "name"})


def test_a_var_gives_an_incremental_model_another_key():
    old, new = (rendered(unique_key=each) for each in ("a", "id"))
    for each in (old, new):
        each["config"]["materialized"] = "incremental"
    assert changed({"p": old}, {"p": new}, impact=False).plan.full_refresh == ["model.shop.p"]


def test_a_var_compiles_an_on_run_hook_otherwise():
    hook = on_run("create macro tax(a) as a * {{ var('rate') }}")
    old, new = (having(hook, compiled=True, compiled_code=f"create macro tax(a) as a * {each}") for each in (1, 2))
    before = {ON_RUN_START: old, "user": "select tax(1) as a", "p": ROW}
    outcome = changed(before, {ON_RUN_START: new, "p": f"{ROW} -- why"}, skip_unaffected=True)
    assert (doubts(outcome), effects(outcome)["user"]) == ({ON_RUN_START: "config"}, "unknown")
    assert planned(outcome) >= {"user", "p"}


def located(schema, written):
    return source(schema=schema, unrendered_schema=written, relation_name=f'"shop"."{schema}"."receipts"')


@cases(
    ("written", "effect"),
    {"a var": ("{{ var('raw') }}", "unknown"), "the target": ("{{ target.schema }}", "none")},
)
def test_a_source_is_in_another_schema_because_of(written, effect):
    before = {"raw": located("analytics", written), "c": "select id from @raw"}
    outcome = changed(before, {"raw": located("ci", written), "c": in_ci(node(before["c"]), "c")})
    assert effects(outcome).get("c", "none") == effect


def test_a_config_that_follows_the_target_is_no_edit():
    old, new = (
        node(sql, config={"location": each}, unrendered_config={"location": "{{ target.schema }}"})
        for sql, each in ((ROW, "analytics"), (f"{ROW} -- why", "ci"))
    )
    assert effects(changed({"p": old}, {"p": in_ci(new, "p")})) == {"p": "none"}


def test_other_line_endings_are_no_edit():
    sql = "select '{{ env_var('A') }}' as a\nfrom {{ tools.unread() }}"
    outcome = changed({"p": sql}, {"p": sql.replace("\n", "\r\n")})
    assert (impact_of(outcome, "p").effect, impact_of(outcome, "p").edited, outcome.verdict) == ("none", False, "same")


@cases(
    ("edit", "expected"),
    {
        "stays as it is": ({}, {}),
        "has another value": ({"full": "select 2 as id"}, {"m": "target"}),
        "has other rows": ({"full": f"{ROW} where false"}, {}),
    },
)
def test_a_parent_that_only_production_reads(edit, expected):
    sql = "select id from {% if target.name == 'prod' %}{{ ref('full') }}{% else %}{{ ref('sample') }}{% endif %}"
    before = {"full": ROW, "sample": ROW, "m": node(sql, reads=["full"])}
    after = {"full": ROW, "sample": ROW} | edit
    after = {name: each and in_ci(node(each), name) for name, each in after.items()}
    assert doubts(changed(before, after | {"m": in_ci(node(sql, reads=["sample"]), "m")})) == expected
