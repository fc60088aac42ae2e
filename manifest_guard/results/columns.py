"""What `inspect` finds out about one column, and about all the columns of many nodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from manifest_guard.findings import Source
from manifest_guard.results.impact import BrokenNode, DoubtKind
from manifest_guard.results.project_map import Evidence, NodeColumn

CanDrop = Literal["yes", "no", "unknown"]
ShowProgress = Callable[[str, int, int], None]
"""Takes what is being done, how many nodes are done, and how many there are."""


class DropDoubt(NamedTuple):
    """A node that keeps a column from being called safe to drop, though it is not known to break."""

    unique_id: str
    kind: DoubtKind | Literal["exposure", "public_model", "stale"]
    reason: str

    @property
    def is_outside_project(self) -> bool:
        """Whether the doubt is about readers that no manifest shows."""
        return self.kind in ("exposure", "public_model")


class Reader(NamedTuple):
    """A node that would fail without a column."""

    unique_id: str
    source: Source | None
    through: str = ""
    """The parent from which it reads the column, if a `*` has passed it on to there."""
    outputs: Sequence[str] = ()
    """Its own columns that the column goes into."""
    uses: Sequence[str] = ()
    """Its other uses for the column, such as "a filter" or "its unique_key"."""
    is_own_test: bool = False


class Reached(NamedTuple):
    """A column downstream. With no name, it is a node whose rows are decided, or an exposure."""

    unique_id: str
    column: str | None


class ColumnAnswer(NamedTuple):
    """All that is known of one column."""

    unique_id: str
    name: str
    source: Source | None
    """The place that defines it."""
    origins: Sequence[NodeColumn]
    """Every column upstream whose values go into it, the nearest first."""
    readers: Sequence[Reader]
    reaches: Sequence[Reached]
    breaks: Sequence[BrokenNode]
    """All that dropping it would break, but for its own tests. That includes contracts, configs and production."""
    doubts: Sequence[DropDoubt]
    untraced: Mapping[str, str]
    """The nodes at which `origins` or `reaches` may be wrong or go on unseen, each with the reason."""
    carriers: Sequence[str] = ()
    """The nodes below that would lose it too, since a `*` passes it on."""
    exposure_labels: Mapping[str, str] = {}
    """What to call each exposure that it reaches, such as "dashboard weekly_report (Finance)"."""

    @property
    def can_drop(self) -> CanDrop:
        """Whether the column can be dropped. Doubt never gives `yes`."""
        if self.breaks:
            return "no"
        return "unknown" if self.doubts else "yes"


class ListedColumn(NamedTuple):
    """One of a node's columns."""

    key: str
    name: str
    evidence: Evidence
    is_documented: bool


class NodeColumns(NamedTuple):
    """The columns of one node, as far as they are known."""

    columns: Sequence[ListedColumn]
    hidden_by: str = ""
    """Why it may have more columns. It is empty if they are all known."""
    untraced: str = ""
    """Why it may read more of its parents than is seen."""
    culprits: frozenset[str] = frozenset()
    """The macros, sources and unreadable nodes behind those two, which may lie further up."""
    unused: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """The names of the columns that it has."""
        return [column.name for column in self.columns if column.evidence != "missing"]

    @property
    def missing(self) -> list[str]:
        """The names that its YAML documents, and its SQL does not give."""
        return [column.name for column in self.columns if column.evidence == "missing"]
