"""Puts the page's files and its data together as one HTML file."""

import json
from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from manifest_guard.report.escaping import escape_for_terminal

_STYLES = ("theme", "frame", "content", "graph")
# The scripts share one scope, in which each uses only those before it.
_SCRIPTS = (
    *("words", "dom", "project", "links", "widgets", "lineage", "search", "search_box"),
    *("neighbourhood", "scene", "layout", "drawing", "viewport", "graph_keys", "graph"),
    *("column_view", "node_view", "project_view", "verdict_view", "main"),
)


def assemble_page(data: Mapping[str, object], *, title: str, summary: str) -> str:
    """Return the page, in ASCII. `summary` is all that shows in a viewer which runs no scripts."""
    style = _join_files(f"styles/{name}.css" for name in _STYLES)
    script = _join_files(f"scripts/{name}.js" for name in _SCRIPTS)
    return Template(_join_files(["page.html"])).substitute(
        title=_escape_text(title),
        summary=_escape_text(summary),
        style=style,
        style_hash=_hash_for_policy(style),
        script=script,
        script_hash=_hash_for_policy(script),
        # With no `<` in it, no name can end the element or open a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _join_files(paths: Iterable[str]) -> str:
    folder = files("manifest_guard.report.page")
    return "\n".join(folder.joinpath(path).read_text(encoding="ascii") for path in paths)


def _hash_for_policy(text: str) -> str:
    """Return the word with which a Content-Security-Policy allows this inline text, and no other."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _escape_text(text: str) -> str:
    return escape(escape_for_terminal(text)).encode("ascii", "xmlcharrefreplace").decode()
