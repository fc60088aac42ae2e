"""What `diff` says of the pairs that real engines wrote: each change with its reasons, then each finding."""

from pathlib import Path

from manifest_guard.words import short_name
from tests.recorded import scenarios_by_suite
from tests.support.diffing import replayed

EXPLAINED = [
    (suite, scenario) for suite in ("causes", "contracts", "noise") for scenario in scenarios_by_suite()[suite]
]


def explanation_file(suite, scenario):
    """Return the file that holds the accepted explanation of a recorded scenario."""
    return Path(__file__).parent / "explained" / f"{suite}-{scenario.name}.txt"


def explanation(suite, scenario):
    """Return what `diff` says of a recorded scenario. Engines of which it says the same share a section."""
    engines_by_text = {}
    for engines in scenario.engines:
        text = _describe_outcome(replayed(suite, scenario.name, engines))
        engines_by_text.setdefault(text, []).append(engines)
    return "\n".join(f"=== {', '.join(engines)}\n{text}" for text, engines in engines_by_text.items())


def _describe_outcome(outcome):
    """Return the changes, with the nodes that changed alike on one line, and then the findings."""
    names_by_account = {}
    for change in outcome.changes:
        selected = "selected" if change.selected else "not selected"
        lines = [f"{change.status}, {change.kind}, {selected}"]
        lines += dict.fromkeys(map(_describe_reason, change.reasons))
        names_by_account.setdefault("\n  ".join(lines), []).append(short_name(change.unique_id))
    parts = [f"{' '.join(names)}: {account}\n" for account, names in names_by_account.items()]
    for finding in outcome.findings:
        parts.append(f"{finding.severity}[{finding.rule}] {finding.message}\n  {finding.help}\n")
    return "".join(parts)


def _describe_reason(reason):
    parts = [reason.selector or "no selector", ".".join(map(str, reason.path)), reason.file]
    if cause := reason.cause:
        parts.append(f"{cause.id}: {cause.message} ({cause.remedy or 'no remedy'})")
    return " | ".join(filter(None, parts))
