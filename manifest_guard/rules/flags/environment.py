"""The checks of what an engine refuses or overlooks in its environment: dbt's variables, and the file `.env`.

A value from `.env` may be a secret, so no finding here shows one.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from manifest_guard.engines.flags import FLAGS, NEW_PREFIX, OLD_PREFIX, STATE_FLAGS, is_behaviour_flag
from manifest_guard.findings import Finding
from manifest_guard.project.environment import ENV_FILE
from manifest_guard.project.invocation import GivenValue, Invocation
from manifest_guard.project.paths import names_a_file
from manifest_guard.rules import flags as rules
from manifest_guard.words import as_json, join_words

_FLAG_VARIABLES = frozenset(prefix + name.upper() for prefix in (OLD_PREFIX, NEW_PREFIX) for name in FLAGS)
# How alike, from 0 to 1, a variable's name must be to a known one to count as a misspelling of it.
_TYPO_LIKENESS = 0.8


def check_variables(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each of dbt's variables that the engine refuses, ignores, or reads under a retired name."""
    for name in FLAGS:
        yield from _check_legacy_names(invocation, name)
        if invocation.find_places(name):  # A command that lacks the option ignores its variable too.
            yield from _check_values(invocation, name)
            yield from check_prefix(invocation, name)
    if not invocation.is_v1:
        manage_state = invocation.manage_state
        if manage_state.winner and isinstance(manage_state.value, str):  # A variable that is no boolean keeps its text.
            yield _report_not_a_boolean(manage_state.winner)
    for variable in sorted(invocation.environment):
        if variable.startswith(OLD_PREFIX):  # `DBT_ENGINE_` starts with `DBT_` too.
            yield from _check_unknown_variable(invocation, variable)


def check_prefix(invocation: Invocation, name: str) -> Iterator[Finding]:
    """Yield a finding if the engine ignores the `DBT_` or `DBT_ENGINE_` variable of a flag, or if the two differ."""
    label = invocation.engine.label
    environment = invocation.environment
    old = OLD_PREFIX + name.upper()
    new = NEW_PREFIX + name.upper()
    if name in invocation.flag_rules.flags_without_variable:
        for variable in (old, new):
            if environment.get(variable):
                yield rules.FLAG_IGNORED.finding(f"dbt {label} ignores {variable}", f"Pass --{name}.")
        return

    ignores_new = NEW_PREFIX not in invocation.flag_rules.prefixes
    new_has_own_value = bool(environment.get(new)) and environment[new] != environment.get(old)
    read = invocation.read_variables(name)  # The winner comes first.
    if ignores_new and new_has_own_value:
        yield rules.VARIABLE_PREFIX.finding(f"dbt {label} ignores {new}", f"Set {old}, which every engine reads.")
    elif len(read) > 1 and read[0].value != read[1].value:
        message = f"{old} and {new} differ, and dbt {label} takes {read[0].origin}"
        yield rules.VARIABLE_PREFIX.finding(message, "Engines disagree on which prefix wins. Set only one.")


def check_env_file(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if the engine crashes on `.env`, stops reading it early, or loses a flag to an open quote."""
    file, engine = invocation.env_file, invocation.engine
    if file.crash:
        message = f"{ENV_FILE} has {file.crash}, and dbt {engine.label} crashes as it starts"
        yield rules.FLAG_REFUSED.finding(message, "Save the file as plain UTF-8.", engines=[engine.name])
        return
    lost = join_words(f"{variable} (line {file.lost[variable]})" for variable in find_lost_flags(invocation))
    if file.stop_line:
        message = f"dbt {engine.label} stops reading {ENV_FILE} at line {file.stop_line}, which has {file.problem}"
        if lost:
            message += f", and so never sets {lost}"
        help = "It says nothing, and loses every variable from there on. Write the line as NAME='value', in UTF-8."
        yield rules.ENV_FILE_CUT_SHORT.finding(message, help, engines=[engine.name])
    elif lost:
        message = f"dbt {engine.label} never sets {lost}: a quote on an earlier line of {ENV_FILE} is still open"
        help = "Close that quote. An apostrophe needs double quotes around its value."
        yield rules.ENV_FILE_CUT_SHORT.finding(message, help, engines=[engine.name])


def find_lost_flags(invocation: Invocation) -> list[str]:
    """Return the variables for flags that `.env` seems to set, and that the engine ends up without."""
    return [variable for variable in invocation.env_file.lost if variable in _FLAG_VARIABLES]


def _check_legacy_names(invocation: Invocation, name: str) -> Iterator[Finding]:
    """Yield a finding for each variable that sets a flag by its retired name, such as `DBT_DEFER_TO_STATE`."""
    suffix = FLAGS[name].legacy_variable
    if not suffix:
        return
    read = [given.variable for given in invocation.read_legacy_variables(name)]
    for variable in (OLD_PREFIX + suffix, NEW_PREFIX + suffix):
        if invocation.environment.get(variable):
            effect = "beats even the command line" if variable in read else "is ignored"
            message = f"{variable} is a retired name, and {effect} on dbt {invocation.engine.label}"
            yield rules.VARIABLE_LEGACY.finding(message, f"Use {OLD_PREFIX}{name.upper()}.")


def _check_values(invocation: Invocation, name: str) -> Iterator[Finding]:
    """Yield a finding for each variable of a flag that the engine parses and refuses."""
    for given in invocation.find_parsed_variables(name):
        if given.value == "":
            message = f"{given.origin} is set but empty, which dbt v2 refuses"
            yield rules.FLAG_REFUSED.finding(message, "Unset it. v1 takes an empty variable as unset.")
        elif FLAGS[name].is_switch and not isinstance(given.value, bool):
            yield _report_not_a_boolean(given)
        elif name in STATE_FLAGS and invocation.is_v1 and names_a_file(invocation.project_dir / given.value):
            message = f"{given.origin} names a file, and dbt wants its folder"
            yield rules.FLAG_REFUSED.finding(message, "Leave out the file name.")


def _report_not_a_boolean(given: GivenValue) -> Finding:
    if given.may_be_secret:
        message = f"{given.origin} is not a boolean"
    else:
        message = f"{given.origin} is {as_json(given.value)}, which is not a boolean"
    return rules.FLAG_REFUSED.finding(message, "Write true or false.")


def _check_unknown_variable(invocation: Invocation, variable: str) -> Iterator[Finding]:
    """Yield a finding if a variable names a behaviour flag, or has the prefix `DBT_ENGINE_` and is not one of dbt's.

    Any other `DBT_` variable may be the project's own.
    """
    known_suffixes = invocation.flag_rules.engine_variables  # This is empty if the engine does not reserve the prefix.
    has_new_prefix = variable.startswith(NEW_PREFIX)
    suffix = variable.removeprefix(NEW_PREFIX) if has_new_prefix else variable.removeprefix(OLD_PREFIX)
    if has_new_prefix and suffix in known_suffixes:
        return

    if is_behaviour_flag(suffix.lower()):
        rule = rules.BEHAVIOUR_FLAG_IN_ENVIRONMENT
        problem = f"{variable} names a behaviour flag"
        help = f"Set {suffix.lower()} under flags: in dbt_project.yml."
    elif has_new_prefix and known_suffixes:
        rule = rules.VARIABLE_UNKNOWN
        problem = f"{variable} is not one of dbt's variables"
        help = f"{NEW_PREFIX} is reserved: use another prefix."
        if matches := get_close_matches(suffix, known_suffixes, n=1, cutoff=_TYPO_LIKENESS):
            help = f"Did you mean {NEW_PREFIX}{matches[0]}?"
    else:
        return

    label = invocation.engine.label
    if has_new_prefix and invocation.flag_rules.refuses_unknown_variables:
        yield rule.finding(f"{problem}; dbt {label} stops at it", help, severity="error", dbt_code="dbt1005")
    elif has_new_prefix and not invocation.is_v1:
        message = f"{problem}; dbt v2 stops at it, unless your build is new enough to know it"
        yield rule.finding(message, help, severity="warning")
    else:
        yield rule.finding(f"{problem}; dbt {label} ignores it", help, severity="warning")
