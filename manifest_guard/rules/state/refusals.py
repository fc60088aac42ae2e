"""The findings for an engine that cannot read the state, with the way out."""

from collections.abc import Mapping, Sequence
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.schemas import schema_version
from manifest_guard.engines.versions import find_nearest_line, find_writer_engine, writer_version
from manifest_guard.findings import Finding, Severity
from manifest_guard.results.sentences import as_command, say
from manifest_guard.rules.file import choose_load_error_code
from manifest_guard.rules.state import STATE_INCOMPATIBLE
from manifest_guard.words import count_noun


def report_incompatible_state(
    reader: Engine, state_metadata: Mapping[str, Any], refusals: Sequence[Finding]
) -> Finding:
    """Return the finding that `reader` cannot read the state. `refusals` are the load findings that say why.

    It is only a warning if the reader is newer than every known line, since it may load more than they do.
    """
    state = "the state"
    if version := writer_version(state_metadata):
        state += f", which dbt {version} wrote"
    severity: Severity = "warning" if reader.doubt == "line" else "error"
    return STATE_INCOMPATIBLE.finding(
        f"dbt {reader.label} cannot read {state}: {summarise_refusals(refusals)}",
        _advise_way_out(reader, find_writer_engine(state_metadata), refusals),
        severity=severity,
        engines=[reader.name],
        dbt_code=choose_load_error_code([reader]),
        refuses=True,
    )


def find_outgrown_state(local_metadata: Mapping[str, Any], state_metadata: Mapping[str, Any]) -> Finding | None:
    """Return a finding if the local dbt is older than every known line, and the state has a newer schema than its own.

    Such a dbt is otherwise checked as the oldest known line, which reads more schemas than it does.
    """
    version = writer_version(local_metadata) or ""
    line = find_nearest_line(version)
    if line is None or line.beyond != "older":
        return None
    local_schema = schema_version(local_metadata.get("dbt_schema_version"))
    state_schema = schema_version(state_metadata.get("dbt_schema_version"))
    if not local_schema or not state_schema or state_schema <= local_schema:
        return None
    message = f"the state has schema v{state_schema}, and dbt {version} reads at most v{local_schema}"
    return STATE_INCOMPATIBLE.finding(message, "Upgrade the dbt that reads it.", engines=[version], refuses=True)


def summarise_refusals(refusals: Sequence[Finding]) -> str:
    """Return the message of the first refusal, with a count of the others."""
    if not refusals:
        return "it refuses the file"
    summary = refusals[0].message
    if len(refusals) > 1:
        summary += f" (and {count_noun(len(refusals) - 1, 'more cause')})"
    return summary


def _advise_way_out(reader: Engine, writer: Engine | None, refusals: Sequence[Finding]) -> list[str]:
    """Return two lines of help: the lasting cure, and the `repair` command that may do for now."""
    if writer and reader.family == "v1" and not reader.is_at_least(writer.line):
        newer = "v2" if writer.family == "v2" else writer.line
        cure = f"Move this environment to dbt {newer}, or defer to one that has not moved yet."
    elif refusals and all(finding.is_writers_fault for finding in refusals):
        cure = "The project is not at fault. Upgrade the job that writes the state, and run it again."
    else:
        cure = "Correct the cause in the project, or upgrade the job that writes the state, and run that job again."
    engine_name = reader.line if reader.patch is None else reader.name
    repair = as_command(f"manifest-guard repair STATE --engine {engine_name} -o FILE")
    return [cure, say("{} may give a copy that loads.", repair)]
