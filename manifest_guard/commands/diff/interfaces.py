"""What a change does to contracts and to public or versioned models."""

from collections import defaultdict
from collections.abc import Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.contracts import is_deprecated
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import RawEntry
from manifest_guard.manifest.graph import inverted
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import Broken
from manifest_guard.rules import changes as rules
from manifest_guard.words import some_of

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
_PUBLIC_REMOVED = "a public model was removed before its deprecation_date"


def is_breaking(finding: Finding) -> bool:
    """Whether `--fail-on breaking` makes it an error."""
    return finding.rule == rules.BREAKING_CHANGE.id or any(
        isinstance(each.value, Broken) for each in finding.occurrences
    )


def breaking_findings(compared: Compared) -> Iterator[Finding]:
    pair, consumers = compared.pair, compared.consumers
    for unique_id, found in compared.breaches.items():
        subjects = inverted((breach.what, [_BREACHES[breach.kind]]) for breach in found)
        what = "; ".join(phrase.format(some_of(names)) for phrase, names in subjects.items())
        names = [f"{key.partition('.')[0]} {short_name(key)}" for key in consumers.get(unique_id, ())]
        reach = f"Exposures and public models downstream: {some_of(names, 6)}.\n" if names else ""
        yield rules.BREAKING_CHANGE.finding(
            f"the contract of {short_name(unique_id)} breaks: {what}",
            f"{reach}Put the change in a new version of the model, and give the old one a deprecation_date.",
            occurrences=(pair.local if unique_id in pair.local.nodes else pair.state).occurrences([unique_id]),
        )


def abort_findings(compared: Compared) -> Iterator[Finding]:
    pair, models = compared.pair, compared.aborting
    if not models:
        return
    advice = "Restore the contract, or put the change in a new version of the model."
    changes = compared.comparer.changes
    if compared.breaches.keys().isdisjoint(models) and not any(_edits_constraints(changes[key]) for key in models):
        advice = (
            "The contract has not changed: the state's writer stores constraints differently. Write it with this dbt."
        )
    yield rules.SELECTION_ABORTS.finding(
        f"dbt {pair.engine.name} stops on state:modified, because it sees a breaking change to a contract",
        advice,
        engines=[pair.engine.name],
        occurrences=pair.state.occurrences(models),
    )


def _edits_constraints(change: Change) -> bool:
    """An adapter may tell dbt that it enforces a constraint which the warehouse does not."""
    return change.kind == "edit" and any("constraints" in reason.path for reason in change.reasons)


def interface_findings(compared: Compared) -> Iterator[Finding]:
    pair, found = compared.pair, defaultdict(list)
    for change in compared.models:
        old = pair.state.entry(change.unique_id)
        if change.status == "modified":
            messages = _narrowings(old, pair.local.entry(change.unique_id))
        elif change.unique_id in compared.breaches or is_deprecated(old):
            continue
        elif old.get("access") == "public":
            messages = [_PUBLIC_REMOVED]
        elif old.get("version") is not None:
            messages = ["a versioned model was removed before its deprecation_date"]
        else:
            continue
        for message in messages:
            found[message].append(change.unique_id)
    for message, unique_ids in found.items():
        advice = "Check the projects and tools that read it."
        places = pair.state.occurrences(unique_ids)
        if message is _PUBLIC_REMOVED:  # its readers are in other projects, known or not
            places = [
                each._replace(value=Broken(key, key, None, "parent"))
                for key, each in zip(unique_ids, places, strict=True)
            ]
        yield rules.INTERFACE_CHANGE.finding(message, advice, occurrences=places)


def _narrowings(old: RawEntry, new: RawEntry) -> list[str]:
    messages = []
    if old.get("access") == "public" and new.get("access") != "public":
        messages.append("a model is no longer public, so other projects cannot ref it")
    if str(old.get("version")) == str(old.get("latest_version")) != str(new.get("latest_version")):
        messages.append("a version is no longer the latest, so each ref that names none moves to another table")
    return messages
