"""Unit tests and the semantic layer name columns too."""

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    having,
    hooked,
    incremental,
    node,
    said,
    semantic_model,
    unit_test_of,
)

ROW = "select 1 as id, 2 as amount"
LOST = {"p": "select 1 as id"}
JOINED = "select p.id from @p as p, @q"
GIVEN = {"ref('p')": []}
AS_SQL = {"ref('p')": "select 1 as id"}
LATER = incremental("select id from @p {% if is_incremental() %}where id in (select id from @q){% endif %}")


def answer(outcome, name):
    if name in dict(broken(outcome)):
        return "breaks"
    return "unchecked" if name in doubts(outcome) else "fine"


def overriding(test, **macros):
    return having(test, overrides={"macros": macros})


@cases(
    ("test", "model", "expected"),
    {
        "reads a parent with no input": (unit_test_of("m", GIVEN), JOINED, "breaks"),
        "reads a source with none": (unit_test_of("m", GIVEN), "select p.id from @p p, @raw", "breaks"),
        "reads one that has one": (
            unit_test_of("m", GIVEN | {"source('till', 'receipts')": []}),
            "select p.id from @p p, @raw",
            "fine",
        ),
        "reads a parent that has one": (unit_test_of("m", GIVEN | {"ref('q')": []}), JOINED, "fine"),
        "reads it only in a hook": (
            unit_test_of("m", GIVEN),
            hooked("select id from @p", "analyze q") | {"reads": ["q"]},
            "fine",
        ),
        "reads it only in later builds": (unit_test_of("m", GIVEN), LATER, "fine"),
        "does, and is tested as one": (overriding(unit_test_of("m", GIVEN), is_incremental=True), LATER, "breaks"),
        "reads it where a macro is overridden": (overriding(unit_test_of("m", GIVEN), other=1), JOINED, "unchecked"),
        "had no input in the state either": (unit_test_of("m"), "select id + 1 as id from @p", "fine"),
        "reads what a SQL input lacks": (unit_test_of("m", AS_SQL), "select amount from @p", "breaks"),
        "reads what it has": (unit_test_of("m", AS_SQL), "select id + 1 as id from @p", "fine"),
        "reads what its star may give": (
            unit_test_of("m", {"ref('p')": "select * from a.b"}),
            "select amount from @p",
            "unchecked",
        ),
        "has an input that cannot be read": (
            unit_test_of("m", {"ref('p')": "select frm from from"}),
            "select amount from @p",
            "unchecked",
        ),
        "gives what a SQL expect lacks": (
            unit_test_of("m", GIVEN, "select 1 as id"),
            "select id, amount from @p",
            "breaks",
        ),
        "gives less than it has": (unit_test_of("m", GIVEN, ROW), "select amount from @p", "fine"),
        "is only commented": (unit_test_of("m", GIVEN, "select 1"), "select id from @p -- a", "fine"),
    },
)
def test_a_unit_test_whose_model(test, model, expected):
    outcome = changed({"p": ROW, "q": ROW, "m": "select id from @p", "t": test}, {"m": model})
    assert answer(outcome, "t") == expected
    assert len(said(outcome, "broken-unit-test")) == (expected == "breaks")


@cases(
    ("model", "old", "new", "expected"),
    {
        "a new test names a missing column": (ROW, None, [{"tpyo": 1}], "breaks"),
        "a new test names a known one": (ROW, None, [{"AMOUNT": 1}], "fine"),
        "an edit names one that a source may have": ("select * from @raw", [], [{"tpyo": 1}], "unchecked"),
        "an edit keeps one that it had": (ROW, [{"unseen": 1}], [{"unseen": 2}], "fine"),
    },
)
def test_a_fixtures_new_names_are_checked_when(model, old, new, expected):
    before = {"p": model, "t": old is not None and unit_test_of("p", expect=old)}
    assert answer(changed(before, {"t": unit_test_of("p", expect=new)}), "t") == expected


def metric(*parents, **parameters):
    return node(kind="metric", reads=parents, type_params=parameters)


METRICS = {
    "total": metric("s", measure={"name": "it"}),
    "other": metric("s", measure={"name": "another"}),
    "twice": metric("total"),
}


@cases(
    ("part", "metrics"),
    {"a measure": ("measures", "total, twice"), "a dimension": ("dimensions", "other, total, twice")},
)
def test_a_break_names_the_metrics_that_it_reaches_from(part, metrics):
    outcome = changed({"p": ROW, "s": semantic_model("p", **{part: ["amount * 2"]}), **METRICS}, LOST)
    assert (broken(outcome), outcome.verdict) == ([("s", "amount")], "breaks")
    assert f"Reaches the metrics {metrics}." in said(outcome, "broken-column")[0]


def test_a_metric_that_aggregates_a_column_itself_breaks_with_it():
    total = metric("s", expr="amount * 2", metric_aggregation_params={"semantic_model": "s", "agg": "sum"})
    outcome = changed(
        {"p": ROW, "s": semantic_model("p", entities=["id"]), "total": total, "twice": metric("total")}, LOST
    )
    assert [(each.unique_id, each.metrics) for each in outcome.impact.broken] == [
        ("metric.shop.total", ("metric.shop.total", "metric.shop.twice"))
    ]


@cases(
    ("model", "expression", "expected"),
    {
        "a missing column": (ROW, "amuont", "breaks"),
        "a known one": (ROW, "case when amount > 0 then 'tpyo' end", "fine"),
        "a constant": (ROW, "1", "fine"),
        "what a source may have": ("select * from @raw", "amuont", "unchecked"),
        "what cannot be read": (ROW, "{{ a }}", "unchecked"),
    },
)
def test_a_new_measure_of(model, expression, expected):
    before = {"p": model, "s": semantic_model("p")}
    assert answer(changed(before, {"s": semantic_model("p", measures=[expression])}), "s") == expected


def test_a_retyped_column_is_only_a_doubt():
    before = {"p": ROW, "s": semantic_model("p", measures=["amount"])}
    assert answer(changed(before, {"p": "select 1 as id, 'a' as amount"}), "s") == "unchecked"
