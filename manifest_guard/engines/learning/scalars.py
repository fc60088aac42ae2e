"""Find which booleans, numbers and strings a place takes.

Each function here returns a schema that speaks of its own JSON types only. An empty one means that the place takes
no value of those types, and `unite_schemas` puts them together.
"""

import re
from collections.abc import Iterable

from manifest_guard.engines.learning.questions import EngineAnswer, Inquiry, ProbedPlace, run_together
from manifest_guard.engines.schemas import TEXT_FORMS, Schema, TextForm, build_pattern_refusing, build_pattern_taking

# The bits, less any for the sign, of the integer types that an engine may use: i32, u32 and i64.
_INTEGER_BITS = (31, 32, 63)
# A word that is long enough to be written in mixed case.
_PLAIN_WORD = re.compile(r"[A-Za-z_]{2,}")


def learn_scalars(place: ProbedPlace, text_answer: EngineAnswer, words: Iterable[str]) -> Inquiry[Schema]:
    """Return the schema of the booleans, numbers and strings that a place takes.

    `text_answer` is the engine's answer to `ANY_TEXT` there. `words` are tried if it takes only some strings.
    """
    inquiries = [_learn_booleans(place), _learn_numbers(place), _learn_strings(place, text_answer, words)]
    schemas = yield from run_together(inquiries)
    return unite_schemas(schemas)


def unite_schemas(schemas: Iterable[Schema]) -> Schema:
    """Return the union of schemas that each speak of different JSON types. Its `type` is a list, and may be empty."""
    union: Schema = {"type": []}
    for schema in schemas:
        types = union["type"] + schema.get("type", [])
        union = union | schema | {"type": types}
    return union


def _learn_booleans(place: ProbedPlace) -> Inquiry[Schema]:
    takes_true, takes_false = yield from place.takes_each([True, False])
    if takes_true and takes_false:
        return {"type": ["boolean"]}
    if takes_true:
        return {"type": ["boolean"], "not": {"enum": [False]}}
    if takes_false:
        return {"type": ["boolean"], "not": {"enum": [True]}}
    return {}


def _learn_numbers(place: ProbedPlace) -> Inquiry[Schema]:
    """Return whether a place takes any number or only whole ones, and between which bounds."""
    takes_zero, takes_seven, takes_fraction = yield from place.takes_each([0, 7, 1.5])
    number_type = "number" if takes_fraction else "integer"
    schema: Schema = {"type": [number_type]}
    if not takes_seven:
        if takes_zero:
            return schema | {"minimum": 0, "maximum": 0}
        return {}

    limits = [2**bits for bits in _INTEGER_BITS]
    takes_negative, *takes_limits = yield from place.takes_each([-3, *limits])
    refused_limits = [limit for limit, is_taken in zip(limits, takes_limits, strict=True) if not is_taken]
    if not takes_negative:
        schema["minimum"] = 0 if takes_zero else 1
    elif refused_limits:
        schema["minimum"] = -refused_limits[0]
    if refused_limits:
        schema["maximum"] = refused_limits[0] - 1
    return schema


def _learn_strings(place: ProbedPlace, text_answer: EngineAnswer, words: Iterable[str]) -> Inquiry[Schema]:
    """Return whether a place takes every string, all but some forms, or only some words and forms."""
    if text_answer.problem.startswith("invalid type: string"):
        return {}
    takes_form: dict[TextForm, bool] = {}
    if text_answer.suggestions:  # The engine has listed all that it takes.
        words = text_answer.suggestions
    else:
        verdicts = yield from place.takes_each(form.sample for form in TEXT_FORMS)
        takes_form = dict(zip(TEXT_FORMS, verdicts, strict=True))

    if not text_answer.loads:
        taken_forms = [form for form, is_taken in takes_form.items() if is_taken]
        return (yield from _learn_choices(place, sorted(set(words)), taken_forms))
    if refused_forms := [form for form, is_taken in takes_form.items() if not is_taken]:
        return {"type": ["string"], "pattern": build_pattern_refusing(refused_forms)}
    return {"type": ["string"]}


def _learn_choices(place: ProbedPlace, words: list[str], taken_forms: list[TextForm]) -> Inquiry[Schema]:
    """Return the schema of a place that takes only strings of these forms, and those of the words that load."""
    verdicts = yield from place.takes_each(words)
    choices = []
    for word, is_taken in zip(words, verdicts, strict=True):
        if is_taken and not any(re.fullmatch(form.pattern, word) for form in taken_forms):
            choices.append(word)
    if not choices and not taken_forms:
        return {}

    any_case = False
    if plain_words := [word for word in choices if _PLAIN_WORD.fullmatch(word)]:
        any_case = yield from place.takes(plain_words[0].title().swapcase())  # No engine lists a word such as `tABLE`.
    return {"type": ["string"], "pattern": build_pattern_taking(choices, taken_forms, any_case=any_case)}
