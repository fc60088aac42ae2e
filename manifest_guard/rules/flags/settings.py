"""The checks of the values that dbt's flags end up with, and of the project files that set them."""

from collections.abc import Iterator

from manifest_guard.engines.flags import (
    COMPARE_UNRENDERED,
    FLAGS,
    FLAGS_WITH_NO_VARIABLE,
    STATE_FLAGS,
    V1_PROJECT_FLAG_TYPES,
    is_behaviour_flag,
)
from manifest_guard.engines.selectors import INDIRECT_MODES
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.invocation import DEFAULT_ORIGIN, Invocation
from manifest_guard.project.paths import names_a_file
from manifest_guard.project.selection import find_state_selector
from manifest_guard.rules import flags as rules
from manifest_guard.words import as_json

_COMMANDS_WITHOUT_PROFILE = ("clean", "debug", "deps", "init")


def check_settings(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each setting that the engine refuses or ignores, or that changes deferral or comparison."""
    yield from _check_folders(invocation)
    yield from _check_indirect_selection(invocation)
    yield from _check_state_options(invocation)
    yield from _check_flag_blocks(invocation)
    yield from _check_target_path_key(invocation)
    yield from _check_warn_error(invocation)
    yield from _check_ignored_deferral_flags(invocation)
    yield from _check_deferral(invocation)
    state_selector = find_state_selector(invocation)
    if state_selector and invocation.resolve_setting("state").origin == DEFAULT_ORIGIN:
        yield _report_selector_without_state(invocation, state_selector)
    yield from _check_comparison_flags(invocation, has_state_selector=bool(state_selector))


def _needs_profile(invocation: Invocation) -> bool:
    return invocation.line.command not in _COMMANDS_WITHOUT_PROFILE


def _check_folders(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if the project folder that was named has no project, or if v1 cannot find the profiles folder."""
    project = invocation.resolve_setting("project_dir")
    if project.origin != DEFAULT_ORIGIN and not (project.value / PROJECT_FILE).is_file():
        yield rules.FLAG_REFUSED.finding(f"{project.origin} names {project.value}, which has no {PROJECT_FILE}")
    profiles = invocation.resolve_setting("profiles_dir")
    if invocation.is_v1 and _needs_profile(invocation) and profiles.value and not profiles.value.exists():
        yield rules.FLAG_REFUSED.finding(f"{profiles.origin} names {profiles.value}, which does not exist")


def _check_indirect_selection(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for an unknown mode in the value that wins, or in a variable that dbt parses though it loses."""
    name = "indirect_selection"
    for given in (*invocation.find_given_values(name)[:1], *invocation.find_parsed_variables(name)):
        if given.value != "" and str(given.value).lower() not in INDIRECT_MODES:
            found = "an unknown mode" if given.may_be_secret else as_json(str(given.value))
            help = f"Write one of {', '.join(INDIRECT_MODES)}."
            yield rules.FLAG_REFUSED.finding(f"{given.origin} sets {name} to {found}", help)


def _check_state_options(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if `--state` or `--defer-state` names a file, which v1 refuses."""
    if not invocation.is_v1:
        return
    for name in STATE_FLAGS:
        options = invocation.line.find_options(name)
        if not options:
            continue
        winner = options[-1]
        if winner.value and names_a_file(invocation.project_dir / str(winner.value)):
            message = f"{winner.spelling} names a file, and dbt wants its folder"
            yield rules.FLAG_REFUSED.finding(message, "Leave out the file name.")


def _check_flag_blocks(invocation: Invocation) -> Iterator[Finding]:
    """Yield what is wrong with `flags:` in the project, and with its forerunner, `config:` in profiles.yml."""
    if len(invocation.flag_blocks) > 1:
        message = f"dbt v1 refuses flags: in {PROJECT_FILE} together with config: in profiles.yml"
        yield rules.FLAG_REFUSED.finding(message, "Move everything to flags:.")
    if not invocation.is_v1 and _needs_profile(invocation) and "config" in invocation.profiles:
        help = f"Move its keys to flags: in {PROJECT_FILE}."
        yield rules.FLAG_REFUSED.finding("dbt v2 refuses config: in profiles.yml", help, dbt_code="dbt1005")
    for origin, block in invocation.flag_blocks.items():
        for key in invocation.find_mistyped_flags(block):
            message = f"{key} is {as_json(str(block[key]))}, of the wrong type, so dbt v1 ignores all {origin}"
            yield rules.FLAG_IGNORED.finding(message, "Write booleans without quotes. Jinja is not rendered there.")
        for key in block:
            yield from _check_key_is_read(invocation, str(key), origin)


def _check_key_is_read(invocation: Invocation, key: str, origin: str) -> Iterator[Finding]:
    """Yield a finding if a key of a block of flags names a flag that the engine does not read from there."""
    flag_rules = invocation.flag_rules
    name = key.replace("-", "_").lower()
    is_unread = name in flag_rules.unread_keys or (name in FLAGS and name not in flag_rules.project_flags)
    is_dbts = name in FLAGS or name in V1_PROJECT_FLAG_TYPES or is_behaviour_flag(name)
    option = f"--{name.replace('_', '-')}"
    if not is_unread:
        if key == name or not is_dbts:
            return
        help = f"Write it as {name}."
    elif name == "defer" and not invocation.is_v1:
        help = "v2 defers to any state unless it is given --no-defer."
    elif name in FLAGS_WITH_NO_VARIABLE or name in flag_rules.flags_without_variable:
        help = f"Pass {option}."
    else:
        help = f"Pass {option}, or set DBT_{name.upper()}."
    yield rules.FLAG_IGNORED.finding(f"dbt {invocation.engine.label} does not read {key} from {origin}", help)


def _check_target_path_key(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if the project's `target-path` is Jinja, which we cannot follow, or if v2 refuses it."""
    path = invocation.project.get("target-path")
    help = "Remove it, and pass --target-path or set DBT_TARGET_PATH."
    if isinstance(path, str) and "{" in path:
        message = f"target-path in {PROJECT_FILE} is Jinja, which is not rendered here: target_path may be wrong"
        yield rules.FLAG_IGNORED.finding(message, help)
    elif path not in (None, "target") and not invocation.is_v1:
        yield rules.FLAG_REFUSED.finding(f"dbt v2 refuses target-path in {PROJECT_FILE}", help, dbt_code="dbt1005")


def _check_warn_error(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if both `warn_error` and `warn_error_options` are set. On v2, the first must be true."""
    warn_error = invocation.resolve_setting("warn_error")
    options = invocation.resolve_setting("warn_error_options")
    if warn_error.origin == DEFAULT_ORIGIN or options.origin == DEFAULT_ORIGIN:
        return
    both = f"warn_error ({warn_error.origin}) together with warn_error_options ({options.origin})"
    if invocation.is_v1:
        yield rules.WARN_ERROR_CONFLICT.finding(f"dbt v1 refuses {both}", "Remove warn_error, even if it is false.")
    elif warn_error.value:
        help = "v1 refuses the pair. Keep warn_error_options alone."
        yield rules.WARN_ERROR_CONFLICT.finding(f"{both} makes every warning an error", help, severity="warning")


def _check_ignored_deferral_flags(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for `DBT_DEFER=false` on v2, and for `favor_state` without deferral. Neither has any effect."""
    defers = invocation.resolve_setting("defer").value
    if defers and not invocation.is_v1:
        variables = invocation.read_variables("defer")
        if variables and variables[0].value is False:
            message = f"dbt v2 defers although {variables[0].origin} is false"
            yield rules.FLAG_IGNORED.finding(message, "Only --no-defer turns deferral off.")
    favor_state = invocation.resolve_setting("favor_state")
    if favor_state.value and not defers:
        message = f"favor_state ({favor_state.origin}) does nothing, because deferral is off"
        help = "Add --defer." if invocation.is_v1 else "Remove --no-defer."
        yield rules.FLAG_IGNORED.finding(message, help)


def _check_deferral(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if the command needs a state and has none, or has one and may not defer to it."""
    defer = invocation.resolve_setting("defer")
    has_state = any(invocation.resolve_setting(name).value for name in STATE_FLAGS)
    if invocation.line.command == "clone":
        if not has_state:
            yield rules.DEFER_WITHOUT_STATE.finding("`dbt clone` needs a state to clone from", "Pass --state.")
    elif not has_state:
        asks_to_defer = defer.value and defer.origin != DEFAULT_ORIGIN
        if asks_to_defer and not invocation.uses_state_service:
            yield _report_defer_without_state(invocation, defer.origin)
    elif invocation.resolves_refs:
        if defer.value and not invocation.resolve_setting("favor_state").value:
            message = "without --favor-state, a parent that already exists in this target is used, not the state's"
            yield rules.DEFERRAL_PREFERS_TARGET.finding(message, "Only the warehouse knows which do.")
        elif not defer.value and defer.origin == DEFAULT_ORIGIN:
            message = "refs will not defer: dbt v1 needs --defer"
            yield rules.DEFERRAL_OFF.finding(message, "On v2 the same command defers.")


def _report_defer_without_state(invocation: Invocation, origin: str) -> Finding:
    """Return the finding for deferral that `origin` turns on with no state. It is an error only if dbt stops."""
    problem = f"{origin} turns deferral on, but no state is given"
    if invocation.is_v1 and invocation.resolves_refs:
        return rules.DEFER_WITHOUT_STATE.finding(f"{problem}: dbt v1 stops", "Pass --state.")
    message = f"{problem}: dbt goes on without deferral"
    return rules.DEFER_WITHOUT_STATE.finding(message, "Pass --state.", severity="warning")


def _report_selector_without_state(invocation: Invocation, selector: str) -> Finding:
    """Return the finding for a `state:` selector in a command that has no `--state`."""
    if invocation.uses_state_service:
        return _report_selector_left_to_service(invocation, selector)
    problem = f"{selector} has no state to compare with: dbt {invocation.engine.label}"
    help = "Pass --state."
    if invocation.find_given_values("defer_state"):
        help += " v1 does not compare with --defer-state."
    if invocation.flag_rules.refuses_stateless_selector:
        dbt_code = None if invocation.is_v1 else "dbt1600"
        return rules.SELECTOR_WITHOUT_STATE.finding(f"{problem} stops", help, dbt_code=dbt_code)
    message = f"{problem} reports success without comparing anything"
    return rules.SELECTOR_WITHOUT_STATE.finding(message, help, severity="warning")


def _report_selector_left_to_service(invocation: Invocation, selector: str) -> Finding:
    """Return the finding for a `state:` selector that the service dbt State must answer, in place of a manifest."""
    platform = mapping(invocation.project.get("dbt-cloud"))
    origin = invocation.manage_state.origin
    if not platform.get("project-id"):
        message = f"{selector} has no manifest, and dbt State ({origin}) answers only for a project that it knows"
        help = f"Set project-id under dbt-cloud: in {PROJECT_FILE}, or pass --state."
        return rules.SELECTOR_WITHOUT_STATE.finding(message, help, severity="warning")
    against = "the environment in defer-env-id" if platform.get("defer-env-id") else "each node's last run"
    message = f"{selector} needs no manifest: dbt State is on ({origin}), and dbt compares with {against}"
    return rules.SELECTOR_WITHOUT_STATE.finding(message, "Only the service knows what that selects.", severity="note")


def _check_comparison_flags(invocation: Invocation, *, has_state_selector: bool) -> Iterator[Finding]:
    """Yield a finding for each `state_modified_compare_` flag that has no effect, or that changes what is selected."""
    origin, block = invocation.flags_in_effect
    chosen = block.get(COMPARE_UNRENDERED)
    default = invocation.flag_rules.compare_unrendered  # This is None if the engine lacks the flag.
    in_vain = f"{COMPARE_UNRENDERED} is set in vain: dbt {invocation.engine.label}"
    if default is None:
        if chosen is not None:
            yield rules.FLAG_IGNORED.finding(f"{in_vain} does not have it")
    elif not invocation.is_v1:
        if chosen is not None and chosen is not True:
            yield rules.FLAG_IGNORED.finding(f"{in_vain} always compares unrendered values")
    elif chosen not in (None, default) or (has_state_selector and not default):
        if chosen is None:
            yield _report_compare_unrendered(DEFAULT_ORIGIN, is_on=default)
        else:
            yield _report_compare_unrendered(origin, is_on=chosen)

    if "state_modified_compare_vars" in block:
        message = "state_modified_compare_vars has no effect: no engine selects a node because a var changed"
        yield rules.FLAG_IGNORED.finding(message)


def _report_compare_unrendered(origin: str, *, is_on: bool) -> Finding:
    """Return the note that says whether v1 compares unrendered configs, and what follows from that."""
    if is_on:
        message = f"{COMPARE_UNRENDERED} is on ({origin})"
        effect = "does not count"
    else:
        message = f"{COMPARE_UNRENDERED} is off ({origin})"
        effect = "counts"
    meaning = f"A config that differs only by env_var or target {effect} as modified."
    return rules.COMPARISON_FLAG.finding(message, f"{meaning} Write the state with the same setting.")
