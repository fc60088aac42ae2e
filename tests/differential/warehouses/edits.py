"""The one-row queries and seeds that a case starts from, and the edits that it makes to them."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Column(NamedTuple):
    """A column of one row. No two columns of a row share a value, so a value shows which column it came from."""

    name: str
    type: str
    value: object
    expression: str | None = None


OLD_ID, NEW_ID = Column("id", "int", 1), Column("id", "int", 2)
AMOUNT, TAX, NOTE = Column("amount", "int", 10), Column("tax", "int", 20), Column("note", "text", "x")
EXTRA = Column("extra", "int", 30)
DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]
BASE = [AMOUNT, TAX, NOTE]

# Each edit gives the columns after `id`, before and after.
EDITS = {
    "gain_last": (BASE, [*BASE, EXTRA]),
    "gain_middle": (BASE, [AMOUNT, EXTRA, TAX, NOTE]),
    "lose": (BASE, [AMOUNT, NOTE]),
    "rename": (BASE, [AMOUNT, TAX._replace(name="duty"), NOTE]),
    "swap": (BASE, [TAX, AMOUNT, NOTE]),
    "int_to_text": (BASE, [Column("amount", "text", "a"), TAX, NOTE]),
    "text_to_int": (BASE, [AMOUNT, TAX, Column("note", "int", 40)]),
    "int_to_bigint": (BASE, [Column("amount", "bigint", 10), TAX, NOTE]),
    "logic": (BASE, [Column("amount", "int", 15, "10 + 5"), TAX, NOTE]),
}
# What these do depends on the values as well as on the types.
VALUE_EDITS = {
    "int_to_decimal": (BASE, [Column("amount", "decimal(10, 2)", 10.25), TAX, NOTE]),
    "int_to_huge_bigint": (BASE, [Column("amount", "bigint", 5_000_000_000), TAX, NOTE]),
    "int_to_digits": (BASE, [Column("amount", "text", "10"), TAX, NOTE]),
    "digits_to_int": ([AMOUNT, TAX, Column("note", "text", "40")], [AMOUNT, TAX, Column("note", "int", 40)]),
}
OTHER_EDITS = {"same": (BASE, BASE), "lose_last": (BASE, [AMOUNT, TAX])}


@dataclass
class Case:
    """A node that is built, edited and built again."""

    name: str
    kind: str
    config: dict
    old: list
    new: list
    new_config: dict = field(default_factory=dict)
    fresh: bool = False  # the new version is also built from nothing, and then run once more
    reader: str | None = None  # the select list of a view on the node, which is built only the first time
    fed: bool = False  # the node reads a table that gains a row after the second build


def case(name, kind, config, edit, changed=None, **options):
    """Make the case in which a node gets the named edit, and its config the `changed` keys."""
    before, after = (EDITS | VALUE_EDITS | OTHER_EDITS)[edit]
    old, new = [OLD_ID, *before], [NEW_ID, *after]
    if config.get("incremental_strategy") == "microbatch" or config.get("strategy") == "timestamp":
        old.insert(1, Column("seen_at", "timestamp", f"{DAYS[0]} 12:00:00"))
        new.insert(1, Column("seen_at", "timestamp", f"{DAYS[1]} 12:00:00"))
    return Case(f"{name}/{edit}", kind, config, old, new, config | (changed or {}), **options)


def source(kind, columns, types):
    """Write the row as a seed's CSV, or as a query with the warehouse's names for the types."""
    if kind == "seed":
        return ",".join(each.name for each in columns) + "\n" + ",".join(str(each.value) for each in columns) + "\n"
    return "select " + ", ".join(
        f"cast({each.expression or repr(each.value)} as {types.get(each.type, each.type)}) as {each.name}"
        for each in columns
    )
