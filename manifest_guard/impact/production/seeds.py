"""How a changed seed's columns differ from those of its table in production.

No manifest holds a seed's header or its values' types. So the old file is looked for in git, then by trying likely
earlier versions against the state's checksum. Failing that, a catalog or the seed's YAML may list the old columns.
"""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from manifest_guard.changes.causes.seeds import checksum_of, is_known_by_path, read_base_seed, read_seed
from manifest_guard.changes.pair import Pair
from manifest_guard.impact.outcomes import Doubt
from manifest_guard.impact.production.column_shifts import ColumnShift, make_shift
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.manifest.entry import mapping, text
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Item, Relation, digest
from manifest_guard.sql.seeds import make_seed_columns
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
# No warehouse reads such a value as a number.
_WORD = re.compile(r"(?![+-]?(nan|inf|infinity|true|false|0[xob].*)$).*[a-df-z].*", re.IGNORECASE)
_TABLE_NOT_KNOWN = Doubt("seed", "it changed, and the columns and types that its table in production has are not known")


class SeedShift(NamedTuple):
    """What is known of a changed seed's table."""

    shift: ColumnShift | None = None
    doubt: Doubt | None = _TABLE_NOT_KNOWN


def compare_seed(pair: Pair, kept: KeptNode) -> SeedShift:
    """Return how the seed's file differs from its table, as far as anything shows what the table has."""
    content = read_seed(pair, kept.new.entry)
    rows = _split(content, kept.new)
    new = _make_relation(kept.new, rows)
    if content is None or new is None:
        return SeedShift()

    if misfits := _list_unfit(new, rows, new.named):
        name = new.named[misfits[0]][0].name
        return SeedShift(doubt=Doubt("type", f"its column_types makes {name} a number, and the file has a word there"))

    old_rows = _find_old_rows(pair, kept, content, rows)
    if old_rows and (table := _make_relation(kept.old, old_rows)):
        shift = make_shift(table, new)
        return SeedShift(shift._replace(unfit=_list_unfit(table, rows, new.named)), doubt=None)

    catalog = kept.old.project.catalog
    if catalog and (listed := catalog.list_columns(kept.unique_id)) and _fits_listing(new, listed):
        return SeedShift(doubt=None)
    return SeedShift(_compare_documented_columns(kept, new, rows[0]))


def _split(content: bytes | None, code: ModelCode) -> Rows:
    """Return the cells of a file, or none if it cannot be read."""
    try:
        lines = io.StringIO((content or b"").decode("utf-8-sig"), newline="")
        return [row for row in csv.reader(lines, delimiter=_delimiter_of(code)) if row]
    except (csv.Error, TypeError, ValueError):
        return []


def _delimiter_of(code: ModelCode) -> str:
    return text(code.entry["config"].get("delimiter")) or ","


def _make_relation(code: ModelCode, rows: Rows) -> Relation | None:
    """Return the table that dbt creates for these rows, or None if its columns cannot be told apart."""
    relation = make_seed_columns(code, rows[0]) if rows else None
    if relation is None or len(relation.named) != len(rows[0]):
        return None
    written_types = mapping(code.entry["config"].get("column_types"))
    items: list[Item] = list(relation.items)
    for position, name in enumerate(rows[0]):
        values = _list_values(rows, position)
        written = text(written_types.get(name)).lower()
        data_type = f"{family_of(written)}:{written}" if written else _infer_type(values)
        # A column that starts with the same value under another name is taken to be renamed.
        items[position] = items[position]._replace(digest=digest(*values[:1]), type=data_type)
    return Relation(relation.rows, items, relation.exact, relation.origins, hides_no_name=relation.hides_no_name)


def _list_values(rows: Rows, position: int) -> list[str]:
    """Return the distinct values of one column that are not null, in order."""
    cells = dict.fromkeys(row[position].strip() for row in rows[1:] if position < len(row))
    return [cell for cell in cells if cell.lower() not in ("", "null")]


def _infer_type(values: Sequence[str]) -> str:
    for data_type, pattern in _INFERRED_TYPES.items():
        if all(map(pattern.fullmatch, values)):
            return data_type
    return "text:text"


def _list_unfit(table: Relation, rows: Rows, keys: Iterable[str]) -> list[str]:
    """Return the table's columns of numbers in which the file has a word. `keys` are those of the file's columns."""
    numbers = {key for key, columns in table.named.items() if columns[0].family == "number"}
    return [
        key
        for position, key in enumerate(keys)
        if key in numbers and any(map(_WORD.fullmatch, _list_values(rows, position)))
    ]


def _find_old_rows(pair: Pair, kept: KeptNode, content: bytes, rows: Rows) -> Rows:
    """Return the file that production loaded, or no rows if it cannot be found."""
    wanted = checksum_of(kept.old.entry)
    at_base = read_base_seed(pair, kept.new.entry)
    if is_known_by_path(kept.old.entry):  # It has no checksum, so the base must stand for production.
        return _split(at_base, kept.old)
    for candidate in (at_base, content):
        if candidate is not None and wanted in _list_checksums(candidate):
            return _split(candidate, kept.old)
    return _search_earlier_versions(kept, rows, wanted)


def _list_checksums(content: bytes) -> set[str]:
    """Return the checksums that dbt may give to this content, in checkouts with either line ending."""
    with_lf = content.replace(b"\r\n", b"\n").strip()
    return {hashlib.sha256(form).hexdigest() for form in (content.strip(), with_lf, with_lf.replace(b"\n", b"\r\n"))}


def _search_earlier_versions(kept: KeptNode, rows: Rows, wanted: str) -> Rows:
    """Return the version with this checksum, among those that lack the last rows or have another header."""
    if any(len(row) != len(rows[0]) for row in rows):
        return []
    cells_left = _MOST_TRIED_CELLS
    for header, positions in _propose_headers(rows[0], list(kept.old.entry["columns"])):
        cells_left -= len(rows) * len(positions)
        if cells_left < 0:
            break
        candidate = [header, *([row[position] for position in positions] for row in rows[1:])]
        if count := _count_matching_lines(candidate, _delimiter_of(kept.old), wanted):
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
    orders += [everything[:width] for width in reversed(everything[1:])]
    for order in orders:
        yield [header[position] for position in order], order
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


def _fits_listing(new: Relation, listed: Sequence[tuple[str, str]]) -> bool:
    """Return True if a catalog lists just these columns, each with a type that holds any value of its kind."""
    columns = [item for item in new.items if isinstance(item, Column)]
    if [column.name.lower() for column in columns] != [name.lower() for name, _ in listed]:
        return False
    for column, (_, data_type) in zip(columns, listed, strict=True):
        is_too_narrow = "int" in data_type.lower() and column.type in ("number:bigint", "number:decimal")
        if family_of(data_type) not in ("text", column.family) or is_too_narrow:
            return False
    return True


def _compare_documented_columns(kept: KeptNode, new: Relation, header: list[str]) -> ColumnShift | None:
    """Return the columns that the file and its YAML have both gained or lost, if the YAML lists the whole header."""
    before = [name.lower() for name in kept.old.entry["columns"]]
    after = [name.lower() for name in kept.new.entry["columns"]]
    if not before or sorted(after) != sorted(name.lower() for name in header):
        return None
    # YAML need not have the file's order, so the columns that stay are taken to keep their places.
    lost = [name for name in kept.old.entry["columns"] if name.lower() not in after]
    table = make_seed_columns(kept.old, [*(name for name in header if name.lower() in before), *lost])
    if table is None:
        return None
    untyped = Relation(new.rows, [item._replace(type="") for item in new.items], new.exact, new.origins)
    gained = {name.lower() for name in header}.difference(before)
    # If the state already read a column, only its description is new.
    is_certain = len(lost) != len(gained) and gained.isdisjoint(_list_words_around(kept.old))
    return make_shift(table, untyped, is_certain=is_certain)


def _list_words_around(seed: ModelCode) -> set[str]:
    """Return the words of a seed's `column_types`, and of the code of all that reads it."""
    manifest = seed.project.manifest
    texts = list(mapping(seed.entry["config"].get("column_types")))
    for child in manifest.children.get(seed.unique_id, ()):
        entry = manifest.entry(child)
        texts += [entry["raw_code"], str(entry.get("test_metadata") or "")]
    return set(re.findall(r"\w+", " ".join(map(str, texts)).lower()))
