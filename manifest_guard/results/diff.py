"""What `diff` returns: the public outcome with its plan, and the details that only the reporters need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding
from manifest_guard.results import Outcome
from manifest_guard.results.changes import Break, Change, Reason, Status
from manifest_guard.results.dags import DagChange
from manifest_guard.results.impact import Impact, NodeImpact
from manifest_guard.results.project_map import ProjectMap


@dataclass(frozen=True)
class Plan:
    """What a CI job should run for a change.

    Each list of arguments is for dbt. For no nodes it is `--select package:nothing-to-build`, never empty.
    """

    build: Sequence[str] = field(repr=False)
    """The job's selection with the changes that dbt misses, less `skipped`."""
    args: Sequence[str]
    """`dbt ls` with these lists exactly `build`."""
    build_twice: Sequence[str]
    """Incremental models with code that a first build never runs."""
    build_twice_args: Sequence[str]
    full_refresh: Sequence[str]
    """Incremental models, materialized views and the like to rebuild in production after the merge."""
    full_refresh_args: Sequence[str]
    """For `dbt run --full-refresh`. They never select a model that is not in `full_refresh`."""
    seed_refresh: Sequence[str] = ()
    """Seeds whose tables must be made anew in production after the merge."""
    seed_refresh_args: Sequence[str] = ("--select", "package:nothing-to-build")
    """For `dbt seed --full-refresh`."""
    refresh_commands: Sequence[Sequence[str]] = ()
    """The arguments of each dbt command that the refreshes take, in order. Some build what a refreshed model reads."""
    added: Sequence[str] = field(default=(), repr=False)
    """In `build`, and not in the job's own selection."""
    skipped: Sequence[str] = field(default=(), repr=False)
    """What `--skip-unaffected` left out."""
    kept: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The models that it builds though their query gives the same result, each with the reason."""


# Matched by `state:modified`; a real change that it leaves out; or one that leaves nothing to run.
SelectionStatus = Literal["selected", "missed", "quiet"]


class ChangeGroup(NamedTuple):
    """Changes with the same status, kind and cause."""

    selection_status: SelectionStatus
    changes: Sequence[Change]


class Successor(NamedTuple):
    """The added node that takes the place of a removed one."""

    unique_id: str
    reasons: Sequence[Reason] = ()
    """What else differs: its code, or a test's arguments."""
    follows: bool = False
    """Whether it is a test that is new only because what it tests was renamed."""


class TestSubject(NamedTuple):
    """What an added or removed test is about."""

    parents: Sequence[str]
    label: str
    """For a generic test, such as "not_null on orders.id". Its own name may be cut, or end in a hash."""


class PackageChange(NamedTuple):
    """A package that was installed, upgraded or removed, with the macros of it that differ."""

    status: Status
    macros: Mapping[str, Status]
    called: Sequence[str]
    """Those of `macros` that the project's own nodes or macros call."""


class PackageVersions(NamedTuple):
    """The versions of a package that the base and the branch ask for. One that does not ask for it has None."""

    old: str | None
    new: str | None


class BaseSummary(NamedTuple):
    """The base of a `diff --base`, and how the state stands to it."""

    ref: str
    commit: str
    label: str
    """What people call it, such as "main at 3f2a91c"."""
    is_behind: bool
    """Whether the ref has commits that the branch lacks."""
    is_parsed: bool
    """Whether dbt parsed it to stand for the state, so that the plan is for a dbt with no state."""
    packages: Mapping[str, PackageVersions] = {}
    """The packages that the branch adds, removes or asks another version of."""
    other_changes: Sequence[str] = ()
    """The nodes and macros that differ from the state by an edit which is not in the branch."""
    shared_changes: Sequence[str] = ()
    """The nodes that differ from the state both by the branch and by such an edit."""
    other_selected: int = 0
    """How many nodes the job selects only because of what is not in the branch."""


class ReportDetails(NamedTuple):
    """What the reporters of `diff` show beside the outcome. None of it is public."""

    local: Mapping[str, Any] = {}
    state: Mapping[str, Any] = {}
    """The `metadata` of each manifest."""
    groups: Sequence[ChangeGroup] = ()
    lists: Mapping[str, Sequence[str]] = {}
    """What each selector gives, or would if the engine did not stop."""
    selection: Sequence[str] = ("state:modified+",)
    """Arguments for `--select` that cover the missed changes too."""
    deferrals: Mapping[str, str | None] = {}
    """Each unselected parent of the selection, with its relation in the state, or None if it has none there."""
    left_behind: Mapping[str, str] = {}
    """The nodes whose relation in the state nothing will build again, each with that relation."""
    consumers: Mapping[str, Sequence[str]] = {}
    """The exposures and public models below each model whose contract breaks."""
    children: Mapping[str, Sequence[str]] = {}
    """The local manifest's child map."""
    doubts: Sequence[Finding] = ()
    """Why there is no answer that dbt can be run on, whatever the configuration ignores."""
    successors: Mapping[str, Successor] = {}
    """By the id of the removed node. This and the rest are gathered only for people."""
    tested: Mapping[str, TestSubject] = {}
    """For each added or removed test."""
    packages: Mapping[str, PackageChange] = {}
    """The packages whose own code differs."""
    uninstalled: Sequence[str] = ()
    """The packages that the branch upgrades, and that seem to be installed as the base has them."""
    effects: Mapping[str, NodeImpact] = {}
    """What the changes in `groups` do to each node. With a base, both leave out what is not in the branch."""
    checked: Sequence[str] = ()
    """The models, snapshots and tests that the change reaches, less those at or below a doubt."""
    variable_readers: Sequence[str] = ()
    """The models that read a `var`, where the manifests cannot show an edit to one."""
    variable_remedy: str = ""
    """What would show such an edit."""
    large_seeds: Sequence[str] = ()
    """The seeds of which neither manifest has a checksum."""
    marts: Sequence[str] = ()
    """The models that can differ and that people read: the public ones, the last of each line, and those that an
    exposure or a semantic model reads."""
    origins: Mapping[str, dict[str, Any]] = {}
    """For each node of the project itself that a report may name, the fields from which its file is found."""
    project_map: ProjectMap | None = None
    """The local manifest, with the columns around the change. It is made only for the HTML page."""


Verdict = Literal["breaks", "unproved", "changes", "same"]


@dataclass(frozen=True)
class DiffOutcome(Outcome):
    """The result of one `diff`.

    `selected` is None if the engine refuses the state. One of its lists is None if the engine stops on that selector.
    """

    path: str
    engine: str | None
    findings: Sequence[Finding]
    compatible: bool = False
    selected: Mapping[str, Sequence[str] | None] | None = field(default=None, repr=False)
    changes: Sequence[Change] = field(default=(), repr=False)
    breaking: Sequence[Break] = ()
    project_dir: Path | None = None
    selection: Sequence[str] | None = field(default=None, repr=False)
    """What the job's own selection gives. None if the engine refuses the state, or stops on it."""
    impact: Impact | None = field(default=None, repr=False)
    plan: Plan | None = field(default=None, repr=False)
    """None when there is no answer to trust, and dbt must be left to do as it would alone."""
    verdict: Verdict = "unproved"
    base: BaseSummary | None = None
    dags: Sequence[DagChange] = ()
    """One for each `[[cosmos]]` table, if there was something to compare."""


class DiffReport(NamedTuple):
    """All that a reporter of `diff` is given."""

    outcome: DiffOutcome
    details: ReportDetails = ReportDetails()
