"""Seeded projects, and `[[cosmos]]` tables for them that mix what Cosmos reads well with what it does not."""

import random

import yaml

from tests.differential.selection_project import since
from tests.differential.selectors_project import PROFILES

NAMES = ["orders", "items", "stage", "pay", "pay_day", "marts", "kit", "refunds", "stock", "sales", "raw_events"]
FOLDERS = ["", "marts", "marts/money", "stage", "stage/old", "staged"]
TAGS = ["daily", "day", "hourly", "money"]
PATHS = [
    *(f"models/{folder}" for folder in FOLDERS),
    *("models/stag", "models/stage/*", "models/*/money", "./models/marts/", "seeds", "installed/kit", "tests"),
    *("models/schema.yml", "models/stage/crew_v2.sql", "stage", "/models/stage", ""),
]
CONFIGS = [
    *(f"materialized:{kind}" for kind in ("table", "view", "ephemeral", "seed", "test")),
    *("schema:past", "schema:", "tags:daily", "tags:money", "meta.team:red", "meta.level:1", "meta.team.x:red"),
    *("meta.sla.tier:gold", "group:finance", "enabled:true", "materialized", "meta.a:b:c"),
]
OTHERS = [
    *("source:raw", "source:raw.events", "source:raw.users", "exposure:board", "package:kit", "package:shop"),
    *(
        "fqn:shop.stage",
        "fqn:shop.stage.crew.v1",
        "fqn:kit.tool",
        "crew",
        "crew_v1",
        "crew.v2",
        "tool",
        "shop",
        "money",
    ),
    *("resource_type:seed", "resource_type:model", "resource_type:test", "resource_type:source", "rates", "history"),
    *("exclude_resource_type:model", "exclude_resource_type:test", "group:finance", "state:modified", "pay*", "odd"),
    *("marts.money", "models/marts", "board", "tag:da*", "a+b", "", "package:", "file:pay.sql", "test_type:generic"),
]
META = [
    {"operator_kwargs": {"retries": 2}},
    {"operator_kwargs": {"pool_slots": "2"}},
    {"operator_kwargs": []},
    {"profile_config": "other"},
    "none",
]


class Project:
    """`files` gives the text of each file, and `make_tables` some DAGs."""

    def __init__(self, seed, engine):
        self._engine = engine
        self._chance = random.Random(seed)
        self._has_faults = seed % 3 == 2
        self._refs = ["ref('rates')", "ref('kit', 'tool')", "source('raw', 'events')", "source('raw', 'users')"]
        self._selectors = [{"name": f"s{number}", "definition": self._make_definition(number)} for number in range(12)]
        self.files = self._make_files()

    def make_tables(self, count):
        chance = self._chance
        tables = []
        for number in range(count):
            table = {"name": f"d{number}"}
            if chance.random() < 0.2:
                table["selector"] = f"s{chance.randrange(13)}"
            if chance.random() < 0.75:
                table["select"] = [self._make_item() for _ in range(chance.choice([1, 1, 2, 3]))]
            if chance.random() < 0.4:
                table["exclude"] = [self._make_item() for _ in range(chance.choice([1, 1, 2]))]
            table["test-behavior"] = chance.choice(["after_each", "after_each", "after_all", "build", "none"])
            table["source-rendering-behavior"] = chance.choice(["none", "all", "with_tests_or_freshness"])
            table["should-detach-multiple-parents-tests"] = chance.random() < 0.5
            if chance.random() < 0.1:
                table["project-name"] = chance.choice(["my.shop", "my shop", "odd"])
            tables.append(table)
        return tables

    def _make_item(self):
        chance = self._chance
        separator = chance.choices([",", " ", ", "], [12, 1, 1])[0]
        return separator.join(self._make_term() for _ in range(chance.choice([1, 1, 1, 2, 2, 3])))

    def _make_term(self):
        chance = self._chance
        forms = [
            f"tag:{chance.choice(TAGS)}",
            f"path:{chance.choice(PATHS)}",
            f"config.{chance.choice(CONFIGS)}",
            chance.choice(NAMES),
            chance.choice(OTHERS),
        ]
        form = chance.choices(["{}", "+{}", "{}+", "+{}+", "1+{}", "{}+2", "@{}", "0+{}"], [14, 3, 3, 1, 1, 1, 1, 1])[0]
        return form.format(chance.choices(forms, [4, 4, 2, 2, 3])[0])

    def _make_definition(self, number, depth=0):
        chance = self._chance
        kind = chance.choices(["term", "text", "union", "intersection", "selector"], [4 + 8 * depth, 2, 3, 2, 1])[0]
        if kind == "text":
            return chance.choice(["tag:daily", "+tag:money", "1+tag:daily", "orders", "path:models/marts+", "@pay"])
        if kind == "selector" and number:
            return {"method": "selector", "value": f"s{chance.randrange(number)}"}
        if kind in ("union", "intersection"):
            parts = [self._make_definition(number, depth + 1) for _ in range(chance.randint(1, 3))]
            if chance.random() < 0.4:
                parts.append({"exclude": [self._make_definition(number, 3)]})
            return {kind: parts}
        method, value = chance.choice(
            [
                *(("tag", tag) for tag in TAGS),
                *(("path", f"models/{folder}") for folder in FOLDERS[1:4]),
                *(("fqn", "*"), ("fqn", "kit.tool"), ("config.materialized", "table"), ("resource_type", "seed")),
                *(("source", "raw.events"), ("package", "kit")),
            ]
        )
        operators = [
            {},
            {},
            {},
            {"parents": True},
            {"children": True, "children_depth": 1},
            {"childrens_parents": True},
        ]
        return {"method": method, "value": value, **chance.choice(operators)}

    def _make_config(self):
        chance = self._chance
        meta = chance.choice([{}, {"team": "red", "level": 1}, {"team": "blue", "sla": {"tier": "gold"}}])
        if self._has_faults and chance.random() < 0.12:
            meta = {"cosmos": chance.choice(META)}
        return {"tags": chance.sample(TAGS, chance.choice([0, 1, 1, 2])), "meta": meta}

    def _make_tests(self, owner):
        chance = self._chance
        tests = []
        if chance.random() < 0.6:
            tests.append({"not_null": {"name": f"{owner}_is_set", "config": self._make_config()}})
        if chance.random() < 0.35:
            arguments = {"to": chance.choice(self._refs), "field": "id"}
            if since(self._engine, "1.10"):
                arguments = {"arguments": arguments}
            tests.append({"relationships": {"name": f"{owner}_fits", "config": self._make_config(), **arguments}})
        return [{"name": "id", "tests": tests}]

    def _make_query(self, count, **config):
        settings = ", ".join(f"{key}={value!r}" for key, value in (self._make_config() | config).items())
        parents = ", ".join(f"{{{{ {parent} }}}}" for parent in self._chance.sample(self._refs, count))
        return f"{{{{ config({settings}) }}}} select 1 as id" + (f" from {parents}" if parents else "")

    def _make_files(self):
        chance = self._chance
        settings = {"name": "shop", "profile": "shop", "version": "1.0", "config-version": 2}
        files = {
            "dbt_project.yml": yaml.safe_dump(settings | {"packages-install-path": "installed"}),
            "profiles.yml": yaml.safe_dump(PROFILES),
            "packages.yml": "packages: [{local: installed/kit}]",
            "selectors.yml": yaml.safe_dump({"selectors": self._selectors}),
            "installed/kit/dbt_project.yml": "{name: kit, version: '1.0', config-version: 2}",
            "installed/kit/models/tool.sql": "select 1 as id",
            "installed/kit/models/stage/spare.sql": "select 1 as id from {{ ref('tool') }}",
            "seeds/rates.csv": "id\n1\n",
            "models/stage/crew_v1.sql": self._make_query(1),
            "models/stage/crew_v2.sql": self._make_query(1),
        }
        self._refs += ["ref('crew', v=1)", "ref('crew')"]
        names = [*NAMES, *(["pay_run", "a$b"] if self._has_faults else [])]
        for name in chance.sample(names, len(names)):
            materialized = chance.choice(["view", "table", "table", "ephemeral"])
            query = self._make_query(chance.choice([0, 1, 1, 2]), materialized=materialized)
            files[f"models/{chance.choice(FOLDERS)}/{name}.sql"] = query
            self._refs.append(f"ref({name!r})")
        snapshot = self._make_query(1, target_schema="past", unique_key="id", strategy="check", check_cols="all")
        files["snapshots/history.sql"] = f"{{% snapshot history %}}{snapshot}{{% endsnapshot %}}"
        files |= {f"tests/{name}.sql": self._make_query(count) for name, count in (("no", 0), ("one", 1), ("odd", 2))}
        files["models/schema.yml"] = yaml.safe_dump(self._make_properties())
        return files

    def _make_properties(self):
        freshness = {"loaded_at_field": "at", "freshness": {"warn_after": {"count": 1, "period": "day"}}}
        tables = [{"name": name, "columns": self._make_tests(f"source_{name}")} for name in ("events", "users", "logs")]
        if since(self._engine, "1.10"):
            tables = [table | {"config": self._make_config()} for table in tables]
            self._chance.choice(tables)["config"] |= freshness
        else:
            self._chance.choice(tables).update(freshness)
        models = [{"name": name, "columns": self._make_tests(name)} for name in NAMES]
        properties = {
            "version": 2,
            "models": [*models, {"name": "crew", "latest_version": 2, "versions": [{"v": 1}, {"v": 2}]}],
            "seeds": [{"name": "rates", "columns": self._make_tests("rates")}],
            "sources": [{"name": "raw", "tables": tables}],
            "exposures": [
                {"name": "board", "type": "dashboard", "owner": {"name": "Ops"}, "depends_on": self._refs[-2:]}
            ],
        }
        if since(self._engine, "1.8"):
            properties["unit_tests"] = [
                {"name": f"{name}_adds_up", "model": name, "given": [], "expect": {"rows": []}} for name in NAMES[:2]
            ]
        return properties
