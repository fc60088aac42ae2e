"""The manifest of a job, a run or an environment on the dbt platform, through its Administrative API."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO

import httpx

from manifest_guard.errors import GuardError
from manifest_guard.remote import PLATFORM_SCHEME, public_name
from manifest_guard.remote.download import FetchFailure
from manifest_guard.remote.web import Web, WebFailure, checked_url, same_origin
from manifest_guard.words import count_noun, join_words

HOST, ACCOUNT, TOKEN = "DBT_CLOUD_ACCOUNT_HOST", "DBT_CLOUD_ACCOUNT_ID", "DBT_CLOUD_TOKEN"
_SOURCE = re.compile(rf"{PLATFORM_SCHEME}(job|run|environment)/([0-9]+)/?(?:\?step=([1-9][0-9]*))?")
_PAGE_SIZE = 100
_MAX_RUNS_LISTED = 5000
_MAX_RUNS_TRIED = 20
_SUCCESS = 10
_OTHER_STATUSES = {1: "queued", 2: "starting", 3: "running", 20: "failed", 30: "cancelled"}
_RUN_A_DEPLOY_JOB = "Run a deploy job that builds or compiles the project."
_NOT_CI = "A CI run describes a pull request in a temporary schema. Name a deploy or merge job, or its environment."

Record = dict[str, Any]


def download_from_platform(source: str, file: BinaryIO, timeout: float) -> str:
    """Returns which run the manifest is from."""
    if not (match := _SOURCE.fullmatch(source)):
        raise GuardError(
            f"{public_name(source)} is not dbt://job/ID, dbt://run/ID or dbt://environment/ID, with ?step=N if wanted"
        )
    root, token = _account()
    with closing(Web(timeout, token)) as web:
        platform = _Platform(web, root, file, match[3])
        fetchers = {"job": platform.of_job, "run": platform.of_run, "environment": platform.of_environment}
        try:
            return _described(fetchers[match[1]](match[2]))
        except WebFailure as failure:
            raise _diagnosed(failure, root) from None


def _account() -> tuple[httpx.URL, str]:
    """From the environment alone. A host in dbt_project.yml would let a pull request choose where the token goes."""
    host, account, token = values = [os.environ.get(name, "").strip() for name in (HOST, ACCOUNT, TOKEN)]
    if unset := [name for name, value in zip((HOST, ACCOUNT, TOKEN), values, strict=True) if not value]:
        example = " The host is the one in your browser's address bar, such as ab123.us1.dbt.com." * (HOST in unset)
        raise GuardError(f"set {join_words(unset)} to fetch from the dbt platform.{example}")
    if not re.fullmatch("[0-9]+", account):
        raise GuardError(f"{ACCOUNT} is not a number")
    if not re.fullmatch("[!-~]+", token):
        raise GuardError(f"{TOKEN} holds a space or another character that no token has")
    url = checked_url(host if "://" in host else f"https://{host}")
    return httpx.URL(f"{url.scheme}://{url.netloc.decode()}/api/v2/accounts/{account}/"), token


class _Platform:
    def __init__(self, web: Web, root: httpx.URL, file: BinaryIO, step: str | None) -> None:
        self._web = web
        self._root = root
        self._file = file
        self._step = {"step": step} if step else {}
        self._jobs: dict[object, Record] = {}

    def of_job(self, job_id: str) -> Record:
        job = self._record("job", job_id)
        name = f"job {job_id} ({job.get('name')})"
        if _is_ci(job):
            raise FetchFailure("ci-job", f"{name} is a CI job", _NOT_CI, "dbt1203")
        # The job's own artifact route does not say which run it serves, or that the run succeeded.
        return self._newest(name, (run | {"job": job} for run in self._successful_runs(job_definition_id=job_id)))

    def of_environment(self, environment_id: str) -> Record:
        return self._newest(f"environment {environment_id}", self._successful_runs(environment_id=environment_id))

    def of_run(self, run_id: str) -> Record:
        run = self._record("run", run_id, include_related="job")
        if _is_ci(self._job_of(run)):
            raise FetchFailure("ci-job", f"{_described(run)} is a CI run", _NOT_CI, "dbt1203")
        if not self._download(run):
            help = "The manifest comes from the last step, unless the source ends in ?step=N."
            raise FetchFailure("no-manifest", f"{_described(run)} has no manifest", help, "dbt1203")
        return run

    def _newest(self, owner: str, runs: Iterator[Record]) -> Record:
        """As the platform defers: to the newest successful run that is not of a CI job."""
        ci_runs = tried = 0
        for run in runs:
            if _is_ci(self._job_of(run)):
                ci_runs += 1
            elif self._download(run):
                return run
            elif (tried := tried + 1) == _MAX_RUNS_TRIED:
                break
        if tried:
            message = f"{owner} wrote no manifest in its last {count_noun(tried, 'successful run')}"
            help = f"{_RUN_A_DEPLOY_JOB} If an earlier step writes one, end the source in ?step=N."
            raise FetchFailure("no-manifest", message, help, "dbt1203")
        if ci_runs:
            message = f"only CI jobs have succeeded in {owner} ({count_noun(ci_runs, 'run')})"
            raise FetchFailure("ci-job", message, _NOT_CI, "dbt1203")
        message = f"{owner} has never had a successful run, so it has no manifest"
        raise FetchFailure("no-manifest", message, f"Check the id. {_RUN_A_DEPLOY_JOB}", "dbt1203")

    def _successful_runs(self, **filters: str) -> Iterator[Record]:
        query = filters | {"status": str(_SUCCESS), "order_by": "-finished_at", "include_related": "job"}
        offset = 0
        while offset < _MAX_RUNS_LISTED:
            page = self._envelope("runs/", list, **query, limit=str(_PAGE_SIZE), offset=str(offset))
            yield from (run for run in page["data"] if isinstance(run, dict))
            offset += len(page["data"])
            total = _inner(_inner(page, "extra"), "pagination").get("total_count")
            if not page["data"] or (isinstance(total, int) and offset >= total):
                return

    def _job_of(self, run: Record) -> Record:
        job_id = run.get("job_definition_id")
        if not _inner(run, "job") and isinstance(job_id, int):
            run["job"] = self._jobs[job_id] = self._jobs.get(job_id) or self._record("job", str(job_id))
        return _inner(run, "job")

    def _record(self, kind: str, number: str, **query: str) -> Record:
        try:
            return _inner(self._envelope(f"{kind}s/{number}/", dict, **query), "data")
        except WebFailure as failure:
            if not self._is_absent(failure):
                raise
        help = f"Check the id, and that {ACCOUNT} and {HOST} are those of its account."
        raise FetchFailure("no-manifest", f"the account has no {kind} {number}", help, "dbt1203")

    def _envelope(self, route: str, shape: type, **query: str) -> Record:
        url = self._root.join(route).copy_merge_params(query)
        try:
            reply = self._web.json(url)
        except WebFailure as failure:
            if not same_origin(failure.url, url):  # Only artifacts are kept in storage.
                raise WebFailure(url, f"redirected the request, and {failure}") from None
            raise
        if not isinstance(reply, dict) or not isinstance(reply.get("data"), shape):
            raise WebFailure(url, "answered, but not as the dbt platform's API does", 200)
        return reply

    def _download(self, run: Record) -> bool:
        if run.get("artifacts_saved") is False or not isinstance(run.get("id"), int):
            return False
        url = self._root.join(f"runs/{run['id']}/artifacts/manifest.json").copy_merge_params(self._step)
        try:
            self._web.download(url, self._file, f"run {run['id']}")
        except WebFailure as failure:
            if not self._is_absent(failure):
                raise
            return False
        return True

    def _is_absent(self, failure: WebFailure) -> bool:
        return failure.status == 404 and same_origin(failure.url, self._root)


def _inner(record: Record, key: str) -> Record:
    return value if isinstance(value := record.get(key), dict) else {}


def _is_ci(job: Record) -> bool:
    return job.get("job_type") == "ci"


def _described(run: Record) -> str:
    name, status = _inner(run, "job").get("name"), run.get("status")
    details = [name, _OTHER_STATUSES.get(status) if isinstance(status, int) else None]
    said = ", ".join(str(detail) for detail in details if detail)
    return f"run {run.get('id')} of job {run.get('job_definition_id')}" + (f" ({said})" if said else "")


def _diagnosed(failure: WebFailure, root: httpx.URL) -> FetchFailure:
    status = failure.status
    code = "dbt1200" if status is None else {200: "dbt1150", 429: "dbt1202"}.get(status, "dbt1203")
    if not same_origin(failure.url, root):
        message = f"the dbt platform answered, but the download from its storage failed: {failure}"
        help = failure.help or f"Allow {failure.url.host} in your proxy or firewall."
        return FetchFailure("storage-blocked", message, f"The token and the account are fine. {help}", code)
    if status == 401:
        help = f"Set {TOKEN} to a current token of the account at {root.host}."
        return FetchFailure("denied", f"the token is refused: {failure}", help, code)
    if status == 403:
        help = f"Check {ACCOUNT}, and that the token may read this project's jobs. A proxy may also answer 403."
        return FetchFailure("denied", f"the token has no access to this account: {failure}", help, code)
    if status == 429:
        help = "The platform then refuses the account for five minutes. Try again after that."
        return FetchFailure("rate-limited", f"the account is over its request limit: {failure}", help, code)
    if status is not None and status >= 500:
        return FetchFailure("failed", f"the dbt platform keeps failing: {failure}", "Try again later.", code)
    help = failure.help or f"Check that {HOST} is the account's host, and that no proxy stands in the way."
    return FetchFailure("failed", f"the dbt platform's API gave no usable answer: {failure}", help, code)
