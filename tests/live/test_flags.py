"""`flags` against the real engines, on seeded random invocations."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from scripts.real_dbt import OFFLINE, executable
from tests.project.test_settings import SIDES

pytestmark = pytest.mark.live
ROUNDS = int(os.environ.get("MANIFEST_GUARD_FLAG_ROUNDS", 1))

OPTIONS = [
    *("--state prod", "--state=old", "--state prod/manifest.json", "--defer-state old", "--defer-state ./prod/"),
    *("--defer", "--defer", "--no-defer", "--defer=true", "--favor-state", "--no-favor-state", "--favour-state"),
    *("--target-path out", "--target ci", "-t prod", "--log-level debug", "--indirect-selection cautious"),
    *("-x", "--no-fail-fast", "--no-write-json", "--write-json", "--warn-error", "--no-warn-error"),
    '--warn-error-options={"silence":[]}',
    "--vars {}",
]
SWITCH = ["true", "false", "1", "No", "", "maybe"]
FOLDER = ["prod", "old", "old", ""]
VARIABLES = {
    **dict.fromkeys(("STATE", "DEFER_STATE", "ARTIFACT_STATE_PATH"), FOLDER),
    **dict.fromkeys(("DEFER", "DEFER_TO_STATE", "FAVOR_STATE", "FAVOR_STATE_MODE", "NO_FAVOR_STATE"), SWITCH),
    **dict.fromkeys(("FAIL_FAST", "WRITE_JSON", "WARN_ERROR"), SWITCH),
    "TARGET_PATH": ["a", "b", ""],
    "TARGET": ["ci", ""],
    "INDIRECT_SELECTION": ["buildable", "sometimes"],
    "WARN_ERROR_OPTIONS": ['{"silence":[]}'],
    "STAET": ["prod"],
}
BLOCKS = [
    *({"fail_fast": True}, {"write_json": False}, {"warn_error": False}, {"indirect_selection": "empty"}),
    *({"state": "old", "defer": True, "target_path": "c"}, {"fail_fast": True, "use_colors": "yes"}),
    {"warn_error_options": {"silence": []}},
]
PROFILE = {"shop": {"target": "ci", "outputs": {t: {"type": "duckdb", "schema": t} for t in ("ci", "prod", "old")}}}
V1_COMMANDS = ["compile", "build", "ls", "seed", "parse", "clone", "deps", "docs generate", "source freshness"]
# dbt stops at these only once a task runs, which is later than the probe goes.
LATER_RULES = ("state-missing", "defer-without-state")


def random_case(rng, project, commands):
    def sometimes(key, choices, chance):
        return {key: rng.choice(choices)} if rng.random() < chance else {}

    def options(most):
        return " ".join(rng.sample(OPTIONS, rng.randint(0, most))).split()

    env = {}
    for suffix in rng.sample(list(VARIABLES), rng.randint(0, 3)):
        for prefix in rng.sample(["DBT_", "DBT_ENGINE_"], rng.randint(1, 2)):
            env[prefix + suffix] = rng.choice(VARIABLES[suffix])
    cwd, aim = rng.choice([(project, []), (project / "models", []), (project.parent, ["--project-dir", "shop"])])
    settings = {"name": "shop", "profile": "shop"} | sometimes("flags", BLOCKS, 0.3)
    files = {
        project / "dbt_project.yml": settings | sometimes("target-path", ["target", "d"], 0.15),
        project.parent / ".dbt/profiles.yml": PROFILE | sometimes("config", BLOCKS, 0.1),
        project.parent / ".dbt/user_settings.yml": sometimes("flags", BLOCKS, 0.2),
    }
    args = [*options(rng.randint(0, 2)), *rng.choice(commands).split(), *options(3), *aim]
    return {"env": env, "args": args, "cwd": str(cwd), "files": {str(p): json.dumps(v) for p, v in files.items()}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, value in (OFFLINE | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / ".dbt").mkdir()
    (tmp_path / "shop/models").mkdir(parents=True)
    return tmp_path / "shop"


@pytest.fixture
def predict(guard, monkeypatch):
    """Our values for a case, or None if we say that dbt refuses it."""

    def run(engine, case):
        for path, text in case["files"].items():
            Path(path).write_text(text)
        with monkeypatch.context() as patch:
            patch.chdir(case["cwd"])
            for name, value in case["env"].items():
                patch.setenv(name, value)
            report = guard("flags", "--engine", engine, "--format", "json", "--", *case["args"]).json
        if any(each["severity"] == "error" and each["rule"] not in LATER_RULES for each in report["findings"]):
            return None
        return {name: flag["value"] for name, flag in report["flags"].items()}

    return run


@pytest.mark.parametrize(
    "engine", ["1.12", *(pytest.param(line, marks=pytest.mark.long) for line in ("1.7", "1.8", "1.9", "1.10", "1.11"))]
)
def test_v1_ends_up_with_the_same_flags(engine, project, predict):
    rng = random.Random(engine)
    cases = [random_case(rng, project, V1_COMMANDS) for _ in range(150 * ROUNDS)]
    for folder in (project, project / "models", project.parent):
        (folder / "prod").mkdir()
        (folder / "prod/manifest.json").touch()
    switches = ["defer", "favor_state", "fail_fast", "write_json", "warn_error"]
    names = [*switches, "state", "defer_state", "target_path", "target", "indirect_selection"]
    probe = [executable(engine).with_name("python"), Path(__file__).with_name("v1_flags_probe.py")]
    request = json.dumps({"cases": cases, "names": names})
    answers = subprocess.run(probe, input=request, capture_output=True, text=True, check=True).stdout.splitlines()[-1]

    misses = []
    for case, real in zip(cases, json.loads(answers), strict=True):
        expected = None
        if real:
            settings = json.loads(case["files"][str(project / "dbt_project.yml")])
            real["target_path"] = real["target_path"] or settings.get("target-path", "target")
            paths = {name: real[name] and str(project / real[name]) for name in ("state", "defer_state", "target_path")}
            expected = real | paths | {name: bool(real[name]) for name in switches}
        ours = predict(engine, case)
        if (ours and {name: ours[name] for name in names}) != expected:
            misses.append((case, real, ours))
    assert not misses


def test_early_v2_ends_up_with_the_same_flags(project, predict):
    dbt = executable("2.0.0a4")
    rng = random.Random("v2")
    cases = [random_case(rng, project, ["compile --select probe"]) for _ in range(40 * ROUNDS)]
    (project / "models/probe.sql").write_text("{{ print('ARGS' ~ tojson(invocation_args_dict)) if execute }} select 1")
    (project / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    (project.parent / ".dbt/profiles.yml").write_text(json.dumps(PROFILE))
    for folder in (project, project / "models", project.parent):
        for state in ("prod", "old"):
            subprocess.run([dbt, "parse", "--quiet", "--target-path", folder / state], cwd=project, check=True)

    misses = []
    for case in cases:
        ours = predict("2.0.0a4", case)
        done = subprocess.run([dbt, *case["args"]], cwd=case["cwd"], env=os.environ | case["env"], capture_output=True)
        compiled = list(project.glob("*/compiled/shop/models/probe.sql"))
        expected = None
        if compiled:
            compiled[0].unlink()
            printed = json.loads(done.stdout.partition(b"ARGS")[2].splitlines()[0])
            expected = {name: bool(printed[name]) for name in ("defer", "favor_state", "write_json")}
            expected["warn_error"] = printed["warn_error"] or "all" in printed["warn_error_options"]["error"]
            expected["target_path"] = str(compiled[0].parents[3])
        if (ours and {name: ours[name] for name in expected or ()}) != expected:
            misses.append((case, expected, ours, done.stdout[-300:] + done.stderr[-300:]))
    assert not misses


@pytest.mark.long
@pytest.mark.parametrize("engine", ["1.7", "1.12", "2.0.0a4"])
def test_the_recorded_sides_of_options_are_the_engines(engine, project):
    (project / "dbt_project.yml").write_text("{name: shop, profile: shop, version: '1.0'}")
    (project / "profiles.yml").write_text(json.dumps(PROFILE))
    refused = []
    for command in SIDES:
        done = subprocess.run([executable(engine), *command.split()], cwd=project, capture_output=True, text=True)
        if re.search("No such option|unexpected argument|requires a subcommand", done.stdout + done.stderr):
            refused.append(command)
    assert refused == [command for command, engines in SIDES.items() if engine in engines]
