"""How a changed seed's columns differ from those of its table in production.

The old file shows that best. If it cannot be found, a catalog or the seed's YAML may list the old columns.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from manifest_guard.impact.outcomes import Doubt
from manifest_guard.impact.production.column_shifts import ColumnShift, make_shift
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.impact.seed_versions import Rows, SeedVersions, list_values
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import mapping
from manifest_guard.results.sentences import as_code, say
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation
from manifest_guard.sql.seeds import make_seed_columns
from manifest_guard.sql.type_families import family_of

# No warehouse reads such a value as a number.
_WORD = re.compile(r"(?![+-]?(nan|inf|infinity|true|false|0[xob].*)$).*[a-df-z].*", re.IGNORECASE)
_TABLE_NOT_KNOWN = Doubt("seed", "it changed, and the columns and types that its table in production has are not known")


class SeedShift(NamedTuple):
    """What is known of a changed seed's table."""

    shift: ColumnShift | None = None
    doubt: Doubt | None = _TABLE_NOT_KNOWN


def compare_seed(kept: KeptNode, versions: SeedVersions) -> SeedShift:
    """Return how the seed's file differs from its table, as far as anything shows what the table has."""
    rows, new = versions.rows, versions.table
    if new is None:
        return SeedShift()

    if misfits := _list_unfit(new, rows, new.named):
        name = new.named[misfits[0]][0].name
        return SeedShift(
            doubt=Doubt("type", say("its column_types makes {} a number, and the file has a word there", as_code(name)))
        )

    if table := versions.old_table:
        shift = make_shift(table, new)
        return SeedShift(shift._replace(unfit=_list_unfit(table, rows, new.named)), doubt=None)

    catalog = kept.old.project.catalog
    if catalog and (listed := catalog.list_columns(kept.unique_id)) and _fits_listing(new, listed):
        return SeedShift(doubt=None)
    return SeedShift(_compare_documented_columns(kept, new, rows[0]))


def _list_unfit(table: Relation, rows: Rows, keys: Iterable[str]) -> list[str]:
    """Return the table's columns of numbers in which the file has a word. `keys` are those of the file's columns."""
    numbers = {key for key, columns in table.named.items() if columns[0].family == "number"}
    return [
        key
        for position, key in enumerate(keys)
        if key in numbers and any(map(_WORD.fullmatch, list_values(rows, position)))
    ]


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
    return words_in([str(each) for each in texts])
