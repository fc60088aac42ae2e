"""Replacing a value's own characters, and nothing else in its file."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.project.tracing.written import TextFile, WrittenValue

YAML_BOOLEANS = ("yes", "no", "on", "off", "true", "false")
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z_]+")
_LINE_BREAK = re.compile("[\r\n\x85\u2028\u2029]")


class TextEdit(NamedTuple):
    file: TextFile
    start: int
    end: int
    text: str


def edit_of(written: WrittenValue, value: Any) -> TextEdit | None:
    """The edit after which `written` reads as `value`; None where that would take more than its own characters."""
    file, start, end, old = written.file, written.start, written.end, written.text
    is_block = old[:1] in ("|", ">") or (isinstance(written.data, list) and old[:1] not in "[(*")
    if is_block or written.tagged or _LINE_BREAK.search(old):
        return None
    if not old:
        return TextEdit(file, start, end, f" {spelled(value, written)}") if file.text.endswith(":", 0, start) else None
    text = spelled(value, written)
    would_join_comment = written.language == "yaml" and file.text.startswith("#", end) and text[-1].isalnum()
    return None if would_join_comment else TextEdit(file, start, end, text)


def spelled(value: Any, written: WrittenValue) -> str:
    """`value` in the language of `written`, and as far as it can be in its style."""
    if isinstance(value, list):
        return f"[{', '.join(_quoted(item, written) for item in value)}]"
    if isinstance(value, bool) and written.language == "python":
        return str(value)
    if not isinstance(value, str):
        return json.dumps(value)
    was_plain_word = written.language == "yaml" and isinstance(written.data, str) and written.text[:1].isalpha()
    stays_plain = _PLAIN_WORD.fullmatch(value) and value.lower() not in (*YAML_BOOLEANS, "null")
    return value if was_plain_word and stays_plain else _quoted(value, written)


def apply_edits(file: TextFile, edits: Iterable[TextEdit]) -> str:
    parts, position = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        parts += [file.text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*parts, file.text[position:]])


def _quoted(text: str, written: WrittenValue) -> str:
    quote = written.text[:1] if written.text[:1] in ("'", '"') else ""
    if quote and written.data == text:
        return written.text
    if written.template and written.template.language == "yaml":  # the string around the Jinja has the other quote
        quote = "'" if written.template.text.startswith('"') else '"'
    if quote == '"' or not text.isprintable():
        return json.dumps(text, ensure_ascii=not text.isprintable())
    return "'" + text.replace("'", "''") + "'" if written.language == "yaml" else repr(text)
