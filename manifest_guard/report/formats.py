"""Lists the formats of `check` and `diff`, and the options that say how much a report shows."""

from typing import Literal, NamedTuple

Command = Literal["check", "diff"]
# The format NAME is the function `render` in `NAME.py` of each of these packages. One in `ci` serves both commands.
FORMATS = {
    "text": ("check", "diff"),
    "json": ("check", "diff"),
    "markdown": ("check", "diff"),
    "sarif": ("ci",),
    "junit": ("ci",),
    "github": ("ci",),
    "gitlab": ("ci",),
    "selector": ("diff",),
    "args": ("diff",),
    "mermaid": ("diff",),
    "html": ("diff",),
}
FOR_PROGRAMS = ("json", "selector", "args")  # These need none of the work that makes a report readable.


class View(NamedTuple):
    """The options that say how much a report shows."""

    detail: bool = False
    """Whether to show everything in full."""
    evidence: bool = False
    """Whether to say what each manifest is and what each verdict rests on."""
    show_values: bool = False
    """Whether Markdown and HTML may show SQL and config values, which may hold secrets."""


def list_formats(command: Command) -> list[str]:
    """Return the names of the formats that the command can write."""
    return [name for name, packages in FORMATS.items() if command in packages or "ci" in packages]
