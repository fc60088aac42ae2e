"""Build every case in one project, edit them all, build again and read the relations. Runs in dbt's environment."""

import json
import re
import sys
from argparse import Namespace
from decimal import Decimal, InvalidOperation
from importlib.metadata import version
from pathlib import Path

from dbt.adapters.factory import get_adapter_by_type
from dbt.cli.main import dbtRunner

from tests.differential.warehouses.cases import APPEND, VIEW
from tests.differential.warehouses.edits import DAYS, NEW_ID, OLD_ID, source
from tests.differential.warehouses.targets import TARGETS

SCHEMA = "prod"


def nodes_of(name, case, types, edited):
    """Yield the name, kind, config and text of each node that the case has before or after its edit."""
    config, columns = (case.new_config, case.new) if edited else (case.config, case.old)
    text = source(case.kind, columns, types)
    if case.fed:
        text += f" from {{{{ ref('{name}_feed') }}}}"
        yield f"{name}_feed", "model", APPEND | {"tags": "feed"}, "select 1 as n"
    yield name, case.kind, config, text
    if case.fresh and edited:
        yield f"{name}_fresh", case.kind, config | {"tags": "fresh"}, text
    if case.reader and not edited:
        yield f"{name}_reader", "model", VIEW, f"select {case.reader} from {{{{ ref('{name}') }}}}"


def write_project(folder, connection, cases, types, edited):
    configs = {"models": {}, "seeds": {}, "snapshots": {}}
    for kind in configs:
        (folder / kind).mkdir(parents=True)
    for key, case in cases.items():
        for name, kind, config, text in nodes_of(key, case, types, edited):
            configs[f"{kind}s"][name] = {f"+{setting}": value for setting, value in config.items()}
            if kind == "snapshot":
                text = f"{{% snapshot {name} %}}\n{text}\n{{% endsnapshot %}}"
            (folder / f"{kind}s/{name}.{'csv' if kind == 'seed' else 'sql'}").write_text(text)
    project = {"name": "cases", "profile": "cases"} | {kind: {"cases": each} for kind, each in configs.items()}
    profile = {"target": "prod", "outputs": {"prod": connection | {"schema": SCHEMA, "threads": 1}}}
    (folder / "dbt_project.yml").write_text(json.dumps(project))
    (folder / "profiles.yml").write_text(json.dumps({"cases": profile}))


def build(folder, day, *selection):
    """Run `dbt build` for one day's batch, and return each node's error, or None if it passed."""
    places = [f"--project-dir={folder}", f"--profiles-dir={folder}"]
    window = [f"--event-time-start={DAYS[day]}", f"--event-time-end={DAYS[day + 1]}"]
    quiet = ["--log-level=none", "--log-level-file=none", "--no-write-json", "--no-use-colors"]
    messages = {}

    def note(event):
        # A failed batch leaves its reason in an event, not in the result.
        if event.info.name in ("GenericExceptionOnRun", "CatchableExceptionOnRun"):
            messages[event.data.node_info.node_name] = event.info.msg

    done = dbtRunner(callbacks=[note]).invoke(["build", *places, *window, *quiet, *selection])
    if done.exception:
        raise done.exception
    print(f"dbt built {len(done.result.results)} nodes in {done.result.elapsed_time:.0f} s", file=sys.stderr)
    return {
        each.node.name: None if each.status == "success" else messages.get(each.node.name) or str(each.message)
        for each in done.result.results
    }


def query(adapter, sql):
    with adapter.connection_named("read"):
        return adapter.execute(sql, fetch=True)[1]


def plain(value):
    """Make a number and its digits as text compare equal."""
    try:
        return Decimal(str(value))
    except InvalidOperation:
        return value


def contents(table, case):
    """Say which columns a relation has, and where the values of the old and the new row are."""
    rows = [dict(zip(table.column_names, map(plain, row), strict=True)) for row in table.rows]
    old_rows = [row for row in rows if OLD_ID.value in row.values()]
    new_rows = [row for row in rows if NEW_ID.value in row.values()]
    misplaced = any(
        value == plain(column.value) and name != column.name
        for columns, written in [(case.old, old_rows), (case.new, new_rows)]
        for column in columns
        for row in written
        for name, value in row.items()
    )
    unwritten = [
        column.name
        for column in case.new
        if column.type != "timestamp" and not any(row.get(column.name) == plain(column.value) for row in new_rows)
    ]
    found = {"columns": list(table.column_names), "misplaced": misplaced, "keeps_old_rows": bool(old_rows)}
    return found | {"unwritten": unwritten}


def read(adapter, relation, case):
    if not relation:
        return {"relation": "gone", "columns": [], "misplaced": False, "keeps_old_rows": False}
    try:
        found = contents(query(adapter, f"select * from {relation}"), case)
    except Exception as error:  # Spark's errors on fetching are not dbt's
        explain(case, "read", str(error))
        return {"relation": "unreadable", "columns": [], "misplaced": False, "keeps_old_rows": False}
    old_types = {column.name: column.type for column in case.old}
    if retyped := [each.name for each in case.new if old_types.get(each.name, each.type) != each.type]:
        with adapter.connection_named("read"):
            columns = adapter.get_columns_in_relation(relation)
        if columns:  # Postgres lists none for a materialized view
            found["types"] = {each.name: each.dtype for each in columns if each.name in retyped}
    return found


def explain(case, step, error):
    """Print an error. It is not recorded, as it can hold paths and generated names."""
    print(f"{case.name} [{step}]: {' '.join(error.split())[:400]}")


def record(name, case, types, steps, adapter, relations):
    entry = {"name": case.name, "kind": case.kind, "config": case.config}
    if case.new_config != case.config:
        entry["new_config"] = case.new_config
    suffix = " from feed" if case.fed else ""
    entry |= {"old": source(case.kind, case.old, types) + suffix, "new": source(case.kind, case.new, types) + suffix}
    second, third = steps
    for step, errors, node in [
        ("run", second, name),
        ("fresh", second, f"{name}_fresh"),
        ("after_fresh", third, f"{name}_fresh"),
        ("feed", third, f"{name}_feed"),
    ]:
        if node in errors and not (step == "after_fresh" and second[node]):
            entry[step] = "fails" if errors[node] else "passes"
            if errors[node]:
                explain(case, step, errors[node])
    entry |= read(adapter, relations.get(name), case)
    if entry["run"] == "fails":
        entry.pop("unwritten", None)
    if case.reader:
        view = read(adapter, relations.get(f"{name}_reader"), case)
        entry["view"] = {"selects": case.reader, "state": view.get("relation", "readable")}
        entry["view"] |= {key: view[key] for key in ("columns", "misplaced")}
    return entry


def measure(target, options, folder):
    chosen = [case for case in target.cases() if re.search(options.only or "", case.name)]
    cases = {f"case_{number:03}": case for number, case in enumerate(chosen)}
    with target.start(folder, options) as connection:
        write_project(folder / "old", connection, cases, target.types, edited=False)
        write_project(folder / "new", connection, cases, target.types, edited=True)
        if failed := {name: error for name, error in build(folder / "old", 0).items() if error}:
            for name, error in failed.items():
                explain(cases[name[:8]], "first", error)
            raise SystemExit("Some cases cannot be built before their edit.")
        steps = build(folder / "new", 1, "--exclude=tag:feed"), build(folder / "new", 1, "--select=tag:fresh tag:feed")
        adapter = get_adapter_by_type(connection["type"])
        with adapter.connection_named("read"):
            schema = adapter.Relation.create(database=adapter.config.credentials.database, schema=SCHEMA)
            relations = {each.identifier: each for each in adapter.list_relations_without_caching(schema)}
        versions = {package: version(package) for package in ("dbt-core", f"dbt-{adapter.type()}")}
        versions[adapter.type()] = str(query(adapter, target.version_query).rows[0][0]).split()[0].lstrip("v")
        recording = {"adapter": adapter.type(), "versions": versions, "ran": "dbt", "cases": [], "others": []}
        for name, case in cases.items():
            entry = record(name, case, target.types, steps, adapter, relations)
            recording["others" if case.reader or case.fed else "cases"].append(entry)
    return recording


def dumps(recording):
    """Write JSON with one case a line."""
    parts = []
    for key, value in recording.items():
        if isinstance(value, list) and value:
            text = "[\n" + ",\n".join(json.dumps(each, separators=(",", ":")) for each in value) + "\n]"
        else:
            text = json.dumps(value)
        parts.append(f'"{key}": {text}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    warehouse, output, settings = sys.argv[1:]
    recording = measure(TARGETS[warehouse], Namespace(**json.loads(settings)), Path.cwd())
    Path(output).write_text(dumps(recording))
