"""The bounds on what one node's template may do. docs/limits.md states them for users.

Steps and sizes are counted, so they stop a template at the same point on every machine. Time and memory are enforced by
`worker.py`, for what no count can see, such as a regular expression that backtracks.
"""

import re
from collections.abc import Sequence
from typing import Any

MOST_STEPS = 500_000
"""A step is a call, an operation or a turn of a loop. All the passes through one node share these."""
LONGEST_TEXT = 2_000_000
MOST_ITEMS = 200_000
DEEPEST_CALL = 60
MOST_SECONDS = 5
MOST_BYTES = 1 << 30

# Making a value costs steps too, so that the steps also bound the memory that all values take together.
_CHARACTERS_PER_STEP = 200
_ITEMS_PER_STEP = 4
# An estimate of a result's size may be far too high, so it gets more room than the result itself.
_LARGEST_ESTIMATE = 10 * LONGEST_TEXT
_MOST_BITS = 100_000
# A width or a precision in a format, as in `%20s`, `%(name).3f` or `{0:>20}`.
_WIDTH = re.compile(r"(?:%(?:\([^()]{0,200}\))?|:)[^\w%{}:]{0,4}\w?[<>^=]?[-+ #0.]{0,4}(\d+)(?:[,_]?\.(\d+))?")
# These make a result whose size follows from a number among their arguments.
_PADDING = frozenset(("ljust", "rjust", "center", "zfill", "batch", "slice"))
# These may write that many characters for each character of their subject.
_INDENTING = frozenset(("indent", "expandtabs", "tojson"))


class LimitError(Exception):
    """A template has passed a limit. The message is a phrase that says which."""


class Budget:
    """The steps that are left to one node."""

    def __init__(self) -> None:
        self._steps_left = MOST_STEPS

    def spend(self, steps: int) -> None:
        """Take some steps, and raise LimitError once there are none left."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise LimitError(f"its Jinja takes more than {MOST_STEPS:,} steps")

    def pay_for_text(self, length: int) -> None:
        """Take the steps for a text of this length, or raise LimitError if it is too long."""
        if length > LONGEST_TEXT:
            raise _make_size_error()
        self.spend(length // _CHARACTERS_PER_STEP)

    def pay_for_items(self, count: int) -> None:
        """Take the steps for a list of this many items, or raise LimitError if it is too long."""
        if count > MOST_ITEMS:
            raise _make_size_error()
        self.spend(count // _ITEMS_PER_STEP)


def require_room(estimate: int) -> None:
    """Raise LimitError if a value of this estimated size must not even be made."""
    if estimate > _LARGEST_ESTIMATE:
        raise _make_size_error()


def estimate_growth(name: str, operands: Sequence[Any], sizes: Sequence[int]) -> int:
    """Return an upper bound on the result of an operation that can make far more than it is given.

    `sizes` holds the length of each operand as text. The first operand is the subject of a filter or a method.
    """
    subject, *others = operands
    largest_number = max((abs(operand) for operand in others if isinstance(operand, int)), default=0)
    if name in _PADDING:
        return largest_number * 8  # An item of a list takes as much as eight characters.
    if name == "round":  # It raises ten to the power of its precision.
        return largest_number * _LARGEST_ESTIMATE // _MOST_BITS
    if name == "indent":
        return (str(subject).count("\n") + 1) * max(largest_number, *sizes[1:], 4)
    if name in _INDENTING:
        return sizes[0] * max(largest_number, *sizes[1:], 1)
    if name == "replace" and len(others) > 1:
        return (str(subject).count(str(others[0])) + 1) * sizes[2]
    if name in ("replace", "translate", "expand"):
        return sizes[0] * max(sizes[1:], default=0)
    if name in ("format", "format_map", "%") and isinstance(subject, str):
        return _estimate_format(subject, others, sum(sizes[1:]))
    if name in ("*", "**"):
        return _estimate_product(name, subject, others[0])
    return 0


def _estimate_format(pattern: str, arguments: Sequence[Any], size: int) -> int:
    """Return an upper bound on a formatted text: each field may hold all the arguments, padded to the widest width."""
    widths = [int(digits[:12]) for match in _WIDTH.findall(pattern) for digits in match if digits]
    if re.search(r"%[^a-zA-Z%]{0,8}\*|\)[^a-zA-Z%]{0,8}\*|:[^{}]{0,20}\{", pattern):  # An argument gives a width.
        widths += [int(digits[:12]) for digits in re.findall(r"\d+", repr(arguments))]
    fields = pattern.count("%") + pattern.count("{")
    return fields * (size + max(widths, default=0))


def _estimate_product(operator: str, left: Any, right: Any) -> int:
    """Return an upper bound on `left * right` or `left ** right`."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() + right.bit_length()
        if operator == "**":
            bits = left.bit_length() * right
        return bits * _LARGEST_ESTIMATE // _MOST_BITS
    for repeated, times in ((left, right), (right, left)):
        if isinstance(times, int) and isinstance(repeated, str | list | tuple):
            return len(repeated) * times * 8
    return 0


def _make_size_error() -> LimitError:
    return LimitError(f"its Jinja makes a value of more than {LONGEST_TEXT:,} characters or {MOST_ITEMS:,} items")
