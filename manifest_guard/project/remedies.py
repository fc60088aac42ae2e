"""Says what to do about a faulty value in the project: an edit where there is one right answer, or else advice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import yaml

from manifest_guard.engines.loading.corrections import correct_value, describe_expected
from manifest_guard.findings import Expected, JsonPath, Occurrence
from manifest_guard.manifest.entry import route_of
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.editing import TextEdit, make_edit, spell_value
from manifest_guard.project.tracing.code_values import parse_variable_call
from manifest_guard.project.tracing.precedence import APPENDED_CONFIGS, find_project_section
from manifest_guard.project.tracing.trace import SettingPlace, read_resource
from manifest_guard.project.tracing.workspace import Workspace, cache_in_workspace
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.words import join_words

# By JSON type, the filter that makes such a value of an environment variable: in YAML, and in a model's code.
_YAML_FILTERS = {"boolean": "as_bool", "integer": "as_number", "number": "as_number"}
_CODE_FILTERS = {"boolean": "lower == 'true'", "integer": "int", "number": "int"}
# A call of `var()`, with the var's name. Inside a YAML string, the quotes may be escaped.
_VAR_CALL = re.compile(r"""\bvar\(\s*['"\\]+([^'"\\\n]+)['"\\]""")
# A key, where the text ends just as its value begins: `key=`, `'key': ` or `key: "{{ `.
_KEY_BEFORE_VALUE = re.compile(r"""\b(\w[\w-]*)['"]?\s*[:=]\s*(?:['"]\{\{-?\s*)?\Z""")
# How many characters before a `var()` are searched for its key.
_KEY_SEARCH_LENGTH = 200
# How many levels of a config are copied into a suggested override.
_MAX_OVERRIDE_DEPTH = 4


class Remedy(NamedTuple):
    """What to do about one written value. `edit` is there only if `fix` may make it."""

    edit: TextEdit | None = None
    advice: str = ""


class _UnclearCorrectionError(Exception):
    """The value has no single right correction. The message gives the choices."""


def find_remedy(
    workspace: Workspace, place: SettingPlace, occurrences: Sequence[Occurrence], expected: Expected
) -> Remedy:
    """Return the remedy for a place that all of `occurrences` were traced to."""
    written = place.value
    path = occurrences[0].path
    if path[0] == "docs":
        return _withhold_if_unwritable(workspace, written, _correct_doc_name(written))
    if written.is_computed:
        return Remedy(advice=_advise_on_computed(written, expected))
    try:
        correction = _choose_correction(written, path, expected)
        _require_single_use(workspace, place, _find_last_key(route_of(path)), correction)
    except _UnclearCorrectionError as error:
        return Remedy(advice=str(error))
    if workspace.is_installed(written.file.name):
        override = _suggest_override(workspace, place, occurrences, correction)
        if override:
            return Remedy(advice=override)
    remedy = Remedy(make_edit(written, correction), f"Write {spell_value(correction, written)}.")
    return _withhold_if_unwritable(workspace, written, remedy)


def _withhold_if_unwritable(workspace: Workspace, written: WrittenValue, remedy: Remedy) -> Remedy:
    """Return the remedy as it is, or if `fix` must leave the file alone, only its advice and the reason."""
    name = written.file.name
    if workspace.is_installed(name):
        reason = "It is in an installed package, and your project cannot override it: ask for this in the package."
    elif not workspace.is_inside(name):
        reason = f"{name} lies outside the project, so `fix` leaves it alone."
    elif workspace.is_read_only(name):
        reason = f"{name} is read-only, so `fix` leaves it alone."
    else:
        return remedy
    return Remedy(advice=f"{reason} {remedy.advice}")


def _correct_doc_name(label: WrittenValue) -> Remedy:
    """Return the remedy for a doc block that dbt gives no name. `label` is its quoted name, or the word `docs`."""
    is_quoted = label.text != label.data
    if is_quoted and label.data.isidentifier():
        return Remedy(TextEdit(label.file, label.start, label.end, label.data), f"Write {label.data} without quotes.")
    return Remedy(advice="Give the block a name, or delete it.")


def _advise_on_computed(written: WrittenValue, expected: Expected) -> str:
    """Return advice on a value that Jinja computes, which cannot be edited."""
    wanted = describe_expected(expected)
    call = parse_variable_call(written)
    if not call:
        return f"Jinja computes this value: make it give {wanted or 'what the engine takes'}."
    if call.function == "var":
        origin = f"The value of {call.name} came from --vars, or its default has changed since the parse"
        return f"{origin}. Pass {wanted or 'what the engine takes'}."
    filters = _YAML_FILTERS if written.language == "yaml" else _CODE_FILTERS
    scalar_types = [name for name in expected.types if name in filters or name == "string"]
    if expected.choices or not scalar_types or scalar_types[0] == "string":
        return f"The value came from the environment: set {call.name} to {wanted}."
    return f"An environment variable is always text: add `| {filters[scalar_types[0]]}` after env_var()."


def _choose_correction(written: WrittenValue, path: JsonPath, expected: Expected) -> Any:
    """Return the value to write instead, for the manifest's `path`. Raise _UnclearCorrectionError if in doubt."""
    route = route_of(path)
    original = written.anchor or written
    data = written.data
    if isinstance(data, list) and not any(item.is_computed for item in data):
        data = [item.data for item in data]

    if not isinstance(data, date):
        value = correct_value(route[-1], data, expected)
    elif "string" in expected.types and not expected.choices:
        value = original.text
    else:
        value = correct_value(route[-1], data.isoformat(), expected)
    if value is None:
        raise _UnclearCorrectionError(_describe_choices(expected, route))
    if path[0] == "unit_tests" and route[0] == "versions":
        raise _UnclearCorrectionError("dbt matches this against the model's `v` by type: quote both, or neither.")
    if not isinstance(value, str) or expected.choices or isinstance(data, list):
        return value

    # A scalar is to become text. YAML loses its spelling: 3.10 is 3.1, and yes is true. Jinja has only the value.
    if written.language == "yaml" and not original.tagged:
        text = original.text
    else:
        text = value
    is_whole_config = len(route) == 2 and route[0] == "config"
    if isinstance(data, bool) and is_whole_config and (text.lower() == "false" or "array" in expected.types):
        raise _UnclearCorrectionError(
            f"Remove it to leave {route[-1]} unset, or write {describe_expected(expected)}, such as '{text}'."
        )
    if route[0] in ("version", "latest_version") and text != value:
        raise _UnclearCorrectionError(
            f"Write '{value}' to keep the name that the model has now, or '{text}' to rename it."
        )
    return text


def _describe_choices(expected: Expected, route: JsonPath) -> str:
    if expected.missing:
        return f"Add {route[-1]} to it, or remove it."
    if wanted := describe_expected(expected):
        return f"Write {wanted}, or remove it."
    return ""


def _find_last_key(route: JsonPath) -> str:
    """Return the last step of a route that is a key and not a position in a list, or nothing."""
    for step in reversed(route):
        if isinstance(step, str):
            return step
    return ""


def _require_single_use(workspace: Workspace, place: SettingPlace, key: str, correction: Any) -> None:
    """Raise _UnclearCorrectionError if anything but `key` reads the value too.

    Such a value must keep its type: the text 'off', for one, is true in an `if`.
    """
    if other_use := _describe_other_use(workspace, place, key):
        spelling = spell_value(correction, place.value)
        raise _UnclearCorrectionError(
            f"{other_use}. Write {spelling} if that suits both; else give {key} a value of its own."
        )


def _describe_other_use(workspace: Workspace, place: SettingPlace, key: str) -> str:
    """Say what reads the value apart from `key`: an alias, another reader of its var, or a unit test. Else nothing."""
    written = place.value
    variable = place.variable or _index_variable_names(workspace).get(written, "")
    if other_keys := written.uses - {key, variable}:
        return f"Its anchor also gives the value of {join_words(sorted(other_keys))}"
    if variable:
        for reading_key, file in _index_variable_readers(workspace).get(variable, {}).items():
            if reading_key != key:
                return f"{file} also reads the var {variable}"
    if key == "version" and (file := _find_unit_test_of_version(workspace, written.text)):
        return f"A unit test in {file} names this version too"
    return ""


@cache_in_workspace
def _index_variable_names(workspace: Workspace) -> dict[WrittenValue, str]:
    """Return the name of the var that each value under the root project's `vars:` defines."""
    variables = workspace.read_yaml(PROJECT_FILE).get("vars")
    if not variables:
        return {}
    names: dict[WrittenValue, str] = {}
    for scope in (*reversed(variables.pairs.values()), variables):  # The vars of one package stand a level down.
        for name, value in scope.pairs.items():
            names[value] = name
    return names


@cache_in_workspace
def _index_variable_readers(workspace: Workspace) -> dict[str, dict[str, str]]:
    """Return, for each var and each key that takes it as its value, the first file that reads it so.

    Any other use of a var, as in an `if`, is listed under the empty key.
    """
    readers: dict[str, dict[str, str]] = {}
    for file in (workspace.read_file(PROJECT_FILE), *workspace.read_source_files()):
        for call in _VAR_CALL.finditer(file.text):
            lead = _KEY_BEFORE_VALUE.search(file.text, max(0, call.start() - _KEY_SEARCH_LENGTH), call.start())
            key = lead[1] if lead else ""
            readers.setdefault(call[1], {}).setdefault(key, file.name)
    return readers


@cache_in_workspace
def _find_unit_test_of_version(workspace: Workspace, version: str) -> str:
    """Return the first file that has this version in a list of numbers under `include:` or `exclude:`, or nothing."""
    mention = re.compile(rf"\b(?:include|exclude):[-\s\[\d.,]*(?<![\d.]){re.escape(version)}(?![\d.])")
    for file in workspace.read_source_files("model-paths"):
        if mention.search(file.text):
            return file.name
    return ""


def _suggest_override(
    workspace: Workspace, place: SettingPlace, occurrences: Sequence[Occurrence], correction: Any
) -> str:
    """Return advice with the lines by which the root project can override a package's config, or nothing if it cannot.

    The root project's settings prevail over all of a package's own, but for a list that every level adds to.
    """
    if not place.whole:
        return ""
    _, key, *inner_route = route_of(occurrences[0].path)
    if key in APPENDED_CONFIGS:
        return ""

    fqns_by_section = defaultdict(list)
    for resource in filter(None, map(read_resource, occurrences)):
        fqns_by_section[find_project_section(workspace.read_yaml(PROJECT_FILE), resource)].append(resource.fqn)
    override: dict[str, Any] = {}
    for section, fqns in fqns_by_section.items():
        level = override.setdefault(section, {})
        for names in zip(*fqns, strict=False):  # This goes down as far as all the resources share a folder.
            if len(set(names)) > 1:
                break
            level = level.setdefault(names[0], {})
        if inner_route:  # An override replaces all of a config, so it must repeat the parts that are right.
            level[f"+{key}"] = _copy_with_correction(place.whole, place.value, correction)
        else:
            level[f"+{key}"] = correction

    lines = yaml.safe_dump(override, sort_keys=False, allow_unicode=True).splitlines()
    intro = f"It is in an installed package, which `dbt deps` would overwrite. Add this to your {PROJECT_FILE}:"
    return "\n".join([intro, *(f"  {line}" for line in lines)])


def _copy_with_correction(written: WrittenValue, faulty: WrittenValue, correction: Any, depth: int = 0) -> Any:
    """Return a value as plain data, with `correction` in the place of its part `faulty`. Code stays as Jinja."""
    if faulty in (written, written.anchor):
        return correction
    data = written.data
    if isinstance(data, dict) and depth < _MAX_OVERRIDE_DEPTH:
        return {key: _copy_with_correction(item, faulty, correction, depth + 1) for key, item in data.items()}
    if isinstance(data, list) and depth < _MAX_OVERRIDE_DEPTH:
        return [_copy_with_correction(item, faulty, correction, depth + 1) for item in data]
    if isinstance(data, str | int | float | None):
        return data
    return "{{ " + written.text + " }}"
