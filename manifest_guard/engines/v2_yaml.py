"""How dbt v2 reads a value that has no quotes in YAML, where that differs from dbt v1.

v1 reads YAML 1.1. v2 is close to YAML 1.2: `no`, `off`, `010`, `1:30` and a date stay text, and `1e3` is a number.
"""

import re

import yaml

_DIGITS = r"(?:0|[1-9][0-9_]*)"
_PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"[-+]?(?:{_DIGITS}|0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+)",
    "float": rf"[-+]?(?:(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|\.inf)|\.nan",
    "merge": r"<<",
}


def make_v2_loader(base: type[yaml.SafeLoader]) -> type[yaml.SafeLoader]:
    """Return a loader like `base`, which gives each unquoted value the type that v2 gives it."""
    resolvers = [(f"tag:yaml.org,2002:{name}", re.compile(rf"(?:{pattern})\Z")) for name, pattern in _PATTERNS.items()]
    # PyYAML keeps its patterns by a value's first character, and tries those under None on every value.
    return type("V2Loader", (base,), {"yaml_implicit_resolvers": {None: resolvers}})
