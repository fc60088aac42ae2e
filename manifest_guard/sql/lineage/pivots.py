"""Works out which columns a table has after `pivot (...)` or `unpivot (...)`.

Both pass on the columns that they do not name. A pivot groups by those, so nothing is proved through either: the
digests of the rows and of every column depend on all of the table.
"""

import re
from collections.abc import Sequence

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.inputs import note_deciders
from manifest_guard.sql.lineage.made_up_names import NUMBERED_NAMES, escape_words
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.lineage.scope import QueryContext
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Column,
    Item,
    Relation,
    collect_inputs,
    derive_holder,
    digest,
    drop_columns,
    make_untraced_relation,
    mark_as_guessed,
    mark_as_used,
    tag_items,
)

# A pivot's value is written out if it holds only these nodes.
_WRITTEN_VALUE = node_classes("Literal Boolean Null Neg Tuple Paren Column Identifier Alias PivotAlias")


def evaluate_pivot(pivot: SqlNode, table: Relation, arguments: Sequence[object], context: QueryContext) -> Relation:
    """Return the table after one pivot or unpivot. `arguments` are the digests of what that says."""
    dialect = context.dialect
    any_input = mark_as_guessed(table.inputs)
    untraced = make_untraced_relation(derive_holder([table], pivot), table.whole, *arguments, inputs=any_input)
    fields = pivot.args.get("fields") or []
    if not _is_written_out(pivot, fields):
        note_deciders(any_input, "pivot", context.trace)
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
    inputs = mark_as_used(NO_INPUTS.union(*map(table.find_inputs, used)))
    made = [item._replace(inputs=inputs) for item in made]
    kept = drop_columns(table.items, used)
    note_deciders(inputs if pivot.args.get("unpivot") else collect_inputs(kept), "pivot", context.trace)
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
