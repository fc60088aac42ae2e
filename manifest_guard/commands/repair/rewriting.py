"""Copies a manifest batch by batch, repairing each. A batch that needs no repair keeps its bytes."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, BinaryIO

import orjson

from manifest_guard.commands.repair.entries import BatchRepair, Remark, Replacement
from manifest_guard.commands.repair.ledger import Ledger
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.manifest.reading import Batch, ManifestFile

# This matches a JSON integer of 19 digits or more, which may not fit in 64 bits.
_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{19,}\s*[,\]}]")


class Rewriter:
    """A writer of the repaired copy of one manifest. It enters each change in the ledger."""

    def __init__(self, file: ManifestFile, engines: Sequence[Engine], ledger: Ledger) -> None:
        self._file = file
        self._ledger = ledger
        self._loaders = [Loader(engine, file.metadata) for engine in engines]
        # What only early builds of v2 refuse is put right as well, where that costs nothing.
        prereleases = [engine.prerelease for engine in engines if engine.prerelease]
        self._prerelease_loader = None
        if prereleases:
            self._prerelease_loader = Loader(CATALOGUE[prereleases[0]], file.metadata)
        self._is_for_v2 = any(engine.family == "v2" for engine in engines)
        self.obstacles: dict[str, None] = {}
        """Why the copy is not sound, once it is written. The dict is an ordered set."""

    def write(self, out: BinaryIO) -> None:
        """Write the whole copy, even if obstacles turn up."""
        written_sections: list[str] = []
        for section, batches in groupby(self._file.batches(), attrgetter("section")):
            separator = b"," if written_sections else b"{"
            out.write(separator + orjson.dumps(section) + b":")
            self._write_section(batches, out)
            written_sections.append(section)
        self._write_missing_sections(written_sections, out)
        out.write(b"}")

    def _write_section(self, batches: Iterable[Batch], out: BinaryIO) -> None:
        """Write a section's value. Each batch is a JSON object of its own, and they are joined into one."""
        is_object_open = False
        for batch in batches:
            data = self._repair_batch(batch)
            if data.startswith(b"{"):
                separator = b"," if is_object_open else b"{"
                out.write(separator + data[1:-1])
                is_object_open = True
            else:  # The section is not an object, but a value such as null.
                out.write(data)
        if is_object_open:
            out.write(b"}")

    def _write_missing_sections(self, written_sections: Sequence[str], out: BinaryIO) -> None:
        """Write an empty object for each section that an engine requires and the file lacks."""
        required = dict.fromkeys(section for loader in self._loaders for section in loader.required_sections)
        for section in required:
            if section in written_sections:
                continue
            if section in ("metadata", "nodes"):
                self.obstacles[f"the file has no {section} section"] = None
            out.write(b"," + orjson.dumps(section) + b":{}")
            self._ledger.add((section,), Replacement(Remark.ABSENT, {}, is_exact=False))

    def _repair_batch(self, batch: Batch) -> bytes:
        """Return the JSON text of the batch, repaired for every engine."""
        quirks = [quirk for quirk in batch.quirks if quirk.kind != "byte-order-mark"]
        had_byte_order_mark = len(quirks) < len(batch.quirks)
        if had_byte_order_mark:
            self._ledger.add((), Replacement(Remark.BYTE_ORDER_MARK, Remark.UTF_8, is_exact=True))

        repair = BatchRepair(batch.section, batch.value)
        for loader in self._loaders:
            repair.repair_for(loader)
        if self._prerelease_loader:
            repair.repair_for(self._prerelease_loader, only_exact=True)
        # v1 takes the quirks as they are, but a batch that is written anew has the reader's stand-ins in their place.
        if repair.changes or self._is_for_v2:
            repair.resolve_quirks(quirks)

        self.obstacles |= repair.obstacles
        if not repair.changes:
            return batch.raw.strip()
        for path, change in repair.changes.items():
            self._ledger.add(path, change, repair.value)
        return _serialise(repair.value, batch.raw)


def _serialise(value: Any, original_text: bytes) -> bytes:
    """Return the repaired value as JSON, with every integer as exact as it was in the original text."""
    if not _LONG_INTEGER.search(original_text):
        return orjson.dumps(value)
    return json.dumps(_restore_long_integers(value, json.loads(original_text))).encode()


def _restore_long_integers(value: Any, original: Any) -> Any:
    """Return the value with the original's integers past 64 bits, which the reader has rounded to floats."""
    if isinstance(value, dict) and isinstance(original, dict):
        return {key: _restore_long_integers(item, original.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(original, list) and len(value) == len(original):
        return list(map(_restore_long_integers, value, original))
    if isinstance(value, float) and isinstance(original, int):
        return original
    return value
