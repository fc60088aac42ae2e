"""A seed's columns. No manifest holds them, but its file has today's."""

from manifest_guard.impact.outcomes import Doubt, NodeOutcome
from manifest_guard.results.impact import NodeImpact
from manifest_guard.sql.model_columns import has_other_delimiter, read_seed_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Holder, Relation, UnknownColumns


def seed_outcome(old_code: ModelCode, code: ModelCode) -> NodeOutcome:
    """The old file is taken to have had these columns and perhaps others, so that a reader of another one is found."""
    new = read_seed_columns(code)
    if new is None:
        reason = "its file changed, and its columns could not be read"
        if has_other_delimiter(code):
            reason = "its header is one column: the file seems to have another delimiter than its config"
        return NodeOutcome(NodeImpact("none"), doubt=Doubt("seed", reason))
    old = Relation(new.rows, [*new.items, UnknownColumns(new.rows, holder=Holder(code.unique_id))], origins=new.origins)
    return NodeOutcome(NodeImpact("none"), (old, new), frozenset(), doubt=_of_standing_table(old_code, code))


def _of_standing_table(old_code: ModelCode, code: ModelCode) -> Doubt | None:
    """`dbt seed` only empties the old table. The documented columns are the one sign that its header has changed."""
    before, after = ({name.lower() for name in each.entry["columns"]} for each in (old_code, code))
    if before and after != before and code.entry["config"].get("full_refresh") is not True:
        return Doubt("production", "its columns seem to change, and dbt seed keeps the old ones without --full-refresh")
    return None
