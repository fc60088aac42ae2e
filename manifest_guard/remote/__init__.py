"""Manifests that live elsewhere: the dbt platform, URLs, object stores."""

import re

PLATFORM_SCHEME = "dbt://"
DEFAULT_TIMEOUT_SECONDS = 60.0
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# A Path squeezes the two slashes into one, turns them round on Windows, and may put a folder before the scheme.
_END_OF_SCHEME = r"(?<=[A-Za-z0-9]{2}):[/\\]+"
_HOST = r"(?:[\w-]+(?:\.[\w-]+)+\.?|localhost|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?"
_AZURE_SCHEMES = ("az", "abfs", "abfss")


def is_remote(source: str) -> bool:
    return bool(_SCHEME.match(source))


def public_name(source: str) -> str:
    """`source` without what may be a secret in a URL: the user, the password, the query and the fragment."""
    if not (start := re.search(_END_OF_SCHEME, source)):
        return source
    if re.fullmatch(r"dbt:/+\w+/[0-9]+/?\?step=[0-9]+", source):
        return source
    head, rest = source[: start.end()], source[start.end() :]
    authority = re.split(r"[/\\?#]", rest, maxsplit=1)[0]
    user, _, host = authority.rpartition("@")
    tail = rest[len(authority) :]
    if "@" in tail and (user or ":" in host) and not re.fullmatch(_HOST, host):
        return f"{head}..."  # A password may hold a bare / or ?, and then nothing says where it ends.
    if source[: start.start()].lower().endswith(_AZURE_SCHEMES) and re.fullmatch("[$a-z0-9-]+", user):
        host = authority  # In Azure's container@account, what stands before the @ is no secret.
    path = re.split("[?#]", tail, maxsplit=1)[0]
    if inner := re.search(_END_OF_SCHEME, path):
        path = f"{path[: inner.end()]}..."
    return head + host + path
