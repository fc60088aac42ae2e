"""Writes the SQL of a template that only names its parents, as most do. This spares them the child process."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from manifest_guard.manifest.calls import find_closing_bracket
from manifest_guard.manifest.entry import items, mapping
from manifest_guard.manifest.jinja import TOKEN, pieces
from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.jobs import find_named_nodes
from manifest_guard.sql.templates.rendering import Rendering, Variant

BUILT_IN_TESTS = ("not_null", "unique", "accepted_values", "relationships")
_NAME = r"""\s*(?:'([\w.-]+)'|"([\w.-]+)")\s*"""
_PARENT_CALL = re.compile(rf"(ref|source)\s*\({_NAME}(?:,{_NAME})?\)")
_TESTED_MODEL = re.compile(r"\{\{\s*get_where_subquery\((.*)\)\s*\}\}")
_HAS_JINJA = re.compile(r"\{[{%#]|^\s*(?:env_var|ref|var|source|doc)\s*\(")


def render_plain(template: str, parents: Sequence[str]) -> Rendering | None:
    """Return the rendering of a template whose only tags are `config()`, `this`, `ref` and `source`, or else None."""
    parts = []
    refs: set[str] = set()
    # Jinja turns each line ending into a line feed, and drops the last one.
    for piece in pieces(template.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")):
        if piece.kind == "text" and not _HAS_JINJA.search(f"_{piece.text}"):
            parts.append(piece.text)
        elif piece.kind != "expression":
            return None
        elif piece.text == "this":
            parts.append(placeholders.THIS)
        elif word := _find_parent(piece.text, parents, refs):
            parts.append(word)
        elif not _is_config_call(piece.text):
            return None
    return Rendering((Variant("".join(parts), refs=frozenset(refs)),))


def render_built_in_test(
    metadata: Mapping[str, Any], config: Mapping[str, Any], parents: Sequence[str]
) -> Rendering | None:
    """Return a short query that reads what one of dbt's own four tests reads, or None if an argument has Jinja.

    A project has thousands of these, and the real queries take several times as long to parse.
    """
    arguments = mapping(metadata.get("kwargs"))
    column, field = arguments.get("column_name"), arguments.get("field")
    others = [value for name, given in arguments.items() if name not in ("model", "to") for value in items(given)]
    tested = _TESTED_MODEL.fullmatch(str(arguments.get("model")))
    if not tested or any(_HAS_JINJA.search(str(value)) for value in others):
        return None
    refs: set[str] = set()
    model = _find_parent(tested[1].strip(), parents, refs)
    if not model:
        return None
    if where := config.get("where"):
        model = f"(select * from {model} where {where}) dbt_subquery"

    name = metadata.get("name")
    if name == "not_null":
        stores_failures = config.get("store_failures") or config.get("store_failures_as") in ("table", "view")
        sql = f"select {'*' if stores_failures else 1} from {model} where {column} is null"
    elif name == "unique":
        sql = f"select 1 from {model} where {column} is not null"
    elif name == "accepted_values":
        unquoted = [] if arguments.get("quote", True) else items(arguments.get("values"))
        sql = f"select 1 from {model} where {column} in ({', '.join(map(str, ['null', *unquoted]))})"
    else:
        other = _find_parent(str(arguments.get("to")).strip(" {}"), parents, refs)
        if not other:
            return None
        sql = (
            f"select 1 from (select {column} as child_key from {model}) as child_rows"
            f" join (select {field} as parent_key from {other}) as parent_rows on child_key = parent_key"
        )
    return Rendering((Variant(sql, refs=frozenset(refs)),))


def _find_parent(call: str, parents: Sequence[str], refs: set[str]) -> str | None:
    """Return the placeholder for a call of `ref` or `source` that names one parent, and add that parent to `refs`."""
    match = _PARENT_CALL.fullmatch(call)
    if not match:
        return None
    names = [name for name in match.groups()[1:] if name]
    if match[1] == "source":
        found = find_named_nodes(parents, ".".join(names), is_source=True)
    else:
        found = find_named_nodes(parents, names[-1], is_source=False, package="".join(names[:-1]))
    if len(found) != 1:
        return None
    refs.add(found[0])
    return placeholders.parent(parents.index(found[0]))


def _is_config_call(code: str) -> bool:
    """Return True if the whole of a tag is one call of `config`."""
    if not re.match(r"config\s*\(", code):
        return False
    words = list(TOKEN.finditer(code))
    return find_closing_bracket(words, 1) == len(words) - 1
