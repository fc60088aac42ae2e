"""Compares what Cosmos selects for a DAG with what dbt selects for the same words.

Only what makes a difference to this manifest is reported. A wildcard that matches nothing in dbt either is a term that
selects nothing, and not one that Cosmos misreads.
"""

from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.errors import GuardError
from manifest_guard.findings import Severity
from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.plan.job import read_selection_context
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.advice import USE_A_TAG, explain_reading
from manifest_guard.rules.cosmos.failures import WHOLE_DAG
from manifest_guard.rules.scan import Hit
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.syntax import Arguments
from manifest_guard.words import as_json, shorten

_LONGEST_ITEM = 80
_LONGEST_LIST = 120
_EXCLUDE_WITHIN = "In `exclude`, a + or @ starts from, and passes through, only the nodes that `select` gave."
_WITH_PARENTS = "Cosmos runs a test only with its parents. Select those, or set test_behavior to AFTER_ALL."


class DbtReader:
    """Says what dbt itself selects from a manifest."""

    def __init__(self, manifest: ManifestIndex, invocation: Invocation) -> None:
        self._manifest = manifest
        self._invocation = invocation
        self._graph = SelectionGraph(manifest, invocation.engine)
        self._selected_by_dag: dict[RenderConfig, set[str] | None] = {}

    def select(self, *items: str) -> set[str] | None:
        """Return what `dbt ls --select` gives for these items, or None if dbt refuses them or needs a state."""
        if not items:
            return set()
        return self._evaluate(Arguments(items))

    def select_for(self, config: RenderConfig) -> set[str] | None:
        """Return what `dbt ls` gives for a DAG's whole selection, or None if dbt refuses it or needs a state."""
        if config not in self._selected_by_dag:
            self._selected_by_dag[config] = self._evaluate_dag(config)
        return self._selected_by_dag[config]

    def _evaluate_dag(self, config: RenderConfig) -> set[str] | None:
        if config.selector:
            return self._evaluate(Arguments(selector=config.selector))
        if config.select:
            return self._evaluate(Arguments(config.select, config.exclude))
        excluded = self.select(*config.exclude)
        if excluded is None:
            return None
        return self._graph.keep_listed(self._graph.nodes) - excluded

    def _evaluate(self, arguments: Arguments) -> set[str] | None:
        context = read_selection_context(arguments, self._invocation, self._manifest, {})
        try:
            evaluation = Evaluation(self._graph, arguments, context)
        except GuardError:
            return None
        return None if evaluation.states_used else evaluation.selected


class _Readings(NamedTuple):
    """The nodes that Cosmos and dbt each match for one item, or for the selector."""

    subject: str
    by_cosmos: set[str]
    by_dbt: set[str]
    advice: str
    is_exclusion: bool = False


def compare_readings(dag: Dag, dbt: DbtReader) -> Iterator[Hit]:
    """Yield the hits for each item, or the selector, that gives other nodes in Cosmos than in dbt, or gives none."""
    if dag.refusal:
        return
    if dag.config.selector:
        hits = list(_compare_selector(dag, dbt))
    else:
        hits = [*_compare_select(dag, dbt), *_compare_exclude(dag, dbt)]
    for hit in (*hits, *_report_unstable(dag)):
        yield hit._replace(message=f"in the DAG {dag.config.name}, {hit.message}")


def _compare_selector(dag: Dag, dbt: DbtReader) -> Iterator[Hit]:
    by_dbt = dbt.select_for(dag.config)
    if by_dbt is None:
        return
    select, exclude = (as_json(items, _LONGEST_LIST) for items in dag.selection.lists)
    advice = f"Cosmos turns it into select={select} and exclude={exclude}. Give this DAG such lists of its own."
    readings = _Readings(f"the selector {dag.config.selector!r}", dag.selection.nodes, by_dbt, advice)
    yield from _report_differences(dag, dbt, readings)


def _compare_select(dag: Dag, dbt: DbtReader) -> Iterator[Hit]:
    for item, by_cosmos in dag.selection.by_select.items():
        by_dbt = dbt.select(item)
        if not by_cosmos and not by_dbt:
            yield _report_unmatched(item, "select", is_refused=by_dbt is None)
        elif by_dbt is not None:
            yield from _report_differences(dag, dbt, _Readings(_quote(item), by_cosmos, by_dbt, explain_reading(item)))
        elif dag.config.test_behavior == "after_all":
            yield _report_refused_by_dbt(item, "select")


def _compare_exclude(dag: Dag, dbt: DbtReader) -> Iterator[Hit]:
    selection = dag.selection
    selected = selection.nodes.union(*selection.by_exclude.values())
    for item, by_cosmos in selection.by_exclude.items():
        by_dbt = dbt.select(item)
        if by_dbt is None and dag.config.test_behavior != "none":
            yield _report_refused_by_dbt(item, "exclude")
        elif not by_cosmos and not by_dbt:
            yield _report_unmatched(item, "exclude", is_refused=by_dbt is None)
        elif by_dbt is not None:
            advice = explain_reading(item)
            if dag.config.select and ("+" in item or "@" in item):
                advice = f"{_EXCLUDE_WITHIN}\n{advice}"
            readings = _Readings(_quote(item), by_cosmos, by_dbt & selected, advice, is_exclusion=True)
            yield from _report_differences(dag, dbt, readings)


def _report_differences(dag: Dag, dbt: DbtReader, readings: _Readings) -> Iterator[Hit]:
    """Yield a hit for each node that only one of the two matches. It is a note if other items make up for that."""
    subject, by_cosmos, by_dbt, advice, is_exclusion = readings
    missed = _keep_telling(dag, by_dbt - by_cosmos)
    added = _keep_telling(dag, by_cosmos - by_dbt)
    if is_exclusion:
        differences = [
            (missed, f"Cosmos keeps nodes that dbt excludes for {subject}", advice),
            (added, f"Cosmos excludes more than dbt does for {subject}", advice),
        ]
    else:
        differences = [
            (missed, f"Cosmos misses nodes that dbt selects for {subject}", advice),
            (added, f"Cosmos selects more than dbt does for {subject}", advice),
            (_find_lone_tests(dag, by_dbt), f"Cosmos misses tests that dbt selects for {subject}", _WITH_PARENTS),
        ]
    for unique_ids, message, help in differences:
        if not unique_ids:
            continue
        whole = dbt.select_for(dag.config)
        severity: Severity | None = None
        if whole is not None and all((key in dag.steps) == (key in whole) for key in unique_ids):
            severity, help = "note", f"Today, other items make up for it. {help}"
        for unique_id in unique_ids:
            yield Hit(rules.COSMOS_SELECTION_DIFFERS, message, help, dag.manifest.locate(unique_id, ()), severity)


def _keep_telling(dag: Dag, unique_ids: set[str]) -> list[str]:
    """Return those of the nodes that would get a task in this DAG, sorted. Selecting any other changes nothing."""
    built = unique_ids - dag.manifest.not_built
    return sorted(key for key in built if key in dag.manifest.nodes and dag.gets_own_step(key))


def _find_lone_tests(dag: Dag, by_dbt: set[str]) -> list[str]:
    """Return the tests that dbt selects without their models, as by a tag of their own, and that the DAG lacks."""
    if not dag.config.tests_follow_nodes:
        return []
    lone = []
    for unique_id in by_dbt:
        if kind_of(unique_id) not in TEST_KINDS or unique_id in dag.steps:
            continue
        parents = dag.manifest.dbt_parents.get(unique_id, [])
        is_alone = by_dbt.isdisjoint(parents) and dag.steps.keys().isdisjoint(parents)
        if is_alone and any(map(dag.manifest.is_relation, parents)):
            lone.append(unique_id)
    return sorted(lone)


def _report_unstable(dag: Dag) -> Iterator[Hit]:
    for item, unique_ids in dag.selection.unstable.items():
        message = f"Cosmos matches {_quote(item)} to other nodes from one import of the DAG to the next"
        advice = f"It can miss a node whose test is in a schema.yml outside that path. {USE_A_TAG}"
        for unique_id in _keep_telling(dag, unique_ids):
            yield Hit(rules.COSMOS_SELECTION_DIFFERS, message, advice, dag.manifest.locate(unique_id, ()))


def _report_unmatched(item: str, key: str, *, is_refused: bool) -> Hit:
    """Return the hit for an item that gives nothing. One that only excludes nothing may be there for later."""
    if is_refused:
        message = f"{_quote(item)} in `{key}` matches nothing in Cosmos"
        return Hit(rules.COSMOS_SELECTION_UNMATCHED, message, explain_reading(item), WHOLE_DAG)
    message = f"{_quote(item)} in `{key}` matches nothing, in Cosmos or in dbt"
    severity: Severity | None = "note" if key == "exclude" else None
    return Hit(rules.COSMOS_SELECTION_UNMATCHED, message, "Correct its spelling, or remove it.", WHOLE_DAG, severity)


def _report_refused_by_dbt(item: str, key: str) -> Hit:
    message = f"Cosmos passes {_quote(item)} from `{key}` on to the dbt that runs the tests, which cannot use it"
    return Hit(rules.COSMOS_SELECTION_DIFFERS, message, "Write it with a method that dbt has too.", WHOLE_DAG)


def _quote(item: str) -> str:
    return repr(shorten(item, _LONGEST_ITEM))
