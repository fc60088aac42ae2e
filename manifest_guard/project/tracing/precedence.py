"""Every place that sets a config of one resource, in dbt's order: the one that prevails comes first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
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
from manifest_guard.project.tracing.workspace import Stale, Workspace, once
from manifest_guard.project.tracing.written import WrittenValue

# Configs that gather what every level sets, where any other takes the first level's value whole.
APPENDED = frozenset(("tags", "pre-hook", "post-hook", "packages"))
MERGED = frozenset(
    ("meta", "docs", "contract", "quoting", "column_types", "grants", "snapshot_meta_column_names", "freshness")
)
_SPELLINGS = {
    "pre-hook": ("pre-hook", "pre_hook"),
    "post-hook": ("post-hook", "post_hook"),
    "database": ("database", "project", "catalog", "dbname"),
    "schema": ("schema", "dataset"),
}
# What a properties entry may set beside `config`, in the older style.
_ENTRY_CONFIGS = frozenset(
    ("meta", "docs", "tags", "group", "access", "freshness", "loaded_at_field", "loaded_at_query")
)
_PROJECT_SECTIONS = {
    "test": ("data_tests", "tests"),
    "analysis": ("analyses", "models"),
    "operation": ("models",),
    "saved_query": ("saved-queries", "saved_queries"),
    "semantic_model": ("semantic-models", "semantic_models"),
}
_CALLS_CONFIG = re.compile(r"config\s*\(")


class Assignment(NamedTuple):
    value: WrittenValue
    final: bool = True
    """False where dbt may not have used it, so that what comes after it may count as well."""
    beside_config: bool = False
    """Whether it is a key of the properties entry itself, in the older style."""


def find_assignments(workspace: Workspace, resource: Resource, key: str) -> Iterator[Assignment]:
    """Lazily, so that files past the deciding one are not read."""
    spellings = _SPELLINGS.get(key, (key,))
    if resource.package != workspace.name:
        yield from _in_project_file(workspace, workspace.name, resource, spellings)
    if resource.is_generic_test:
        yield from _in_generic_test(workspace, resource, spellings)
    else:
        if resource.path.endswith((".sql", ".py")):
            yield from _in_calls(_calls_of(workspace, resource, spellings), spellings)
        yield from _in_properties(workspace, resource, spellings)
    yield from _in_project_file(workspace, resource.package, resource, spellings)


def project_section(project: WrittenValue, resource: Resource) -> str:
    """The key of `dbt_project.yml` that configures this kind of resource."""
    if resource.kind == "analysis" and resource.fqn[1:2] == ("analysis",):
        return "models"  # v1, which puts that word in the name, never reads `analyses:`
    names = _PROJECT_SECTIONS.get(resource.kind, (resource.section,))
    return next((name for name in names if project.get(name)), names[0])


def _in_project_file(
    workspace: Workspace, package: str, resource: Resource, spellings: tuple[str, ...]
) -> Iterator[Assignment]:
    level = workspace.settings(package)
    levels = []
    for step in (project_section(level, resource), *resource.fqn):
        if not (inner := level.get(step)) or not inner.pairs:
            break
        levels.append(level := inner)
    for level in reversed(levels):
        configs = _configs_once(workspace, level)
        yield from (Assignment(configs[key]) for key in spellings if key in configs)


@once
def _configs_once(_: Workspace, level: WrittenValue) -> dict[str, WrittenValue]:
    return configs_at(level)


def configs_at(level: WrittenValue) -> dict[str, WrittenValue]:
    """In `dbt_project.yml`, a key without `+` is a config too, unless it holds a mapping, which makes it a folder."""
    pairs = ((key, value) for key, value in level.pairs.items() if key[:1] == "+" or not isinstance(value.data, dict))
    return {key.removeprefix("+").strip(): value for key, value in pairs}


def _in_properties(workspace: Workspace, resource: Resource, spellings: tuple[str, ...]) -> Iterator[Assignment]:
    for name in find_properties_files(workspace, resource):
        if not any(key in workspace.file(name).text for key in spellings):
            continue
        found = find_entries(workspace.yaml(name), resource)
        for entry in found:
            is_version = resource.kind == "model" and entry is not found[-1]
            for value in _in_entry(entry, spellings, _ENTRY_CONFIGS):
                is_partial = is_version and bool(value.pairs)  # a version's mappings add to its model's
                yield Assignment(value, not is_partial, any(value is entry.get(key) for key in spellings))


def _in_generic_test(workspace: Workspace, resource: Resource, spellings: tuple[str, ...]) -> Iterator[Assignment]:
    macros = _macros_setting(workspace, spellings)
    text = workspace.file(workspace.path(resource.package, resource.path)).text
    if not macros and not any(key in text for key in spellings):
        return
    if not (tests := find_generic_tests(workspace, resource)):
        raise Stale(f"{resource.path} no longer has the test {resource.name}")
    for test in tests:
        found = [Assignment(value) for value in _in_entry(test.body, spellings, TEST_CONFIGS)]
        found += _in_calls(macros.get(f"test_{test.macro}", []), spellings)
        yield from (Assignment(value, final and len(tests) == 1) for value, final, _ in found)


def _in_entry(entry: WrittenValue, spellings: tuple[str, ...], beside_config: frozenset[str]) -> Iterator[WrittenValue]:
    config = entry.get("config")
    for key in spellings:
        if config and (value := config.get(key)):
            yield value
        if key in beside_config and (value := entry.get(key)):
            yield value


def _in_calls(calls: Iterable[WrittenCall], spellings: tuple[str, ...]) -> Iterator[Assignment]:
    for call in reversed(list(calls)):
        yield from (Assignment(call.arguments[key], call.certain) for key in spellings if key in call.arguments)
        if call.unpacked and any(key in call.unpacked.file.text for key in spellings):
            yield Assignment(call.unpacked, False)


def _calls_of(workspace: Workspace, resource: Resource, spellings: tuple[str, ...]) -> list[WrittenCall]:
    """The `config()` calls of a resource's own file, after those of the macros that it names."""
    file = workspace.file(workspace.path(resource.package, resource.path))
    own = workspace.calls(file.name) if any(key in file.text for key in spellings) else []
    own = [call for call in own if call.block in ("", f"snapshot {resource.name}")]
    macros = {name: calls for name, calls in _macros_setting(workspace, spellings).items() if name in file.text}
    if not macros:
        return own
    used = [token for _, tag in tags(file.text) for token in tag if token[0] in macros]
    if used and own:  # either may come last
        own = [call._replace(certain=False) for call in own]
    return [call._replace(certain=False) for token in used for call in macros[token[0]]] + own


@once
def _macros_setting(workspace: Workspace, spellings: tuple[str, ...]) -> dict[str, list[WrittenCall]]:
    """The `config()` calls of each macro that may set the key. A generic test is the macro `test_<name>`."""
    macros = defaultdict(list)
    for file in workspace.sources("macro-paths", "test-paths"):
        if any(key in file.text for key in spellings) and _CALLS_CONFIG.search(file.text):
            for call in workspace.calls(file.name):
                if call.block and any(_in_calls([call], spellings)):
                    macros[call.block.replace(" ", "_").removeprefix("macro_")].append(call)
    return macros
