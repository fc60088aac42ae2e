"""Mapping the columns around a change, for `--format html`."""

from manifest_guard.changes.comparison import Comparison
from manifest_guard.columns.census import Census
from manifest_guard.columns.lineage import Lineage
from manifest_guard.columns.mapping import map_project
from manifest_guard.commands.diff.options import PageRequest
from manifest_guard.results.impact import Impact
from manifest_guard.results.project_map import ProjectMap


def map_change(comparison: Comparison, impact: Impact | None, page: PageRequest) -> ProjectMap:
    """Return the local manifest, with the columns of each node that the change reaches and of its parents."""
    project = comparison.projects.new
    reached = list(filter(project.has, impact.nodes)) if impact else []
    lineage = Lineage(project, page.show_progress)
    return map_project(
        lineage, Census(lineage), comparison.pair.files, reached, unused={}, with_values=page.with_values
    )
