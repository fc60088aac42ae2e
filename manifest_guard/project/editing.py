"""Makes the edits of `fix`. An edit replaces a value's own characters, and nothing else in its file."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.project.tracing.written import TextFile, WrittenValue

# Without quotes, YAML 1.1 reads these words as a boolean or as null.
_YAML_KEYWORDS = ("yes", "no", "on", "off", "true", "false", "null")
# A word that needs no quotes in YAML, unless it is a keyword. One letter will not do, since `y` may be a boolean.
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z_]+")
# Each character that ends a line in YAML 1.1.
_LINE_BREAK = re.compile("[\r\n\x85\u2028\u2029]")


class TextEdit(NamedTuple):
    """An edit that puts `text` in the place of `file.text[start:end]`."""

    file: TextFile
    start: int
    end: int
    text: str


def apply_edits(file: TextFile, edits: Iterable[TextEdit]) -> str:
    """Return the text of a file after edits that do not overlap."""
    parts = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        parts += [file.text[position : edit.start], edit.text]
        position = edit.end
    parts.append(file.text[position:])
    return "".join(parts)


def make_edit(written: WrittenValue, value: Any) -> TextEdit | None:
    """Return the edit after which `written` reads as `value`, or None if that takes more than its own characters."""
    file = written.file
    old_text = written.text
    is_block_scalar = old_text.startswith(("|", ">"))
    is_block_list = isinstance(written.data, list) and old_text[:1] not in "[(*"
    if is_block_scalar or is_block_list or written.tagged or _LINE_BREAK.search(old_text):
        return None
    new_text = spell_value(value, written)
    if not old_text:  # This is a key with no value, so the new one goes after the colon.
        if not file.text.endswith(":", 0, written.start):
            return None
        return TextEdit(file, written.start, written.end, f" {new_text}")
    touches_comment = written.language == "yaml" and file.text.startswith("#", written.end)
    if touches_comment and new_text[-1].isalnum():  # With no closing quote, the comment would become part of it.
        return None
    return TextEdit(file, written.start, written.end, new_text)


def spell_value(value: Any, written: WrittenValue) -> str:
    """Return `value` as text in the language of `written`, and as far as it can be in the same style."""
    if isinstance(value, list):
        return f"[{', '.join(_quote_string(item, written) for item in value)}]"
    if isinstance(value, bool) and written.language == "python":
        return str(value)
    if not isinstance(value, str):
        return json.dumps(value)
    was_plain_word = written.language == "yaml" and isinstance(written.data, str) and written.text[:1].isalpha()
    if was_plain_word and _PLAIN_WORD.fullmatch(value) and value.lower() not in _YAML_KEYWORDS:
        return value
    return _quote_string(value, written)


def _quote_string(text: str, written: WrittenValue) -> str:
    """Return a string in quotes, of the kind that `written` has where those will do."""
    if written.text.startswith(("'", '"')) and written.data == text:
        return written.text
    if written.template and written.template.language == "yaml":
        # The Jinja stands inside a YAML string, so it must use the other quote.
        wants_double_quotes = not written.template.text.startswith('"')
    else:
        wants_double_quotes = written.text.startswith('"')
    if wants_double_quotes or not text.isprintable():
        return json.dumps(text, ensure_ascii=not text.isprintable())
    if written.language == "yaml":
        return "'" + text.replace("'", "''") + "'"
    return repr(text)
