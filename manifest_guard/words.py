"""Phrases that messages share: counts, lists, values, and the names of nodes, cut where they are too long."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from manifest_guard.findings import JsonPath

_TEST_HASH = re.compile(r"\.[0-9a-f]{10}$")  # dbt ends the id of a generic test with a hash of its arguments.
_LONGEST_NAME = 70
_CONTEXT = 10  # So many shared characters stay on each side of a difference.


def count_noun(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as "1 model" or "1,200 models". Give `plural` if it is not the noun plus s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def join_words(items: Iterable[str], joiner: str = "and") -> str:
    """Return all the items as a list in a sentence, such as "a, b and c"."""
    words = list(items)
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def join_some(names: Sequence[str], most: int = 3) -> str:
    """Return the first few names and how many are left out, such as "a, b, c and 4 more"."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def shorten(text: str, limit: int = 60) -> str:
    """Return the text within `limit` characters, ending in dots if it was cut."""
    if len(text) <= limit:
        return text
    return text[: limit - 3] + "..."


def json_type(value: object) -> str:
    """Return what JSON calls the type of a value, with "list" for an array."""
    names = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "list"}
    return names.get(type(value), "object")


def as_json(value: object, limit: int = 60) -> str:
    """Return a value as JSON, cut to `limit` characters."""
    return shorten(json.dumps(value, ensure_ascii=False), limit)


def format_path(path: JsonPath) -> str:
    """Return a key path as people write it, such as `config.tags[0]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step}"
    return text.removeprefix(".")


def full_name(unique_id: str) -> str:
    """Return what people call a node: its unique id without its type, its package or a test's hash."""
    return _TEST_HASH.sub("", unique_id.split(".", 2)[-1])


def short_name(unique_id: str) -> str:
    """Return what people call a node, without its middle if it is very long."""
    return without_middle(full_name(unique_id), _LONGEST_NAME)


def without_middle(text: str, limit: int) -> str:
    """Return the text within `limit` characters, with dots in place of its middle if it was cut."""
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 3
    return f"{text[: limit - 3 - tail]}...{text[-tail:]}"


def shorten_distinctly(texts: Sequence[str], limit: int) -> list[str]:
    """Return each text within `limit` characters, cut so that texts which differ still do."""
    cut = [without_middle(text, limit) for text in texts]
    if len(set(cut)) == len(set(texts)):
        return cut
    return shorten_around_difference(texts, limit)


def shorten_around_difference(texts: Sequence[str], limit: int) -> list[str]:
    """Return each text within `limit` characters, by dropping most of what they all begin and end with."""
    if max(map(len, texts)) <= limit:
        return list(texts)
    shared_start = _count_shared_characters(texts)
    shared_end = _count_shared_characters([text[shared_start:][::-1] for text in texts])
    shortened = []
    for text in texts:
        # Dots take three characters, so dropping fewer would gain nothing.
        if shared_end > _CONTEXT + 3:
            text = text[: len(text) - shared_end + _CONTEXT] + "..."
        if shared_start > _CONTEXT + 3:
            text = "..." + text[shared_start - _CONTEXT :]
        shortened.append(shorten(text, limit))
    return shortened


def _count_shared_characters(texts: Sequence[str]) -> int:
    """Return how many characters all the texts begin with."""
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))
