"""What `diff` says of the pairs that real engines wrote: each change with its reasons, then each finding."""

from pathlib import Path

from manifest_guard.words import short_name
from tests.recorded import scenarios_by_suite
from tests.support.diffing import replayed

EXPLAINED = [
    (suite, scenario) for suite in ("causes", "contracts", "noise") for scenario in scenarios_by_suite()[suite]
]


def explanation_file(suite, scenario):
    return Path(__file__).parent / "explained" / f"{suite}-{scenario.name}.txt"


def explanation(suite, scenario):
    """Engines of which the same is said share a section."""
    engines_by_text = {}
    for engines in scenario.engines:
        engines_by_text.setdefault(_text(replayed(suite, scenario.name, engines)), []).append(engines)
    return "\n".join(f"=== {', '.join(engines)}\n{text}" for text, engines in engines_by_text.items())


def _text(outcome):
    nodes_by_account = {}
    for change in outcome.changes:
        lines = [f"{change.status}, {change.kind}, {'selected' if change.selected else 'not selected'}"]
        lines += dict.fromkeys(map(_reason, change.reasons))
        nodes_by_account.setdefault("\n  ".join(lines), []).append(short_name(change.unique_id))
    changes = (f"{' '.join(names)}: {account}\n" for account, names in nodes_by_account.items())
    findings = (f"{each.severity}[{each.rule}] {each.message}\n  {each.help}\n" for each in outcome.findings)
    return "".join((*changes, *findings))


def _reason(reason):
    cause = reason.cause and f"{reason.cause.id}: {reason.cause.message} ({reason.cause.remedy or 'no remedy'})"
    parts = reason.selector or "no selector", ".".join(map(str, reason.path)), reason.file, cause
    return " | ".join(filter(None, parts))
