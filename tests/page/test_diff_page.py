"""The page of `diff`, in Chromium."""

import pytest

from tests.page.reading import (
    address,
    box,
    click,
    edges,
    go_to,
    layout_faults,
    listed,
    lit,
    marks,
    row,
    section,
    title,
)
from tests.page.shops import FORECAST, HOSTILE_NAMES, SHOP, hostile_shop
from tests.support.projects import contracted, having, project, written
from tests.support.samples import SAMPLES, write

pytestmark = pytest.mark.browser

DIFF = ("diff", "--state=prod")
RENAMED = {"stg": SHOP["stg"].replace("as amount", "as total")}
RESCALED = {"stg": SHOP["stg"].replace("100", "1000")}


def test_it_opens_on_the_verdict_and_the_breaks(open_page):
    tab = open_page("diff", SAMPLES / "renamed", "--state", SAMPLES / "clean", "--fail-on=breaking")
    assert title(tab) == "Breaks 2 models"
    assert "check fails" in tab.inner_text(".verdict")
    finding = tab.locator(".finding").first
    assert "stg_orders no longer has amount" in finding.inner_text()
    assert "models/marts/fct_refunds.sql:1" in finding.inner_text()
    assert marks(tab) == {
        "stg_orders": "changed",
        "fct_refunds": "broken",
        "fct_sales": "broken",
        "weekly_report": "may differ",
    }
    assert edges(tab, "broken") == {"stg_orders.amount > fct_refunds", "stg_orders.amount > fct_sales"}
    tab.set_viewport_size({"width": 390, "height": 844})
    assert layout_faults(tab) == []


def test_a_lost_column_is_followed_through_a_star_to_each_broken_line(open_page):
    written(SHOP, RENAMED)
    tab = open_page(*DIFF, "--show-values")
    click(tab.get_by_role("link", name="Follow amount"))
    assert "Renamed to total." in tab.inner_text(".lead")
    assert lit(tab) >= {"stg.amount", "passed.amount"}
    assert edges(tab, "broken") >= {"stg.amount > passed.amount", "passed.amount > revenue"}
    assert listed(tab, "Read by") == ["large", "revenue", "amount_is_set"]
    assert "models/revenue.sql:3\namount * 2 as doubled" in section(tab, "Read by").inner_text()
    go_to(tab, address("stg"))
    assert "as total" in section(tab, "Edit").locator(".gained").inner_text()


def test_only_what_is_proved_is_marked_the_same(open_page):
    written(SHOP | {"apart": "select 1 as id"}, RESCALED)
    tab = open_page(*DIFF, at=address("stg"))
    expected = {"stg": "changed", "states": "proved the same", "large": "may differ", "till.receipts": ""}
    assert marks(tab).items() >= expected.items()
    assert row(tab, "stg", "amount").locator(".mark").inner_text() == "changed"
    assert row(tab, "stg", "status").locator(".mark").inner_text() == "same"
    go_to(tab, address("large"))  # Its rows may differ, so none of its columns is proved.
    assert box(tab, "large").locator(".is-same").count() == 0
    go_to(tab, address("apart"))
    assert marks(tab) == {"apart": ""}
    assert "The change does not reach it." in tab.inner_text(".lead")


def test_nothing_at_or_below_a_doubt_is_marked_the_same(open_page):
    before = SHOP | FORECAST | {"plan": "select status from @forecast"}
    written(before, {"states": "select upper(status) as state from @stg"})
    tab = open_page(*DIFF)
    assert title(tab).startswith("Unproved")
    assert "Python model" in section(tab, "Not checked").inner_text()
    assert marks(tab) == {"states": "changed", "forecast": "unchecked", "plan": "may differ"}
    go_to(tab, address("plan"))
    assert "inherits that doubt" in tab.inner_text(".lead")
    assert box(tab, "plan").locator(".is-same").count() == 0


def test_each_mark_has_a_shape_of_its_own(open_page):
    before = SHOP | FORECAST | {"old": "select 1 as id", "ids": "select id from @stg"}
    written(before, RENAMED | {"old": None, "new": "select 'a' as name", "states": "select 1 as one from @stg"})
    tab = open_page(*DIFF)
    read_shapes = "marks => marks.map((mark) => [mark.innerText, mark.querySelector('use').getAttribute('href')])"
    shapes = dict(tab.locator("summary .mark").evaluate_all(read_shapes))
    assert list(shapes) == ["broken", "unchecked", "removed", "changed", "added", "may differ", "proved the same"]
    assert len(set(shapes.values())) == len(shapes)


def test_a_removed_model_and_its_reader_in_another_project_are_drawn(open_page):
    written({"orders": having(contracted("select 1 as id", id="int"), access="public")}, {"orders": None})
    write(project({"report": "select id from @orders"}, name="other"), "other/manifest.json")
    tab = open_page(*DIFF, "--consumer=other")
    assert marks(tab)["report"] == "broken"
    assert edges(tab, "broken") == {"orders > report"}
    click(box(tab, "report").get_by_role("link"))
    assert "in project other" in tab.inner_text(".lead")
    assert "reads orders, which is gone" in tab.inner_text(".lead")


def test_a_column_that_another_project_reads_is_followed_there(open_page):
    written({"orders": "select 1 as id, 2 as amount"}, {"orders": "select 1 as id"})
    other = {"passed": "select * from @orders", "report": "select amount from @passed"}
    write(project(other, name="other"), "other/manifest.json")
    tab = open_page(*DIFF, "--consumer=other", at=address("orders", "amount"))
    assert edges(tab, "broken") == {"orders.amount > passed.amount", "passed.amount > report"}
    assert listed(tab, "Read by") == ["report"]


def test_a_column_that_never_was_is_not_called_removed(open_page):
    written(SHOP, {"states": "select statsu from @stg"})
    tab = open_page(*DIFF)
    assert row(tab, "stg", "statsu").locator(".mark").inner_text() == "not there"
    assert edges(tab, "broken") == {"stg.statsu > states"}


def test_with_no_answer_it_shows_the_verdict_and_why(open_page):
    written(SHOP, RENAMED)
    write([], "prod/manifest.json")
    tab = open_page(*DIFF)
    assert title(tab) == "Unproved: the manifests could not be compared"
    assert "error" in tab.locator(".finding").first.inner_text()
    assert marks(tab) == {}


def test_without_impact_nothing_is_proved_and_the_page_says_so(open_page):
    written(SHOP, RESCALED)
    tab = open_page(*DIFF, "--no-impact")
    assert "the SQL was not checked" in title(tab)
    assert {name: mark for name, mark in marks(tab).items() if mark} == {"stg": "changed"}
    go_to(tab, address("states"))
    assert "does not reach" not in tab.inner_text(".lead")
    assert "Its columns were not read" in tab.inner_text(".lead")


def test_no_change_is_the_verdict_alone(open_page):
    written(SHOP, {})
    tab = open_page(*DIFF)
    assert (title(tab), marks(tab)) == ("Same: no changes", {})


def test_hostile_names_stay_text_in_the_breaks(open_page):
    written(hostile_shop(), hostile_shop([]))
    tab = open_page(*DIFF, "--show-values")
    tab.locator(".findings + .more").first.click()
    messages = tab.locator(".finding h2").all_inner_texts()
    assert {f"base no longer has {name}" for name in HOSTILE_NAMES[:5]} <= set(messages)
    assert tab.locator("main img, main script").count() == 0
    assert layout_faults(tab) == []
