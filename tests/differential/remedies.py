"""Record two causes that take more than an edit to reproduce, each before and after the remedy that `diff` prints.

    python -m tests.differential.remedies DBT

DBT is the path of dbt 1.12, with dbt-duckdb and dbt-loom installed beside it. test_remedies.py replays the answers.
"""

import argparse
import json
import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path

from scripts.real_dbt import offline_environment
from tests.support.trimming import read_trimmed

RECORDING = Path(__file__).with_name("remedies.json.xz")
_OUTPUTS = {name: {"type": "duckdb", "path": ":memory:", "schema": name} for name in ("prod", "ci")}


class Project:
    """A dbt project in a folder of its own, and the dbt that runs in it."""

    def __init__(self, dbt, folder):
        self.dbt, self.folder = dbt, folder
        self.write("dbt_project.yml", json.dumps({"name": folder.name, "profile": "own", "version": "1.0.0"}))
        self.write("profiles.yml", json.dumps({"own": {"target": "prod", "outputs": _OUTPUTS}}))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def run(self, *arguments):
        command = [self.dbt, *arguments, "--quiet"]
        return subprocess.check_output(command, cwd=self.folder, env=offline_environment(), text=True)

    def write_state(self, *options):
        """Parse as production does, which keeps its target path from one run to the next."""
        self.run("parse", "--target-path", "state", *options)

    def compare(self, *options):
        """Parse as a fresh checkout does. Return both manifests, and what `state:modified` selects."""
        shutil.rmtree(self.folder / "target", ignore_errors=True)
        self.run("parse", *options)
        # The times stay as dbt wrote them, since they are what shows a partial parse.
        state, local = (read_trimmed(self.folder / name / "manifest.json") for name in ("state", "target"))
        output = ["--output", "json", "--output-keys", "unique_id"]
        lines = self.run("ls", "--select", "state:modified", "--state", "state", *output).splitlines()
        return {"state": state, "local": local, "selected": sorted(json.loads(line)["unique_id"] for line in lines)}


def record_partial_parse(dbt, folder):
    """Production parses again after an edit to whitespace alone, and so keeps the code from before that edit."""
    shop = Project(dbt, folder / "shop")
    shop.write("models/sales.sql", "select 1 as id")
    shop.write_state()
    shop.write("models/sales.sql", "select\n    1 as id")
    shop.write_state()
    cause = shop.compare()

    shop.write_state("--no-partial-parse")
    remedied = shop.compare("--no-partial-parse")

    shop.write("models/sales.sql", "select  1  as id")
    return {"cause": cause, "remedied": remedied, "edited": shop.compare("--no-partial-parse")}


def record_other_project(dbt, folder):
    """dbt-loom reads the upstream project's production manifest for the state, and its CI manifest for this run."""
    stock = Project(dbt, folder / "stock")
    stock.write("models/items.sql", "{{ config(access='public') }} select 1 as id")
    for target in _OUTPUTS:
        stock.run("parse", "--target", target, "--target-path", target)
    shop = Project(dbt, folder / "shop")
    shop.write("models/sales.sql", "select * from {{ ref('stock', 'items') }}")

    def read_upstream(target):
        upstream = {"name": "stock", "type": "file", "config": {"path": f"../stock/{target}/manifest.json"}}
        shop.write("dbt_loom.config.yml", json.dumps({"manifests": [upstream]}))

    read_upstream("prod")
    shop.write_state()
    read_upstream("ci")
    cause = shop.compare()
    read_upstream("prod")
    return {"cause": cause, "remedied": shop.compare()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dbt", type=Path)
    dbt = parser.parse_args().dbt.absolute()
    recorded = {}
    for cause, record in (("partial-parse", record_partial_parse), ("other-project", record_other_project)):
        with tempfile.TemporaryDirectory() as folder:
            recorded[cause] = record(dbt, Path(folder))
    RECORDING.write_bytes(lzma.compress(json.dumps(recorded).encode()))


if __name__ == "__main__":
    main()
