"""A reader that is not edited, and that only passes changed columns on or leaves them out. It needs no parser."""

from collections.abc import Mapping

from manifest_guard.impact.effects import column_phrases
from manifest_guard.impact.outcomes import NodeOutcome
from manifest_guard.manifest.configs import words_deciding_rows
from manifest_guard.results.impact import NodeImpact
from manifest_guard.sql import placeholders
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS
from manifest_guard.sql.skimming import LAYOUT, SkimmedInput, find_differing_columns


def passed_on(code: ModelCode, above: Mapping[str, NodeOutcome]) -> NodeOutcome | None:
    dialect = code.project.dialect
    if not dialect or dialect.aliases_first or not _is_only_its_query(code):
        return None
    inputs = {}
    for index, parent in enumerate(code.parents):
        outcome = above.get(parent.unique_id)
        keys = outcome.touched if outcome else frozenset()
        if keys is None or (outcome and outcome.has_other_rows) or any(dialect.key(key.lower()) != key for key in keys):
            return None
        layout = [LAYOUT] if outcome and outcome.reshaped is not None else []
        inputs[placeholders.parent(index)] = SkimmedInput(
            parent.table.lower(), frozenset([*map(str.lower, keys), *layout])
        )
    try:
        rendering = code.as_written()
    except UnreadableError:
        return None
    sql = rendering.variants[0].sql
    if len(rendering.variants) > 1 or rendering.unknowns or placeholders.kinds_in(sql) - {"ref"}:
        return None
    names = find_differing_columns(sql, inputs)
    if names is None or not names.isdisjoint(words_deciding_rows(code.entry["config"])):
        return None
    impact = NodeImpact("columns" if names else "none", changed=sorted(names))
    return NodeOutcome(impact._replace(phrases=column_phrases(impact)), touched=frozenset(map(dialect.key, names)))


def _is_only_its_query(code: ModelCode) -> bool:
    return code.node.materialized in PLAIN_MATERIALIZATIONS and not code.is_python and not code.is_rewritten
