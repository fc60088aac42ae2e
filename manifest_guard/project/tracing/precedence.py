"""Finds every place that sets a config of one resource, in dbt's order of precedence.

The order is: the root project's `dbt_project.yml` for a package's resource, `config()` calls, properties files, and
the `dbt_project.yml` of the resource's own package. Within that file, the deepest folder comes first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.manifest.jinja import tags
from manifest_guard.project.tracing.code_values import WrittenCall
from manifest_guard.project.tracing.properties import (
    TEST_CONFIGS,
    Resource,
    find_entries,
    find_generic_tests,
    find_properties_files,
)
from manifest_guard.project.tracing.workspace import StaleManifestError, Workspace, cache_in_workspace
from manifest_guard.project.tracing.written import WrittenValue

APPENDED_CONFIGS = frozenset(("tags", "pre-hook", "post-hook", "packages"))
"""The lists that every level adds to. Most other configs take the whole value of the level that prevails."""
MERGED_CONFIGS = frozenset(
    ("meta", "docs", "contract", "quoting", "column_types", "grants", "snapshot_meta_column_names", "freshness")
)
"""The mappings that gather the keys of every level."""
CONFIG_CALL = re.compile(r"config\s*\(")

Spellings = tuple[str, ...]
"""All the keys under which a project can set one config."""

CONFIG_SPELLINGS: dict[str, Spellings] = {
    "pre-hook": ("pre-hook", "pre_hook"),
    "post-hook": ("post-hook", "post_hook"),
    "database": ("database", "project", "catalog", "dbname"),
    "schema": ("schema", "dataset"),
}
"""The configs that have more than one spelling."""
# What a properties entry may set beside `config`, in the older style.
_ENTRY_CONFIGS = frozenset(
    ("meta", "docs", "tags", "group", "access", "freshness", "loaded_at_field", "loaded_at_query")
)
# The keys of `dbt_project.yml` that may configure a kind of resource, where that is not just `Resource.section`.
_PROJECT_SECTIONS = {
    "test": ("data_tests", "tests"),
    "analysis": ("analyses", "models"),
    "operation": ("models",),
    "saved_query": ("saved-queries", "saved_queries"),
    "semantic_model": ("semantic-models", "semantic_models"),
}


class Assignment(NamedTuple):
    """A value that one place in the project gives to a config."""

    value: WrittenValue
    final: bool = True
    """False where dbt may not have used it, so that what comes after it may count as well."""
    beside_config: bool = False
    """Whether it is a key of the properties entry itself, in the older style."""


def find_assignments(workspace: Workspace, resource: Resource, key: str) -> Iterator[Assignment]:
    """Yield each assignment of a config, the one that prevails first. A file is read only when its turn comes."""
    spellings = CONFIG_SPELLINGS.get(key, (key,))
    if resource.package != workspace.name:
        yield from _find_in_project_file(workspace, workspace.name, resource, spellings)
    if resource.is_generic_test:
        yield from _find_in_generic_test(workspace, resource, spellings)
    else:
        if resource.path.endswith((".sql", ".py")):
            yield from _find_in_calls(_list_config_calls(workspace, resource, spellings), spellings)
        yield from _find_in_properties(workspace, resource, spellings)
    yield from _find_in_project_file(workspace, resource.package, resource, spellings)


def find_project_section(project: WrittenValue, resource: Resource) -> str:
    """Return the key of this `dbt_project.yml` that configures the resource, or that would if it were there."""
    if resource.kind == "analysis" and resource.fqn[1:2] == ("analysis",):
        return "models"  # v1, which puts that word in the name, never reads `analyses:`.
    names = list_project_sections(resource)
    for name in names:
        if project.get(name):
            return name
    return names[0]


def list_project_sections(resource: Resource) -> tuple[str, ...]:
    """Return each key of `dbt_project.yml` that may configure the resource."""
    return _PROJECT_SECTIONS.get(resource.kind, (resource.section,))


def read_level_configs(level: WrittenValue) -> dict[str, WrittenValue]:
    """Return the configs that one level of `dbt_project.yml` sets, by their names without `+`.

    A key without `+` is a config too, unless it holds a mapping, which makes it a folder.
    """
    configs = {}
    for key, value in level.pairs.items():
        if key.startswith("+") or not isinstance(value.data, dict):
            configs[key.removeprefix("+").strip()] = value
    return configs


@cache_in_workspace
def _read_level_configs_once(_: Workspace, level: WrittenValue) -> dict[str, WrittenValue]:
    return read_level_configs(level)


def _find_in_project_file(
    workspace: Workspace, package: str, resource: Resource, spellings: Spellings
) -> Iterator[Assignment]:
    """Yield what a package's `dbt_project.yml` sets along the resource's `fqn`, the deepest level first."""
    level = workspace.read_project_file(package)
    levels = []
    for step in (find_project_section(level, resource), *resource.fqn):
        inner = level.get(step)
        if not inner or not inner.pairs:
            break
        level = inner
        levels.append(level)
    for level in reversed(levels):
        configs = _read_level_configs_once(workspace, level)
        for key in spellings:
            if key in configs:
                yield Assignment(configs[key])


def _find_in_properties(workspace: Workspace, resource: Resource, spellings: Spellings) -> Iterator[Assignment]:
    for name in find_properties_files(workspace, resource):
        if not any(key in workspace.read_file(name).text for key in spellings):
            continue  # Looking for the word is far cheaper than parsing the file.
        entries = find_entries(workspace.read_yaml(name), resource)
        for entry in entries:
            is_version = resource.kind == "model" and entry is not entries[-1]
            for value in _find_in_entry(entry, spellings, _ENTRY_CONFIGS):
                is_partial = is_version and bool(value.pairs)  # A version's mappings add to its model's.
                is_beside_config = any(value is entry.get(key) for key in spellings)
                yield Assignment(value, final=not is_partial, beside_config=is_beside_config)


def _find_in_generic_test(workspace: Workspace, resource: Resource, spellings: Spellings) -> Iterator[Assignment]:
    """Yield what a generic test's item in the properties sets, then what the `config()` of its macro does."""
    calls_by_macro = _index_macro_calls(workspace, spellings)
    text = workspace.read_file(workspace.resolve_path(resource.package, resource.path)).text
    if not calls_by_macro and not any(key in text for key in spellings):
        return
    tests = find_generic_tests(workspace, resource)
    if not tests:
        raise StaleManifestError(f"{resource.path} no longer has the test {resource.name}")
    is_only_test = len(tests) == 1  # Of several that could have this name, any may be the one.
    for test in tests:
        for value in _find_in_entry(test.body, spellings, TEST_CONFIGS):
            yield Assignment(value, final=is_only_test)
        for assignment in _find_in_calls(calls_by_macro.get(f"test_{test.macro}", []), spellings):
            yield Assignment(assignment.value, final=assignment.final and is_only_test)


def _find_in_entry(entry: WrittenValue, spellings: Spellings, beside_config: frozenset[str]) -> Iterator[WrittenValue]:
    """Yield a config's value under an entry's `config:`, and beside that if it is one of `beside_config`."""
    config = entry.get("config")
    for key in spellings:
        if config and (value := config.get(key)):
            yield value
        if key in beside_config and (value := entry.get(key)):
            yield value


def _find_in_calls(calls: Sequence[WrittenCall], spellings: Spellings) -> Iterator[Assignment]:
    """Yield what `config()` calls set, the last first. An unpacked argument counts if its file mentions the key."""
    for call in reversed(calls):
        for key in spellings:
            if key in call.arguments:
                yield Assignment(call.arguments[key], final=call.certain)
        if call.unpacked and any(key in call.unpacked.file.text for key in spellings):
            yield Assignment(call.unpacked, final=False)


def _list_config_calls(workspace: Workspace, resource: Resource, spellings: Spellings) -> list[WrittenCall]:
    """Return the `config()` calls that may set a config: those of the macros that the file names, then its own."""
    file = workspace.read_file(workspace.resolve_path(resource.package, resource.path))
    own_calls = []
    if any(key in file.text for key in spellings):
        own_blocks = ("", f"snapshot {resource.name}")  # One file can hold several snapshots.
        own_calls = [call for call in workspace.read_config_calls(file.name) if call.block in own_blocks]

    calls_by_macro = _index_macro_calls(workspace, spellings)
    mentioned = {name for name in calls_by_macro if name in file.text}
    if not mentioned:
        return own_calls
    macro_calls = []
    for _, tag in tags(file.text):
        for token in tag:
            if token[0] in mentioned:
                macro_calls += calls_by_macro[token[0]]
    if not macro_calls:
        return own_calls
    # The macro may not run, and if it does, either call may come last.
    return [call._replace(certain=False) for call in macro_calls + own_calls]


@cache_in_workspace
def _index_macro_calls(workspace: Workspace, spellings: Spellings) -> dict[str, list[WrittenCall]]:
    """Return, by macro, the `config()` calls that may set a config. A generic test is the macro `test_<name>`."""
    calls_by_macro = defaultdict(list)
    for file in workspace.read_source_files("macro-paths", "test-paths"):
        if not any(key in file.text for key in spellings) or not CONFIG_CALL.search(file.text):
            continue
        for call in workspace.read_config_calls(file.name):
            if call.block and any(_find_in_calls([call], spellings)):
                macro = call.block.replace(" ", "_").removeprefix("macro_")
                calls_by_macro[macro].append(call)
    return calls_by_macro
