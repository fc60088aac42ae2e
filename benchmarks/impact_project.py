"""The impact benchmark's projects: one graph, whose models are written in plain SQL or with many macros."""

import json
import random
import shutil
import subprocess
from typing import NamedTuple

from benchmarks import impact_macros, impact_plain
from benchmarks.generating import MARK, add_to_every_model, repeat
from benchmarks.impact_plain import LABELS, MEASURES
from scripts.real_dbt import dbt, executable

ENGINE, MODELS, GROWTH = "1.12", 1000, 10
VARIANTS = {"plain": impact_plain, "macros": impact_macros}
_SOURCES = "sources: [{name: shop, tables: [{name: orders}]}]\n"


class Mart(NamedTuple):
    """A model that joins two others. No two are the same, so that no cache of parsed SQL flatters the result."""

    number: int
    first: str
    second: str
    summed: list
    """The measures that it sums for each customer."""
    constants: dict
    """For each measure, a threshold if it is summed, and else a factor."""
    has_dollars: bool
    """Whether a macro converts its last measure."""


def write_inputs(folder, variant):
    """Under `folder`, write the `project`, with one column changed since its `state`, and both manifests `large`."""
    project = folder / "project"
    _write_project(project, VARIANTS[variant])
    dbt(ENGINE, project, "parse")
    shutil.copytree(project / "target", project / "state")
    _edit_staging(project)
    dbt(ENGINE, project, "parse")
    shutil.copytree(project / "target", project / "listed")
    (folder / "large").mkdir()
    for name, target in (("state", "state"), ("target", "edited")):
        repeat(json.loads((project / name / "manifest.json").read_bytes()), folder / "large" / target, GROWTH)


def write_rewritten_manifest(folder):
    """Write the manifest `rewritten`, in which every model of the state has gained a `limit`."""
    manifest = json.loads((folder / "project/state/manifest.json").read_bytes())
    add_to_every_model(manifest, "limit 1000000")
    (folder / "project/rewritten").mkdir()
    (folder / "project/rewritten/manifest.json").write_text(json.dumps(manifest))


def write_built_state(folder):
    """Run the macro-heavy project without the edit, and keep that manifest as `built`."""
    production = folder / "production"
    write_built_project(production, "macros")
    (folder / "project/built").mkdir()
    shutil.copy(production / "target/manifest.json", folder / "project/built")
    shutil.rmtree(production)


def write_built_project(production, variant, *later_commands):
    """Write the project without the edit, run it over an empty source, and then run these commands of dbt's."""
    _write_project(production, VARIANTS[variant])
    (production / "profiles.yml").write_text(impact_macros.shared_files()["profiles.yml"])  # Its database is a file.
    columns = ["id int", "customer int", "created timestamp", "is_deleted boolean"]
    columns += [f"{label} text" for label in LABELS] + [f"{name}_cents int" for name in MEASURES]
    sql = f"create schema shop; create table shop.orders ({', '.join(columns)})"
    program = "import duckdb, sys; duckdb.connect('works.duckdb').execute(sys.argv[1])"
    subprocess.run([executable(ENGINE).with_name("python"), "-c", program, sql], cwd=production, check=True)
    for command in ("run", *later_commands):
        dbt(ENGINE, production, *command.split(), "--log-level=error", "--log-level-file=none")


def _write_project(folder, style):
    """Write two halves that share no model. Each hangs from one staging model."""
    chance = random.Random(0)
    files = style.shared_files() | {"models/sources.yml": _SOURCES}
    columns = [{"name": "order_id", "data_tests": ["not_null"]}]
    columns += [{"name": column, "description": f"The order's {column}."} for column in LABELS + MEASURES]
    for number in range(MODELS):
        name = f"{MARK}{number}"
        if number < 2:
            files[f"models/{name}.sql"] = style.spell_staging()
        else:
            files[f"models/{name}.sql"] = style.spell_mart(_draw_mart(chance, number))
        files[f"models/{name}.yml"] = json.dumps({"models": [{"name": name, "columns": columns}]})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _draw_mart(chance, number):
    earlier = range(number % 2, number, 2)
    first, second = (f"{MARK}{chance.choice(earlier)}" for _ in range(2))
    summed = chance.sample(MEASURES, 4)
    constants = {name: chance.randrange(99) for name in MEASURES}
    return Mart(number, first, second, summed, constants, has_dollars=chance.random() < 0.2)


def _edit_staging(project):
    """Change a column that every model of one half passes on, so that each must be read."""
    model = project / f"models/{MARK}0.sql"
    model.write_text(model.read_text().replace("tax_cents / 100.0", "round(tax_cents / 100.0)"))
