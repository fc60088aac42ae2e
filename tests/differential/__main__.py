"""The long run: `check` and `diff` beside every real engine, on generated cases.

python -m tests.differential --seed 1 [--published DIR]
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from manifest_guard.engines.catalogue import EARLY_V2, V1_LINES
from scripts.real_dbt import executable

ENGINES = (EARLY_V2, *V1_LINES)


def commands(seed, published):
    for engine in ENGINES:
        cases = 5000 if engine == EARLY_V2 else 20_000
        rival = [f"--published={published / ('v11.json' if engine == '1.7' else 'v12.json')}"] if published else []
        yield ["tests.differential.loading", f"--engine={engine}", f"--cases={cases}", f"--seed={seed}", *rival]
    for engine in ENGINES:
        cases = 200 if engine == EARLY_V2 else 25
        yield ["tests.differential.selection", f"--engine={engine}", f"--cases={cases}", f"--seed={seed}"]


def passes(command):
    done = subprocess.run([sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True)
    print(f"{' '.join(command)}\n{done.stdout}", flush=True)
    return not done.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--published", type=Path, help="a folder with dbt's own v11.json and v12.json, to score too")
    options = parser.parse_args()
    for engine in ENGINES:  # one at a time, so that no two runs install the same one
        executable(engine)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(passes, commands(options.seed, options.published)))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
