"""Finding the line at which a broken node reads the name that breaks it."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.findings import Source
from manifest_guard.project.tracing.written import BOM, TextFile
from manifest_guard.results.impact import BrokenNode
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.text import blank_comments

_MOST_COMPARED = 30
_LONGEST_LINE = 300


class Clue(NamedTuple):
    """What to look for in a node's file."""

    word: str
    qualifier: str = ""
    """The table or alias written before the word, if any."""
    line: str = ""
    """The line as it stands in the SQL that was parsed, to choose among several that hold the word."""


def sources_of(
    breaks: Iterable[tuple[BrokenNode, Clue]], project: SqlProject, files: ProjectFiles | None
) -> list[BrokenNode]:
    """Return the breaks, sorted, each with its place. `files` is None for another project, whose files are not here."""
    located = []
    for broken, clue in breaks:
        source = _locate(ModelCode(project, broken.unique_id), clue, files)
        located.append(broken._replace(source=source))
    return sorted(located, key=lambda broken: (broken.unique_id, broken.column or ""))


def _locate(code: ModelCode, clue: Clue, files: ProjectFiles | None) -> Source | None:
    if not code.file:
        return None
    if not code.file.endswith((".yml", ".yaml")):
        return _locate_in_sql_file(code, clue, files)
    for definition in files.definitions(code.entry) if files else ():
        if match := _whole_word(clue.word).search(definition.file.text, definition.start, definition.end):
            return definition.file.source(match.start(), match.end())
    return None


def _locate_in_sql_file(code: ModelCode, clue: Clue, files: ProjectFiles | None) -> Source:
    """Without the file, the line is counted in the manifest's copy, which lacks any blank lines at the top."""
    file, offset = TextFile(code.file, code.raw), 0
    if files and (on_disk := files.own_text(code.entry)):
        content = on_disk.text.removeprefix(BOM).replace("\r\n", "\n")
        if code.raw in content:
            file, offset = TextFile(on_disk.name, content), content.index(code.raw)

    match = _find_likeliest(code.raw, clue) or _find_likeliest(code.raw, Clue(_macro_holding(code, clue.word)))
    if not match:
        return Source(file.name, 1, 1)
    return file.source(offset + match.start(), offset + match.end())


def _find_likeliest(template: str, clue: Clue) -> re.Match[str] | None:
    """Return the place outside comments where the word is most likely read, and not just defined as an alias."""
    if not clue.word:
        return None
    blanked = blank_comments(template)

    def rank(match: re.Match[str]) -> tuple[bool, bool, float]:
        before = blanked[max(0, match.start() - 80) : match.start()].lower().rstrip('"`[')
        is_alias = bool(re.search(r"\bas\s+$", before))
        has_same_qualifier = not before.endswith(".")
        if clue.qualifier:
            has_same_qualifier = before.endswith(f"{clue.qualifier.lower()}.")
        line_start = template.rfind("\n", 0, match.start()) + 1
        line = template[line_start : line_start + _LONGEST_LINE].partition("\n")[0]
        return not is_alias, has_same_qualifier, SequenceMatcher(None, line.strip(), clue.line.strip()).ratio()

    matches = list(_whole_word(clue.word).finditer(blanked))
    return max(matches[:_MOST_COMPARED], key=rank, default=None)


def _macro_holding(code: ModelCode, word: str) -> str:
    """Return the name of a macro that the node calls and whose text has the word, or nothing."""
    for key in code.node.macros:
        macro = code.project.manifest.macros.get(key)
        if macro and macro.name in code.raw and _whole_word(word).search(macro.sql):
            return macro.name
    return ""


def _whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])", re.IGNORECASE)
