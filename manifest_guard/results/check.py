"""What `check` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_version
from manifest_guard.findings import Finding
from manifest_guard.results import Outcome
from manifest_guard.results.dags import RenderedDag

Role = Literal["local", "state", "defer-state", "project"]


@dataclass(frozen=True)
class ManifestResult:
    """What `check` found in one manifest, or in one project's files."""

    path: str
    role: Role
    findings: Sequence[Finding]
    engines: tuple[Engine, ...] = field(repr=False)
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    model_count: int | None = field(default=None, repr=False)
    """None if the file could not be read."""
    project_dir: Path | None = None
    """What the `source` of each finding is relative to."""
    dags: Sequence[RenderedDag] = field(default=(), repr=False)
    """One for each `[[cosmos]]` table, if this manifest was checked for Cosmos."""
    has_unchecked_dags: bool = field(default=False, repr=False)
    """Whether the configuration has such tables, and the engines that were named leave Cosmos out."""

    @property
    def dbt_version(self) -> str | None:
        """The version of the dbt that wrote the manifest, if it says."""
        return writer_version(self.metadata)

    @property
    def loads(self) -> dict[str, bool]:
        """For each engine, by the name that the user gave, whether it loads the manifest."""
        refusing = {name for finding in self.findings if finding.refuses for name in finding.engines}
        return {engine.name: engine.name not in refusing for engine in self.engines}


@dataclass(frozen=True)
class CheckOutcome(Outcome):
    """The result of one `check`: each manifest in the order given, and then any states."""

    manifests: Sequence[ManifestResult]
    accepted: int = 0
    """How many findings the baseline accepted."""
    baselines_written: Sequence[Path] = field(default=(), repr=False)

    @property
    def findings(self) -> list[Finding]:
        """The findings of all the manifests."""
        return [finding for manifest in self.manifests for finding in manifest.findings]
