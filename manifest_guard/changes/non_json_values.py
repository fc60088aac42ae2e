"""Values that JSON cannot carry, such as a tuple or an unquoted date.

dbt compares the value that it parsed with the state's saved copy, and never finds them equal. This module finds such
values. Whether one selects its node is for the engine's own checks to say, given the entry from `make_unequal_at`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from manifest_guard.changes.causes.config_calls import ConfigArgument, find_templates, read_config_arguments
from manifest_guard.changes.causes.explanation import Difference
from manifest_guard.changes.differences import CONFIG_FIELDS, subject_of
from manifest_guard.changes.non_json_search import (
    DATE,
    DATETIME,
    KEY,
    NAN,
    NOT_FINITE,
    TUPLE,
    NonJsonSearch,
    NonJsonValue,
    find_nan,
    index_by_saved_key,
)
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.checks import FieldPath, compared_kind_of
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, at, text
from manifest_guard.manifest.index import OPEN_FIELDS, may_be_retyped
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.tracing.written import EXPRESSION, WrittenValue
from manifest_guard.results.changes import Cause
from manifest_guard.words import format_path

_MESSAGE_AND_REMEDY = {
    TUPLE: ("is a tuple, which is a list once saved", "write it in square brackets"),
    DATE: ("is an unquoted date, which is a string once saved", "put the date in quotes"),
    DATETIME: ("is a datetime, which is a string once saved", "give it as a string, with .isoformat()"),
    KEY: ("has a number, boolean or null as a key, which is a string once saved", "put each key in quotes"),
    NAN: ("holds .nan, which equals nothing, not even itself", "put it in quotes"),
    NOT_FINITE: ("holds .nan or .inf, which is null once saved", "put it in quotes"),
}
# These are the faults to look for in the project's text, for each family of engines.
_FAULTS_OF_FAMILY = {"v1": frozenset((TUPLE, DATE, DATETIME, KEY)), "v2": frozenset((KEY, NOT_FINITE))}


def find_non_json_values(pair: Pair, entry: RawEntry) -> Iterator[Difference]:
    """Yield a difference of the kind `engine` for each field of a local entry that holds a value JSON cannot carry."""
    for path in _find_open_paths(pair, entry):
        found = find_nan(at(entry, path)) or _find_in_project(pair, entry, path)
        if not found:
            continue
        message, remedy = _MESSAGE_AND_REMEDY[found.fault]
        name = format_path((path[-1], *found.keys[:1]))
        cause = Cause(found.fault, f"{name} {message}", remedy)
        file = found.file or _find_prevailing_file(pair, entry, path)
        yield Difference(path, "engine", subject_of(path), matters=False, cause=cause, file=file)


def make_unequal_at(entry: RawEntry, paths: Iterable[FieldPath]) -> RawEntry:
    """Return a copy of the entry as the engine holds it: the value at each path equals nothing in any manifest."""
    copy = entry | {field: dict(entry[field]) for field in CONFIG_FIELDS}
    for path in paths:
        holder = at(copy, path[:-1])
        holder[path[-1]] = object()
    return copy


def may_be_selected(pair: Pair, entry: RawEntry) -> bool:
    """Return True if the engine would select the entry, should YAML that we cannot see leave a key or date unquoted."""
    set_in_code = read_config_arguments(entry["raw_code"], is_python=entry.get("language") == "python")
    counts_dates = pair.engine.family == "v1"
    doubtful_paths = [
        path
        for path in _find_open_paths(pair, entry)
        if path[-1] not in set_in_code and may_be_retyped(at(entry, path), dates=counts_dates)
    ]
    resource_checks = pair.state_rules.kinds.get(compared_kind_of(text(entry.get("resource_type")), entry))
    if not doubtful_paths or not resource_checks:
        return False
    as_held = make_unequal_at(entry, doubtful_paths)
    return any(any(check.find(entry, as_held)) for check in resource_checks.checks if check.in_modified)


def _find_open_paths(pair: Pair, entry: RawEntry) -> Iterator[FieldPath]:
    """Yield the places in an entry that take any value. dbt gives every other one a type that JSON has."""
    if pair.engine.family == "v2":
        yield from ((field, "meta") for field in CONFIG_FIELDS)
        return
    for field in OPEN_FIELDS.get(text(entry.get("resource_type")), ()):
        if field in CONFIG_FIELDS:
            yield from ((field, key) for key in entry[field])
        else:
            yield (field,)


def _find_in_project(pair: Pair, entry: RawEntry, path: FieldPath) -> NonJsonValue | None:
    """Search the code and the YAML that set the value at `path`."""
    saved = at(entry, path)
    if not isinstance(saved, list | dict) and not may_be_retyped(saved):
        return None
    search = NonJsonSearch(pair.files, entry, _FAULTS_OF_FAMILY[pair.engine.family])
    if path[0] not in CONFIG_FIELDS:
        return _find_in_yaml(pair, entry, path, search)

    name = path[-1].replace("-", "_")
    own_arguments = read_config_arguments(entry["raw_code"], is_python=entry.get("language") == "python")
    if not _stores_first_call(pair, own_arguments):
        return _find_in_config_calls(pair, entry, name, saved, search) or _find_in_yaml(pair, entry, path, search)

    typed = [argument for argument in own_arguments.get(name, ()) if argument.is_first_keyword]
    if not typed:
        return _find_in_yaml(pair, entry, path, search, skips_code=True)
    if pair.state_rules.reread:  # The state's value is then made from the same text.
        return None
    return search._replace(faults=frozenset((KEY,)), renders=False).find_in_expression(typed[0].words, saved)


def _stores_first_call(pair: Pair, arguments_by_key: dict[str, list[ConfigArgument]]) -> bool:
    """Return True if the raw config has the first call's keywords as typed, and nothing else that the code sets.

    v1 stores it so with `state_modified_compare_more_unrendered_values` on.
    """
    if not pair.is_flag_on:
        return False
    return any(argument.is_first_keyword for arguments in arguments_by_key.values() for argument in arguments)


def _find_in_config_calls(
    pair: Pair, entry: RawEntry, name: str, saved: Any, search: NonJsonSearch
) -> NonJsonValue | None:
    """Search the first template that sets this config. If several calls may prevail, all must have such a value."""
    is_python = entry.get("language") == "python"
    for template, file in find_templates(pair, entry):
        arguments = read_config_arguments(template, is_python=is_python).get(name)
        if not arguments:
            continue
        if arguments[-1].is_certain:
            arguments = arguments[-1:]
        in_template = search._replace(template=template, file=file)
        found = [in_template.find_in_expression(argument.words, saved) for argument in arguments]
        return found[0] if all(found) else None
    return None


def _find_in_yaml(
    pair: Pair, entry: RawEntry, path: FieldPath, search: NonJsonSearch, *, skips_code: bool = False
) -> NonJsonValue | None:
    """Search each level that sets the value. With `skips_code`, a `config()` call hides no level below it.

    A mapping may gather keys from several levels. Each key comes from the first level that has it.
    """
    saved: Any = at(entry, path)
    # The project is read only if the saved value looks the part. v2 saves a number that is not finite as null.
    is_suspect = may_be_retyped(saved) or (NOT_FINITE in search.faults and "None" in repr(saved))
    if not is_suspect:
        return None
    for written in _find_levels(pair, entry, path):
        if skips_code and written.language != "yaml":
            continue
        if _is_held_as_yaml(entry, written):
            keeps_dates = _keeps_dates(pair, entry, path, written)
            if found := search.find_in_yaml(written, saved, keeps_dates=keeps_dates):
                return found
        if not isinstance(saved, dict) or written.data is EXPRESSION:
            break
        set_here = index_by_saved_key(written)
        saved = {key: item for key, item in saved.items() if key not in set_here}
    return None


def _find_levels(pair: Pair, entry: RawEntry, path: FieldPath) -> list[WrittenValue]:
    """Return the value at `path` as each place in the project spells it, the one that prevails first."""
    if path[0] in CONFIG_FIELDS:
        return pair.files.find_settings(entry, path[-1])
    written = pair.files.find_property(entry, path)
    return [written] if written else []


def _find_prevailing_file(pair: Pair, entry: RawEntry, path: FieldPath) -> str:
    levels = _find_levels(pair, entry, path)
    return levels[0].file.name if levels else ""


def _is_held_as_yaml(entry: RawEntry, written: WrittenValue) -> bool:
    """Return True if the engine holds this value with the types that YAML gave it."""
    if entry.get("test_metadata"):  # v2 passes a generic test's own config through JSON before it holds it.
        return written.file.name.endswith(PROJECT_FILE)
    return written.language == "yaml"


def _keeps_dates(pair: Pair, entry: RawEntry, path: FieldPath, written: WrittenValue) -> bool:
    """Return True if dbt stores this value as typed. Only then is a date kept, since rendering makes it a string."""
    if path[0] != "unrendered_config":
        return False
    if written.file.name.endswith(PROJECT_FILE):
        return True
    has_own_file = entry.get("resource_type") in (*RELATION_KINDS, "function")
    return pair.is_flag_on and has_own_file and pair.files.find_own_config(entry, path[-1]) is written
