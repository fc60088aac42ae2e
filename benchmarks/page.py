"""Time the HTML page in Chromium, on 5,000 models and on a model of 500 columns: `python -m benchmarks.page`.

It needs `.[test,browser]` and Chromium. Each time runs from the action until the frame after it has been drawn.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.page.chromium import running_chromium
from tests.page.reading import address
from tests.support.projects import generic, project
from tests.support.samples import write

MODELS, COLUMNS, WIDE_COLUMNS = 5000, 15, 500
_TIME = """async (act) => {
    const start = performance.now();
    await act();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""
_TYPE = """(text) => (TIME)(() => {
    const input = document.getElementById("search");
    input.value = text;
    input.dispatchEvent(new Event("input"));
})""".replace("TIME", _TIME)
_CLICK = """(selector) => (TIME)(() => new Promise((done) => {
    const control = document.querySelector(selector);
    if (control.href) addEventListener("hashchange", done, { once: true });
    control.click();
    if (!control.href) done();
}))""".replace("TIME", _TIME)
_SINCE_NAVIGATION = f"async () => {{ await ({_TIME})(() => null); return performance.now(); }}"


def draw_models():
    """Return models that each join two earlier ones and have one test, so that a column of the first reaches all."""
    chance = random.Random(0)
    names = [f"measure_{number}" for number in range(1, COLUMNS)]
    nodes = {"model_0": f"select id, {', '.join(names)} from @raw"}
    for number in range(1, MODELS):
        first, second = (f"model_{chance.randrange(number)}" for _ in range(2))
        columns = ",\n".join(f"  a.{name} + b.{name} as {name}" for name in names)
        nodes[f"model_{number}"] = f"select\n  a.id,\n{columns}\nfrom @{first} as a\njoin @{second} as b on a.id = b.id"
        nodes[f"not_null_model_{number}_id"] = generic("not_null", f"model_{number}", "id")
    wide_names = [f"field_{number}" for number in range(WIDE_COLUMNS)]
    nodes["wide"] = f"select {', '.join(f'id + 1 as {name}' for name in wide_names)} from @model_0"
    nodes["wide_reader"] = f"select {', '.join(wide_names)} from @wide"
    return nodes


def write_page(path, *arguments):
    """Run a command, and print how long it took and how large its page is."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "manifest_guard", *arguments, "--format=html"]
    path.write_bytes(subprocess.check_output(command, cwd=path.parent))
    print(f"`{' '.join(arguments)}`: {time.perf_counter() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
    return path.as_uri()


def time_actions(browser, inspect_page, diff_page):
    """Yield each action with its milliseconds, in a new tab."""
    tab = browser.new_page(viewport={"width": 1366, "height": 768})
    tab.goto(inspect_page)
    yield "Open the page of `inspect`", tab.evaluate(_SINCE_NAVIGATION)
    yield "Type the first letter of a search", tab.evaluate(_TYPE, "m")
    yield "Search for a column that every model has", tab.evaluate(_TYPE, "measure_7")
    yield "Open the model with most children", tab.evaluate(_CLICK, "[aria-label='Most read'] a")
    tab.goto(inspect_page + address("model_0"))
    tab.wait_for_selector(".subject[aria-label='model_0']")
    yield "Light a column that reaches every model", tab.evaluate(_CLICK, ".subject [title='measure_7']")
    tab.goto(inspect_page + address("wide"))
    tab.wait_for_selector(".subject[aria-label='wide']")
    yield f"Unfold {WIDE_COLUMNS} columns", tab.evaluate(_CLICK, ".subject .rest")
    yield "Light one of them", tab.evaluate(_CLICK, ".subject [title='field_250']")
    tab.close()
    tab = browser.new_page(viewport={"width": 1366, "height": 768})
    tab.goto(diff_page)
    yield "Open the page of a `diff` that reaches every model", tab.evaluate(_SINCE_NAVIGATION)
    tab.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, nodes = Path(temporary), draw_models()
        write(project(nodes), folder / "prod/manifest.json")
        edit = {"model_0": nodes["model_0"].replace("measure_7", "measure_7 * 2 as measure_7")}
        write(project(nodes | edit), folder / "target/manifest.json")
        inspect_page = write_page(folder / "inspect.html", "inspect")
        diff_page = write_page(folder / "diff.html", "diff", "--state=prod")
        with running_chromium() as browser:
            rounds = [dict(time_actions(browser, inspect_page, diff_page)) for _ in range(options.rounds)]
            print(f"\n| Chromium {browser.version} | Median ms | Slowest ms |\n| --- | ---: | ---: |")
    for action in rounds[0]:
        times = [each[action] for each in rounds]
        print(f"| {action} | {median(times):,.0f} | {max(times):,.0f} |")


if __name__ == "__main__":
    main()
