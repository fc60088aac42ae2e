"""Expands `*` and `t.*`, with `exclude`, `replace` and `rename`, and the stand-in for `dbt_utils.star`."""

from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import evaluate_expression
from manifest_guard.sql.lineage.inputs import name_inputs
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.references import resolve_in_table, resolve_missing, resolve_reference
from manifest_guard.sql.lineage.scope import Scope, Value
from manifest_guard.sql.relations import (
    Column,
    Item,
    QueryFault,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    mark_as_guessed,
)

Output = tuple[Item, Value | None]
"""One output of a select, with its expression unless `*` passes it on. It is a plain tuple, since `*` makes many."""
_Substitutes = dict[str, tuple[Column, Value | None]]
"""The outputs that `replace` and `rename` make, each under the key of the column whose place it takes."""


def is_star(node: SqlNode) -> bool:
    """Return True for `*` and `t.*`."""
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def is_listing(node: SqlNode) -> bool:
    """Return True for the call that stands for `dbt_utils.star`."""
    return isinstance(node, exp.Anonymous) and node.name == placeholders.LISTING


def expand_star(node: SqlNode, scope: Scope) -> tuple[list[Output], Relation]:
    """Return the outputs that a star gives, and the relation that they come from."""
    dialect = scope.context.dialect
    is_qualified = not isinstance(node, exp.Star)
    if is_qualified:
        star = node.this
        source = _find_qualified_source(node, scope)
    else:
        star = node
        source = scope.star_relation()
    scope.context.claim_phrases([star.meta.get("start")])  # Its words are all modelled here.

    exclusions = star.args.get("except_") or []
    replacements = star.args.get("replace") or []
    renamings = star.args.get("rename") or []
    _check_modifiers(exclusions, replacements, renamings)
    substitutes = _make_substitutes(replacements, renamings, source, scope)
    dropped = frozenset(_find_excluded_key(exclusion, source, scope) for exclusion in exclusions)
    if dialect.using_leaves_tables and is_qualified:
        dropped |= frozenset(scope.using_columns)
    for renaming in renamings:  # A later clause can read the new name.
        old_key = key_of(renaming.this.this, dialect)
        if old_key in substitutes:
            column, _ = substitutes[old_key]
            value = Value(column.digest, column.type, unaggregated={column.digest}, inputs=column.inputs)
            scope.aliases[column.key] = value
    return _list_outputs(source, dropped, substitutes), source


def expand_listing(node: SqlNode, scope: Scope) -> tuple[list[Output], Relation]:
    """Return the outputs that `dbt_utils.star` gives, and the parent whose columns it lists.

    The macro writes out the names of a parent's columns, which then resolve against whatever the query reads from. The
    arguments of its stand-in are the parent's placeholder, a qualifier or "", and the names to leave out.
    """
    context = scope.context
    placeholder, qualifier, *written_skipped = (argument.name for argument in node.expressions)
    skipped = [name.lower() for name in written_skipped]
    parent = context.parents[placeholder].relation
    context.trace.tables.add(placeholder)
    context.claim_phrases([node.expressions[0].meta.get("start")])  # Its words are all modelled here.

    table = None
    if qualifier:
        table = scope.find_table(context.dialect.key(qualifier))
    elif len(scope.tables) == 1:
        table = scope.tables[0].relation
    outputs: list[Output] = []
    for item in parent.items:
        if isinstance(item, UnknownColumns):
            without = item.without | frozenset(map(context.dialect.key, skipped))
            listed = UnknownColumns(_digest_listed(item, table, scope), without, holder=item.holder, inputs=item.inputs)
            outputs.append((listed, None))
        elif item.name.lower() not in skipped:
            meaning = resolve_in_table(table, item.key, scope) if table else scope.find_meaning(item.key)
            if not meaning.digests or meaning.is_ambiguous:
                context.trace.faults.append(QueryFault("column", item.key, item.name))
            column = meaning.column or Column(item.key, item.name, digest(*meaning.digests), inputs=meaning.inputs)
            outputs.append((column, None))
    return outputs, parent


def _digest_listed(unknown: UnknownColumns, table: Relation | None, scope: Scope) -> int:
    """Return the digest of a parent's unknown columns when their names are read from `table`, or else from any."""
    if table is None:
        return digest(unknown, scope.digest_everything())
    if unknown in table.unknown_runs:
        return unknown.digest
    return digest(unknown, table.whole)


def _find_qualified_source(node: SqlNode, scope: Scope) -> Relation:
    """Return the columns that `t.*` stands for. `t` is a table, or else a struct, whose fields are not known."""
    dialect = scope.context.dialect
    parts = node.parts[:-1]
    table = scope.find_table(key_of(parts[0], dialect)) if len(parts) == 1 else None
    if table:
        if dialect.using_leaves_tables and scope.using_columns and len(scope.tables) > 2:
            # It keeps the keys of the joins in which it has no part.
            return replace(table, exact=False, hides_no_name=False)
        return table
    if len(parts) > 1 or placeholders.UNKNOWN_TEXT.search(parts[0].name):
        everything = digest(scope.digest_everything(), *(part.name for part in parts))
        return Relation(0, [UnknownColumns(everything, inputs=mark_as_guessed(scope.collect_every_input()))])
    struct = resolve_reference(node, parts, scope)
    inputs = name_inputs(struct.inputs, parts[0], scope.context)
    return Relation(0, [UnknownColumns(digest("fields", *struct.digests), inputs=inputs)])


def _check_modifiers(exclusions: list[SqlNode], replacements: list[SqlNode], renamings: list[SqlNode]) -> None:
    """Raise UnreadableError unless the modifiers of a star name their columns outright."""
    names = []
    for modifier in (*exclusions, *renamings):
        names += [identifier.name for identifier in modifier.find_all(exp.Identifier)]
    names += [replacement.alias for replacement in replacements]
    if any(placeholders.UNKNOWN_TEXT.search(name) for name in names):
        raise UnreadableError("Jinja chooses the columns of a *")
    if not all(isinstance(modifier, exp.Alias) for modifier in (*replacements, *renamings)):
        raise UnreadableError("its SQL could not be parsed")


def _make_substitutes(
    replacements: list[SqlNode], renamings: list[SqlNode], source: Relation, scope: Scope
) -> _Substitutes:
    """Evaluate `replace (expression as name)`, and then `rename (old as new)`, which may rename a replaced column."""
    dialect = scope.context.dialect
    substitutes: _Substitutes = {}
    for replacement in replacements:
        name = replacement.args["alias"]
        value = evaluate_expression(replacement.this, scope)
        old = _find_modified_column(replacement, name, source, scope)
        substitutes[old.key] = (
            Column(key_of(name, dialect), spelling_of(name, dialect), value.digest, value.type, value.inputs),
            value,
        )
    for renaming in renamings:
        old_name = renaming.this.this
        if dialect.rename_ignores_missing and source.lacks(key_of(old_name, dialect)):
            continue
        name = renaming.args["alias"]
        old = _find_modified_column(renaming.this, old_name, source, scope)
        column, expression = substitutes.get(old.key, (old, None))
        substitutes[old.key] = column._replace(key=key_of(name, dialect), name=spelling_of(name, dialect)), expression
    return substitutes


def _find_excluded_key(node: SqlNode, source: Relation, scope: Scope) -> str:
    """Return the key of the column that one item of `exclude` or `except` names."""
    if not isinstance(node, exp.Column):
        raise UnreadableError("its SQL could not be parsed")
    if node.table:
        raise UnreadableError("it excludes a qualified name from a *")
    return _find_modified_column(node, node.this, source, scope).key


def _find_modified_column(node: SqlNode, name: SqlNode, source: Relation, scope: Scope) -> Column:
    """Return the column that a modifier names. If it is missing, note a fault, unless the dialect allows that."""
    if not isinstance(name, exp.Identifier):
        raise UnreadableError("its SQL could not be parsed")
    dialect = scope.context.dialect
    key = key_of(name, dialect)
    meaning = resolve_in_table(source, key, scope)
    if not meaning.digests and not dialect.star_ignores_missing:
        meaning = resolve_missing(node, name, [source], scope)
    inputs = name_inputs(meaning.inputs, name, scope.context)
    if meaning.column:
        return meaning.column._replace(inputs=inputs)
    if len(meaning.digests) == 1:
        return Column(key, name.name, meaning.digests[0], inputs=inputs)
    return Column(key, name.name, digest(*meaning.digests), inputs=inputs)


def _list_outputs(source: Relation, dropped: frozenset[str], substitutes: _Substitutes) -> list[Output]:
    """Return the source's columns with the modifiers applied. A substitute for an unknown column comes first."""
    if not dropped and not substitutes:
        return [(item, None) for item in source.items]
    unplaced = frozenset(substitutes).difference(source.named)
    outputs: list[Output] = [output for key, output in substitutes.items() if key in unplaced]
    for item in source.items:
        if isinstance(item, UnknownColumns):
            without = item.without | unplaced | dropped
            replaced = (item.replaced | unplaced) - dropped
            outputs.append((item._replace(without=without, replaced=replaced), None))
        elif item.key not in dropped:
            outputs.append(substitutes.get(item.key, (item, None)))
    return outputs
