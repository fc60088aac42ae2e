"""Reading the arguments of a dbt command, as far as state and deferral need."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from manifest_guard.engines.flags import COMMANDS, FLAGS, GROUPS, ROOT, SELECTION_OPTIONS

_DEFAULT_COMMAND = "build"
_COMMAND_ALIASES = {"ls": "list", "source.snapshot-freshness": "source.freshness"}
_SHORT = {"-s": "--select", "-m": "--select", "-t": "--target", "-x": "--fail-fast"}
_LONG_ALIASES = {"--models": "--select", "--model": "--select"}
_TAKE_MANY = ("select", "exclude")
# Other options with a value that can pass for a command (`--log-level debug`) or an option (`--inline "-- why"`).
_OTHERS_WITH_VALUE = frozenset(
    f"--{name}"
    for name in ("log-level", "log-level-file", "log-format", "log-format-file", "log-path", "profile", "inline", "sql")
)
SPELLINGS = {f"--{name.replace('_', '-')}": name for name in (*FLAGS, *SELECTION_OPTIONS)}
SPELLINGS |= {
    f"--no-{spelling[2:]}": name for spelling, name in SPELLINGS.items() if name in FLAGS and FLAGS[name].switch
}


class Option(NamedTuple):
    spelling: str
    name: str | None
    """The flag that it sets; None for an option that is not followed here."""
    value: str | bool | None
    """None when it is malformed: a switch with a value, or an option without its own."""
    place: str
    """The command that it stands after."""

    @property
    def negated(self) -> bool:
        return self.value is False


class CommandLine(NamedTuple):
    command: str
    options: Sequence[Option]

    @property
    def places(self) -> list[str]:
        """The places where an option can stand, from left to right."""
        return list(dict.fromkeys((ROOT, self.command.partition(".")[0], self.command)))

    def named(self, name: str) -> list[Option]:
        return [option for option in self.options if option.name == name]


def parse_arguments(arguments: Sequence[str]) -> CommandLine:
    """Without a command, the options are taken as those of `dbt build`."""
    pending = deque(arguments)
    place, options = ROOT, []
    while pending:
        word = pending.popleft()
        if word.startswith("-"):
            options.append(_take_option(word, pending, place))
        elif place not in COMMANDS:
            command = word if place == ROOT else f"{place}.{word}"
            command = _COMMAND_ALIASES.get(command, command)
            place = command if command in COMMANDS | GROUPS else place
    if place == ROOT:
        return CommandLine(_DEFAULT_COMMAND, [option._replace(place=_DEFAULT_COMMAND) for option in options])
    return CommandLine(place, options)


def _take_option(word: str, pending: deque[str], place: str) -> Option:
    if word[:2] in _SHORT:
        spelling, attached = word[:2], word[2:] or None
    else:
        spelling, equals, text = word.partition("=")
        attached = text if equals else None
    name = SPELLINGS.get((_SHORT | _LONG_ALIASES).get(spelling, spelling))
    if name is None:
        if spelling in _OTHERS_WITH_VALUE and attached is None and pending:
            pending.popleft()
        return Option(spelling, None, attached, place)
    if name in FLAGS and FLAGS[name].switch:
        malformed = attached is not None and spelling not in _SHORT
        return Option(spelling, name, None if malformed else not spelling.startswith("--no-"), place)
    values = [] if attached is None else [attached]
    while pending and not pending[0].startswith("-") and (not values or (name in _TAKE_MANY and place != ROOT)):
        values.append(pending.popleft())
    return Option(spelling, name, " ".join(values) if values else None, place)
