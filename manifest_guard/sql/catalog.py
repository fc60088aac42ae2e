"""Reads the columns of each table from the `catalog.json` that `dbt docs generate` writes.

A catalog may be older than the warehouse. So it can confirm that a column is there, and never that one is missing.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from manifest_guard.errors import GuardError
from manifest_guard.manifest.ages import age_of
from manifest_guard.manifest.entry import mapping, mapping_at, text

CATALOG_FILE = "catalog.json"
_LARGEST_CATALOG = 500 << 20


class Catalog:
    """A `catalog.json`, which is read when it is first asked."""

    def __init__(self, path: Path, *, is_named: bool) -> None:
        """A file that the user `is_named` must be sound, and is read at once. Any other is empty if it is not."""
        self._path = path
        self._problem = ""
        if is_named:
            self._document = self._read()

    @property
    def age(self) -> timedelta | None:
        """How long ago it was written, or None if it does not say."""
        return age_of(mapping_at(self._document, "metadata"))

    @property
    def problem(self) -> str:
        """Why the file could not be used, or nothing if it could."""
        return "" if self._document else self._problem

    def list_columns(self, unique_id: str) -> Sequence[tuple[str, str]]:
        """Return the name and the type of each column of a node's table in order, or none if it is not listed."""
        section = "sources" if unique_id.startswith("source.") else "nodes"
        listed = mapping_at(mapping_at(self._document, section).get(unique_id), "columns")
        columns = []
        for name, column in listed.items():
            index = mapping(column).get("index")
            is_field = "." in name and name.partition(".")[0] in listed  # BigQuery lists a struct's fields too.
            if not is_field:
                columns.append((index if isinstance(index, int) else 0, name, text(mapping(column).get("type"))))
        return [(name, data_type) for _, name, data_type in sorted(columns, key=lambda column: column[0])]

    @cached_property
    def _document(self) -> Mapping[str, Any]:
        try:
            return self._read()
        except GuardError as error:
            self._problem = str(error)
            return {}

    def _read(self) -> Mapping[str, Any]:
        """Return the file's content, or raise GuardError."""
        path = self._path / CATALOG_FILE if self._path.is_dir() else self._path
        try:
            document = orjson.loads(_read_within_limit(path).decode("utf-8-sig"))
        except OSError as error:
            raise GuardError(f"cannot read the catalog {path}: {error.strerror}") from None
        except ValueError as error:
            raise GuardError(f"the catalog {path} is not JSON in UTF-8: {error}") from None
        if not isinstance(document, dict) or "sources" not in document or "macros" in document:
            raise GuardError(f"{path} is not a catalog. Name the catalog.json that `dbt docs generate` wrote.")
        return document


def _read_within_limit(path: Path) -> bytes:
    """Return the bytes of a catalog. A file that is too large is refused unread, and a pipe once it has proved so."""
    size = path.stat().st_size
    if size <= _LARGEST_CATALOG:
        with path.open("rb") as file:
            # `read` reserves as much memory as it is asked for.
            content = file.read(size if path.is_file() else _LARGEST_CATALOG + 1)
        if len(content) <= _LARGEST_CATALOG:
            return content
    raise GuardError(f"the catalog {path} is over the limit of {_LARGEST_CATALOG >> 20} MiB")
