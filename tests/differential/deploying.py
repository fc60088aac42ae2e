"""The long run for deploys: real dbt builds each random edit from scratch, and again over the old tables.

An edit whose deploy fails must be a break or unproved, and a sound one must be no break. After the refresh that the
report prints, the deploy must pass, and each refreshed relation must equal a build from scratch. What dbt built stays
in the cache, so judging again is quick.

python -m tests.differential.deploying --cache DIR [--duckdb 250] [--postgres 250]
python -m tests.differential.deploying --cache DIR --write CASE FOLDER
"""

import hashlib
import json
import shlex
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.differential import building
from tests.differential import deploying_judge as judge
from tests.differential.building_cases import batch_file, read
from tests.differential.building_project import write_project

GRAPHS, ROUNDS = 25, 2


def new_job(warehouse, cache, seed, graphs=GRAPHS, rounds=ROUNDS, postgres=None):
    job = building.new_job(warehouse, cache, seed, graphs, rounds, postgres)
    return job | {"worker": "tests.differential.deploying_worker"}


def refresh_request(case, report):
    """Return what the worker needs. The key holds the commands, so only advice that changed is run again."""
    commands = report["plan"]["refresh_commands"]
    key = hashlib.sha256(json.dumps([case["id"], commands]).encode()).hexdigest()[:16]
    return {"key": key, "graph": case["graph"], "version": case["new"], "commands": commands}


def run_refreshes(job, batch, cures):
    """Return what became of each of these cases after its refresh."""
    file = batch_file(job, batch, "refreshes.gz")
    done = read(file) if file.exists() else {}
    requests, rounds = [refresh_request(*cure) for cure in cures], defaultdict(list)
    for (case, _), request in zip(cures, requests, strict=True):
        if request["key"] not in done:
            rounds[case["round"]].append(request)
    if rounds:
        building.run_worker(job | {"refreshes": {batch: list(rounds.values())}}, [batch])
        done = read(file)
    return [done[request["key"]] for request in requests]


def compare(job, count, scratch):
    """Return the faults and the figures of this many batches."""
    faults, tally = [], Counter()
    for batch, cases in building.built_batches(job, count):
        built_in = read(batch_file(job, batch, "macros.gz"))
        found, cures = [], []
        for case in cases:
            report = judge.report_on(case, scratch, built_in)
            found += [(case, fault) for fault in judge.faults(case, report)]
            tally += judge.figures(case, report)
            if judge.promises_a_cure(case, report):
                cures.append((case, report))
        for (case, report), runs in zip(cures, run_refreshes(job, batch, cures), strict=True):
            wrong, figures = judge.refresh_faults(case, report, runs)
            found += [(case, fault) for fault in wrong]
            tally += figures
        faults += [f"{case['id']} ({', '.join(case['edits'])}): {fault}" for case, fault in found]
    return faults, tally


def summary(warehouse, tally):
    def verdicts(group):
        return f"{tally[group]} ({tally[f'{group} breaks']} breaks, {tally[f'{group} unproved']} unproved)"

    return (
        f"{warehouse}: {tally['edits']} edits\n"
        f"  Failing deploys: {verdicts('failing')}\n"
        f"    Of those, passing in CI: {verdicts('passing CI')}\n"
        f"  Failing only in CI or on its second run: {verdicts('unsound')}\n"
        f"  Sound: {verdicts('sound')}\n"
        f"  Refreshes run: {tally['refreshes']}, of which {tally['incurable']} met a failure that none can cure\n"
        f"  Refreshed relations: {tally['compared']} compared, {tally['left_out']} left out for their history"
    )


def write_out(cache, seed, case_id, folder):
    """Write both projects of a case, its manifests and what dbt built, and print how `diff` was run."""
    warehouse, batch, *_ = case_id.split("-")
    job = new_job(warehouse, cache, seed)
    [case] = [case for case in read(batch_file(job, batch, "json.gz")) if case["id"] == case_id]
    folder.mkdir(parents=True)
    arguments = judge.write_case(case, folder, read(batch_file(job, batch, "macros.gz")))
    write_project(folder / "before", [case["old"]], {"type": warehouse})
    (folder / "builds.json").write_text(json.dumps(case["builds"], indent=1))
    print(shlex.join(["manifest-guard", "diff", *arguments]))
    for run, found in judge.failures(case).items():
        print(f"In {run}: {judge.described(found)}")


def main():
    parser = building.make_parser(__doc__, duckdb_edits=250, postgres_edits=250)
    parser.add_argument("--write", nargs=2, metavar=("CASE", "FOLDER"), help="write a cached case into a new folder")
    options = parser.parse_args()
    if options.write:
        write_out(options.cache, options.seed, options.write[0], Path(options.write[1]).absolute())
        return
    options.cache.mkdir(parents=True, exist_ok=True)
    programs = building.postgres_programs(options.postgres_bin) if options.postgres else None
    total = 0
    for warehouse, edits in (("duckdb", options.duckdb), ("postgres", options.postgres)):
        if not edits:
            continue
        job, count = new_job(warehouse, options.cache, options.seed, postgres=programs), -(-edits // (GRAPHS * ROUNDS))
        with tempfile.TemporaryDirectory() as scratch:
            faults, tally = compare(job, count, Path(scratch))
        print(summary(warehouse, tally), *faults, sep="\n", flush=True)
        total += len(faults)
    print(f"{total} faults")
    sys.exit(bool(total))


if __name__ == "__main__":
    main()
