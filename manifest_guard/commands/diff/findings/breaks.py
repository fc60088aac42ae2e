"""The findings on what a change breaks: SQL that will fail, contracts, and public or versioned models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.contracts import is_deprecated
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding, Occurrence, Rule
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.entry import kind_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import PRODUCTION_BREAKS, AffectedNode, BrokenNode
from manifest_guard.results.sentences import as_code, as_node, join_texts, list_code, list_some, say, with_plain_text
from manifest_guard.rules import changes as rules
from manifest_guard.rules.cosmos import BROKEN_DAG
from manifest_guard.rules.impact import (
    BROKEN_COLUMN,
    BROKEN_CONTRACT,
    BROKEN_QUERY,
    BROKEN_REF,
    BROKEN_TYPE,
    BROKEN_UNION,
    BROKEN_UNIT_TEST,
)
from manifest_guard.words import short_name

_MOST_TRACED = 100  # Saying what a cause reaches costs a walk of the graph.
_MOST_NAMED_AFFECTED = 4
_MOST_NAMED_METRICS = 8
_PHRASE_OF_BREACH = {
    "column_removed": "column {} removed",
    "column_retyped": "column {} retyped",
    "column_constraint_removed": "constraint {} removed",
    "model_constraint_removed": "constraint {} removed",
    "materialization_changed": "no longer a table, so its constraints are gone",
    "enforcement_removed": "contract no longer enforced",
    "model_removed": "deleted or renamed",
    "model_disabled": "disabled",
}
_ADVICE_FOR_PROBLEM = {
    "column": "Repeat the expression there, or define the alias in a CTE.",
    "table": "Correct the name, or define it again.",
    "grouping": "Group by each plain column, and use an aggregate only after the grouping.",
    "position": "Correct the position, or add the column.",
    "duplicate": "Rename one of them, or leave it out.",
    "syntax": "Correct the SQL.",
    "macro": "Correct the name, or define the macro again.",
    "partitions": "Select the partition columns last.",
    "type": "Keep the type, or cast the column where it is read.",
}
_RULE_FOR_PROBLEM = {"column": BROKEN_COLUMN, "type": BROKEN_TYPE}
_PUBLIC_REMOVED = "a public model was removed before its deprecation_date"
_MAY_BE_BEHIND = say("Or this branch is only behind production: {} tells which.", as_code("--base main"))


class _Wording(NamedTuple):
    rule: Rule
    message: str
    advice: str


def is_breaking(finding: Finding) -> bool:
    """Return True for a finding that `--fail-on breaking` makes an error."""
    if finding.rule in (rules.BREAKING_CHANGE.id, BROKEN_DAG.id):
        return True
    return any(isinstance(occurrence.value, BrokenNode) for occurrence in finding.occurrences)


def report_failing_sql(assessment: Assessment, local: ManifestIndex) -> Iterator[Finding]:
    """Yield one finding for each cause of failing SQL, however many nodes it breaks."""
    if assessment.impact is None:
        return
    by_cause = defaultdict(list)
    for broken in assessment.impact.broken:
        if broken.kind not in PRODUCTION_BREAKS:
            by_cause[broken.kind, broken.origin or broken.parent, broken.column, broken.problem].append(broken)
    outward = {node.unique_id: node for node in assessment.impact.affected if node.kind in ("exposure", "public_model")}

    for position, breaks in enumerate(by_cause.values()):
        # The finding points at the first: one of this project's models, with a known line, if there is one.
        breaks.sort(key=lambda broken: (bool(broken.consumer), kind_of(broken.unique_id) != "model", not broken.source))
        affected = []
        if outward and position < _MOST_TRACED:
            below = find_reachable((broken.unique_id for broken in breaks if not broken.consumer), assessment.children)
            affected = [outward[unique_id] for unique_id in below if unique_id in outward]
            affected.sort(key=lambda node: (node.kind, node.name))

        wording = _describe_break(breaks[0])
        lines = [
            *_describe_names_outside_sql(breaks),
            *_describe_consumers(breaks),
            *_describe_affected(affected),
            wording.advice,
        ]
        finding = wording.rule.finding(
            wording.message,
            [with_plain_text(line, squeeze_spaces(line)) for line in lines],
            occurrences=list_readers(breaks, local, assessment.consumers),
            named_nodes=[breaks[0].unique_id] if _names_reader(breaks[0]) else [],
        )
        finding = replace(finding, named_affected=[node.unique_id for node in affected[:_MOST_NAMED_AFFECTED]])
        if not breaks[0].consumer:  # Another project's line is in no file of this one.
            finding = replace(finding, source=breaks[0].source)
        yield finding


def list_readers(
    breaks: Sequence[BrokenNode], local: ManifestIndex, consumers: Mapping[str, ManifestIndex]
) -> list[Occurrence]:
    """Return one occurrence for each broken node, with its break as the value."""
    readers = {(broken.consumer, broken.unique_id): broken for broken in breaks}
    occurrences = []
    for broken in readers.values():
        manifest = local if broken.consumer is None else consumers[broken.consumer]
        [occurrence] = manifest.occurrences([broken.unique_id])
        occurrences.append(occurrence._replace(value=broken))
    return occurrences


def name_broken_node(broken: BrokenNode) -> str:
    """Return the name of a broken node. One in another project stands for no node of this one, whatever its id."""
    return as_code(short_name(broken.unique_id), "" if broken.consumer else broken.unique_id)


def _describe_break(broken: BrokenNode) -> _Wording:
    reader, parent, column = name_broken_node(broken), as_node(broken.parent), as_code(broken.column or "")
    new_name = as_code(broken.renamed_to or "")
    is_within_reader = broken.parent == broken.unique_id
    if broken.kind == "parent":
        message = say("{} is gone for the projects that read it", parent)
        return _Wording(BROKEN_REF, message, "Keep it, with a deprecation_date, until its readers have moved.")
    if broken.kind == "contract":
        message = say("{} no longer meets its contract: {} {}", reader, column, broken.problem)
        return _Wording(BROKEN_CONTRACT, message, "Change the SQL, or the columns in its YAML.")
    if broken.kind == "fixture":
        advice = "Add the column to the fixture." if column else "Add the input under given. Its rows may be empty."
        return _Wording(BROKEN_UNIT_TEST, say("the unit test {} {}", reader, broken.problem), advice)
    if broken.problem:
        message = say("{} {}", reader, broken.problem)
        if not is_within_reader:
            message = say("{}, after a change to {}", message, parent)
        return _Wording(_RULE_FOR_PROBLEM.get(broken.kind, BROKEN_QUERY), message, _ADVICE_FOR_PROBLEM[broken.kind])
    if broken.kind == "union":
        where = say("in {}", reader) if is_within_reader else say("with {}", parent)
        message = say("the sides of a union {} no longer have the same number of columns", where)
        return _Wording(BROKEN_UNION, message, "Give both sides the same columns, by name and not by *.")
    if broken.kind == "ambiguous":
        if is_within_reader:
            message = say("{} is ambiguous in {}", column, reader)
        else:
            message = say("{} gains {}, which a table joined to it also has", parent, column)
        return _Wording(BROKEN_COLUMN, message, "Put the table's name before it.")

    if broken.origin:  # The column was there, and this node lost it.
        message = say("{} no longer has {}", as_node(broken.origin), column)
        if broken.renamed_to:
            message = say("{} (renamed to {}?)", message, new_name)
        return _Wording(BROKEN_COLUMN, message, "Keep the column, or change what reads it.")
    if is_within_reader and not broken.named_in:
        message = say("{} reads {}, which its own query does not give", reader, column)
    else:
        message = say("{} has no column {}", parent, column)
    if broken.renamed_to:
        message = say("{} (did you mean {}?)", message, new_name)
    return _Wording(BROKEN_COLUMN, message, "Add the column, or correct the name.")


def _names_reader(broken: BrokenNode) -> bool:
    """Return True if the fault lies in the broken node itself, which the message then names."""
    return bool(broken.problem) or broken.unique_id == (broken.origin or broken.parent)


def _describe_names_outside_sql(breaks: Sequence[BrokenNode]) -> Iterator[str]:
    """Yield a sentence on the configs and measures that name the column, and one on the metrics that those reach."""
    places = [say("{} ({})", name_broken_node(broken), broken.named_in) for broken in breaks if broken.named_in]
    if places:
        yield say("Needed by {}.", list_some(places))
    if metrics := sorted({short_name(metric) for broken in breaks for metric in broken.metrics}):
        noun = "metric" if len(metrics) == 1 else "metrics"
        yield say("Reaches the {} {}.", noun, list_code(metrics, _MOST_NAMED_METRICS))


def _describe_consumers(breaks: Sequence[BrokenNode]) -> Iterator[str]:
    """Yield a sentence for each other project in which something breaks, with the places."""
    places = defaultdict(list)
    for broken in breaks:
        if broken.consumer and broken.source:
            places[broken.consumer].append(f"{broken.source.file}:{broken.source.line}")
        elif broken.consumer:
            places[broken.consumer].append(short_name(broken.unique_id))
    for project, files in places.items():
        yield say("Read in the project {}: {}.", as_code(project), list_code(files))


def _describe_affected(affected: Sequence[AffectedNode]) -> Iterator[str]:
    """Yield a sentence that names the exposures and public models below a break, if there are any."""
    names = []
    for node in affected:
        kind = node.type or "exposure"
        if node.kind == "public_model":
            kind = "public model"
        name = say("the {} {}", kind, as_code(node.name, node.unique_id))
        if node.owner:
            name = say("{} (owner: {})", name, node.owner)
        names.append(name)
    if names:
        yield say("Reaches {}.", list_some(names, _MOST_NAMED_AFFECTED))


def report_broken_contracts(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding for each model whose contract no longer gives its consumers what it promised."""
    pair = comparison.pair
    for unique_id, breaches in comparison.breaches.items():
        subjects = defaultdict(list)
        for breach in breaches:
            subjects[_PHRASE_OF_BREACH[breach.kind]].append(breach.what)
        what = join_texts("; ", (say(phrase, list_code(names)) for phrase, names in subjects.items()))

        help = ["Put the change in a new version of the model, and give the old one a deprecation_date."]
        if readers := comparison.contract_readers.get(unique_id):
            names = [say("{} {}", kind_of(reader), as_node(reader)) for reader in readers]
            help.insert(0, say("Exposures and public models downstream: {}.", list_some(names, 6)))
        if not pair.branch and any(breach.kind == "model_removed" for breach in breaches):
            help.append(_MAY_BE_BEHIND)
        manifest = pair.local if unique_id in pair.local.nodes else pair.state
        yield rules.BREAKING_CHANGE.finding(
            say("the contract of {} breaks: {}", as_node(unique_id), what),
            help,
            occurrences=manifest.occurrences([unique_id]),
            named_nodes=[unique_id],
        )


def report_aborting_contracts(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if the engine stops on a contract, whether or not that contract really breaks."""
    pair, models = comparison.pair, comparison.aborting_models
    if not models:
        return
    is_real = not comparison.breaches.keys().isdisjoint(models)
    if pair.branch and is_real and not any(comparison.change_by_id[unique_id].in_branch for unique_id in models):
        base = pair.branch.base
        cure = "This ends once the change to it is deployed."
        if base.is_behind:
            cure = say("Rebase on {}.", as_code(base.ref))
        help: str = say("The branch has not changed that contract. {}", cure)
    # An adapter may tell dbt that it enforces a constraint which the warehouse does not, so that no breach is real.
    elif is_real or any(_edits_constraints(comparison.change_by_id[unique_id]) for unique_id in models):
        help = "Restore the contract, or put the change in a new version of the model."
    else:
        help = (
            "The contract has not changed: the state's writer stores constraints differently. Write it with this dbt."
        )
    yield rules.SELECTION_ABORTS.finding(
        f"dbt {pair.engine.name} stops on state:modified, because it sees a breaking change to a contract",
        help,
        engines=[pair.engine.name],
        occurrences=pair.state.occurrences(models),
    )


def _edits_constraints(change: Change) -> bool:
    return change.kind == "edit" and any("constraints" in reason.path for reason in change.reasons)


def report_interface_changes(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding for each way in which public or versioned models are taken from those who `ref` them.

    Of these, only the removal of a public model counts as a break.
    """
    models_by_message = defaultdict(list)
    for change in comparison.changed_models:
        for message in _describe_interface_change(comparison, change):
            models_by_message[message].append(change.unique_id)
    for message, unique_ids in models_by_message.items():
        occurrences = comparison.pair.state.occurrences(unique_ids)
        if message is _PUBLIC_REMOVED:  # This is a break, since its readers are in other projects, known or not.
            occurrences = [
                occurrence._replace(value=BrokenNode(unique_id, unique_id, None, "parent"))
                for unique_id, occurrence in zip(unique_ids, occurrences, strict=True)
            ]
        help = ["Check the projects and tools that read it."]
        if not comparison.pair.branch and not comparison.pair.local.nodes.keys() >= set(unique_ids):
            help.append(_MAY_BE_BEHIND)
        yield rules.INTERFACE_CHANGE.finding(message, help, occurrences=occurrences)


def _describe_interface_change(comparison: Comparison, change: Change) -> Iterator[str]:
    """Yield a message for each thing that a model's readers lose. A broken contract has a finding of its own."""
    old = comparison.pair.state.entry(change.unique_id)
    if change.status == "modified":
        new = comparison.pair.local.entry(change.unique_id)
        if old.get("access") == "public" and new.get("access") != "public":
            yield "a model is no longer public, so other projects cannot ref it"
        version = str(old.get("version"))
        if version == str(old.get("latest_version")) and version != str(new.get("latest_version")):
            yield "a version is no longer the latest, so each ref that names none moves to another table"
    elif change.unique_id not in comparison.breaches and not is_deprecated(old):
        if old.get("access") == "public":
            yield _PUBLIC_REMOVED
        elif old.get("version") is not None:
            yield "a versioned model was removed before its deprecation_date"
