"""Comparing a project's files with the manifest's copy of them, where the files' times alone would call it stale.

A fresh checkout gives every file a new time. `diff` holds the whole manifest, so it can look at the content instead.
"""

import hashlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from manifest_guard.manifest.entry import RawEntry, file_of, mapping, package_of, strings
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.project.invocation import Invocation

_CODE_SUFFIXES = (".sql", ".py")
# The Jinja blocks of which dbt makes a macro or a snapshot.
_BLOCKS = ("macro", "test", "data_test", "materialization", "snapshot")
_KEPT_FIELDS = ("name", "raw_code", "resource_type", "checksum")


class ParsedFiles:
    """What the local manifest holds of the project's own files. It holds none if it is another project's."""

    def __init__(self, manifest: ManifestIndex, invocation: Invocation) -> None:
        self._manifest = manifest
        self._invocation = invocation
        self._project_name = manifest.metadata.get("project_name")
        self._is_own_project = invocation.project.get("name") == self._project_name

    def names(self) -> list[str]:
        """Return the files from which the project's nodes were parsed."""
        return list(self._entries_by_file)

    def is_unchanged(self, file: str) -> bool | None:
        """Return whether the manifest has this file's content as it is now, or None if it keeps no copy to compare."""
        if not self._is_own_project:
            return None
        if file.endswith(".csv"):
            return self._is_seed_unchanged(file)
        if file.endswith(_CODE_SUFFIXES):
            return self._is_code_unchanged(file)
        return None

    def _is_code_unchanged(self, file: str) -> bool | None:
        try:
            content = _normalise((self._invocation.project_dir / file).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None
        entries = self._entries_by_file.get(file, [])
        macros = self._macros_by_file.get(file, [])
        opening_tags = [piece for piece in pieces(content) if piece.keyword in _BLOCKS]
        if not entries and not macros:
            is_new = self._would_be_parsed(file, content, has_blocks=bool(opening_tags))
            return False if is_new else None
        snapshots = [entry for entry in entries if entry["resource_type"] == "snapshot"]
        if not macros and not snapshots:
            return all(_normalise(entry["raw_code"]) == content for entry in entries)

        # The manifest keeps each block of such a file by itself, and a snapshot without the tag that names it.
        blocks = [*macros, *(snapshot["raw_code"] for snapshot in snapshots)]
        names = {word for tag in opening_tags for word in tokens(tag.text)}
        has_same_blocks = len(blocks) == len(opening_tags) and all(snapshot["name"] in names for snapshot in snapshots)
        return has_same_blocks and all(_normalise(block) in content for block in blocks)

    def _is_seed_unchanged(self, file: str) -> bool | None:
        checksums = [mapping(entry["checksum"]) for entry in self._entries_by_file.get(file, ())]
        if len(checksums) != 1 or checksums[0].get("name") != "sha256":
            return None
        try:
            content = (self._invocation.project_dir / file).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content.strip()).hexdigest() == checksums[0].get("checksum"):
            return True
        # Engines differ in how they hash line endings and a byte-order mark, so only a plain file is known to differ.
        if content.isascii() and b"\r" not in content and self._invocation.is_v1:
            return False
        return None

    def _would_be_parsed(self, file: str, content: str, *, has_blocks: bool) -> bool:
        """Return True if dbt would make a node or a macro of a file that the manifest does not name."""
        from manifest_guard.project.predicting.inventory import IGNORE_FILE  # It loads PyYAML.

        path = Path(file)
        if (self._invocation.project_dir / IGNORE_FILE).exists() or "fixtures" in path.parts:
            return False
        # Of two disabled nodes with one name, only the first is kept.
        if path.stem in self._disabled_stems:
            return False
        if path.suffix == ".py":
            return "def model(" in content
        if has_blocks:
            return True
        model_folders = strings(self._invocation.project.get("model-paths")) or ["models"]
        test_folders = strings(self._invocation.project.get("test-paths")) or ["tests"]
        is_in_node_folder = any(map(path.is_relative_to, [*model_folders, *test_folders]))
        return bool(content) and is_in_node_folder and "generic" not in path.parts

    @cached_property
    def _disabled_stems(self) -> set[str]:
        """The names, without their endings, of the files of disabled nodes."""
        return {Path(file_of(entry) or "").stem for entry in self._manifest.disabled_entries()}

    @cached_property
    def _entries_by_file(self) -> dict[str, list[RawEntry]]:
        if not self._is_own_project:
            return {}
        by_file = defaultdict(list)
        for unique_id in self._manifest.nodes:
            if package_of(unique_id) != self._project_name:
                continue
            entry = self._manifest.entry(unique_id)
            if file := file_of(entry):
                by_file[file].append({field: entry.get(field) for field in _KEPT_FIELDS})
        return dict(by_file)

    @cached_property
    def _macros_by_file(self) -> dict[str, list[str]]:
        by_file = defaultdict(list)
        for unique_id, macro in self._manifest.macros.items():
            # v2 keeps a rewritten copy of each snapshot among the macros too.
            if macro.package == self._project_name and unique_id.startswith("macro."):
                by_file[macro.file.replace("\\", "/")].append(macro.sql)
        return dict(by_file)


def _normalise(code: str) -> str:
    return code.replace("\r\n", "\n").removeprefix("\ufeff").strip()
