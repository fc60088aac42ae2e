"""The digest of an expression: its tree, with each name replaced by what it means."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import family_of
from manifest_guard.sql.lineage.modelled import is_scalar_function
from manifest_guard.sql.lineage.names import is_foreign_keyword, key_of, may_be_keyword
from manifest_guard.sql.lineage.parsing import Node, classes
from manifest_guard.sql.lineage.scope import Meaning, Scope, Value, resolve
from manifest_guard.sql.relations import UnreadableError, digest

# The type of an expression, as far as its text says.


_KEEPS_TYPE = classes("Paren", "Alias", "Min", "Max", "AnyValue", "Nullif", "Window", "Filter", "IgnoreNulls")
_KEEPS_FAMILY = classes("Coalesce", "Sum", "Avg", "Round", "Abs", "Neg", "Floor", "Ceil", "Lower", "Upper", "Trim")
_ARITHMETIC = classes("Add", "Sub", "Mul", "Div", "Mod", "IntDiv")
_FAMILIES = (
    ("text", classes("DPipe", "Concat", "ConcatWs", "TimeToStr", "ToChar", "MD5", "GroupConcat", "Format", "Pad")),
    ("number", classes("Count", "Length", "DateDiff", "RowNumber", "Rank", "Extract", "TimeToUnix")),
    ("boolean", classes("Predicate", "And", "Or", "Not", "Boolean")),
    ("time", classes("CurrentDate", "CurrentTimestamp", "StrToTime", "StrToDate", "UnixToTime")),
    ("nested", classes("Array", "Struct", "ArrayAgg", "Split", "Map")),
)
_FORMATS_TEXT = re.compile(r"printf|format|to_(var)?char|tostring", re.IGNORECASE)


def type_of(node: Node, columns: Mapping[int, str]) -> str:
    """`columns` has the types of the column references, by the `id` of their nodes."""
    if isinstance(node, exp.Column):
        return columns.get(id(node), "")
    if isinstance(node, exp.Cast):
        return _declared(node.args.get("to"))
    if isinstance(node, exp.Literal):
        return "text" if node.is_string else "number"
    if isinstance(node, _KEEPS_TYPE):
        return type_of(node.this, columns)
    if isinstance(node, _KEEPS_FAMILY):
        return _family(node.this, columns)
    if isinstance(node, _ARITHMETIC):
        return "number" if _family(node.this, columns) == "number" else ""
    if isinstance(node, exp.Case | exp.If):
        branches = [each.args.get("true") for each in node.args.get("ifs") or [node]]
        families = {_family(each, columns) for each in branches if not isinstance(each, exp.Null)}
        return families.pop() if len(families) == 1 else ""
    if isinstance(node, exp.Anonymous):
        return "text" if _FORMATS_TEXT.fullmatch(node.name) else ""
    return next((family for family, kinds in _FAMILIES if isinstance(node, kinds)), "")


def _family(node: Node, columns: Mapping[int, str]) -> str:
    return type_of(node, columns).partition(":")[0]


def _declared(node: Node) -> str:
    if not isinstance(node, exp.DataType) or not isinstance(node.this, exp.DataType.Type):
        return ""
    name = str(node.args.get("kind") or node.this.name)
    if name.lower().startswith(placeholders.TYPE):
        return f"{family_of(name[len(placeholders.TYPE) :])}:{name.lower()}"
    sizes = ",".join(each.name for each in node.expressions)
    return f"{family_of(name)}:{name}({sizes})" if sizes else f"{family_of(name)}:{name}"


_UNNESTS = re.compile(
    r"unnest|unlist|(pos|variant_)?explode\w*|inline\w*|stack|(json|parse_url)_tuple|arrayjoin|generate_s\w+"
    r"|\w+_?to_?table|jsonb?_(array_elements|each|object_keys|to_record|populate_record|path_query)\w*|regexp_matches"
    r"|untuple",
    re.IGNORECASE,
)
_VOLATILE = re.compile(r"\w*(rand|uuid|newid|nextval)\w*|seq\d", re.IGNORECASE)
_READS_ANY_COLUMN = re.compile(r"mg_listing|identifier|columns|get_?column|unpack", re.IGNORECASE)
_AGGREGATE_STAND_INS = ("mg_listagg", "mg_any_value", "mg_bool_or")
_AROUND_AGGREGATE = classes("Filter", "WithinGroup", "IgnoreNulls", "RespectNulls")
_NAMES_FIELDS = classes("Struct", "Anonymous", "XMLForest")
_TAKES_ANY_TYPE = classes("Count", "Distinct", "Group", "Ordered", "Window")
_TAKES_NUMBERS = classes("Sum", "Avg", "Sub", "Mul", "Div")
_OPERATORS = classes("Binary", "Unary", "Predicate", "Bracket", "AtTimeZone", "Interval")


def value_of(node: Node, scope: Scope) -> Value:
    reader = _ExpressionReader(scope, node)
    value = reader.value
    value.digest = reader.read(node)
    if isinstance(node.parent, exp.Alias):  # In `null::real as a`, only the alias has a place in the text.
        reader.starts.append(node.parent.args["alias"].meta.get("start"))
    if words := scope.context.words_at(reader.starts):
        value.digest = digest(value.digest, *words)
    value.type = type_of(node, reader.types)
    return value


def without_parentheses(node: Node) -> Node:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def _takes_any_type(node: Node) -> bool:
    return isinstance(node, _TAKES_ANY_TYPE) or (isinstance(node, exp.Is) and isinstance(node.expression, exp.Null))


class _ExpressionReader:
    def __init__(self, scope: Scope, root: Node) -> None:
        self.scope, self.value = scope, Value()
        self.types: dict[int, str] = {}
        self.starts: list[int | None] = []
        """Where the expression's nodes stand in the text."""
        self._passed_on = root if isinstance(root.parent, exp.Alias | exp.Select) else None
        self._aggregates_around = 0

    def read(self, node: Node) -> int:
        kind: type = type(node)
        self.starts.append(node.meta.get("start"))
        return _method_for(kind)(self, node)

    def tree(self, node: Node) -> int:
        parts: list[Any] = [node.key]
        for name, held in node.args.items():
            if held is None or held is False:
                continue
            if isinstance(held, list):
                if held:
                    parts.append((name, *map(self._part, held)))
            else:
                parts.append((name, self._part(held)))
        return hash(tuple(parts))

    def _part(self, held: Any) -> object:
        if hasattr(held, "args"):
            return self.read(held)
        if isinstance(held, str) and placeholders.PREFIX in held.lower():
            return held, self._opaque(held)
        return str(held)

    def _opaque(self, text: str) -> int:
        """Jinja may name any column. Where it may be any SQL, it may also read an alias or a CTE."""
        kinds, scope = placeholders.kinds_in(text), self.scope
        if not kinds & {"run", "value", "code"}:
            return 0
        self.value.is_opaque = scope.context.trace.has_opaque = True
        if "code" not in kinds:
            return scope.everything()
        self.value.may_change_rows = True
        aliases = [(key, value.digest) for key, value in scope.aliases.items()] if scope.sees_aliases else []
        return digest(scope.everything(), *aliases, *(cte.whole for cte in scope.ctes.values() if cte))

    def literal(self, node: Node) -> int:
        text = node.this
        if node.is_string and "mg__code" not in text:  # a value between quotes is text, and reads no column
            named = self.scope.context.parents.items() if placeholders.PREFIX in text else ()
            return hash(("string", text, *(table.relation.whole for word, table in named if word in text)))
        return self.tree(node)

    def column(self, node: Node) -> int:
        parts = node.parts
        self.starts.append(node.this.meta.get("start"))
        if not all(isinstance(part, exp.Identifier) for part in parts):
            return digest(self.tree(node), self.scope.everything())
        if any(placeholders.UNKNOWN_TEXT.search(part.name) for part in parts):
            return self.tree(node)
        meaning = resolve(node, parts, self.scope)
        if meaning.column:
            self.types[id(node)] = meaning.column.type
        elif meaning.alias and len(meaning.digests) == len(parts) == 1:
            self.types[id(node)] = meaning.alias.type
        if not meaning.is_known and may_be_keyword(node, node.name):
            self.value.reads_keyword = True
            if is_foreign_keyword(node.name, self.scope.context.dialect) and not meaning.holders:
                self.scope.context.trace.slips.add(f"{node.name} may not resolve")
        if node is self._passed_on:
            self.value.column = meaning.column
        elif not _takes_any_type(node.parent):
            self._note_operand(node)
        may_name_field = isinstance(node.parent, _NAMES_FIELDS) and not node.parent.name.startswith("mg_")
        return digest(self._meant(meaning), node.name) if may_name_field else self._meant(meaning)

    def _note_operand(self, column: Node) -> None:
        context = self.scope.context
        key, data_type = key_of(column.this, context.dialect), self.types.get(id(column), "")
        context.trace.operands.add((key, data_type))
        if data_type.startswith("text") and isinstance(column.parent, _TAKES_NUMBERS):
            context.trace.misfits.add(key)

    def word(self, node: Node) -> int:
        """sqlglot takes the first argument of `date_trunc(grain, day)` for a keyword, though it may be a column."""
        key, scope = self.scope.context.dialect.key(node.name), self.scope
        known = (table.relation.named.get(key, ()) for each in scope.chain() for table in each.tables)
        aliased = scope.aliases.get(key) if scope.sees_aliases else None
        return digest(self.tree(node), aliased and aliased.digest, *(each.digest for found in known for each in found))

    def _meant(self, meaning: Meaning) -> int:
        value, digests = self.value, meaning.digests
        loose = set(digests)
        if alias := meaning.alias:
            value.aggregates |= alias.aggregates
            value.windowed |= alias.windowed
            value.is_opaque |= alias.is_opaque
            loose = alias.loose if alias.aggregates else loose - {alias.digest} | alias.loose
        if not self._aggregates_around:
            value.loose |= loose
        return digests[0] if len(digests) == 1 else digest(*digests)

    def identifier(self, node: Node) -> int:
        """sqlglot leaves a column as a bare name in `x.lower()`, and in a JSON `x -> 'a'` that looks like a lambda."""
        spelled = self._part(node.name), bool(node.args.get("quoted"))
        if not isinstance(node.parent, exp.Dot | exp.Lambda | exp.Column) and not node.find_ancestor(exp.Lambda):
            return hash(spelled)
        key = key_of(node, self.scope.context.dialect)
        table = self.scope.table(key)
        return digest(spelled, self._meant(self.scope.meaning(key)), table and table.whole)

    def parenthesis(self, node: Node) -> int:
        """They count between operators, where a warehouse's precedence may not be sqlglot's."""
        may_be_operator = isinstance(node.this, (*_OPERATORS, exp.Anonymous)) or "mg__" in node.this.name
        matters = isinstance(node.parent, _OPERATORS) and may_be_operator
        return self.tree(node) if matters else self.read(node.this)

    def whole_row(self, node: Node) -> int:
        if isinstance(node, exp.Star) and isinstance(node.parent, exp.Count) and not any(node.args.values()):
            return digest("count")
        return digest(self.tree(node), self.scope.everything())

    def query(self, node: Node) -> int:
        relation = self.scope.context.query(node, self.scope)
        if not node.find(exp.From) and node.find(exp.AggFunc):  # it aggregates the query around it
            self.value.may_change_rows = True
        if isinstance(node.parent, exp.Exists):
            return relation.rows
        self.scope.context.trace.operands.update((key, found[0].type) for key, found in relation.named.items())
        return digest(relation.whole) if relation.rests else digest(relation.rows, *relation.items)

    def window(self, node: Node) -> int:
        self.value.windowed = True
        return self.tree(node)

    def alias(self, node: Node) -> int:
        if self.scope.context.dialect.aliases_first:
            raise UnreadableError("it defines an alias inside an expression")
        return self.tree(node)

    def aggregate(self, node: Node) -> int:
        outermost = node
        while isinstance(outermost.parent, _AROUND_AGGREGATE) and outermost.arg_key == "this":
            outermost = outermost.parent
        is_grouped = not (isinstance(outermost.parent, exp.Window) and outermost.arg_key == "this")
        self.value.aggregates |= is_grouped
        self._aggregates_around += is_grouped
        result = self.tree(node)
        self._aggregates_around -= is_grouped
        return result

    def function(self, node: Node) -> int:
        is_anonymous = isinstance(node, exp.Anonymous)
        name = node.name if is_anonymous else node.key
        if name in _AGGREGATE_STAND_INS:
            return self.aggregate(node)
        value, dialect = self.value, self.scope.context.dialect
        value.is_volatile |= bool(_VOLATILE.fullmatch(name))
        if _UNNESTS.fullmatch(name) or isinstance(node, exp.Explode | exp.Unnest | exp.GenerateSeries):
            value.may_change_rows = True
        elif not is_scalar_function(node):
            value.calls_unknown = True
            if is_anonymous and placeholders.PREFIX not in name:
                self.scope.context.trace.unknown_functions.add(name.lower())
        if _READS_ANY_COLUMN.fullmatch(name):
            value.may_change_rows = True
            return digest(self.tree(node), self.scope.everything())
        keeps_case = dialect.case == "exact" or isinstance(node.parent, exp.Dot) or placeholders.PREFIX in name
        if is_anonymous and isinstance(node.this, str) and not keeps_case:
            return digest(name.lower(), *map(self.read, node.expressions))
        return self.tree(node)


_METHODS: tuple[tuple[tuple[type, ...], Callable[[_ExpressionReader, Node], int]], ...] = (
    ((exp.Literal,), _ExpressionReader.literal),
    (classes("Column"), _ExpressionReader.column),
    ((exp.Identifier,), _ExpressionReader.identifier),
    ((exp.Var,), _ExpressionReader.word),
    ((exp.Paren,), _ExpressionReader.parenthesis),
    (classes("Star", "PositionalColumn", "Parameter", "Placeholder", "DynamicIdentifier"), _ExpressionReader.whole_row),
    ((exp.Query,), _ExpressionReader.query),
    ((exp.Window,), _ExpressionReader.window),
    ((exp.Alias,), _ExpressionReader.alias),
    (classes("AggFunc", "Filter", "WithinGroup"), _ExpressionReader.aggregate),
    (classes("Connector", "Case", "If", "Cast"), _ExpressionReader.tree),
    ((exp.Func,), _ExpressionReader.function),
)


@cache
def _method_for(kind: type) -> Callable[[_ExpressionReader, Node], int]:
    return next((method for kinds, method in _METHODS if issubclass(kind, kinds)), _ExpressionReader.tree)
