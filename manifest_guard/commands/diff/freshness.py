"""Comparing a project's files with the manifest's copy of them, where the files' times alone would call it stale."""

import hashlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from manifest_guard.manifest.entry import RawEntry, file_of, mapping, package_of, strings
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.project.invocation import Invocation
from manifest_guard.project.predicting.inventory import IGNORE_FILE

_CODE_SUFFIXES = (".sql", ".py")
_BLOCKS = ("macro", "test", "data_test", "materialization", "snapshot")


class ParsedFiles:
    """What the local manifest holds of the project's own files. It holds none if it is another project's."""

    def __init__(self, side: ManifestIndex, invocation: Invocation) -> None:
        self._side, self._invocation = side, invocation
        self._name = side.metadata.get("project_name")
        self._is_own = invocation.project.get("name") == self._name

    def names(self) -> list[str]:
        return list(self._entries)

    def is_unchanged(self, file: str) -> bool | None:
        """Return whether the manifest has this file's code as it is now, or None if it keeps no copy to compare."""
        if self._is_own and file.endswith(".csv"):
            return self._has_checksum(file)
        if not self._is_own or not file.endswith(_CODE_SUFFIXES):
            return None
        try:
            content = _normalised((self._invocation.project_dir / file).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None
        entries, macros = self._entries.get(file, []), self._macros.get(file, [])
        openings = [piece for piece in pieces(content) if piece.keyword in _BLOCKS]
        if not entries and not macros:
            return False if self._would_be_parsed(file, content, bool(openings)) else None
        snapshots = [each for each in entries if each["resource_type"] == "snapshot"]
        if not macros and not snapshots:
            return all(_normalised(each["raw_code"]) == content for each in entries)
        blocks = [*macros, *(each["raw_code"] for each in snapshots)]
        names = {word for piece in openings for word in tokens(piece.text)}
        is_whole = len(blocks) == len(openings) and all(each["name"] in names for each in snapshots)
        return is_whole and all(_normalised(block) in content for block in blocks)

    def _has_checksum(self, file: str) -> bool | None:
        checksums = [mapping(each["checksum"]) for each in self._entries.get(file, ())]
        if len(checksums) != 1 or checksums[0].get("name") != "sha256":
            return None
        try:
            content = (self._invocation.project_dir / file).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content.strip()).hexdigest() == checksums[0].get("checksum"):
            return True
        # Engines differ in how they hash line endings and a byte-order mark.
        return False if content.isascii() and b"\r" not in content and self._invocation.is_v1 else None

    def _would_be_parsed(self, file: str, content: str, has_blocks: bool) -> bool:
        """Return True if dbt would make a node or a macro of a file that the manifest does not name."""
        path, project = Path(file), self._invocation.project
        if (self._invocation.project_dir / IGNORE_FILE).exists() or "fixtures" in path.parts:
            return False
        # Of two disabled nodes with one name, only the first is kept.
        if path.stem in self._disabled_stems:
            return False
        folders = [
            *(strings(project.get("model-paths")) or ["models"]),
            *(strings(project.get("test-paths")) or ["tests"]),
        ]
        if path.suffix == ".py":
            return "def model(" in content
        return has_blocks or (bool(content) and "generic" not in path.parts and any(map(path.is_relative_to, folders)))

    @cached_property
    def _disabled_stems(self) -> set[str]:
        return {Path(file_of(each) or "").stem for each in self._side.disabled_entries()}

    @cached_property
    def _entries(self) -> dict[str, list[RawEntry]]:
        found = defaultdict(list)
        for key in self._side.nodes if self._is_own else ():
            if package_of(key) == self._name and (file := file_of(entry := self._side.entry(key))):
                found[file].append(
                    {field: entry.get(field) for field in ("name", "raw_code", "resource_type", "checksum")}
                )
        return dict(found)

    @cached_property
    def _macros(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for key, macro in self._side.macros.items():
            if macro.package == self._name and key.startswith("macro."):  # v2 keeps a rewritten snapshot here too.
                found[macro.file.replace("\\", "/")].append(macro.sql)
        return dict(found)


def _normalised(code: str) -> str:
    return code.replace("\r\n", "\n").removeprefix("\ufeff").strip()
