"""The page draws the near part of a large graph, and offers the rest. `benchmarks/page.py` has the times."""

import pytest

from tests.page.reading import address, box, click, drawn, edges, go_to, layout_faults, listed, lit, row, section
from tests.page.shops import write_shop
from tests.support.projects import node

pytestmark = pytest.mark.browser


def test_300_children_or_parents_are_drawn_a_few_at_a_time(open_page):
    readers = {f"reader_{number}": "select id from @hub" for number in range(300)}
    write_shop({"hub": "select 1 as id", **readers, "everyone": node(kind="exposure", reads=list(readers))})
    tab = open_page("inspect", at=address("hub", "id"))
    first = drawn(tab) & readers.keys()
    assert 4 <= len(first) <= 8
    tab.get_by_label(f"{300 - len(first)} more downstream of hub").click()
    assert len(drawn(tab) & readers.keys()) == len(first) + 12
    assert layout_faults(tab) == []

    for _ in range(3):
        section(tab, "Read by").get_by_role("button").click()
    assert set(listed(tab, "Read by")) == set(readers)
    go_to(tab, "#node=exposure.shop.everyone")
    assert tab.get_by_label("292 more upstream of everyone").is_visible()


def test_a_chain_1000_deep_is_counted_whole_and_drawn_in_part(open_page):
    chain = {f"step_{number}": f"select id from @step_{number - 1}" for number in range(1, 1000)}
    write_shop({"step_0": "select 1 as id", **chain})
    tab = open_page("inspect", at=address("step_0", "id"))
    assert "Reaches 999 columns in 999 models" in tab.inner_text(".lead")
    count = len(drawn(tab))
    assert count < 10
    tab.get_by_label(f"1 more downstream of step_{count - 1}").click()
    assert f"step_{count - 1}.id > step_{count}.id" in edges(tab, "value")
    tab.get_by_text("Draw more").click()
    assert len(drawn(tab)) == count + 2
    go_to(tab, address("step_999", "id"))
    assert section(tab, "From").locator(".count").inner_text() == "999"


def test_a_model_of_500_columns_is_folded_and_can_be_filtered(open_page):
    columns = ", ".join(f"{number} as c{number}" for number in range(500))
    write_shop({"wide": f"select {columns}", "copy": "select * from @wide"})
    tab = open_page("inspect", at=address("wide"))
    assert box(tab, "wide").locator("a.row").count() == 14
    tab.get_by_label("Filter the columns").fill("c499")
    click(section(tab, "Columns").get_by_role("link"))
    assert edges(tab, "value") == {"wide.c499 > copy.c499"}

    box(tab, "wide").get_by_text("486 more columns").click()
    click(row(tab, "wide", "c250"))
    assert box(tab, "wide").locator("a.row").count() == 500
    assert lit(tab) == {"wide.c250", "copy.c250"}
    assert 52 < row(tab, "wide", "c250").bounding_box()["y"] < 768


def test_long_names_that_differ_in_the_middle_still_differ_when_cut(open_page):
    names = [f"int_telemetry_events_{stage}_performance_by_day_and_browser" for stage in ("rc", "qa")]
    write_shop({"hub": "select 1 as id", **dict.fromkeys(names, "select id from @hub")})
    tab = open_page("inspect", at=address("hub"))
    assert len(set(tab.locator(".box-name").all_inner_texts())) == 3


def test_a_cycle_in_a_damaged_manifest_is_drawn(open_page):
    write_shop({"hen": "select id from @egg", "egg": "select id from @hen"})
    tab = open_page("inspect", at=address("hen"))
    assert drawn(tab) == {"hen", "egg"}
    assert layout_faults(tab) == []
