"""Saying why some bytes are not the JSON object of a manifest, and what to do about it."""

import re

from manifest_guard.manifest.reading.batch import MAX_DEPTH, MalformedManifest

AGAIN = "Fetch the file again, or write it again with `dbt parse`."


_DOWNLOAD = "A download saved an error page in its place. Check the URL, the credentials and any proxy."


# The first bytes of each kind of compressed file.
_PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"\xfd7zXZ\x00": "xz",
}


def diagnose_non_object(head: bytes) -> MalformedManifest:
    """Return the error for a file that starts with `head`, which is not the start of a JSON object."""
    text = head.lstrip().lower()
    if not text:
        return MalformedManifest("corrupt", "the file is empty", AGAIN)
    for magic, packing in _PACKINGS.items():
        if head.startswith(magic):
            message = f"the file holds {packing}-compressed bytes, not JSON"
            return MalformedManifest("other-file", message, "dbt reads only plain JSON. Unpack the file.")
    if head[257:262] == b"ustar":  # This is where a tar header has its mark.
        return MalformedManifest("other-file", "the file is a tar archive, not JSON", "Unpack manifest.json from it.")
    if encoding := detect_wide_encoding(head):
        help = "Save it as UTF-8. PowerShell's `>` writes UTF-16: copy the file instead of redirecting it."
        return MalformedManifest("encoding", f"the file is {encoding}; dbt reads only UTF-8", help)
    if text.startswith(b"version https://git-lfs"):
        return MalformedManifest("other-file", "the file is a Git LFS pointer, not the manifest", "Run `git lfs pull`.")
    if text.startswith(b"<") and not text.startswith(b"<<<<<<<"):  # That one is a merge conflict.
        kind = "an HTML page" if re.search(rb"<(!doctype html|html|head|body|h1)\b", text) else "an XML document"
        title = re.search(rb"<(?:title|code)>([\w .:-]{1,80})<", head, re.IGNORECASE)
        says = f" ({title[1].decode()})" if title else ""
        return MalformedManifest("other-file", f"the file is {kind}{says}, not JSON", _DOWNLOAD)
    if text.startswith(b"["):
        return MalformedManifest("other-file", "the file starts as a JSON list; a manifest is an object", AGAIN)
    return diagnose_syntax("expected '{'", len(head) - len(text), head.lstrip())


def detect_wide_encoding(head: bytes) -> str | None:
    """Return "UTF-16" or "UTF-32" if the file's first bytes show that encoding, and otherwise None."""
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff", b"{\0\0\0", b"\0\0\0{")):
        return "UTF-32"
    if head.startswith((b"\xff\xfe", b"\xfe\xff", b"{\0", b"\0{")):
        return "UTF-16"
    return None


def diagnose_syntax(problem: str, position: int, following: bytes) -> MalformedManifest:
    """Return the error for invalid JSON at a byte of the file. `following` are the bytes from there on."""
    if following.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
        problem = "a merge conflict marker"
    return MalformedManifest("corrupt", f"the file is not valid JSON at byte {position}: {problem}", AGAIN)


def diagnose_truncation(position: int) -> MalformedManifest:
    """Return the error for a file that ends at this byte, inside the JSON."""
    help = f"A copy or download stopped early, or dbt was still writing. {AGAIN}"
    return MalformedManifest("corrupt", f"the file is truncated: it ends at byte {position}, inside the JSON", help)


def diagnose_bad_utf8(position: int) -> MalformedManifest:
    """Return the error for a byte that is not valid UTF-8."""
    help = f"Something saved the file in another encoding. {AGAIN}"
    return MalformedManifest("encoding", f"the file has invalid UTF-8 at byte {position}", help)


def diagnose_depth(position: int) -> MalformedManifest:
    """Return the error for values, somewhere after this byte, that are nested too deeply for any engine."""
    message = f"values after byte {position} are nested more than {MAX_DEPTH} deep, which no engine loads"
    return MalformedManifest("corrupt", message, "Flatten the value, most likely a `meta`.")
