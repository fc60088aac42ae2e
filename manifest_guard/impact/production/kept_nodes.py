"""Finding whether a node's next run in production meets an old relation, and which row of the table then applies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.edits import NodeEdit
from manifest_guard.engines.comparison.values import constraints_of, normalise_config_value, read_on_schema_change
from manifest_guard.engines.kept_relations import (
    REBUILT_MATERIALIZATIONS,
    KeptRelation,
    NormalRun,
    RunSetup,
    find_kept_relation,
)
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import RELATION_KINDS, is_contracted, items, text
from manifest_guard.sql.models import ModelCode

_NOT_KNOWN = NormalRun("unknown", "unknown", "unknown", "unknown", "unknown")
_STORED_QUERIES = ("materialized_view", "dynamic_table", "streaming_table")


@dataclass(frozen=True)
class KeptNode:
    """A model, seed or snapshot whose next run in production finds a relation that the old code made."""

    old: ModelCode
    new: ModelCode
    edit: NodeEdit
    setup: RunSetup
    """How production will run it."""

    @property
    def unique_id(self) -> str:
        """The node's id."""
        return self.new.unique_id

    @cached_property
    def row(self) -> KeptRelation | None:
        """Its row in the table, or None if what its run does is not known."""
        if self.old.setup.materialized not in (self.setup.materialized, "table"):
            return None
        if self.new.project.side_effects.has_own_statements(self.new.node, self.new.entry):
            return None
        return find_kept_relation(self.setup)

    @property
    def stores_query(self) -> bool:
        """Whether the warehouse keeps its query, as for a materialized view."""
        return self.row is not None and self.row.stores_query

    @property
    def setting_key(self) -> str:
        """The config that chooses what its run does with a change."""
        return "on_configuration_change" if self.stores_query else "on_schema_change"

    @cached_property
    def setting(self) -> str:
        """The value of that config."""
        if self.stores_query:
            return text(self.setup.config.get("on_configuration_change")) or "apply"
        return read_on_schema_change(dict(self.setup.config))

    @property
    def run(self) -> NormalRun:
        """What a normal run does with each kind of change."""
        return self.row.runs.get(self.setting, _NOT_KNOWN) if self.row else _NOT_KNOWN

    @property
    def is_locked(self) -> bool:
        """Whether it must never be rebuilt, since it holds history or its config forbids that."""
        return self.new.node.type == "snapshot" or self.setup.config.get("full_refresh") is False

    @property
    def can_be_refreshed(self) -> bool:
        """Whether `--full-refresh` is known to mean something to its materialization."""
        return self.setup.materialized in ("incremental", "seed", *_STORED_QUERIES)

    def has_constraint_on(self, names: Sequence[str]) -> bool:
        """Return True if the state's contract may have put a constraint on any of these columns of the table."""
        entry, wanted = self.old.entry, {name.lower() for name in names}
        if not is_contracted(entry):
            return False
        has_own = any(constraints_of(column) for name, column in entry["columns"].items() if name.lower() in wanted)
        return has_own or not wanted.isdisjoint(words_in(constraints_of(entry)))

    def list_changed_configs(self, keys: Sequence[str]) -> list[str]:
        """Return those of the configs that production will see with another value. One item equals a list of it."""

        def read(value: object, key: str) -> object:
            return items(normalise_config_value(key, value))

        old, new = self.old.entry["config"], self.setup.config
        return [key for key in keys if read(old.get(key), key) != read(new.get(key), key)]


def _read_production_setup(old: ModelCode, new: ModelCode, edit: NodeEdit) -> RunSetup:
    """Return the node's setup, with the state's value for each config that differs only by the target."""
    by_target = set(edit.differing_configs).difference(edit.edited_configs)
    if not by_target:
        return new.setup
    return new.setup._replace(config={**new.setup.config, **{key: old.setup.config.get(key) for key in by_target}})


def find_kept_node(comparison: Comparison, unique_id: str) -> KeptNode | None:
    """Return the node, or None if its next run in production makes its relation from nothing."""
    old_project, new_project = comparison.projects.old, comparison.projects.new
    if not old_project.has(unique_id) or not new_project.has(unique_id):
        return None
    old_node, new_node = old_project.manifest.nodes[unique_id], new_project.manifest.nodes[unique_id]
    if new_node.type not in RELATION_KINDS:
        return None
    if new_node.type == "model" and {old_node.materialized, new_node.materialized} <= set(REBUILT_MATERIALIZATIONS):
        return None

    old, new, edit = ModelCode(old_project, unique_id), ModelCode(new_project, unique_id), comparison.edits[unique_id]
    setup = _read_production_setup(old, new, edit)
    before, after = old.setup.materialized, setup.materialized
    is_always_rebuilt = setup.config.get("full_refresh") is True and new_node.type != "snapshot"
    if edit.has_moved or is_always_rebuilt or after in REBUILT_MATERIALIZATIONS:
        return None
    # dbt replaces a view, and any relation that becomes a stored query.
    if before != after and (before in ("view", "ephemeral") or after in _STORED_QUERIES):
        return None
    return KeptNode(old, new, edit, setup)
