"""Using the page, and reading off it what a person would see."""

from contextlib import contextmanager
from urllib.parse import urlencode

_READ_LIT = """() => [...document.querySelectorAll(".row.lit")].map(
    (row) => `${row.closest(".box").ariaLabel}.${row.title}`)"""
_READ_MARKS = """() => Object.fromEntries([...document.querySelectorAll(".box")].map(
    (box) => [box.ariaLabel, box.querySelector(".box-heading .mark")?.innerText ?? ""]))"""
# Each edge is named by what its two ends touch on the screen, so one that misses its row has another name.
_READ_EDGES = """(style) => [...document.querySelectorAll(`.edges .edge-${style} .line`)].map((line) =>
    [[0, -3], [line.getTotalLength(), 9]].map(([length, nudge]) => {
        const point = line.getPointAtLength(length);
        const { x, y } = new DOMPoint(point.x + nudge, point.y).matrixTransform(line.getScreenCTM());
        const part = [...document.querySelectorAll(".row, .box-heading")].find((each) => {
            const frame = each.getBoundingClientRect();
            return frame.left <= x && x <= frame.right && Math.abs(frame.top + frame.height / 2 - y) < 1.5;
        });
        const node = part?.closest(".box").ariaLabel;
        return part?.matches(".row") ? `${node}.${part.title}` : node;
    }).join(" > "))"""
_FIND_LAYOUT_FAULTS = """() => {
    const boxes = [...document.querySelectorAll(".box")].map((box) => [box.ariaLabel, box.getBoundingClientRect()]);
    const faults = [];
    for (const [position, [name, one]] of boxes.entries()) {
        for (const [otherName, other] of boxes.slice(position + 1)) {
            const isApart = one.right <= other.left || other.right <= one.left
                || one.bottom <= other.top || other.bottom <= one.top;
            if (!isApart) faults.push(`${name} overlaps ${otherName}`);
        }
    }
    for (const pane of document.querySelectorAll("html, main, .panel, .bar")) {
        if (pane.scrollWidth > pane.clientWidth) faults.push(`${pane.className || pane.tagName} is too wide`);
    }
    return faults;
}"""


def address(name, column=None):
    """The link to a model of the project `shop`, or to a column of it."""
    fields = {"node": f"model.shop.{name}", "column": column}
    return "#" + urlencode({key: value for key, value in fields.items() if value is not None})


@contextmanager
def changing_view(tab):
    """Wait, after the block, until the page has drawn the view that the block led to."""
    old_view = tab.query_selector("main > *")
    yield
    old_view.wait_for_element_state("hidden")


def click(link):
    with changing_view(link.page):
        link.click()


def press(tab, key):
    with changing_view(tab):
        tab.keyboard.press(key)


def go_to(tab, link):
    with changing_view(tab):
        tab.evaluate("link => { location.hash = link; }", link)


def title(tab):
    return tab.locator("h1").inner_text()


def box(tab, name):
    return tab.get_by_role("group", name=name, exact=True)


def row(tab, name, column):
    return box(tab, name).locator(".row").and_(tab.get_by_title(column, exact=True))


def section(tab, heading):
    return tab.get_by_role("region", name=heading, exact=True)


def listed(tab, heading):
    return section(tab, heading).locator(".item-name").all_inner_texts()


def marks(tab):
    """The label on each box of the graph, or "" for one that has none."""
    return tab.evaluate(_READ_MARKS)


def drawn(tab):
    return set(marks(tab))


def lit(tab):
    return set(tab.evaluate(_READ_LIT))


def edges(tab, style):
    """Such as "orders.id > revenue.id" between rows, or "orders > revenue" between headings."""
    return set(tab.evaluate(_READ_EDGES, style))


def layout_faults(tab):
    return tab.evaluate(_FIND_LAYOUT_FAULTS)


def focused(tab):
    return tab.evaluate("document.activeElement.title || document.activeElement.innerText")
