"""What `engines learn` does without a working dbt, and how it words differences."""

import json
import os
import sys
from pathlib import Path

import pytest

from manifest_guard.engines.learning.differences import find_differences
from manifest_guard.engines.schemas import SHIPPED, read_schema
from tests.support.samples import SAMPLES

# Parses as 2.0.0a4 does, then says the same of every state.
IMPOSTOR = """#!{python}
import json, os, shutil, sys
json.dump(dict(os.environ), open({log!r}, "w"))
if sys.argv[1] == "parse":
    shutil.copytree({sample!r}, "target")
print({says!r})
"""


def learn(guard, dbt):
    """Run `engines learn`, which must fail and leave no file, and return what it printed as its error."""
    run = guard("engines", "learn", "--dbt", dbt, "--name=x", "-o", "out/x.json")
    assert (run.code, list(Path().glob("out/*"))) == (2, [])
    return run.err


@pytest.mark.skipif(os.name != "posix", reason="needs a script as an executable")
@pytest.mark.parametrize(
    ("says", "problem"),
    [("manifest_guard_canary", "does not mind"), ("Broken!", "refuses an empty manifest (Broken!)")],
)
def test_it_stops_if_it_cannot_tell_a_load_from_a_refusal(guard, monkeypatch, says, problem):
    log = Path("environment.json").absolute()
    Path("dbt").write_text(IMPOSTOR.format(python=sys.executable, log=str(log), sample=str(SAMPLES / "v2"), says=says))
    Path("dbt").chmod(0o755)
    monkeypatch.setenv("DBT_TARGET_PATH", "theirs")
    assert problem in learn(guard, "./dbt")
    environment = json.loads(log.read_text())
    assert (environment["DO_NOT_TRACK"], environment["DBT_SEND_ANONYMOUS_USAGE_STATS"]) == ("1", "false")
    assert "DBT_TARGET_PATH" not in environment


def test_no_such_dbt(guard):
    assert "is not an executable file" in learn(guard, "nowhere/dbt")


def test_differences_are_said_once_for_all_kinds():
    early, released = (read_schema(SHIPPED / f"{name}.json") for name in ("2.0.0a4", "2.0"))
    said = {(place, change): owners for place, owners, change in find_differences(early, released)}
    assert {"model", "seed"} <= {*said["config.ttl", "now takes only strings and null"]}
    assert said["config.python_version", "now takes numbers"] == ["model"]
    assert said["adapter_type", 'now takes "lakecompute"; no longer takes "fdcs"'] == ["metadata"]
    assert said["", "is now a kind of node"] == ["check"]
    assert find_differences(early, early) == []


def test_engines_lists_each_with_its_evidence(guard):
    out = guard("engines").out
    assert "run: dbt Core 1.10.23" in out
    assert "2.0.0a4 as run, plus changes read in later source" in out
