"""Finding and reading the configuration file."""

import sys
from pathlib import Path
from typing import Any

from manifest_guard.config.settings import Configuration
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path

OWN_FILE = "manifest-guard.toml"
_SHARED_FILE = "pyproject.toml"
_TOOL = "manifest-guard"
_MAX_BYTES = 16 * 1024**2


def find_configuration(start: Path, named: Path | None = None) -> Configuration:
    """The named file, or else the nearest one at or above `start` within the repository."""
    if named:
        if configuration := _read(named):
            return configuration
        raise GuardError(f"{named} has no [tool.{_TOOL}] table")
    for folder in (start, *start.parents):
        for file in (folder / OWN_FILE, folder / _SHARED_FILE):
            if file.is_file() and (configuration := _read(file)):
                return configuration
        if (folder / ".git").exists():
            break
    return Configuration(start)


def read_small_text(file: Path) -> str:
    """The text of a file that people edit. Raises GuardError, naming the file."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise GuardError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GuardError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > _MAX_BYTES:
        raise GuardError(f"{file} is over the limit of {_MAX_BYTES >> 20} MiB")
    return text


def _read(file: Path) -> Configuration | None:
    text = read_small_text(file)
    shared = file.name == _SHARED_FILE
    if shared and _TOOL not in text.replace("_", "-"):
        return None  # Most runs end here, without the cost of a TOML parser.
    from manifest_guard.config.keys import parse_configuration

    try:
        document = _toml(text)
        table = _our_table(document, None if shared else document)
        return None if table is None else parse_configuration(table, real_path(file.absolute().parent))
    except GuardError as error:
        raise GuardError(f"{file}: {error}") from None


def _our_table(document: dict[str, Any], default: object) -> object:
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return default
    if "manifest_guard" in tools:
        raise GuardError(f"unknown table [tool.manifest_guard]. Did you mean [tool.{_TOOL}]?")
    if default and document.keys() - {"tool"}:
        raise GuardError(f"some keys are under [tool.{_TOOL}] and some are not. In this file, leave out that prefix.")
    return tools.get(_TOOL, default)


def _toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise GuardError(f"not valid TOML: {error}") from None
