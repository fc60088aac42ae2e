"""Runs in dbt's environment: builds and deploys batches of edited graphs, or runs the refreshes that were advised.

Production, CI and a refresh all see the first rows of the raw tables. More arrive before a second run or a deploy.
"""

import json
import random
import sys
from collections import defaultdict
from itertools import cycle, takewhile, zip_longest

from dbt.task.run import MicrobatchBatchRunner, MicrobatchModelRunner

from tests.differential.building_cases import batch_file, graph_of, read, sliced
from tests.differential.building_dbt import Project, digest
from tests.differential.building_worker import work_on, write
from tests.differential.deploying_edits import edited
from tests.differential.deploying_graphs import (
    BATCH_END,
    BATCH_START,
    FIRST_ROWS,
    INCREMENTALS,
    LATER_ROWS,
    RAW_TABLES,
    TIME,
    origin_of,
    random_graph,
    type_of,
    value_of,
)
from tests.support.trimming import read_trimmed

# dbt only logs why a batch failed. These two put it in the model's result.
failed_batch = MicrobatchBatchRunner._build_failed_run_batch_result
merge_batch_results = MicrobatchModelRunner.merge_batch_results


def failed_batch_with_message(*arguments):
    result = failed_batch(*arguments)
    result.message = str(sys.exc_info()[1])
    return result


def merge_with_messages(runner, result, batch_results):
    merge_batch_results(runner, result, batch_results)
    result.message = " ".join(str(each.message) for each in batch_results)


MicrobatchBatchRunner._build_failed_run_batch_result = failed_batch_with_message
MicrobatchModelRunner.merge_batch_results = merge_with_messages


def one_line(message):
    return " ".join(str(message).split())[:400]


class Deployment(Project):
    def command(self, words):
        """Run dbt with these words, and return what became of each node."""
        # The clock would decide how many batches a microbatch model has.
        batch = [f"--event-time-start={BATCH_START}", f"--event-time-end={BATCH_END}"]
        options = batch if words[0] in ("build", "run") else []
        options.append("--write-json" if self.records_runs else "--no-write-json")
        outcomes = {}
        for result in self._invoke(*words, *options):
            status = {"success": "built", "pass": "built", "warn": "built", "skipped": "blocked"}.get(result.status)
            outcome = {"status": status} if status else {"status": "error", "why": one_line(result.message)}
            outcomes[result.node.unique_id] = outcome
        return outcomes

    def deploy(self, graphs):
        """Run `dbt build` on all of these graphs, and read each relation that it built."""
        names = [node.name for unique_id, node in self.nodes.items() if graph_of(unique_id) in graphs]
        outcomes = self.command(["build", "--select", *names]) if names else {}
        return outcomes | self.read(self.relations(i for i, each in outcomes.items() if each["status"] == "built"))

    def _read(self, cursor, node):
        try:
            cursor.execute(f"select * from {node.relation_name}")
            rows = cursor.fetchall()
        except self.warehouse.error as error:
            return {"status": "error", "why": f"When read: {one_line(error)}"}
        columns = {column[0]: str(column[1]) for column in cursor.description}
        origins = {name: sorted({origin_of(row[i]) for row in rows} - {None}) for i, name in enumerate(columns)}
        found = {"columns": list(columns.items()), "rows": digest(rows), "count": len(rows), "origins": origins}
        return {"status": "built"} | found


def insert_rows(cursor, table, numbers):
    rows = (tuple(value_of(column, number) for column in RAW_TABLES[table]) for number in numbers)
    cursor.execute(f"insert into raw.{table} values {', '.join(map(repr, rows))}")


def load_raw_tables(warehouse):
    with warehouse.cursor() as cursor:
        cursor.execute("create schema raw")
        for table, columns in RAW_TABLES.items():
            cursor.execute(f"create table raw.{table} ({', '.join(f'{c} {type_of(c)}' for c in columns)})")
            insert_rows(cursor, table, FIRST_ROWS)


def let_time_pass(warehouse):
    """Add, update and delete raw rows, so that each kind of relation has something to write."""
    with warehouse.cursor() as cursor:
        for table, columns in RAW_TABLES.items():
            insert_rows(cursor, table, LATER_ROWS)
            changes = ", ".join(f"{column} = '{value_of(column, 20)}'" for column in (columns[3], TIME))
            cursor.execute(f"update raw.{table} set {changes} where id = {value_of('id', 2)}")
            cursor.execute(f"delete from raw.{table} where id = {value_of('id', 4)}")


def generate(job, batch):
    """Return the graphs, and for each round their edited copies with the edits' names."""
    chance = random.Random(f"deploy {job['seed']} {job['warehouse']} {batch}")
    incrementals = cycle(chance.sample(INCREMENTALS, len(INCREMENTALS)))
    graphs = [random_graph(chance, f"g{number:02}", job["warehouse"], incrementals) for number in range(job["graphs"])]
    return graphs, [[edited(chance, graph) for graph in graphs] for _ in range(job["rounds"])]


def failures(outcomes):
    return {unique_id: outcome for unique_id, outcome in outcomes.items() if outcome["status"] == "error"}


def build_batch(job, batch, warehouse, work):
    graphs, rounds = generate(job, batch)
    versions, names = [graph.version() for graph in graphs], {graph.name for graph in graphs}
    empty, production = work / "empty", batch_file(job, batch, "database")

    warehouse.restore(empty)
    old = Deployment(work / "old", versions, warehouse, records_runs=True)
    write(batch_file(job, batch, "macros.gz"), old.read_built_in_macros())
    builds = {"old_fresh": old.deploy(names)}
    warehouse.save(production)
    let_time_pass(warehouse)
    builds["old_again"] = old.deploy(names)
    if failed := failures(builds["old_fresh"]) or failures(builds["old_again"]):
        raise RuntimeError(f"Batch {batch} fails before any edit: {failed}")
    states = {"old_parsed": old.parsed, "old_built": read_trimmed(old.folder / "target/manifest.json")}

    cases = []
    for number, edits in enumerate(rounds):
        new = Deployment(work / "new", [graph.version() for graph, _ in edits], warehouse)
        warehouse.restore(empty)
        builds["new_fresh"] = new.deploy(names)
        let_time_pass(warehouse)
        builds["new_again"] = new.deploy(names - set(map(graph_of, failures(builds["new_fresh"]))))
        warehouse.restore(production)
        let_time_pass(warehouse)
        builds["deploy"] = new.deploy(names)
        for before, (after, edit_names) in zip(versions, edits, strict=True):
            case = {"id": f"{job['warehouse']}-{batch}-{number}-{after.name}", "edits": edit_names}
            case |= {"graph": after.name, "round": number, "old": before, "new": after.version()}
            cases.append(case | sliced(after.name, states | {"new_parsed": new.parsed}, builds))
    write(batch_file(job, batch, "json.gz"), cases)


def merged_commands(requests):
    """Yield every graph's commands in their order. Those that differ only in what they select are run as one."""
    for step in zip_longest(*(request["commands"] for request in requests)):
        selections = defaultdict(list)
        for words in filter(None, step):
            start = words.index("--select")
            selection = list(takewhile(lambda word: not word.startswith("--"), words[start + 1 :]))
            if not all(graph_of(f".{word}") for word in selection):
                raise RuntimeError(f"{words} could reach the nodes of another graph")
            selections[(*words[:start], *words[start + 1 + len(selection) :])] += selection
        yield from ([*words, "--select", *selection] for words, selection in selections.items())


def refresh_batch(job, batch, warehouse, work):
    """Run the advised commands over the old database, read every relation, and then deploy."""
    file = batch_file(job, batch, "refreshes.gz")
    done = read(file) if file.exists() else {}
    for requests in job["refreshes"][str(batch)]:
        new = Deployment(work / "new", [request["version"] for request in requests], warehouse)
        warehouse.restore(batch_file(job, batch, "database"))
        runs = {"commands": {}}
        for words in merged_commands(requests):
            runs["commands"] = runs["commands"] | new.command(words) | failures(runs["commands"])
        runs["refreshed"] = new.read(new.relations(new.nodes))
        let_time_pass(warehouse)
        runs["deploy"] = new.deploy({request["graph"] for request in requests})
        for request in requests:
            done[request["key"]] = sliced(request["graph"], {}, runs)["builds"]
    write(file, done)


def main():
    job = json.load(sys.stdin)
    work_on(job, load_raw_tables, refresh_batch if "refreshes" in job else build_batch)


if __name__ == "__main__":
    main()
