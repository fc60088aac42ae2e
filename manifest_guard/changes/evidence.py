"""Setting what an engine finds in a node beside what really differs, so that each reason has its kind and cause.

The two need not name the same field. An engine may find that `checksum` differs where the user edited `raw_code`, find
a difference where there is no real one, or pass over a real one.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from manifest_guard.changes.causes.explanation import Difference, strength_of
from manifest_guard.changes.causes.writers import OTHER_LAYOUT, find_engine_cause
from manifest_guard.changes.differences import CONFIG_FIELDS, subject_of
from manifest_guard.changes.grouping import topic_of
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.wording import name_field
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import RawEntry, at
from manifest_guard.results.changes import ChangeKind, Reason
from manifest_guard.words import join_some, join_words

_MOST_FIELDS_NAMED = 5
# deepdiff takes about a millisecond for two mappings. Past these limits, a reason holds both mappings whole.
_MOST_DEEP_DIFFS = 500
_MOST_BYTES_IN_DEEP_DIFF = 100_000

_DifferenceIndex = defaultdict[FieldPath | str, list[Difference]]
"""The real differences of one node, under their paths and their subjects. `config` holds all those in its config."""


class EngineDifference(NamedTuple):
    """A field in which one of the engine's checks finds a difference."""

    selector: str
    path: FieldPath
    """The field. The empty path is for an entry that the engine never finds equal."""
    selects: bool
    """Whether this makes `state:modified` match, and not only its own selector."""


class Evidence(NamedTuple):
    """A reason to report for a node, with the facts from which the node's `Change` is worked out."""

    reason: Reason
    kind: ChangeKind
    selects: bool = False
    """Whether it makes `state:modified` match."""
    matters: bool = False
    """Whether a run that skips the node leaves something stale or untested."""


class _InnerDifference(NamedTuple):
    """One of the innermost values in which two mappings differ, with its path inside them."""

    path: JsonPath
    old: Any
    new: Any


class EvidenceMatcher:
    """A maker of each node's `Evidence`. It lasts for a whole comparison, since many nodes share one difference."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._deep_diffs: dict[bytes, list[_InnerDifference]] = {}

    def match(
        self, by_engine: list[EngineDifference], real: list[Difference], old: RawEntry, new: RawEntry
    ) -> list[Evidence]:
        """Return evidence for what the engine found, each with the real difference behind it, then for the rest."""
        evidence: list[Evidence] = []
        found_by_engine: set[Difference] = set()
        index = _index_differences(real if by_engine else [])
        for selector, path, selects in by_engine:
            behind = _find_behind(path, index) if path else real
            found_by_engine.update(behind)
            if path == ("raw_code",) and new.get("test_metadata"):  # v1 writes a generic test's config into its code.
                behind = index["config"]
            for difference in self._choose_shown(path, behind, old, new):
                evidence += self._make_evidence(difference, old, new, selector, selects=selects)
        for difference in real:
            if difference not in found_by_engine:
                evidence += self._make_evidence(difference, old, new, selector=None, selects=False)
        return _name_fields_of_other_layout(evidence)

    def _choose_shown(
        self, path: FieldPath, behind: list[Difference], old: RawEntry, new: RawEntry
    ) -> list[Difference]:
        """Return the differences to report for a field that the engine found, given the real ones behind it."""
        if not behind:
            cause = find_engine_cause(self._pair, path, old, new)
            return [Difference(path, "engine", subject="", matters=False, cause=cause)]
        if not path or path[-1] == "checksum":  # A whole entry or a digest is shown by the fields behind it.
            return behind
        strongest = max(behind, key=lambda difference: strength_of(difference.kind))
        return [strongest._replace(path=path, matters=any(difference.matters for difference in behind))]

    def _make_evidence(
        self, difference: Difference, old: RawEntry, new: RawEntry, selector: str | None, *, selects: bool
    ) -> Iterator[Evidence]:
        """Yield evidence that holds the old and new value. For two mappings, there is one for each inner difference."""
        path, cause, file = difference.path, difference.cause, difference.file
        before = after = None
        if path:
            before, after = at(old, path), at(new, path)
        inner_differences = []
        if isinstance(before, dict) and isinstance(after, dict):
            inner_differences = self._find_inner_differences(before, after)
        for inner_path, old_value, new_value in inner_differences or [_InnerDifference((), before, after)]:
            reason = Reason(selector, (*path, *inner_path), old_value, new_value, cause=cause, file=file)
            yield Evidence(reason, difference.kind, selects, difference.matters)

    def _find_inner_differences(self, old: dict[str, Any], new: dict[str, Any]) -> list[_InnerDifference]:
        """Return where two mappings differ, or nothing past the limits. deepdiff runs once for each distinct two."""
        both = orjson.dumps([old, new])
        is_affordable = len(self._deep_diffs) < _MOST_DEEP_DIFFS and len(both) <= _MOST_BYTES_IN_DEEP_DIFF
        if is_affordable and both not in self._deep_diffs:
            self._deep_diffs[both] = sorted(_run_deepdiff(old, new), key=lambda inner: str(inner.path))
        return self._deep_diffs.get(both, [])


def _index_differences(differences: list[Difference]) -> _DifferenceIndex:
    index: _DifferenceIndex = defaultdict(list)
    for difference in differences:
        index[difference.path].append(difference)
        index[difference.subject].append(difference)
        if difference.path[0] in CONFIG_FIELDS:  # Some resource types have their config compared whole.
            index["config"].append(difference)
    return index


def _find_behind(path: FieldPath, index: _DifferenceIndex) -> list[Difference]:
    """Return the real differences that can make the engine find one at `path`."""
    if path[0] == "columns":
        return index[path]
    if path == ("contract", "checksum"):
        return [*index["contract"], *index["materialized"]]
    # A contract's columns and constraints are behind its checksum alone, and not behind the `contract` config.
    same_subject = index[subject_of(path)]
    return [found for found in same_subject if found.subject != "contract" or "contract" in found.path]


def _run_deepdiff(old: dict[str, Any], new: dict[str, Any]) -> Iterator[_InnerDifference]:
    """Yield the innermost values that differ. An absent key is the same as a null."""
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    for levels in DeepDiff(old, new, view="tree", zip_ordered_iterables=True, ignore_private_variables=False).values():
        for level in levels:
            before = None if level.t1 is notpresent else level.t1
            after = None if level.t2 is notpresent else level.t2
            if before is not None or after is not None:
                yield _InnerDifference(tuple(level.path(output_format="list")), before, after)


def _name_fields_of_other_layout(evidence: list[Evidence]) -> list[Evidence]:
    """Give the fields that only the writers make differ one cause that names them, so that a node takes one line."""
    reasons = [item.reason for item in evidence if item.reason.cause is OTHER_LAYOUT]
    if not reasons:
        return evidence
    names = list(dict.fromkeys(name_field(topic_of(reason)) for reason in reasons))
    fields = join_words(names)
    if len(names) > _MOST_FIELDS_NAMED:
        fields = join_some(names, _MOST_FIELDS_NAMED - 1)
    cause = OTHER_LAYOUT._replace(message=OTHER_LAYOUT.message.format(fields))

    named = []
    for item in evidence:
        if item.reason.cause is OTHER_LAYOUT:
            item = item._replace(reason=item.reason._replace(cause=cause))
        named.append(item)
    return named
