"""Sorts the generic tests that YAML lists under a column: a column's own go with it, and most others never need it."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import kind_of, mapping, name_of, text
from manifest_guard.sql.models import ModelCode, SqlProject


class _ColumnTest(NamedTuple):
    """A generic test of one column."""

    node: str
    """The node under which it is listed, or "" if that is not known."""
    column: str
    """The column's name, in lower case."""
    words: frozenset[str] | None
    """All the words with which it may name a column, or None if it may need any."""


class ColumnTests:
    """The column tests of one project. Each is read only once."""

    def __init__(self, project: SqlProject) -> None:
        self._project = project
        self._tests: dict[str, _ColumnTest | None] = {}

    def list_own(self, unique_id: str, keys: Set[str]) -> set[str]:
        """Return the tests that are listed under these columns of the node."""
        names = {key.lower() for key in keys}
        return {test_id for test_id, test in self._list_tests_of(unique_id) if test.column in names}

    def find_entangled(self, unique_id: str, keys: Set[str]) -> set[str]:
        """Return those of these columns that the test of another among them may need.

        If they were all dropped together, that test would go too, and its need would not be seen.
        """
        names = {key.lower() for key in keys}
        entangled: set[str] = set()
        for _, test in self._list_tests_of(unique_id):
            if test.column in names:
                entangled.update(key for key in keys if key.lower() != test.column and _may_name(test, key))
        return entangled

    def may_need(self, unique_id: str, keys: Set[str]) -> bool:
        """Return False for a column's test that cannot name any of these columns, and True for any other node."""
        test = self._read(unique_id)
        return test is None or any(_may_name(test, key) for key in keys)

    def _list_tests_of(self, unique_id: str) -> Iterator[tuple[str, _ColumnTest]]:
        for child in self._project.manifest.children.get(unique_id, ()):
            test = self._read(child)
            if test and test.node == unique_id:
                yield child, test

    def _read(self, unique_id: str) -> _ColumnTest | None:
        if kind_of(unique_id) != "test":
            return None
        if unique_id not in self._tests:
            code = ModelCode(self._project, unique_id)
            column = text(code.entry.get("column_name")).strip('"`').lower()
            self._tests[unique_id] = _ColumnTest(_find_node(code), column, _list_words(code)) if column else None
        return self._tests[unique_id]


def _may_name(test: _ColumnTest, key: str) -> bool:
    return test.words is None or words_in(key) <= test.words


def _find_node(test: ModelCode) -> str:
    """Return the node under which a test is listed. For a source, only the test's first argument says so."""
    if attached := text(test.entry.get("attached_node")):
        return attached
    parents = test.node.parents
    if len(parents) > 1:
        name = ".".join(re.findall(r"""['"]([^'"]+)['"]""", text(mapping(test.test.get("kwargs")).get("model"))))
        parents = [parent for parent in parents if name_of(parent) == name]
    return parents[0] if parents else ""


def _list_words(test: ModelCode) -> frozenset[str] | None:
    words = test.jinja_words | words_in([test.entry["column_name"], test.entry["config"].get("fail_calc")])
    if not test.is_built_in_test:
        if len(test.node.parents) > 1:  # It may lay the whole rows of two tables beside each other.
            return None
        words |= test.project.macro_index.may_run_words(f"{{{{ test_{test.test.get('name')}() }}}}")
    return None if "var" in words else words
