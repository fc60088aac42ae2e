"""Keeps wide tables from costing memory for each column of each model, as a long chain of `*` otherwise would.

What is worked out for a wide table is kept only while it is in recent use, and is made again if it is needed later.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

WIDE = 200
"""A table with more columns than this is wide."""
_MOST_KEPT_COLUMNS = 50_000

_Value = TypeVar("_Value")


class RecentTables(Generic[_Value]):
    """A value for each table, by unique id. Those of wide tables are dropped, the least recently used first."""

    def __init__(self, count_columns: Callable[[_Value], int]) -> None:
        self._count_columns = count_columns
        self._narrow: dict[str, _Value] = {}
        self._wide: OrderedDict[str, _Value] = OrderedDict()
        self._wide_columns = 0

    def get(self, unique_id: str) -> _Value | None:
        """Return the table's value, or None if it has none or that was dropped."""
        if unique_id in self._wide:
            self._wide.move_to_end(unique_id)
            return self._wide[unique_id]
        return self._narrow.get(unique_id)

    def put(self, unique_id: str, value: _Value) -> None:
        """Keep the table's value, in place of any earlier one."""
        self.drop(unique_id)
        if self._count_columns(value) <= WIDE:
            self._narrow[unique_id] = value
            return
        while self._wide_columns > _MOST_KEPT_COLUMNS:
            self.drop(next(iter(self._wide)))
        self._wide[unique_id] = value
        self._wide_columns += self._count_columns(value)

    def drop(self, unique_id: str) -> None:
        """Forget the table's value, if it has one."""
        self._narrow.pop(unique_id, None)
        if unique_id in self._wide:
            self._wide_columns -= self._count_columns(self._wide.pop(unique_id))
