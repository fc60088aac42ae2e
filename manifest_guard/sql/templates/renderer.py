"""Renders the templates of one manifest: the plain ones here, and the others in the child process."""

import itertools
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, mapping, name_of, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.jobs import (
    Failure,
    ProjectConfig,
    ProjectFacts,
    Questions,
    RenderJob,
    TableColumns,
    TableName,
)
from manifest_guard.sql.templates.limits import LONGEST_TEMPLATE
from manifest_guard.sql.templates.plain import BUILT_IN_TESTS, render_built_in_test, render_plain
from manifest_guard.sql.templates.rendering import Rendering

EPHEMERAL_PREFIX = "__dbt__cte__"
"""dbt inlines an ephemeral model as a CTE whose name starts this way."""
# A macro that never ends would cost each of its callers the whole limit. So it is given up after this many of them,
# and all rendering is given up once the templates that were stopped have taken this long.
_MOST_STOPS_PER_MACRO = 3
_MOST_WASTED_SECONDS = 30
# A template may learn from one table's columns which table to ask about next.
_MOST_ROUNDS_OF_QUESTIONS = 20
# One part of a relation's name, in quotes or bare.
_NAME_PART = re.compile(r'"([^"]*)"|`([^`]*)`|\[([^\]]*)\]|([^."`\[\]]+)')
_LONGEST_RELATION_NAME = 1000
_NUMBERS = itertools.count()


class RenderSettings(NamedTuple):
    """What rendering needs that no manifest holds."""

    read_config: Callable[[], ProjectConfig] = ProjectConfig
    """Reads the project's files, which is done only once a template needs the child."""
    given_vars: Mapping[str, Any] | None = None
    """The vars of `--vars`, or None if that was not given."""
    target: str | None = None
    runs_jinja: bool = True
    """If false, only plain templates can be read."""


class Renderer:
    """A renderer of one manifest's templates."""

    def __init__(
        self, manifest: ManifestIndex, macro_index: MacroIndex, settings: RenderSettings, engine: ManifestIndex
    ) -> None:
        """dbt's own macros are taken from the manifest `engine`, so that another dbt version makes no difference."""
        self.settings = settings
        self._manifest = manifest
        self._macro_index = macro_index
        self._engine = engine
        self._number = next(_NUMBERS)
        self._stops_by_macro: Counter[str] = Counter()
        self._sound_macros: set[str] = set()
        self._wasted_seconds = 0.0

    def is_built_in_test(self, metadata: Mapping[str, Any], package: str) -> bool:
        """Return True for one of dbt's own generic tests, such as `unique`, that the project does not override."""
        name = metadata.get("name")
        if name not in BUILT_IN_TESTS or metadata.get("namespace") not in (None, "dbt"):
            return False
        return not self._is_overridden(f"test_{name}", package)

    def render(self, job: RenderJob, find_columns: Callable[[str], TableColumns]) -> Rendering:
        """Return each SQL text that a template can give, or raise UnreadableError."""
        if len(job.template) > LONGEST_TEMPLATE:
            raise UnreadableError("its SQL is too long")
        if plain := self._render_plain(job):
            return plain
        if not self.settings.runs_jinja:
            raise UnreadableError("its Jinja was not run")
        node = self._manifest.nodes.get(job.unique_id)
        macros = node.macros if node else []
        self._refuse_runaway(macros)

        from manifest_guard.sql.templates.process import run_job

        for _ in range(_MOST_ROUNDS_OF_QUESTIONS + 1):  # The last run has all its answers.
            facts = self._facts
            started = time.monotonic()
            answer = run_job(self._number, facts, job)
            if isinstance(answer, Rendering):
                self._sound_macros.update(macros)
                return answer
            if isinstance(answer, Failure):
                if answer.is_past_limit:
                    self._stops_by_macro.update(set(macros))
                    self._wasted_seconds += time.monotonic() - started
                raise UnreadableError(answer.reason)
            job = self._answer(answer, job, find_columns)
        raise UnreadableError("its Jinja asks about too many tables in turn")

    def _render_plain(self, job: RenderJob) -> Rendering | None:
        """Return the rendering of a template that needs no Jinja to be run, or None."""
        if any(self._macro_index.find(name, job.package, self._macro_index.project) for name in ("ref", "source")):
            return None
        entry = job.entry or {}
        test = mapping(entry.get("test_metadata"))
        if not test:
            return render_plain(job.template, job.parents)
        has_own_filter = entry["config"].get("where") and self._is_overridden("get_where_subquery", job.package)
        if self.is_built_in_test(test, job.package) and not has_own_filter:
            return render_built_in_test(test, entry["config"], job.parents)
        return None

    def _is_overridden(self, name: str, package: str) -> bool:
        index = self._macro_index
        return bool(index.find(name, package, index.project) or index.find_implementations(name))

    def _refuse_runaway(self, macros: Collection[str]) -> None:
        """Raise UnreadableError if a template with these macros would most likely be stopped, as others were."""
        if self._wasted_seconds > _MOST_WASTED_SECONDS:
            raise UnreadableError("its Jinja was not run, since that of too many others had to be stopped")
        for macro_id in macros:
            if self._stops_by_macro[macro_id] >= _MOST_STOPS_PER_MACRO and macro_id not in self._sound_macros:
                raise UnreadableError(f"it calls {name_of(macro_id)}, which had to be stopped in other nodes")

    def _answer(self, questions: Questions, job: RenderJob, find_columns: Callable[[str], TableColumns]) -> RenderJob:
        """Return the job with the answers to what its template has asked."""
        if questions.graph and self._facts.graph is None:
            self._facts = self._facts._replace(graph=self._read_graph())
            self._number = next(_NUMBERS)
        answers = {unique_id: find_columns(unique_id) for unique_id in sorted(questions.tables)}
        return job._replace(tables={**job.tables, **answers})

    def _read_graph(self) -> dict[str, dict[str, RawEntry]]:
        sections = ("nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries")
        graph: dict[str, dict[str, RawEntry]] = {section: {} for section in sections}
        for unique_id, node in self._manifest.nodes.items():
            if node.section in graph:
                graph[node.section][unique_id] = self._manifest.entry(unique_id)
        return graph | {"groups": self._manifest.groups}

    @cached_property
    def _facts(self) -> ProjectFacts:
        manifest, index = self._manifest, self._macro_index
        macros = dict(manifest.macros)
        macros |= {key: macro for key, macro in self._engine.macros.items() if macro.package in index.built_in_packages}
        tables = {}
        for unique_id, node in manifest.nodes.items():
            if node.enabled and (node.type in RELATION_KINDS or node.type == "source"):
                tables[unique_id] = self._name_table(unique_id)
        return ProjectFacts(
            name=index.project,
            adapter=index.adapter,
            dbt_version=text(self._engine.metadata.get("dbt_version")),
            macros=macros,
            tables=tables,
            config=self.settings.read_config(),
            given_vars=self.settings.given_vars or {},
            target=self.settings.target,
        )

    def _name_table(self, unique_id: str) -> TableName:
        """Return where a node's table is. A source's `relation_name` may be a file, so its own fields are read."""
        node = self._manifest.nodes[unique_id]
        if node.type == "source":
            entry = self._manifest.entry(unique_id)
            return TableName(text(entry.get("database")), text(entry.get("schema")), text(entry.get("identifier")))
        return name_table(unique_id, node.relation)


def name_table(unique_id: str, relation: str) -> TableName:
    """Return the parts of a `relation_name`, without quotes. A node that has none gets the name of dbt's CTE for it."""
    parts = ["".join(groups) for groups in _NAME_PART.findall(relation[-_LONGEST_RELATION_NAME:])]
    if not parts:
        parts = [EPHEMERAL_PREFIX + name_of(unique_id).replace(".", "_")]
    return TableName(*["", "", *parts][-3:])
