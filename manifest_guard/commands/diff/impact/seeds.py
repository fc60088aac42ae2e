"""A seed that changed. No manifest holds its columns, but its file has the new ones."""

import csv

from manifest_guard.commands.diff.impact.code import Code
from manifest_guard.commands.diff.impact.outcomes import Outcome
from manifest_guard.manifest.entry import text
from manifest_guard.results.impact import NodeImpact
from manifest_guard.sql.relations import Column, Relation, Rest, digest


def seed_outcome(code: Code) -> Outcome:
    """The old file is taken to have had these columns and perhaps others, so that a reader of another one is found."""
    dialect, names = code.project.dialect, _header(code)
    if not dialect or not names or code.is_rewritten:
        return Outcome(NodeImpact("none"))
    columns = [Column(dialect.key(name), name, digest(code.unique_id, name)) for name in names]
    rows, origins = digest(code.unique_id), frozenset([code.unique_id])
    old = Relation(rows, [*columns, Rest(rows)], origins=origins)
    return Outcome(NodeImpact("none"), (old, Relation(rows, columns, origins=origins)), frozenset())


def _header(code: Code) -> list[str]:
    """Nothing unless every name is plain: adapters mend the others, each in its own way."""
    line = code.project.file_text(code.file).partition("\n")[0]
    try:
        names = next(csv.reader([line], delimiter=text(code.entry["config"].get("delimiter")) or ","), [])
    except (csv.Error, TypeError, ValueError):
        return []
    return names if all(name.isidentifier() for name in names) and len(set(names)) == len(names) else []
