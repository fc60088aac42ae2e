"""Compares the team's Cosmos DAGs before and after a change.

Only a base shows the old `[[cosmos]]` tables. Without one, today's are used for both sides.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.config.targets import Target, read_copied_settings
from manifest_guard.cosmos.nodes import CosmosManifest
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selecting import NodeFinder
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.plan.job import read_project_folders
from manifest_guard.project.invocation import Invocation
from manifest_guard.project.locating import locate
from manifest_guard.results.dags import DagChange
from manifest_guard.rules.cosmos import BROKEN_DAG
from manifest_guard.rules.cosmos.failures import WHOLE_DAG, find_failures
from manifest_guard.rules.cosmos.readings import DbtReader
from manifest_guard.rules.cosmos.scan import find_omissions
from manifest_guard.rules.scan import Hit, group_hits


class DagComparison(NamedTuple):
    """How each DAG changes, and the findings on what the change makes worse."""

    changes: list[DagChange]
    findings: list[Finding]


class _Side(NamedTuple):
    """The DAGs of one manifest by name, and the warnings on them by what each is about."""

    dags: dict[str, Dag]
    warnings: dict[tuple[object, ...], Hit]


def compare_dags(pair: Pair, target: Target, invocation: Invocation) -> DagComparison:
    """Say which DAGs gain or lose tasks or stop importing, and which warnings of `check` are new."""
    configs = target.settings.cosmos
    old = _read_side(pair.state, _read_old_configs(pair, target) or configs, invocation)
    new = _read_side(pair.local, configs, invocation)
    changes = []
    hits: list[Hit] = []
    for name in new.dags | old.dags:
        old_dag, new_dag = old.dags.get(name), new.dags.get(name)
        failures = list(find_failures(new_dag)) if new_dag else []
        change = DagChange(name, loaded=not old_dag or not any(find_failures(old_dag)), loads=not failures)
        if change.breaks:
            hits += _report_break(name, failures)
        elif change.loaded and change.loads:
            old_tasks = set(old_dag.list_tasks() if old_dag else ())
            new_tasks = set(new_dag.list_tasks() if new_dag else ())
            change = change._replace(added=sorted(new_tasks - old_tasks), removed=sorted(old_tasks - new_tasks))
        changes.append(change)

    hits += [hit for subject, hit in new.warnings.items() if subject not in old.warnings]
    findings = [replace(finding, engines=("cosmos",)) for finding in group_hits(hits)]
    if target.project:
        findings = locate(findings, target.project, pair.local.metadata)
    return DagComparison(changes, findings)


def _read_old_configs(pair: Pair, target: Target) -> Sequence[RenderConfig]:
    """Return the tables of the base, or none if there is no base, or it has no configuration that can be read."""
    if not pair.branch or not target.config_file:
        return ()
    from manifest_guard.branch.commits import mirror_path

    with tempfile.TemporaryDirectory(prefix="manifest-guard-") as scratch:
        if not pair.branch.base.commit.export([target.config_file], Path(scratch)):
            return ()
        try:
            return read_copied_settings(mirror_path(target.config_file, Path(scratch)), target).cosmos
        except GuardError:  # The branch may be the very one that corrects it.
            return ()


def _read_side(index: ManifestIndex, configs: Sequence[RenderConfig], invocation: Invocation) -> _Side:
    folders = read_project_folders(invocation, index.metadata)
    manifest = CosmosManifest(index.metadata.get("project_name"), folders.packages)
    manifest.selectors.update(index.selectors)
    for unique_id, node in index.nodes.items():
        manifest.add_entry(node.section, unique_id, index.entry(unique_id))
    finder = NodeFinder(manifest)
    dags = [Dag(finder, config) for config in configs]

    warnings: dict[tuple[object, ...], Hit] = {}
    for dag_name, hit in find_omissions(dags, DbtReader(index, invocation)):
        if (hit.severity or hit.rule.severity) == "warning":
            # A message may name an example, which can change while the fault at this node stays.
            warnings[hit.rule.id, dag_name, hit.place.path or hit.message] = hit
    return _Side({dag.config.name: dag for dag in dags}, warnings)


def _report_break(dag_name: str, failures: Sequence[Hit]) -> Iterator[Hit]:
    for failure in failures:
        message = failure.message
        if failure.place != WHOLE_DAG:  # A fault of the DAG's own options names the DAG already.
            message = f"the DAG {dag_name} no longer imports: {message}"
        yield Hit(BROKEN_DAG, message, failure.help, failure.place)
