"""dbt's variables in a `.env` file, which 1.12 and v2 load before they read any flag."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.flags import OLD_PREFIX

ENV_FILE = ".env"
_SETS_A_VARIABLE = rf"[ \t\ufeff]*(?:export[ \t]+)?({OLD_PREFIX}[A-Z0-9_]+)[ \t]*="


class EnvFile(NamedTuple):
    """What an engine makes of the file. Only `variables` holds anything of its values, which may be secrets."""

    variables: Mapping[str, str] = {}
    """dbt's variables that it takes from the file. The shell wins, so none that the shell sets is here."""
    stop_line: int | None = None
    """The line at which v2 stops reading."""
    problem: str = ""
    """What that line has."""
    lost: Mapping[str, int] = {}
    """The line of each of dbt's variables that the file seems to set, and that v2 ends up without."""
    crash: str = ""
    """What the file has, if dbt crashes on it."""


def read_env_file(*, is_v1: bool) -> EnvFile:
    """v1 looks in the folders above this one too."""
    here = Path.cwd()
    paths = (folder / ENV_FILE for folder in (here, *(here.parents if is_v1 else ())))
    if not (path := next(filter(os.path.isfile, paths), None)):
        return EnvFile()
    try:
        content = path.read_bytes()
    except OSError:
        return EnvFile()
    file = _as_on_v1(content) if is_v1 else _as_on_v2(content)
    if any("\0" in value for value in file.variables.values()):
        return EnvFile(crash="a NUL byte in a value")
    return file._replace(
        variables={name: value for name, value in file.variables.items() if name.startswith(OLD_PREFIX)}
    )


def _as_on_v1(content: bytes) -> EnvFile:
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return EnvFile(crash="bytes that are not UTF-8")
    pairs = [(line.key, line.value) for line in parse_stream(io.StringIO(text, newline=None)) if line.key]
    variables = resolve_variables(pairs, override=False).items()
    return EnvFile({name: value for name, value in variables if value is not None and name not in os.environ})


def _as_on_v2(content: bytes) -> EnvFile:
    from manifest_guard.engines.v2_env_file import read_as_v2

    variables, stop_line, problem = read_as_v2(content, os.environ)
    lost: dict[str, int] = {}
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        meant = re.match(_SETS_A_VARIABLE, line)
        if meant and meant[1] not in variables and meant[1] not in os.environ:
            lost.setdefault(meant[1], number)
    return EnvFile(variables, stop_line, problem, lost)
