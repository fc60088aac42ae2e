"""The diff of a model's code, however long it is."""

import difflib
import random

import pytest

from tests.support.diffing import TIDES, as_json, changed


def shown_diff(guard, old, new):
    changed(TIDES, "raw_code", "\n".join(old), "\n".join(new))
    return as_json(guard)["changes"][0]["reasons"][0]["diff"].splitlines()


@pytest.mark.parametrize("line", ["column_{},".format, "x,".format], ids=["distinct", "alike"])
def test_two_edits_far_apart_in_a_long_model(guard, line):
    old, new = ([f"select {side}", *map(line, range(1200)), f"from {side}"] for side in "ab")
    changed_lines = [each for each in shown_diff(guard, old, new) if each[0] in "+-"]
    assert changed_lines == ["-select a", "+select b", "-from a", "+from b"]


@pytest.mark.parametrize("seed", range(8))
def test_a_diff_turns_the_old_code_into_the_new(guard, seed):
    chance = random.Random(seed)
    old = [f"line {chance.randrange(2000)}" for _ in range(chance.choice([12, 1500]))]
    new = list(old)
    for _ in range(6):
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(3)] = chance.choices([*old, "new"], k=chance.randrange(1, 3))
    lines, patched, position = shown_diff(guard, old, new), [], 0
    for line in lines:
        if line[0] == "@":
            start = int(line[4:].split()[0].partition(",")[0]) - 1
            patched, position = patched + old[position:start], start
        else:
            assert line[0] == "+" or old[position] == line[1:]
            patched, position = patched + [line[1:]] * (line[0] != "-"), position + (line[0] != "+")
    assert patched + old[position:] == new
    assert len(lines) <= 2 * len(list(difflib.unified_diff(old, new, n=2)))
