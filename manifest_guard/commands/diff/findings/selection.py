"""The findings on dbt's selection: what it misses, what a run reads or leaves behind, and what stays open."""

from collections.abc import Iterator

from manifest_guard.changes.causes.code import Rerouting
from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.non_json_values import may_be_selected
from manifest_guard.changes.presence import SEMANTIC_LAYER
from manifest_guard.changes.project_files import own_file_of
from manifest_guard.changes.relations import find_undeferred_sources
from manifest_guard.changes.wording import describe_left_behind, summarise_group
from manifest_guard.engines.comparison.checks import DOWNSTREAM, MODIFIED
from manifest_guard.engines.versions import writer_version
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import package_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.results.sentences import (
    as_code,
    as_command,
    as_node,
    join_texts,
    list_code,
    list_nodes,
    list_some,
    say,
)
from manifest_guard.rules import changes as rules
from manifest_guard.words import count_noun, shorten

_MOST_NAMED = 2


def report_undefined_tests(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if the engine stops because a generic test is used but no longer defined."""
    pair, tests = comparison.pair, comparison.undefined_tests
    if not tests:
        return
    named = tests[:_MOST_NAMED]
    places = [say("{} in {}", as_node(test), as_code(own_file_of(pair.local.entry(test)))) for test in named]
    yield rules.SELECTION_ABORTS.finding(
        say(
            "dbt {} stops on state:modified, because a generic test is used but no longer defined: {}",
            pair.engine.label,
            list_some([*places, *tests[_MOST_NAMED:]], _MOST_NAMED),
        ),
        say("Remove its uses, or restore its definition. If it comes from a package, run {}.", as_command("dbt deps")),
        engines=[pair.engine.name],
        occurrences=pair.local.occurrences(tests),
        named_nodes=named,
    )


def report_blind_spots(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding for each group of real changes that `state:modified` does not select."""
    pair = comparison.pair
    if not comparison.compatible or not pair.has_state:
        return
    for group in comparison.groups:
        if group.selection_status == "missed":
            yield rules.BLIND_SPOT.finding(
                f"dbt {pair.engine.label} will not select this change: {summarise_group(group, show_values=False)}",
                say("{} prints a selection that includes it.", as_command("--format selector")),
                engines=[pair.engine.name],
                occurrences=pair.local.occurrences(change.unique_id for change in group.changes),
            )


def report_dropped_semantic_layer(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if dbt v2 left out semantic models or metrics that the state has."""
    removed = (change for change in comparison.changes if change.status == "removed")
    dropped = [change.unique_id for change in removed if SEMANTIC_LAYER in change.causes]
    if dropped:
        entries = count_noun(len(dropped), "entry", "entries")
        yield rules.SEMANTIC_LAYER_DROPPED.finding(
            f"the manifest that dbt v2 wrote lacks {entries} of the semantic layer",
            "v2 leaves out the older YAML, with only a warning. Move each semantic model into its model's properties.",
            dbt_code="dbt1157",
            occurrences=comparison.pair.state.occurrences(dropped),
        )


def report_undeferred_sources(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if the run reads a source in another place than production, only because of its environment."""
    if not comparison.compatible:
        return
    pair = comparison.pair
    relations = {}
    for unique_id, relation in find_undeferred_sources(pair, comparison.lists[DOWNSTREAM]).items():
        change = comparison.change_by_id.get(unique_id)
        if change and (change.kind == "environment" or (change.kind == "unknown" and pair.is_retargeted)):
            relations[unique_id] = relation
    if relations:
        theirs = list_code([pair.state.nodes[unique_id].relation for unique_id in relations], 1)
        yield rules.SOURCE_NOT_DEFERRED.finding(
            say("dbt never defers a source, so the run reads {}", list_code(relations.values(), 1)),
            say("Production reads {}. Load the data here too, or give the source a fixed database and schema.", theirs),
            occurrences=pair.local.occurrences(relations),
        )


def report_relations_left_behind(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if production has relations that this checkout does not build.

    Only a base shows that the branch has removed them, so only then is dropping them safe to advise.
    """
    pair, relations = comparison.pair, comparison.left_behind
    if not relations:
        return
    help: str = say("{} tells which.", as_code("--base main"))
    if pair.branch:
        help = "dbt drops nothing that it no longer builds. Drop each once nothing reads it."
    if any(package_of(unique_id) != pair.macros.root for unique_id in relations):
        help = say("{} A package's own project may still build it.", help)
    fate = describe_left_behind(len(relations), has_base=bool(pair.branch))
    yield rules.RELATION_LEFT_BEHIND.finding(
        say("{}: {}", fate, list_code(relations.values(), 5)),
        help,
        occurrences=pair.state.occurrences(relations),
    )


def report_inexact_engine(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if another dbt wrote the local manifest, or if the engine is not a known release."""
    engine, writer = comparison.pair.engine, comparison.pair.local_writer
    if writer and writer.line != engine.line:
        version = writer_version(comparison.pair.local.metadata)
        yield rules.COMPARISON_LIMIT.finding(
            f"dbt {engine.label} will compare its own parse, but dbt {version} wrote this manifest",
            say("For the exact selection, run {} with {} first.", as_command("dbt parse"), engine.label),
        )
    if engine.doubt in ("line", "patch"):
        yield rules.COMPARISON_LIMIT.finding(
            f"this dbt is not a known release, so the selection is that of {engine.line}",
            say("Confirm it with {}.", as_command("dbt ls")),
            severity="warning",
        )


def report_reroutings(comparison: Comparison) -> Iterator[Finding]:
    """Yield findings on the nodes that read other parents in production, where that bears on this change.

    It does if an edit reaches production's parent, or if the run builds the node.
    """
    if not comparison.reroutings or not comparison.compatible:
        return
    edited = _find_reached_by_edits(comparison)
    selected = set(comparison.lists[DOWNSTREAM])
    untested, built = {}, {}
    for unique_id, rerouting in comparison.reroutings.items():
        if not edited.isdisjoint(rerouting.in_production):
            untested[unique_id] = rerouting
        elif unique_id in selected:
            built[unique_id] = rerouting
    if untested:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            say("the change reaches a parent that only production reads: {}", _describe_reroutings(untested)),
            "This run cannot test that. Parse with production's target and compare again, or use one ref with --defer.",
            severity="warning",
            occurrences=comparison.pair.local.occurrences(untested),
            named_nodes=list(untested)[:_MOST_NAMED],
        )
    if built:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            _describe_reroutings(built),
            "A pass here does not show that production's query works.",
            occurrences=comparison.pair.local.occurrences(built),
            named_nodes=list(built)[:_MOST_NAMED],
        )


def _find_reached_by_edits(comparison: Comparison) -> set[str]:
    """Return the nodes with an edit that matters to a run, and all below them."""
    edited = []
    for change in comparison.changes:
        matters = change.selected or change.status == "removed" or change.unique_id in comparison.missed
        if change.may_be_edit and matters:
            edited.append(change.unique_id)
    return set(find_reachable(edited, comparison.pair.local.children))


def _describe_reroutings(reroutings: dict[str, Rerouting]) -> str:
    named = list(reroutings)[:_MOST_NAMED]
    parts: list[str] = [say("{} {}", as_node(unique_id), reroutings[unique_id].describe()) for unique_id in named]
    if len(reroutings) > len(named):
        parts.append(f"likewise {count_noun(len(reroutings) - len(named), 'more node')}")
    return join_texts("; ", parts)


def report_doubtful_constraints(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if contracts lose constraints on an adapter of which it is not known what it enforces."""
    pair, lost = comparison.pair, comparison.doubtful_constraints
    if not lost:
        return
    constraints = list(dict.fromkeys(name for names in lost.values() for name in names))
    yield rules.COMPARISON_LIMIT.finding(
        say(
            "the contract of {} loses {}, and diff does not know which constraints the adapter {} enforces",
            list_nodes(lost, _MOST_NAMED),
            list_code(constraints, _MOST_NAMED),
            as_code(shorten(pair.adapter, 30)),
        ),
        "Losing an enforced one is a breaking change, at which dbt v1 stops if the model is versioned.",
        severity="warning",
        occurrences=pair.local.occurrences(lost),
        named_nodes=list(lost)[:_MOST_NAMED],
    )


def report_unread_project(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if only the project's files, which are not at hand, could tell whether dbt selects a node."""
    pair, suspects = comparison.pair, comparison.non_json_suspects
    if not comparison.compatible or not suspects or pair.files.are_at_hand:
        return
    unselected = (unique_id for unique_id in suspects if unique_id not in comparison.matches[MODIFIED])
    doubted = [unique_id for unique_id in unselected if may_be_selected(pair, pair.local.entry(unique_id))]
    if doubted:
        yield rules.COMPARISON_LIMIT.finding(
            "a config has a key or a date that dbt selects on every run if the YAML leaves it unquoted",
            "Only the project's files tell. Add --project-dir.",
            occurrences=pair.local.occurrences(doubted),
        )
