"""What to do about a traced value: an edit where there is one right answer, and advice where there is not."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from typing import Any, NamedTuple

import yaml

from manifest_guard.engines.loading.corrections import correct_value, describe_expected
from manifest_guard.findings import Expected, JsonPath, Occurrence
from manifest_guard.manifest.entry import route_of
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.editing import TextEdit, edit_of, spelled
from manifest_guard.project.tracing.code_values import lookup_in
from manifest_guard.project.tracing.precedence import APPENDED, project_section
from manifest_guard.project.tracing.trace import SettingPlace, resource_of
from manifest_guard.project.tracing.workspace import Workspace, once
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.words import join_words

_FILTERS = {"boolean": "as_bool", "integer": "as_number", "number": "as_number", "string": "as_text"}
_VAR_CALL = re.compile(r"""\bvar\(\s*['"\\]+([^'"\\\n]+)['"\\]""")
_AS_A_VALUE = re.compile(r"""\b(\w[\w-]*)['"]?\s*[:=]\s*(?:['"]\{\{-?\s*)?\Z""")
_LONGEST_LEAD = 200


class Remedy(NamedTuple):
    edit: TextEdit | None = None
    advice: str = ""


class _Unclear(Exception):
    """The value has no single right correction. The message gives the choices."""


def remedy(workspace: Workspace, place: SettingPlace, occurrences: Sequence[Occurrence], expected: Expected) -> Remedy:
    """For a place that all of `occurrences` were traced to."""
    written, route = place.value, route_of(occurrences[0].path)
    if occurrences[0].path[0] == "docs":
        return _within_reach(workspace, written, _doc_name(written))
    if written.is_computed:
        return Remedy(advice=_about_computed(written, expected))
    key = next((step for step in reversed(route) if isinstance(step, str)), "")
    try:
        value = _correction(written, occurrences[0].path[0], route, expected)
        _require_single_use(workspace, place, key, value)
    except _Unclear as unclear:
        return Remedy(advice=str(unclear))
    if workspace.is_installed(written.file.name) and (override := _override(workspace, place, occurrences, value)):
        return Remedy(advice=override)
    return _within_reach(workspace, written, Remedy(edit_of(written, value), f"Write {spelled(value, written)}."))


def _within_reach(workspace: Workspace, written: WrittenValue, cure: Remedy) -> Remedy:
    name = written.file.name
    if workspace.is_installed(name):
        reason = "It is in an installed package, and your project cannot override it: ask for this in the package."
    elif not workspace.is_inside(name):
        reason = f"{name} lies outside the project, so `fix` leaves it alone."
    elif workspace.is_read_only(name):
        reason = f"{name} is read-only, so `fix` leaves it alone."
    else:
        return cure
    return Remedy(advice=f"{reason} {cure.advice}")


def _correction(written: WrittenValue, section: str | int, route: JsonPath, expected: Expected) -> Any:
    data, typed = written.data, (written.anchor or written).text
    if isinstance(data, list) and not any(item.is_computed for item in data):
        data = [item.data for item in data]
    value = correct_value(route[-1], data.isoformat() if isinstance(data, date) else data, expected)
    if isinstance(data, date) and "string" in expected.types and not expected.choices:
        value = typed
    if value is None:
        raise _Unclear(_choices(expected, route))
    if section == "unit_tests" and route[0] == "versions":
        raise _Unclear("dbt matches this against the model's `v` by type: quote both, or neither.")
    if not isinstance(value, str) or expected.choices or isinstance(data, list):
        return value
    # YAML loses the spelling: 3.10 is 3.1, and yes is true. Jinja has only the value to lose.
    text = typed if written.language == "yaml" and not (written.anchor or written).tagged else value
    is_whole_config = len(route) == 2 and route[0] == "config"
    if isinstance(data, bool) and is_whole_config and (text.lower() == "false" or "array" in expected.types):
        raise _Unclear(
            f"Remove it to leave {route[-1]} unset, or write {describe_expected(expected)}, such as '{text}'."
        )
    if route[0] in ("version", "latest_version") and text != value:
        raise _Unclear(f"Write '{value}' to keep the name that the model has now, or '{text}' to rename it.")
    return text


def _choices(expected: Expected, route: JsonPath) -> str:
    if expected.missing:
        return f"Add {route[-1]} to it, or remove it."
    return f"Write {describe_expected(expected)}, or remove it." if describe_expected(expected) else ""


def _require_single_use(workspace: Workspace, place: SettingPlace, key: str, value: Any) -> None:
    """A value that something else reads too must keep its type: the text 'off' is true in an `if`."""
    written = place.value
    variable = place.variable or _variable_names(workspace).get(written, "")
    if others := written.uses - {key, variable}:
        shared = f"Its anchor also gives the value of {join_words(sorted(others))}"
    elif variable and (reader := _other_reader(workspace, variable, key)):
        shared = f"{reader} also reads the var {variable}"
    elif key == "version" and (reader := _unit_test_naming(workspace, written.text)):
        shared = f"A unit test in {reader} names this version too"
    else:
        return
    raise _Unclear(f"{shared}. Write {spelled(value, written)} if that suits both; else give {key} a value of its own.")


@once
def _variable_names(workspace: Workspace) -> dict[WrittenValue, str]:
    variables = workspace.yaml(PROJECT_FILE).get("vars")
    scopes = [variables, *variables.pairs.values()] if variables else []
    return {value: name for scope in reversed(scopes) for name, value in scope.pairs.items()}


def _other_reader(workspace: Workspace, variable: str, key: str) -> str:
    readers = _variable_readers(workspace).get(variable, {})
    return next((file for config, file in readers.items() if config != key), "")


@once
def _variable_readers(workspace: Workspace) -> dict[str, dict[str, str]]:
    """For each var, by the key that it is the value of, the first file to read it so. Other uses have no key."""
    readers: dict[str, dict[str, str]] = {}
    for file in (workspace.file(PROJECT_FILE), *workspace.sources()):
        for call in _VAR_CALL.finditer(file.text):
            key = _AS_A_VALUE.search(file.text, max(0, call.start() - _LONGEST_LEAD), call.start())
            readers.setdefault(call[1], {}).setdefault(key[1] if key else "", file.name)
    return readers


@once
def _unit_test_naming(workspace: Workspace, version: str) -> str:
    mention = re.compile(rf"\b(?:include|exclude):[-\s\[\d.,]*(?<![\d.]){re.escape(version)}(?![\d.])")
    return next((file.name for file in workspace.sources("model-paths") if mention.search(file.text)), "")


def _about_computed(written: WrittenValue, expected: Expected) -> str:
    lookup = lookup_in(written)
    if not lookup:
        return f"Jinja computes this value: make it give {describe_expected(expected) or 'what the engine takes'}."
    if lookup.function == "var":
        origin = f"The value of {lookup.name} came from --vars, or its default has changed since the parse"
        return f"{origin}. Pass {describe_expected(expected) or 'what the engine takes'}."
    cast = next((_FILTERS[name] for name in expected.types if name in _FILTERS), "as_text")
    if expected.choices or cast == "as_text":
        return f"The value came from the environment: set {lookup.name} to {describe_expected(expected)}."
    filter_name = cast if written.language == "yaml" else {"as_bool": "lower == 'true'", "as_number": "int"}[cast]
    return f"An environment variable is always text: add `| {filter_name}` after env_var()."


def _doc_name(label: WrittenValue) -> Remedy:
    if label.text != label.data and label.data.isidentifier():
        return Remedy(TextEdit(label.file, label.start, label.end, label.data), f"Write {label.data} without quotes.")
    return Remedy(advice="Give the block a name, or delete it.")


def _override(workspace: Workspace, place: SettingPlace, occurrences: Sequence[Occurrence], value: Any) -> str:
    """What the root project can add, since its settings prevail over all of a package's own."""
    resources = list(filter(None, map(resource_of, occurrences)))
    route = route_of(occurrences[0].path)
    if not place.whole or route[1] in APPENDED:
        return ""
    tree: dict[str, Any] = {}
    for section in dict.fromkeys(project_section(workspace.yaml(PROJECT_FILE), item) for item in resources):
        fqns = [item.fqn for item in resources if project_section(workspace.yaml(PROJECT_FILE), item) == section]
        shared = takewhile(lambda names: len(set(names)) == 1, zip(*fqns, strict=False))
        level = tree.setdefault(section, {})
        for name, *_ in shared:
            level = level.setdefault(name, {})
        level[f"+{route[1]}"] = _plain(place.whole, place.value, value) if route[2:] else value
    lines = yaml.safe_dump(tree, sort_keys=False, allow_unicode=True).splitlines()
    intro = f"It is in an installed package, which `dbt deps` would overwrite. Add this to your {PROJECT_FILE}:"
    return "\n".join([intro, *(f"  {line}" for line in lines)])


def _plain(written: WrittenValue, faulty: WrittenValue, correction: Any, depth: int = 0) -> Any:
    """A config's whole value with one part corrected, because an override replaces all of it."""
    if faulty in (written, written.anchor):
        return correction
    if isinstance(written.data, dict) and depth < 4:
        return {key: _plain(item, faulty, correction, depth + 1) for key, item in written.data.items()}
    if isinstance(written.data, list) and depth < 4:
        return [_plain(item, faulty, correction, depth + 1) for item in written.data]
    return written.data if isinstance(written.data, str | int | float | None) else f"{{{{ {written.text} }}}}"
