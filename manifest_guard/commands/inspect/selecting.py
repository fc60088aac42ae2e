"""Answers `--select` and `--exclude` for `inspect`, as `dbt ls` does on the engine that wrote the manifest."""

from collections.abc import Sequence

from manifest_guard.commands.inspect.survey import NodePattern, OpenedManifest
from manifest_guard.errors import GuardError
from manifest_guard.plan.job import read_selection_context
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.selection.evaluation import Evaluation
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.syntax import Arguments


def select_nodes(opened: OpenedManifest, select: Sequence[str], exclude: Sequence[str]) -> set[str]:
    """Return the nodes that dbt would list. Raise GuardError for a term that needs a state, or is a misspelt name."""
    arguments = Arguments(" ".join(select).split(), " ".join(exclude).split())
    if any("state:" in term.lower() for term in (*arguments.select, *arguments.exclude)):
        raise GuardError("state: needs two manifests. `manifest-guard diff --select` takes it.")
    graph = SelectionGraph(opened.manifest, opened.engine)
    context = read_selection_context(
        arguments, make_bare_invocation(opened.project, opened.engine), opened.manifest, {}
    )
    evaluation = Evaluation(graph, arguments if arguments.select else Arguments(arguments.exclude), context)
    for term in evaluation.unmatched:
        if term.method in ("", "fqn") and "*" in term.value:
            # Before 1.11, dbt matches a wildcard only from the top folder on.
            raise GuardError(
                f"dbt selects nothing for {term.value}. To match it against names alone, leave out --select."
            )
        if term.method in ("", "fqn"):
            raise NodePattern(term.value).explain_no_match(graph.nodes, opened.result.path)
    if not arguments.select:  # dbt then starts from every node.
        return graph.keep_listed(set(graph.nodes)) - evaluation.selected
    return evaluation.selected
