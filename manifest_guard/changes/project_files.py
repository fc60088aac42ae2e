"""What only the project's own files can settle, such as whether Jinja made a value that dbt stores rendered.

`project/tracing/` does the reading. It brings in the YAML parser, so it is imported only when an answer needs it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.manifest.entry import RawEntry, items, mapping, strings, text
from manifest_guard.project.discovery import PROJECT_FILE, VARS_FILE, read_mapping_if_valid
from manifest_guard.sql.templates.jobs import ProjectConfig

if TYPE_CHECKING:
    from manifest_guard.project.tracing.properties import Resource
    from manifest_guard.project.tracing.workspace import Workspace
    from manifest_guard.project.tracing.written import TextFile, WrittenValue

FindSetting = Callable[[str, str], Path | None]
"""Takes the names of a package and of a file at its top. Returns where to read that, or None if it is not at hand."""

_Answer = TypeVar("_Answer")
_LONGEST_FIRST_LINE = 2_000_000
# This finds Jinja that reads the target, a `var` or `env_var`, or the clock.
_MAY_VARY = re.compile(r"\btarget\s*[.\[]|var\s*\(|\bmodules\.|\brun_started_at\b|\binvocation_id\b")


class ProjectFiles:
    """The files of the local project, each read only when an answer needs it.

    Every answer is None or empty where the files are not at hand, cannot be read, or do not say.
    """

    def __init__(self, folder: Path | None, metadata: Mapping[str, Any]) -> None:
        """`metadata` is the local manifest's. The files count only if that manifest came from this project."""
        self._folder = folder
        self._metadata = metadata
        self._may_vary_by_file: dict[tuple[str, str], bool | None] = {}

    @cached_property
    def are_at_hand(self) -> bool:
        """Whether the folder holds the project that the local manifest came from."""
        return self._workspace is not None

    def find_setting(self, entry: RawEntry, key: str) -> "WrittenValue | None":
        """Return the value that prevails for a config. The levels that it overrides are not read."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            return next(_find_config_values(workspace, resource, key), None)

        return self._ask(entry, find)

    def find_settings(self, entry: RawEntry, key: str) -> "list[WrittenValue]":
        """Return the value of a config at each level that sets it, the one that prevails first."""

        def find(workspace: "Workspace", resource: "Resource") -> "list[WrittenValue]":
            return list(_find_config_values(workspace, resource, key))

        return self._ask(entry, find) or []

    def find_own_config(self, entry: RawEntry, key: str) -> "WrittenValue | None":
        """Return a config from the entry's narrowest properties: for a version, its own and not its model's."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            narrowest = next(_find_yaml_entries(workspace, resource), None)
            if narrowest is None:
                return None
            return _find_inside(narrowest, ("config", key))

        return self._ask(entry, find)

    def find_property(self, entry: RawEntry, path: FieldPath) -> "WrittenValue | None":
        """Return a field of the entry's properties, such as `columns.id.description`."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            for yaml_entry in _find_yaml_entries(workspace, resource):
                if written := _find_inside(yaml_entry, path):
                    return written
            return None

        return self._ask(entry, find)

    def properties_may_vary(self, entry: RawEntry) -> bool | None:
        """Return whether the entry's properties files read the target, a variable or the clock, or None if unknown."""

        def find(workspace: "Workspace", resource: "Resource") -> bool:
            from manifest_guard.project.tracing.properties import find_properties_files

            names = find_properties_files(workspace, resource)
            return any(_MAY_VARY.search(workspace.read_file(name).text) for name in names)

        package_and_file = text(entry.get("package_name")), properties_file_of(entry)
        if package_and_file not in self._may_vary_by_file:
            self._may_vary_by_file[package_and_file] = self._ask(entry, find)
        return self._may_vary_by_file[package_and_file]

    def find_variable(self, entry: RawEntry, name: str) -> "WrittenValue | None":
        """Return the value that `dbt_project.yml` gives to a `var`: for the entry's package, or else for all."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            document = workspace.read_yaml(PROJECT_FILE)
            return _find_inside(document, ("vars", resource.package, name)) or _find_inside(document, ("vars", name))

        return self._ask(entry, find)

    def read_render_config(self, find_file: FindSetting | None = None) -> ProjectConfig:
        """Return the vars of the project and of its installed packages, and its dispatch order.

        They are read from the working tree, unless `find_file` leads to other versions of its files.
        """
        workspace = self._workspace
        if not workspace:
            return ProjectConfig()

        writer = find_writer_engine(self._metadata)
        has_vars_file = writer is None or writer.reads_vars_file
        is_v2 = writer is not None and writer.family == "v2"

        def read(package: str, name: str) -> dict[Any, Any] | None:
            file = find_file(package, name) if find_file else workspace.root / workspace.folders[package] / name
            return read_mapping_if_valid(file, as_v2=is_v2) if file else {}

        variables = {}
        unreadable = set()
        for package in workspace.folders:
            if document := read(package, PROJECT_FILE):
                own_file = read(package, VARS_FILE) if has_vars_file else {}
                if own_file is None:  # It may set any var, so a default must not be taken for the value.
                    unreadable.add(package)
                else:
                    variables[package] = mapping(document.get("vars") or own_file.get("vars"))
        dispatch = {}
        for setting in map(mapping, items(mapping(read(workspace.name, PROJECT_FILE)).get("dispatch"))):
            dispatch[text(setting.get("macro_namespace"))] = strings(setting.get("search_order"))
        if "{" in str(list(dispatch.items())):  # dbt renders these, with vars that may not be at hand.
            return ProjectConfig(variables, None, frozenset(unreadable))
        return ProjectConfig(variables, dispatch, frozenset(unreadable))

    def find_path(self, entry: RawEntry) -> Path | None:
        """Return where the entry's own file is on disk."""

        def find(workspace: "Workspace", resource: "Resource") -> Path:
            return workspace.root / workspace.resolve_path(resource.package, resource.path)

        return self._ask(entry, find)

    def read_own_text(self, entry: RawEntry) -> "TextFile | None":
        """Return the text of the entry's own file."""

        def find(workspace: "Workspace", resource: "Resource") -> "TextFile":
            return workspace.read_file(workspace.resolve_path(resource.package, resource.path))

        return self._ask(entry, find)

    def read_first_line(self, entry: RawEntry) -> str:
        """Return the first line of the entry's own file, or nothing. A seed may be too large to be read whole."""
        path = self.find_path(entry)
        # A manifest must not get us to quote a file from outside the project.
        if path is None or ".." in own_file_of(entry).split("/"):
            return ""
        with suppress(OSError, ValueError):
            if path.is_file():
                with path.open(encoding="utf-8-sig") as opened:
                    line = opened.readline(_LONGEST_FIRST_LINE + 1).removesuffix("\n")
                if len(line) <= _LONGEST_FIRST_LINE:  # A part of a header would pass for all its columns.
                    return line
        return ""

    def find_definitions(self, entry: RawEntry) -> "list[WrittenValue]":
        """Return the YAML that defines the entry. For a column's test, that is the column's whole entry."""

        def find(workspace: "Workspace", resource: "Resource") -> "list[WrittenValue]":
            from manifest_guard.project.tracing.properties import find_generic_tests

            if not resource.is_generic_test:
                return list(_find_yaml_entries(workspace, resource))
            return [test.column or test.entry for test in find_generic_tests(workspace, resource)]

        return self._ask(entry, find) or []

    def _ask(self, entry: RawEntry, find: "Callable[[Workspace, Resource], _Answer]") -> _Answer | None:
        """Return what `find` says about this entry, or None if the files that it needs cannot be had."""
        if not self._workspace:
            return None
        from manifest_guard.project.tracing.properties import Resource
        from manifest_guard.project.tracing.written import UntraceableError

        resource = Resource.from_entry(entry, text(entry.get("unique_id")))
        if not resource.package or not resource.path:
            return None
        try:
            return find(self._workspace, resource)
        except UntraceableError:
            return None

    @cached_property
    def _workspace(self) -> "Workspace | None":
        if not self._folder:
            return None
        from manifest_guard.project.tracing.workspace import Workspace
        from manifest_guard.project.tracing.written import UntraceableError

        workspace = Workspace(self._folder)
        with suppress(UntraceableError):
            if workspace.is_project_of(self._metadata):
                return workspace
        return None


def own_file_of(entry: RawEntry) -> str:
    """Return the path of the file that defines the entry, with forward slashes, or nothing."""
    return text(entry.get("original_file_path")).replace("\\", "/")


def properties_file_of(entry: RawEntry) -> str:
    """Return the path of the YAML file that describes the entry, or nothing."""
    patch_path = text(entry.get("patch_path")).rpartition("://")[2]  # v1 writes `package://path`.
    if patch_path:
        return patch_path.replace("\\", "/")
    file = own_file_of(entry)
    return file if file.endswith((".yml", ".yaml")) else ""


def _find_config_values(workspace: "Workspace", resource: "Resource", key: str) -> "Iterator[WrittenValue]":
    """Yield the value of a config at each level that sets it, the one that prevails first."""
    from manifest_guard.project.tracing.precedence import find_assignments

    for assignment in find_assignments(workspace, resource, key):
        yield assignment.value


def _find_yaml_entries(workspace: "Workspace", resource: "Resource") -> "Iterator[WrittenValue]":
    """Yield the entries of the properties files that describe a resource, the one that prevails first."""
    from manifest_guard.project.tracing.properties import find_entries, find_properties_files

    for name in find_properties_files(workspace, resource):
        yield from find_entries(workspace.read_yaml(name), resource)


def _find_inside(holder: "WrittenValue", path: FieldPath) -> "WrittenValue | None":
    """Return the YAML at a manifest's path. A manifest has columns by name, where YAML has a list of them."""
    if path[0] == "columns" and len(path) > 1:
        inner = holder.find_named("columns", path[1])
        rest = path[2:]
    else:
        inner = holder.get(path[0])
        rest = path[1:]
    if inner and rest:
        return _find_inside(inner, rest)
    return inner
