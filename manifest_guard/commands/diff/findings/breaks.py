"""One finding for each cause of a break, however many nodes it breaks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.contracts import is_deprecated
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding, Rule
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.entry import RawEntry, kind_of
from manifest_guard.manifest.graph import find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import AffectedNode, BrokenNode
from manifest_guard.rules import changes as rules
from manifest_guard.rules.impact import BROKEN_COLUMN, BROKEN_CONTRACT, BROKEN_REF, BROKEN_UNION
from manifest_guard.words import join_some, short_name

_MOST_TRACED = 100  # each costs a walk of the graph
_MOST_NAMED_AFFECTED = 4


def break_findings(assessment: Assessment, local: ManifestIndex) -> Iterator[Finding]:
    """Yield one finding for each cause of failing SQL, however many nodes it breaks."""
    impact = assessment.impact
    if impact is None:
        return
    sides: dict[str | None, ManifestIndex] = {None: local}
    sides.update(assessment.consumers.items())
    causes = defaultdict(list)
    for broken in impact.broken:
        causes[broken.kind, broken.origin or broken.parent, broken.column, broken.problem].append(broken)
    outward = {each.unique_id: each for each in impact.affected if each.kind in ("exposure", "public_model")}
    for position, found in enumerate(causes.values()):
        found.sort(key=lambda each: (bool(each.consumer), kind_of(each.unique_id) != "model", not each.source))
        readers = {(each.consumer, each.unique_id): each for each in found}
        own = [key for consumer, key in readers if not consumer]
        below = find_reachable(own, assessment.children) if outward and position < _MOST_TRACED else ()
        rule, message, advice = _words(found[0])
        affected = sorted((outward[key] for key in below if key in outward), key=lambda each: (each.kind, each.name))
        lines = [*_elsewhere(found), *_reaches(affected), advice]
        occurrences = [
            sides[each.consumer].occurrences([each.unique_id])[0]._replace(value=each) for each in readers.values()
        ]
        finding = rule.finding(
            message,
            "\n".join(map(squeeze_spaces, lines)),
            occurrences=occurrences,
            named_nodes=[each.unique_id for each in affected[:_MOST_NAMED_AFFECTED]],
        )
        yield replace(finding, source=None if found[0].consumer else found[0].source)


def _words(broken: BrokenNode) -> tuple[Rule, str, str]:
    reader, parent, column = short_name(broken.unique_id), short_name(broken.parent), broken.column
    is_own = broken.parent == broken.unique_id
    if broken.kind == "parent":
        advice = "Keep it, with a deprecation_date, until its readers have moved."
        return BROKEN_REF, f"{parent} is gone for the projects that read it", advice
    if broken.kind == "contract":
        message = f"{reader} no longer meets its contract: {column} {broken.problem}"
        return BROKEN_CONTRACT, message, "Change the SQL, or the columns in its YAML."
    if broken.kind == "union":
        where = f"in {reader}" if is_own else f"with {parent}"
        message = f"the sides of a union {where} no longer have the same number of columns"
        return BROKEN_UNION, message, "Give both sides the same columns, by name and not by *."
    if broken.kind == "ambiguous":
        message = (
            f"{column} is ambiguous in {reader}"
            if is_own
            else f"{parent} gains {column}, which a table joined to it also has"
        )
        return BROKEN_COLUMN, message, "Put the table's name before it."
    if broken.origin:
        likely = f" (renamed to {broken.renamed_to}?)" if broken.renamed_to else ""
        message = f"{short_name(broken.origin)} no longer has {column}{likely}"
        return BROKEN_COLUMN, message, "Keep the column, or change what reads it."
    likely = f" (did you mean {broken.renamed_to}?)" if broken.renamed_to else ""
    message = (
        f"{reader} reads {column}, which its own query does not give" if is_own else f"{parent} has no column {column}"
    )
    return BROKEN_COLUMN, message + likely, "Add the column, or correct the name."


def _elsewhere(found: Sequence[BrokenNode]) -> Iterator[str]:
    places = defaultdict(list)
    for each in found:
        if each.consumer:
            source = each.source
            places[each.consumer].append(f"{source.file}:{source.line}" if source else short_name(each.unique_id))
    for project, files in places.items():
        yield f"Read in the project {project}: {join_some(files)}."


def _reaches(affected: Sequence[AffectedNode]) -> Iterator[str]:
    names = []
    for each in affected:
        kind = "public model" if each.kind == "public_model" else each.type or "exposure"
        names.append(f"the {kind} {each.name}" + (f" (owner: {each.owner})" if each.owner else ""))
    if names:
        yield f"Reaches {join_some(names, _MOST_NAMED_AFFECTED)}."


# What a change does to contracts and to public or versioned models.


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
        isinstance(each.value, BrokenNode) for each in finding.occurrences
    )


def breaking_findings(comparison: Comparison) -> Iterator[Finding]:
    pair, consumers = comparison.pair, comparison.contract_readers
    for unique_id, found in comparison.breaches.items():
        subjects = invert_edges((breach.what, [_BREACHES[breach.kind]]) for breach in found)
        what = "; ".join(phrase.format(join_some(names)) for phrase, names in subjects.items())
        names = [f"{key.partition('.')[0]} {short_name(key)}" for key in consumers.get(unique_id, ())]
        reach = f"Exposures and public models downstream: {join_some(names, 6)}.\n" if names else ""
        yield rules.BREAKING_CHANGE.finding(
            f"the contract of {short_name(unique_id)} breaks: {what}",
            f"{reach}Put the change in a new version of the model, and give the old one a deprecation_date.",
            occurrences=(pair.local if unique_id in pair.local.nodes else pair.state).occurrences([unique_id]),
            named_nodes=[unique_id],
        )


def abort_findings(comparison: Comparison) -> Iterator[Finding]:
    pair, models = comparison.pair, comparison.aborting_models
    if not models:
        return
    advice = "Restore the contract, or put the change in a new version of the model."
    changes = comparison.change_by_id
    if comparison.breaches.keys().isdisjoint(models) and not any(_edits_constraints(changes[key]) for key in models):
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


def interface_findings(comparison: Comparison) -> Iterator[Finding]:
    pair, found = comparison.pair, defaultdict(list)
    for change in comparison.changed_models:
        old = pair.state.entry(change.unique_id)
        if change.status == "modified":
            messages = _narrowings(old, pair.local.entry(change.unique_id))
        elif change.unique_id in comparison.breaches or is_deprecated(old):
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
                each._replace(value=BrokenNode(key, key, None, "parent"))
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
