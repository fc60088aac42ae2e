"""The findings of a comparison."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from manifest_guard.commands.diff.contracts import Breach, is_deprecated
from manifest_guard.commands.diff.naming import short_name, some_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.wording import summary
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import RawEntry, at
from manifest_guard.manifest.graph import Edges, inverted, reached
from manifest_guard.results.diff import Cause, Change
from manifest_guard.rules import changes as rules
from manifest_guard.words import counted

_BREACHES = {
    "column_removed": "column {} removed",
    "column_retyped": "column {} retyped",
    "column_constraint_removed": "constraint {} removed",
    "model_constraint_removed": "constraint {} removed",
    "materialization_changed": "no longer a table, so its constraints are gone",
    "enforcement_removed": "contract no longer enforced",
    "model_removed": "deleted or renamed",
    "model_disabled": "disabled",
}
_MOST_TRACED = 100  # each costs a walk of the graph


def breaking_findings(
    pair: Pair, breaches: Mapping[str, list[Breach]], consumers: Mapping[str, list[str]]
) -> Iterator[Finding]:
    for unique_id, found in breaches.items():
        subjects = inverted((breach.what, [_BREACHES[breach.kind]]) for breach in found)
        what = "; ".join(phrase.format(some_of(names)) for phrase, names in subjects.items())
        names = [f"{key.partition('.')[0]} {short_name(key)}" for key in consumers.get(unique_id, ())]
        reach = f"Exposures and public models downstream: {some_of(names, 6)}.\n" if names else ""
        yield rules.BREAKING_CHANGE.finding(
            f"the contract of {short_name(unique_id)} breaks: {what}",
            f"{reach}Put the change in a new version of the model, and give the old one a deprecation_date.",
            occurrences=(pair.local if unique_id in pair.local.nodes else pair.state).occurrences([unique_id]),
        )


def consumers_of(pair: Pair, unique_ids: Collection[str]) -> dict[str, list[str]]:
    """The exposures and public models that read each model today, as the state shows them."""
    if not unique_ids:
        return {}
    nodes = pair.state.nodes
    children: Edges = inverted(
        (key, node.parents) for key, node in nodes.items() if node.type not in ("test", "unit_test")
    )
    return {
        unique_id: sorted(
            key
            for key in list(reached([unique_id], children))[1:]
            if nodes[key].type == "exposure" or nodes[key].is_public
        )
        for unique_id in list(unique_ids)[:_MOST_TRACED]
    }


def abort_finding(pair: Pair, models: list[str], broken: Collection[str]) -> Finding:
    advice = "Restore the contract, or put the change in a new version of the model."
    if not any(model in broken for model in models):
        advice = (
            "The contract has not changed: the state's writer stores constraints differently. Write it with this dbt."
        )
    return rules.SELECTION_ABORTS.finding(
        f"dbt {pair.engine.name} stops on state:modified, because it sees a breaking change to a contract",
        advice,
        engines=[pair.engine.name],
        occurrences=pair.state.occurrences(models),
    )


def interface_findings(pair: Pair, models: Iterable[Change], broken: Collection[str]) -> Iterator[Finding]:
    found = defaultdict(list)
    for change in models:
        old = pair.state.entry(change.unique_id)
        if change.status == "modified":
            messages = _narrowings(old, pair.local.entry(change.unique_id))
        elif change.unique_id in broken or is_deprecated(old):
            continue
        elif old.get("version") is not None or old.get("access") == "public":
            messages = ["a public or versioned model was removed before its deprecation_date"]
        else:
            continue
        for message in messages:
            found[message].append(change.unique_id)
    for message, unique_ids in found.items():
        advice = "Check the projects and tools that read it."
        yield rules.INTERFACE_CHANGE.finding(message, advice, occurrences=pair.state.occurrences(unique_ids))


def _narrowings(old: RawEntry, new: RawEntry) -> list[str]:
    messages = []
    if old.get("access") == "public" and new.get("access") != "public":
        messages.append("a model is no longer public, so other projects cannot ref it")
    if str(old.get("version")) == str(old.get("latest_version")) != str(new.get("latest_version")):
        messages.append("a version is no longer the latest, so each ref that names none moves to another table")
    return messages


def blind_spot_findings(pair: Pair, causes: Iterable[Cause]) -> Iterator[Finding]:
    for cause in causes:
        if cause.standing == "missed":
            yield rules.BLIND_SPOT.finding(
                f"dbt {pair.engine.name} will not select this change: {summary(cause, show_values=False)}",
                "`--format selector` prints a selection that includes it.",
                engines=[pair.engine.name],
                occurrences=pair.local.occurrences(change.unique_id for change in cause.changes),
            )


def left_behind_findings(pair: Pair, relations: Mapping[str, str]) -> Iterator[Finding]:
    if relations:
        yield rules.RELATION_LEFT_BEHIND.finding(
            f"{counted(len(relations), 'relation')} will stay in the warehouse and go stale: "
            f"{some_of(list(relations.values()), 5)}",
            "dbt drops nothing that it no longer builds. Drop each once nothing reads it.",
            occurrences=pair.state.occurrences(relations),
        )


def limit_findings(pair: Pair) -> Iterator[Finding]:
    """What these two files leave open."""
    local, engine = pair.local, pair.engine
    seeds = (key for key, node in local.nodes.items() if node.type == "seed" and key in pair.state.nodes)
    if large := [key for key in seeds if at(local.entry(key), ("checksum", "name")) == "path"]:
        yield rules.COMPARISON_LIMIT.finding(
            "a seed over 1 MiB is compared by its path alone, so neither dbt nor diff sees a change to its rows",
            "Select it by name when its file changes.",
            occurrences=local.occurrences(large),
        )
    if local.writer and local.writer.line != engine.line:
        yield rules.COMPARISON_LIMIT.finding(
            f"dbt {engine.name} will compare its own parse of the project, but dbt {local.version} wrote this manifest",
            f"For the exact selection, run `dbt parse` with {engine.name} first.",
        )
    if not engine.verified:
        yield rules.COMPARISON_LIMIT.finding(
            f"this dbt is newer than any known engine, so the selection is that of {engine.line}",
            "Confirm it with `dbt ls`.",
            severity="warning",
        )
