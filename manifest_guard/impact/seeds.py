"""A seed's columns. No manifest holds them, but its file has today's."""

import csv
import re

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.impact.outcomes import Doubt, NodeOutcome
from manifest_guard.manifest.entry import text
from manifest_guard.results.impact import NodeImpact
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Holder, Relation, UnknownColumns, digest

_SEPARATOR = re.compile(r"[,;|\t]")


def seed_relation(code: ModelCode) -> Relation | None:
    """Return the columns that the seed's file gives, or None if the file is not at hand or cannot be trusted."""
    dialect, names = code.project.dialect, _header(code)
    if not dialect or not names or has_other_delimiter(code):
        return None
    setting = code.entry["config"].get("quote_columns")
    is_quoted = setting if isinstance(setting, bool) else adapter_named(code.project.adapter).quotes_by_default
    columns = [Column(dialect.key(name, is_quoted), name, digest(code.unique_id, name)) for name in names]
    # Adapters mend a name that is not plain, each in its own way.
    is_plain = all(name.isidentifier() for name in names) and len(set(names)) == len(names)
    return Relation(
        digest(code.unique_id), columns, is_plain and not code.may_have_more_columns, frozenset([code.unique_id])
    )


def seed_outcome(old_code: ModelCode, code: ModelCode) -> NodeOutcome:
    """The old file is taken to have had these columns and perhaps others, so that a reader of another one is found."""
    new = seed_relation(code)
    if new is None:
        reason = "its file changed, and its columns could not be read"
        if has_other_delimiter(code):
            reason = "its header is one column: the file seems to have another delimiter than its config"
        return NodeOutcome(NodeImpact("none"), doubt=Doubt("seed", reason))
    old = Relation(new.rows, [*new.items, UnknownColumns(new.rows, holder=Holder(code.unique_id))], origins=new.origins)
    return NodeOutcome(NodeImpact("none"), (old, new), frozenset(), doubt=_of_standing_table(old_code, code))


def has_other_delimiter(code: ModelCode) -> bool:
    """Return True if the file's header is one column that holds a separator."""
    names = _header(code)
    return len(names) == 1 and bool(_SEPARATOR.search(names[0]))


def _of_standing_table(old_code: ModelCode, code: ModelCode) -> Doubt | None:
    """`dbt seed` only empties the old table. The documented columns are the one sign that its header has changed."""
    before, after = ({name.lower() for name in each.entry["columns"]} for each in (old_code, code))
    if before and after != before and code.entry["config"].get("full_refresh") is not True:
        return Doubt("production", "its columns seem to change, and dbt seed keeps the old ones without --full-refresh")
    return None


def _header(code: ModelCode) -> list[str]:
    line = code.project.file_text(code.file).partition("\n")[0]
    try:
        return next(csv.reader([line], delimiter=text(code.entry["config"].get("delimiter")) or ","), [])
    except (csv.Error, TypeError, ValueError):
        return []
