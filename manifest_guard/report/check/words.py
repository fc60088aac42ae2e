"""The sentences about a whole `check` that the terminal and Markdown share."""

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_engine
from manifest_guard.manifest.ages import age_of, spoken
from manifest_guard.report.finding_text import tally
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.words import counted, shortened


def title_of(manifest: ManifestResult) -> str:
    return manifest.path if manifest.role == "local" else f"{manifest.role} {manifest.path}"


def writer_of(manifest: ManifestResult) -> str:
    if manifest.role == "project":
        return ""
    if not manifest.dbt_version:
        return "writer unknown" if manifest.metadata else ""
    writer = writer_engine(manifest.metadata)
    return f"dbt {shortened(manifest.dbt_version)}{'' if writer and writer.verified else ', NOT VERIFIED'}"


def age_in_words(manifest: ManifestResult) -> str:
    age = age_of(manifest.metadata)
    return "" if age is None else f"{spoken(age)} old"


def facts_of(manifest: ManifestResult) -> str:
    """Such as "shop, dbt 1.10.23, snowflake, 4 minutes old, 1,842 models"."""
    project, adapter = (manifest.metadata.get(key) for key in ("project_name", "adapter_type"))
    models = "" if manifest.model_count is None else counted(manifest.model_count, "model")
    facts = (project, writer_of(manifest), adapter, age_in_words(manifest), models)
    return ", ".join(shortened(fact, 80) for fact in facts if fact and isinstance(fact, str))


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
