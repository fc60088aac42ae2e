"""The words with which a report of `diff` ends: what was not checked, what is selected, what to run, the verdict.

The verdict never claims more than is known. It says what was checked, and where doubt starts.
"""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from manifest_guard.engines.versions import label_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.finding_text import count_by_severity, count_by_type, count_nodes
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import PRODUCTION_BREAKS, BrokenNode, DoubtKind, UncheckedNode
from manifest_guard.results.sentences import as_code, join_texts, list_code, list_some, say
from manifest_guard.rules.production import ALTER_NEEDED, BROKEN_UNTIL_REFRESH, FULL_REFRESH_NEEDED, INCREMENTAL_BRANCH
from manifest_guard.selection.syntax import NOTHING
from manifest_guard.words import count_noun, join_words, short_name, shorten

_LONGEST_NAME = 60
_MODIFIED = as_code("state:modified")
_WITH_DOWNSTREAM = as_code("state:modified+")
_FORMAT_ARGS = as_code("--format args")


class DoubtRow(NamedTuple):
    """The nodes that could not be checked for one reason."""

    unique_ids: Sequence[str]
    names: Sequence[str]
    reason: str
    advice: str
    """A sentence on what would settle the doubt."""


class PlanCommand(NamedTuple):
    """A dbt command to run beside the usual build. It is never cut or wrapped: half of it selects something else."""

    occasion: str
    """When to run it, such as "After the merge"."""
    text: str


class WordedVerdict(NamedTuple):
    """The verdict, for a report that ends with it and for one that has it as a headline."""

    text: str
    """All of it in a few sentences, such as "Breaks 2 models. 1 error, 1 warning."."""
    title: str
    """Its gist, which starts with the verdict's own word, such as "Breaks 2 models"."""
    rest: Sequence[str]
    """The sentences that say what the title leaves out."""


def describe_verdict(report: DiffReport) -> WordedVerdict:
    """Return the verdict in words."""
    describers = {
        "breaks": _describe_breaks,
        "unproved": _describe_unproved,
        "changes": _describe_changes,
        "same": _describe_same,
    }
    text, title, rest = describers[report.outcome.verdict](report)
    if counts := count_by_severity(report.outcome.findings):
        text, rest = f"{text} {counts}.", [*rest, f"{counts}."]
    return WordedVerdict(text, title, [sentence for sentence in rest if sentence])


def list_doubts(report: DiffReport) -> list[DoubtRow]:
    """Return a row for each reason why nodes could not be checked. Those that hold a model come first."""
    kinds = get_args(DoubtKind)
    unchecked = sorted(
        _list_unchecked(report), key=lambda node: (kind_of(node.unique_id) != "model", kinds.index(node.kind))
    )
    alike: dict[tuple[str, str], list[UncheckedNode]] = {}
    for node in unchecked:
        alike.setdefault((node.reason, node.remedy), []).append(node)
    return [
        DoubtRow(
            unique_ids=[node.unique_id for node in nodes],
            names=[name_with_type(node.unique_id, _name_briefly(node.unique_id), node.consumer) for node in nodes],
            reason=reason,
            advice=f"To settle it: {remedy}.",
        )
        for (reason, remedy), nodes in alike.items()
    ]


def describe_selection(report: DiffReport) -> str:
    """Return how many nodes `dbt ls` would list. It is empty where "nothing" would hide that there is no answer."""
    outcome, details = report
    if not details.lists:
        return ""
    if outcome.base and outcome.base.is_parsed:  # dbt will have no state to select by.
        return ""
    modified = details.lists["modified"]
    with_downstream = details.lists["modified+"]

    job = outcome.selection
    if job is not None and list(job) != list(with_downstream):
        if not job and details.doubts:
            return ""
        sentence = f"The job selects {_count_with_models(job)}."
        if with_downstream:
            sentence = say("{} {} would select {}.", sentence, _WITH_DOWNSTREAM, _count_with_models(with_downstream))
        return sentence

    dbt_stops = outcome.selected is None or outcome.selected["modified"] is None
    if not with_downstream:
        if dbt_stops or details.doubts:
            return ""
        return say("{} selects nothing.", _MODIFIED)
    verb = "would select" if dbt_stops else "selects"
    sentence = say("{} {} {}.", _WITH_DOWNSTREAM, verb, _count_with_models(with_downstream))
    if modified == with_downstream:
        return sentence
    return say("{} {} {}; {}", _MODIFIED, verb, _count_with_models(modified), sentence)


def describe_other_changes(report: DiffReport) -> str:
    """Return one line on all that differs from the state and is not in the branch, or "" if nothing does."""
    base = report.outcome.base
    if not base or not (base.other_changes or base.shared_changes):
        return ""
    changes = count_noun(len(base.other_changes), "change")
    if not base.other_changes:
        changes = f"edits to {count_nodes(base.shared_changes, 'node')} that you have changed too"
    elif base.other_selected:
        verb = "makes" if len(base.other_changes) == 1 else "make"
        changes += f", which {verb} dbt select {count_noun(base.other_selected, 'more node')}"
    ref = shorten(base.ref, _LONGEST_NAME)
    if base.is_behind:
        return say("In production but not in your branch: {}. Rebase on {}.", changes, as_code(ref))
    origin = "Merged but not yet deployed"
    if any(change.kind == "unknown" for change in report.outcome.changes):
        origin += ", or production has other settings"
    return f"Not in your branch: {changes}. {origin}."


def describe_plan(report: DiffReport) -> str:
    """Return what the plan adds to the job's selection and what it skips, or "" if it does neither."""
    plan = report.outcome.plan
    if not plan:
        return ""
    if report.outcome.base and report.outcome.base.is_parsed:
        return (
            say("To build: {}, which {} selects.", _count_with_models(plan.build), _FORMAT_ARGS) if plan.build else ""
        )
    steps = []
    # Nothing is run for a source.
    if added := [unique_id for unique_id in plan.added if kind_of(unique_id) != "source"]:
        steps.append(f"adds {_count_with_models(added)} that dbt misses")
    if plan.skipped:
        steps.append(f"skips {_count_with_models(plan.skipped)} that cannot differ")
    if not steps:
        return ""
    return say("The plan {}: {} selects {}.", join_words(steps), _FORMAT_ARGS, _count_with_models(plan.build))


def list_commands(report: DiffReport) -> Iterator[PlanCommand]:
    """Yield the commands that kept relations need. Each kind is left out if the configuration ignores its findings."""
    plan = report.outcome.plan
    if not plan:
        return
    rules = {finding.rule for finding in report.outcome.findings}
    if INCREMENTAL_BRANCH.id in rules and NOTHING not in plan.build_twice_args:
        yield PlanCommand("In CI, a second time", shlex.join(["dbt", "run", *plan.build_twice_args]))
    if FULL_REFRESH_NEEDED.id in rules or BROKEN_UNTIL_REFRESH.id in rules:
        for position, words in enumerate(plan.refresh_commands):
            yield PlanCommand("Then" if position else "After the merge", shlex.join(["dbt", *words]))


def name_with_type(unique_id: str, name: str, consumer: str | None) -> str:
    """Return a node's name, with its project if that is another, and its resource type unless it is a model."""
    named = as_code(name, unique_id)
    if consumer:
        named = say("{} in {}", as_code(name), as_code(consumer))
    resource_type = kind_of(unique_id)
    if resource_type == "model":
        return named
    return say("{} {}", resource_type.replace("_", " "), named)


def _word_with_title(title: str, *rest: str) -> WordedVerdict:
    """Return a verdict whose first sentence serves as its title."""
    return WordedVerdict(join_texts(" ", [f"{title}.", *rest]), title, rest)


def _describe_breaks(report: DiffReport) -> WordedVerdict:
    outcome = report.outcome
    broken: Sequence[BrokenNode] = ()
    if outcome.impact:
        broken = outcome.impact.broken
    # A node can break in several ways, and two projects can use the same id.
    distinct = dict.fromkeys((node.consumer, node.unique_id) for node in broken)
    counts = count_by_type([unique_id for _, unique_id in distinct])
    if contracts := {breach.unique_id for breach in outcome.breaking}:
        counts.append(count_noun(len(contracts), "contract"))
    if dags := [dag for dag in outcome.dags if dag.breaks]:
        counts.append(count_noun(len(dags), "DAG"))
    where = ""
    kinds = {node.kind for node in broken}
    if kinds and kinds <= set(PRODUCTION_BREAKS) and not contracts and not dags:
        where = " in production, until the refresh" if kinds == {"refresh"} else " in production, though CI passes"
    title = f"Breaks {join_words(counts) or 'the readers of a public model'}{where}"
    unchecked = _describe_unchecked(report)
    return _word_with_title(title, f"{unchecked}." if unchecked else "")


def _describe_unproved(report: DiffReport) -> WordedVerdict:
    if obstacle := _describe_obstacle(report):
        return _word_with_title(say("Unproved: {}", obstacle))
    if packages := report.details.uninstalled:
        return _word_with_title(say("Unproved: the new version of {} seems not to be installed", list_code(packages)))
    variables = _describe_variable_readers(report.details.variable_readers, report.details.variable_remedy)
    if not report.outcome.impact:
        title = say("Unproved: no contract breaks, but the SQL was not checked ({})", as_code("--no-impact"))
        return _word_with_title(title, variables)

    checked, production = _count_checked(report), _describe_production(report)
    if unchecked := _describe_unchecked(report):
        sound = f"Checked, with no break: {checked}." if checked else ""
        return _word_with_title(f"Unproved: {unchecked}", production, sound, variables)

    # Only vars are left in doubt, so their sentence ends each of these.
    if checked:
        opening = f"no break in {checked}, but"
    elif any(change.may_be_edit for change in report.outcome.changes):
        opening, production = "no break was found, but", ""
    else:
        opening, production = "the manifests show no edit, but", ""
    text = join_texts(" ", ["Unproved:", opening, variables, production])
    rest = [say("{} {}", opening.capitalize(), variables), production]
    return WordedVerdict(text, "Unproved: a var may have changed", rest)


def _describe_changes(report: DiffReport) -> WordedVerdict:
    base = report.outcome.base
    has_own_effect = any(node.effect != "none" for node in report.details.effects.values())
    grounds, production = "no query is affected.", _describe_production(report)
    if checked := _count_checked(report):
        grounds = f"checked the columns read by {checked}."
    elif base and base.other_changes and not has_own_effect:
        grounds, production = "your branch affects no query.", ""
    title = "Changes, with no break"
    return WordedVerdict(join_texts(" ", [f"{title}:", grounds, production]), title, [grounds.capitalize(), production])


def _describe_same(report: DiffReport) -> WordedVerdict:
    outcome, details = report
    if not details.groups:
        grounds = "no changes"
    elif not any(change.may_be_edit for change in outcome.changes):
        grounds = "no edit was found"
    else:
        grounds = "the edits leave every relation as it is"
    if not details.large_seeds:
        return _word_with_title(f"Same: {grounds}")
    names = list_some([as_code(_name_briefly(seed), seed) for seed in details.large_seeds], 2)
    return _word_with_title(
        say("Same: {}, but the rows of seeds over 1 MiB could not be compared ({})", grounds, names)
    )


def _describe_obstacle(report: DiffReport) -> str:
    """Return why the comparison gives no answer at all, or "" if it gives one."""
    outcome, details = report
    if not details.lists:
        return "the manifests could not be compared"
    for finding in details.doubts:
        if not finding.refuses:
            return say("what the project changes is not known, because of {}", as_code(finding.rule))
    if not outcome.compatible:
        return f"dbt {label_of(outcome.engine or '')} cannot read the state"
    if outcome.selected and outcome.selected["modified"] is None:
        return say("dbt will stop on {}", _MODIFIED)
    return ""


def _describe_unchecked(report: DiffReport) -> str:
    """Return words such as "2 models could not be checked", or "" if all were."""
    unique_ids = [node.unique_id for node in _list_unchecked(report)]
    if not unique_ids:
        return ""
    return f"{join_words(count_by_type(unique_ids))} could not be checked"


def _describe_variable_readers(readers: Sequence[str], remedy: str) -> str:
    """Return a sentence on the models that an edit to a var could have changed unseen, or "" if there are none."""
    if not readers:
        return ""
    verb = "reads" if len(readers) == 1 else "read"
    names = list_some([as_code(_name_briefly(reader), reader) for reader in readers], 1)
    return say("{} {} vars whose old values are not known ({}): {}.", count_nodes(readers, "node"), verb, names, remedy)


def _describe_production(report: DiffReport) -> str:
    """Return a pointer to the warnings about production's old relations, which a pass in CI would not show, or ""."""
    warned = {finding.rule for finding in report.outcome.findings if finding.severity != "note"}
    rules = [as_code(rule.id) for rule in (FULL_REFRESH_NEEDED, ALTER_NEEDED) if rule.id in warned]
    return say("See {}.", join_texts(" and ", rules)) if rules else ""


def _list_unchecked(report: DiffReport) -> list[UncheckedNode]:
    """Return the nodes at which doubt starts. Doubts about vars are left out, since the verdict tells of them."""
    if not report.outcome.impact:
        return []
    return [node for node in report.outcome.impact.unchecked if node.kind != "var"]


def _name_briefly(unique_id: str) -> str:
    return shorten(short_name(unique_id), _LONGEST_NAME)


def _count_checked(report: DiffReport) -> str:
    """Return a phrase such as "1 model and 3 tests", or "" if nothing was checked."""
    return join_words(count_by_type(report.details.checked))


def _count_with_models(unique_ids: Sequence[str]) -> str:
    """Return a phrase such as "nothing", "4 models" or "7 nodes (4 models)"."""
    if not unique_ids:
        return "nothing"
    nodes = count_nodes(unique_ids, "node")
    models = sum(kind_of(unique_id) == "model" for unique_id in unique_ids)
    if 0 < models < len(unique_ids):
        return f"{nodes} ({count_noun(models, 'model')})"
    return nodes
