"""What can be said of a piece of template without running it: a digest, its words, and what it may change."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jinja2 import nodes

from manifest_guard.sql.templates.syntax import BRANCHING, is_config_call, list_free_names, list_loop_parts
from manifest_guard.sql.templates.values import MUTATORS

_WORD_OR_STAR = re.compile(r"\w+|(?<!\()\*")  # That of `count(*)` reads no column.
# No var decides a condition that reads only these.
_SAME_IN_EVERY_RUN = frozenset(("execute", "is_incremental", "adapter", "target", "flags"))


class Outline(NamedTuple):
    """A piece of template that is not run."""

    digest: int
    """It differs with any edit but to indentation, blank lines and Jinja's comments."""
    names: frozenset[str]
    """Each name, attribute and string in its Jinja. Any macro that it calls is among them."""
    words: frozenset[str]
    """The words of its SQL and its strings in lower case, and any `*`."""


class LoopOutline(NamedTuple):
    """A loop that is not run, since its items are not known."""

    outline: Outline
    free_names: list[str]
    """The names that it reads, in the order in which the rewritten loop passes their values."""
    changed: list[tuple[str, ...]]
    """The path to each value that it may change, such as `("ns", "total")`."""
    passed: list[tuple[str, ...]]
    """The path to each value that it gives to a call, or gives another name."""
    returns: bool
    """Whether it may end the macro that it is in."""
    shape: str
    """What it writes, with `{}` for the unknown part. A comma at either end is kept, so that the SQL still parses."""


class BranchOutline(NamedTuple):
    """The two ways in which a condition or a loop can go."""

    if_entered: Outline
    otherwise: Outline
    may_follow_setting: bool
    """False if no var and no target's name can decide the way."""


def find_branching_node(tree: nodes.Template, position: int) -> nodes.Node:
    """Return the condition or loop at this position, as `TreeRewriter` counts them."""
    return list(tree.find_all(BRANCHING))[position]


def outline_branch(tree: nodes.Template, position: int) -> BranchOutline:
    """Return the outline of the condition or loop at this position."""
    node = find_branching_node(tree, position)
    test: nodes.Node
    entered: Sequence[nodes.Node]
    otherwise: Sequence[nodes.Node]
    if isinstance(node, nodes.For):
        test, entered, otherwise = node.iter, node.body, node.else_
    elif isinstance(node, nodes.CondExpr):
        test, entered, otherwise = node.test, [node.expr1], list(filter(None, [node.expr2]))
    else:
        assert isinstance(node, nodes.If)
        test, entered, otherwise = node.test, node.body, _list_later_branches(tree, node)

    condition = outline([test])
    reads_only_fixed = _SAME_IN_EVERY_RUN.issuperset(list_free_names([test])) and "name" not in condition.names
    sides = [outline(side) for side in (entered, otherwise)]
    first, second = (side._replace(digest=hash((condition.digest, side.digest))) for side in sides)
    return BranchOutline(first, second, may_follow_setting=not reads_only_fixed)


def _list_later_branches(tree: nodes.Template, node: nodes.If) -> list[nodes.Node]:
    """Return what follows when a condition is false. For an `elif`, Jinja2 keeps that in its `if`."""
    for chain in tree.find_all(nodes.If):
        for position, branch in enumerate(chain.elif_):
            if branch is node:
                return [*chain.elif_[position + 1 :], *chain.else_]
    return [*node.elif_, *node.else_]


def outline_loop(tree: nodes.Template, position: int) -> LoopOutline:
    """Return the outline of the loop at this position."""
    loop = find_branching_node(tree, position)
    assert isinstance(loop, nodes.For)
    parts = list_loop_parts(loop)
    changed: list[tuple[str, ...]] = []
    passed: list[tuple[str, ...]] = []
    for node in _walk(parts):
        if isinstance(node, nodes.NSRef):
            changed.append((node.name, node.attr))
        elif isinstance(node, nodes.Assign):
            passed.append(_find_path(node.node))
        elif isinstance(node, nodes.Call):
            if isinstance(node.node, nodes.Getattr) and node.node.attr in MUTATORS:
                changed.append(_find_path(node.node.node))
            else:
                passed += [_find_path(given) for given in (*node.args, *(keyword.value for keyword in node.kwargs))]

    free_names = list_free_names(parts)
    return LoopOutline(
        outline=outline([loop.target, *parts]),
        free_names=free_names,
        changed=list(filter(None, changed)),
        passed=list(filter(None, passed)),
        returns="return" in free_names,
        shape=_find_shape(loop),
    )


def _find_shape(loop: nodes.For) -> str:
    """Return the `shape` of a loop. It is only a space for one that writes nothing else."""
    written = "".join(map(_read_fixed_text, loop.body))
    if not written.strip() and not loop.else_:
        return written[:1]
    before = after = ""
    if written[:1].isspace() or written.startswith(","):
        before = " , " if written.lstrip().startswith(",") else " "
    if written[-1:].isspace() or written.endswith(","):
        after = " , " if written.rstrip().endswith(",") else " "
    return before + "{}" + after


def _read_fixed_text(statement: nodes.Node) -> str:
    """Return the text that a statement writes, with `?` for each part that depends on more than whether it runs."""
    if isinstance(statement, nodes.Output):
        return "".join(part.data if isinstance(part, nodes.TemplateData) else "?" for part in statement.nodes)
    if isinstance(statement, nodes.Assign | nodes.AssignBlock | nodes.ExprStmt | nodes.Break | nodes.Continue):
        return ""
    if not isinstance(statement, nodes.If | nodes.For):
        return "?"
    others = [*getattr(statement, "elif_", ()), *statement.else_]
    written = "".join(map(_read_fixed_text, [*statement.body, *others]))
    # A comma that is written on a condition stands only between the turns.
    if written.strip() and (others or written.strip() == ","):
        return "?"
    return written


def _find_path(node: nodes.Node) -> tuple[str, ...]:
    """Return the name and the attributes that lead to a value, as far as they are written out."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name):
        return node.node.name, node.attr
    if isinstance(node, nodes.Getattr | nodes.Getitem):
        return _find_path(node.node)
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):  # As in `lists.get(key).append(item)`.
        return _find_path(node.node.node)
    return ()


def outline(pieces: Sequence[nodes.Node], *, with_sql: bool = True) -> Outline:
    """Return the outline of some code. Without `with_sql`, its digest is of the Jinja alone."""
    names: set[str] = set()
    words = set()
    for node in _walk(pieces):
        if isinstance(node, nodes.TemplateData):
            words.update(_WORD_OR_STAR.findall(node.data.lower()))
            continue
        names.update(value for _, value in node.iter_fields() if isinstance(value, str))
        if isinstance(node, nodes.Const):
            words.update(_WORD_OR_STAR.findall(str(node.value).lower()))
    return Outline(hash(_spell(list(pieces), with_sql=with_sql)), frozenset(names), frozenset(words))


def _spell(value: object, *, with_sql: bool) -> str:
    """Return a text for a node, a list of nodes or a node's field."""
    if isinstance(value, nodes.TemplateData):
        lines = value.data.split("\n") if with_sql else []
        return "".join(f"{line.strip()}\n" for line in lines if line.strip())
    if isinstance(value, nodes.Output):
        return "".join(_spell(part, with_sql=with_sql) for part in value.nodes if not is_config_call(part))
    if isinstance(value, nodes.Node):
        fields = ",".join(_spell(field, with_sql=with_sql) for _, field in value.iter_fields())
        return f"{type(value).__name__}({fields})"
    if isinstance(value, list):
        return "".join(_spell(item, with_sql=with_sql) for item in value)
    return repr(value)


def _walk(pieces: Sequence[nodes.Node]) -> Iterator[nodes.Node]:
    """Yield each node of some code, parents first, without `config()`."""
    for piece in pieces:
        if not is_config_call(piece):
            yield piece
            yield from _walk(list(piece.iter_child_nodes()))
