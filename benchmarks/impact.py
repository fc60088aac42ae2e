"""Time `diff` with impact beside `dbt ls`, on an edit that reaches half the models: `python -m benchmarks.impact`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.impact_project import ENGINE, GROWTH, MODELS, write_inputs
from benchmarks.run import GUARD, Entrant, measured
from scripts.real_dbt import executable


def entrants():
    diff = [*GUARD, "diff", "--skip-unaffected"]
    ls = [executable(ENGINE), "ls", "--select=state:modified+", "--state=state", "--profiles-dir=."]
    return [
        # That target path holds a partial parse of the edited project, which is dbt at its fastest.
        Entrant(f"`dbt ls -s state:modified+`, {ENGINE}", [*ls, "--target-path=listed"], "project"),
        Entrant("**`diff`**", [*diff, "--state=state"], "project"),
        Entrant("**`diff --no-impact`**", [*GUARD, "diff", "--no-impact", "--state=state"], "project"),
        Entrant(f"**`diff`**, {GROWTH * MODELS:,} models", [*diff, "large/edited", "--state=large/state"]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated project here, and use it again")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.folder or Path(temporary)).absolute()
        if not (work / "large/edited").exists():
            with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
                apart.submit(write_inputs, work).result()
        runs = [[measured(entrant, work) for entrant in entrants()] for _ in range(options.rounds)]
    best = [min(column) for column in zip(*runs, strict=True)]
    print(f"| {MODELS:,} models | Seconds | To `dbt ls` | Peak MB |\n| --- | ---: | ---: | ---: |")
    for entrant, (seconds, peak) in zip(entrants(), best, strict=True):
        print(f"| {entrant.name} | {seconds:.2f} | {seconds / best[0][0]:.2f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
