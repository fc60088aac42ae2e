"""What can be said of a piece of template without running it: a digest, its words, and what it may change."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jinja2 import nodes

from manifest_guard.sql.templates.syntax import (
    BRANCHING,
    is_config_call,
    list_free_names,
    list_loop_parts,
    read_member_name,
)
from manifest_guard.sql.templates.values import MUTATORS

_WORD_OR_STAR = re.compile(r"\w+|(?<!\()\*")  # That of `count(*)` reads no column.
# No var decides a condition that reads only these.
_SAME_IN_EVERY_RUN = frozenset(("execute", "is_incremental", "adapter", "target", "flags"))
# A line that opens a string and does not close it. The indentation of the next is then part of the SQL.
_OPEN_STRING = re.compile(
    r"""\$\w*\$|'{3}|"{3}|\\|^(?:[^'"\n]|'[^'\n]*'|"[^"\n]*")*(?:'[^'\n]*|"[^"\n]*)$""", re.MULTILINE
)

_Path = tuple[str, ...]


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
    changed: list[_Path]
    """The path to each value that it may change, such as `("ns", "total")`."""
    passed: list[_Path]
    """The path to each value that it gives to a call, or gives another name."""
    changes_own_name: bool
    """Whether it changes a value under a name of its own, which may then be any of those that it passes."""
    calls_by_name: bool
    """Whether it calls a macro whose name is not written out."""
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
    changed: list[_Path] = []
    passed: list[_Path] = []
    own_names = set()
    calls_by_name = False
    for node in _walk([loop.target, *parts]):
        if isinstance(node, nodes.NSRef):
            changed.append((node.name, node.attr))
        elif isinstance(node, nodes.Name) and node.ctx != "load":
            own_names.add(node.name)
        elif isinstance(node, nodes.Getattr | nodes.Getitem) and read_member_name(node) in MUTATORS:
            changed += _list_paths([node.node])
        elif isinstance(node, nodes.Call) and _is_call_by_name(node):
            calls_by_name = True
        passed += _list_paths(_list_passed(node))

    free_names = list_free_names(parts)
    return LoopOutline(
        outline=outline([nodes.For(loop.target, nodes.Const(None), loop.body, loop.else_, loop.test, loop.recursive)]),
        free_names=free_names,
        changed=changed,
        passed=passed,
        changes_own_name=any(path[0] in own_names for path in changed),
        calls_by_name=calls_by_name,
        returns="return" in free_names,
        shape=_find_shape(loop),
    )


def _is_call_by_name(call: nodes.Call) -> bool:
    """Return True for such as `package[name]()` and `adapter.dispatch(name)`."""
    if read_member_name(call.node) == "dispatch":
        return not call.args or not isinstance(call.args[0], nodes.Const)
    return isinstance(call.node, nodes.Getitem) and read_member_name(call.node) is None


def _list_passed(node: nodes.Node) -> Sequence[nodes.Node]:
    """Return the expressions whose values a statement or a call gives another name."""
    if isinstance(node, nodes.Assign):
        return [node.node]
    if isinstance(node, nodes.For):
        return [node.iter]
    if isinstance(node, nodes.With):
        return node.values
    if isinstance(node, nodes.Call):
        return list(node.iter_child_nodes(exclude=("node",)))
    return ()


def _list_paths(expressions: Iterable[nodes.Node]) -> list[_Path]:
    """Return each name, with the attribute that is read of it, of which these expressions may give a part."""
    paths: list[_Path] = []
    for node in expressions:
        if isinstance(node, nodes.Name):
            paths.append((node.name,))
        elif isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name):
            paths.append((node.node.name, node.attr))
        elif isinstance(node, nodes.Getitem):
            paths += _list_paths([node.node])
        elif not isinstance(node, nodes.Compare | nodes.Concat | nodes.Test | nodes.Not):  # These give a truth or text.
            paths += _list_paths(node.iter_child_nodes())
    return paths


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


def outline_without_fixed_sql(tree: nodes.Template) -> Outline:
    """Return the outline of a template without the SQL that stands outside all of its tags, which every pass writes."""
    pieces: list[nodes.Node] = []
    for statement in tree.body:
        if isinstance(statement, nodes.Output):
            pieces += [part for part in statement.nodes if not isinstance(part, nodes.TemplateData)]
        else:
            pieces.append(statement)
    return outline(pieces)


def outline(pieces: Sequence[nodes.Node]) -> Outline:
    """Return the outline of some code."""
    sql = []
    names: set[str] = set()
    words = set()
    for node in _walk(pieces):
        if isinstance(node, nodes.TemplateData):
            sql.append(node.data)
            words.update(_WORD_OR_STAR.findall(node.data.lower()))
            continue
        names.update(value for _, value in node.iter_fields() if isinstance(value, str))
        if isinstance(node, nodes.Const):
            words.update(_WORD_OR_STAR.findall(str(node.value).lower()))
    spelling = _spell(list(pieces))
    if not _OPEN_STRING.search("".join(sql)):
        spelling = _drop_indentation(spelling)
    return Outline(hash(spelling), frozenset(names), frozenset(words))


def drop_layout(sql: str) -> str:
    """Return SQL without its indentation and blank lines, or as it is if a string in it may span lines."""
    return sql if _OPEN_STRING.search(sql) else _drop_indentation(sql).strip()


def _drop_indentation(text: str) -> str:
    """Return a text with one line feed for each run of space that holds any."""
    first, *rest = text.split("\n")
    if not rest:
        return first
    middle = [line.strip() for line in rest[:-1] if line.strip()]
    return "\n".join([first.rstrip(), *middle, rest[-1].lstrip()])


def _spell(value: object) -> str:
    """Return a text for a node, a list of nodes or a node's field. NUL sets the Jinja apart from the SQL."""
    if isinstance(value, nodes.TemplateData):
        return value.data
    if isinstance(value, nodes.Output):
        return _spell(value.nodes)
    if isinstance(value, nodes.Node):
        fields = "\0,".join(_spell(field) for _, field in value.iter_fields())
        return f"\0{type(value).__name__}({fields}\0)"
    if isinstance(value, list):
        return "".join(_spell(item) for item in value if not is_config_call(item))
    return repr(value)


def _walk(pieces: Sequence[nodes.Node]) -> Iterator[nodes.Node]:
    """Yield each node of some code, parents first, without `config()`."""
    for piece in pieces:
        if not is_config_call(piece):
            yield piece
            yield from _walk(list(piece.iter_child_nodes()))
