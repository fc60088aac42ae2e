"""Time manifest-guard beside its peers, and print the tables of docs/performance.md: `python -m benchmarks.run`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.generating import MODELS, WRITER, write_inputs
from manifest_guard.engines.catalogue import EARLY_V2
from scripts.real_dbt import executable, offline_environment

GUARD = [sys.executable, "-m", "manifest_guard"]
JSON_LOAD = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
PARSER = "import json, sys; from dbt_artifacts_parser.parser import *; parse_manifest(json.load(open(sys.argv[1])))"
# The same call writes the schema that dbt publishes.
OWN_SCHEMA = (
    "import json; from dbt.artifacts.schemas.manifest import *; print(json.dumps(WritableManifest.json_schema()))"
)
CHECK_JSONSCHEMA = [sys.executable, "-m", "check_jsonschema", "--schemafile=schema.json"]
LIST_MODIFIED = ["ls", "--select=state:modified", "--profiles-dir=.", "--target-path=listed"]


class Entrant(NamedTuple):
    name: str
    command: list
    folder: str = "."
    exit_codes: tuple = (0,)


def on_a_project(work):
    manifest = "project/target/manifest.json"
    command = [executable(WRITER).with_name("python"), "-c", OWN_SCHEMA]
    schema = subprocess.run(command, env=offline_environment(), capture_output=True, check=True)
    (work / "schema.json").write_bytes(schema.stdout)
    return [
        Entrant("`json.load`", [*JSON_LOAD, manifest]),
        Entrant("**`check`**", [*GUARD, "check", manifest]),
        Entrant("dbt-artifacts-parser", [sys.executable, "-c", PARSER, manifest]),
        # It may refuse this sound manifest: dbt's schema lacks a macro language that the adapter adds.
        Entrant("check-jsonschema", [*CHECK_JSONSCHEMA, manifest], exit_codes=(0, 1)),
        Entrant("**`diff`**", [*GUARD, "diff", "--state=state"], "project"),
        *(
            Entrant(
                f"`dbt ls --select state:modified`, {name}",
                [executable(name), *LIST_MODIFIED, "--state=state"],
                "project",
            )
            for name in (WRITER, EARLY_V2)
        ),
    ]


def on_a_large_file():
    manifest = "state/manifest.json"
    return [
        Entrant("`json.load`", [*JSON_LOAD, manifest]),
        Entrant("**`check`**", [*GUARD, "check", manifest]),
        Entrant("**`check`**, every node wrong", [*GUARD, "check", "wrong"], exit_codes=(1,)),
        Entrant("**`inspect`**", [*GUARD, "inspect", manifest]),
        Entrant("**`diff`**, one model in 1,000 changed", [*GUARD, "diff", "edited", "--state=state"]),
        Entrant("**`diff`**, every model changed", [*GUARD, "diff", "rewritten", "--state=state"]),
        Entrant("**`repair`**, every node wrong", [*GUARD, "repair", "wrong", "--engine=2.0", "-o", "repaired.json"]),
        Entrant("dbt-artifacts-parser", [sys.executable, "-c", PARSER, manifest]),
        Entrant(
            f"dbt {EARLY_V2} loading it as state", [executable(EARLY_V2), *LIST_MODIFIED, "--state=../state"], "probe"
        ),
    ]


def measured(entrant, work):
    """Seconds, and peak megabytes."""
    environment = offline_environment()
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            entrant.command, cwd=work / entrant.folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if child.returncode not in entrant.exit_codes:
            output.seek(0)
            sys.exit(
                f"{entrant.name} exited with {child.returncode}:\n{output.read()[-2000:].decode(errors='replace')}"
            )
    return seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def print_table(title, manifest, entrants, work, rounds):
    runs = [[measured(entrant, work) for entrant in entrants] for _ in range(rounds)]
    best = [min(column) for column in zip(*runs, strict=True)]
    print(f"\n| {title}, {(work / manifest).stat().st_size / 1e6:.0f} MB | Seconds | To `json.load` | Peak MB |")
    print("| --- | ---: | ---: | ---: |")
    for entrant, (seconds, peak) in zip(entrants, best, strict=True):
        print(f"| {entrant.name} | {seconds:.2f} | {seconds / best[0][0]:.2f} | {peak:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, default=100, help="the size of the large file")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
            apart.submit(write_inputs, work, options.mb).result()
        print_table("A large manifest", "state/manifest.json", on_a_large_file(), work, options.rounds)
        print_table(f"{MODELS:,} models", "project/target/manifest.json", on_a_project(work), work, options.rounds)


if __name__ == "__main__":
    main()
