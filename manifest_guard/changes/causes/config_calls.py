"""How a node's code sets a config, by its own `config()` call or by a macro's, and what the argument reads."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.changes.influences import Influence
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file_of
from manifest_guard.manifest.calls import find_config_calls, is_literal, words_of
from manifest_guard.manifest.entry import RawEntry, strings, text
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.manifest.macros import jinja_of

_UNPACKED = "**"
"""The key that stands for a mapping which is not written out, as in `config(**settings)`."""


class ConfigArgument(NamedTuple):
    """The value that one `config()` call gives to one key."""

    words: list[str]
    is_certain: bool
    """False where the call may not run, or may not set this key."""
    is_first_keyword: bool
    """Whether it is given by name in the first call. Only these does v1 store as typed, with its comparison flag on."""


class CodeSetting(NamedTuple):
    """What is known of a config that a node's code, or a macro that it calls, sets."""

    file: str
    influence: Influence | None
    """What its value reads. None for a literal that is always set."""
    own_arguments: Sequence[list[str]] = ()
    """The words of each argument for the key in the node's own calls. Empty if it is set in any other way."""
    is_certain: bool = True
    """False for a computed value whose call may not run, or stands in a macro."""
    is_first_keyword: bool = False
    """Whether v1 stores it as typed, with its comparison flag on."""
    calls_edited_macro: bool = False


def find_code_setting(pair: Pair, entry: RawEntry, key: str) -> CodeSetting | None:
    """Return how the node's code or one of its macros sets a config, or None if neither does."""
    code = entry["raw_code"]
    name = key.replace("-", "_")
    own = read_config_arguments(code, is_python=entry.get("language") == "python").get(name)
    if own:
        setting = _describe_setting(pair, entry, code, own, own_file_of(entry))
        # A call that may not run leaves the key out of the manifest, whatever the flag.
        is_stored = own[0].is_first_keyword and (own[0].is_certain or len(own) > 1)
        return setting._replace(own_arguments=[argument.words for argument in own], is_first_keyword=is_stored)

    for template, file in find_templates(pair, entry):
        if arguments := _find_possible_arguments(template, name):
            return _describe_setting(pair, entry, template, arguments, file)
    return None


@lru_cache(maxsize=64)
def read_config_arguments(code: str, *, is_python: bool) -> dict[str, list[ConfigArgument]]:
    """Return the arguments of the code's `config()` calls by key, in the order in which they run.

    A key is spelt with underscores, as in `pre_hook`.
    """
    arguments: dict[str, list[ConfigArgument]] = {}
    if "config" not in code:
        return arguments
    for position, call in enumerate(find_config_calls(code, is_python=is_python)):
        values = call.mapped | call.keywords
        if call.unpacked:
            values[_UNPACKED] = call.unpacked
        for key, value in values.items():
            is_first_keyword = position == 0 and key in call.keywords and not is_python
            words = [word.replace("\r\n", "\n") for word in words_of(value)]
            argument = ConfigArgument(words, call.certain, is_first_keyword)
            arguments.setdefault(key.replace("-", "_"), []).append(argument)
    return arguments


def find_templates(pair: Pair, entry: RawEntry) -> Iterator[tuple[str, str]]:
    """Yield the node's code, then that of each macro of the project or a package that it calls, each with its file."""
    yield entry["raw_code"], own_file_of(entry)
    macros = pair.macros
    for macro_id in strings(entry["depends_on"].get("macros")):
        macro = macros.new.get(macro_id)
        if macro and not macros.is_built_in(macro_id) and not macro_id.startswith("snapshot."):
            yield macro.sql, macros.file_of(macro_id)


def _find_possible_arguments(template: str, name: str) -> list[ConfigArgument]:
    """Return the arguments by which a template may set a config: by name, by `**`, or by `set_sql_header`."""
    if name == "sql_header" and "set_sql_header" in template:
        return [ConfigArgument(tokens(jinja_of(template)), is_certain=False, is_first_keyword=False)]
    arguments = read_config_arguments(template, is_python=False)
    if name in arguments:
        return arguments[name]
    if name in template:
        return [argument._replace(is_certain=False) for argument in arguments.get(_UNPACKED, ())]
    return []


def _describe_setting(
    pair: Pair, entry: RawEntry, template: str, arguments: list[ConfigArgument], file: str
) -> CodeSetting:
    """Work out what these arguments for one key read. `template` is the node's code or the macro that holds them."""
    macros = pair.macros
    last = arguments[-1]
    is_in_macro = template is not entry["raw_code"]
    runs_edited_macro = is_in_macro and macros.leads_to_edit(strings(entry["depends_on"].get("macros")))
    if last.is_certain and is_literal(last.words) and not runs_edited_macro:
        return CodeSetting(file, influence=None)

    words = [word for argument in arguments for word in argument.words]
    # The statements count too if they decide whether the call runs, or give a value to a name in it.
    statement_words = _read_statement_words(template)
    assigned_names = {word for before, word in pairwise(statement_words) if before in ("set", "for")}
    if not last.is_certain or not assigned_names.isdisjoint(words):
        words += statement_words
    if is_in_macro:  # The macro's own arguments come from the node's code.
        words += tokens(jinja_of(entry["raw_code"]))

    # The empty first word keeps these from being read as a statement, such as `set`.
    called = macros.index.resolve_words([["", *words]], text(entry.get("package_name")))
    return CodeSetting(
        file,
        influence=pair.influences.find(" ".join(words), called),
        is_certain=last.is_certain and not is_in_macro,
        calls_edited_macro=runs_edited_macro or macros.leads_to_edit(called),
    )


def _read_statement_words(template: str) -> list[str]:
    """Return the words of a template's conditions, loops and assignments."""
    statements = [piece.text for piece in pieces(template) if piece.keyword in ("if", "elif", "for", "set")]
    return tokens("\n".join(statements))
