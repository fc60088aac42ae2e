"""Works out the value that each flag of one dbt command ends up with, and where it came from.

A flag can be set by an option, by a variable in the shell or in `.env`, or by a key in one of dbt's files. The engines
differ in which of these they read, and in which one wins. `Invocation` follows one engine.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import (
    COMPARE_UNRENDERED,
    FLAGS,
    MANAGE_STATE,
    NEW_PREFIX,
    ROOT,
    SELECTING_COMMANDS,
    STATE_FLAGS,
    V1_PROJECT_FLAG_TYPES,
)
from manifest_guard.errors import without_url_secrets
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.arguments import parse_arguments
from manifest_guard.project.discovery import PROJECT_FILE, find_project, read_mapping
from manifest_guard.project.environment import ENV_FILE, EnvFile, read_env_file

DEFAULT_ORIGIN = "default"
"""The origin of a value that nothing sets."""

_USER_SETTINGS = "~/.dbt/user_settings.yml"
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes", "on"), True),
    **dict.fromkeys(("0", "f", "false", "n", "no", "off"), False),
}
_PATH_FLAGS = (*STATE_FLAGS, "target_path", "project_dir", "profiles_dir")
# v2 keeps --x and --no-x as two switches. For these flags the second wins; for the others, the first.
_V2_NEGATION_WINS = ("defer", "favor_state", "write_json")


class GivenValue(NamedTuple):
    """A value that one option, variable or key in a file gives to a flag."""

    origin: str
    """What gives it, as the user is told: `--state`, `DBT_STATE in .env` or `flags in dbt_project.yml`."""
    value: Any
    is_option: bool = False
    """Whether an option on the command line gives it."""
    variable: str = ""
    """The name of the variable that gives it, from the shell or from `.env`, if one does."""
    may_be_secret: bool = False
    """Whether it comes from `.env`, where a stray quote or `$` can put a password into any variable's value."""


class Setting(NamedTuple):
    """The value of a flag as dbt will see it, and its origin. A path is absolute."""

    value: Any
    origin: str
    overrode: Sequence[GivenValue] = ()
    """The other values that were given, and lost."""
    winner: GivenValue | None = None
    """The value that won, as it was given."""


class Invocation:
    """A dbt command as one engine would run it: with these arguments, in this environment and this working folder.

    Methods take a flag by its name in `FLAGS`, such as `favor_state`.
    """

    def __init__(self, engine: Engine, arguments: Sequence[str] = ()) -> None:
        self.engine = engine
        self.is_v1 = engine.family == "v1"
        self.flag_rules = engine.flag_rules
        self.line = parse_arguments([without_url_secrets(word) for word in arguments])

    # These say what the flags end up as.

    def resolve_settings(self) -> dict[str, Setting]:
        """Return the setting of every flag that is followed for this engine, by name."""
        # v2's partial parsing is another feature, which half a dozen options turn on.
        settings = {name: self.resolve_setting(name) for name in FLAGS if self.is_v1 or name != "partial_parse"}
        if self.flag_rules.compare_unrendered is not None:
            origin, block = self.flags_in_effect
            if self.is_v1 and block.get(COMPARE_UNRENDERED) is not None:
                settings[COMPARE_UNRENDERED] = Setting(block[COMPARE_UNRENDERED], origin)
            else:
                settings[COMPARE_UNRENDERED] = Setting(self.flag_rules.compare_unrendered, DEFAULT_ORIGIN)
        if not self.is_v1:
            settings[MANAGE_STATE] = self.manage_state
        return settings

    def resolve_setting(self, name: str) -> Setting:
        """Return the value that a flag ends up with, where it came from, and what it overrode."""
        given = self.find_given_values(name)
        if not self.is_v1:
            if name == "defer" and not any(option.is_negated for option in self.line.find_options(name)):
                # v2 defers by default, and only `--no-defer` stops it. So whatever is true goes to the front.
                given = sorted([*given, GivenValue(DEFAULT_ORIGIN, True)], key=lambda offer: offer.value is not True)
            elif name == "state" and not given:
                given = self.find_given_values("defer_state")
        winner, *losers = given or [GivenValue(DEFAULT_ORIGIN, FLAGS[name].default)]
        overridden = [loser for loser in losers if loser.origin != DEFAULT_ORIGIN]
        return Setting(self._resolve_value(name, winner), winner.origin, overridden, winner)

    @cached_property
    def manage_state(self) -> Setting:
        """The flag that makes v2 use the service dbt State. A variable that is not a boolean keeps its text."""
        given = []
        typed = {option.spelling for option in self.line.options}
        if "--no-manage-state" in typed:
            given.append(GivenValue("--no-manage-state", False, is_option=True))
        if "--manage-state" in typed:
            given.append(GivenValue("--manage-state", True, is_option=True))
        variable = self._read_variable(NEW_PREFIX + MANAGE_STATE.upper())
        if variable.value is not None:
            given.append(variable._replace(value=_BOOLEANS.get(variable.value.lower(), variable.value)))
        for origin, block in (self.flags_in_effect, (_USER_SETTINGS, self._user_flags)):
            if isinstance(block.get(MANAGE_STATE), bool):
                given.append(GivenValue(origin, block[MANAGE_STATE]))
        winner, *losers = given or [GivenValue(DEFAULT_ORIGIN, False)]
        return Setting(winner.value, winner.origin, losers, winner)

    @property
    def uses_state_service(self) -> bool:
        """Whether dbt State is turned on, in an engine where it can answer a `state:` selector."""
        return self.flag_rules.has_state_service and self.manage_state.value is True

    @property
    def resolves_refs(self) -> bool:
        """Whether the command resolves `ref()`, so that deferral, when it is on, has anything to act on."""
        return self.line.command in SELECTING_COMMANDS - {"list", "clone"} and bool(self.find_places("defer"))

    @property
    def rereads_code(self) -> bool:
        """Whether the project leaves on the flag under which 1.12 parses the code in another version's state."""
        return mapping(self.project.get("flags")).get(COMPARE_UNRENDERED) is not False

    def _resolve_value(self, name: str, given: GivenValue) -> Any:
        """Return the winning value as dbt uses it: a switch as a boolean, and a path made absolute."""
        if FLAGS[name].is_switch:
            return bool(given.value)
        if name == "project_dir" and given.value is None:
            return find_project() or Path.cwd()
        if given.value is None or name not in _PATH_FLAGS:
            return given.value
        if name in STATE_FLAGS and self.is_v1:
            is_relative_to_project = not given.variable.endswith(FLAGS["state"].legacy_variable)
        else:
            is_relative_to_project = name == "target_path"
        base = self.project_dir if is_relative_to_project else Path.cwd()
        return Path(os.path.normpath(base / str(given.value)))

    # These say what sets a flag, and in which order of precedence.

    def find_given_values(self, name: str) -> list[GivenValue]:
        """Return everything that sets a flag and that the engine reads, the winner first."""
        if not self.find_places(name):
            return self._read_target_path_key(name)
        options = [option for option in reversed(self.line.find_options(name)) if option.value is not None]
        typed = [GivenValue(option.spelling, option.value, is_option=True) for option in options]
        variables = self.read_variables(name)
        from_files = self._read_flag_blocks(name) + self._read_target_path_key(name)
        if not self.is_v1 and FLAGS[name].is_switch:
            return self._order_v2_switch(name, typed + variables) + from_files
        if name in self.flag_rules.weak_options:
            # Such an option wins only if it stands before the command and its variable is set too.
            option_wins = bool(variables) and any(option.place == ROOT for option in options)
            if not option_wins:
                return variables + from_files + typed
        return self.read_legacy_variables(name) + typed + variables + from_files

    def find_places(self, name: str) -> list[str]:
        """Return the places of this command line at which the engine takes a flag's option."""
        return [place for place in self.line.places if self.flag_rules.takes_option(name, place)]

    def _order_v2_switch(self, name: str, given: list[GivenValue]) -> list[GivenValue]:
        """Put the winner first, as v2 chooses it between `--x` and `--no-x`, which it keeps as two switches."""
        negations = [offer for offer in given if offer.origin.startswith("--no-")]
        negating = self._read_negating_variables(name)
        if negating and negating[0].value:
            negations.append(negating[0]._replace(value=False))
        others = [offer for offer in given if offer not in negations]
        is_on = bool(others) and others[0].value is True
        if is_on and name not in _V2_NEGATION_WINS:
            return others + negations
        return negations + others

    # These read the variables.

    def read_variables(self, name: str) -> list[GivenValue]:
        """Return the variables that set a flag under its present name, the winner first."""
        if name in self.flag_rules.flags_without_variable:
            return []
        return self._read_variables(name.upper(), is_switch=FLAGS[name].is_switch)

    def read_legacy_variables(self, name: str) -> list[GivenValue]:
        """Return the variables that set a flag under the name that it had before dbt 1.5. Only v1 reads them."""
        flag = FLAGS[name]
        if not self.is_v1 or not flag.legacy_variable:
            return []
        variables = self._read_variables(flag.legacy_variable, is_switch=flag.is_switch)
        if name == "favor_state":  # dbt never parses DBT_FAVOR_STATE_MODE, so even "false" turns it on.
            return [variable._replace(value=True) for variable in variables]
        return variables

    def find_parsed_variables(self, name: str) -> list[GivenValue]:
        """Return the variables of a flag that dbt parses, where a bad value stops it even if something else wins.

        dbt parses the variable at each place that takes the option and was not given it.
        """
        parsed = self.read_legacy_variables(name)[:1]
        if not self._is_variable_skipped(name, negated=True):
            parsed += self._read_negating_variables(name)[:1]
        if not self._is_variable_skipped(name, negated=False):
            parsed += self.read_variables(name)[:1]
        return parsed

    @cached_property
    def env_file(self) -> EnvFile:
        """What the engine takes from `.env`, which is nothing for one that does not load it."""
        if not self.flag_rules.reads_env_file:
            return EnvFile()
        return read_env_file(is_v1=self.is_v1)

    @cached_property
    def environment(self) -> dict[str, str]:
        """The shell's variables, and those of dbt's that `.env` adds."""
        return {**self.env_file.variables, **os.environ}

    def _is_variable_skipped(self, name: str, *, negated: bool) -> bool:
        """Return True if options keep dbt from parsing a flag's variable, or with `negated` that of its `--no-`."""
        typed_places = {
            option.place for option in self.line.find_options(name) if self.is_v1 or option.is_negated == negated
        }
        if name == "target" and typed_places:
            return True
        return typed_places.issuperset(self.find_places(name))

    def _read_negating_variables(self, name: str) -> list[GivenValue]:
        """Return the variables of a flag's `--no-` option. Only v2's `--no-favor-state` has any."""
        if self.is_v1 or name != "favor_state":
            return []
        return self._read_variables("NO_FAVOR_STATE", is_switch=True)

    def _read_variables(self, suffix: str, *, is_switch: bool) -> list[GivenValue]:
        """Return the variable under each prefix that the engine reads, where it is set, the winner first.

        A switch becomes a boolean if it spells one, and otherwise keeps its text.
        """
        variables = []
        for prefix in self.flag_rules.prefixes:
            variable = self._read_variable(prefix + suffix)
            value = variable.value
            if value is None or (value == "" and self.is_v1):  # v1 takes an empty variable as unset.
                continue
            value = without_url_secrets(value)
            if is_switch:
                word = value.strip() if self.is_v1 else value
                value = _BOOLEANS.get(word.lower(), value)
            variables.append(variable._replace(value=value))
        return variables

    def _read_variable(self, variable: str) -> GivenValue:
        """Return a variable's text and origin. The value is None if it is not set."""
        value = self.environment.get(variable)
        if variable in os.environ:
            return GivenValue(variable, value, variable=variable)
        return GivenValue(f"{variable} in {ENV_FILE}", value, variable=variable, may_be_secret=True)

    # These read dbt's files.

    @cached_property
    def project_dir(self) -> Path:
        """The absolute path of the project that the command runs on."""
        return Path(self.resolve_setting("project_dir").value)

    @cached_property
    def project(self) -> dict[Any, Any]:
        """The contents of `dbt_project.yml`, with no Jinja rendered."""
        return read_mapping(self.project_dir / PROJECT_FILE)

    @cached_property
    def profiles(self) -> dict[Any, Any]:
        """The contents of the `profiles.yml` that the command reads, with no Jinja rendered."""
        if Path("profiles.yml").exists():
            default_folder = Path.cwd()
        else:
            default_folder = _find_dbt_home()
        folder = self.resolve_setting("profiles_dir").value or default_folder
        return read_mapping(folder / "profiles.yml")

    @cached_property
    def flag_blocks(self) -> dict[str, dict[Any, Any]]:
        """The blocks that set flags, by origin: the project's `flags:`, then on v1 the older `config:` of profiles."""
        blocks = {f"flags in {PROJECT_FILE}": mapping(self.project.get("flags"))}
        if self.is_v1:
            blocks["config in profiles.yml"] = mapping(self.profiles.get("config"))
        return {origin: block for origin, block in blocks.items() if block}

    @property
    def flags_in_effect(self) -> tuple[str, dict[Any, Any]]:
        """The origin and the flags of the first of `flag_blocks`. One value of a wrong type makes v1 drop them all."""
        if not self.flag_blocks:
            return "", {}
        origin, block = next(iter(self.flag_blocks.items()))
        if self.find_mistyped_flags(block):
            return origin, {}
        return origin, block

    def find_mistyped_flags(self, block: dict[Any, Any]) -> list[str]:
        """Return the flags of a block whose value has a type that v1 does not take. For v2 there are none."""
        if not self.is_v1:
            return []
        types = dict(V1_PROJECT_FLAG_TYPES)
        if self.flag_rules.compare_unrendered is not None:
            types[COMPARE_UNRENDERED] = bool
        return [name for name, kind in types.items() if block.get(name) is not None and type(block[name]) is not kind]

    @cached_property
    def _user_flags(self) -> dict[Any, Any]:
        return mapping(read_mapping(_find_dbt_home() / "user_settings.yml").get("flags"))

    def _read_flag_blocks(self, name: str) -> list[GivenValue]:
        """Return a flag's value in the block that is in effect, then in the user's settings, where these count."""
        given = []
        if name in self.flag_rules.project_flags:
            origin, block = self.flags_in_effect
            if block.get(name) is not None:
                given.append(GivenValue(origin, block[name]))
        if self.flag_rules.reads_user_settings and self._user_flags.get(name) is not None:
            given.append(GivenValue(_USER_SETTINGS, self._user_flags[name]))
        return given

    def _read_target_path_key(self, name: str) -> list[GivenValue]:
        """Return the project's `target-path`, if that is the flag, the engine is v1, and the path has no Jinja."""
        if name != "target_path" or not self.is_v1:
            return []
        path = self.project.get("target-path")
        if not isinstance(path, str) or "{" in path:
            return []
        return [GivenValue(f"target-path in {PROJECT_FILE}", path)]


def make_bare_invocation(project_dir: Path | None, engine: Engine) -> Invocation:
    """Return dbt run on a project with no other arguments.

    The project around the working folder needs no option, so for that one DBT_PROJECT_DIR still counts.
    """
    if project_dir in (None, find_project()):
        return Invocation(engine)
    return Invocation(engine, [f"--project-dir={project_dir}"])


def _find_dbt_home() -> Path:
    return Path(os.path.expanduser("~/.dbt"))  # noqa: PTH111  (Path.home raises for a user with no home)
