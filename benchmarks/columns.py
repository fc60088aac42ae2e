"""Time the column questions beside dbt, dbt-colibri and parrant: `python -m benchmarks.columns`."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.generating import MARK
from benchmarks.impact import Cost, measure_cost
from benchmarks.impact_plain import LABELS, MEASURES
from benchmarks.impact_project import ENGINE, MODELS, VARIANTS, write_built_project, write_inputs
from benchmarks.run import GUARD, Entrant
from scripts.real_dbt import executable

PEERS = {"colibri": "dbt-colibri==0.3.7", "parrant": "parrant==0.21.1"}
# This model is at the top of half the graph. Every model there passes on one column, and filters by the other.
FIRST, PASSED, FILTERED = f"{MARK}0", "tax", "status"
SAMPLED_COLUMNS = 21


def install_peer(folder, name):
    """Return the peer's program, in an environment of its own, since each needs another sqlglot."""
    if not (folder / name / "bin" / name).exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--no-project", "--python", sys.executable, folder / name], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--compile-bytecode", "--python", folder / name, PEERS[name]], check=True
        )
    return folder / name / "bin" / name


def ask(name, *words):
    return Entrant(name, [*GUARD, "inspect", *words, "--format=json"], "project")


def run_dbt(name, folder, *words):
    return Entrant(name, [executable(ENGINE), *words, "--profiles-dir=.", "--quiet"], folder)


def measure_one_column(work, rounds, parrant):
    """Yield the name and the cost of each way to ask about one column, after those of `dbt ls`."""
    entrants = [
        run_dbt("`dbt ls`", "project", "ls", "--select=state:modified+", "--state=state", "--target-path=listed"),
        ask("**`--column`**, which 499 models pass on", FIRST, f"--column={PASSED}"),
        ask("**`--column`**, by which 499 models filter", FIRST, f"--column={FILTERED}"),
    ]
    runs = [[measure_cost(entrant, work) for entrant in entrants] for _ in range(rounds)]
    yield from zip((entrant.name for entrant in entrants), map(min, zip(*runs, strict=True)), strict=True)

    chance = random.Random(0)
    drawn = [(f"{MARK}{chance.randrange(MODELS)}", chance.choice(LABELS + MEASURES)) for _ in range(SAMPLED_COLUMNS)]
    costs = [measure_cost(ask("", model, f"--column={column}"), work) for model, column in drawn]
    yield (
        f"**`--column`**, the median of {len(costs)} at random",
        Cost(*map(statistics.median, zip(*costs, strict=True))),
    )
    yield f"**`--column`**, the slowest of those {len(costs)}", max(costs)
    words = [parrant, f"--select={FIRST}.{PASSED}", "--format=json"]
    yield "parrant, the first of these columns", measure_cost(Entrant("parrant", words, "built"), work)


def measure_all_columns(work, rounds, colibri):
    """Yield the name and the cost of each way to read all the columns, after those of `dbt compile`."""
    quiet = ["env", "DBT_COLIBRI_NO_VERSION_CHECK=1", colibri, "generate", "--disable-telemetry"]
    slow = [
        run_dbt("`dbt compile`", "built", "compile", "--target-path=compiled"),
        Entrant("**`--format html`**", [*GUARD, "inspect", "--format=html"], "project"),
        Entrant("dbt-colibri", quiet, "built"),
        run_dbt("`dbt docs generate`, which both peers need", "built", "docs", "generate", "--target-path=compiled"),
    ]
    yield slow[0].name, measure_cost(slow[0], work)
    yield "**`--columns`**", min(measure_cost(ask("", "--columns"), work) for _ in range(rounds))
    for entrant in slow[1:]:
        yield entrant.name, measure_cost(entrant, work)


def print_table(title, rows):
    print(f"\n| {title} | Seconds | To the first row | CPU seconds | Peak MB |\n| --- | ---: | ---: | ---: | ---: |")
    first = None
    for name, (seconds, cpu_seconds, peak) in rows:
        first = first or seconds
        print(f"| {name} | {seconds:.2f} | {seconds / first:.2f} | {cpu_seconds:.2f} | {peak:,.0f} |", flush=True)


def prepare(work, variant):
    """Write the project, and a copy that has been run and has a catalog, unless they are there."""
    if not (work / "large/edited").exists():
        write_inputs(work, variant)
    if not (work / "built/compiled").exists():
        shutil.rmtree(work / "built", ignore_errors=True)
        write_built_project(work / "built", variant, "docs generate")
        assert len(json.loads((work / "built/target/catalog.json").read_bytes())["nodes"]) == MODELS
        shutil.copytree(work / "built/target", work / "built/compiled")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated projects here, and use them again")
    parser.add_argument("--variant", choices=VARIANTS, help="how the models are written (default: each in turn)")
    parser.add_argument("--rounds", type=int, default=3, help="dbt compile and the peers run once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        colibri, parrant = (install_peer(folder, name) for name in PEERS)
        for variant in [options.variant] if options.variant else VARIANTS:
            with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
                apart.submit(prepare, folder / variant, variant).result()
            print_table(f"One column, {variant}", measure_one_column(folder / variant, options.rounds, parrant))
            print_table(f"All columns, {variant}", measure_all_columns(folder / variant, options.rounds, colibri))


if __name__ == "__main__":
    main()
