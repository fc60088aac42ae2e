"""Guessing which added node takes the place of a removed one, so that a report can call it renamed.

To dbt, a renamed node or a test with other arguments is one node removed and one added. Only reports use this guess.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, at, kind_of, mapping, parents_of, text
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import Successor
from manifest_guard.results.impact import Impact
from manifest_guard.words import full_name

_Entries = dict[str, RawEntry]
"""Entries by their unique ids."""
_Mark = Callable[[str, RawEntry], Hashable]
"""A function from an id and its entry to what two entries must share to be paired. A false value pairs nothing."""

_WORD = re.compile(r"\w+")
_MOST_PAIRS_COMPARED = 10_000
# The likeness of two nodes is the share of their pairs of adjacent words that both have.
_LEAST_LIKENESS = 0.7
_LEAST_LIKENESS_WITH_SAME_READER = 0.4


class _TestPlace(NamedTuple):
    """Which generic test stands on which node and column."""

    test_name: str
    node_id: str
    column: str


def find_successors(pair: Pair, changes: Sequence[Change], impact: Impact | None) -> dict[str, Successor]:
    """Return the successor of each removed node that seems to have one. `impact` tells which columns were renamed."""
    removed, added = _read_candidates(pair, changes)
    removed_tests, added_tests = _pop_generic_tests(removed), _pop_generic_tests(added)

    new_ids = dict(_pair_renamed_nodes(pair, dict(removed), dict(added)))
    successors = {}
    for old_id, new_id in new_ids.items():
        successors[old_id] = Successor(new_id, _compare_code(removed[old_id], added[new_id]))

    new_column_names = {}
    if impact:
        new_column_names = {unique_id: node.renamed for unique_id, node in impact.nodes.items() if node.renamed}
    successors.update(_TestPairing(new_ids, new_column_names).find_successors(removed_tests, added_tests))
    return successors


def replace_names(code: str, names: Mapping[str, str]) -> str:
    """Return the code with each whole word that is a key of `names` replaced by its value."""
    return _WORD.sub(lambda word: names.get(word[0], word[0]), code)


def find_tested_node(test: RawEntry) -> str:
    """Return the id of the node that a generic test stands on, or nothing."""
    if attached := text(test.get("attached_node")):
        return attached
    parents = parents_of(test)  # A source's test is attached to nothing.
    return parents[-1] if parents else ""


def _read_candidates(pair: Pair, changes: Sequence[Change]) -> tuple[_Entries, _Entries]:
    """Return the entries that an edit may have removed, and those of the same resource types that it may have added."""
    removed = {}
    added_ids = []
    for change in changes:
        if change.status == "modified" or not change.may_be_edit or change.unique_id.startswith("macro."):
            continue
        if change.reasons[0].path:  # It was only enabled or disabled.
            continue
        if change.status == "removed":
            removed[change.unique_id] = pair.state.entry(change.unique_id)
        else:
            added_ids.append(change.unique_id)
    removed_types = set(map(kind_of, removed))
    added = {unique_id: pair.local.entry(unique_id) for unique_id in added_ids if kind_of(unique_id) in removed_types}
    return removed, added


def _pop_generic_tests(entries: _Entries) -> _Entries:
    """Take the generic tests out of these entries, and return them."""
    test_ids = [unique_id for unique_id, entry in entries.items() if entry.get("test_metadata")]
    return {test_id: entries.pop(test_id) for test_id in test_ids}


def _pop_pairs(removed: _Entries, added: _Entries, old_mark: _Mark, new_mark: _Mark) -> list[tuple[str, str]]:
    """Return the old and new id of each two entries that alone share a mark, and take them out of both mappings."""
    added_by_mark = _group_by_mark(added, new_mark)
    pairs = []
    for mark, old_ids in _group_by_mark(removed, old_mark).items():
        new_ids = added_by_mark.get(mark, [])
        if len(old_ids) == len(new_ids) == 1:
            pairs.append((old_ids[0], new_ids[0]))
            del removed[old_ids[0]], added[new_ids[0]]
    return pairs


def _group_by_mark(entries: _Entries, read_mark: _Mark) -> dict[Hashable, list[str]]:
    """Return the ids of the entries that have a mark, by their resource type and that mark."""
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for unique_id, entry in entries.items():
        if mark := read_mark(unique_id, entry):
            groups[kind_of(unique_id), mark].append(unique_id)
    return groups


def _pair_renamed_nodes(pair: Pair, removed: _Entries, added: _Entries) -> Iterator[tuple[str, str]]:
    """Yield the old and new id of each renamed node, by the surest signs first. Both mappings are used up."""
    # A node keeps its name when it moves to another package or source, or is given a version.
    for mark in (_mark_by_code, _mark_by_seed_checksum, _mark_by_relation, _mark_by_name):
        yield from _pop_pairs(removed, added, mark, mark)
    if removed and added and len(removed) * len(added) <= _MOST_PAIRS_COMPARED:
        yield from _pair_by_likeness(pair, removed, added)


def _mark_by_code(unique_id: str, entry: RawEntry) -> str:
    return "".join(entry["raw_code"].split())


def _mark_by_seed_checksum(unique_id: str, entry: RawEntry) -> str:
    if kind_of(unique_id) != "seed":
        return ""
    return text(at(entry, ("checksum", "checksum")))


def _mark_by_relation(unique_id: str, entry: RawEntry) -> str:
    return text(entry.get("relation_name"))


def _mark_by_name(unique_id: str, entry: RawEntry) -> str:
    return text(entry.get("name"))


def _pair_by_likeness(pair: Pair, removed: _Entries, added: _Entries) -> Iterator[tuple[str, str]]:
    """Yield the old and new id of nodes whose code is alike, the most alike first.

    Less likeness will do where a node that read the one now reads the other.
    """
    word_pairs = {unique_id: _find_word_pairs(entry["raw_code"]) for unique_id, entry in (removed | added).items()}
    readers = _find_readers(pair, word_pairs.keys())
    candidates = []
    for old_id in removed:
        for new_id in added:
            before, after = word_pairs[old_id], word_pairs[new_id]
            if not before or kind_of(old_id) != kind_of(new_id):
                continue
            likeness = len(before & after) / len(before | after)
            least = _LEAST_LIKENESS_WITH_SAME_READER if readers[old_id] & readers[new_id] else _LEAST_LIKENESS
            if likeness >= least:
                candidates.append((-likeness, old_id, new_id))

    paired: set[str] = set()
    for _, old_id, new_id in sorted(candidates):
        if old_id not in paired and new_id not in paired:
            paired |= {old_id, new_id}
            yield old_id, new_id


def _find_word_pairs(code: str) -> set[tuple[str, str]]:
    return set(pairwise(_WORD.findall(code.lower())))


def _find_readers(pair: Pair, unique_ids: Set[str]) -> dict[str, set[str]]:
    """Return the children that each of these nodes has in either manifest."""
    readers: dict[str, set[str]] = {unique_id: set() for unique_id in unique_ids}
    for manifest in (pair.state, pair.local):
        for child, node in manifest.nodes.items():
            for parent in readers.keys() & node.parents:
                readers[parent].add(child)
    return readers


def _compare_code(old: RawEntry, new: RawEntry) -> list[Reason]:
    """Return a reason if the code of a renamed node differs by more than whitespace."""
    before, after = old["raw_code"], new["raw_code"]
    if before.split() == after.split():
        return []
    return [Reason(None, ("raw_code",), before, after)]


class _TestPairing:
    """A matcher of generic tests, whose id is made of their arguments and of the names of what they test."""

    def __init__(self, new_ids: Mapping[str, str], new_column_names: Mapping[str, Mapping[str, str]]) -> None:
        """`new_ids` has the renamed nodes by their old ids, and `new_column_names` each node's renamed columns."""
        self._new_ids = new_ids
        self._new_column_names = new_column_names
        self._new_names = {full_name(old_id): full_name(new_id) for old_id, new_id in new_ids.items()}

    def find_successors(self, removed: _Entries, added: _Entries) -> Iterator[tuple[str, Successor]]:
        """Yield the id and the successor of each removed test that has one. Both mappings are used up."""
        tests = removed | added
        # These are the same tests, once the renames are applied.
        for old_id, new_id in _pop_pairs(removed, added, self._mark_by_renamed_call, _mark_by_call):
            old, new = tests[old_id], tests[new_id]
            follows_rename = _read_place(old) != _read_place(new) or _read_arguments(old) != _read_arguments(new)
            yield old_id, Successor(new_id, follows=follows_rename)

        # These were edited: first the tests that their author named, then those that stand in the same place.
        edited = _pop_pairs(removed, added, _mark_by_name, _mark_by_name)
        edited += _pop_pairs(removed, added, self._mark_by_renamed_place, _mark_by_place)
        for old_id, new_id in edited:
            yield old_id, Successor(new_id, _compare_arguments(tests[old_id], tests[new_id]))

    def _mark_by_renamed_place(self, unique_id: str, test: RawEntry) -> _TestPlace:
        """Return the place of a removed test, with its node and column as they are now called."""
        place = _read_place(test)
        node_id = self._new_ids.get(place.node_id, place.node_id)
        new_names = self._new_column_names.get(node_id, {})
        column = text(test.get("column_name"))
        column = new_names.get(column) or new_names.get(column.lower(), column)
        return _TestPlace(place.test_name, node_id, column.lower())

    def _mark_by_renamed_call(self, unique_id: str, test: RawEntry) -> tuple[_TestPlace, str]:
        """Return the place and the arguments of a removed test, with the renames applied to both."""
        arguments = replace_names(str(_read_arguments(test)), self._new_names)
        return self._mark_by_renamed_place(unique_id, test), arguments


def _mark_by_place(unique_id: str, test: RawEntry) -> _TestPlace:
    return _read_place(test)


def _mark_by_call(unique_id: str, test: RawEntry) -> tuple[_TestPlace, str]:
    return _read_place(test), str(_read_arguments(test))


def _read_place(test: RawEntry) -> _TestPlace:
    test_name = text(at(test, ("test_metadata", "name")))
    return _TestPlace(test_name, find_tested_node(test), text(test.get("column_name")).lower())


def _read_arguments(test: RawEntry) -> dict[str, object]:
    """Return a generic test's arguments in the order of their names, without those that only give its place."""
    given = mapping(at(test, ("test_metadata", "kwargs")))
    return {name: given[name] for name in sorted(given) if name not in ("model", "column_name")}


def _compare_arguments(old: RawEntry, new: RawEntry) -> list[Reason]:
    """Return a reason for each argument in which two generic tests differ. Their column counts as one."""
    before = _read_arguments(old) | {"column": old.get("column_name")}
    after = _read_arguments(new) | {"column": new.get("column_name")}
    differing = [name for name in before | after if before.get(name) != after.get(name)]
    return [Reason(None, (name,), before.get(name), after.get(name)) for name in differing]
