"""The `inspect` command: chooses the survey that answers the question, and runs it over the manifest."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.inspect.config_values import ConfigSurvey, ConfigValues
from manifest_guard.commands.inspect.nodes import MatchedNodes, NodeSurvey
from manifest_guard.commands.inspect.overview import Overview, OverviewSurvey
from manifest_guard.commands.inspect.survey import NodePattern
from manifest_guard.commands.opening import check_manifest, resolve_engines
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.discovery import find_project
from manifest_guard.project.paths import find_configured_paths, holds_manifest
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.cosmos.scan import CosmosScan
from manifest_guard.rules.file import NOT_A_MANIFEST

_FILE_ENDINGS = (".json", ".gz")


class UnreadableManifest(NamedTuple):
    """The answer when there is nothing to show. The findings of `manifest` say why."""

    manifest: ManifestResult


Answer = Overview | MatchedNodes | ConfigValues | UnreadableManifest


def inspect_manifest(
    manifest: str | None = None,
    node: str | None = None,
    *,
    config: str | None = None,
    engines: Sequence[str] = (),
    project_dir: Path | None = None,
) -> Answer:
    """Return the values of `config` if it is given, or else the nodes that `node` names, or else an overview."""
    named_engines = resolve_engines(engines)
    manifest, node = _resolve_arguments(manifest, node, project_dir)
    survey = _choose_survey(node, config)
    with open_manifest(manifest) as file:
        result = check_manifest(file, named_engines, "local", [CosmosScan, lambda context: survey])
    if not survey.is_complete or any(finding.rule == NOT_A_MANIFEST.id for finding in result.findings):
        return UnreadableManifest(result)
    if isinstance(survey, NodeSurvey):
        return survey.build_answer(result, find_project(file.path, project_dir))
    return survey.build_answer(result)


def _resolve_arguments(manifest: str | None, node: str | None, project_dir: Path | None) -> tuple[str, str | None]:
    """Return the manifest and the node that are meant. In `inspect fct_sales`, the only argument is the node."""
    if manifest is None:
        return str(_find_target_path(project_dir)), node or None
    if node is None and _may_be_a_node(manifest):
        target_path = _find_target_path(project_dir)
        if holds_manifest(target_path):
            return str(target_path), manifest
    return manifest, node


def _find_target_path(project_dir: Path | None) -> Path:
    return find_configured_paths(find_project(None, project_dir)).target


def _may_be_a_node(argument: str) -> bool:
    """Return True if the argument is a bare name that leads to no manifest."""
    path = Path(argument)
    if argument == "-" or argument != path.name or argument.endswith(_FILE_ENDINGS):
        return False
    if path.is_dir():
        return not (path / "manifest.json").exists()
    return not path.exists()


def _choose_survey(node: str | None, config: str | None) -> ConfigSurvey | NodeSurvey | OverviewSurvey:
    pattern = None if node is None else NodePattern(node)
    if config is not None:
        return ConfigSurvey(config, pattern)
    if pattern:
        return NodeSurvey(pattern)
    return OverviewSurvey()
