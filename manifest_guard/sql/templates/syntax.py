"""Parses dbt's Jinja, and rewrites Jinja2's tree so that no unknown value passes unnoticed.

The sandbox has hooks for calls, attributes and arithmetic, but Python itself would decide a condition, a comparison, a
slice or a loop. Each of those is turned into one of the filters named here, which `sandbox.py` supplies. Their names
hold a space, so that no template can write one.
"""

from collections.abc import Callable, Iterator
from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

TRUTH = "its truth"
NEGATION = "its negation"
COMPARISON = "its comparison"
CONCATENATION = "its concatenation"
SLICE = "its slice"
UNPACKING = "its parts"
LOOP_ITEMS = "its items"
OPAQUE_LOOP = "its opaque loop"

BRANCHING = (nodes.If, nodes.CondExpr, nodes.For)
"""The nodes that may leave a part of themselves unrun. A site is one of them, in one template."""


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


class TreeRewriter(NodeTransformer):
    """A rewriter of one template's tree."""

    def __init__(self, tree: nodes.Template, number_site: Callable[[int | None], int]) -> None:
        """`number_site` numbers a new site, given its position among the tree's branching nodes if it is one."""
        self._positions = {id(node): position for position, node in enumerate(tree.find_all(BRANCHING))}
        self._number_site = number_site

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        """Leave out `config()`."""
        node.nodes = [child for child in node.nodes if not is_config_call(child)]
        return self.generic_visit(node)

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
        """Compare each operand with the next, as `a < b and b < c`."""
        self.generic_visit(node)
        result = None
        left = node.expr
        for operand in node.ops:
            comparison = _apply(COMPARISON, left, nodes.Const(operand.op), operand.expr)
            if result is None:
                result = comparison
            else:
                result = nodes.And(_apply(TRUTH, result, nodes.Const(self._number_site(None))), comparison)
            left = operand.expr
        assert result is not None
        return result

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
            node.node = _apply(UNPACKING, node.node, nodes.Const(len(node.target.items)))
        return node

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        """Run the loop if its items are known. Otherwise write a placeholder that depends on all that it names."""
        site = nodes.Const(self._number_site(self._positions[id(node)]))
        named = [nodes.Name(name, "load") for name in list_free_names(list_loop_parts(node))]
        self.generic_visit(node)
        if node.test:
            node.test = _apply(TRUTH, node.test, nodes.Const(self._number_site(None)))
        # Jinja2 makes a Python name of this, so it cannot hold a space. The underscore keeps it from being exported.
        items = f"_mg_items_{site.value}"
        assignment = nodes.Assign(nodes.Name(items, "store"), _apply(LOOP_ITEMS, node.iter, site))
        node.iter = nodes.Name(items, "load")
        is_known = nodes.Test(nodes.Name(items, "load"), LOOP_ITEMS, [], [], None, None)
        placeholder = nodes.Output([_apply(OPAQUE_LOOP, nodes.Name(items, "load"), site, nodes.List(named))])
        return [assignment, nodes.If(is_known, [node], [], [placeholder])]


def _apply(name: str, subject: Any, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(subject, name, list(arguments), [], None, None)
