"""What only the project's own files can settle. Each answer is None where they are not at hand or do not say."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.project.discovery import PROJECT_FILE

if TYPE_CHECKING:
    from manifest_guard.project.tracing.properties import Resource
    from manifest_guard.project.tracing.workspace import Workspace
    from manifest_guard.project.tracing.written import TextFile, WrittenValue

T = TypeVar("T")
_LONGEST_FIRST_LINE = 2_000_000
_MAY_VARY = re.compile(r"\btarget\s*[.\[]|var\s*\(|\bmodules\.|\brun_started_at\b|\binvocation_id\b")


class ProjectFiles:
    """YAML is imported, and a file is read, only when an answer needs it."""

    def __init__(self, folder: Path | None, metadata: Mapping[str, Any]) -> None:
        self._folder, self._metadata = folder, metadata
        self._varies: dict[tuple[str, str], bool | None] = {}

    @cached_property
    def are_at_hand(self) -> bool:
        return self._workspace is not None

    def setting(self, entry: RawEntry, key: str) -> "WrittenValue | None":
        """The value that prevails for a config."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            from manifest_guard.project.tracing.precedence import find_assignments

            return next((assignment.value for assignment in find_assignments(workspace, resource, key)), None)

        return self._ask(entry, find)

    def settings(self, entry: RawEntry, key: str) -> "list[WrittenValue]":
        """The value of a config at each level that sets it, the one that prevails first."""

        def find(workspace: "Workspace", resource: "Resource") -> "list[WrittenValue]":
            from manifest_guard.project.tracing.precedence import find_assignments

            return [assignment.value for assignment in find_assignments(workspace, resource, key)]

        return self._ask(entry, find) or []

    def own_config(self, entry: RawEntry, key: str) -> "WrittenValue | None":
        """A config in the entry's narrowest properties: for a version, its own and not its model's."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            holder = next(_holders(workspace, resource), None)
            return _inside(holder, ("config", key)) if holder else None

        return self._ask(entry, find)

    def property(self, entry: RawEntry, path: FieldPath) -> "WrittenValue | None":
        """A field of the entry's properties, such as `columns.id.description`."""

        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            return next(filter(None, (_inside(holder, path) for holder in _holders(workspace, resource))), None)

        return self._ask(entry, find)

    def properties_may_vary(self, entry: RawEntry) -> bool | None:
        """Whether anything in the entry's properties files reads the target, a variable or the clock."""

        def find(workspace: "Workspace", resource: "Resource") -> bool:
            from manifest_guard.project.tracing.properties import find_properties_files

            return any(
                _MAY_VARY.search(workspace.file(name).text) for name in find_properties_files(workspace, resource)
            )

        key = text(entry.get("package_name")), properties_file(entry)
        if key not in self._varies:
            self._varies[key] = self._ask(entry, find)
        return self._varies[key]

    def variable(self, entry: RawEntry, name: str) -> "WrittenValue | None":
        def find(workspace: "Workspace", resource: "Resource") -> "WrittenValue | None":
            document = workspace.yaml(PROJECT_FILE)
            return _inside(document, ("vars", resource.package, name)) or _inside(document, ("vars", name))

        return self._ask(entry, find)

    def path(self, entry: RawEntry) -> Path | None:
        """The entry's own file."""
        return self._ask(entry, lambda workspace, own: workspace.root / workspace.path(own.package, own.path))

    def own_text(self, entry: RawEntry) -> "TextFile | None":
        """Return the text of the entry's own file."""
        return self._ask(entry, lambda workspace, own: workspace.file(workspace.path(own.package, own.path)))

    def first_line(self, entry: RawEntry) -> str:
        """Return the first line of the entry's own file, or nothing. A seed may be too large to be read whole."""
        path = self.path(entry)
        # A manifest must not get us to quote a file from outside the project.
        if path is None or ".." in own_file(entry).split("/"):
            return ""
        with suppress(OSError, ValueError):
            if path.is_file():
                with path.open(encoding="utf-8-sig") as opened:
                    return opened.readline(_LONGEST_FIRST_LINE).removesuffix("\n")
        return ""

    def definitions(self, entry: RawEntry) -> "list[WrittenValue]":
        """Return the YAML that defines the entry. For a column's test, that is the column's whole entry."""

        def find(workspace: "Workspace", resource: "Resource") -> "list[WrittenValue]":
            from manifest_guard.project.tracing.properties import find_generic_tests

            if not resource.is_generic_test:
                return list(_holders(workspace, resource))
            return [test.column or test.entry for test in find_generic_tests(workspace, resource)]

        return self._ask(entry, find) or []

    def _ask(self, entry: RawEntry, find: "Callable[[Workspace, Resource], T]") -> T | None:
        if not self._workspace:
            return None
        from manifest_guard.project.tracing.properties import Resource
        from manifest_guard.project.tracing.written import Untraceable

        resource = Resource.of(entry, text(entry.get("unique_id")))
        try:
            return find(self._workspace, resource) if resource.package and resource.path else None
        except Untraceable:
            return None

    @cached_property
    def _workspace(self) -> "Workspace | None":
        if not self._folder:
            return None
        from manifest_guard.project.tracing.workspace import Workspace
        from manifest_guard.project.tracing.written import Untraceable

        workspace = Workspace(self._folder)
        try:
            return workspace if workspace.wrote(self._metadata) else None
        except Untraceable:
            return None


def own_file(entry: RawEntry) -> str:
    return text(entry.get("original_file_path")).replace("\\", "/")


def properties_file(entry: RawEntry) -> str:
    """The YAML file that describes the entry, if there is one."""
    patch, own = text(entry.get("patch_path")).rpartition("://")[2].replace("\\", "/"), own_file(entry)
    return patch or (own if own.endswith((".yml", ".yaml")) else "")


def _holders(workspace: "Workspace", resource: "Resource") -> "Iterator[WrittenValue]":
    """The entries of the properties files that describe a resource, the one that prevails first."""
    from manifest_guard.project.tracing.properties import find_entries, find_properties_files

    for name in find_properties_files(workspace, resource):
        yield from find_entries(workspace.yaml(name), resource)


def _inside(holder: "WrittenValue", path: FieldPath) -> "WrittenValue | None":
    if path[0] == "columns" and path[1:]:
        inner, rest = holder.named("columns", path[1]), path[2:]
    else:
        inner, rest = holder.get(path[0]), path[1:]
    return _inside(inner, rest) if inner and rest else inner
