"""The arguments of a plan: the job's own with what is added and skipped, or the nodes by name."""

from manifest_guard.engines.selectors import EAGER
from manifest_guard.selection.evaluation import Evaluation, SelectionContext
from manifest_guard.selection.exact import ExactSelection, build_exact_arguments, find_covering_words
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.syntax import Arguments


def arguments_for(
    graph: SelectionGraph, build: set[str], job: ExactSelection, surroundings: SelectionContext
) -> ExactSelection:
    """Unless something is skipped, the job's own terms stay: were we wrong about them, dbt would still be right."""
    if not build:
        return build_exact_arguments(graph, build, "build")
    if build == job.selected:
        return job
    amended = None if job.arguments.selector else _amended(graph, build, job, surroundings)
    if amended and Evaluation(graph, amended, surroundings).selected != build:
        amended = None
    if amended and build > job.selected:
        return ExactSelection(amended, build)
    named = build_exact_arguments(graph, build, "build")
    if not named.selected >= build and job.selected >= build and not amended:
        return job
    if amended and (named.selected != build or amended.length() < named.arguments.length()):
        return ExactSelection(amended, build)
    return named


def _amended(graph: SelectionGraph, build: set[str], job: ExactSelection, surroundings: SelectionContext) -> Arguments:
    own, added, skipped = job.arguments, build - job.selected, job.selected - build
    if not skipped and graph.listed(graph.descendants(added)) <= build:
        return own._replace(select=[*own.select, *find_covering_words(graph, added, build, None).words])
    # Which tests these terms bring depends on the mode, so it is not left to a project that we may not have seen.
    mode = own.indirect_selection or surroundings.indirect_selection or EAGER
    select = find_covering_words(graph, added, build, mode).words
    exclude = find_covering_words(graph, skipped, graph.nodes.keys() - build, mode).words
    return Arguments([*own.select, *select], [*own.exclude, *exclude], indirect_selection=mode)
