"""Holding the findings of a `check` against the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from manifest_guard.config import baseline as baselines
from manifest_guard.config.policy import apply_policy
from manifest_guard.config.settings import Settings
from manifest_guard.findings import worst_first
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.file import file_faults


class Checked(NamedTuple):
    manifest: ManifestResult
    settings: Settings
    baseline: Path
    ignored: int
    accepted: int = 0


def write_baselines(checked: Sequence[Checked]) -> list[Path]:
    by_file: dict[Path, list[ManifestResult]] = {}
    for item in checked:
        if item.manifest.role == "local" and not file_faults(item.manifest.findings):
            by_file.setdefault(item.baseline, []).append(item.manifest)
    for file, manifests in by_file.items():
        baselines.write_baseline(file, manifests)
    return list(by_file)


def against_baseline(item: Checked) -> Checked:
    manifest, findings, accepted = item.manifest, item.manifest.findings, 0
    is_in_use = item.settings.baseline or item.baseline.exists()
    if is_in_use and manifest.role in ("local", "project") and not file_faults(manifest.findings):
        new, accepted, notes = baselines.compare(manifest, baselines.read_baseline(item.baseline))
        # Most entries are about a manifest, so the project alone cannot show that one is outdated.
        findings = [*new, *apply_policy(notes if manifest.role == "local" else (), item.settings)[0]]
    return item._replace(manifest=replace(manifest, findings=worst_first(findings)), accepted=accepted)
