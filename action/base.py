"""Fetches enough history for `diff` to find its base, and prints the options that name it, each with a NUL after it."""

import os
import subprocess
import sys
from pathlib import Path

# Most pull requests are this close to their base, so the whole history is seldom needed.
FIRST_DEEPENING = 100


def ask_git(folder: Path, *arguments: str) -> str | None:
    """Return what git prints, or None if it fails. `diff` says what is missing, so no failure matters here."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def fetch_base(folder: Path, name: str) -> str:
    """Fetch a branch, tag or commit with its history as far as `HEAD`'s, and return the ref that names it here."""
    head = ask_git(folder, "rev-parse", "HEAD")
    if not head or name.startswith("-"):
        return name

    def fetch(*arguments: str) -> bool:
        return ask_git(folder, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *arguments) is not None

    def is_shallow() -> bool:
        return ask_git(folder, "rev-parse", "--is-shallow-repository") == "true"

    # A depth would cut short a clone that is whole.
    if is_shallow():
        fetch(f"--deepen={FIRST_DEEPENING}", "origin", head)
    branch = name.removeprefix("origin/")
    ref = name
    wanted = []
    for source, destination in ((f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"), (f"refs/tags/{name}",) * 2):
        if fetch("origin", f"+{source}:{destination}"):
            ref, wanted = destination.removeprefix("refs/remotes/"), [source]
            break
    if not wanted and ":" not in name and fetch("origin", name):
        wanted = [name]
    if is_shallow() and not ask_git(folder, "merge-base", ref, head):
        fetch("--unshallow", "origin", head, *wanted)
    return ref


def main() -> None:
    """Print `--base` for the variable BASE, or else for the pull request. Print nothing for `none`, or outside one."""
    named = os.environ.get("BASE", "")
    name = named or os.environ.get("PULL_REQUEST_BASE") or os.environ.get("GITHUB_BASE_REF")
    if not name or named == "none":
        return
    manifest = Path(os.environ.get("MANIFEST") or ".")
    folder = Path(os.environ.get("PROJECT_DIR") or (manifest if manifest.is_dir() else manifest.parent))
    options = [f"--base={fetch_base(folder, name)}"]
    if not named:  # Nobody asked for this base, so a run that has a state must not fail for want of it.
        options.append("--optional-base")
    sys.stdout.buffer.write(b"".join(os.fsencode(option) + b"\0" for option in options))


if __name__ == "__main__":
    main()
