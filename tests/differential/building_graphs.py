"""Making one random graph: staging models, models of random shapes on them, and tests."""

import json
import re
from string import Template

from tests.differential import building_shapes as shapes
from tests.differential.building_columns import condition, numbers, select_list, unused_name
from tests.differential.building_project import (
    GLOBAL,
    NUMBER,
    PACKAGE,
    PACKAGE_DEFAULTS,
    PROJECT,
    RAW_TABLES,
    TEXT,
    Graph,
    Item,
    Model,
    kind_of,
    random_rows,
    visible_vars,
)
from tests.differential.building_shapes_dialects import DIALECTS
from tests.differential.building_shapes_jinja import JINJA, MACROS
from tests.differential.building_shapes_macros import (
    CALLED_MACROS,
    CALLS,
    FIRST_VALUES,
    INTROSPECTION,
    PADDED_SOURCE,
    VARIABLES,
)
from tests.differential.building_tests import add_test

POST_HOOKS = (
    "delete from {{{{ this }}}} where {n} = 2",
    "update {{{{ this }}}} set {n} = 0 where {c} is null",
    "alter table {{{{ this }}}} add column {x} integer default 7",
    "delete from {{{{ this }}}} where {n} + 1 >= (select max({m}) from {{{{ ref('{q}') }}}})",
)


def staging_model(chance, graph, table):
    name, columns = f"{graph.name}_m{len(graph.models)}", list(RAW_TABLES[table])
    if chance.random() < 0.12:
        seed = f"{graph.name}_{table}"
        graph.seeds[seed] = [columns, *random_rows(chance, columns)]
        graph.seed_types[seed] = {"id": NUMBER}
        origin = f"ref('{seed}')"
    else:
        graph.sources[table] = table
        origin = f"source('{graph.name}_raw', '{table}')"
    if chance.random() < 0.12:
        return Model(name, f"select §\nfrom {{{{ {origin} }}}}", [Item("*")], columns, columns)
    items = select_list(chance, columns, columns, 0.85)
    start = chance.choice(("select §\nfrom {}",) * 3 + ("with raw_ as (select * from {})\nselect §\nfrom raw_",))
    model = Model(name, start.format(f"{{{{ {origin} }}}}"), items, columns, [item.name for item in items])
    if chance.random() < 0.15:
        values = {"g": graph.name, "v": name, "origin": origin, "wanted": [*columns, "tax"]}
        model.template = Template(PADDED_SOURCE).substitute(values)
        add_macros(chance, graph, model.template, values)
    if chance.random() < 0.08:
        model.items = [Item(f"cast({item.expression} as {kind_of(item.name)})", item.name) for item in items]
        model.config = {"materialized": "table", "contract": {"enforced": True}}
        model.properties["columns"] = [{"name": column, "data_type": kind_of(column)} for column in model.columns]
    return model


def placeholders(chance, graph, p, q):
    """Values for a shape. Those that these parents cannot supply are left out."""
    n = chance.choice(numbers(p.columns))
    x = unused_name(chance, NUMBER, p.columns + q.columns)
    choices = {
        "k": [column for column in numbers(p.columns) if column != n],
        "c": [column for column in p.columns if column != n],
        "m": numbers(q.columns),
        "both": [column for column in numbers(p.columns) if column in q.columns],
        "only_p": [column for column in numbers(p.columns) if column not in q.columns],
        "only_q": [column for column in numbers(q.columns) if column not in p.columns],
    }
    values = {key: chance.choice(columns) for key, columns in choices.items() if columns}
    for key, parent in (("p", p), ("q", q)):
        values |= {f"{key}_call": f"ref('{parent.name}')", key: f"{{{{ ref('{parent.name}') }}}}"}
    values |= {"p_name": p.name, "q_name": q.name, "v": f"{graph.name}_m{len(graph.models)}"}
    values |= {"n": n, "x": x, "y": unused_name(chance, NUMBER, [x, *p.columns]), "g": graph.name}
    values |= {"t": unused_name(chance, TEXT, p.columns), "where": condition(chance, p.columns)}
    return values | {"all": ", ".join(p.columns)}


def define_macro(path, parameters, body):
    return f"{{% macro {path.rpartition('/')[2]}({parameters}) %}}{body}{{% endmacro %}}"


def override_dispatch(chance, graph):
    """Give the dispatched macro another version: the project's own, or the package's for this adapter."""
    path = chance.choice(("default", graph.warehouse, f"{PACKAGE}/{graph.warehouse}")) + f"__{graph.name}_bump"
    graph.macros[path] = define_macro(path, "column", f"({{{{ column }}}} * {chance.randint(2, 4)})")


def add_macros(chance, graph, template, values):
    """Define each macro that a template calls, itself or through another. Return the text of them all."""
    reached = template
    for short, text in MACROS.items():
        if f"{graph.name}_{short}(" in reached:
            reached += graph.macros.setdefault(f"{graph.name}_{short}", Template(text).substitute(values))
    for pattern, (parameters, body) in CALLED_MACROS.items():
        path = Template(pattern).substitute(values)
        name = re.sub(r".*(/|__)", "", path)
        if not re.search(rf"{name}[(']", reached):
            continue
        if "default__" in path and path not in graph.macros and chance.random() < 0.5:
            override_dispatch(chance, graph)
        reached += graph.macros.setdefault(path, define_macro(path, parameters, Template(body).substitute(values)))
    return reached


def add_vars(chance, graph, code, values, project):
    """Set each var that some code of this project names, in a scope that it sees."""
    for name, kind in re.findall(rf"'({graph.name}_(?:m\d+_)?([a-z]+))'", code):
        if kind not in FIRST_VALUES or name in visible_vars(graph.variables, project):
            continue
        value = json.loads(Template(json.dumps(FIRST_VALUES[kind])).substitute(values))
        if project == PROJECT:
            scopes = chance.choice(([GLOBAL], [GLOBAL], [GLOBAL], [PROJECT]))
        else:
            scopes = [PACKAGE_DEFAULTS, *chance.choice(([], [], [GLOBAL], [PACKAGE]))]
        for scope in scopes:
            graph.variables.setdefault(scope, {})[name] = value


def shaped_model(chance, graph, shape, p, q, project=PROJECT):
    values = placeholders(chance, graph, p, q)
    template = Template(shape.sql).substitute(values)
    reserved, scope = [values[key] for key in "xyt"], p.columns
    if shape.items == "a.columns":
        is_shared = shape.sql.count("$p") > 1
        scope = [f"a.{c}" if is_shared or c in q.columns or chance.random() < 0.5 else c for c in p.columns]
    if shape.items == "*":
        items = [Item("*")]
    elif shape.items == "keys":
        items = [Item(values["c"], values["c"])]
    elif shape.items == "sums":
        items = [Item(f"sum({values['n']})", values["x"]), Item("count(*)", values["y"])]
    else:
        items = select_list(chance, scope, reserved, 0.6)
    columns = []
    for part in shape.gives.split():
        if part.startswith("-"):
            columns.remove(values[part[1:]])
        elif part == "q*":
            columns += [column for column in q.columns if column not in columns]
        else:
            columns += {"§": [item.name for item in items], "*": p.columns}.get(part) or [values[part]]
    add_vars(chance, graph, add_macros(chance, graph, template, values), values, project)
    return Model(values["v"], template, items if "§" in template else [], scope, columns, project=project)


def add_model(chance, graph):
    families = (shapes.EVERYDAY, shapes.JOINS, shapes.SETS, shapes.GROUPS, shapes.SUBQUERIES, JINJA)
    parents = [model for model in graph.models if not model.is_snapshot]
    p = chance.choice([*parents, parents[0], parents[-1]])
    q = chance.choice([model for model in parents if model is not p])
    role = chance.choices(("plain", "incremental", "snapshot"), (88, 9, 3))[0]
    if role != "plain":
        graph.models.append(shaped_model(chance, graph, chance.choice(shapes.EVERYDAY[0:3:2]), p, q))
        (make_incremental if role == "incremental" else make_snapshot)(chance, graph, p, q)
        return
    families += (DIALECTS[graph.warehouse], VARIABLES, CALLS, INTROSPECTION)
    family = chance.choices(families, (16, 8, 8, 9, 10, 18, 11, 36, 14, 26))[0]
    if family is INTROSPECTION and "ephemeral" in (p.config.get("materialized"), q.config.get("materialized")):
        family = VARIABLES
    project = PACKAGE if family is VARIABLES and chance.random() < 0.35 else PROJECT
    try:
        graph.models.append(shaped_model(chance, graph, chance.choice(family), p, q, project))
    except KeyError:  # these parents lack a column that the shape needs
        add_model(chance, graph)


def make_incremental(chance, graph, p, q):
    model = graph.models[-1]
    number = chance.choice(numbers(model.columns))
    conditions = (
        condition(chance, p.columns),
        f"{chance.choice(numbers(p.columns))} >= (select min({number}) + 1 from {{{{ this }}}})",
        f"{chance.choice(numbers(p.columns))} > {{{{ var('{model.name}_unseen') }}}}",
    )
    otherwise = chance.choice(("", "", f"{{% else %}}\nwhere {condition(chance, p.columns)}\n"))
    model.template += f"\n{{% if is_incremental() %}}\nwhere {chance.choice(conditions)}\n{otherwise}{{% endif %}}"
    add_vars(chance, graph, model.template, {}, PROJECT)
    policy = chance.choice(("ignore", "fail", "append_new_columns", "sync_all_columns"))
    model.config = {"materialized": "incremental", "on_schema_change": policy}
    if chance.random() < 0.5:
        model.config |= {"unique_key": number, "incremental_strategy": "delete+insert"}


def make_snapshot(chance, graph, p, q):
    snapshot = graph.models[-1]
    snapshot.is_snapshot = True
    snapshot.config = {
        "strategy": "check",
        "unique_key": chance.choice(numbers(snapshot.columns)),
        "check_cols": chance.choice(("all", [chance.choice(snapshot.columns)])),
        "updated_at": "cast('2024-01-01' as timestamp)",  # the clock would make every build differ
    }
    reader = shapes.Shape("select §\nfrom $p\nwhere dbt_valid_to is null")
    graph.models.append(shaped_model(chance, graph, reader, snapshot, q))


def materialize(chance, graph):
    *earlier, model = graph.models
    if model.config:
        return
    model.config["materialized"] = chance.choices(("view", "table", "ephemeral"), (40, 45, 15))[0]
    if model.config["materialized"] == "table" and chance.random() < 0.15:
        hook, x = chance.choice(POST_HOOKS), unused_name(chance, NUMBER, model.columns)
        n, c = chance.choice(numbers(model.columns)), chance.choice(model.columns)
        others = [other for other in earlier if other.config.get("materialized") in ("view", "table")]
        if "{q}" in hook and not others:
            return
        q = chance.choice(others or [model])
        model.config["post_hook"] = hook.format(n=n, c=c, x=x, q=q.name, m=chance.choice(numbers(q.columns)))
        if "{x}" in hook:
            model.columns = [*model.columns, x]


def random_graph(chance, name, warehouse):
    graph = Graph(name, warehouse)
    for table in chance.sample(sorted(RAW_TABLES), 2):
        graph.models.append(staging_model(chance, graph, table))
        materialize(chance, graph)
    while len(graph.models) < 6:
        add_model(chance, graph)
        materialize(chance, graph)
    for _ in range(2):
        add_test(chance, graph)
    add_vars(chance, graph, " ".join(graph.singular_tests.values()), {}, PROJECT)
    return graph
