"""The rules that say why a manifest could not be downloaded. `commands/fetch.py` makes their findings."""

from manifest_guard.findings import Rule

FETCH_DENIED = Rule(
    "fetch-denied",
    "error",
    "The token, the account or the credentials were refused",
    "The dbt platform answers HTTP 401 to a wrong token. It answers 403 to a token that belongs to another account or "
    "has no access to the project. dbt v2 logs this as a warning and continues without deferral.",
    ("dbt1203",),
)
FETCH_NO_MANIFEST = Rule(
    "fetch-no-manifest",
    "error",
    "The source has no manifest",
    "The job, run, URL or object does not exist, or the job has never succeeded, or its runs wrote no manifest. Check "
    "the source, or run a deploy job once. dbt v2 logs this as a warning and continues without deferral.",
    ("dbt1203",),
)
FETCH_CI_JOB = Rule(
    "fetch-ci-job",
    "error",
    "The source is a CI job",
    "The manifest of a CI run describes a pull request in a temporary schema, so the dbt platform never defers to one. "
    "Fetch from a deploy job or a merge job, or from the environment that it runs in.",
    ("dbt1203",),
)
FETCH_STORAGE_BLOCKED = Rule(
    "fetch-storage-blocked",
    "error",
    "The dbt platform answered, but the download from its storage failed",
    "The dbt platform serves artifacts from its cloud provider's storage, which has a different host name. A proxy or "
    "firewall may block that host. Allow the host that the finding shows. dbt v2 logs this as a warning and continues "
    "without deferral.",
    ("dbt1200", "dbt1203"),
)
FETCH_RATE_LIMITED = Rule(
    "fetch-rate-limited",
    "error",
    "The service refuses more requests for now",
    "Once an account passes its rate limit, the dbt platform refuses all its requests for five minutes, so quick "
    "retries do not help. Find out what is polling the API, or publish the manifest to a bucket and fetch it from "
    "there.",
    ("dbt1202",),
)
FETCH_FAILED = Rule(
    "fetch-failed",
    "error",
    "The manifest could not be downloaded whole",
    "The host could not be reached, timed out or kept failing, or it sent something that is not a whole manifest, such "
    "as a proxy's error page. If an earlier file was in the output folder, it is unchanged.",
    ("dbt1200", "dbt1201", "dbt1204"),
)
