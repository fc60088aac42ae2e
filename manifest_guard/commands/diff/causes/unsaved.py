"""Values that JSON cannot carry. dbt compares its own with the state's saved copy, and never finds them equal.

This module finds them. Whether one selects its node is for the engine's own checks to say, given `as_held`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from manifest_guard.commands.diff.causes.in_code import Argument, arguments_in, templates_of
from manifest_guard.commands.diff.causes.retyping import (
    DATE,
    DATETIME,
    KEY,
    NAN,
    NOT_FINITE,
    TUPLE,
    RetypedValue,
    Search,
    nan_in,
    saved_pairs,
)
from manifest_guard.commands.diff.causes.verdict import Difference
from manifest_guard.commands.diff.differences import subject_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.traits import OPEN_FIELDS, may_be_retyped
from manifest_guard.engines.comparison.checks import FieldPath, compared_kind
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, at, text
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.tracing.written import EXPRESSION, Written
from manifest_guard.results.changes import Cause
from manifest_guard.words import dotted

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
            cause = Cause(fault.id, f"{dotted((path[-1], *fault.keys[:1]))} {what}", remedy)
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
    kind = pair.comparison.kinds.get(compared_kind(text(entry.get("resource_type")), entry))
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
        if pair.comparison.reread:  # the state's value is then made from the same text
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


def _levels(pair: Pair, entry: RawEntry, path: FieldPath) -> list[Written]:
    if path[0] in _CONFIGS:
        return pair.files.settings(entry, path[-1])
    written = pair.files.property(entry, path)
    return [written] if written else []


def _is_held_as_yaml(entry: RawEntry, written: Written) -> bool:
    """v2 passes a generic test's own config through JSON before it holds it."""
    if entry.get("test_metadata"):
        return written.file.name.endswith(PROJECT_FILE)
    return written.language == "yaml"


def _keeps_dates(pair: Pair, entry: RawEntry, path: FieldPath, written: Written) -> bool:
    """Rendering turns a date into a string, so only what is stored as typed keeps one."""
    if path[0] != "unrendered_config":
        return False
    if written.file.name.endswith(PROJECT_FILE):
        return True
    has_code = entry.get("resource_type") in (*RELATION_KINDS, "function")
    return pair.unrendered and has_code and pair.files.own_config(entry, path[-1]) is written


def _file_of(pair: Pair, entry: RawEntry, path: FieldPath) -> str:
    return next((written.file.name for written in _levels(pair, entry, path)), "")
