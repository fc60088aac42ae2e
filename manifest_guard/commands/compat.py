"""`compat`: which environment can read whose manifest, and the order in which they can move to v2."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from manifest_guard.commands.check.local import metadata_of
from manifest_guard.commands.opening import check_manifest, open_source
from manifest_guard.engines.catalogue import CATALOGUE, RELEASED_V2, Engine
from manifest_guard.engines.loading.patches import writer_as_reader
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import ManifestFile
from manifest_guard.remote import public_name
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.file import select_file_faults
from manifest_guard.rules.rollout import ROLLOUT_BLOCKED, ROLLOUT_OUT_OF_ORDER
from manifest_guard.rules.state.refusals import report_incompatible_state, report_outgrown_state, summarise_refusals
from manifest_guard.words import join_words

_ARGUMENT = re.compile(r"([^=/:]+)=(.+)", re.DOTALL)
_V2 = CATALOGUE[RELEASED_V2]
Status = Literal["moved", "moved-too-early", "blocked", "next", "waiting", "unknown"]


class Environment(NamedTuple):
    name: str
    engine: Engine | None
    """The dbt that wrote its manifest; None if that manifest is missing or does not say."""
    manifest: ManifestResult

    def refused_by(self, engine: Engine) -> list[Finding]:
        return [each for each in self.manifest.findings if each.refuses and engine.name in each.engines]

    def refusals_of(self, other: "Environment") -> list[Finding] | None:
        """Why this environment does not load the other's manifest. None if that cannot be told."""
        if not self.engine or not other.manifest.engines:
            return None
        outgrown = report_outgrown_state(self.manifest.metadata, other.manifest.metadata)
        return [outgrown] if outgrown else other.refused_by(self.engine)


@dataclass(frozen=True)
class CompatResult:
    environments: Sequence[Environment]
    """From upper to lower."""
    order: Sequence[tuple[str, Status]]
    findings: Sequence[Finding]


def compat(arguments: Sequence[str]) -> CompatResult:
    """Each argument is NAME=MANIFEST, from the upper environment to the lower."""
    sources = _named_sources(arguments)
    with ExitStack() as stack:
        opened = {name: stack.enter_context(open_source(source)) for name, source in sources.items()}
        files = {name: file for name, file in opened.items() if isinstance(file, ManifestFile)}
        writers = {name: writer_as_reader(metadata_of(file)) for name, file in files.items()}
        readers = {engine.name: engine for engine in (_V2, *filter(None, writers.values()))}
        environments = [
            Environment(name, writers.get(name), _checked(file, sources[name], list(readers.values())))
            for name, file in opened.items()
        ]
    findings: list[Finding] = []
    for position, environment in enumerate(environments):
        findings += [
            replace(each, message=f"{environment.name}: {each.message}") for each in _own_findings(environment)
        ]
        findings += _pair_findings(environment, environments[position + 1 :])
    return CompatResult(environments, list(_order(environments)), worst_first(findings))


def _named_sources(arguments: Sequence[str]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for argument in arguments:
        if not (match := _ARGUMENT.fullmatch(argument)):
            raise GuardError(f"'{public_name(argument)}' is not NAME=MANIFEST, as in prod=prod/ dev=target/")
        if match[1] in sources:
            raise GuardError(f"the name {match[1]} is given twice")
        sources[match[1]] = match[2]
    if len(sources) < 2:
        raise GuardError("name at least two environments, the upper one first, as in prod=prod/ dev=target/")
    return sources


def _checked(file: ManifestFile | Finding, source: str, readers: Sequence[Engine]) -> ManifestResult:
    if isinstance(file, Finding):
        return ManifestResult(public_name(source), "state", [file], ())
    return check_manifest(file, readers, "state")


def _own_findings(environment: Environment) -> list[Finding]:
    """Those that are about no pair of environments: a failed download, a corrupt file, an unknown version."""
    own = environment.manifest.findings
    return select_file_faults(own) or [each for each in own if not each.refuses]


def _pair_findings(upper: Environment, below: Sequence[Environment]) -> Iterator[Finding]:
    if select_file_faults(upper.manifest.findings):
        return
    on_v1 = []
    for lower in below:
        if lower.engine and (refusals := lower.refusals_of(upper)):
            message = f"{lower.name} cannot read what {upper.name} writes: {summarise_refusals(refusals)}"
            yield replace(report_incompatible_state(lower.engine, upper.manifest.metadata, refusals), message=message)
        elif lower.engine and lower.engine.family == "v1":
            on_v1.append(lower.name)
    if on_v1 and upper.engine and upper.engine.family == "v2":
        help = "v1 loads its manifest today, but an edit to the project or a newer v2 can end that."
        yield ROLLOUT_OUT_OF_ORDER.finding(f"{upper.name} has moved to v2 before {join_words(on_v1)}", help)
    if on_v1 and (refusals := upper.refused_by(_V2)):
        message = f"{join_words(on_v1)} cannot move yet, because v2 refuses what {upper.name} writes"
        help = f"`manifest-guard check --engine {_V2.name}` on that manifest says what to change."
        yield ROLLOUT_BLOCKED.finding(f"{message}: {summarise_refusals(refusals)}", help, engines=[_V2.name])


def _order(environments: Sequence[Environment]) -> Iterator[tuple[str, Status]]:
    """From the lowest up: v2 reads what v1 writes, but not always the reverse."""
    lower_on_v1 = False
    for position, environment in reversed(list(enumerate(environments))):
        status: Status
        if not environment.engine:
            status = "unknown"
        elif environment.engine.family == "v2":
            status = "moved-too-early" if lower_on_v1 else "moved"
        elif any(upper.refused_by(_V2) for upper in environments[:position]):
            status, lower_on_v1 = "blocked", True
        else:
            status, lower_on_v1 = "waiting" if lower_on_v1 else "next", True
        yield environment.name, status
