"""What the engine passes over, what a change leaves behind, and what two manifests leave open."""

from collections.abc import Iterator

from manifest_guard.changes.causes.code import Rerouting
from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.non_json_values import may_be_selected
from manifest_guard.changes.presence import SEMANTIC_LAYER
from manifest_guard.changes.project_files import own_file
from manifest_guard.changes.relations import find_undeferred_sources
from manifest_guard.changes.wording import summarise_group
from manifest_guard.engines.comparison.checks import DOWNSTREAM, MODIFIED
from manifest_guard.engines.versions import writer_version
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import package_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.rules import changes as rules
from manifest_guard.words import count_noun, join_some, short_name, shorten


def blind_spot_findings(comparison: Comparison) -> Iterator[Finding]:
    pair = comparison.pair
    for group in comparison.groups:
        if comparison.compatible and group.selection_status == "missed":
            yield rules.BLIND_SPOT.finding(
                f"dbt {pair.engine.label} will not select this change: {summarise_group(group, show_values=False)}",
                "`--format selector` prints a selection that includes it.",
                engines=[pair.engine.name],
                occurrences=pair.local.occurrences(change.unique_id for change in group.changes),
            )


def undefined_test_findings(comparison: Comparison) -> Iterator[Finding]:
    pair = comparison.pair
    if tests := comparison.undefined_tests:
        names = [f"{short_name(key)} in {own_file(pair.local.entry(key))}" for key in tests[:2]]
        more = f" and {len(tests) - 2:,} more" if tests[2:] else ""
        yield rules.SELECTION_ABORTS.finding(
            f"dbt {pair.engine.label} stops on state:modified, because a generic test is used but no longer defined: "
            f"{', '.join(names)}{more}",
            "Remove its uses, or restore its definition. If it comes from a package, run `dbt deps`.",
            engines=[pair.engine.name],
            occurrences=pair.local.occurrences(tests),
            named_nodes=tests[:2],
        )


def semantic_layer_findings(comparison: Comparison) -> Iterator[Finding]:
    dropped = [
        each.unique_id for each in comparison.changes if each.status == "removed" and SEMANTIC_LAYER in each.causes
    ]
    if dropped:
        entries = count_noun(len(dropped), "entry", "entries")
        yield rules.SEMANTIC_LAYER_DROPPED.finding(
            f"the manifest that dbt v2 wrote lacks {entries} of the semantic layer",
            "v2 leaves out the older YAML, with only a warning. Move each semantic model into its model's properties.",
            dbt_code="dbt1157",
            occurrences=comparison.pair.state.occurrences(dropped),
        )


def source_findings(comparison: Comparison) -> Iterator[Finding]:
    moved = find_undeferred_sources(comparison.pair, comparison.lists[DOWNSTREAM]) if comparison.compatible else {}
    changes = comparison.change_by_id
    kinds = ("environment", "unknown") if moved and comparison.pair.retargeted else ("environment",)
    if sources := {key: name for key, name in moved.items() if key in changes and changes[key].kind in kinds}:
        theirs = join_some([comparison.pair.state.nodes[key].relation for key in sources], 1)
        yield rules.SOURCE_NOT_DEFERRED.finding(
            f"dbt never defers a source, so the run reads {join_some(list(sources.values()), 1)}",
            f"Production reads {theirs}. Load the data here too, or give the source a fixed database and schema.",
            occurrences=comparison.pair.local.occurrences(sources),
        )


def left_behind_findings(comparison: Comparison) -> Iterator[Finding]:
    if relations := comparison.left_behind:
        is_shared = any(package_of(key) != comparison.pair.macros.root for key in relations)
        caution = " A package's own project may still build it." if is_shared else ""
        yield rules.RELATION_LEFT_BEHIND.finding(
            f"{count_noun(len(relations), 'relation')} will stay in the warehouse and go stale: "
            f"{join_some(list(relations.values()), 5)}",
            f"dbt drops nothing that it no longer builds. Drop each once nothing reads it.{caution}",
            occurrences=comparison.pair.state.occurrences(relations),
        )


def limit_findings(comparison: Comparison) -> Iterator[Finding]:
    """What these two files leave open."""
    engine, writer = comparison.pair.engine, comparison.pair.local_writer
    if writer and writer.line != engine.line:
        version = writer_version(comparison.pair.local.metadata)
        yield rules.COMPARISON_LIMIT.finding(
            f"dbt {engine.label} will compare its own parse, but dbt {version} wrote this manifest",
            f"For the exact selection, run `dbt parse` with {engine.label} first.",
        )
    if engine.doubt in ("line", "patch"):
        yield rules.COMPARISON_LIMIT.finding(
            f"this dbt is not a known release, so the selection is that of {engine.line}",
            "Confirm it with `dbt ls`.",
            severity="warning",
        )


# What leaves the selection or a contract's fate open, because no manifest holds it.


def unread_project_findings(comparison: Comparison) -> Iterator[Finding]:
    pair, suspects = comparison.pair, comparison.non_json_suspects
    if not comparison.compatible or not suspects or pair.files.are_at_hand:
        return
    unselected = (key for key in suspects if key not in comparison.matches[MODIFIED])
    if doubted := [key for key in unselected if may_be_selected(pair, pair.local.entry(key))]:
        yield rules.COMPARISON_LIMIT.finding(
            "a config has a key or a date that dbt selects on every run if the YAML leaves it unquoted",
            "Only the project's files tell. Add --project-dir.",
            occurrences=pair.local.occurrences(doubted),
        )


def unknown_adapter_findings(comparison: Comparison) -> Iterator[Finding]:
    pair = comparison.pair
    if lost := comparison.doubtful_constraints:
        constraints = list(dict.fromkeys(name for names in lost.values() for name in names))
        yield rules.COMPARISON_LIMIT.finding(
            f"the contract of {join_some([short_name(key) for key in lost], 2)} loses {join_some(constraints, 2)}, "
            f"and diff does not know which constraints the adapter {shorten(pair.adapter, 30)} enforces",
            "Losing an enforced one is a breaking change, at which dbt v1 stops if the model is versioned.",
            severity="warning",
            occurrences=pair.local.occurrences(lost),
            named_nodes=list(lost)[:2],
        )


# Nodes whose `ref` or `source` follows the target, so that this run and production read different parents.


_MOST_NAMED = 2


def parent_findings(comparison: Comparison) -> Iterator[Finding]:
    """Only where it bears on this change: the run builds the node, or an edit reaches production's parent."""
    rerouted = comparison.reroutings
    if not rerouted or not comparison.compatible:
        return
    edited, selected = _reached_by_edits(comparison), set(comparison.lists[DOWNSTREAM])
    untested = {key: each for key, each in rerouted.items() if not edited.isdisjoint(each.in_production)}
    built = {key: each for key, each in rerouted.items() if key in selected and key not in untested}
    if untested:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            f"the change reaches a parent that only production reads: {_sentence(untested)}",
            "This run cannot test that. Parse with production's target and compare again, or use one ref with --defer.",
            severity="warning",
            occurrences=comparison.pair.local.occurrences(untested),
            named_nodes=list(untested)[:_MOST_NAMED],
        )
    if built:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            _sentence(built),
            "A pass here does not show that production's query works.",
            occurrences=comparison.pair.local.occurrences(built),
            named_nodes=list(built)[:_MOST_NAMED],
        )


def _reached_by_edits(comparison: Comparison) -> set[str]:
    edits = (
        change.unique_id
        for change in comparison.changes
        if change.may_be_edit
        and (change.selected or change.status == "removed" or change.unique_id in comparison.missed)
    )
    return set(find_reachable(edits, comparison.pair.local.children))


def _sentence(rerouted: dict[str, Rerouting]) -> str:
    keys = list(rerouted)
    parts = [f"{short_name(key)} {rerouted[key].phrase()}" for key in keys[:_MOST_NAMED]]
    if rest := keys[_MOST_NAMED:]:
        parts.append(f"likewise {count_noun(len(rest), 'more node')}")
    return "; ".join(parts)
