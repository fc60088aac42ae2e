"""`flags`: what one dbt command will end up with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import STATE_FLAGS
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.files import real_path
from manifest_guard.findings import Finding, worst_first
from manifest_guard.project.invocation import Invocation, Setting, holds_manifest, names_a_file
from manifest_guard.project.selection import find_state_selector
from manifest_guard.rules.flags.environment import check_env_file, check_variables
from manifest_guard.rules.flags.options import check_options
from manifest_guard.rules.flags.settings import check_settings
from manifest_guard.rules.loading.unverified import report_borrowed_behaviour
from manifest_guard.rules.state import STATE_IS_TARGET
from manifest_guard.rules.state.place import report_missing_state, suggest_other_folder


@dataclass(frozen=True)
class FlagsResult:
    engine: Engine
    flags: Mapping[str, Setting]
    findings: Sequence[Finding]


def resolve_flags(engine: str, arguments: Sequence[str]) -> FlagsResult:
    invocation = Invocation(resolve_dbt_engine(engine), arguments)
    judges = (check_env_file, check_options, check_variables, check_settings, _state_findings)
    findings = {finding.message: finding for judge in judges for finding in judge(invocation)}
    findings |= {each.message: each for each in report_borrowed_behaviour(invocation.engine, "its flags are read")}
    flags = invocation.settings()
    for name in STATE_FLAGS:
        if flags[name].value and names_a_file(flags[name].value):
            flags[name] = flags[name]._replace(value=None)
    named = (replace(finding, engines=(invocation.engine.name,)) for finding in findings.values())
    return FlagsResult(invocation.engine, flags, worst_first(named))


def _state_findings(invocation: Invocation) -> Iterator[Finding]:
    target = invocation.setting("target_path").value
    needed = _needed_states(invocation)
    for name in STATE_FLAGS:
        given, state = invocation.given(name), invocation.setting(name)
        if not given or not state.value or (invocation.is_v1 and names_a_file(state.value)):
            continue
        if real_path(state.value) == real_path(target):
            if invocation.line.command != "retry":
                message = f"{state.origin} is the target path, so dbt overwrites the state before it compares"
                yield STATE_IS_TARGET.finding(message, "Keep the state in a folder of its own.", severity="warning")
        elif not holds_manifest(state.value):
            hint = suggest_other_folder(invocation, str(given[0].value))
            finding = report_missing_state(
                state.value, [invocation.engine] if name in needed else [], "", hint, [target]
            )
            yield finding if name in needed else replace(finding, severity="warning")


def _needed_states(invocation: Invocation) -> set[str]:
    """The state flags whose manifest this command will want."""
    has_defer_state = bool(invocation.given("defer_state"))
    needed = {"state"} if find_state_selector(invocation) else set()
    if invocation.line.command == "clone" or (invocation.resolves_refs and invocation.setting("defer").value):
        needed.add("defer_state" if has_defer_state else "state")
    if not invocation.is_v1 and has_defer_state and not invocation.given("state"):
        needed.add("defer_state")
    return needed
