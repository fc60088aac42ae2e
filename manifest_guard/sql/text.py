"""SQL read as plain text, for questions that need no parser: where its comments and strings are, and its words."""

import re
from bisect import bisect_right
from functools import lru_cache

LINE_COMMENT = r"--[^\r\n]*"
COMMENT = rf"{LINE_COMMENT}|/\*.*?(?:\*/|\Z)"
"""The pattern of an SQL comment. A block that is never closed runs to the end. Compile it with `re.DOTALL`."""
DROP_QUOTES = str.maketrans("", "", '"`[]')
"""A table for `str.translate` that removes the quotes around names."""

_COMMENT_OR_STRING = re.compile(rf"{COMMENT}|'[^']*'", re.DOTALL)
# In each of these, a string is matched only so that a `--` inside it starts no comment.
_TEMPLATE_COMMENT = re.compile(rf"'[^'\n]*'|(?P<comment>{COMMENT}|\{{#.*?(?:#\}}|\Z))", re.DOTALL)
_WORD = re.compile(rf"""{COMMENT}|('[^']*'|"[^"]*"|\w+|\S)""", re.DOTALL)
# These are the units that date functions take as bare words, with their abbreviations.
DATE_PART = re.compile(
    r"(iso)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?sec(ond)?|decade|century|millennium)s?(iso)?"
    r"|(day|week|year)_?of_?\w+|weekday|(mon|tues|wednes|thurs|fri|satur|sun)day|epoch\w*|timezone\w*|date|time"
    r"|(iso)?do[wy]|y+|yrs?|q+|qtrs?|m+|mons?|wk|ww?|woy|d+|dw|dy|h+|hrs?|mi|mins?|n|s+|ms|us|ns|mcs",
    re.IGNORECASE,
)


def remove_comments_and_strings(sql: str) -> str:
    """Return the SQL with a space in place of each comment and each string."""
    return _COMMENT_OR_STRING.sub(" ", sql)


def blank_comments(template: str) -> str:
    """Return a template with its SQL and Jinja comments turned into spaces, so that all else keeps its position."""

    def blank(match: re.Match[str]) -> str:
        """Return spaces for a comment, and a string as it is."""
        if match["comment"]:
            return re.sub(r"[^\n]", " ", match[0])
        return match[0]

    return _TEMPLATE_COMMENT.sub(blank, template)


def line_at(sql: str, start: int) -> str:
    """Return the line that holds this place in the text, up to 200 characters past it and 1,000 in all."""
    line_start = sql.rfind("\n", 0, start) + 1
    return sql[line_start : min(start + 200, line_start + 1000)].partition("\n")[0]


def count_same_lines_before(sql: str, start: int) -> int:
    """Return how many earlier lines have the same text as the one that holds this place."""
    line_starts, counts = _number_repeated_lines(sql)
    return counts[bisect_right(line_starts, start) - 1]


@lru_cache(maxsize=4)  # One query may be asked about each of thousands of columns.
def _number_repeated_lines(sql: str) -> tuple[list[int], list[int]]:
    """Return where each line starts, and for each how many earlier ones have its text."""
    line_starts, counts = [], []
    seen: dict[str, int] = {}
    start = 0
    for line in sql.split("\n"):
        line_starts.append(start)
        counts.append(seen.get(line, 0))
        seen[line] = counts[-1] + 1
        start += len(line) + 1
    return line_starts, counts


def split_table_name(relation: str) -> tuple[str, ...]:
    """Return the parts of a table's name, in lower case and without quotes."""
    return tuple(relation.lower().translate(DROP_QUOTES).split("."))


def split_words(sql: str) -> list[str]:
    """Return the words, strings and signs of the SQL in order, without its comments."""
    return [word for word in _WORD.findall(sql) if word]
