"""Upper bounds on what an operation may make, so that a huge value is refused before it takes any memory.

Only Linux can bound a process's memory, so each operation that can make far more than it is given is listed here. Sizes
are in characters. Any other operation makes at most a few times its operands, and is paid for afterwards.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

from manifest_guard.sql.templates.limits import LARGEST_ESTIMATE, MOST_BITS, MOST_ITEMS

CHARACTERS_PER_OBJECT = LARGEST_ESTIMATE // MOST_ITEMS
"""About the memory that an item takes if it is an object of its own."""
_CHARACTERS_PER_ITEM = 8
_CHARACTERS_PER_BIT = LARGEST_ESTIMATE // MOST_BITS
_LONGEST_FLOAT = 320
# Python gives `strftime` a buffer of up to this many times its format.
_DATE_FORMAT_GROWTH = 256
# The width and the precision of a field such as `%-20s`, `%(name).3f` or `%*d`.
_PERCENT_FIELD = re.compile(r"[%)][-+ #0]*(\*|\d*)(?:\.(\*|\d*))?")
# The least number of times that a regular expression repeats a group. It keeps a record of each, even if that is empty.
_GROUP_REPEAT = re.compile(r"[)\s]\{(\d+)")

_Estimator = Callable[[Any, Sequence[Any], Sequence[int]], int]


def estimate_format_spec(spec: str) -> int:
    """Return an upper bound on what a spec of `str.format`, such as `>20` or `%Y`, adds to its field."""
    return sum(map(_read_number, re.findall(r"\d+", spec))) + len(spec) * _DATE_FORMAT_GROWTH


def estimate_pattern(pattern: str) -> int:
    """Return an upper bound on the memory that it takes to compile a regular expression, and to repeat its groups."""
    counts = [max(_read_number(digits), 1) for digits in _GROUP_REPEAT.findall(pattern[:MOST_ITEMS])]
    return max(len(pattern), math.prod(counts)) * CHARACTERS_PER_OBJECT


def _read_number(digits: str) -> int:
    """Return the number that some digits spell, or one past every limit if they are many."""
    return int(digits or 0) if len(digits) < 12 else 10**12


def _find_largest_number(values: Sequence[Any]) -> int:
    return max((abs(value) for value in values if isinstance(value, int)), default=0)


def _estimate_padding(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    return _find_largest_number(others) * _CHARACTERS_PER_ITEM


def _estimate_rounding(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """Rounding raises ten to the power of its precision."""
    return _find_largest_number(others) * _CHARACTERS_PER_BIT


def _estimate_indenting(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    lines = len(str(subject).splitlines()) + 1
    return lines * max(_find_largest_number(others), *sizes[1:], 4)


def _estimate_substitution(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """Each character may become an argument, or as many spaces as an argument says."""
    return sizes[0] * max(_find_largest_number(others), *sizes[1:], 1)


def _estimate_json(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """Each item is indented once for each container around it."""
    indents = 0
    depth = 1
    level = [subject]
    while level:
        indents += 2 * len(level) * depth
        depth += 1
        containers = [item.values() if isinstance(item, dict) else item for item in level if _is_nested(item)]
        level = [item for container in containers for item in container]
    return indents * max(_find_largest_number(others), *sizes[1:], 1)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def _estimate_replacing(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """The old text and the new one may be given by name, and so in any order."""
    text = str(subject)
    pairs = permutations(map(str, others[:3]), 2)
    return max(((text.count(old) + 1) * len(new) for old, new in pairs), default=0)


def _estimate_percent_format(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """Each field may hold all the arguments, padded to the widest width."""
    if isinstance(subject, int | float):
        return 0
    pattern = str(subject)
    arguments = others[0] if others and isinstance(others[0], tuple) else others
    from_arguments = _find_largest_number(arguments)
    widest = 0
    for field in _PERCENT_FIELD.finditer(pattern):
        widest = max(widest, *(from_arguments if width == "*" else _read_number(width) for width in field.groups("")))
    return pattern.count("%") * (sum(sizes[1:]) + widest + _LONGEST_FLOAT)


def _estimate_date_format(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    return sum(sizes) * _DATE_FORMAT_GROWTH


def _estimate_groups(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    """Each group that is asked of a match is a copy, and may be of all the text."""
    if not isinstance(subject, re.Match):
        return 0
    longest = max(end - start for start, end in subject.regs)
    return longest * (subject.re.groups + len(others) + sum(str(other).count("\\") for other in others))


def _estimate_product(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    [factor] = others
    if isinstance(subject, int) and isinstance(factor, int):
        return (subject.bit_length() + factor.bit_length()) * _CHARACTERS_PER_BIT
    for repeated, times in ((subject, factor), (factor, subject)):
        if isinstance(times, int) and isinstance(repeated, str | list | tuple):
            return len(repeated) * times * _CHARACTERS_PER_ITEM
    return 0


def _estimate_power(subject: Any, others: Sequence[Any], sizes: Sequence[int]) -> int:
    [exponent] = others
    if isinstance(subject, int) and isinstance(exponent, int):
        return subject.bit_length() * exponent * _CHARACTERS_PER_BIT
    return 0


ESTIMATORS: dict[str, _Estimator] = {
    **dict.fromkeys(("ljust", "rjust", "center", "zfill", "batch", "slice"), _estimate_padding),
    **dict.fromkeys(("expandtabs", "translate"), _estimate_substitution),
    **dict.fromkeys(("tojson", "toyaml"), _estimate_json),
    **dict.fromkeys(("group", "groups", "groupdict", "expand"), _estimate_groups),
    "round": _estimate_rounding,
    "indent": _estimate_indenting,
    "replace": _estimate_replacing,
    "strftime": _estimate_date_format,
    "%": _estimate_percent_format,
    "*": _estimate_product,
    "**": _estimate_power,
}
"""For each operation that may grow, a function of its subject, its other operands and the size of each as text."""
