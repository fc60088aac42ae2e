"""Plant a seeded sample of small faults, one at a time, and count those that the quick tests notice.

    python -m scripts.mutate manifest_guard/rules/incremental --sample 100 --seed 1 --tests tests/rules

The tests run once to learn which lines each reaches. Each fault then meets only those tests, in a fork of that
process, until one fails. No file is altered.
"""

import argparse
import gc
import os
import random
import resource
import sys
import time
from collections import Counter, defaultdict
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import pytest
from _pytest.runner import runtestprotocol

from scripts.mutants import mutants_of

PACKAGE = "manifest_guard"
ON_IMPORT = -1
MOST_MEMORY = 3 << 30


class Trial:
    """A pytest plugin that takes over the running of the tests."""

    def __init__(self, files, mutants):
        self.files, self.mutants, self.survivors = {str(file) for file in files}, mutants, None
        self.reached = defaultdict(set)  # by test number, the (file, line) that it runs
        self.seconds, self.arguments, self.kills = {}, {}, Counter()
        self._lines = self.reached[ON_IMPORT]
        sys.settrace(self._trace_call)
        for file in files:
            parts = file.with_suffix("").parts
            import_module(".".join(parts[len(parts) - parts[::-1].index(PACKAGE) - 1 :]).removesuffix(".__init__"))
        sys.settrace(None)

    def _trace_call(self, frame, event, argument):
        return self._trace_line if frame.f_code.co_filename in self.files else None

    def _trace_line(self, frame, event, argument):
        self._lines.add((frame.f_code.co_filename, frame.f_lineno))
        return self._trace_line

    def pytest_runtestloop(self, session):
        for number, item in enumerate(session.items):
            self._lines, started = self.reached[number], time.process_time()
            sys.settrace(self._trace_call)
            passed = passes(item)
            sys.settrace(None)
            self.seconds[number] = time.process_time() - started
            self.arguments[number] = str(getattr(item, "callspec", ""))
            if not passed:
                pytest.exit(f"{item.nodeid} fails with no fault planted")
        gc.freeze()
        if not self._survives(None, session.items):
            pytest.exit("the tests fail on a fresh import of the package, with no fault planted")
        self.survivors = []
        for count, mutant in enumerate(self.mutants, 1):
            if self._survives(mutant, session.items):
                self.survivors.append(mutant)
                print(f"{len(self.survivors)} of {count} survive: {mutant.description}", flush=True)
        return True

    def _tests_for(self, mutant):
        """Those likely to fail come first."""
        lines = {(str(mutant.path), line) for line in mutant.lines}
        if not lines.isdisjoint(self.reached[ON_IMPORT]):  # a constant or a table, which any code may read
            numbers = [number for number in self.seconds if self.reached[number]]
        else:
            numbers = [number for number in self.seconds if not lines.isdisjoint(self.reached[number])]
        about = {number for number in numbers if mutant.word and mutant.word in self.arguments[number]}
        return sorted(numbers, key=lambda number: (number not in about, -self.kills[number], self.seconds[number]))

    def _survives(self, mutant, items):
        numbers = self._tests_for(mutant) if mutant else [number for number in self.seconds if self.reached[number]]
        reading, writing = os.pipe()
        if not (child := os.fork()):
            status = 1
            try:
                limit = 5 + int(2 * sum(self.seconds[number] for number in numbers))
                resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
                resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
                plant(mutant)
                failed = next((number for number in numbers if not passes(items[number])), None)
                status = int(failed is not None)
                os.write(writing, str(failed).encode())
            finally:
                os._exit(status)
        os.close(writing)
        with os.fdopen(reading) as pipe:
            killer = pipe.read()
        if killer.isdecimal():
            self.kills[int(killer)] += 1
        return not os.waitpid(child, 0)[1]


def passes(item):
    return not any(report.failed for report in runtestprotocol(item, log=False))


def plant(mutant):
    """Import the package afresh with the fault in it, and point the tests' imports at that copy."""
    sound, path = SourceFileLoader.get_code, mutant and str(mutant.path)
    SourceFileLoader.get_code = lambda self, name: mutant.code() if self.path == path else sound(self, name)
    for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
        del sys.modules[name]
    for module in [module for name, module in sys.modules.items() if name.startswith("tests.")]:
        for name, value in vars(module).items():
            if isinstance(value, ModuleType) and value.__name__.startswith(PACKAGE):
                vars(module)[name] = import_module(value.__name__)
            elif callable(value) and str(getattr(value, "__module__", "")).startswith(PACKAGE):
                vars(module)[name] = getattr(import_module(value.__module__), getattr(value, "__name__", name), value)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="the modules or folders in which to plant faults")
    parser.add_argument("--tests", nargs="+", default=["tests"])
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = sorted(file.resolve() for path in options.paths for file in [*path.rglob("*.py"), path] if file.is_file())
    mutants = [mutant for file in files for mutant in mutants_of(file)]
    chosen = random.Random(options.seed).sample(mutants, min(options.sample, len(mutants)))
    trial = Trial(files, chosen)
    quiet = ["-q", "--tb=no", "-p", "no:cacheprovider", "-o", "tmp_path_retention_policy=failed"]
    pytest.main([*quiet, *options.tests], plugins=[trial])
    if trial.survivors is None:
        sys.exit("the tests must pass before faults are planted")
    killed, seconds = len(chosen) - len(trial.survivors), sum(os.times()[:4])
    print(
        f"killed {killed} of {len(chosen)} ({killed / len(chosen):.0%}), drawn from {len(mutants)}; {seconds:.0f} s CPU"
    )


if __name__ == "__main__":
    main()
