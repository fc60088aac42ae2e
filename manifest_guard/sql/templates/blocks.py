"""A template as a tree of statements."""

from collections.abc import Iterator
from functools import lru_cache

from manifest_guard.manifest.jinja import Piece, pieces
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.syntax import Parser, Tree, expression_tree

Block = tuple[Tree, ...]


@lru_cache(maxsize=512)
def template_tree(template: str) -> Block:
    """Jinja itself turns every line ending into a line feed."""
    block, _ = _block(pieces(template.replace("\r\n", "\n").replace("\r", "\n")), ())
    return block


def _block(stream: Iterator[Piece], closers: tuple[str, ...]) -> tuple[Block, Piece]:
    statements: list[Tree] = []
    for piece in stream:
        if piece.kind == "text":
            statements.append(("text", piece.text))
        elif piece.kind == "expression":
            statements.append(("output", _expression(piece.text)))
        elif piece.keyword in closers:
            return tuple(statements), piece
        else:
            statements.append(_statement(piece, stream))
    if closers:
        raise UnreadableError("its Jinja could not be parsed")
    return tuple(statements), Piece("text", "")


def _expression(code: str) -> Tree:
    """`config()` writes nothing, and what it sets is in the manifest. It is most of a project's Jinja."""
    if code.startswith(("config(", "config (")) and code.endswith(")") and "~" not in code:
        return "constant", ""
    return expression_tree(code)


def _statement(piece: Piece, stream: Iterator[Piece]) -> Tree:
    keyword, rest = piece.keyword, _rest(piece)
    if keyword == "if":
        return _branches(piece, stream)
    if keyword == "for":
        return _loop(Parser(rest), stream)
    if keyword == "set":
        return _assignment(Parser(rest), stream)
    if keyword == "do":
        return "do", expression_tree(rest)
    if keyword in ("macro", "test", "data_test"):
        parser = Parser(rest)
        name = parser.take()
        parser.expect("(")
        return "macro", name, parser.arguments(), _block(stream, (f"end{keyword}",))[0]
    if keyword == "snapshot":
        return "if", ("constant", True), _block(stream, ("endsnapshot",))[0], ()
    if keyword == "call":
        return "call", rest, _block(stream, ("endcall",))[0]
    raise UnreadableError("it uses a Jinja statement that is not known")


def _rest(piece: Piece) -> str:
    return piece.text[len(piece.keyword) :].removesuffix(":")


def _branches(piece: Piece, stream: Iterator[Piece]) -> Tree:
    body, closer = _block(stream, ("elif", "else", "endif"))
    otherwise: Block = ()
    if closer.keyword == "elif":
        otherwise = (_branches(closer, stream),)
    elif closer.keyword == "else":
        otherwise = _block(stream, ("endif",))[0]
    return "if", expression_tree(_rest(piece)), body, otherwise


def _targets(parser: Parser) -> tuple[str, ...]:
    is_enclosed = parser.skip("(")
    names = [parser.take()]
    while parser.skip(","):
        names.append(parser.take())
    if is_enclosed:
        parser.expect(")")
    return tuple(names)


def _loop(parser: Parser, stream: Iterator[Piece]) -> Tree:
    names = _targets(parser)
    parser.expect("in")
    items = parser.alternatives()
    condition = parser.finished(parser.expression() if parser.skip("if") else ("constant", True))
    body, closer = _block(stream, ("else", "endfor"))
    otherwise = _block(stream, ("endfor",))[0] if closer.keyword == "else" else ()
    return "for", names, items, condition, body, otherwise


def _assignment(parser: Parser, stream: Iterator[Piece]) -> Tree:
    names = _targets(parser)
    attribute = parser.take() if parser.skip(".") else ""
    if parser.skip("="):
        return "set", names, attribute, parser.finished(parser.sequence())
    captured = parser.filtered(("capture", _block(stream, ("endset",))[0]))
    return "set", names, attribute, parser.finished(captured)
