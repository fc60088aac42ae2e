"""Random edits to a graph. Readers are left as they were, so an edit may well break them."""

import copy
import json
import re

from tests.differential.building_columns import computed, kind_read, numbers, unused_name
from tests.differential.building_graphs import add_model, materialize, override_dispatch
from tests.differential.building_project import (
    GLOBAL,
    NAMES,
    NUMBER,
    PACKAGE,
    PACKAGE_DEFAULTS,
    PROJECT,
    Item,
    kind_of,
    random_rows,
)

# Each is a pattern and its replacement. The harmless and the harmful look alike on purpose.
LAYOUT = (
    (r"\n", "\n\n   "),
    (r"\n", " -- why\n"),
    (r"\n", " /* it's\n so */\n"),
    (r"\n", " {# note #}\n"),
    (r"\b(select|from|where|join|group by|case|coalesce)(?= |\n)", lambda found: found[0].upper()),
    (r"\b(base|final|raw_|wide|rows_)\b", r"\1_renamed"),
    (r"\{\{ (ref|source)\(", r"{{\1( "),
    (r"\bleft join\b", "left outer join"),
    (r"\) as (?=[a-z_]+$)", ") "),
)
LOOKALIKES = (
    (r"'a b'", "'a  b'"),
    (r"'a b'", "'A b'"),
    (r"' x'", "'  x'"),
    (r"'x--y'", "'x--z'"),
    (r"'n/a'", "'n/* */a'"),
    (r"\nwhere", " -- why where"),
    (r"\nwhere", " -- why\n{#- note -#}\nwhere"),
    (r"-\((\S+) - 1\)", r"-\1 - 1"),
    (r" \* 2\b", " * 2.0"),
    (r" as (id|qty|price|score|fee|city|note)\b", lambda found: f' as "{found[1].upper()}"'),
)
LOGIC = (
    (r"(?<=[>+*=] )\d\b", lambda found: str(int(found[0]) + 1)),
    (r"return\(2\)", "return(3)"),
    (r"\[1, 2\]", "[1, 2, 3]"),
    (r"^ distinct $", " "),
    (r" > ", " >= "),
    (r"is not null", "is null"),
    (r"\b(left|full) join\b", "inner join"),
    (r"\bunion all\b", "union"),
    (r"\bselect (?!distinct)", "select distinct "),
    (r"\bselect distinct (?!on)", "select "),
    (r"\bsum\(", "max("),
    (r"\blimit \d", "limit 2"),
    (r"\bgroup by 1\b", "group by 1, 1"),
    (r" desc\b", ""),
)
# These edit what is inside a macro's tags. The last three change nothing that it writes.
MACRO_LOGIC = (
    (r"return\(\[('\w+'), ('\w+')\]\)", r"return([\2, \1])"),
    (r"return\(\[('\w+'), '\w+'\]\)", r"return([\1])"),
    (r"\[1, 2\]", "[1, 3]"),
    (r"append\(i \+ 1\)", "append(i + 2)"),
    (r"limit 2'", "limit 1'"),
    (r"append\(row\[0\]\)", "append(row[0] + 1)"),
    (r"in (adapter.get_columns_in_relation\(relation\))(?= if| %)", r"in \1[1:]"),
    (r"in (adapter.get_columns_in_relation\(relation\))(?= if| %)", r"in \1 | reverse"),
    (r"in (adapter.get_columns_in_relation\(relation\))(?= if| %)", r"in \1 | sort(attribute='name')"),
    (r"left_out=\[\]", "left_out=['id']"),
    (r"for (\w+) in (wanted|names|relations) %", r"for \1 in \2 | reverse %"),
    (r"for (\w+) in (wanted|names|relations) %", r"for \1 in \2[:1] %"),
    (r"cast\(null as integer\)", "0"),
    (r"else 'null'", "else '0'"),
    (r"\{% if var\(", "{% if not var("),
    (r"\{\{ var\(('\w+_floor')\)", r"{{ 1 + var(\1)"),
    (r"column.quoted", "adapter.quote(column.name)"),
    (r"\b(names|parts|sizes|values|types)\b", r"\1_found"),
    (r"\{% endfor %\}", "{# each #}{% endfor %}"),
)
# What replaces the 41 in a branch that is off. Most would fail if the branch were on.
OFF_BRANCH = ("42", "no_such_column", "no_such_column", "(select 1 from no_such_table)", "41 41 (")


def early_model(chance, graph, needs_items=False):
    """Most often one with many readers."""
    models = [model for model in graph.models if model.items or not needs_items]
    return chance.choices(models, (6, 4, 3, 2, 1, 1, 1, 1, 1)[: len(models)])[0]


def some_item(chance, graph):
    model = early_model(chance, graph, needs_items=True)
    return model, chance.choice(model.items)


def new_name(chance, graph, model, kind):
    """Often a name that another model has, which may make a reader's name ambiguous or take it over."""
    text = " ".join(other.file()[1] for other in graph.models)
    in_use = [name for name in NAMES[kind] if name not in model.columns and re.search(rf"\b{name}\b", text)]
    return chance.choice(in_use) if in_use and chance.random() < 0.65 else unused_name(chance, kind, model.columns)


def add_column(chance, graph):
    model = early_model(chance, graph, needs_items=True)
    read, number = chance.choice(model.scope), chance.choice(numbers(model.scope))
    odd = ("unnest(array[1, 2])", f"max({number})", f"sum({number}) over ()", "7", "cast(null as integer)")
    expression, kind = (
        (chance.choice(odd), NUMBER) if chance.random() < 0.3 else (computed(chance, read), kind_read(read))
    )
    if chance.random() < 0.15:  # the same, out of sight
        macro = f"{graph.name}_new{len(graph.macros)}"
        graph.macros[macro] = f"{{% macro {macro}() %}} {expression} {{% endmacro %}}"
        expression = f"{{{{ {macro}() }}}}"
    position = chance.choice((len(model.items), chance.randrange(len(model.items))))
    model.items.insert(position, Item(expression, new_name(chance, graph, model, kind)))


def drop_column(chance, graph):
    model, item = some_item(chance, graph)
    if len(model.items) > 1:
        model.items.remove(item)


def rename_column(chance, graph):
    model, item = some_item(chance, graph)
    if item.name:
        item.name = new_name(chance, graph, model, kind_of(item.name))


def rename_with_readers(chance, graph):
    model, item = some_item(chance, graph)
    if not item.name:
        return
    pattern, item.name = re.compile(rf"(?<=\W){item.name}\b|^{item.name}\b"), f"{item.name}_new"
    for reader in graph.models[graph.models.index(model) + 1 :]:
        if chance.random() < 0.85:
            reader.template = pattern.sub(item.name, reader.template)
            for other in reader.items:
                other.expression = pattern.sub(item.name, other.expression)


def change_column(chance, graph):
    _, item = some_item(chance, graph)
    if item.name:
        number = chance.choice(("({}) % 2", "7 - ({})", "nullif({}, 3)"))
        item.expression = (number if kind_of(item.name) == NUMBER else "substr({}, 1, 1)").format(item.expression)


def retype_column(chance, graph):
    _, item = some_item(chance, graph)
    if item.name in NAMES[NUMBER]:
        item.expression = f"cast({item.expression} as {chance.choice(('bigint', 'numeric(9, 2)', 'text'))})"


def reorder_columns(chance, graph):
    chance.shuffle(early_model(chance, graph, needs_items=True).items)


def swap_names(chance, graph):
    model, item = some_item(chance, graph)
    other = chance.choice(model.items)
    if item.name and other.name and kind_of(item.name) == kind_of(other.name):
        item.name, other.name = other.name, item.name


def spell_out_star(chance, graph):
    model, item = some_item(chance, graph)
    if not item.name:
        model.items = [Item(column, column) for column in model.scope if chance.random() < 0.9] or model.items


def rewrite(chance, graph, rewrites, count=1):
    model, (pattern, replacement) = chance.choice(graph.models), chance.choice(rewrites)
    model.template = re.sub(pattern, replacement, model.template, count=count)
    for item in model.items:
        item.expression = re.sub(pattern, replacement, item.expression, count=count)


def change_layout(chance, graph):
    rewrite(chance, graph, LAYOUT, count=0)


def change_lookalike(chance, graph):
    rewrite(chance, graph, LOOKALIKES)


def change_logic(chance, graph):
    rewrite(chance, graph, LOGIC)


def change_macro(chance, graph):
    if graph.macros:
        name, (pattern, replacement) = chance.choice(sorted(graph.macros)), chance.choice(LOGIC[:6] + LAYOUT[4:5])
        parts = re.split(r"(\{[{%](?! return).*?[%}]\})", graph.macros[name])
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
        graph.macros[name] = "".join(parts)


def change_macro_logic(chance, graph):
    fitting = [(name, edit) for name, text in graph.macros.items() for edit in MACRO_LOGIC if re.search(edit[0], text)]
    if fitting:
        name, (pattern, replacement) = chance.choice(fitting)
        graph.macros[name] = re.sub(pattern, replacement, graph.macros[name])


def change_dispatch(chance, graph):
    default = f"{PACKAGE}/default__{graph.name}_bump"
    overrides = [name for name in graph.macros if "__" in name and name != default]
    if overrides and chance.random() < 0.5:
        del graph.macros[chance.choice(overrides)]
    elif default in graph.macros:
        override_dispatch(chance, graph)


def change_off_branch(chance, graph):
    replacement = chance.choice(OFF_BRANCH)
    if graph.macros and chance.random() < 0.3:
        name = chance.choice(sorted(graph.macros))
        graph.macros[name] = re.sub(r"\b41\b", replacement, graph.macros[name])
    else:
        rewrite(chance, graph, [(r"\b41\b", replacement)])


def other_value(chance, name, value):
    """Return another value of the same kind, with which the var's readers still compile."""
    kind = name.rpartition("_")[2]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return chance.choice((3, 10))
    if isinstance(value, dict):
        return value | chance.choice(({"factor": 3}, {"offset": 2}, {"extra": 1}))
    if isinstance(value, list):
        added = {"steps": 4, "names": chance.choice(("id", "qty", "city"))}.get(kind, value[0])
        return chance.choice((value[::-1], value[:1], value[-1:], [*value, added]))
    if kind == "parent":
        return re.sub(r"_m(\d+)", lambda found: "_m1" if found[1] == "0" else "_m0", value)
    if kind == "word":
        return chance.choice(("a  b", "A b", "north"))
    return f"{value} + 1"


def change_variable(chance, graph):
    """The value that changes may be a default that another scope hides."""
    settings = [(own, name) for own in graph.variables.values() for name in own]
    if settings:
        own, name = chance.choice(settings)
        own[name] = other_value(chance, name, own[name])


def override_variable(chance, graph):
    """Set a var that had only a default, or set it again in a narrower scope, perhaps to the value that it has."""
    templates = " ".join(model.template for model in graph.models)
    choices = [(GLOBAL, name, 2) for name in re.findall(r"\w+_optional", templates)]
    for wide, narrow in ((PACKAGE_DEFAULTS, GLOBAL), (PACKAGE_DEFAULTS, PACKAGE), (GLOBAL, PROJECT), (GLOBAL, PACKAGE)):
        choices += [(narrow, name, value) for name, value in graph.variables.get(wide, {}).items()]
    if choices:
        scope, name, value = chance.choice(choices)
        graph.variables.setdefault(scope, {})[name] = chance.choice((value, other_value(chance, name, value)))


def change_seed(chance, graph):
    for name, rows in graph.seeds.items():
        change = chance.choice(("rows", "type", "drop", "add"))
        if change == "rows":
            rows[1:] = random_rows(chance, rows[0])
        elif change == "type":
            graph.seed_types[name] = {"id": "bigint"}
        elif change == "drop":
            graph.seeds[name] = [row[:1] + row[2:] for row in rows]
        else:
            graph.seeds[name] = [[*rows[0], "seats"], *([*row, 1] for row in rows[1:])]


def change_source(chance, graph):
    for name in list(graph.sources)[:1]:
        graph.sources[name] = f"{name}_other"


def move_relation(chance, graph):
    model = early_model(chance, graph)
    model.config |= chance.choice(({"alias": f"{model.name}_moved"}, {"schema": "moved"}))


def change_config(chance, graph):
    model = early_model(chance, graph)
    number, materialized = chance.choice(numbers(model.columns)), model.config.get("materialized")
    changes = [{"tags": ["daily"]}, {"meta": {"owner": "finance"}}]
    if materialized == "table":
        changes += [{"post_hook": f"delete from {{{{ this }}}} where {number} = 3"}, {"post_hook": "select 1"}]
    if model.keeps_rows:
        changes = [{"unique_key": number}]
    elif len(model.config) == 1 and not graph.unit_tests and not any("post_hook" in m.config for m in graph.models):
        changes += [{"materialized": other} for other in ("view", "table", "ephemeral")]
    model.config |= chance.choice(changes)


def change_test(chance, graph):
    pattern, replacement = chance.choice(((r" > 2", " > 3"), (r"is not null", "is null"), (r"\[1, 2, 3\]", "[1]")))
    for model in graph.models:
        model.properties = json.loads(re.sub(pattern, replacement, json.dumps(model.properties)))
    graph.singular_tests = {name: re.sub(pattern, replacement, sql) for name, sql in graph.singular_tests.items()}


def change_parent(chance, graph):
    model = chance.choice(graph.models[2:])
    if not graph.unit_tests:
        model.template = re.sub(r"_m([01])'", lambda found: f"_m{1 - int(found[1])}'", model.template)


def new_model(chance, graph):
    add_model(chance, graph)
    materialize(chance, graph)


WEIGHTS = {
    add_column: 22, drop_column: 14, change_column: 15, rename_column: 6, rename_with_readers: 4, retype_column: 5,
    reorder_columns: 5, swap_names: 3, spell_out_star: 1, change_layout: 5, change_lookalike: 5, change_logic: 6,
    change_macro: 6, change_variable: 22, change_seed: 1.5, change_source: 1, move_relation: 2.5, change_config: 3,
    change_test: 1, change_parent: 1, new_model: 1, change_macro_logic: 14, change_dispatch: 14, change_off_branch: 16,
    override_variable: 7,
}  # fmt: skip


def edited(chance, graph):
    """A copy of the graph after one edit or, now and then, two; and their names."""
    graph, names = copy.deepcopy(graph), []
    wanted = chance.choices((1, 2), (3, 1))[0]
    while len(names) < wanted:
        edit, before = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0], graph.version()
        for _ in range(20):  # many edits fit only some models
            edit(chance, graph)
            if graph.version() != before:
                names.append(edit.__name__)
                break
    return graph, names
