"""Checks the table that a configuration file holds, key by key, and turns it into `Settings`.

To add a key, give `Settings` a field of the same name with `_` for `-`, and add a parser to `_parse_settings`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar, get_args

from manifest_guard.config.settings import Configuration, FailOn, Ignore, Settings
from manifest_guard.cosmos.render_config import RenderConfig, SourceBehavior, TestBehavior
from manifest_guard.engines.selectors import INDIRECT_MODES
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import relative_path
from manifest_guard.findings import SEVERITIES
from manifest_guard.manifest.ages import parse_age
from manifest_guard.project.discovery import find_project, parse_yaml
from manifest_guard.remote import is_remote
from manifest_guard.rules.file import FILE_RULE_IDS
from manifest_guard.words import join_words

_T = TypeVar("_T")
_TYPE_DESCRIPTIONS = {str: "a string in quotes", bool: "true or false", list: "a list", dict: "a table"}
# The options of Cosmos's `RenderConfig` that shape a DAG, and that a `[[cosmos]]` table does not take.
_OTHER_COSMOS_OPTIONS = (
    "ephemeral-models-as-empty-operator", "group-nodes-by-folder", "node-converters",
    "normalize-task-id", "seed-rendering-behavior", "source-pruning",
)  # fmt: skip


def parse_configuration(table: object, folder: Path) -> Configuration:
    """Return the configuration in a TOML table, whose paths are relative to `folder`.

    Raise GuardError for an unknown key or a wrong value.
    """
    shared_table = dict(_require_type(table, dict))
    listed_projects = shared_table.pop("projects", {})
    shared = _parse_settings(shared_table, folder, Settings(), other_keys=["projects"])
    with _prefix_errors("projects"):
        projects = _parse_projects(listed_projects, folder, shared)
    return Configuration(folder, shared, projects)


def _parse_projects(listed: object, folder: Path, shared: Settings) -> dict[Path, Settings]:
    """Return the settings of each project. `listed` is a list of folders, or has a table for each folder."""
    if isinstance(listed, list):
        listed = {name: {} for name in _parse_strings(listed)}
    projects = {}
    for name, table in _require_type(listed, dict).items():
        with _prefix_errors(name):
            project = find_project(named=folder / _parse_local_path(name))
            projects[project or folder] = _parse_settings(table, folder, shared)
    return projects


def _parse_settings(table: object, folder: Path, base: Settings, other_keys: Collection[str] = ()) -> Settings:
    """Return `base` with the keys of `table` laid over it. Severities and ignores add to those of `base`.

    `other_keys` are those that the caller has taken out of the table. They can be suggested for a misspelt key.
    """
    parsers: dict[str, Callable[[Any], Any]] = {
        "engines": lambda value: tuple(_parse_engine(name, folder) for name in _parse_strings(value)),
        "state": lambda value: str(folder / _parse_local_path(value)),
        "defer-state": lambda value: str(folder / _parse_local_path(value)),
        "max-state-age": lambda value: parse_age(_require_type(value, str)),
        "strict": lambda value: _require_type(value, bool),
        "fail-on": lambda value: _require_choice(value, get_args(FailOn), "value"),
        "select": _parse_selection,
        "exclude": _parse_selection,
        "selector": lambda value: _require_type(value, str),
        "indirect-selection": lambda value: _require_choice(value, INDIRECT_MODES, "value"),
        "skip-unaffected": lambda value: _require_type(value, bool),
        "consumers": lambda value: tuple(str(folder / _parse_local_path(path)) for path in _parse_strings(value)),
        "impact": lambda value: _require_type(value, bool),
        "vars": parse_vars,
        "target": lambda value: _require_type(value, str),
        "catalog": lambda value: folder / _parse_local_path(value),
        "baseline": lambda value: folder / _parse_local_path(value),
        "severity": lambda value: {**base.severity, **_parse_severities(value)},
        "ignore": lambda value: (*base.ignore, *_parse_ignores(value)),
        "cosmos": _parse_dags,
    }
    values = {}
    for key, value in _require_type(table, dict).items():
        if key == "base":  # With it, `diff` may run dbt, which a file that a pull request can edit must not decide.
            raise GuardError("base is no key of the configuration. Give --base on the command line.")
        _require_choice(key, [*parsers, *other_keys], "key")
        with _prefix_errors(key):
            values[key.replace("-", "_")] = parsers[key](value)
    if "select" in values or "selector" in values:  # Either one says what the job selects, so it replaces both.
        base = base._replace(select=(), selector=None)
    return base._replace(**values)


def parse_vars(value: object) -> dict[str, Any]:
    """Return vars that are given as a mapping, or in YAML as for dbt's `--vars`. An error quotes none of them."""
    if isinstance(value, str):
        value = parse_yaml(value.encode(errors="replace")) if value.strip() else {}
    if not isinstance(value, Mapping):
        raise GuardError("--vars takes a mapping in YAML or JSON, as dbt's does, such as '{region: eu, days: 7}'")
    return dict(value)


def _parse_engine(name: str, folder: Path) -> str:
    """Return the full name of an engine. The name of a file is taken as relative to `folder`."""
    if (folder / name).is_file():
        name = relative_path(folder / name)
    return resolve_engine(name).name


def _parse_selection(value: object) -> tuple[str, ...]:
    """Return selector terms. Refuse a pasted command line, which would keep its quotes and options and match none."""
    items = _parse_strings(value)
    for term in " ".join(items).split():
        if term.startswith(("'", '"', "--")):
            example = '["state:modified+", "tag:ci"]'
            raise GuardError(f"no shell reads this, so {term} would match nothing. List bare terms: {example}.")
    return items


def _parse_local_path(value: object) -> str:
    """Return a path with forward slashes. Refuse a URL."""
    path = _require_type(value, str)
    # A pull request can edit this file, so it must not choose the host that a CI job sends its credentials to.
    if is_remote(path):
        raise GuardError("takes a local path. Give a remote source on the command line, or `fetch` it first.")
    if not path or "\0" in path:
        raise GuardError("takes a path")
    return path.replace("\\", "/")


def _parse_severities(table: object) -> dict[str, str]:
    severities: dict[str, str] = _require_type(table, dict)
    for rule, severity in severities.items():
        _require_adjustable_rule(rule)
        with _prefix_errors(rule):
            _require_choice(severity, [*SEVERITIES, "off"], "severity")
    return severities


def _parse_ignores(tables: object) -> list[Ignore]:
    if not isinstance(tables, list):
        raise GuardError("takes a list of tables: write [[ignore]], with two brackets")
    ignores = []
    for number, table in enumerate(tables, 1):
        with _prefix_errors(f"entry {number}"):
            ignores.append(_parse_ignore(_require_type(table, dict)))
    return ignores


def _parse_ignore(table: dict[str, Any]) -> Ignore:
    values: dict[str, Any] = {}
    for key, value in table.items():
        _require_choice(key, [*Ignore._fields, "reason"], "key")
        with _prefix_errors(key):
            if key == "nodes":
                values[key] = _parse_strings(value)
            else:
                values[key] = _require_type(value, str)
    values.pop("reason", None)  # It is only for the reviewer.
    if "rule" in table:
        _require_adjustable_rule(table["rule"], may_be_glob=True)
    elif "nodes" not in table:
        raise GuardError("needs a rule, nodes, or both")
    return Ignore(**values)


def _parse_dags(tables: object) -> tuple[RenderConfig, ...]:
    if not isinstance(tables, list):
        raise GuardError("takes a list of tables: write [[cosmos]], with two brackets")
    dags: dict[str, RenderConfig] = {}
    for number, table in enumerate(tables, 1):
        with _prefix_errors(f"entry {number}"):
            dag = _parse_dag(_require_type(table, dict), default_name=f"dag-{number}")
            if dag.name in dags:
                raise GuardError(f"an earlier DAG has the name '{dag.name}' too")
        dags[dag.name] = dag
    return tuple(dags.values())


def _parse_dag(table: dict[str, Any], default_name: str) -> RenderConfig:
    """Return one DAG's options. Its items are kept as they are written, since the point is how Cosmos reads them."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "name": lambda value: _require_type(value, str) or default_name,
        "select": lambda value: () if value == [] else _parse_strings(value),
        "exclude": lambda value: () if value == [] else _parse_strings(value),
        "selector": lambda value: _require_type(value, str),
        "test-behavior": lambda value: _require_member(value, get_args(TestBehavior)),
        "source-rendering-behavior": lambda value: _require_member(value, get_args(SourceBehavior)),
        "should-detach-multiple-parents-tests": lambda value: _require_type(value, bool),
        "project-name": lambda value: _require_type(value, str),
    }
    values: dict[str, Any] = {"name": default_name}
    for key, value in table.items():
        if key.replace("_", "-") == "load-method":
            raise GuardError(f"{key} is no key here. Only DAGs that use LoadMode.DBT_MANIFEST can be checked.")
        if key.replace("_", "-") in _OTHER_COSMOS_OPTIONS:
            raise GuardError(f"Cosmos's {key} is not modelled. Leave it out; the DAG is checked as with its default.")
        if key.replace("-", "_") in Settings._fields and key not in parsers:
            raise GuardError(f"{key} belongs above the first [[cosmos]], since all that follows is part of a DAG")
        _require_choice(key, parsers, "key")
        with _prefix_errors(key):
            values[key.replace("-", "_")] = parsers[key](value)
    return RenderConfig(**values)


def _require_member(value: object, choices: Collection[str]) -> str:
    """Return the value of one of Cosmos's enums. It may be written as in Python, such as `TestBehavior.AFTER_ALL`."""
    return _require_choice(_require_type(value, str).rpartition(".")[2].lower(), choices, "value")


def _parse_strings(value: object) -> tuple[str, ...]:
    """Return the strings of a value that is one string, or a list of at least one."""
    items = value if isinstance(value, list) else [value]
    if not items:
        raise GuardError("is empty. Name at least one, or leave the key out.")
    if any(isinstance(item, float) for item in items):
        raise GuardError('takes strings in quotes, such as "1.10": without them, TOML reads 1.10 as the number 1.1')
    return tuple(_require_type(item, str) for item in items)


def _require_adjustable_rule(rule: str, *, may_be_glob: bool = False) -> None:
    """Raise GuardError unless the rule exists, and a team may change its severity or ignore it."""
    from manifest_guard.rules.registry import load_all_rules

    if rule in FILE_RULE_IDS:
        raise GuardError(f"{rule} cannot be changed: a manifest that cannot be read never passes")
    rules = load_all_rules()
    if may_be_glob and any(fnmatchcase(known, rule) for known in rules):
        return
    _require_choice(rule, rules, "rule", advice="`manifest-guard explain` lists the rules.")


def _require_choice(value: object, choices: Collection[str], noun: str, advice: str = "") -> str:
    """Return the value if it is one of the choices.

    Otherwise raise GuardError, with the nearest choice if one is near, or else `advice`, or else all the choices.
    """
    word = _require_type(value, str)
    if word in choices:
        return word
    from difflib import get_close_matches

    if nearest := get_close_matches(word.lower(), choices, n=1):
        advice = f"Did you mean '{nearest[0]}'?"
    elif not advice:
        advice = f"Use {join_words(choices, 'or')}."
    raise GuardError(f"unknown {noun} '{word}'. {advice}")


def _require_type(value: object, wanted: type[_T]) -> _T:
    if not isinstance(value, wanted):
        raise GuardError(f"takes {_TYPE_DESCRIPTIONS[wanted]}")
    return value


@contextmanager
def _prefix_errors(key: str) -> Iterator[None]:
    """Put `key` in front of any error, so that the message leads to the line."""
    try:
        yield
    except GuardError as error:
        raise GuardError(f"{key}: {error}") from None
