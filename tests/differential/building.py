"""The long run for impact and the plan: real dbt builds generated projects before and after random edits.

Whatever differs or fails must be in `plan.build`, whatever is called broken must fail, and a var that is called changed
must have changed. On Postgres, a deploy of just the plan must also leave every relation right. What dbt built stays in
the cache, so judging again is quick.

python -m tests.differential.building --cache DIR [--duckdb 1000] [--postgres 300]
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from scripts.real_dbt import executable, offline_environment
from tests.differential import building_judge as judge
from tests.differential.building_cases import batch_file, read

GRAPHS, ROUNDS = 20, 5


def new_job(warehouse, cache, seed, graphs=GRAPHS, rounds=ROUNDS, postgres=None):
    job = {"warehouse": warehouse, "cache": str(cache.absolute()), "seed": seed, "graphs": graphs, "rounds": rounds}
    return job | {"postgres": postgres, "worker": "tests.differential.building_worker"}


def run_worker(job, batches):
    if not batches:
        return
    python = executable("1.12-postgres" if job["warehouse"] == "postgres" else "1.12").with_name("python")
    subprocess.run(
        [python, "-m", job["worker"]],
        input=json.dumps(job | {"batches": batches}).encode(),
        cwd=Path(__file__).parents[2],
        env=offline_environment(),
        check=True,
    )


def built_batches(job, count):
    run_worker(job, [batch for batch in range(count) if not batch_file(job, batch, "json.gz").exists()])
    for batch in range(count):
        yield batch, read(batch_file(job, batch, "json.gz"))


def deploy_request(job, batch, cases, plans):
    """One round's edits and plans. The file is named by them, so only a plan that changed is deployed again."""
    request = {
        "versions": [case["new"] for case in cases],
        "build": [node for case in cases for node in plans[case["id"]]],
        "drop": [relation for case in cases for relation in judge.dropped_relations(case)],
    }
    name = hashlib.sha256(json.dumps(request).encode()).hexdigest()[:12]
    return request | {"file": str(batch_file(job, batch, f"deploy-{name}.gz"))}


def deploy(job, count, plans):
    """The number of deploys that were checked, and their faults."""
    rounds, wanted = [], defaultdict(list)
    for batch, cases in built_batches(job, count):
        for number in range(job["rounds"]):
            # Manifests are large, and are not needed once the request is made.
            members = [case for case in cases if case["round"] == number]
            request = deploy_request(job, batch, members, plans)
            rounds.append(([case | {"manifests": None} for case in members], Path(request["file"])))
            if not Path(request["file"]).exists():
                wanted[batch].append(request)
    run_worker(job | {"deploys": wanted}, list(wanted))
    checked, faults = 0, []
    for cases, file in rounds:
        deployed = read(file)
        for case in cases:
            found = judge.deploy_faults(case, deployed)
            checked += found is not None
            faults += [f"{case['id']}: {fault}" for fault in found or ()]
    return checked, faults


def compare(job, count, scratch):
    """The faults, the figures for each form of manifest, and one plan for each case, taking the forms in turn."""
    faults, tallies, plans = [], defaultdict(Counter), {}
    for batch, cases in built_batches(job, count):
        built_in = read(batch_file(job, batch, "macros.gz"))
        for number, case in enumerate(cases):
            reports = {form: judge.report_on(case, form, scratch, built_in) for form in judge.FORMS}
            for form, report in reports.items():
                faults += [f"{case['id']}, {form}: {fault}" for fault in judge.faults(case, form, report)]
                tallies[form] += judge.figures(case, report)
            # A plan that cannot know of a changed var is not one to deploy.
            complete = [report for form, report in reports.items() if not judge.has_unseen_var(case, form)]
            if complete:
                plans[case["id"]] = complete[number % len(complete)]["plan"]["build"]
            else:
                plans[case["id"]] = list(case["manifests"]["new_parsed"]["nodes"])
    return faults, tallies, plans


def postgres_programs(folder):
    found = shutil.which("initdb", path=folder)
    if not found:
        sys.exit(
            "Postgres' initdb was not found. Put its folder on PATH, name it with --postgres-bin, or use --postgres 0."
        )
    return str(Path(found).absolute().parent)


def make_parser(description, duckdb_edits, postgres_edits):
    """Return a parser of the options that both long runs take."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache", type=Path, required=True, help="its own; empty it after a change to the generator")
    parser.add_argument("--duckdb", type=int, default=duckdb_edits, metavar="EDITS")
    parser.add_argument("--postgres", type=int, default=postgres_edits, metavar="EDITS")
    parser.add_argument("--postgres-bin", metavar="DIR", help="the server's programs (default: on PATH)")
    parser.add_argument("--seed", type=int, default=1)
    return parser


def main():
    options = make_parser(__doc__, duckdb_edits=1000, postgres_edits=300).parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    programs = postgres_programs(options.postgres_bin) if options.postgres else None
    total = 0
    for warehouse, edits in (("duckdb", options.duckdb), ("postgres", options.postgres)):
        job, count = new_job(warehouse, options.cache, options.seed, postgres=programs), -(-edits // (GRAPHS * ROUNDS))
        with tempfile.TemporaryDirectory() as scratch:
            faults, tallies, plans = compare(job, count, Path(scratch))
        for form, tally in tallies.items():
            print(
                f"{warehouse}, {form}: {tally['edits']} edits. Models: {tally['selected']} selected by dbt,"
                f" {tally['planned']} planned, {tally['changed']} changed, {tally['unselected']} of those not selected."
                f" Lost columns: {tally['caught']} of {tally['lost']} caught."
                f" Breaks: {tally['confirmed']} of {tally['breaks']} seen to fail."
                f" Edits of a var that changed a node: {tally['var_planned']} of {tally['var_edits']} planned in full.",
                flush=True,
            )
        if warehouse == "postgres" and count:
            checked, wrong = deploy(job, count, plans)
            print(f"{warehouse}: {checked} plans deployed over the old database")
            faults += wrong
        print(*faults, sep="\n")
        total += len(faults)
    print(f"{total} faults")
    sys.exit(bool(total))


if __name__ == "__main__":
    main()
