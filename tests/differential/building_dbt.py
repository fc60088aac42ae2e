"""Real dbt, in this process: parsing, compiling and building a project, and reading what it built."""

import gc
import hashlib
import json
import os
import pickle

from dbt.cli.main import dbtRunner
from dbt_common.behavior_flags import BehaviorFlagRendered
from dbt_common.events.event_manager import EventManager
from dbt_common.tests import enable_test_caching

from tests.differential.building_project import write_project
from tests.support.trimming import is_built_in, read_trimmed

enable_test_caching()  # dbt's own switch for parsing each built-in macro only once
# Preparing log lines that nobody reads would take a third of the time.
EventManager.fire_event = lambda *arguments, **options: None
BehaviorFlagRendered._default_source = lambda self: "dbt"
gc.freeze()
gc.set_threshold(100_000)
os.environ["SHOP_SET"] = "yes"  # Some models have a switch on it.
TESTS = ("test", "unit_test")
QUIET = ("--log-level=none", "--log-level-file=none", "--no-partial-parse", "--no-use-colors")


def digest(rows):
    return hashlib.sha256(json.dumps(sorted(map(repr, rows))).encode()).hexdigest()[:10]


class Project:
    def __init__(self, folder, versions, warehouse, target="main", records_runs=False):
        self.records_runs = records_runs
        self.folder, self.warehouse = folder, warehouse
        self.options = [f"--project-dir={folder}", f"--profiles-dir={folder}", f"--target={target}"]
        write_project(folder, versions, warehouse.connection)
        self.pickled = None
        manifest = self._invoke("parse")
        self.nodes = {**manifest.nodes, **manifest.unit_tests}
        self.pickled = pickle.dumps(manifest)  # compiling changes a manifest, so each command gets a copy
        self.parsed = read_trimmed(folder / "target/manifest.json")
        self.built = self.parsed
        """The manifest as the runs so far have written it, each node as it last ran."""

    def read_built_in_macros(self):
        """Return dbt's own macros, whose SQL a trimmed manifest lacks."""
        macros = json.loads((self.folder / "target/manifest.json").read_bytes())["macros"]
        return {unique_id: macro for unique_id, macro in macros.items() if is_built_in(macro)}

    def _invoke(self, *arguments):
        manifest = self.pickled and pickle.loads(self.pickled)
        outcome = dbtRunner(manifest=manifest).invoke([*QUIET, *arguments, *self.options])
        if outcome.exception:
            raise RuntimeError(f"dbt {arguments[0]} failed in {self.folder}") from outcome.exception
        return outcome.result

    def compile(self):
        self._invoke("compile", "--exclude=resource_type:unit_test")
        return read_trimmed(self.folder / "target/manifest.json")

    def run(self, command, ids):
        """The result of each of these nodes."""
        if not ids:
            return {}
        names = [self.nodes[unique_id].name for unique_id in ids]
        options = ["--exclude-resource-type=unit_test"] if command == "build" else []
        options.append("--write-json" if self.records_runs else "--no-write-json")
        done = self._invoke(command, "--indirect-selection=empty", *options, "--select", *names)
        if self.records_runs:
            written = read_trimmed(self.folder / "target/manifest.json")
            compiled = {unique_id: node for unique_id, node in written["nodes"].items() if node.get("compiled")}
            self.built = written | {"nodes": self.built["nodes"] | compiled}
        return {result.node.unique_id: result for result in done}

    def relations(self, ids):
        nodes = [self.nodes[each] for each in ids if not each.startswith("source.")]
        return [node.unique_id for node in nodes if node.resource_type not in TESTS and not node.is_ephemeral]

    def build(self, ids):
        """What became of each node. Tests run last, so that a failing one holds no model back."""
        results = self.run("build", self.relations(ids))
        stopped = {i for i, result in results.items() if result.status != "success"}
        blocked = {i for i in ids if self._ancestors(i) & stopped}
        results |= self.run("test", [i for i in ids if self.nodes[i].resource_type in TESTS and i not in blocked])
        outcomes = {i: {"status": "blocked"} for i in blocked}
        for unique_id in results.keys() & set(ids) - blocked:
            result = results[unique_id]
            if result.status == "skipped":
                raise RuntimeError(f"dbt skipped {unique_id}, though none of its parents failed")
            if result.status == "error":
                outcomes[unique_id] = {"status": "error", "why": " ".join(result.message.split())[:240]}
            elif self.nodes[unique_id].resource_type in TESTS:
                outcomes[unique_id] = {"status": str(result.status), "failures": result.failures}
        return outcomes | self.read([i for i in self.relations(ids) if i not in outcomes])

    def _ancestors(self, unique_id):
        parents = [parent for parent in self.nodes[unique_id].depends_on_nodes if parent in self.nodes]
        return set(parents).union(*map(self._ancestors, parents))

    def read(self, ids):
        with self.warehouse.cursor() as cursor:
            return {unique_id: self._read(cursor, self.nodes[unique_id]) for unique_id in ids}

    def _read(self, cursor, node):
        try:
            cursor.execute(f"select * from {node.relation_name}")
            rows = cursor.fetchall()
        except self.warehouse.error as error:  # a view may fail only when it is read
            return {"status": "error", "why": " ".join(str(error).split())[:240]}
        columns = [f"{column[0]} {column[1]}" for column in cursor.description]
        relation = f"{node.config.materialized} {node.relation_name}"
        return {"status": "built", "relation": relation, "columns": columns, "rows": digest(rows)}
