"""What is wrong with the values that the flags end up with, and with the files that set them."""

from collections.abc import Iterator

from manifest_guard.engines.flags import COMPARE_UNRENDERED, FLAGS, INDIRECT_SELECTIONS, STATE_FLAGS
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.invocation import DEFAULT, Invocation, names_a_file
from manifest_guard.project.selection import find_state_selector
from manifest_guard.rules import flags as rules
from manifest_guard.words import as_json


def check_settings(invocation: Invocation) -> Iterator[Finding]:
    for judge in (_values, _flag_blocks, _target_path_key, _warn_error, _overlooked, _deferral, _comparison):
        yield from judge(invocation)


def _needs_profile(invocation: Invocation) -> bool:
    return invocation.line.command not in ("clean", "debug", "deps", "init")


def _values(invocation: Invocation) -> Iterator[Finding]:
    project, profiles = map(invocation.setting, ("project_dir", "profiles_dir"))
    if project.origin != DEFAULT and not (project.value / PROJECT_FILE).is_file():
        yield rules.FLAG_REFUSED.finding(f"{project.origin} names {project.value}, which has no {PROJECT_FILE}")
    if invocation.is_v1 and _needs_profile(invocation) and profiles.value and not profiles.value.exists():
        yield rules.FLAG_REFUSED.finding(f"{profiles.origin} names {profiles.value}, which does not exist")
    name = "indirect_selection"
    for given in (*invocation.given(name)[:1], *invocation.parsed_variables(name)):
        if given.value != "" and str(given.value).lower() not in INDIRECT_SELECTIONS:
            found = "an unknown mode" if given.may_be_secret else as_json(str(given.value))
            help = f"Write one of {', '.join(INDIRECT_SELECTIONS)}."
            yield rules.FLAG_REFUSED.finding(f"{given.origin} sets {name} to {found}", help)
    for option in (option for name in STATE_FLAGS for option in invocation.line.named(name)[-1:]):
        if invocation.is_v1 and option.value and names_a_file(invocation.project_dir / str(option.value)):
            message = f"{option.spelling} names a file, and dbt wants its folder"
            yield rules.FLAG_REFUSED.finding(message, "Leave out the file name.")


def _flag_blocks(invocation: Invocation) -> Iterator[Finding]:
    if len(invocation.flag_blocks) > 1:
        message = f"dbt v1 refuses flags: in {PROJECT_FILE} together with config: in profiles.yml"
        yield rules.FLAG_REFUSED.finding(message, "Move everything to flags:.")
    if not invocation.is_v1 and _needs_profile(invocation) and "config" in invocation.profiles:
        help = f"Move its keys to flags: in {PROJECT_FILE}."
        yield rules.FLAG_REFUSED.finding("dbt v2 refuses config: in profiles.yml", help, dbt_code="dbt1005")
    for origin, block in invocation.flag_blocks.items():
        for key in invocation.mistyped_flags(block):
            message = f"{key} is {as_json(str(block[key]))}, of the wrong type, so dbt v1 ignores all {origin}"
            yield rules.FLAG_IGNORED.finding(message, "Write booleans without quotes. Jinja is not rendered there.")
        for key in block:
            name = str(key).replace("-", "_")
            if name in FLAGS and name not in invocation.flag_rules.project_flags:
                help = f"Pass --{name.replace('_', '-')}, or set DBT_{name.upper()}."
                if name == "defer" and not invocation.is_v1:
                    help = "v2 defers to any state unless it is given --no-defer."
                yield rules.FLAG_IGNORED.finding(
                    f"dbt {invocation.engine.label} does not read {key} from {origin}", help
                )


def _target_path_key(invocation: Invocation) -> Iterator[Finding]:
    path = invocation.project.get("target-path")
    help = "Remove it, and pass --target-path or set DBT_TARGET_PATH."
    if isinstance(path, str) and "{" in path:
        message = f"target-path in {PROJECT_FILE} is Jinja, which is not rendered here: target_path may be wrong"
        yield rules.FLAG_IGNORED.finding(message, help)
    elif path not in (None, "target") and not invocation.is_v1:
        yield rules.FLAG_REFUSED.finding(f"dbt v2 refuses target-path in {PROJECT_FILE}", help, dbt_code="dbt1005")


def _warn_error(invocation: Invocation) -> Iterator[Finding]:
    switch, options = invocation.setting("warn_error"), invocation.setting("warn_error_options")
    if DEFAULT in (switch.origin, options.origin):
        return
    both = f"warn_error ({switch.origin}) together with warn_error_options ({options.origin})"
    if invocation.is_v1:
        yield rules.WARN_ERROR_CONFLICT.finding(f"dbt v1 refuses {both}", "Remove warn_error, even if it is false.")
    elif switch.value:
        help = "v1 refuses the pair. Keep warn_error_options alone."
        yield rules.WARN_ERROR_CONFLICT.finding(f"{both} makes every warning an error", help, severity="warning")


def _overlooked(invocation: Invocation) -> Iterator[Finding]:
    defer, favor_state = invocation.setting("defer"), invocation.setting("favor_state")
    if not invocation.is_v1 and defer.value:
        for given in invocation.variables("defer")[:1]:
            if given.value is False:
                message = f"dbt v2 defers although {given.origin} is false"
                yield rules.FLAG_IGNORED.finding(message, "Only --no-defer turns deferral off.")
    if favor_state.value and not defer.value:
        message = f"favor_state ({favor_state.origin}) does nothing, because deferral is off"
        yield rules.FLAG_IGNORED.finding(message, "Add --defer." if invocation.is_v1 else "Remove --no-defer.")


def _deferral(invocation: Invocation) -> Iterator[Finding]:
    command, defer = invocation.line.command, invocation.setting("defer")
    state = any(invocation.setting(name).value for name in STATE_FLAGS)
    if command == "clone":
        if not state:
            yield rules.DEFER_WITHOUT_STATE.finding("`dbt clone` needs a state to clone from", "Pass --state.")
    elif not state and defer.value and defer.origin != DEFAULT and not invocation.uses_state_service:
        stops = invocation.is_v1 and invocation.resolves_refs
        effect = "dbt v1 stops" if stops else "dbt goes on without deferral"
        message = f"{defer.origin} turns deferral on, but no state is given: {effect}"
        yield rules.DEFER_WITHOUT_STATE.finding(message, "Pass --state.", severity="error" if stops else "warning")
    elif state and invocation.resolves_refs:
        if defer.value and not invocation.setting("favor_state").value:
            message = "without --favor-state, a parent that already exists in this target is used, not the state's"
            yield rules.DEFERRAL_PREFERS_TARGET.finding(message, "Only the warehouse knows which do.")
        elif not defer.value and defer.origin == DEFAULT:
            yield rules.DEFERRAL_OFF.finding(
                "refs will not defer: dbt v1 needs --defer", "On v2 the same command defers."
            )


def _answered_by_the_service(invocation: Invocation, selector: str) -> Finding:
    platform, origin = mapping(invocation.project.get("dbt-cloud")), invocation.manage_state.origin
    if not platform.get("project-id"):
        message = f"{selector} has no manifest, and dbt State ({origin}) answers only for a project that it knows"
        help = f"Set project-id under dbt-cloud: in {PROJECT_FILE}, or pass --state."
        return rules.SELECTOR_WITHOUT_STATE.finding(message, help, severity="warning")
    against = "the environment in defer-env-id" if platform.get("defer-env-id") else "each node's last run"
    message = f"{selector} needs no manifest: dbt State is on ({origin}), and dbt compares with {against}"
    return rules.SELECTOR_WITHOUT_STATE.finding(message, "Only the service knows what that selects.", severity="note")


def _comparison(invocation: Invocation) -> Iterator[Finding]:
    selector = find_state_selector(invocation)
    is_stateless = invocation.setting("state").origin == DEFAULT
    if selector and is_stateless and invocation.uses_state_service:
        yield _answered_by_the_service(invocation, selector)
    elif selector and is_stateless:
        stops = invocation.flag_rules.refuses_stateless_selector
        effect = "stops" if stops else "reports success without comparing anything"
        yield rules.SELECTOR_WITHOUT_STATE.finding(
            f"{selector} has no state to compare with: dbt {invocation.engine.label} {effect}",
            "Pass --state." + (" v1 does not compare with --defer-state." if invocation.given("defer_state") else ""),
            severity="error" if stops else "warning",
            dbt_code="dbt1600" if stops and not invocation.is_v1 else None,
        )
    origin, block = invocation.flags_in_effect
    chosen, default = block.get(COMPARE_UNRENDERED), invocation.flag_rules.compare_unrendered
    if chosen is not None and (default is None or (not invocation.is_v1 and chosen is not True)):
        ruling = "does not have it" if default is None else "always compares unrendered values"
        yield rules.FLAG_IGNORED.finding(f"{COMPARE_UNRENDERED} is set in vain: dbt {invocation.engine.label} {ruling}")
    elif invocation.is_v1 and default is not None and (chosen not in (None, default) or (selector and not default)):
        is_on = default if chosen is None else chosen
        effect = "does not count" if is_on else "counts"
        yield rules.COMPARISON_FLAG.finding(
            f"{COMPARE_UNRENDERED} is {'on' if is_on else 'off'} ({DEFAULT if chosen is None else origin})",
            f"A config that differs only by env_var or target {effect} as modified. "
            "Write the state with the same setting.",
        )
    if "state_modified_compare_vars" in block:
        message = "state_modified_compare_vars has no effect: no engine selects a node because a var changed"
        yield rules.FLAG_IGNORED.finding(message)
