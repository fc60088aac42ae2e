"""The rule and the words for a refusal: the value found, what the engine wants, the likely origin and the cure."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading import conflicts, patches
from manifest_guard.engines.loading.corrections import correct_value, describe_expected
from manifest_guard.engines.schemas import schema_version
from manifest_guard.findings import Expected, Occurrence, Rule
from manifest_guard.manifest.entry import file_of, route_of
from manifest_guard.manifest.reading.batch import V2_MAX_DEPTH
from manifest_guard.rules import loading as rules
from manifest_guard.words import as_json, join_words, json_type

SCHEMA_VERSION_PATH = ("metadata", "dbt_schema_version")
# The `cause` of a refusal for top-level sections that are absent.
MISSING_SECTIONS = "missing-sections"

# The fields of an entry that hold what the project's authors wrote.
_FIELDS_FROM_PROJECT = frozenset(
    ("config", "columns", "freshness", "external", "constraints", "given", "expect", "arguments")
)
# The fields in which a refused value comes from the dbt that wrote the manifest.
_FIELDS_FROM_WRITER = ("refs", "resource_type", "supported_languages")
# A string is never shown if its place has one of these words.
_MAY_HOLD_SECRETS = re.compile("hook|grant|secret|env|password|token|sql|code|connection")
# A date as dbt writes one, with or without a time of day.
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d\S*)?")
# For each quirk of JSON that v2 refuses: what is wrong, with `{}` for the text that was found, and the help.
_QUIRK_WORDS = {
    "duplicate-key": ("has a key twice", "In YAML, 1 and '1' are two keys, and become one in JSON. Remove one."),
    "not-finite": ("is {}, which is not JSON", "YAML reads .nan, .inf and 1.0e+999 as numbers. Put it in quotes."),
    "lone-surrogate": ("has half a surrogate pair", "Type the character itself, or its \\U escape of eight digits."),
    "too-deep": (f"is nested more than {V2_MAX_DEPTH} levels deep", "Flatten the value."),
}
# The help for each null whose origin is known, by section and place.
_KNOWN_NULLS = {
    ("nodes", "schema"): "generate_schema_name returned nothing. Make each of its branches return a name.",
    ("nodes", "database"): "The adapter writes null where it has no database or catalog.",
    ("sources", "database"): "The adapter writes null where it has no database or catalog.",
}


class Refusal(NamedTuple):
    """A set of places that the same engines refuse for the same reason. It is worded from the first of them."""

    cause: str
    """`value` if the schema refuses a value or its absence. Else a conflict, a quirk of JSON, or `MISSING_SECTIONS`."""
    place: str
    """The path that the occurrences share inside their entries, such as `config.static_analysis`."""
    expected: Expected | None
    """What the engines take there. It is None for a quirk of JSON."""
    engines: tuple[Engine, ...]
    occurrences: Sequence[Occurrence]
    null_writer: str = ""
    """The version of dbt v2 that wrote the refused null, if the project had no part in it."""


class RefusalWording(NamedTuple):
    """The rule and the words for a refusal. The finding's message is `gist` followed by `verdict`."""

    rule: Rule
    gist: str
    """What is wrong, such as "static_analysis is the boolean false"."""
    verdict: str
    """Who refuses it, such as "; dbt v2 refuses that". It is empty if the gist says so."""
    help_lines: Sequence[str]
    """The lines of the help. Any that is empty is left out."""


def describe_refusal(refusal: Refusal) -> RefusalWording:
    """Return the rule that a refusal falls under, and the words for its finding."""
    _, value, origin = refusal.occurrences[0]
    expected = refusal.expected
    who = _name_engines(refusal.engines)
    subject = refusal.place.removeprefix("config.")
    refuses_that = f"; {who} refuses that"

    if expected is None:
        problem, help = _QUIRK_WORDS[refusal.cause]
        return RefusalWording(rules.LOOSE_JSON, f"{subject} {problem.format(value)}", refuses_that, [help])

    if refusal.cause == MISSING_SECTIONS:
        names = join_words((str(occurrence.path[0]) for occurrence in refusal.occurrences), "or")
        gist = f"the manifest has no {names} section, which {who} needs"
        help = "dbt wrote it before that section existed, or a tool has cut it out. Write it with a newer dbt."
        return RefusalWording(rules.MISSING_SECTION, gist, "", [help])

    if refusal.cause == conflicts.BAD_JINJA:
        file = file_of(origin) or "the node's file"
        help = f"It parses the code in a state that another version wrote. Correct {file}, and write the state again."
        return RefusalWording(rules.INVALID_JINJA, f"{subject} {expected.limit}", refuses_that, [help])

    if refusal.cause != "value":
        gist, help = _describe_conflict(refusal, subject, expected)
        return RefusalWording(rules.CONFIG_CONFLICT, gist, refuses_that, [help, _quote_v1_error(refusal)])

    return _describe_schema_fault(refusal, subject, expected)


def is_left_unset(refusal: Refusal) -> bool:
    """Return True if the refused value is a null that, if dbt v2 wrote it, stands for a field with no value.

    v2 reads the project into typed fields. It refuses a null there or takes it as not set, so none is passed on.
    """
    path, value, _ = refusal.occurrences[0]
    if value is not None or refusal.cause != "value":
        return False
    if not refusal.expected or refusal.expected.missing:
        return False
    is_field_of_entry = bool(route_of(path)) and isinstance(path[-1], str)
    return is_field_of_entry and (str(path[0]), refusal.place) not in _KNOWN_NULLS


def is_curable(refusal: Refusal) -> bool:
    """Return True if an edit to the project could end the refusal. If not, the writer or the adapter is the cause."""
    if refusal.expected is None:
        return True
    path, value, _ = refusal.occurrences[0]
    route = route_of(path)
    if path[0] == "metadata" or not route or route[0] in _FIELDS_FROM_WRITER:
        return False
    if refusal.expected.missing:
        return route[0] in _FIELDS_FROM_PROJECT and len(route) > 1
    adapter_has_no_database = route == ("database",) and value is None
    return not adapter_has_no_database


def _describe_schema_fault(refusal: Refusal, subject: str, expected: Expected) -> RefusalWording:
    """Return the rule and the words for one value, or one absent key, that the engines' schemas refuse."""
    path, value, _ = refusal.occurrences[0]
    who = _name_engines(refusal.engines)

    if expected.missing:
        gist = f"{subject} is missing, and {who} needs it"
        help = ""
        if not is_curable(refusal):
            help = "The dbt that wrote the manifest leaves it out, or a tool has cut it out."
        return RefusalWording(rules.MISSING_FIELD, gist, "", [help, _quote_v1_error(refusal)])

    if path == SCHEMA_VERSION_PATH and expected.choices:
        newest = max(schema_version(url) or 0 for url in expected.choices)
        version = schema_version(value)
        found = f"v{version}" if version else as_json(value)
        gist = f"the manifest has schema {found}"
        help = "It stops with IncompatibleSchemaError. Upgrade the dbt that reads a manifest before its writer."
        return RefusalWording(rules.SCHEMA_VERSION, gist, f"; {who} reads v4 to v{newest}", [help])

    if path == ("metadata", "adapter_type") and isinstance(value, str):
        gist = f"the manifest is for the adapter {as_json(value)}, which {who} lacks"
        return RefusalWording(rules.UNKNOWN_ADAPTER, gist, "", ["It panics with `Invalid adapter_type in manifest`."])

    route = route_of(path)
    if not route and path[0] != "metadata":
        subject = f"an entry of {refusal.place}" if len(path) > 1 else f"the {refusal.place} section"
    # Three steps reach the config of a column too, as in `columns.id.config`.
    rule = rules.CONFIG_TYPE if "config" in route[:3] else rules.FIELD_TYPE
    return RefusalWording(
        rule,
        gist=f"{subject} is {_describe_value(refusal)}",
        verdict=f"; {who} {_describe_what_is_accepted(expected)}",
        help_lines=[_explain_value(refusal, expected), _quote_v1_error(refusal)],
    )


def _describe_conflict(refusal: Refusal, subject: str, expected: Expected) -> tuple[str, str]:
    """Return the gist and the help for configs that are each valid, and are refused together."""
    if refusal.cause == conflicts.CONTRACT:
        setting = as_json(refusal.occurrences[0].value or "ignore")
        gist = f"an incremental model with an enforced contract has on_schema_change {setting}"
        return gist, "Set on_schema_change to 'fail' or 'append_new_columns'."
    if refusal.cause == conflicts.HALF_PERIOD:
        return f"{subject} is missing", "Give build_after both a count and a period."
    # What is left is `conflicts.TWO_NAMES`.
    return f"{subject} {expected.limit}, and both are set", "Use the first name only."


def _name_engines(engines: Sequence[Engine]) -> str:
    """Return what a message calls the engines: "dbt v2", one version such as "dbt 1.9", or "dbt" for several."""
    # An early build or a learned schema does not speak for v2 as a whole.
    has_released_line = any(not engine.is_prerelease and not engine.learned for engine in engines)
    if has_released_line and all(engine.family == "v2" for engine in engines):
        return "dbt v2"
    if len(engines) == 1:
        return f"dbt {engines[0].label}"
    return "dbt"


def _may_be_shown(refusal: Refusal) -> bool:
    """Return True if the refused value can be printed: it is no list or mapping, and no string that may be secret."""
    value = refusal.occurrences[0].value
    if isinstance(value, str):
        return not _MAY_HOLD_SECRETS.search(refusal.place)
    return not isinstance(value, list | dict)


def _describe_value(refusal: Refusal) -> str:
    """Return the refused value in words, such as "the boolean false", "a number such as 3" or "a mapping"."""
    value = refusal.occurrences[0].value
    kind = json_type(value)
    if value is None:
        return kind
    if not _may_be_shown(refusal):
        return "a mapping" if kind == "object" else f"a {kind}"
    if any(occurrence.value != value for occurrence in refusal.occurrences):
        return f"a {kind} such as {as_json(value)}"
    return f"the {kind} {as_json(value)}"


def _describe_what_is_accepted(expected: Expected) -> str:
    """Return the words that follow the engine's name, such as "accepts only a string"."""
    # A limit from the jsonschema library may be a whole sentence, which cannot follow "it".
    if expected.limit.startswith(("is ", "has ")):
        return f"refuses it, since it {expected.limit}"
    if expected.limit:
        return f"refuses it: {expected.limit}"
    if accepted := describe_expected(expected):
        return f"accepts only {accepted}"
    return "takes no value there"


def _explain_value(refusal: Refusal, expected: Expected) -> str:
    """Return where the refused value most likely came from and what to do about it, or nothing if that is not known."""
    path, value, _ = refusal.occurrences[0]
    route = route_of(path)
    if value is None:
        return _explain_null(refusal)
    if route == ("resource_type",):
        release = ".".join(map(str, patches.FIRST_TO_SKIP_OTHER_KINDS))
        return f"A newer dbt wrote a kind of node that this one lacks. Of v1, {release} and later pass over it."
    if route[:1] == ("supported_languages",) and value == patches.JAVASCRIPT:
        return (
            f"Before 1.12, dbt knows that language only with dbt-adapters {patches.ADAPTERS_WITH_JAVASCRIPT} or later, "
            "which this one cannot be installed with. Upgrade it to the newest patch of 1.9 or of a later version."
        )
    if is_curable(refusal) and _may_be_shown(refusal):
        return _explain_yaml_value(path[-1], value, expected)
    return ""


def _explain_null(refusal: Refusal) -> str:
    """Return where a refused null most likely came from, or nothing if that is not known."""
    path, _, origin = refusal.occurrences[0]
    section_and_place = (str(path[0]), refusal.place)
    if refusal.null_writer:
        return (
            f"dbt {refusal.null_writer} wrote this null itself, for a value that is not set; the project is not at "
            "fault. Use the copy that `manifest-guard repair` writes, or see if a newer v2 writes a state that loads."
        )
    if section_and_place == ("docs", "name"):
        file = file_of(origin)
        block = f"A doc block in {file}" if file else "A doc block"
        return f"{block} has no name, or has it in quotes. Write {{% docs my_name %}}."
    if section_and_place in _KNOWN_NULLS:
        return _KNOWN_NULLS[section_and_place]
    if len(route_of(path)) > 1:
        return "YAML reads an empty value as null. Give it a value, or remove it."
    return ""


def _explain_yaml_value(key: str | int, value: Any, expected: Expected) -> str:
    """Return how YAML most likely misread what the project has under `key`, or what to write there, or nothing."""
    correction = correct_value(key, value, expected)
    if isinstance(value, bool) and "string" in expected.types:
        if not expected.choices:
            words = "yes, on or true" if value else "no, off or false"
            return f"YAML reads an unquoted {words} as a boolean. Put the word in quotes."
        if correction:
            return f"YAML reads an unquoted {correction} as {as_json(value)}. Write '{correction}'."
        return ""
    if value in ("False", "True") and correction in ("off", "on"):
        return f"dbt 1.12 writes an unquoted {correction} as {as_json(value)}. Write '{correction}'."
    if isinstance(value, int | float) and isinstance(correction, str):
        return f"YAML reads an unquoted {value} as a number. Put it in quotes."
    if correction is not None:
        return f"Write {_spell_in_yaml(correction)}."
    if isinstance(value, str) and _DATE.fullmatch(value):
        return "YAML reads an unquoted date as a date, which dbt then writes as this text."
    return ""


def _spell_in_yaml(value: Any) -> str:
    """Return the words that follow "Write", such as `'off'` or `it as a list: ['nightly']`."""
    if isinstance(value, list):
        return f"it as a list: [{', '.join(map(_spell_in_yaml, value))}]"
    # `as_json` escapes quotes, and shortens a long string.
    if isinstance(value, str) and "'" not in value and len(value) < 60:
        return f"'{value}'"
    return as_json(value)


def _quote_v1_error(refusal: Refusal) -> str:
    """Return the error that dbt v1 will print, or nothing if only v2 refuses. v2's is the finding's `dbt_code`."""
    if all(engine.family == "v2" for engine in refusal.engines):
        return ""
    section = refusal.occurrences[0].path[0]
    return f'dbt v1 stops with `Field "{section}" ... in WritableManifest has invalid value`.'
