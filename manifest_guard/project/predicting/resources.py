"""Lists the resources that v1 will make of a project's files, each with the unique id and the `fqn` that v1 gives."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import convert_to_json
from manifest_guard.project.predicting.screening import SECTIONS
from manifest_guard.project.tracing.properties import Resource, read_test_arguments
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import UntraceableError, WrittenValue

# The kinds that a file of their own defines, and that a properties file can then describe. dbt calls that a patch.
_PATCHED_KINDS = ("model", "seed", "snapshot", "analysis", "function", "test")
# The kinds, apart from sources, that can have generic tests.
_TESTED_KINDS = ("model", "seed", "snapshot")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_PUNCTUATION = re.compile(r"[^0-9a-zA-Z_]+")
# How many characters of its hash end a generic test's unique id.
_DIGEST_LENGTH = 10


@dataclass(eq=False)
class DeclaredResource:
    """A resource that the project declares, with what its properties say apart from configs."""

    unique_id: str
    resource: Resource
    columns: Sequence[WrittenValue] = ()
    fields: dict[str, WrittenValue] = field(default_factory=dict)
    """By its name in the manifest, what the properties give that is neither a config nor a column."""


class _TestedResource(NamedTuple):
    """The model, seed, snapshot or source's table that a generic test is on."""

    label: str
    """Its name as it stands in a test's name."""
    call: str
    """The `ref()` or `source()` that gives it."""


class _ListedTest(NamedTuple):
    """The name that v1 gives a generic test, and the hash that ends its unique id."""

    name: str
    digest: str


class DeclaredResources:
    """The resources that some files of a project declare.

    Only the properties files among them are read, so a resource that another describes comes without its `patch_path`.
    """

    def __init__(self, workspace: Workspace, files: Sequence[ProjectFile], *, with_generic_tests: bool) -> None:
        self._workspace = workspace
        self._with_generic_tests = with_generic_tests
        self.all: list[DeclaredResource] = []
        self.overridden_sources: list[tuple[ProjectFile, str]] = []
        """The file and name of each source that is left out, because an override bears on it."""
        self._by_kind_and_name: dict[tuple[str, str], list[DeclaredResource]] = {}
        self._versions_by_model: dict[str, list[str]] = {}
        self._read_files(files)

    def find_by_name(self, kind: str, name: str) -> list[DeclaredResource]:
        """Return the resources of this kind and name in any package. A model's version goes by its file's name."""
        return self._by_kind_and_name.get((kind, name), [])

    def _read_files(self, files: Sequence[ProjectFile]) -> None:
        """Declare every resource. A patch needs what it describes, and a unit test the versions of its model."""
        documents = [(file, self._workspace.read_yaml(file.name)) for file in files if file.kind == PROPERTIES]
        for file in files:
            with suppress(UntraceableError):  # The screen has reported it.
                self._add_from_own_file(file)
        for file, document in documents:
            self._add_yaml_snapshots(file, document)
        overridden = set()
        for file, document in documents:
            self._apply_patches(file, document)
            for source in document.get_list("sources"):
                overridden.add((source.get_text("overrides"), source.get_text("name")))
        for file, document in documents:
            self._add_sources(file, document, overridden)
            self._add_unit_tests(file, document)
            if self._with_generic_tests:
                self._add_tests_of_nodes(file, document)

    def _add(self, kind: str, file: ProjectFile, fqn: Sequence[str], id_suffix: str = "") -> DeclaredResource:
        """Declare a resource. `fqn` lacks the package. `id_suffix` ends the unique id, where the name does not."""
        name = fqn[-1]
        id_suffix = id_suffix or name
        resource = Resource(kind, file.package, name, (file.package, *fqn), file.path, patch_path="")
        declared = DeclaredResource(f"{kind}.{file.package}.{id_suffix}", resource)
        self.all.append(declared)
        self._by_kind_and_name.setdefault((kind, id_suffix), []).append(declared)
        return declared

    def _add_from_own_file(self, file: ProjectFile) -> None:
        """Declare what a SQL, Python or CSV file defines."""
        if file.kind == "snapshot":
            for is_statement, tag in tags(self._workspace.read_file(file.name).text):
                if is_statement and tag[0][0] == "snapshot" and len(tag) > 1:
                    name = tag[1][0]
                    self._add("snapshot", file, (*file.folders, file.stem, name))
        elif file.kind == "analysis":
            flags = self._workspace.read_project_file(self._workspace.name).get("flags")
            if flags and flags.get_text("require_corrected_analysis_fqns") == "True":
                self._add("analysis", file, (*file.folders, file.stem))
            else:
                self._add("analysis", file, ("analysis", *file.folders, file.stem))
        elif file.kind in _PATCHED_KINDS:
            self._add(file.kind, file, (*file.folders, file.stem))

    def _add_yaml_snapshots(self, file: ProjectFile, document: WrittenValue) -> None:
        for entry in document.get_list("snapshots"):
            if entry.get("relation"):  # Without it, the entry only describes a snapshot in a SQL file.
                self._add("snapshot", file, (*file.folders, entry.get_text("name")))

    def _find_patched(self, kind: str, name: str, package: str) -> list[DeclaredResource]:
        """Return what a patch in `package` applies to: that package's resource of the name, or else any other's."""
        namesakes = self.find_by_name(kind, name)
        return [declared for declared in namesakes if declared.resource.package == package] or namesakes

    def _apply_patches(self, file: ProjectFile, document: WrittenValue) -> None:
        """Give its `patch_path` and its columns to each resource that a properties file describes."""
        for kind in _PATCHED_KINDS:
            for entry in document.get_list(SECTIONS[kind][0]):
                if kind == "model" and entry.get_list("versions"):
                    self._apply_versions(file, entry)
                    continue
                for declared in self._find_patched(kind, entry.get_text("name"), file.package):
                    declared.resource = declared.resource._replace(patch_path=f"{file.package}://{file.path}")
                    declared.columns = entry.get_list("columns")

    def _apply_versions(self, file: ProjectFile, entry: WrittenValue) -> None:
        """Turn the model that each version's file defines into that version, with its id, name and columns."""
        name = entry.get_text("name")
        versions = entry.get_list("versions")
        labels = [version.get_text("v") for version in versions]
        self._versions_by_model[name] = labels
        latest = entry.get_text("latest_version") or max(labels, key=_rank_version)
        patch_path = f"{file.package}://{file.path}"
        for version, label in zip(versions, labels, strict=True):
            models = self._find_patched("model", version.get_text("defined_in") or f"{name}_v{label}", file.package)
            if not models and label == latest:  # The latest version's file needs no suffix.
                models = self._find_patched("model", name, file.package)
            for declared in models:
                fqn = (*declared.resource.fqn[:-1], name, f"v{label}")
                declared.unique_id = f"model.{file.package}.{name}.v{label}"
                declared.resource = declared.resource._replace(name=name, fqn=fqn, patch_path=patch_path)
                declared.columns = _list_version_columns(entry, version)
                fields = {"version": version.get("v"), "latest_version": entry.get("latest_version")}
                declared.fields = {key: value for key, value in fields.items() if value}

    def _add_sources(self, file: ProjectFile, document: WrittenValue, overridden: Collection[tuple[str, str]]) -> None:
        """Declare each source's tables and their tests. `overridden` has the package and name of those to leave out."""
        for source in document.get_list("sources"):
            name = source.get_text("name")
            if source.get("overrides") or (file.package, name) in overridden:
                # An override replaces some of a source and wipes some, differently from one line of dbt to the next.
                self.overridden_sources.append((file, name))
                continue
            for table in source.get_list("tables"):
                table_name = table.get_text("name")
                declared = self._add("source", file, (*file.folders, name, table_name), f"{name}.{table_name}")
                declared.columns = table.get_list("columns")
                if self._with_generic_tests:
                    subject = _TestedResource(f"{name}_{table_name}", f"source('{name}', '{table_name}')")
                    self._add_tests(file, subject, table, declared.columns)

    def _add_unit_tests(self, file: ProjectFile, document: WrittenValue) -> None:
        """Declare each unit test, once for each version of its model that it runs on."""
        for entry in document.get_list("unit_tests"):
            model = entry.get_text("model")
            name = entry.get_text("name")
            choice = entry.get("versions")
            labels = self._versions_by_model.get(model, [])
            if choice:
                labels = [label for label in labels if _is_included(choice, label)]
            for label in labels or [""]:
                if label:
                    id_suffix = f"{model}.{name}_v{label}"
                else:
                    id_suffix = f"{model}.{name}"
                declared = self._add("unit_test", file, (*_list_test_folders(file), model, name), id_suffix)
                if choice:
                    declared.fields = {"versions": choice}

    def _add_tests_of_nodes(self, file: ProjectFile, document: WrittenValue) -> None:
        """Declare the generic tests on a file's models, seeds and snapshots."""
        for kind in _TESTED_KINDS:
            for entry in document.get_list(SECTIONS[kind][0]):
                name = entry.get_text("name")
                versions = entry.get_list("versions")
                if not versions:
                    self._add_tests(file, _TestedResource(name, f"ref('{name}')"), entry, entry.get_list("columns"))
                for version in versions:
                    label = version.get_text("v")
                    holder = entry
                    if version.get("data_tests") or version.get("tests"):  # Its own tests replace its model's.
                        holder = version
                    subject = _TestedResource(f"{name}_v{label}", f"ref('{name}', version='{label}')")
                    self._add_tests(file, subject, holder, _list_version_columns(entry, version))

    def _add_tests(
        self, file: ProjectFile, subject: _TestedResource, holder: WrittenValue, columns: Sequence[WrittenValue]
    ) -> None:
        """Declare the tests that the columns list, and then those that the entry `holder` lists itself."""
        tests: list[_ListedTest] = []
        for column in columns:
            tests += _list_tests(column, subject, column.get_text("name"))
        tests += _list_tests(holder, subject)
        for test in tests:
            self._add("test", file, (*_list_test_folders(file), test.name), f"{test.name}.{test.digest}")


def _list_test_folders(file: ProjectFile) -> list[str]:
    """Return the folders in the `fqn` of a test in YAML. dbt drops the first, however many the configured path has."""
    return file.path.split("/")[1:-1]


def _list_version_columns(model: WrittenValue, version: WrittenValue) -> list[WrittenValue]:
    """Return the columns that a version takes from its model, and then its own."""
    inherited = model.get_list("columns")
    for item in version.get_list("columns"):
        if item.get("include"):  # This item is no column: it chooses among the model's.
            inherited = [column for column in inherited if _is_included(item, column.get_text("name"))]
            break
    own = [column for column in version.get_list("columns") if column.get("name")]
    return inherited + own


def _is_included(choice: WrittenValue, name: str) -> bool:
    """Return True if a mapping with `include` and `exclude` takes in the column or version of this name."""
    if any(str(item.data) == name for item in choice.get_list("exclude")):
        return False
    includes_all = not choice.get("include") or bool(choice.get_text("include"))  # A scalar is `all` or `*`.
    return includes_all or any(str(item.data) == name for item in choice.get_list("include"))


def _rank_version(label: str) -> tuple[float, str]:
    """Return a key that sorts numbered versions by their value, and any others after them by their text."""
    if _NUMBER.fullmatch(label):
        return float(label), ""
    return float("inf"), label


def _list_tests(holder: WrittenValue, subject: _TestedResource, column: str | None = None) -> Iterator[_ListedTest]:
    """Yield the tests that an entry lists, each as `unique`, `{test_name: unique, ...}` or `unique: {...}`."""
    for entry in holder.get_list("data_tests") + holder.get_list("tests"):
        if isinstance(entry.data, str):
            yield _identify_test(entry.data, entry, subject, column)
        elif entry.get("test_name"):
            yield _identify_test(entry.get_text("test_name"), entry, subject, column)
        elif len(entry.pairs) == 1:
            [(macro, body)] = entry.pairs.items()
            yield _identify_test(macro, body, subject, column)


def _identify_test(full_macro: str, body: WrittenValue, subject: _TestedResource, column: str | None) -> _ListedTest:
    """Return a generic test's name and hash, worked out as v1 does. `full_macro` may start with a package."""
    namespace, _, macro = full_macro.rpartition(".")
    arguments = {key: convert_to_json(value, keeps_jinja=True) for key, value in read_test_arguments(body).items()}
    if column is not None:
        arguments.setdefault("column_name", column)
    name = body.get_text("name") or _generate_test_name(namespace, macro, subject, arguments)

    # The argument `model` is part of the hash, but not of the name.
    arguments["model"] = "{{ get_where_subquery(" + subject.call + ") }}"
    metadata = _sort_and_stringify({"namespace": namespace or None, "name": macro, "kwargs": arguments})
    hashed = f"{name}{metadata!r}".encode(errors="replace")
    return _ListedTest(name, hashlib.md5(hashed, usedforsecurity=False).hexdigest()[-_DIGEST_LENGTH:])


def _generate_test_name(namespace: str, macro: str, subject: _TestedResource, arguments: dict[str, Any]) -> str:
    """Return the name of a test that is given none, such as `accepted_values_orders_status__placed__shipped`."""
    source_mark = "source" if subject.call.startswith("source") else ""
    prefix = "_".join(filter(None, (namespace, source_mark, macro)))
    parts: list[Any] = []
    for key in sorted(arguments):
        value = arguments[key]
        if isinstance(value, dict):
            parts += value.values()
        elif isinstance(value, list):
            parts += value
        else:
            parts.append(value)
    suffix = "__".join(_PUNCTUATION.sub("_", str(part)) for part in parts)
    return f"{prefix}_{subject.label}_{suffix}"


def _sort_and_stringify(value: Any) -> Any:
    """Return a value in the form that v1 hashes: with the keys of each mapping sorted, and each scalar as text."""
    if isinstance(value, dict):
        return {key: _sort_and_stringify(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_sort_and_stringify(item) for item in value]
    return str(value)
