"""Time `diff` with impact beside `dbt ls`, on an edit that reaches half the models: `python -m benchmarks.impact`."""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.impact_project import (
    ENGINE,
    GROWTH,
    MODELS,
    VARIANTS,
    write_built_state,
    write_inputs,
    write_rewritten_manifest,
)
from benchmarks.run import GUARD, Entrant, measured
from scripts.real_dbt import executable

DIFF = [*GUARD, "diff", "--skip-unaffected"]


class Cost(NamedTuple):
    """What one run of a command took."""

    seconds: float
    cpu_seconds: float
    """The time of the command and of the processes that it started."""
    peak_megabytes: float
    """The peak of the largest of those processes."""


def dbt_ls(name, *options):
    command = [executable(ENGINE), "ls", "--select=state:modified+", "--state=state", "--profiles-dir=.", *options]
    return Entrant(f"`dbt ls -s state:modified+`, {ENGINE}, {name}", command, "project")


def quick_entrants():
    return [
        dbt_ls("with a partial parse to reuse", "--target-path=listed"),
        Entrant("**`diff`**", [*DIFF, "--state=state"], "project"),
        Entrant("**`diff --no-impact`**", [*GUARD, "diff", "--no-impact", "--state=state"], "project"),
    ]


def slow_entrants(variant):
    large = [*DIFF, "../large/edited", "--state=../large/state", "--project-dir=."]
    entrants = [
        dbt_ls("in a fresh checkout", "--target-path=fresh", "--no-partial-parse"),
        Entrant(f"**`diff`**, {GROWTH * MODELS:,} models", large, "project"),
        Entrant("**`diff`**, every model changed", [*DIFF, "rewritten", "--state=state", "--project-dir=."], "project"),
    ]
    if variant == "macros":  # Compiled SQL shows the old vars, so every model that reads one is rendered.
        entrants.append(Entrant("**`diff`**, with the state of a `dbt run`", [*DIFF, "--state=built"], "project"))
    return entrants


def measure_cost(entrant, work):
    """Run a command once, and return what it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, peak = measured(entrant, work)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak)


def print_table(variant, work, options):
    """Generate one variant of the project unless it is in `work`, measure it, and print its table."""
    with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
        if not (work / "large/edited").exists():
            apart.submit(write_inputs, work, variant).result()
        if not (work / "project/rewritten").exists():
            apart.submit(write_rewritten_manifest, work).result()
        if variant == "macros" and not options.quick and not (work / "project/built").exists():
            apart.submit(write_built_state, work).result()
    quick = quick_entrants()
    slow = [] if options.quick else slow_entrants(variant)
    runs = [[measure_cost(entrant, work) for entrant in quick] for _ in range(options.rounds)]
    best = [min(column) for column in zip(*runs, strict=True)] + [measure_cost(entrant, work) for entrant in slow]
    print(f"\n| {MODELS:,} models, {variant} | Seconds | To the first row | CPU seconds | Peak MB |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for entrant, (seconds, cpu_seconds, peak) in zip(quick + slow, best, strict=True):
        ratio = seconds / best[0].seconds
        print(f"| {entrant.name} | {seconds:.2f} | {ratio:.2f} | {cpu_seconds:.2f} | {peak:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated projects here, and use them again")
    parser.add_argument("--variant", choices=VARIANTS, help="how the models are written (default: each in turn)")
    parser.add_argument("--rounds", type=int, default=3, help="the slow rows run once")
    parser.add_argument("--quick", action="store_true", help="leave the slow rows out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        for variant in [options.variant] if options.variant else VARIANTS:
            print_table(variant, folder / variant, options)


if __name__ == "__main__":
    main()
