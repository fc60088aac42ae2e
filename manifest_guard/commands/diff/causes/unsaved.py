"""Config values that JSON cannot carry. v1 compares its own with the state's saved copy, and never finds them equal."""

import ast
import datetime
import warnings
from collections.abc import Iterator
from typing import Any

from manifest_guard.commands.diff.causes.in_code import Argument, arguments_in, templates_of
from manifest_guard.commands.diff.causes.verdict import Difference
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.calls import words_of
from manifest_guard.manifest.entry import RawEntry, mapping
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.tracing.written import Written
from manifest_guard.results.changes import Cause
from manifest_guard.words import dotted

Fault = tuple[str, tuple[str, ...]]
"""What is wrong, and the keys that lead to it inside the value."""

TUPLE, DATE, DATETIME, KEY = "tuple", "unquoted-date", "datetime", "key-not-string"
_WORDS = {
    TUPLE: ("is a tuple, which is a list once saved", "write it in square brackets"),
    DATE: ("is an unquoted date, which is a string once saved", "put the date in quotes"),
    DATETIME: ("is a datetime, which is a string once saved", "give it as a string, with .isoformat()"),
    KEY: ("has a number or boolean as a key, which is a string once saved", "put each key in quotes"),
}
_LONGEST_ARGUMENT = 2000


def unsaved_values(pair: Pair, entry: RawEntry) -> Iterator[Difference]:
    for key, saved in entry["unrendered_config"].items():
        if isinstance(saved, list | dict) or (isinstance(saved, str) and saved[:4].isdigit()):
            fault, file = _found(pair, entry, key, saved)
            if fault:
                what, remedy = _WORDS[fault[0]]
                cause = Cause(fault[0], f"{dotted((key, *fault[1][:1]))} {what}", remedy)
                yield Difference(("unrendered_config", key), "engine", key, False, cause, file)


def _found(pair: Pair, entry: RawEntry, key: str, saved: Any) -> tuple[Fault | None, str]:
    is_python, name = entry.get("language") == "python", key.replace("-", "_")
    own = arguments_in(entry["raw_code"], is_python)
    # With the flag on, v1 stores the first call's keywords as typed, and nothing else that the code sets.
    as_typed = pair.unrendered and any(each.is_first_keyword for found in own.values() for each in found)
    for template, file in templates_of(pair, entry):
        arguments = arguments_in(template, is_python).get(name, [])
        if typed := [
            each for each in arguments if each.is_first_keyword and as_typed and template is entry["raw_code"]
        ]:
            fault = _Code(pair, entry, "").fault(typed[0], saved)
            return fault if fault and fault[0] == KEY and not pair.comparison.reread else None, file
        if arguments and not as_typed:
            code = _Code(pair, entry, template)
            faults = [code.fault(each, saved) for each in (arguments[-1:] if arguments[-1].is_certain else arguments)]
            return faults[0] if all(faults) else None, code.variable_file or file
    written = pair.files.setting(entry, key) if _may_be_retyped(saved) else None
    if not written or written.language != "yaml":
        return None, ""
    # A properties file's dates are converted before they are stored, unless the flag keeps its `config` as typed.
    is_typed = pair.unrendered and pair.files.property(entry, ("config", key)) is written
    return _in_yaml(written, saved, dates=written.file.name.endswith(PROJECT_FILE) or is_typed), written.file.name


def _may_be_retyped(saved: Any) -> bool:
    """Spares reading the project for a value with no digit or boolean where one would show."""
    if isinstance(saved, dict):
        return any(
            not key[:1].isalpha() or key in ("true", "false", "null") or _may_be_retyped(item)
            for key, item in saved.items()
        )
    return (
        any(map(_may_be_retyped, saved)) if isinstance(saved, list) else isinstance(saved, str) and saved[:4].isdigit()
    )


def _in_yaml(written: Written, saved: Any, *, dates: bool) -> Fault | None:
    """Follows the saved value, which is finite, as a value with aliases need not be."""
    if isinstance(written.data, datetime.date):
        return (DATE, ()) if dates and isinstance(saved, str) else None
    if isinstance(written.data, list) and isinstance(saved, list):
        faults = (_in_yaml(item, kept, dates=dates) for item, kept in zip(written.data, saved, strict=False))
        return next(filter(None, faults), None)
    for name, item in written.pairs.items():
        if name in mapping(saved):
            if item.key and not isinstance(item.key.data, str):
                return KEY, ()
            if fault := _in_yaml(item, saved[name], dates=dates):
                return fault[0], (name, *fault[1])
    return None


class _Code:
    """Reads an argument as Python, which Jinja's literals are. An empty template means that names stay unevaluated."""

    def __init__(self, pair: Pair, entry: RawEntry, template: str) -> None:
        self._pair, self._entry, self._template = pair, entry, template
        self.variable_file = ""
        """Where the fault is, if it is in the value of a `var`."""

    def fault(self, argument: Argument, saved: Any) -> Fault | None:
        return self._in(_parsed(argument.words), saved, follows_names=True)

    def _in(self, node: ast.expr | None, saved: Any, *, follows_names: bool) -> Fault | None:
        if isinstance(node, ast.Tuple) and isinstance(saved, list):
            return TUPLE, ()
        if isinstance(node, ast.List) and isinstance(saved, list):
            faults = (self._in(*each, follows_names=follows_names) for each in zip(node.elts, saved, strict=False))
            return next(filter(None, faults), None)
        if isinstance(node, ast.Dict) and isinstance(saved, dict):
            return self._in_mapping(node, saved, follows_names)
        if isinstance(node, ast.Name) and follows_names:
            return self._in(self._assigned(node.id), saved, follows_names=False)
        return self._in_call(node, saved) if isinstance(node, ast.Call) and self._template else None

    def _in_mapping(self, node: ast.Dict, saved: dict[str, Any], follows_names: bool) -> Fault | None:
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and not isinstance(key.value, str):
                return KEY, ()
            name = str(key.value) if isinstance(key, ast.Constant) else ""
            if fault := self._in(value, saved.get(name), follows_names=follows_names):
                return fault[0], (name, *fault[1])
        return None

    def _in_call(self, node: ast.Call, saved: Any) -> Fault | None:
        function = ast.unparse(node.func)
        if function in ("modules.datetime.datetime", "modules.datetime.date") and isinstance(saved, str):
            return DATETIME, ()
        if function == "var" and node.args and isinstance(name := node.args[0], ast.Constant):
            written = self._pair.files.variable(self._entry, str(name.value)) if _may_be_retyped(saved) else None
            if written and (fault := _in_yaml(written, saved, dates=True)):
                self.variable_file = written.file.name
                return fault
        return None

    def _assigned(self, name: str) -> ast.expr | None:
        statements = (words_of(tag) for is_statement, tag in tags(self._template) if is_statement)
        values = [words[3:] for words in statements if words[:3] == ["set", name, "="]]
        return _parsed(values[0]) if len(values) == 1 else None


def _parsed(words: list[str]) -> ast.expr | None:
    if len(words) > _LONGEST_ARGUMENT:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an unknown escape
            return ast.parse(" ".join(words).replace("\n", "\\n"), mode="eval").body
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return None
