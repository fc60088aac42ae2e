"""Keeping users' text as text."""

import re

# Control characters, line and paragraph separators, direction overrides, and what UTF-8 or XML cannot carry.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN_ACTIVE = re.compile(r"[\\`*\[\]<>&|~#!$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.")
_LEADING_COLONS = re.compile(r"^(\s*:):")


def escape_for_terminal(text: str) -> str:
    """`text` on one line, with anything that a terminal would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_markdown(text: str) -> str:
    """`text` as inert Markdown on one line: no markup, link, mention or table cell comes out of it."""
    return _MARKDOWN_ACTIVE.sub(lambda match: f"&#{ord(match[0])};", escape_for_terminal(text)).replace("@", "@&#8203;")


def escape_for_log(text: str) -> str:
    """`text` as a line that neither a terminal nor a CI runner acts on. GitHub's obeys one that starts with `::`."""
    return without_log_commands(_LEADING_COLONS.sub(r"\1\\:", escape_for_terminal(text)), r"\#")


def without_log_commands(text: str, hash_sign: str) -> str:
    """GitHub and Azure runners obey these anywhere in a line of the log. `hash_sign` is a format's escape for `#`."""
    return text.replace("##[", f"#{hash_sign}[").replace("##vso[", f"#{hash_sign}vso[")
