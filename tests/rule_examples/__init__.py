"""For each rule, a case that gives its finding and one that does not. The rule reference prints them.

Each module here has a mapping `EXAMPLES`, by rule id, and is found without being listed.
Every case starts in the sample project, with its clean manifest in both `target/` and `prod/`.
"""

import pkgutil
from importlib import import_module


def _collected():
    examples = {}
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            found = import_module(f"{__name__}.{module.name}").EXAMPLES
            assert found.keys().isdisjoint(examples), f"{module.name} repeats {found.keys() & examples}"
            examples |= found
    return examples


EXAMPLES = _collected()
