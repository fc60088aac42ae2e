"""Reading Jinja as text, without running it: its pieces, its tokens, and what `is_incremental()` guards.

Unlike Jinja2's own parser, this gives positions and survives broken files. Time is linear in the length of any input.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar

PieceKind = Literal["text", "expression", "statement"]
Tokens = Sequence[re.Match[str]]
_Token = TypeVar("_Token", str, re.Match[str])

# The builds in which a piece can run, as bits: `is_incremental()` false, and true.
FULL, INCREMENTAL = 1, 2
ANY_BUILD = FULL | INCREMENTAL

_STRING = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
# The start of a tag, with its kind and its whitespace control.
_OPENING = re.compile(r"\{([{%#])([-+]?)")
# All that bears on where a tag ends: a string, a stray quote, a brace, or the closer.
_INSIDE_TAG = re.compile(rf"""{_STRING}|%\}}|['"{{}}]""", re.DOTALL)
_END_RAW = re.compile(r"\{%([-+]?)\s*endraw\s*([-+]?)%\}")
# A string, a number, a word or a sign.
TOKEN = re.compile(rf"{_STRING}|\d[\w.]*|\w+|[=!<>]=|\*\*|\S", re.DOTALL)
_KEYWORD = re.compile(r"\w*")
_ASSIGNMENT = re.compile(r"set\s+(\w+)\s*=")
DEPTH_STEP = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_CLOSERS = {"{": "}}", "%": "%}"}
_DEEPEST_CONDITION = 12
_DELIMITERS = {"text": "{}", "expression": "{{{{ {} }}}}", "statement": "{{% {} %}}"}


class Piece(NamedTuple):
    """A stretch of plain text, or one tag, of a template."""

    kind: PieceKind
    text: str
    """For a tag, what stands between its delimiters."""
    builds: int = ANY_BUILD
    start: int = 0
    """Where `text` stands in the template; for a part of an inline `if`, where the tag's whole text does."""

    @property
    def keyword(self) -> str:
        """The first word of a statement, such as `if`. It is empty for any other piece."""
        match = _KEYWORD.match(self.text)
        return match[0] if match and self.kind == "statement" else ""


class _Truth(NamedTuple):
    """The builds in which a condition can be true, and those in which it can be false."""

    true: int = ANY_BUILD
    false: int = ANY_BUILD


_IS_INCREMENTAL = _Truth(INCREMENTAL, FULL)


def find_incremental_branches(raw_code: str) -> list[str]:
    """Return each stretch of a model that runs only when `is_incremental()` is true, without Jinja's comments."""
    if "is_incremental" not in raw_code:
        return []
    branches = []
    for is_incremental_only, run in groupby(pieces_by_build(raw_code), key=lambda piece: piece.builds == INCREMENTAL):
        if is_incremental_only:
            branches.append("".join(_DELIMITERS[piece.kind].format(piece.text) for piece in run).strip())
    return [branch for branch in branches if branch]


def tokens(code: str) -> list[str]:
    """Return the strings, words and signs in the text of a tag."""
    return TOKEN.findall(code)


def tags(template: str) -> Iterator[tuple[bool, Tokens]]:
    """Yield each tag of a template: whether it is a statement, and its tokens with their places in the template."""
    for piece in pieces(template):
        if piece.kind != "text" and piece.text:
            yield piece.kind == "statement", list(TOKEN.finditer(template, piece.start, piece.start + len(piece.text)))


def pieces(template: str) -> Iterator[Piece]:
    """Yield the text and the tags of a template in order.

    Comments are left out. A raw block is text, and so is all that follows a tag which is never closed.
    """
    position = 0
    trims_next = False  # Whether the last tag ended with `-`, which removes the whitespace after it.
    while opening := _OPENING.search(template, position):
        sign, start = opening[1], opening.end()
        if sign == "#":
            end = template.find("#}", start)
        else:
            end = _find_tag_end(template, start, _CLOSERS[sign])
        if end < 0:
            break
        yield from _cut_text(template, position, opening.start(), trims_next, opening[2] == "-")
        code = template[start:end]
        position = end + 2
        trims_next = code.endswith("-")
        start = end - len(code.lstrip())
        if code.endswith(("-", "+")):
            code = code[:-1]
        code = code.strip()

        if sign == "{":
            yield Piece("expression", code, ANY_BUILD, start)
        elif sign == "%" and code != "raw":
            yield Piece("statement", code, ANY_BUILD, start)
        elif sign == "%":
            closing = _END_RAW.search(template, position)
            if not closing:
                break
            yield from _cut_text(template, position, closing.start(), trims_next, closing[1] == "-")
            position = closing.end()
            trims_next = closing[2] == "-"
    yield from _cut_text(template, position, len(template), trims_next, False)


def pieces_by_build(template: str) -> Iterator[Piece]:
    """Yield the pieces of a template, each with the builds in which it can run: full, incremental or both.

    `a if is_incremental() else b` is three pieces.
    """
    builds = ANY_BUILD
    blocks: list[tuple[int, int]] = []  # for each open block: the builds around it, and those left for its `else`
    aliases: dict[str, _Truth] = {}  # such as `{% set is_later = is_incremental() %}`
    for piece in pieces(template):
        keyword = piece.keyword
        if keyword in ("if", "for"):
            blocks.append((builds, builds))
        if blocks and keyword in ("if", "elif", "else"):
            around, left = blocks[-1]
            truth = _read_condition(tokens(piece.text)[1:], aliases)
            blocks[-1] = around, left & truth.false
            evaluated_in = around if keyword == "else" else left
            yield Piece(piece.kind, piece.text, evaluated_in, piece.start)
            builds = left & truth.true
            continue
        if blocks and keyword in ("endif", "endfor"):
            builds = blocks.pop()[0]
        elif keyword == "set" and (assignment := _ASSIGNMENT.match(piece.text)):
            value = _read_condition(tokens(piece.text[assignment.end() :]), aliases)
            aliases[assignment[1]] = _Truth() if blocks else value
        if piece.kind == "expression" and "if" in piece.text:
            yield from _split_inline_if(piece._replace(builds=builds), aliases)
        else:
            yield Piece(piece.kind, piece.text, builds, piece.start)


def _cut_text(template: str, start: int, end: int, trim_start: bool, trim_end: bool) -> Iterator[Piece]:
    """Yield the text between two tags, unless trimming its whitespace leaves nothing."""
    text = template[start:end]
    if trim_start:
        text = text.lstrip()
    start = end - len(text)
    if trim_end:
        text = text.rstrip()
    if text:
        yield Piece("text", text, ANY_BUILD, start)


def _find_tag_end(template: str, start: int, closer: str) -> int:
    """Return where a tag closes, outside strings and dict literals, or -1 if it never does."""
    depth = 0
    for match in _INSIDE_TAG.finditer(template, start):
        found = match[0]
        if not depth and template.startswith(closer, match.start()):
            return match.start()
        if found in ("'", '"'):
            break
        if found in ("{", "}"):
            depth = max(0, depth + DEPTH_STEP[found])
    return -1


def _split_inline_if(piece: Piece, aliases: dict[str, _Truth]) -> Iterator[Piece]:
    """Yield the condition and each value of `a if is_incremental() else b`. Yield any other expression as it is."""
    parts = split(tokens(piece.text), "if")
    if len(parts) != 2:
        yield piece
        return
    value = parts[0]
    condition, *otherwise = split(parts[1], "else")
    truth = _read_condition(condition, aliases)
    if truth == _Truth():
        yield piece
        return
    yield piece._replace(text=" ".join(condition))
    yield piece._replace(text=" ".join(value), builds=piece.builds & truth.true)
    for words in otherwise:
        yield piece._replace(text=" ".join(words), builds=piece.builds & truth.false)


def split(words: Sequence[_Token], separator: str) -> list[list[_Token]]:
    """Cut the words or tokens at each `separator` that no bracket encloses."""
    parts: list[list[_Token]] = [[]]
    depth = 0
    for token in words:
        word = token if isinstance(token, str) else token[0]
        depth += DEPTH_STEP.get(word, 0)
        if word == separator and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _read_condition(words: list[str], aliases: dict[str, _Truth], depth: int = 0) -> _Truth:
    """Return the builds in which a condition can be true, and can be false. Where it is not understood, that is all."""
    if words in (["is_incremental", "(", ")"], ["dbt", ".", "is_incremental", "(", ")"]):
        return _IS_INCREMENTAL
    if len(words) < 2:
        return aliases.get("".join(words), _Truth())
    if depth > _DEEPEST_CONDITION or len(split(words, "if")) > 1:
        return _Truth()
    for operator in ("or", "and"):
        if len(parts := split(words, operator)) > 1:
            return _combine(operator, [_read_condition(part, aliases, depth + 1) for part in parts])
    if words[0] == "not":
        return _negate(_read_condition(words[1:], aliases, depth + 1))
    if words[-2] in ("==", "is", "!=") and words[-1].lower() in ("true", "false"):
        inner = _read_condition(words[:-2], aliases, depth + 1)
        if inner not in (_IS_INCREMENTAL, _negate(_IS_INCREMENTAL)):  # `x or y` need not be a boolean
            return _Truth()
        if words[-1].lower() == "false":
            inner = _negate(inner)
        if words[-2] == "!=":
            inner = _negate(inner)
        return inner
    if words[0] == "(" and split(words, ")")[1:] == [[]]:  # The whole condition is in one pair of brackets.
        return _read_condition(words[1:-1], aliases, depth + 1)
    return _Truth()


def _negate(truth: _Truth) -> _Truth:
    return _Truth(truth.false, truth.true)


def _combine(operator: str, parts: list[_Truth]) -> _Truth:
    """Return the truth of some conditions that are joined by `and`, or by `or`."""
    if operator == "or":
        return _negate(_combine("and", [_negate(part) for part in parts]))
    true, false = ANY_BUILD, 0
    for part in parts:
        true, false = true & part.true, false | part.false
    return _Truth(true, false)
