"""The reason for an effect names what differs and no more, and says whether the node itself is behind it."""

from tests.support.projects import (
    cases,
    changed,
    compiled,
    contracted,
    effects,
    generic,
    having,
    hooked,
    impact_of,
    incremental,
    moved,
    node,
    python_model,
    source,
    unchecked,
)

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
EMPTY = f"{ROW} where false"
IDS = "select id from @p"
GARBLED = "select frm from from"


def numbered(count, differing=0, rest=""):
    """A query of `count` columns, of which the first few have another value."""
    return "select " + ", ".join(f"{n + 100 * (n < differing)} as c{n}" for n in range(count)) + rest


@cases(
    ("old", "new", "reason"),
    {
        "DISTINCT comes": ("select a from @raw", "select distinct a from @raw", "rows: DISTINCT changed"),
        "an unknown function comes": (
            "select 1 as a from @raw",
            "select 1 as a, tally(b) as n from @raw",
            "rows: a function that may aggregate changed; column n added",
        ),
        "a table comes": ("select 1 as a", "select 1 as a from other", "rows: the query changed"),
        "a filter and the limit change": (
            "select 1 as a from @raw where b > 1 limit 1",
            "select 1 as a from @raw where b > 2 limit 2",
            "rows: the filter changed",
        ),
        "a filter comes beside three new values of eight": (
            numbered(8),
            numbered(8, 3, " where false"),
            "rows: the filter changed; columns c0, c1, c2 changed",
        ),
        "a filter comes beside four new values of eight": (
            numbered(8),
            numbered(8, 4, " where false"),
            "rows: the filter changed",
        ),
        "a filter comes beside two new values of four": (
            numbered(4),
            numbered(4, 2, " where false"),
            "rows: the filter changed; columns c0, c1 changed",
        ),
        "a column with no name changes": (
            "select 1 as a, 1 + 1",
            "select 1 as a, 1 + 2",
            "a column with no name changed",
        ),
        "a star changes its place": (
            "select *, 1 as a from @raw",
            "select 1 as a, *, 2 as b from @raw",
            "column b added; columns reordered",
        ),
        "one exclusion stays and another comes": (
            "select * exclude (a) from @raw",
            "select * exclude (a, b) from @raw",
            "column b removed",
        ),
    },
)
def test_the_reason_when(old, new, reason):
    assert impact_of(changed({"m": old}, {"m": new}), "m").reason == reason


def test_of_two_lost_columns_neither_is_taken_for_the_new_one_in_its_place():
    before = {"p": "select 1 as a, 2 as b", "m": "select a from @p"}
    assert changed(before, {"p": "select 3 as x, 4 as y"}).impact.broken[0].renamed_to is None


@cases(
    ("sql", "parent", "reason"),
    {
        "a comment": (f"{IDS} -- why", ROW, "rows: lookback changed"),
        "other rows in a parent": (IDS, EMPTY, "rows: lookback changed"),
        "a filter": (f"{IDS} where id > 0", ROW, "rows: lookback changed; the filter changed"),
    },
)
def test_the_reason_for_another_lookback_beside(sql, parent, reason):
    outcome = changed({"p": ROW, "m": incremental(IDS)}, {"p": parent, "m": incremental(sql, lookback=3)})
    assert impact_of(outcome, "m").reason == reason


@cases(
    ("reader", "parent", "effect", "reason", "is_inherited"),
    {
        "a star": ("select * from @p", DEARER["p"], "columns", "column amount changed", False),
        "a query over other rows": (IDS, EMPTY, "rows", "rows: reads p", True),
        "a query over anything": (IDS, GARBLED, "unknown", "reads p, which may differ in any way", True),
        "an exposure": (node(kind="exposure", reads=["p"]), DEARER["p"], "rows", "reads p, whose columns differ", True),
        "a Python model": (python_model("p"), DEARER["p"], "unknown", "it is a Python model", False),
        "a hook that may rewrite": (
            hooked(IDS, "call fill()"),
            DEARER["p"],
            "unknown",
            "a hook or its materialization may read what changed",
            False,
        ),
        "a written name": ("select id from main.p", DEARER["p"], "unknown", "reads the table of p with no ref", True),
    },
)
def test_the_reason_of_an_unedited_reader_that_is(reader, parent, effect, reason, is_inherited):
    impact = impact_of(changed({"p": ROW, "m": reader}, {"p": parent}), "m")
    assert (impact.effect, impact.reason, impact.edited) == (effect, reason, False)
    assert [phrase.is_inherited for phrase in impact.phrases] == [is_inherited]


@cases(
    ("new", "effect", "reason"),
    {
        "an exposure": (node(kind="exposure"), "rows", "new"),
        "a model": (ROW, "rows", "new"),
        "a Python model": (python_model(code=ROW), "unknown", "new, and it is a Python model"),
    },
)
def test_a_new_node_that_is(new, effect, reason):
    impact = impact_of(changed({}, {"m": new}), "m")
    assert (impact.effect, impact.reason, impact.edited) == (effect, reason, True)


def test_a_source_on_a_models_table_is_neither_edited_nor_misunderstood_with_it():
    before = {"p": ROW, "raw": source(relation_name="shop.main.p"), "c": "select id from @raw"}
    impact = impact_of(changed(before, {"p": GARBLED}), "till.receipts")
    assert (impact.effect, impact.edited, impact.understood) == ("unknown", False, True)
    assert [(phrase.text, phrase.is_inherited) for phrase in impact.phrases] == [("reads the table of p", True)]


def test_a_sources_new_event_time_is_named():
    outcome = changed({"c": "select id from @raw"}, {"raw": source(config={"event_time": "at"})})
    assert impact_of(outcome, "till.receipts").reason == "event_time changed"


def test_anything_is_stronger_than_other_rows_in_an_earlier_parent():
    before = {"p": ROW, "q": ROW, "report": node(kind="exposure", reads=["p", "q"])}
    assert effects(changed(before, {"p": EMPTY, "q": GARBLED}))["report"] == "unknown"


def test_other_rows_in_one_parent_spare_reading_a_python_model():
    outcome = changed({"p": ROW, "q": ROW, "m": python_model("p", "q")}, DEARER | {"q": EMPTY})
    assert (effects(outcome)["m"], outcome.impact.not_understood) == ("rows", [])


def test_a_reader_of_a_moved_relation_is_not_edited():
    assert not impact_of(changed({"p": ROW, "c": IDS}, {"p": moved(ROW, "other")}), "c").edited


def test_unreadable_sql_that_a_var_respaces_is_the_models_own_difference():
    sql = "select '{}' as a |> limit 1"
    old, new = (compiled(sql.format("{{ var('a') }}"), sql.format(each)) for each in ("a b", "a  b"))
    impact = impact_of(changed({"m": old}, {"m": new}), "m")
    assert (impact.effect, impact.edited) == ("unknown", True)


def test_a_description_changes_nothing_in_unreadable_sql_that_one_side_has_compiled():
    outcome = changed({"m": compiled(GARBLED, GARBLED)}, {"m": node(GARBLED, description="New.")})
    assert effects(outcome) == {"m": "none"}


def test_a_built_in_test_with_a_new_tag_is_not_edited_in_its_compiled_sql():
    old, new = (having(generic("unique", "p", "id"), compiled=True, compiled_code=f"select {each}") for each in (1, 2))
    outcome = changed({"p": ROW, "t": old}, {"t": new | {"config": {"tags": ["daily"]}}})
    assert (effects(outcome), unchecked(outcome)) == ({"t": "none"}, {})


def test_a_pre_hook_that_is_written_as_an_empty_list_changes_nothing():
    old, new = (node(ROW, unrendered_config={"pre-hook": each}) for each in ("{{ [] }}", "{{ list() }}"))
    assert effects(changed({"m": old}, {"m": new})) == {"m": "none"}


@cases(
    ("new", "reason"),
    {
        "three tables": (
            "select b from @raw, one, two",
            "b could not be confirmed in one, the source till.receipts and 1 more, whose columns are not known",
        ),
        "a contract's column that a star may give": (
            contracted("select * from @raw", id="int"),
            "id could not be confirmed in the source till.receipts, whose columns are not known",
        ),
    },
)
def test_the_doubt_about(new, reason):
    assert unchecked(changed({}, {"m": new})) == {"m": reason}


def test_a_packages_test_may_name_every_column_of_its_table():
    sql = "{% test odd(model, column_name) %}{{ adapter.get_columns_in_relation(model) }}{% endtest %}"
    test = generic("tools.odd", "p", "id", by="amount")
    assert unchecked(changed({"p": ROW, "tools.test_odd": sql}, {"t": test})) == {}


def test_a_union_that_may_differ_leaves_no_proof():
    maybe = "{% if target.name == 'a' %}, 3 as more{% endif %}"
    sql = "select 1 as id, (select count(*) from (select * from @p union all select 1, 2 {})) as n"
    outcome = changed({"p": ROW, "m": sql.format("")}, {"m": sql.format(maybe)})
    assert (effects(outcome), unchecked(outcome)) == ({"m": "unknown"}, {"m": "the sides of a union may differ"})


def test_a_quoted_and_a_bare_column_both_pass_through_a_star():
    parent = 'select 1 as id, 2 as "amount", 2 as tax'
    before = {"p": parent, "a": "select * from @p", "m": incremental('select "amount" + 1 as x from @a')}
    assert effects(changed(before, {"p": parent.replace("2", "3")}, "snowflake"))["m"] == "columns"


STARS = {"p": ROW, "a": "select * from @p"}


def test_a_new_reader_finds_an_unchanged_column_behind_a_star():
    assert changed(STARS, DEARER | {"m": "select id from @a"}).verdict == "changes"


@cases(
    ("sql", "effect", "columns"),
    {
        "passes it on": ("select * from @a", "columns", ["amount"]),
        "leaves it out": ("select * exclude (amount) from @a", "none", []),
    },
)
def test_a_parsed_reader_of_a_changed_column_behind_a_star(sql, effect, columns):
    impact = impact_of(changed(STARS | {"m": incremental(sql)}, DEARER), "m")
    assert (impact.effect, list(impact.changed)) == (effect, columns)


def test_an_edit_that_follows_a_parents_rename_is_reworded():
    outcome = changed(
        {"p": ROW, "m": "select amount as a from @p"},
        {"p": "select 1 as id, 2 as total", "m": "select total as a from @p"},
    )
    assert (impact_of(outcome, "m").effect, impact_of(outcome, "m").reworded) == ("none", True)


def test_a_comment_beside_a_parents_change_is_not_reworded():
    impact = impact_of(changed({"p": ROW, "m": IDS}, DEARER | {"m": f"{IDS} -- why"}), "m")
    assert (impact.reason, impact.reworded) == ("comments and layout only", False)


def test_a_contracts_column_that_jinja_may_give_is_in_doubt_for_its_type():
    sql = "select 1::int as id, {{ a.b() }}"
    outcome = changed({"m": contracted(sql, id="int")}, {"m": contracted(sql, id="int", amount="int")})
    assert (outcome.verdict, list(unchecked(outcome))) == ("unproved", ["m"])


@cases(
    "other",
    {"is the same": ROW, "has other rows": EMPTY, "may differ in any way": GARBLED},
)
def test_jinja_over_a_lost_column_is_not_understood_though_another_parent(other):
    before = {"p": ROW, "q": ROW, "m": "select {{ a.b() }} as x from @p, @q"}
    assert not impact_of(changed(before, {"p": "select 1 as id", "q": other}), "m").understood


def test_a_new_parent_that_gives_only_a_column_is_not_blamed_for_rows():
    outcome = changed({"p": ROW, "m": "select 1 as a"}, {"m": "select 1 as a, (select max(id) from @p) as b"})
    assert impact_of(outcome, "m").reason == "column b added"


BOUNDED = "select id from @p where id > {{ var('a') }}{% if is_incremental() %} and id > 0{% endif %}"


def test_a_var_that_compiles_otherwise_is_the_reason_beside_a_parents_rows():
    old, new = (compiled(BOUNDED, f"{IDS} where id > {each}", materialized="incremental") for each in (1, 2))
    impact = impact_of(changed({"p": ROW, "m": old}, {"p": EMPTY, "m": new}), "m")
    assert (impact.effect, impact.reason, impact.edited) == ("unknown", "a variable or a macro gives other SQL", True)


def test_an_edit_beside_one_changed_parent_of_two_is_not_blamed_for_its_rows():
    sql = "select p.id from @p as p, @q as q"
    impact = impact_of(
        changed({"p": ROW, "q": ROW, "m": sql}, {"p": EMPTY, "m": sql.replace("p.id", "p.id, 1 a")}), "m"
    )
    assert impact.reason == "rows: reads p; column a added"


def test_a_contracts_column_that_a_source_is_known_to_have_is_in_doubt_for_its_type():
    outcome = changed({"w": "select id from @raw"}, {"m": contracted("select * from @raw", id="int")})
    types = "an unwritten type in the SQL, and int declared"
    assert unchecked(outcome) == {"m": f"the type of id may not be that of its contract: {types}"}


@cases(("parent", "effect"), {"other rows": (EMPTY, "rows"), "a comment": (f"{ROW} -- why", "none")})
def test_a_python_model_two_steps_below_is_not_read_after(parent, effect):
    outcome = changed({"p": ROW, "a": IDS, "m": python_model("a")}, {"p": parent})
    assert (effects(outcome)["m"], outcome.impact.not_understood) == (effect, [])


def test_a_seeds_file_is_not_needed_for_its_description():
    outcome = changed({"s": node(kind="seed"), "c": "select id from @s"}, {"s": node(kind="seed", description="New.")})
    assert (effects(outcome), unchecked(outcome)) == ({"s": "none", "c": "none"}, {})


def test_a_likely_failure_leaves_no_proof_though_the_result_is_the_same():
    before = {"p": "select 1 as id, 2::int as amount", "m": "select id from (select id, amount * 2 as x from @p)"}
    assert effects(changed(before, {"p": "select 1 as id, '2'::text as amount"}))["m"] == "unknown"


def test_a_commented_table_leaves_its_reader_by_a_written_name_alone():
    assert effects(changed({"p": ROW, "m": "select id from main.p"}, {"p": f"{ROW} -- why"})) == {"p": "none"}


def test_an_unedited_model_on_a_cycle_is_not_called_edited():
    outcome = changed({"a": "select 1 x from @b", "b": "select 1 x from @a"}, {"a": "select 2 x from @b"})
    assert not impact_of(outcome, "b").edited


def test_a_commented_reader_of_a_commented_model_is_the_same():
    outcome = changed({"p": ROW, "m": IDS}, {"p": f"{ROW} -- why", "m": f"{IDS} -- why"})
    assert effects(outcome) == {"p": "none", "m": "none"}
