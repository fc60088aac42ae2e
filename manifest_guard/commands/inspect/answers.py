"""What `inspect` can answer. Each kind of answer has the manifest's own result, for the engines that load it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manifest_guard.commands.inspect.config_values import ConfigTable, ConfigValues
from manifest_guard.commands.inspect.nodes import MatchedNodes
from manifest_guard.commands.inspect.overview import Overview
from manifest_guard.findings import Finding
from manifest_guard.results.check import ManifestResult
from manifest_guard.results.columns import ColumnAnswer, NodeColumns
from manifest_guard.results.project_map import ProjectMap


class UnreadableManifest(NamedTuple):
    """The answer when there is nothing to show. The findings of `manifest` say why."""

    manifest: ManifestResult


class InspectedMacro(NamedTuple):
    """A macro, with what it calls and what calls it."""

    unique_id: str
    file: str
    calls: Sequence[str]
    """The macros that it calls itself."""
    callers: Mapping[str, str | None]
    """The macros and nodes that run it. Each has the macro through which it does, or None if it calls this one."""
    is_called_by_dbt: bool
    """Whether it is one of dbt's own, or takes the place of one, so that dbt may run it for any node."""


class MatchedMacros(NamedTuple):
    """The macros that a pattern matches."""

    manifest: ManifestResult
    macros: Sequence[InspectedMacro]


class OneColumn(NamedTuple):
    """The answer to `--column`."""

    manifest: ManifestResult
    column: ColumnAnswer


class AllColumns(NamedTuple):
    """The answer to `--columns`."""

    manifest: ManifestResult
    nodes: Mapping[str, NodeColumns]
    stale: Finding | None
    """Why the manifest may not show the project as it is. No column is then called unused."""

    @property
    def models(self) -> dict[str, NodeColumns]:
        """The models among the nodes."""
        return {unique_id: listed for unique_id, listed in self.nodes.items() if unique_id.startswith("model.")}

    @property
    def known(self) -> int:
        """How many of the models have no column but those that are listed."""
        return sum(not listed.hidden_by for listed in self.models.values())

    @property
    def traced(self) -> int:
        """How many of the models read nothing but what is seen."""
        return sum(not listed.untraced for listed in self.models.values())

    def list_hidden_models(self) -> dict[str, list[str]]:
        """Return each macro, source or node that hides something, with the models in which it does, the most first."""
        hidden: dict[str, list[str]] = {}
        for unique_id, listed in self.models.items():
            for culprit in listed.culprits:
                hidden.setdefault(culprit, []).append(unique_id)
        return dict(sorted(hidden.items(), key=lambda item: (-len(item[1]), item[0])))


class Page(NamedTuple):
    """What `--format html` draws."""

    manifest: ManifestResult
    project_map: ProjectMap


Answer = (
    Overview
    | MatchedNodes
    | MatchedMacros
    | ConfigValues
    | ConfigTable
    | OneColumn
    | AllColumns
    | Page
    | UnreadableManifest
)
