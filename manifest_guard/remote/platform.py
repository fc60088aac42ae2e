"""Downloads the manifest of a job, a run or an environment on the dbt platform, through its Administrative API."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO

import httpx

from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import mapping
from manifest_guard.remote import PLATFORM_SCHEME, public_name
from manifest_guard.remote.download import FetchFailure
from manifest_guard.remote.web import WebClient, WebFailure, is_same_origin, require_secure_url
from manifest_guard.words import count_noun, join_words

Record = dict[str, Any]
"""A job or a run, as the API gives it."""

_HOST_VARIABLE = "DBT_CLOUD_ACCOUNT_HOST"
_ACCOUNT_VARIABLE = "DBT_CLOUD_ACCOUNT_ID"
_TOKEN_VARIABLE = "DBT_CLOUD_TOKEN"
# A source such as `dbt://job/12?step=3`. The groups are its kind, its id and any step.
_SOURCE = re.compile(rf"{PLATFORM_SCHEME}(job|run|environment)/([0-9]+)/?(?:\?step=([1-9][0-9]*))?")
_PAGE_SIZE = 100
# The search for a run with a manifest gives up after listing this many, or after this many turn out to have none.
_MAX_RUNS_LISTED = 5000
_MAX_RUNS_TRIED = 20
# The API gives the status of a run as a number.
_SUCCESS = 10
_OTHER_STATUSES = {1: "queued", 2: "starting", 3: "running", 20: "failed", 30: "cancelled"}
# The code that dbt v2 logs for no response at all, for a 200 that it cannot use, for a 429, and for anything else.
_DBT_CODE_BY_STATUS = {None: "dbt1200", 200: "dbt1150", 429: "dbt1202"}
_DEFAULT_DBT_CODE = "dbt1203"
_RUN_A_DEPLOY_JOB = "Run a deploy job that builds or compiles the project."
_NOT_CI = "A CI run describes a pull request in a temporary schema. Name a deploy or merge job, or its environment."


def download_from_platform(source: str, file: BinaryIO, timeout: float) -> str:
    """Write the manifest that a `dbt://` source names to `file`, and return which run it is from, in words."""
    match = _SOURCE.fullmatch(source)
    if not match:
        raise GuardError(
            f"{public_name(source)} is not dbt://job/ID, dbt://run/ID or dbt://environment/ID, with ?step=N if wanted"
        )
    kind, record_id, step = match.groups()
    api_root, token = _read_account()
    with closing(WebClient(timeout, token)) as client:
        downloader = _PlatformDownloader(client, api_root, file, step)
        try:
            if kind == "job":
                run = downloader.download_from_job(record_id)
            elif kind == "run":
                run = downloader.download_from_run(record_id)
            else:
                run = downloader.download_from_environment(record_id)
        except WebFailure as failure:
            raise _diagnose_failure(failure, api_root) from None
    return _describe_run(run)


def _read_account() -> tuple[httpx.URL, str]:
    """Return the root of the account's API, and the token.

    They come from the environment alone. A host in dbt_project.yml would let a pull request say where the token goes.
    """
    values = {name: os.environ.get(name, "").strip() for name in (_HOST_VARIABLE, _ACCOUNT_VARIABLE, _TOKEN_VARIABLE)}
    if unset := [name for name, value in values.items() if not value]:
        message = f"set {join_words(unset)} to fetch from the dbt platform."
        if _HOST_VARIABLE in unset:
            message += " The host is the one in your browser's address bar, such as ab123.us1.dbt.com."
        raise GuardError(message)
    host, account, token = values.values()
    if not re.fullmatch("[0-9]+", account):
        raise GuardError(f"{_ACCOUNT_VARIABLE} is not a number")
    if not re.fullmatch("[!-~]+", token):  # These are the visible characters of ASCII.
        raise GuardError(f"{_TOKEN_VARIABLE} holds a space or another character that no token has")
    if "://" not in host:
        host = f"https://{host}"
    url = require_secure_url(host)
    return httpx.URL(f"{url.scheme}://{url.netloc.decode()}/api/v2/accounts/{account}/"), token


class _PlatformDownloader:
    """One download from an account. Each public method writes a manifest to the file, and returns its run."""

    def __init__(self, client: WebClient, api_root: httpx.URL, file: BinaryIO, step: str | None) -> None:
        """`step` is the number of the run's step whose manifest is wanted, or None for the last."""
        self._client = client
        self._api_root = api_root
        self._file = file
        self._artifact_query = {"step": step} if step else {}
        self._jobs_by_id: dict[int, Record] = {}

    def download_from_job(self, job_id: str) -> Record:
        """Download the manifest of the job's newest successful run that has one. Refuse a CI job."""
        job = self._get_record("job", job_id)
        name = f"job {job_id} ({job.get('name')})"
        if _is_ci_job(job):
            raise FetchFailure("ci-job", f"{name} is a CI job", _NOT_CI, _DEFAULT_DBT_CODE)
        # The job's own artifact route does not say which run it serves, or that the run succeeded.
        runs = (run | {"job": job} for run in self._list_successful_runs(job_definition_id=job_id))
        return self._download_newest(name, runs)

    def download_from_environment(self, environment_id: str) -> Record:
        """Download the manifest of the environment's newest successful run that has one, and is not of a CI job."""
        runs = self._list_successful_runs(environment_id=environment_id)
        return self._download_newest(f"environment {environment_id}", runs)

    def download_from_run(self, run_id: str) -> Record:
        """Download the manifest of one run, whether or not it succeeded. Refuse a CI run."""
        run = self._get_record("run", run_id, include_related="job")
        if _is_ci_job(self._load_job(run)):
            raise FetchFailure("ci-job", f"{_describe_run(run)} is a CI run", _NOT_CI, _DEFAULT_DBT_CODE)
        if not self._try_download(run):
            help = "The manifest comes from the last step, unless the source ends in ?step=N."
            raise FetchFailure("no-manifest", f"{_describe_run(run)} has no manifest", help, _DEFAULT_DBT_CODE)
        return run

    def _download_newest(self, owner: str, runs: Iterator[Record]) -> Record:
        """Download from the first run that has a manifest and is not of a CI job, as the platform itself defers.

        `owner` names the job or the environment for a message.
        """
        ci_runs = 0
        runs_without_manifest = 0
        for run in runs:
            if _is_ci_job(self._load_job(run)):
                ci_runs += 1
                continue
            if self._try_download(run):
                return run
            runs_without_manifest += 1
            if runs_without_manifest == _MAX_RUNS_TRIED:
                break
        if runs_without_manifest:
            message = f"{owner} wrote no manifest in its last {count_noun(runs_without_manifest, 'successful run')}"
            help = f"{_RUN_A_DEPLOY_JOB} If an earlier step writes one, end the source in ?step=N."
            raise FetchFailure("no-manifest", message, help, _DEFAULT_DBT_CODE)
        if ci_runs:
            message = f"only CI jobs have succeeded in {owner} ({count_noun(ci_runs, 'run')})"
            raise FetchFailure("ci-job", message, _NOT_CI, _DEFAULT_DBT_CODE)
        message = f"{owner} has never had a successful run, so it has no manifest"
        raise FetchFailure("no-manifest", message, f"Check the id. {_RUN_A_DEPLOY_JOB}", _DEFAULT_DBT_CODE)

    def _try_download(self, run: Record) -> bool:
        """Write a run's manifest to the file. Return False if the run has none."""
        if run.get("artifacts_saved") is False or not isinstance(run.get("id"), int):
            return False
        url = self._api_root.join(f"runs/{run['id']}/artifacts/manifest.json").copy_merge_params(self._artifact_query)
        try:
            self._client.download(url, self._file, f"run {run['id']}")
        except WebFailure as failure:
            if not self._is_not_found(failure):
                raise
            return False
        return True

    def _list_successful_runs(self, **filters: str) -> Iterator[Record]:
        """Yield the successful runs that match, the newest first. A page is asked for only when it is needed."""
        query = filters | {"status": str(_SUCCESS), "order_by": "-finished_at", "include_related": "job"}
        offset = 0
        while offset < _MAX_RUNS_LISTED:
            page = self._get_reply("runs/", list, **query, limit=str(_PAGE_SIZE), offset=str(offset))
            yield from (run for run in page["data"] if isinstance(run, dict))
            offset += len(page["data"])
            pagination = mapping(mapping(page.get("extra")).get("pagination"))
            total = pagination.get("total_count")
            if not page["data"] or (isinstance(total, int) and offset >= total):
                return

    def _load_job(self, run: Record) -> Record:
        """Return a run's job. If the API left it out of the run, fetch it and put it there."""
        job_id = run.get("job_definition_id")
        if not mapping(run.get("job")) and isinstance(job_id, int):
            if not self._jobs_by_id.get(job_id):
                self._jobs_by_id[job_id] = self._get_record("job", str(job_id))
            run["job"] = self._jobs_by_id[job_id]
        return mapping(run.get("job"))

    def _get_record(self, kind: str, record_id: str, **query: str) -> Record:
        """Return one job or run. Raise FetchFailure if the account has none with this id."""
        try:
            return mapping(self._get_reply(f"{kind}s/{record_id}/", dict, **query)["data"])
        except WebFailure as failure:
            if not self._is_not_found(failure):
                raise
        help = f"Check the id, and that {_ACCOUNT_VARIABLE} and {_HOST_VARIABLE} are those of its account."
        raise FetchFailure("no-manifest", f"the account has no {kind} {record_id}", help, _DEFAULT_DBT_CODE)

    def _get_reply(self, route: str, data_type: type, **query: str) -> dict[str, Any]:
        """Return the API's whole reply. Raise WebFailure unless its `data` is of this type."""
        url = self._api_root.join(route).copy_merge_params(query)
        try:
            reply = self._client.get_json(url)
        except WebFailure as failure:
            if not is_same_origin(failure.url, url):  # Only artifacts are kept in storage, so that is not to blame.
                raise WebFailure(url, f"redirected the request, and {failure}") from None
            raise
        if not isinstance(reply, dict) or not isinstance(reply.get("data"), data_type):
            raise WebFailure(url, "answered, but not as the dbt platform's API does", status=200)
        return reply

    def _is_not_found(self, failure: WebFailure) -> bool:
        """Return True for a 404 from the API itself, and not from the storage that it redirects to."""
        return failure.status == 404 and is_same_origin(failure.url, self._api_root)


def _is_ci_job(job: Record) -> bool:
    return job.get("job_type") == "ci"


def _describe_run(run: Record) -> str:
    """Return words such as `run 7 of job 3 (Nightly, failed)`. Success goes without saying."""
    details = []
    if job_name := mapping(run.get("job")).get("name"):
        details.append(str(job_name))
    status = run.get("status")
    if isinstance(status, int) and status in _OTHER_STATUSES:
        details.append(_OTHER_STATUSES[status])
    description = f"run {run.get('id')} of job {run.get('job_definition_id')}"
    if details:
        description += f" ({', '.join(details)})"
    return description


def _diagnose_failure(failure: WebFailure, api_root: httpx.URL) -> FetchFailure:
    """Return what a failed request means for a user of the platform, and what to do about it."""
    status = failure.status
    code = _DBT_CODE_BY_STATUS.get(status, _DEFAULT_DBT_CODE)
    if not is_same_origin(failure.url, api_root):
        message = f"the dbt platform answered, but the download from its storage failed: {failure}"
        help = failure.help or f"Allow {failure.url.host} in your proxy or firewall."
        return FetchFailure("storage-blocked", message, f"The token and the account are fine. {help}", code)
    if status == 401:
        help = f"Set {_TOKEN_VARIABLE} to a current token of the account at {api_root.host}."
        return FetchFailure("denied", f"the token is refused: {failure}", help, code)
    if status == 403:
        help = (
            f"Check {_ACCOUNT_VARIABLE}, and that the token may read this project's jobs. A proxy may also answer 403."
        )
        return FetchFailure("denied", f"the token has no access to this account: {failure}", help, code)
    if status == 429:
        help = "The platform then refuses the account for five minutes. Try again after that."
        return FetchFailure("rate-limited", f"the account is over its request limit: {failure}", help, code)
    if status is not None and status >= 500:
        return FetchFailure("failed", f"the dbt platform keeps failing: {failure}", "Try again later.", code)
    help = failure.help or f"Check that {_HOST_VARIABLE} is the account's host, and that no proxy stands in the way."
    return FetchFailure("failed", f"the dbt platform's API gave no usable answer: {failure}", help, code)
