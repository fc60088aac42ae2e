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
