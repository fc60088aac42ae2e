"""The small faults that mutate.py plants: each is one change to one node of a module's syntax tree."""

import ast
import copy
from pathlib import Path
from typing import NamedTuple

OPPOSITES = [(ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn), (ast.Lt, ast.LtE), (ast.Gt, ast.GtE)]
OPPOSITES += [(ast.And, ast.Or), (ast.Add, ast.Sub), (ast.BitOr, ast.BitAnd), ("any", "all"), ("min", "max")]
OPPOSITE = dict(OPPOSITES) | {second: first for first, second in OPPOSITES}


class Mutant(NamedTuple):
    path: Path
    lines: range
    """From the start of its statement: a test that runs none of these cannot see it."""
    position: int
    """Of the node, in the order of `ast.walk`."""
    replacement: ast.AST
    description: str
    word: str
    """The string that it alters, if any."""

    def code(self):
        tree = ast.parse(self.path.read_bytes())
        target, replacement = list(ast.walk(tree))[self.position], self.replacement

        class Planter(ast.NodeTransformer):
            def visit(self, node):
                return ast.copy_location(replacement, node) if node is target else self.generic_visit(node)

        return compile(ast.fix_missing_locations(Planter().visit(tree)), str(self.path), "exec")


def mutants_of(path):
    tree = ast.parse(path.read_bytes())
    spared = {id(inner) for node in ast.walk(tree) for part in _not_behaviour(node) for inner in ast.walk(part)}
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    starts = {id(inner): statement.lineno for statement in statements for inner in ast.walk(statement)}
    for position, node in enumerate(ast.walk(tree)):
        for replacement in () if id(node) in spared else _replacements(node):
            description = f"{path.name}:{node.lineno}: {_brief(node)}  ->  {_brief(replacement)}"
            word = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
            first_line = min(starts[id(node)], node.lineno)  # A decorator stands above its statement's own line.
            yield Mutant(path, range(first_line, node.end_lineno + 1), position, replacement, description, word)


def _not_behaviour(node):
    """Types and docstrings."""
    yield from filter(None, (getattr(node, "annotation", None), getattr(node, "returns", None)))
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or (isinstance(node, ast.Subscript) and ast.unparse(node.value) in ("Literal", "tuple")):
        yield node


def _replacements(node):
    if isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            yield _with(node, ops=[*node.ops[:index], OPPOSITE[type(operator)](), *node.ops[index + 1 :]])
    elif isinstance(node, ast.BoolOp | ast.BinOp) and type(node.op) in OPPOSITE:
        yield _with(node, op=OPPOSITE[type(node.op)]())
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield node.operand
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.Name) and node.id in OPPOSITE:
        yield _with(node, id=OPPOSITE[node.id])
    elif isinstance(node, ast.Expr | ast.AugAssign | ast.Continue | ast.Break | ast.Delete):
        yield ast.Pass()
    elif isinstance(node, ast.Constant):
        yield from (ast.Constant(value) for value in _other_values(node.value))


def _other_values(value):
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value + 1
    elif isinstance(value, str) and " " not in value:  # the wording of messages is not public
        yield f"X{value}"


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _brief(node):
    return " ".join(ast.unparse(node).split())[:70]
