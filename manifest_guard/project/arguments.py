"""Parses the arguments of a dbt command, as far as state and deferral need.

An option's "place" is the command that it stands after. In `dbt --defer docs generate --state prod`, the place of
`--defer` is `ROOT`, and that of `--state` is `docs.generate`.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from manifest_guard.engines.flags import COMMAND_GROUPS, COMMANDS, FLAGS, ROOT, SELECTION_OPTIONS

_DEFAULT_COMMAND = "build"
_COMMAND_ALIASES = {"ls": "list", "source.snapshot-freshness": "source.freshness"}
_SHORT_OPTIONS = {"-s": "--select", "-m": "--select", "-t": "--target", "-x": "--fail-fast"}
_OPTION_ALIASES = _SHORT_OPTIONS | {"--models": "--select", "--model": "--select"}
_TAKE_SEVERAL_VALUES = ("select", "exclude")
# Other options with a value that can pass for a command (`--log-level debug`) or an option (`--inline "-- why"`).
_OTHERS_WITH_VALUE = (
    "--exclude-resource-type", "--exclude-resource-types", "--inline", "--log-format", "--log-format-file",
    "--log-level", "--log-level-file", "--log-path", "--profile", "--resource-type", "--resource-types", "--sql",
)  # fmt: skip
_SWITCHES = [name for name, flag in FLAGS.items() if flag.is_switch]

SPELLINGS = {
    **{f"--{name.replace('_', '-')}": name for name in (*FLAGS, *SELECTION_OPTIONS)},
    **{f"--no-{name.replace('_', '-')}": name for name in _SWITCHES},
}
"""The flag that each long option sets, such as `favor_state` for `--favor-state` and `--no-favor-state`."""


class Option(NamedTuple):
    """One option of a dbt command, with its value."""

    spelling: str
    """The option as it was typed, such as `-s` or `--no-defer`."""
    name: str | None
    """The flag that it sets; None for an option that is not followed here."""
    value: str | bool | None
    """None when it is malformed: a switch with a value, or an option without its own."""
    place: str
    """The command that it stands after."""
    runs_into_command: bool = False
    """Whether it takes several values and the command follows them, so that dbt would take that for one more."""

    @property
    def is_negated(self) -> bool:
        """Whether it turns a switch off, as `--no-defer` does."""
        return self.value is False


class CommandLine(NamedTuple):
    """A parsed dbt command. A subcommand follows its group after a dot, as in `source.freshness`."""

    command: str
    options: Sequence[Option]
    stray_words: Sequence[str] = ()
    """If it has no command, the words that are neither options nor their values."""

    @property
    def places(self) -> list[str]:
        """The places where an option can stand, from left to right."""
        group = self.command.partition(".")[0]
        return list(dict.fromkeys((ROOT, group, self.command)))

    def find_options(self, name: str) -> list[Option]:
        """Return the options that set a flag, in the order in which they were typed."""
        return [option for option in self.options if option.name == name]


def parse_arguments(arguments: Sequence[str]) -> CommandLine:
    """Parse the words that follow `dbt`. Without a command, the options are taken as those of `dbt build`."""
    pending = deque(arguments)
    place = ROOT
    options: list[Option] = []
    stray_words = []
    while pending:
        word = pending.popleft()
        if word.startswith("-"):
            options.append(_take_option(word, pending, place))
        elif place not in COMMANDS:
            place = _find_command(word, place) or place
            if not options or options[-1].name:  # Any other option may be one that takes this word.
                stray_words.append(word)
    if place == ROOT:
        options = [option._replace(place=_DEFAULT_COMMAND) for option in options]
        return CommandLine(_DEFAULT_COMMAND, options, [word for word in stray_words if word != ROOT])
    return CommandLine(place, options)


def _find_command(word: str, place: str) -> str | None:
    """Return the command or the group that a word names at this place, if any."""
    command = word if place == ROOT else f"{place}.{word}"
    command = _COMMAND_ALIASES.get(command, command)
    if command in COMMANDS or command in COMMAND_GROUPS:
        return command
    return None


def _take_option(word: str, pending: deque[str], place: str) -> Option:
    """Return the option that starts with `word`, and take its values off the front of `pending`."""
    spelling, attached = _split_attached_value(word)
    name = SPELLINGS.get(_OPTION_ALIASES.get(spelling, spelling))
    if name is None:
        if spelling in _OTHERS_WITH_VALUE and attached is None and pending:
            pending.popleft()
        return Option(spelling, None, attached, place)

    if name in _SWITCHES:
        if attached is not None and spelling not in _SHORT_OPTIONS:
            return Option(spelling, name, None, place)
        is_on = not spelling.startswith("--no-")
        return Option(spelling, name, is_on, place)

    values = [] if attached is None else [attached]
    takes_several = name in _TAKE_SEVERAL_VALUES
    while pending and not pending[0].startswith("-") and (takes_several or not values):
        if values and _find_command(pending[0], place):
            return Option(spelling, name, " ".join(values), place, runs_into_command=attached is None)
        values.append(pending.popleft())
    if not values:
        return Option(spelling, name, None, place)
    return Option(spelling, name, " ".join(values), place)


def _split_attached_value(word: str) -> tuple[str, str | None]:
    """Split `--state=prod` or `-tci` into the option and its value. The value is None if the word holds none."""
    if word[:2] in _SHORT_OPTIONS:
        return word[:2], word[2:] or None
    spelling, equals, value = word.partition("=")
    if not equals:
        return spelling, None
    return spelling, value
