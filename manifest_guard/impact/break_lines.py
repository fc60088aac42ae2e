"""Finding the line at which a break lies: in a query, in a config, or in a YAML definition."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.findings import Source
from manifest_guard.manifest.entry import HOOK_KEYS
from manifest_guard.project.tracing.written import BOM, TextFile, WrittenValue
from manifest_guard.results.impact import BrokenNode
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.text import blank_comments, line_at

# These bound the work of choosing among the places at which a file has a word.
_MOST_COMPARED_PLACES = 30
_LONGEST_COMPARED_LINE = 300
_LOOK_BEHIND = 80
_MOST_COMPARED_TAGS = 1000
_ENDS_IN_AS = re.compile(r"""\bas\s+["`\[]?$""", re.IGNORECASE)
_PARTLY_JINJA = re.compile(r"(?<!\w)\w*(?:\{\{[^{}]{0,200}\}\}\w*)+")
_ENDS_ITEM = re.compile(r"""["`\]]?\s*(,|from\b)""", re.IGNORECASE)


class LineClue(NamedTuple):
    """What to look for in a node's file, to find the line of a break."""

    word: str
    qualifier: str = ""
    """The table or alias written before the word, if any."""
    line: str = ""
    """The line as it stands in the SQL that was parsed, to choose among several that hold the word."""
    earlier_lines: int = 0
    """How many lines of that SQL before it have the same text."""
    config: str = ""
    """The config in which to look first, wherever that is set."""
    holder: str = ""
    """The node in whose files to look, if it is not the broken one."""
    is_definition: bool = False
    """Whether to look for the place that gives a column its name, and not for one that reads it."""


class LocatedBreak(NamedTuple):
    """A break, with the clue that locates it in the node's file. `add_sources` turns the clue into a line."""

    broken: BrokenNode
    clue: LineClue


def add_sources(breaks: Iterable[LocatedBreak], project: SqlProject, files: ProjectFiles | None) -> list[BrokenNode]:
    """Return the breaks, sorted, each with its line. `files` is None for another project, whose files are not here."""
    # One node may have thousands of breaks, so its file is prepared once for all of them.
    breaks_by_node = defaultdict(list)
    for located in breaks:
        breaks_by_node[located.clue.holder or located.broken.unique_id].append(located)
    with_sources = []
    for unique_id, of_node in breaks_by_node.items():
        sources = find_sources(ModelCode(project, unique_id), [clue for _, clue in of_node], files)
        for (broken, _), source in zip(of_node, sources, strict=True):
            with_sources.append(broken._replace(source=source))
    return sorted(with_sources, key=lambda broken: (broken.unique_id, broken.column or ""))


def find_sources(code: ModelCode, clues: Sequence[LineClue], files: ProjectFiles | None) -> Iterable[Source | None]:
    """Return the place of each clue in its config, in the node's SQL file, or in its definition in a YAML file."""
    if not code.file:
        return [None] * len(clues)
    in_own_file: Iterable[Source | None]
    if code.file.endswith((".yml", ".yaml")):
        definitions = files.find_definitions(code.entry) if files else []
        in_own_file = [_find_source_in_yaml(definitions, clue) for clue in clues]
    elif code.node.type == "seed":
        in_own_file = [Source(code.file, 1, 1)] * len(clues)
    else:
        in_own_file = _find_sources_in_sql_file(code, clues, files)
    return [
        _find_source_in_config(code, clue, files) or source for clue, source in zip(clues, in_own_file, strict=True)
    ]


def _find_source_in_config(code: ModelCode, clue: LineClue, files: ProjectFiles | None) -> Source | None:
    """Return the place of the clue's word in its config, or else of that config. Return None if it names no config."""
    settings = files.find_settings(code.entry, clue.config) if files and clue.config else []
    if not settings:
        return None
    # Hooks add up over the levels that set them. For any other config, the first level prevails.
    return (
        _find_source_in_yaml(settings if clue.config in HOOK_KEYS.values() else settings[:1], clue)
        or settings[0].source
    )


def _find_source_in_yaml(definitions: Sequence[WrittenValue], clue: LineClue) -> Source | None:
    """Return the first place of the clue's word in any of a node's definitions."""
    for definition in definitions:
        if clue.word and (
            match := _compile_whole_word(clue.word).search(definition.file.text, definition.start, definition.end)
        ):
            return definition.file.locate_span(match.start(), match.end())
    return None


def _find_sources_in_sql_file(
    code: ModelCode, clues: Iterable[LineClue], files: ProjectFiles | None
) -> Iterator[Source]:
    """Yield the place of each clue's word, or else of the Jinja that may write it, or else the first line.

    Without the file, the line is counted in the manifest's copy, which lacks any blank lines at the top.
    """
    file = TextFile(code.file, code.raw)
    offset = 0
    if files and (on_disk := files.read_own_text(code.entry)):
        content = on_disk.text.removeprefix(BOM).replace("\r\n", "\n")
        if code.raw in content:
            file = TextFile(on_disk.name, content)
            offset = content.index(code.raw)

    blanked = blank_comments(code.raw)
    for clue in clues:
        match = _find_likeliest_use(code.raw, blanked, clue)
        if not match:
            match = _find_likeliest_use(code.raw, blanked, LineClue(_find_macro_with_word(code, clue.word)))
        if not match:
            match = _find_name_made_by_jinja(blanked, clue)
        if match:
            yield file.locate_span(offset + match.start(), offset + match.end())
        else:
            yield Source(file.name, 1, 1)


def _find_likeliest_use(template: str, blanked: str, clue: LineClue) -> re.Match[str] | None:
    """Return the place outside comments where the word is most likely read, and not just defined as an alias.

    `blanked` is the template with spaces for its comments.
    """
    if not clue.word:
        return None

    def rank(match: re.Match[str]) -> tuple[bool, bool, float]:
        before = blanked[max(0, match.start() - _LOOK_BEHIND) : match.start()].lower().rstrip('"`[')
        is_alias = bool(_ENDS_IN_AS.search(before))
        has_same_qualifier = not before.endswith(".")
        if clue.qualifier:
            has_same_qualifier = before.endswith(f"{clue.qualifier.lower()}.")
        line_start = template.rfind("\n", 0, match.start()) + 1
        line = template[line_start : line_start + _LONGEST_COMPARED_LINE].partition("\n")[0]
        similarity = SequenceMatcher(None, line.strip(), clue.line.strip()).ratio()
        return not is_alias, has_same_qualifier, similarity

    matches = list(_compile_whole_word(clue.word).finditer(blanked))
    if clue.is_definition:  # The last alias names the result's column. With none, the last select that lists it does.
        aliases = [
            match
            for match in matches
            if _ENDS_IN_AS.search(blanked, max(0, match.start() - _LOOK_BEHIND), match.start())
        ]
        listed = [match for match in matches if _ENDS_ITEM.match(blanked, match.end())]
        return next(reversed(aliases or listed or matches), None)
    ranks = list(map(rank, matches[:_MOST_COMPARED_PLACES]))
    best_rank = max(ranks, default=None)
    best_by_line: dict[int, re.Match[str]] = {}
    for match, its_rank in zip(matches, ranks, strict=False):
        if its_rank == best_rank:
            best_by_line.setdefault(template.rfind("\n", 0, match.start()), match)
    best = list(best_by_line.values())
    return best[min(clue.earlier_lines, len(best) - 1)] if best else None


def _find_name_made_by_jinja(template: str, clue: LineClue) -> re.Match[str] | None:
    """Return the place at which Jinja most likely writes the word, as `speed_{{ lane }}` or `o.{{ var('x') }}` may.

    A tag with no letters beside it counts only if the rest of its line is the clue's.
    """
    word = clue.word.lower()
    for match in islice(_PARTLY_JINJA.finditer(template), _MOST_COMPARED_TAGS):
        start, *_, end = re.split(r"\{\{[^{}]*\}\}", match[0].lower())
        if not word or not word.startswith(start) or not word.endswith(end):
            continue
        line = line_at(template, match.start()).replace(match[0], clue.word)
        if start or end or (clue.line and line.split() == clue.line.split()):
            return match
    return None


def _find_macro_with_word(code: ModelCode, word: str) -> str:
    """Return the name of a macro that the node calls and whose text has the word, or an empty string."""
    for macro_id in code.node.macros:
        macro = code.project.manifest.macros.get(macro_id)
        if word and macro and macro.name in code.raw and _compile_whole_word(word).search(macro.sql):
            return macro.name
    return ""


def _compile_whole_word(word: str) -> re.Pattern[str]:
    """Return a pattern for the word in any case, where it is not part of a longer SQL name."""
    return re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])", re.IGNORECASE)
