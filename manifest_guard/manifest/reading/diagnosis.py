"""Naming the reason why bytes are not a JSON object."""

import re

from manifest_guard.manifest.reading.batch import MalformedManifest
from manifest_guard.manifest.reading.limits import MAX_DEPTH

AGAIN = "Fetch the file again, or write it again with `dbt parse`."
_DOWNLOAD = "A download saved an error page in its place. Check the URL, the credentials and any proxy."
_PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"\xfd7zXZ\x00": "xz",
}


def not_an_object(head: bytes) -> MalformedManifest:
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
