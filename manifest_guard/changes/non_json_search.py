"""Setting a saved value beside the YAML or Jinja that made it, to find the part that saving it as JSON changed.

A manifest shows `["a", "b"]` for a list and for a tuple alike, and `"2024-01-01"` whether or not the date was quoted.
Only the project's own text tells them apart. `non_json_values.py` decides which text to look at.
"""

import ast
import datetime
import json
import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.manifest.calls import words_of
from manifest_guard.manifest.entry import RawEntry, mapping
from manifest_guard.manifest.index import NAN_MARK
from manifest_guard.manifest.jinja import pieces, tags, tokens
from manifest_guard.project.tracing.written import WrittenValue

# These are the faults that a value can have. Each is also the id of the `Cause` that reports it.
TUPLE = "tuple"
DATE = "unquoted-date"
DATETIME = "datetime"
KEY = "key-not-string"
NAN = "not-a-number"
NOT_FINITE = "not-finite"

_JINJA_CONSTANTS = ("true", "false", "none")
_MOST_WORDS_PARSED = 2000


class NonJsonValue(NamedTuple):
    """A part of a value that JSON cannot carry."""

    fault: str
    """What is wrong with it, such as `TUPLE`."""
    file: str = ""
    keys: tuple[str, ...] = ()
    """The keys that lead to it inside the value."""

    def under(self, key: str) -> "NonJsonValue":
        """Return the same part as seen from the mapping that holds the value under `key`."""
        return self._replace(keys=(key, *self.keys))


class NonJsonSearch(NamedTuple):
    """A search of one node's YAML or Jinja for the first part that JSON cannot carry.

    Each method takes some of the project's text and `saved`, the value that the manifest has for it. The walk follows
    the saved value, which is finite, as a value with YAML aliases need not be.
    """

    files: ProjectFiles
    entry: RawEntry
    faults: frozenset[str]
    """The faults that count."""
    template: str = ""
    """The code whose `set` tags give names their values."""
    file: str = ""
    """The file in which the expression stands."""
    renders: bool = True
    """False where dbt stores calls as text, and does not run them."""

    def find_in_yaml(self, written: WrittenValue, saved: Any, *, keeps_dates: bool) -> NonJsonValue | None:
        """Return the first part of a YAML value that JSON cannot carry.

        `keeps_dates` says whether dbt holds a date in it as a date.
        """
        here = self._replace(file=written.file.name)
        data = written.data
        if isinstance(data, datetime.date) and keeps_dates and _looks_like_date(saved):
            return here._report(DATE)
        if isinstance(data, float) and saved is None and not math.isfinite(data):
            return here._report(NOT_FINITE)
        if isinstance(data, str) and self.renders and written.is_computed and saved != data:
            return here.find_in_expression(_read_sole_tag(data), saved)
        if isinstance(data, list) and isinstance(saved, list):
            return _first_found(
                self.find_in_yaml(item, saved_item, keeps_dates=keeps_dates)
                for item, saved_item in zip(data, saved, strict=False)
            )
        for key, item in index_by_saved_key(written).items():
            if key not in mapping(saved):
                continue
            if item.key and not isinstance(item.key.data, str):
                return here._report(KEY)
            if found := self.find_in_yaml(item, saved[key], keeps_dates=keeps_dates):
                return found.under(key)
        return None

    def find_in_expression(self, words: list[str], saved: Any) -> NonJsonValue | None:
        """Return the first part of a Jinja expression that JSON cannot carry. Its literals are read as Python's."""
        return self._find_in_tree(_parse_as_python(words), saved)

    def _find_in_tree(self, tree: ast.expr | None, saved: Any) -> NonJsonValue | None:
        if isinstance(tree, ast.List | ast.Tuple) and isinstance(saved, list):
            if isinstance(tree, ast.Tuple) and TUPLE in self.faults:
                return self._report(TUPLE)
            return _first_found(map(self._find_in_tree, tree.elts, saved))
        if isinstance(tree, ast.Dict) and isinstance(saved, dict):
            return self._find_in_dict(tree, saved)
        if isinstance(tree, ast.Name):
            # Names are followed once, as `set a = [a]` would otherwise never end.
            return self._replace(template="").find_in_expression(self._find_assigned_words(tree.id), saved)
        if isinstance(tree, ast.BinOp) and _is_name(tree.right, "as_native"):
            # This is `value | as_native`. The filter reads the value back from its text, where a date is no literal.
            return self._replace(faults=self.faults - {DATE, DATETIME})._find_in_tree(tree.left, saved)
        if isinstance(tree, ast.Call) and self.renders:
            return self._find_in_call(tree, saved)
        return None

    def _find_in_dict(self, tree: ast.Dict, saved: dict[str, Any]) -> NonJsonValue | None:
        for key, value in zip(tree.keys, tree.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                if found := self._find_in_tree(value, saved.get(key.value)):
                    return found.under(key.value)
            elif isinstance(key, ast.Constant | ast.UnaryOp) or _is_name(key, *_JINJA_CONSTANTS):
                return self._report(KEY)
        return None

    def _find_in_call(self, call: ast.Call, saved: Any) -> NonJsonValue | None:
        """Look at a call that makes a date, or follow a `var` to its value in `dbt_project.yml`."""
        function = ast.unparse(call.func)
        if function in ("modules.datetime.datetime", "modules.datetime.date") and _looks_like_date(saved):
            return self._report(DATETIME)
        if function != "var" or not call.args or not isinstance(call.args[0], ast.Constant):
            return None
        written = self.files.find_variable(self.entry, str(call.args[0].value))
        if not written:
            return None
        return self._replace(renders=False).find_in_yaml(written, saved, keeps_dates=True)

    def _find_assigned_words(self, name: str) -> list[str]:
        """Return the expression that the template's `set` gives to a name, or nothing unless there is just one."""
        expressions = []
        for is_statement, tag in tags(self.template):
            if is_statement:
                words = words_of(tag)
                if words[:3] == ["set", name, "="]:
                    expressions.append(words[3:])
        return expressions[0] if len(expressions) == 1 else []

    def _report(self, fault: str) -> NonJsonValue | None:
        """Return a value with this fault in the current file, or None if the fault does not count."""
        if fault not in self.faults:
            return None
        return NonJsonValue(fault, self.file)


def find_nan(saved: Any) -> NonJsonValue | None:
    """Return the first NaN in a saved value. v1 writes NaN as it is, so the manifest alone shows it."""
    if isinstance(saved, dict):
        for key, item in saved.items():
            if found := find_nan(item):
                return found.under(key)
    elif isinstance(saved, list):
        return _first_found(map(find_nan, saved))
    elif saved == NAN_MARK:
        return NonJsonValue(NAN)
    return None


def index_by_saved_key(written: WrittenValue) -> dict[str, WrittenValue]:
    """Return the items of a YAML mapping by their keys as JSON spells them, such as `null` for `~`."""
    indexed = {}
    for key, item in written.pairs.items():
        if item.key and isinstance(item.key.data, int | float | None):
            key = json.dumps(item.key.data)
        indexed[key] = item
    return indexed


def _first_found(results: Iterable[NonJsonValue | None]) -> NonJsonValue | None:
    return next(filter(None, results), None)


def _looks_like_date(saved: object) -> bool:
    return isinstance(saved, str) and saved[:4].isdigit()


def _is_name(tree: ast.expr | None, *names: str) -> bool:
    return isinstance(tree, ast.Name) and tree.id in names


def _read_sole_tag(template: str) -> list[str]:
    """Return the words of a text that is one tag and no more, or nothing. Any other text renders to a string."""
    parts = list(pieces(template))
    if len(parts) != 1:
        return []
    return tokens(parts[0].text)


def _parse_as_python(words: list[str]) -> ast.expr | None:
    """Return the tree of an expression, or None if it is too long or is not Python."""
    if len(words) > _MOST_WORDS_PARSED:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of an unknown escape.
            return ast.parse(" ".join(words).replace("\n", "\\n"), mode="eval").body
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return None
