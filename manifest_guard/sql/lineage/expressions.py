"""Evaluates one expression. Its digest is that of its tree, with each name replaced by the digest of what it means."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.arithmetic import note_text_in_arithmetic
from manifest_guard.sql.lineage.expression_types import infer_type
from manifest_guard.sql.lineage.inputs import name_inputs, take_deciders
from manifest_guard.sql.lineage.made_up_names import may_spread_fields
from manifest_guard.sql.lineage.modelled import is_scalar_function
from manifest_guard.sql.lineage.names import key_of, may_be_keyword
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.lineage.references import resolve_reference
from manifest_guard.sql.lineage.scope import Meaning, Scope, Value
from manifest_guard.sql.relations import NO_INPUTS, UNREAD_JINJA, Inputs, UnreadableError, digest, mark_as_guessed

# These functions give several rows, or several columns, for one row.
_UNNESTS = re.compile(
    r"unnest|unlist|(pos|variant_)?explode\w*|inline\w*|stack|(json|parse_url)_tuple|arrayjoin|generate_s\w+"
    r"|\w+_?to_?table|jsonb?_(array_elements|each|object_keys|to_record|populate_record|path_query)\w*|regexp_matches"
    r"|untuple",
    re.IGNORECASE,
)
# These give another value at each call.
_VOLATILE = re.compile(r"\w*(rand|uuid|newid|nextval)\w*|seq\d", re.IGNORECASE)
# These choose columns by a string or a pattern.
_READS_ANY_COLUMN = re.compile(r"mg_listing|identifier|columns|get_?column|unpack", re.IGNORECASE)
_AGGREGATE_STAND_INS = ("mg_listagg", "mg_any_value", "mg_bool_or")
# These may stand between an aggregate and its `over`.
_AROUND_AGGREGATE = node_classes("Filter WithinGroup IgnoreNulls RespectNulls")
# These may name a field after the column that they are given, as `struct(amount)` does.
_NAMES_FIELDS = node_classes("Struct Anonymous XMLForest")
_TAKES_ANY_TYPE = node_classes("Count Distinct Group Ordered Window")
_OPERATORS = node_classes("Binary Unary Predicate Bracket AtTimeZone Interval")
# These arguments of a node hold words that are no columns.
_NAMES_NO_COLUMN = ("hint", "settings")
_NODE = node_classes("Expression Expr")
_HOLDS_SELECT_ITEM = node_classes("Alias Select")
_GIVES_ROWS = node_classes("Explode Unnest GenerateSeries")


def evaluate_expression(node: SqlNode, scope: Scope) -> Value:
    """Return the value of an expression, and note in the trace what it reads and assumes."""
    reader = _ExpressionReader(scope, node)
    value = reader.value
    value.digest = reader.read(node)
    if isinstance(node.parent, exp.Alias):  # In `null::real as a`, only the alias has a place in the text.
        reader.starts.append(node.parent.args["alias"].meta.get("start"))
    if phrases := scope.context.claim_phrases(reader.starts):
        value.digest = digest(value.digest, *phrases)
    value.type = infer_type(node, reader.column_types)
    for column in reader.text_columns:
        note_text_in_arithmetic(column, reader.column_types, scope)
    return value


def digest_other_arguments(node: SqlNode, skipped: tuple[str, ...], scope: Scope) -> tuple[list[object], Inputs]:
    """Return a part for a digest for each argument of a node but the skipped ones, so that no syntax goes unread.

    Also return the inputs of those arguments.
    """
    parts: list[object] = []
    inputs = NO_INPUTS
    for name, argument in node.args.items():
        if name in _NAMES_NO_COLUMN and argument:
            parts.append((name, str(argument)))
        elif name not in skipped and argument:
            elements = argument if isinstance(argument, list) else [argument]
            for element in elements:
                if hasattr(element, "args"):
                    value = evaluate_expression(element, scope)
                    parts.append((name, value.digest))
                    inputs |= value.inputs
                else:
                    parts.append((name, str(element).lower()))
    return parts, inputs


def strip_parentheses(node: SqlNode) -> SqlNode:
    """Return the expression inside any parentheses that enclose all of it."""
    while isinstance(node, exp.Paren):
        node = node.this
    return node


class _ExpressionReader:
    """A walk over one expression's tree.

    Each `read_` method returns the digest of one class of node, and sets the flags of `value` on the way. `_READERS`
    says which method reads which class.
    """

    def __init__(self, scope: Scope, root: SqlNode) -> None:
        self.scope = scope
        self.value = Value()
        self.column_types: dict[int, str] = {}
        """The type of each column reference, by the `id()` of its node."""
        self.text_columns: list[SqlNode] = []
        """The references to columns of text."""
        self.starts: list[int | None] = []
        """Where the expression's nodes stand in the text."""
        self._select_item = root if isinstance(root.parent, _HOLDS_SELECT_ITEM) else None
        self._aggregates_around = 0

    def read(self, node: SqlNode) -> int:
        """Return the digest of any node."""
        kind: type = type(node)
        self.starts.append(node.meta.get("start"))
        return _find_reader(kind)(self, node)

    def read_tree(self, node: SqlNode) -> int:
        """Digest a node's class and all of its arguments. This is right for any node that needs nothing more."""
        parts: list[Any] = [node.key]
        for name, argument in node.args.items():
            if argument is None or argument is False:
                continue
            if isinstance(argument, _NODE):
                parts.append((name, self.read(argument)))
            elif not isinstance(argument, list):
                parts.append((name, self._read_argument(argument)))
            elif argument:
                parts.append((name, *map(self._read_argument, argument)))
        return hash(tuple(parts))

    def read_literal(self, node: SqlNode) -> int:
        """Digest a number or a string. A string reads no column, but may name a parent, or hold code that ends it."""
        text = node.this
        if not node.is_string or "mg__code" in text:
            return self.read_tree(node)
        if placeholders.PREFIX not in text:
            return hash(("string", text))
        named = [table.relation for word, table in self.scope.context.parents.items() if word in text]
        around = node.parent.parent if isinstance(node.parent, exp.Cast) else node.parent
        if isinstance(around, exp.Alias):  # It only labels rows, as in a union, so no column of the parent matters.
            return digest("string", text, *(relation.rows for relation in named))
        return digest("string", text, *(relation.whole for relation in named))

    def read_column(self, node: SqlNode) -> int:
        """Digest a column reference by what it means, and note its type and its use."""
        parts = node.parts
        self.starts.append(node.this.meta.get("start"))
        for part in parts:
            if not isinstance(part, exp.Identifier):  # `t.*` reads a whole row.
                return digest(self.read_tree(node), self.scope.digest_everything())
        if self.scope.context.has_jinja and any(placeholders.UNKNOWN_TEXT.search(part.name) for part in parts):
            return self.read_tree(node)
        meaning = resolve_reference(node, parts, self.scope)
        if meaning.inputs:
            self.value.inputs |= name_inputs(meaning.inputs, node, self.scope.context)
        if meaning.column:
            self.column_types[id(node)] = meaning.column.type
        elif meaning.alias and len(meaning.digests) == len(parts) == 1:
            self.column_types[id(node)] = meaning.alias.type
        if not meaning.is_known and may_be_keyword(node, node.name):
            self.value.reads_keyword = True
            if self.scope.context.dialect.is_foreign_keyword(node.name) and not meaning.holders:
                self.scope.context.trace.slips.add(f"{node.name} may not resolve")
        if self.column_types.get(id(node), "").startswith("text"):
            self.text_columns.append(node)
        if node is self._select_item:
            self.value.column = meaning.column
        elif not _takes_any_type(node.parent):
            self._note_operand(node)
        # A call whose name starts with `mg_` stands for one of dbt's macros, and none of those names a field.
        if isinstance(node.parent, _NAMES_FIELDS) and not node.parent.name.startswith("mg_"):
            return digest(self._use_meaning(meaning), node.name)
        return self._use_meaning(meaning)

    def read_keyword(self, node: SqlNode) -> int:
        """Digest a keyword, with any column or alias of its name.

        sqlglot takes the first argument of `date_trunc(grain, day)` for a keyword, though it may be a column.
        """
        scope = self.scope
        key = scope.context.dialect.key(node.name)
        alias_digest = None
        if scope.sees_aliases and key in scope.aliases:
            alias_digest = scope.aliases[key].digest
        return digest(self.read_tree(node), alias_digest, *(column.digest for column in scope.find_known_columns(key)))

    def read_identifier(self, node: SqlNode) -> int:
        """Digest a name that is no column reference to sqlglot, with what it would mean where it may be one.

        sqlglot leaves a column as a bare name in `x.lower()`, and in a JSON `x -> 'a'` that looks like a lambda.
        """
        spelling = (self._read_argument(node.name), bool(node.args.get("quoted")))
        if not isinstance(node.parent, exp.Dot | exp.Lambda | exp.Column) and not node.find_ancestor(exp.Lambda):
            return hash(spelling)
        key = key_of(node, self.scope.context.dialect)
        table = self.scope.find_table(key)
        whole_row = table.whole if table else None
        meaning = self.scope.find_meaning(key)
        if meaning.is_known and node.arg_key != "expression":  # Any other is a lambda's parameter, or a field.
            self.value.inputs |= table.inputs if table else name_inputs(meaning.inputs, node, self.scope.context)
        return digest(spelling, self._use_meaning(meaning), whole_row)

    def read_parentheses(self, node: SqlNode) -> int:
        """Digest `(...)`. It counts only between operators, where a warehouse's precedence may not be sqlglot's."""
        may_hold_operator = isinstance(node.this, (*_OPERATORS, exp.Anonymous)) or placeholders.PREFIX in node.this.name
        if may_hold_operator and isinstance(node.parent, _OPERATORS):
            return self.read_tree(node)
        return self.read(node.this)

    def read_whole_row(self, node: SqlNode) -> int:
        """Digest a node that may read any column, such as `*` or `$1`. Only a plain `count(*)` reads none."""
        if isinstance(node, exp.Star) and isinstance(node.parent, exp.Count) and not any(node.args.values()):
            return digest("count")
        if not isinstance(node.parent, exp.Column):  # For `t.*`, the name of the table has given them.
            self.value.inputs |= self.scope.collect_every_input()
        return digest(self.read_tree(node), self.scope.digest_everything())

    def read_subquery(self, node: SqlNode) -> int:
        """Digest a query inside the expression. `exists` reads only its rows."""
        context = self.scope.context
        first_decider = len(context.trace.deciders)
        relation = context.evaluate_query(node, self.scope)
        self.value.inputs |= {column for column, _ in take_deciders(context.trace, first_decider)}
        if not node.find(exp.From) and node.find(exp.AggFunc):  # It aggregates the query around it.
            self.value.may_change_rows = True
        if isinstance(node.parent, exp.Exists):
            return relation.rows
        self.value.inputs |= relation.inputs
        context.trace.operands.update((key, columns[0].type) for key, columns in relation.named.items())
        if relation.unknown_runs:
            return digest(relation.whole)
        return relation.whole

    def read_window(self, node: SqlNode) -> int:
        """Digest a call with `over`. The select then mixes its own rows into the digest."""
        self.value.windowed = True
        return self.read_tree(node)

    def read_alias(self, node: SqlNode) -> int:
        """Digest an alias inside an expression, unless the rest of the query could read it, as on ClickHouse."""
        if self.scope.context.dialect.aliases_first:
            raise UnreadableError("it defines an alias inside an expression")
        return self.read_tree(node)

    def read_aggregate(self, node: SqlNode) -> int:
        """Digest an aggregate function. Under `over` it is a window function, and groups nothing."""
        outermost = node
        while isinstance(outermost.parent, _AROUND_AGGREGATE) and outermost.arg_key == "this":
            outermost = outermost.parent
        if isinstance(outermost.parent, exp.Window) and outermost.arg_key == "this":
            return self.read_tree(node)
        self.value.aggregates = True
        self._aggregates_around += 1
        result = self.read_tree(node)
        self._aggregates_around -= 1
        return result

    def read_function(self, node: SqlNode) -> int:
        """Digest any other call, and note whether it may change the rows."""
        is_anonymous = isinstance(node, exp.Anonymous)  # sqlglot knows it only by name.
        name = node.name if is_anonymous else node.key
        if name in _AGGREGATE_STAND_INS:
            return self.read_aggregate(node)
        value = self.value
        context = self.scope.context
        is_volatile, unnests, reads_any_column = _classify_function(name)
        if is_volatile:
            value.is_volatile = True
        if unnests or isinstance(node, _GIVES_ROWS):
            value.may_change_rows = True
            value.may_add_names |= may_spread_fields(node, context.dialect)
        elif not is_scalar_function(node):
            value.calls_unknown = True
            if is_anonymous and placeholders.PREFIX not in name:
                context.trace.unknown_functions.add(name.lower())
        if reads_any_column:
            value.may_change_rows = True
            value.may_add_names = True
            value.inputs |= mark_as_guessed(self.scope.collect_every_input())
            return digest(self.read_tree(node), self.scope.digest_everything())
        keeps_case = context.dialect.case == "exact" or isinstance(node.parent, exp.Dot) or placeholders.PREFIX in name
        if is_anonymous and isinstance(node.this, str) and not keeps_case:
            return digest(name.lower(), *map(self.read, node.expressions))
        return self.read_tree(node)

    def _read_argument(self, argument: Any) -> object:
        """Return what stands in a digest for one argument of a node: another node, a text or a flag."""
        if hasattr(argument, "args"):
            return self.read(argument)
        if isinstance(argument, str) and placeholders.PREFIX in argument.lower():
            return argument, self._read_unknown_jinja(argument)
        return str(argument)

    def _read_unknown_jinja(self, text: str) -> int:
        """Return a digest of all that the placeholders in a text may read.

        Jinja may name any column. Where it may be any SQL, it may also read an alias or a CTE.
        """
        scope = self.scope
        kinds = placeholders.kinds_in(text)
        if kinds.isdisjoint(("run", "value", "code")):
            return 0
        self.value.is_opaque = True
        scope.context.trace.has_opaque = True
        if scope.context.has_inputs and not kinds.isdisjoint(("value", "code")):
            self.value.inputs |= {UNREAD_JINJA}
        if "code" not in kinds:
            return scope.digest_everything()
        self.value.may_change_rows = True
        aliases = []
        if scope.sees_aliases:
            aliases = [(key, value.digest) for key, value in scope.aliases.items()]
        return digest(scope.digest_everything(), *aliases, *scope.digest_ctes())

    def _use_meaning(self, meaning: Meaning) -> int:
        """Return the digest of what a name means. Note the columns that it reads, and take on an alias's flags."""
        value = self.value
        digests = meaning.digests
        unaggregated = set(digests)
        if alias := meaning.alias:
            value.aggregates |= alias.aggregates
            value.windowed |= alias.windowed
            value.is_opaque |= alias.is_opaque
            if alias.aggregates:
                unaggregated.clear()
            unaggregated.discard(alias.digest)
            unaggregated |= alias.unaggregated
        if not self._aggregates_around:
            value.unaggregated |= unaggregated
        if len(digests) == 1:
            return digests[0]
        return digest(*digests)

    def _note_operand(self, column: SqlNode) -> None:
        """Note that something is computed from a column."""
        context = self.scope.context
        key = key_of(column.this, context.dialect)
        data_type = self.column_types.get(id(column), "")
        context.trace.operands.add((key, data_type))


_NodeReader = Callable[[_ExpressionReader, SqlNode], int]
# The first entry that fits counts. `and`, `case`, `if` and `cast` are functions to sqlglot, so they come before `Func`.
_READERS: dict[tuple[type, ...], _NodeReader] = {
    (exp.Literal,): _ExpressionReader.read_literal,
    (exp.Column,): _ExpressionReader.read_column,
    (exp.Identifier,): _ExpressionReader.read_identifier,
    (exp.Var,): _ExpressionReader.read_keyword,
    (exp.Paren,): _ExpressionReader.read_parentheses,
    node_classes("Star PositionalColumn Parameter Placeholder DynamicIdentifier"): _ExpressionReader.read_whole_row,
    (exp.Query,): _ExpressionReader.read_subquery,
    (exp.Window,): _ExpressionReader.read_window,
    (exp.Alias,): _ExpressionReader.read_alias,
    node_classes("AggFunc Filter WithinGroup"): _ExpressionReader.read_aggregate,
    node_classes("Connector Case If Cast"): _ExpressionReader.read_tree,
    (exp.Func,): _ExpressionReader.read_function,
}


@cache
def _find_reader(kind: type) -> _NodeReader:
    """Return the method that reads nodes of this class."""
    for classes, reader in _READERS.items():
        if issubclass(kind, classes):
            return reader
    return _ExpressionReader.read_tree


@lru_cache(maxsize=1024)
def _classify_function(name: str) -> tuple[bool, bool, bool]:
    """Return whether a function of this name is volatile, whether it unnests, and whether it may read any column."""
    return bool(_VOLATILE.fullmatch(name)), bool(_UNNESTS.fullmatch(name)), bool(_READS_ANY_COLUMN.fullmatch(name))


def _takes_any_type(node: SqlNode) -> bool:
    """Return True if a node works on a column of any type, as `count` and `is null` do."""
    return isinstance(node, _TAKES_ANY_TYPE) or (isinstance(node, exp.Is) and isinstance(node.expression, exp.Null))
