"""What users wrote or stored against each released commit keeps working. Its folder in released/ never changes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checkout import breaking_pair, checkout, with_typo
from tests.support.samples import ROOT, SAMPLES

RELEASES = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())
# Wording is not public, and paths differ from one machine to the next.
NOT_PROMISED = {"message", "help", "cause", "evidence", "reason", "path", "value", "diff"}


def scene(release):
    shutil.copytree(release, ".", dirs_exist_ok=True)
    checkout(folder="dbt", edit=with_typo())
    breaking_pair("a")


def results(source=ROOT):
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output([sys.executable, "script.py", SAMPLES], env=environment))


def losses(then, now, route=()):
    """Where `now` differs from `then`. It may have more fields, and more findings."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            if key not in now:
                yield (*route, key)
            elif key not in NOT_PROMISED and route[-1:] != ("kept",):  # Each value of `kept` is a sentence.
                yield from losses(then[key], now[key], (*route, key))
    elif route[-1] == "findings":
        yield from ((*route, old["rule"]) for old in then if all(any(losses(old, new, route)) for new in now))
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from losses(*pair, (*route, index))
    elif then != now:
        yield route


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_script_a_configuration_a_baseline_and_a_schema_give_what_they_gave(release):
    scene(release)
    then = json.loads(Path("results.json").read_text())
    assert list(losses(then, results())) == []
    checked = then["check dbt/target"]["output"]
    assert (checked["accepted"], checked["manifests"][0]["loads"]) == (1, {"1.12": True, "learned.json": True})
    assert then["diff manifest.json --state prod"]["output"]["breaking"]


def test_a_lost_field_or_finding_would_be_noticed():
    then = {"ok": True, "findings": [{"rule": "a", "count": 1}], "list": [1]}
    assert list(losses(then, {"findings": [{"rule": "a", "count": 2}], "list": [2]})) == [
        ("ok",),
        ("findings", "a"),
        ("list", 0),
    ]
