"""A pair once it is compared: what every analysis starts from."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from manifest_guard.commands.diff.causes.variables import VariableReaders
from manifest_guard.commands.diff.causes.writers import NEVER_UNCHANGED
from manifest_guard.commands.diff.changes import NodeComparer
from manifest_guard.commands.diff.contracts import Breach, aborting_models, breaches_of, consumers_of
from manifest_guard.commands.diff.grouping import groups_of
from manifest_guard.commands.diff.impact.assessment import Assessment, Blindness, assess_impact
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.relations import left_behind
from manifest_guard.commands.diff.selection import Selector
from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.commands.diff.traits import LACKS_MACRO
from manifest_guard.engines.comparison.checks import CONTRACT, DOWNSTREAM, MACROS, MODIFIED, SELECTORS
from manifest_guard.manifest.entry import at
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import SelectionStatus
from manifest_guard.selection.graph import SelectionGraph

_STOPPED_BY_CONTRACT = (MODIFIED, DOWNSTREAM, CONTRACT)
_STOPPED_BY_MACRO = (MODIFIED, DOWNSTREAM, MACROS)


class Compared:
    def __init__(self, pair: Pair, compatible: bool) -> None:
        self.pair, self.compatible = pair, compatible
        self.comparer, self.selector = NodeComparer(pair), Selector(pair)
        self.matches = self.comparer.matches
        self.lists = {name: self.selector.listed(self.matches[name]) for name in SELECTORS if name != DOWNSTREAM}
        self.lists[DOWNSTREAM] = self.selector.with_descendants(self.matches[MODIFIED])
        self.aborting = list(aborting_models(pair, self.comparer.changes, self.matches)) if compatible else []
        self.undefined_tests = self._undefined_tests() if compatible else []
        """The tests whose macro is gone, if the engine stops on them."""
        self.stopped = {
            *(_STOPPED_BY_CONTRACT if self.aborting else ()),
            *(_STOPPED_BY_MACRO if self.undefined_tests else ()),
        }
        """The selectors on which the engine raises an error."""
        modified = set(self.lists[MODIFIED])
        changes = [change._replace(selected=key in modified) for key, change in sorted(self.comparer.changes.items())]
        self.groups = groups_of((change, self._selection_status(change)) for change in changes)
        self.changes = list(filter(self._is_reported, changes))
        missed = (group.changes for group in self.groups if group.selection_status == "missed")
        self.missed = {change.unique_id for group in missed for change in group}
        """The real changes that `state:modified` leaves out."""
        self.models = list(filter(self._is_model_of_state, self.changes))
        """The changes to models that the state has."""
        self.left_behind = left_behind(pair, self.changes)
        self.variable_readers = VariableReaders(pair)
        self.assessment: Assessment | None = None
        """None under `--no-impact`."""

    def assess(self, consumers: Sequence[ManifestIndex], project: Path | None) -> None:
        readers = self.variable_readers
        blindness = Blindness(readers.models, readers.inlining, self.lists[DOWNSTREAM], self.large_seeds)
        self.assessment = assess_impact(self.pair, self.changes, blindness, consumers, project)

    @cached_property
    def breaches(self) -> dict[str, list[Breach]]:
        return {change.unique_id: found for change in self.models if (found := breaches_of(self.pair, change))}

    @cached_property
    def consumers(self) -> dict[str, list[str]]:
        return consumers_of(self.pair, self.breaches)

    @cached_property
    def graph(self) -> SelectionGraph:
        return SelectionGraph(self.pair.local, self.pair.engine)

    @cached_property
    def large_seeds(self) -> list[str]:
        """The seeds over dbt's size limit, which it compares by their path alone."""
        state, local = self.pair.state, self.pair.local
        seeds = (key for key, node in local.nodes.items() if node.type == "seed" and key in state.nodes)
        return [key for key in seeds if at(local.entry(key), ("checksum", "name")) == "path"]

    def consequential(self) -> Iterator[tuple[str, str]]:
        """The section and id of each node that is selected, missed, added or removed."""
        for group in self.groups:
            if group.selection_status == "quiet" and group.changes[0].status == "modified":
                continue
            for key in (change.unique_id for change in group.changes):
                node = self.pair.local.nodes.get(key) or self.pair.state.nodes.get(key)
                if node and key not in self.comparer.untouched:
                    yield node.section, key

    def selected(self) -> dict[str, list[str] | None] | None:
        if not self.compatible:
            return None
        return {name: None if name in self.stopped else self.lists[name] for name in SELECTORS}

    def _undefined_tests(self) -> list[str]:
        """v1 looks through a node's macros only once it has found that some macro changed."""
        pair = self.pair
        if not (pair.comparison.follows_macros and pair.macros.any_changed):
            return []
        return [key for key, node in pair.local.nodes.items() if node.traits & LACKS_MACRO and node.enabled]

    def _is_reported(self, change: Change) -> bool:
        """What an engine selects of every project is no change to this one."""
        is_untouched = change.unique_id in self.comparer.untouched
        return not is_untouched or any(cause.id != NEVER_UNCHANGED for cause in change.causes)

    def _is_model_of_state(self, change: Change) -> bool:
        node = self.pair.state.nodes.get(change.unique_id)
        return bool(node and node.type == "model" and change.status != "added" and change.kind != "engine")

    def _selection_status(self, change: Change) -> SelectionStatus:
        key = change.unique_id
        if change.selected:
            return "selected" if key in self.matches[MODIFIED] else "quiet"
        return "missed" if key in self.comparer.overlooked and self.selector.is_listed(key) else "quiet"
