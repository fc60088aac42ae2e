"""An engine that cannot read the state, and the way out."""

from collections.abc import Mapping, Sequence
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.schemas import schema_version
from manifest_guard.engines.versions import line_of, writer_engine, writer_version
from manifest_guard.findings import Finding
from manifest_guard.rules.file import load_error_code
from manifest_guard.rules.state import STATE_INCOMPATIBLE
from manifest_guard.words import count_noun


def report_incompatible_state(
    reader: Engine, state_metadata: Mapping[str, Any], refusals: Sequence[Finding]
) -> Finding:
    """The pair cannot work because of `refusals`, the load findings on the state: say why, and the way out."""
    version = writer_version(state_metadata)
    written = f", which dbt {version} wrote" if version else ""
    return STATE_INCOMPATIBLE.finding(
        f"dbt {reader.label} cannot read the state{written}: {summarise_refusals(refusals)}",
        _way_out(reader, writer_engine(state_metadata), refusals),
        severity="warning" if reader.doubt == "line" else "error",
        engines=[reader.name],
        dbt_code=load_error_code([reader]),
        refuses=True,
    )


def report_outgrown_state(local_metadata: Mapping[str, Any], state_metadata: Mapping[str, Any]) -> Finding | None:
    """A dbt older than every known line is checked as the oldest, but it refuses any schema newer than its own."""
    version = writer_version(local_metadata) or ""
    ours, theirs = (schema_version(each.get("dbt_schema_version")) or 0 for each in (local_metadata, state_metadata))
    if not (line := line_of(version)) or line.beyond != "older" or not 0 < ours < theirs:
        return None
    message = f"the state has schema v{theirs}, and dbt {version} reads at most v{ours}"
    return STATE_INCOMPATIBLE.finding(message, "Upgrade the dbt that reads it.", engines=[version], refuses=True)


def summarise_refusals(refusals: Sequence[Finding]) -> str:
    more = f" (and {count_noun(len(refusals) - 1, 'more cause')})" if len(refusals) > 1 else ""
    return (refusals[0].message if refusals else "it refuses the file") + more


def _way_out(reader: Engine, writer: Engine | None, refusals: Sequence[Finding]) -> str:
    name = reader.line if reader.patch is None else reader.name
    repair = f"`manifest-guard repair STATE --engine {name} -o FILE` may give a copy that loads."
    if writer and reader.family == "v1" and not reader.since(writer.line):
        newer = "v2" if writer.family == "v2" else writer.line
        return f"Move this environment to dbt {newer}, or defer to one that has not moved yet.\n{repair}"
    if refusals and all(finding.is_writers_fault for finding in refusals):
        return f"The project is not at fault. Upgrade the job that writes the state, and run it again.\n{repair}"
    return (
        f"Correct the cause in the project, or upgrade the job that writes the state, and run that job again.\n{repair}"
    )
