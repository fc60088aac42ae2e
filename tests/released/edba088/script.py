"""A user's program that uses the job's selection, the plan and the impact. It prints what it gets as JSON."""

import json
import subprocess
import sys
from pathlib import Path

import manifest_guard

samples = Path(sys.argv[1])
seen = {}

checked = manifest_guard.check(project_dir=samples / "project", project_only=True, strict=False)
seen["project"] = [checked.ok, [each.role for each in checked.manifests], [each.rule for each in checked.failures]]

change = manifest_guard.diff(
    samples / "changed",
    state=samples / "clean",
    select=["state:modified+"],
    exclude=["resource_type:test"],
    selector=None,
    indirect_selection="eager",
    skip_unaffected=False,
    consumers=[],
    impact=True,
)
seen["plan"] = [change.ok, change.plan.build, change.plan.args, change.plan.build_twice, change.plan.full_refresh]
seen["impact"] = change.impact.broken

for command in (
    "check dbt/target",
    "diff manifest.json --state prod",
    "diff {samples}/changed --state {samples}/clean --no-skip-unaffected",
    "diff {samples}/changed --state {samples}/clean --no-impact --no-skip-unaffected --select dim_stores+",
):
    name, *rest = (word.format(samples=samples) for word in command.split())
    done = subprocess.run([sys.executable, "-m", "manifest_guard", name, "--format=json", *rest], capture_output=True)
    seen[command] = {"exit": done.returncode, "output": json.loads(done.stdout)}

print(json.dumps(seen))
