"""Renders one template in this process, with no child around it, for the tests that try thousands.

It also renders one with plain Jinja2 and real values, which is what dbt would write.
"""

import datetime
import itertools
import json
import re
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import NamedTuple

from jinja2.sandbox import SandboxedEnvironment

from manifest_guard.manifest.macros import Macro
from manifest_guard.sql.placeholders import UNKNOWN_TEXT
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.entries import Project
from manifest_guard.sql.templates.jobs import Failure, ProjectConfig, ProjectFacts, RenderJob, TableColumns, TableName
from manifest_guard.sql.templates.sandbox import Sandbox
from manifest_guard.sql.templates.worker import answer_job

PARENTS = ["model.shop.p", "model.shop.q"]
_TABLES = {unique_id: TableName("shop", "main", unique_id[-1]) for unique_id in (*PARENTS, "model.shop.m")}
_COLUMNS = {"model.shop.p": TableColumns([("a", ""), ("b", "")]), "model.shop.q": TableColumns(None)}
_ENTRY = {"name": "m", "config": {"materialized": "incremental"}}


@cache
def _sandbox():
    return Sandbox()


def render(template, *, macros=(), variables=None, adapter="duckdb", facts=(), **job):
    """Return the rendering of a model `m`, whose parent `p` has the columns a and b, and whose parent `q` has any.

    `macros` maps names, which may begin with a package, to definitions. Without `variables`, the project's files are
    not at hand. `facts` and `job` replace fields of `ProjectFacts` and `RenderJob`.
    """
    defined = {}
    for key, sql in dict(macros).items():
        package, _, name = key.rpartition(".")
        defined[f"macro.{package or 'shop'}.{name}"] = Macro(name, package or "shop", "", sql, [])
    config = ProjectConfig() if variables is None else ProjectConfig({"shop": variables}, {})
    project = Project(ProjectFacts("shop", adapter, "1.12.8", defined, _TABLES, config)._replace(**dict(facts)))
    usual = RenderJob(template, "shop", "model.shop.m", PARENTS, _ENTRY, may_be_incremental=True, tables=_COLUMNS)
    answer = answer_job(_sandbox(), project, usual._replace(**job))
    if isinstance(answer, Failure):
        raise UnreadableError(answer.reason)
    return answer


def list_texts(template, **options):
    """Return the SQL of each variant in order, with `?` for each unknown part."""
    return sorted({UNKNOWN_TEXT.sub("?", variant.sql) for variant in render(template, **options).variants})


class World(NamedTuple):
    """Real values for all that a manifest does not say."""

    environment: dict
    target: str
    rows: list
    """What `run_query` gives."""
    hour: int


WORLDS = [
    World({"A": first, "B": second}, target, rows, hour)
    for (first, second), (target, rows, hour) in itertools.product(
        (("", ""), ("a", "a"), ("b", ""), (" ", "b,a"), ("0", "a")),
        (("a", [], 0), ("b", ["a", "b"], 1), ("prod", [""], 2)),
    )
]


@lru_cache(maxsize=8)
def _compile_plainly(template):
    return SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).from_string(template)


def render_plainly(template, world=WORLDS[0]):
    """Return what plain Jinja2 writes in a world, or None if it raises an error."""
    try:
        return _compile_plainly(template).render(
            env_var=lambda name, default=None: world.environment.get(name, default),
            target={"name": world.target, "type": "duckdb", "threads": world.hour},
            run_query=lambda sql: list(world.rows),
            run_started_at=datetime.datetime(2020, 1, 1, world.hour),
            modules=SimpleNamespace(re=re, itertools=itertools, datetime=datetime),
            fromjson=json.loads,
            tojson=json.dumps,
            set=set,
            zip=zip,
        )
    except Exception:
        return None


def fits(text, rendering):
    """Return True if the text is one of the variants, space aside, where a placeholder stands for any text."""
    text = "".join(text.split())
    for variant in rendering.variants:
        known_parts = UNKNOWN_TEXT.split("".join(variant.sql.split()))
        if re.fullmatch(".*".join(map(re.escape, known_parts)), text):
            return True
    return False


def summarise(rendering):
    """Return all of a rendering that is compared between two manifests. Conditions count only if they matter."""
    texts = {variant.marked for variant in rendering.variants}
    if len(texts) > 1:
        texts = {(variant.marked, frozenset(variant.decisions)) for variant in rendering.variants}
    return texts, rendering.unknowns, rendering.assumed
