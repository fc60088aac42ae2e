"""Small graphs around the relations that dbt keeps between runs, and the raw tables that they read.

Each value tells which column it was made for, so one that lands in another column shows.
"""

import json
from dataclasses import dataclass, field
from itertools import product

from tests.differential.building_project import ITEMS, NAMES, NUMBER, TEXT, Item, Model

TIME = "seen_at"
RAW_TABLES = {
    "orders": ("id", "qty", "price", "city", "note", TIME),
    "people": ("id", "score", "fee", "kind", "brand", TIME),
}
FIRST_ROWS, LATER_ROWS = range(1, 7), range(7, 10)
# All rows lie in this one batch of a microbatch model.
BATCH_START, BATCH_END = "2024-01-01", "2024-02-01"
STRATEGIES = (None, "append", "delete+insert", "merge", "microbatch")
POLICIES = ("ignore", "fail", "append_new_columns", "sync_all_columns")
INCREMENTALS = tuple(product(STRATEGIES, POLICIES))
HOOKS = (
    "delete from {{{{ this }}}} where {0} < 0",
    "update {{{{ this }}}} set {0} = 0 where {0} is null",
    "analyze {{{{ this }}}}",
)


def type_of(column):
    if column == TIME:
        return "timestamp"
    return NUMBER if column.removesuffix("_new") in NAMES[NUMBER] else TEXT


def value_of(column, row):
    """Return a value that no other row has. Its hundreds, or its first word, name the column."""
    if column == TIME:
        return f"2024-01-{row + 1:02} 12:00:00"
    if column in NAMES[NUMBER]:
        return 100 * (NAMES[NUMBER].index(column) + 1) + row
    return f"{column} {row}"


def origin_of(value):
    """Return the name of the column that this value was made for, or None if it does not tell."""
    word = str(value).lower().partition(" ")[0]
    if word.replace(".", "", 1).isdigit():
        return dict(enumerate(NAMES[NUMBER], start=1)).get(int(float(word)) // 100)
    return word if word in NAMES[TEXT] else None


@dataclass
class Node:
    name: str
    kind: str  # `seed`, `snapshot`, or a model's materialization
    parent: str = ""  # a node or a raw table
    items: list = field(default_factory=list)
    values: dict = field(default_factory=dict)  # a seed's column: its values
    config: dict = field(default_factory=dict)
    condition: str = ""
    new_rows: str = ""  # the condition under `is_incremental()`
    comment: str = ""
    has_cte: bool = False
    is_documented: bool = False  # whether the YAML lists every column
    tested: list = field(default_factory=list)

    @property
    def is_kept(self):
        return self.kind in ("seed", "snapshot", "incremental", "materialized_view")

    @property
    def merges(self):
        strategy = self.config.get("incremental_strategy")
        return strategy == "merge" or (strategy == "microbatch" and "unique_key" in self.config)


@dataclass
class Graph:
    name: str  # the start of every name in it
    warehouse: str
    nodes: list = field(default_factory=list)  # parents first

    def node(self, name):
        return next((node for node in self.nodes if node.name == name), None)

    def columns(self, name):
        """Return the columns that a build from scratch gives, without a snapshot's own."""
        node = self.node(name)
        if not node:
            return list(RAW_TABLES[name])
        if node.kind == "seed":
            return list(node.values)
        return [column for item in node.items for column in ([item.name] if item.name else self.columns(node.parent))]

    def numbers(self, name):
        return [column for column in self.columns(name) if type_of(column) == NUMBER]

    def below(self, node):
        children = [other for other in self.nodes if other.parent == node.name]
        return [each for child in children for each in (child, *self.below(child))]

    def version(self):
        """Return what the graph now puts in a project."""
        files = dict(self._file(node) for node in self.nodes)
        tables = [{"name": node.parent} for node in self.nodes if node.parent in RAW_TABLES][:1]
        properties = {"sources": [{"name": f"{self.name}_raw", "schema": "raw", "tables": tables}]} if tables else {}
        for node in self.nodes:
            section = f"{node.kind}s" if node.kind in ("seed", "snapshot") else "models"
            if own := self._properties(node):
                properties.setdefault(section, []).append({"name": node.name} | own)
        if properties:
            files[f"models/{self.name}.yml"] = json.dumps(properties) + "\n"
        return {"files": files, "vars": {}}

    def _properties(self, node):
        listed = dict.fromkeys([*(self.columns(node.name) if node.is_documented else ()), *node.tested])
        # A test that only warns stops a deploy by its SQL alone, never by the rows.
        tests = {"data_tests": [{"not_null": {"config": {"severity": "warn"}}}]}
        columns = [{"name": column} | (tests if column in node.tested else {}) for column in listed]
        own = {"config": node.config if node.kind == "seed" else None, "columns": columns}
        return {key: value for key, value in own.items() if value}

    def _file(self, node):
        if node.kind == "seed":
            rows = (node.values, *zip(*node.values.values(), strict=True))
            return f"seeds/{node.name}.csv", "".join(",".join(map(str, row)) + "\n" for row in rows)
        call = f"source('{self.name}_raw', '{node.parent}')" if node.parent in RAW_TABLES else f"ref('{node.parent}')"
        if node.has_cte:
            sql = f"with base as (select * from {{{{ {call} }}}})\nselect {ITEMS}\nfrom base"
        else:
            sql = f"select {ITEMS}\nfrom {{{{ {call} }}}}"
        if node.condition:
            sql += f"\nwhere {node.condition}"
        if node.new_rows:
            sql += f"\n{{% if is_incremental() %}} {'and' if node.condition else 'where'} {node.new_rows} {{% endif %}}"
        is_snapshot = node.kind == "snapshot"
        config = node.config if is_snapshot else {"materialized": node.kind} | node.config
        return Model(node.name, node.comment + sql, node.items, [], [], config, is_snapshot=is_snapshot).file()


def unused_name(chance, graph, kind):
    taken = {column for node in graph.nodes for column in graph.columns(node.name)}.union(*RAW_TABLES.values())
    return chance.choice([name for name in NAMES[kind] if name not in taken] or NAMES[kind])


def add_seed(chance, graph):
    columns = RAW_TABLES[chance.choice(list(RAW_TABLES))]
    seed = Node(f"{graph.name}_seed", "seed", is_documented=chance.random() < 0.5)
    seed.values = {column: [value_of(column, row) for row in FIRST_ROWS] for column in columns}
    if chance.random() < 0.3:
        seed.config["column_types"] = {chance.choice(columns[1:3]): chance.choice(("integer", "bigint"))}
    if chance.random() < 0.12:
        seed.config["full_refresh"] = False
    graph.nodes.append(seed)
    return seed


def add_query(chance, graph, parent, kind, star_share):
    """Add a model or a snapshot that passes on the key, the time and some other columns of its parent."""
    node = Node(f"{graph.name}_m{len(graph.nodes)}", kind, parent, has_cte=chance.random() < 0.2)
    above = graph.node(parent)
    if above and above.kind == "snapshot":
        valid_to = above.config.get("snapshot_meta_column_names", {}).get("dbt_valid_to", "dbt_valid_to")
        node.condition, star_share = f"{valid_to} is null", 0
    elif chance.random() < 0.15:
        node.condition = f"{chance.choice(graph.numbers(parent) or ['id'])} > 0"
    if chance.random() < star_share:
        node.items = [Item("*")]
    else:
        columns = [column for column in graph.columns(parent) if column in ("id", TIME) or chance.random() < 0.75]
        casts = {column: f"cast({column} as {type_of(column)})" for column in columns if chance.random() < 0.3}
        node.items = [Item(casts.get(column, column), column) for column in columns]
    node.is_documented = chance.random() < 0.15
    graph.nodes.append(node)
    return node


def predicate(node, column):
    """Return an incremental predicate that holds for every row."""
    return f"coalesce({'DBT_INTERNAL_DEST.' if node.merges else ''}{column}, 1) >= 0"


def make_incremental(chance, graph, node, strategy, policy):
    node.kind, node.config, node.new_rows = "incremental", {}, ""
    number = chance.choice(graph.numbers(node.name) or ["id"])
    if strategy:
        node.config["incremental_strategy"] = strategy
    if policy != "ignore" or chance.random() < 0.5:
        node.config["on_schema_change"] = policy
    if strategy == "microbatch":
        node.config |= {"event_time": TIME, "begin": BATCH_START, "batch_size": "month"}
        if graph.warehouse == "postgres":  # It needs a key, and DuckDB refuses one.
            node.config["unique_key"] = "id"
    elif strategy != "append" and chance.random() < (0.9 if strategy else 0.5):
        node.config["unique_key"] = chance.choice(("id", "id", ["id"], sorted({"id", number})))
    # No model gets a row twice, since a merge below it would then fail whatever the edit.
    if strategy != "microbatch" and ("unique_key" not in node.config or chance.random() < 0.5):
        column = chance.choice(("id", TIME)) if "unique_key" in node.config else "id"
        node.new_rows = f"{column} > (select max({column}) from {{{{ this }}}})"
    if node.merges and chance.random() < 0.3:
        node.config["merge_update_columns"] = [number]
    if "unique_key" in node.config and chance.random() < 0.2:
        node.config["incremental_predicates"] = [predicate(node, number)]
    if chance.random() < 0.15:
        node.config["full_refresh"] = False


def make_snapshot(chance, graph, node):
    columns = graph.columns(node.name)
    node.config = {"unique_key": "id"}
    if chance.random() < 0.5:
        node.config |= {"strategy": "timestamp", "updated_at": TIME}
    else:
        node.config |= {"strategy": "check", "check_cols": chance.choice(("all", chance.sample(columns, 2)))}
    if chance.random() < 0.4:
        node.config["hard_deletes"] = chance.choice(("invalidate", "new_record"))
    if chance.random() < 0.2:
        node.config["snapshot_meta_column_names"] = {"dbt_valid_to": "ended_at"}


def add_kept(chance, graph, parent, incrementals, star_share):
    weights = {"incremental": 64, "snapshot": 20, "materialized_view": 22 if graph.warehouse == "postgres" else 0}
    above = graph.node(parent)
    if above and not above.is_kept:  # Postgres drops it with such a parent on every run, so it is seldom kept.
        weights["materialized_view"] /= 3
    node = add_query(chance, graph, parent, chance.choices(list(weights), list(weights.values()))[0], star_share)
    if node.kind == "snapshot":
        make_snapshot(chance, graph, node)
        return node
    if node.kind == "incremental":
        make_incremental(chance, graph, node, *next(incrementals))
        if chance.random() < 0.2:
            node.config["post_hook"] = chance.choice(HOOKS).format(chance.choice(graph.numbers(node.name)))
        if "event_time" in node.config and above and chance.random() < 0.5:
            above.config["event_time"] = TIME
    if chance.random() < 0.2:
        node.config["indexes"] = [{"columns": [chance.choice(graph.columns(node.name))]}]
    return node


def random_graph(chance, name, warehouse, incrementals):
    """Return a chain with one or two kept relations. `incrementals` yields each one's strategy and policy."""
    graph = Graph(name, warehouse)
    has_seed = chance.random() < 0.35
    last = add_seed(chance, graph).name if has_seed else chance.choice(list(RAW_TABLES))
    if chance.random() < (0.25 if has_seed else 0.55):
        kind = chance.choice(("view", "view", "table", "table", "ephemeral"))
        last = add_query(chance, graph, last, kind, 0.3 if has_seed else 0.1).name
    if not has_seed or chance.random() < 0.65:
        last = add_kept(chance, graph, last, incrementals, 0.55 if graph.nodes else 0.1).name
        if chance.random() < 0.4:
            if chance.random() < 0.3:
                last = add_query(chance, graph, last, chance.choice(("view", "table")), 0.8).name
            add_kept(chance, graph, last, incrementals, 0.8)
    kept = [node for node in graph.nodes if node.is_kept]
    if chance.random() < 0.65:
        add_query(chance, graph, chance.choice(kept[-2:]).name, chance.choice(("view", "table")), 0.25)
    if chance.random() < 0.3:
        node = chance.choice(kept)
        node.tested.append(chance.choice(graph.columns(node.name)))
    return graph
