"""The page of `inspect`, in Chromium."""

import subprocess

import pytest

from tests.page.reading import (
    address,
    box,
    changing_view,
    click,
    drawn,
    edges,
    focused,
    go_to,
    layout_faults,
    listed,
    lit,
    press,
    row,
    section,
    title,
)
from tests.page.shops import FORECAST, HOSTILE_NAMES, SHOP, hostile_shop, write_shop
from tests.support.samples import SAMPLES

pytestmark = pytest.mark.browser


@pytest.fixture(autouse=True)
def shop(isolated):
    write_shop()


def test_it_opens_on_the_most_read_the_unused_and_the_hidden(open_page):
    tab = open_page("inspect")
    assert "6 models" in " ".join(tab.locator(".tiles").inner_text().split())
    assert listed(tab, "Most read")[0] == "stg"
    assert "spare" in section(tab, "Unused columns").inner_text()
    assert listed(tab, "May have more columns") == ["till.receipts"]


@pytest.mark.parametrize("sample", ["clean", "old", "v2"])
def test_a_real_manifest_is_drawn_with_no_test_as_a_box(open_page, sample):
    tab = open_page("inspect", SAMPLES / sample, at=address("fct_sales"))
    assert {"stg_orders > fct_sales", "fct_sales > weekly_report"} <= edges(tab, "plain")
    assert listed(tab, "Tests")
    assert drawn(tab).isdisjoint(listed(tab, "Tests"))
    assert layout_faults(tab) == []


def test_a_click_lights_a_column_s_way_in_both_directions(open_page):
    tab = open_page("inspect", at=address("stg"))
    assert lit(tab) == set()
    click(row(tab, "stg", "amount"))
    assert lit(tab) >= {"till.receipts.cents", "stg.amount", "passed.amount", "revenue.doubled"}
    assert edges(tab, "value") >= {
        "till.receipts.cents > stg.amount",
        "stg.amount > passed.amount",
        "passed.amount > revenue.doubled",
    }
    assert edges(tab, "steps") == {"stg.amount > large.in a filter"}
    assert not any(name.endswith((".id", ".status")) for name in lit(tab))
    assert "summary" in listed(tab, "Reaches")
    assert listed(tab, "May read it") == ["board"]


def test_the_readers_are_listed_with_their_lines_also_through_a_star(open_page):
    tab = open_page("inspect", at=address("stg", "amount"))
    assert listed(tab, "Read by") == ["large", "revenue", "amount_is_set"]
    said = section(tab, "Read by").inner_text()
    assert "as doubled; through the * of passed" in said
    assert "models/revenue.sql:3" in said
    assert tab.locator(".excerpt").count() == 0


def test_show_values_adds_the_text_of_the_lines_and_the_code(open_page):
    tab = open_page("inspect", "--show-values", at=address("passed", "amount"))
    excerpt = section(tab, "Read by").locator(".excerpt")
    assert (excerpt.inner_text(), excerpt.locator("mark").inner_text()) == ("amount * 2 as doubled", "amount")
    go_to(tab, address("passed"))
    assert "select * from {{ ref('stg') }}" in section(tab, "Code").inner_text()


def test_only_a_column_that_is_proved_unused_is_called_so(open_page):
    tab = open_page("inspect", at=address("stg", "spare"))
    assert "Nothing in this project reads it" in tab.inner_text("main")
    go_to(tab, address("summary", "total"))
    assert "Nothing in this project" not in tab.inner_text("main")
    assert tab.inner_text(".command code") == "manifest-guard inspect summary --column total"


def test_what_is_not_known_is_said(open_page):
    write_shop(SHOP | FORECAST | {"everything": "select * from @raw"})
    tab = open_page("inspect", at=address("states", "status"))
    assert "Python model" in section(tab, "May read it").inner_text()
    assert edges(tab, "unknown") == {"states.status > forecast"}
    go_to(tab, address("everything"))
    assert "It may have more columns than are listed" in tab.inner_text(".lead")
    go_to(tab, "#node=source.shop.till.receipts&column=cents")
    assert "known only because another node reads it" in tab.inner_text(".lead")


def test_links_can_be_shared_and_back_works(open_page):
    tab = open_page("inspect")
    click(section(tab, "Most read").get_by_role("link", name="stg"))
    click(row(tab, "stg", "amount"))
    click(row(tab, "passed", "amount"))
    assert tab.url.endswith(address("passed", "amount"))
    way = lit(tab)
    tab.reload()
    assert (title(tab), lit(tab)) == ("amount", way)

    titles = []
    for _ in range(3):
        with changing_view(tab):
            tab.go_back()
        titles.append(title(tab))
    assert titles == ["amount", "stg", "shop"]


def test_a_link_that_leads_nowhere_says_so(open_page):
    tab = open_page("inspect", at="#node=model.other.revenue")
    assert (title(tab), listed(tab, "Names like it")) == ("Not in this page", ["revenue"])
    go_to(tab, address("stg", "gone"))
    assert "knows no column gone" in tab.inner_text(".lead")
    go_to(tab, "#%E0%A4%A&&=")
    assert title(tab) == "shop"


def test_it_opens_on_what_inspect_was_asked_about(open_page):
    tab = open_page("inspect", "stg", "--column=amount")
    assert "stg.amount" in lit(tab)
    click(tab.locator("#home"))
    assert title(tab) == "shop"
    tab = open_page("inspect", "--select=revenue large")
    assert sorted(listed(tab, "Selected")) == ["large", "revenue"]
    assert drawn(tab) >= {"large", "revenue"}


def test_the_keyboard_alone_searches_and_follows_a_column(open_page):
    tab = open_page("inspect")
    tab.keyboard.type("/s")
    tab.keyboard.press("ArrowDown")
    second = tab.get_by_role("option").nth(1)
    assert second.get_attribute("aria-selected") == "true"
    tab.keyboard.type("tg")
    press(tab, "Enter")
    assert focused(tab) == "stg"

    for key in ("Tab", "Enter", "ArrowDown", "ArrowDown"):  # The first stop is "Skip to the graph".
        tab.keyboard.press(key)
    assert focused(tab) == "amount"
    assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    press(tab, "Enter")
    tab.keyboard.press("ArrowLeft")
    assert focused(tab) == "cents"
    press(tab, "Escape")
    assert (title(tab), lit(tab)) == ("stg", set())


def test_search_finds_a_column_of_a_model(open_page):
    tab = open_page("inspect")
    tab.fill("#search", "no such thing")
    assert "No node or known column" in tab.inner_text("#matches")
    tab.fill("#search", "PASS.amo")
    assert tab.locator("#matches .item-name").all_inner_texts() == ["passed.amount"]
    click(tab.get_by_role("option"))
    assert tab.url.endswith(address("passed", "amount"))


def test_hostile_names_stay_text_and_work_in_links_and_commands(open_page):
    write_shop(hostile_shop())
    tab = open_page("inspect", "--show-values")
    for name in HOSTILE_NAMES:
        shown = name.replace("\u202e", r"\u202e").replace("\u200f", r"\u200f")
        tab.fill("#search", name)
        press(tab, "Enter")
        assert title(tab) == shown
        click(tab.locator(".subject a.row"))
        assert lit(tab) == {f"base.{shown}", f"{shown}.{shown}"}
        assert layout_faults(tab) == []

        arguments = tab.text_content(".command code").removeprefix("manifest-guard inspect ")
        words = subprocess.check_output(["bash", "-c", rf"printf '%s\n' {arguments}"]).decode().splitlines()
        assert words in ([name, "--column", name], [f"model.shop.{name}", "--column", name])
    assert tab.locator("main img, main script").count() == 0


def test_it_follows_the_system_s_theme_and_can_be_switched(open_page):
    def is_dark():
        colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    tab = open_page("inspect")
    assert not is_dark()
    tab.emulate_media(color_scheme="dark")
    assert is_dark()
    tab.click("#theme")
    assert not is_dark()


def test_it_fits_a_phone_with_the_chosen_column_in_sight(open_page):
    tab = open_page("inspect", "--show-values")
    tab.set_viewport_size({"width": 390, "height": 844})
    assert layout_faults(tab) == []
    go_to(tab, address("stg", "amount"))
    assert layout_faults(tab) == []
    frame = row(tab, "stg", "amount").bounding_box()
    assert 0 <= frame["x"] <= 390 - frame["width"]
    assert 0 <= frame["y"] <= 844 - frame["height"]


def test_the_graph_can_be_zoomed_and_dragged(open_page):
    tab = open_page("inspect", at=address("stg"))
    fitted = box(tab, "stg").bounding_box()
    for _ in range(3):
        tab.get_by_label("Zoom in").click()
    zoomed = box(tab, "stg").bounding_box()
    assert zoomed["width"] > fitted["width"]
    tab.mouse.move(700, 60)
    tab.mouse.down()
    tab.mouse.move(750, 60)
    tab.mouse.up()
    assert box(tab, "stg").bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=1)
    tab.get_by_label("Fit the whole graph").click()
    assert box(tab, "stg").bounding_box() == pytest.approx(fitted, abs=1)
