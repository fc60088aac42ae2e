"""Two manifests, the engine that compares them, and what is known about how they came to be."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from manifest_guard.changes.circumstances import ForeignKeys, Targets, was_turned_off
from manifest_guard.changes.influences import Influences
from manifest_guard.changes.macros import MacroChanges
from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import ComparisonContext, build_state_comparison
from manifest_guard.engines.versions import writer_engine, writer_version
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.manifest.index import ManifestIndex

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
        self.state_writer, self.local_writer = writer_engine(state.metadata), writer_engine(local.metadata)
        """The engine that wrote each manifest, or None if the manifest does not say."""
        self.writers = writers = self.state_writer or engine, self.local_writer or engine
        self.same_writer = writers[0].line == writers[1].line
        self.same_family = writers[0].family == writers[1].family
        default = engine.flag_rules.compare_unrendered
        self.unrendered = default is not None and (default if flag is None else flag)
        """Whether the engine runs with the flag on."""
        # Without the flag, v1 renders a properties file before it stores the "raw" config.
        defaults = [writer.flag_rules.compare_unrendered for writer in writers if writer.family == "v1"]
        self.raw_is_rendered = any(not (each if flag is None else flag) for each in defaults)
        self.raw_may_be_rendered = self.raw_is_rendered or (bool(defaults) and flag is None)
        circumstances = ComparisonContext(self.adapter, self.unrendered, self._engine_wrote_state())
        self.state_rules = build_state_comparison(engine, circumstances)
        self.macros = MacroChanges(state, local, follows=self.state_rules.follows_macros)
        self.files = ProjectFiles(project, local.metadata)
        self.influences = Influences(self.macros.index)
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
        if self.local_writer and self.local_writer.line == self.engine.line:
            return writer_version(self.state.metadata) == writer_version(self.local.metadata)
        return bool(self.state_writer and self.state_writer.line == self.engine.line)
