"""A quick look for values that a reader would refuse wherever they took effect.

Most projects have none, and then no property file is parsed whole and no precedence is worked out.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache

from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import WriterAndReaders, literal
from manifest_guard.project.tracing.code_values import written_calls
from manifest_guard.project.tracing.precedence import configs_at
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import TextFile, Untraceable, WrittenValue
from manifest_guard.project.tracing.yaml_values import read_yaml

# Cutting out the little of a file that can set a config. In doubt, each gives more, or says that it cannot tell.


CONFIG_CALL = re.compile(r"config\s*\(")
_INDENT = re.compile(r"( *)(- )?")
_ARGUMENT = re.compile(r"""\b(\w+)(?:\s*=|['"]\s*:)\s*""")
_STRING = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")
_STRINGS = re.compile(rf"(?:{_STRING.pattern}|\[\s*(?:(?:{_STRING.pattern})\s*(?:,\s*|(?=\])))*\])(?=\s*[,)}}])")


class Blocks:
    """Finds each line of YAML that has one of some keys, with the lines that belong under it."""

    def __init__(self, keys: Iterable[str]) -> None:
        # Each pattern starts with its word, which lets the search skip ahead.
        self._openers = [(key, re.compile(rf"""{key}(?<![\w-]{key})['"]?\s*:""")) for key in keys]

    def of(self, text: str) -> Iterator[str]:
        matches = (match for key, opener in self._openers if key in text for match in opener.finditer(text))
        end = 0
        for position in sorted(match.start() for match in matches):
            if position >= end:
                start = text.rfind("\n", 0, position) + 1
                indent = _INDENT.match(text, start)
                assert indent
                after = _block_end(len(indent[1]), bool(indent[2])).search(text, position)
                end = after.start() if after else len(text)
                yield text[start:end]


@cache
def _block_end(indent: int, is_item: bool) -> re.Pattern[str]:
    """A list may stand at the same depth as its key."""
    item = "" if is_item else rf"| {{{indent}}}-\s"
    return re.compile(rf"\n(?! {{{indent + 1}}}|[ \t\r]*[#\n]{item})")


def read_alone(block: TextFile) -> WrittenValue:
    """Raises Untraceable if the block may read otherwise in its file, as part of a mapping in braces."""
    document = read_yaml(block)
    for entry in document.data if isinstance(document.data, list) else [document]:
        for key, value in entry.pairs.items():
            is_bare = isinstance(value.data, str) and value.text[:1] not in "'\"|>"
            if value.data is None or "," in key or (is_bare and ("," in value.data or "}" in value.data)):
                raise Untraceable
    return document


def calls_in(template: str, first_call: int) -> str:
    """Less of a template to read: most have one call, in one tag, with no Jinja inside its strings."""
    start, end = template.rfind("{{", 0, first_call), template.find("}}", first_call) + 2
    tag = template[start:end]
    is_whole = start >= 0 and end > first_call and not template[start + 2 : first_call].strip("-+ \t\r\n")
    is_balanced = tag.count("{") == tag.count("}") and tag.count("(") == tag.count(")") and "{{" not in tag[2:]
    is_closed = not tag.count("'") % 2 and not tag.count('"') % 2
    return tag if is_whole and is_balanced and is_closed and not CONFIG_CALL.search(template, end) else template


def arguments_at_a_glance(code: str, keys: Container[str]) -> Iterator[tuple[str, str | list[str] | None]]:
    """Whatever looks like an argument of those names. Its value is None unless it is a string or a list of them."""
    for argument in _ARGUMENT.finditer(code):
        if argument[1] not in keys:
            continue
        if value := _STRINGS.match(code, argument.end()):
            strings = [string[1:-1] for string in _STRING.findall(value[0])]
            yield argument[1], strings if value[0].startswith("[") else strings[0]
        else:
            yield argument[1], None


# What v1 copies from a column into the manifest unchecked.
COLUMN_FIELDS = ("policy_tags", "column_mask", "databricks_tags", "classifiers")
KINDS_WITH_COLUMNS = ("model", "seed", "snapshot", "analysis", "source")
SECTIONS = {
    "model": ("models",),
    "seed": ("seeds",),
    "snapshot": ("snapshots",),
    "analysis": ("analyses",),
    "function": ("functions",),
    "test": ("data_tests", "tests"),
    "source": ("sources",),
    "unit_test": ("unit_tests",),
}
# The keys of a property file, other than configs, that become a field of an entry.
_FIELDS = {
    **{field: (KINDS_WITH_COLUMNS, ("columns", "*", field)) for field in COLUMN_FIELDS},
    "v": (("model",), ("version",)),
    "latest_version": (("model",), ("latest_version",)),
    "versions": (("unit_test",), ("versions",)),
}
_BESIDE_CONFIG = ("severity", "store_failures_as")
_BLOCKS = Blocks(("config", *_BESIDE_CONFIG, *_FIELDS))
_WORD = re.compile(r"[\w+-]+")
_UNNAMED_DOC = re.compile(r"""\{%[-+]?\s*docs\s*(?:['"]|[-+]?%\})""")


class Suspects:
    """What the screen found, by kind of entry."""

    def __init__(self) -> None:
        self.configs: dict[str, set[str]] = defaultdict(set)
        self.fields: dict[str, set[str]] = defaultdict(set)
        self.kinds_set_from_above: set[str] = set()
        """Kinds with a suspect config that may reach an entry whose own file does not mention it."""
        self.doc_files: list[ProjectFile] = []
        self.obstacles: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.configs or self.fields or self.doc_files)


class Screen:
    def __init__(self, workspace: Workspace, handover: WriterAndReaders) -> None:
        self._workspace, self._handover = workspace, handover
        self._suspects = Suspects()
        self._seen: set[tuple[tuple[str, ...], str]] = set()

    def suspects(self, files: Iterable[ProjectFile]) -> Suspects:
        for package in self._workspace.folders:
            self._project_file(self._workspace.settings(package))
        for file in files:
            try:
                self._file(file)
            except Untraceable as error:
                self._suspects.obstacles.append(str(error))
        return self._suspects

    def _file(self, file: ProjectFile) -> None:
        if file.kind == "seed":
            return
        text = self._workspace.file(file.name).text
        if file.kind == PROPERTIES:
            self._properties(file.name, text)
        elif file.kind == "doc":
            self._suspects.doc_files += [file] if _UNNAMED_DOC.search(text) else []
        elif call := CONFIG_CALL.search(text):
            self._code(file, text, call.start())

    def _project_file(self, project: WrittenValue) -> None:
        for kind, sections in SECTIONS.items():
            names = ("models", *sections) if kind == "analysis" else sections
            for level in _mappings(filter(None, map(project.get, names))):
                if self._configs((kind,), configs_at(level)):
                    self._suspects.kinds_set_from_above.add(kind)

    def _code(self, file: ProjectFile, text: str, first_call: int) -> None:
        kind = "test" if file.kind == "macro" else file.kind  # a generic test's own config() is sure to run
        keys = self._handover.open_keys.get(kind, set())
        if not file.name.endswith(".py"):
            text = calls_in(text, first_call)
        for key, value in arguments_at_a_glance(text, keys):
            if value is None or self._handover.refused_config(kind, key, value) is not None:
                break
        else:
            return
        for call in written_calls(TextFile(file.name, text)):
            if self._configs((kind,), call.arguments) and file.kind == "macro":
                self._suspects.kinds_set_from_above.add(kind)

    def _properties(self, name: str, text: str) -> None:
        if not (blocks := set(_BLOCKS.of(text))):
            return
        kinds = tuple(kind for kind in self._handover.open_keys if SECTIONS[kind][-1] in text)
        keys = {*_BESIDE_CONFIG, *_FIELDS}.union(*(self._handover.open_keys[kind] for kind in kinds))
        try:
            for block in blocks:
                if (kinds, block) not in self._seen and not keys.isdisjoint(_WORD.findall(block)):
                    self._document(kinds, read_alone(TextFile(name, block)))
                self._seen.add((kinds, block))
        except Untraceable:
            self._document(kinds, self._workspace.yaml(name))

    def _document(self, kinds: Sequence[str], document: WrittenValue) -> None:
        for mapping in _mappings([document]):
            for key, value in mapping.pairs.items():
                if key == "config":
                    self._configs(kinds, value.pairs)
                elif key in _BESIDE_CONFIG:
                    self._configs(("test",), {key: value})
                elif key in _FIELDS and (key != "versions" or value.pairs):
                    holders, route = _FIELDS[key]
                    for kind in set(holders).intersection(kinds):
                        if self._handover.readers.refuse(kind, route, literal(value)):
                            self._suspects.fields[kind].add(key)

    def _configs(self, kinds: Sequence[str], configs: dict[str, WrittenValue]) -> bool:
        found = False
        for kind in kinds:
            for key in configs.keys() & self._handover.open_keys.get(kind, ()):
                if self._handover.refused_config(kind, key, literal(configs[key])) is not None:
                    self._suspects.configs[kind].add(key)
                    found = True
        return found


def _mappings(values: Iterable[WrittenValue]) -> Iterator[WrittenValue]:
    """Every mapping inside that is not the value of a `+config`, once however many aliases lead to it."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if isinstance(value.data, dict | list) and id(value.data) not in seen:
            seen.add(id(value.data))
            inner = (item for key, item in value.pairs.items() if key[:1] != "+")
            pending += inner if isinstance(value.data, dict) else value.data
            if value.pairs:
                yield value
