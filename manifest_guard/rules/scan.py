"""How a family of rules rides the single pass over a manifest."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from manifest_guard.engines.catalogue import Engine
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import Batch


class ScanContext(NamedTuple):
    metadata: Mapping[str, Any]
    engines: tuple[Engine, ...]
    named: bool = True
    """False when `engines` is the default choice, so that the team may never run some of them."""
    rereads_code: bool = True
    """False when the reader's project stops dbt 1.12 from parsing the code in a state."""


class Scan(Protocol):
    """Sees every batch once and keeps only what it needs. Any field may be missing or of any type."""

    def feed(self, batch: Batch) -> None: ...

    def findings(self) -> Iterable[Finding]: ...
