"""Which booleans, numbers and strings does a place take?"""

import re
from collections.abc import Iterable

from manifest_guard.engines.learning.questions import Inquiry, Place, Verdict, together
from manifest_guard.engines.loading.patterns import TEXT_FORMS, any_of, none_of
from manifest_guard.engines.loading.schemas import Schema

TEXT = "text"
_PLAIN_WORD = re.compile(r"[A-Za-z_]{2,}")


def learn_scalars(place: Place, on_text: Verdict, words: Iterable[str]) -> Inquiry[Schema]:
    parts = yield from together([_booleans(place), _numbers(place), _strings(place, on_text, words)])
    return united(parts)


def united(parts: Iterable[Schema]) -> Schema:
    """The union of schemas that each speak of different JSON types."""
    union: Schema = {"type": []}
    for part in parts:
        union = union | part | {"type": union["type"] + part.get("type", [])}
    return union


def _booleans(place: Place) -> Inquiry[Schema]:
    true, false = yield from place.takes_each([True, False])
    if true == false:
        return {"type": ["boolean"]} if true else {}
    return {"type": ["boolean"], "not": {"enum": [false]}}


def _numbers(place: Place) -> Inquiry[Schema]:
    zero, seven, fraction = yield from place.takes_each([0, 7, 1.5])
    kind = ["number" if fraction else "integer"]
    if not seven:
        return {"type": kind, "minimum": 0, "maximum": 0} if zero else {}
    signed, *wider = yield from place.takes_each([-3, 2**31, 2**32, 2**63])
    bits = next((bits for bits, taken in zip((31, 32, 63), wider, strict=True) if not taken), None)
    schema: Schema = {"type": kind}
    if bits or not signed:
        schema["minimum"] = -(2**bits) if bits and signed else 0 if zero else 1
    if bits:
        schema["maximum"] = 2**bits - 1
    return schema


def _strings(place: Place, on_text: Verdict, words: Iterable[str]) -> Inquiry[Schema]:
    if on_text.problem.startswith("invalid type: string"):
        return {}
    if choices := on_text.suggestions:
        forms = {}  # the engine has listed all that it takes
    else:
        verdicts = yield from place.takes_each(form.sample for form in TEXT_FORMS)
        forms = dict(zip(TEXT_FORMS, verdicts, strict=True))
    if on_text.loads:
        refused = [form for form, taken in forms.items() if not taken]
        return {"type": ["string"], "pattern": none_of(refused)} if refused else {"type": ["string"]}
    choices = sorted(set(choices or words))
    choices = [word for word, taken in zip(choices, (yield from place.takes_each(choices)), strict=True) if taken]
    taken_forms = [form for form, taken in forms.items() if taken]
    choices = [word for word in choices if not any(re.fullmatch(form.pattern, word) for form in taken_forms)]
    if not choices and not taken_forms:
        return {}
    word = next(filter(_PLAIN_WORD.fullmatch, choices), None)
    any_case = bool(word) and (yield from place.takes(str(word).title().swapcase()))
    return {"type": ["string"], "pattern": any_of(choices, taken_forms, any_case=any_case)}
