"""A quick proof that a template's syntax is sound, for the Jinja that models are usually written in.

Jinja2 takes longer to import than a small manifest takes to check, and a millisecond for each model. So it is asked
only about what this module cannot prove. Each token of a tag becomes one sign, and runs of signs are then replaced
by what they form, until one expression is left.
"""

import re
from functools import lru_cache

_DEEPEST = 12
_LONGEST_TAG = 2000  # This bounds the time that a pattern can take on one tag.
# Jinja refuses a string whose \x, \u, \U or \N escape is incomplete, so those are left to it.
_STRING = r"""'[^'\\]*(?:\\[^xuUN][^'\\]*)*'|"[^"\\]*(?:\\[^xuUN][^"\\]*)*\""""


def _up_to_a_brace(depth: int) -> str:
    """Return a pattern for text in which strings are closed, and braces are paired to that depth."""
    nested = rf"|\{{{_up_to_a_brace(depth - 1)}\}}" if depth else ""
    return rf"""[^'"{{}}]*(?:(?:{_STRING}{nested})[^'"{{}}]*)*"""


_COMMENT = r"#.*?#\}"
_RAW_BLOCK = r"%-?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_CLOSED = rf"(?!%-?\s*raw\b)[{{%]{_up_to_a_brace(3)}\}}\}}?"
# What follows an opening that is not understood is taken whole, as one tag that cannot be proved.
_TAG = re.compile(rf"\{{(?:{_COMMENT}|{_RAW_BLOCK}|({_CLOSED})|([{{%#]).*)", re.DOTALL)
_STRINGS = re.compile(_STRING)
_DELIMITED = re.compile(r"\{[-+]?(?P<value>.*?)-?\}\}|%[-+]?\s*(?P<keyword>\w+)(?P<rest>.*?)-?%\}\}?", re.DOTALL)
_TOKEN = re.compile(r"(?P<n>[A-Za-z_]\w*)|(?P<v>''|(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?!\w))|[=!<>]=|\*\*|//|\S", re.A)

# The signs: n a name, v a literal, c a constant's name, o a binary operator, w two stars, and these.
_SIGNS = {
    **{"and": "&", "or": "&", "not": "!", "in": "i", "is": "s", "if": "?", "else": "e", "**": "w"},
    **dict.fromkeys(("true", "false", "none", "True", "False", "None"), "c"),
    **dict.fromkeys(("==", "!=", "<=", ">=", "<", ">", "+", "*", "/", "//", "%", "~"), "o"),
    **{sign: sign for sign in "()[]{},:.|=-"},
}
# What brackets may hold, with a comma after each item, and the sign that they then become. X is an expression.
_BRACKETS = {
    "(": ((r"(X,)*", "P"), (r"(X,)*(n=X,)*(wX,)?", "A")),  # Parentheses or arguments; only arguments.
    "[": ((r"X,", "L"), (r"(X,)*", "v"), (r"X?:X?,", "S")),  # A list or a subscript; only a list; only a slice.
    "{": ((r"(X:X,)*", "v"),),
}
_INNERMOST = re.compile(r"\([^()\[\]{}]*\)|\[[^()\[\]{}]*\]|\{[^()\[\]{}]*\}")
# A test takes the next word as its argument, unless that is `and`, `or` or `else`.
_OPERAND = re.compile(r"(?!n=)[nvcPL](?:\.n|[PALS])*(?:\|n[PA]?)*(?:s!?[nc][PA]?(?=[&e,:]|$))?")
_CONDITION = re.compile(r"!*-?x(?:(?:[ow-]|!?i|&!*)-?x)*")
_EXPRESSION = re.compile(r"y(?:\?yey)*(?:\?y)?")
# For each statement: the signs that it starts with, and what the rest must come to. y is a condition.
_STATEMENTS = {
    **dict.fromkeys(("if", "elif"), ("", "y")),
    **dict.fromkeys(("else", "endif", "endfor", "endset", "endcall", "break", "continue"), ("", "")),
    "for": ("n(,n)*i", r"y(\?y)?"),
    "set": (r"n(\.n)?=", _EXPRESSION.pattern),
    "do": ("", _EXPRESSION.pattern),
    "call": ("n[PA]", ""),
}
_ALONE, _UNPROVED = "alone", "unproved"
_OPENING = ("if", "for", "set", "call")
# For an open block and a statement that may stand in it, the block that is open afterwards.
_WITHIN_BLOCKS = {
    ("if", "elif"): "if",
    ("if", "else"): "if-else",
    ("for", "else"): "for-else",
    ("if-else", "endif"): "",
    ("for-else", "endfor"): "",
    **{(block, f"end{block}"): "" for block in _OPENING},
}


def is_plainly_sound(template: str) -> bool:
    """True only if Jinja parses the template. False says nothing."""
    blocks: list[str] = []
    for tag, unclosed in _TAG.findall(template):
        if unclosed:
            return False
        role = _role(tag) if tag else _ALONE
        if role == _ALONE:
            continue
        if role in _OPENING and len(blocks) < _DEEPEST:
            blocks.append(role)
            continue
        following = _WITHIN_BLOCKS.get((blocks.pop(), role)) if blocks else None
        if following is None:
            return False
        if following:
            blocks.append(following)
    return not blocks


@lru_cache(maxsize=4096)
def _role(tag: str) -> str:
    """Say what a tag does to the blocks around it. Tags that differ only in their strings are judged once."""
    return _role_without_strings(_STRINGS.sub("''", tag))


@lru_cache(maxsize=4096)
def _role_without_strings(tag: str) -> str:
    parts = _DELIMITED.fullmatch(tag) if len(tag) <= _LONGEST_TAG else None
    if not parts:
        return _UNPROVED
    keyword = parts["keyword"]
    if not keyword:
        return _ALONE if _EXPRESSION.fullmatch(_conditions(_signs(parts["value"]))) else _UNPROVED
    if keyword not in _STATEMENTS:
        return _UNPROVED
    signs = _signs(parts["rest"])
    if keyword == "set" and signs == "n":
        return keyword
    start, rest = _STATEMENTS[keyword]
    started = re.match(start, signs)
    if not started or not re.fullmatch(rest, _conditions(signs[started.end() :])):
        return _UNPROVED
    return _ALONE if keyword in ("set", "do", "break", "continue") else keyword


def _signs(code: str) -> str:
    """Return a sign for each token, and for each pair of brackets with all that it holds. What is unknown is a #."""
    signs = "".join(_SIGNS.get(token[0]) or token.lastgroup or "#" for token in _TOKEN.finditer(code))
    for _ in range(_DEEPEST):
        signs = _INNERMOST.sub(_bracket_sign, signs)
    return signs


def _bracket_sign(brackets: re.Match[str]) -> str:
    items = _EXPRESSION.sub("X", _conditions(brackets[0][1:-1]))
    if items.endswith(","):
        # Only a subscript takes no comma at its end.
        if brackets[0][0] == "[":
            return "v" if re.fullmatch("(X,)+", items) else "#"
    elif items:
        items += ","
    return next((sign for form, sign in _BRACKETS[brackets[0][0]] if re.fullmatch(form, items)), "#")


def _conditions(signs: str) -> str:
    return _CONDITION.sub("y", _OPERAND.sub("x", signs))
