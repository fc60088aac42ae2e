"""Every rule, for `explain`, the configuration and the rule reference."""

from importlib import import_module

from manifest_guard.findings import Rule

# Title: the module whose top-level `Rule` values make up the family.
FAMILIES = {
    "The file": "manifest_guard.rules.file",
    "Loading": "manifest_guard.rules.loading",
    "State and deferral": "manifest_guard.rules.state",
    "Flags": "manifest_guard.rules.flags",
    "Changes": "manifest_guard.rules.changes",
    "Fixing and repairing": "manifest_guard.rules.repair",
    "Integrity": "manifest_guard.rules.integrity",
    "Incremental models": "manifest_guard.rules.incremental",
    "Cosmos": "manifest_guard.rules.cosmos",
    "The baseline": "manifest_guard.rules.baseline",
}


def rules_by_family() -> dict[str, list[Rule]]:
    """A rule that a later module imports stays in the family that defines it."""
    family_of: dict[Rule, str] = {}
    for title, module in FAMILIES.items():
        for value in vars(import_module(module)).values():
            if isinstance(value, Rule):
                family_of.setdefault(value, title)
    return {title: [rule for rule, family in family_of.items() if family == title] for title in FAMILIES}


def all_rules() -> dict[str, Rule]:
    return {rule.id: rule for rules in rules_by_family().values() for rule in rules}
