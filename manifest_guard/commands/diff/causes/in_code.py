"""A config that a node's code sets, by its own `config()` call or by a macro's."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.commands.diff.causes.files import own_file
from manifest_guard.commands.diff.causes.influences import Influence, jinja_of, statements_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.calls import config_calls, is_literal, words_of
from manifest_guard.manifest.entry import RawEntry, strings, text
from manifest_guard.manifest.jinja import tokens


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
    for index, call in enumerate(config_calls(code, is_python=is_python) if "config" in code else ()):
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
    called = pair.macros.calls.named_by([["", *words]], text(entry.get("package_name")))
    is_edited = is_edited or pair.macros.leads_to_edit(called)
    influence = pair.influences.of(" ".join(words), called)
    return CodeSetting([], influence, file, last.is_certain and not is_in_macro, False, is_edited)


def _runs_edited_macro(pair: Pair, entry: RawEntry) -> bool:
    return pair.macros.leads_to_edit(strings(entry["depends_on"].get("macros")))
