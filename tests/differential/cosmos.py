"""Have real dbt parse generated projects and the real Cosmos build DAGs from them, and compare.

python -m tests.differential.cosmos --projects 12 --dags 300 --seed 100
python -m tests.differential.cosmos --record     # rewrites the answers that `pytest` replays
"""

import argparse
import json
import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

import manifest_guard
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.manifest.graph import find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex, open_spool
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.plan.job import read_selection_context
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.syntax import Arguments
from scripts.real_dbt import dbt, executable, offline_environment
from tests.differential.cosmos_cases import Project
from tests.support.hazards import write_files
from tests.support.trimming import timeless, trimmed

RECORDING = Path(__file__).with_name("cosmos.json.xz")
ENGINES = ("1.12", "2.0.0a4", "1.12", "1.7")
_HASH_SEEDS = ("1", "2", "3")
_KEPT_FILES = ("dbt_project.yml", "selectors.yml")


def as_toml(tables):
    return "".join(
        "[[cosmos]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()) for table in tables
    )


def build_real_dags(folder, tables, hash_seed):
    environment = offline_environment() | {
        "PYTHONHASHSEED": hash_seed,
        "AIRFLOW_HOME": str(folder.parent / "airflow"),
        "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR",
        "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "False",
        "AIRFLOW__COSMOS__ENABLE_CACHE": "False",
        "AIRFLOW__COSMOS__ENABLE_DAG_VERSIONING": "False",
    }
    # -P keeps the worker's folder off the path, where this module would hide the real `cosmos`.
    command = [executable("cosmos").with_name("python"), "-P", Path(__file__).with_name("cosmos_worker.py"), folder]
    subprocess.run(command, input=json.dumps(tables), text=True, env=environment, check=True)
    return json.loads((folder / "dags.json").read_text())


def record(seed, dag_count):
    """Return a project's manifest and its DAGs. A DAG that differs from one process to the next has no answer."""
    engine = ENGINES[seed % len(ENGINES)]
    project = Project(seed, engine)
    tables = project.make_tables(dag_count)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "0")  # Cosmos would match a word to the name of any folder above the project.
        write_files(project.files, folder)
        dbt(engine, folder, "parse")
        runs = [build_real_dags(folder, tables, hash_seed) for hash_seed in _HASH_SEEDS]
        manifest = json.loads((folder / "target/manifest.json").read_bytes(), object_hook=timeless)
    answers = [first if all(other == first for other in others) else None for first, *others in zip(*runs, strict=True)]
    files = {name: project.files[name] for name in _KEPT_FILES}
    return {"seed": seed, "files": files, "manifest": trimmed(manifest), "tables": tables, "answers": answers}


def _write_case(case, folder):
    write_files(case["files"] | {"state/manifest.json": json.dumps(case["manifest"])}, folder)


def check(folder, tables):
    (folder / "manifest-guard.toml").write_text(as_toml(tables), encoding="utf-8")
    return manifest_guard.check(folder / "state/manifest.json", engines=["cosmos"], project_dir=folder).manifests[0]


def find_faults(case, folder):
    """Yield a line for each DAG that is predicted wrongly."""
    _write_case(case, folder)
    result = check(folder, case["tables"])
    unstable = [finding.message for finding in result.findings if "from one import" in finding.message]
    for table, answer, dag in zip(case["tables"], case["answers"], result.dags, strict=True):
        if answer is None or any(message.startswith(f"in the DAG {dag.name},") for message in unstable):
            continue
        ours = json.loads(json.dumps(dag._asdict()))
        if wrong := [key for key in ("loads", "tasks", "edges") if ours[key] != answer[key]]:
            tasks = set(dag.tasks or ()) ^ set(answer["tasks"] or ())
            yield f"seed {case['seed']}, {table}: wrong {wrong[0]} {sorted(tasks)} {answer.get('error', '')}"


def find_false_warnings(case, folder, most):
    """Yield a line for each warning on a lone DAG that its real edges or commands belie, or that they call for."""
    _write_case(case, folder)
    pairs = [(table, answer) for table, answer in zip(case["tables"], case["answers"], strict=True) if answer]
    with open_manifest(folder / "state") as file, open_spool() as spool:
        index = ManifestIndex(file.metadata, spool)
        for batch in file.batches():
            index.feed(batch)
        for table, answer in [(table, answer) for table, answer in pairs if answer["tasks"]][:most]:
            result = check(folder, [table])
            if result.dags[0].tasks != answer["tasks"]:
                continue  # It is unstable, or `find_faults` reports it.
            warned = {}
            for finding in result.findings:
                warned.setdefault(finding.rule, set()).update(path[1] for path in finding.paths)
            for fault in _judge_warnings(index, folder, answer, warned):
                yield f"seed {case['seed']}, {table}: {fault}"


def _judge_warnings(index, folder, answer, warned):
    task_of = _find_own_tasks(index, answer)
    unbuilt = {key for key in _list_relations(index) if key not in task_of and not index.is_ephemeral(key)}
    if unbuilt != warned.get("cosmos-unscheduled", set()):
        yield f"no task builds {sorted(unbuilt)}"

    upstream = invert_edges((parent, [child]) for parent, child in answer["edges"])
    unordered = set()
    for unique_id, task in task_of.items():
        awaited = find_reachable([task], upstream)
        if any(task_of[key] not in awaited for key in find_reachable([unique_id], index.parents) if key in task_of):
            unordered.add(unique_id)
    lost = warned.get("cosmos-order-lost", set())
    # A task below one that starts too early is not reported again.
    if not lost <= unordered or not unordered <= find_reachable(lost, index.children).keys():
        yield f"the order is lost for {sorted(unordered)}, not {sorted(lost)}"

    run = _find_tests_run(index, folder, answer["commands"])
    idle = warned.get("cosmos-drops-test", set())
    if run is not None:
        tests = {key for key, node in index.nodes.items() if node.type in ("test", "unit_test")}
        of_built = {key for key in tests if task_of.keys() & index.nodes[key].parents}
        if idle & run or of_built - run - idle:
            yield f"{sorted(idle & run)} do run, and {sorted(of_built - run - idle)} do not"


def _list_relations(index):
    return [key for key, node in index.nodes.items() if node.type in ("model", "seed", "snapshot")]


def _find_own_tasks(index, answer):
    """Return the real task that builds each model, seed and snapshot, which is known by its name."""
    task_of = {}
    for unique_id in _list_relations(index):
        kind, _, name = unique_id.split(".", 2)
        name, command = name.replace(".", "_"), {"model": "run"}.get(kind, kind)
        for task in {f"{name}_{command}", f"{name}.{command}", f"{name}_{kind}_build"} & set(answer["tasks"]):
            task_of[unique_id] = task
    return task_of


def _find_tests_run(index, folder, commands):
    """Return what the real tasks' commands select, or None if dbt refuses one. Selection has its own comparison."""
    engine = find_writer_engine(index.metadata)
    graph, invocation = SelectionGraph(index, engine), make_bare_invocation(folder, engine)
    run = set()
    for select, exclude, selector in commands:
        arguments = Arguments([select or "fqn:*"], [exclude] if exclude else [])
        if selector:
            arguments = Arguments(selector=selector)
        try:
            run |= Evaluation(graph, arguments, read_selection_context(arguments, invocation, index, {})).selected
        except manifest_guard.GuardError:
            return None
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--projects", type=int, default=4)
    parser.add_argument("--dags", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    cases, faults = [], []
    for seed in range(options.seed, options.seed + options.projects):
        cases.append(record(seed, options.dags))
        with tempfile.TemporaryDirectory() as folder:
            faults += [*find_faults(cases[-1], Path(folder)), *find_false_warnings(cases[-1], Path(folder), 100)]
    if options.record:
        RECORDING.write_bytes(lzma.compress(json.dumps(cases).encode()))
    answers = [answer for case in cases for answer in case["answers"]]
    failing = sum(not answer["loads"] for answer in answers if answer)
    print(*faults, sep="\n")
    print(f"{len(answers)} DAGs: {failing} fail to import, {answers.count(None)} are unstable, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
