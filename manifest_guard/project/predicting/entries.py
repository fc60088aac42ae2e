"""The entries that v1 will write with a value that a reader refuses, each cut down to those values."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.writing import names_unnamed_docs
from manifest_guard.project.predicting.configs import config_value, is_enabled
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.literals import literal
from manifest_guard.project.predicting.refusals import Handover
from manifest_guard.project.predicting.resources import Declared, Resources
from manifest_guard.project.predicting.screening import COLUMN_FIELDS, SECTIONS, Screen, Suspects
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.trace import unnamed_doc_labels
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import Untraceable
from manifest_guard.words import listed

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


def predict(workspace: Workspace, files: Sequence[ProjectFile], handover: Handover) -> Prediction:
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
            yield f"{listed(mentioned)} in {file.name} may be refused, but the source {name} has `overrides`"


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


def _refused_fields(workspace: Workspace, declared: Declared, suspects: Suspects, handover: Handover) -> dict[str, Any]:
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


def _unnamed_docs(workspace: Workspace, suspects: Suspects, handover: Handover) -> Iterator[PredictedEntry]:
    for file in () if names_unnamed_docs(handover.writer) else suspects.doc_files:
        if unnamed_doc_labels(workspace.file(file.name)):
            resource = Resource("doc", file.package, "", (), file.path, "")
            yield PredictedEntry(f"doc.{file.package}.None", resource, {"name": None}, True)
