"""What differs in a node itself, before any SQL is parsed."""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from manifest_guard.changes.edits import NodeEdit
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.configs import config_traits
from manifest_guard.manifest.entry import RELATION_KINDS, is_contracted, mapping
from manifest_guard.results.impact import Effect
from manifest_guard.sql.model_tables import constraint_expressions, declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import PREFIX
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS
from manifest_guard.sql.templates.stand_ins import UTILITIES
from manifest_guard.words import join_some

_NAME_PART = re.compile(r"(?:\)|this)\s*\.(?:name|identifier|table)\b")
SQL_KINDS = ("model", "snapshot", "test", "analysis")


class EditEffect(NamedTuple):
    """What a node's own edit does, as far as that is known before any SQL is parsed."""

    is_edit: bool = False
    """Whether anything differs for a reason other than the target or the writer."""
    code_differs: bool = False
    """Whether the SQL may differ, and so has to be compared."""
    source_differs: bool = False
    """Whether the template, a macro or a parent's identity does, so that one side's compiled SQL is not the other's."""
    macros: tuple[str, ...] = ()
    """The macros that it calls, and that are edited or lead to one that is."""
    effect: Effect = "none"
    """The effect of a difference that no SQL shows, such as a config."""
    reason: str = ""
    """What that difference is."""
    configs: Sequence[str] = ()
    """The configs that `reason` names."""
    is_doubted: bool = True
    """For an `unknown` effect: whether it may make something fail, and not only give other rows."""


NO_EDIT = EditEffect()


def edit_of(
    pair: Pair, old: ModelCode, new: ModelCode, edit: NodeEdit, has_change: bool, moved: Set[str]
) -> EditEffect:
    """Say what a node's edit does outside its SQL, and whether its SQL has to be compared.

    `has_change` says whether the comparison reports the node, and `moved` holds the nodes whose relation has moved.
    """
    outside = _effect_outside_sql(pair, old, new, edit)
    if new.node.type not in SQL_KINDS:
        return outside._replace(is_edit=edit.is_edited)

    names_moved_relation = not moved.isdisjoint([new.unique_id, *new.node.parents])
    if outside.effect != "unknown" and names_moved_relation and _may_write_names(new):
        reason = "it may write the name of a relation that moved"
        outside = EditEffect(effect="unknown", reason=reason, is_doubted=False)
    has_other_text = _has_other_text(old, new)
    if new.test and has_other_text and outside.effect == "none":
        outside = EditEffect(effect="rows", reason="its arguments changed")

    called = (key for chain in edit.query_macros for key in chain if key == chain[0] or key in UTILITIES)
    macros = tuple(dict.fromkeys(called))
    source_differs = has_other_text or bool(macros) or set(old.node.parents) != set(new.node.parents)
    if edit.is_edited and not source_differs:
        source_differs = "own entry" in new.inputs and old.entry_digest() != new.entry_digest()
    return outside._replace(
        is_edit=edit.is_edited or (source_differs and not has_change),
        code_differs=source_differs or _compiles_otherwise(old, new) or _contract_of(old) != _contract_of(new),
        source_differs=source_differs,
        macros=macros,
    )


def _has_other_text(old: ModelCode, new: ModelCode) -> bool:
    if new.has_byte_order_mark and not old.has_byte_order_mark:
        return True
    if new.test:
        return _test_of(old) != _test_of(new)
    return old.raw != new.raw


def _compiles_otherwise(old: ModelCode, new: ModelCode) -> bool:
    if old.entry.get("compiled_code") == new.entry.get("compiled_code") or new.is_built_in_test:
        return False
    return bool(old.compiled and new.compiled) and old.compiled.strip() != new.compiled.strip()


def _effect_outside_sql(pair: Pair, old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    """Return what an edit to the node's config, its properties or the macros around its query does."""
    kind = new.node.type
    if kind in RELATION_KINDS and _runs_outside_sql(pair, old, new, edit):
        return EditEffect(effect="unknown", reason="a macro of its hooks or materialization changed")
    if kind in ("operation", "function") and pair.macros.real(new.node):
        return EditEffect(effect="unknown", reason="a macro that it calls changed")
    if kind == "test" and edit.build_macros:
        return EditEffect(effect="unknown", reason="a macro of its materialization changed")
    if not edit.is_edited:
        return NO_EDIT
    if kind == "source":
        return _effect_on_source(old, new, edit)
    if kind in RELATION_KINDS:
        return _effect_on_relation(old, new, edit)
    if edit.edited_configs:
        return _effect_of_configs("rows", edit.edited_configs)
    if kind not in SQL_KINDS and (edit.differing_fields or old.raw != new.raw):
        return EditEffect(effect="unknown" if kind == "function" else "rows", reason="its definition changed")
    return NO_EDIT


def _effect_on_source(old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    is_renamed = (edit.has_edited_location or "identifier" in edit.differing_fields) and not _is_respelled(old, new)
    if is_renamed or "external" in edit.differing_fields or _external_location(old) != _external_location(new):
        return EditEffect(effect="unknown", reason="it names another table")
    if "event_time" in edit.edited_configs:
        return _effect_of_configs("unknown", ["event_time"])
    return NO_EDIT


def _effect_on_relation(old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    if new.node.type == "seed" and old.entry.get("checksum") != new.entry.get("checksum"):
        return EditEffect(effect="rows", reason="its file changed")
    keys = [key for key in edit.edited_configs if not _leaves_result(key, old, new)]
    if not keys:
        return NO_EDIT
    keeps_columns = all(config_traits(key).reach == "rows" for key in keys)
    if keeps_columns and not old.is_rewritten and not new.is_rewritten:
        return _effect_of_configs("rows", keys)
    return _effect_of_configs("unknown", keys)


def _effect_of_configs(effect: Effect, keys: Sequence[str]) -> EditEffect:
    return EditEffect(effect=effect, reason=f"{join_some(keys)} changed", configs=keys)


def _contract_of(code: ModelCode) -> object:
    if code.node.type != "model" or not is_contracted(code.entry):
        return None
    return declared_columns(code), constraint_expressions(code)


def _may_write_names(code: ModelCode) -> bool:
    try:
        rendering = code.as_written()
    except UnreadableError:
        return True
    strings = (each for variant in rendering.variants for each in variant.sql.split("'")[1::2])
    return bool(rendering.unknowns or _NAME_PART.search(code.raw)) or any(PREFIX in each for each in strings)


def _test_of(code: ModelCode) -> object:
    """Writers spell the `model` argument differently, and the parents say the same."""
    arguments = code.test.get("kwargs")
    return code.test.get("name"), arguments | {"model": None} if isinstance(arguments, dict) else None


def _runs_outside_sql(pair: Pair, old: ModelCode, new: ModelCode, edit: NodeEdit) -> bool:
    """Return True if an edited macro runs in its materialization, or in a hook that may change its table."""
    names = [pair.macros.macro(chain[0]).name for chain in edit.build_macros]
    in_hooks = [name for name in names if name in new.node.hook_sql]
    return len(in_hooks) < len(names) or (bool(in_hooks) and not _leaves_hooks_harmless(old, new))


def _leaves_hooks_harmless(old: ModelCode, new: ModelCode) -> bool:
    return not old.is_rewritten and not new.is_rewritten and _sets_nothing(old, new)


def _external_location(source: ModelCode) -> object:
    """dbt-duckdb reads a source from where its `meta` says."""
    holders = source.entry.get("meta"), source.entry["config"].get("meta"), source.entry.get("source_meta")
    return next(filter(None, (mapping(each).get("external_location") for each in holders)), None)


def _is_respelled(old: ModelCode, new: ModelCode) -> bool:
    """Return True if a source's name changed only in case, where the warehouse ignores that."""
    before, after, dialect = old.node.relation, new.node.relation, new.project.dialect
    folds_case = dialect is not None and dialect.case in ("upper", "lower") and '"' not in before + after
    return folds_case and before != after and before.lower() == after.lower()


def _leaves_result(key: str, old: ModelCode, new: ModelCode) -> bool:
    if key == "materialized":
        return {old.node.materialized, new.node.materialized} <= set(PLAIN_MATERIALIZATIONS)
    if key in ("pre-hook", "post-hook"):
        return not old.is_rewritten and not new.is_rewritten and (key == "post-hook" or _sets_nothing(old, new))
    return config_traits(key).leaves_result


def _sets_nothing(*codes: ModelCode) -> bool:
    """A hook before the query can set a time zone, or make a table or function that the query uses."""
    return not any(code.entry["config"].get("pre-hook") for code in codes)
