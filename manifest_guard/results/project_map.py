"""A project's nodes and columns with the ways between them, as the HTML page draws them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Source

Evidence = Literal["code", "catalog", "readers", "yaml", "missing"]
"""How a column is known.

code      The node's SQL, or a seed's header, gives it.
catalog   The catalog lists it.
readers   The node's columns are not all known, and another node reads this one from it.
yaml      The node's columns are not all known, and its YAML documents this one.
missing   Its YAML documents it, but its SQL certainly does not give it.
"""


class NodeColumn(NamedTuple):
    """One column of one node."""

    unique_id: str
    name: str


class MappedColumn(NamedTuple):
    """A column, with those of the node's parents whose values go into it."""

    name: str
    evidence: Evidence
    inputs: Sequence[NodeColumn] = ()
    is_starred: bool = False
    """Whether a `*` passes it on, so that the node's SQL never names it."""
    is_unused: bool = False
    """Whether it can be dropped from a model that has children. False also where that was not worked out."""


class Reading(NamedTuple):
    """What a node does with a parent's column, besides passing it on by `*`."""

    column: NodeColumn
    source: Source | None
    """The first place that names it, if that is found. Its `excerpt` is SQL or YAML, which may hold a secret."""
    decides_rows_in: Sequence[str] = ()
    """The steps in which it decides the node's rows, such as "a filter" or "a join"."""


class MappedNode(NamedTuple):
    """A model, seed, snapshot, source, test, exposure or part of the semantic layer."""

    unique_id: str
    parents: Sequence[str]
    """Each is in the map."""
    file: str = ""
    materialized: str = ""
    is_public: bool = False
    owner: str = ""
    """For an exposure."""
    is_read: bool = False
    """Whether its columns were looked for. The map of a `diff` reads only the nodes that the change is near."""
    columns: Sequence[MappedColumn] = ()
    readings: Sequence[Reading] = ()
    hidden_by: str = ""
    """Why it may have more columns than are listed, such as "it selects * from the source raw.orders"."""
    untraced: str = ""
    """Why it may read more than is listed, such as "it is a Python model"."""
    code: str = ""
    """Its template. This and `config` may hold secrets, so they are filled only under `--show-values`."""
    config: Mapping[str, Any] = {}
    """The configs that the project sets."""


class ProjectMap(NamedTuple):
    """Every enabled node of one manifest. Each `NodeColumn` in it is among the `columns` of its node."""

    metadata: Mapping[str, Any]
    """The manifest's own."""
    nodes: Mapping[str, MappedNode]
    focus: Sequence[str] = ()
    """The nodes that `inspect` was asked about, if any. The page opens on them."""
    focus_column: str = ""
