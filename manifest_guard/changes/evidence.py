"""Setting what an engine finds in a node beside what really differs, so that each reason has its kind and cause."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.changes.causes.explanation import Difference, strength
from manifest_guard.changes.causes.writers import OTHER_LAYOUT, unexplained
from manifest_guard.changes.differences import subject_of
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.reasons import Explainer
from manifest_guard.changes.wording import name_field, topic_of
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.manifest.entry import RawEntry, at
from manifest_guard.results.changes import ChangeKind, Reason
from manifest_guard.words import join_some, join_words

_MOST_NAMED = 5


class Found(NamedTuple):
    """A field in which the engine finds a difference."""

    selector: str
    path: FieldPath
    selects: bool
    """Whether this makes `state:modified` match."""


class Evidence(NamedTuple):
    reason: Reason
    kind: ChangeKind
    selects: bool = False
    matters: bool = False


class Matcher:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._explainer = Explainer()

    def evidence(self, found: list[Found], real: list[Difference], old: RawEntry, new: RawEntry) -> list[Evidence]:
        """What the engine found, each with the real difference behind it; then what it passed over."""
        return _with_fields_named(list(self._matched(found, real, old, new)))

    def _matched(self, found: list[Found], real: list[Difference], old: RawEntry, new: RawEntry) -> Iterator[Evidence]:
        index: dict[object, list[Difference]] = defaultdict(list)
        for each in real if found else ():
            index[each.path].append(each)
            index[each.subject].append(each)
            if each.path[0] in ("config", "unrendered_config"):  # some kinds have their config compared whole
                index["config"].append(each)
        explained: set[Difference] = set()
        for selector, path, selects in found:
            behind = _behind(path, index) if path else real
            explained.update(behind)
            if path == ("raw_code",) and new.get("test_metadata"):  # v1 writes a generic test's config into its code
                behind = index["config"]
            if not behind:
                behind = [Difference(path, "engine", "", False, unexplained(self._pair, path, old, new))]
            elif path[-1:] not in ((), ("checksum",)):  # a digest is shown by the fields behind it
                deciding = max(behind, key=lambda each: strength(each.kind))
                behind = [deciding._replace(path=path, matters=any(each.matters for each in behind))]
            for each in behind:
                yield from self._of(each, selector, selects, old, new)
        for each in real:
            if each not in explained:
                yield from self._of(each, None, False, old, new)

    def _of(
        self, real: Difference, selector: str | None, selects: bool, old: RawEntry, new: RawEntry
    ) -> Iterator[Evidence]:
        path = real.path
        reasons = (
            self._explainer.reasons(selector, path, at(old, path), at(new, path)) if path else [Reason(selector, ())]
        )
        for reason in reasons:
            yield Evidence(reason._replace(cause=real.cause, file=real.file), real.kind, selects, real.matters)


def _with_fields_named(evidence: list[Evidence]) -> list[Evidence]:
    """The fields that only the writers make differ share one cause, so that a node takes one line of a report."""
    reasons = [each.reason for each in evidence if each.reason.cause is OTHER_LAYOUT]
    if not reasons:
        return evidence
    names = list(dict.fromkeys(name_field(topic_of(reason)) for reason in reasons))
    fields = join_words(names) if len(names) <= _MOST_NAMED else join_some(names, _MOST_NAMED - 1)
    cause = OTHER_LAYOUT._replace(message=OTHER_LAYOUT.message.format(fields))
    return [
        each._replace(reason=each.reason._replace(cause=cause)) if each.reason.cause is OTHER_LAYOUT else each
        for each in evidence
    ]


def _behind(path: FieldPath, index: dict[object, list[Difference]]) -> list[Difference]:
    if path[0] == "columns":
        return index[path]
    if path == ("contract", "checksum"):
        return [*index["contract"], *index["materialized"]]
    return [each for each in index[subject_of(path)] if each.subject != "contract" or "contract" in each.path]
