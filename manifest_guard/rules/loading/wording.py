"""Putting a refusal into words: the value found, what the engine wants, the likely origin and the cure."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading import conflicts, patches
from manifest_guard.engines.loading.corrections import correct_value, describe_expected
from manifest_guard.engines.loading.schemas import schema_version
from manifest_guard.findings import Expected, Occurrence, Rule
from manifest_guard.manifest.entry import file_of, route_of
from manifest_guard.manifest.reading.batch import V2_MAX_DEPTH
from manifest_guard.rules import loading as rules
from manifest_guard.words import as_json, join_words, json_type

GATE = ("metadata", "dbt_schema_version")
MISSING_SECTIONS = "missing-sections"

# The parts of an entry that hold what the project typed.
_TYPED = frozenset(("config", "columns", "freshness", "external", "constraints", "given", "expect", "arguments"))
_MAY_HOLD_SECRETS = re.compile("hook|grant|secret|env|password|token|sql|code|connection")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d\S*)?")
_LOOSE = {
    "duplicate-key": ("has a key twice", "In YAML, 1 and '1' are two keys, and become one in JSON. Remove one."),
    "not-finite": ("is {}, which is not JSON", "YAML reads .nan, .inf and 1.0e+999 as numbers. Put it in quotes."),
    "lone-surrogate": ("has half a surrogate pair", "Type the character itself, or its \\U escape of eight digits."),
    "too-deep": (f"is nested more than {V2_MAX_DEPTH} levels deep", "Flatten the value."),
}
_NULLS = {
    ("nodes", "schema"): "generate_schema_name returned nothing. Make each of its branches return a name.",
    ("nodes", "database"): "The adapter writes null where it has no database or catalog.",
    ("sources", "database"): "The adapter writes null where it has no database or catalog.",
}


class Refusal(NamedTuple):
    """Places that the same engines refuse for the same reason."""

    cause: str
    place: str
    expected: Expected | None
    engines: tuple[Engine, ...]
    occurrences: Sequence[Occurrence]
    null_writer: str = ""
    """The version of dbt v2 that wrote the refused null, if the project had no part in it."""


def is_left_unset(refusal: Refusal) -> bool:
    """Whether it is a null that stands for a field with no value, if dbt v2 wrote it.

    v2 reads the project into typed fields. It refuses a null there or takes it as not set, so none is passed on.
    """
    path, value, _ = refusal.occurrences[0]
    if value is not None or refusal.cause != "value" or not refusal.expected or refusal.expected.missing:
        return False
    return bool(route_of(path)) and isinstance(path[-1], str) and (str(path[0]), refusal.place) not in _NULLS


def is_curable(refusal: Refusal) -> bool:
    """Whether an edit to the project could end it. If not, the writer or the adapter is the cause."""
    path, value, _ = refusal.occurrences[0]
    route, expected = route_of(path), refusal.expected
    if expected is None:
        return True
    if path[0] == "metadata" or not route or route[0] in ("refs", "resource_type", "supported_languages"):
        return False
    if expected.missing:
        return route[0] in _TYPED and bool(route[1:])
    return (route, value) != (("database",), None)


def described(refusal: Refusal) -> tuple[Rule, str, str, list[str]]:
    """The rule, what is wrong, the rest of the message, and the sentences of the help."""
    cause, place, expected, engines, occurrences, _ = refusal
    path, value, _ = occurrences[0]
    who, subject = _who(engines), place.removeprefix("config.")
    if expected is None:
        what, help = _LOOSE[cause]
        return rules.LOOSE_JSON, f"{subject} {what.format(value)}", f"; {who} refuses that", [help]
    if cause == MISSING_SECTIONS:
        names = join_words((str(item.path[0]) for item in occurrences), "or")
        help = "dbt wrote it before that section existed, or a tool has cut it out. Write it with a newer dbt."
        return rules.MISSING_SECTION, f"the manifest has no {names} section, which {who} needs", "", [help]
    if cause == conflicts.BAD_JINJA:
        file = file_of(occurrences[0].origin) or "the node's file"
        help = f"It parses the code in a state that another version wrote. Correct {file}, and write the state again."
        return rules.INVALID_JINJA, f"{subject} {expected.limit}", f"; {who} refuses that", [help]
    if cause != "value":
        message, help = _conflict(refusal, subject)
        return rules.CONFIG_CONFLICT, f"{message}", f"; {who} refuses that", [help, *_error_to_come(refusal)]
    if expected.missing:
        help = "" if is_curable(refusal) else "The dbt that wrote the manifest leaves it out, or a tool has cut it out."
        message = f"{subject} is missing, and {who} needs it"
        return rules.MISSING_FIELD, message, "", [*filter(None, [help]), *_error_to_come(refusal)]
    if path == GATE and expected.choices:
        newest = max(schema_version(url) or 0 for url in expected.choices)
        found = f"v{schema_version(value)}" if schema_version(value) else as_json(value)
        help = "It stops with IncompatibleSchemaError. Upgrade the dbt that reads a manifest before its writer."
        return rules.SCHEMA_VERSION, f"the manifest has schema {found}", f"; {who} reads v4 to v{newest}", [help]
    if path == ("metadata", "adapter_type") and isinstance(value, str):
        help = "It panics with `Invalid adapter_type in manifest`."
        return rules.UNKNOWN_ADAPTER, f"the manifest is for the adapter {as_json(value)}, which {who} lacks", "", [help]
    rule = rules.CONFIG_TYPE if "config" in route_of(path)[:3] else rules.FIELD_TYPE
    if not route_of(path) and path[0] != "metadata":
        subject = f"an entry of {place}" if path[1:] else f"the {place} section"
    gist, verdict = f"{subject} is {_found(refusal)}", f"; {who} {_accepts(expected)}"
    return rule, gist, verdict, [*filter(None, [_origin(refusal, expected)]), *_error_to_come(refusal)]


def _who(engines: Sequence[Engine]) -> str:
    speaks_for_v2 = any(not engine.is_prerelease and not engine.learned for engine in engines)
    if speaks_for_v2 and all(engine.family == "v2" for engine in engines):
        return "dbt v2"
    return f"dbt {engines[0].label}" if len(engines) == 1 else "dbt"


def _is_varied(refusal: Refusal) -> bool:
    first = refusal.occurrences[0].value
    return any(item.value != first for item in refusal.occurrences)


def _may_be_shown(refusal: Refusal) -> bool:
    value = refusal.occurrences[0].value
    return not isinstance(value, list | dict | str) or (
        isinstance(value, str) and not _MAY_HOLD_SECRETS.search(refusal.place)
    )


def _found(refusal: Refusal) -> str:
    value = refusal.occurrences[0].value
    kind = json_type(value)
    if value is None:
        return kind
    if not _may_be_shown(refusal):
        return "a mapping" if kind == "object" else f"a {kind}"
    return f"a {kind} such as {as_json(value)}" if _is_varied(refusal) else f"the {kind} {as_json(value)}"


def _accepts(expected: Expected) -> str:
    if expected.limit:
        return (
            f"refuses it, since it {expected.limit}"
            if expected.limit.startswith(("is ", "has "))
            else f"refuses it: {expected.limit}"
        )
    if not describe_expected(expected):
        return "takes no value there"
    return f"accepts only {describe_expected(expected)}"


def _origin(refusal: Refusal, expected: Expected) -> str:
    path, value, origin = refusal.occurrences[0]
    route = route_of(path)
    if refusal.null_writer:
        return (
            f"dbt {refusal.null_writer} wrote this null itself, for a value that is not set; the project is not at "
            "fault. Use the copy that `manifest-guard repair` writes, or see if a newer v2 writes a state that loads."
        )
    if value is None and (path[0], refusal.place) == ("docs", "name"):
        where = f" in {file}" if (file := file_of(origin)) else ""
        return f"A doc block{where} has no name, or has it in quotes. Write {{% docs my_name %}}."
    if value is None:
        default = "YAML reads an empty value as null. Give it a value, or remove it." if route[1:] else ""
        return _NULLS.get((str(path[0]), refusal.place), default)
    if route == ("resource_type",):
        release = ".".join(map(str, patches.FIRST_TO_SKIP_OTHER_KINDS))
        return f"A newer dbt wrote a kind of node that this one lacks. Of v1, {release} and later pass over it."
    if route[:1] == ("supported_languages",) and value == patches.JAVASCRIPT:
        return (
            f"Before 1.12, dbt knows that language only with dbt-adapters {patches.ADAPTERS_WITH_JAVASCRIPT} or later, "
            "which this one cannot be installed with. Upgrade it to the newest patch of 1.9 or a later line."
        )
    if not is_curable(refusal) or not _may_be_shown(refusal):
        return ""
    correction = correct_value(path[-1], value, expected)
    if isinstance(value, bool) and "string" in expected.types:
        if expected.choices:
            return (
                f"YAML reads an unquoted {correction} as {as_json(value)}. Write '{correction}'." if correction else ""
            )
        words = "yes, on or true" if value else "no, off or false"
        return f"YAML reads an unquoted {words} as a boolean. Put the word in quotes."
    if value in ("False", "True") and correction in ("off", "on"):
        return f"dbt 1.12 writes an unquoted {correction} as {as_json(value)}. Write '{correction}'."
    if isinstance(value, int | float) and isinstance(correction, str):
        return f"YAML reads an unquoted {value} as a number. Put it in quotes."
    if isinstance(value, str) and value.strip() and _DATE.fullmatch(value) and correction is None:
        return "YAML reads an unquoted date as a date, which dbt then writes as this text."
    return "" if correction is None else f"Write {_as_yaml(correction)}."


def _as_yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"it as a list: [{', '.join(map(_as_yaml, value))}]"
    return f"'{value}'" if isinstance(value, str) and "'" not in value and len(value) < 60 else as_json(value)


def _conflict(refusal: Refusal, subject: str) -> tuple[str, str]:
    if refusal.cause == conflicts.CONTRACT:
        setting = as_json(refusal.occurrences[0].value or "ignore")
        message = f"an incremental model with an enforced contract has on_schema_change {setting}"
        return message, "Set on_schema_change to 'fail' or 'append_new_columns'."
    if refusal.cause == conflicts.HALF_PERIOD:
        return f"{subject} is missing", "Give build_after both a count and a period."
    assert refusal.expected
    return f"{subject} {refusal.expected.limit}, and both are set", "Use the first name only."


def _error_to_come(refusal: Refusal) -> list[str]:
    """v2's error is the finding's `dbt_code`; v1's has none."""
    if all(engine.family == "v2" for engine in refusal.engines):
        return []
    return [f'dbt v1 stops with `Field "{refusal.occurrences[0].path[0]}" ... in WritableManifest has invalid value`.']
