"""Two manifests, the engine that compares them, and what is known about how they came to be."""

from functools import cached_property

from manifest_guard.commands.diff.macros import MacroChanges
from manifest_guard.commands.diff.sides import Side
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison import v2
from manifest_guard.engines.comparison.checks import Comparison
from manifest_guard.engines.comparison.v1 import v1_comparison
from manifest_guard.engines.comparison.v2_released import released_comparison
from manifest_guard.engines.versions import EARLY_V2
from manifest_guard.manifest.entry import RELATION_KINDS, text

_PLACING_KEYS = ("database", "schema", "target_database", "target_schema")


class Pair:
    def __init__(self, state: Side, local: Side, engine: Engine, flag: bool | None) -> None:
        """`flag` is `state_modified_compare_more_unrendered_values`, or None if it is not known."""
        self.state, self.local, self.engine = state, local, engine
        self.adapter = text(local.metadata.get("adapter_type"))
        writers = [side.writer or engine for side in (state, local)]
        self.same_writer = writers[0].line == writers[1].line
        self.same_family = writers[0].family == writers[1].family
        self.unrendered = engine.since("1.9") and (engine.since("1.12") if flag is None else flag)
        # Without the flag, v1 renders a properties file before it stores the "raw" config.
        v1_writers = [writer for writer in writers if writer.family == "v1"]
        self.raw_is_rendered = any(not (writer.since("1.12") if flag is None else flag) for writer in v1_writers)
        self.raw_may_be_rendered = self.raw_is_rendered or (bool(v1_writers) and flag is None)
        self.comparison = self._comparison()
        self.macros = MacroChanges(state, local, follows=self.comparison.follows_macros)

    def _comparison(self) -> Comparison:
        if self.engine.line == EARLY_V2:
            return v2.comparison_of(v2.early_parts(self.adapter))
        if self.engine.family == "v2":
            return released_comparison(self.adapter)
        wrote_local = self.local.writer and self.local.writer.line == self.engine.line
        wrote_state = self.state.writer and self.state.writer.line == self.engine.line
        same_version = self.state.version == self.local.version if wrote_local else bool(wrote_state)
        return v1_comparison(self.engine, unrendered=self.unrendered, same_version=same_version)

    @cached_property
    def retargeted(self) -> bool:
        """Whether the two were parsed for different targets: a relation moved though nothing that places it changed."""
        for unique_id, node in self.local.nodes.items():
            before = self.state.nodes.get(unique_id)
            if before and node.type in RELATION_KINDS and before.relation != node.relation:
                old, new = self.state.entry(unique_id), self.local.entry(unique_id)
                raw = [[entry["unrendered_config"].get(key) for key in _PLACING_KEYS] for entry in (old, new)]
                parts = ("database",) if self.macros.naming else ("database", "schema")
                if raw[0] == raw[1] and any(old.get(part) != new.get(part) for part in parts):
                    return True
        return False
