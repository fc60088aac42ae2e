"""What a change does to the columns and rows of each node, what it breaks, whom it reaches, and what is unchecked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from manifest_guard.findings import Source

DoubtKind = Literal[
    "sql", "jinja", "name", "type", "query", "config", "seed", "production", "target", "env_var", "var", "branch"
]

_BUILD = "build it in CI, with what reads it"
_COMPILE = "compare two manifests from dbt compile"
_REMEDIES: dict[DoubtKind, str] = {
    "sql": _BUILD,
    "jinja": f"{_BUILD}; two manifests from dbt compile may show the SQL",
    "name": "build it in CI, since only the warehouse can confirm the name",
    "type": _BUILD,
    "query": _BUILD,
    "config": _BUILD,
    "seed": "run diff with --base, where the project's files are, and check the seed's header",
    "production": "run it in CI on a dbt clone of production's relations",
    "target": "parse with production's target, and compare again",
    "env_var": _COMPILE,
    "branch": "rebase, and compare again",
    "var": "add --base, or use a state from dbt build, or build the readers of any var that you changed",
}


class UncheckedNode(NamedTuple):
    """A node at which doubt starts. The nodes below it inherit the doubt, and are not listed."""

    unique_id: str
    kind: DoubtKind
    reason: str
    """A phrase about the node, such as "it is a Python model". It holds names, never values or SQL."""
    consumer: str | None = None
    """The name of the other project, if the node is in one."""

    @property
    def remedy(self) -> str:
        """What the user can do to settle the doubt."""
        return _REMEDIES[self.kind]


Effect = Literal["none", "columns", "rows", "unknown"]
BreakKind = Literal[
    "column",
    "ambiguous",
    "parent",
    "union",
    "contract",
    "table",
    "grouping",
    "position",
    "duplicate",
    "syntax",
    "type",
    "macro",
    "partitions",
    "fixture",
    "refresh",
    "alter",
]
PRODUCTION_BREAKS = ("refresh", "alter")
"""The kinds of break that only production meets, named after what cures each."""


class Phrase(NamedTuple):
    """One part of the reason for a node's effect. It holds names, never values or SQL."""

    text: str
    is_about_rows: bool = False
    """Whether it says why the rows differ."""
    is_inherited: bool = False
    """Whether it speaks of something that the node reads, and not of the node itself."""
    configs: Sequence[str] = ()
    """The configs that it names."""

    def __str__(self) -> str:
        return f"rows: {self.text}" if self.is_about_rows else self.text


class NodeImpact(NamedTuple):
    """What a change does to one node.

    `none` is a proof that its query gives the same columns, order, types and rows. `columns` means the same rows, of
    which only the named columns (or their order) differ. With `rows` any row may differ, and with `unknown` anything
    may. A data or unit test is `none` if it is the same test and reads nothing that differs.
    """

    effect: Effect
    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    changed: Sequence[str] = ()
    renamed: Mapping[str, str] = {}
    """From a name in `removed` to the name in `added` that has the same definition."""
    phrases: Sequence[Phrase] = ()
    """The parts of `reason`. Where the rows differ, the first says why."""
    edited: bool = False
    """Whether the node itself differs, and not only what it reads."""
    understood: bool = True
    """False if its own SQL could not be read, or has opaque Jinja that leaves the effect or a break in doubt."""
    reworded: bool = False
    """For `none`: its SQL has other words, and only the warehouse can say that they are valid."""

    @property
    def reason(self) -> str:
        """A few words for people, such as "order_total renamed to total"."""
        return "; ".join(map(str, self.phrases))


class BrokenNode(NamedTuple):
    """A node that will fail, in CI or only in production, or whose run writes values into the wrong columns."""

    unique_id: str
    parent: str
    """What it reads. The node itself if the fault lies within it, or in its contract."""
    column: str | None
    """None if the whole parent is gone, or no single column is at fault."""
    kind: BreakKind = "column"
    origin: str | None = None
    """The node that lost the column, which may lie above `parent`. None if it never had it.

    For a break in production, it is the relation to refresh or to alter.
    """
    renamed_to: str | None = None
    source: Source | None = None
    consumer: str | None = None
    """The name of the other project, if the node is in one."""
    problem: str = ""
    """What is wrong, where the kind and the column do not say it all.

    For a contract it is said of the column, such as "is in the SQL, but not declared". Otherwise it is said of the
    node, such as "groups by an aggregate". For a break in production it is the whole message.
    """
    named_in: str = ""
    """Where the node names the column, if not in its query, such as "its unique_key"."""
    metrics: Sequence[str] = ()
    """For a part of the semantic layer, the metrics that it reaches."""


class AffectedNode(NamedTuple):
    """Something outside the models' own SQL that a changed column or row reaches."""

    unique_id: str
    kind: Literal["exposure", "public_model", "group", "semantic_model", "consumer"]
    name: str
    type: str = ""
    """For an exposure, such as "dashboard". For a consumer's node, the name of its project."""
    owner: str = ""
    through: Sequence[str] = ()
    """The changed nodes that it reads, is or holds."""


@dataclass(frozen=True)
class Impact:
    """What a change does to the whole project, and to the consumers that were named."""

    nodes: Mapping[str, NodeImpact] = field(default_factory=dict)
    """Each changed node that is enabled in the local manifest, and each one downstream, by unique id."""
    broken: Sequence[BrokenNode] = ()
    affected: Sequence[AffectedNode] = ()
    full_refresh: Sequence[str] = ()
    """Models whose relation in production is wrong, or stops the run, until it is rebuilt."""
    build_twice: Sequence[str] = ()
    """Incremental models with code that a first build never runs, and that changed or reads what did."""
    fail_until_refresh: Sequence[str] = ()
    """Nodes that pass in CI, but break in production until the plan's refresh is done."""
    unchecked: Sequence[UncheckedNode] = ()
    """Where doubt starts. A node is listed once, and once more if it reads a var."""

    @property
    def not_understood(self) -> list[str]:
        """The models and snapshots that the change reaches and that were not understood."""
        built = ("model.", "snapshot.")
        return [key for key, node in self.nodes.items() if not node.understood and key.startswith(built)]
