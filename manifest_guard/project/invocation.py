"""The value that each flag of one dbt command ends up with, and where it came from."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, V1_LINES, V2_LINES, Engine
from manifest_guard.engines.flags import (
    COMPARE_UNRENDERED,
    FLAGS,
    MANAGE_STATE,
    NEW_PREFIX,
    ROOT,
    SELECTING,
    STATE_FLAGS,
    V1_PROJECT_FLAG_TYPES,
)
from manifest_guard.errors import without_url_secrets
from manifest_guard.files import real_path
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.arguments import parse_arguments
from manifest_guard.project.discovery import PROJECT_FILE, find_project, read_mapping
from manifest_guard.project.environment import ENV_FILE, EnvFile, read_env_file

DEFAULT = "default"
_USER_SETTINGS = "~/.dbt/user_settings.yml"
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes", "on"), True),
    **dict.fromkeys(("0", "f", "false", "n", "no", "off"), False),
}
# v2 keeps --x and --no-x as two switches. For these flags the second wins; for the others, the first.
_V2_NEGATION_WINS = ("defer", "favor_state", "write_json")


class GivenValue(NamedTuple):
    """One place that sets a flag: an option, a variable or a key in a file."""

    origin: str
    value: Any

    @property
    def is_variable(self) -> bool:
        return self.origin.startswith("DBT_")

    @property
    def variable(self) -> str:
        """The origin, without the file that a variable stands in."""
        return self.origin.partition(" ")[0]

    @property
    def may_be_secret(self) -> bool:
        """A stray quote or `$` in `.env` can put a password into the value of any variable."""
        return self.origin.endswith(f" in {ENV_FILE}")


class Setting(NamedTuple):
    """A flag as dbt will see it. Paths are absolute."""

    value: Any
    origin: str
    overrode: Sequence[GivenValue] = ()


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def names_a_file(state: Path) -> bool:
    return os.path.isfile(state) or (state.name == "manifest.json" and not os.path.isdir(state))  # noqa: PTH112, PTH113


class Invocation:
    """A dbt command run here and now: these arguments, this environment, this working folder."""

    def __init__(self, engine: Engine, arguments: Sequence[str] = ()) -> None:
        self.engine = engine
        self.is_v1 = engine.family == "v1"
        self.flag_rules = engine.flag_rules
        self.line = parse_arguments([without_url_secrets(word) for word in arguments])

    @property
    def resolves_refs(self) -> bool:
        """Whether deferral, when it is on, has anything to act on."""
        return self.line.command in SELECTING - {"list", "clone"} and bool(self.places_of("defer"))

    def settings(self) -> dict[str, Setting]:
        # v2's partial parsing is another feature, which half a dozen options turn on.
        settings = {name: self.setting(name) for name in FLAGS if self.is_v1 or name != "partial_parse"}
        if (default := self.flag_rules.compare_unrendered) is not None:
            origin, block = self.flags_in_effect
            chosen = block.get(COMPARE_UNRENDERED) if self.is_v1 else None
            settings[COMPARE_UNRENDERED] = Setting(default, DEFAULT) if chosen is None else Setting(chosen, origin)
        if not self.is_v1:
            settings[MANAGE_STATE] = self.manage_state
        return settings

    @cached_property
    def manage_state(self) -> Setting:
        """Whether v2 uses the service dbt State. A variable that is not a boolean keeps its text."""
        spellings = {"--no-manage-state": False, "--manage-state": True}
        typed = {option.spelling for option in self.line.options}
        given = [GivenValue(spelling, value) for spelling, value in spellings.items() if spelling in typed]
        variable = self._variable(NEW_PREFIX + MANAGE_STATE.upper())
        if variable.value is not None:
            truth = as_boolean(variable.value)
            given.append(variable if truth is None else variable._replace(value=truth))
        for origin, block in (self.flags_in_effect, (_USER_SETTINGS, self._user_flags)):
            given += [GivenValue(origin, block[MANAGE_STATE])] if isinstance(block.get(MANAGE_STATE), bool) else []
        winner, *losers = given or [GivenValue(DEFAULT, False)]
        return Setting(winner.value, winner.origin, losers)

    @property
    def uses_state_service(self) -> bool:
        return self.flag_rules.state_service and self.manage_state.value is True

    def setting(self, name: str) -> Setting:
        given = self.given(name)
        if not self.is_v1 and name == "defer" and not any(option.negated for option in self.line.named(name)):
            given = sorted([*given, GivenValue(DEFAULT, True)], key=lambda each: each.value is not True)
        if not self.is_v1 and name == "state" and not given:
            given = self.given("defer_state")
        winner, *losers = given or [GivenValue(DEFAULT, FLAGS[name].default)]
        return Setting(self._final(name, winner), winner.origin, [each for each in losers if each.origin != DEFAULT])

    def given(self, name: str) -> list[GivenValue]:
        """Everything that sets the flag and that the engine reads, the winner first."""
        if not self.places_of(name):
            return self._target_path_key(name)
        options = [each for each in reversed(self.line.named(name)) if each.value is not None]
        typed = [GivenValue(option.spelling, option.value) for option in options]
        variables, files = self.variables(name), [*self._from_flag_blocks(name), *self._target_path_key(name)]
        if not self.is_v1 and FLAGS[name].switch:
            return self._as_two_switches(name, typed + variables) + files
        if name in self.flag_rules.weak_options and not (variables and any(each.place == ROOT for each in options)):
            return variables + files + typed
        return self.legacy_variables(name) + typed + variables + files

    def places_of(self, name: str) -> list[str]:
        """Where this command takes the option."""
        return [place for place in self.line.places if self.flag_rules.takes(name, place)]

    def variables(self, name: str) -> list[GivenValue]:
        return [] if name in self.flag_rules.no_variable else self._read(name.upper(), FLAGS[name].switch)

    def legacy_variables(self, name: str) -> list[GivenValue]:
        if not self.is_v1 or not FLAGS[name].legacy:
            return []
        given = self._read(FLAGS[name].legacy, FLAGS[name].switch)
        # dbt never parses DBT_FAVOR_STATE_MODE, so even "false" turns it on.
        return [each._replace(value=True) for each in given] if name == "favor_state" else given

    def negating_variables(self, name: str) -> list[GivenValue]:
        return self._read("NO_FAVOR_STATE", switch=True) if name == "favor_state" and not self.is_v1 else []

    def parsed_variables(self, name: str) -> list[GivenValue]:
        """Each place that lacks the option parses its variable, so a bad value stops dbt even when it is overridden."""
        parsed = self.legacy_variables(name)[:1]
        for variables, negated in ((self.negating_variables(name), True), (self.variables(name), False)):
            with_option = {each.place for each in self.line.named(name) if self.is_v1 or each.negated == negated}
            overridden = with_option.issuperset(self.places_of(name)) or (name == "target" and bool(with_option))
            parsed += [] if overridden else variables[:1]
        return parsed

    def _read(self, suffix: str, switch: bool) -> list[GivenValue]:
        """A switch that is not a boolean keeps its text. v1 takes an empty variable as unset."""
        found = [self._variable(prefix + suffix) for prefix in self.flag_rules.prefixes]
        found = [each for each in found if each.value or (each.value == "" and not self.is_v1)]
        found = [each._replace(value=without_url_secrets(each.value)) for each in found]
        parsed = [(each, as_boolean(each.value.strip() if self.is_v1 else each.value)) for each in found]
        return [each._replace(value=truth) if switch and truth is not None else each for each, truth in parsed]

    def _variable(self, name: str) -> GivenValue:
        return GivenValue(name if name in os.environ else f"{name} in {ENV_FILE}", self.environment.get(name))

    @cached_property
    def env_file(self) -> EnvFile:
        return read_env_file(is_v1=self.is_v1) if self.flag_rules.env_file else EnvFile()

    @cached_property
    def environment(self) -> dict[str, str]:
        return {**self.env_file.variables, **os.environ}

    @property
    def rereads_code(self) -> bool:
        """False if the project turns off the flag under which 1.12 parses the code in another version's state."""
        return mapping(self.project.get("flags")).get(COMPARE_UNRENDERED) is not False

    def _as_two_switches(self, name: str, given: list[GivenValue]) -> list[GivenValue]:
        negations = [each for each in given if each.origin.startswith("--no-")]
        negations += [each._replace(value=False) for each in self.negating_variables(name)[:1] if each.value]
        others = [each for each in given if each not in negations]
        is_on = bool(others) and others[0].value is True
        return others + negations if is_on and name not in _V2_NEGATION_WINS else negations + others

    def _from_flag_blocks(self, name: str) -> Iterator[GivenValue]:
        if name in self.flag_rules.project_flags:
            origin, block = self.flags_in_effect
            if block.get(name) is not None:
                yield GivenValue(origin, block[name])
        if self.flag_rules.user_settings and self._user_flags.get(name) is not None:
            yield GivenValue(_USER_SETTINGS, self._user_flags[name])

    def _target_path_key(self, name: str) -> list[GivenValue]:
        path = self.project.get("target-path") if name == "target_path" and self.is_v1 else None
        return [GivenValue(f"target-path in {PROJECT_FILE}", path)] if isinstance(path, str) and "{" not in path else []

    def _final(self, name: str, given: GivenValue) -> Any:
        if FLAGS[name].switch:
            return bool(given.value)
        if name == "project_dir" and given.value is None:
            return find_project() or Path.cwd()
        if given.value is None or name not in (*STATE_FLAGS, "target_path", "project_dir", "profiles_dir"):
            return given.value
        if name in STATE_FLAGS and self.is_v1:
            from_project = not given.variable.endswith(FLAGS["state"].legacy)
        else:
            from_project = name == "target_path"
        return Path(os.path.normpath((self.project_dir if from_project else Path.cwd()) / str(given.value)))

    @cached_property
    def project_dir(self) -> Path:
        return Path(self.setting("project_dir").value)

    @cached_property
    def project(self) -> dict[Any, Any]:
        return read_mapping(self.project_dir / PROJECT_FILE)

    @cached_property
    def profiles(self) -> dict[Any, Any]:
        usual = Path.cwd() if Path("profiles.yml").exists() else _dbt_home()
        return read_mapping((self.setting("profiles_dir").value or usual) / "profiles.yml")

    @cached_property
    def flag_blocks(self) -> dict[str, dict[Any, Any]]:
        """By origin: the project's `flags:`, and on v1 its forerunner, the `config:` of the profiles."""
        blocks = {f"flags in {PROJECT_FILE}": mapping(self.project.get("flags"))}
        if self.is_v1:
            blocks["config in profiles.yml"] = mapping(self.profiles.get("config"))
        return {origin: block for origin, block in blocks.items() if block}

    @property
    def flags_in_effect(self) -> tuple[str, dict[Any, Any]]:
        origin, block = next(iter(self.flag_blocks.items()), ("", {}))
        return origin, {} if self.mistyped_flags(block) else block

    def mistyped_flags(self, block: dict[Any, Any]) -> list[str]:
        types = dict(V1_PROJECT_FLAG_TYPES) if self.is_v1 else {}
        if self.is_v1 and self.flag_rules.compare_unrendered is not None:
            types[COMPARE_UNRENDERED] = bool
        return [name for name, kind in types.items() if block.get(name) is not None and type(block[name]) is not kind]

    @cached_property
    def _user_flags(self) -> dict[Any, Any]:
        return mapping(read_mapping(_dbt_home() / "user_settings.yml").get("flags"))


def _dbt_home() -> Path:
    return Path(os.path.expanduser("~/.dbt"))  # noqa: PTH111  (Path.home raises for a user with no home)


# Where dbt, run here with no arguments, would keep its manifest and look for its state.


MANIFEST_FILE = "manifest.json"
_V1_BY_HABIT = {(CATALOGUE[line].flag_rules.prefixes, CATALOGUE[line].flag_rules.env_file): line for line in V1_LINES}
# Between them, these read the target path in every way that any engine does. The newest v1 comes first.
_PATH_READERS = [*reversed(_V1_BY_HABIT.values()), *V2_LINES]


class ConfiguredPaths(NamedTuple):
    target: Path
    state: Path | None = None


def bare_invocation(project_dir: Path | None, engine: Engine) -> Invocation:
    """dbt run on that project. The one around the working folder needs no option, and yields to DBT_PROJECT_DIR."""
    is_elsewhere = project_dir not in (None, find_project())
    return Invocation(engine, [f"--project-dir={project_dir}"] if is_elsewhere else [])


def configured_paths(project_dir: Path | None, engine: Engine | None = None) -> ConfiguredPaths:
    """With no engine, the paths of one whose target holds a manifest."""
    engines = [engine] if engine and engine.family != "cosmos" else [CATALOGUE[line] for line in _PATH_READERS]
    guesses = []
    for invocation in (bare_invocation(project_dir, each) for each in engines):
        state = invocation.setting("state").value
        guesses.append(
            ConfiguredPaths(display_path(invocation.setting("target_path").value), state and display_path(state))
        )
        if holds_manifest(guesses[-1].target):
            return guesses[-1]
    return guesses[0]


def is_own_target(manifest: Path, project_dir: Path) -> bool:
    """Whether dbt writes that very file when it parses the project. Any other may be old, or another's, on purpose."""
    targets = (bare_invocation(project_dir, CATALOGUE[line]).setting("target_path").value for line in _PATH_READERS)
    return manifest.name == MANIFEST_FILE and real_path(manifest.parent) in map(real_path, targets)


def project_in_environment() -> Path | None:
    given = Invocation(CATALOGUE[V1_LINES[-1]]).given("project_dir")
    return Path(given[0].value) if given else None


def display_path(path: Path) -> Path:
    """An absolute path, made relative if it is under the working folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def holds_manifest(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST_FILE)  # noqa: PTH113  (Path.is_file raises for a folder it may not enter)
