"""A project with every kind of resource, held as data so that an edit is a path and a value."""

import copy
import json
import shutil

import yaml

from manifest_guard.engines.catalogue import V1_LINES

DELETE = "<delete>"
PROJECT, PROPERTIES = "dbt_project.yml", "models/properties.yml"
# Held by name, and written as the lists that dbt wants.
NAMED_LISTS = {
    *("models", "seeds", "snapshots", "sources", "tables", "columns", "exposures", "metrics", "semantic_models"),
    *("saved_queries", "exports", "unit_tests", "functions", "groups", "entities", "dimensions", "measures"),
}
PROFILES = {
    "ferry": {
        "target": "prod",
        "outputs": {
            "prod": {"type": "duckdb", "path": "live.duckdb", "schema": "main"},
            "ci": {"type": "duckdb", "path": "trial.duckdb", "schema": "ci"},
        },
    }
}


def since(engine, line):
    return engine not in V1_LINES or V1_LINES.index(engine) >= V1_LINES.index(line)


def code(text, **config):
    return {"code": text, "config": config}


def macro(name, body, tag="macro"):
    return code(f"{{% {tag} {name} %}}{body}{{% end{tag} %}}")


def contracted():
    return {
        "config": {"materialized": "table", "contract": {"enforced": True}},
        "constraints": [{"type": "primary_key", "columns": ["id"]}],
        "columns": {
            "id": {"data_type": "integer", "constraints": [{"type": "not_null"}]},
            "label": {"data_type": "varchar(10)"},
        },
    }


def base_project():
    trips = "select * from {{ ref('trips') }}"
    return {
        PROJECT: {"name": "ferry", "profile": "ferry", "version": "1.0", "config-version": 2, "vars": {"rate": 2}},
        "macros/fare.sql": macro("fare(x)", "{{ rounded(x) }} * {{ var('rate') }}"),
        "macros/rounded.sql": macro("rounded(x)", "round({{ x }})"),
        "macros/knots.sql": macro("knots()", "{{ return(adapter.dispatch('knots')()) }}"),
        "macros/knots_default.sql": macro("default__knots()", "12"),
        "macros/audit.sql": macro("audit()", "select 1"),
        "macros/afloat.sql": macro(
            "afloat(model, column_name, low=0)", "select * from {{ model }} where false", "test"
        ),
        "seeds/ports.csv": code("id,label\n1,north"),
        "seeds/boats.csv": code("id,label\n1,gull"),
        "models/stage/landed.sql": code("select * from {{ source('dock', 'tickets') }}"),
        "models/stage/priced.sql": code(
            "select {{ fare('id') }} as id from {{ ref('landed') }}", materialized="ephemeral"
        ),
        "models/mart/trips.sql": code("select id, 1 as label, current_date as sailed_on from {{ ref('priced') }}"),
        "models/mart/speeds.sql": code("select {{ knots() }} as id from {{ ref('boats') }}"),
        "models/mart/log.sql": code(
            trips + "{% if is_incremental() %} where id > 0{% endif %}", materialized="incremental"
        ),
        "models/mart/bills.sql": code("select id, label from {{ ref('ports') }}"),
        "models/mart/crew_v1.sql": code("select id, label from {{ ref('boats') }}"),
        "models/mart/crew_v2.sql": code("select id, label from {{ ref('ports') }}"),
        "models/leaf/roster.sql": code("select * from {{ ref('crew') }}"),
        "models/leaf/tides.sql": code("select 1 as id"),
        "models/leaf/forecast.py": code("def model(dbt, session):\n    return dbt.ref('boats')\n"),
        "models/metricflow_time_spine.sql": code("select current_date as date_day"),
        "snapshots/moorings.sql": code(
            "select * from {{ ref('ports') }}",
            target_schema="past",
            unique_key="id",
            strategy="check",
            check_cols=["label"],
        ),
        "analyses/busiest.sql": code(trips),
        "tests/has_port.sql": code("select {{ rounded(1) }} from {{ ref('speeds') }}, {{ ref('ports') }}"),
        "functions/doubled.sql": code("x * 2"),
        PROPERTIES: {"version": 2, **_resources(), **_semantic_layer()},
    }


def _resources():
    link = {"relationships": {"arguments": {"to": "ref('ports')", "field": "id"}}}
    listed = {"accepted_values": {"arguments": {"values": ["a_rather_long_value", "another_rather_long_value"]}}}
    return {
        "groups": {"deck": {"owner": {"name": "Deck"}}},
        "models": {
            "landed": {"description": "Tickets.", "columns": {"id": {"tests": {"a": {"unique": {}}, "b": link}}}},
            "trips": {"columns": {"id": {"description": "Key.", "tests": {"a": {"not_null": {}}}}, "label": {}}},
            "speeds": {"columns": {"id": {"tests": {"a": {"afloat": {}}, "b": listed}}}},
            "tides": {"columns": {"id": {"tests": {"a": {"not_null": {}}}}}},
            "bills": contracted(),
            "crew": contracted() | {"latest_version": 1, "versions": [{"v": 1}, {"v": 2}]},
        },
        "seeds": {"ports": {"columns": {"id": {"tests": {"a": {"unique": {}}}}}}},
        "sources": {
            "dock": {"schema": "raw", "tables": {"tickets": {"columns": {"id": {"tests": {"a": {"not_null": {}}}}}}}},
            "sea": {"tables": {"buoys": {}}},
        },
        "exposures": {"board": {"type": "dashboard", "owner": {"name": "Ops"}, "depends_on": ["ref('trips')"]}},
        "unit_tests": {
            "speed_is_set": {
                "model": "speeds",
                "given": [{"input": "ref('boats')", "rows": [{"id": 1}]}],
                "expect": {"rows": [{"id": 12}]},
            }
        },
        "functions": {"doubled": {"arguments": [{"name": "x", "data_type": "int"}], "returns": {"data_type": "int"}}},
    }


def _semantic_layer():
    return {
        "semantic_models": {
            "sailings": {
                "model": "ref('trips')",
                "defaults": {"agg_time_dimension": "sailed_on"},
                "entities": {"trip": {"type": "primary", "expr": "id"}},
                "dimensions": {"sailed_on": {"type": "time", "type_params": {"time_granularity": "day"}}},
                "measures": {"sailed": {"agg": "count", "expr": "id"}},
            }
        },
        "metrics": {"sailed": {"type": "simple", "label": "Sailed", "type_params": {"measure": "sailed"}}},
        "saved_queries": {
            "daily": {"query_params": {"metrics": ["sailed"]}, "exports": {"out": {"config": {"export_as": "table"}}}}
        },
    }


def edited(edits):
    project = base_project()
    for (*parents, key), value in edits:
        holder = project
        for parent in parents:
            holder = holder.setdefault(parent, {})
        if value == DELETE:
            holder.pop(key, None)
        else:
            holder[key] = copy.deepcopy(value)
    return project


def write_project(edits, engine, folder):
    shutil.rmtree(folder, ignore_errors=True)
    project = _for_engine(edited(edits), engine)
    files = {PROJECT: yaml.safe_dump(project.pop(PROJECT)), "profiles.yml": yaml.safe_dump(PROFILES)}
    files[PROPERTIES] = yaml.safe_dump(_as_lists(project.pop(PROPERTIES), engine), sort_keys=False, width=1000)
    files |= {file.get("path", name): _source(name, file) for name, file in project.items() if "code" in file}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")


def _source(name, file):
    arguments = ", ".join(f"{key.replace('-', '_')}={_jinja(value)}" for key, value in file.get("config", {}).items())
    text = (f"{{{{ config({arguments}) }}}}\n" if arguments else "") + file["code"] + file.get("suffix", "")
    if name.startswith("snapshots/"):
        return f"{{% snapshot {name[10:-4]} %}}\n{text}\n{{% endsnapshot %}}\n{file.get('after', '')}"
    return text


def _jinja(value):
    is_expression = isinstance(value, str) and value.startswith("{{") and "()" not in value
    return value.strip("{} ") if is_expression else json.dumps(value).replace("null", "none")


def _as_lists(value, engine, key=None):
    if not isinstance(value, dict):
        return value
    if key == "config":
        return {name.replace("-", "_"): item for name, item in value.items()}
    value = {name: _as_lists(item, engine, name) for name, item in value.items()}
    if key == "tests":
        return [_test(*next(iter(test.items())), engine) for test in value.values() if test]
    return [{"name": name, **item} for name, item in value.items()] if key in NAMED_LISTS else value


def _test(name, body, engine):
    if not since(engine, "1.10"):
        body = {key: item for key, item in body.items() if key != "arguments"} | body.get("arguments", {})
    return {name: body} if body else name


def _for_engine(project, engine):
    properties = project[PROPERTIES]
    if not since(engine, "1.8"):
        properties.pop("unit_tests")
    if not since(engine, "1.11"):
        del properties["functions"], project["functions/doubled.sql"]
    if engine not in V1_LINES:
        _move_semantics_to_model(properties)
    return project


def _move_semantics_to_model(properties):
    """v2 reads the semantic layer only from a model's own properties."""
    semantic, trips = properties.pop("semantic_models")["sailings"], properties["models"]["trips"]
    trips["semantic_model"] = {"enabled": True, "name": "sailings"} | {
        k: v for k, v in semantic.items() if k == "config"
    }
    trips["agg_time_dimension"] = "sailed_on"
    trips["columns"]["id"]["entity"] = {"name": "trip", "type": "primary"}
    trips["columns"]["sailed_on"] = {"granularity": "day", "dimension": {"type": "time"}}
    metrics = properties.pop("metrics").items()
    trips["metrics"] = {name: metric | {"agg": "count", "expr": "id"} for name, metric in metrics}
    for metric in trips["metrics"].values():
        metric.pop("type_params", None)
    properties["models"]["metricflow_time_spine"] = {
        "time_spine": {"standard_granularity_column": "date_day"},
        "columns": {"date_day": {"granularity": "day"}},
    }
