"""What `check` and `diff` say of a team's Cosmos DAGs."""

from collections.abc import Sequence
from typing import NamedTuple


class RenderedDag(NamedTuple):
    """The DAG that one `[[cosmos]]` table gives for a manifest."""

    name: str
    loads: bool
    """Whether Airflow imports it. If not, `tasks` and `edges` are None."""
    tasks: Sequence[str] | None = None
    """Airflow's task ids, sorted."""
    edges: Sequence[tuple[str, str]] | None = None
    """Each task with one that waits for it, sorted."""


class DagChange(NamedTuple):
    """How a change alters one DAG. Where either side fails to import, no task counts as added or removed.

    A DAG that one side's configuration lacks counts there as one that imports with no task.
    """

    name: str
    loaded: bool
    """Whether Airflow imports it from the state."""
    loads: bool
    added: Sequence[str] = ()
    removed: Sequence[str] = ()

    @property
    def differs(self) -> bool:
        """Whether it gains or loses a task, or starts or stops importing."""
        return bool(self.added or self.removed) or self.loaded != self.loads

    @property
    def breaks(self) -> bool:
        """Whether the change stops it from importing."""
        return self.loaded and not self.loads
