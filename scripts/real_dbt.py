"""Real dbt engines for live tests, samples and benchmarks, each in a virtual environment of its own.

`python -m scripts.real_dbt 1.12` prints the path of that engine's `dbt`, installing it on first use.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HOME = Path(os.environ.get("MANIFEST_GUARD_ENGINES") or Path.home() / ".cache/manifest-guard/engines")
PINS = {
    "1.7": ["dbt-core==1.7.20", "dbt-duckdb<=1.7.5", "setuptools"],
    "1.8": ["dbt-core==1.8.10", "dbt-duckdb<=1.8.4"],
    "1.9": ["dbt-core==1.9.11", "dbt-duckdb==1.10.1"],
    "1.10": ["dbt-core==1.10.23", "dbt-duckdb==1.10.1"],
    "1.11": ["dbt-core==1.11.16", "dbt-duckdb==1.10.1"],
    "1.12": ["dbt-core==1.12.8", "dbt-duckdb==1.12.0", "mashumaro==3.17"],
    "1.12-postgres": ["dbt-core==1.12.8", "dbt-postgres==1.11.0", "mashumaro==3.17"],
    "1.12-clickhouse": ["dbt-core==1.12.8", "dbt-clickhouse==1.10.3", "chdb==4.6.0", "mashumaro==3.17"],
    "1.12-spark": ["dbt-core==1.12.8", "dbt-spark==1.11.0", "pyspark==4.2.0", "mashumaro==3.17"],
    "1.12-trino": ["dbt-core==1.12.8", "dbt-trino==1.11.0", "mashumaro==3.17"],
    "2.0.0a1": ["dbt-core==2.0.0a1"],
    "2.0.0a2": ["dbt-core==2.0.0a2"],
    "2.0.0a4": ["dbt-core==2.0.0a4"],
    "cosmos": ["astronomer-cosmos==1.15.1", "apache-airflow==3.3.2"],  # It has no `dbt`; tests use its `python`.
}
# Later builds of this dependency of 1.12 fetch a binary from outside the registry as they install.
OVERRIDES = "dbt-core-experimental-parser==2.0.0a4\n"
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_DISABLE_VERSION_CHECK": "1",
    "DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER": "1",
    "DBT_PACKAGE_HUB_URL": "no-hub:",  # no address, so v2 cannot ask the package hub
    "RUST_BACKTRACE": "0",
}


def executable(engine):
    venv = HOME / engine
    if not (venv / ".ready").exists():
        pins = PINS.get(engine) or [f"dbt-core=={engine}", "setuptools"]  # a patch of v1, with no adapter
        shutil.rmtree(venv, ignore_errors=True)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--no-project", "--python", sys.executable, venv], check=True)
        (venv / "overrides.txt").write_text(OVERRIDES)
        options = ["--compile-bytecode", "--python", venv, "--override", venv / "overrides.txt"]
        subprocess.run([*uv, "pip", "install", *options, *pins], check=True)
        (venv / ".ready").touch()
    return venv / "bin/dbt"


def offline_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("DBT_")} | OFFLINE


def dbt(engine, project, *arguments, env=None, check=True):
    """Run an engine in `project`, which holds its own profiles.yml."""
    environment = offline_environment() | {"DBT_PROFILES_DIR": str(project)} | (env or {})
    command = [executable(engine), *map(str, arguments)]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    if check and done.returncode:
        raise RuntimeError(f"dbt {engine} {arguments} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done


def loads(engine, manifest):
    """Whether the engine reads that file as its state, and so selects a model that the state lacks."""
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder)
        (probe / "models").mkdir()
        (probe / "models/canary.sql").write_text("select 1")
        (probe / "dbt_project.yml").write_text("name: probe\nprofile: probe\nversion: 1.0.0\n")
        (probe / "profiles.yml").write_text("probe: {target: t, outputs: {t: {type: duckdb, path: ':memory:'}}}\n")
        state = Path(manifest).absolute().parent
        return "probe.canary" in dbt(engine, probe, "ls", "--state", state, "-s", "state:modified", check=False).stdout


if __name__ == "__main__":
    print(executable(sys.argv[1]))
