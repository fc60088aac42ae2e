"""The sentences about a whole `check` that the terminal and Markdown share."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from manifest_guard.commands.check.rollout import rollout_of
from manifest_guard.config.baseline import is_acceptable
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import default_engines, writer_engine
from manifest_guard.findings import Finding
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.project.discovery import find_project
from manifest_guard.project.invocation import is_own_target
from manifest_guard.report.finding_text import tally
from manifest_guard.results import Outcome
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.rules.file import FILE_ENCODING
from manifest_guard.words import count_noun, shorten


def title_of(manifest: ManifestResult) -> str:
    return manifest.path if manifest.role == "local" else f"{manifest.role} {manifest.path}"


def writer_of(manifest: ManifestResult) -> str:
    if manifest.role == "project":
        return ""
    if not manifest.dbt_version:
        return "writer unknown" if manifest.metadata else ""
    writer = writer_engine(manifest.metadata)
    return f"dbt {shorten(manifest.dbt_version)}{'' if writer and writer.verified else ', NOT VERIFIED'}"


def age_in_words(manifest: ManifestResult) -> str:
    age = age_of(manifest.metadata)
    return "" if age is None else f"{describe_age(age)} old"


def facts_of(manifest: ManifestResult) -> str:
    """Such as "shop, dbt 1.10.23, snowflake, 4 minutes old, 1,842 models"."""
    project, adapter = (manifest.metadata.get(key) for key in ("project_name", "adapter_type"))
    models = "" if manifest.model_count is None else count_noun(manifest.model_count, "model")
    facts = (project, writer_of(manifest), adapter, age_in_words(manifest), models)
    return ", ".join(shorten(fact, 80) for fact in facts if fact and isinstance(fact, str))


def verdict_of(engine: Engine, loads: bool) -> str:
    yes, no = ("renders", "fails") if engine.family == "cosmos" else ("loads", "refuses")
    return (yes if loads else no) + _doubt_about(engine)


def _doubt_about(engine: Engine) -> str:
    if engine.verified:
        return ""
    return " (NOT VERIFIED)" if engine.doubt == "schema" else f" as {engine.line} (NOT VERIFIED)"


def project_verdict(project: ManifestResult) -> str:
    """Only values were judged, so this does not say that a manifest will load."""
    readers = [engine for engine in project.engines if engine.family == "v2"]
    if not readers:
        return "nothing to check, since no v2 engine is named"
    return ", ".join(
        f"{each.label} {'takes the literal values' if project.loads[each.name] else 'will refuse its manifest'}"
        + _doubt_about(each)
        for each in readers
    )


def summary_of(outcome: CheckOutcome) -> str:
    """Such as "2 errors, 23 warnings." or "No new findings; 23 accepted."."""
    found = tally(outcome.findings) or ("No new findings" if outcome.accepted else "No findings")
    waived = {"accepted": outcome.accepted, "ignored": outcome.ignored}
    return "; ".join([found, *(f"{count:,} {how}" for how, count in waived.items() if count)]) + "."


# The closing lines of a run: what to type next.


_STRICT = "Warnings fail a strict run."


def next_steps(outcome: CheckOutcome) -> Iterator[str]:
    for manifest in outcome.manifests:
        yield from _repair(manifest)
        yield from _fix(manifest, len(outcome.findings))
    for file in outcome.baselines_written:
        yield f"Wrote {os.path.relpath(file)}; commit it."
    if warnings := [finding for finding in outcome.failures if finding.severity == "warning"]:
        accept = " To accept today's, run again with --write-baseline." if any(map(is_acceptable, warnings)) else ""
        yield _STRICT + accept


def gate_remarks(outcome: Outcome) -> Iterator[str]:
    """What the configuration did to a `diff`."""
    if outcome.ignored:
        yield f"The configuration ignores {count_noun(outcome.ignored, 'finding')}."
    if any(finding.severity == "warning" for finding in outcome.failures):
        yield _STRICT


def _fix(manifest: ManifestResult, total: int) -> Iterator[str]:
    cured = [finding for finding in manifest.findings if finding.is_fixable and finding.severity != "note"]
    if not cured or not manifest.project_dir or not Path(manifest.path).is_file():
        return
    words = _project_words(manifest, manifest.project_dir)
    is_own = manifest.role == "project" or _is_parsed(manifest)
    if manifest.engines != _default_engines(manifest):
        # What will be written depends on the writer too, which a refusal does not name.
        is_predicted = manifest.role == "project" or not all(finding.refuses for finding in cured)
        words += _engine_options(manifest, None if is_own and is_predicted else cured)
    share = "it" if total == 1 else "them all" if len(cured) == total else f"{len(cured):,} of them"
    advice = f"`{shlex.join(['manifest-guard', 'fix', *words])}` corrects {share} in the project"
    if manifest.role == "project":
        yield f"{advice}."
    else:
        yield f"{advice}; then {'run dbt' if is_own else 'run the job that wrote the manifest'} again."


def _project_words(manifest: ManifestResult, project: Path) -> list[str]:
    """The arguments that lead `fix` to the same manifest and project."""
    option = ["--project-dir", os.path.relpath(project)]
    if manifest.role == "project":
        return [] if project == find_project() else option
    words = [] if _is_parsed(manifest) and project == find_project() else [_argument(manifest)]
    return words if project == find_project(Path(manifest.path)) else words + option


def _default_engines(manifest: ManifestResult) -> tuple[Engine, ...]:
    if manifest.role != "project" or not manifest.project_dir:
        return default_engines(manifest.metadata)
    rollout = rollout_of(manifest.project_dir, ())
    return (*rollout.writers, *rollout.readers)


def _repair(manifest: ManifestResult) -> Iterator[str]:
    """For an artifact, which may not be made again today."""
    refusals = [finding for finding in manifest.findings if finding.refuses and finding.severity == "error"]
    mendable = [finding for finding in refusals if finding.expected or finding.rule == FILE_ENCODING.id]
    if mendable and manifest.role != "project" and not _is_parsed(manifest) and Path(manifest.path).is_file():
        words = [_argument(manifest), *_engine_options(manifest, mendable), "-o", "repaired/manifest.json"]
        yield f"For a copy that loads now, try `{shlex.join(['manifest-guard', 'repair', *words])}`."


def _is_parsed(manifest: ManifestResult) -> bool:
    """Whether it is the one that `dbt parse` writes in the project."""
    project = manifest.project_dir
    return project is not None and is_own_target(Path(manifest.path), project)


def _argument(manifest: ManifestResult) -> str:
    return f"./{manifest.path}" if manifest.path.startswith("-") else manifest.path


def _engine_options(manifest: ManifestResult, findings: Sequence[Finding] | None) -> list[str]:
    """For the engines that those findings are about, or else for all."""
    named = manifest.loads if findings is None else {name for finding in findings for name in finding.engines}
    engines = (engine for engine in manifest.engines if engine.name in named and engine.family != "cosmos")
    return [word for engine in engines for word in ("--engine", engine.name)]
