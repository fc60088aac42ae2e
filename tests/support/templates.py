"""Renders one template in this process, with no child around it, for the tests that try thousands."""

from functools import cache

from manifest_guard.manifest.macros import Macro
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.entries import Project
from manifest_guard.sql.templates.jobs import Failure, ProjectConfig, ProjectFacts, RenderJob, TableColumns, TableName
from manifest_guard.sql.templates.sandbox import Sandbox
from manifest_guard.sql.templates.worker import answer_job

PARENTS = ["model.shop.p", "model.shop.q"]
_TABLES = {unique_id: TableName("shop", "main", unique_id[-1]) for unique_id in (*PARENTS, "model.shop.m")}
_COLUMNS = {"model.shop.p": TableColumns([("a", ""), ("b", "")]), "model.shop.q": TableColumns(None)}


@cache
def _sandbox():
    return Sandbox()


def render(template, *, macros=(), variables=None, adapter="duckdb", **job):
    """Return the rendering of a model `m`, whose parent `p` has the columns a and b, and whose parent `q` has any.

    `macros` maps names to definitions. Without `variables`, the project's files are not at hand.
    """
    defined = {f"macro.shop.{name}": Macro(name, "shop", "", sql, []) for name, sql in dict(macros).items()}
    config = ProjectConfig() if variables is None else ProjectConfig({"shop": variables}, {})
    project = Project(ProjectFacts("shop", adapter, "1.12.8", defined, _TABLES, config))
    entry = {"name": "m", "config": {"materialized": "incremental"}}
    job = RenderJob(template, "shop", "model.shop.m", PARENTS, entry, may_be_incremental=True, tables=_COLUMNS, **job)
    answer = answer_job(_sandbox(), project, job)
    if isinstance(answer, Failure):
        raise UnreadableError(answer.reason)
    return answer
