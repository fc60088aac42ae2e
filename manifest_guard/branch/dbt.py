"""Runs the user's dbt on a copy of their project, with their own profile, target, vars and environment."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from manifest_guard.branch.copies import ProjectCopy
from manifest_guard.branch.git import read_environment
from manifest_guard.branch.packages import INSTALL_PATH_FLAG
from manifest_guard.engines.flags import NEW_PREFIX, NO_CALLS_HOME, NO_PACKAGE_HUB, OLD_PREFIX
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import text
from manifest_guard.project.discovery import PROJECT_FILE, read_mapping
from manifest_guard.project.environment import ENV_FILE
from manifest_guard.project.paths import MANIFEST_FILE

_PROFILES_FILE = "profiles.yml"
_PREFIXES = (NEW_PREFIX, OLD_PREFIX)
# These are given as variables, since in some versions of dbt a variable wins over an option.
_FORCED_FLAGS = {"WRITE_JSON": "true", "USE_COLORS": "false"}
_MOST_ERROR_LINES = 30
# These are a colour, the time at the start of a line, and v2's banner.
_NOISE = re.compile(r"^(?:\x1b\[0m)?\d\d:\d\d:\d\d +|\x1b\[[\d;]*m|^=+ .* =+$")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)*")
_SECRET_NAME = r"pass|secret|token|key|credential"
# The group is all that follows the name in `password: value` or `export API_TOKEN=value`, to the end of the line.
_SECRET_SETTING = re.compile(rf"""(?:{_SECRET_NAME})\w*['"]?[ \t]*[:=][ \t]*(?=(.+))""", re.IGNORECASE)
# A private key takes many lines, which have no name.
_LINE_OF_KEY = re.compile(r"[A-Za-z0-9+/=]{32,}")
_SHORTEST_SECRET = 4


class Dbt:
    """The user's dbt, as they would run it on one project."""

    def __init__(self, program: str | os.PathLike[str] | None, project: Path, options: Sequence[str]) -> None:
        """`options` are those for the target and the vars. Raise GuardError if there is no such program."""
        self.program = _find_program(program)
        self.options = options
        self.environment = _read_dbt_environment()
        # dbt looks for a profile and for `.env` where it is started, whatever its `--project-dir`.
        starts = (project, Path.cwd())
        with_settings = (start for name in (_PROFILES_FILE, ENV_FILE) for start in starts if (start / name).is_file())
        self.folder = next(with_settings, project)
        self.profile = text(read_mapping(project / PROJECT_FILE).get("profile"))
        """The name of the profile in the working tree's `dbt_project.yml`."""

    def describe_installation(self) -> list[str]:
        """Return texts that change when this dbt or its adapter is upgraded. Asking dbt itself would take seconds."""
        program = self.program.resolve()
        status = program.stat()
        environment = program.parent.parent
        patterns = ("lib/python*/site-packages/dbt*-info", "Lib/site-packages/dbt*-info")
        distributions = sorted(found.name for pattern in patterns for found in environment.glob(pattern))
        return [str(program), str(status.st_size), str(status.st_mtime_ns), *distributions]

    def list_settings_files(self) -> list[Path]:
        """Return each profile and `.env` that some engine may read. They need not exist."""
        named = [self.environment.get(f"{prefix}PROFILES_DIR") for prefix in _PREFIXES]
        env_files = [folder / ENV_FILE for folder in (self.folder, *self.folder.parents)]
        for env_file in env_files:
            named += re.findall(r"""PROFILES_DIR\s*=\s*['"]?([^'"\r\n]+)""", _read_text(env_file))
        home = os.path.expanduser("~/.dbt")  # noqa: PTH111  (Path.home raises for a user with no home)
        profiles = [self.folder / folder / _PROFILES_FILE for folder in (".", home, *filter(None, named))]
        # `.env` is also a common name for a virtual environment.
        return [file for file in (*profiles, *env_files) if not os.path.isdir(file)]  # noqa: PTH112

    @contextmanager
    def start(self, command: str, copy: ProjectCopy, output: Path) -> Iterator["DbtRun"]:
        """Start `dbt deps` or `dbt parse` on a copy, writing only to it and to `output`. The block's end stops it."""
        output.mkdir(exist_ok=True)
        arguments = [command, "--project-dir", str(copy.project_dir), "--log-path", str(output), *self.options]
        environment = self.environment
        if command == "parse":
            arguments += ["--target-path", str(output)]
            environment = environment | NO_PACKAGE_HUB
        if self._has_other_profile(copy):
            arguments += ["--profile", self.profile]
        log = output / f"{command}.txt"
        with log.open("wb") as stream:
            try:
                process = subprocess.Popen(
                    [self.program, *arguments, "--quiet"],
                    cwd=self.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=stream,
                    stderr=subprocess.STDOUT,
                )
            except OSError as error:
                raise GuardError(f"cannot run {self.program}: {error.strerror}. Name another with --dbt.") from None
        try:
            yield DbtRun(process, log, output / MANIFEST_FILE if command == "parse" else None)
        finally:
            process.kill()
            process.wait()

    def quote_error(self, run: "DbtRun", copy: ProjectCopy) -> list[str]:
        """Return the end of what a run printed, with the project's own paths and no secret."""
        said = _TRACEBACK.sub("", _read_text(run.log))
        # dbt gives a path in full, or from the folder in which it was started.
        for folder in (f"{copy.project_dir}{os.sep}", str(copy.root)):
            with suppress(ValueError):  # On Windows, no relative path leads to another drive.
                said = said.replace(os.path.relpath(folder, self.folder) + os.sep, "")
            said = said.replace(folder, "")
        for secret in sorted(self._list_secrets(), key=len, reverse=True):
            said = said.replace(secret, "*****")
        lines = [_NOISE.sub("", line).rstrip() for line in said.splitlines()]
        return list(dict.fromkeys(filter(None, lines)))[-_MOST_ERROR_LINES:] or [
            f"It exited with {run.process.returncode}."
        ]

    def _list_secrets(self) -> set[str]:
        """Return the passwords and tokens that dbt may quote, as it quotes the lines around a fault in a profile."""
        secrets = {value for name, value in self.environment.items() if re.search(_SECRET_NAME, name, re.IGNORECASE)}
        for file in self.list_settings_files():
            written = _read_text(file)
            secrets.update(_LINE_OF_KEY.findall(written))
            for rest in _SECRET_SETTING.findall(written):
                # The file may be broken, so the value is taken to end at the line's end, and at any place before it.
                secrets.update((rest.strip(), re.split(r"""['",}#]""", rest.lstrip("'\""))[0].strip()))
        return {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}

    def _has_other_profile(self, copy: ProjectCopy) -> bool:
        """Return True if the copy names another profile than the working tree, and no variable overrides both."""
        if not self.profile or "{" in self.profile:
            return False
        is_overridden = any(f"{prefix}PROFILE" in self.environment for prefix in _PREFIXES)
        return not is_overridden and read_mapping(copy.project_dir / PROJECT_FILE).get("profile") != self.profile


class DbtRun:
    """A dbt that has been started."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Path, manifest: Path | None) -> None:
        self.process = process
        self.log = log
        self._manifest = manifest

    def succeeds(self) -> bool:
        """Wait for it to end, and return True if it has done its work."""
        return self.process.wait() == 0 and (self._manifest is None or self._manifest.is_file())


def _find_program(name: str | os.PathLike[str] | None) -> Path:
    found = shutil.which(os.path.expanduser(name or "dbt"))  # noqa: PTH111
    if found:
        return Path(found).absolute()
    if name:
        raise GuardError(f"--dbt {name} is not a program. Name a dbt, such as .venv/bin/dbt.")
    raise GuardError(
        "--base with no state needs dbt, and none is on PATH. Name it with --dbt PATH, or add --state DIR."
    )


def _read_dbt_environment() -> dict[str, str]:
    """Return the user's environment, in which dbt may be started in another folder, and does not call home."""
    environment = read_environment() | NO_CALLS_HOME
    for prefix in _PREFIXES:
        folder = environment.get(f"{prefix}PROFILES_DIR")
        if folder and Path(folder, _PROFILES_FILE).is_file():
            environment[f"{prefix}PROFILES_DIR"] = str(Path(folder).absolute())
        environment.pop(prefix + INSTALL_PATH_FLAG, None)  # A copy has its packages in the usual folder.
        for flag, value in _FORCED_FLAGS.items():
            if prefix == OLD_PREFIX or prefix + flag in environment:
                environment[prefix + flag] = value
    return environment


def _read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
