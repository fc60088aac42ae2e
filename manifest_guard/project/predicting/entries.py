"""The entries that v1 will write with a value that a reader refuses, each cut down to those values."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.writing import as_list, disables_unit_tests_with_their_model, names_unnamed_docs
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import UNKNOWN, WriterAndReaders, literal
from manifest_guard.project.predicting.resources import DeclaredResource, Resources
from manifest_guard.project.predicting.screening import COLUMN_FIELDS, SECTIONS, Screen, Suspects
from manifest_guard.project.tracing.precedence import find_assignments
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.trace import unnamed_doc_labels
from manifest_guard.project.tracing.workspace import Workspace, once
from manifest_guard.project.tracing.written import Untraceable, WrittenValue
from manifest_guard.words import join_words

# The value that prevails for a config of one entry, and whether the entry is enabled.


_GATHERED = ("column_types", "grants")
_MAY_UNPACK = re.compile(r"\*\*|config\s*\(\s*[\w.]+\s*[()\[]")


def config_value(workspace: Workspace, resource: Resource, key: str) -> Any:
    """None if nothing sets it, and UNKNOWN if only Jinja can tell."""
    levels = []
    for setting in find_assignments(workspace, resource, key):
        if setting.beside_config:
            continue  # v1 checks those that it takes from there
        value = _literal(workspace, setting.value)
        if not setting.final or value == UNKNOWN:
            return UNKNOWN
        levels.append(value)
        if key not in _GATHERED:
            break
    if _may_be_set_unseen(workspace, resource, key):
        return UNKNOWN
    return _gathered(key, levels[::-1]) if levels[1:] else next(iter(levels), None)


def is_enabled(workspace: Workspace, resources: Resources, declared: DeclaredResource, writer: Engine) -> bool | None:
    """None if only Jinja can tell. A data test stays among the nodes even when its model is disabled."""
    answers = [_is_enabled_itself(workspace, declared)]
    if declared.resource.kind == "unit_test" and disables_unit_tests_with_their_model(writer):
        models = [_is_enabled_itself(workspace, each) for each in resources.named("model", declared.resource.fqn[-2])]
        answers.append(True if True in models or not models else None if None in models else False)
    return False if False in answers else None if None in answers else True


@once
def _is_enabled_itself(workspace: Workspace, declared: DeclaredResource) -> bool | None:
    value = config_value(workspace, declared.resource, "enabled")
    return True if value is None else value if isinstance(value, bool) else None


@once
def _literal(_: Workspace, value: WrittenValue) -> Any:
    return literal(value)


def _gathered(key: str, levels: Sequence[Any]) -> Any:
    """`levels` starts with the widest."""
    if not all(isinstance(level, dict) for level in levels):
        return UNKNOWN
    merged: dict[str, Any] = {}
    for name, value in (pair for level in levels for pair in level.items()):
        if key == "grants" and name.startswith("+"):
            merged[name.lstrip("+")] = as_list(merged.get(name.lstrip("+"), [])) + as_list(value)
        else:
            merged[name] = value
    return merged


def _may_be_set_unseen(workspace: Workspace, resource: Resource, key: str) -> bool:
    """Whether the entry's code unpacks a mapping into `config()`, or hands the key to a macro."""
    if not resource.path.endswith(".sql"):
        return False
    file = workspace.file(workspace.path(resource.package, resource.path))
    if key not in file.text and not _MAY_UNPACK.search(file.text):
        return False
    calls = workspace.calls(file.name)
    if any(call.unpacked for call in calls):
        return True
    if any(key in call.arguments for call in calls):
        return False
    argument = re.compile(rf"""[(,{{]\s*(?:{re.escape(key)}\s*=(?!=)|['"]{re.escape(key)}['"]\s*:)""")
    others = (tag for _, tag in tags(file.text) if tag[0][0] != "config")
    return any(argument.search(file.text, tag[0].start(), tag[-1].end()) for tag in others)


_DEFINED_IN_YAML = frozenset(("snapshot", "source", "test", "unit_test"))
_MAY_DISABLE = re.compile(r"enabled(?!: +[Tt]rue\b)")


class PredictedEntry(NamedTuple):
    unique_id: str
    resource: Resource
    fields: dict[str, Any]
    is_enabled: bool
    """False where only Jinja can tell. No reader looks into a disabled entry, so those are left out."""


class Prediction(NamedTuple):
    entries: Sequence[PredictedEntry]
    obstacles: Sequence[str]
    """Why a file could not be read."""


def predict(workspace: Workspace, files: Sequence[ProjectFile], handover: WriterAndReaders) -> Prediction:
    suspects = Screen(workspace, handover).suspects(files)
    obstacles, entries = suspects.obstacles, list(_unnamed_docs(workspace, suspects, handover))
    if kinds := {*suspects.configs, *suspects.fields}:
        resources = Resources(workspace, list(_worth_reading(workspace, files, suspects, obstacles)), kinds)
        obstacles += _unpredicted_sources(workspace, resources, suspects)
        for declared in resources.all:
            try:
                fields = _refused_fields(workspace, declared, suspects, handover)
                if fields and (enabled := is_enabled(workspace, resources, declared, handover.writer)) is not False:
                    entries.append(PredictedEntry(declared.unique_id, declared.resource, fields, bool(enabled)))
            except Untraceable as error:
                obstacles.append(str(error))
    return Prediction(entries, list(dict.fromkeys(obstacles)))


def _unpredicted_sources(workspace: Workspace, resources: Resources, suspects: Suspects) -> Iterator[str]:
    """Name each source with an override whose file mentions a suspect key."""
    keys = {*suspects.configs.get("source", ()), *suspects.fields.get("source", ())}
    for file, name in resources.overridden_sources:
        if mentioned := sorted(key for key in keys if key in workspace.file(file.name).text):
            yield f"{join_words(mentioned)} in {file.name} may be refused, but the source {name} has `overrides`"


def _worth_reading(
    workspace: Workspace, files: Sequence[ProjectFile], suspects: Suspects, obstacles: list[str]
) -> Iterator[ProjectFile]:
    """Every file but the property files that are broken or cannot bear on a suspect."""
    words = {"versions"}.union(*suspects.configs.values(), *suspects.fields.values()) - {"v"}
    words |= {SECTIONS[kind][-1] for kind in suspects.kinds_set_from_above & _DEFINED_IN_YAML}
    project_files = (workspace.settings(package).file.text for package in workspace.folders)
    if any(map(_MAY_DISABLE.search, project_files)):
        words.add("enabled")  # only then does `enabled: true` change anything
    if "source" in suspects.configs or "source" in suspects.fields:
        words.add("overrides")
    for file in files:
        try:
            if file.kind == PROPERTIES:
                text = workspace.file(file.name).text
                if not any(word in text for word in words) and not _MAY_DISABLE.search(text):
                    continue
                workspace.yaml(file.name)
            yield file
        except Untraceable as error:
            obstacles.append(str(error))


def _refused_fields(
    workspace: Workspace, declared: DeclaredResource, suspects: Suspects, handover: WriterAndReaders
) -> dict[str, Any]:
    kind = declared.resource.kind
    config = {}
    for key in sorted(suspects.configs.get(kind, ())):
        value = handover.refused_config(kind, key, config_value(workspace, declared.resource, key))
        if value is not None:
            config[key] = value
    fields: dict[str, Any] = {"config": config} if config else {}
    if kind not in suspects.fields:
        return fields
    for key, written in declared.fields.items():
        if handover.readers.refuse(kind, (key,), literal(written)):
            fields[key] = literal(written)
    for name, column in {column.scalar("name"): column for column in declared.columns}.items():
        for key in column.pairs.keys() & COLUMN_FIELDS:
            if handover.readers.refuse(kind, ("columns", "*", key), value := literal(column.pairs[key])):
                fields.setdefault("columns", {}).setdefault(name, {"name": name})[key] = value
    return fields


def _unnamed_docs(workspace: Workspace, suspects: Suspects, handover: WriterAndReaders) -> Iterator[PredictedEntry]:
    for file in () if names_unnamed_docs(handover.writer) else suspects.doc_files:
        if unnamed_doc_labels(workspace.file(file.name)):
            resource = Resource("doc", file.package, "", (), file.path, "")
            yield PredictedEntry(f"doc.{file.package}.None", resource, {"name": None}, True)
