"""Compare `inspect --column` with really dropping random columns of a project that is built on DuckDB.

    python -m tests.differential.dropping PROJECT DATABASE --cache DIR

PROJECT has its own profiles.yml, and DATABASE is its file, relative to it. Each column is dropped by wrapping its model
in `select * exclude (...)`. What dbt did is kept in DIR, so a second run only judges.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from manifest_guard import diff
from manifest_guard.cli import main as run_guard
from scripts.real_dbt import executable, offline_environment

ENGINE = "1.12"


def ask(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        run_guard(["inspect", *map(str, words), "--format=json"])
    return json.loads(out.getvalue()) if out.getvalue() else None


def is_ephemeral(unique_id, manifest):
    return unique_id in manifest["nodes"] and manifest["nodes"][unique_id]["config"].get("materialized") == "ephemeral"


def find_unrunnable(readers, truth, manifest):
    """Return the readers that dbt could not try: ephemeral ones, and those that get the column from one that failed."""
    parents, failed = manifest["parent_map"], set(truth["errors"])
    ephemeral = {key for key in readers if is_ephemeral(key, manifest)}
    below_failure = set()
    for reader in readers - failed:
        above, pending = set(), list(parents[reader])
        while pending:
            if (parent := pending.pop()) not in above:
                above.add(parent)
                pending += parents[parent]
        if above & failed and set(truth["reshaped"]).isdisjoint(parents[reader]):
            below_failure.add(reader)
    return ephemeral | below_failure


def judge(answer, truth, manifest, changed, unused):
    """Return the class of one answer, its faults, and how many of its readers could not be tried."""
    if answer is None:
        return "refused", ["the column was said not to exist"], 0
    readers = {reader["unique_id"] for reader in answer["read_by"]}
    unrunnable = find_unrunnable(readers, truth, manifest)
    # An ephemeral model fails in the nodes that hold its SQL.
    holders, pending = set(), [key for key in readers if is_ephemeral(key, manifest)]
    while pending:
        children = manifest["child_map"][pending.pop()]
        holders.update(children)
        pending += [child for child in children if is_ephemeral(child, manifest)]
    failed = {key for key in truth["errors"] if key in readers or key not in holders}
    faults = []
    if answer["can_drop"] != "unknown" and failed != readers - unrunnable:
        faults.append(f"only dbt: {sorted(failed - readers)}, only read_by: {sorted(readers - unrunnable - failed)}")
    if any(is_ephemeral(key, manifest) for key in readers) and holders.isdisjoint(truth["errors"]):
        faults.append("an ephemeral reader failed nothing")
    own_tests = readers - {each["unique_id"] for each in answer["breaks"]}
    has_break = any(broken.unique_id not in own_tests for broken in changed.impact.broken)
    if has_break != (answer["can_drop"] == "no"):
        faults.append(f"diff says {changed.verdict}")
    has_children = any(
        not child.startswith(("test.", "unit_test.")) for child in manifest["child_map"][truth["unique_id"]]
    )
    if (truth["column"] in unused) != (answer["can_drop"] == "yes" and has_children):
        faults.append("--columns disagrees")

    outcome = answer["can_drop"]
    if outcome == "unknown" and all(each["kind"] in ("exposure", "public_model") for each in answer["unchecked"]):
        outcome = "unknown, for an exposure or a public model"
    return outcome, faults, len(unrunnable)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("database")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--judge-only", action="store_true", help="judge what is in the cache, and run no dbt")
    options = parser.parse_args()
    cache, project = options.cache.absolute(), options.project.absolute()
    cache.mkdir(parents=True, exist_ok=True)
    if not options.judge_only:
        python, worker = executable(ENGINE).with_name("python"), Path(__file__).with_name("dropping_worker.py")
        words = [python, worker, project, options.database, cache, str(options.count), options.seed]
        subprocess.run(words, env=offline_environment(), check=True)

    manifest = json.loads((cache / "manifest.json").read_bytes())
    listed = ask(cache, "--columns", f"--project-dir={project}")["columns"]
    totals = Counter()
    for file in sorted(cache.glob(f"{options.seed}-*/truth.json")):
        truth = json.loads(file.read_bytes())
        unique_id, column = truth["unique_id"], truth["column"]
        answer = ask(cache, unique_id, f"--column={column}", f"--project-dir={project}")
        changed = diff(file.parent, state=cache, project_dir=project, vars={})
        outcome, faults, unrunnable = judge(
            answer and answer["column"], truth, manifest, changed, listed[unique_id]["unused"]
        )
        totals.update({"columns": 1, outcome: 1, "faults": bool(faults), "readers that dbt could not try": unrunnable})
        totals["readers"] += len(answer["column"]["read_by"]) if answer else 0
        if faults or outcome == "unknown":
            reasons = faults or [each["reason"] for each in answer["column"]["unchecked"][:1]]
            print(
                f"{'FAULT ' if faults else ''}{file.parent.name} {unique_id} {column}: {outcome}; {'; '.join(reasons)}"
            )
    print(dict(totals))
    sys.exit(1 if totals["faults"] else 0)


if __name__ == "__main__":
    main()
