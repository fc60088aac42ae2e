"""Cutting out the little of a file that can set a config. In doubt, each gives more, or says that it cannot tell."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cache

from manifest_guard.project.tracing.written import TextFile, Untraceable, Written
from manifest_guard.project.tracing.yaml_values import read_yaml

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


def read_alone(block: TextFile) -> Written:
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
