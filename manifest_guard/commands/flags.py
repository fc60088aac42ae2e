"""The `flags` command: works out and checks the state and deferral flags that one dbt command gets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import STATE_FLAGS
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.files import real_path
from manifest_guard.findings import Finding, worst_first
from manifest_guard.project.invocation import Invocation, Setting
from manifest_guard.project.paths import holds_manifest, names_a_file
from manifest_guard.project.selection import find_state_selector
from manifest_guard.rules.flags.environment import check_env_file, check_variables
from manifest_guard.rules.flags.options import check_options
from manifest_guard.rules.flags.settings import check_settings
from manifest_guard.rules.loading.unverified import check_borrowed_behaviour
from manifest_guard.rules.state import STATE_IS_TARGET
from manifest_guard.rules.state.place import report_missing_state, suggest_other_folder


@dataclass(frozen=True)
class FlagsResult:
    """The result of one `flags`."""

    engine: Engine
    flags: Mapping[str, Setting]
    """Each flag by its name, such as `defer_state`, with its value and where that came from."""
    findings: Sequence[Finding]


def resolve_flags(engine: str, arguments: Sequence[str]) -> FlagsResult:
    """Return the flags that `dbt ARGUMENTS` would get on the engine, in this environment and working folder."""
    invocation = Invocation(resolve_dbt_engine(engine), arguments)
    findings = [
        *check_env_file(invocation),
        *check_options(invocation),
        *check_variables(invocation),
        *check_settings(invocation),
        *_check_state_folders(invocation),
        *check_borrowed_behaviour(invocation.engine, "its flags are read"),
    ]
    distinct_findings = {finding.message: finding for finding in findings}.values()
    findings = [replace(finding, engines=(invocation.engine.name,)) for finding in distinct_findings]

    flags = invocation.resolve_settings()
    for name in STATE_FLAGS:
        # dbt wants a folder, so a flag that names a file gives it no state.
        if flags[name].value and names_a_file(flags[name].value):
            flags[name] = flags[name]._replace(value=None)
    return FlagsResult(invocation.engine, flags, worst_first(findings))


def _check_state_folders(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each state flag that names the target path, or a folder with no manifest."""
    target_path = invocation.resolve_setting("target_path").value
    needed_flags = _find_needed_state_flags(invocation)
    for name in STATE_FLAGS:
        given = invocation.find_given_values(name)
        state = invocation.resolve_setting(name)
        if not given or not state.value:
            continue
        if invocation.is_v1 and names_a_file(state.value):  # v1 refuses the flag itself, which is another finding.
            continue
        if real_path(state.value) == real_path(target_path):
            if invocation.line.command != "retry":  # `retry` is meant to read what the last run left there.
                message = f"{state.origin} is the target path, so dbt overwrites the state before it compares"
                yield STATE_IS_TARGET.finding(message, "Keep the state in a folder of its own.", severity="warning")
        elif not holds_manifest(state.value):
            hint = suggest_other_folder(invocation, str(given[0].value))
            if name in needed_flags:
                yield report_missing_state(state.value, [invocation.engine], hint=hint, targets=[target_path])
            else:
                finding = report_missing_state(state.value, [], hint=hint, targets=[target_path])
                yield replace(finding, severity="warning")


def _find_needed_state_flags(invocation: Invocation) -> set[str]:
    """Return which of `state` and `defer_state` name a manifest that this dbt command will want."""
    needed = set()
    if find_state_selector(invocation):
        needed.add("state")

    has_defer_state = bool(invocation.find_given_values("defer_state"))
    is_clone = invocation.line.command == "clone"
    if is_clone or (invocation.resolves_refs and invocation.resolve_setting("defer").value):
        if has_defer_state:
            needed.add("defer_state")
        else:
            needed.add("state")
    if not invocation.is_v1 and has_defer_state and not invocation.find_given_values("state"):
        needed.add("defer_state")
    return needed
