"""The list of every rule, for `explain`, the configuration and the rule reference.

A rule is not registered one by one. This module imports each family's module by name, and takes every top-level `Rule`
in it, in the order of definition. `explain` and docs/rules.md list the rules in that order, so moving a definition
changes both. A `Rule` that such a module imports by name counts as one of its own.

The modules are named in strings so that a command imports only the families that it uses. A search for imports will not
find these names: if you rename or move one of the modules, change it here too.
"""

from importlib import import_module

from manifest_guard.findings import Rule

# The title of each family, with the module or package in `rules/` that declares its rules.
FAMILIES = {
    "The file": "file",
    "Loading": "loading",
    "State and deferral": "state",
    "Rolling out v2": "rollout",
    "Fetching": "fetch",
    "Flags": "flags",
    "Changes": "changes",
    "Impact": "impact",
    "Production": "production",
    "The plan": "plan",
    "Fixing and repairing": "repair",
    "Integrity": "integrity",
    "Incremental models": "incremental",
    "Cosmos": "cosmos",
    "The baseline": "baseline",
}
# The modules that have an `@entry_rule` function. `EntryScan` imports them, which registers those functions.
# A `Rule` that one of them defines joins the family of its package, after the package's own rules.
ENTRY_RULES = (
    "integrity.doc_blocks",
    "incremental.models",
)

_FETCH = "`manifest-guard fetch` reports the cause."
# What each dbt v2 error code that a rule names means, and where to start. `explain dbt1150` prints these.
DBT_CODES = {
    "dbt1005": "dbt v2 refuses an option, a variable or a setting. `manifest-guard flags` says which.",
    "dbt1084": "The state and the target path are the same folder. Keep the state in a folder of its own.",
    "dbt1094": "A change breaks a model's contract. `manifest-guard diff` lists such changes.",
    "dbt1150": (
        "dbt v2 cannot load the manifest given to --state. It stops at the first value that it refuses, most often "
        "an unquoted `off` that dbt v1 wrote as `false`. `manifest-guard check STATE --engine 2.0` lists every cause, "
        "`repair` writes a copy that loads now, and `fix` corrects the project."
    ),
    "dbt1157": "dbt v2 skipped semantic models in the legacy YAML. `manifest-guard diff` lists what is lost.",
    "dbt1200": f"A host could not be reached, so dbt v2 continues without deferral. {_FETCH}",
    "dbt1201": f"A request timed out, so dbt v2 continues without deferral. {_FETCH}",
    "dbt1202": f"The dbt platform is limiting requests, so dbt v2 continues without deferral. {_FETCH}",
    "dbt1203": f"A request for the deferral manifest got an HTTP error, so dbt v2 continues without it. {_FETCH}",
    "dbt1204": f"The dbt platform's API failed. {_FETCH}",
    "dbt1600": "A selector cannot be evaluated, such as `state:modified` with no state. Pass --state.",
}


def rules_of(family: str) -> list[Rule]:
    """Return the rules of one family, in the order of definition. `family` is its module's name, such as `cosmos`."""
    entry_rule_modules = [name for name in ENTRY_RULES if name.startswith(f"{family}.")]
    rules = []
    for name in (family, *entry_rule_modules):
        module = import_module(f"{__package__}.{name}")
        rules += [value for value in vars(module).values() if isinstance(value, Rule)]
    return list(dict.fromkeys(rules))


def load_rules_by_family() -> dict[str, list[Rule]]:
    """Return the rules of each family, under the family's title."""
    return {title: rules_of(family) for title, family in FAMILIES.items()}


def load_all_rules() -> dict[str, Rule]:
    """Return every rule by its id."""
    return {rule.id: rule for rules in load_rules_by_family().values() for rule in rules}
