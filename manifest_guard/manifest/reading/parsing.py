"""Parsing one piece of a manifest: fast when it is plain JSON, carefully when it is not."""

import codecs
import json
import math
import re
import sys
from collections import Counter
from typing import Any

import orjson

from manifest_guard.findings import JsonPath
from manifest_guard.manifest.reading.batch import MAX_DEPTH, V2_MAX_DEPTH, MalformedManifest, Quirk
from manifest_guard.manifest.reading.diagnosis import (
    diagnose_bad_utf8,
    diagnose_depth,
    diagnose_syntax,
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_ORJSON_WRITE_DEPTH = 254
_PYTHON_MAX_DIGITS = 4300
_LONGEST_TOKEN = len("-Infinity")


class _NotFinite(str):
    """The text of a number that no 64-bit float holds."""


class _Duplicated(dict[str, Any]):
    """A JSON object that has some keys twice. `repeated` names them."""

    repeated: list[str]


def parse(piece: bytes, section: str, position: int) -> tuple[Any, list[Quirk]]:
    """Return the value of a piece of a section, with its quirks. The piece starts at byte `position` of the file."""
    try:
        value = orjson.loads(piece)
    except orjson.JSONDecodeError:
        return parse_carefully(piece, section, position)
    if is_plain(piece, value):
        return value, []
    return parse_carefully(piece, section, position)


def is_plain(piece: bytes, value: Any) -> bool:
    """Return True if `value`, which orjson read from `piece`, surely hides no duplicate key and no deep nesting.

    Writing it out again answers both at C speed: a lost duplicate loses quotes, and padding moves orjson's depth limit
    to where v2 has its own.
    """
    for _ in range(_ORJSON_WRITE_DEPTH - (V2_MAX_DEPTH - 1)):
        value = [value]
    try:
        return orjson.dumps(value).count(b'"') == piece.count(b'"') and b"\\u0022" not in piece
    except orjson.JSONEncodeError:
        return False


def parse_carefully(piece: bytes, section: str, position: int) -> tuple[Any, list[Quirk]]:
    """Parse a piece as dbt v1 does. Return its value, and a quirk for each thing in it that v2 would not take."""
    holder = {section: _load(piece, position, whole=True)}
    quirks: list[Quirk] = []
    pending: list[tuple[Any, JsonPath]] = [(holder, ())]
    while pending:
        container, path = pending.pop()
        if len(path) >= V2_MAX_DEPTH:
            if len(path) + _measure_depth(container) > MAX_DEPTH:
                raise diagnose_depth(position)
            quirks.append(Quirk("too-deep", path))
            container.clear()
        keys = list(container) if isinstance(container, dict) else range(len(container))
        for key in keys:
            value = container[key]
            if isinstance(key, str) and _SURROGATE.search(key):
                del container[key]
                key = _SURROGATE.sub("\ufffd", key)
                quirks.append(Quirk("lone-surrogate", (*path, key)))
            container[key] = value = _replace_quirk(value, (*path, key), quirks)
            if isinstance(value, dict | list):
                pending.append((value, (*path, key)))
    return holder[section], quirks


def require_sound_start(piece: bytes, position: int) -> None:
    """Raise MalformedManifest if `piece`, which stops short of its end, already has a fault."""
    _load(piece, position, whole=False)


def _load(piece: bytes, position: int, *, whole: bool) -> Any:
    """Parse with Python's own parser, marking the quirks. Unless the piece is `whole`, it may stop short."""
    try:
        text, _ = codecs.utf_8_decode(piece, "strict", whole)
        return json.loads(
            text,
            object_pairs_hook=_build_object,
            parse_constant=_NotFinite,
            parse_float=_parse_float,
            parse_int=_parse_integer,
        )
    except UnicodeDecodeError as error:
        raise diagnose_bad_utf8(position + error.start) from None
    except RecursionError:
        raise diagnose_depth(position) from None
    except json.JSONDecodeError as error:
        if not whole and (error.msg.startswith("Unterminated") or len(text) - error.pos < _LONGEST_TOKEN):
            return None
        at = len(text[: error.pos].encode())
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise diagnose_syntax(problem, position + at, piece[at : at + 8]) from None


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    if len(plain) == len(pairs):
        return plain
    duplicated = _Duplicated(plain)
    duplicated.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return duplicated


def _parse_float(text: str) -> float | _NotFinite:
    number = float(text)
    return number if math.isfinite(number) else _NotFinite(text)


def _parse_integer(text: str) -> int | float | _NotFinite:
    """Return the number as orjson can write it again: an integer within 64 bits, and otherwise a float."""
    if len(text.lstrip("-")) > _PYTHON_MAX_DIGITS:
        message = f"the file has an integer of more than {_PYTHON_MAX_DIGITS} digits, which no engine loads"
        raise MalformedManifest("corrupt", message, "Quote the number.")
    number = int(text)
    return number if -(2**63) <= number < 2**64 else _parse_float(text)


def _replace_quirk(value: Any, path: JsonPath, quirks: list[Quirk]) -> Any:
    """Return the value, or a harmless stand-in if it is a quirk, which is then added to `quirks`."""
    if isinstance(value, _NotFinite):
        quirks.append(Quirk("not-finite", path, str(value)))
        return sys.float_info.max
    if isinstance(value, _Duplicated):
        quirks.extend(Quirk("duplicate-key", (*path, _SURROGATE.sub("\ufffd", key))) for key in value.repeated)
        return dict(value)
    if isinstance(value, str) and _SURROGATE.search(value):
        quirks.append(Quirk("lone-surrogate", path))
        return _SURROGATE.sub("\ufffd", value)
    return value


def _measure_depth(container: Any) -> int:
    """Return how many levels of lists and mappings a container has, itself included."""
    depth, level = 0, [container]
    while level:
        depth += 1
        children: list[Any] = []
        for item in level:
            children += item.values() if isinstance(item, dict) else item
        level = [child for child in children if isinstance(child, dict | list)]
    return depth
