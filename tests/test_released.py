"""What users wrote or stored against each released commit keeps working. Its folder in released/ never changes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_shell_script_prints_what_it_printed(release, monkeypatch, tmp_path_factory):
    program = tmp_path_factory.mktemp("bin") / "manifest-guard"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m manifest_guard "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    checkout("broken")
    printed = subprocess.check_output(["sh", release / "job.sh", SAMPLES], text=True)
    assert printed == (release / "job.txt").read_text()


def list_names(guard, kind):
    """Today's names of one kind in `names.json`, such as "options of check"."""
    subject = kind.partition(" of ")[2]
    if kind.startswith("options"):
        # An option's own line starts with it, and is indented less than the rest of its help.
        lines = re.findall(r"^\W{1,6}?-\S.*", guard(*subject.split(), "--help").out, re.MULTILINE)
        return re.findall(r"--?[a-z][a-z-]*", "\n".join(lines))
    if kind.startswith("fields"):
        schema = json.loads((ROOT / "manifest_guard/report/output.schema.json").read_bytes())
        return schema["$defs"][subject]["properties"]
    if kind == "rules":
        return re.findall(r"^\s*([\w-]+)", guard("explain").out, re.MULTILINE)
    if kind == "hooks":
        return [hook["id"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())]
    return yaml.safe_load((ROOT / "action.yml").read_bytes())[kind.split()[0]]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_option_rule_field_input_output_or_hook_is_gone(release, guard):
    for kind, names in json.loads((release / "names.json").read_bytes()).items():
        assert set(names.split()) - set(list_names(guard, kind)) == set(), kind


def test_a_lost_field_or_finding_would_be_noticed():
    then = {"ok": True, "findings": [{"rule": "a", "count": 1}], "list": [1]}
    assert list(losses(then, {"findings": [{"rule": "a", "count": 2}], "list": [2]})) == [
        ("ok",),
        ("findings", "a"),
        ("list", 0),
    ]
