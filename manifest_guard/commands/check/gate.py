"""`check` as a team has configured it. The command line and the Python API both come through here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.check import run
from manifest_guard.config import baseline as baselines
from manifest_guard.config.policy import Outcome, adjusted, failing
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import PathLike, Target, find_targets, optional_path
from manifest_guard.findings import worst_first
from manifest_guard.results.check import CheckResult, ManifestResult


@dataclass(frozen=True, kw_only=True)
class CheckOutcome(Outcome, CheckResult):
    accepted: int = 0
    """How many findings the baseline accepted."""
    baselines_written: Sequence[Path] = field(default=(), repr=False)


class _Checked(NamedTuple):
    manifest: ManifestResult
    settings: Settings
    baseline: Path
    ignored: int
    accepted: int = 0


def check(
    *manifests: PathLike,
    engines: Sequence[str] = (),
    state: PathLike | None = None,
    defer_state: PathLike | None = None,
    project_dir: PathLike | None = None,
    max_state_age: timedelta | None = None,
    strict: bool | None = None,
    config_file: PathLike | None = None,
    baseline: PathLike | None = None,
    write_baseline: bool = False,
    confirm_with: PathLike | None = None,
) -> CheckOutcome:
    """Say whether each engine loads each manifest, and whether deferral will happen.

    The arguments are the options of `manifest-guard check`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the check could not be made.
    """
    checked: list[_Checked] = []
    for target in find_targets(manifests, optional_path(project_dir), optional_path(config_file)):
        settings = target.settings.overridden(
            engines=(engines,) if isinstance(engines, str) else tuple(engines) or None,
            state=state and os.fspath(state),
            defer_state=defer_state and os.fspath(defer_state),
            max_state_age=max_state_age,
            strict=strict,
            baseline=optional_path(baseline),
        )
        file = settings.baseline or target.home / baselines.DEFAULT_NAME
        for manifest in _run(target, settings, optional_path(confirm_with)).manifests:
            findings, ignored = adjusted(manifest.findings, settings)
            checked.append(_Checked(replace(manifest, findings=findings), settings, file, ignored))
    written = _write_baselines(checked) if write_baseline else []
    checked = sorted(map(_against_baseline, checked), key=lambda item: item.manifest.role != "local")
    return CheckOutcome(
        [item.manifest for item in checked],
        failures=[finding for item in checked for finding in failing(item.manifest.findings, item.settings.strict)],
        ignored=sum(item.ignored for item in checked),
        accepted=sum(item.accepted for item in checked),
        baselines_written=written,
    )


def _run(target: Target, settings: Settings, dbt: Path | None) -> CheckResult:
    return run.check(
        *target.manifests,
        engines=settings.engines,
        state=settings.state,
        defer_state=settings.defer_state,
        project_dir=target.project_dir,
        max_state_age=settings.max_state_age,
        confirm_with=dbt,
    )


def _write_baselines(checked: Sequence[_Checked]) -> list[Path]:
    by_file: dict[Path, list[ManifestResult]] = {}
    for item in checked:
        if item.manifest.role == "local" and baselines.was_read(item.manifest):
            by_file.setdefault(item.baseline, []).append(item.manifest)
    for file, manifests in by_file.items():
        baselines.write_baseline(file, manifests)
    return list(by_file)


def _against_baseline(item: _Checked) -> _Checked:
    manifest, findings, accepted = item.manifest, item.manifest.findings, 0
    wanted = item.settings.baseline or item.baseline.exists()
    if wanted and manifest.role == "local" and baselines.was_read(manifest):
        new, accepted, notes = baselines.compare(manifest, baselines.read_baseline(item.baseline))
        findings = [*new, *adjusted(notes, item.settings)[0]]
    return item._replace(manifest=replace(manifest, findings=worst_first(findings)), accepted=accepted)
