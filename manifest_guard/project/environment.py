"""Reads dbt's variables from a `.env` file, which 1.12 and v2 load before they read any flag."""

import io
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.flags import OLD_PREFIX

ENV_FILE = ".env"
# The start of a line that a person would take to set one of dbt's variables, such as `export DBT_STATE =`.
_SETS_A_VARIABLE = rf"[ \t\ufeff]*(?:export[ \t]+)?({OLD_PREFIX}[A-Z0-9_]+)[ \t]*="


class EnvFile(NamedTuple):
    """What an engine makes of a `.env` file. Only `variables` holds anything of its values, which may be secrets."""

    variables: Mapping[str, str] = {}
    """dbt's variables that it takes from the file. The shell wins, so none that the shell sets is here."""
    stop_line: int | None = None
    """The line at which v2 stops reading."""
    problem: str = ""
    """What that line has that makes v2 stop."""
    lost: Mapping[str, int] = {}
    """The line of each of dbt's variables that the file seems to set, and that v2 ends up without."""
    crash: str = ""
    """What the file has that makes dbt crash, if anything does."""


def read_env_file(*, is_v1: bool) -> EnvFile:
    """Return what v1 or v2, run in the working folder, makes of `.env`. It is empty if no file can be read."""
    path = _find_env_file(is_v1=is_v1)
    if path is None:
        return EnvFile()
    try:
        content = path.read_bytes()
    except OSError:
        return EnvFile()
    if is_v1:
        file = _parse_like_v1(content)
    else:
        file = _parse_like_v2(content)
    if any("\0" in value for value in file.variables.values()):
        return EnvFile(crash="a NUL byte in a value")
    dbt_variables = {name: value for name, value in file.variables.items() if name.startswith(OLD_PREFIX)}
    return file._replace(variables=dbt_variables)


def _find_env_file(*, is_v1: bool) -> Path | None:
    """Return the `.env` of the working folder. v1 looks in the folders above it too."""
    here = Path.cwd()
    folders = [here]
    if is_v1:
        folders += here.parents
    for folder in folders:
        if os.path.isfile(folder / ENV_FILE):  # noqa: PTH113  (Path.is_file raises for a folder it may not enter)
            return folder / ENV_FILE
    return None


def _parse_like_v1(content: bytes) -> EnvFile:
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    from manifest_guard.engines.v2_env_file import ValueJoiner

    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return EnvFile(crash="bytes that are not UTF-8")
    # python-dotenv would expand the references itself, but with no bound on the result.
    values: dict[str, str | None] = {}
    known = ChainMap[str, str | None](dict(os.environ), values)
    joiner = ValueJoiner()
    for line in parse_stream(io.StringIO(text, newline=None)):
        if line.key and line.value is None:
            values[line.key] = None
        elif line.key and line.value is not None:
            values[line.key] = joiner.join(part.resolve(known) for part in parse_variables(line.value))
    return EnvFile({name: value for name, value in values.items() if value is not None and name not in os.environ})


def _parse_like_v2(content: bytes) -> EnvFile:
    from manifest_guard.engines.v2_env_file import read_as_v2

    variables, stop_line, problem = read_as_v2(content, os.environ)
    lost: dict[str, int] = {}
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        if assignment := re.match(_SETS_A_VARIABLE, line):
            name = assignment[1]
            if name not in variables and name not in os.environ:
                lost.setdefault(name, number)
    return EnvFile(variables, stop_line, problem, lost)
