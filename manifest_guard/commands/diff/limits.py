"""What leaves the selection or a contract's fate open, because no manifest holds it."""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.unsaved import may_be_selected
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.contracts import doubtful_losses
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.engines.comparison.checks import MODIFIED
from manifest_guard.findings import Finding
from manifest_guard.results.impact import Unchecked
from manifest_guard.rules import changes as rules
from manifest_guard.words import shortened, some_of


def unread_project_findings(compared: Compared) -> Iterator[Finding]:
    pair, suspects = compared.pair, compared.comparer.suspects
    if not compared.compatible or not suspects or pair.files.are_at_hand:
        return
    unselected = (key for key in suspects if key not in compared.matches[MODIFIED])
    if doubted := [key for key in unselected if may_be_selected(pair, pair.local.entry(key))]:
        yield rules.COMPARISON_LIMIT.finding(
            "a config has a key or a date that dbt selects on every run if the YAML leaves it unquoted",
            "Only the project's files tell. Add --project-dir.",
            occurrences=pair.local.occurrences(doubted),
        )


def unknown_adapter_findings(compared: Compared) -> Iterator[Finding]:
    pair = compared.pair
    lost = {change.unique_id: names for change in compared.models if (names := doubtful_losses(pair, change))}
    if lost:
        constraints = list(dict.fromkeys(name for names in lost.values() for name in names))
        yield rules.COMPARISON_LIMIT.finding(
            f"the contract of {some_of([short_name(key) for key in lost], 2)} loses {some_of(constraints, 2)}, "
            f"and diff does not know which constraints the adapter {shortened(pair.adapter, 30)} enforces",
            "Losing an enforced one is a breaking change, at which dbt v1 stops if the model is versioned.",
            severity="warning",
            occurrences=pair.local.occurrences(lost),
        )


def unknown_adapter_doubts(compared: Compared) -> Iterator[Unchecked]:
    for change in compared.models:
        if doubtful_losses(compared.pair, change):
            yield Unchecked(change.unique_id, "config", "it loses a constraint that its adapter may enforce")
