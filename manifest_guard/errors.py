"""The one error that callers are meant to catch, and the removal of secrets from the URLs that a message may hold."""

import re
from collections.abc import Sequence

# A Path squeezes the two slashes into one, turns them round on Windows, and may put a folder before the scheme.
_END_OF_SCHEME = r"(?<=[A-Za-z0-9]{2}):[/\\]+"
# A host that cannot be the start of a password: it has dots, or is localhost or an IPv6 address. A port may follow.
_HOST = r"(?:[\w-]+(?:\.[\w-]+)+\.?|localhost|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?"
_AZURE_SCHEMES = ("az", "abfs", "abfss")


class GuardError(Exception):
    """The tool could not do its job: bad usage, a missing file, a limit passed. The command line exits with 2."""

    def __init__(self, message: object = "", quoted: Sequence[str] = ()) -> None:
        """`quoted` are the lines in which another program has said what is wrong."""
        self.lines = [without_url_secrets(line) for line in (str(message), *(f"  {line}" for line in quoted))]
        super().__init__("\n".join(self.lines))


def without_url_secrets(text: str) -> str:
    """Return the text with no password or query in any URL. Any argument may be a signed URL, given by mistake."""
    if ":/" not in text and ":\\" not in text:
        return text
    return re.sub(r"\S+", lambda word: public_name(word[0]), text)


def public_name(source: str) -> str:
    """Return `source` without what may be a secret in a URL: the user, the password, the query and the fragment."""
    if not (start := re.search(_END_OF_SCHEME, source)):
        return source
    if re.fullmatch(r"dbt:/+\w+/[0-9]+/?\?step=[0-9]+", source):  # This query only names a step of a run.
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
    if "@" in tail and (inner := re.search(_END_OF_SCHEME, path)):  # The path holds another URL, with a user.
        path = f"{path[: inner.end()]}..."
    return head + host + path
