"""Why one config of a node differs. Where it is set decides what dbt stores of it, and so what can be known."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.changes.causes.computed import expression_verdict, rendered_kind, written_verdict
from manifest_guard.changes.causes.explanation import (
    EDIT,
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, THIS, Influence, statements_of
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file, properties_file
from manifest_guard.engines.comparison.checks import find_differing_keys
from manifest_guard.engines.comparison.values import normalise_config_value
from manifest_guard.engines.flags import COMPARE_UNRENDERED
from manifest_guard.manifest.calls import find_config_calls, is_literal, words_of
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, strings, text
from manifest_guard.manifest.jinja import tokens
from manifest_guard.manifest.macros import jinja_of
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.results.changes import Cause

# A config that a node's code sets, by its own `config()` call or by a macro's.


class Argument(NamedTuple):
    words: list[str]
    is_certain: bool
    is_first_keyword: bool
    """Only these does v1 store as typed, when its comparison flag is on."""


class CodeSetting(NamedTuple):
    words: list[list[str]]
    """Of each argument for the key, in the node's own code."""
    influence: Influence | None
    """None for a literal that is always set."""
    file: str
    is_certain: bool = True
    is_first_keyword: bool = False
    calls_edited_macro: bool = False


@lru_cache(maxsize=64)
def arguments_in(code: str, is_python: bool = False) -> dict[str, list[Argument]]:
    """By key, in the order in which they run. The key `**` is for a mapping that is not written out."""
    arguments: dict[str, list[Argument]] = {}
    for index, call in enumerate(find_config_calls(code, is_python=is_python) if "config" in code else ()):
        for key, value in (call.mapped | call.keywords | ({"**": call.unpacked} if call.unpacked else {})).items():
            is_first = not index and key in call.keywords and not is_python
            words = [word.replace("\r\n", "\n") for word in words_of(value)]
            arguments.setdefault(key.replace("-", "_"), []).append(Argument(words, call.certain, is_first))
    return arguments


def setting_in_code(pair: Pair, entry: RawEntry, key: str) -> CodeSetting | None:
    code, name = entry["raw_code"], key.replace("-", "_")
    if own := arguments_in(code, entry.get("language") == "python").get(name):
        found = _setting(pair, entry, code, own, own_file(entry))
        # A call that may not run leaves the key out of the manifest, whatever the flag.
        is_stored = own[0].is_first_keyword and (own[0].is_certain or len(own) > 1)
        return found._replace(words=[each.words for each in own], is_first_keyword=is_stored)
    for template, file in templates_of(pair, entry):
        if name == "sql_header" and "set_sql_header" in template:
            return _setting(pair, entry, template, [Argument(tokens(jinja_of(template)), False, False)], file)
        arguments = arguments_in(template)
        unpacked = [each._replace(is_certain=False) for each in arguments.get("**", ())] if name in template else []
        if indirect := arguments.get(name) or unpacked:
            return _setting(pair, entry, template, indirect, file)
    return None


def templates_of(pair: Pair, entry: RawEntry) -> Iterator[tuple[str, str]]:
    """The node's code, and that of each of the project's macros that it calls, with their files."""
    yield entry["raw_code"], own_file(entry)
    for key in strings(entry["depends_on"].get("macros")):
        macro = pair.macros.new.get(key)
        if macro and not pair.macros.is_built_in(key) and not key.startswith("snapshot."):
            yield macro.sql, macro.file.replace("\\", "/")


def _setting(pair: Pair, entry: RawEntry, template: str, arguments: list[Argument], file: str) -> CodeSetting:
    last = arguments[-1]
    is_in_macro = template is not entry["raw_code"]
    is_edited = is_in_macro and _runs_edited_macro(pair, entry)
    if last.is_certain and is_literal(last.words) and not is_edited:
        return CodeSetting([], None, file)
    words = [word for each in arguments for word in each.words]
    statements = tokens(statements_of(template))
    assigned = {word for before, word in pairwise(statements) if before in ("set", "for")}
    if not last.is_certain or not assigned.isdisjoint(words):
        words += statements
    if is_in_macro:  # its arguments may come from the caller
        words += tokens(jinja_of(entry["raw_code"]))
    called = pair.macros.index.resolve_words([["", *words]], text(entry.get("package_name")))
    is_edited = is_edited or pair.macros.leads_to_edit(called)
    influence = pair.influences.of(" ".join(words), called)
    return CodeSetting([], influence, file, last.is_certain and not is_in_macro, False, is_edited)


def _runs_edited_macro(pair: Pair, entry: RawEntry) -> bool:
    return pair.macros.leads_to_edit(strings(entry["depends_on"].get("macros")))


_JINJA = re.compile(r"\{[{%#]")
TURN_FLAG_ON = f"turn on {COMPARE_UNRENDERED}, and write the state again"
_TO_PROJECT_FILE = f"set it in {PROJECT_FILE}, where dbt compares it as typed"
_TO_OWN_CALL = "give it by name in the model's first config() call"
_FLAG = Cause("comparison-flag", f"{COMPARE_UNRENDERED} was on for only one manifest", NEW_STATE)
_FLAG_OR_EDIT = _FLAG._replace(message=f"{COMPARE_UNRENDERED} was on for only one manifest, or Jinja came or went")


class ConfigDifference:
    """One key that differs, as typed or as rendered."""

    def __init__(self, pair: Pair, key: str, old: RawEntry, new: RawEntry) -> None:
        self._pair, self._key, self._old, self._new = pair, key, old, new
        self._raw = _raw(old, key), _raw(new, key)
        self._values = old["config"].get(key), new["config"].get(key)
        self._raw_differs = self._raw[0] != self._raw[1]
        self._is_same = normalise_config_value(key, self._values[0]) == normalise_config_value(key, self._values[1])
        self._is_hook = key in HOOK_KEYS.values()  # its Jinja runs with the hook, not at parse time

    def verdict(self) -> Explanation:
        if differ_by_line_endings(*self._values) or (self._is_same and differ_by_line_endings(*self._raw)):
            return OTHER_LINE_ENDINGS
        if self._new.get("test_metadata"):
            return Explanation("engine", _FLAG) if self._is_same and self._is_typed_once() else self._in_yaml()
        before, after = (setting_in_code(self._pair, entry, self._key) for entry in (self._old, self._new))
        if (before and before.words) != (after and after.words):
            return self._edit(after.file if after else own_file(self._new))
        return (after and self._in_code(after)) or self._in_yaml()

    def is_other_jinja(self) -> bool:
        """Whether both sides have it as YAML spells it, which is then the same for every writer, and that differs."""
        forms = (str, dict) if self._pair.same_family else (str,)  # v1 and v2 merge mappings differently
        is_typed = all(isinstance(value, forms) and _JINJA.search(str(value)) for value in self._raw)
        is_alike = type(self._raw[0]) is type(self._raw[1]) and not self._is_hook
        if not is_typed or not is_alike or setting_in_code(self._pair, self._new, self._key):
            return False
        return _squeezed(self._raw[0]) != _squeezed(self._raw[1])

    def _in_code(self, found: CodeSetting) -> Explanation | None:
        """The same argument on both sides."""
        pair = self._pair
        if found.influence is None or self._is_same:
            return Explanation("engine", _FLAG) if self._is_same and self._is_typed_once() else None
        if found.calls_edited_macro:
            return Explanation("edit", None, found.file)
        if not (found.is_certain or pair.retargeted or found.influence.sources & {CLOCK, ENVIRONMENT}):
            return None
        if self._differs_beyond(found):
            return Explanation("unknown")
        verdict = expression_verdict(pair, self._key, found.influence, self._values, self._remedy_in_code(found))
        return Explanation(verdict.kind, _FLAG if self._is_typed_once() else verdict.cause, found.file)

    def _is_typed_once(self) -> bool:
        """Whether one side stores the argument as typed, and the other as rendered."""
        if not self._pair.same_family or ... in self._raw or not self._raw_differs:
            return False
        if sum(str(value).startswith("Keyword(") for value in self._raw) == 1:  # as 1.9 to 1.11 store it
            return True
        if self._new.get("test_metadata"):
            return False
        return sum(raw == rendered for raw, rendered in zip(self._raw, self._values, strict=True)) == 1

    def _differs_beyond(self, found: CodeSetting) -> bool:
        """Hooks and mappings gather what other files set too, and an edit there is not the expression's doing."""
        old, new = self._values
        if self._is_hook and found.influence and found.influence.sources == {THIS}:
            return not self._pair.targets.explain(old, new)
        if not (isinstance(old, dict) and isinstance(new, dict) and found.words and found.words[-1][:1] == ["{"]):
            return False
        words = {word.strip("'\"+") for argument in found.words for word in argument}
        return not words.issuperset(key.lstrip("+") for key in find_differing_keys(old, new))

    def _remedy_in_code(self, found: CodeSetting) -> str:
        pair = self._pair
        if pair.engine.family != "v1" or self._key == "enabled":
            return ""
        if self._is_hook and found.influence and THIS in found.influence.sources:
            return "put {{ this }} inside the hook's quotes, where it is rendered only when the hook runs"
        if pair.engine.flag_rules.compare_unrendered is None:
            return "" if self._key == "sql_header" else _TO_PROJECT_FILE
        if found.is_first_keyword:
            return "" if pair.unrendered else TURN_FLAG_ON
        return _TO_OWN_CALL if pair.unrendered else f"{_TO_OWN_CALL}, and turn on {COMPARE_UNRENDERED}"

    def _in_yaml(self) -> Explanation:
        pair = self._pair
        if (
            None in self._raw
            and ... in self._raw
            and (self._key in self._old["config"]) != (self._key in self._new["config"])
        ):
            return self._empty_key()
        has_jinja = [not self._is_hook and bool(_JINJA.search(str(value))) for value in self._raw]
        if all(has_jinja) and _squeezed(self._raw[0]) == _squeezed(self._raw[1]) and not self._is_same:
            influence = pair.influences.of(str(self._raw[1]))
            return expression_verdict(pair, self._key, influence, self._values)._replace(file=self._file())
        if has_jinja[0] != has_jinja[1] and ... not in self._raw and self._may_be_rendered(has_jinja.index(False)):
            return self._stored_differently()
        if any(has_jinja):
            return self._edit(self._file())
        return self._without_jinja()

    def _without_jinja(self) -> Explanation:
        pair, new = self._pair, self._new
        is_test = bool(new.get("test_metadata"))
        has_properties = not new["raw_code"] or self._old.get("patch_path") or new.get("patch_path")
        may_be_rendered = is_test or (has_properties and pair.raw_may_be_rendered and not self._is_hook)
        if self._raw_differs and not may_be_rendered:
            return self._edit(self._file())
        may_vary = pair.files.properties_may_vary(new)
        if may_vary and not self._is_same and (written := pair.files.setting(new, self._key)):
            return written_verdict(pair, self._key, written, self._values, self._remedy_in_yaml(is_test))
        if may_vary is not None and self._raw_differs:
            return self._edit(self._file())
        if not is_test and self._raw_differs and pair.raw_is_rendered and self._key in ("database", "schema"):
            return Explanation("unknown")  # commonly an environment variable, which leaves no other trace
        return Explanation("unknown") if rendered_kind(pair) == "unknown" else self._edit(self._file())

    def _remedy_in_yaml(self, is_test: bool) -> str:
        pair = self._pair
        if pair.engine.family != "v1" or self._key == "enabled":
            return ""
        has_flag = pair.engine.flag_rules.compare_unrendered is not None
        return TURN_FLAG_ON if has_flag and not is_test and not pair.unrendered else _TO_PROJECT_FILE

    def _may_be_rendered(self, side: int) -> bool:
        """Whether the plain value of that side, 0 for the state, may be what a properties file rendered to."""
        pair = self._pair
        writer, manifest = pair.writers[side], (pair.state, pair.local)[side]
        if writer.family != "v1" or manifest.stores_expressions or self._file() == PROJECT_FILE:
            return False
        default = writer.flag_rules.compare_unrendered
        return not (pair.flag if side and default is not None and pair.flag is not None else default)

    def _stored_differently(self) -> Explanation:
        pair, file = self._pair, self._file()
        if not self._is_same and not pair.retargeted:
            return Explanation("edit", None, file)
        is_certain = not pair.same_writer or pair.state.stores_expressions != pair.local.stores_expressions
        return Explanation(
            "engine" if is_certain and self._is_same else "unknown", _FLAG if is_certain else _FLAG_OR_EDIT, file
        )

    def _empty_key(self) -> Explanation:
        verb = "has" if self._raw[1] is None else "had"
        message = f"{PROJECT_FILE} {verb} the key {self._key} with no value, which is a config of every node beside it"
        return Explanation("edit", Cause("empty-key", message, "leave no folder's key without a value"), PROJECT_FILE)

    def _edit(self, file: str) -> Explanation:
        if self._is_same:
            return Explanation(
                "edit", Cause("same-value", f"{self._key} is written another way, with the same value"), file
            )
        return EDIT._replace(file=file)

    def _file(self) -> str:
        """Where a config that no code sets comes from."""
        if not properties_file(self._new) and not properties_file(self._old):
            return "" if "config" in self._new["raw_code"] and "(**" in self._new["raw_code"] else PROJECT_FILE
        written = self._pair.files.setting(self._new, self._key) if self._raw[1] is not ... else None
        return written.file.name if written else ""


def _raw(entry: RawEntry, key: str) -> object:
    """The value as typed, under either spelling of a hook. Ellipsis if there is none."""
    config = entry["unrendered_config"]
    return config.get(key, config.get(key.replace("-", "_"), ...))


def _squeezed(value: object) -> str:
    """Writers differ in the order of keys, and in the space that ends a text."""
    if isinstance(value, dict):
        return str(sorted((key, _squeezed(item)) for key, item in value.items()))
    return " ".join(str(value).split())
