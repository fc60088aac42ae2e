"""Finds the commit at which the working tree left a ref."""

from pathlib import Path
from typing import NamedTuple

from manifest_guard.branch.commits import Commit
from manifest_guard.branch.git import ask_git, find_commit, find_repository
from manifest_guard.errors import GuardError
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.words import shorten

_SHORT_ID = 7


class Base(NamedTuple):
    """The merge base of a ref and `HEAD`."""

    ref: str
    commit: Commit
    is_behind: bool
    """Whether the ref has commits that `HEAD` lacks."""
    newer_upstream: str = ""
    """The branch that the ref tracks, if that has commits which the ref lacks."""

    @property
    def label(self) -> str:
        """What people call it, such as "main at 3f2a91c"."""
        short_id = self.commit.id[:_SHORT_ID]
        if self.commit.id.startswith(self.ref):
            return short_id
        return f"{shorten(self.ref)} at {short_id}"


def find_base(project: Path, ref: str) -> Base:
    """Return the base of the branch that holds a project, or raise GuardError with what to do next."""
    root = find_repository(project)
    ref, tip = _resolve_ref(root, ref)
    if tip is None:
        raise GuardError(f"git knows no branch, tag or commit {shorten(ref)!r}. {_advise_on_unknown_ref(root)}")

    commit_id = ask_git(root, "merge-base", tip, "HEAD")
    if commit_id is None and _is_shallow(root):
        raise GuardError(
            f"this clone is too shallow to show where it left {ref}. "
            "Run `git fetch --unshallow`, or in CI check out with a fetch depth of 0."
        )
    if commit_id is None:
        raise GuardError(f"HEAD has no history in common with {ref}. Name the branch that this one started from.")

    base = Base(
        ref, Commit(root, commit_id), is_behind=commit_id != tip, newer_upstream=_find_newer_upstream(root, ref)
    )
    if not base.commit.has_file(project / PROJECT_FILE):
        file = (project / PROJECT_FILE).relative_to(root).as_posix()
        raise GuardError(
            f"{base.label} has no {file} yet, so there is nothing to compare with. "
            "Name a later ref, or run `manifest-guard check` until the project is merged."
        )
    return base


def is_ref(folder: Path, name: str) -> bool:
    """Return True if `--base` would take this name in the repository around a folder."""
    try:
        _, tip = _resolve_ref(folder, name)
    except GuardError:
        return False
    return tip is not None


def _resolve_ref(folder: Path, name: str) -> tuple[str, str | None]:
    """Return the ref that a name stands for, with the id of its commit or None."""
    tip = find_commit(folder, name)
    # A clone has only one local branch, and git's own commands take a remote one by its bare name too.
    if tip is None and name and (tip := find_commit(folder, f"refs/remotes/origin/{name}")):
        return f"origin/{name}", tip
    return name, tip


def _advise_on_unknown_ref(root: Path) -> str:
    if default := ask_git(root, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"):
        return f"Fetch it, or name the default branch: --base {default}."
    if _is_shallow(root):
        return "This clone is shallow: fetch that branch with its history, or in CI use a fetch depth of 0."
    return "Fetch it, or name one that `git branch --all` lists."


def _is_shallow(root: Path) -> bool:
    return ask_git(root, "rev-parse", "--is-shallow-repository") == "true"


def _find_newer_upstream(root: Path, ref: str) -> str:
    """Return the branch that a local one tracks, if the local one is behind it."""
    answer = ask_git(root, "for-each-ref", "--format=%(refname) %(upstream:trackshort) %(upstream:short)", "refs/heads")
    for line in (answer or "").splitlines():
        name, track, upstream = line.split(" ")
        if name == f"refs/heads/{ref}" and "<" in track:
            return upstream
    return ""
