"""What the engine passes over, what a change leaves behind, and what two manifests leave open."""

from collections.abc import Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.wording import summary
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import at
from manifest_guard.rules import changes as rules
from manifest_guard.words import counted, some_of


def blind_spot_findings(compared: Compared) -> Iterator[Finding]:
    pair = compared.pair
    for group in compared.groups:
        if compared.compatible and group.selection_status == "missed":
            yield rules.BLIND_SPOT.finding(
                f"dbt {pair.engine.name} will not select this change: {summary(group, show_values=False)}",
                "`--format selector` prints a selection that includes it.",
                engines=[pair.engine.name],
                occurrences=pair.local.occurrences(change.unique_id for change in group.changes),
            )


def left_behind_findings(compared: Compared) -> Iterator[Finding]:
    if relations := compared.left_behind:
        yield rules.RELATION_LEFT_BEHIND.finding(
            f"{counted(len(relations), 'relation')} will stay in the warehouse and go stale: "
            f"{some_of(list(relations.values()), 5)}",
            "dbt drops nothing that it no longer builds. Drop each once nothing reads it.",
            occurrences=compared.pair.state.occurrences(relations),
        )


def limit_findings(compared: Compared) -> Iterator[Finding]:
    """What these two files leave open."""
    state, local, engine = compared.pair.state, compared.pair.local, compared.pair.engine
    seeds = (key for key, node in local.nodes.items() if node.type == "seed" and key in state.nodes)
    if large := [key for key in seeds if at(local.entry(key), ("checksum", "name")) == "path"]:
        yield rules.COMPARISON_LIMIT.finding(
            "a seed over 1 MiB is compared by its path alone, so neither dbt nor diff sees a change to its rows",
            "Select it by name when its file changes.",
            occurrences=local.occurrences(large),
        )
    if local.writer and local.writer.line != engine.line:
        yield rules.COMPARISON_LIMIT.finding(
            f"dbt {engine.name} will compare its own parse of the project, but dbt {local.version} wrote this manifest",
            f"For the exact selection, run `dbt parse` with {engine.name} first.",
        )
    if not engine.verified:
        yield rules.COMPARISON_LIMIT.finding(
            f"this dbt is newer than any known engine, so the selection is that of {engine.line}",
            "Confirm it with `dbt ls`.",
            severity="warning",
        )
