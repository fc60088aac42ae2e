"""Two manifests, the engine that compares them, and what is known about how they came to be.

"The flag" is dbt's `state_modified_compare_more_unrendered_values`. With it on, v1 stores more configs as they were
typed, and not as they were rendered. A manifest does not record whether it was on.
"""

from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from manifest_guard.changes.foreign_keys import ForeignKeys
from manifest_guard.changes.influences import Influences
from manifest_guard.changes.macros import MacroChanges
from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.changes.targets import Targets
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import ComparisonContext, build_state_comparison
from manifest_guard.engines.versions import find_writer_engine, writer_version
from manifest_guard.manifest.calls import find_config_calls, words_of
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.manifest.index import COMPUTES_CONFIG, ManifestIndex

if TYPE_CHECKING:
    from manifest_guard.branch.edits import BranchEdits
    from manifest_guard.changes.yaml_edits import YamlEdits

_MOST_SAMPLED_MODELS = 20
# An argument of `config()` that holds one of these names is computed.
_COMPUTING_NAMES = frozenset(("var", "env_var", "target"))


class Pair:
    """The state and the local manifest, with the engine that compares them and the facts that every cause needs."""

    def __init__(
        self,
        state: ManifestIndex,
        local: ManifestIndex,
        engine: Engine,
        flag: bool | None,
        project: Path | None = None,
        branch: "BranchEdits | None" = None,
    ) -> None:
        """`flag` is the flag's value, and `project` is the local project's folder. Each is None if it is not known."""
        self.state, self.local = state, local
        self.branch = branch
        """What git shows of the local project's edits, or None with no `--base`."""
        self.has_state = branch is None or branch.parsed_base is None
        """False if `state` is the base, parsed only for this comparison, so that dbt will run with no state."""
        self.engine = engine
        self.adapter = text(local.metadata.get("adapter_type"))

        self.state_writer, self.local_writer = find_writer_engine(state.metadata), find_writer_engine(local.metadata)
        """The engine that wrote each manifest, or None if the manifest does not say."""
        state_writer, local_writer = self.state_writer or engine, self.local_writer or engine
        self.writers = state_writer, local_writer
        """The state's writer and the local one. The comparing engine stands in for one that is not known."""
        self.same_writer = state_writer.line == local_writer.line
        """Whether one release line, such as 1.10, wrote both."""
        self.same_family = state_writer.family == local_writer.family
        """Whether v1 wrote both, or v2 did."""

        if flag is None and _shows_flag_turned_off(local):
            flag = False
        self.flag = flag
        """What the flag is set to for the local project, or None if that is not known."""
        self.engine_has_flag = engine.flag_rules.compare_unrendered is not None
        self.is_flag_on = self.engine_has_flag and self._is_flag_on_for(engine)
        """Whether the engine runs with the flag on."""
        v1_writers = [writer for writer in self.writers if writer.family == "v1"]
        self.raw_is_rendered = not all(map(self._is_flag_on_for, v1_writers))
        """Whether a writer rendered properties files before it stored the raw config, as v1 does without the flag."""
        self.raw_may_be_rendered = self.raw_is_rendered or (bool(v1_writers) and flag is None)
        """Whether that is so, or cannot be ruled out because the flag is not known."""

        context = ComparisonContext(self.adapter, self.is_flag_on, self._engine_wrote_state())
        self.state_rules = build_state_comparison(engine, context)
        """How the engine answers `state:` selectors."""
        self.macros = MacroChanges(state, local, engine_follows_calls=self.state_rules.follows_macros)
        self.files = ProjectFiles(project, local.metadata)
        self.influences = Influences(self.macros.index)
        self.foreign_keys = ForeignKeys(state, local)

    def read_entries(self, unique_id: str) -> tuple[RawEntry, RawEntry]:
        """Return the state's entry and the local one. A foreign key to the same node is spelt alike in both."""
        old, new = self.state.entry(unique_id), self.local.entry(unique_id)
        self.foreign_keys.align(old, new)
        return old, new

    @cached_property
    def targets(self) -> Targets:
        """What the relations show of the targets for which the two were parsed."""
        return Targets(self.state, self.local, is_naming_edited=bool(self.macros.naming_edits))

    @cached_property
    def yaml_edits(self) -> "YamlEdits":
        """What the branch has edited in the project's YAML. Only a pair with a branch has this."""
        from manifest_guard.changes.yaml_edits import YamlEdits

        assert self.branch is not None
        return YamlEdits(self.branch)

    @property
    def is_retargeted(self) -> bool:
        """Whether the two were parsed for different targets."""
        return self.targets.differ

    @cached_property
    def has_other_line_endings(self) -> bool:
        """Whether one checkout has CRLF where the other has LF, as a sample of the models that differ shows."""
        old_nodes = self.state.nodes
        differing_models = (
            unique_id
            for unique_id, node in self.local.nodes.items()
            if node.type == "model" and unique_id in old_nodes and old_nodes[unique_id] is not node
        )
        for unique_id in islice(differing_models, _MOST_SAMPLED_MODELS):
            old, new = self.state.entry(unique_id)["raw_code"], self.local.entry(unique_id)["raw_code"]
            both_have_lines = "\n" in old and "\n" in new
            if both_have_lines and ("\r\n" in old) != ("\r\n" in new):
                return True
        return False

    def _is_flag_on_for(self, engine: Engine) -> bool:
        """Return the flag's value, or this engine's default if the value is not known."""
        if self.flag is None:
            return bool(engine.flag_rules.compare_unrendered)
        return self.flag

    def _engine_wrote_state(self) -> bool:
        """Return True if the very dbt that compares wrote the state.

        An engine is only a release line. The local manifest gives its exact version, if that line wrote it.
        """
        if self.local_writer and self.local_writer.line == self.engine.line:
            return writer_version(self.state.metadata) == writer_version(self.local.metadata)
        return bool(self.state_writer and self.state_writer.line == self.engine.line)


def _shows_flag_turned_off(manifest: ManifestIndex) -> bool:
    """Return True if a dbt that has the flag on by default wrote this manifest without it, as a sample shows."""
    writer = find_writer_engine(manifest.metadata)
    if not writer or writer.family != "v1" or not writer.flag_rules.compare_unrendered:
        return False
    root = manifest.metadata.get("project_name")
    computing_models = (
        node for node in manifest.nodes.values() if node.type == "model" and node.traits & COMPUTES_CONFIG
    )
    for node in islice(computing_models, _MOST_SAMPLED_MODELS):
        model = manifest.entry_of(node)
        # A package's model tells nothing, since the root project may override what it sets.
        if model.get("package_name") == root and _stores_argument_rendered(model):
            return True
    return False


def _stores_argument_rendered(model: RawEntry) -> bool:
    """Return True if the raw config holds the value of a computed argument. With the flag on, it holds the text."""
    first_call = next(find_config_calls(model["raw_code"]), None)
    if not first_call or not first_call.certain or model.get("language") == "python":
        return False
    raw_config = model["unrendered_config"]
    for key, argument in first_call.keywords.items():
        names = _COMPUTING_NAMES.intersection(words_of(argument))
        # Even with the flag on, a mapping that holds a computed value is stored rendered. So only plain values tell.
        is_plain = key in raw_config and not isinstance(raw_config[key], dict | list)
        if names and is_plain and not any(name in str(raw_config[key]) for name in names):
            return True
    return False
