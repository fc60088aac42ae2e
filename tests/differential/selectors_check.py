"""Compare a job's selection, its plan, and the arguments for any set of nodes with real `dbt ls`.

    python -m tests.differential.selectors_check --engine 1.12 --projects 20 --jobs 100 --sets 10 --seed 1

With --record FILE, the last project's manifests and dbt's answers are kept for the quick tests.
"""

import argparse
import json
import lzma
import random
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from manifest_guard import GuardError
from manifest_guard.changes.comparison import compare
from manifest_guard.changes.sql_projects import RenderOptions, SqlProjects
from manifest_guard.commands.diff.inputs import read_inputs
from manifest_guard.engines.catalogue import CATALOGUE
from manifest_guard.impact.assessment import assess
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.plan.job import job_arguments
from manifest_guard.plan.planning import make_plan
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.selection.exact import build_exact_arguments
from scripts.real_dbt import dbt, executable, offline_environment
from tests.differential.selectors_cases import Cases
from tests.differential.selectors_project import Project
from tests.support.trimming import read_trimmed


@contextmanager
def running(engine):
    """A function that runs a dbt command in a folder, and gives whether it succeeded and what it printed."""

    def run_v2(folder, *arguments):
        done = dbt(engine, folder, *arguments, check=False)
        return not done.returncode, done.stdout + done.stderr

    def run_v1(folder, *arguments):
        print(json.dumps([str(folder), arguments]), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    if CATALOGUE[engine].family == "v2":
        yield run_v2
        return
    command = [executable(engine).with_name("python"), "-I", Path(__file__).with_name("selectors_worker.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=offline_environment(), text=True, **pipes) as worker:
        yield run_v1


class Bench:
    """One generated project, parsed before and after its edits."""

    def __init__(self, engine, run, folder, seed, stack):
        self.engine, self._run, self.chance = engine, run, random.Random(seed)
        self.state, self.local = folder / "state", folder / "local"
        self.answers = {}
        self.project = Project(seed, engine)
        self.project.write(self.state, edited=False)
        self.project.write(self.local, edited=True)
        self._parse(self.state)
        self.cases = Cases(self.chance, json.loads((self.state / "target/manifest.json").read_bytes()), engine)
        (self.local / "selectors.yml").write_text(yaml.safe_dump(self.cases.selectors_file(), sort_keys=False))
        self._parse(self.local)
        # Compared once for all the jobs: that is most of the time that `diff` takes.
        local = stack.enter_context(open_manifest(self.local / "target"))
        inputs = read_inputs(local, str(self.state / "target"), None, self.local, stack)
        self._comparison = compare(inputs.pair, SqlProjects(inputs.pair, RenderOptions()), compatible=True)
        self._assessment = assess(self._comparison, [])
        self._invocation = make_bare_invocation(self.local, inputs.engine)

    def _parse(self, folder):
        succeeded, output = self._run(folder, "parse", "--profiles-dir", str(folder))
        if not succeeded:
            raise RuntimeError(f"the project does not parse: {output[-1500:]}")

    def listed(self, arguments):
        """What `dbt ls` prints, or None if it refuses."""
        if tuple(arguments) not in self.answers:
            options = ["--profiles-dir", str(self.local), "--state", str(self.state / "target")]
            options += ["--target-path", "listed", "--output", "json", "--output-keys", "unique_id"]
            succeeded, text = self._run(self.local, "ls", *arguments, *options)
            found = sorted(json.loads(line)["unique_id"] for line in text.splitlines() if line.startswith('{"'))
            self.answers[tuple(arguments)] = found if succeeded else None
        return self.answers[tuple(arguments)]

    def job_faults(self, job, tally):
        words = job_arguments(**job).words()
        theirs = self.listed(words)
        skips = self.chance.random() < 0.4
        try:
            ours = make_plan(
                self._comparison, self._assessment, job_arguments(**job), self._invocation, skip_unaffected=skips
            )
        except GuardError as error:
            tally["refused"] += 1
            return [] if theirs is None else [f"{words}: only diff refuses: {error}"]
        faults = difference(words, theirs, ours.selection)
        if faults and "selector" in job:
            faults.append(f"  where it is {self.cases.selectors[job['selector']]}")
        tally["not empty"] += bool(theirs)
        if ours.plan and not faults:
            tally["plans that differ from the job"] += ours.plan.build != theirs
            faults += difference(["the plan", *ours.plan.args], self.listed(ours.plan.args), ours.plan.build)
        return faults

    def set_faults(self, tally):
        graph = self._comparison.graph
        nodes = sorted(graph.keep_listed(graph.nodes))
        command = self.chance.choice(["build", "build", "run"])
        if command == "run":
            nodes = [key for key in nodes if key.startswith("model.")]
        wanted = set(self.chance.sample(nodes, int(len(nodes) * self.chance.choice([0.1, 0.3, 0.6, 0.95]))))
        naming = build_exact_arguments(graph, wanted, command)
        words = naming.arguments.words()
        theirs = self.listed(words)
        if command == "run" and theirs:
            theirs = [key for key in theirs if not graph.is_test(key)]
        inexact = naming.selected ^ wanted
        tally["sets with tests that share a name"] += bool(inexact)
        faults = difference(words, theirs, sorted(naming.selected))
        if any("accepted_values" not in key for key in inexact) or (command == "build" and wanted - naming.selected):
            faults.append(f"{words}: not exact in {sorted(inexact)}")
        return faults

    def recording(self, jobs):
        keys = sorted({key for found in self.answers.values() for key in found or ()})
        answers = [[words, found and [keys.index(key) for key in found]] for words, found in self.answers.items()]
        return {
            "state": read_trimmed(self.state / "target/manifest.json"),
            "local": read_trimmed(self.local / "target/manifest.json"),
            "files": {name: (self.local / name).read_text() for name in ("dbt_project.yml", "selectors.yml")},
            "jobs": jobs,
            "ids": keys,
            "answers": answers,
        }


def difference(words, theirs, ours):
    if theirs == ours:
        return []
    if theirs is None or ours is None:
        return [f"{words}: only {'dbt' if theirs is None else 'diff'} refuses"]
    missing, extra = sorted(set(theirs) - set(ours)), sorted(set(ours) - set(theirs))
    return [f"{words}: only dbt selects {missing[:4]}, only diff selects {extra[:4]}"]


def run_cases(engine, seeds, job_count, set_count, record=None):
    """Counts of what was tried, with `wrong` for the disagreements, each of which is printed."""
    tally = Counter(wrong=0)
    with tempfile.TemporaryDirectory() as folder, running(engine) as run:
        for seed in seeds:
            with ExitStack() as stack:
                bench = Bench(engine, run, Path(folder).resolve(), seed, stack)
                jobs = [bench.cases.job() for _ in range(job_count)]
                results = [bench.job_faults(job, tally) for job in jobs]
                results += [bench.set_faults(tally) for _ in range(set_count)]
            tally.update(jobs=job_count, sets=set_count, wrong=sum(map(bool, results)))
            for fault in (fault for faults in results for fault in faults):
                print(f"project {seed}: {fault}", flush=True)
            print(f"project {seed} done", file=sys.stderr, flush=True)
        if record:
            record.write_bytes(lzma.compress(json.dumps(bench.recording(jobs)).encode()))
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", required=True)
    parser.add_argument("--projects", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=50, help="for each project")
    parser.add_argument("--sets", type=int, default=10, help="for each project")
    parser.add_argument("--seed", type=int, default=0, help="of the first project")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.projects)
    tally = run_cases(options.engine, seeds, options.jobs, options.sets, options.record)
    print(f"{options.engine}: " + ", ".join(f"{name}: {count}" for name, count in tally.items()))
    sys.exit(1 if tally["wrong"] else 0)


if __name__ == "__main__":
    main()
