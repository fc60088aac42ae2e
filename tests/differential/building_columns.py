"""Random expressions, conditions and select lists."""

from tests.differential.building_project import NAMES, NUMBER, TEXT, Item, kind_of

EXPRESSIONS = {
    NUMBER: ("{} + 1", "{} * 2", "coalesce({}, 0)", "case when {} > 3 then 1 else 0 end", "{} % 3", "-({} - 1)"),
    TEXT: ("upper({})", "{} || ' x'", "coalesce({}, 'n/a')", "replace({}, 'a b', 'c')", "nullif({}, 'x--y')"),
}
CONDITIONS = {
    NUMBER: ("{} > 2", "{} is not null", "{} in (1, 2, 5)", "({0} < 3 or {0} > 4)"),
    TEXT: ("{} <> 'a b'", "{} like '%o%'", "{} is not null", "{} not in ('north', 'x--y')"),
}


def kind_read(reference):
    return kind_of(reference.rpartition(".")[2])


def numbers(columns):
    return [column for column in columns if kind_read(column) == NUMBER]


def unused_name(chance, kind, taken):
    return chance.choice([name for name in NAMES[kind] if name not in taken] or NAMES[kind])


def computed(chance, reference):
    return chance.choice(EXPRESSIONS[kind_read(reference)]).format(reference)


def condition(chance, columns):
    column = chance.choice(columns)
    return chance.choice(CONDITIONS[kind_read(column)]).format(column)


def select_list(chance, scope, reserved, share):
    """Some of the columns in scope, at least one of them a number, and perhaps a computed one."""
    number = chance.choice(numbers(scope))
    items = [Item(read, read.rpartition(".")[2]) for read in scope if read == number or chance.random() < share]
    if len(items) < 2 or chance.random() < 0.5:
        read = chance.choice(scope)
        name = unused_name(chance, kind_read(read), [*reserved, *(item.name for item in items)])
        items.append(Item(computed(chance, read), name))
    return items
