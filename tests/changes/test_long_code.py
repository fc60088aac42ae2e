"""The diff of a model's code, however long it is."""

import pytest

from tests.support.diffing import TIDES, as_json, changed


def shown_diff(guard, old, new):
    """Return the diff in the JSON report for a model whose lines go from `old` to `new`."""
    changed(TIDES, "raw_code", "\n".join(old), "\n".join(new))
    return as_json(guard)["changes"][0]["reasons"][0]["diff"].splitlines()


def columns(count):
    """Return so many lines of a select list, all different."""
    return [f"column_{number}," for number in range(count)]


def test_a_diff_has_hunks_with_two_lines_around_each_and_no_file_names(guard):
    old = ["select", *columns(6), "from a"]
    lines = shown_diff(guard, old, [*old[:-1], "from b"])
    assert lines == ["@@ -6,3 +6,3 @@", " column_4,", " column_5,", "-from a", "+from b"]


def test_two_edits_far_apart_in_a_long_model(guard):
    old, new = ([f"select {name}", *columns(15_000), f"from {name}"] for name in "ab")
    changed_lines = [line for line in shown_diff(guard, old, new) if line[0] in "+-"]
    assert changed_lines == ["-select a", "+select b", "-from a", "+from b"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(columns(3_000), columns(3_000)[::-1], id="many edits in a long model"),
        pytest.param(columns(20_001), [*columns(20_001), "x"], id="one edit in a huge model"),
    ],
)
def test_code_past_the_limit_is_only_called_rewritten(guard, old, new):
    assert shown_diff(guard, old, new) == ["@@ rewritten @@"]
