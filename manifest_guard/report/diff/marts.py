"""What can differ where people look: in the marts, and in the exposures and the like that read them.

`commands/diff/details.py` decides which models are marts.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.manifest.graph import find_reachable
from manifest_guard.report.diff.conclusion import name_with_type
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import PRODUCTION_BREAKS, AffectedNode, NodeImpact
from manifest_guard.results.sentences import as_code, join_texts, list_code, list_nodes, list_some, say
from manifest_guard.words import short_name, shorten

_MOST_COLUMNS = 12
_MOST_MODELS = 8
_LONGEST_OWNER = 40
_EFFECT_ORDER = ("unknown", "rows", "columns")


class MartRow(NamedTuple):
    """One mart, exposure, semantic model or node of another project, with what can differ in it."""

    unique_id: str
    name: str
    remark: str
    """What else says what it is, such as "public" or "dashboard, owner: Finance"."""
    differences: Sequence[str]
    """For a mart, one phrase. For the others, one for each set of models through which the same comes."""
    is_mart: bool = False


def list_mart_rows(report: DiffReport, affected: Sequence[AffectedNode]) -> list[MartRow]:
    """Return the rows of the exposures and the like, and then those of the marts, each the worst first."""
    describer = _DifferenceDescriber(report)
    rows = []
    readers = [node for node in affected if node.kind not in ("group", "public_model")]
    for node in sorted(readers, key=lambda node: sorted(describer.rank(parent)[:-1] for parent in node.through)[:1]):
        rows.append(MartRow(node.unique_id, *_introduce(node), describer.describe_each(node.through)))
    public = {node.unique_id for node in affected if node.kind == "public_model"}
    for unique_id in sorted(report.details.marts, key=lambda key: (key not in public, describer.rank(key))):
        name = name_with_type(unique_id, short_name(unique_id), None)
        remark = "public" if unique_id in public else ""
        rows.append(MartRow(unique_id, name, remark, [describer.describe(unique_id)], is_mart=True))
    return rows


def _introduce(node: AffectedNode) -> tuple[str, str]:
    """Return the name of an exposure or the like, and a remark on what it is."""
    if node.kind == "consumer":
        return as_code(node.name), say("in the project {}", as_code(node.type))
    remark = node.type or node.kind.replace("_", " ")
    if node.owner:
        remark += f", owner: {shorten(node.owner, _LONGEST_OWNER)}"
    return as_code(node.name, node.unique_id), remark


class _DifferenceDescriber:
    """The words for what can differ in each node."""

    def __init__(self, report: DiffReport) -> None:
        outcome, details = report
        self._effects = details.effects
        broken = [node for node in outcome.impact.broken if not node.consumer] if outcome.impact else []
        self._failing = {node.unique_id for node in broken if node.kind not in PRODUCTION_BREAKS}
        self._failing_in_production = {node.unique_id for node in broken} - self._failing
        self._below_failing = find_reachable(sorted(self._failing), details.children)
        self._added = {change.unique_id for change in outcome.changes if change.status == "added"}

    def rank(self, unique_id: str) -> tuple[bool, bool, int, str]:
        """Return a key that puts the worst first, and new nodes, which nobody relies on yet, last."""
        impact = self._effects.get(unique_id)
        strength = _EFFECT_ORDER.index(impact.effect) if impact and impact.effect in _EFFECT_ORDER else 0
        return unique_id not in self._failing, unique_id in self._added, strength, unique_id

    def describe_each(self, unique_ids: Sequence[str]) -> list[str]:
        """Return phrases such as "through orders, refunds: any row", the worst first."""
        alike: dict[str, list[str]] = {}
        for unique_id in sorted(set(unique_ids), key=self.rank):
            alike.setdefault(self.describe(unique_id), []).append(unique_id)
        return [say("through {}: {}", list_nodes(nodes, _MOST_MODELS), words) for words, nodes in alike.items()]

    def describe(self, unique_id: str) -> str:
        """Return words such as "any row; tax added"."""
        impact = self._effects.get(unique_id)
        if unique_id in self._failing:
            return "broken"
        if unique_id in self._below_failing:
            return "below a break"
        if impact is None:  # Only another project can read a node that the local manifest lacks.
            return "removed"
        phrases = list(_list_column_changes(impact))
        if unique_id in self._added:
            phrases = ["new"]
        elif impact.effect == "unknown":
            phrases.insert(0, "unknown, so any row or column")
        elif impact.effect == "rows":
            phrases.insert(0, "any row")
        elif not phrases:
            phrases = [impact.reason]
        if unique_id in self._failing_in_production:
            phrases.insert(0, "broken in production")
        return join_texts("; ", phrases)


def _list_column_changes(impact: NodeImpact) -> Iterator[str]:
    if impact.changed:
        # Where the rows differ, a column is listed only for its type.
        template = "values of {}" if impact.effect == "columns" else "{} changed"
        yield say(template, list_code(impact.changed, _MOST_COLUMNS))
    if renames := [say("{} renamed to {}", as_code(old), as_code(new)) for old, new in impact.renamed.items()]:
        yield list_some(renames, _MOST_COLUMNS)
    if removed := [name for name in impact.removed if name not in impact.renamed]:
        yield say("{} removed", list_code(removed, _MOST_COLUMNS))
    new_names = set(impact.renamed.values())
    if added := [name for name in impact.added if name not in new_names]:
        yield say("{} added", list_code(added, _MOST_COLUMNS))
