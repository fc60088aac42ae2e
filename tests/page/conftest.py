from pathlib import Path

import pytest

from tests.page.chromium import running_chromium

LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="session")
def browser():
    with running_chromium() as running:
        yield running


@pytest.fixture(scope="session")
def shared_tab(browser):
    """Opening a tab takes longer than most tests do, so they share one."""
    tab = browser.new_page(offline=True)
    tab.set_default_timeout(15_000)
    return tab


@pytest.fixture
def open_page(shared_tab, guard):
    """Run a command with `--format html`, and open what it prints: `open_page("inspect", at="#search=id")`.

    The test fails if the page logs an error, as it does when its policy blocks something, or asks for another file.
    """
    path, faults = Path("page.html").absolute(), []

    def note_request(request):
        if not request.url.startswith((path.as_uri(), "data:")):
            faults.append(request.url)

    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda message: faults.append(message.text),
        "request": note_request,
    }
    for event, listener in listeners.items():
        shared_tab.on(event, listener)
    shared_tab.set_viewport_size(LAPTOP)
    shared_tab.emulate_media(color_scheme="light")

    def run(*arguments, at=""):
        done = guard(*arguments, "--format=html")
        assert done.out.startswith("<!doctype html>"), done.err
        path.write_text(done.out, encoding="ascii")
        shared_tab.goto("about:blank")
        shared_tab.goto(path.as_uri() + at)
        return shared_tab

    yield run
    for event, listener in listeners.items():
        shared_tab.remove_listener(event, listener)
    assert faults == []
