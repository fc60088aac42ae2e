"""Finding the line at which a break lies: in a query, in a config, or in a YAML definition."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache, partial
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
_NAME = re.compile(r"[\w$]+")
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


class _MadeName(NamedTuple):
    """A name that Jinja writes, or writes a part of."""

    match: re.Match[str]
    start: str
    """The letters before its first tag, in lower case. `end` has those after its last."""
    end: str
    line: str


class _WordPlaces:
    """The places of the words in a part of a text. It is read once, since thousands of them may be looked for."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self._span = start, end
        self._by_name: dict[str, list[re.Match[str]]] = defaultdict(list)
        for match in _NAME.finditer(text, start, end):
            self._by_name[match[0].lower()].append(match)

    def find(self, word: str) -> list[re.Match[str]]:
        """Return each place of the word in any case, where it is not part of a longer SQL name."""
        if _NAME.fullmatch(word):
            return self._by_name.get(word.lower(), [])
        pattern = _compile_whole_word(word)
        names = list(_NAME.finditer(word))
        if not names:
            return list(pattern.finditer(self.text, *self._span))
        # A quoted name such as `order total` can only stand where the rarest of its parts does.
        rarest = min(names, key=lambda name: len(self.find(name[0])))
        start, end = self._span
        starts = (place.start() - rarest.start() for place in self.find(rarest[0]))
        return [match for place in starts if place >= start and (match := pattern.match(self.text, place, end))]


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
        in_own_file = _find_sources_in_yaml(definitions, clues)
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
    [source] = _find_sources_in_yaml(settings if clue.config in HOOK_KEYS.values() else settings[:1], [clue])
    return source or settings[0].source


def _find_sources_in_yaml(definitions: Sequence[WrittenValue], clues: Iterable[LineClue]) -> Iterator[Source | None]:
    """Yield the first place of each clue's word in any of a node's definitions."""
    indexed = [(each.file, _WordPlaces(each.file.text, each.start, each.end)) for each in definitions]
    for clue in clues:
        found = (file.locate_span(*match.span()) for file, places in indexed for match in places.find(clue.word))
        yield next(found, None) if clue.word else None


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
    places = _WordPlaces(blanked, 0, len(blanked))
    list_macros = cache(partial(_list_called_macros, code))
    list_tags = cache(partial(_list_names_made_by_jinja, blanked))
    for clue in clues:
        match = _find_likeliest_use(code.raw, places, clue)
        if not match and clue.word:
            macro = next((name for name, in_macro in list_macros() if in_macro.find(clue.word)), "")
            match = _find_likeliest_use(code.raw, places, LineClue(macro))
        if not match:
            match = _find_name_made_by_jinja(list_tags(), clue)
        if match:
            yield file.locate_span(offset + match.start(), offset + match.end())
        else:
            yield Source(file.name, 1, 1)


def _find_likeliest_use(template: str, places: _WordPlaces, clue: LineClue) -> re.Match[str] | None:
    """Return the place outside comments where the word is most likely read, and not just defined as an alias.

    `places` are those of the template with spaces for its comments.
    """
    matches = places.find(clue.word) if clue.word else []
    if len(matches) <= 1:
        return next(iter(matches), None)
    blanked = places.text

    def rank(match: re.Match[str]) -> tuple[bool, bool, float]:
        before = blanked[max(0, match.start() - _LOOK_BEHIND) : match.start()].lower().rstrip('"`[')
        is_alias = bool(_ENDS_IN_AS.search(before))
        has_same_qualifier = not before.endswith(".")
        if clue.qualifier:
            has_same_qualifier = before.endswith(f"{clue.qualifier.lower()}.")
        line_start = template.rfind("\n", 0, match.start()) + 1
        line = template[line_start : line_start + _LONGEST_COMPARED_LINE].partition("\n")[0]
        similarity = _compare_lines(line.strip(), clue.line.strip()[:_LONGEST_COMPARED_LINE])
        return not is_alias, has_same_qualifier, similarity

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


@lru_cache(maxsize=64)  # Thousands of columns may stand in one line.
def _compare_lines(first: str, second: str) -> float:
    """Return how alike two lines are, from 0 to 1."""
    return 1.0 if first == second else SequenceMatcher(None, first, second).ratio()


def _list_names_made_by_jinja(template: str) -> list[_MadeName]:
    """Return the places at which Jinja may write a name, as `speed_{{ lane }}` or `o.{{ var('x') }}` may."""
    names = []
    for match in islice(_PARTLY_JINJA.finditer(template), _MOST_COMPARED_TAGS):
        start, *_, end = re.split(r"\{\{[^{}]*\}\}", match[0].lower())
        names.append(_MadeName(match, start, end, line_at(template, match.start())))
    return names


def _find_name_made_by_jinja(names: Iterable[_MadeName], clue: LineClue) -> re.Match[str] | None:
    """Return the place at which Jinja most likely writes the word.

    A tag with no letters beside it counts only if the rest of its line is the clue's.
    """
    word = clue.word.lower()
    for match, start, end, line in names:
        if not word or not word.startswith(start) or not word.endswith(end):
            continue
        if start or end or (clue.line and line.replace(match[0], clue.word).split() == clue.line.split()):
            return match
    return None


def _list_called_macros(code: ModelCode) -> list[tuple[str, _WordPlaces]]:
    """Return the name and the words of each macro that the node's own code calls."""
    macros = filter(None, map(code.project.manifest.macros.get, code.node.macros))
    return [(macro.name, _WordPlaces(macro.sql, 0, len(macro.sql))) for macro in macros if macro.name in code.raw]


def _compile_whole_word(word: str) -> re.Pattern[str]:
    """Return a pattern for the word in any case, where it is not part of a longer SQL name."""
    return re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])", re.IGNORECASE)
