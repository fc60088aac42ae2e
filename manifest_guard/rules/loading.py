"""Will each dbt engine load the manifest?"""

from manifest_guard.findings import Finding
from manifest_guard.reading import Batch
from manifest_guard.rules.scan import ScanContext


class LoadScan:
    def __init__(self, context: ScanContext) -> None:
        self._context = context

    def feed(self, batch: Batch) -> None:
        pass

    def findings(self) -> list[Finding]:
        return []
