"""Finds where GitHub or GitLab shows the files of the checkout that a CI job runs in.

A wrong link is worse than none, so a file has an address only if the host is known to have it as it is here.
"""

import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from manifest_guard.branch.git import ask_git
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.manifest.entry import at, text

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HOST_AND_PORT = re.compile(r"[A-Za-z0-9.-]+(:[0-9]+)?")
_LONGEST_ADDRESS = 400


class HostedFiles(NamedTuple):
    """The files of one commit, as a host shows them."""

    root: Path
    """The top of the checkout."""
    address: str
    """What goes before a file's path."""
    committed: Collection[str] | None
    """The paths that the commit has, or None if git cannot tell."""

    def find_address(self, path: str, line: int | None) -> str:
        """Return the URL of a file, given its path from the root, or "" if it is not in the repository."""
        if self.committed is None:
            is_there = os.path.isfile(self.root / path) and real_path(self.root / path) == self.root / path  # noqa: PTH113
        else:
            is_there = path in self.committed
        if not is_there:
            return ""
        return f"{self.address}/{quote(os.fsencode(path))}" + (f"#L{line}" if line else "")


class _HostedJob(NamedTuple):
    """What a CI job's variables say about its repository."""

    repository: str
    """Its URL, or "" if the variables give none that can be used."""
    route: str
    """What stands between that URL and a commit."""
    commits: list[str]
    """Those that the job is about, the one that it checks out by default first."""
    workspace: str


def find_hosted_files(root: Path) -> HostedFiles | None:
    """Return how to link to the files of the checkout at `root`, or None if the host or the commit is not known."""
    job = _read_job()
    if not job.repository:
        return None
    commit = _ask(root, "rev-parse", "--verify", "--quiet", "HEAD")
    committed = None
    if commit:
        if commit not in job.commits and not _was_fetched_from(job.repository, root):
            return None
        listing = _ask(root, "ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
        committed = set(listing.split("\0"))
    elif job.workspace and real_path(job.workspace) == root:  # A job may get its files as an archive, or have no git.
        commit = job.commits[0]
    if not _COMMIT.fullmatch(commit):
        return None
    return HostedFiles(root, f"{job.repository}/{job.route}/{commit}", committed)


def _read_job() -> _HostedJob:
    def read(name: str) -> str:
        return os.environ.get(name, "")

    if read("GITHUB_SERVER_URL") and read("GITHUB_REPOSITORY"):
        repository = _clean_url(read("GITHUB_SERVER_URL"), read("GITHUB_REPOSITORY"))
        commits = [read("GITHUB_SHA"), _read_pull_request_head(read("GITHUB_EVENT_PATH"))]
        return _HostedJob(repository, "blob", commits, read("GITHUB_WORKSPACE"))
    return _HostedJob(_clean_url(read("CI_PROJECT_URL")), "-/blob", [read("CI_COMMIT_SHA")], read("CI_PROJECT_DIR"))


def _read_pull_request_head(event_file: str) -> str:
    """Return the last commit of the pull request, which a workflow may check out in place of GitHub's merge."""
    with suppress(OSError, ValueError):
        return text(at(json.loads(Path(event_file).read_bytes()), ("pull_request", "head", "sha")))
    return ""


def _clean_url(url: str, below: str = "") -> str:
    """Return a web address with only its scheme, host and path, since the rest may hold credentials, or else ""."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2]
    # An `@` further on shows a password with a `/`, `?` or `#` in it, whose start has been taken for the host.
    is_split_wrongly = "@" in parts.path + parts.query + parts.fragment + below
    if parts.scheme not in ("http", "https") or not _HOST_AND_PORT.fullmatch(host) or is_split_wrongly:
        return ""
    path = f"{unquote(parts.path).rstrip('/')}/{below}".rstrip("/")
    address = f"{parts.scheme}://{host}{quote(os.fsencode(path))}"
    return address if len(address) <= _LONGEST_ADDRESS else ""


def _was_fetched_from(repository: str, root: Path) -> bool:
    """Return True if the checkout is of this repository, and at a commit that one of its branches has."""
    origin = _ask(root, "remote", "get-url", "origin").removesuffix(".git").replace(":", "/")
    if not origin.lower().endswith(urlsplit(repository).path.lower()):
        return False
    return bool(_ask(root, "for-each-ref", "--count=1", "--contains=HEAD", "refs/remotes/origin"))


def _ask(root: Path, *arguments: str) -> str:
    """Return git's answer, or "" if it has none or is not installed."""
    with suppress(GuardError):
        return ask_git(root, *arguments) or ""
    return ""
