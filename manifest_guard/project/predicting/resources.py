"""The entries that v1 will make of a project's files, each with its id and its fully qualified name."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.inventory import PROPERTIES, ProjectFile
from manifest_guard.project.predicting.refusals import literal
from manifest_guard.project.predicting.screening import SECTIONS
from manifest_guard.project.tracing.properties import TEST_CONFIGS, Resource
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import Untraceable, WrittenValue

# The tests that a property file lists, under the names and ids that v1 gives them.


_NOT_ARGUMENTS = TEST_CONFIGS | {"config", "name", "description", "test_name", "arguments"}
_PUNCTUATION = re.compile(r"[^0-9a-zA-Z_]+")


class TestedResource(NamedTuple):
    """What is tested."""

    label: str
    """As it stands in a test's name."""
    call: str
    """The `ref()` or `source()` that gives it."""


class ListedTest(NamedTuple):
    name: str
    digest: str
    """The end of its unique id."""


def listed_tests(holder: WrittenValue, subject: TestedResource, column: str | None = None) -> Iterator[ListedTest]:
    for entry in holder.items("data_tests") + holder.items("tests"):
        if isinstance(entry.data, str):
            yield _test(entry.data, entry, subject, column)
        elif entry.get("test_name"):
            yield _test(entry.scalar("test_name"), entry, subject, column)
        elif len(entry.pairs) == 1:
            [(macro, body)] = entry.pairs.items()
            yield _test(macro, body, subject, column)


def _test(macro: str, body: WrittenValue, subject: TestedResource, column: str | None) -> ListedTest:
    given = {key: value for key, value in body.pairs.items() if key not in _NOT_ARGUMENTS}
    given |= nested.pairs if (nested := body.get("arguments")) else {}
    arguments = {key: literal(value, keeps_jinja=True) for key, value in given.items()}
    if column is not None:
        arguments.setdefault("column_name", column)
    namespace, _, macro = macro.rpartition(".")
    prefix = [namespace, "source" if subject.call.startswith("source") else "", macro]
    parts = (_PUNCTUATION.sub("_", str(part)) for key in sorted(arguments) for part in _parts(arguments[key]))
    name = body.scalar("name") or f"{'_'.join(filter(None, prefix))}_{subject.label}_{'__'.join(parts)}"
    arguments["model"] = f"{{{{ get_where_subquery({subject.call}) }}}}"
    metadata = _as_texts({"namespace": namespace or None, "name": macro, "kwargs": arguments})
    digest = hashlib.md5(f"{name}{metadata!r}".encode(errors="replace"), usedforsecurity=False).hexdigest()[-10:]
    return ListedTest(name, digest)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _as_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_texts(value[key]) for key in sorted(value)}
    return [_as_texts(item) for item in value] if isinstance(value, list) else str(value)


_PATCHED = ("model", "seed", "snapshot", "analysis", "function", "test")
_TESTED = ("model", "seed", "snapshot")
_NUMBER = re.compile(r"\d+(\.\d+)?")


@dataclass(eq=False)
class DeclaredResource:
    unique_id: str
    resource: Resource
    columns: Sequence[WrittenValue] = ()
    fields: dict[str, WrittenValue] = field(default_factory=dict)
    """By its name in the manifest, what the properties give that is neither a config nor a column."""


class Resources:
    """Reads only the property files given, so any other entry comes without its `patch_path`."""

    def __init__(self, workspace: Workspace, files: Sequence[ProjectFile], kinds: Collection[str]) -> None:
        self._workspace = workspace
        self.all: list[DeclaredResource] = []
        self.overridden_sources: list[tuple[ProjectFile, str]] = []
        """The file and name of each source that is left out, because an override bears on it."""
        self._by_name: dict[tuple[str, str], list[DeclaredResource]] = {}
        self._versions: dict[str, list[WrittenValue]] = {}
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

    def named(self, kind: str, name: str) -> list[DeclaredResource]:
        return self._by_name.get((kind, name), [])

    def _add(self, kind: str, file: ProjectFile, fqn: Sequence[str], tail: str = "") -> DeclaredResource:
        resource = Resource(kind, file.package, fqn[-1], (file.package, *fqn), file.path, "")
        declared = DeclaredResource(f"{kind}.{file.package}.{tail or fqn[-1]}", resource)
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

    def _found(self, kind: str, name: str, package: str) -> list[DeclaredResource]:
        """What a patch of that name applies to: its own package's entry before any other's."""
        found = self.named(kind, name)
        return [each for each in found if each.resource.package == package] or found

    def _patches(self, file: ProjectFile, document: WrittenValue) -> None:
        for kind in _PATCHED:
            for entry in document.items(SECTIONS[kind][0]):
                if kind == "model" and entry.items("versions"):
                    self._versioned(file, entry)
                    continue
                for declared in self._found(kind, entry.scalar("name"), file.package):
                    declared.resource = declared.resource._replace(patch_path=f"{file.package}://{file.path}")
                    declared.columns = entry.items("columns")

    def _versioned(self, file: ProjectFile, entry: WrittenValue) -> None:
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
        self, file: ProjectFile, document: WrittenValue, overridden: Collection[tuple[str, str]], *, with_tests: bool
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
                    subject = TestedResource(f"{name}_{label}", f"source('{name}', '{label}')")
                    self._add_tests(file, subject, table, declared.columns)

    def _unit_tests(self, file: ProjectFile, document: WrittenValue) -> None:
        for entry in document.items("unit_tests"):
            model, name, chosen = entry.scalar("model"), entry.scalar("name"), entry.get("versions")
            labels = [version.scalar("v") for version in self._versions.get(model, ())]
            for label in [label for label in labels if not chosen or _includes(chosen, label)] or [""]:
                tail = f"{model}.{name}_v{label}" if label else f"{model}.{name}"
                declared = self._add("unit_test", file, (*_after_first(file), model, name), tail)
                declared.fields = {"versions": chosen} if chosen else {}

    def _tests(self, file: ProjectFile, document: WrittenValue) -> None:
        for kind in _TESTED:
            for entry in document.items(SECTIONS[kind][0]):
                name = entry.scalar("name")
                if not entry.items("versions"):
                    self._add_tests(file, TestedResource(name, f"ref('{name}')"), entry, entry.items("columns"))
                for version in entry.items("versions"):
                    label = version.scalar("v")
                    holder = version if version.get("data_tests") or version.get("tests") else entry
                    subject = TestedResource(f"{name}_v{label}", f"ref('{name}', version='{label}')")
                    self._add_tests(file, subject, holder, _columns_of(entry, version))

    def _add_tests(
        self, file: ProjectFile, subject: TestedResource, holder: WrittenValue, columns: Sequence[WrittenValue]
    ) -> None:
        on_columns = (test for column in columns for test in listed_tests(column, subject, column.scalar("name")))
        for test in (*on_columns, *listed_tests(holder, subject)):
            self._add("test", file, (*_after_first(file), test.name), f"{test.name}.{test.digest}")


def _after_first(file: ProjectFile) -> list[str]:
    """For a test in YAML, dbt drops the first folder of the path, however many the configured path has."""
    return file.path.split("/")[1:-1]


def _columns_of(model: WrittenValue, version: WrittenValue) -> list[WrittenValue]:
    own = [column for column in version.items("columns") if column.get("name")]
    choice = next((column for column in version.items("columns") if column.get("include")), None)
    return [
        *(column for column in model.items("columns") if not choice or _includes(choice, column.scalar("name"))),
        *own,
    ]


def _includes(choice: WrittenValue, name: str) -> bool:
    included, excluded = ([str(item.data) for item in choice.items(key)] for key in ("include", "exclude"))
    is_listed = choice.get("include") and not choice.scalar("include")
    return name not in excluded and (name in included or not is_listed)


def _version_order(label: str) -> tuple[float, str]:
    return (float(label), "") if _NUMBER.fullmatch(label) else (float("inf"), label)
