"""What differs in one node, as facts. The impact, the plan and the verdict read these, and compare nothing again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manifest_guard.changes.causes.explanation import Difference
from manifest_guard.changes.differences import COLUMN_KEYS, CONFIG_FIELDS, PLACING_SUBJECTS
from manifest_guard.changes.macros import Chain
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import constraints_of, prune_empty
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, is_contracted, mapping
from manifest_guard.results.changes import Change

_NOT_COLUMN_SETTINGS = frozenset(key for key, traits in COLUMN_KEYS.items() if not traits.is_setting)


class NodeEdit(NamedTuple):
    """What differs between a node of the local manifest and the same node in the state, apart from its SQL."""

    is_new: bool = False
    """Whether the state lacks it, or has it disabled. Nothing else is then set."""
    is_edited: bool = False
    """Whether an edit may be behind a difference, and not only the target or the dbt that wrote a manifest."""

    query_macros: Sequence[Chain] = ()
    """The edited macros that its query runs."""
    build_macros: Sequence[Chain] = ()
    """The edited macros that its hooks, its materialization or its strategy run."""
    calls_changed_built_in: bool = False
    """Whether it calls one of dbt's own macros that differs."""

    differing_configs: Sequence[str] = ()
    """The configs that have another value, whether by an edit or by the environment."""
    edited_configs: Sequence[str] = ()
    """Those of them that an edit may have changed, and that are not cosmetic."""
    differing_fields: frozenset[str] = frozenset()
    """What differs outside its config and its location, as far as it is not cosmetic, such as `identifier`."""
    has_edited_location: bool = False
    """Whether an edit changed its database, schema or alias by another way than its config, as for a source."""

    may_have_moved: bool = False
    """Whether its relation has another name, and the target alone may not explain that. Proofs go by this."""
    has_moved: bool = False
    """Whether it is certain that production will build it under another name. Advice to drop a table goes by this."""

    has_other_contract: bool = False
    """Whether its contract is enforced in only one manifest, or declares something else."""
    has_other_persisted_docs: bool = False
    """Whether a description differs, and `persist_docs` is on."""
    has_other_column_settings: bool = False
    """Whether a column differs in a key that a build may apply to the table. `COLUMN_KEYS` says which those are."""
    has_other_latest_version: bool = False


class NodeEdits:
    """A look-up for the `NodeEdit` of any local node, worked out the first time that it is asked for."""

    def __init__(
        self, pair: Pair, changes: Mapping[str, Change], differences: Mapping[str, Sequence[Difference]]
    ) -> None:
        """`differences` are those that were found when the nodes were compared."""
        self._pair = pair
        self._changes = changes
        self._differences = differences
        self._known: dict[str, NodeEdit] = {}

    def __getitem__(self, unique_id: str) -> NodeEdit:
        if unique_id not in self._known:
            self._known[unique_id] = self._describe(unique_id)
        return self._known[unique_id]

    def _describe(self, unique_id: str) -> NodeEdit:
        pair, macros = self._pair, self._pair.macros
        old_node, node = pair.state.nodes.get(unique_id), pair.local.nodes[unique_id]
        if old_node is None or not old_node.enabled:
            return NodeEdit(is_new=True, is_edited=True)
        change = self._changes.get(unique_id)
        edit = NodeEdit(
            is_edited=change is not None and change.may_be_edit,
            query_macros=macros.find_edited_in_query(node),
            build_macros=macros.find_edited_beside_query(node),
            calls_changed_built_in=any(macros.is_built_in(chain[-1]) for chain in macros.find_seen_by_engine(node)),
        )
        if old_node is node:  # The two manifests share a node whose entries are the same.
            return edit

        old, new = pair.read_entries(unique_id)
        differences = self._differences.get(unique_id, ())
        of_configs = [found for found in differences if found.path[0] == "config"]
        others = [found for found in differences if found.path[0] not in CONFIG_FIELDS and found.matters]
        is_renamed = bool(old_node.relation and node.relation) and old_node.relation != node.relation
        has_moved = is_renamed and _is_placed_by_edit(pair, differences)
        has_other_columns = old["columns"] != new["columns"]
        return edit._replace(
            differing_configs=[found.subject for found in of_configs],
            edited_configs=[found.subject for found in of_configs if found.matters and found.may_be_edit],
            differing_fields=frozenset(found.subject for found in others if found.subject not in LOCATION_KEYS),
            has_edited_location=any(found.subject in LOCATION_KEYS and found.may_be_edit for found in others),
            may_have_moved=has_moved or (is_renamed and not _only_follows_target(pair, old, new)),
            has_moved=has_moved,
            has_other_contract=_read_contract(old) != _read_contract(new),
            has_other_persisted_docs=_persists_docs(new) and _read_descriptions(old) != _read_descriptions(new),
            has_other_column_settings=has_other_columns and _read_column_settings(old) != _read_column_settings(new),
            has_other_latest_version=str(old.get("latest_version")) != str(new.get("latest_version")),
        )


def _is_placed_by_edit(pair: Pair, differences: Sequence[Difference]) -> bool:
    """Return True if an edit gave the relation its new name. A name that may follow the target does not count."""
    placing = [found for found in differences if found.subject in PLACING_SUBJECTS]
    in_configs = [found for found in placing if found.path[0] in CONFIG_FIELDS]
    certain_kinds = ("edit",) if pair.is_retargeted else ("edit", "unknown")
    return any(found.kind in certain_kinds for found in in_configs or placing)


def _only_follows_target(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    """Return True if nothing but the target explains the new name. Under another target, every schema is another."""
    if not pair.is_retargeted or pair.macros.naming_edits or old.get("alias") != new.get("alias"):
        return False
    return all(old[field].get(key) == new[field].get(key) for field in CONFIG_FIELDS for key in LOCATION_KEYS)


def _read_contract(entry: RawEntry) -> object:
    """Return all that an enforced contract declares, in a form that can be compared."""
    if not is_contracted(entry):
        return None
    columns = [
        (name, mapping(column).get("data_type"), mapping(column).get("quote") or None, constraints_of(column))
        for name, column in entry["columns"].items()
    ]
    return entry["contract"].get("alias_types") is not False, constraints_of(entry), columns


def _persists_docs(entry: RawEntry) -> bool:
    return any(mapping(entry["config"].get("persist_docs")).values())


def _read_descriptions(entry: RawEntry) -> object:
    """Return the descriptions of the node and of its columns, in a form that can be compared."""
    columns = {name: mapping(column).get("description") or None for name, column in entry["columns"].items()}
    return entry.get("description") or None, columns


def _read_column_settings(entry: RawEntry) -> object:
    """Return the keys of each column that a build may apply to the table, such as a policy tag or a mask."""
    settings = {}
    for name, column in entry["columns"].items():
        keys = mapping(column) | mapping(mapping(column).get("config"))
        settings[name] = {key: value for key, value in keys.items() if key not in _NOT_COLUMN_SETTINGS}
    return prune_empty(settings)
