"""Values that JSON may not carry, in each place that can hold one. The state is of the same project.

Each value in each place has a resource of its own, named SECTION_PLACE_VALUE.
"""

from datetime import date, datetime

from tests.differential.selection import COMPARE_UNRENDERED, Case
from tests.differential.selection_project import DELETE, PROJECT, PROPERTIES, code, since
from tests.recorded import V1, V2, Scenario

NAN, INFINITY = float("nan"), float("inf")
EVERYWHERE = {"nan": NAN, "number": {1: "a"}, "day": date(2020, 1, 1), "quoted": {"1": "2020-01-01", "null": ".nan"}}
IN_ONE_PLACE = {
    "nested": {"deep": [1, NAN]},
    "infinite": INFINITY,
    "fraction": [{-1.5: "a"}],
    "boolean": {True: "a"},
    "moment": datetime(2020, 1, 1, 12, 30),
    "empty": None,
}
SNAPSHOT = {"target_schema": "past", "unique_key": "id", "strategy": "check", "check_cols": "all"}
FILES = {
    "models": ("models/{}.sql", code("select 1 as id")),
    "seeds": ("seeds/{}.csv", code("id\n1")),
    "snapshots": ("snapshots/{}.sql", code("select 1 as id", **SNAPSHOT)),
    "functions": ("functions/{}.sql", code("1")),
    "data_tests": ("tests/{}.sql", code("select 1")),
}
FIRST_LINES = {"data_tests": "1.8", "unit_tests": "1.8", "functions": "1.11"}


def resource(section, name):
    """The least that makes such a resource exist."""
    if section in FILES:
        path, content = FILES[section]
        yield (path.format(name),), content
    properties = {
        "sources": {"tables": {"rows": {}}},
        "exposures": {"type": "dashboard", "owner": {"name": "Ops"}},
        "metrics": {"type": "simple", "label": name, "type_params": {"measure": "sailed"}},
        "semantic_models": {"model": "ref('tides')", "entities": {name: {"type": "primary", "expr": "id"}}},
        "saved_queries": {"query_params": {"metrics": ["sailed"]}},
        "functions": {"returns": {"data_type": "int"}},
        "unit_tests": {"model": "tides", "given": [], "expect": {"rows": [{"id": 1}]}},
    }
    if section != "data_tests":
        yield (PROPERTIES, section, name), properties.get(section, {})


def in_properties(keys, shape=lambda value: value):
    def place(section, name, value):
        yield (PROPERTIES, section, name, *keys.format(name=name).split()), shape(value)

    return place


def in_project(keys):
    def place(section, name, value):
        key = section.replace("_", "-") if section in ("semantic_models", "saved_queries") else section
        folders = {"unit_tests": ("tides", name), "snapshots": (name, name)}.get(section, (name,))
        yield (PROJECT, key, "ferry", *folders, *keys.split()), value

    return place


def through_var(filters=""):
    def place(section, name, value):
        yield (PROJECT, "vars", name), value
        yield from IN_CONFIG(section, name, f"{{{{ var('{name}'){filters} }}}}")

    return place


def through_var_in_code(section, name, value):
    yield (PROJECT, "vars", name), value
    yield (f"models/{name}.sql",), code(f"{{{{ config(meta={{'k': var('{name}')}}) }}}} select 1 as id")


def under_other_meta(section, name, value):
    yield from IN_PROJECT(section, name, value)
    yield (PROPERTIES, section, name, "config", "meta", "other"), 1


def in_version(section, name, value):
    yield (PROPERTIES, section, name, "versions"), [{"v": 1, "defined_in": name, "config": {"meta": {"k": value}}}]


def above_version(section, name, value):
    yield (PROPERTIES, section, name, "versions"), [{"v": 1, "defined_in": name}]
    yield from IN_CONFIG(section, name, value)


def in_yaml_snapshot(section, name, value):
    yield (f"snapshots/{name}.sql",), DELETE
    yield (PROPERTIES, section, name), {"relation": "ref('tides')", "config": SNAPSHOT | {"meta": {"k": value}}}


def above_generic_test(section, name, value):
    yield (PROPERTIES, section, name, "columns", "id", "tests", "a"), {"unique": {"name": f"of_{name}"}}
    yield (PROJECT, "data_tests", "ferry", f"of_{name}", "+meta", "k"), value


def in_dimension(section, name, value):
    yield (PROPERTIES, section, name, "dimensions", "kind"), {"type": "categorical", "config": {"meta": {"k": value}}}


IN_CONFIG, IN_PROJECT = in_properties("config meta k"), in_project("+meta k")
WITH_CONFIG = "models seeds snapshots functions sources exposures metrics semantic_models saved_queries"
# By name: the sections, how the value is put there, and the first engine that takes it.
PLACES = {
    "config": (f"{WITH_CONFIG} unit_tests", IN_CONFIG, "1.7"),
    "project": (f"{WITH_CONFIG} unit_tests data_tests", IN_PROJECT, "1.7"),
    "merged": ("models sources semantic_models", under_other_meta, "1.7"),
    "var": ("models seeds sources functions", through_var(), "1.7"),
    "code": ("models", through_var_in_code, "1.7"),
    "version": ("models", in_version, "1.7"),
    "versioned": ("models", above_version, "1.7"),
    "column": ("models", in_properties("columns id config meta k"), "1.10"),
    "test": ("models", in_properties("columns id tests a unique config meta k"), "1.7"),
    "tests": ("models", above_generic_test, "1.8"),
    "yaml": ("snapshots", in_yaml_snapshot, "1.9"),
    "table": ("sources", in_properties("tables rows config meta k"), "1.7"),
    "external": ("sources", in_properties("tables rows external own"), "1.7"),
}
ONLY_V1 = {
    "own": ("models sources saved_queries", in_properties("config own"), "1.7"),
    "projectown": ("sources semantic_models", in_project("+own"), "1.7"),
    "meta": ("models sources exposures", in_properties("meta k"), "1.7"),
    "native": ("models", through_var(" | as_native"), "1.7"),
    "owner": ("exposures", in_properties("owner own"), "1.7"),
    "entity": ("semantic_models", in_properties("entities {name} config meta k"), "1.10"),
    "dimension": ("semantic_models", in_dimension, "1.10"),
    "argument": (
        "functions",
        in_properties("arguments", lambda value: [{"name": "x", "data_type": "int", "default_value": value}]),
        "1.11",
    ),
}


def everywhere(engine):
    places, values = PLACES, IN_ONE_PLACE
    if engine != V2:  # v2 refuses these places, and null as a key
        places, values = places | ONLY_V1, values | {"null": {None: "a"}}
    for label, (sections, place, first_line) in places.items():
        for section in sections.split():
            if engine == V2 and section in ("metrics", "semantic_models"):  # it selects them whatever they hold
                continue
            if since(engine, first_line) and since(engine, FIRST_LINES.get(section, "1.7")):
                yield from _placed(section, label, place, EVERYWHERE)
    yield from _placed("models", "project", IN_PROJECT, values)


def _placed(section, label, place, values):
    for kind, value in values.items():
        name = f"{section}_{label}_{kind}"
        yield from resource(section, name)
        yield from place(section, name, value)


def in_code(**expressions):
    return tuple(
        ((f"models/{name}.sql",), code(f"{{{{ config(meta={{'k': {value}}}) }}}} select 1 as id"))
        for name, value in expressions.items()
    )


def bounded(**values):
    return tuple(edit for name, value in values.items() for edit in IN_CONFIG("models", name, value))


IN_CODE = in_code(number="{1: 'a'}", boolean="{true: 'a'}", negative="{-1: 'a'}", pair="(1, 2)", in_pair="({1: 2}, 3)")
NOT_FINITE_EDITS = Case(
    before=bounded(tides=INFINITY, trips=NAN, speeds=INFINITY),
    after=bounded(tides=-INFINITY, trips=INFINITY, speeds=INFINITY),
)
ONLY = {"selectors": ("modified", "modified.configs"), "reads_project": True}

SCENARIOS = [
    *(
        Scenario("everywhere", Case(tuple(everywhere(each))), (each,), **ONLY)
        for each in ("1.7", "1.9", "1.11", V1, V2)
    ),
    Scenario("in-code", Case(IN_CODE), ("1.11", V1, V2), **ONLY),
    Scenario("in-code-as-typed", Case((*IN_CODE, (COMPARE_UNRENDERED, True))), ("1.11",), **ONLY),
    Scenario("not-finite-edited", NOT_FINITE_EDITS, (V1,), **ONLY),
]
