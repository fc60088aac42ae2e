"""Will deferral happen?"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import line_of, writer_engine, writer_version
from manifest_guard.findings import Finding, Rule
from manifest_guard.rules.file import FILE_CORRUPT, FILE_ENCODING, NOT_A_MANIFEST, load_error_code
from manifest_guard.words import counted

STATE_MISSING = Rule(
    "state-missing",
    "error",
    "There is no manifest where the state should be",
    "dbt v1 stops. dbt v2 stops at a `state:` selector, but under `--defer` it reports success and resolves every ref "
    "in the current target. `--state` must name the folder that holds `manifest.json`. A relative path starts from the "
    "project on v1 and from the working folder on v2. The finding is a warning when the path comes only from the "
    "environment and deferral is off, as on a first deploy.",
    ("dbt1150",),
)
STATE_PATH_DIFFERS = Rule(
    "state-path-differs",
    "warning",
    "A relative state path leads v1 and v2 to different manifests",
    "dbt v1 starts a relative path from the project, and v2 from the working folder. Give an absolute path.",
)
STATE_IS_TARGET = Rule(
    "state-is-target",
    "error",
    "The state is the manifest that this run writes",
    "dbt overwrites the state as it parses, and then compares the project with itself: `state:modified` selects "
    "nothing, and refs defer to the current target. Keep the state in a folder of its own.",
    ("dbt1084",),
)
STATE_INCOMPATIBLE = Rule(
    "state-incompatible",
    "error",
    "The engine cannot read the state",
    "The dbt that runs here refuses the manifest that another environment wrote, and stops. An older engine often "
    "cannot read a newer one's, so upgrade from the lowest environment upwards. `compat` gives the order, and "
    "`repair` can often make a copy that loads.",
    ("dbt1150",),
)
STATE_OTHER_PROJECT = Rule(
    "state-other-project",
    "error",
    "The state belongs to another project",
    "No unique id matches, so nothing defers and `state:modified` selects everything. Check which job or bucket the "
    "state comes from. The finding is a warning when the state holds this project as a package.",
)
STATE_OTHER_ADAPTER = Rule(
    "state-other-adapter",
    "warning",
    "The state was written for another kind of warehouse",
    "Deferred refs get the other warehouse's database and schema names, and adapter macros count as modified.",
)
STATE_NOT_PRODUCTION = Rule(
    "state-not-production",
    "warning",
    "The state looks written by a CI or development run",
    "Most of its models are in a schema such as `dbt_cloud_pr_12_345`, `ci` or `dev`. Refs would defer to tables that "
    "are partial, or already dropped, and changes would be measured against another branch. Take the state from a "
    "deploy job. Names are only a hint, so a development schema gives a note.",
)
STATE_TOO_OLD = Rule(
    "state-too-old",
    "error",
    "The state is older than --max-state-age",
    "Whatever publishes the state has stopped, or a cache serves an old copy. `state:modified` then selects "
    "everything merged since, and refs may defer to tables that no longer exist.",
)
MANIFEST_STALE = Rule(
    "manifest-stale",
    "warning",
    "The manifest is older than the project's files",
    "The verdict is about the project as it was when dbt last ran. Run `dbt parse` first. When every file is newer, "
    "as after a fresh checkout, the times prove little and the finding is a note.",
)
DEFERRAL_CONFIRMED = Rule(
    "deferral-confirmed",
    "note",
    "The compiled SQL reads from the state's relations",
    "In a manifest that `dbt compile`, `run` or `build` wrote, the references to unselected parents name the relations "
    "that the state has for them. A manifest from `dbt parse` has no compiled SQL, and proves nothing either way.",
)
DEFERRAL_NOT_APPLIED = Rule(
    "deferral-not-applied",
    "warning",
    "The compiled SQL does not read from the state's relations",
    "A reference to an unselected parent names the current target. Either deferral was off, or v2 did not find the "
    "state, or the parent already exists in the target and `--favor-state` was not given.",
)
ROLLOUT_OUT_OF_ORDER = Rule(
    "rollout-out-of-order",
    "warning",
    "An environment moved to v2 before one that reads its manifest",
    "v1 loads this manifest, but v2 writes some features in ways that v1 refuses, so one edit to the project can stop "
    "every lower environment. Move those to v2 too.",
)
ROLLOUT_BLOCKED = Rule(
    "rollout-blocked",
    "warning",
    "An environment cannot move to v2, which refuses a manifest that it reads",
    "Nothing is broken today. Correct what v2 refuses, let the upper environment write its manifest again, then move.",
    ("dbt1150",),
)
FETCH_DENIED = Rule(
    "fetch-denied",
    "error",
    "The token, the account or the credentials are refused",
    "The dbt platform answers 401 to a wrong token, and 403 to a token of another account or without access to the "
    "project. dbt v2 logs this as a warning and goes on without deferral.",
    ("dbt1203",),
)
FETCH_NO_MANIFEST = Rule(
    "fetch-no-manifest",
    "error",
    "The source has no manifest",
    "The job, run, URL or object does not exist, the job has never succeeded, or its runs wrote no manifest. Run a "
    "deploy job once. dbt v2 logs this as a warning and goes on without deferral.",
    ("dbt1203",),
)
FETCH_CI_JOB = Rule(
    "fetch-ci-job",
    "error",
    "The source is a CI job",
    "A CI run describes a pull request in a temporary schema, so the dbt platform never defers to one. Name a deploy "
    "or merge job, or the environment that it runs in.",
    ("dbt1203",),
)
FETCH_STORAGE_BLOCKED = Rule(
    "fetch-storage-blocked",
    "error",
    "The dbt platform answered, but the download from its storage failed",
    "Artifacts come from the cloud provider's own host, which a proxy or firewall may not allow. Allow the host that "
    "the finding names. dbt v2 logs this as a warning and goes on without deferral.",
    ("dbt1200", "dbt1203"),
)
FETCH_RATE_LIMITED = Rule(
    "fetch-rate-limited",
    "error",
    "The service refuses more requests for now",
    "Past its limit the dbt platform refuses the whole account for five minutes, so quick retries do not help. Find "
    "what is polling the API, or publish the manifest to a bucket.",
    ("dbt1202",),
)
FETCH_FAILED = Rule(
    "fetch-failed",
    "error",
    "The manifest could not be downloaded whole",
    "The host cannot be reached, times out or keeps failing, or what it sends is not a whole manifest, such as the "
    "page of a proxy. An earlier file is left as it was.",
    ("dbt1200", "dbt1201", "dbt1204"),
)


def incompatible_finding(reader: Engine, state_metadata: Mapping[str, Any], refusals: Sequence[Finding]) -> Finding:
    """The pair cannot work because of `refusals`, the load findings on the state: say why, and the way out."""
    version = writer_version(state_metadata)
    written = f", which dbt {version} wrote" if version else ""
    return STATE_INCOMPATIBLE.finding(
        f"dbt {reader.name} cannot read the state{written}: {refusal_summary(refusals)}",
        _way_out(reader, writer_engine(state_metadata)),
        severity="error" if reader.verified else "warning",
        engines=[reader.name],
        dbt_code=load_error_code([reader]),
        refuses=True,
    )


def file_faults(findings: Sequence[Finding]) -> list[Finding]:
    """Those that are about the bytes of a state, whichever engine reads it."""
    return [each for each in findings if each.rule in (FILE_CORRUPT.id, FILE_ENCODING.id, NOT_A_MANIFEST.id)]


def outgrown_finding(local_metadata: Mapping[str, Any], state_metadata: Mapping[str, Any]) -> Finding | None:
    """A dbt older than every known line is checked as the oldest, but it refuses any schema newer than its own."""
    version = writer_version(local_metadata) or ""
    line, ours, theirs = line_of(version), _schema_number(local_metadata), _schema_number(state_metadata)
    if not line or line.beyond != "older" or not 0 < ours < theirs:
        return None
    message = f"the state has schema v{theirs}, and dbt {version} reads at most v{ours}"
    return STATE_INCOMPATIBLE.finding(message, "Upgrade the dbt that reads it.", engines=[version], refuses=True)


def _schema_number(metadata: Mapping[str, Any]) -> int:
    match = re.search(r"/v(\d{1,6})\.json", str(metadata.get("dbt_schema_version")))
    return int(match[1]) if match else 0


def refusal_summary(refusals: Sequence[Finding]) -> str:
    more = f" (and {counted(len(refusals) - 1, 'more cause')})" if len(refusals) > 1 else ""
    return (refusals[0].message if refusals else "it refuses the file") + more


def _way_out(reader: Engine, writer: Engine | None) -> str:
    repair = f"`manifest-guard repair STATE --engine {reader.line} -o FILE` may give a copy that loads."
    if writer and reader.family == "v1" and not reader.since(writer.line):
        newer = "v2" if writer.family == "v2" else writer.line
        return f"Move this environment to dbt {newer}, or defer to one that has not moved yet.\n{repair}"
    return (
        f"Correct the cause in the project, or upgrade the job that writes the state, and run that job again.\n{repair}"
    )
