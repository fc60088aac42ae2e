"""Comparing a project's files with the manifest's copy of them, where the files' times alone would call it stale."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from manifest_guard.commands.diff.sides import Side
from manifest_guard.manifest.entry import RawEntry, package_of, strings
from manifest_guard.manifest.paths import file_of
from manifest_guard.project.invocation import Invocation
from manifest_guard.project.predicting.inventory import IGNORE_FILE

_CODE_SUFFIXES = (".sql", ".py")


class ParsedFiles:
    """What the local manifest holds of the project's own files. It holds none if it is another project's."""

    def __init__(self, side: Side, invocation: Invocation) -> None:
        self._side, self._invocation = side, invocation
        self._name = side.metadata.get("project_name")
        self._is_own = invocation.project.get("name") == self._name

    def names(self) -> list[str]:
        return list(self._entries)

    def is_unchanged(self, file: str) -> bool | None:
        """Return whether the manifest has this file's code as it is now, or None if it keeps no copy to compare."""
        if not self._is_own or not file.endswith(_CODE_SUFFIXES):
            return None
        entries, macros = self._entries.get(file, []), self._macros.get(file, [])
        if not entries and not macros:
            return False if self._is_new_model(file) else None
        try:
            content = _normalised((self._invocation.project_dir / file).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None
        blocks = [*macros, *(each["raw_code"] for each in entries if each.get("resource_type") == "snapshot")]
        if blocks:
            return all(_normalised(block) in content for block in blocks)
        return all(_normalised(each["raw_code"]) == content for each in entries)

    def _is_new_model(self, file: str) -> bool:
        if not file.endswith(".sql") or (self._invocation.project_dir / IGNORE_FILE).exists():
            return False
        folders = strings(self._invocation.project.get("model-paths")) or ["models"]
        if not any(Path(file).is_relative_to(folder) for folder in folders):
            return False
        # Of two disabled models with one name, only the first is kept.
        return Path(file).stem not in {Path(file_of(each) or "").stem for each in self._side.disabled_entries()}

    @cached_property
    def _entries(self) -> dict[str, list[RawEntry]]:
        found = defaultdict(list)
        for key in self._side.nodes if self._is_own else ():
            if package_of(key) == self._name and (file := file_of(entry := self._side.entry(key))):
                found[file].append({"raw_code": entry["raw_code"], "resource_type": entry.get("resource_type")})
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
