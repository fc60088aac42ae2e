"""Make random project edits and compare `diff` with real `dbt ls` on every state selector.

    python -m tests.differential.selection --engine 1.12 --cases 50 --seed 1 [--state-engine 1.10]

A disagreement is shrunk to the fewest edits that still show it.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from manifest_guard import diff
from manifest_guard.engines.catalogue import V1_LINES
from scripts.real_dbt import dbt, executable, offline_environment
from tests.differential.selection_edits import knobs
from tests.differential.selection_project import PROJECT, since, write_project

OTHER_TARGET = (("target",), "ci")
COMPARE_UNRENDERED = (PROJECT, "flags", "state_modified_compare_more_unrendered_values")
PARTS = ("body", "configs", "relation", "persisted_descriptions", "macros", "contract")
SELECTORS = ("modified", "new", "modified+", *(f"modified.{part}" for part in PARTS))


class InvalidProject(Exception):
    """The edits do not go together, and dbt will not parse the result."""


class Case(NamedTuple):
    """The state has `shared` and `before`; the local side has `shared` and `after`."""

    shared: tuple = ()
    before: tuple = ()
    after: tuple = ()


def random_case(seed, engines):
    chance = random.Random(seed)
    oldest = min(engines, key=lambda engine: sum(since(engine, line) for line in V1_LINES))
    groups = knobs(oldest)
    shared, before, after = [], [], []
    for _ in range(chance.randint(6, 22)):
        path, values = chance.choice(chance.choice(groups))
        for side in chance.choice([[shared], [shared], [after], [before], [before, after]]):
            side.append((path, chance.choice(values)))
    if chance.random() < 0.3:
        after.append(OTHER_TARGET)
    if since(oldest, "1.9") and chance.random() < 0.3:
        shared.append((COMPARE_UNRENDERED, chance.random() < 0.5))
    return Case(tuple(shared), tuple(before), tuple(after))


@contextmanager
def running(engine):
    """A function that runs a dbt command in a folder, and gives whether it succeeded and what it printed."""
    if engine not in V1_LINES:

        def run_v2(folder, *arguments):
            done = dbt(engine, folder, *arguments, check=False)
            return not done.returncode, done.stdout + done.stderr

        yield run_v2
        return
    command = [executable(engine).with_name("python"), "-I", Path(__file__).with_name("selection_worker.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=offline_environment(), text=True, **pipes) as worker:

        def run_v1(folder, *arguments):
            print(json.dumps([str(folder), arguments]), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield run_v1


class Bench:
    """An engine, the engine that writes its state, and a folder to work in."""

    def __init__(self, engine, state_engine, folder, stack):
        self.engine, self.state_engine, self.folder = engine, state_engine, folder
        self._run = {name: stack.enter_context(running(name)) for name in {engine, state_engine}}

    def parsed(self, case):
        """The folder of the state's manifest, the local project, and its target."""
        state = self._parse(self.state_engine, "state", case.shared + case.before)[0] / "target"
        return state, *self._parse(self.engine, "local", case.shared + case.after)

    def disagreements(self, case, selectors=SELECTORS):
        """By selector: dbt's answer and ours, where they differ. None is a refusal."""
        state, local, target = self.parsed(case)
        ours = diff(local / "target", state=str(state), engine=self.engine, project_dir=local).selected or {}
        answers = {name: (self.listed(local, target, state, name), ours.get(name)) for name in selectors}
        return {name: both for name, both in answers.items() if both[0] != both[1]}

    def shrunk(self, case, selector):
        """Drop runs of edits, then single ones, for as long as the selector still disagrees."""
        edits = [(side, edit) for side, made in enumerate(case) for edit in made]
        size = len(edits)
        while size := size // 2:
            for start in reversed(range(0, len(edits), size)):
                fewer = edits[:start] + edits[start + size :]
                edits = fewer if self._disagrees(_as_case(fewer), selector) else edits
        return _as_case(edits)

    def _disagrees(self, case, selector):
        try:
            return bool(self.disagreements(case, [selector]))
        except InvalidProject:
            return False

    def _parse(self, engine, name, edits):
        folder, target = self.folder / name, "ci" if OTHER_TARGET in edits else "prod"
        write_project([edit for edit in edits if edit != OTHER_TARGET], engine, folder)
        succeeded, output = self._run[engine](folder, "parse", "--target", target, "--profiles-dir", str(folder))
        if not succeeded:
            raise InvalidProject(output)
        return folder, target

    def listed(self, folder, target, state, selector):
        """What `dbt ls` selects. None if it stops."""
        options = ["--target", target, "--profiles-dir", str(folder), "--state", str(state), "--target-path", "listed"]
        output = ["--output", "json", "--output-keys", "unique_id"]
        succeeded, text = self._run[self.engine](folder, "ls", "--select", f"state:{selector}", *options, *output)
        listed = sorted(json.loads(line)["unique_id"] for line in text.splitlines() if line.startswith('{"'))
        return listed if succeeded or listed else None


def _as_case(edits):
    return Case(*(tuple(edit for side, edit in edits if side == wanted) for wanted in range(3)))


@contextmanager
def open_bench(engine, state_engine=None):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield Bench(engine, state_engine or engine, Path(folder).resolve(), stack)


def described(case, disagreements):
    lines = [
        f"  {side}: {' / '.join(path)} = {value!r}" for side, made in case._asdict().items() for path, value in made
    ]
    for selector, (theirs, ours) in disagreements.items():
        if theirs is None or ours is None:
            lines.append(f"  state:{selector}: {'dbt stops' if theirs is None else 'only diff says that dbt stops'}")
        else:
            missing, extra = sorted(set(theirs) - set(ours)), sorted(set(ours) - set(theirs))
            lines.append(f"  state:{selector}: only dbt selects {missing[:4]}, only diff selects {extra[:4]}")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", required=True)
    parser.add_argument("--state-engine", help="the writer of the state (default: the same engine)")
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-shrink", action="store_true")
    options = parser.parse_args()
    agreed = differed = 0
    with open_bench(options.engine, options.state_engine) as bench:
        for number in range(options.cases):
            case = random_case(f"{options.seed}/{number}", (bench.engine, bench.state_engine))
            try:
                found = bench.disagreements(case)
            except InvalidProject as error:
                print(f"case {number} does not parse: {' '.join(str(error).split())[-300:]}", file=sys.stderr)
                continue
            agreed, differed = agreed + (not found), differed + bool(found)
            if found and not options.no_shrink:
                case = bench.shrunk(case, list(found)[-1])
                found = bench.disagreements(case, found)
            if found:
                print(f"case {number} disagrees:\n{described(case, found)}", flush=True)
    print(f"{options.engine}, state by {bench.state_engine}: {agreed} of {agreed + differed} cases agree")
    sys.exit(1 if differed or not agreed else 0)


if __name__ == "__main__":
    main()
