"""Seeded projects whose names are hard to select, each before and after some edits."""

import random
import shutil

import yaml

from manifest_guard.engines.catalogue import V1_LINES
from tests.differential.selection_project import since

PLAIN_NAMES = [
    "orders",
    "orders_v3",
    "marts",
    "shop",
    "kit",
    "a",
    "a_b",
    "items",
    "stage",
    "pay",
    "pay_day",
    "m1",
    "m2",
]
AWKWARD_NAMES = [
    "a b",
    "a,b",
    "a-b",
    "a.b",
    "a+b",
    "a+",
    "pay+1",
    "@pay",
    "a?b",
    "pay*",
    "m[1]",
    "größe",
    "$pay",
    "a&b",
]
FOLDERS = [
    "",
    "",
    "marts",
    "marts/orders",
    "orders",
    "stage",
    "stage/a",
    "kit",
    "shop",
    "my folder",
    "a.b",
    "x,y",
    "1+",
]
TABLES = ["orders", "my-table", "my_table", "events_*", "events_1", "x.y", "x_y", "x y", "x,y"]
TAGS = ["nightly", "night", "pii", "a b"]
PROFILES = {"shop": {"target": "t", "outputs": {"t": {"type": "duckdb", "path": ":memory:"}}}}


class Project:
    """`files(edited)` gives the text of each file."""

    def __init__(self, seed, engine):
        self.engine = engine
        self._chance = chance = random.Random(seed)
        names = chance.sample(PLAIN_NAMES, 9) + chance.sample(AWKWARD_NAMES, 6)
        if engine not in V1_LINES:  # v2 refuses a space in a model's name
            names = [name for name in names if " " not in name]
        chance.shuffle(names)
        self.mode = chance.choice([None, None, "cautious", "buildable", "empty"])
        self._tables = chance.sample(TABLES, 5)
        self._refs = ["ref('rates')", "ref('kit', 'tool')", *(f"source('raw', {name!r})" for name in self._tables)]
        self._models = {}
        for name in names:
            self._add_model(name)
            if len(self._models) == 5:
                self._refs += ["ref('crew', v=1)", "ref('crew')"]
        self._properties = self._made_properties(names)
        self._singular = {
            name: chance.sample(self._refs, count) for name, count in (("odd", 2), ("even", 1), ("no", 0))
        }
        self._edited = set(chance.sample([*self._models, "rates", "crew_v2", "tool", "odd"], chance.randint(1, 4)))
        self._cosmetic = chance.random() < 0.5
        self._added = chance.random() < 0.5

    def _add_model(self, name):
        chance = self._chance
        config = {"materialized": chance.choice(["view", "table", "table", "incremental", "ephemeral"])}
        config["tags"] = chance.sample(TAGS, chance.choice([0, 0, 1, 2]))
        if chance.random() < 0.3:
            config["meta"] = {"owner": chance.choice(["ann", "bo"]), "level": 1, "gold": chance.random() < 0.5}
        parents = chance.sample(self._refs, chance.choice([0, 1, 1, 1, 2]))
        self._models[name] = chance.choice(FOLDERS), config, parents, chance.random() < 0.15
        self._refs.append(f"ref({name!r})")

    def _test(self, name, **arguments):
        return {name: {"arguments": arguments} if since(self.engine, "1.10") else arguments}

    def _made_properties(self, names):
        chance, models = self._chance, []
        for name in chance.sample(names, 9):
            tests = chance.sample(["unique", {"not_null": {"config": {"severity": "warn", "tags": ["pii"]}}}], 1)
            if chance.random() < 0.5:
                tests.append(self._test("relationships", to=chance.choice(self._refs), field="id"))
            config = chance.choice([{}, {"access": "public"}, {"group": "finance"}])
            if self._models[name][1]["materialized"] == "ephemeral":
                config = {}
            # Named by their place in the list: dbt would give the tests of `a b` and `a,b` one name.
            tests = [{each: {}} if isinstance(each, str) else each for each in tests]
            for number, test in enumerate(tests):
                next(iter(test.values()))["name"] = f"{next(iter(test))}_{len(models)}_{number}"
            models.append({"name": name, "config": config, "columns": [{"name": "id", "tests": tests}]})
        versions = [{"v": 1}, {"v": 2}, {"v": 3}]
        twins = [self._test("accepted_values", values=[value]) for value in ("x y", "x_y")]
        models.append(
            {
                "name": "crew",
                "latest_version": 2,
                "versions": versions,
                "columns": [{"name": "id", "tests": ["unique"]}],
            }
        )
        long = self._test("accepted_values", values=["a_value_so_long_that_dbt_shortens", "the_name_of_its_test"])
        seeds = [{"name": "rates", "columns": [{"name": "id", "tests": [*twins[: chance.choice([1, 1, 2])], long]}]}]
        tags = [{"tags": chance.sample(TAGS, 1)} for _ in self._tables]
        tags = [{"config": each} for each in tags] if since(self.engine, "1.10") else tags
        tables = [{"name": name, **each} for name, each in zip(self._tables, tags, strict=True)]
        tables[0]["columns"] = [{"name": "id", "tests": [{"not_null": {"name": "raw_is_set"}}]}]
        exposure = {"name": "orders", "type": "dashboard", "owner": {"name": "Ops"}, "depends_on": self._refs[-2:]}
        properties = {
            "version": 2,
            "groups": [{"name": "finance", "owner": {"name": "Finance"}}],
            "models": models,
            "seeds": seeds,
            "sources": [{"name": "raw", "tables": tables}],
            "exposures": [exposure | {"config": {"tags": ["nightly"]}} if since(self.engine, "1.10") else exposure],
        }
        if since(self.engine, "1.8"):
            given = [{"input": "ref('rates')", "rows": []}]
            properties["unit_tests"] = [{"name": "pay", "model": "days", "given": given, "expect": {"rows": []}}]
        if since(self.engine, "1.11"):
            properties["functions"] = [{"name": "twice", "arguments": [], "returns": {"data_type": "int"}}]
        return self._with_semantics(properties)

    def _with_semantics(self, properties):
        metric = {"name": "items", "type": "simple", "label": "Items"}
        properties["saved_queries"] = [{"name": "daily", "query_params": {"metrics": ["items"]}}]
        if self.engine in V1_LINES:
            day = {"name": "seen_on", "type": "time", "type_params": {"time_granularity": "day"}}
            properties["metrics"] = [metric | {"type_params": {"measure": "counted"}}]
            properties["semantic_models"] = [
                {
                    "name": "days",
                    "model": "ref('days')",
                    "defaults": {"agg_time_dimension": "seen_on"},
                    "dimensions": [day],
                }
                | {
                    "entities": [{"name": "id", "type": "primary"}],
                    "measures": [{"name": "counted", "agg": "count", "expr": "id"}],
                }
            ]
            return properties
        columns = [
            {"name": "id", "entity": {"name": "id", "type": "primary"}},
            {"name": "seen_on", "granularity": "day", "dimension": {"type": "time"}},
        ]
        properties["models"] += [
            {"name": "days", "semantic_model": {"enabled": True, "name": "days"}, "agg_time_dimension": "seen_on"}
            | {"columns": columns, "metrics": [metric | {"agg": "count", "expr": "id"}]},
            {"name": "metricflow_time_spine", "time_spine": {"standard_granularity_column": "date_day"}}
            | {"columns": [{"name": "date_day", "granularity": "day"}]},
        ]
        return properties

    def files(self, edited):
        def query(name, parents, extra=""):
            is_edited = edited and name in self._edited
            value, comment = (1, " -- edited") if is_edited and self._cosmetic else (1 + is_edited, "")
            joined = ", ".join(f"{{{{ {parent} }}}} as p{number}" for number, parent in enumerate(parents))
            return f"select 1 as id, {value} as v{extra}" + (f" from {joined}" if parents else "") + comment

        size = 1 + edited
        settings = {"name": "shop", "profile": "shop", "version": "1.0", "config-version": 2}
        settings |= {"packages-install-path": "installed", "on-run-end": ["select 1"]}
        if since(self.engine, "1.8"):
            settings["flags"] = {"indirect_selection": self.mode} if self.mode else {}
        if since(self.engine, "1.8") and self.engine in V1_LINES:
            settings["flags"]["require_resource_names_without_spaces"] = False
        files = {
            "dbt_project.yml": yaml.safe_dump(settings),
            "profiles.yml": yaml.safe_dump(PROFILES),
            "packages.yml": "packages: [{local: installed/kit}]",
            "installed/kit/dbt_project.yml": "{name: kit, version: '1.0', config-version: 2}",
            "installed/kit/models/tool.sql": query("tool", []),
            "installed/kit/models/shop/orders/spare.sql": query("spare", ["ref('tool')"]),
            # v2 misses an edit to a dispatched macro, and every engine one to a materialization.
            "macros/size.sql": "{% macro size() %}{{ return(adapter.dispatch('size')()) }}{% endmacro %}"
            + f"{{% macro default__size() %}}{size}{{% endmacro %}}"
            + f"{{% materialization odd, default %}}{size}{{% endmaterialization %}}",
            "models/marts/properties.yml": yaml.safe_dump(self._properties, allow_unicode=True),
            "models/custom.sql": "{{ config(materialized='odd') }}" + query("custom", self._refs[-1:]),
            "models/stage/after_custom.sql": query("after_custom", ["ref('custom')"]),
            "models/days.sql": query("days", ["ref('rates')"], ", current_date as seen_on"),
            "models/metricflow_time_spine.sql": "select current_date as date_day",
            "models/off.sql": "{{ config(enabled=false) }} select 1",
            "models/stage/blank.sql": "",
            "seeds/rates.csv": "id\n2\n" if edited and "rates" in self._edited else "id\n1\n",
            "analyses/study.sql": query("study", self._refs[-3:-1]),
            "snapshots/history.sql": "{% snapshot history %}"
            "{{ config(target_schema='past', unique_key='id', strategy='check', check_cols='all') }}"
            + query("history", self._refs[-4:-3])
            + "{% endsnapshot %}",
        }
        files |= {f"models/stage/crew_v{v}.sql": query(f"crew_v{v}", ["ref('rates')"]) for v in (1, 2, 3)}
        files |= {f"tests/{name}.sql": query(name, parents) for name, parents in self._singular.items()}
        for name, (folder, config, parents, is_sized) in self._models.items():
            settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
            code = query(name, parents, ", {{ size() }} as size" if is_sized else "")
            files[f"models/{folder}/{name}.sql"] = f"{{{{ config({settings}, alias='t{len(files)}') }}}}\n{code}"
        if edited and self._added:
            files["models/marts/fresh.sql"] = query("fresh", self._refs[-2:-1])
        if since(self.engine, "1.11"):
            files["functions/twice.sql"] = "2"
        return files

    def write(self, folder, *, edited):
        shutil.rmtree(folder, ignore_errors=True)
        for name, text in self.files(edited).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
