"""Every rule, for `explain`, the configuration and the rule reference."""

from importlib import import_module

from manifest_guard.findings import Rule

# Title: the module whose top-level `Rule` values make up the family.
FAMILIES = {
    "The file": "file",
    "Loading": "loading",
    "State and deferral": "state",
    "Rolling out v2": "rollout",
    "Fetching": "fetch",
    "Flags": "flags",
    "Changes": "changes",
    "Impact": "impact",
    "The plan": "plan",
    "Fixing and repairing": "repair",
    "Integrity": "integrity",
    "Incremental models": "incremental",
    "Cosmos": "cosmos",
    "The baseline": "baseline",
}
# The modules with an `@entry_rule`. A `Rule` that one defines joins the family of its package.
ENTRY_RULES = (
    "integrity.doc_blocks",
    "incremental.models",
)


def rules_of(family: str) -> list[Rule]:
    names = [family, *(name for name in ENTRY_RULES if name.startswith(f"{family}."))]
    values = (value for name in names for value in vars(import_module(f"{__package__}.{name}")).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Rule)))


def rules_by_family() -> dict[str, list[Rule]]:
    return {title: rules_of(family) for title, family in FAMILIES.items()}


def all_rules() -> dict[str, Rule]:
    return {rule.id: rule for rules in rules_by_family().values() for rule in rules}


# What each dbt v2 error code that a rule names means, and where to start.


_FETCH = "`manifest-guard fetch` names the cause."
DBT_CODES = {
    "dbt1005": "dbt v2 refuses an option, a variable or a setting. `manifest-guard flags` says which.",
    "dbt1084": "The state and the target path are one folder. Keep the state in another.",
    "dbt1094": "A change breaks a model's contract. `manifest-guard diff` lists such changes.",
    "dbt1150": (
        "dbt v2 cannot load the manifest named by --state. It stops at the first value that it refuses, most often "
        "an unquoted `off` that dbt v1 wrote as `false`. `manifest-guard check STATE --engine 2.0` lists every cause, "
        "`repair` writes a copy that loads now, and `fix` corrects the project."
    ),
    "dbt1157": "dbt v2 left out a semantic layer in the older YAML. `manifest-guard diff` lists what is lost.",
    "dbt1200": f"A host could not be reached, so dbt v2 goes on without deferral. {_FETCH}",
    "dbt1201": f"A request timed out, so dbt v2 goes on without deferral. {_FETCH}",
    "dbt1202": f"The dbt platform is limiting requests, so dbt v2 goes on without deferral. {_FETCH}",
    "dbt1203": f"A request for the deferral manifest got an HTTP error, so dbt v2 goes on without it. {_FETCH}",
    "dbt1204": f"The dbt platform's API failed. {_FETCH}",
    "dbt1600": "A selector cannot be evaluated, such as `state:modified` with no state. Pass --state.",
}
