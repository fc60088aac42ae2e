"""Every analysis of `diff`: a function from the compared pair to findings."""

from collections.abc import Callable, Iterable

from manifest_guard.commands.diff import consequences, incremental, interfaces, limits, parents
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.findings import Finding


def _broken_sql(compared: Compared) -> Iterable[Finding]:
    return compared.assessment.findings if compared.assessment else ()


ANALYSES: tuple[Callable[[Compared], Iterable[Finding]], ...] = (
    _broken_sql,
    interfaces.abort_findings,
    interfaces.breaking_findings,
    interfaces.interface_findings,
    incremental.incremental_findings,
    *consequences.ANALYSES,
    parents.parent_findings,
    limits.unknown_adapter_findings,
    limits.unread_project_findings,
)
