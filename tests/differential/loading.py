"""Put random faults into real manifests, and compare `check` with a real engine's verdict on each.

    python -m tests.differential.loading --engine 1.12 --cases 20000 --seed 1 [--schema FILE] [--published FILE]

A disagreement is shrunk to the fewest patches that still show it.
"""

import argparse
import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jsonschema_rs

import manifest_guard
from manifest_guard.engines.catalogue import V1_LINES
from manifest_guard.engines.learning.mutations import MutationCase, Mutator
from manifest_guard.engines.learning.real_dbt import start_dbt
from scripts.real_dbt import dbt, executable
from tests.differential.selection_project import PROJECT, PROPERTIES, code, since, write_project
from tests.support.trimming import read_trimmed

TARGET_PERCENT = 99.8
_MODEL = ("models/leaf/tides.sql", "config")
_FRESHNESS = {"warn_after": {"count": 1, "period": "day"}, "filter": "id > 0"}
# So that the optional parts of a manifest are there to be spoiled.
_FILLING = [
    ((*_MODEL, "post-hook"), ["select 1"]),
    ((*_MODEL, "grants"), {"select": ["crew"]}),
    ((*_MODEL, "persist_docs"), {"relation": True}),
    ((*_MODEL, "partition_by"), {"field": "day", "data_type": "date"}),
    ((*_MODEL, "group"), "deck"),
    (("models/leaf/scrapped.sql",), code("select 1", enabled=False)),
    (("models/notes.md",), code("{% docs notes %}Words.{% enddocs %}")),
    ((PROJECT, "on-run-end"), ["select 1"]),
    ((PROPERTIES, "sources", "sea", "tables", "buoys", "external"), {"location": "a", "partitions": [{"name": "d"}]}),
    ((PROPERTIES, "metrics", "sailed", "filter"), "{{ Entity('trip') }} > 0"),
]


class Disagreement(NamedTuple):
    case: MutationCase
    refusal: str | None
    """The engine's reason, or None if it loads the manifest and `check` gave a false error."""

    def __str__(self):
        verdict = f"missed refusal: {self.refusal[:160]}" if self.refusal else "false error"
        return "\n  ".join([f"{verdict} (written by {self.case.writer})", *map(str, self.case.patches)])


def written_by(engine):
    edits = [*_FILLING]
    if since(engine, "1.10"):
        edits.append(((PROPERTIES, "sources", "dock", "config"), {"freshness": _FRESHNESS, "loaded_at_field": "day"}))
    if since(engine, "1.11"):
        edits.append((("models/leaf/twice.sql",), code("select {{ function('doubled') }}(1)")))
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "ferry"
        write_project(edits, engine, project)
        dbt(engine, project, "parse")
        return read_trimmed(project / "target/manifest.json")


def default_writers(engine):
    """The engine itself, and the others whose manifests it can load."""
    if engine == "1.7":
        return [engine]
    return list(dict.fromkeys([engine, "1.8" if engine in V1_LINES else "1.10", "1.12", "2.0.0a4"]))


class Bench:
    def __init__(self, real, name, generator):
        self._real, self._name, self.generator = real, name, generator

    def verdicts(self, case):
        """The engine's reason to refuse, or None; and whether `check` says that it loads."""
        [refusal] = self._real.find_refusals([self.generator.build_manifest(case)])
        [ours] = manifest_guard.check(self._real.state, engines=[self._name]).manifests
        return refusal, ours.loads[self._name]

    def shrunk(self, case):
        for patch in case.patches:
            fewer = case._replace(patches=tuple(other for other in case.patches if other is not patch))
            refusal, loads = self.verdicts(fewer)
            case = fewer if loads != (refusal is None) else case
        return Disagreement(case, self.verdicts(case)[0])


@contextmanager
def open_bench(engine, writers, schema=None):
    generator = Mutator({writer: written_by(writer) for writer in writers})
    with start_dbt(executable(engine)) as real:
        yield Bench(real, schema or engine, generator)


class Tally:
    def __init__(self):
        self.cases = self.false_errors = self.missed = 0

    def add(self, said, loads):
        self.cases += 1
        self.false_errors += loads and not said
        self.missed += said and not loads

    @property
    def percent(self):
        return 100 - 100 * (self.false_errors + self.missed) / self.cases

    def __str__(self):
        return f"{self.percent:.2f}% agree, {self.false_errors} false errors, {self.missed} missed refusals"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engine", required=True)
    parser.add_argument("--writer", action="append", help="an engine that writes the manifests; repeatable")
    parser.add_argument("--schema", help="judge by this learned schema, not the shipped one")
    parser.add_argument("--published", type=Path, help="also score this JSON Schema, such as dbt's own")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    published = options.published and jsonschema_rs.validator_for(json.loads(options.published.read_bytes()))
    ours, theirs, refused = Tally(), Tally(), 0
    with open_bench(options.engine, options.writer or default_writers(options.engine), options.schema) as bench:
        for number in range(options.cases):
            case = bench.generator.draw_case(f"{options.seed}/{number}")
            refusal, loads = bench.verdicts(case)
            refused += refusal is not None
            ours.add(loads, refusal is None)
            if published:
                theirs.add(published.is_valid(bench.generator.build_manifest(case)), refusal is None)
            if loads != (refusal is None):
                print(f"case {number}: {bench.shrunk(case)}", flush=True)
    print(f"{options.engine} refuses {refused} of {ours.cases} cases. check: {ours}")
    if published:
        print(f"{options.published.name}: {theirs}")
    sys.exit(0 if ours.percent >= TARGET_PERCENT else 1)


if __name__ == "__main__":
    main()
