"""Judging the effect of a node's own edit, before any SQL is parsed.

That answers two questions: does the node's SQL have to be compared, and what does the rest of the edit do, such as a
config, a hook or a seed's file?
"""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from manifest_guard.changes.edits import NodeEdit
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.variables import VarChange
from manifest_guard.impact.seed_versions import ChangedSeeds
from manifest_guard.manifest.configs import config_traits
from manifest_guard.manifest.entry import RELATION_KINDS, digest_readable_parts, is_contracted, mapping
from manifest_guard.results.impact import Effect
from manifest_guard.sql.model_tables import read_constraint_expressions, read_declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import PREFIX
from manifest_guard.sql.relations import Relation, UnreadableError
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS
from manifest_guard.words import join_some

SQL_KINDS = ("model", "snapshot", "test", "analysis")
"""The resource types whose code is a query."""

# Jinja that takes a part of a relation's name, such as `this.name` or `ref('orders').identifier`.
_NAME_PART = re.compile(r"(?:\)|this)\s*\.(?:name|identifier|table)\b")


class EditEffect(NamedTuple):
    """What a node's own edit does, as far as that is known before any SQL is parsed."""

    is_edit: bool = False
    """Whether anything differs for a reason other than the target, or the dbt that wrote a manifest."""
    code_differs: bool = False
    """Whether the SQL or the contract may differ, so that the SQL has to be compared."""
    template_differs: bool = False
    """Whether the template differs, or a macro or parent that it uses. One side's compiled SQL is then its own."""
    var_change: VarChange | None = None
    """How its vars differ from the state's, if that is known."""
    effect: Effect = "none"
    """The effect of a difference that no SQL shows, such as a config."""
    reason: str = ""
    """What that difference is."""
    configs: Sequence[str] = ()
    """The configs that `reason` names."""
    is_doubted: bool = True
    """For an `unknown` effect: whether it may make something fail, and not only give other rows."""
    old_columns: Relation | None = None
    """The columns of a seed's old file, if that was found."""

    @property
    def may_have_old_vars(self) -> bool:
        """Whether its vars seem to have changed, though dbt may be given the old ones by `--vars`."""
        return self.var_change is not None and not self.var_change.is_certain


NO_EDIT = EditEffect()


def judge_edit(
    pair: Pair,
    old: ModelCode,
    new: ModelCode,
    edit: NodeEdit,
    *,
    is_reported: bool,
    moved: Set[str],
    var_change: VarChange | None,
) -> EditEffect:
    """Say what a node's edit does outside its SQL, and whether its SQL has to be compared.

    `is_reported` says whether the comparison reports the node, and `moved` holds the nodes whose relation has moved.
    """
    outside_sql = _judge_outside_sql(pair, old, new, edit)
    if var_change and var_change.hidden_in and outside_sql.effect != "unknown":
        reason = f"a changed var is read in {var_change.hidden_in}"
        outside_sql = EditEffect(effect="unknown", reason=reason, is_doubted=not var_change.is_harmless)
    if new.node.type not in SQL_KINDS:
        return outside_sql._replace(is_edit=edit.is_edited)

    uses_moved_relation = not moved.isdisjoint([new.unique_id, *new.node.parents])
    if outside_sql.effect != "unknown" and uses_moved_relation and _may_write_relation_name(new):
        reason = "it may write the name of a relation that moved"
        outside_sql = EditEffect(effect="unknown", reason=reason, is_doubted=False)
    has_other_text = _has_other_text(old, new)
    if new.test and has_other_text and outside_sql.effect == "none":
        outside_sql = EditEffect(effect="rows", reason="its arguments changed")

    template_differs = has_other_text or bool(edit.query_macros) or set(old.node.parents) != set(new.node.parents)
    if edit.is_edited and not template_differs:
        # A template that reads its own entry, as through `model` or `config`, changes with that entry.
        template_differs = "own entry" in new.inputs and digest_readable_parts(old.entry) != digest_readable_parts(
            new.entry
        )
    code_differs = template_differs or _has_other_compiled_sql(old, new) or _read_contract(old) != _read_contract(new)
    return outside_sql._replace(
        is_edit=edit.is_edited or (template_differs and not is_reported),
        code_differs=code_differs or var_change is not None,
        template_differs=template_differs,
        var_change=var_change,
    )


def add_old_seed_columns(effect: EditEffect, seeds: ChangedSeeds, old: ModelCode, new: ModelCode) -> EditEffect:
    """Add to the effect of a seed's other file the columns that the old one had."""
    if new.node.type != "seed" or effect.effect != "rows":
        return effect
    return effect._replace(old_columns=seeds.find_versions(old, new).find_old_columns(old))


def _has_other_text(old: ModelCode, new: ModelCode) -> bool:
    """Return True if the node's template differs, or for a generic test its name or arguments."""
    if new.has_byte_order_mark and not old.has_byte_order_mark:
        return True
    if new.test:
        return _read_test_call(old) != _read_test_call(new)
    return old.raw != new.raw


def _read_test_call(code: ModelCode) -> object:
    """Return a generic test's name and arguments, in a form that can be compared."""
    name, arguments = code.test.get("name"), code.test.get("kwargs")
    if not isinstance(arguments, dict):
        return name, None
    # Each dbt spells the `model` argument in its own way, and the test's parents say the same.
    return name, arguments | {"model": None}


def _has_other_compiled_sql(old: ModelCode, new: ModelCode) -> bool:
    """Return True if both sides are compiled, and differ in more than the names of the node's relations."""
    if old.entry.get("compiled_code") == new.entry.get("compiled_code") or new.is_built_in_test:
        return False
    return bool(old.compiled and new.compiled) and old.compiled.strip() != new.compiled.strip()


def _read_contract(code: ModelCode) -> object:
    """Return what a model's enforced contract declares, in a form that can be compared, or None if it has none."""
    if code.node.type != "model" or not is_contracted(code.entry):
        return None
    return read_declared_columns(code), read_constraint_expressions(code)


def _may_write_relation_name(code: ModelCode) -> bool:
    """Return True if the query may hold a relation's name as a value, as in `select '{{ this }}' as origin`."""
    try:
        rendering = code.as_written()
    except UnreadableError:
        return True
    if rendering.unknowns or _NAME_PART.search(code.raw):
        return True
    for variant in rendering.variants:
        string_literals = variant.sql.split("'")[1::2]
        if any(PREFIX in literal for literal in string_literals):
            return True
    return False


def _judge_outside_sql(pair: Pair, old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    """Return what an edit to the node's config, its properties or the macros around its query does."""
    kind = new.node.type
    if kind in RELATION_KINDS and _has_edited_build_macro(pair, old, new, edit):
        return EditEffect(effect="unknown", reason="a macro of its hooks or materialization changed")
    if kind in ("operation", "function") and pair.macros.find_edited(new.node):
        return EditEffect(effect="unknown", reason="a macro that it calls changed")
    if kind == "test" and edit.build_macros:
        return EditEffect(effect="unknown", reason="a macro of its materialization changed")
    if not edit.is_edited:
        return NO_EDIT
    if kind == "source":
        return _judge_source(old, new, edit)
    if kind in RELATION_KINDS:
        return _judge_relation(old, new, edit)
    if edit.edited_configs:
        return _blame_configs("rows", edit.edited_configs)
    if kind not in SQL_KINDS and (edit.differing_fields or old.raw != new.raw):
        effect: Effect = "unknown" if kind == "function" else "rows"
        return EditEffect(effect=effect, reason="its definition changed")
    return NO_EDIT


def _has_edited_build_macro(pair: Pair, old: ModelCode, new: ModelCode, edit: NodeEdit) -> bool:
    """Return True if an edited macro runs in the node's materialization, or in a hook that may change its table."""
    names = [pair.macros.macro(chain[0]).name for chain in edit.build_macros]
    if not names:
        return False
    if not all(name in new.node.hook_sql for name in names):
        return True
    return _is_either_rewritten(old, new) or _has_pre_hook(old, new)


def _judge_source(old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    """Return what an edit to a source does. Only another table or another `event_time` reaches its readers."""
    has_edited_name = edit.has_edited_location or "identifier" in edit.differing_fields
    is_renamed = has_edited_name and not _differs_only_in_case(old, new)
    if is_renamed or "external" in edit.differing_fields or _external_location(old) != _external_location(new):
        return EditEffect(effect="unknown", reason="it names another table")
    if "event_time" in edit.edited_configs:
        return _blame_configs("unknown", ["event_time"])
    return NO_EDIT


def _differs_only_in_case(old: ModelCode, new: ModelCode) -> bool:
    """Return True if a source's name changed only in case, where the warehouse ignores that."""
    before, after = old.node.relation, new.node.relation
    dialect = new.project.dialect
    folds_case = dialect is not None and dialect.case in ("upper", "lower") and '"' not in before + after
    return folds_case and before != after and before.lower() == after.lower()


def _external_location(source: ModelCode) -> object:
    """Return the `external_location` in a source's `meta`, from which dbt-duckdb reads it, or None."""
    for meta in (source.entry.get("meta"), source.entry["config"].get("meta"), source.entry.get("source_meta")):
        if location := mapping(meta).get("external_location"):
            return location
    return None


def _judge_relation(old: ModelCode, new: ModelCode, edit: NodeEdit) -> EditEffect:
    """Return what an edit to the config of a model, snapshot or seed does, or one to a seed's file."""
    if new.node.type == "seed" and old.entry.get("checksum") != new.entry.get("checksum"):
        return EditEffect(effect="rows", reason="its file changed")
    configs = [config for config in edit.edited_configs if not _is_harmless_config_edit(config, old, new)]
    if not configs:
        return NO_EDIT
    keeps_columns = all(config_traits(config).reach == "rows" for config in configs)
    if keeps_columns and not _is_either_rewritten(old, new):
        return _blame_configs("rows", configs)
    return _blame_configs("unknown", configs)


def _is_harmless_config_edit(config: str, old: ModelCode, new: ModelCode) -> bool:
    """Return True if the edit to this config leaves the node's columns and rows as they were."""
    if config == "materialized":
        return {old.node.materialized, new.node.materialized} <= set(PLAIN_MATERIALIZATIONS)
    if config == "post-hook":
        return not _is_either_rewritten(old, new)
    if config == "pre-hook":
        return not _is_either_rewritten(old, new) and not _has_pre_hook(old, new)
    return config_traits(config).leaves_result


def _is_either_rewritten(old: ModelCode, new: ModelCode) -> bool:
    """Return True if, on either side, a hook or the materialization may make the table differ from its query."""
    return old.is_rewritten or new.is_rewritten


def _has_pre_hook(old: ModelCode, new: ModelCode) -> bool:
    """Return True if either side has a pre-hook. One can set a time zone, or make something that the query uses."""
    return any(code.entry["config"].get("pre-hook") for code in (old, new))


def _blame_configs(effect: Effect, configs: Sequence[str]) -> EditEffect:
    """Return this effect, with these configs as its reason."""
    return EditEffect(effect=effect, reason=f"{join_some(configs)} changed", configs=configs)
