"""Random generic, singular and unit tests on a graph."""

from tests.differential.building_columns import condition, numbers
from tests.differential.building_project import PROJECT


def add_test(chance, graph):
    models = [model for model in graph.models if not model.is_snapshot]
    model, other = chance.choice(models), chance.choice(models)
    number, relation = chance.choice(numbers(model.columns)), f"{{{{ ref('{model.name}') }}}}"
    name, check = f"{graph.name}_t{chance.randrange(10**6)}", condition(chance, model.columns)
    kind = chance.choices(("generic", "singular", "custom", "unit"), (60, 22, 10, 8))[0]
    if kind == "singular":
        selected = chance.choice(("*", number, "distinct *"))
        if chance.random() < 0.3:
            check = f"{number} > {{{{ var('{graph.name}_floor') }}}}"
        graph.singular_tests[name] = f"select {selected} from {relation} where {check}"
        return
    if kind == "unit":
        add_unit_test(chance, graph, name)
        return
    tests = {
        "not_null": {},
        "unique": {},
        "accepted_values": {"values": [1, 2, 3], "quote": False},
        "relationships": {"to": f"ref('{other.name}')", "field": chance.choice(numbers(other.columns))},
    }
    test, arguments = chance.choice(list(tests.items()))
    if kind == "custom":
        test, arguments = f"{name}_holds", {"rule": check}
        body = chance.choice(("not ({{ rule }})", "{{ column_name }} > 2 and {{ rule }}"))
        graph.macros[test] = (
            f"{{% test {test}(model, column_name, rule) %}}select * from {{{{ model }}}} where {body}{{% endtest %}}"
        )
    entry = {"name": name} | ({"arguments": arguments} if arguments else {})
    if chance.random() < 0.25:
        entry["config"] = {"where": check}
    columns = model.properties.setdefault("columns", [])
    if not any(column["name"] == number for column in columns):
        columns.append({"name": number})
    next(column for column in columns if column["name"] == number).setdefault("data_tests", []).append({test: entry})


def add_unit_test(chance, graph, name):
    model = chance.choice(graph.models[2:])
    parents = [parent for parent in graph.models if f"ref('{parent.name}')" in model.template]
    if graph.macros or graph.variables or model.project != PROJECT or "adapter." in model.template:
        return
    if any(m.config.get("materialized") not in ("view", "table") for m in (model, *parents)):
        return
    given = [{"input": f"ref('{m.name}')", "rows": [{chance.choice(numbers(m.columns)): 3}]} for m in parents]
    expected = {"rows": [{chance.choice(numbers(model.columns)): 3}]}
    graph.unit_tests.append({"name": name, "model": model.name, "given": given, "expect": expected})
