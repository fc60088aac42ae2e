"""What an engine refuses on its command line."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from manifest_guard.engines.flags import FLAGS, ROOT, is_behaviour_flag
from manifest_guard.findings import Finding
from manifest_guard.project.arguments import SPELLINGS, Option
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules import flags as rules

# No real option of any engine is this close to one that is followed here.
_TYPO_LIKENESS = 0.9
_LACKING = {"v1": ("--no-warn-error",), "v2": ("--model",)}


def check_options(invocation: Invocation) -> Iterator[Finding]:
    for option in invocation.line.options:
        if finding := _unknown(invocation, option) or _malformed(invocation, option) or _misplaced(invocation, option):
            yield finding
    yield from _on_both_sides(invocation) if invocation.is_v1 else _repeated(invocation)


def _unknown(invocation: Invocation, option: Option) -> Finding | None:
    message = f"dbt {invocation.engine.label} has no option {option.spelling}"
    if option.spelling in _LACKING[invocation.engine.family]:
        return rules.FLAG_REFUSED.finding(message)
    if option.name:
        return None
    name = option.spelling.removeprefix("--").removeprefix("no-").replace("-", "_")
    if is_behaviour_flag(name):
        return rules.FLAG_REFUSED.finding(message, f"Set {name} under flags: in dbt_project.yml.")
    transposed = [known for known in SPELLINGS if known.startswith("--") and sorted(known) == sorted(option.spelling)]
    if meant := transposed or get_close_matches(option.spelling, SPELLINGS, 1, _TYPO_LIKENESS):
        return rules.FLAG_REFUSED.finding(message, f"Did you mean {meant[0]}?")
    return None


def _malformed(invocation: Invocation, option: Option) -> Finding | None:
    if not option.name or (option.value is not None and (option.value != "" or invocation.is_v1)):
        return None
    if option.name in FLAGS and FLAGS[option.name].switch:
        bare = option.name.replace("_", "-")
        return rules.FLAG_REFUSED.finding(f"{option.spelling} takes no value", f"Write --{bare} or --no-{bare}.")
    return rules.FLAG_REFUSED.finding(
        f"{option.spelling} has no value", "Is it given a shell variable that is not set?"
    )


def _misplaced(invocation: Invocation, option: Option) -> Finding | None:
    if not option.name or invocation.flag_rules.takes(option.name, option.place):
        return None
    engine, command = invocation.engine.label, invocation.line.command.replace(".", " ")
    places = invocation.places_of(option.name)
    if not places:
        return rules.FLAG_REFUSED.finding(f"`dbt {command}` has no option {option.spelling} on {engine}", "Remove it.")
    side = "before" if places == [ROOT] else "after"
    return rules.FLAG_MISPLACED.finding(
        f"dbt {engine} takes {option.spelling} only {side} `{command}`", "Move it there."
    )


def _on_both_sides(invocation: Invocation) -> Iterator[Finding]:
    first_places: dict[str, str] = {}
    for option in invocation.line.options:
        name = option.name or option.spelling.lstrip("-").removeprefix("no-")
        if (
            invocation.flag_rules.takes(name, option.place)
            and first_places.setdefault(name, option.place) != option.place
        ):
            message = f"{option.spelling} is given both before and after the command"
            yield rules.FLAG_MISPLACED.finding(message, "dbt v1 takes it on one side only.")


def _repeated(invocation: Invocation) -> Iterator[Finding]:
    options = [option for option in invocation.line.options if option.name in (*FLAGS, "selector")]
    times = Counter((option.name, option.negated, option.place) for option in options)
    for option in options:
        if times.pop((option.name, option.negated, option.place), 1) > 1:
            message = f"{option.spelling} is given more than once"
            yield rules.FLAG_REFUSED.finding(message, "dbt v2 refuses that, where v1 takes the last.")
    if invocation.line.named("selector") and invocation.line.named("select"):
        yield rules.FLAG_REFUSED.finding("dbt v2 refuses --selector together with --select", "Keep one of them.")
