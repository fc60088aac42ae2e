"""Puts the result of a `check` or of a `diff` into the one shape that every CI format reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.report.annotations import CheckedInput
from manifest_guard.report.check.words import describe_project_verdict, describe_verdict
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.results.diff import DiffReport


class Run(NamedTuple):
    """One run of `check` or `diff`, as a CI format is given it."""

    inputs: Sequence[CheckedInput]
    failures: Sequence[Finding]
    """The findings that fail the run. They are the very objects that are in `inputs`."""
    render_markdown: Callable[[], str]
    """Returns the command's Markdown report, which is made only if a format wants it."""


def describe_run(result: CheckOutcome | DiffReport, render_markdown: Callable[[], str]) -> Run:
    """Return the run, with an input for each manifest of a `check`, or a single one for a `diff`."""
    if isinstance(result, CheckOutcome):
        inputs = [CheckedInput.from_manifest(manifest, _list_passes(manifest)) for manifest in result.manifests]
        return Run(inputs, result.failures, render_markdown)
    outcome = result.outcome
    passed = []
    if outcome.compatible:
        passed.append(f"{outcome.engine} reads the state")
    pair = CheckedInput(outcome.path, "local", outcome.project_dir, outcome.findings, passed)
    return Run([pair], outcome.failures, render_markdown)


def _list_passes(manifest: ManifestResult) -> list[str]:
    """Return a phrase for each engine that loads the manifest. A project passes only as a whole."""
    loads = manifest.loads
    if manifest.role != "project":
        loading_engines = [engine for engine in manifest.engines if loads[engine.name]]
        return [f"{engine.label} {describe_verdict(engine, loads=True)}" for engine in loading_engines]
    if all(loads.values()):
        return [describe_project_verdict(manifest)]
    return []
