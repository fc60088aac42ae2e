"""Gathering the troubles of kept relations as concerns, each with its remedy, and as breaks and doubts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from manifest_guard.findings import Severity
from manifest_guard.impact.break_lines import LocatedBreak
from manifest_guard.impact.production.concerns import Concern, FailingReader, Trouble
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.results.impact import BreakKind, BrokenNode, UncheckedNode
from manifest_guard.results.sentences import as_node, say


@dataclass
class Forecast:
    """What the first run in production will meet."""

    concerns: dict[Concern, list[str]] = field(default_factory=lambda: defaultdict(list))
    breaks: list[LocatedBreak] = field(default_factory=list)
    """Each has the kept node as its `origin`, and its concern's message as its `problem`."""
    doubts: list[UncheckedNode] = field(default_factory=list)

    def add_troubles(self, kept: KeptNode, troubles: Sequence[Trouble]) -> None:
        """Add a node's troubles. Each that weighs as a break must be certain."""
        unique_id = kept.unique_id
        if troubles and kept.row is None:
            what = f"{kept.setup.materialized} {kept.setup.strategy}".strip()
            self.add_doubt(
                unique_id, f"what a run of {what} on {kept.setup.adapter} does with the change is not modelled"
            )
            if not kept.can_be_refreshed:
                return
        has_break = any(trouble.weight == "break" for trouble in troubles)
        for trouble in troubles:
            if trouble.weight == "break":
                self._add_break(kept, trouble)
            elif not has_break or not trouble.needs_rebuild:  # What cures the break settles the rest too.
                self.concerns[_make_concern(kept, trouble)].append(unique_id)
                if trouble.weight == "doubt":
                    self.add_doubt(unique_id, "production has its old relation, so a run there may fail")

    def add_doubt(self, unique_id: str, reason: str) -> None:
        """Leave a node unchecked for what production may do."""
        self.doubts.append(UncheckedNode(unique_id, "production", reason))

    def _add_break(self, kept: KeptNode, trouble: Trouble) -> None:
        unique_id = kept.unique_id
        message = say("{} breaks in production: {}", as_node(unique_id), trouble.message)
        self.concerns[_make_concern(kept, trouble)._replace(message=message, is_break=True)].append(unique_id)
        kind: BreakKind = "alter" if kept.is_locked else "refresh"
        for reader in trouble.readers or [FailingReader(unique_id, unique_id, "", trouble.clue)]:
            broken = BrokenNode(
                reader.unique_id, reader.parent, reader.clue.word or None, kind, unique_id, problem=message
            )
            self.breaks.append(LocatedBreak(broken, reader.clue))


def _make_concern(kept: KeptNode, trouble: Trouble) -> Concern:
    """Return a trouble with its remedy: a refresh, or for a relation that must not have one, what to alter."""
    severity: Severity = "note" if trouble.weight == "note" else "warning"
    if not kept.is_locked:
        remedy: Literal["refresh", "reload"] = "reload" if kept.new.node.type == "seed" else "refresh"
        return Concern(remedy, trouble.message, severity, trouble.advice, needs_run=trouble.needs_rebuild)
    lines = [trouble.advice]
    if trouble.needs_rebuild:
        why = "A snapshot holds history" if kept.new.node.type == "snapshot" else "It has full_refresh: false"
        if trouble.alteration:
            lines.append(say("{}, so alter it in production as you deploy: {}.", why, trouble.alteration))
        else:
            lines.append(f"{why}, so what it already holds changes only if you alter it yourself.")
    return Concern("alter", trouble.message, severity, "\n".join(filter(None, lines)), needs_run=False)
