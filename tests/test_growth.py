"""Large inputs cost in proportion to their size. Work is counted in calls, and memory in bytes, so no clock matters."""

import cProfile
import tracemalloc
from functools import partial
from pathlib import Path

from manifest_guard import diff
from manifest_guard.sql import relations, wide_tables
from tests.support.projects import broken, cases, changed, effects, generic, having, project, table, written
from tests.support.samples import write


def count_calls(run):
    with cProfile.Profile() as profile:
        run()
    return sum(entry.callcount for entry in profile.getstats())


def measure_peak(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_diff(**options):
    return diff("target/manifest.json", state=Path("prod").absolute(), **options)


def assert_linear(prepare, size):
    """`prepare(size)` writes the manifests and gives the options. The third part must cost what the second did."""
    run_diff(**prepare(3))  # This one pays for the imports.
    first, second, third = (count_calls(partial(run_diff, **prepare(size * parts))) for parts in (1, 2, 3))
    assert third - second < 1.06 * (second - first)


def list_columns(prefix, count, item="{}"):
    return ",\n".join(item.format(f"{prefix}{number}") for number in range(count))


@cases(
    "term, engine",
    {
        "path": ("path:models/m{}.sql", "1.12"),
        "path on v2": ("path:models/m{}.sql", "2.0"),
        "tag": ("tag:t{}", "1.12"),
        "config": ("config.schema:s{}", "1.12"),
    },
)
def test_a_term_for_each_model_does_not_try_every_model(term, engine):
    def prepare(count):
        models = {f"m{n}": having(table("select 1", schema=f"s{n}"), tags=[f"t{n}"]) for n in range(count)}
        written(models, {})
        return {"select": [term.format(number) for number in range(count)], "engine": engine, "impact": False}

    assert len(run_diff(**prepare(5)).selection) == 5
    assert_linear(prepare, 25)


def test_the_reader_of_a_lost_column_does_not_go_through_all_the_others():
    def count(width, readers):
        wide = f"select {list_columns('c', width, '1 as {}')}"
        written(
            {"wide": wide} | {f"m{n}": f"select c{n} from @wide" for n in range(readers)}, {"wide": "select 2 as b"}
        )
        assert len(broken(run_diff())) == readers  # This run also fills the caches.
        return count_calls(run_diff)

    assert count(200, 12) - count(200, 2) < 1.1 * (count(20, 12) - count(20, 2))


def test_each_of_many_aggregates_does_not_list_the_other_aliases():
    def prepare(count):
        sql = f"select {list_columns('c', count, 'sum(x) as {}')} from @raw"
        written({"sums": sql}, {"sums": f"{sql} where x > 0"})
        return {}

    assert_linear(prepare, 40)


def test_the_page_does_not_go_through_every_column_for_each_lost_one(guard):
    def count(width):
        before = {
            "wide": f"select {list_columns('c', width, '1 as {}')}",
            "m": f"select {list_columns('c', width)} from @wide",
        }
        written(before, {"wide": "select 2 as other"})
        command = partial(guard, "diff", "target", "--state=prod", "--format=html")
        assert command().code == 0  # This run also fills the caches.
        return count_calls(command)

    first, second, third = map(count, (60, 120, 180))
    assert third - second < 1.06 * (second - first)


def test_the_breaks_in_one_long_line_share_its_text():
    wide = list_columns("c", 100, "1 as {}")
    reader = f"-- One line follows.\nselect {list_columns('c', 100).replace(chr(10), ' ')} from @wide"
    outcome = changed({"wide": f"select {wide}", "reader": reader}, {"wide": "select 1 as other"})
    places = [each.source for each in outcome.impact.broken]
    assert len({place.column for place in places}) == 100
    assert len({id(place.excerpt) for place in places}) == 1


def test_the_unused_columns_of_a_chain_are_not_tried_down_all_of_it_for_each_model(guard):
    def count(length):
        chain = {f"m{n + 1}": f"select * from @m{n}" for n in range(length)}
        ends = {"m0": "select 1 as read, 2 as tested, 3 as spare", "last": f"select read from @m{length}"}
        write(project(chain | ends | {"test": generic("not_null", "m1", "tested")}), "target/manifest.json")
        columns = guard("inspect", "target", "--columns", "--format=json").json["columns"]
        unused = [columns[f"model.shop.m{n}"]["unused"] for n in range(length + 1)]
        assert unused == [["spare"], *[["tested", "spare"]] * length]
        return count_calls(partial(guard, "inspect", "target", "--columns", "--format=json"))

    first, second, third = map(count, (6, 10, 14))
    assert third - second < 1.06 * (second - first)


def write_wide_chain(length, select):
    """Write a chain of models under one of 250 columns, which loses its last."""
    chain = {f"m{n + 1}": f"select {select.format(n)} from @m{n} limit 9" for n in range(length)}
    before, after = (f"select {list_columns('c', count, '1 as {}')}" for count in (250, 249))
    written({"m0": before, **chain}, {"m0": after})


def measure_bytes_for_a_column_of_a_model(run, select):
    peaks = []
    for length in (2, 6, 18):  # The first pays for the imports.
        write_wide_chain(length, select)
        peaks.append(measure_peak(partial(run, length)))
    return (peaks[2] - peaks[1]) / (12 * 250)


@cases("select", {"a plain star": "*", "a star and one more": "*, 1 as more{}"})
def test_diff_holds_no_copy_of_each_column_for_each_model(monkeypatch, select):
    monkeypatch.setattr(relations, "_MOST_COLUMNS", 1000)
    assert measure_bytes_for_a_column_of_a_model(lambda _: run_diff(), select) < 120
    assert effects(run_diff())["m18"] == "columns"


def test_inspect_holds_no_copy_of_each_column_for_each_model(monkeypatch, guard):
    monkeypatch.setattr(relations, "_MOST_COLUMNS", 1000)
    monkeypatch.setattr(wide_tables, "_MOST_KEPT_COLUMNS", 500)

    def ask(length):
        assert (
            len(guard("inspect", "target", f"m{length}", "--column=c1", "--format=json").json["column"]["from"])
            == length
        )

    assert measure_bytes_for_a_column_of_a_model(ask, "*") < 120
