"""What real engines wrote and selected for edits to one project, kept so that the quick tests need no dbt.

To add a case, write a module in `suites/` with a list `SCENARIOS`, and run `python -m tests.recorded`.
test_recorded_selections.py then holds `diff` to dbt's answers, and `recording()` gives any test the two manifests.
"""

import hashlib
import json
import lzma
import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tests.differential.selection import SELECTORS, Case

ANSWERS = Path(__file__).with_name("answers")
V1, V2 = "1.12", "2.0.0a4"


class Scenario(NamedTuple):
    name: str
    case: Case
    engines: tuple = (V1, V2)
    """Each is an engine, or `ENGINE-from-WRITER` where another one writes the state."""
    generated: bool = False
    """Whether an edit that the engine will not parse is left out. Otherwise it is an error."""
    selectors: tuple = SELECTORS
    """Each costs a run of `dbt ls` to record."""
    reads_project: bool = False
    """Whether `diff` is given the project's files too."""

    @property
    def digest(self):
        return hashlib.sha256(repr(self.case).encode()).hexdigest()[:12]

    def is_recorded_in(self, recorded):
        return (recorded.digest, tuple(recorded.selected)) == (self.digest, self.selectors)


class Recording(NamedTuple):
    digest: str
    """Of the edits, to tell that they have changed since."""
    refused: list
    """The places whose edits were left out."""
    state: str
    local: str
    """The text of each manifest."""
    selected: dict
    """What `dbt ls` gave for each state selector. None where it stopped."""


@cache
def scenarios_by_suite():
    names = (module.name for module in pkgutil.iter_modules([str(ANSWERS.with_name("suites"))]))
    return {name: import_module(f"{__name__}.suites.{name}").SCENARIOS for name in names}


def engine_and_writer(engines):
    engine, _, writer = engines.partition("-from-")
    return engine, writer or engine


@cache
def recordings(suite):
    """By engines and name. The manifests are so alike that xz keeps little more than the first and the differences."""
    path = ANSWERS / f"{suite}.jsonl.xz"
    lines = lzma.decompress(path.read_bytes()).splitlines() if path.exists() else ()
    return {(engines, name): Recording(*fields) for engines, name, *fields in map(json.loads, lines)}


def recording(suite, name, engines):
    found = recordings(suite).get((engines, name))
    assert found, f"{name} is not recorded on {engines}: run `python -m tests.recorded {suite}`"
    return found


def save(suite, recorded):
    text = "".join(json.dumps([*key, *recorded[key]]) + "\n" for key in sorted(recorded))
    partial = ANSWERS / f"{suite}.partial"
    partial.write_bytes(lzma.compress(text.encode()))
    partial.replace(ANSWERS / f"{suite}.jsonl.xz")
