"""Reading Jinja as text, without running it. Time is linear in the length of any input."""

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
_OPENING = re.compile(r"\{([{%#])([-+]?)")
_INSIDE_TAG = re.compile(rf"""{_STRING}|%\}}|['"{{}}]""", re.DOTALL)
_END_RAW = re.compile(r"\{%([-+]?)\s*endraw\s*([-+]?)%\}")
TOKEN = re.compile(rf"{_STRING}|\d[\w.]*|\w+|[=!<>]=|\*\*|\S", re.DOTALL)
_KEYWORD = re.compile(r"\w*")
_ASSIGNMENT = re.compile(r"set\s+(\w+)\s*=")
DEPTH_STEP = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_DEEPEST_CONDITION = 12
_DELIMITERS = {"text": "{}", "expression": "{{{{ {} }}}}", "statement": "{{% {} %}}"}


class Piece(NamedTuple):
    kind: PieceKind
    text: str
    """For a tag, what stands between its delimiters."""
    builds: int = ANY_BUILD
    start: int = 0
    """Where `text` stands in the template; for a part of an inline `if`, where the tag's whole text does."""

    @property
    def keyword(self) -> str:
        """The first word of a statement."""
        match = _KEYWORD.match(self.text)
        return match[0] if match and self.kind == "statement" else ""


class _Outcomes(NamedTuple):
    """The builds in which a condition can be true, and those in which it can be false."""

    true: int = ANY_BUILD
    false: int = ANY_BUILD


_IS_INCREMENTAL = _Outcomes(INCREMENTAL, FULL)


def find_incremental_branches(raw_code: str) -> list[str]:
    """Each stretch of a model that runs only when `is_incremental()` is true, without Jinja's comments."""
    if "is_incremental" not in raw_code:
        return []
    runs = groupby(pieces_by_build(raw_code), key=lambda piece: piece.builds == INCREMENTAL)
    texts = ("".join(_DELIMITERS[piece.kind].format(piece.text) for piece in run) for only, run in runs if only)
    return [text.strip() for text in texts if text.strip()]


def tokens(code: str) -> list[str]:
    """The strings, words and signs in the text of a tag."""
    return TOKEN.findall(code)


def tags(template: str) -> Iterator[tuple[bool, Tokens]]:
    """Each tag: whether it is a statement, and its tokens with their places in the template."""
    for piece in pieces(template):
        if piece.kind != "text" and piece.text:
            yield piece.kind == "statement", list(TOKEN.finditer(template, piece.start, piece.start + len(piece.text)))


def pieces(template: str) -> Iterator[Piece]:
    """Text and tags in order. Comments are left out; a raw block, or the rest after an unclosed tag, is text."""
    position, trim = 0, False
    while opening := _OPENING.search(template, position):
        sign, start = opening[1], opening.end()
        end = template.find("#}", start) if sign == "#" else _tag_end(template, start, "}}" if sign == "{" else "%}")
        if end < 0:
            break
        yield from _text(template, position, opening.start(), trim, opening[2] == "-")
        code, position = template[start:end], end + 2
        trim, start = code.endswith("-"), end - len(code.lstrip())
        code = (code[:-1] if code.endswith(("-", "+")) else code).strip()
        if sign == "%" and code == "raw":
            if not (closing := _END_RAW.search(template, position)):
                break
            yield from _text(template, position, closing.start(), trim, closing[1] == "-")
            position, trim = closing.end(), closing[2] == "-"
        elif sign != "#":
            yield Piece("expression" if sign == "{" else "statement", code, ANY_BUILD, start)
    yield from _text(template, position, len(template), trim, False)


def pieces_by_build(template: str) -> Iterator[Piece]:
    """As `pieces`, each with the builds in which it can run. `a if is_incremental() else b` is three pieces."""
    builds = ANY_BUILD
    blocks: list[tuple[int, int]] = []  # for each open block: the builds around it, and those left for its `else`
    aliases: dict[str, _Outcomes] = {}
    for piece in pieces(template):
        keyword = piece.keyword
        if keyword in ("if", "for"):
            blocks.append((builds, builds))
        if blocks and keyword in ("if", "elif", "else"):
            around, left = blocks[-1]
            outcomes = _outcomes(tokens(piece.text)[1:], aliases)
            blocks[-1] = around, left & outcomes.false
            yield Piece(piece.kind, piece.text, around if keyword == "else" else left, piece.start)
            builds = left & outcomes.true
            continue
        if blocks and keyword in ("endif", "endfor"):
            builds = blocks.pop()[0]
        elif keyword == "set" and (assignment := _ASSIGNMENT.match(piece.text)):
            value = _outcomes(tokens(piece.text[assignment.end() :]), aliases)
            aliases[assignment[1]] = _Outcomes() if blocks else value
        if piece.kind == "expression" and "if" in piece.text:
            yield from _inline_branches(piece._replace(builds=builds), aliases)
        else:
            yield Piece(piece.kind, piece.text, builds, piece.start)


def _text(template: str, start: int, end: int, trim_start: bool, trim_end: bool) -> Iterator[Piece]:
    text = template[start:end].lstrip() if trim_start else template[start:end]
    if kept := text.rstrip() if trim_end else text:
        yield Piece("text", kept, ANY_BUILD, end - len(text))


def _tag_end(template: str, start: int, closer: str) -> int:
    """Where the tag closes, outside strings and dict literals; -1 if it never does."""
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


def _inline_branches(piece: Piece, aliases: dict[str, _Outcomes]) -> Iterator[Piece]:
    value, *rest = split(tokens(piece.text), "if")
    condition, *otherwise = split(rest[0], "else") if len(rest) == 1 else [[]]
    outcomes = _outcomes(condition, aliases)
    if outcomes == _Outcomes():
        yield piece
        return
    yield piece._replace(text=" ".join(condition))
    yield piece._replace(text=" ".join(value), builds=piece.builds & outcomes.true)
    for words in otherwise:
        yield piece._replace(text=" ".join(words), builds=piece.builds & outcomes.false)


def split(words: Sequence[_Token], separator: str) -> list[list[_Token]]:
    """Cut at each `separator` that no bracket encloses."""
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


def _outcomes(words: list[str], aliases: dict[str, _Outcomes], depth: int = 0) -> _Outcomes:
    if words in (["is_incremental", "(", ")"], ["dbt", ".", "is_incremental", "(", ")"]):
        return _IS_INCREMENTAL
    if len(words) < 2:
        return aliases.get("".join(words), _Outcomes())
    if depth > _DEEPEST_CONDITION or len(split(words, "if")) > 1:
        return _Outcomes()
    for operator in ("or", "and"):
        if len(parts := split(words, operator)) > 1:
            return _joined(operator, [_outcomes(part, aliases, depth + 1) for part in parts])
    if words[0] == "not":
        return _negated(_outcomes(words[1:], aliases, depth + 1))
    if words[-2] in ("==", "is", "!=") and words[-1].lower() in ("true", "false"):
        inner = _outcomes(words[:-2], aliases, depth + 1)
        if inner not in (_IS_INCREMENTAL, _negated(_IS_INCREMENTAL)):  # `x or y` need not be a boolean
            return _Outcomes()
        return inner if (words[-2] == "!=") == (words[-1].lower() == "false") else _negated(inner)
    if words[0] == "(" and split(words, ")")[1:] == [[]]:
        return _outcomes(words[1:-1], aliases, depth + 1)
    return _Outcomes()


def _negated(outcomes: _Outcomes) -> _Outcomes:
    return _Outcomes(outcomes.false, outcomes.true)


def _joined(operator: str, parts: list[_Outcomes]) -> _Outcomes:
    if operator == "or":
        return _negated(_joined("and", [_negated(part) for part in parts]))
    true, false = ANY_BUILD, 0
    for part in parts:
        true, false = true & part.true, false | part.false
    return _Outcomes(true, false)
