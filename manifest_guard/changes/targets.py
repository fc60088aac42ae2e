"""Whether two manifests were parsed for different targets, and which values that explains.

A manifest does not name its target. It shows in relations that moved although nothing that places them changed.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from manifest_guard.manifest.configs import PLACING_KEYS
from manifest_guard.manifest.entry import RELATION_KINDS, is_external, text
from manifest_guard.manifest.index import ManifestIndex

_MOST_SAMPLED_MOVES = 50
# An underscore ends a word here, so that `analytics_dev` holds `dev`.
_WORD = re.compile(r"[^\W_]+")
_USUAL_NAMES = frozenset(("prod", "production", "prd", "dev", "development", "ci", "test", "staging", "qa", "uat"))


class Targets:
    """The targets of the state and of the local manifest, as far as their relations show them."""

    def __init__(self, state: ManifestIndex, local: ManifestIndex, *, is_naming_edited: bool) -> None:
        """`is_naming_edited` says that a macro such as `generate_schema_name` changed. Schemas then tell nothing."""
        self._state, self._local = state, local
        self._telling_fields = ("database",) if is_naming_edited else ("database", "schema")

    @cached_property
    def differ(self) -> bool:
        """Whether some relation moved, though nothing that places it changed."""
        return any(self._find_moves())

    @cached_property
    def are_known_alike(self) -> bool:
        """Whether some relation that no config places has stayed where it was. Its schema is the target's own."""
        for unique_id, node in self._local.nodes.items():
            old_node = self._state.nodes.get(unique_id)
            if not old_node or node.type != "model" or not node.relation or old_node.relation != node.relation:
                continue
            entry = self._local.entry(unique_id)
            if not is_external(entry) and not any(entry["config"].get(key) for key in PLACING_KEYS):
                return not self.differ
        return False

    def explain(self, old: object, new: object) -> bool:
        """Return True if the new value is the old one with the other target's database or schema in it."""
        if not self._renames:
            return False
        before, after = str(old).lower(), str(new).lower()
        with_all_renamed = before
        for old_name, new_name in self._renames:
            if before.replace(old_name, new_name) == after:
                return True
            with_all_renamed = with_all_renamed.replace(old_name, new_name)
        return with_all_renamed == after

    def may_explain(self, old: object, new: object) -> bool:
        """Return True if a word that only one of the values has is like the name of a target."""
        target_words = set(_USUAL_NAMES)
        for old_name, new_name in self._renames:
            target_words.update(_WORD.findall(old_name), _WORD.findall(new_name))
        differing_words = set(_WORD.findall(str(old).lower())) ^ set(_WORD.findall(str(new).lower()))
        return not differing_words.isdisjoint(target_words)

    @cached_property
    def _renames(self) -> list[tuple[str, str]]:
        """The state's name and the local name for each database and schema of the target.

        The suffix of a custom schema is left out: `prod_marts` and `dev_marts` give `prod` and `dev`.
        """
        renames = set()
        for old_name, new_name in islice(self._find_moves(), _MOST_SAMPLED_MOVES):
            before, after = old_name.split("_"), new_name.split("_")
            while len(before) > 1 and len(after) > 1 and before[-1] == after[-1]:
                del before[-1], after[-1]
            renames.add(("_".join(before), "_".join(after)))
        return sorted((old_name, new_name) for old_name, new_name in renames if old_name)

    def _find_moves(self) -> Iterator[tuple[str, str]]:
        """Yield the old and new name, in lower case, of each database or schema that a node left with no edit."""
        for unique_id, node in self._local.nodes.items():
            old_node = self._state.nodes.get(unique_id)
            if not old_node or node.type not in RELATION_KINDS or old_node.relation == node.relation:
                continue
            old, new = self._state.entry(unique_id), self._local.entry(unique_id)
            old_raw, new_raw = old["unrendered_config"], new["unrendered_config"]
            if is_external(new) or any(old_raw.get(key) != new_raw.get(key) for key in PLACING_KEYS):
                continue
            for field in self._telling_fields:
                if old.get(field) != new.get(field):
                    yield text(old.get(field)).lower(), text(new.get(field)).lower()
