"""Answers the questions of `inspect` that take reading SQL: `--column`, `--columns`, and the page."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.columns.census import Census
from manifest_guard.columns.dropping import Dropper
from manifest_guard.columns.lineage import Lineage
from manifest_guard.columns.mapping import map_project
from manifest_guard.columns.question import answer_column, find_key
from manifest_guard.columns.unused import find_unused
from manifest_guard.commands.diff.freshness import ParsedFiles
from manifest_guard.commands.diff.options import make_render_options
from manifest_guard.commands.inspect.answers import AllColumns, OneColumn, Page
from manifest_guard.commands.inspect.options import InspectOptions
from manifest_guard.commands.inspect.survey import OpenedManifest
from manifest_guard.config.keys import parse_vars
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import find_targets
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import RELATION_KINDS, TABLE_KINDS, kind_of
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.results.columns import DropDoubt, NodeColumns, ShowProgress
from manifest_guard.rules.state import MANIFEST_STALE
from manifest_guard.rules.state.staleness import check_staleness
from manifest_guard.sql.introspection import InferringProject
from manifest_guard.sql.templates.renderer import RenderSettings
from manifest_guard.words import join_some, short_name


class ColumnQuestions:
    """One manifest, ready for questions about its columns. Nothing is read until one is asked."""

    def __init__(self, opened: OpenedManifest, options: InspectOptions, show_progress: ShowProgress) -> None:
        self._opened = opened
        self._options = options
        self._show_progress = show_progress
        self._files = ProjectFiles(opened.project, opened.manifest.metadata)

    def list_columns(self, unique_id: str) -> NodeColumns | None:
        """Return the columns of one node, or None if it is disabled or of a kind that has none."""
        if kind_of(unique_id) not in TABLE_KINDS or not self._lineage.project.has(unique_id):
            return None
        return self._census.of(unique_id)

    def answer_one(self, chosen: Collection[str], name: str) -> OneColumn:
        """Return all that is known of a column of the one node that was named."""
        unique_id = self._choose_one(chosen)
        answer = answer_column(self._lineage, self._dropper, self._files, unique_id, name)
        if self._stale:
            reason = f"{self._stale.message}, so run `dbt parse`"
            answer = answer._replace(doubts=[DropDoubt(unique_id, "stale", reason), *answer.doubts])
        return OneColumn(self._opened.result, answer)

    def list_all(self, chosen: Collection[str] | None) -> AllColumns:
        """Return the columns of these nodes, or else of all that dbt builds, with the unused ones."""
        kinds = RELATION_KINDS if chosen is None else TABLE_KINDS
        unique_ids = self._keep_enabled(self._opened.manifest.nodes if chosen is None else chosen, kinds)
        self._lineage.trace_all(unique_ids)
        nodes = {unique_id: self._census.of(unique_id) for unique_id in unique_ids}
        for unique_id, keys in self._find_unused(unique_ids).items():
            listed = nodes[unique_id]
            nodes[unique_id] = listed._replace(unused=[column.name for column in listed.columns if column.key in keys])
        return AllColumns(self._opened.result, nodes, self._stale)

    def draw_page(self, chosen: Collection[str] | None, *, is_selection: bool) -> Page:
        """Return the map of the project. With a selection, only the columns in and beside it are read."""
        focus = sorted(filter(self._lineage.project.has, chosen or ()))
        focus_column = ""
        if self._options.column is not None:
            focus = [self._choose_one(chosen or ())]
            key = find_key(self._lineage, focus[0], self._census.of(focus[0]), self._options.column)
            focus_column = self._lineage.spell(focus[0], key)

        wanted = focus if is_selection else list(filter(self._lineage.project.has, self._opened.manifest.nodes))
        readers = set(wanted).union(*(self._lineage.graph.children.get(unique_id, ()) for unique_id in wanted))
        self._lineage.trace_all(readers)
        unused = self._find_unused(wanted)
        project_map = map_project(
            self._lineage, self._census, self._files, readers, unused, with_values=self._options.show_values
        )
        return Page(self._opened.result, project_map._replace(focus=focus, focus_column=focus_column))

    def _find_unused(self, unique_ids: Collection[str]) -> dict[str, set[str]]:
        if self._stale:
            return {}
        keys_by_model = {}
        for model in self._keep_enabled(unique_ids, ["model"]):
            keys_by_model[model] = [each.key for each in self._census.of(model).columns if each.evidence != "missing"]
        return find_unused(self._lineage, self._dropper, keys_by_model)

    def _keep_enabled(self, unique_ids: Collection[str], kinds: Collection[str]) -> list[str]:
        return sorted(node for node in unique_ids if kind_of(node) in kinds and self._lineage.project.has(node))

    def _choose_one(self, chosen: Collection[str]) -> str:
        """Return the one node that is meant. As in a `ref`, a name means no source, and a model's latest version."""
        candidates = self._keep_enabled(chosen, RELATION_KINDS) or self._keep_enabled(chosen, ["source"])
        if len(candidates) > 1:
            entries = {unique_id: self._opened.manifest.entry(unique_id) for unique_id in candidates}
            candidates = [
                unique_id
                for unique_id, entry in entries.items()
                if str(entry.get("version")) == str(entry.get("latest_version"))
            ] or candidates
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise GuardError(f"--column needs one node, but {len(candidates):,} match: {join_some(candidates, 5)}")
        if disabled := [unique_id for unique_id in sorted(chosen) if kind_of(unique_id) in TABLE_KINDS]:
            raise GuardError(f"{short_name(disabled[0])} is disabled, so dbt records nothing that reads it")
        raise GuardError("--column needs a model, a seed, a snapshot or a source, and none matches")

    @cached_property
    def _settings(self) -> Settings:
        """The configuration that `diff` would use, with the options laid over it."""
        options = self._options
        [target] = find_targets([self._opened.file], options.project_dir, options.config_file)
        return target.settings.override(
            vars=None if options.vars is None else parse_vars(options.vars),
            target=options.target,
            catalog=None if options.catalog is None else Path(options.catalog),
        )

    @cached_property
    def _lineage(self) -> Lineage:
        folder = None if self._options.manifest == "-" else self._opened.file.parent
        rendering = make_render_options(self._settings, folder)
        settings = RenderSettings(self._files.read_render_config, rendering.given_vars, rendering.target)
        project = InferringProject(
            self._opened.manifest, None, self._files.read_first_line, settings=settings, catalog=rendering.catalog
        )
        return Lineage(project, self._show_progress)

    @cached_property
    def _census(self) -> Census:
        return Census(self._lineage)

    @cached_property
    def _dropper(self) -> Dropper:
        return Dropper(self._lineage, self._opened.engine, self._opened.project)

    @cached_property
    def _stale(self) -> Finding | None:
        """The finding that the project has changed since the manifest was written, unless that rule is off."""
        opened = self._opened
        if not opened.project or self._settings.severity.get(MANIFEST_STALE.id) == "off":
            return None
        invocation = make_bare_invocation(opened.project, opened.engine)
        findings = check_staleness(opened.file, invocation, ParsedFiles(opened.manifest, invocation))
        return next((finding for finding in findings if finding.severity != "note"), None)
