"""A quick proof that a template's syntax is sound, for the Jinja that models are usually written in.

Jinja2 takes longer to import than a small manifest takes to check, and a millisecond for each model. So it is asked
only about what this module cannot prove.

Each token of a tag becomes one character, its sign. Runs of signs are then replaced by the sign of what they form,
until one expression is left. So `ref('a') | upper` goes from `n(v)|n` to `nP|n`, `x`, `y` and at last `X`.

    Tokens      n  a name                 v  a literal            c  true, false or none
                o  a binary operator      w  `**`                 &  `and` or `or`
                !  `not`                  i  `in`                 s  `is`
                ?  `if`                   e  `else`               #  anything that is not understood
                Brackets and the characters , : . | = - are their own signs.
    Brackets    P  parentheses that can be a value or a call's arguments      A  only arguments
                L  square brackets that can be a list or a subscript          S  only a slice
                v  only a list, or a mapping
    Larger      x  an operand, with its attributes, calls, filters and test
                y  a condition: operands joined by operators
                X  an expression: conditions joined by `if` and `else`
"""

import re
from functools import lru_cache

_MAX_DEPTH = 12  # Blocks or brackets that nest deeper are left to Jinja2.
_LONGEST_TAG = 2000  # This bounds the time that a pattern can take on one tag.
# A quoted string. Jinja refuses one whose \x, \u, \U or \N escape is incomplete, so those are left to it.
_STRING = r"""'[^'\\]*(?:\\[^xuUN][^'\\]*)*'|"[^"\\]*(?:\\[^xuUN][^"\\]*)*\""""


def _build_balanced_pattern(depth: int) -> str:
    """Return a pattern for text in which strings are closed, and braces are paired to that depth."""
    enclosed = _STRING
    if depth:
        enclosed += rf"|\{{{_build_balanced_pattern(depth - 1)}\}}"
    return rf"""[^'"{{}}]*(?:(?:{enclosed})[^'"{{}}]*)*"""


# These three start after the opening brace of a tag.
_COMMENT = r"#.*?#\}"
_RAW_BLOCK = r"%-?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_CLOSED_TAG = rf"(?!%-?\s*raw\b)[{{%]{_build_balanced_pattern(3)}\}}\}}?"
# The first group is a closed tag, less its opening brace. The second is set for an opening that is not understood,
# which takes the rest of the template with it. A comment or a raw block sets neither.
_TAG = re.compile(rf"\{{(?:{_COMMENT}|{_RAW_BLOCK}|({_CLOSED_TAG})|([{{%#]).*)", re.DOTALL)
_STRINGS = re.compile(_STRING)
# The inside of such a tag: the `value` of `{{ ... }}`, or the `keyword` and the `rest` of `{% ... %}`.
_TAG_PARTS = re.compile(r"\{[-+]?(?P<value>.*?)-?\}\}|%[-+]?\s*(?P<keyword>\w+)(?P<rest>.*?)-?%\}\}?", re.DOTALL)
# One token of a tag whose strings were emptied. The name of the group that matches is its sign.
_TOKEN = re.compile(r"(?P<n>[A-Za-z_]\w*)|(?P<v>''|(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?!\w))|[=!<>]=|\*\*|//|\S", re.A)
_SIGN_OF_TOKEN = {
    "and": "&",
    "or": "&",
    "not": "!",
    "in": "i",
    "is": "s",
    "if": "?",
    "else": "e",
    "**": "w",
    **dict.fromkeys(("true", "false", "none", "True", "False", "None"), "c"),
    **dict.fromkeys(("==", "!=", "<=", ">=", "<", ">", "+", "*", "/", "//", "%", "~"), "o"),
    **{sign: sign for sign in "()[]{},:.|=-"},
}

# The patterns from here on match signs, not text.
_INNERMOST_BRACKETS = re.compile(r"\([^()\[\]{}]*\)|\[[^()\[\]{}]*\]|\{[^()\[\]{}]*\}")
# For each opening bracket: what it may hold, with a comma after each item, and the sign that the whole then becomes.
_BRACKET_FORMS = {
    "(": ((r"(X,)*", "P"), (r"(X,)*(n=X,)*(wX,)?", "A")),
    "[": ((r"X,", "L"), (r"(X,)*", "v"), (r"X?:X?,", "S")),
    "{": ((r"(X:X,)*", "v"),),
}
_OPERAND = re.compile(
    r"(?!n=)[nvcPL]"  # It starts with a value, which the name of a keyword argument is not.
    r"(?:\.n|[PALS])*"  # Attributes, calls and subscripts follow.
    r"(?:\|n[PA]?)*"  # Filters follow those.
    r"(?:s!?[nc][PA]?(?=[&e,:]|$))?"  # A test takes any next word but `and`, `or` or `else` as its argument.
)
_CONDITION = re.compile(r"!*-?x(?:(?:[ow-]|!?i|&!*)-?x)*")
_EXPRESSION = re.compile(r"y(?:\?yey)*(?:\?y)?")
# For each statement: the signs that follow its keyword, and what the rest must come to.
_STATEMENT_FORMS = {
    **dict.fromkeys(("if", "elif"), ("", "y")),
    **dict.fromkeys(("else", "endif", "endfor", "endset", "endcall", "break", "continue"), ("", "")),
    "for": ("n(,n)*i", r"y(\?y)?"),
    "set": (r"n(\.n)?=", _EXPRESSION.pattern),
    "do": ("", _EXPRESSION.pattern),
    "call": ("n[PA]", ""),
}

# A tag's role is its keyword if it opens, continues or closes a block. Otherwise it is one of these two.
_ALONE = "alone"
_UNPROVED = "unproved"
_OPENING_KEYWORDS = ("if", "for", "set", "call")
# For an open block and a statement that may stand in it, the block that is open afterwards. Empty means closed.
_BLOCK_AFTER = {
    ("if", "elif"): "if",
    ("if", "else"): "if-else",
    ("for", "else"): "for-else",
    ("if-else", "endif"): "",
    ("for-else", "endfor"): "",
    **{(block, f"end{block}"): "" for block in _OPENING_KEYWORDS},
}


def is_plainly_sound(template: str) -> bool:
    """Return True if the template is proved to be valid Jinja. False means only that it was not proved."""
    open_blocks: list[str] = []
    for tag, unclosed in _TAG.findall(template):
        if unclosed:
            return False
        if not tag:  # This is a comment or a raw block.
            continue
        role = _find_role(tag)
        if role == _ALONE:
            continue
        if role in _OPENING_KEYWORDS and len(open_blocks) < _MAX_DEPTH:
            open_blocks.append(role)
            continue
        if not open_blocks:
            return False
        following = _BLOCK_AFTER.get((open_blocks.pop(), role))
        if following is None:
            return False
        if following:
            open_blocks.append(following)
    return not open_blocks


@lru_cache(maxsize=4096)
def _find_role(tag: str) -> str:
    """Return what a tag does to the blocks around it. Tags that differ only in their strings are judged once."""
    return _find_role_without_strings(_STRINGS.sub("''", tag))


@lru_cache(maxsize=4096)
def _find_role_without_strings(tag: str) -> str:
    if len(tag) > _LONGEST_TAG:
        return _UNPROVED
    parts = _TAG_PARTS.fullmatch(tag)
    if not parts:
        return _UNPROVED
    keyword = parts["keyword"]
    if not keyword:
        is_expression = _EXPRESSION.fullmatch(_reduce_to_conditions(_convert_to_signs(parts["value"])))
        return _ALONE if is_expression else _UNPROVED
    if keyword not in _STATEMENT_FORMS:
        return _UNPROVED
    signs = _convert_to_signs(parts["rest"])
    if keyword == "set" and signs == "n":  # With no `=`, it opens a block.
        return keyword
    start_form, rest_form = _STATEMENT_FORMS[keyword]
    start = re.match(start_form, signs)
    if not start or not re.fullmatch(rest_form, _reduce_to_conditions(signs[start.end() :])):
        return _UNPROVED
    if keyword in ("set", "do", "break", "continue"):
        return _ALONE
    return keyword


def _convert_to_signs(code: str) -> str:
    """Return a sign for each token of the code, and one for each pair of brackets with all that it holds."""
    signs = "".join(_SIGN_OF_TOKEN.get(token[0]) or token.lastgroup or "#" for token in _TOKEN.finditer(code))
    for _ in range(_MAX_DEPTH):
        signs = _INNERMOST_BRACKETS.sub(_reduce_brackets, signs)
    return signs


def _reduce_brackets(brackets: re.Match[str]) -> str:
    """Return the one sign for a pair of brackets that holds no other brackets."""
    opening = brackets[0][0]
    items = _EXPRESSION.sub("X", _reduce_to_conditions(brackets[0][1:-1]))
    if opening == "[" and items.endswith(","):  # A list may end in a comma, but a subscript may not.
        return "v" if re.fullmatch("(X,)+", items) else "#"
    if items and not items.endswith(","):
        items += ","
    for form, sign in _BRACKET_FORMS[opening]:
        if re.fullmatch(form, items):
            return sign
    return "#"


def _reduce_to_conditions(signs: str) -> str:
    """Return the signs with a `y` in place of each condition."""
    return _CONDITION.sub("y", _OPERAND.sub("x", signs))
