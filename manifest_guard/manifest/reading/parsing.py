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

_SURROGATE = re.compile("[\ud800-\udfff]")
_ORJSON_WRITE_DEPTH = 254
_PYTHON_MAX_DIGITS = 4300
_LONGEST_TOKEN = len("-Infinity")


class _NotFinite(str):
    """The text of a number that no 64-bit float holds."""


class _Duplicated(dict[str, Any]):
    repeated: list[str]


def parse(piece: bytes, section: str, position: int) -> tuple[Any, list[Quirk]]:
    """Parse a piece whose first byte stands for byte `position` of the file."""
    try:
        value = orjson.loads(piece)
    except orjson.JSONDecodeError:
        return parse_carefully(piece, section, position)
    return (value, []) if is_plain(piece, value) else parse_carefully(piece, section, position)


def is_plain(piece: bytes, value: Any) -> bool:
    """Whether `value`, which orjson read from `piece`, surely hides no duplicate key and no deep nesting.

    Writing it out again answers both at C speed: a lost duplicate loses quotes, and padding
    moves orjson's depth limit to where v2 has its own.
    """
    for _ in range(_ORJSON_WRITE_DEPTH - (V2_MAX_DEPTH - 1)):
        value = [value]
    try:
        return orjson.dumps(value).count(b'"') == piece.count(b'"') and b"\\u0022" not in piece
    except orjson.JSONEncodeError:
        return False


def parse_carefully(piece: bytes, section: str, position: int) -> tuple[Any, list[Quirk]]:
    """Parse as dbt v1 does, noting each thing that v2 would not take."""
    holder = {section: _load(piece, position, whole=True)}
    quirks: list[Quirk] = []
    pending: list[tuple[Any, JsonPath]] = [(holder, ())]
    while pending:
        container, path = pending.pop()
        if len(path) >= V2_MAX_DEPTH:
            if len(path) + _depth(container) > MAX_DEPTH:
                raise too_deep(position)
            quirks.append(Quirk("too-deep", path))
            container.clear()
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            value = container[key]
            if isinstance(key, str) and _SURROGATE.search(key):
                del container[key]
                key = _SURROGATE.sub("\ufffd", key)
                quirks.append(Quirk("lone-surrogate", (*path, key)))
            container[key] = value = _stand_in(value, (*path, key), quirks)
            if isinstance(value, dict | list):
                pending.append((value, (*path, key)))
    return holder[section], quirks


def require_sound_start(piece: bytes, position: int) -> None:
    """Raise if `piece`, which stops short of its end, already has a fault."""
    _load(piece, position, whole=False)


def _load(piece: bytes, position: int, *, whole: bool) -> Any:
    try:
        text, _ = codecs.utf_8_decode(piece, "strict", whole)
        return json.loads(
            text, object_pairs_hook=_object, parse_constant=_NotFinite, parse_float=_float, parse_int=_integer
        )
    except UnicodeDecodeError as error:
        raise bad_utf8(position + error.start) from None
    except RecursionError:
        raise too_deep(position) from None
    except json.JSONDecodeError as error:
        if not whole and (error.msg.startswith("Unterminated") or len(text) - error.pos < _LONGEST_TOKEN):
            return None
        at = len(text[: error.pos].encode())
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise syntax_error(problem, position + at, piece[at : at + 8]) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    if len(plain) == len(pairs):
        return plain
    duplicated = _Duplicated(plain)
    duplicated.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return duplicated


def _float(text: str) -> float | _NotFinite:
    number = float(text)
    return number if math.isfinite(number) else _NotFinite(text)


def _integer(text: str) -> int | float | _NotFinite:
    if len(text.lstrip("-")) > _PYTHON_MAX_DIGITS:
        message = f"the file has an integer of more than {_PYTHON_MAX_DIGITS} digits, which no engine loads"
        raise MalformedManifest("corrupt", message, "Quote the number.")
    number = int(text)
    return number if -(2**63) <= number < 2**64 else _float(text)


def _stand_in(value: Any, path: JsonPath, quirks: list[Quirk]) -> Any:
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


def _depth(container: Any) -> int:
    depth, level = 0, [container]
    while level:
        depth += 1
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return depth


# Naming the reason why bytes are not a JSON object.


AGAIN = "Fetch the file again, or write it again with `dbt parse`."
_DOWNLOAD = "A download saved an error page in its place. Check the URL, the credentials and any proxy."
_PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"\xfd7zXZ\x00": "xz",
}


def diagnose_non_object(head: bytes) -> MalformedManifest:
    """Why a file that starts with `head` is no manifest."""
    text = head.lstrip().lower()
    if not text:
        return MalformedManifest("corrupt", "the file is empty", AGAIN)
    for magic, packing in _PACKINGS.items():
        if head.startswith(magic):
            message = f"the file holds {packing}-compressed bytes, not JSON"
            return MalformedManifest("other-file", message, "dbt reads only plain JSON. Unpack the file.")
    if head[257:262] == b"ustar":
        return MalformedManifest("other-file", "the file is a tar archive, not JSON", "Unpack manifest.json from it.")
    if encoding := wide_encoding(head):
        help = "Save it as UTF-8. PowerShell's `>` writes UTF-16: copy the file instead of redirecting it."
        return MalformedManifest("encoding", f"the file is {encoding}; dbt reads only UTF-8", help)
    if text.startswith(b"version https://git-lfs"):
        return MalformedManifest("other-file", "the file is a Git LFS pointer, not the manifest", "Run `git lfs pull`.")
    if text.startswith(b"<") and not text.startswith(b"<<<<<<<"):
        kind = "an HTML page" if re.search(rb"<(!doctype html|html|head|body|h1)\b", text) else "an XML document"
        title = re.search(rb"<(?:title|code)>([\w .:-]{1,80})<", head, re.IGNORECASE)
        says = f" ({title[1].decode()})" if title else ""
        return MalformedManifest("other-file", f"the file is {kind}{says}, not JSON", _DOWNLOAD)
    if text.startswith(b"["):
        return MalformedManifest("other-file", "the file starts as a JSON list; a manifest is an object", AGAIN)
    return syntax_error("expected '{'", len(head) - len(text), head.lstrip())


def wide_encoding(head: bytes) -> str | None:
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff", b"{\0\0\0", b"\0\0\0{")):
        return "UTF-32"
    return "UTF-16" if head.startswith((b"\xff\xfe", b"\xfe\xff", b"{\0", b"\0{")) else None


def syntax_error(problem: str, position: int, following: bytes) -> MalformedManifest:
    if following.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        problem = "a merge conflict marker"
    return MalformedManifest("corrupt", f"the file is not valid JSON at byte {position}: {problem}", AGAIN)


def truncated(position: int) -> MalformedManifest:
    help = f"A copy or download stopped early, or dbt was still writing. {AGAIN}"
    return MalformedManifest("corrupt", f"the file is truncated: it ends at byte {position}, inside the JSON", help)


def bad_utf8(position: int) -> MalformedManifest:
    help = f"Something saved the file in another encoding. {AGAIN}"
    return MalformedManifest("encoding", f"the file has invalid UTF-8 at byte {position}", help)


def too_deep(position: int) -> MalformedManifest:
    message = f"values after byte {position} are nested more than {MAX_DEPTH} deep, which no engine loads"
    return MalformedManifest("corrupt", message, "Flatten the value, most likely a `meta`.")
