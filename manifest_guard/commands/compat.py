"""The `compat` command: which environment can read whose manifest, and the order in which they can move to v2.

Environments are given from upper to lower, as in prod, staging, dev. A lower one defers to those above it, so it must
load their manifests. Each is taken to run the dbt that wrote its own manifest.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from manifest_guard.commands.opening import check_manifest, open_source, read_metadata
from manifest_guard.engines.catalogue import CATALOGUE, RELEASED_V2, Engine
from manifest_guard.engines.loading.patches import find_writer_patch
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import ManifestFile
from manifest_guard.remote import public_name
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.file import select_file_faults
from manifest_guard.rules.rollout import ROLLOUT_BLOCKED, ROLLOUT_OUT_OF_ORDER
from manifest_guard.rules.state.refusals import find_outgrown_state, report_incompatible_state, summarise_refusals
from manifest_guard.words import join_words

# This matches NAME=MANIFEST. A name has no `/` or `:`, so a bare URL with `=` in its query does not pass for one.
_ARGUMENT = re.compile(r"([^=/:]+)=(.+)", re.DOTALL)
_V2 = CATALOGUE[RELEASED_V2]

MoveStatus = Literal["moved", "moved-too-early", "blocked", "next", "waiting", "unknown"]
"""Where an environment stands in the move to v2.

- moved: it is on v2, and none below it is on v1.
- moved-too-early: it is on v2, but one below it is still on v1.
- blocked: it is on v1, and v2 refuses the manifest of one above it.
- next: it is on v1, and can move.
- waiting: it is on v1, and one below it should move first.
- unknown: its manifest does not say which dbt wrote it.
"""


class Environment(NamedTuple):
    """A place where dbt runs, such as prod or dev, known by the manifest that it wrote."""

    name: str
    engine: Engine | None
    """The dbt that wrote its manifest; None if that manifest is missing or does not say."""
    manifest: ManifestResult

    def find_refusals_by(self, engine: Engine) -> list[Finding]:
        """Return the reasons why the engine does not load this environment's manifest."""
        return [finding for finding in self.manifest.findings if finding.refuses and engine.name in finding.engines]

    def find_refusals_of(self, other: "Environment") -> list[Finding] | None:
        """Return the reasons why this environment does not load the other's manifest. None means that nobody knows."""
        if not self.engine or not other.manifest.engines:
            return None
        if outgrown := find_outgrown_state(self.manifest.metadata, other.manifest.metadata):
            return [outgrown]
        return other.find_refusals_by(self.engine)


@dataclass(frozen=True)
class CompatResult:
    """The result of one `compat`."""

    environments: Sequence[Environment]
    """From upper to lower."""
    order: Sequence[tuple[str, MoveStatus]]
    """The name and status of each environment, in the order in which they should move to v2."""
    findings: Sequence[Finding]


def compare_environments(arguments: Sequence[str]) -> CompatResult:
    """Check each environment's manifest against those below it. Each argument is NAME=MANIFEST, from upper to lower."""
    environments = _read_environments(_parse_arguments(arguments))
    findings: list[Finding] = []
    for position, environment in enumerate(environments):
        for finding in _select_own_findings(environment):
            findings.append(replace(finding, message=f"{environment.name}: {finding.message}"))
        findings += _check_readers(environment, environments[position + 1 :])
    return CompatResult(environments, list(_order_moves(environments)), worst_first(findings))


def _parse_arguments(arguments: Sequence[str]) -> dict[str, str]:
    """Return the source of each environment's manifest, by the environment's name."""
    sources: dict[str, str] = {}
    for argument in arguments:
        match = _ARGUMENT.fullmatch(argument)
        if not match:
            raise GuardError(f"'{public_name(argument)}' is not NAME=MANIFEST, as in prod=prod/ dev=target/")
        name, source = match.groups()
        if name in sources:
            raise GuardError(f"the name {name} is given twice")
        sources[name] = source
    if len(sources) < 2:
        raise GuardError("name at least two environments, the upper one first, as in prod=prod/ dev=target/")
    return sources


def _read_environments(sources: dict[str, str]) -> list[Environment]:
    """Open every manifest, and check each against v2 and the engines of all the environments."""
    with ExitStack() as stack:
        opened = {name: stack.enter_context(open_source(source)) for name, source in sources.items()}
        writers: dict[str, Engine] = {}
        for name, file in opened.items():
            if isinstance(file, ManifestFile) and (writer := find_writer_patch(read_metadata(file))):
                writers[name] = writer
        readers = {engine.name: engine for engine in (_V2, *writers.values())}

        environments = []
        for name, file in opened.items():
            if isinstance(file, Finding):  # The download failed.
                manifest = ManifestResult(public_name(sources[name]), "state", findings=[file], engines=())
            else:
                manifest = check_manifest(file, list(readers.values()), "state")
            environments.append(Environment(name, writers.get(name), manifest))
    return environments


def _select_own_findings(environment: Environment) -> list[Finding]:
    """Return the findings that are about no pair of environments, such as a failed download or an unknown version."""
    findings = environment.manifest.findings
    if file_faults := select_file_faults(findings):
        return file_faults
    return [finding for finding in findings if not finding.refuses]


def _check_readers(upper: Environment, below: Sequence[Environment]) -> Iterator[Finding]:
    """Yield what stops the environments below from reading the upper one's manifest, today or once they move to v2."""
    if select_file_faults(upper.manifest.findings):
        return
    names_on_v1 = []
    for lower in below:
        if not lower.engine:
            continue
        if refusals := lower.find_refusals_of(upper):
            message = f"{lower.name} cannot read what {upper.name} writes: {summarise_refusals(refusals)}"
            yield replace(report_incompatible_state(lower.engine, upper.manifest.metadata, refusals), message=message)
        elif lower.engine.family == "v1":
            names_on_v1.append(lower.name)
    if not names_on_v1:
        return

    if upper.engine and upper.engine.family == "v2":
        help = "v1 loads its manifest today, but an edit to the project or a newer v2 can end that."
        yield ROLLOUT_OUT_OF_ORDER.finding(f"{upper.name} has moved to v2 before {join_words(names_on_v1)}", help)
    if refusals := upper.find_refusals_by(_V2):
        message = f"{join_words(names_on_v1)} cannot move yet, because v2 refuses what {upper.name} writes"
        help = f"`manifest-guard check --engine {_V2.name}` on that manifest says what to change."
        yield ROLLOUT_BLOCKED.finding(f"{message}: {summarise_refusals(refusals)}", help, engines=[_V2.name])


def _order_moves(environments: Sequence[Environment]) -> Iterator[tuple[str, MoveStatus]]:
    """Yield the name and status of each environment, from the lowest up.

    That is the order in which to move, because v2 reads what v1 writes, but v1 does not always read what v2 writes.
    """
    is_any_lower_on_v1 = False
    for position, environment in reversed(list(enumerate(environments))):
        if not environment.engine:
            yield environment.name, "unknown"
            continue
        is_on_v2 = environment.engine.family == "v2"
        status: MoveStatus
        if is_on_v2 and is_any_lower_on_v1:
            status = "moved-too-early"
        elif is_on_v2:
            status = "moved"
        elif any(upper.find_refusals_by(_V2) for upper in environments[:position]):
            status = "blocked"
        elif is_any_lower_on_v1:
            status = "waiting"
        else:
            status = "next"
        yield environment.name, status
        if not is_on_v2:
            is_any_lower_on_v1 = True
