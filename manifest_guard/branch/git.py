"""Runs git in a repository, with no effect on its working tree, its index or its refs."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from manifest_guard.errors import GuardError
from manifest_guard.files import real_path

# git sets these for a hook. They name the hook's repository and index, so they would misdirect a git that runs in a
# subfolder or a submodule, and the one with which `dbt deps` clones a package.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# With these settings, writing a temporary index leaves nothing in `.git`, and starts no hook or daemon.
_SETTINGS = ("core.splitIndex=false", "core.fsmonitor=", f"core.hooksPath={os.devnull}")


class GitError(GuardError):
    """git has failed. The message is the first line of what it said."""


def read_environment() -> dict[str, str]:
    """Return the environment for a program that may run git."""
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def run_git(folder: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] = {}) -> str:
    """Return what git prints when it is run in a folder. Raise GitError if it fails."""
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    environment = read_environment() | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **variables}
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    except OSError as error:
        raise GuardError(
            f"--base needs git, which cannot be run: {error.strerror}. Install it, or use --state."
        ) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(f"git {arguments[0]} failed in {folder}: {said or f'exit code {done.returncode}'}")
    return os.fsdecode(done.stdout)


def ask_git(folder: Path, *arguments: str) -> str | None:
    """Return git's one-line answer to a question, or None if it has none."""
    try:
        return run_git(folder, *arguments).removesuffix("\n")
    except GitError:
        return None


def find_repository(folder: Path) -> Path:
    """Return the top of the working tree that holds a folder, or raise GuardError."""
    try:
        return real_path(run_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except GitError as error:
        if "not a git repository" in str(error):
            raise GuardError(f"{folder} is in no git repository. Run diff in a clone, or use --state alone.") from None
        if "dubious ownership" in str(error):
            raise GuardError(f"{error}. If you trust it, add it to git's safe.directory.") from None
        raise


def find_commit(repository: Path, ref: str) -> str | None:
    """Return the id of the commit that a ref names, or None. This is the only place where git sees a user's text."""
    if not ref or ref.startswith(("-", "^")) or "\0" in ref:
        return None
    return ask_git(repository, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
