"""The few facts about a node that count even when it is the same in both manifests, noted as it is read."""

import re

import orjson

from manifest_guard.manifest.entry import RawEntry

READS_VARIABLE, LACKS_MACRO, MAY_BE_UNSAVED, IS_COMPILED = 1, 2, 4, 8

VARIABLE_CALL = re.compile(r"var(?<!\wvar)\s*\(")
# Hints only: a key that may have been a number or a boolean, a date, and what may open a tuple.
_RETYPED = re.compile(rb'"(?:-?\d[\d.]*":|true":|false":|null":|\d{4}-\d\d-\d\d)')
TUPLE = re.compile(r"""\((?<!\w\()(?<![Ii][Nn] \()\s*(?:['"][^'"\n]*['"]|\d+)\s*,""")


def traits_of(entry: RawEntry, resource_type: str, code: str, macros: object) -> int:
    if resource_type == "test":
        lacks_macro = isinstance(macros, list) and (None in macros or "None" in macros)  # 1.12 writes the word
        return LACKS_MACRO if lacks_macro else 0
    traits = READS_VARIABLE if "var" in code and VARIABLE_CALL.search(code) else 0
    traits |= IS_COMPILED if entry.get("compiled_code") else 0
    if config := entry.get("unrendered_config"):
        saved = orjson.dumps(config)
        if _RETYPED.search(saved) or (b"[" in saved and TUPLE.search(code)):
            traits |= MAY_BE_UNSAVED
    return traits
