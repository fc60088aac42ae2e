"""Phrases that messages share."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from manifest_guard.findings import JsonPath


def count_noun(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def join_words(items: Iterable[str], joiner: str = "and") -> str:
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def join_some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shorten(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def json_type(value: object) -> str:
    names = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "list"}
    return names.get(type(value), "object")


def as_json(value: object, limit: int = 60) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), limit)


def format_path(path: JsonPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


# Naming nodes for people. What is too long is cut where it does not differ from its neighbours.


_TEST_HASH = re.compile(r"\.[0-9a-f]{10}$")
_LONGEST_NAME = 70
_CONTEXT = 10


def full_name(unique_id: str) -> str:
    return _TEST_HASH.sub("", unique_id.split(".", 2)[-1])


def short_name(unique_id: str) -> str:
    return without_middle(full_name(unique_id), _LONGEST_NAME)


def without_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 3
    return f"{text[: limit - 3 - tail]}...{text[-tail:]}"


def shorten_distinctly(texts: Sequence[str], limit: int) -> list[str]:
    """Each within `limit` characters, with the place where they begin to differ still in it."""
    cut = [without_middle(text, limit) for text in texts]
    if len(set(cut)) == len(set(texts)):
        return cut
    return shorten_around_difference(texts, limit)


def shorten_around_difference(texts: Sequence[str], limit: int) -> list[str]:
    """Texts that are too long lose what they all begin and end with, but for a little."""
    if max(map(len, texts)) <= limit:
        return list(texts)
    start = _shared_length(texts)
    end = _shared_length([text[start:][::-1] for text in texts])
    start, end = (shared - _CONTEXT if shared > _CONTEXT + 3 else 0 for shared in (start, end))
    opening, closing = "..." * bool(start), "..." * bool(end)
    kept = (f"{opening}{text[start : len(text) - end]}{closing}" for text in texts)
    return [text if len(text) <= limit else f"{text[: limit - 3]}..." for text in kept]


def _shared_length(texts: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))
