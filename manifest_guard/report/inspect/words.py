"""The words that the reports of `inspect` share: what a node is called, and why a column can or cannot be dropped."""

from manifest_guard.manifest.entry import kind_of, name_of
from manifest_guard.report.finding_text import count_by_type
from manifest_guard.results.columns import ColumnAnswer
from manifest_guard.results.impact import PRODUCTION_BREAKS, BrokenNode
from manifest_guard.words import count_noun, full_name, join_words


def label_node(unique_id: str) -> str:
    """Return a node's name, after its kind unless it is a model or a test."""
    kind = kind_of(unique_id)
    if kind in ("model", "test"):
        return full_name(unique_id)
    return f"{kind.replace('_', ' ')} {name_of(unique_id)}"


def describe_break(broken: BrokenNode) -> str:
    """Return why a node would break if a column were dropped, as a phrase about that node."""
    if broken.kind in PRODUCTION_BREAKS:
        return broken.problem
    if broken.kind == "contract":
        return "its contract declares the column"
    if broken.kind == "union":
        return "the sides of a union would differ"
    if broken.kind == "column":
        return f"{broken.named_in or 'its query'} reads the column"
    return f"it would fail, since it {broken.problem or 'needs the column'}"


def describe_verdict(answer: ColumnAnswer) -> str:
    """Return a sentence on whether the column can be dropped."""
    if answer.can_drop == "no":
        return f"Cannot be dropped: {_explain_no(answer)}."
    if answer.can_drop == "unknown":
        return f"Not known whether it can be dropped: {_explain_unknown(answer)}."
    sentence = "Can be dropped: nothing in this project reads it."
    if own_tests := sum(reader.is_own_test for reader in answer.readers):
        sentence += f" Remove its {count_noun(own_tests, 'test')} with it."
    return sentence


def _explain_no(answer: ColumnAnswer) -> str:
    if readers := [reader.unique_id for reader in answer.readers if not reader.is_own_test]:
        return f"{join_words(count_by_type(readers))} {'reads' if len(readers) == 1 else 'read'} it"
    in_ci = [broken for broken in answer.breaks if broken.kind not in PRODUCTION_BREAKS]
    if in_ci:
        return describe_break(in_ci[0]).replace("the column", "it")
    failing = list(dict.fromkeys(broken.unique_id for broken in answer.breaks))
    cure = "altered" if any(broken.kind == "alter" for broken in answer.breaks) else "refreshed"
    return f"no query reads it, but {join_words(count_by_type(failing))} would break in production until {cure}"


def _explain_unknown(answer: ColumnAnswer) -> str:
    if any(doubt.kind == "stale" for doubt in answer.doubts):
        return "the manifest is older than the project"
    if readers := [reader.unique_id for reader in answer.readers if not reader.is_own_test]:
        failing = join_words(count_by_type(readers))
        return f"{failing} would fail over a new snapshot, and get nulls from the one in production"
    unchecked = list(dict.fromkeys(doubt.unique_id for doubt in answer.doubts if not doubt.is_outside_project))
    if unchecked == [answer.unique_id]:
        return next(doubt.reason for doubt in answer.doubts if not doubt.is_outside_project)
    if unchecked:
        return f"{join_words(count_by_type(unchecked))} could not be checked"
    kinds = [doubt.kind for doubt in answer.doubts]
    counts = [count_noun(kinds.count(kind), kind.replace("_", " ")) for kind in dict.fromkeys(kinds)]
    return f"no query here reads it, but it gets to {join_words(counts)}, whose readers no manifest shows"
