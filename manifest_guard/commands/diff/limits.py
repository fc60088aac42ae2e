"""What leaves the selection or a contract's fate open, because no manifest holds it."""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.unsaved import may_be_selected
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.engines.comparison.selectors import MODIFIED
from manifest_guard.findings import Finding
from manifest_guard.rules import changes as rules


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
