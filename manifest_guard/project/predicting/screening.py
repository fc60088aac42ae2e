"""Looks quickly through a project for values that a reader would refuse wherever they took effect.

Most projects have none, and then no properties file is parsed whole and no precedence is worked out.

This runs on every file of the project, so it must stay fast. Patterns cut out the little of a file that can set a
config, and only that is parsed. In doubt, each such shortcut gives more, or says that it cannot tell.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache

from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import WriterAndReaders, convert_to_json
from manifest_guard.project.tracing.code_values import read_config_calls
from manifest_guard.project.tracing.precedence import CONFIG_CALL, read_level_configs
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import TextFile, UntraceableError, WrittenValue
from manifest_guard.project.tracing.yaml_values import read_yaml

COLUMN_FIELDS = ("policy_tags", "column_mask", "databricks_tags", "classifiers")
"""The keys that v1 copies from a column into the manifest unchecked."""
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
"""The YAML keys for each kind of resource. The first is the present spelling, and each spelling contains the last."""

_KINDS_WITH_COLUMNS = ("model", "seed", "snapshot", "analysis", "source")
# The keys of a properties file, other than configs, that become a field of an entry. Each has the kinds of resource
# that take it, and its route in the entry.
_FIELDS = {
    **{field: (_KINDS_WITH_COLUMNS, ("columns", "*", field)) for field in COLUMN_FIELDS},
    "v": (("model",), ("version",)),
    "latest_version": (("model",), ("latest_version",)),
    "versions": (("unit_test",), ("versions",)),
}
# The configs that a generic test may set outside `config:`, and that a reader may refuse.
_TEST_CONFIGS_BESIDE_CONFIG = ("severity", "store_failures_as")

# For each key that can hold a refused value, a pattern for that whole word, perhaps in quotes, and its colon.
# Each pattern starts with its word and only then looks behind it, which lets the search skip ahead.
_KEY_PATTERNS = [
    (key, re.compile(rf"""{key}(?<![\w-]{key})['"]?\s*:"""))
    for key in ("config", *_TEST_CONFIGS_BESIDE_CONFIG, *_FIELDS)
]
# The spaces at the start of a line of YAML, and the dash if it opens an item of a list.
_INDENT = re.compile(r"( *)(- )?")
_WORD = re.compile(r"[\w+-]+")
# The name of an argument in code, as `name=` or `'name':`.
_ARGUMENT = re.compile(r"""\b(\w+)(?:\s*=|['"]\s*:)\s*""")
# A string with no escapes.
_STRING = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")
# One such string or a list of them, where that is the whole argument: a comma or a closing bracket follows.
_STRING_OR_LIST = re.compile(rf"(?:{_STRING.pattern}|\[\s*(?:(?:{_STRING.pattern})\s*(?:,\s*|(?=\])))*\])(?=\s*[,)}}])")
# `{% docs` with a quote or the end of the tag where its name should be.
_UNNAMED_DOC = re.compile(r"""\{%[-+]?\s*docs\s*(?:['"]|[-+]?%\})""")


class Suspects:
    """The keys that have a refused value somewhere in the project. That value need not prevail for any resource."""

    def __init__(self) -> None:
        self.configs: dict[str, set[str]] = defaultdict(set)
        """The suspect configs, by kind of resource."""
        self.fields: dict[str, set[str]] = defaultdict(set)
        """The suspect keys of properties files that are not configs, by kind of resource."""
        self.kinds_set_from_above: set[str] = set()
        """Kinds with a suspect config that may reach an entry whose own file does not mention it."""
        self.doc_files: list[ProjectFile] = []
        """The files that seem to hold a doc block with no name."""
        self.obstacles: list[str] = []
        """For each file that could not be read, the reason."""


class Screen:
    """One quick pass over a project's files, for one writer and its readers."""

    def __init__(self, workspace: Workspace, engines: WriterAndReaders) -> None:
        self._workspace = workspace
        self._engines = engines
        self._suspects = Suspects()
        self._seen_blocks: set[tuple[tuple[str, ...], str]] = set()
        """Each block of YAML that has been screened, after the kinds that it was screened for. Many are repeated."""

    def find_suspects(self, files: Iterable[ProjectFile]) -> Suspects:
        """Return what is suspect in each package's `dbt_project.yml` and in these files."""
        for package in self._workspace.folders:
            self._screen_project_file(self._workspace.read_project_file(package))
        for file in files:
            try:
                self._screen_file(file)
            except UntraceableError as error:
                self._suspects.obstacles.append(str(error))
        return self._suspects

    def _screen_project_file(self, project: WrittenValue) -> None:
        for kind, section_names in SECTIONS.items():
            if kind == "analysis":  # v1 configures analyses under `models:`.
                section_names = ("models", *section_names)
            sections = filter(None, map(project.get, section_names))
            for level in _walk_mappings(sections):
                if self._screen_configs((kind,), read_level_configs(level)):
                    self._suspects.kinds_set_from_above.add(kind)

    def _screen_file(self, file: ProjectFile) -> None:
        if file.kind == "seed":
            return
        text = self._workspace.read_file(file.name).text
        if file.kind == PROPERTIES:
            self._screen_properties(file.name, text)
        elif file.kind == "doc":
            if _UNNAMED_DOC.search(text):
                self._suspects.doc_files.append(file)
        elif call := CONFIG_CALL.search(text):
            self._screen_code(file, text, call.start())

    def _screen_code(self, file: ProjectFile, text: str, first_call: int) -> None:
        """Screen the `config()` calls of a SQL or Python file. The first starts at the position `first_call`."""
        kind = "test" if file.kind == "macro" else file.kind  # A generic test's own config() is sure to run.
        if not file.name.endswith(".py"):
            text = _cut_out_config_tag(text, first_call)
        for key, value in _skim_arguments(text, self._engines.unchecked_configs.get(kind, ())):
            if value is None or self._engines.predict_refused_config(kind, key, value) is not None:
                break
        else:
            return  # Every argument that matters is plain and accepted, so the code need not be parsed.
        for call in read_config_calls(TextFile(file.name, text)):
            has_suspect = self._screen_configs((kind,), call.arguments)
            if has_suspect and file.kind == "macro":
                self._suspects.kinds_set_from_above.add(kind)

    def _screen_properties(self, name: str, text: str) -> None:
        """Screen a properties file block by block, or whole if one of its blocks cannot be read alone."""
        blocks = set(_cut_out_blocks(text))
        if not blocks:
            return
        unchecked_configs = self._engines.unchecked_configs
        # A block does not show which section it is in, so it is screened for every kind that the file may describe.
        kinds = tuple(kind for kind in unchecked_configs if SECTIONS[kind][-1] in text)
        keys = {*_TEST_CONFIGS_BESIDE_CONFIG, *_FIELDS}
        for kind in kinds:
            keys |= unchecked_configs[kind]
        try:
            for block in blocks:
                if (kinds, block) in self._seen_blocks:
                    continue
                if not keys.isdisjoint(_WORD.findall(block)):
                    self._screen_yaml(kinds, _read_block_alone(TextFile(name, block)))
                self._seen_blocks.add((kinds, block))
        except UntraceableError:
            self._screen_yaml(kinds, self._workspace.read_yaml(name))

    def _screen_yaml(self, kinds: Sequence[str], document: WrittenValue) -> None:
        """Screen the configs and fields at any depth of a properties file, or of one block of it."""
        for mapping in _walk_mappings([document]):
            for key, value in mapping.pairs.items():
                if key == "config":
                    self._screen_configs(kinds, value.pairs)
                elif key in _TEST_CONFIGS_BESIDE_CONFIG:
                    self._screen_configs(("test",), {key: value})
                elif key == "versions" and not value.pairs:
                    continue  # A model's `versions` is a list. Only a unit test's, a mapping, becomes a field.
                elif key in _FIELDS:
                    kinds_with_field, route = _FIELDS[key]
                    for kind in set(kinds_with_field).intersection(kinds):
                        if self._engines.readers.refuse(kind, route, convert_to_json(value)):
                            self._suspects.fields[kind].add(key)

    def _screen_configs(self, kinds: Sequence[str], configs: dict[str, WrittenValue]) -> bool:
        """Record each config whose value may be refused for one of these kinds. Return True if there is any."""
        has_suspect = False
        for kind in kinds:
            for key in configs.keys() & self._engines.unchecked_configs.get(kind, ()):
                if self._engines.predict_refused_config(kind, key, convert_to_json(configs[key])) is not None:
                    self._suspects.configs[kind].add(key)
                    has_suspect = True
        return has_suspect


def _walk_mappings(values: Iterable[WrittenValue]) -> Iterator[WrittenValue]:
    """Yield every mapping in these values that is not inside a `+config`, once however many aliases lead to it."""
    pending = list(values)
    seen = set()
    while pending:
        value = pending.pop()
        data = value.data
        if not isinstance(data, dict | list) or id(data) in seen:
            continue
        seen.add(id(data))
        if isinstance(data, list):
            pending += data
        elif data:
            pending += [item for key, item in data.items() if key[:1] != "+"]
            yield value


def _cut_out_blocks(text: str) -> Iterator[str]:
    """Yield each line of YAML that has a key of `_KEY_PATTERNS`, with the lines that belong under it."""
    positions = []
    for key, pattern in _KEY_PATTERNS:
        if key in text:
            positions += [match.start() for match in pattern.finditer(text)]
    end = 0
    for position in sorted(positions):
        if position < end:
            continue  # This key is inside the last block.
        start = text.rfind("\n", 0, position) + 1
        indent = _INDENT.match(text, start)
        assert indent  # The pattern matches the empty string too.
        block_end = _compile_block_end(len(indent[1]), bool(indent[2])).search(text, position)
        end = block_end.start() if block_end else len(text)
        yield text[start:end]


@cache
def _compile_block_end(indent: int, is_list_item: bool) -> re.Pattern[str]:
    """Return a pattern for the line break that ends a block whose first line has this indent."""
    deeper_line = rf" {{{indent + 1}}}"
    blank_or_comment = r"[ \t\r]*[#\n]"
    continuations = [deeper_line, blank_or_comment]
    if not is_list_item:  # A list may stand at the same depth as its key.
        continuations.append(rf" {{{indent}}}-\s")
    return re.compile(rf"\n(?!{'|'.join(continuations)})")


def _read_block_alone(block: TextFile) -> WrittenValue:
    """Parse a block that was cut out of a file. Raise Untraceable if it may read otherwise in its place.

    That is so for a line of a mapping in braces, such as `severity: warn, limit: 5}`. The signs are a key with no
    value, a comma in a key, and a comma or a closing brace in a string without quotes.
    """
    document = read_yaml(block)
    entries = document.data if isinstance(document.data, list) else [document]
    for entry in entries:
        for key, value in entry.pairs.items():
            if value.data is None or "," in key:
                raise UntraceableError
            is_unquoted = isinstance(value.data, str) and value.text[:1] not in "'\"|>"
            if is_unquoted and ("," in value.data or "}" in value.data):
                raise UntraceableError
    return document


def _cut_out_config_tag(template: str, first_call: int) -> str:
    """Return just the `{{ config(...) }}` tag of a template, or all of the template if that may not be enough.

    Most templates have one call, in a tag of its own, with no Jinja inside its strings.
    """
    start = template.rfind("{{", 0, first_call)
    end = template.find("}}", first_call) + 2
    tag = template[start:end]
    opens_its_tag = start >= 0 and end > first_call and not template[start + 2 : first_call].strip("-+ \t\r\n")
    # If brackets or quotes are left open, the `}}` that was found is inside the call.
    has_closed_brackets = tag.count("{") == tag.count("}") and tag.count("(") == tag.count(")") and "{{" not in tag[2:]
    has_closed_quotes = tag.count("'") % 2 == 0 and tag.count('"') % 2 == 0
    if opens_its_tag and has_closed_brackets and has_closed_quotes and not CONFIG_CALL.search(template, end):
        return tag
    return template


def _skim_arguments(code: str, keys: Container[str]) -> Iterator[tuple[str, str | list[str] | None]]:
    """Yield the name and value of whatever looks like an argument with one of these names, without parsing the code.

    The value is None unless it is a plain string or a list of them.
    """
    for argument in _ARGUMENT.finditer(code):
        key = argument[1]
        if key not in keys:
            continue
        value = _STRING_OR_LIST.match(code, argument.end())
        if not value:
            yield key, None
        elif value[0].startswith("["):
            yield key, [string[1:-1] for string in _STRING.findall(value[0])]
        else:
            yield key, value[0][1:-1]
