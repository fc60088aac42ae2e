"""The entries that v1 will make of a project's files, each with its id and its fully qualified name."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.generic_tests import Subject, listed_tests
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.screening import SECTIONS
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import Untraceable, Written

_PATCHED = ("model", "seed", "snapshot", "analysis", "function", "test")
_TESTED = ("model", "seed", "snapshot")
_NUMBER = re.compile(r"\d+(\.\d+)?")


@dataclass(eq=False)
class Declared:
    unique_id: str
    resource: Resource
    columns: Sequence[Written] = ()
    fields: dict[str, Written] = field(default_factory=dict)
    """By its name in the manifest, what the properties give that is neither a config nor a column."""


class Resources:
    """Reads only the property files given, so any other entry comes without its `patch_path`."""

    def __init__(self, workspace: Workspace, files: Sequence[ProjectFile], kinds: Collection[str]) -> None:
        self._workspace = workspace
        self.all: list[Declared] = []
        self.overridden_sources: list[tuple[ProjectFile, str]] = []
        """The file and name of each source that is left out, because an override bears on it."""
        self._by_name: dict[tuple[str, str], list[Declared]] = {}
        self._versions: dict[str, list[Written]] = {}
        documents = [(file, workspace.yaml(file.name)) for file in files if file.kind == PROPERTIES]
        for file in files:
            with suppress(Untraceable):  # the screen has reported it
                self._from_code(file)
        for file, document in documents:
            for entry in document.items("snapshots"):
                if entry.get("relation"):
                    self._add("snapshot", file, (*file.folders, entry.scalar("name")))
        for file, document in documents:
            self._patches(file, document)
        overridden = {
            (source.scalar("overrides"), source.scalar("name"))
            for _, document in documents
            for source in document.items("sources")
        }
        for file, document in documents:
            self._sources(file, document, overridden, with_tests="test" in kinds)
            self._unit_tests(file, document)
            if "test" in kinds:
                self._tests(file, document)

    def named(self, kind: str, name: str) -> list[Declared]:
        return self._by_name.get((kind, name), [])

    def _add(self, kind: str, file: ProjectFile, fqn: Sequence[str], tail: str = "") -> Declared:
        resource = Resource(kind, file.package, fqn[-1], (file.package, *fqn), file.path, "")
        declared = Declared(f"{kind}.{file.package}.{tail or fqn[-1]}", resource)
        self.all.append(declared)
        self._by_name.setdefault((kind, tail or fqn[-1]), []).append(declared)
        return declared

    def _from_code(self, file: ProjectFile) -> None:
        if file.kind == "snapshot":
            for is_statement, tag in tags(self._workspace.file(file.name).text):
                if is_statement and tag[0][0] == "snapshot" and tag[1:]:
                    self._add("snapshot", file, (*file.folders, file.stem, tag[1][0]))
        elif file.kind == "analysis":
            flags = self._workspace.settings(self._workspace.name).get("flags")
            is_corrected = flags and flags.scalar("require_corrected_analysis_fqns") == "True"
            self._add("analysis", file, (*(() if is_corrected else ("analysis",)), *file.folders, file.stem))
        elif file.kind in _PATCHED:
            self._add(file.kind, file, (*file.folders, file.stem))

    def _found(self, kind: str, name: str, package: str) -> list[Declared]:
        """What a patch of that name applies to: its own package's entry before any other's."""
        found = self.named(kind, name)
        return [each for each in found if each.resource.package == package] or found

    def _patches(self, file: ProjectFile, document: Written) -> None:
        for kind in _PATCHED:
            for entry in document.items(SECTIONS[kind][0]):
                if kind == "model" and entry.items("versions"):
                    self._versioned(file, entry)
                    continue
                for declared in self._found(kind, entry.scalar("name"), file.package):
                    declared.resource = declared.resource._replace(patch_path=f"{file.package}://{file.path}")
                    declared.columns = entry.items("columns")

    def _versioned(self, file: ProjectFile, entry: Written) -> None:
        name, versions = entry.scalar("name"), entry.items("versions")
        labels = [version.scalar("v") for version in versions]
        latest = entry.scalar("latest_version") or max(labels, key=_version_order)
        self._versions[name] = versions
        for version, label in zip(versions, labels, strict=True):
            found = self._found("model", version.scalar("defined_in") or f"{name}_v{label}", file.package)
            for declared in found or (self._found("model", name, file.package) if label == latest else ()):
                fqn = (*declared.resource.fqn[:-1], name, f"v{label}")
                patch = f"{file.package}://{file.path}"
                declared.unique_id = f"model.{file.package}.{name}.v{label}"
                declared.resource = declared.resource._replace(name=name, fqn=fqn, patch_path=patch)
                declared.columns = _columns_of(entry, version)
                fields = {"version": version.get("v"), "latest_version": entry.get("latest_version")}
                declared.fields = {key: value for key, value in fields.items() if value}

    def _sources(
        self, file: ProjectFile, document: Written, overridden: Collection[tuple[str, str]], *, with_tests: bool
    ) -> None:
        for source in document.items("sources"):
            name = source.scalar("name")
            if source.get("overrides") or (file.package, name) in overridden:
                self.overridden_sources.append((file, name))
                continue  # An override replaces some of a source and wipes some, differently from line to line.
            for table in source.items("tables"):
                label = table.scalar("name")
                declared = self._add("source", file, (*file.folders, name, label), f"{name}.{label}")
                declared.columns = table.items("columns")
                if with_tests:
                    subject = Subject(f"{name}_{label}", f"source('{name}', '{label}')")
                    self._add_tests(file, subject, table, declared.columns)

    def _unit_tests(self, file: ProjectFile, document: Written) -> None:
        for entry in document.items("unit_tests"):
            model, name, chosen = entry.scalar("model"), entry.scalar("name"), entry.get("versions")
            labels = [version.scalar("v") for version in self._versions.get(model, ())]
            for label in [label for label in labels if not chosen or _includes(chosen, label)] or [""]:
                tail = f"{model}.{name}_v{label}" if label else f"{model}.{name}"
                declared = self._add("unit_test", file, (*_after_first(file), model, name), tail)
                declared.fields = {"versions": chosen} if chosen else {}

    def _tests(self, file: ProjectFile, document: Written) -> None:
        for kind in _TESTED:
            for entry in document.items(SECTIONS[kind][0]):
                name = entry.scalar("name")
                if not entry.items("versions"):
                    self._add_tests(file, Subject(name, f"ref('{name}')"), entry, entry.items("columns"))
                for version in entry.items("versions"):
                    label = version.scalar("v")
                    holder = version if version.get("data_tests") or version.get("tests") else entry
                    subject = Subject(f"{name}_v{label}", f"ref('{name}', version='{label}')")
                    self._add_tests(file, subject, holder, _columns_of(entry, version))

    def _add_tests(self, file: ProjectFile, subject: Subject, holder: Written, columns: Sequence[Written]) -> None:
        on_columns = (test for column in columns for test in listed_tests(column, subject, column.scalar("name")))
        for test in (*on_columns, *listed_tests(holder, subject)):
            self._add("test", file, (*_after_first(file), test.name), f"{test.name}.{test.digest}")


def _after_first(file: ProjectFile) -> list[str]:
    """For a test in YAML, dbt drops the first folder of the path, however many the configured path has."""
    return file.path.split("/")[1:-1]


def _columns_of(model: Written, version: Written) -> list[Written]:
    own = [column for column in version.items("columns") if column.get("name")]
    choice = next((column for column in version.items("columns") if column.get("include")), None)
    return [
        *(column for column in model.items("columns") if not choice or _includes(choice, column.scalar("name"))),
        *own,
    ]


def _includes(choice: Written, name: str) -> bool:
    included, excluded = ([str(item.data) for item in choice.items(key)] for key in ("include", "exclude"))
    is_listed = choice.get("include") and not choice.scalar("include")
    return name not in excluded and (name in included or not is_listed)


def _version_order(label: str) -> tuple[float, str]:
    return (float(label), "") if _NUMBER.fullmatch(label) else (float("inf"), label)
