"""What the engine passes over, what a change leaves behind, and what two manifests leave open."""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.files import own_file
from manifest_guard.commands.diff.causes.presence import SEMANTIC_LAYER
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.relations import undeferred_sources
from manifest_guard.commands.diff.wording import summary
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import package_of
from manifest_guard.rules import changes as rules
from manifest_guard.words import counted, some_of


def blind_spot_findings(compared: Compared) -> Iterator[Finding]:
    pair = compared.pair
    for group in compared.groups:
        if compared.compatible and group.selection_status == "missed":
            yield rules.BLIND_SPOT.finding(
                f"dbt {pair.engine.label} will not select this change: {summary(group, show_values=False)}",
                "`--format selector` prints a selection that includes it.",
                engines=[pair.engine.name],
                occurrences=pair.local.occurrences(change.unique_id for change in group.changes),
            )


def undefined_test_findings(compared: Compared) -> Iterator[Finding]:
    pair = compared.pair
    if tests := compared.undefined_tests:
        names = [f"{short_name(key)} in {own_file(pair.local.entry(key))}" for key in tests[:2]]
        more = f" and {len(tests) - 2:,} more" if tests[2:] else ""
        yield rules.SELECTION_ABORTS.finding(
            f"dbt {pair.engine.label} stops on state:modified, because a generic test is used but no longer defined: "
            f"{', '.join(names)}{more}",
            "Remove its uses, or restore its definition. If it comes from a package, run `dbt deps`.",
            engines=[pair.engine.name],
            occurrences=pair.local.occurrences(tests),
        )


def semantic_layer_findings(compared: Compared) -> Iterator[Finding]:
    dropped = [
        each.unique_id for each in compared.changes if each.status == "removed" and SEMANTIC_LAYER in each.causes
    ]
    if dropped:
        yield rules.SEMANTIC_LAYER_DROPPED.finding(
            f"the manifest that dbt v2 wrote lacks {counted(len(dropped), 'entry', 'entries')} of the semantic layer",
            "v2 leaves out the older YAML, with only a warning. Move each semantic model into its model's properties.",
            dbt_code="dbt1157",
            occurrences=compared.pair.state.occurrences(dropped),
        )


def source_findings(compared: Compared) -> Iterator[Finding]:
    moved = undeferred_sources(compared.pair, compared.lists[DOWNSTREAM]) if compared.compatible else {}
    changes = compared.comparer.changes
    kinds = ("environment", "unknown") if moved and compared.pair.retargeted else ("environment",)
    if sources := {key: name for key, name in moved.items() if key in changes and changes[key].kind in kinds}:
        theirs = some_of([compared.pair.state.nodes[key].relation for key in sources], 1)
        yield rules.SOURCE_NOT_DEFERRED.finding(
            f"dbt never defers a source, so the run reads {some_of(list(sources.values()), 1)}",
            f"Production reads {theirs}. Load the data here too, or give the source a fixed database and schema.",
            occurrences=compared.pair.local.occurrences(sources),
        )


def left_behind_findings(compared: Compared) -> Iterator[Finding]:
    if relations := compared.left_behind:
        is_shared = any(package_of(key) != compared.pair.macros.root for key in relations)
        caution = " A package's own project may still build it." if is_shared else ""
        yield rules.RELATION_LEFT_BEHIND.finding(
            f"{counted(len(relations), 'relation')} will stay in the warehouse and go stale: "
            f"{some_of(list(relations.values()), 5)}",
            f"dbt drops nothing that it no longer builds. Drop each once nothing reads it.{caution}",
            occurrences=compared.pair.state.occurrences(relations),
        )


def limit_findings(compared: Compared) -> Iterator[Finding]:
    """What these two files leave open."""
    local, engine = compared.pair.local, compared.pair.engine
    if local.writer and local.writer.line != engine.line:
        yield rules.COMPARISON_LIMIT.finding(
            f"dbt {engine.label} will compare its own parse, but dbt {local.version} wrote this manifest",
            f"For the exact selection, run `dbt parse` with {engine.label} first.",
        )
    if engine.doubt in ("line", "patch"):
        yield rules.COMPARISON_LIMIT.finding(
            f"this dbt is not a known release, so the selection is that of {engine.line}",
            "Confirm it with `dbt ls`.",
            severity="warning",
        )


ANALYSES = (
    undefined_test_findings,
    blind_spot_findings,
    semantic_layer_findings,
    source_findings,
    left_behind_findings,
    limit_findings,
)
