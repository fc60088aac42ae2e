"""Carries out filters, methods and operators, on values that may be unknown.

A placeholder is a string like any other to Python, which would measure it, split it or compare it in silence. So an
operation is carried out only if each operand that it looks into is known. Otherwise its result is an `Unknown`.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from itertools import islice, pairwise
from typing import Any

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.growth import ESTIMATORS
from manifest_guard.sql.templates.limits import require_room
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    HOLE,
    HOLE_MARK,
    MUTATORS,
    OpaqueError,
    TableValue,
    Unknown,
    has_hole,
    is_unknown,
)

# fmt: off
# These move the items of a container about without looking into them. Where they apply a test or a filter to each,
# that one does its own checking.
_MOVES_ITEMS = frozenset((
    "length", "first", "last", "list", "reverse", "reversed", "batch", "slice", "[:]", "copy", "clear", "pop", "items",
    "keys", "values", "map", "select", "reject", "selectattr", "rejectattr", "*",
))
# So do these, for each container among their operands.
_COMBINES_CONTAINERS = frozenset(("+", "extend", "update", "zip", "zip_strict", "zip_longest", "chain", "product"))
# These only ask whether two items are the same, which is known of relations.
_COMPARES_ITEMS = frozenset((
    "unique", "set", "set_strict", "index", "count", "remove", "add", "discard", "get", "pop", "setdefault", "update",
    "dictsort",
))
# fmt: on
# These give one of the things in their subject. They make nothing, and there may be no such thing.
_PICKS_ITEM = frozenset(("get", "pop", "setdefault", "first", "last", "min", "max"))
# These read a text as data, in which two characters can be a list.
_PARSES_TEXT = frozenset(("fromjson", "fromyaml", "as_native"))
_STRIPS = frozenset(("trim", "strip", "lstrip", "rstrip"))
_EDITS_SPACE = _STRIPS | {"indent"}
_EDITS_TEXT = _EDITS_SPACE | {"lower", "upper", "replace"}
# A field of a format that does more than paste a value in, such as `%5d` or `{!r}`.
_CONVERTING_FIELD = re.compile(r"%(?!s|\(\w+\)s)|\{[^{}:!.\[]*[:!.\[]")


def apply(
    run: Pass,
    name: str,
    function: Callable[..., Any],
    operands: Sequence[Any],
    keywords: Mapping[str, Any],
    *,
    only_moves_items: bool = False,
) -> Any:
    """Return the result of a filter, a method, an operator or a plain function. Its subject is the first operand.

    `only_moves_items` says that it looks into no part of the subject that may be unknown.
    """
    run.budget.spend(1)
    operands = [run.settle(operand) for operand in operands]
    keywords = {key: run.settle(value) for key, value in keywords.items()}
    subject = operands[0] if operands else None
    inspected = operands[1:] if only_moves_items else _list_inspected(name, operands)
    if keywords and name != "update":  # That one only stores them.
        inspected = [*inspected, *keywords.values()]

    try:
        if not any(run.holds_unknown(value, by_identity=name in _COMPARES_ITEMS) for value in inspected):
            if name in MUTATORS and isinstance(subject, list | dict | set):
                return _change(run, name, function, operands, keywords)
            return _carry_out(run, name, function, operands, keywords)
        if name in _EDITS_TEXT and isinstance(subject, str | TableValue):
            if placeholders.PARENT.search(str(subject)) and (name not in _STRIPS or isinstance(subject, TableValue)):
                run.notes.may_hide_reads = True  # The result may still name that table.
            if isinstance(subject, str) and not run.holds_unknown([operands[1:], keywords]):
                return _edit_around_holes(run, name, function, operands, keywords)
    except OpaqueError:
        pass
    derive = run.derive_part if name in _PICKS_ITEM else run.derive
    result = derive(name, *operands, keywords)
    if name in MUTATORS:
        run.spoil(subject, result, deeply=False)
    return result


def _list_inspected(name: str, operands: Sequence[Any]) -> Sequence[Any]:
    """Return the operands, or the parts of them, that the operation looks into."""
    if not operands:
        return ()
    subject, *others = operands
    if isinstance(subject, dict) and name in ("get", "pop", "setdefault"):
        return [*others[:1], list_doubtful_keys(subject)]
    if isinstance(subject, list) and name in ("append", "insert"):
        return others[:-1]
    if name in _COMBINES_CONTAINERS and not (name == "update" and isinstance(subject, set)):
        return [operand for operand in operands if not isinstance(operand, CONTAINERS)]
    if name in _MOVES_ITEMS and isinstance(subject, CONTAINERS):
        return others
    return operands


def _carry_out(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Call the function, within the limits on sizes."""
    given = [*operands, *keywords.values()]
    subject = given[0] if given else None
    if name in ESTIMATORS:
        sizes = [len(value) if isinstance(value, str) else len(run.describe(value)) for value in given]
        require_room(ESTIMATORS[name](subject, given[1:], sizes))
    elif name in _PARSES_TEXT:
        run.budget.spend(sum(len(value) for value in given if isinstance(value, str)) // 4)

    result = function(*operands, **keywords)
    if isinstance(result, Iterator) and name not in _PICKS_ITEM:  # It is run now, so that an unknown in it is met here.
        return iter(run.settle(result))
    if isinstance(subject, dict) and name in ("items", "keys", "values"):
        run.keep_view(result, subject)
    elif name not in _PICKS_ITEM:
        run.budget.pay_for(result)
        if isinstance(subject, str | re.Match) and isinstance(result, list | tuple | dict):  # Its parts are copies.
            for part in result.values() if isinstance(result, dict) else result:
                run.budget.pay_for(part)
    return result


# Containers that change


def _change(
    run: Pass, name: str, method: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Call a method that changes a container."""
    container, *others = operands
    run.keep_original(container)
    if name == "extend" or name.endswith("update"):
        run.budget.pay_for_items(sum(len(added) for added in others if isinstance(added, Sized)))
    length = len(container)
    result = method(*operands, **keywords)
    if isinstance(container, dict) and len(container) > length:
        check_keys(run, container, newest=len(container) - length + 1)
    return result


def check_keys(run: Pass, mapping: dict[Any, Any], newest: int | None = None) -> dict[Any, Any]:
    """Return a mapping, which is spoiled if an unknown key may be the same as another. `newest` keys are checked."""
    if len(mapping) > 1:
        keys = [key for key in islice(reversed(mapping), newest) if type(key) is not str or has_hole(key)]
        if keys and run.holds_unknown(keys, by_identity=True):
            run.spoil(mapping, run.derive("keys", mapping), deeply=False)
    return mapping


def list_doubtful_keys(mapping: dict[Any, Any]) -> tuple[Any, ...]:
    """Return the keys of a mapping that may be unknown. After `check_keys`, only a lone one can be."""
    return tuple(mapping) if len(mapping) == 1 else ()


# Texts with holes


def _edit_around_holes(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> str:
    """Apply `trim`, `lower` or the like to the known parts of a text, and give each of its holes a new placeholder.

    Raise OpaqueError if what is in a hole may decide what happens to the text beside it.
    """
    text, *others = operands
    holes = [match[0] for match in HOLE.finditer(text)]
    marked = HOLE.sub(HOLE_MARK, text)
    if not marked.strip(HOLE_MARK):
        raise OpaqueError
    if name == "replace" and _may_replace_across_hole(marked, [*others, *keywords]):
        raise OpaqueError
    edited = _carry_out(run, name, function, [marked, *others], keywords)
    parts = edited.split(HOLE_MARK)
    if len(parts) != len(holes) + 1:
        raise OpaqueError

    if name in _STRIPS:
        # If the unknown holes are empty, more may be stripped. That matters unless it is only some of the space.
        rests = ["" if placeholders.UNKNOWN_TEXT.fullmatch(hole) else HOLE_MARK for hole in holes]
        emptied = _interleave(parts, rests)
        stripped = function(emptied, *others, **keywords)
        if stripped.strip() != emptied.strip() or (emptied and not stripped):
            raise OpaqueError

    written = [position for position, part in enumerate(parts) if part] or [0]
    new_holes = []
    for position, hole in enumerate(holes):
        # The name of a table or a type has no space to lose or gain.
        if name not in _EDITS_SPACE or placeholders.UNKNOWN_TEXT.fullmatch(hole):
            # A hole at an end of the text is edited in another way than one in its middle.
            is_at_ends = position < written[0], position >= written[-1]
            hole = run.derive(name, hole, others, keywords, is_at_ends if name in _EDITS_SPACE else None).word
        new_holes.append(hole)
    run.budget.pay_for_text(len(edited) + sum(map(len, new_holes)))
    return _interleave(parts, new_holes)


def _may_replace_across_hole(marked: str, arguments: Sequence[Any]) -> bool:
    """Return True if the text that `replace` looks for may lie partly in a hole, or if the replacements are counted."""
    if len(arguments) != 2 or "new" in arguments or not isinstance(arguments[0], str) or not arguments[0]:
        return True
    old = arguments[0]
    parts = marked.split(HOLE_MARK)
    if len(old) > 1 and any(part in old[1:-1] for part in parts[1:-1]):
        return True
    for before, after in pairwise(parts):
        if any(before.endswith(old[:cut]) or after.startswith(old[cut:]) for cut in range(1, len(old))):
            return True
    return False


def _interleave(parts: Sequence[str], holes: Sequence[str]) -> str:
    """Return the parts of a text with one of the holes between each two."""
    return "".join(part + hole for part, hole in zip(parts, [*holes, ""], strict=True))


def paste(run: Pass, pieces: Sequence[Any], separator: str = "") -> str:
    """Return the pieces as one text. An unknown among them stays a hole in it."""
    texts = [run.write(piece) for piece in pieces]
    run.budget.spend(1)
    run.budget.pay_for_text(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def join(run: Pass, items: Any, separator: Any) -> Any:
    """Return the result of Jinja's `join` filter, or of Python's method."""
    items = run.settle(items)
    if is_unknown(items):
        return run.derive("join", items, separator)
    return paste(run, list(items), run.write(separator))


def fill_in(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Return the result of `format` or `%`. Where each field only pastes a value in, an unknown one becomes a hole."""
    pattern, *values = operands
    if not isinstance(pattern, str) or has_hole(pattern) or _CONVERTING_FIELD.search(pattern):
        return apply(run, name, function, operands, keywords)
    if function is operator.mod and isinstance(values[0], tuple):
        values = [tuple(map(run.write, values[0]))]
    elif function is operator.mod and isinstance(values[0], dict):
        return apply(run, name, function, operands, keywords)
    else:
        values = [run.write(value) for value in values]
    return _carry_out(run, name, function, [pattern, *values], {key: run.write(keywords[key]) for key in keywords})


def add(run: Pass, left: Any, right: Any) -> Any:
    """Return `left + right`. If either is a string, both must be, and so they are pasted."""
    left, right = run.current(left), run.current(right)
    sides = (left, right)
    has_text = any(isinstance(side, str) or (isinstance(side, Unknown) and side.is_text) for side in sides)
    # The result of `tojson` or `safe` is a kind of string that escapes what is added to it.
    if has_text and all(type(side) is str or isinstance(side, Unknown) for side in sides):
        return paste(run, sides)
    return apply(run, "+", operator.add, sides, {})
