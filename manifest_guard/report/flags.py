"""Renders the result of `flags`, as a table and as JSON."""

from collections.abc import Iterator
from pathlib import Path

from rich.text import Text

from manifest_guard.commands.flags import FlagsResult
from manifest_guard.project.invocation import DEFAULT_ORIGIN, GivenValue, Setting
from manifest_guard.report.finding_text import render_finding
from manifest_guard.report.json_output import finding_to_json, render_json_document
from manifest_guard.report.terminal import Cell, render_table, styled_line
from manifest_guard.words import shorten

# The table has any other flag only if something sets it.
_ALWAYS_SHOWN = ("state", "defer_state", "defer", "favor_state", "target_path", "project_dir")


def render_flags_text(result: FlagsResult) -> Iterator[Text]:
    """Yield a table of the flags, each with its value and where that came from, and then the findings."""
    rows: list[list[Cell]] = []
    for name, setting in result.flags.items():
        if name in _ALWAYS_SHOWN or setting.origin != DEFAULT_ORIGIN:
            rows.append([name, (_describe_value(setting.value), "bold"), _render_origins(setting)])
    yield from render_table(rows, gap=3)
    for finding in result.findings:
        yield styled_line()
        yield from render_finding(finding)


def _render_origins(setting: Setting) -> Cell:
    """Return a cell such as "--state, over DBT_STATE=prod"."""
    if setting.origin == DEFAULT_ORIGIN and not setting.overrode:
        return DEFAULT_ORIGIN, "dim"
    return ", over ".join([setting.origin, *map(_describe_overridden, setting.overrode)])


def _describe_overridden(given: GivenValue) -> str:
    """Return a setting that lost, much as the user wrote it. A value that may be a secret is left out."""
    if given.may_be_secret:
        return given.origin
    if given.variable:
        return f"{given.origin}={_describe_value(given.value)}"
    if given.is_option and isinstance(given.value, bool):
        return given.origin
    if given.is_option:
        return f"{given.origin} {given.value}"
    return f"{given.origin} ({_describe_value(given.value)})"


def _describe_value(value: object) -> str:
    """Return a flag's value for the table. A path is never shortened."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Path):
        return str(value)
    return shorten(str(value))


def render_flags_json(result: FlagsResult) -> str:
    """Return the JSON document, which has every flag."""
    flags = {
        name: {
            "value": _value_to_json(setting.value),
            "origin": setting.origin,
            "overrode": [_overridden_to_json(given) for given in setting.overrode],
        }
        for name, setting in result.flags.items()
    }
    findings = [finding_to_json(finding) for finding in result.findings]
    return render_json_document(engine=result.engine.name, flags=flags, findings=findings)


def _overridden_to_json(given: GivenValue) -> dict[str, str | bool | None]:
    value = None if given.may_be_secret else _value_to_json(given.value)
    return {"value": value, "origin": given.origin}


def _value_to_json(value: object) -> str | bool | None:
    if value is None or isinstance(value, bool):
        return value
    return str(value)
