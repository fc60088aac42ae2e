"""Really drop random columns of a DuckDB project, and record what fails. This runs in the Python of a dbt engine.

Usage: dropping_worker.py PROJECT DATABASE FOLDER COUNT SEED. The project has its profiles.yml, and has been built.
"""

import json
import os
import pickle
import random
import shutil
import sys
from functools import partial
from pathlib import Path

import duckdb
from dbt.cli.main import dbtRunner


def invoke(*words, manifest=None):
    options = ["--profiles-dir=.", "--target-path=target", "--log-level=none", "--log-level-file=none"]
    result = dbtRunner(manifest=manifest).invoke([*words, *options])
    assert result.exception is None, result.exception
    return result.result


def list_columns(database, relation):
    with duckdb.connect(database) as connection:
        return [row[0] for row in connection.execute(f"describe {relation}").fetchall()]


def make_baseline(database, nodes, folder):
    """Keep a copy of the database in which each view is a table, so that a model which fails leaves a sound one."""
    shutil.copy(database, folder / "built.duckdb")
    with duckdb.connect(database) as connection:
        views = [node for node in nodes.values() if node["config"].get("materialized") == "view" and is_built(node)]
        for number, node in enumerate(views):
            connection.execute(f"create temporary table copy_{number} as select * from {node['relation_name']}")
        for number, node in enumerate(views):
            relation = node["relation_name"]
            connection.execute(f"drop view {relation}; create table {relation} as select * from copy_{number}")
    shutil.copy(database, folder / "baseline.duckdb")


def is_built(node):
    return node["resource_type"] == "model" and bool(node["relation_name"])


def file_of(node, manifest):
    is_own = node["package_name"] == manifest["metadata"]["project_name"]
    return Path() / ("" if is_own else f"dbt_packages/{node['package_name']}") / node["original_file_path"]


def build_what_differs(unique_id, manifest, parsed, database, columns, passing):
    """Build the model, and then the children of each model that has other columns. Return each node's error.

    A test that finds rows counts only if it is among those that were `passing`.
    """
    nodes, children = manifest["nodes"], manifest["child_map"]
    errors, reshaped = {}, set()
    pending = {unique_id}
    while pending:
        built = sorted(node for node in pending if is_built(nodes[node]))
        pending = {child for node in pending if is_ephemeral(nodes[node]) for child in children[node] if child in nodes}
        for node in built:  # One at a time, since dbt would skip what lies below a failure.
            [result] = invoke("run", "--select", "fqn:" + ".".join(nodes[node]["fqn"]), manifest=parsed()).results
            errors.pop(node, None)
            if result.status == "error":
                errors[node] = result.message
            elif node not in reshaped and list_columns(database, nodes[node]["relation_name"]) != columns[node]:
                reshaped.add(node)
                pending.update(child for child in children[node] if child in nodes)
    ephemeral = {
        child for node in reshaped for child in children[node] if child in nodes and is_ephemeral(nodes[child])
    }
    tested = [nodes[node]["name"] for node in sorted(reshaped | ephemeral)]
    for result in invoke("test", "--select", *tested, manifest=parsed()).results if tested else ():
        if result.status == "error" or (result.status != "pass" and result.node.unique_id in passing):
            errors[result.node.unique_id] = result.message
    errors.update(query_semantic_models(manifest, reshaped, database))
    return errors, sorted(reshaped)


def query_semantic_models(manifest, reshaped, database):
    """Yield the error of each semantic model whose expressions cannot be selected. dbt itself runs none of them."""
    for unique_id, semantic in manifest["semantic_models"].items():
        if reshaped.isdisjoint(semantic["depends_on"]["nodes"]):
            continue
        parts = semantic["entities"] + semantic["dimensions"] + semantic["measures"]
        selected = ", ".join(part["expr"] or part["name"] for part in parts)
        try:
            with duckdb.connect(database) as connection:
                connection.execute(f"select {selected} from {semantic['node_relation']['relation_name']}")
        except duckdb.BinderException as error:
            yield unique_id, str(error)


def is_ephemeral(node):
    return node["config"].get("materialized") == "ephemeral"


def try_dropping(unique_id, column, manifest, database, columns, folder, case):
    file = file_of(manifest["nodes"][unique_id], manifest)
    original = file.read_bytes()
    shutil.copy(folder / "baseline.duckdb", database)
    try:
        file.write_bytes(b'select * exclude ("%s") from (\n%s\n) as before_the_drop' % (column.encode(), original))
        parsed = pickle.dumps(invoke("parse"))
        case.mkdir(exist_ok=True)
        shutil.copy("target/manifest.json", case)
        passing = set(json.loads((folder / "passing.json").read_bytes()))
        errors, reshaped = build_what_differs(
            unique_id, manifest, partial(pickle.loads, parsed), database, columns, passing
        )
    finally:
        file.write_bytes(original)
    record = {"unique_id": unique_id, "column": column, "errors": errors, "reshaped": reshaped}
    (case / "truth.json").write_text(json.dumps(record))


def in_own_process(work, *arguments):
    """dbt keeps its connection open, so each use of it gets a process that ends."""
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    work(*arguments)
    os._exit(0)


def prepare(database, folder):
    invoke("parse")
    shutil.copy("target/manifest.json", folder)
    nodes = json.loads((folder / "manifest.json").read_bytes())["nodes"]
    make_baseline(database, nodes, folder)
    columns = {key: list_columns(database, node["relation_name"]) for key, node in nodes.items() if is_built(node)}
    passing = [result.node.unique_id for result in invoke("test").results if result.status == "pass"]
    (folder / "passing.json").write_text(json.dumps(passing))
    (folder / "columns.json").write_text(json.dumps(columns))


def main(project, database, folder, count, seed):
    os.chdir(project)
    folder = Path(folder)
    if not (folder / "columns.json").exists():
        in_own_process(prepare, database, folder)
    manifest = json.loads((folder / "manifest.json").read_bytes())
    columns = json.loads((folder / "columns.json").read_bytes())
    # A model of one column cannot lose it, and a Python model cannot be wrapped.
    candidates = [
        (unique_id, name)
        for unique_id, names in sorted(columns.items())
        if len(names) > 1 and manifest["nodes"][unique_id]["language"] == "sql"
        for name in names
    ]
    for number, (unique_id, name) in enumerate(random.Random(seed).sample(candidates, int(count))):
        case = folder / f"{seed}-{number:03}"
        if not (case / "truth.json").exists():
            in_own_process(try_dropping, unique_id, name, manifest, database, columns, folder, case)
    shutil.copy(folder / "built.duckdb", database)


if __name__ == "__main__":
    main(*sys.argv[1:])
