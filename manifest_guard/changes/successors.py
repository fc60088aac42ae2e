"""To dbt a renamed node, or a test with other arguments, is one removed and one added. This pairs them, for reports."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, at, kind_of, mapping, parents_of, text
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import Successor
from manifest_guard.results.impact import Impact
from manifest_guard.words import full_name

Entries = dict[str, RawEntry]
Mark = Callable[[str, RawEntry], Hashable]
"""What two entries must share to be paired. A false value pairs nothing."""

_WORD = re.compile(r"\w+")
_MOST_COMPARED = 10_000  # pairs of models whose words are compared
_LIKENESS = 0.7
_LIKENESS_WITH_SAME_READER = 0.4


def find_successors(pair: Pair, changes: Sequence[Change], impact: Impact | None) -> dict[str, Successor]:
    edits = [each for each in changes if each.kind in ("edit", "unknown") and not each.unique_id.startswith("macro.")]
    edits = [each for each in edits if each.status != "modified" and not each.reasons[0].path]
    removed = {each.unique_id: pair.state.entry(each.unique_id) for each in edits if each.status == "removed"}
    kinds = set(map(kind_of, removed))
    added_ids = (each.unique_id for each in edits if each.status == "added")
    added = {key: pair.local.entry(key) for key in added_ids if kind_of(key) in kinds}
    old_tests, new_tests = (
        {key: side.pop(key) for key in list(side) if side[key].get("test_metadata")} for side in (removed, added)
    )
    renamed = dict(_renamed_nodes(pair, dict(removed), dict(added)))
    found = {old: Successor(new, _code_reasons(removed[old], added[new])) for old, new in renamed.items()}
    columns = {key: node.renamed for key, node in impact.nodes.items() if node.renamed} if impact else {}
    return found | dict(_Tests(renamed, columns).successors(old_tests, new_tests))


def replace_names(code: str, names: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), code)


def find_tested_node(test: RawEntry) -> str:
    """A source's test is attached to nothing."""
    return text(test.get("attached_node")) or "".join(parents_of(test)[-1:])


def _matched(removed: Entries, added: Entries, old_mark: Mark, new_mark: Mark) -> Iterator[tuple[str, str]]:
    """The pairs that alone share a mark. They are taken out of `removed` and `added`."""
    sharing: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (entries, mark) in enumerate(((removed, old_mark), (added, new_mark))):
        for key, entry in entries.items():
            if value := mark(key, entry):
                sharing[kind_of(key), value][side].append(key)
    for old, new in sharing.values():
        if len(old) == len(new) == 1:
            del removed[old[0]], added[new[0]]
            yield old[0], new[0]


def _name(unique_id: str, entry: RawEntry) -> str:
    return text(entry.get("name"))


def _renamed_nodes(pair: Pair, removed: Entries, added: Entries) -> Iterator[tuple[str, str]]:
    marks: tuple[Mark, ...] = (
        lambda key, entry: "".join(entry["raw_code"].split()),
        lambda key, entry: kind_of(key) == "seed" and text(at(entry, ("checksum", "checksum"))),
        lambda key, entry: text(entry.get("relation_name")),
        _name,  # in another package or source, or given a version
    )
    for mark in marks:
        yield from _matched(removed, added, mark, mark)
    if len(removed) * len(added) <= _MOST_COMPARED:
        yield from _alike(pair, removed, added)


def _alike(pair: Pair, removed: Entries, added: Entries) -> Iterator[tuple[str, str]]:
    """Most alike first. Less likeness will do where a node that read the one now reads the other."""
    phrases = {key: _word_pairs(entry["raw_code"]) for key, entry in (removed | added).items()}
    readers: dict[str, set[str]] = {key: set() for key in phrases}
    for side in (pair.state, pair.local) if removed and added else ():
        for child, node in side.nodes.items():
            for parent in readers.keys() & node.parents:
                readers[parent].add(child)
    scored = []
    for old in filter(phrases.get, removed):
        for new in (key for key in added if kind_of(key) == kind_of(old)):
            likeness = len(phrases[old] & phrases[new]) / len(phrases[old] | phrases[new])
            if likeness >= (_LIKENESS_WITH_SAME_READER if readers[old] & readers[new] else _LIKENESS):
                scored.append((-likeness, old, new))
    taken: set[str] = set()
    for _, old, new in sorted(scored):
        if taken.isdisjoint((old, new)):
            taken |= {old, new}
            yield old, new


def _word_pairs(code: str) -> set[tuple[str, str]]:
    return set(pairwise(_WORD.findall(code.lower())))


def _code_reasons(old: RawEntry, new: RawEntry) -> list[Reason]:
    before, after = old["raw_code"], new["raw_code"]
    return [Reason(None, ("raw_code",), before, after)] if before.split() != after.split() else []


class _Tests:
    """Generic tests, whose id is made of their arguments and of the names of what they test."""

    def __init__(self, renamed: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]) -> None:
        self._renamed, self._columns = renamed, columns
        self._names = {full_name(old): full_name(new) for old, new in renamed.items()}

    def successors(self, removed: Entries, added: Entries) -> Iterator[tuple[str, Successor]]:
        entries = removed | added
        exact = _matched(
            removed,
            added,
            lambda key, test: (self._place(test, is_old=True), replace_names(str(_arguments(test)), self._names)),
            lambda key, test: (self._place(test, is_old=False), str(_arguments(test))),
        )
        for old, new in exact:
            stands = self._place(entries[old], is_old=False) == self._place(entries[new], is_old=False)
            yield old, Successor(new, follows=not stands or _arguments(entries[old]) != _arguments(entries[new]))
        rest = [
            *_matched(removed, added, _name, _name),  # one that its author named
            *_matched(
                removed,
                added,
                lambda key, test: self._place(test, is_old=True),
                lambda key, test: self._place(test, is_old=False),
            ),
        ]
        for old, new in rest:
            before, after = (
                _arguments(entries[key]) | {"column": entries[key].get("column_name")} for key in (old, new)
            )
            keys = (key for key in before | after if before.get(key) != after.get(key))
            yield old, Successor(new, [Reason(None, (key,), before.get(key), after.get(key)) for key in keys])

    def _place(self, test: RawEntry, *, is_old: bool) -> tuple[str, str, str]:
        """Which test it is, on what node and column. An old test's are given as they are now called."""
        node = find_tested_node(test)
        column = text(test.get("column_name"))
        if is_old:
            node = self._renamed.get(node, node)
            renamed = self._columns.get(node, {})
            column = renamed.get(column) or renamed.get(column.lower(), column)
        return text(at(test, ("test_metadata", "name"))), node, column.lower()


def _arguments(test: RawEntry) -> dict[str, object]:
    given = mapping(at(test, ("test_metadata", "kwargs")))
    return {key: given[key] for key in sorted(given) if key not in ("model", "column_name")}
