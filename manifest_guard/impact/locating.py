"""The line of a node's file that reads a name."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from manifest_guard.findings import Source
from manifest_guard.manifest.entry import name_of, text
from manifest_guard.results.impact import Broken
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.text import blank_comments

_MOST_COMPARED = 30
_LONGEST_LINE = 300


class Clue(NamedTuple):
    word: str
    qualifier: str = ""
    line: str = ""
    """As it stands in the SQL that was parsed, to choose among several that hold the word."""


def sources_of(accusations: Iterable[tuple[Broken, Clue]], project: SqlProject) -> list[Broken]:
    found = [each._replace(source=_source_of(ModelCode(project, each.unique_id), clue)) for each, clue in accusations]
    return sorted(found, key=lambda each: (each.unique_id, each.column or ""))


def _source_of(code: ModelCode, clue: Clue) -> Source | None:
    """Without the file, a model's line is counted in the manifest's copy, which lacks any blank lines at the top."""
    file = code.file
    if not file:
        return None
    on_disk = code.project.file_text(file)
    if file.endswith((".yml", ".yaml")):
        return _in_properties(on_disk, file, code, clue) if on_disk else None
    start = on_disk.find(code.raw)
    content = on_disk if start >= 0 else code.raw
    found = _in_sql(code.raw, clue) or _in_sql(code.raw, Clue(_macro_holding(code, clue.word)))
    return _source(file, content, max(start, 0) + found[0], found[1]) if found else Source(file, 1, 1)


def _whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])", re.IGNORECASE)


def _in_sql(template: str, clue: Clue) -> tuple[int, int] | None:
    blanked = blank_comments(template)
    matches = list(_whole_word(clue.word).finditer(blanked))[:_MOST_COMPARED] if clue.word else []

    def likeness(match: re.Match[str]) -> tuple[bool, bool, float]:
        before = blanked[max(0, match.start() - 80) : match.start()].lower().rstrip('"`[')
        is_qualified = before.endswith(f"{clue.qualifier.lower()}.") if clue.qualifier else not before.endswith(".")
        line = _line(template, match.start())[1][:_LONGEST_LINE]
        return (
            not re.search(r"\bas\s+$", before),
            is_qualified,
            SequenceMatcher(None, line.strip(), clue.line.strip()).ratio(),
        )

    return (max(matches, key=likeness).start(), len(clue.word)) if matches else None


def _macro_holding(code: ModelCode, word: str) -> str:
    """The name of a macro that the node calls: one whose text has the word, if any has."""
    macros = [code.project.side.macros[key] for key in code.node.macros if key in code.project.side.macros]
    called = [macro for macro in macros if macro.name in code.raw]
    return next((macro.name for macro in called if _whole_word(word).search(macro.sql)), "")


def _in_properties(content: str, file: str, code: ModelCode, clue: Clue) -> Source | None:
    owner = text(code.entry.get("attached_node")) or code.unique_id
    name = name_of(owner).split(".")[-1 if code.node.type == "unit_test" else 0]
    heading = re.search(rf"""\bname:\s*['"]?{re.escape(name)}['"]?\s*(#.*)?$""", content, re.MULTILINE)
    start = heading.end() if heading else 0
    column = re.compile(
        rf"""\bname:\s*['"]?{re.escape(text(code.entry.get("column_name")))}['"]?\s*(#.*)?$""", re.MULTILINE
    )
    if code.entry.get("column_name") and (match := column.search(content, start)):
        start = match.start()
    found = _whole_word(clue.word).search(content, start)
    return _source(file, content, found.start(), len(clue.word)) if found else None


def _line(content: str, offset: int) -> tuple[int, str]:
    start, end = content.rfind("\n", 0, offset) + 1, content.find("\n", offset)
    return start, content[start : end if end >= 0 else None]


def _source(file: str, content: str, offset: int, length: int) -> Source:
    start, line = _line(content, offset)
    return Source(file, content.count("\n", 0, offset) + 1, offset - start + 1, length, line)
