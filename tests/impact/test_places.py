"""A break points at the word that fails, and says whom it reaches."""

from tests.support.projects import (
    cases,
    changed,
    generic,
    having,
    macro,
    node,
    project,
    said,
    semantic_model,
    table,
    unit_test_of,
    write_project_files,
)
from tests.support.samples import write

ROW = "select 1 as id, 2 as amount"
LOST = {"p": "select 1 as id"}


def place(reader, others=()):
    [found] = changed({"p": ROW, "m": reader, **dict(others)}, LOST).impact.broken
    return found.source and tuple(found.source[:3])


@cases(
    ("sql", "line", "column"),
    {
        "on the first line": ("select amount from @p", 1, 8),
        "in capitals, on the last line": ("select id from @p\nwhere AMOUNT", 2, 7),
        "past a line comment": ("-- select amount from\nselect amount from @p", 2, 8),
        "past a block comment": ("/*\nselect amount from @p\n*/ select amount from @p", 3, 11),
        "past a Jinja comment": ("{#\nselect amount from @p\n#} select amount from @p", 3, 11),
        "past a string that holds dashes": ("select '--' as a, amount from @p", 1, 19),
        "past a longer name": ("select 1 as amounts, 2 as net_amount, amount from @p", 1, 39),
        "past an alias of that name": ("with a as (select 1 as amount) select amount from @p", 1, 39),
        "past another table's column": ("select a.amount, P.amount from @p as p, @raw as a", 1, 20),
        "past it when quoted": ('select a."amount", p."amount" from @p as p, @raw as a', 1, 23),
        "bare, past a qualified one": ("select (select a.amount from other as a), amount from @p", 1, 43),
        "on the line that is most like the one that failed": (
            "with a as (select max(amount) as most from @raw)\nselect amount + id as x\nfrom @p",
            2,
            8,
        ),
        "at the macro that holds it": ("select {{ other() }},\n  {{ held() }} from @p", 2, 6),
        "at the top, if Jinja puts it together": ("\nselect {{ 'amo' ~ 'unt' }} from @p", 1, 1),
    },
)
def test_a_lost_column_is_found(sql, line, column):
    assert place(sql, macro("other", "id") | macro("held", "amount")) == ("models/m.sql", line, column)


def test_the_place_holds_the_word_and_its_line():
    [found] = changed({"p": ROW, "m": "select\n  amount\nfrom @p"}, LOST).impact.broken
    assert tuple(found.source[3:]) == (len("amount"), "  amount")


def test_a_file_that_was_edited_since_the_parse_is_not_counted_in():
    write_project_files({"models/m.sql": "\n\nselect 1"})
    assert place("select amount from @p") == ("models/m.sql", 1, 8)


@cases(
    ("fields", "file"),
    {
        "written on Windows": ({"original_file_path": "models\\m.sql"}, "models/m.sql"),
        "not recorded": ({"original_file_path": ""}, None),
    },
)
def test_the_file_when_its_path_is(fields, file):
    assert place(node("select amount from @p", **fields)) == (file and (file, 1, 8))


PROPERTIES = """\
models:
  - name: other
    columns:
      - {name: amount, data_tests: [unique]}
  - name: "p"  # the parent
    columns:
      - name: amount
        data_tests: [unique]
      - name: id
        data_tests: [{unique: {where: amount > 0}}]
unit_tests:
  - {name: other_test, model: p, expect: {rows: [{amount: 1}]}}
  - name: m
    model: p
    expect: {rows: [{amount: 1}]}
"""


def unique(column, **options):
    return having(generic("unique", "p", column, **options), name=f"unique_p_{column}", attached_node="model.shop.p")


@cases(
    ("reader", "line", "column"),
    {
        "a test of the column": (unique("amount"), 7, 15),
        "a test of another column": (unique("id", where="amount > 0"), 10, 39),
        "a unit test": (having(unit_test_of("p", expect=[{"amount": 1}]), fqn=["shop", "p", "m"]), 15, 22),
    },
)
def test_in_a_properties_file_it_is_found_under(reader, line, column):
    reader = having(reader, original_file_path="models/a.yaml")
    assert place(reader) is None
    write_project_files({"models/a.yaml": PROPERTIES})
    assert place(reader) == ("models/a.yaml", line, column)


def test_a_finding_points_at_a_model_before_a_test_and_never_into_another_project():
    consumer = write(project({"a": "select amount from @p"}, name="finance"), "finance.json").absolute()
    before = {"p": ROW, "a_test": node("select amount from @p", "test"), "z": "select amount from @p"}
    for nodes, file in ((before, "models/z.sql"), ({"p": ROW}, None)):
        findings = changed(nodes, LOST, consumers=[consumer]).findings
        assert [each.source and each.source.file for each in findings if each.rule == "broken-column"] == [file]


def test_each_lost_column_is_one_finding_however_far_it_is_passed():
    before = {"p": f"{ROW}, 3 as tax", "all": "select * from @p", "a": "select amount from @all"}
    outcome = changed(before | {"b": "select amount from @p", "c": "select tax from @p"}, LOST)
    messages = sorted(text.partition("\n")[0] for text in said(outcome, "broken-column"))
    assert messages == ["p no longer has amount", "p no longer has tax"]


def exposure(*parents, **fields):
    return node(kind="exposure", reads=parents, **{"owner": {"name": None, "email": None}, **fields})


def test_a_break_reaches_only_what_lies_below_its_reader():
    before = {"p": ROW, "m": "select amount from @p", "beside": exposure("p"), "below": exposure("m", type="ml")}
    assert "Reaches the ml below.\n" in said(changed(before, LOST), "broken-column")[0]


def test_what_a_change_affects():
    before = {
        "p": table(ROW, group="money"),
        "same": node("select id from @p", access="public", group="money"),
        "public": node("select amount from @p", access="public"),
        "money": node(kind="group", owner={"name": None, "email": ["a@shop", "b@shop"]}),
        "idle": node(kind="group"),
        "report": exposure("same", "public", type="notebook", owner={"name": "Ann", "email": "ann@shop"}),
        "quiet": exposure("same"),
        "totals": semantic_model("same", measures=["id"]),
        "t": generic("unique", "p", "amount") | {"config": {"group": "money"}},
    }
    outcome = changed(before, {"p": table(ROW.replace("2", "3"), group="money")})
    assert [tuple(each[1:]) for each in outcome.impact.affected] == [
        ("exposure", "report", "notebook", "Ann", ["model.shop.public"]),
        ("public_model", "public", "", "", ["model.shop.public"]),
        ("group", "money", "", "a@shop, b@shop", ["model.shop.p"]),
    ]
