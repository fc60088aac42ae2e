"""Write the sample manifests again with real engines: `python -m sample_manifests.make`."""

import json
import shutil
import tempfile
from pathlib import Path

from scripts.real_dbt import dbt
from tests.support.trimming import read_trimmed

HERE = Path(__file__).parent
QUOTE_OFF = ("dbt_project.yml", "static_analysis: off", "static_analysis: 'off'")
# Sample: its writer, and the (file, old, new) edits made to the project first.
SAMPLES = {
    "broken": ("1.10", []),
    "broken-1.12": ("1.12", []),
    "clean": ("1.12", [QUOTE_OFF]),
    "changed": (
        "1.12",
        [
            QUOTE_OFF,
            ("macros/money.sql", "({{ column }} / 100.0)", "round({{ column }} / 100.0, 2)"),
            ("models/marts/fct_sales.sql", "amount, loaded_at", "amount, 0 as discount, loaded_at"),
            ("models/marts/marts.yml", "      - name: amount\n", "      - name: discount\n      - name: amount\n"),
        ],
    ),
    "renamed": ("1.12", [QUOTE_OFF, ("models/staging/stg_orders.sql", "as amount,", "as total,")]),
    "old": ("1.7", [QUOTE_OFF]),
    "v2": ("2.0.0a4", [QUOTE_OFF]),
}


def make(name, engine, edits):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(HERE / "project", Path(folder) / "shop"))
        for file, old, new in edits:
            (project / file).write_text((project / file).read_text().replace(old, new))
        dbt(engine, project, "parse")
        manifest = read_trimmed(project / "target/manifest.json")
    (HERE / name).mkdir(exist_ok=True)
    (HERE / name / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


if __name__ == "__main__":
    for sample, (writer, changes) in SAMPLES.items():
        make(sample, writer, changes)
