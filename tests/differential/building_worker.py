"""Runs in dbt's environment: builds batches of graphs before and after their edits, or deploys plans.

A batch is one project of independent graphs, built once as it is and then once for each round of edits.
"""

import gzip
import json
import random
import sys
import tempfile
from pathlib import Path

from tests.differential.building_cases import batch_file, graph_of, sliced
from tests.differential.building_dbt import Project
from tests.differential.building_edits import edited
from tests.differential.building_graphs import random_graph
from tests.differential.building_project import RAW_TABLES, kind_of, random_rows
from tests.differential.building_warehouses import open_warehouse


def load_raw_tables(warehouse):
    chance = random.Random(0)
    with warehouse.cursor() as cursor:
        cursor.execute("create schema raw")
        for table, columns in RAW_TABLES.items():
            for name in (table, f"{table}_other"):
                rows = ", ".join(repr(tuple(row)).replace("None", "null") for row in random_rows(chance, columns))
                cursor.execute(f"create table raw.{name} ({', '.join(f'{c} {kind_of(c)}' for c in columns)})")
                cursor.execute(f"insert into raw.{name} values {rows}")


def generate(job, batch):
    """The graphs, and for each round their edited copies with the edits' names."""
    chance = random.Random(f"{job['seed']} {job['warehouse']} {batch}")
    graphs = [random_graph(chance, f"g{number:02}", job["warehouse"]) for number in range(job["graphs"])]
    return graphs, [[edited(chance, graph) for graph in graphs] for _ in range(job["rounds"])]


def nodes_of(project, names):
    return [unique_id for unique_id in project.nodes if graph_of(unique_id) in names]


def build_batch(job, batch, warehouse, work):
    graphs, rounds = generate(job, batch)
    versions = [graph.version() for graph in graphs]
    empty, production = work / "empty", batch_file(job, batch, "database")
    # Only a graph with an incremental model or a snapshot builds other rows over an old database.
    keeping = {graph.name for graph in graphs if any(model.keeps_rows for model in graph.models)}

    warehouse.restore(empty)
    live = Project(work / "live", versions, warehouse, target="live", records_runs=True)
    write(batch_file(job, batch, "macros.gz"), live.read_built_in_macros())
    live.build(list(live.nodes))
    # The first state is from another target. It was built once, and then compiled as for an incremental run.
    states = [{"old_parsed": live.parsed, "old_built": live.built, "old_compiled": live.compile()}]

    warehouse.restore(empty)
    old = Project(work / "old", versions, warehouse, records_runs=True)
    old_compiled = old.compile()
    old_fresh = old.build(list(old.nodes))
    warehouse.save(production)
    old_again = old.build(nodes_of(old, keeping))
    # The second was compiled before any table was there, and last built by an incremental run.
    states.append({"old_parsed": old.parsed, "old_built": old.built, "old_compiled": old_compiled})

    cases = []
    for number, edits in enumerate(rounds):
        new = Project(work / "new", [graph.version() for graph, _ in edits], warehouse)
        compiles_on_production = number % 3 == 2
        warehouse.restore(production)
        new_compiled = new.compile() if compiles_on_production else None
        new_again = new.build(nodes_of(new, keeping))
        # An edited seed may not fit its old table.
        reseeded = {after.name for before, (after, _) in zip(graphs, edits, strict=True) if after.seeds != before.seeds}
        new_reseeded = new.build(nodes_of(new, reseeded - keeping))
        warehouse.restore(empty)
        new_compiled = new_compiled or new.compile()
        new_fresh = new.build(list(new.nodes))
        manifests = states[number % 2] | {"new_parsed": new.parsed, "new_compiled": new_compiled}
        builds = {"old_fresh": old_fresh, "new_fresh": new_fresh, "old_again": old_again, "new_again": new_again}
        builds["new_reseeded"] = new_reseeded
        for before, (after, names) in zip(versions, edits, strict=True):
            case = {"id": f"{job['warehouse']}-{batch}-{number}-{after.name}", "edits": names}
            case |= {"round": number, "old": before, "new": after.version()}
            cases.append(case | sliced(after.name, manifests, builds))
    write(batch_file(job, batch, "json.gz"), cases)


def deploy_batch(job, batch, warehouse, work):
    """Build only each plan over the old database, drop what the project no longer has, and read every relation."""
    for request in job["deploys"][str(batch)]:
        new = Project(work / "new", request["versions"], warehouse)
        warehouse.restore(batch_file(job, batch, "database"))
        new.run("build", new.relations(request["build"]))
        with warehouse.cursor() as cursor:
            for relation in request["drop"]:
                cursor.execute(f"drop {relation} cascade")
        write(Path(request["file"]), new.read(new.relations(list(new.nodes))))


def write(path, value):
    partial = path.with_suffix(".partial")
    partial.write_bytes(gzip.compress(json.dumps(value).encode(), compresslevel=1))
    partial.replace(path)


def work_on(job, load_tables, run_batch):
    """Open the job's warehouse, save it with only its raw tables, and run each of the job's batches."""
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        with open_warehouse(job["warehouse"], work, job["postgres"]) as warehouse:
            load_tables(warehouse)
            warehouse.save(work / "empty")
            for batch in job["batches"]:
                run_batch(job, batch, warehouse, work)


def main():
    job = json.load(sys.stdin)
    work_on(job, load_raw_tables, deploy_batch if "deploys" in job else build_batch)


if __name__ == "__main__":
    main()
