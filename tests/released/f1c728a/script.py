"""A program of a user, who has only the documented API and commands. It prints what it gets as JSON."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import manifest_guard
from manifest_guard import Break, Change, CheckOutcome, DiffOutcome, Finding, GuardError, ManifestResult, Reason, Source

samples = Path(sys.argv[1])
seen = {}


def finding(each):
    assert isinstance(each, Finding)
    assert isinstance(each.source, Source | None)
    assert isinstance(each.message + each.help, str)
    source = each.source and [each.source.file, each.source.line, each.source.column]
    return [each.rule, each.severity, each.engines, each.dbt_code, each.count, each.paths, source]


outcome = manifest_guard.check(
    samples / "broken",
    engines=["1.10", "2.0"],
    state=samples / "clean",
    defer_state=None,
    project_dir=samples / "project",
    max_state_age=timedelta(days=99999),
    strict=False,
    config_file=None,
    baseline=None,
    write_baseline=False,
    confirm_with=None,
)
assert isinstance(outcome, CheckOutcome)
assert isinstance(outcome.manifests[0], ManifestResult)
seen["check"] = [outcome.ok, outcome.accepted, outcome.ignored, [finding(each) for each in outcome.failures]]
seen["manifests"] = [[Path(each.path).name, each.role, each.dbt_version, each.loads] for each in outcome.manifests]

outcome = manifest_guard.diff(
    "manifest.json", state="prod", engine="1.12", fail_on="breaking", project_dir=None, strict=False, config_file=None
)
assert isinstance(outcome, DiffOutcome)
assert isinstance(outcome.breaking[0], Break)
assert isinstance(outcome.changes[0], Change)
assert isinstance(outcome.changes[0].reasons[0], Reason)
seen["diff"] = [outcome.ok, outcome.engine, outcome.compatible, outcome.selected]
seen["breaking"] = [[each.unique_id, each.kind, each.level] for each in outcome.breaking]
seen["changes"] = [[each.unique_id, each.status, each.kind, each.selected] for each in outcome.changes]
seen["reasons"] = [[each.selector, each.path, each.old, each.new, each.chain] for each in outcome.changes[0].reasons]

try:
    manifest_guard.check("nowhere")
except GuardError:
    seen["error"] = "GuardError"

for command in (
    "check dbt/target",
    "check dbt/target --engine learned.json --no-strict",
    "diff manifest.json --state prod",
    "diff {samples}/changed --state {samples}/clean --fail-on modified",
    "flags --engine 1.11 -- build --defer",
    "compat prod={samples}/v2 dev={samples}/old",
    "inspect {samples}/broken --config static_analysis",
    "inspect {samples}/clean dim_stores",
    "engines",
):
    name, *rest = (word.format(samples=samples) for word in command.split())
    done = subprocess.run([sys.executable, "-m", "manifest_guard", name, "--format=json", *rest], capture_output=True)
    seen[command] = {"exit": done.returncode, "output": json.loads(done.stdout)}

print(json.dumps(seen))
