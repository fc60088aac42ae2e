"""Why one config of a node differs.

An entry has each config twice: rendered in `config`, and "raw" in `unrendered_config`. The raw value is not always as
it was typed. `dbt_project.yml` is stored as typed, but v1 renders a `config()` call and a properties file first, unless
"the flag", `state_modified_compare_more_unrendered_values`, is on. So where a config is set decides what can be known.
"""

import re

from manifest_guard.changes.causes.computed import explain_expression, explain_written_value
from manifest_guard.changes.causes.config_calls import CodeSetting, find_code_setting
from manifest_guard.changes.causes.explanation import (
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    UNKNOWN,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, THIS
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file_of, properties_file_of
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import find_differing_keys
from manifest_guard.engines.comparison.values import normalise_config_value
from manifest_guard.engines.flags import COMPARE_UNRENDERED
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.results.changes import Cause

TURN_FLAG_ON = f"turn on {COMPARE_UNRENDERED}, and write the state again"
_TO_PROJECT_FILE = f"set it in {PROJECT_FILE}, where dbt compares it as typed"
_TO_OWN_CALL = "give it by name in the model's first config() call"
_FLAG = Cause("comparison-flag", f"{COMPARE_UNRENDERED} was on for only one manifest", NEW_STATE)
_FLAG_OR_EDIT = _FLAG._replace(message=f"{COMPARE_UNRENDERED} was on for only one manifest, or Jinja came or went")

_JINJA_OPENER = re.compile(r"\{[{%#]")
_ABSENT = object()
"""The raw value of a key that the raw config lacks. None is for a key that is there with no value."""


class ConfigDifference:
    """One config key whose raw or rendered value differs between two entries. `explain` says why."""

    def __init__(self, pair: Pair, key: str, old: RawEntry, new: RawEntry) -> None:
        self._pair = pair
        self._key = key
        self._old, self._new = old, new
        self._old_raw, self._new_raw = _raw_value_of(old, key), _raw_value_of(new, key)
        self._raw_differs = self._old_raw != self._new_raw
        self._has_raw_in_both = self._old_raw is not _ABSENT and self._new_raw is not _ABSENT
        before, after = old["config"].get(key), new["config"].get(key)
        self._rendered = before, after
        self._renders_same = normalise_config_value(key, before) == normalise_config_value(key, after)
        self._is_hook = key in HOOK_KEYS.values()  # Its Jinja runs with the hook, not at parse time.
        self._is_generic_test = bool(new.get("test_metadata"))

    def explain(self) -> Explanation:
        """Return why the config differs. The node's code is asked first, as it prevails over YAML."""
        if differ_by_line_endings(*self._rendered):
            return OTHER_LINE_ENDINGS
        if self._renders_same and differ_by_line_endings(self._old_raw, self._new_raw):
            return OTHER_LINE_ENDINGS
        if not self._is_generic_test:
            return self._explain_in_code() or self._explain_in_yaml()
        if self._renders_same and self._is_typed_in_only_one():
            return Explanation("engine", _FLAG)
        return self._explain_in_yaml()

    def has_other_jinja(self) -> bool:
        """Return True if both entries hold Jinja as the YAML spells it, and that differs.

        Such a text is the same for every writer, so it shows an edit even between two versions of dbt.
        """
        old, new = self._old_raw, self._new_raw
        if self._is_hook or type(old) is not type(new):
            return False
        # v1 and v2 merge mappings differently.
        is_comparable = isinstance(new, str) or (isinstance(new, dict) and self._pair.same_family)
        if not is_comparable or not _has_jinja(old) or not _has_jinja(new):
            return False
        if find_code_setting(self._pair, self._new, self._key):
            return False
        return _normalise_raw_value(old) != _normalise_raw_value(new)

    def _explain_in_code(self) -> Explanation | None:
        """Return why the config differs if the node's code or its macros are behind that, and otherwise None."""
        before = find_code_setting(self._pair, self._old, self._key)
        after = find_code_setting(self._pair, self._new, self._key)
        if after is None:
            if before is None:
                return None
            return self._explain_as_edit(own_file_of(self._new))
        if before is None or before.own_arguments != after.own_arguments:
            return self._explain_as_edit(after.file)
        return self._explain_same_argument(after)

    def _explain_same_argument(self, setting: CodeSetting) -> Explanation | None:
        """Return why an argument that is the same in both entries gives a difference, or None if it is not to blame."""
        if self._renders_same:
            if self._is_typed_in_only_one():
                return Explanation("engine", _FLAG)
            return None
        influence = setting.influence
        if influence is None:
            return None
        if setting.calls_edited_macro:
            return Explanation("edit", file=setting.file)
        is_suspect = setting.is_certain or self._pair.is_retargeted or influence.sources & {CLOCK, ENVIRONMENT}
        if not is_suspect:
            return None
        if self._differs_beyond(setting):
            return UNKNOWN

        remedy = self._choose_remedy_in_code(setting)
        explanation = explain_expression(self._pair, self._key, influence, self._rendered, remedy)
        if self._is_typed_in_only_one():
            return Explanation(explanation.kind, _FLAG, setting.file)
        return explanation._replace(file=setting.file)

    def _is_typed_in_only_one(self) -> bool:
        """Return True if one entry stores the argument as typed, and the other as rendered."""
        if not self._pair.same_family or not self._has_raw_in_both or not self._raw_differs:
            return False
        # 1.9 to 1.11 store an argument as the text of Jinja's `Keyword` node.
        if str(self._old_raw).startswith("Keyword(") != str(self._new_raw).startswith("Keyword("):
            return True
        if self._is_generic_test:
            return False
        before, after = self._rendered
        was_stored_rendered = self._old_raw == before
        is_stored_rendered = self._new_raw == after
        return bool(was_stored_rendered != is_stored_rendered)

    def _differs_beyond(self, setting: CodeSetting) -> bool:
        """Return True if the value differs in more than the argument can explain.

        Hooks and mappings gather what other files set too, and an edit there is not the expression's doing.
        """
        before, after = self._rendered
        if self._is_hook and setting.influence and setting.influence.sources == {THIS}:
            return not self._pair.targets.explain(before, after)
        if not isinstance(before, dict) or not isinstance(after, dict) or not setting.own_arguments:
            return False
        is_written_out = setting.own_arguments[-1][:1] == ["{"]
        if not is_written_out:
            return False
        # A key of `grants` may start with `+`, which adds to the other levels.
        words = {word.strip("'\"+") for argument in setting.own_arguments for word in argument}
        return not words.issuperset(key.lstrip("+") for key in find_differing_keys(before, after))

    def _choose_remedy_in_code(self, setting: CodeSetting) -> str:
        """Return how to make v1 compare a computed argument as typed, or nothing if there is no way."""
        pair = self._pair
        if pair.engine.family != "v1" or self._key == "enabled":
            return ""
        if self._is_hook and setting.influence and THIS in setting.influence.sources:
            return "put {{ this }} inside the hook's quotes, where it is rendered only when the hook runs"
        if not pair.engine_has_flag:
            return "" if self._key == "sql_header" else _TO_PROJECT_FILE
        if setting.is_first_keyword:
            return "" if pair.is_flag_on else TURN_FLAG_ON
        if pair.is_flag_on:
            return _TO_OWN_CALL
        return f"{_TO_OWN_CALL}, and turn on {COMPARE_UNRENDERED}"

    def _explain_in_yaml(self) -> Explanation:
        """Return why the config differs, given that `dbt_project.yml` or a properties file sets it."""
        if self._is_empty_key():
            return self._explain_empty_key()
        had_jinja = not self._is_hook and _has_jinja(self._old_raw)
        has_jinja = not self._is_hook and _has_jinja(self._new_raw)
        if not had_jinja and not has_jinja:
            return self._explain_without_jinja()

        if had_jinja and has_jinja:
            is_same_text = _normalise_raw_value(self._old_raw) == _normalise_raw_value(self._new_raw)
            if is_same_text and not self._renders_same:
                influence = self._pair.influences.find(str(self._new_raw))
                explanation = explain_expression(self._pair, self._key, influence, self._rendered)
                return explanation._replace(file=self._find_yaml_file())
        elif self._has_raw_in_both and self._may_be_stored_rendered(in_local=had_jinja):
            return self._explain_stored_differently()
        return self._explain_as_edit(self._find_yaml_file())

    def _is_empty_key(self) -> bool:
        """Return True if one entry has the key with no value, and the other lacks it."""
        raw_values = self._old_raw, self._new_raw
        if None not in raw_values or _ABSENT not in raw_values:
            return False
        return (self._key in self._old["config"]) != (self._key in self._new["config"])

    def _explain_empty_key(self) -> Explanation:
        verb = "has" if self._new_raw is None else "had"
        message = f"{PROJECT_FILE} {verb} the key {self._key} with no value, which is a config of every node beside it"
        return Explanation("edit", Cause("empty-key", message, "leave no folder's key without a value"), PROJECT_FILE)

    def _explain_without_jinja(self) -> Explanation:
        """Return why the config differs where neither raw value shows Jinja, which dbt may have rendered away."""
        pair, new = self._pair, self._new
        has_properties = not new["raw_code"] or self._old.get("patch_path") or new.get("patch_path")
        may_be_rendered = self._is_generic_test or (has_properties and pair.raw_may_be_rendered and not self._is_hook)
        if self._raw_differs and not may_be_rendered:
            return self._explain_as_edit(self._find_yaml_file())

        may_vary = pair.files.properties_may_vary(new)
        if may_vary and not self._renders_same:
            written = pair.files.find_setting(new, self._key)
            if written:
                return explain_written_value(pair, self._key, written, self._rendered, self._choose_remedy_in_yaml())
        has_read_files = may_vary is not None
        if has_read_files and self._raw_differs:
            return self._explain_as_edit(self._find_yaml_file())

        # A location is commonly an environment variable, which leaves no other trace.
        is_rendered_location = pair.raw_is_rendered and self._key in ("database", "schema")
        if is_rendered_location and self._raw_differs and not self._is_generic_test:
            return UNKNOWN
        if pair.is_retargeted:
            return UNKNOWN
        return self._explain_as_edit(self._find_yaml_file())

    def _choose_remedy_in_yaml(self) -> str:
        """Return how to make v1 compare a value in a properties file as typed, or nothing if there is no way."""
        pair = self._pair
        if pair.engine.family != "v1" or self._key == "enabled":
            return ""
        if pair.engine_has_flag and not pair.is_flag_on and not self._is_generic_test:
            return TURN_FLAG_ON
        return _TO_PROJECT_FILE

    def _may_be_stored_rendered(self, *, in_local: bool) -> bool:
        """Return True if the raw value in the local manifest, or else the state, may be what its YAML rendered to."""
        pair = self._pair
        state_writer, local_writer = pair.writers
        if in_local:
            renders = _renders_properties(pair.local, local_writer, pair.flag)
        else:
            renders = _renders_properties(pair.state, state_writer, flag=None)
        return renders and self._find_yaml_file() != PROJECT_FILE

    def _explain_stored_differently(self) -> Explanation:
        """Return why only one raw value has Jinja, where the other may be the same Jinja, rendered."""
        pair = self._pair
        file = self._find_yaml_file()
        if not self._renders_same and not pair.is_retargeted:
            return Explanation("edit", file=file)
        flag_differs = not pair.same_writer or pair.state.stores_expressions != pair.local.stores_expressions
        if not flag_differs:
            return Explanation("unknown", _FLAG_OR_EDIT, file)
        if self._renders_same:
            return Explanation("engine", _FLAG, file)
        return Explanation("unknown", _FLAG, file)

    def _explain_as_edit(self, file: str) -> Explanation:
        """Return an edit to this file, with a remark if the rendered value stays the same."""
        if self._renders_same:
            message = f"{self._key} is written another way, with the same value"
            return Explanation("edit", Cause("same-value", message), file)
        return Explanation("edit", file=file)

    def _find_yaml_file(self) -> str:
        """Return the YAML file that sets this config, where no `config()` call is known to, or "" if unknown."""
        if not properties_file_of(self._new) and not properties_file_of(self._old):
            code = self._new["raw_code"]
            may_unpack_config = "config" in code and "(**" in code
            return "" if may_unpack_config else PROJECT_FILE
        if self._new_raw is _ABSENT:
            return ""
        written = self._pair.files.find_setting(self._new, self._key)
        return written.file.name if written else ""


def _renders_properties(manifest: ManifestIndex, writer: Engine, flag: bool | None) -> bool:
    """Return True if the writer rendered properties files before it stored them. `flag` is None if it is not known."""
    if writer.family != "v1" or manifest.stores_expressions:
        return False
    default = writer.flag_rules.compare_unrendered
    if default is None or flag is None:
        return not default
    return not flag


def _raw_value_of(entry: RawEntry, key: str) -> object:
    """Return the raw value of a config, under either spelling of a hook, or `_ABSENT`."""
    config = entry["unrendered_config"]
    return config.get(key, config.get(key.replace("-", "_"), _ABSENT))


def _has_jinja(value: object) -> bool:
    return _JINJA_OPENER.search(str(value)) is not None


def _normalise_raw_value(value: object) -> str:
    """Return a raw value in one form for all writers. They differ in the order of keys, and in trailing space."""
    if isinstance(value, dict):
        return str(sorted((key, _normalise_raw_value(item)) for key, item in value.items()))
    return " ".join(str(value).split())
