"""Escapes text from a manifest or a project, so that no terminal, Markdown viewer or CI runner acts on it."""

import re

# These are control characters, line and paragraph separators, direction overrides, and what UTF-8 or XML cannot carry.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN_ACTIVE = re.compile(
    r"[\\`*\[\]<>&|~#!$]"  # These are markup wherever they stand.
    r"|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"  # An underscore is harmless only inside a word.
    r"|:(?=//)|(?<=www)\."  # GitHub makes a link of a bare URL.
)
# A mention, and an escaped `#12` or `!12`: the host acts on these after it has rendered the Markdown.
_REFERENCE = re.compile(r"@|&#3[35];(?=\d)")
_ZERO_WIDTH_SPACE = "&#8203;"  # After the first sign of a reference, this makes it none.
_PLAIN_CODE = re.compile(r'(?! )[\w ".,:/+()=-]+(?<! )')  # This is safe between backticks, also in a table or a link.
_LEADING_COLONS = re.compile(r"^(\s*:):")


def escape_for_terminal(text: str) -> str:
    """Return the text on one line, with anything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_markdown(text: str) -> str:
    """Return the text as inert Markdown on one line: no markup, link, mention or table cell comes out of it."""
    text = _MARKDOWN_ACTIVE.sub(lambda match: f"&#{ord(match[0])};", escape_for_terminal(text))
    return _REFERENCE.sub(lambda match: match[0] + _ZERO_WIDTH_SPACE, text)


def escape_as_code(text: str) -> str:
    """Return the text as inline code in Markdown. Backticks allow no escapes, so an odd text gets a tag instead."""
    if _PLAIN_CODE.fullmatch(text):
        return f"`{text}`"
    return f"<code>{escape_markdown(text)}</code>"


def escape_for_log(text: str) -> str:
    """Return the text as a line that neither a terminal nor a CI runner acts on."""
    text = _LEADING_COLONS.sub(r"\1\\:", escape_for_terminal(text))  # GitHub obeys a line that starts with `::`.
    return escape_log_commands(text, r"\#")


def escape_log_commands(text: str, hash_sign: str) -> str:
    """Return the text with each `##[` and `##vso[` broken up. `hash_sign` is the format's escape for `#`.

    GitHub's and Azure's runners obey these anywhere in a line of the log.
    """
    return text.replace("##[", f"#{hash_sign}[").replace("##vso[", f"#{hash_sign}vso[")
