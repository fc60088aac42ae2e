"""Compares the team's Cosmos DAGs before and after a change. Both sides are made with today's configuration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.cosmos.nodes import CosmosManifest
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selecting import NodeFinder
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.findings import Finding
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.plan.job import read_project_folders
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.dags import DagChange
from manifest_guard.rules.cosmos import BROKEN_DAG
from manifest_guard.rules.cosmos.failures import WHOLE_DAG, find_failures
from manifest_guard.rules.cosmos.readings import DbtReader
from manifest_guard.rules.cosmos.schedule import check_emptiness, find_unscheduled, report_unscheduled
from manifest_guard.rules.scan import Hit, group_hits


class DagComparison(NamedTuple):
    """How each DAG changes, and the findings on what the change makes worse."""

    changes: list[DagChange]
    findings: list[Finding]


def compare_dags(pair: Pair, configs: Sequence[RenderConfig], invocation: Invocation) -> DagComparison:
    """Say which DAGs gain or lose tasks or stop importing, and which nodes no DAG builds any more."""
    old_dags = _make_dags(pair.state, configs, invocation)
    new_dags = _make_dags(pair.local, configs, invocation)
    changes = []
    hits: list[Hit] = []
    for old, new in zip(old_dags, new_dags, strict=True):
        failures = list(find_failures(new))
        change = DagChange(new.config.name, loaded=not any(find_failures(old)), loads=not failures)
        if change.breaks:
            hits += _report_break(new, failures)
        elif change.loaded and change.loads:
            old_tasks, new_tasks = set(old.list_tasks()), set(new.list_tasks())
            change = change._replace(added=sorted(new_tasks - old_tasks), removed=sorted(old_tasks - new_tasks))
            if old_tasks:
                hits += check_emptiness(new)
        changes.append(change)

    was_unscheduled = set(find_unscheduled(old_dags, DbtReader(pair.state, invocation)))
    for unique_id in find_unscheduled(new_dags, DbtReader(pair.local, invocation)):
        if unique_id not in was_unscheduled:
            hits.append(report_unscheduled(new_dags[0], unique_id))
    return DagComparison(changes, [replace(finding, engines=("cosmos",)) for finding in group_hits(hits)])


def _make_dags(index: ManifestIndex, configs: Sequence[RenderConfig], invocation: Invocation) -> list[Dag]:
    folders = read_project_folders(invocation, index.metadata)
    manifest = CosmosManifest(index.metadata.get("project_name"), folders.packages)
    manifest.selectors.update(index.selectors)
    for unique_id, node in index.nodes.items():
        manifest.add_entry(node.section, unique_id, index.entry(unique_id))
    finder = NodeFinder(manifest)
    return [Dag(finder, config) for config in configs]


def _report_break(dag: Dag, failures: Sequence[Hit]) -> Iterator[Hit]:
    for failure in failures:
        message = failure.message
        if failure.place != WHOLE_DAG:  # A fault of the DAG's own options names the DAG already.
            message = f"the DAG {dag.config.name} no longer imports: {message}"
        yield Hit(BROKEN_DAG, message, failure.help, failure.place)
