"""The benchmark's inputs: a generated project, parsed by real dbt, and its manifest repeated to any size."""

import json
import random

from scripts.real_dbt import dbt

WRITER = "1.10"  # it writes an unquoted `off` as false, and every peer reads its manifests
MODELS, COLUMNS, TESTED_COLUMNS = 1000, 15, 3
MARK = "qz"  # in every model's name and nowhere else, so that a copy can be renamed as text
_REPEATED = ("nodes", "parent_map", "child_map")
_PROJECT = (
    "name: works\nprofile: works\nversion: 1.0.0\nmodels: {works: {+materialized: table, +static_analysis: 'off'}}\n"
)
PROFILES = "works: {target: t, outputs: {t: {type: duckdb, path: ':memory:'}}}\n"


def write_project(folder, models=MODELS):
    chance = random.Random(0)
    (folder / "models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text(_PROJECT)
    (folder / "profiles.yml").write_text(PROFILES)
    names = [f"measure_{number}" for number in range(COLUMNS)]
    for number in range(models):
        name = f"{MARK}{number}"
        parents = [f"{{{{ ref('{MARK}{chance.randrange(number)}') }}}}" for _ in range(min(number, 2))]
        sums = ",\n".join(f"  sum(coalesce({column}, 0)) as {column}" for column in names)
        (folder / f"models/{name}.sql").write_text(f"select\n{sums}\nfrom {' natural join '.join(parents) or 'raw'}\n")
        columns = [
            {"name": column, "description": f"The sum of {column}.", "data_tests": ["not_null"] * (at < TESTED_COLUMNS)}
            for at, column in enumerate(names)
        ]
        (folder / f"models/{name}.yml").write_text(json.dumps({"models": [{"name": name, "columns": columns}]}))


def write_inputs(folder, megabytes):
    """Under `folder`: the `project` with one model edited since its `state`, and four large manifests."""
    project = folder / "project"
    write_project(project)
    write_project(folder / "probe", models=1)
    dbt(WRITER, project, "parse", "--target-path=state")
    with (project / f"models/{MARK}{MODELS // 2}.sql").open("a") as model:
        model.write("where true\n")
    dbt(WRITER, project, "parse")
    state, edited = (json.loads((project / name / "manifest.json").read_bytes()) for name in ("state", "target"))
    copies = round(megabytes * 1e6 / sum(len(json.dumps(state[name])) for name in _REPEATED)) or 1
    repeat(state, folder / "state", copies)
    repeat(edited, folder / "edited", copies)
    for node in state["nodes"].values():
        node["config"]["static_analysis"] = False
    repeat(state, folder / "wrong", copies)
    add_to_every_model(edited, "where true")
    repeat(edited, folder / "rewritten", copies)


def add_to_every_model(manifest, line):
    """Edit each model of a manifest in place, as if this line had been added to its file."""
    for node in manifest["nodes"].values():
        if node["resource_type"] == "model":
            node["raw_code"] += f"\n{line}"
            node["checksum"]["checksum"] = node["checksum"]["checksum"][::-1]


def repeat(manifest, folder, copies):
    texts = {name: json.dumps(value) for name, value in manifest.items()}
    folder.mkdir()
    with (folder / "manifest.json").open("w") as file:
        for position, (name, text) in enumerate(texts.items()):
            file.write(f'{", " if position else "{"}"{name}": ')
            if name not in _REPEATED:
                file.write(text)
                continue
            for copy in range(copies):
                file.write((", " if copy else "{") + text[1:-1].replace(MARK, f"c{copy}{MARK}"))
            file.write("}")
        file.write("}")
