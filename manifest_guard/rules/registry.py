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
    "Fixing and repairing": "manifest_guard.rules.mending",
    "Integrity": "manifest_guard.rules.integrity",
    "Incremental models": "manifest_guard.rules.incremental",
    "Cosmos": "manifest_guard.rules.cosmos",
    "The baseline": "manifest_guard.rules.baseline",
}


def rules_by_family() -> dict[str, list[Rule]]:
    return {
        title: [value for value in vars(import_module(module)).values() if isinstance(value, Rule)]
        for title, module in FAMILIES.items()
    }


def all_rules() -> dict[str, Rule]:
    return {rule.id: rule for rules in rules_by_family().values() for rule in rules}
