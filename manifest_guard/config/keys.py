"""The keys of the configuration, and what each one takes."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar, get_args

from manifest_guard.config.settings import Configuration, FailOn, Ignore, Settings
from manifest_guard.engines.flags import INDIRECT_SELECTIONS
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import SEVERITIES
from manifest_guard.manifest.ages import parse_age
from manifest_guard.project.discovery import find_project
from manifest_guard.remote import is_remote
from manifest_guard.rules.file import UNREADABLE
from manifest_guard.words import join_words

_T = TypeVar("_T")
_WANTED = {str: "a string in quotes", bool: "true or false", list: "a list", dict: "a table"}


def parse_configuration(table: object, folder: Path) -> Configuration:
    """Raises GuardError on an unknown key or a wrong value. Paths are relative to `folder`."""
    keys = dict(_typed(table, dict))
    members = keys.pop("projects", {})
    shared = _settings(keys, folder, Settings(), also=["projects"])
    projects = {}
    with _under("projects"):
        tables = {name: {} for name in _strings(members)} if isinstance(members, list) else _typed(members, dict)
        for name, own in tables.items():
            with _under(name):
                project = find_project(None, folder / _local_path(name))
                projects[project or folder] = _settings(own, folder, shared)
    return Configuration(folder, shared, projects)


def _settings(table: object, folder: Path, base: Settings, also: Collection[str] = ()) -> Settings:
    """`base` with the keys of `table` over it. Severities and ignores add to those of `base`."""
    readers: dict[str, Callable[[Any], Any]] = {
        "engines": lambda value: tuple(_engine(name, folder) for name in _strings(value)),
        "state": lambda value: str(folder / _local_path(value)),
        "defer-state": lambda value: str(folder / _local_path(value)),
        "max-state-age": lambda value: parse_age(_typed(value, str)),
        "strict": lambda value: _typed(value, bool),
        "fail-on": lambda value: _one_of(value, get_args(FailOn), "value"),
        "select": _selection,
        "exclude": _selection,
        "selector": lambda value: _typed(value, str),
        "indirect-selection": lambda value: _one_of(value, INDIRECT_SELECTIONS, "value"),
        "skip-unaffected": lambda value: _typed(value, bool),
        "consumers": lambda value: tuple(str(folder / _local_path(path)) for path in _strings(value)),
        "impact": lambda value: _typed(value, bool),
        "baseline": lambda value: folder / _local_path(value),
        "severity": lambda value: {**base.severity, **_severities(value)},
        "ignore": lambda value: (*base.ignore, *_ignores(value)),
    }
    values = {}
    for key, value in _typed(table, dict).items():
        _one_of(key, [*readers, *also], "key")
        with _under(key):
            values[key.replace("-", "_")] = readers[key](value)
    if values.keys() & {"select", "selector"}:  # Either one says what the job selects.
        base = base._replace(select=(), selector=None)
    return base._replace(**values)


def _engine(name: str, folder: Path) -> str:
    return resolve_engine(os.path.relpath(folder / name) if (folder / name).is_file() else name).name


def _selection(value: object) -> tuple[str, ...]:
    """A command line that is pasted here would keep its quotes and options, and so select nothing."""
    items = _strings(value)
    for term in " ".join(items).split():
        if term.startswith(("'", '"', "--")):
            example = '["state:modified+", "tag:ci"]'
            raise GuardError(f"no shell reads this, so {term} would match nothing. List bare terms: {example}.")
    return items


def _local_path(value: object) -> str:
    # A pull request can edit this file, so it must not choose the host that a CI job sends its credentials to.
    path = _typed(value, str)
    if is_remote(path):
        raise GuardError("takes a local path. Give a remote source on the command line, or `fetch` it first.")
    if not path or "\0" in path:
        raise GuardError("takes a path")
    return path.replace("\\", "/")


def _severities(table: object) -> dict[str, str]:
    for rule, level in _typed(table, dict).items():
        _adjustable_rule(rule)
        with _under(rule):
            _one_of(level, [*SEVERITIES, "off"], "severity")
    return _typed(table, dict)


def _ignores(tables: object) -> Iterator[Ignore]:
    if not isinstance(tables, list):
        raise GuardError("takes a list of tables: write [[ignore]], with two brackets")
    for number, table in enumerate(tables, 1):
        with _under(f"entry {number}"):
            yield _ignore(_typed(table, dict))


def _ignore(table: dict[str, Any]) -> Ignore:
    values = {}
    for key, value in table.items():
        _one_of(key, [*Ignore._fields, "reason"], "key")
        with _under(key):
            values[key] = _strings(value) if key == "nodes" else _typed(value, str)
    values.pop("reason", None)
    if "rule" in table:
        _adjustable_rule(table["rule"], glob=True)
    elif "nodes" not in table:
        raise GuardError("needs a rule, nodes, or both")
    return Ignore(**values)  # type: ignore[arg-type]


def _adjustable_rule(rule: str, glob: bool = False) -> None:
    from manifest_guard.rules.registry import all_rules

    if rule in UNREADABLE:
        raise GuardError(f"{rule} cannot be changed: a manifest that cannot be read never passes")
    rules = all_rules()
    if not (glob and any(fnmatchcase(known, rule) for known in rules)):
        _one_of(rule, rules, "rule", otherwise="`manifest-guard explain` lists the rules.")


def _one_of(value: object, choices: Collection[str], noun: str, otherwise: str = "") -> str:
    word = _typed(value, str)
    if word in choices:
        return word
    from difflib import get_close_matches

    near = get_close_matches(word.lower(), choices, 1)
    advice = f"Did you mean '{near[0]}'?" if near else otherwise or f"Use {join_words(choices, 'or')}."
    raise GuardError(f"unknown {noun} '{word}'. {advice}")


def _strings(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not items:
        raise GuardError("is empty. Name at least one, or leave the key out.")
    if any(isinstance(item, float) for item in items):
        raise GuardError('takes strings in quotes, such as "1.10": without them, TOML reads 1.10 as the number 1.1')
    return tuple(_typed(item, str) for item in items)


def _typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise GuardError(f"takes {_WANTED[kind]}")
    return value


@contextmanager
def _under(key: str) -> Iterator[None]:
    """Put `key` in front of any error, so that the message leads to the line."""
    try:
        yield
    except GuardError as error:
        raise GuardError(f"{key}: {error}") from None
