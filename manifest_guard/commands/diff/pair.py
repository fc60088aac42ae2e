"""Two manifests, the engine that compares them, and what is known about how they came to be."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from manifest_guard.commands.diff.causes.files import ProjectFiles
from manifest_guard.commands.diff.causes.flag import was_turned_off
from manifest_guard.commands.diff.causes.foreign_keys import ForeignKeys
from manifest_guard.commands.diff.causes.influences import Influences
from manifest_guard.commands.diff.causes.targets import Targets
from manifest_guard.commands.diff.macros import MacroChanges
from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import Circumstances, comparison_for
from manifest_guard.manifest.entry import RawEntry, text

_MOST_SAMPLED = 20


class Pair:
    def __init__(
        self, state: ManifestIndex, local: ManifestIndex, engine: Engine, flag: bool | None, project: Path | None = None
    ) -> None:
        """`flag` is `state_modified_compare_more_unrendered_values`, or None if it is not known."""
        if flag is None and was_turned_off(local):
            flag = False
        self.state, self.local, self.engine, self.flag = state, local, engine, flag
        self.adapter = text(local.metadata.get("adapter_type"))
        self.writers = writers = state.writer or engine, local.writer or engine
        self.same_writer = writers[0].line == writers[1].line
        self.same_family = writers[0].family == writers[1].family
        default = engine.dialect.compare_unrendered
        self.unrendered = default is not None and (default if flag is None else flag)
        """Whether the engine runs with the flag on."""
        # Without the flag, v1 renders a properties file before it stores the "raw" config.
        defaults = [writer.dialect.compare_unrendered for writer in writers if writer.family == "v1"]
        self.raw_is_rendered = any(not (each if flag is None else flag) for each in defaults)
        self.raw_may_be_rendered = self.raw_is_rendered or (bool(defaults) and flag is None)
        circumstances = Circumstances(self.adapter, self.unrendered, self._engine_wrote_state())
        self.comparison = comparison_for(engine, circumstances)
        self.macros = MacroChanges(state, local, follows=self.comparison.follows_macros)
        self.files = ProjectFiles(project, local.metadata)
        self.influences = Influences(self.macros.calls)
        self._foreign_keys = ForeignKeys(state, local)

    def entries(self, unique_id: str) -> tuple[RawEntry, RawEntry]:
        """The state's entry and the local one. A foreign key to the same node is spelt alike in both."""
        old, new = self.state.entry(unique_id), self.local.entry(unique_id)
        self.align(old, new)
        return old, new

    def align(self, old: RawEntry, new: RawEntry) -> None:
        self._foreign_keys.align(old, new)

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.state, self.local, is_naming_edited=bool(self.macros.naming))

    @property
    def retargeted(self) -> bool:
        """Whether the two were parsed for different targets."""
        return self.targets.differ

    @cached_property
    def other_line_endings(self) -> bool:
        """Whether one checkout has CRLF where the other has LF, as a sample of the models that differ shows."""
        state = self.state.nodes
        models = (
            key for key, node in self.local.nodes.items() if node.type == "model" and state.get(key, node) is not node
        )
        for key in islice(models, _MOST_SAMPLED):
            old, new = self.state.entry(key)["raw_code"], self.local.entry(key)["raw_code"]
            if "\n" in old and "\n" in new and ("\r\n" in old) != ("\r\n" in new):
                return True
        return False

    def _engine_wrote_state(self) -> bool:
        if self.local.writer and self.local.writer.line == self.engine.line:
            return self.state.version == self.local.version
        return bool(self.state.writer and self.state.writer.line == self.engine.line)
