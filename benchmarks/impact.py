"""Time `diff` with impact beside `dbt ls`, on an edit that reaches half the models: `python -m benchmarks.impact`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.impact_project import ENGINE, GROWTH, MODELS, write_inputs
from benchmarks.run import GUARD, Entrant, measured
from scripts.real_dbt import executable

DIFF = [*GUARD, "diff", "--skip-unaffected"]


def dbt_ls(name, *options):
    command = [executable(ENGINE), "ls", "--select=state:modified+", "--state=state", "--profiles-dir=.", *options]
    return Entrant(f"`dbt ls -s state:modified+`, {ENGINE}, {name}", command, "project")


def quick_entrants():
    return [
        dbt_ls("with a partial parse to reuse", "--target-path=listed"),
        Entrant("**`diff`**", [*DIFF, "--state=state"], "project"),
        Entrant("**`diff --no-impact`**", [*GUARD, "diff", "--no-impact", "--state=state"], "project"),
    ]


def slow_entrants():
    return [
        dbt_ls("in a fresh checkout", "--target-path=fresh", "--no-partial-parse"),
        Entrant(f"**`diff`**, {GROWTH * MODELS:,} models", [*DIFF, "large/edited", "--state=large/state"]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated project here, and use it again")
    parser.add_argument("--rounds", type=int, default=3, help="the two slow rows run once")
    parser.add_argument("--quick", action="store_true", help="leave the two slow rows out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.folder or Path(temporary)).absolute()
        if not (work / "large/edited").exists():
            with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
                apart.submit(write_inputs, work).result()
        quick, slow = quick_entrants(), [] if options.quick else slow_entrants()
        runs = [[measured(entrant, work) for entrant in quick] for _ in range(options.rounds)]
        best = [min(column) for column in zip(*runs, strict=True)] + [measured(entrant, work) for entrant in slow]
    print(f"| {MODELS:,} models | Seconds | To the first row | Peak MB |\n| --- | ---: | ---: | ---: |")
    for entrant, (seconds, peak) in zip(quick + slow, best, strict=True):
        print(f"| {entrant.name} | {seconds:.2f} | {seconds / best[0][0]:.2f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
