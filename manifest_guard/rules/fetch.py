"""The rules that say why a manifest could not be downloaded. `commands/fetch.py` makes their findings."""

from manifest_guard.findings import Rule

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
