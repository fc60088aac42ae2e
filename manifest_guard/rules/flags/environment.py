"""What an engine refuses or overlooks in its environment."""

from collections.abc import Iterator
from difflib import get_close_matches

from manifest_guard.engines.flags import FLAGS, NEW_PREFIX, OLD_PREFIX, STATE_FLAGS, is_behaviour_flag
from manifest_guard.findings import Finding
from manifest_guard.project.environment import ENV_FILE
from manifest_guard.project.invocation import GivenValue, Invocation, names_a_file
from manifest_guard.rules import flags as rules
from manifest_guard.rules.flags import ENV_FILE_CUT_SHORT, FLAG_REFUSED
from manifest_guard.words import as_json, join_words


def check_variables(invocation: Invocation) -> Iterator[Finding]:
    for name in FLAGS:
        yield from _legacy(invocation, name)
        if invocation.places_of(name):
            yield from _bad_values(invocation, name)
            yield from check_prefix(invocation, name)
    if not invocation.is_v1 and isinstance((managed := invocation.manage_state).value, str):
        yield _not_a_boolean(GivenValue(managed.origin, managed.value))
    for variable in sorted(invocation.environment):
        if variable.startswith(OLD_PREFIX) and (finding := _stranger(invocation, variable)):
            yield finding


def _bad_values(invocation: Invocation, name: str) -> Iterator[Finding]:
    for given in invocation.parsed_variables(name):
        variable, value = given
        if value == "":
            message = f"{variable} is set but empty, which dbt v2 refuses"
            yield rules.FLAG_REFUSED.finding(message, "Unset it. v1 takes an empty variable as unset.")
        elif FLAGS[name].switch and not isinstance(value, bool):
            yield _not_a_boolean(given)
        elif name in STATE_FLAGS and invocation.is_v1 and names_a_file(invocation.project_dir / value):
            yield rules.FLAG_REFUSED.finding(
                f"{variable} names a file, and dbt wants its folder", "Leave out the file name."
            )


def _not_a_boolean(given: GivenValue) -> Finding:
    found = "" if given.may_be_secret else f"{as_json(given.value)}, which is "
    return rules.FLAG_REFUSED.finding(f"{given.origin} is {found}not a boolean", "Write true or false.")


def check_prefix(invocation: Invocation, name: str) -> Iterator[Finding]:
    engine, old, new = invocation.engine.label, OLD_PREFIX + name.upper(), NEW_PREFIX + name.upper()
    read = invocation.variables(name)
    if name in invocation.flag_rules.no_variable:
        for variable in filter(invocation.environment.get, (old, new)):
            yield rules.FLAG_IGNORED.finding(f"dbt {engine} ignores {variable}", f"Pass --{name}.")
    elif NEW_PREFIX not in invocation.flag_rules.prefixes and invocation.environment.get(new) not in (
        None,
        "",
        invocation.environment.get(old),
    ):
        yield rules.VARIABLE_PREFIX.finding(f"dbt {engine} ignores {new}", f"Set {old}, which every engine reads.")
    elif len(read) > 1 and read[0].value != read[1].value:
        message = f"{old} and {new} differ, and dbt {engine} takes {read[0].origin}"
        yield rules.VARIABLE_PREFIX.finding(message, "Engines disagree on which prefix wins. Set only one.")


def _legacy(invocation: Invocation, name: str) -> Iterator[Finding]:
    variables = [prefix + FLAGS[name].legacy for prefix in (OLD_PREFIX, NEW_PREFIX) if FLAGS[name].legacy]
    read = [given.variable for given in invocation.legacy_variables(name)]
    for variable in filter(invocation.environment.get, variables):
        effect = "beats even the command line" if variable in read else "is ignored"
        message = f"{variable} is a retired name, and {effect} on dbt {invocation.engine.label}"
        yield rules.VARIABLE_LEGACY.finding(message, f"Use {OLD_PREFIX}{name.upper()}.")


def _stranger(invocation: Invocation, variable: str) -> Finding | None:
    known, engine = invocation.flag_rules.engine_variables, invocation.engine
    reserved = variable.startswith(NEW_PREFIX)
    suffix = variable.removeprefix(NEW_PREFIX if reserved else OLD_PREFIX)
    if reserved and suffix in known:
        return None
    refused = reserved and invocation.flag_rules.refuses_unknown_variables
    if refused:
        effect = f"dbt {engine.label} stops at it"
    elif reserved and not invocation.is_v1:
        effect = "dbt v2 stops at it, unless your build is new enough to know it"
    else:
        effect = f"dbt {engine.label} ignores it"
    if is_behaviour_flag(suffix.lower()):
        rule, problem = rules.BEHAVIOUR_FLAG_IN_ENVIRONMENT, "names a behaviour flag"
        help = f"Set {suffix.lower()} under flags: in dbt_project.yml."
    elif reserved and known:
        rule, problem = rules.VARIABLE_UNKNOWN, "is not one of dbt's variables"
        meant = get_close_matches(suffix, known, 1, 0.8)
        help = f"Did you mean {NEW_PREFIX}{meant[0]}?" if meant else f"{NEW_PREFIX} is reserved: use another prefix."
    else:
        return None
    message = f"{variable} {problem}; {effect}"
    return rule.finding(
        message, help, severity="error" if refused else "warning", dbt_code="dbt1005" if refused else None
    )


# What an engine loses of `.env`. No finding here holds a value from that file.


_FLAG_VARIABLES = frozenset(prefix + name.upper() for prefix in (OLD_PREFIX, NEW_PREFIX) for name in FLAGS)


def check_env_file(invocation: Invocation) -> Iterator[Finding]:
    file, engine = invocation.env_file, invocation.engine
    if file.crash:
        message = f"{ENV_FILE} has {file.crash}, and dbt {engine.label} crashes as it starts"
        yield FLAG_REFUSED.finding(message, "Save the file as plain UTF-8.", engines=[engine.name])
        return
    lost = join_words(f"{name} (line {file.lost[name]})" for name in find_lost_flags(invocation))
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


def find_lost_flags(invocation: Invocation) -> list[str]:
    """Return the variables for flags that the file seems to set, and that the engine ends up without."""
    return [name for name in invocation.env_file.lost if name in _FLAG_VARIABLES]
