"""`flags` for people and for programs."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from manifest_guard.commands.flags import FlagsResult
from manifest_guard.project.invocation import DEFAULT, GivenValue, Setting
from manifest_guard.report.finding_text import finding_lines
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.report.terminal import Cell, line, table
from manifest_guard.words import shorten

_ALWAYS_SHOWN = ("state", "defer_state", "defer", "favor_state", "target_path", "project_dir")


def flags_lines(result: FlagsResult) -> Iterator[Text]:
    shown = {name: each for name, each in result.flags.items() if name in _ALWAYS_SHOWN or each.origin != DEFAULT}
    yield from table(([name, (_shown(each.value), "bold"), _provenance(each)] for name, each in shown.items()), gap=3)
    for finding in result.findings:
        yield line()
        yield from finding_lines(finding)


def flags_json(result: FlagsResult) -> str:
    flags = {
        name: {
            "value": _plain(setting.value),
            "origin": setting.origin,
            "overrode": [_overridden_json(given) for given in setting.overrode],
        }
        for name, setting in result.flags.items()
    }
    return document(engine=result.engine.name, flags=flags, findings=[finding_json(each) for each in result.findings])


def _overridden_json(given: GivenValue) -> dict[str, str | bool | None]:
    return {"value": None if given.may_be_secret else _plain(given.value), "origin": given.origin}


def _provenance(setting: Setting) -> Cell:
    text = ", over ".join([setting.origin, *map(_as_set, setting.overrode)])
    return text, "dim" if text == DEFAULT else ""


def _as_set(given: GivenValue) -> str:
    if given.may_be_secret:
        return given.origin
    if given.is_variable:
        return f"{given.origin}={_shown(given.value)}"
    if given.origin.startswith("-"):
        return given.origin if isinstance(given.value, bool) else f"{given.origin} {given.value}"
    return f"{given.origin} ({_shown(given.value)})"


def _plain(value: object) -> str | bool | None:
    return value if value is None or isinstance(value, bool) else str(value)


def _shown(value: object) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, Path) else shorten(str(value))
