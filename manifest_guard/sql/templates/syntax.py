"""Parses dbt's Jinja, and rewrites Jinja2's tree so that no unknown value passes unnoticed.

The sandbox has hooks for calls, attributes and arithmetic, but Python itself would decide a condition, a comparison, a
slice or a loop. Each of those is turned into one of the filters named here, which `filters.py` supplies. Their names
hold a space, so that no template can write one.
"""

from collections.abc import Callable, Iterator
from typing import Any

from jinja2 import TemplateAssertionError, nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from manifest_guard.sql.templates.values import MUTATORS

TRUTH = "its truth"
NEGATION = "its negation"
COMPARISON = "its comparison"
CONCATENATION = "its concatenation"
SLICE = "its slice"
MAPPING = "its keys"
UNPACKING = "its parts"
SPREADING = "its arguments"
COST = "its cost"
NATIVE_VALUE = "its native value"
LOOP_ITEMS = "its items"
OPAQUE_LOOP = "its opaque loop"
CHANGES_VALUES = "_mg_changes_values"
"""The keyword argument, and then the attribute of `caller`, which says that a `call` block changes a value."""

BRANCHING = (nodes.If, nodes.CondExpr, nodes.For)
"""The nodes that may leave a part of themselves unrun. A site is one of them, in one template."""
NATIVE_FILTERS = ("as_bool", "as_native", "as_number")
"""dbt's filters that do nothing, unless one is the last step of a test's argument."""
Shape = tuple[Any, ...] | None
"""The target of an assignment: None for one name, and else the shape of each of its parts."""

# Python refuses more, but only once the rewritten tree has listed the names of each loop again for each around it.
_DEEPEST_LOOP = 20
# A body that is run again and again pays one step for this many pieces of output, and for a quarter as many literals.
_PIECES_PER_STEP = 16


class DbtTags(Extension):
    """An extension for `test` and `snapshot` blocks, and for the types that a macro's parameters may have."""

    tags = {"snapshot"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        """Return the body of a `snapshot` block, which is all that is rendered of it."""
        next(parser.stream)
        parser.stream.expect("name")
        return parser.parse_statements(("name:endsnapshot",), drop_needle=True)

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        """Yield the tokens, with each `test` block turned into a macro, and no type after a parameter."""
        for token in stream:
            yield token
            if token.type != "block_begin":
                continue
            keyword = stream.current
            if keyword.test_any("name:endtest", "name:enddata_test"):
                yield next(stream)._replace(value="endmacro")
            elif keyword.test_any("name:macro", "name:test", "name:data_test"):
                yield next(stream)._replace(value="macro")
                yield from _drop_parameter_types(stream)


def _drop_parameter_types(stream: TokenStream) -> Iterator[Token]:
    """Yield the tokens of a macro's signature, without such as the `: list[str]` of `names: list[str] = []`."""
    depth = 0
    is_type = False
    while stream and stream.current.type != "block_end":
        token = next(stream)
        if depth == 1 and token.type in ("colon", "comma", "assign", "rparen"):
            is_type = token.type == "colon"
        if token.type in ("lparen", "lbracket", "lbrace"):
            depth += 1
        elif token.type in ("rparen", "rbracket", "rbrace"):
            depth -= 1
        if not is_type:
            yield token


def list_free_names(pieces: list[nodes.Node]) -> list[str]:
    """Return each name that some code reads, in order, but the `loop` that Jinja supplies."""
    names: dict[str, None] = {}
    for piece in pieces:
        for node in (piece, *piece.find_all((nodes.Name, nodes.NSRef))):
            if isinstance(node, nodes.NSRef) or (isinstance(node, nodes.Name) and node.ctx == "load"):
                names[node.name] = None
    return [name for name in names if name != "loop"]


def list_loop_parts(loop: nodes.For) -> list[nodes.Node]:
    """Return all of a loop that its items decide whether to run."""
    return [*loop.body, *loop.else_, *filter(None, [loop.test])]


def is_config_call(node: nodes.Node) -> bool:
    """Return True for `config(...)`, which writes nothing, and whose settings are in the manifest."""
    return isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name) and node.node.name == "config"


def read_member_name(node: nodes.Node) -> object:
    """Return the `name` of `value.name` or of `value['name']`, or None for any other node."""
    if isinstance(node, nodes.Getattr):
        return node.attr
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        return node.arg.value
    return None


def read_as_native(expression: nodes.Expr) -> nodes.Expr:
    """Return an expression that is a whole argument of a test, with the conversion that its last filter asks for."""
    if isinstance(expression, nodes.Filter) and expression.name in NATIVE_FILTERS:
        return _apply(NATIVE_VALUE, expression)
    return expression


class TreeRewriter(NodeTransformer):
    """A rewriter of one template's tree."""

    def __init__(self, tree: nodes.Template, number_site: Callable[[int | None], int]) -> None:
        """`number_site` numbers a new site, given its position among the tree's branching nodes if it is one."""
        self._positions = {id(node): position for position, node in enumerate(tree.find_all(BRANCHING))}
        self._number_site = number_site
        self._loop_depth = 0
        self._pieces = 0
        """What the innermost loop or macro makes in one turn without any call: its output and its literals."""

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        """Leave out `config()`."""
        node.nodes = [child for child in node.nodes if not is_config_call(child)]
        self._pieces += len(node.nodes)
        return self.generic_visit(node)

    def visit_List(self, node: nodes.List | nodes.Tuple) -> nodes.Node:
        """Count the items of a literal."""
        self._pieces += 4 * len(node.items)
        return self.generic_visit(node)

    visit_Tuple = visit_List

    def visit_Dict(self, node: nodes.Dict) -> nodes.Node:
        """Count the items, and check the keys unless they are written out."""
        self._pieces += 4 * len(node.items)
        self.generic_visit(node)
        if all(isinstance(pair.key, nodes.Const) for pair in node.items):
            return node
        return _apply(MAPPING, node)

    def visit_Call(self, node: nodes.Call | nodes.Filter | nodes.Test) -> nodes.Node:
        """Check what follows `*` and `**`, which Python itself takes apart."""
        self._pieces += len(node.args) + len(node.kwargs)
        self.generic_visit(node)
        if node.dyn_args:
            node.dyn_args = _apply(SPREADING, node.dyn_args)
        if node.dyn_kwargs:
            node.dyn_kwargs = _apply(SPREADING, node.dyn_kwargs)
        return node

    visit_Filter = visit_Test = visit_Call

    def visit_Macro(self, node: nodes.Macro | nodes.CallBlock | nodes.For) -> nodes.Node:
        """Rewrite code that may be run many times. If it makes much without a call, have each run pay for that."""
        outer_pieces = self._pieces
        self._pieces = 0
        self.generic_visit(node)
        if steps := self._pieces // _PIECES_PER_STEP:
            node.body.insert(0, nodes.ExprStmt(_apply(COST, nodes.Const(steps))))
        self._pieces = outer_pieces
        return node

    def visit_CallBlock(self, node: nodes.CallBlock) -> nodes.Node:
        """Tell the call if its block changes a value."""
        if any(
            isinstance(part, nodes.NSRef) or read_member_name(part) in MUTATORS for part in node.find_all(nodes.Node)
        ):
            node.call.kwargs.append(nodes.Keyword(CHANGES_VALUES, nodes.Const(True)))
        return self.visit_Macro(node)

    def visit_ScopedEvalContextModifier(self, node: nodes.ScopedEvalContextModifier) -> nodes.Node:
        """Refuse `autoescape`, which would change what is written for an unknown and not its placeholder."""
        raise TemplateAssertionError("autoescape is not supported", node.lineno)

    def visit_If(self, node: nodes.If | nodes.CondExpr) -> nodes.Node:
        """Let the pass settle the condition."""
        site = self._number_site(self._positions[id(node)])
        self.generic_visit(node)
        node.test = _apply(TRUTH, node.test, nodes.Const(site))
        return node

    visit_CondExpr = visit_If

    def visit_And(self, node: nodes.And | nodes.Or) -> nodes.Node:
        """Let the pass settle the left side, which decides whether the right one is run."""
        self.generic_visit(node)
        node.left = _apply(TRUTH, node.left, nodes.Const(self._number_site(None)))
        return node

    visit_Or = visit_And

    def visit_Not(self, node: nodes.Not) -> nodes.Node:
        """Negate with no answer chosen yet."""
        return _apply(NEGATION, self.visit(node.node))

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        """Compare each operand with the next."""
        self.generic_visit(node)
        arguments: list[nodes.Expr] = []
        for operand in node.ops:
            arguments += [nodes.Const(operand.op), operand.expr]
        return _apply(COMPARISON, node.expr, *arguments)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        """Paste within the limits."""
        self.generic_visit(node)
        return _apply(CONCATENATION, nodes.List(node.nodes))

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        """Route a slice through a filter, since the sandbox sees only other subscripts."""
        self.generic_visit(node)
        if not isinstance(node.arg, nodes.Slice):
            return node
        bounds = [bound or nodes.Const(None) for bound in (node.arg.start, node.arg.stop, node.arg.step)]
        return _apply(SLICE, node.node, *bounds)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        """Let an unknown value be unpacked into several."""
        self.generic_visit(node)
        if isinstance(node.target, nodes.Tuple):
            node.node = _apply(UNPACKING, node.node, nodes.Const(_find_shape(node.target)))
        return node

    def visit_With(self, node: nodes.With) -> nodes.Node:
        """Let an unknown value be unpacked into several."""
        self.generic_visit(node)
        pairs = zip(node.targets, node.values, strict=True)
        node.values = [_apply(UNPACKING, value, nodes.Const(_find_shape(target))) for target, value in pairs]
        return node

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        """Run the loop if its items are known. Otherwise write a placeholder that depends on all that it names."""
        if self._loop_depth >= _DEEPEST_LOOP:
            raise TemplateAssertionError("loops are nested too deeply", node.lineno)
        site = nodes.Const(self._number_site(self._positions[id(node)]))
        named = [nodes.Name(name, "load") for name in list_free_names(list_loop_parts(node))]
        self._loop_depth += 1
        self.visit_Macro(node)
        self._loop_depth -= 1
        if node.test:
            node.test = _apply(TRUTH, node.test, nodes.Const(self._number_site(None)))
        # Jinja2 makes a Python name of this, so it cannot hold a space. The underscore keeps it from being exported.
        items = f"_mg_items_{site.value}"
        shape = nodes.Const(_find_shape(node.target))
        assignment = nodes.Assign(nodes.Name(items, "store"), _apply(LOOP_ITEMS, node.iter, site, shape))
        node.iter = nodes.Name(items, "load")
        is_known = nodes.Test(nodes.Name(items, "load"), LOOP_ITEMS, [], [], None, None)
        placeholder = nodes.Output([_apply(OPAQUE_LOOP, nodes.Name(items, "load"), site, nodes.List(named))])
        return [assignment, nodes.If(is_known, [node], [], [placeholder])]


def _find_shape(target: nodes.Node) -> Shape:
    if isinstance(target, nodes.Tuple):
        return tuple(map(_find_shape, target.items))
    return None


def _apply(name: str, subject: Any, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(subject, name, list(arguments), [], None, None)
