"""Predicts the entries that v1 will write with a value that a reader refuses, each cut down to those values.

The screen says which keys are suspect. Here each resource gets the value that prevails for those keys, and is left out
if it is disabled.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.writing import as_list, disables_unit_tests_with_their_model, names_unnamed_docs
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import UNKNOWN, WriterAndReaders, convert_to_json
from manifest_guard.project.predicting.resources import DeclaredResource, DeclaredResources
from manifest_guard.project.predicting.screening import COLUMN_FIELDS, SECTIONS, Screen, Suspects
from manifest_guard.project.tracing.precedence import find_assignments
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.trace import find_unnamed_doc_labels
from manifest_guard.project.tracing.workspace import Workspace, cache_in_workspace
from manifest_guard.project.tracing.written import UntraceableError, WrittenValue
from manifest_guard.words import join_words

# The configs whose levels are merged here. For any other, the level that prevails is taken whole.
_MERGED_CONFIGS = ("column_types", "grants")
# The kinds of resource that a properties file can define, and not only describe.
_KINDS_DEFINED_IN_YAML = frozenset(("snapshot", "source", "test", "unit_test"))
# `**`, or a `config()` whose first argument is a name, a call or a look-up, as in `config(settings)`.
_MAY_UNPACK = re.compile(r"\*\*|config\s*\(\s*[\w.]+\s*[()\[]")
# The word `enabled` anywhere but in `enabled: true`.
_MAY_DISABLE = re.compile(r"enabled(?!: +[Tt]rue\b)")


class PredictedEntry(NamedTuple):
    """An entry of the manifest that v1 will write, with only the values that a reader may refuse."""

    unique_id: str
    resource: Resource
    fields: dict[str, Any]
    """Those values, nested as in the manifest, such as `{"config": {"on_schema_change": "append"}}`."""
    is_enabled: bool
    """False where only Jinja can tell. No reader looks into a disabled entry, so those are left out."""


class Prediction(NamedTuple):
    """The entries that a reader may refuse, and what kept parts of the project from being checked."""

    entries: Sequence[PredictedEntry]
    obstacles: Sequence[str]
    """Why a file could not be read, or a source could not be predicted."""


def predict_entries(workspace: Workspace, files: Sequence[ProjectFile], engines: WriterAndReaders) -> Prediction:
    """Return the entries that the writer will make of these files, and in which a reader may refuse something."""
    suspects = Screen(workspace, engines).find_suspects(files)
    obstacles = suspects.obstacles
    entries = list(_predict_unnamed_docs(workspace, suspects, engines.writer))
    if suspect_kinds := {*suspects.configs, *suspects.fields}:
        relevant_files, unreadable = _select_relevant_files(workspace, files, suspects)
        resources = DeclaredResources(workspace, relevant_files, with_generic_tests="test" in suspect_kinds)
        obstacles += unreadable
        obstacles += _describe_overridden_sources(workspace, resources, suspects)
        for declared in resources.all:
            try:
                fields = _predict_refused_values(workspace, declared, suspects, engines)
                if not fields:
                    continue
                enabled = _predict_enabled(workspace, resources, declared, engines.writer)
                if enabled is not False:
                    entries.append(PredictedEntry(declared.unique_id, declared.resource, fields, bool(enabled)))
            except UntraceableError as error:
                obstacles.append(str(error))
    return Prediction(entries, list(dict.fromkeys(obstacles)))


def _predict_unnamed_docs(workspace: Workspace, suspects: Suspects, writer: Engine) -> Iterator[PredictedEntry]:
    """Yield an entry for each file with a doc block whose name the writer will leave null."""
    if names_unnamed_docs(writer):
        return
    for file in suspects.doc_files:
        if find_unnamed_doc_labels(workspace.read_file(file.name)):
            resource = Resource("doc", file.package, name="", fqn=(), path=file.path, patch_path="")
            yield PredictedEntry(f"doc.{file.package}.None", resource, {"name": None}, is_enabled=True)


def _select_relevant_files(
    workspace: Workspace, files: Sequence[ProjectFile], suspects: Suspects
) -> tuple[list[ProjectFile], list[str]]:
    """Leave out the properties files that cannot bear on a suspect, and those that are broken.

    Return the files that are left, and the reason why each broken one cannot be read.
    """
    words = _list_relevant_words(workspace, suspects)
    relevant = []
    obstacles = []
    for file in files:
        try:
            if file.kind == PROPERTIES:
                text = workspace.read_file(file.name).text
                if not any(word in text for word in words) and not _MAY_DISABLE.search(text):
                    continue
                workspace.read_yaml(file.name)  # This raises for a broken file.
            relevant.append(file)
        except UntraceableError as error:
            obstacles.append(str(error))
    return relevant, obstacles


def _list_relevant_words(workspace: Workspace, suspects: Suspects) -> set[str]:
    """Return the words that make a properties file worth parsing."""
    words = {"versions"}  # Versions change the ids of models.
    words.update(*suspects.configs.values(), *suspects.fields.values())
    words.discard("v")  # Nearly every file has that letter, and the key stands only under `versions`.
    for kind in suspects.kinds_set_from_above & _KINDS_DEFINED_IN_YAML:
        words.add(SECTIONS[kind][-1])
    project_texts = (workspace.read_project_file(package).file.text for package in workspace.folders)
    if any(map(_MAY_DISABLE.search, project_texts)):
        words.add("enabled")  # Only then does `enabled: true` change anything.
    if "source" in suspects.configs or "source" in suspects.fields:
        words.add("overrides")
    return words


def _describe_overridden_sources(
    workspace: Workspace, resources: DeclaredResources, suspects: Suspects
) -> Iterator[str]:
    """Yield an obstacle for each source with an override whose file mentions a suspect key."""
    keys = {*suspects.configs.get("source", ()), *suspects.fields.get("source", ())}
    for file, name in resources.overridden_sources:
        if mentioned := sorted(key for key in keys if key in workspace.read_file(file.name).text):
            yield f"{join_words(mentioned)} in {file.name} may be refused, but the source {name} has `overrides`"


def _predict_refused_values(
    workspace: Workspace, declared: DeclaredResource, suspects: Suspects, engines: WriterAndReaders
) -> dict[str, Any]:
    """Return the configs, fields and keys of columns that a reader may refuse in one resource, nested as its entry."""
    kind = declared.resource.kind
    refused: dict[str, Any] = {}
    for key in sorted(suspects.configs.get(kind, ())):
        value = engines.predict_refused_config(kind, key, _resolve_config(workspace, declared.resource, key))
        if value is not None:
            refused.setdefault("config", {})[key] = value
    if kind not in suspects.fields:
        return refused

    for key, written in declared.fields.items():
        value = convert_to_json(written)
        if engines.readers.refuse(kind, (key,), value):
            refused[key] = value
    columns = {column.get_text("name"): column for column in declared.columns}  # Of two with one name, the last counts.
    for name, column in columns.items():
        for key in column.pairs.keys() & COLUMN_FIELDS:
            value = convert_to_json(column.pairs[key])
            if engines.readers.refuse(kind, ("columns", "*", key), value):
                refused_columns = refused.setdefault("columns", {})
                refused_columns.setdefault(name, {"name": name})[key] = value
    return refused


def _predict_enabled(
    workspace: Workspace, resources: DeclaredResources, declared: DeclaredResource, writer: Engine
) -> bool | None:
    """Return whether the writer will count a resource as enabled, or None if only Jinja can tell.

    Some writers disable a unit test with its model. A data test stays among the nodes even when its model is disabled.
    """
    enabled = _resolve_enabled_config(workspace, declared)
    if declared.resource.kind != "unit_test" or not disables_unit_tests_with_their_model(writer):
        return enabled
    models = resources.find_by_name("model", declared.resource.fqn[-2])
    models_enabled = [_resolve_enabled_config(workspace, model) for model in models]
    if enabled is False or not models or True in models_enabled:
        return enabled
    if None in models_enabled:
        return None
    return False


@cache_in_workspace
def _resolve_enabled_config(workspace: Workspace, declared: DeclaredResource) -> bool | None:
    """Return a resource's own `enabled`, or None if that is not a plain boolean."""
    value = _resolve_config(workspace, declared.resource, "enabled")
    if value is None:
        return True
    if isinstance(value, bool):
        return value
    return None


def _resolve_config(workspace: Workspace, resource: Resource, key: str) -> Any:
    """Return the value that prevails for a config: None if nothing sets it, and `UNKNOWN` if only Jinja can tell."""
    levels = []
    for assignment in find_assignments(workspace, resource, key):
        if assignment.beside_config:
            continue  # v1 checks the configs that it takes from there.
        value = _convert_to_json_once(workspace, assignment.value)
        if not assignment.final or value == UNKNOWN:
            return UNKNOWN
        levels.append(value)
        if key not in _MERGED_CONFIGS:
            break
    if _may_be_set_unseen(workspace, resource, key):
        return UNKNOWN
    if len(levels) > 1:
        return _merge_levels(key, levels)
    if levels:
        return levels[0]
    return None


@cache_in_workspace
def _convert_to_json_once(_: Workspace, value: WrittenValue) -> Any:
    return convert_to_json(value)


def _merge_levels(key: str, levels: Sequence[Any]) -> Any:
    """Merge the mappings that several levels give a config, of which the first prevails."""
    if not all(isinstance(level, dict) for level in levels):
        return UNKNOWN
    merged: dict[str, Any] = {}
    for level in reversed(levels):
        for name, value in level.items():
            if key == "grants" and name.startswith("+"):  # `+select` adds to the grantees, and `select` replaces them.
                privilege = name.lstrip("+")
                merged[privilege] = as_list(merged.get(privilege, [])) + as_list(value)
            else:
                merged[name] = value
    return merged


def _may_be_set_unseen(workspace: Workspace, resource: Resource, key: str) -> bool:
    """Return True if the resource's SQL unpacks a mapping into `config()`, or hands the key to a macro."""
    if not resource.path.endswith(".sql"):
        return False
    file = workspace.read_file(workspace.resolve_path(resource.package, resource.path))
    if key not in file.text and not _MAY_UNPACK.search(file.text):
        return False
    calls = workspace.read_config_calls(file.name)
    if any(call.unpacked for call in calls):
        return True
    if any(key in call.arguments for call in calls):
        return False
    # This finds `key=` or `'key':` where an argument or an item of a mapping starts.
    argument = re.compile(rf"""[(,{{]\s*(?:{re.escape(key)}\s*=(?!=)|['"]{re.escape(key)}['"]\s*:)""")
    other_tags = (tag for _, tag in tags(file.text) if tag[0][0] != "config")
    return any(argument.search(file.text, tag[0].start(), tag[-1].end()) for tag in other_tags)
