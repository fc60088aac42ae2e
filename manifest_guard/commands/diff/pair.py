"""Two manifests, the engine that compares them, and what is known about how they came to be."""

from functools import cached_property

from manifest_guard.commands.diff.macros import MacroChanges
from manifest_guard.commands.diff.sides import Side
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import Circumstances, comparison_for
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
        default = engine.dialect.compare_unrendered
        unrendered = default is not None and (default if flag is None else flag)
        # Without the flag, v1 renders a properties file before it stores the "raw" config.
        defaults = [writer.dialect.compare_unrendered for writer in writers if writer.family == "v1"]
        self.raw_is_rendered = any(not (each if flag is None else flag) for each in defaults)
        self.raw_may_be_rendered = self.raw_is_rendered or (bool(defaults) and flag is None)
        self.comparison = comparison_for(engine, Circumstances(self.adapter, unrendered, self._engine_wrote_state()))
        self.macros = MacroChanges(state, local, follows=self.comparison.follows_macros)

    def _engine_wrote_state(self) -> bool:
        if self.local.writer and self.local.writer.line == self.engine.line:
            return self.state.version == self.local.version
        return bool(self.state.writer and self.state.writer.line == self.engine.line)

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
