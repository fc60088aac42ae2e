"""What the child process is told of a project and a node, which is all that a template can reach, and its reply."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from manifest_guard.manifest.entry import RawEntry
from manifest_guard.manifest.macros import Macro
from manifest_guard.sql.templates.rendering import Rendering

MOST_VARIANTS = 16
MOST_KEPT_PROJECTS = 8
"""A child that holds the facts of this many manifests forgets them all before it takes those of another."""
EVERY_VAR = "*"
"""In `RenderJob.hidden_vars`, this stands for all vars."""


class ProjectConfig(NamedTuple):
    """What rendering needs from `dbt_project.yml`, since no manifest holds it."""

    variables: Mapping[str, Mapping[str, Any]] = {}
    """The `vars` of the root project and of each package, by its name. One whose files are not at hand is left out."""
    dispatch: Mapping[str, Sequence[str]] | None = None
    """The search order of each macro namespace that has one. None if the project's files are not at hand."""
    unreadable: frozenset[str] = frozenset()
    """The projects that are left out of `variables` because their `vars.yml` is broken or past a limit."""


class TableName(NamedTuple):
    """Where a node's table is. An ephemeral model has only an identifier, that of its CTE."""

    database: str
    schema: str
    identifier: str


class TableColumns(NamedTuple):
    """What is known of a table that a template asks the warehouse about."""

    columns: Sequence[tuple[str, str]] | None
    """The name and the type of each column, or None if they are not all known. A type that is not known is empty."""
    layout: int = 0
    """A digest of what is known of the names, which differs whenever that does."""
    is_exact: bool = True
    """False if the table may have more columns than these, as when they come from a catalog."""
    exists: bool = True
    """False if the table may not be there at all."""


class ProjectFacts(NamedTuple):
    """All that is the same for each node of one manifest."""

    name: str
    adapter: str
    dbt_version: str
    macros: Mapping[str, Macro]
    tables: Mapping[str, TableName]
    config: ProjectConfig = ProjectConfig()
    given_vars: Mapping[str, Any] = {}
    """The vars of `--vars`."""
    target: str | None = None
    """The target's name, if the user gave it."""
    graph: Mapping[str, Mapping[str, RawEntry]] | None = None
    """The entries by section and id. They are large, so this is None until a template asks for them."""


class RenderJob(NamedTuple):
    """One template to render."""

    template: str
    package: str
    unique_id: str = ""
    """It is empty for a hook, which is rendered for no node in particular."""
    parents: Sequence[str] = ()
    """A parent's position here is the number in its placeholder."""
    entry: RawEntry | None = None
    may_be_incremental: bool = False
    is_parse: bool = False
    """Whether to render it as `dbt parse` does, with `execute` false."""
    hidden_vars: frozenset[str] = frozenset()
    """The vars to take for unknown, though their values are at hand."""
    hides_target: bool = False
    """Whether to take the target's name for unknown, though it was given."""
    started_at: datetime | None = None
    """The value of `run_started_at`, for a run that has taken place. Otherwise it is unknown."""
    most_variants: int = MOST_VARIANTS
    """If its conditions give more texts than this, only a sample of them is made."""
    tables: Mapping[str, TableColumns] = {}
    """The answers to what an earlier try has asked."""


class Questions(NamedTuple):
    """What a template has asked that the child was not told. The job is then sent again with the answers."""

    tables: frozenset[str]
    graph: bool


class Failure(NamedTuple):
    """Why a template could not be rendered."""

    reason: str
    """A phrase about the node, which quotes none of its code."""
    is_past_limit: bool = False


Answer = Rendering | Questions | Failure
"""What the child replies to a job."""


def find_named_nodes(unique_ids: Sequence[str], name: str, *, is_source: bool, package: str = "") -> list[str]:
    """Return those of the nodes that a `ref` or a `source` may mean.

    `name` is such as `orders`, `orders.v2` or, for a source, `till.receipts`. With no version it means any.
    """
    found = []
    for unique_id in unique_ids:
        kind, _, rest = unique_id.partition(".")
        its_package, _, its_name = rest.partition(".")
        is_named = its_name == name or (not is_source and its_name.rpartition(".v")[0] == name)
        if is_named and (kind == "source") == is_source and package in ("", its_package):
            found.append(unique_id)
    return found
