"""Searching code, as text, for the tables of the project that it names with no `ref`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.sql.text import blank_comments

_QUOTES = str.maketrans("", "", '"`[]')
_AFTER_DOT = re.compile(r"\.(\w+)")
# A name after a schema, or after Jinja that writes one, as in `{{ target.schema }}_staging.orders`.
_QUALIFIED = re.compile(r"(\}\}|\.)?(?<!\w)(\w*)\.(?=(\w+)(?![\w.]))")
_BEFORE_JINJA = re.compile(r"(?<!\w)(\w+)\.\{\{")
_MAKES_RELATION = re.compile(r"(?:get_relation|relation\.create|incorporate|replace_path)\s*\(([^}]{0,400})")
_QUOTED_WORD = re.compile(r"""['"](\w+)['"]""")
_NO_TABLE = re.compile(
    r"'[^'\n]*'|\{[{%].*?(?:[}%]\}|\Z)|distinct\s+from|(?:extract|substring|trim)\s*\([\w\s]{0,80}?from", re.DOTALL
)
_FROM_LIST = re.compile(r"(?:from|join)\s+(?:only\s+)?([\w.?]+(?:(?:\s+as)?(?:\s+\w+)?\s*,\s*[\w.?]+)*)")
_CTE = re.compile(r"\b(\w+)\s*(?:\([\w\s,]{0,2000}\)\s*)?\bas\s*(?:not\s+)?(?:materialized\s*)?\(")
_PARENTHESIS = re.compile(r"[()]")


def name_parts(relation: str) -> tuple[str, ...]:
    """Return the parts of a table's name, in lower case and without quotes."""
    return tuple(relation.lower().translate(_QUOTES).split("."))


def quoted_words(code: str) -> list[str]:
    return _QUOTED_WORD.findall(code.lower())


class WrittenNames:
    def __init__(self, sides: Iterable[ManifestIndex]) -> None:
        self._tables: dict[str, dict[str, set[str]]] = {}
        """For each table's name, the nodes that build a table of that name, each with its schemas."""
        for side in sides:
            for key, node in side.nodes.items():
                if node.type in RELATION_KINDS and node.relation:
                    *_, schema, name = ("", *name_parts(node.relation))
                    self._tables.setdefault(name, defaultdict(set))[key].add(schema)
        self._schemas = {schema for nodes in self._tables.values() for each in nodes.values() for schema in each}

    def in_query(self, template: str) -> set[str]:
        """Return the nodes whose tables a model's code names."""
        code = _without_comments(template)
        return {*self._qualified(code), *self._made_by_jinja(code), *self._bare(code)}

    def in_macro(self, template: str) -> set[str]:
        """Return the nodes whose tables a macro names. A bare name there is most likely its caller's CTE."""
        code = _without_comments(template)
        return {*self._qualified(code), *self._made_by_jinja(code)}

    def _qualified(self, code: str) -> Iterator[str]:
        """Strings count here, since Jinja, Python and `identifier()` all take a table's name as one."""
        code = code.translate(_QUOTES)
        if self._tables.keys().isdisjoint(_AFTER_DOT.findall(code)):  # This spares most code the slower search.
            return
        for match in _QUALIFIED.finditer(code):
            before, schema, name = match.groups()
            is_any_schema = before == "}}" or (before == "." and not schema)  # `shop..orders` takes the default
            yield from (
                key for key, schemas in self._tables.get(name, {}).items() if is_any_schema or schema in schemas
            )

    def _made_by_jinja(self, code: str) -> Iterator[str]:
        names = [name for call in _MAKES_RELATION.findall(code) for name in quoted_words(call)]
        if ".{{" in code and not self._schemas.isdisjoint(_BEFORE_JINJA.findall(code)):
            names = quoted_words(code)
        for name in names:
            yield from self._tables.get(name, ())

    def _bare(self, code: str) -> Iterator[str]:
        code = _NO_TABLE.sub("?", code).translate(_QUOTES)
        reads = [
            (name, match.start())
            for match in _FROM_LIST.finditer(code)
            for item in match[1].split(",")
            if (name := item.split()[0]) in self._tables
        ]
        ends = _ends_of_ctes(code) if reads else {}
        for name, start in reads:
            if start < ends.get(name, len(code)):
                yield from self._tables[name]


def _without_comments(template: str) -> str:
    return blank_comments(template.lower())


def _ends_of_ctes(code: str) -> dict[str, int]:
    """Return where each CTE's query ends. Up to there its name is still a table's, unless the CTE is recursive."""
    if "recursive" in code:
        return {match[1]: 0 for match in _CTE.finditer(code)}
    names = {match.end() - 1: match[1] for match in _CTE.finditer(code)}
    ends: dict[str, int] = {}
    open_at: list[int] = []
    for match in _PARENTHESIS.finditer(code):
        if match[0] == "(":
            open_at.append(match.start())
        elif open_at and (name := names.get(open_at.pop())):
            ends.setdefault(name, match.end())
    return ends
