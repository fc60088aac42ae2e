"""What can go wrong with a kept relation, and the run that settles it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from manifest_guard.findings import Severity
from manifest_guard.impact.break_lines import LineClue

Weight = Literal["note", "warning", "doubt", "break"]
"""How bad a trouble is. A `doubt` is a warning that also leaves the node unchecked, since its run may fail."""

Causes = int
"""A set of kept nodes, with a bit for each. In a long chain, a set of ids for each link would grow with the square."""


class FailingReader(NamedTuple):
    """A node that passes in CI, and fails while a table in production lacks a column."""

    unique_id: str
    parent: str
    """The table that it reads, which may only pass the lack on."""
    key: str
    clue: LineClue
    """Where it names the column."""


class Trouble(NamedTuple):
    """One way in which a normal run leaves a kept relation otherwise than a first build would."""

    weight: Weight
    message: str
    """What differs and what comes of it, such as "column tax added: the table silently goes without it"."""
    advice: str = ""
    """A sentence on how to avoid it."""
    needs_rebuild: bool = True
    """False if the run itself does all that a rebuild would."""
    alteration: str = ""
    """What to do to a table that is never rebuilt, such as "add the column tax"."""
    clue: LineClue = LineClue("")
    """For a break, where the node's own code causes it."""
    readers: Sequence[FailingReader] = ()
    """The nodes that fail, if the relation's own run does not."""
    stale_causes: Causes = 0
    """The kept nodes above it whose old columns decide whether it has this trouble."""
    is_deferred: bool = False
    """Whether it has the trouble only once those nodes have their new columns."""


class Concern(NamedTuple):
    """A trouble as it is reported. Nodes that have the same one share a finding."""

    remedy: Literal["build twice", "refresh", "reload", "alter"]
    """A seed's refresh is a `reload`. A snapshot, or a node with `full_refresh: false`, has `alter` instead."""
    message: str
    severity: Severity = "warning"
    advice: str = ""
    needs_run: bool = True
    """Whether the plan must have the node built twice or refreshed."""
    is_break: bool = False


NodesByConcern = Mapping[Concern, list[str]]
"""Each concern, with the nodes that have it."""


class RunNeeds(NamedTuple):
    """The models that need a second build in CI, and the models and seeds that need a full refresh in production."""

    build_twice: list[str]
    full_refresh: list[str]
    seed_refresh: list[str]


def list_run_needs(concerns: NodesByConcern) -> RunNeeds:
    """Return the nodes that need each kind of extra run."""
    nodes: dict[str, set[str]] = {"build twice": set(), "refresh": set(), "reload": set()}
    for concern, unique_ids in concerns.items():
        if concern.needs_run:
            nodes[concern.remedy].update(unique_ids)
    return RunNeeds(sorted(nodes["build twice"]), sorted(nodes["refresh"]), sorted(nodes["reload"]))
