"""The `inspect` command: works out which question is asked, reads the manifest once, and has that question answered."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from manifest_guard.commands.inspect.answers import Answer, UnreadableManifest
from manifest_guard.commands.inspect.config_values import ConfigSurvey, make_config_table
from manifest_guard.commands.inspect.options import InspectOptions, require_one_question
from manifest_guard.commands.inspect.overview import OverviewSurvey
from manifest_guard.commands.inspect.survey import IndexSurvey, NodePattern, OpenedManifest, Survey
from manifest_guard.commands.opening import ScanFactory, check_manifest, read_metadata, resolve_engines
from manifest_guard.errors import GuardError
from manifest_guard.manifest.index import ManifestIndex, open_spool
from manifest_guard.manifest.reading import ManifestFile, open_manifest
from manifest_guard.project.discovery import find_project
from manifest_guard.project.paths import find_configured_paths, holds_manifest
from manifest_guard.results.check import ManifestResult
from manifest_guard.results.columns import ShowProgress
from manifest_guard.rules.cosmos.scan import CosmosScan
from manifest_guard.rules.file import NOT_A_MANIFEST

_FILE_ENDINGS = (".json", ".gz")


def inspect_manifest(options: InspectOptions, show_progress: ShowProgress) -> Answer:
    """Return the answer to the question that the options ask. With none, that is an overview."""
    manifest, node = _resolve_arguments(options.manifest, options.node, options.project_dir)
    options = options._replace(manifest=manifest, node=node)
    require_one_question(options)
    pattern = None if node is None else NodePattern(node)
    config_surveys = [ConfigSurvey(key, pattern) for key in dict.fromkeys(options.configs)]

    with ExitStack() as stack:
        file = stack.enter_context(open_manifest(manifest))
        # An overview, and a config with no selection, need nothing kept of each entry.
        overview = None if options.needs_index or config_surveys else OverviewSurvey()
        index = ManifestIndex(read_metadata(file), stack.enter_context(open_spool())) if options.needs_index else None
        surveys: list[Survey] = [*config_surveys, *filter(None, [overview])]
        if index:
            surveys.append(IndexSurvey(index))
        result = _run_surveys(file, surveys, options.engines)
        if not surveys[0].is_complete or any(finding.rule == NOT_A_MANIFEST.id for finding in result.findings):
            return UnreadableManifest(result)
        if overview:
            return overview.build_answer(result)

        selected = None
        if index:
            opened = OpenedManifest(result, index, file.path, find_project(file.path, options.project_dir))
            if options.select or options.exclude:
                from manifest_guard.commands.inspect.selecting import select_nodes

                selected = select_nodes(opened, options.select, options.exclude)
            if not config_surveys:
                return _answer_from_index(opened, options, pattern, selected, show_progress)
        values = [survey.build_answer(result, selected) for survey in config_surveys]
        if len(values) == 1:
            return values[0]
        return make_config_table(values, keeps_empty_rows=bool(pattern) or selected is not None)


def _run_surveys(file: ManifestFile, surveys: Sequence[Survey], engines: Sequence[str]) -> ManifestResult:
    def make_factory(survey: Survey) -> ScanFactory:
        return lambda context: survey

    return check_manifest(file, resolve_engines(engines), "local", [CosmosScan, *map(make_factory, surveys)])


def _answer_from_index(
    opened: OpenedManifest,
    options: InspectOptions,
    pattern: NodePattern | None,
    selected: set[str] | None,
    show_progress: ShowProgress,
) -> Answer:
    """Return the answer about the nodes or macros that were named, or about their columns."""
    from manifest_guard.commands.inspect.macros import describe_macros
    from manifest_guard.commands.inspect.nodes import describe_nodes, match_nodes

    chosen = selected
    if pattern:
        chosen = match_nodes(opened.manifest, pattern)
        macros = [] if chosen else list(filter(pattern.matches, opened.manifest.macros))
        if macros and options.asks_about_columns:
            raise GuardError(f"{pattern.text} is a macro, which has no columns")
        if macros:
            return describe_macros(opened, macros)
        if not chosen:
            names = [*opened.manifest.nodes, *opened.manifest.disabled_ids]
            names += [] if options.asks_about_columns else opened.manifest.macros
            raise pattern.explain_no_match(names, opened.result.path)
        if selected is not None:
            chosen &= selected

    from manifest_guard.commands.inspect.columns import ColumnQuestions

    questions = ColumnQuestions(opened, options, show_progress)
    if options.as_page:
        return questions.draw_page(chosen, is_selection=selected is not None)
    if options.columns:
        return questions.list_all(chosen)
    assert chosen is not None
    if options.column is not None:
        return questions.answer_one(chosen, options.column)
    return describe_nodes(opened, chosen, questions.list_columns)


def _resolve_arguments(manifest: str | None, node: str | None, project_dir: Path | None) -> tuple[str, str | None]:
    """Return the manifest and the node that are meant. In `inspect fct_sales`, the only argument is the node."""
    if manifest is None:
        return str(_find_target_path(project_dir)), node or None
    if node is None and manifest.endswith((".sql", ".py", ".csv")):
        raise GuardError(f"{manifest} is a file of the project. Give the node's name, or --select path:{manifest}.")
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
