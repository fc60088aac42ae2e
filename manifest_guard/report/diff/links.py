"""Finds the file and the line of each node that a report names, and their address on the CI host."""

import posixpath
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from manifest_guard.changes.project_files import ProjectFiles, own_file_of, properties_file_of
from manifest_guard.changes.wording import CODE_PATH
from manifest_guard.files import real_path
from manifest_guard.findings import Source
from manifest_guard.report.annotations import find_repository_root
from manifest_guard.report.ci.host import HostedFiles, find_hosted_files
from manifest_guard.results.diff import DiffReport


class LinkedPlace(NamedTuple):
    """A line of a file, for people and for a browser."""

    label: str
    """Such as "dbt/models/orders.sql:12"."""
    address: str
    """Its URL, or "" if there is none."""


class LinkFinder:
    """The places of one report. Only the project's own nodes have addresses: a package's files are not its own."""

    def __init__(self, report: DiffReport) -> None:
        outcome, details = report
        self._project = outcome.project_dir
        self._files = ProjectFiles(outcome.project_dir, details.local)
        self._origins = details.origins
        self._changes = {change.unique_id: change for change in outcome.changes}
        self._addresses: dict[str, str] = {}

    def locate(self, unique_id: str, source: Source) -> LinkedPlace:
        """Return the place of a line in one of a node's files. Give no id for a node of another project."""
        path = self._find_path(unique_id, source.file)
        address = self._hosted.find_address(path, source.line) if path and self._hosted else ""
        return LinkedPlace(f"{path or source.file}:{source.line}", address)

    def find_address(self, unique_id: str) -> str:
        """Return the URL of a node's first edited line, or else of its definition, or "" if it has none."""
        if unique_id not in self._origins or not self._hosted:
            return ""
        if unique_id not in self._addresses:
            file, line = self._find_line(unique_id)
            path = self._find_path(unique_id, file)
            self._addresses[unique_id] = self._hosted.find_address(path, line) if path else ""
        return self._addresses[unique_id]

    @cached_property
    def _hosted(self) -> HostedFiles | None:
        return find_hosted_files(find_repository_root(self._project)) if self._project else None

    @cached_property
    def _folder(self) -> str | None:
        """The project's path from the repository's root, or None if the manifest's project is not in it."""
        if not self._project or not self._files.are_at_hand:
            return None
        project, root = real_path(self._project), find_repository_root(self._project)
        return project.relative_to(root).as_posix() if project.is_relative_to(root) else None

    def _find_path(self, unique_id: str, file: str) -> str:
        """Return the path of a node's file from the repository's root, or "" if that is not where it is."""
        if unique_id not in self._origins or self._folder is None:
            return ""
        # The manifest gives this path, so it may lead anywhere.
        path = posixpath.normpath(posixpath.join(self._folder, file.replace("\\", "/")))
        return "" if path.startswith(("/", "../")) or not path.isprintable() else path

    def _find_line(self, unique_id: str) -> tuple[str, int | None]:
        origin = self._origins[unique_id]
        file = own_file_of(origin)
        change = self._changes.get(unique_id)
        reasons = change.reasons if change else ()
        for reason in reasons:
            if reason.path == CODE_PATH and isinstance(reason.old, str) and isinstance(reason.new, str):
                return file, self._find_first_edit(unique_id, reason.old, reason.new)
        properties = properties_file_of(origin)
        is_about_yaml = file == properties or any(reason.file == properties for reason in reasons)
        if properties and is_about_yaml and (definitions := self._files.find_definitions(origin)):
            return definitions[0].source.file, definitions[0].source.line
        return file, None

    def _find_first_edit(self, unique_id: str, old: str, new: str) -> int | None:
        """Return the first line of a node's file that differs. The manifest's copy lacks any blank lines at the top."""
        on_disk = self._files.read_own_text(self._origins[unique_id])
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        above, found, _ = (on_disk.text if on_disk else "").replace("\r\n", "\n").partition(new or "\0")
        if not found:
            return None
        pairs = zip(old.split("\n"), new.split("\n"), strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        return above.count("\n") + min(shared, new.count("\n")) + 1
