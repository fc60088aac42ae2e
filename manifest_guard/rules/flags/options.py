"""The checks of what an engine refuses on its command line.

Only the options that bear on state and selection are followed. Any other has no `Option.name`, and may well be real.
Of those, only the side of the command on which they stand is checked.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from manifest_guard.engines.flags import COMMANDS, FLAGS, ROOT, is_behaviour_flag
from manifest_guard.findings import Finding
from manifest_guard.project.arguments import SPELLINGS, Option
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules import flags as rules

# How alike, from 0 to 1, an option must be to a followed one to count as a misspelling of it.
# No real option of any engine is this close to one that is followed.
_TYPO_LIKENESS = 0.9
# The same for a command. v2 has more commands than are followed, and none of them is this close to one that is.
_COMMAND_LIKENESS = 0.8
# For each family, the spellings that only the other family has.
_LACKED_SPELLINGS = {"v1": ("--no-warn-error",), "v2": ("--model",)}


def check_options(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each option that is unknown, malformed, misplaced or repeated."""
    yield from _check_command(invocation)
    for option in invocation.line.options:
        for find_fault in (_find_spelling_fault, _find_value_fault, _find_place_fault, _find_side_fault):
            if finding := find_fault(invocation, option):
                yield finding
                break
    if invocation.is_v1:
        yield from _check_both_sides_on_v1(invocation)
    else:
        yield from _check_repeats_on_v2(invocation)


def _check_command(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if a word that is no command stands where the command should."""
    if not invocation.line.stray_words:
        return
    word = invocation.line.stray_words[0]
    commands = sorted({command.partition(".")[0] for command in COMMANDS} | {"ls"})
    if " " in word.strip():
        help = "Give the dbt command as separate words, without quotes around the whole of it."
        yield rules.FLAG_REFUSED.finding("the dbt command is one word with spaces in it", help)
    elif nearest := get_close_matches(word, commands, n=1, cutoff=_COMMAND_LIKENESS):
        yield rules.FLAG_REFUSED.finding(f"dbt has no command {word}", f"Did you mean {nearest[0]}?")


def _find_spelling_fault(invocation: Invocation, option: Option) -> Finding | None:
    """Return a finding if the engine surely has no such option."""
    message = f"dbt {invocation.engine.label} has no option {option.spelling}"
    if option.spelling in _LACKED_SPELLINGS[invocation.engine.family]:
        return rules.FLAG_REFUSED.finding(message)
    if option.name:
        return None
    name = option.spelling.removeprefix("--").removeprefix("no-").replace("-", "_")
    if is_behaviour_flag(name):
        return rules.FLAG_REFUSED.finding(message, f"Set {name} under flags: in dbt_project.yml.")
    # Two swapped letters, as in `--staet`, cost a short option too much likeness, so anagrams are tried first.
    anagrams = [known for known in SPELLINGS if known.startswith("--") and sorted(known) == sorted(option.spelling)]
    suggestions = anagrams or get_close_matches(option.spelling, SPELLINGS, n=1, cutoff=_TYPO_LIKENESS)
    if suggestions:
        return rules.FLAG_REFUSED.finding(message, f"Did you mean {suggestions[0]}?")
    return None


def _find_value_fault(invocation: Invocation, option: Option) -> Finding | None:
    """Return a finding if a switch is given a value, or another option lacks one. Only v1 takes an empty value."""
    is_malformed = option.value is None or (option.value == "" and not invocation.is_v1)
    if not option.name or not is_malformed:
        return None
    if option.name in FLAGS and FLAGS[option.name].is_switch:
        switch = option.name.replace("_", "-")
        return rules.FLAG_REFUSED.finding(f"{option.spelling} takes no value", f"Write --{switch} or --no-{switch}.")
    help = "Is it given a shell variable that is not set?"
    return rules.FLAG_REFUSED.finding(f"{option.spelling} has no value", help)


def _find_place_fault(invocation: Invocation, option: Option) -> Finding | None:
    """Return a finding if the command does not take the option, or takes it only on its other side."""
    if not option.name or invocation.flag_rules.takes_option(option.name, option.place):
        return None
    label = invocation.engine.label
    command = invocation.line.command.replace(".", " ")
    places = invocation.find_places(option.name)
    if not places:
        return rules.FLAG_REFUSED.finding(f"`dbt {command}` has no option {option.spelling} on {label}", "Remove it.")
    side = "before" if places == [ROOT] else "after"
    message = f"dbt {label} takes {option.spelling} only {side} `{command}`"
    return rules.FLAG_MISPLACED.finding(message, "Move it there.")


def _find_side_fault(invocation: Invocation, option: Option) -> Finding | None:
    """Return a finding for any other option that cannot stand on its side of the command."""
    label = invocation.engine.label
    command = invocation.line.command.replace(".", " ")
    if option.runs_into_command:
        message = f"{option.spelling} takes every word after it, so dbt {label} finds no command"
        return rules.FLAG_MISPLACED.finding(message, f"Move it after `{command}`.")
    if option.spelling in invocation.flag_rules.after_command and option.place not in COMMANDS:
        message = f"dbt {label} does not take {option.spelling} before `{command}`"
        return rules.FLAG_MISPLACED.finding(message, "Move it after the command.")
    if option.spelling in invocation.flag_rules.before_command and option.place != ROOT:
        message = f"dbt {label} does not take {option.spelling} after `{command}`"
        return rules.FLAG_MISPLACED.finding(message, "Move it before the command.")
    return None


def _check_both_sides_on_v1(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each option that is given again on the other side of the command."""
    first_places: dict[str, str] = {}
    for option in invocation.line.options:
        name = option.name or option.spelling.lstrip("-").removeprefix("no-")
        if not invocation.flag_rules.takes_option(name, option.place):
            continue
        first_place = first_places.setdefault(name, option.place)
        if option.place != first_place:
            message = f"{option.spelling} is given both before and after the command"
            yield rules.FLAG_MISPLACED.finding(message, "dbt v1 takes it on one side only.")


def _check_repeats_on_v2(invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding for each option that is given twice in one place, and for `--selector` beside `--select`."""
    # v2 keeps `--x` and `--no-x` as two options.
    copies_by_option: dict[tuple[str | None, bool, str], list[Option]] = {}
    for option in invocation.line.options:
        if option.name in FLAGS or option.name == "selector":
            copies_by_option.setdefault((option.name, option.is_negated, option.place), []).append(option)
    for copies in copies_by_option.values():
        if len(copies) > 1:
            message = f"{copies[0].spelling} is given more than once"
            yield rules.FLAG_REFUSED.finding(message, "dbt v2 refuses that, where v1 takes the last.")
    if invocation.line.find_options("selector") and invocation.line.find_options("select"):
        yield rules.FLAG_REFUSED.finding("dbt v2 refuses --selector together with --select", "Keep one of them.")
