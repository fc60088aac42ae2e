"""Holds the phrases about a manifest, or about a whole `check`, that several formats share."""

from collections.abc import Iterator

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.report.finding_text import count_by_severity
from manifest_guard.results import Outcome
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.results.dags import RenderedDag
from manifest_guard.words import count_noun, shorten

STRICT_REMARK = "Warnings fail a strict run."
UNCHECKED_DAGS_REMARK = "Your Cosmos DAGs were not checked. To check them, add cosmos to the engines."
_LONGEST_FACT = 80


def title_of(manifest: ManifestResult) -> str:
    """Return the manifest's path, after its role unless it is a local one, as in "state prod/manifest.json"."""
    if manifest.role == "local":
        return manifest.path
    return f"{manifest.role} {manifest.path}"


def describe_writer(manifest: ManifestResult) -> str:
    """Return a phrase such as "dbt 1.10.23". It is empty for a project, and for a manifest with no metadata."""
    if manifest.role == "project" or not manifest.metadata:
        return ""
    if not manifest.dbt_version:
        return "writer unknown"
    phrase = f"dbt {shorten(manifest.dbt_version)}"
    writer = find_writer_engine(manifest.metadata)
    if writer and writer.is_verified:
        return phrase
    return f"{phrase}, NOT VERIFIED"


def describe_manifest_age(manifest: ManifestResult) -> str:
    """Return a phrase such as "4 minutes old". It is empty if the manifest does not say when it was written."""
    age = age_of(manifest.metadata)
    if age is None:
        return ""
    return f"{describe_age(age)} old"


def describe_facts(manifest: ManifestResult) -> str:
    """Return what is known of a manifest, as in "shop, dbt 1.10.23, snowflake, 4 minutes old, 1,842 models"."""
    facts = [
        manifest.metadata.get("project_name"),
        describe_writer(manifest),
        manifest.metadata.get("adapter_type"),
        describe_manifest_age(manifest),
    ]
    if manifest.model_count is not None:
        facts.append(count_noun(manifest.model_count, "model"))
    return ", ".join(shorten(fact, _LONGEST_FACT) for fact in facts if fact and isinstance(fact, str))


def describe_verdict(engine: Engine, *, loads: bool) -> str:
    """Return the words that follow an engine's name, such as "loads" or "refuses (NOT VERIFIED)"."""
    is_cosmos = engine.family == "cosmos"
    if is_cosmos and loads:
        verb = "renders"
    elif is_cosmos:
        verb = "fails"
    elif loads:
        verb = "loads"
    else:
        verb = "refuses"
    return verb + _describe_doubt(engine)


def describe_dag(dag: RenderedDag) -> str:
    """Return the words that follow a DAG's name, such as "12 tasks" or "fails to import"."""
    if dag.tasks is None:
        return "fails to import"
    if not dag.tasks:
        return "no task"
    return count_noun(len(dag.tasks), "task")


def describe_project_verdict(project: ManifestResult) -> str:
    """Return each v2 engine's verdict on a project. Only values were judged, so it never says that a manifest loads."""
    readers = [engine for engine in project.engines if engine.family == "v2"]
    if not readers:
        return "nothing to check, since no v2 engine is named"
    verdicts = []
    for reader in readers:
        verdict = (
            "accepts the configs as they are written" if project.loads[reader.name] else "will refuse its manifest"
        )
        verdicts.append(f"{reader.label} {verdict}{_describe_doubt(reader)}")
    return ", ".join(verdicts)


def _describe_doubt(engine: Engine) -> str:
    """Return the warning that follows the verdict of an engine that is not verified, with a space before it."""
    if engine.is_verified:
        return ""
    if engine.doubt == "schema":
        return " (NOT VERIFIED)"
    return f" as {engine.line} (NOT VERIFIED)"


def summarise(outcome: CheckOutcome) -> str:
    """Return a sentence such as "2 errors, 23 warnings." or "No new findings; 23 accepted."."""
    if outcome.findings:
        parts = [count_by_severity(outcome.findings)]
    elif outcome.accepted:
        parts = ["No new findings"]
    else:
        parts = ["No findings"]
    if outcome.accepted:
        parts.append(f"{outcome.accepted:,} accepted")
    if outcome.ignored:
        parts.append(f"{outcome.ignored:,} ignored")
    return "; ".join(parts) + "."


def describe_gate_settings(outcome: Outcome) -> Iterator[str]:
    """Yield sentences on what the configuration did to a `diff`: the findings that it ignored, and its strictness."""
    if outcome.ignored:
        yield f"The configuration ignores {count_noun(outcome.ignored, 'finding')}."
    if any(finding.severity == "warning" for finding in outcome.failures):
        yield STRICT_REMARK
