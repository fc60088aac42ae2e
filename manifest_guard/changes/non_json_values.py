"""Values that JSON cannot carry. dbt compares its own with the state's saved copy, and never finds them equal.

This module finds them. Whether one selects its node is for the engine's own checks to say, given `as_held`.
"""

import ast
import datetime
import json
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from manifest_guard.changes.causes.configs import Argument, arguments_in, templates_of
from manifest_guard.changes.causes.explanation import Difference
from manifest_guard.changes.differences import subject_of
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.engines.comparison.checks import FieldPath, compared_kind
from manifest_guard.manifest.calls import words_of
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, at, mapping, text
from manifest_guard.manifest.index import NAN_MARK, OPEN_FIELDS, may_be_retyped
from manifest_guard.manifest.jinja import pieces, tags, tokens
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.tracing.written import EXPRESSION, WrittenValue
from manifest_guard.results.changes import Cause
from manifest_guard.words import format_path

# Setting a saved value beside the YAML or Jinja that made it, to find the part that saving changed.


TUPLE, DATE, DATETIME, KEY = "tuple", "unquoted-date", "datetime", "key-not-string"
NAN, NOT_FINITE = "not-a-number", "not-finite"
_JINJA_CONSTANTS = ("true", "false", "none")
_LONGEST_EXPRESSION = 2000


class RetypedValue(NamedTuple):
    id: str
    file: str = ""
    keys: tuple[str, ...] = ()
    """Those that lead to it inside the value."""

    def under(self, key: str) -> "RetypedValue":
        return self._replace(keys=(key, *self.keys))


def nan_in(saved: Any) -> RetypedValue | None:
    """v1 writes NaN as it is, so the manifest alone shows it."""
    if isinstance(saved, dict):
        return next((fault.under(key) for key, item in saved.items() if (fault := nan_in(item))), None)
    if isinstance(saved, list):
        return _first(map(nan_in, saved))
    return RetypedValue(NAN) if saved == NAN_MARK else None


def saved_pairs(written: WrittenValue) -> dict[str, WrittenValue]:
    """A mapping's items, by their keys as JSON spells them."""
    return {_saved_key(name, item): item for name, item in written.pairs.items()}


class Search(NamedTuple):
    """Each walk follows the saved value, which is finite, as a value with YAML aliases need not be."""

    files: ProjectFiles
    entry: RawEntry
    wanted: frozenset[str]
    """The faults that count."""
    template: str = ""
    """The code whose `set` tags give names their values."""
    file: str = ""
    """Where the expression stands."""
    renders: bool = True
    """False where calls are stored as text."""

    def in_yaml(self, written: WrittenValue, saved: Any, *, keeps_dates: bool) -> RetypedValue | None:
        here, data = self._replace(file=written.file.name), written.data
        if isinstance(data, datetime.date):
            return here._fault(DATE) if keeps_dates and _is_date(saved) else None
        if isinstance(data, float):
            return here._fault(NOT_FINITE) if saved is None and not math.isfinite(data) else None
        if isinstance(data, str):
            is_rendered = self.renders and written.is_computed and saved != data
            return here.in_expression(_sole_expression(data), saved) if is_rendered else None
        if isinstance(data, list) and isinstance(saved, list):
            return _first(self.in_yaml(*each, keeps_dates=keeps_dates) for each in zip(data, saved, strict=False))
        for name, item in saved_pairs(written).items():
            if name not in mapping(saved):
                continue
            if item.key and not isinstance(item.key.data, str):
                return here._fault(KEY)
            if fault := self.in_yaml(item, saved[name], keeps_dates=keeps_dates):
                return fault.under(name)
        return None

    def in_expression(self, words: list[str], saved: Any) -> RetypedValue | None:
        """Reads Jinja as Python, which its literals are."""
        return self._in_node(_parsed(words), saved)

    def _in_node(self, node: ast.expr | None, saved: Any) -> RetypedValue | None:
        if isinstance(node, ast.List | ast.Tuple) and isinstance(saved, list):
            own = self._fault(TUPLE) if isinstance(node, ast.Tuple) else None
            return own or _first(self._in_node(*each) for each in zip(node.elts, saved, strict=False))
        if isinstance(node, ast.Dict) and isinstance(saved, dict):
            return self._in_mapping(node, saved)
        if isinstance(node, ast.Name):
            # Names are followed once, as `set a = [a]` would otherwise never end.
            return self._replace(template="").in_expression(self._assigned(node.id), saved)
        if isinstance(node, ast.BinOp) and _is_name(node.right, "as_native"):
            # The filter reads the value back from its text, in which a date is no literal.
            return self._replace(wanted=self.wanted - {DATE, DATETIME})._in_node(node.left, saved)
        if isinstance(node, ast.Call) and self.renders:
            return self._in_call(node, saved)
        return None

    def _in_mapping(self, node: ast.Dict, saved: dict[str, Any]) -> RetypedValue | None:
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                if fault := self._in_node(value, saved.get(key.value)):
                    return fault.under(key.value)
            elif isinstance(key, ast.Constant | ast.UnaryOp) or _is_name(key, *_JINJA_CONSTANTS):
                return self._fault(KEY)
        return None

    def _in_call(self, node: ast.Call, saved: Any) -> RetypedValue | None:
        function = ast.unparse(node.func)
        if function in ("modules.datetime.datetime", "modules.datetime.date") and _is_date(saved):
            return self._fault(DATETIME)
        if function != "var" or not node.args or not isinstance(node.args[0], ast.Constant):
            return None
        written = self.files.variable(self.entry, str(node.args[0].value))
        return self._replace(renders=False).in_yaml(written, saved, keeps_dates=True) if written else None

    def _assigned(self, name: str) -> list[str]:
        statements = (words_of(tag) for is_statement, tag in tags(self.template) if is_statement)
        values = [words[3:] for words in statements if words[:3] == ["set", name, "="]]
        return values[0] if len(values) == 1 else []

    def _fault(self, fault_id: str) -> RetypedValue | None:
        return RetypedValue(fault_id, self.file) if fault_id in self.wanted else None


def _first(faults: Iterable[RetypedValue | None]) -> RetypedValue | None:
    return next(filter(None, faults), None)


def _saved_key(name: str, item: WrittenValue) -> str:
    if item.key and isinstance(item.key.data, int | float | None):
        return json.dumps(item.key.data)
    return name


def _is_date(saved: object) -> bool:
    return isinstance(saved, str) and saved[:4].isdigit()


def _is_name(node: ast.expr | None, *names: str) -> bool:
    return isinstance(node, ast.Name) and node.id in names


def _sole_expression(template: str) -> list[str]:
    """The words of a text that is one tag and nothing more. Any other text renders to a string."""
    found = list(pieces(template))
    return tokens(found[0].text) if len(found) == 1 else []


def _parsed(words: list[str]) -> ast.expr | None:
    if len(words) > _LONGEST_EXPRESSION:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an unknown escape
            return ast.parse(" ".join(words).replace("\n", "\\n"), mode="eval").body
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return None


_WORDS = {
    TUPLE: ("is a tuple, which is a list once saved", "write it in square brackets"),
    DATE: ("is an unquoted date, which is a string once saved", "put the date in quotes"),
    DATETIME: ("is a datetime, which is a string once saved", "give it as a string, with .isoformat()"),
    KEY: ("has a number, boolean or null as a key, which is a string once saved", "put each key in quotes"),
    NAN: ("holds .nan, which equals nothing, not even itself", "put it in quotes"),
    NOT_FINITE: ("holds .nan or .inf, which is null once saved", "put it in quotes"),
}
_FAULTS = {"v1": frozenset((TUPLE, DATE, DATETIME, KEY)), "v2": frozenset((KEY, NOT_FINITE))}
_CONFIGS = ("config", "unrendered_config")


def unsaved_values(pair: Pair, entry: RawEntry) -> Iterator[Difference]:
    for path in _open_paths(pair, entry):
        if fault := nan_in(at(entry, path)) or _in_code_or_yaml(pair, entry, path):
            what, remedy = _WORDS[fault.id]
            cause = Cause(fault.id, f"{format_path((path[-1], *fault.keys[:1]))} {what}", remedy)
            file = fault.file or _file_of(pair, entry, path)
            yield Difference(path, "engine", subject_of(path), False, cause, file)


def as_held(entry: RawEntry, paths: Iterable[FieldPath]) -> RawEntry:
    """The entry as the engine holds it: each value at these paths equals nothing that a manifest can have."""
    held = entry | {name: dict(entry[name]) for name in _CONFIGS}
    for path in paths:
        at(held, path[:-1])[path[-1]] = object()
    return held


def may_be_selected(pair: Pair, entry: RawEntry) -> bool:
    """Whether the engine would select the entry, if YAML that we cannot see left a key or a date unquoted."""
    in_code = arguments_in(entry["raw_code"], entry.get("language") == "python")
    paths = [
        path
        for path in _open_paths(pair, entry)
        if path[-1] not in in_code and may_be_retyped(at(entry, path), dates=pair.engine.family == "v1")
    ]
    kind = pair.state_rules.kinds.get(compared_kind(text(entry.get("resource_type")), entry))
    if not paths or not kind:
        return False
    held = as_held(entry, paths)
    return any(any(check.find(entry, held)) for check in kind.checks if check.in_modified)


def _open_paths(pair: Pair, entry: RawEntry) -> Iterator[FieldPath]:
    """The places that take any value. dbt gives every other one a type that JSON has."""
    if pair.engine.family == "v2":
        yield from ((name, "meta") for name in _CONFIGS)
        return
    for name in OPEN_FIELDS.get(text(entry.get("resource_type")), ()):
        if name in _CONFIGS:
            yield from ((name, key) for key in entry[name])
        else:
            yield (name,)


def _in_code_or_yaml(pair: Pair, entry: RawEntry, path: FieldPath) -> RetypedValue | None:
    saved, key = at(entry, path), path[-1]
    if not isinstance(saved, list | dict) and not may_be_retyped(saved):
        return None
    search = Search(pair.files, entry, _FAULTS[pair.engine.family])
    if path[0] not in _CONFIGS:
        return _in_yaml(pair, entry, path, search)

    is_python, name = entry.get("language") == "python", key.replace("-", "_")
    own = arguments_in(entry["raw_code"], is_python)
    if _stores_first_call(pair, own):
        typed = [each for each in own.get(name, ()) if each.is_first_keyword]
        if not typed:
            return _in_yaml(pair, entry, path, search, reads_code=False)
        if pair.state_rules.reread:  # the state's value is then made from the same text
            return None
        return search._replace(wanted=frozenset((KEY,)), renders=False).in_expression(typed[0].words, saved)

    for template, file in templates_of(pair, entry):
        if arguments := arguments_in(template, is_python).get(name):
            possible = arguments[-1:] if arguments[-1].is_certain else arguments
            in_template = search._replace(template=template, file=file)
            faults = [in_template.in_expression(each.words, saved) for each in possible]
            if all(faults):
                return faults[0]
            break
    return _in_yaml(pair, entry, path, search)


def _stores_first_call(pair: Pair, arguments: dict[str, list[Argument]]) -> bool:
    """With the flag on, v1 stores the first call's keywords as typed, and nothing else that the code sets."""
    return pair.unrendered and any(each.is_first_keyword for found in arguments.values() for each in found)


def _in_yaml(
    pair: Pair, entry: RawEntry, path: FieldPath, search: Search, *, reads_code: bool = True
) -> RetypedValue | None:
    """A mapping may gather keys from several levels. Each key comes from the first level that has it."""
    saved: Any = at(entry, path)
    if not may_be_retyped(saved) and not (NOT_FINITE in search.wanted and "None" in repr(saved)):
        return None  # which spares reading the project
    for written in _levels(pair, entry, path):
        if written.language != "yaml" and not reads_code:
            continue
        if _is_held_as_yaml(entry, written):
            keeps_dates = _keeps_dates(pair, entry, path, written)
            if fault := search.in_yaml(written, saved, keeps_dates=keeps_dates):
                return fault
        if not isinstance(saved, dict) or written.data is EXPRESSION:
            break
        taken = saved_pairs(written)
        saved = {name: item for name, item in saved.items() if name not in taken}
    return None


def _levels(pair: Pair, entry: RawEntry, path: FieldPath) -> list[WrittenValue]:
    if path[0] in _CONFIGS:
        return pair.files.settings(entry, path[-1])
    written = pair.files.property(entry, path)
    return [written] if written else []


def _is_held_as_yaml(entry: RawEntry, written: WrittenValue) -> bool:
    """v2 passes a generic test's own config through JSON before it holds it."""
    if entry.get("test_metadata"):
        return written.file.name.endswith(PROJECT_FILE)
    return written.language == "yaml"


def _keeps_dates(pair: Pair, entry: RawEntry, path: FieldPath, written: WrittenValue) -> bool:
    """Rendering turns a date into a string, so only what is stored as typed keeps one."""
    if path[0] != "unrendered_config":
        return False
    if written.file.name.endswith(PROJECT_FILE):
        return True
    has_code = entry.get("resource_type") in (*RELATION_KINDS, "function")
    return pair.unrendered and has_code and pair.files.own_config(entry, path[-1]) is written


def _file_of(pair: Pair, entry: RawEntry, path: FieldPath) -> str:
    return next((written.file.name for written in _levels(pair, entry, path)), "")
