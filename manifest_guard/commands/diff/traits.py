"""The few facts about a node that count even when it is the same in both manifests, noted as it is read."""

import re

import orjson

from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, mapping_at

READS_VARIABLE, LACKS_MACRO, MAY_BE_UNSAVED_BY_V1, IS_COMPILED, MAY_BE_UNSAVED_BY_V2 = 1, 2, 4, 8, 16
COMPUTES_CONFIG = 32

NAN_MARK = "<NaN>"
"""What an entry holds in place of NaN, which orjson cannot write."""
OPEN_FIELDS = {
    **dict.fromkeys((*RELATION_KINDS, "metric"), ("unrendered_config",)),
    "function": ("unrendered_config", "arguments", "overloads"),
    "source": ("unrendered_config", "external"),
    "exposure": ("unrendered_config", "owner"),
    "semantic_model": ("config", "entities", "dimensions", "measures"),
    "saved_query": ("config",),
}
"""By resource type, the fields that v1 compares and in which a project can put any value."""

VARIABLE_CALL = re.compile(r"var(?<!\wvar)(?:\s*[(.]|(?<== var)\b|(?<==var)\b)")  # called, or given another name
_COMPUTED_CONFIG = re.compile(r"config\([^{}]{0,500}?(?:var\(|target\.)")
# Hints only: a key that may have been no string, a date, NaN, and what may open a tuple.
_KEY = rb'-?\d[\d.e+-]*":|true":|false":|null":'
_RETYPED_KEY = re.compile(rb'"(?:%b)' % _KEY)
_RETYPED = re.compile(rb'"(?:%b|\d{4}-\d\d-\d\d|%b)' % (_KEY, NAN_MARK.encode()))
TUPLE = re.compile(r"""\((?<!\w\()(?<![Ii][Nn] \()\s*(?:['"][^'"\n]*['"]|\d+)\s*,""")


def traits_of(entry: RawEntry, resource_type: str, code: str, macros: object) -> int:
    traits = 0
    if meta := mapping_at(entry, "config").get("meta"):
        saved = orjson.dumps(meta)
        if b"null" in saved or _RETYPED_KEY.search(saved):
            traits |= MAY_BE_UNSAVED_BY_V2
    if resource_type == "test":
        lacks_macro = isinstance(macros, list) and (None in macros or "None" in macros)  # 1.12 writes the word
        return traits | LACKS_MACRO if lacks_macro else traits
    traits |= READS_VARIABLE if "var" in code and VARIABLE_CALL.search(code) else 0
    if ("var(" in code or "target." in code) and _COMPUTED_CONFIG.search(code):
        traits |= COMPUTES_CONFIG
    traits |= IS_COMPILED if entry.get("compiled_code") else 0
    for name in OPEN_FIELDS.get(resource_type, ()):
        if value := entry.get(name):
            saved = orjson.dumps(value)
            if _RETYPED.search(saved) or (b"[" in saved and TUPLE.search(code)):
                traits |= MAY_BE_UNSAVED_BY_V1
    return traits


def may_be_retyped(saved: object, *, dates: bool = True) -> bool:
    """Whether a saved value has a key, or with `dates` a string, that may have had another type."""
    pattern = _RETYPED if dates else _RETYPED_KEY
    return bool(pattern.search(orjson.dumps(saved)))
