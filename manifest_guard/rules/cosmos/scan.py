"""Makes the findings of the Cosmos rules, for the team's DAGs or else for the default one.

The pass over the manifest fills a `CosmosManifest`. The checks then yield a hit for each place that goes wrong, and
hits with the same words become one finding, however many DAGs they are in.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from manifest_guard.cosmos.nodes import CosmosManifest
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selecting import NodeFinder
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.findings import Finding, JsonPath
from manifest_guard.manifest.index import ManifestIndex, Spool
from manifest_guard.manifest.reading import Batch
from manifest_guard.plan.job import read_project_folders
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.dags import RenderedDag
from manifest_guard.rules.cosmos.drops import find_drops
from manifest_guard.rules.cosmos.failures import WHOLE_DAG, check_argument_names, find_failures
from manifest_guard.rules.cosmos.readings import DbtReader, compare_readings
from manifest_guard.rules.cosmos.schedule import check_coverage, check_emptiness, check_order
from manifest_guard.rules.cosmos.testing import check_early_tests, check_tests
from manifest_guard.rules.scan import Hit, ScanContext, group_hits
from manifest_guard.words import join_some

_MOST_DAGS_NAMED = 5


class TeamDags(NamedTuple):
    """The DAGs that a team describes, with what it takes to ask what dbt would select for them."""

    configs: Sequence[RenderConfig]
    invocation: Invocation
    spool: Spool
    rendered: list[RenderedDag]
    """The scan adds each DAG here as it makes the findings."""


class CosmosScan:
    """A scan that finds what Cosmos would refuse or leave out. It does nothing unless Cosmos is among the engines."""

    def __init__(self, context: ScanContext, team: TeamDags | None = None) -> None:
        self._engine_names = tuple(engine.name for engine in context.engines if engine.family == "cosmos")
        self._team = team
        self._index = ManifestIndex(context.metadata, team.spool) if team else None
        folders = read_project_folders(team.invocation if team else None, context.metadata)
        self._manifest = CosmosManifest(context.metadata.get("project_name"), folders.packages)

    def feed(self, batch: Batch) -> None:
        """Take in the entries of a batch. The index changes them, so this must be the last scan."""
        if self._engine_names:
            self._manifest.feed(batch)
            if self._index:
                self._index.feed(batch)

    def findings(self) -> list[Finding]:
        """Return a finding for each cause. An error means that a DAG fails to import."""
        finder = NodeFinder(self._manifest)
        configs = self._team.configs if self._team else [RenderConfig()]
        dags = [Dag(finder, config) for config in configs]
        dbt = None  # The default DAG selects everything, so there is nothing to ask dbt.
        if self._team and self._index:
            dbt = DbtReader(self._index, self._team.invocation)

        hits = _HitsByDag()
        for dag in dags:
            failures = list(find_failures(dag))
            hits.add(failures, dag.config.name)
            if self._team:
                self._team.rendered.append(_render(dag, loads=not failures))
        hits.add(hit for _, hit in find_omissions(dags, dbt))
        for dag in dags:
            hits.add(check_early_tests(dag), dag.config.name)
            hits.add(check_argument_names(dag))
        return [replace(finding, engines=self._engine_names) for finding in hits.make_findings()]


def _render(dag: Dag, *, loads: bool) -> RenderedDag:
    if not loads:
        return RenderedDag(dag.config.name, loads=False)
    return RenderedDag(dag.config.name, loads=True, tasks=dag.list_tasks(), edges=dag.list_edges())


def find_omissions(dags: Sequence[Dag], dbt: DbtReader | None) -> Iterator[tuple[str, Hit]]:
    """Yield each hit on what the DAGs leave out, after the name of its DAG, or "" if it is about them all."""
    if dbt:
        for dag in dags:
            for hit in chain(compare_readings(dag, dbt), check_emptiness(dag), check_order(dag)):
                yield dag.config.name, hit
        for hit in check_coverage(dags, dbt):
            yield "", hit
    for hit in chain(find_drops(dags[0].manifest), check_tests(dags, dbt)):
        yield "", hit


class _HitsByDag:
    """The hits of several DAGs. A hit that they share counts once, and its finding names them all."""

    def __init__(self) -> None:
        self._hits: dict[tuple[str, str, JsonPath, str], Hit] = {}
        self._dag_names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, hits: Iterable[Hit], dag_name: str = "") -> None:
        """Record hits, which are those of one DAG if it is named."""
        for hit in hits:
            self._hits.setdefault((hit.message, hit.help, hit.place.path, repr(hit.place.value)), hit)
            if dag_name and hit.place != WHOLE_DAG:
                self._dag_names[hit.message, hit.help][dag_name] = None

    def make_findings(self) -> Iterator[Finding]:
        """Yield one finding for each cause."""
        for finding in group_hits(self._hits.values()):
            refuses = finding.severity == "error"
            help = finding.help
            if names := list(self._dag_names[finding.message, finding.help]):
                help = f"{_name_dags(names, fails=refuses)}\n{help}"
            yield replace(finding, help=help, refuses=refuses)


def _name_dags(names: Sequence[str], *, fails: bool) -> str:
    listed = join_some(names, _MOST_DAGS_NAMED)
    if len(names) == 1:
        return f"The DAG {listed} fails to import." if fails else f"In the DAG {listed}."
    return f"The DAGs {listed} fail to import." if fails else f"In the DAGs {listed}."
