"""The `--help` of every command, as an 80-column terminal shows it."""

import re
import shlex

import pytest

from manifest_guard.cli.app import COMMANDS


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_the_list_of_commands_cuts_no_sentence_short(guard):
    rows = guard("--help").out.partition("Commands:\n")[2].splitlines()
    assert [row.split()[0] for row in rows] == list(COMMANDS)
    assert not [row for row in rows if row.endswith("...")]


@pytest.mark.parametrize("command", ["", *COMMANDS, "engines learn"])
def test_the_help_fits_and_its_examples_use_real_options(guard, command):
    text = guard(*command.split(), "--help").out
    assert max(map(len, text.splitlines())) <= 80
    examples = re.findall(r"^    manifest-guard (.*)", text, re.MULTILINE)
    assert examples
    for example in examples:
        # With `--help`, the options are parsed and the command is not run. What follows ` -- ` is for dbt.
        run = guard(*shlex.split(example.partition(" -- ")[0]), "--help")
        assert run.code == 0, run.err
