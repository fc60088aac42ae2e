"""Copying a manifest batch by batch. A batch that needs no repair keeps its bytes."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, BinaryIO

import orjson

from manifest_guard.commands.repair.entries import BatchRepair, Remark, Replacement
from manifest_guard.commands.repair.ledger import Ledger
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.manifest.reading import Batch, ManifestFile

_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{19,}\s*[,\]}]")


class Rewriter:
    def __init__(self, file: ManifestFile, engines: Sequence[Engine], ledger: Ledger) -> None:
        self._file = file
        self._ledger = ledger
        self._loaders = [Loader(engine, file.metadata) for engine in engines]
        # What only early builds of v2 refuse is put right as well, where that costs nothing.
        self._early = [Loader(CATALOGUE[each.prerelease], file.metadata) for each in engines if each.prerelease][:1]
        self._is_for_v2 = any(engine.family == "v2" for engine in engines)
        self.obstacles: dict[str, None] = {}

    def write(self, out: BinaryIO) -> None:
        sections: list[str] = []
        for section, batches in groupby(self._file.batches(), attrgetter("section")):
            out.write((b"," if sections else b"{") + orjson.dumps(section) + b":")
            sections.append(section)
            closer = b""
            for text in map(self._repaired, batches):
                if text.startswith(b"{"):  # the section's batches join into one object
                    text, closer = (b"," if closer else b"{") + text[1:-1], b"}"
                out.write(text)
            out.write(closer)
        required = dict.fromkeys(section for loader in self._loaders for section in loader.required_sections)
        for section in (section for section in required if section not in sections):
            if section in ("metadata", "nodes"):
                self.obstacles[f"the file has no {section} section"] = None
            out.write(b"," + orjson.dumps(section) + b":{}")
            self._ledger.add((section,), Replacement(Remark.ABSENT, {}, exact=False))
        out.write(b"}")

    def _repaired(self, batch: Batch) -> bytes:
        quirks = [quirk for quirk in batch.quirks if quirk.kind != "byte-order-mark"]
        if len(quirks) < len(batch.quirks):
            self._ledger.add((), Replacement(Remark.BYTE_ORDER_MARK, Remark.UTF_8, exact=True))
        repair = BatchRepair(batch.section, batch.value)
        for loader in self._loaders:
            repair.satisfy(loader)
        for loader in self._early:
            repair.satisfy(loader, only_exact=True)
        if repair.changes or self._is_for_v2:
            repair.settle(quirks)
        self.obstacles |= repair.obstacles
        for path, change in repair.changes.items():
            self._ledger.add(path, change, repair.value)
        return _text_of(repair, batch) if repair.changes else batch.raw.strip()


def _text_of(repair: BatchRepair, batch: Batch) -> bytes:
    if not _LONG_INTEGER.search(batch.raw):
        return orjson.dumps(repair.value)
    return json.dumps(_with_integers(repair.value, json.loads(batch.raw))).encode()


def _with_integers(value: Any, exact: Any) -> Any:
    """Put back the integers past 64 bits, which the reader has rounded to floats."""
    if isinstance(value, dict) and isinstance(exact, dict):
        return {key: _with_integers(item, exact.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(exact, list) and len(value) == len(exact):
        return list(map(_with_integers, value, exact))
    return exact if isinstance(value, float) and isinstance(exact, int) else value
