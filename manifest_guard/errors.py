import re

# A path squeezes a URL's two slashes into one.
_URL = re.compile(r"(?i)\b(?:(https?:/+)[^/\s]*@|([a-z][a-z0-9]{1,9}:/+))([^\s?#]*)(?:[?#]\S*)?")


class GuardError(Exception):
    """The tool could not do its job: bad usage, a missing file, a limit passed. The command line exits with 2."""

    def __init__(self, message: object = "") -> None:
        super().__init__(without_url_secrets(str(message)))


def without_url_secrets(text: str) -> str:
    """Any argument may be a signed URL given by mistake, so each URL loses its password and its query."""
    return _URL.sub(r"\1\2\3", text) if ":/" in text else text
