"""Random edits in or above the relations that dbt keeps. An edit that does not fit a graph leaves it as it was."""

import copy
import json
import re

from tests.differential.building_project import NUMBER, TEXT, Item
from tests.differential.deploying_graphs import (
    FIRST_ROWS,
    HOOKS,
    INCREMENTALS,
    POLICIES,
    TIME,
    add_query,
    make_incremental,
    predicate,
    type_of,
    unused_name,
    value_of,
)

CASTS = {
    NUMBER: ("cast({} as bigint)", "cast({} as numeric(12, 2))", "cast({} as text)", "cast({} as boolean)"),
    TEXT: ("cast({} as varchar(40))", "cast(length({}) as integer)"),
    "timestamp": ("cast({} as date)", "cast({} as text)"),
}


class Unfit(Exception):
    """The graph has nothing that this edit applies to."""


def pick(chance, choices):
    choices = list(choices)
    if not choices:
        raise Unfit
    return chance.choice(choices)


def of_kind(chance, graph, *kinds):
    return pick(chance, (node for node in graph.nodes if node.kind in kinds))


def some_query(chance, graph):
    """Return a model or snapshot that is kept, or lies above one that is."""
    queries = [node for node in graph.nodes if node.kind != "seed"]
    return pick(chance, (node for node in queries if any(each.is_kept for each in (node, *graph.below(node)))))


def some_column(chance, columns):
    """Return a column, but seldom the key or the time, whose loss breaks nearly every reader."""
    return chance.choices(columns, [0.3 if column in ("id", TIME) else 1 for column in columns])[0]


def spell_out(graph, node):
    stars = [Item(column, column) for column in graph.columns(node.parent)]
    node.items = [each for item in node.items for each in ([item] if item.name else stars)]


def some_item(chance, graph):
    node = some_query(chance, graph)
    spell_out(graph, node)
    name = some_column(chance, [item.name for item in node.items])
    return node, next(item for item in node.items if item.name == name)


def gain(chance, graph, node, kind=None):
    """Give the node a column, and return its name."""
    kind = kind or chance.choice((NUMBER, TEXT))
    name = unused_name(chance, graph, kind)
    if name in graph.columns(node.name):
        raise Unfit
    if node.kind == "seed":
        columns = list(node.values.items())
        position = chance.choice((len(columns), chance.randrange(len(columns))))
        columns.insert(position, (name, [value_of(name, row) for row in range(1, len(columns[0][1]) + 1)]))
        node.values = dict(columns)
        return name
    offset = value_of(name, 0) - 100 if kind == NUMBER else None
    expression = f"id + {offset}" if offset else f"'{name} ' || id"
    if chance.random() < 0.3:
        expression = f"cast({expression} as {kind})"
    node.items.insert(chance.choice((len(node.items), chance.randrange(len(node.items)))), Item(expression, name))
    return name


def read_below(chance, graph, node, column):
    """Pass the column down, and have a model or a test at the end name it."""
    for reader in graph.below(node):
        if column in graph.columns(reader.parent) and column not in graph.columns(reader.name):
            reader.items.append(Item(column, column))
    last = chance.choice([node, *graph.below(node)[-1:]])
    if chance.random() < 0.35 and last.kind != "ephemeral":
        last.tested.append(column)
    else:
        reader = add_query(chance, graph, last.name, chance.choice(("view", "table")), 0)
        reader.items = [Item(column, column)]


def rename_below(graph, node, old, new):
    def renamed(value):
        return json.loads(re.sub(rf"\b{old}\b", new, json.dumps(value)))

    node.config, node.tested = renamed(node.config), renamed(node.tested)
    node.new_rows = node.new_rows.replace(f"max({old})", f"max({new})")
    for reader in graph.below(node):
        reader.items = [Item(renamed(item.expression), renamed(item.name)) for item in reader.items]
        for part in ("config", "tested", "condition", "new_rows"):
            setattr(reader, part, renamed(getattr(reader, part)))


def drop_below(graph, node, column):
    for each in (node, *graph.below(node)):
        each.items = [item for item in each.items if item.name != column] or each.items
        each.tested = [name for name in each.tested if name != column]


def gain_column(chance, graph):
    gain(chance, graph, some_query(chance, graph))


def gain_read_column(chance, graph):
    node = some_query(chance, graph)
    read_below(chance, graph, node, gain(chance, graph, node))


def lose_column(chance, graph):
    node, item = some_item(chance, graph)
    if chance.random() < 0.7:
        drop_below(graph, node, item.name)
    elif len(node.items) > 1:
        node.items.remove(item)


def rename_column(chance, graph):
    node, item = some_item(chance, graph)
    old, item.name = item.name, f"{item.name}_new"
    if chance.random() < 0.75:
        rename_below(graph, node, old, item.name)


def retype_column(chance, graph):
    _, item = some_item(chance, graph)
    uncast = re.sub(r"^cast\((\w+) as \w+\)$", r"\1", item.expression)
    item.expression = chance.choice(CASTS[type_of(item.name)]).format(uncast)


def reorder_columns(chance, graph):
    chance.shuffle(some_item(chance, graph)[0].items)


def change_logic(chance, graph):
    node, item = some_item(chance, graph)
    if item.name in ("id", TIME):
        node.condition = f"{node.condition} and id <> 103" if node.condition else "id <> 103"
    else:
        item.expression = ("{} + 20" if type_of(item.name) == NUMBER else "upper({})").format(item.expression)


def seed_gains_column(chance, graph):
    seed = of_kind(chance, graph, "seed")
    column = gain(chance, graph, seed)
    if chance.random() < 0.5:
        read_below(chance, graph, seed, column)


def seed_loses_column(chance, graph):
    seed = of_kind(chance, graph, "seed")
    column = some_column(chance, list(seed.values))
    del seed.values[column]
    if chance.random() < 0.8:
        drop_below(graph, seed, column)


def seed_renames_column(chance, graph):
    seed = of_kind(chance, graph, "seed")
    old = some_column(chance, list(seed.values))
    seed.values = {f"{old}_new" if name == old else name: values for name, values in seed.values.items()}
    if chance.random() < 0.8:
        rename_below(graph, seed, old, f"{old}_new")


def seed_reorders_columns(chance, graph):
    seed = of_kind(chance, graph, "seed")
    names = list(seed.values)
    first = chance.randrange(len(names))
    # Two columns of one type may change places with no error.
    alike = [index for index, name in enumerate(names) if type_of(name) == type_of(names[first])]
    second = chance.choice(alike) if chance.random() < 0.7 else chance.randrange(len(names))
    names[first], names[second] = names[second], names[first]
    seed.values = {name: seed.values[name] for name in names}


def seed_changes_values(chance, graph):
    seed = of_kind(chance, graph, "seed")
    column = pick(chance, (name for name in graph.numbers(seed.name) if name != "id"))
    old = seed.values[column][0]
    value = chance.choice((None, None, value_of(column.removesuffix("_new"), 50), f"{old}.5", "unknown", 5_000_000_000))
    if value:
        seed.values[column][0] = value
    else:
        for name, values in seed.values.items():
            values.append(value_of(name.removesuffix("_new"), len(FIRST_ROWS) + len(values)))


def seed_changes_types(chance, graph):
    seed = of_kind(chance, graph, "seed")
    if "column_types" in seed.config and chance.random() < 0.3:
        del seed.config["column_types"]
        return
    column = pick(chance, (name for name in graph.numbers(seed.name) if name != "id"))
    # The new type may come with a value that needs it.
    needs = {"bigint": 5_000_000_000, "numeric(12, 2)": f"{seed.values[column][0]}.5", "text": "unknown"}
    new_type = chance.choice(list(needs))
    seed.config["column_types"] = seed.config.get("column_types", {}) | {column: new_type}
    if chance.random() < 0.5:
        seed.values[column][0] = needs[new_type]


def name_in_config(chance, node, column):
    settings = [{"indexes": [{"columns": [column]}]}]
    if node.kind != "materialized_view":
        settings.append({"post_hook": chance.choice(HOOKS[:2]).format(column)})
    if "unique_key" in node.config:
        settings += [{"unique_key": column}, {"unique_key": ["id", column]}]
        if node.kind == "incremental":
            settings.append({"incremental_predicates": [predicate(node, column)]})
    if node.merges:
        settings += [{"merge_update_columns": [column]}] * 2
    if "check_cols" in node.config:
        settings += [{"check_cols": [column]}] * 2
    node.config |= chance.choice(settings)


def config_names_missing_column(chance, graph):
    node = of_kind(chance, graph, "incremental", "snapshot", "materialized_view")
    name_in_config(chance, node, unused_name(chance, graph, NUMBER))


def config_names_new_column(chance, graph):
    node = of_kind(chance, graph, "incremental", "snapshot", "materialized_view")
    name_in_config(chance, node, gain(chance, graph, node, NUMBER))


def config_names_old_column(chance, graph):
    node = of_kind(chance, graph, "incremental", "snapshot", "materialized_view")
    name_in_config(chance, node, pick(chance, graph.numbers(node.name)))


def change_hard_deletes(chance, graph):
    node = of_kind(chance, graph, "snapshot")
    node.config["hard_deletes"] = chance.choice(("ignore", "invalidate", "new_record", "new_record"))


def change_meta_columns(chance, graph):
    node = of_kind(chance, graph, "snapshot")
    names = node.config.pop("snapshot_meta_column_names", {})
    old = names.get("dbt_valid_to", "dbt_valid_to")
    names = chance.choice(({}, {"dbt_valid_to": "closed_at"}, names | {"dbt_scd_id": "version_id"}))
    if names:
        node.config["snapshot_meta_column_names"] = names
    if chance.random() < 0.8:
        for reader in graph.below(node):
            if reader.parent == node.name:
                reader.condition = reader.condition.replace(old, names.get("dbt_valid_to", "dbt_valid_to"))


def change_snapshot_key(chance, graph):
    node = of_kind(chance, graph, "snapshot")
    number = pick(chance, graph.numbers(node.name))
    node.config["unique_key"] = chance.choice((number, sorted({"id", number})))


def change_snapshot_strategy(chance, graph):
    config = of_kind(chance, graph, "snapshot").config
    if config.pop("check_cols", None):
        config |= {"strategy": "timestamp", "updated_at": TIME}
    else:
        del config["updated_at"]
        config |= {"strategy": "check", "check_cols": "all"}


def change_materialization(chance, graph):
    node = of_kind(chance, graph, "view", "table", "incremental", "materialized_view")
    kinds = ["view", "table", "incremental", *(["materialized_view"] if graph.warehouse == "postgres" else [])]
    node.kind = chance.choice([kind for kind in kinds if kind != node.kind])
    node.config, node.new_rows = {}, ""
    if node.kind == "incremental":
        make_incremental(chance, graph, node, *chance.choice(INCREMENTALS))
    if chance.random() < 0.4:
        read_below(chance, graph, node, gain(chance, graph, node))


def change_policy(chance, graph):
    node = of_kind(chance, graph, "incremental")
    node.config["on_schema_change"] = chance.choice(POLICIES)
    if chance.random() < 0.5:
        read_below(chance, graph, node, gain(chance, graph, node))


def harmless(chance, graph):
    node = chance.choice(graph.nodes)
    change = chance.choice(("comment", "cte", "tags", "documentation", "reader"))
    if change == "comment":
        node.comment += "-- One row for each id.\n"
    elif change == "cte":
        node.has_cte = not node.has_cte
    elif change == "tags":
        node.config["tags"] = ["daily"]
    elif change == "documentation":
        node.is_documented = not node.is_documented
    else:
        add_query(chance, graph, node.name, "view", 0.3)


# An edit that fits few graphs has more weight, to come up about as often as the others.
WEIGHTS = {
    gain_column: 8, gain_read_column: 12, lose_column: 10, rename_column: 8, retype_column: 9, reorder_columns: 4,
    change_logic: 5, seed_gains_column: 20, seed_loses_column: 16, seed_renames_column: 14, seed_reorders_columns: 18,
    seed_changes_values: 16, seed_changes_types: 16, config_names_missing_column: 6, config_names_new_column: 7,
    config_names_old_column: 2, change_hard_deletes: 16, change_meta_columns: 14, change_snapshot_key: 12,
    change_snapshot_strategy: 5, change_materialization: 7, change_policy: 3, harmless: 6,
}  # fmt: skip


def edited(chance, graph):
    """Return a copy of the graph after one edit or, now and then, two; and their names."""
    versions, names = [graph.version()], []
    wanted = chance.choices((1, 2), (6, 1))[0]
    while len(names) < wanted:
        edit, attempt = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0], copy.deepcopy(graph)
        try:
            edit(chance, attempt)
        except Unfit:
            continue
        if attempt.version() not in versions:
            graph = attempt
            versions.append(graph.version())
            names.append(edit.__name__)
    return graph, names
