"""Answering one `inspect`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.inspect.config_values import ConfigSurvey, ConfigValues
from manifest_guard.commands.inspect.nodes import MatchedNodes, NodeSurvey
from manifest_guard.commands.inspect.survey import NodePattern, Overview, OverviewSurvey
from manifest_guard.commands.opening import check_manifest
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.discovery import find_project
from manifest_guard.project.invocation import configured_paths, holds_manifest
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.cosmos.scan import CosmosScan
from manifest_guard.rules.file import NOT_A_MANIFEST

_FILE_ENDINGS = (".json", ".gz")


class Unreadable(NamedTuple):
    """The findings of `manifest` say why there is nothing to show."""

    manifest: ManifestResult


Answer = Overview | MatchedNodes | ConfigValues | Unreadable


def inspect(
    manifest: str | None = None,
    node: str | None = None,
    *,
    config: str | None = None,
    engines: Sequence[str] = (),
    project_dir: Path | None = None,
) -> Answer:
    """The values of `config` if it is given, else the nodes that `node` names, else an overview."""
    named = [resolve_engine(name) for name in dict.fromkeys(engines)]
    if manifest is None or (node is None and _may_be_a_node(manifest)):
        target = configured_paths(find_project(None, project_dir)).target
        if manifest is None or holds_manifest(target):
            manifest, node = str(target), node or manifest
    pattern = None if node is None else NodePattern(node)
    survey = (
        ConfigSurvey(config, pattern) if config is not None else NodeSurvey(pattern) if pattern else OverviewSurvey()
    )
    with open_manifest(manifest) as file:
        result = check_manifest(file, named, "local", [CosmosScan, lambda _: survey])
    if not survey.complete or any(finding.rule == NOT_A_MANIFEST.id for finding in result.findings):
        return Unreadable(result)
    if isinstance(survey, NodeSurvey):
        return survey.selection(result, find_project(file.path, project_dir))
    return survey.values(result) if isinstance(survey, ConfigSurvey) else survey.overview(result)


def _may_be_a_node(argument: str) -> bool:
    path = Path(argument)
    if argument == "-" or argument != path.name or argument.endswith(_FILE_ENDINGS):
        return False
    return not (path / "manifest.json" if path.is_dir() else path).exists()
