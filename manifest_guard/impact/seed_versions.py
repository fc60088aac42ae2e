"""Reading the file of a changed seed, and finding the version of it that production loaded.

No manifest holds a seed's header or its values' types. So the old file is looked for in git, and then by trying likely
earlier versions against the state's checksum.
"""

import csv
import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from manifest_guard.changes.causes.seeds import checksum_of, is_known_by_path, list_checksums, read_base_seed, read_seed
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import mapping, text
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Item, Relation, digest
from manifest_guard.sql.seeds import delimiter_of, make_seed_columns
from manifest_guard.sql.type_families import family_of

Rows = list[list[str]]
"""A file's lines as cells, the header first."""

# The search for an earlier version stops once it has written out this many cells.
_MOST_TRIED_CELLS = 500_000
# dbt gives a column the first of these types that all its values fit, and otherwise text.
_INFERRED_TYPES = {
    "number:integer": re.compile(r"[+-]?\d{1,9}"),
    "number:bigint": re.compile(r"[+-]?\d+"),
    "number:decimal": re.compile(r"[+-]?[$€£]?(\d[\d,]*\.?\d*|\.\d+)(e[+-]?\d+)?%?", re.IGNORECASE),
    "time:date": re.compile(r"\d{4}-\d\d?-\d\d?"),
    "time:timestamp": re.compile(r"\d{4}-\d\d?-\d\d?([ T]\d.*)?"),
    "boolean:boolean": re.compile("true|false", re.IGNORECASE),
}


class SeedVersions(NamedTuple):
    """The two files of a changed seed, and the tables that dbt makes of them. What is not known is empty or None."""

    rows: Rows
    table: Relation | None
    old_rows: Rows
    old_table: Relation | None

    def find_old_columns(self, old: ModelCode) -> Relation | None:
        """Return the columns that the seed's readers had, or None if the old file was not found.

        A column whose values suggest another type has a type on this side alone, and so counts as perhaps retyped.
        """
        columns = make_seed_columns(old, self.old_rows[0]) if self.old_rows else None
        if columns is None or self.table is None or self.old_table is None:
            return None
        items: list[Item] = []
        for item in columns.items:
            if isinstance(item, Column) and item.key in self.table.named:
                old_type = self.old_table.named[item.key][0].type
                if old_type != self.table.named[item.key][0].type:
                    items.append(item._replace(digest=digest(item.digest, old_type), type=old_type))
                    continue
            items.append(item)
        return replace(columns, items=items)


class ChangedSeeds:
    """A reader of the versions of changed seeds, which searches for each only once."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._found: dict[str, SeedVersions] = {}

    def find_versions(self, old: ModelCode, new: ModelCode) -> SeedVersions:
        """Return what is known of the seed's file on each side."""
        if new.unique_id not in self._found:
            content = read_seed(self._pair, new.entry)
            rows = _split(content, new)
            table = _make_relation(new, rows)
            old_rows = _find_old_rows(self._pair, old, new, content, rows) if content and table else []
            if new.dropped_columns and table:  # The file at hand is then the old one.
                kept = [position for position, key in enumerate(table.named) if key not in new.dropped_columns]
                old_rows, rows = rows, [[row[position] for position in kept if position < len(row)] for row in rows]
                table = _make_relation(new, rows)
            self._found[new.unique_id] = SeedVersions(rows, table, old_rows, _make_relation(old, old_rows))
        return self._found[new.unique_id]


def _split(content: bytes | None, code: ModelCode) -> Rows:
    """Return the cells of a file, or none if it cannot be read."""
    try:
        lines = io.StringIO((content or b"").decode("utf-8-sig"), newline="")
        return [row for row in csv.reader(lines, delimiter=delimiter_of(code)) if row]
    except (csv.Error, TypeError, ValueError):
        return []


def _make_relation(code: ModelCode, rows: Rows) -> Relation | None:
    """Return the table that dbt creates for these rows, or None if its columns cannot be told apart."""
    relation = make_seed_columns(code, rows[0]) if rows else None
    if relation is None or len(relation.named) != len(rows[0]):
        return None
    written_types = mapping(code.entry["config"].get("column_types"))
    items: list[Item] = list(relation.items)
    for position, name in enumerate(rows[0]):
        values = list_values(rows, position)
        written = text(written_types.get(name)).lower()
        data_type = f"{family_of(written)}:{written}" if written else _infer_type(values)
        # A column that starts with the same value under another name is taken to be renamed.
        items[position] = items[position]._replace(digest=digest(*values[:1]), type=data_type)
    return Relation(relation.rows, items, relation.exact, relation.origins, hides_no_name=relation.hides_no_name)


def list_values(rows: Rows, position: int) -> list[str]:
    """Return the distinct values of one column that are not null, in order."""
    cells = dict.fromkeys(row[position].strip() for row in rows[1:] if position < len(row))
    return [cell for cell in cells if cell.lower() not in ("", "null")]


def _infer_type(values: Sequence[str]) -> str:
    for data_type, pattern in _INFERRED_TYPES.items():
        if all(map(pattern.fullmatch, values)):
            return data_type
    return "text:text"


def _find_old_rows(pair: Pair, old: ModelCode, new: ModelCode, content: bytes, rows: Rows) -> Rows:
    """Return the file that production loaded, or no rows if it cannot be found."""
    wanted = checksum_of(old.entry)
    at_base = read_base_seed(pair, new.entry)
    if is_known_by_path(old.entry):  # It has no checksum, so the base must stand for production.
        return _split(at_base, old)
    for candidate in (at_base, content):
        if candidate is not None and wanted in list_checksums(candidate):
            return _split(candidate, old)
    return _search_earlier_versions(old, rows, wanted)


def _search_earlier_versions(old: ModelCode, rows: Rows, wanted: str) -> Rows:
    """Return the version with this checksum, among those that lack the last rows or have another header."""
    if any(len(row) != len(rows[0]) for row in rows):
        return []
    cells_left = _MOST_TRIED_CELLS
    for header, positions in _propose_headers(rows[0], list(old.entry["columns"])):
        cells_left -= len(rows) * len(positions)
        if cells_left < 0:
            break
        candidate = [header, *([row[position] for position in positions] for row in rows[1:])]
        if count := _count_matching_lines(candidate, delimiter_of(old), wanted):
            return candidate[:count]
    return []


def _propose_headers(header: list[str], documented: list[str]) -> Iterator[tuple[list[str], list[int]]]:
    """Yield each header that the file may have had, with the positions that its columns now have."""
    everything = list(range(len(header)))
    orders = [everything]
    if documented and set(documented) <= set(header):
        orders.append([header.index(name) for name in documented])
    elif len(documented) == len(header):
        yield documented, everything
    for order in orders:
        yield [header[position] for position in order], order
    for width in reversed(everything[1:]):
        yield header[:width], everything[:width]
    for dropped in everything:
        order = everything[:dropped] + everything[dropped + 1 :]
        yield [header[position] for position in order], order
    for first, second in combinations(everything, 2):
        order = everything.copy()
        order[first], order[second] = second, first
        yield [header[position] for position in order], order


def _count_matching_lines(rows: Rows, delimiter: str, wanted: str) -> int:
    """Return how many of the first rows make a file with this checksum, or 0 if no number does."""
    hashes = {b"\n": hashlib.sha256(), b"\r\n": hashlib.sha256()}
    for count, row in enumerate(rows, start=1):
        cells = ('"' + cell.replace('"', '""') + '"' if delimiter in cell or '"' in cell else cell for cell in row)
        line = delimiter.join(cells).encode()
        for ending, running in hashes.items():
            running.update(line)
            if running.hexdigest() == wanted:
                return count
            running.update(ending)
    return 0
