"""Works out which columns a table has after `pivot (...)` or `unpivot (...)`.

Both pass on the columns that they do not name. A pivot groups by those, so no value is traced through either: the rows
and every column depend on all of the table.
"""

import re
from collections.abc import Sequence

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.made_up_names import NUMBERED_NAMES, escape_words
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.relations import (
    Column,
    Item,
    Relation,
    UnknownColumns,
    derive_holder,
    digest,
    make_untraced_relation,
    tag_items,
)

# A pivot's value is written out if it holds only these nodes.
_WRITTEN_VALUE = node_classes("Literal Boolean Null Neg Tuple Paren Column Identifier Alias PivotAlias")


def evaluate_pivot(pivot: SqlNode, table: Relation, arguments: Sequence[object], dialect: SqlDialect) -> Relation:
    """Return the table after one pivot or unpivot. `arguments` are the digests of what that says."""
    untraced = make_untraced_relation(derive_holder([table], pivot), table.whole, *arguments)
    fields = pivot.args.get("fields") or []
    if not _is_written_out(pivot, fields):
        return untraced

    made: list[Item]
    if pivot.args.get("unpivot"):
        read = [value for field in fields for value in field.expressions]
        defined = [*(field.this for field in fields), *pivot.expressions]
        names = [name for node in defined for name in node.find_all(exp.Identifier)]
        made = [Column(key_of(name, dialect), spelling_of(name, dialect), digest(name.name)) for name in names]
    else:
        read = [*pivot.expressions, *(field.this for field in fields)]
        made = [untraced.unknown_runs[0]._replace(possible_names=_describe_value_names(fields))]

    used = frozenset(key_of(column.this, dialect) for node in read for column in node.find_all(exp.Column))
    kept: list[Item] = []
    for item in table.items:
        if isinstance(item, UnknownColumns):
            kept.append(item._replace(without=item.without | used))
        elif item.key not in used:
            kept.append(item)
    # Warehouses differ on the order of the columns, so the result is not exact.
    items = tag_items([*kept, *made], untraced.rows)
    return Relation(untraced.rows, items, exact=False, origins=table.origins, hides_no_name=table.shows_all_names)


def _is_written_out(pivot: SqlNode, fields: Sequence[SqlNode]) -> bool:
    """Return True if the text alone says which columns a pivot reads, and lists the values that it makes columns of."""
    if not fields or pivot.args.get("group") or placeholders.UNKNOWN_TEXT.search(pivot.sql()):
        return False
    for field in fields:
        if not isinstance(field, exp.In) or not field.expressions:
            return False
        if not all(isinstance(node, _WRITTEN_VALUE) for value in field.expressions for node in value.walk()):
            return False
    # With a dot, it is not known which part is the column.
    return not any(column.table or column.is_star for column in pivot.find_all(exp.Column))


def _describe_value_names(fields: Sequence[SqlNode]) -> str:
    """Return the names of a pivot's new columns. Each holds a value or its alias, perhaps with an aggregate's name."""
    words = []
    for field in fields:
        for value in field.expressions:
            written = re.findall(r"\w+", value.sql())
            if not written:  # The warehouse makes up a name for an empty string.
                return ""
            words += written
    return rf"{NUMBERED_NAMES}|(\w*_)?({'|'.join(escape_words(words))})(_\w*)?"
