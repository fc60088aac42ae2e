"""One small project, and named jobs to run on it, for the tests of the selection language.

    raw.orders -> stg_orders -> orders -> revenue -> board        same_total tests orders and stg_orders
         rates ----------------^         ^                        linked tests orders and people
    raw.people -> stg_people -> people --+-> history              all_seen tests people and web.hits

A job's answer is the names that `dbt ls` prints, or `refused: ` and some words of the error.
"""

import json
import os
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pytest

from manifest_guard import GuardError, diff
from tests.support.samples import sample

V1, V2 = "1.12", "2.0.0a4"
_SECTIONS = {"source": "sources", "exposure": "exposures", "metric": "metrics", "unit_test": "unit_tests"}
_SECTIONS |= {"semantic_model": "semantic_models", "saved_query": "saved_queries", "function": "functions"}
_MARTS = "models/marts/marts.yml"
_ON_WINDOWS = r"models\marts\people.sql"
_ORDERS = {"materialized": "table", "group": "finance", "access": "public", "meta": {"owner": "ann", "level": 1}}
_REVENUE = {"materialized": "incremental", "group": "finance", "unique_key": ["day", "till"]}
_REVENUE |= {"full_refresh": False, "on_schema_change": "fail"}
_DEFAULTS = {"materialized": "view", "access": "protected", "on_schema_change": "ignore", "lookback": 1}
_DEFAULTS |= {"on_configuration_change": "apply", "docs": {"show": True}, "contract": {"enforced": False}}


def _node(kind, name, file, parents="", config=None, *, package="shop", within=(), **fields):
    """`config` is what the project sets. `within` is what comes between the folders and the name in the fqn."""
    config, ending = config or {}, [f"v{fields['version']}"] if "version" in fields else []
    fqn = [package, *PurePosixPath(file).parts[1:-1], *within, name, *ending]
    own = [name, *ending] if kind == "snapshot" else [*within, name, *ending]
    defaults = {"model": _DEFAULTS, "test": {"severity": "ERROR", "materialized": "test"}}.get(kind, {})
    entry = {"resource_type": kind, "name": name, "alias": name, "package_name": package, "fqn": fqn}
    entry |= {"unique_id": ".".join([kind, package, *own]), "original_file_path": file, "raw_code": "select 1"}
    entry |= {"config": {"enabled": True} | defaults | config, "unrendered_config": config}
    entry |= {"tags": config.get("tags", []), "group": config.get("group"), "parents": parents.split()}
    return entry | ({"access": entry["config"]["access"]} if kind == "model" else {}) | fields


def _generic(name, test, parents, **fields):
    return _node("test", name, _MARTS, parents, test_metadata={"name": test}, group="finance", **fields)


def _source(source, table, config=None):
    return _node("source", table, "models/sources.yml", config=config, within=[source], source_name=source)


def _versions(name, latest, *versions):
    return [
        _node("model", name, f"models/old/{name}_v{each}.sql", version=each, latest_version=latest) for each in versions
    ]


_NODES = [
    _source("raw", "orders", {"tags": ["pii"]}),
    _source("raw", "people"),
    _source("web", "hits"),
    _node("seed", "rates", "seeds/rates.csv"),
    _node("model", "stg_orders", "models/staging/stg_orders.sql", "raw.orders", {"tags": ["nightly"]}),
    _node("model", "stg_people", "models/staging/stg_people.sql", "raw.people", {"tags": ["night", "pii"]}),
    _node("model", "orders", "models/marts/orders.sql", "stg_orders rates", _ORDERS, patch_path=f"shop://{_MARTS}"),
    _node("model", "people", "models/marts/people.sql", "stg_people", original_file_path=_ON_WINDOWS),
    _node("model", "revenue", "models/marts/money/revenue.sql", "orders people", _REVENUE),
    *_versions("crew", 10, 2, 9, 10, 11),
    *_versions("team", 1, 1),
    *_versions("menu", "b", "a", "b", "c"),
    _node("model", "blank", "models/blank.sql", raw_code=""),
    _node("model", "tool", "models/marts/tool.sql", package="kit"),
    _node("model", "gear", "models/parts/gear.sql", config={"access": "private"}, package="kit"),
    _node("snapshot", "history", "snapshots/history.sql", "people", within=["history"]),
    _node("analysis", "study", "analyses/study.sql", "rates", within=["analysis"], unique_id="analysis.shop.study"),
    _node("operation", "shop-on-run-end-0", "./dbt_project.yml", within=["hooks"]),
    _generic("one_each", "unique", "orders", alias="short", generated_sql_file="target/generic_tests/one_each.sql"),
    _generic("linked", "relationships", "people orders"),
    _node("test", "same_total", "tests/same_total.sql", "orders stg_orders"),
    _node("test", "all_seen", "tests/all_seen.sql", "people web.hits"),
    _node("test", "switched_off", "tests/switched_off.sql", "orders", {"enabled": False}),
    _node("unit_test", "adds_up", _MARTS, "revenue", within=["revenue"]),
    _node("exposure", "board", _MARTS, "revenue"),
    _node("semantic_model", "days", "models/meaning.yml", "calendar"),
    _node("model", "calendar", "models/calendar.sql"),
    _node("metric", "items", "models/meaning.yml", "days"),
    _node("saved_query", "daily", "models/meaning.yml", "items"),
]
_OTHER_SELECTORS = """
  - {name: staged, definition: "path:models/staging"}
  - {name: stamped, definition: "rates"}
  - {name: tested, definition: "people"}
  - {name: studied, definition: "study"}
"""


class Job(NamedTuple):
    name: str
    select: str
    """The value of `--select`, or a selector's definition in YAML."""
    expected: str
    v2: str | None = None
    """The answer of v2, if it is another."""
    on: str = f"{V1} {V2}"
    mode: str | None = None
    exclude: str = ""


def jobs(*table, mode=None, on=None):
    """Run a test once for each job on each of its engines. `mode` and `on` hold for the jobs that set none."""
    runs = {}
    for job in table:
        for engine in (on if on and job.on == Job._field_defaults["on"] else job.on).split():
            expected = job.v2 if engine.startswith("2") and job.v2 is not None else job.expected
            if not expected.startswith("refused"):
                expected = " ".join(sorted(expected.split()))
            runs[f"{job.name}, on {engine}"] = job._replace(on=engine, expected=expected, mode=job.mode or mode)
    return pytest.mark.parametrize("job", runs.values(), ids=runs)


def short_name(unique_id):
    """Return `orders`, `crew.v9` or `raw.orders`."""
    kind, _, name = unique_id.split(".", 2)
    return name.rpartition(".")[2] if kind == "unit_test" else name


@cache
def _manifests(engine):
    """Return the text of the project's manifest, and of a state that has no nodes."""
    schema = f"https://schemas.getdbt.com/dbt/manifest/v{11 if engine == '1.7' else 12}.json"
    version = {V2: "2.0.0-alpha.4"}.get(engine, f"{engine}.0")
    metadata = sample("clean")["metadata"] | {"dbt_schema_version": schema, "dbt_version": version}
    sections = ["nodes", "macros", "docs", "groups", "selectors", "disabled", "parent_map", "child_map", "group_map"]
    sections += [each for each in _SECTIONS.values() if each != "functions" and (engine, each) != ("1.7", "unit_tests")]
    state, local = ({"metadata": metadata} | {section: {} for section in sections} for _ in range(2))
    ids = {short_name(each["unique_id"]): each["unique_id"] for each in _NODES}
    for entry in map(dict, _NODES):
        if engine.startswith("2") and entry["name"] == "menu":  # v2 crashes when it compares such versions.
            continue
        entry["depends_on"] = {"nodes": [ids[name] for name in entry.pop("parents")]}
        local.get(_SECTIONS.get(entry["resource_type"], "nodes"), {})[entry["unique_id"]] = entry
    return json.dumps(local), json.dumps(state)


def _edited(text, fields):
    manifest = json.loads(text)
    for section in ("nodes", *_SECTIONS.values()):
        for unique_id, entry in manifest.get(section, {}).items():
            own = entry | fields.get(short_name(unique_id), {})
            manifest[section][unique_id] = {key: value for key, value in own.items() if value is not ...}
    return json.dumps(manifest)


def outcome_of(engine, *, selectors=None, settings="", fields=None, **job):
    """`fields` gives some nodes other fields, by their short names. A field that is `...` is left out."""
    files = dict(zip(("local.json", "state.json"), _manifests(engine), strict=True))
    if fields:
        files["local.json"] = _edited(files["local.json"], fields)
    files["dbt_project.yml"] = f"name: shop\n{settings}"
    if selectors is not None:
        files["selectors.yml"] = f"selectors:\n  - name: mine\n    definition: {selectors}{_OTHER_SELECTORS}"
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8", newline="")
        os.utime(name, (0, 0))
    return diff("local.json", state="state.json", engine=engine, impact=False, **job)


def listed(job, **options):
    """Return the answer for a job that gives its terms on the command line."""
    options = {"select": [job.select], "exclude": job.exclude.split(), "indirect_selection": job.mode} | options
    try:
        return " ".join(sorted(map(short_name, outcome_of(job.on, **options).selection)))
    except GuardError as error:
        is_foreseen = job.expected.startswith("refused: ") and job.expected.removeprefix("refused: ") in str(error)
        return job.expected if is_foreseen else f"refused: {error}"


def listed_by_selector(job):
    """Return the answer for a job that names a selector with this definition."""
    return listed(job, select=[], selector="mine", selectors=job.select)
