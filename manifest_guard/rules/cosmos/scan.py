"""Cosmos's verdict, when it is among the engines."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.cosmos.causes import failures, losses, surprises
from manifest_guard.rules.cosmos.dag import Dag
from manifest_guard.rules.hits import grouped
from manifest_guard.rules.scan import ScanContext


class CosmosScan:
    def __init__(self, context: ScanContext) -> None:
        self._names = tuple(engine.name for engine in context.engines if engine.family == "cosmos")
        self._dag = Dag(context.metadata.get("project_name"))

    def feed(self, batch: Batch) -> None:
        if self._names:
            self._dag.feed(batch)

    def findings(self) -> Iterator[Finding]:
        for finding in grouped(chain(failures(self._dag), losses(self._dag), surprises(self._dag))):
            yield replace(finding, engines=self._names, refuses=finding.severity == "error")
