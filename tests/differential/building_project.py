"""Small independent graphs of models, and the one dbt project that holds many of them."""

import copy
import json
import shutil
from dataclasses import dataclass, field

PROJECT, PACKAGE = "shop", "kit"
PACKAGE_FOLDER = f"dbt_packages/{PACKAGE}"
# Where a var may be set. The root project has its global vars, and a section for itself and one for the package.
GLOBAL, PACKAGE_DEFAULTS = "global", "defaults"
# The scopes that a node of each project sees. Later ones prevail.
SCOPES = {PROJECT: (GLOBAL, PROJECT), PACKAGE: (PACKAGE_DEFAULTS, GLOBAL, PACKAGE)}
NUMBER, TEXT = "integer", "text"
# Few names, so that an added column often collides with one that is in use.
NAMES = {
    NUMBER: ("id", "qty", "price", "score", "fee", "weight", "total", "stock", "bonus", "tax", "miles", "seats"),
    TEXT: ("city", "note", "kind", "brand", "color", "title", "region", "tier"),
}
RAW_TABLES = {
    "orders": ("id", "qty", "price", "city", "note"),
    "people": ("id", "score", "fee", "kind", "brand"),
    "parts": ("id", "weight", "qty", "color", "city"),
}
WORDS = ("a b", "a  b", "A b", "x--y", "north", "south", "")
ITEMS = "§"  # where a model's template has its select list


def kind_of(column):
    return NUMBER if column in NAMES[NUMBER] else TEXT


def random_rows(chance, columns):
    """Rows with repeats and nulls, on which DISTINCT, joins and filters all make a difference."""

    def value(column):
        if column != "id" and chance.random() < 0.1:
            return None
        return chance.randint(1, 6) if kind_of(column) == NUMBER else chance.choice(WORDS)

    return [[value(column) for column in columns] for _ in range(12)]


@dataclass
class Item:
    expression: str
    name: str = ""  # a star has none

    def __str__(self):
        is_bare = not self.name or self.expression.rpartition(".")[2] == self.name
        return self.expression if is_bare else f"{self.expression} as {self.name}"


@dataclass
class Model:
    name: str
    template: str
    items: list
    scope: list  # what the select list may read
    columns: list  # what it gave before any edit
    config: dict = field(default_factory=dict)
    properties: dict = field(default_factory=dict)
    is_snapshot: bool = False
    project: str = PROJECT

    def file(self):
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.config.items())
        sql = self.template.replace(ITEMS, ",\n    ".join(map(str, self.items)))
        text = f"{{{{ config({arguments}) }}}}\n{sql}\n" if arguments else f"{sql}\n"
        if self.is_snapshot:
            return f"snapshots/{self.name}.sql", f"{{% snapshot {self.name} %}}\n{text}{{% endsnapshot %}}\n"
        if self.project == PACKAGE:
            return f"{PACKAGE_FOLDER}/models/{self.name}.sql", text
        return f"models/{self.name}.sql", text

    @property
    def keeps_rows(self):
        return self.is_snapshot or self.config.get("materialized") == "incremental"


@dataclass
class Graph:
    name: str  # the start of every name in it
    warehouse: str
    models: list = field(default_factory=list)
    sources: dict = field(default_factory=dict)  # name: identifier
    seeds: dict = field(default_factory=dict)  # name: rows, the header first
    seed_types: dict = field(default_factory=dict)
    macros: dict = field(default_factory=dict)  # name: text; the name of one in the package starts with `kit/`
    variables: dict = field(default_factory=dict)  # scope: name: value
    singular_tests: dict = field(default_factory=dict)
    unit_tests: list = field(default_factory=list)

    def version(self):
        """What the graph now puts in a project."""
        files = dict(model.file() for model in self.models)
        files |= {f"tests/{name}.sql": f"{sql}\n" for name, sql in self.singular_tests.items()}
        for path, text in self.macros.items():
            package, _, name = path.rpartition("/")
            folder = f"{PACKAGE_FOLDER}/macros" if package else "macros"
            files[f"{folder}/{name}.sql"] = f"{text}\n"
        for name, rows in self.seeds.items():
            lines = (",".join("" if value is None else str(value) for value in row) for row in rows)
            files[f"seeds/{name}.csv"] = "\n".join(lines) + "\n"
        tables = [{"name": name, "identifier": identifier} for name, identifier in self.sources.items()]
        properties = {
            "sources": [{"name": f"{self.name}_raw", "schema": "raw", "tables": tables}],
            "models": [{"name": m.name, **m.properties} for m in self.models if m.properties and not m.is_snapshot],
            "seeds": [{"name": name, "config": {"column_types": types}} for name, types in self.seed_types.items()],
            "unit_tests": self.unit_tests,
        }
        files[f"models/{self.name}.yml"] = json.dumps({key: value for key, value in properties.items() if value})
        return {"files": files, "vars": {scope: copy.deepcopy(own) for scope, own in self.variables.items() if own}}


def visible_vars(variables, project):
    """Return the value of each var for a node of this project."""
    return {name: value for scope in SCOPES[project] for name, value in variables.get(scope, {}).items()}


def write_project(folder, versions, connection):
    shutil.rmtree(folder, ignore_errors=True)
    variables = {scope: {} for scope in (GLOBAL, PROJECT, PACKAGE, PACKAGE_DEFAULTS)}
    for version in versions:
        for scope, own in version["vars"].items():
            variables[scope] |= own
    root_vars = variables[GLOBAL] | {PROJECT: variables[PROJECT], PACKAGE: variables[PACKAGE]}
    dispatch = [{"macro_namespace": PACKAGE, "search_order": [PROJECT, PACKAGE]}]
    outputs = {schema: connection | {"schema": schema, "threads": 1} for schema in ("main", "live")}
    files = {
        "dbt_project.yml": json.dumps({"name": PROJECT, "profile": PROJECT, "vars": root_vars, "dispatch": dispatch}),
        "packages.yml": json.dumps({"packages": [{"local": PACKAGE_FOLDER}]}),  # It is written as if installed.
        f"{PACKAGE_FOLDER}/dbt_project.yml": json.dumps({"name": PACKAGE, "vars": variables[PACKAGE_DEFAULTS]}),
        "profiles.yml": json.dumps({PROJECT: {"target": "main", "outputs": outputs}}),
    }
    for version in versions:
        files |= version["files"]
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
