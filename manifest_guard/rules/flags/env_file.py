"""What an engine loses of `.env`. No finding here holds a value from that file."""

from collections.abc import Iterator

from manifest_guard.engines.flags import FLAGS, NEW_PREFIX, OLD_PREFIX
from manifest_guard.findings import Finding
from manifest_guard.project.environment import ENV_FILE
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules.flags import ENV_FILE_CUT_SHORT, FLAG_REFUSED
from manifest_guard.words import listed

_FLAG_VARIABLES = frozenset(prefix + name.upper() for prefix in (OLD_PREFIX, NEW_PREFIX) for name in FLAGS)


def env_file_findings(invocation: Invocation) -> Iterator[Finding]:
    file, engine = invocation.env_file, invocation.engine
    if file.crash:
        message = f"{ENV_FILE} has {file.crash}, and dbt {engine.label} crashes as it starts"
        yield FLAG_REFUSED.finding(message, "Save the file as plain UTF-8.", engines=[engine.name])
        return
    lost = listed(f"{name} (line {file.lost[name]})" for name in lost_flags(invocation))
    if file.stop_line:
        message = f"dbt {engine.label} stops reading {ENV_FILE} at line {file.stop_line}, which has {file.problem}"
        if lost:
            message += f", and so never sets {lost}"
        help = "It says nothing, and loses every variable from there on. Write the line as NAME='value', in UTF-8."
        yield ENV_FILE_CUT_SHORT.finding(message, help, engines=[engine.name])
    elif lost:
        message = f"dbt {engine.label} never sets {lost}: a quote on an earlier line of {ENV_FILE} is still open"
        help = "Close that quote. An apostrophe needs double quotes around its value."
        yield ENV_FILE_CUT_SHORT.finding(message, help, engines=[engine.name])


def lost_flags(invocation: Invocation) -> list[str]:
    """Return the variables for flags that the file seems to set, and that the engine ends up without."""
    return [name for name in invocation.env_file.lost if name in _FLAG_VARIABLES]
